package duckdb

import (
	"slices"
	"unicode/utf8"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
)

// Rows cross between Go and DuckDB a vector at a time, by copying to and from DuckDB's own memory. A vector there is an
// array of fixed-size cells, and a validity mask with a bit for each row, which is 0 for a NULL.

// kinds has the type in which each kind crosses, but for a decimal's digits.
var kinds = map[table.Kind]struct {
	name string
	id   capi.Type
}{
	table.Null:      {"BOOLEAN", capi.TypeBoolean},
	table.Bool:      {"BOOLEAN", capi.TypeBoolean},
	table.Int:       {"BIGINT", capi.TypeBigInt},
	table.Float:     {"DOUBLE", capi.TypeDouble},
	table.Text:      {"VARCHAR", capi.TypeVarchar},
	table.Bytes:     {"BLOB", capi.TypeBlob},
	table.Date:      {"DATE", capi.TypeDate},
	table.Timestamp: {"TIMESTAMP", capi.TypeTimestamp},
	table.Instant:   {"TIMESTAMPTZ", capi.TypeTimestampTZ},
}

// A stringCell is how DuckDB holds text: within the cell if it is short, and otherwise behind a pointer.
type stringCell struct {
	length uint32
	inline [12]byte
}

func (c *stringCell) bytes() []byte {
	if int(c.length) <= len(c.inline) {
		return c.inline[:c.length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&c.inline[4])), c.length)
}

// dataOf returns a vector's cells. They are DuckDB's memory, and last as long as the chunk.
func dataOf[T any](v capi.Vector, rows int) []T {
	return unsafe.Slice((*T)(capi.VectorGetData(v)), rows)
}

// validityOf returns a vector's mask, or nil if it has no NULL.
func validityOf(v capi.Vector, rows int) []uint64 {
	if words := capi.VectorGetValidity(v); words != nil {
		return unsafe.Slice((*uint64)(words), (rows+63)/64)
	}
	return nil
}

// copyOut gives each NULL the zero value, since DuckDB may leave anything in its cell.
func copyOut[T any](from []T, to table.Vector) {
	values := to.As[T]()
	copy(values, from)
	for row, null := range to.Nulls {
		if null {
			values[row] = *new(T)
		}
	}
}

// batchEnds cuts a chunk into batches whose text is bounded, but for the last row of each.
func batchEnds(vectors []capi.Vector, schema table.Schema, rows int) (ends []int) {
	const batchBytes = 2 << 20
	var sizes []int
	for i, column := range schema {
		if column.Type.Kind != table.Text && column.Type.Kind != table.Bytes {
			continue
		}
		if sizes == nil {
			sizes = make([]int, rows)
		}
		valid := validityOf(vectors[i], rows)
		for row, cell := range dataOf[stringCell](vectors[i], rows) {
			if valid == nil || isValid(valid, row) {
				sizes[row] += int(cell.length)
			}
		}
	}
	bytes := 0
	for row, size := range sizes {
		if bytes >= batchBytes {
			ends = append(ends, row)
			bytes = 0
		}
		bytes += size
	}
	if rows == 0 {
		return nil
	}
	return append(ends, rows)
}

func isValid(validity []uint64, row int) bool { return validity[row/64]>>(row%64)&1 == 1 }

// readVector copies some rows of a vector of the type that the dialect's WideType names.
func readVector(from capi.Vector, t table.Type, start, end int) table.Vector {
	v := table.NewVector(t, end-start)
	if valid := validityOf(from, end); valid != nil {
		for row := start; row < end; row++ {
			if !isValid(valid, row) {
				v.SetNull(row - start)
			}
		}
	}
	switch values := v.Values.(type) {
	case table.Slice[bool]:
		copyOut(dataOf[bool](from, end)[start:], v)
	case table.Slice[float64]:
		copyOut(dataOf[float64](from, end)[start:], v)
	case table.Slice[table.Wide]:
		copyOut(dataOf[table.Wide](from, end)[start:], v)
	case table.Slice[string]:
		readTexts(dataOf[stringCell](from, end)[start:], v)
	case table.Slice[int64]:
		if t.Kind != table.Date {
			copyOut(dataOf[int64](from, end)[start:], v)
			break
		}
		for row, days := range dataOf[int32](from, end)[start:] {
			values[row] = int64(days) * table.IntOf(!v.IsNull(row))
		}
	}
	return v
}

