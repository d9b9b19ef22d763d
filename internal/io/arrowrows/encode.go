package arrowrows

import (
	"bytes"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/dalang/dalang/internal/data/table"
)

// Encode returns a stream with the schema, and one record of all the rows.
func Encode(schema table.Schema, batches ...*table.Batch) ([]byte, error) {
	layout, rows := arrow.NewSchema(fieldsOf(schema), nil), 0
	for _, b := range batches {
		rows += b.Rows
	}
	columns := make([]arrow.Array, len(schema))
	for i, c := range schema {
		builder := array.NewBuilder(memory.DefaultAllocator, layout.Field(i).Type)
		builder.Reserve(rows)
		for _, b := range batches {
			appendVector(builder, b.Columns[i], c.Type)
		}
		columns[i] = builder.NewArray()
	}
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(layout))
	err := errors.Join(w.Write(array.NewRecordBatch(layout, columns, int64(rows))), w.Close())
	return stream.Bytes(), err
}

func appendVector(to array.Builder, v table.Vector, t table.Type) {
	if v.Len() == 0 {
		return
	}
	valid := make([]bool, v.Len())
	for row := range valid {
		valid[row] = !v.IsNull(row)
	}
	switch to := to.(type) {
	case *array.Int64Builder:
		to.AppendValues(v.As[int64](), valid)
	case *array.Float64Builder:
		to.AppendValues(v.As[float64](), valid)
	case *array.StringBuilder:
		to.AppendValues(v.As[string](), valid)
	case *array.ListBuilder:
		lists := v.Lists().Flatten(nil)
		to.AppendValues(offsetsOf(lists, to.ValueBuilder().Len()), valid)
		appendVector(to.ValueBuilder(), lists.Elements, t.Element())
	case *array.MapBuilder:
		lists := v.Lists().Flatten(nil)
		to.AppendValues(offsetsOf(lists, to.KeyBuilder().Len()), valid)
		appendVector(to.KeyBuilder(), lists.Elements.Field(0), t.Fields[0].Type)
		appendVector(to.ItemBuilder(), lists.Elements.Field(1), t.Fields[1].Type)
	case *array.StructBuilder:
		to.AppendValues(valid)
		for i, field := range t.Fields {
			appendVector(to.FieldBuilder(i), v.Field(i), field.Type)
		}
	default:
		get := table.Getter(v, t)
		for row := range v.Len() {
			appendValue(to, get(row))
		}
	}
}

// offsetsOf returns where each of some flattened lists starts, after so many earlier elements.
func offsetsOf(lists *table.Lists, earlier int) []int32 {
	offsets := make([]int32, len(lists.Spans))
	for row, span := range lists.Spans {
		offsets[row] = int32(earlier) + span.From
	}
	return offsets
}

// appendValue takes one that is not nested, as a Record holds it.
func appendValue(to array.Builder, value any) {
	if value == nil {
		to.AppendNull()
		return
	}
	switch to := to.(type) {
	case *array.BooleanBuilder:
		to.Append(value.(bool))
	case *array.Int64Builder:
		to.Append(value.(int64))
	case *array.Int32Builder:
		to.Append(int32(value.(int64)))
	case *array.Int16Builder:
		to.Append(int16(value.(int64)))
	case *array.Int8Builder:
		to.Append(int8(value.(int64)))
	case *array.Uint32Builder:
		to.Append(uint32(value.(int64)))
	case *array.Uint16Builder:
		to.Append(uint16(value.(int64)))
	case *array.Uint8Builder:
		to.Append(uint8(value.(int64)))
	case *array.Float64Builder:
		to.Append(value.(float64))
	case *array.Float32Builder:
		to.Append(float32(value.(float64)))
	case *array.StringBuilder:
		to.Append(value.(string))
	case *array.BinaryBuilder:
		to.Append(value.([]byte))
	case *array.Date32Builder:
		to.Append(arrow.Date32FromTime(value.(time.Time)))
	case *array.TimestampBuilder:
		to.Append(arrow.Timestamp(value.(time.Time).UnixMicro()))
	case *array.Decimal128Builder:
		digits, scale := table.Parts(value.(table.Decimal))
		digits, _, _ = digits.Shift(int(to.Type().(*arrow.Decimal128Type).Scale) - scale)
		to.Append(decimal128.New(digits.Hi, digits.Lo))
	}
}
