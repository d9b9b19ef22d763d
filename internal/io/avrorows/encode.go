package avrorows

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/table"
)

// Structs returns a slice of GoType with the rows of a batch, which has some columns.
func (r RowType) Structs(b *table.Batch, columns table.Schema) (reflect.Value, error) {
	return goStructs(r.GoType(), r.nodes, b, columns)
}

// goValues returns a slice with a plain vector's rows, as the node's fieldType has them. t is the vector's own type.
func (n *node) goValues(v table.Vector, t table.Type) (values reflect.Value, err error) {
	switch t.Kind {
	case table.List:
		values, err = n.goLists(v.Lists().Flatten(nil), t)
	case table.Map:
		values, err = n.goMaps(v.Lists().Flatten(nil), t)
	case table.Struct:
		fields := make([]table.Vector, len(t.Fields))
		for i := range fields {
			fields[i] = v.Field(i)
		}
		values, err = goStructs(n.goType, n.children, &table.Batch{Rows: v.Len(), Columns: fields}, t.Fields)
	default:
		values, err = n.carry(v, t)
	}
	if err != nil || !n.nullable {
		return values, err
	}
	pointers := newSlice(n.fieldType(), v.Len())
	for row := range v.Len() {
		if !v.IsNull(row) {
			pointers.Index(row).Set(values.Index(row).Addr())
		}
	}
	return pointers, nil
}

func newSlice(element reflect.Type, length int) reflect.Value {
	return reflect.MakeSlice(reflect.SliceOf(element), length, length)
}

func (n *node) goLists(lists *table.Lists, t table.Type) (reflect.Value, error) {
	elements, err := n.children[0].goValues(lists.Elements, t.Element())
	values := newSlice(n.goType, len(lists.Spans))
	for row := 0; row < len(lists.Spans) && err == nil; row++ {
		values.Index(row).Set(elements.Slice(int(lists.Spans[row].From), int(lists.Spans[row].To)))
	}
	return values, err
}

func (n *node) goMaps(lists *table.Lists, t table.Type) (reflect.Value, error) {
	keys := lists.Elements.Field(0).As[string]()
	items, err := n.children[0].goValues(lists.Elements.Field(1), t.Fields[1].Type)
	values := newSlice(n.goType, len(lists.Spans))
	for row := 0; row < len(lists.Spans) && err == nil; row++ {
		span := lists.Spans[row]
		entries := reflect.MakeMapWithSize(n.goType, span.Len())
		for i := int(span.From); i < int(span.To); i++ {
			entries.SetMapIndex(reflect.ValueOf(keys[i]), items.Index(i))
		}
		values.Index(row).Set(entries)
	}
	return values, err
}

func goStructs(goType reflect.Type, fields []*node, b *table.Batch, columns table.Schema) (reflect.Value, error) {
	structs := newSlice(goType, b.Rows)
	for i, field := range fields {
		values, err := field.goValues(b.Columns[i], columns[i].Type)
		if err != nil {
			return structs, fmt.Errorf("column %q: %w", columns[i].Name, err)
		}
		for row := range b.Rows {
			structs.Index(row).Field(i).Set(values.Index(row))
		}
	}
	return structs, nil
}

// carry undoes interpret.
func (n *node) carry(v table.Vector, t table.Type) (_ reflect.Value, err error) {
	switch {
	case t.Kind == table.Time && slices.Contains(v.As[int64](), table.NanosPerDay):
		return reflect.Value{}, errors.New("the times of Avro end before 24:00:00; cast it to interval or text")
	case n.unit != 0:
		counts, err := n.counts(v, t)
		return reflect.ValueOf(counts), err
	case t.Kind == table.Numeric:
		return reflect.ValueOf(twosComplements(v.As[table.Wide](), n.fixedBytes)), nil
	case t.Kind == table.UUID && n.carrier == table.Bytes:
		v, err = table.Convert(v, t, table.Of(table.Bytes), true)
	case t.Kind == table.Interval:
		v, err = table.Convert(v, t, table.Of(table.Text), true)
	}
	switch n.carrier {
	case table.Bool:
		return reflect.ValueOf(v.As[bool]()), nil
	case table.Int:
		return reflect.ValueOf(v.As[int64]()), nil
	case table.Float:
		return reflect.ValueOf(v.As[float64]()), nil
	case table.Text:
		if err == nil && slices.ContainsFunc(v.As[string](), func(text string) bool { return !utf8.ValidString(text) }) {
			err = errors.New("its text is not UTF-8; cast it to bytea")
		}
		return reflect.ValueOf(v.As[string]()), err
	case table.Bytes:
		values := make([][]byte, v.Len())
		for row, bytes := range v.As[string]() {
			values[row] = []byte(bytes)
		}
		return reflect.ValueOf(values), err
	default:
		return reflect.ValueOf(make([]any, v.Len())), nil
	}
}

// counts gives times in the leaf's unit. In a schema that another program has made, that may be coarser than theirs.
func (l leaf) counts(v table.Vector, t table.Type) ([]int64, error) {
	counts, err := table.ToCounts(nil, v, t)
	ratio := int64(l.unit / t.StoredUnit())
	if err != nil || ratio <= 1 {
		return counts, err
	}
	coarse := make([]int64, len(counts))
	for row, count := range counts {
		if count%ratio != 0 && !v.IsNull(row) {
			const text = "%s is finer than the schema's unit of %v; round it, as with date_trunc"
			return nil, fmt.Errorf(text, table.Format(v, t, row), l.unit)
		}
		coarse[row] = count / ratio
	}
	return coarse, nil
}

// twosComplements gives each number in as few bytes as keep its sign, but in so many at least.
func twosComplements(numbers []table.Wide, least int) [][]byte {
	const wideBytes = 16
	values, all := make([][]byte, len(numbers)), make([]byte, wideBytes*len(numbers))
	for row, w := range numbers {
		bytes := all[row*wideBytes:][:wideBytes]
		binary.BigEndian.PutUint64(bytes, uint64(w.Hi))
		binary.BigEndian.PutUint64(bytes[wideBytes/2:], w.Lo)
		for len(bytes) > max(least, 1) && int8(bytes[0]) == int8(bytes[1])>>7 {
			bytes = bytes[1:]
		}
		for len(bytes) < least {
			bytes = append([]byte{byte(int8(bytes[0]) >> 7)}, bytes...)
		}
		values[row] = bytes
	}
	return values
}
