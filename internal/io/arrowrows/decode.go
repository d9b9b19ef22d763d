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
			v, err := vectorOf(r.RecordBatch().Column(i), c.Type)
			if err != nil {
				return nil, nil, fmt.Errorf("column %q: %w", c.Name, err)
			}
			b.Columns = append(b.Columns, v)
		}
		batches = append(batches, b)
	}
	return schema, batches, r.Err()
}

func vectorOf(column arrow.Array, t table.Type) (_ table.Vector, err error) {
	switch column := column.(type) {
	case *array.List:
		elements, err := vectorOf(column.ListValues(), t.Element())
		if err != nil {
			return elements, err
		}
		return listsOf(column, elements), nil
	case *array.Map:
		maps, err := vectorOf(column.List, t)
		for row := 0; err == nil && row < maps.Len(); row++ {
			maps.Lists().SortEntries(row)
		}
		return maps, err
	case *array.Struct:
		fields := make([]table.Vector, len(t.Fields))
		for i := 0; i < len(fields) && err == nil; i++ {
			fields[i], err = vectorOf(column.Field(i), t.Fields[i].Type)
		}
		return table.StructVector(column.Len(), fields, nullsOf(column)), err
	case *array.Timestamp:
		return countsOf(column, column.Values(), t)
	case *array.Duration:
		return countsOf(column, column.Values(), t)
	case *array.Time64:
		return countsOf(column, column.Values(), t)
	case *array.MonthDayNanoInterval:
		return intervalsOf(column)
	case array.ExtensionArray:
		return vectorOf(column.Storage(), t)
	}
	if t.Kind == table.JSON || t.Enum != nil {
		text := table.Of(table.Text)
		return table.Convert(flatVectorOf(column, text), text, t, true)
	}
	return flatVectorOf(column, t), nil
}

func countsOf[T ~int64](column arrow.Array, stored []T, t table.Type) (table.Vector, error) {
	counts := make([]int64, len(stored))
	for row, count := range stored {
		if column.IsValid(row) {
			counts[row] = int64(count)
		}
	}
	v, err := table.FromCounts(nil, counts, t.StoredUnit(), t)
	v.Nulls = nullsOf(column)
	return v.Plain(nil), err
}

func intervalsOf(column *array.MonthDayNanoInterval) (_ table.Vector, err error) {
	packed := make([]table.Wide, column.Len())
	for row := 0; row < len(packed) && err == nil; row++ {
		if p := column.Value(row); column.IsValid(row) {
			packed[row], err = table.PackParts(int64(p.Months), int64(p.Days), table.WideOf(p.Nanoseconds))
		}
	}
	return table.VectorOf(packed, nullsOf(column)), err
}

func flatVectorOf(column arrow.Array, t table.Type) table.Vector {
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
	case *array.FixedSizeBinary:
		return table.FormatUUID(column.Value(row))
	case *array.Dictionary:
		return valueAt(column.Dictionary(), column.GetValueIndex(row))
	case *array.Decimal128:
		digits := column.Value(row)
		scale := column.DataType().(*arrow.Decimal128Type).Scale
		return table.NewDecimal(table.Wide{Lo: digits.LowBits(), Hi: digits.HighBits()}, int(scale))
	}
	return nil
}
