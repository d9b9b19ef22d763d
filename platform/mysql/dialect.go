package mysql

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
)

// longestSorted characters of 4 bytes fit in the session's max_sort_length.
const longestSorted = 1000

// Text is binary within a statement, so that no collation or padding applies. It is cast, since MariaDB would store a
// CONVERT in as many bytes as it had characters. It gives NULL for a division by zero.
var dialect = &sqlgen.Dialect{
	WideType: func(t table.Type) string {
		if sqlgen.IsSpelled(t) {
			return "BINARY"
		}
		return [...]string{
			table.Null:      "SIGNED",
			table.Bool:      "SIGNED",
			table.Int:       "SIGNED",
			table.Float:     "DOUBLE",
			table.Numeric:   fmt.Sprintf("DECIMAL(%d,%d)", table.MaxPrecision, t.Scale),
			table.Text:      "BINARY",
			table.Bytes:     "BINARY",
			table.Date:      "DATE",
			table.Timestamp: "DATETIME(6)",
			table.Instant:   "DATETIME(6)",
		}[t.Kind]
	},
	Text: "CAST(%[1]v AS BINARY)", Bytes: "UNHEX(%[1]v)", MaxScale: mostPlaces, OthersAsText: true,
	Holds: func(value any) bool {
		f, _ := value.(float64)
		isNegativeZero := f == 0 && math.Signbit(f) // which MariaDB stores and sends as 0
		return math.Abs(f) <= math.MaxFloat64 && !isNegativeZero
	},
	Spellings: expr.MySQL,
	Casts: sqlgen.Table(map[string]string{
		"bigint double,double double,decimal double,long double," +
			"boolean bigint,date timestamp,timestamp date": "CAST(%[1]v AS %[2]s)",
		"timestamptz timestamp,timestamp timestamptz":       "%[1]v",
		"timestamp_ns timestamp,timestamptz_ns timestamptz": "CAST(" + withoutNanos + " AS %[2]s)",

		"timestamp timestamp_ns":     "CAST(" + trimmedTime + " AS BINARY)",
		"timestamptz timestamptz_ns": "CAST(CONCAT(" + trimmedTime + ", '+00') AS BINARY)",
		"bigint boolean":             "(%[1]v <> 0)",
		"bigint text,date text":      "CAST(%[1]v AS BINARY)",
	}),
	Aggregates: map[string]string{
		"min":         "min(%[1]v)%[3]s",
		"max":         "max(%[1]v)%[3]s",
		"sum decimal": "sum(%[1]v)%[3]s",
		"sum bigint":  "(sum(%[1]v)%[3]s DIV 1)",
		"sum double":  "(sum(%[1]v)%[3]s + 0e0)",
	},
	// The message of an overflow quotes the expression, and so the text. rand has it wait for a row that needs it.
	Raise:  "CAST(exp(length(concat('" + failurePrefix + "', %[1]s)) + 1000 + rand()) AS %[2]s)",
	Raises: sqlgen.FloatOverflow, IntegerDivision: "DIV", Decimals: sqlgen.FreeDecimals, Quotient: quotient,
	IsFinite: "(%v IS NOT NULL)", IsNaN: "false",
	// MariaDB's hash join on <=> loses the NULLs of some types, and IS TRUE keeps it from trying.
	Same: "((%[1]v <=> %[2]v) IS TRUE)", NoSameKey: true,
	// It may group by sorting, which sees only the start of a text. Adding zero makes one of 0 and -0.
	GroupKeys: map[table.Kind]string{
		table.Text:  "%[1]v, sha2(%[1]v, 256)",
		table.Bytes: "%[1]v, sha2(%[1]v, 256)",
		table.Float: "%v + 0e0",
	},
	LongestSorted: longestSorted, NoNullOrder: true, NoLimit: noLimit, Fence: noLimit, LongestIn: 10_000,
	Windows: &sqlgen.Windows{RescansExtremes: true},
	Joins:   map[string]string{"inner": "CROSS JOIN", "left": "LEFT JOIN", "semi": sqlgen.In, "anti": sqlgen.In},
}

const failurePrefix = "dalang: "

