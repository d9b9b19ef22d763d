package state

import (
	"encoding/binary"
	"math"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
)

// A batch is its number of rows, and then each column after its length in bytes, so that a reader can pass over it.
// A column is a byte that says whether it has NULLs, a byte for each row if so, and then its values:
//
//	booleans   a byte each
//	integers   the difference from the one before, as a signed varint; also dates, times and timestamps
//	floats     8 bytes each
//	wide       the high and the low half, as signed varints; for decimals, intervals and nanoseconds
//	texts      the length of each, and then the bytes of all
//	lists      the length of each, and then the elements of all as one column; also maps
//	structs    a column for each field
//
// Lengths are varints. None of this depends on how vectors are laid out in memory.

func appendBatch(buf []byte, b *table.Batch) []byte {
	buf = binary.AppendUvarint(buf, uint64(b.Rows))
	var column []byte
	for _, v := range b.Columns {
		column = appendVector(column[:0], v)
		buf = binary.AppendUvarint(buf, uint64(len(column)))
		buf = append(buf, column...)
	}
	return buf
}

func appendBools(buf []byte, values ...bool) []byte {
	for _, value := range values {
		buf = append(buf, byte(table.IntOf(value)))
	}
	return buf
}

func appendVector(buf []byte, v table.Vector) []byte {
	v = v.Plain(nil)
	buf = appendBools(buf, len(v.Nulls) > 0)
	buf = appendBools(buf, v.Nulls...)
	switch values := v.Values.(type) {
	case table.Slice[bool]:
		buf = appendBools(buf, values...)
	case table.Slice[int64]:
		var before int64
		for _, value := range values {
			buf = binary.AppendVarint(buf, value-before)
			before = value
		}
	case table.Slice[float64]:
		for _, value := range values {
			buf = binary.LittleEndian.AppendUint64(buf, math.Float64bits(value))
		}
	case table.Slice[table.Wide]:
		for _, value := range values {
			buf = binary.AppendVarint(buf, value.Hi)
			buf = binary.AppendVarint(buf, int64(value.Lo))
		}
	case table.Slice[string]:
		for _, text := range values {
			buf = binary.AppendUvarint(buf, uint64(len(text)))
		}
		for _, text := range values {
			buf = append(buf, text...)
		}
	case *table.Lists:
		flat := values.Flatten(nil)
		for _, span := range flat.Spans {
			buf = binary.AppendUvarint(buf, uint64(span.Len()))
		}
		buf = appendVector(buf, flat.Elements)
	case *table.Structs:
		for i := range values.Fields {
			buf = appendVector(buf, v.Field(i))
		}
	}
	return buf
}

// A decoder takes values from the start of a frame's content, which its checksum has shown to be as it was written.
type decoder []byte

func (d *decoder) length() int {
	n, size := binary.Uvarint(*d)
	*d = (*d)[size:]
	return int(n)
}

func (d *decoder) integer() int64 {
	n, size := binary.Varint(*d)
	*d = (*d)[size:]
	return n
}

func (d *decoder) bytes(n int) []byte {
	taken := (*d)[:n]
	*d = (*d)[n:]
	return taken
}

func (d *decoder) bools(values []bool) []bool {
	for i, b := range d.bytes(len(values)) {
		values[i] = b != 0
	}
	return values
}

// spans reads the lengths of some rows, which lie one after another.
func (d *decoder) spans(rows int) (spans []table.Span, total int) {
	spans = make([]table.Span, rows)
	for i := range spans {
		end := total + d.length()
		spans[i] = table.Span{From: int32(total), To: int32(end)}
		total = end
	}
	return spans, total
}

func (d *decoder) vector(t table.Type, rows int) table.Vector {
	v := table.NewVector(t, rows)
	if hasNulls := d.bytes(1)[0] != 0; hasNulls {
		v.Nulls = d.bools(make([]bool, rows))
	}
	switch values := v.Values.(type) {
	case table.Slice[bool]:
		d.bools(values)
	case table.Slice[int64]:
		var value int64
		for i := range values {
			value += d.integer()
			values[i] = value
		}
	case table.Slice[float64]:
		for i := range values {
			values[i] = math.Float64frombits(binary.LittleEndian.Uint64(d.bytes(8)))
		}
	case table.Slice[table.Wide]:
		for i := range values {
			values[i].Hi = d.integer()
			values[i].Lo = uint64(d.integer())
		}
	case table.Slice[string]:
		spans, total := d.spans(rows)
		all := codec.UnsafeString(d.bytes(total))
		for i, span := range spans {
			values[i] = all[span.From:span.To]
		}
	case *table.Lists:
		spans, total := d.spans(rows)
		return table.ListVector(spans, d.vector(t.Element(), total), v.Nulls)
	case *table.Structs:
		for i, field := range t.Fields {
			values.Fields[i] = d.vector(field.Type, rows)
		}
	}
	return v
}
