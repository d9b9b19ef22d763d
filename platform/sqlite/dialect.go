package sqlite

import (
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
)

// Within a statement, values are as the kernels hold them: times and decimals are integers. SQLite
// compares, joins, groups and sorts them, and calls the kernels for whatever it would compute otherwise.
var dialect = &sqlgen.Dialect{
	WideType: func(t table.Type) string {
		names := map[table.Kind]string{
			table.Float: "REAL", table.Text: "TEXT", table.Bytes: "BLOB", table.UUID: "TEXT", table.JSON: "TEXT",
		}
		if name, special := names[t.Kind]; special {
			return name
		}
		return "INTEGER"
	},
	// A REAL column stores a whole number as an integer, and so -0 as 0. A BLOB column converts nothing.
	HeldFloat: "BLOB",

	Text: "%[1]v", Bytes: "CAST(%[1]v AS BLOB)", Literal: literal, Kernel: callKernel,
	Aggregates: map[string]string{
		"min": "min(%[1]v)%[3]s", "max": "max(%[1]v)%[3]s", "string_agg": "string_agg(%v, %v%s)",
		"sum bigint":  "dalang_sum_ints(%[1]v)%[3]s",
		"sum decimal": "dalang_sum_decimals(%[1]v)%[3]s",
		"sum double":  "dalang_sum_floats(%[1]v)%[3]s",
	},
	Decimals:  sqlgen.ScaledDecimals,
	Same:      "(%[1]v IS %[2]v)",
	NoLimit:   " LIMIT -1",
	Fence:     " LIMIT -1 OFFSET 0",
	LongestIn: 10_000,
	Windows:   &sqlgen.Windows{Groups: true},
	// CROSS JOIN would fix the order of the tables.
	Joins: map[string]string{"inner": "JOIN", "left": "LEFT JOIN", "semi": sqlgen.In, "anti": sqlgen.In},
}

// notANumber stands for NaN, which SQLite would make NULL. As a text it equals itself, and sorts after all numbers.
const notANumber = "NaN"

func literal(constant any, t table.Type) string {
	v := table.NewVector(t, 1)
	table.Setter(&v, t)(0, constant)
	if constant == nil {
		return "NULL"
	}
	switch value := heldValue(v, 0).(type) {
	case float64:
		return fmt.Sprintf("dalang_float(%d)", int64(math.Float64bits(value))) // its parser may miss the last bit
	case string:
		return "'" + notANumber + "'"
	case []byte:
		return fmt.Sprintf("x'%x'", value)
	default:
		return fmt.Sprint(value)
	}
}

// held gives the values of a vector as a statement has them.
func held(v table.Vector, t table.Type) func(row int) driver.Value {
	if t.Kind == table.Bytes {
		return func(row int) driver.Value { return append([]byte{}, v.As[string]()[row]...) }
	}
	return func(row int) driver.Value { return heldValue(v, row) }
}

func heldValue(v table.Vector, row int) driver.Value {
	switch values := v.Values.(type) {
	case table.Slice[bool]:
		return table.IntOf(values[row])
	case table.Slice[float64]:
		return heldFloat(values[row])
	case table.Slice[table.Wide]:
		return heldWide(values[row])
	case table.Slice[string]:
		return values[row]
	}
	return v.As[int64]()[row]
}

func heldFloat(f float64) driver.Value {
	if math.IsNaN(f) {
		return notANumber
	}
	return f
}

// heldWide gives digits that are too many for an integer as a blob.
func heldWide(w table.Wide) driver.Value {
	if n, small := w.Int64(); small {
		return n
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(w.Hi)), w.Lo)
}

func floatOf(value driver.Value) float64 {
	switch value := value.(type) {
	case float64:
		return value
	case int64:
		return float64(value)
	}
	return math.NaN()
}

func wideOf(value driver.Value) table.Wide {
	if long, isLong := value.([]byte); isLong {
		return table.Wide{Hi: int64(binary.BigEndian.Uint64(long)), Lo: binary.BigEndian.Uint64(long[8:])}
	}
	return table.WideOf(value.(int64))
}

// store undoes held.
func store(v table.Vector, row int, value driver.Value) {
	switch values := v.Values.(type) {
	case table.Slice[bool]:
		values[row] = value != int64(0)
	case table.Slice[int64]:
		values[row] = value.(int64)
	case table.Slice[float64]:
		values[row] = floatOf(value)
	case table.Slice[table.Wide]:
		values[row] = wideOf(value)
	case table.Slice[string]:
		if blob, isBlob := value.([]byte); isBlob {
			value = string(blob)
		}
		values[row] = value.(string)
	}
}
