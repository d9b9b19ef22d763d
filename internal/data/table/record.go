package table

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Record is one row of a table. Its values are nil for NULL, or else int64,
// float64, string, bool, []byte, time.Time in UTC, Decimal, Period, []any or map[string]any.
// A Time, a UUID and JSON are strings.
type Record struct {
	columns []string
	values  []any
}

// NewRecord returns a row. Other Go values become those that a Record holds.
func NewRecord(columns []string, values ...any) (Record, error) {
	if len(columns) != len(values) {
		return Record{}, fmt.Errorf("a record of %d columns was given %d values", len(columns), len(values))
	}
	r := Record{slices.Clone(columns), make([]any, len(values))}
	for i, value := range values {
		var err error
		if slices.Index(columns, columns[i]) < i {
			return Record{}, fmt.Errorf("a record was given two columns named %q", columns[i])
		}
		r.values[i], err = plainValue(reflect.ValueOf(value), 0)
		if err != nil {
			return Record{}, fmt.Errorf("column %q: %w", columns[i], err)
		}
	}
	return r, nil
}

// Lookup returns the value of a column, and whether there is one. Case does not matter, but an exact match comes first.
func (r Record) Lookup(column string) (value any, ok bool) {
	if i := slices.Index(r.columns, column); i >= 0 {
		return r.values[i], true
	}
	if found := Match(column, r.columns); len(found) == 1 {
		return r.values[found[0]], true
	}
	return nil, false
}

// Get returns the value of a column, or nil for NULL. It panics if there is no such column.
func (r Record) Get(column string) any {
	value, ok := r.Lookup(column)
	if !ok {
		panic(fmt.Errorf("the record has no column %q; its columns are %s", column, strings.Join(r.columns, ", ")))
	}
	return value
}

// At returns the value of column i, from 0.
func (r Record) At(i int) any { return r.values[i] }

// Columns lists the names of the columns.
func (r Record) Columns() []string { return slices.Clone(r.columns) }

// String gives the record as a JSON object.
func (r Record) String() string {
	text, _ := r.encode()
	return string(text)
}

// MarshalJSON writes an object with the columns in order. Text that is not UTF-8 is an error.
func (r Record) MarshalJSON() ([]byte, error) {
	text, err := r.encode()
	if err != nil {
		return nil, err
	}
	return text, nil
}

// encode writes all the columns, even if one is no valid JSON.
func (r Record) encode() (_ []byte, invalid error) {
	buf := []byte{'{'}
	for i, column := range r.columns {
		start := len(buf)
		buf = AppendJSON(append(AppendJSONText(appendComma(buf, i), column), ':'), r.values[i], Type{})
		if invalid == nil {
			invalid = CheckJSON(column, buf[start:])
		}
	}
	return append(buf, '}'), invalid
}

// Records returns the rows of a batch.
func Records(b *Batch, schema Schema, names []string) []Record {
	width := len(schema)
	records, values := make([]Record, b.Rows), make([]any, b.Rows*width)
	for i, c := range schema {
		get := Getter(b.Columns[i], c.Type)
		for row := range records {
			values[row*width+i] = get(row)
		}
	}
	for row := range records {
		records[row] = Record{names, values[row*width:][:width:width]}
	}
	return records
}

// RecordColumn returns one column of records that Records made.
func RecordColumn(records []Record, position int, t Type) Vector {
	v := NewVector(t, len(records))
	set := Setter(&v, t)
	for row, r := range records {
		set(row, r.values[position])
	}
	return v
}
