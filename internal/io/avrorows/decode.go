package avrorows

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/table"
)

// NewStructs returns a slice for the library to decode so many rows into. It has the columns at some positions.
func (r RowType) NewStructs(positions []int, rows int) reflect.Value {
	return newSlice(structOf(r.nodes, positions), rows)
}

// Batch returns the rows of such a slice, and clears that. The library would add to the maps of earlier rows.
func (r RowType) Batch(structs reflect.Value, positions []int) (_ *table.Batch, err error) {
	defer structs.Clear()
	b := &table.Batch{Rows: structs.Len(), Columns: make([]table.Vector, len(positions))}
	values := make([]reflect.Value, b.Rows)
	for i, position := range positions {
		for row := range values {
			values[row] = structs.Index(row).Field(i)
		}
		b.Columns[i], err = r.nodes[position].vector(values)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", r.Columns[position].Name, err)
		}
	}
	return b, nil
}

// vector makes a column of the values that the library has decoded, and may change the slice.
// Within a union of several branches those are generic, so a record is a map there, and any value an interface.
func (n *node) vector(values []reflect.Value) (table.Vector, error) {
	var nulls []bool
	for row, value := range values {
		for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
			value = value.Elem()
		}
		values[row] = value
		if value.IsValid() {
			continue
		}
		if nulls == nil {
			nulls = make([]bool, len(values))
		}
		nulls[row] = true
	}
	switch n.typ.Kind {
	case table.List:
		return n.lists(values, nulls)
	case table.Map:
		return n.maps(values, nulls)
	case table.Struct:
		return n.structs(values, nulls)
	default:
		v, err := n.interpret(n.carried(values, nulls))
		if err != nil {
			return v, err
		}
		return v, n.calendar.rebase(v, n.typ.Kind)
	}
}

func (n *node) lists(values []reflect.Value, nulls []bool) (table.Vector, error) {
	spans := make([]table.Span, len(values))
	var elements []reflect.Value
	for row, list := range values {
		if !list.IsValid() {
			continue
		}
		spans[row] = table.Span{From: int32(len(elements)), To: int32(len(elements) + list.Len())}
		for i := range list.Len() {
			elements = append(elements, list.Index(i))
		}
	}
	v, err := n.children[0].vector(elements)
	return table.ListVector(spans, v, nulls), err
}

func (n *node) maps(values []reflect.Value, nulls []bool) (table.Vector, error) {
	spans := make([]table.Span, len(values))
	var keys, items []reflect.Value
	for row, entries := range values {
		if !entries.IsValid() {
			continue
		}
		spans[row] = table.Span{From: int32(len(keys)), To: int32(len(keys) + entries.Len())}
		for key, item := range entries.Seq2() {
			keys, items = append(keys, key), append(items, item)
		}
	}
	keyVector, errKeys := (&node{leaf: leaf{typ: table.Of(table.Text), carrier: table.Text}}).vector(keys)
	itemVector, errItems := n.children[0].vector(items)
	if err := errors.Join(errKeys, errItems); err != nil {
		return table.Vector{}, err
	}
	maps := table.ListVector(spans, table.StructVector(len(keys), []table.Vector{keyVector, itemVector}, nil), nulls)
	for row := range spans {
		maps.Lists().SortEntries(row)
	}
	return maps, nil
}

func (n *node) structs(values []reflect.Value, nulls []bool) (_ table.Vector, err error) {
	fields := make([]table.Vector, len(n.children))
	members := make([]reflect.Value, len(values))
	for i := 0; i < len(fields) && err == nil; i++ {
		key := reflect.ValueOf(fieldName(i))
		for row, record := range values {
			switch record.Kind() {
			case reflect.Struct:
				members[row] = record.Field(i)
			case reflect.Map:
				members[row] = record.MapIndex(key)
			default:
				members[row] = reflect.Value{}
			}
		}
		fields[i], err = n.children[i].vector(members)
	}
	return table.StructVector(len(values), fields, nulls), err
}

// carried returns a vector of the carrier's kind.
func (l leaf) carried(values []reflect.Value, nulls []bool) table.Vector {
	switch l.carrier {
	case table.Bool:
		return gather(values, nulls, reflect.Value.Bool)
	case table.Int:
		return gather(values, nulls, reflect.Value.Int)
	case table.Float:
		return gather(values, nulls, reflect.Value.Float)
	case table.Text:
		return gather(values, nulls, reflect.Value.String)
	case table.Bytes:
		return gather(values, nulls, func(value reflect.Value) string { return string(value.Bytes()) })
	default:
		return table.NullVector(l.typ, len(values))
	}
}

func gather[T any](values []reflect.Value, nulls []bool, get func(reflect.Value) T) table.Vector {
	gathered := make([]T, len(values))
	for row, value := range values {
		if value.IsValid() {
			gathered[row] = get(value)
		}
	}
	return table.VectorOf(gathered, nulls)
}

// interpret gives carried values the leaf's type.
func (l leaf) interpret(v table.Vector) (table.Vector, error) {
	if l.carrier == table.Text {
		for _, text := range v.As[string]() {
			if !utf8.ValidString(text) {
				return v, errors.New("it is stored as text, but is not UTF-8")
			}
		}
	}
	switch {
	case l.typ.Kind == table.Date:
		return v, nil
	case l.unit != 0:
		counted, err := table.FromCounts(nil, v.As[int64](), l.unit, l.typ)
		if err != nil {
			return v, err
		}
		counted.Nulls = v.Nulls
		return counted.Plain(nil), nil
	case l.typ.Kind == table.Numeric:
		return unpack(v, l.decimal)
	case l.typ.Kind == table.Interval && l.carrier == table.Bytes:
		return unpack(v, duration)
	}
	return table.Convert(v, table.Of(l.carrier), l.typ, true)
}

func unpack(v table.Vector, read func(stored string) (table.Wide, error)) (_ table.Vector, err error) {
	stored := v.As[string]()
	wides := make([]table.Wide, len(stored))
	for row := 0; row < len(stored) && err == nil; row++ {
		if !v.IsNull(row) {
			wides[row], err = read(stored[row])
		}
	}
	return table.VectorOf(wides, v.Nulls), err
}

// decimal reads digits in two's complement, with the highest byte first.
func (l leaf) decimal(stored string) (table.Wide, error) {
	var w table.Wide
	if stored != "" {
		w = table.WideOf(int64(int8(stored[0])) >> 7)
	}
	fits := true
	for i := range len(stored) {
		shifted := table.Wide{Hi: w.Hi<<8 | int64(w.Lo>>56), Lo: w.Lo<<8 | uint64(stored[i])}
		fits = fits && shifted.Hi>>8 == w.Hi
		w = shifted
	}
	if !fits || !w.Fits(l.typ.Precision) {
		return w, fmt.Errorf("a value has more digits than %v holds", l.typ)
	}
	return w, nil
}

// duration reads months, days and milliseconds.
func duration(stored string) (table.Wide, error) {
	part := func(i int) int64 { return int64(binary.LittleEndian.Uint32([]byte(stored[4*i:]))) }
	return table.PackParts(part(0), part(1), table.WideOf(part(2)*int64(time.Millisecond)))
}
