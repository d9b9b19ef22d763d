package pgwire

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/pgcatalog"
)

// An appender writes the value of one row that is not NULL. There is one for each column of a batch, so that no loop
// over rows asks for a type.
type appender = func(buf []byte, row int) []byte

type encoder struct {
	nulls  []bool
	append appender
}

// encoders returns those of a batch. promised, if set, has the types that the client expects.
func encoders(b *table.Batch, columns, promised table.Schema, formats []int16, zone *table.Zone) ([]encoder, error) {
	if promised != nil && len(promised) != len(columns) {
		return nil, errChanged("it has %d columns, and had %d", len(columns), len(promised))
	}
	if err := checkFormats(formats, len(columns)); err != nil {
		return nil, err
	}
	all := make([]encoder, len(columns))
	for i, c := range columns {
		v := b.Columns[i].Plain(nil)
		var err error
		if promised != nil {
			v, c.Type, err = keepPromise(v, c, promised[i])
		}
		if err == nil {
			all[i], err = encoderOf(v, c.Type, formatAt(formats, i), zone)
		}
		if err != nil {
			return nil, errorf(classify(err).code, "%v, in the column %q", err, c.Name)
		}
	}
	return all, nil
}

// errChanged starts with PostgreSQL's words, on which drivers prepare a statement again.
func errChanged(format string, args ...any) error {
	return errorf(notSupported, "cached plan must not change result type: "+format, args...)
}

// keepPromise converts a column to the type that it had when its statement was described, if that loses nothing.
func keepPromise(v table.Vector, c, promised table.Column) (table.Vector, table.Type, error) {
	switch from, to := c.Type, promised.Type; {
	case c.Name != promised.Name:
		return v, from, errChanged("the name was %q", promised.Name)
	case pgcatalog.OID(from) == pgcatalog.OID(to):
		return v, from, nil
	case from.Kind == table.Null:
		return table.NullVector(to, v.Len()), to, nil
	case table.Widens(from, to):
		converted, err := table.Convert(v, from, to, true)
		return converted, to, err
	default:
		return v, from, errChanged("%v was described as %v; for a file of text, give types or sample_all", from, to)
	}
}

func encoderOf(v table.Vector, t table.Type, format int16, zone *table.Zone) (e encoder, err error) {
	e.nulls = v.Nulls
	switch {
	case pgcatalog.IsArray(t):
		lists := v.Lists().Flatten(nil)
		var elements encoder
		elements, err = encoderOf(lists.Elements.Plain(nil), t.Element(), format, zone)
		e.append = arrayInText(lists.Spans, elements)
		if format == pgproto3.BinaryFormat {
			e.append = arrayInBinary(lists.Spans, elements, pgcatalog.OID(t.Element()))
		}
	case format == pgproto3.BinaryFormat:
		e.append, err = inBinary(v, t, zone)
	default:
		e.append, err = inText(v, t, zone)
	}
	return e, err
}

func (e encoder) isNull(row int) bool { return e.nulls != nil && e.nulls[row] }

// appendSized writes a value after its size, which is -1 for NULL.
func (e encoder) appendSized(buf []byte, row int) []byte {
	buf = binary.BigEndian.AppendUint32(buf, math.MaxUint32)
	if e.isNull(row) {
		return buf
	}
	start := len(buf)
	buf = e.append(buf, row)
	binary.BigEndian.PutUint32(buf[start-4:], uint32(len(buf)-start))
	return buf
}

// appendRow writes a DataRow, without the copies that pgproto3 would need.
func appendRow(buf []byte, columns []encoder, row int) []byte {
	start := len(buf) + 1
	buf = binary.BigEndian.AppendUint16(append(buf, 'D', 0, 0, 0, 0), uint16(len(columns)))
	for _, c := range columns {
		buf = c.appendSized(buf, row)
	}
	binary.BigEndian.PutUint32(buf[start:], uint32(len(buf)-start))
	return buf
}

// inText is dalang's own spelling, which is PostgreSQL's but for these few.
func inText(v table.Vector, t table.Type, zone *table.Zone) (appender, error) {
	if t.Kind == table.Bool {
		values := v.As[bool]()
		return func(buf []byte, row int) []byte { return append(buf, "ft"[table.IntOf(values[row])]) }, nil
	}
	isReal := t.Kind == table.Float && t.Bits > 0
	if isReal || zone != nil && t.Has(func(part table.Type) bool { return part.Kind.IsZoned() }) {
		text := table.Of(table.Text)
		cast, err := table.Cast(v, t, text, zone)
		if err != nil {
			return nil, err
		}
		return table.Formatter(cast, text), nil
	}
	return table.Formatter(v, t), nil
}

// arrayInText writes {1,NULL,"a b"}.
func arrayInText(spans []table.Span, elements encoder) appender {
	var element []byte
	return func(buf []byte, row int) []byte {
		buf = append(buf, '{')
		for i := int(spans[row].From); i < int(spans[row].To); i++ {
			if i > int(spans[row].From) {
				buf = append(buf, ',')
			}
			if elements.isNull(i) {
				buf = append(buf, "NULL"...)
				continue
			}
			element = elements.append(element[:0], i)
			buf = appendElement(buf, element)
		}
		return append(buf, '}')
	}
}

func appendElement(buf, text []byte) []byte {
	if len(text) > 0 && !bytes.ContainsAny(text, "{},\"\\ \t\n\r\v\f") && !bytes.EqualFold(text, []byte("NULL")) {
		return append(buf, text...)
	}
	buf = append(buf, '"')
	for _, c := range text {
		if c == '"' || c == '\\' {
			buf = append(buf, '\\')
		}
		buf = append(buf, c)
	}
	return append(buf, '"')
}
