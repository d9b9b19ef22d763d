package arrowrows

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/dalang/dalang/internal/data/table"
)

// Decode returns the schema of a stream, and a batch for each of its records.
func Decode(stream []byte) (schema table.Schema, batches []*table.Batch, err error) {
	// Arrow checks a value's offsets only when it is read.
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the Arrow stream is damaged: %v", value)
		}
	}()
	r, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, nil, err
	}
	schema, err = schemaOf(r.Schema().Fields())
	if err != nil {
		return nil, nil, err
	}
	for r.Next() {
		b := &table.Batch{Rows: int(r.RecordBatch().NumRows())}
		for i, c := range schema {
			b.Columns = append(b.Columns, vectorOf(r.RecordBatch().Column(i), c.Type))
		}
		batches = append(batches, b)
	}
	return schema, batches, r.Err()
}

func vectorOf(column arrow.Array, t table.Type) table.Vector {
	switch column := column.(type) {
	case *array.List:
		return listsOf(column, vectorOf(column.ListValues(), t.Element()))
	case *array.Map:
		maps := listsOf(column.List, vectorOf(column.ListValues(), t.Element()))
		for row := range maps.Len() {
			maps.Lists().SortEntries(row)
		}
		return maps
	case *array.Struct:
		fields := make([]table.Vector, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = vectorOf(column.Field(i), field.Type)
		}
		return table.StructVector(column.Len(), fields, nullsOf(column))
	}
	if column.NullN() == 0 {
		switch column := column.(type) {
		case *array.Int64:
			return table.VectorOf(slices.Clone(column.Int64Values()), nil)
		case *array.Float64:
			return table.VectorOf(slices.Clone(column.Float64Values()), nil)
		}
	}
	v := table.NewVector(t, column.Len())
	set := table.Setter(&v, t)
	for row := range column.Len() {
		set(row, valueAt(column, row))
	}
	return v
}

func listsOf(column *array.List, elements table.Vector) table.Vector {
	spans := make([]table.Span, column.Len())
	for row := range spans {
		from, to := column.ValueOffsets(row)
		if from < 0 || from > to || to > int64(elements.Len()) {
			panic("a list lies outside its elements")
		}
		if column.IsValid(row) {
			spans[row] = table.Span{From: int32(from), To: int32(to)}
		}
	}
	return table.ListVector(spans, elements, nullsOf(column))
}

func nullsOf(column arrow.Array) (nulls []bool) {
	for row := 0; row < column.Len() && column.NullN() > 0; row++ {
		nulls = append(nulls, column.IsNull(row))
	}
	return nulls
}

// valueAt returns one that is not nested, as a Record holds it.
func valueAt(column arrow.Array, row int) any {
	if column.IsNull(row) {
		return nil
	}
	switch column := column.(type) {
	case *array.Boolean:
		return column.Value(row)
	case *array.Int64:
		return column.Value(row)
	case *array.Int32:
		return int64(column.Value(row))
	case *array.Int16:
		return int64(column.Value(row))
	case *array.Int8:
		return int64(column.Value(row))
	case *array.Uint32:
		return int64(column.Value(row))
	case *array.Uint16:
		return int64(column.Value(row))
	case *array.Uint8:
		return int64(column.Value(row))
	case *array.Float64:
		return column.Value(row)
	case *array.Float32:
		return float64(column.Value(row))
	case *array.String:
		return column.Value(row)
	case *array.Binary:
		return append([]byte{}, column.Value(row)...)
	case *array.Date32:
		return table.TimeOf(int64(column.Value(row)), table.Date)
	case *array.Timestamp:
		return table.TimeOf(int64(column.Value(row)), table.Instant)
	case *array.Decimal128:
		digits := column.Value(row)
		scale := column.DataType().(*arrow.Decimal128Type).Scale
		return table.NewDecimal(table.Wide{Lo: digits.LowBits(), Hi: digits.HighBits()}, int(scale))
	}
	return nil
}