// readTexts copies all the texts into one allocation.
func readTexts(cells []stringCell, to table.Vector) {
	size := 0
	for row := range cells {
		if !to.IsNull(row) {
			size += int(cells[row].length)
		}
	}
	all := make([]byte, 0, size)
	texts := to.As[string]()
	for row := range cells {
		if !to.IsNull(row) {
			start := len(all)
			all = append(all, cells[row].bytes()...)
			texts[row] = codec.UnsafeString(all[start:])
		}
	}
}

// importedDigits is the width of a decimal's column in a table that Go fills.
func importedDigits(t table.Type) int {
	const inOneWord = 18
	if t.Precision <= inOneWord {
		return inOneWord
	}
	return table.MaxPrecision
}

// An unfitValue is one that DuckDB cannot hold, or on which it computes otherwise.
type unfitValue string

func (v unfitValue) Error() string { return "has " + string(v) }

func hasFarTime(values []int64, kind table.Kind) bool {
	first, end := int64(table.FirstDay), int64(table.LastDay+1)
	if kind != table.Date {
		first, end = first*table.MicrosPerDay, end*table.MicrosPerDay
	}
	return slices.ContainsFunc(values, func(value int64) bool {
		return (value < first || value >= end) && !table.IsInfinite(value, kind)
	})
}

// writeVector fills a vector of the type that importedType gives. It may fail with an unfitValue.
func writeVector(to capi.Vector, from table.Vector, t table.Type) error {
	rows := from.Len()
	if from.Nulls != nil {
		capi.VectorEnsureValidityWritable(to)
		valid := validityOf(to, rows)
		for row, null := range from.Nulls {
			valid[row/64] &^= uint64(table.IntOf(null)) << (row % 64)
		}
	}
	switch values := from.Values.(type) {
	case table.Slice[bool]:
		copy(dataOf[bool](to, rows), values)
	case table.Slice[float64]:
		copy(dataOf[float64](to, rows), values)
	case table.Slice[string]:
		return writeTexts(to, values, t)
	case table.Slice[table.Wide]:
		if importedDigits(t) == table.MaxPrecision {
			copy(dataOf[table.Wide](to, rows), values)
			break
		}
		cells := dataOf[int64](to, rows)
		for row := range cells {
			cells[row] = int64(values[row].Lo)
		}
	case table.Slice[int64]:
		if t.Kind.IsTime() && hasFarTime(values, t.Kind) {
			return unfitValue("a time outside the years 1 to 9999")
		}
		if t.Kind != table.Date {
			copy(dataOf[int64](to, rows), values)
			break
		}
		cells := dataOf[int32](to, rows)
		for row := range cells {
			cells[row] = int32(values[row])
		}
	}
	return nil
}

func writeTexts(to capi.Vector, texts []string, t table.Type) error {
	cells := dataOf[stringCell](to, len(texts))
	for row, text := range texts {
		if t.Kind == table.Text && !utf8.ValidString(text) {
			return unfitValue("text that is not UTF-8")
		}
		cells[row] = stringCell{length: uint32(len(text))}
		if len(text) <= len(cells[row].inline) {
			copy(cells[row].inline[:], text)
		} else {
			bytes := unsafe.Slice(unsafe.StringData(text), len(text))
			capi.UnsafeVectorAssignStringElementLen(to, capi.IdxT(row), bytes)
		}
	}
	return nil
}