// quotient adds half the divisor to the shifted dividend, and takes the remainder off, so that the division is exact.
// MariaDB's own would be rounded twice.
func quotient(d sqlgen.Division) string {
	const mostDigits = 64
	a, b := d.Dividend, d.Divisor
	if a.Bound >= math.Pow10(mostDigits-d.Scale-max(a.Scale, b.Scale)) {
		return ""
	}
	twice := fmt.Sprintf("(%[1]s * 2%[3]s + sign(%[1]s) * abs(%[2]s))", a.Text, b.Text, strings.Repeat("0", d.Scale))
	unit := fmt.Sprintf("%.*f", d.Scale, math.Pow10(-d.Scale))
	const divided = "(CAST((%[1]s - MOD(%[1]s, 2 * %[2]s)) / (2 * %[2]s) AS DECIMAL(65,0)) * %[3]s)"
	return fmt.Sprintf(divided, twice, b.Text, unit)
}

// These go between a DATETIME and the text of a timestamp with nanoseconds.
const (
	withoutNanos = "CONVERT(LEFT(SUBSTRING_INDEX(%[1]v, '+', 1), 26) USING ascii)"
	trimmedTime  = "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM CAST(CAST(%[1]v AS DATETIME(6)) AS CHAR)))"
)

const noLimit = " LIMIT 9223372036854775807"

// mostPlaces is the largest scale of a DECIMAL.
const mostPlaces = 30

// A TIMESTAMP ends in 2038, so an instant becomes a DATETIME in UTC.
func declare(t table.Type) string {
	_, most := t.IntRange()
	switch {
	case t.Kind == table.Int && most < 1<<31:
		return "INT"
	case t.Kind == table.Int:
		return "BIGINT"
	case t.Kind == table.Float && t.Bits > 0:
		return "FLOAT"
	case t.Rounded && t.Scale > mostPlaces:
		return "DOUBLE"
	case t.Kind == table.Numeric:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.Kind == table.Bool || t.Kind == table.Null:
		return "BOOLEAN"
	case t.Kind == table.Bytes:
		return "LONGBLOB"
	case t.Kind == table.Text:
		return "LONGTEXT CHARACTER SET utf8mb4"
	case t.Kind == table.Time:
		return "TIME(6)"
	case t.Kind == table.UUID:
		return "CHAR(36)"
	case t.Kind == table.Interval:
		return "VARCHAR(100)"
	case t.Kind.IsNested() || t.Kind == table.JSON:
		return "JSON"
	}
	return dialect.WideType(t.InMicros())
}

// inline sends the rows as one array of JSON objects, which leave out NULLs.
// Text is in hex, which no character set changes.
func inline(b *table.Batch, schema table.Schema) string {
	objects, definitions, selected := make([][]string, b.Rows), make([]string, len(schema)), make([]string, len(schema))
	for i, c := range schema {
		name, longest, v := sqlgen.ColumnName(i), 1, b.Columns[i]
		texts, areTexts := v.Values.(table.Slice[string])
		value := encode(v, c.Type)
		for row := range objects {
			if v.IsNull(row) {
				continue
			}
			text := fmt.Sprint(value(row))
			if areTexts {
				text = hex.EncodeToString([]byte(texts[row]))
			}
			objects[row], longest = append(objects[row], fmt.Sprintf(`"%s":"%s"`, name, text)), max(longest, len(text))
		}
		// Only a short column gets an index.
		held := map[bool]string{true: fmt.Sprintf("VARCHAR(%d)", longest), false: "LONGTEXT"}[longest <= longestSorted]
		definitions[i] = fmt.Sprintf("%[1]s %[2]s CHARACTER SET ascii PATH '$.%[1]s'", name, held)
		selected[i] = fmt.Sprintf("CAST(%[1]s AS %[2]s) AS %[1]s", name, dialect.WideType(c.Type))
		if areTexts {
			// Without the LEFT, MariaDB's length for the bytes of a LONGTEXT overflows, and it stores none of them.
			selected[i] = fmt.Sprintf("UNHEX(LEFT(%[1]s, %[2]d)) AS %[1]s", name, longest)
		}
	}
	rows := make([]string, b.Rows)
	for row, members := range objects {
		rows[row] = "{" + strings.Join(members, ",") + "}"
	}
	return fmt.Sprintf("SELECT %s FROM JSON_TABLE(%s, '$[*]' COLUMNS (%s)) AS j%s",
		strings.Join(selected, ", "), text("["+strings.Join(rows, ",")+"]"), strings.Join(definitions, ", "), noLimit)
}

// text is a parameter that has the connection's collation.
func text(value string) string { return sqlgen.Parameter{Value: value, IsText: true}.String() }
