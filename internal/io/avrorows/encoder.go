package avrorows

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// Extend returns a schema with which some columns can be written: a given one, with a field added for each column
// that it lacks. Those may be null, so the readers of the old one and of the new one can read each other's messages.
// No field changes its type, but for one that could only be null.
func Extend(schema string, columns table.Schema) (string, error) {
	rows, err := Parse(schema)
	if err != nil {
		return "", err
	}
	isNew := func(c table.Column) bool {
		found := table.MatchField(c.Name, rows.Columns.Names())
		return found == nil || rows.Columns[found[0]].Type.Kind == table.Null && c.Type.Kind != table.Null
	}
	added := slices.DeleteFunc(slices.Clone(columns), func(c table.Column) bool { return !isNew(c) })
	if len(added) == 0 {
		return schema, nil
	}
	var record map[string]json.RawMessage
	var fields []any
	if json.Unmarshal([]byte(schema), &record) != nil || record["fields"] == nil {
		return "", errors.New(`its schema is no record, and so takes only one column, named "value"`)
	}
	exact := json.NewDecoder(strings.NewReader(string(record["fields"])))
	exact.UseNumber() // or a default might be rounded
	if err := exact.Decode(&fields); err != nil {
		return "", err
	}
	// The types that are added get numbers which none has yet.
	w := schemaWriter{names: strings.Count(schema, `"name"`)}
	for i, field := range w.fields(added) {
		if found := table.MatchField(added[i].Name, rows.Columns.Names()); found != nil {
			fields[found[0]].(map[string]any)["type"] = w.nullable(added[i].Type)
		} else {
			fields = append(fields, field)
		}
	}
	record["fields"], _ = json.Marshal(fields) // it is maps, lists, text and numbers
	text, err := json.Marshal(record)
	return string(text), err
}

// An Encoder makes messages of rows, by a version of a schema that any program may have made.
type Encoder struct {
	head []byte
	rows RowType
	root *shape
	// given has the columns of the rows, with the names of their fields.
	given table.Schema
}

// NewEncoder refuses columns that the schema could not hold whole.
func NewEncoder(version Version, columns table.Schema) (*Encoder, error) {
	rows, err := Parse(version.Schema)
	if err != nil {
		return nil, err
	}
	given, err := rows.record.match(table.Type{Kind: table.Struct, Fields: columns})
	if err != nil {
		return nil, err
	}
	if err := rows.record.checkWritable(); err != nil {
		return nil, err
	}
	head := binary.BigEndian.AppendUint32([]byte{0}, uint32(version.ID))
	return &Encoder{head, rows, rows.record.shapeOfParts(""), given.Fields}, nil
}

// match returns a type whose fields are spelled as the node's are.
func (n *node) match(t table.Type) (_ table.Type, err error) {
	if !t.Kind.IsNested() || t.Kind != n.typ.Kind {
		if !table.Convertible(t, n.typ) && !n.isUnion {
			err = fmt.Errorf("it is %v, but the schema has %v", t, n.typ)
		}
		return t, err
	}
	t.Fields = slices.Clone(t.Fields)
	if t.Kind != table.Struct {
		held := &t.Fields[len(t.Fields)-1]
		held.Type, err = n.children[0].match(held.Type)
		return t, err
	}
	names := n.typ.Fields.Names()
	for i, field := range t.Fields {
		position, err := table.FindField(field.Name, names)
		if err != nil {
			return t, fmt.Errorf("in the schema, %w", err)
		}
		if slices.Contains(t.Fields[:i].Names(), names[position]) {
			return t, fmt.Errorf("two columns are for the field %q", names[position])
		}
		t.Fields[i].Name = names[position]
		t.Fields[i].Type, err = n.children[position].match(field.Type)
		if err != nil {
			return t, fmt.Errorf("field %q: %w", field.Name, err)
		}
	}
	for i, field := range n.fields {
		if !slices.Contains(t.Fields.Names(), names[i]) && !field.HasDefault && !n.children[i].takesNull() {
			return t, fmt.Errorf("the schema's field %q has no default, and the rows lack it", names[i])
		}
	}
	return t, nil
}

func (n *node) takesNull() bool { return n.nullable || n.typ.Kind == table.Null }

func (n *node) checkWritable() error {
	switch {
	case n.err != nil:
		return n.err
	case n.goType == reflect.TypeFor[any]() && n.typ.Kind != table.Null:
		return errors.New("the schema has a union of several types besides null, which can be read but not written")
	case n.typ.Kind == table.Interval && n.carrier == table.Bytes:
		return errors.New("the schema has a duration, which can be read but not written")
	}
	var err error
	for _, child := range n.children {
		err = cmp.Or(err, child.checkWritable())
	}
	return err
}

// checkNulls refuses one where the schema has none, among some rows of a vector.
func (n *node) checkNulls(v table.Vector, rows []int32) error {
	if v.Nulls != nil {
		set := slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return v.Nulls[row] })
		if len(set) < len(rows) && !n.takesNull() {
			return errors.New("a value is NULL, which the schema does not allow")
		}
		rows = set
	}
	for i := range n.fields {
		if err := n.children[i].checkNulls(v.Structs().Fields[i], rows); err != nil {
			return fmt.Errorf("field %q: %w", n.typ.Fields[i].Name, err)
		}
	}
	if n.typ.Kind != table.List && n.typ.Kind != table.Map {
		return nil
	}
	var held []int32
	for _, row := range rows {
		for i := v.Lists().Spans[row].From; i < v.Lists().Spans[row].To; i++ {
			held = append(held, i)
		}
	}
	elements := v.Lists().Elements
	if n.typ.Kind == table.Map {
		elements = elements.Structs().Fields[1]
	}
	return n.children[0].checkNulls(elements, held)
}

// Encode returns a message for each row.
func (e *Encoder) Encode(b *table.Batch) ([][]byte, error) {
	// A list may share its elements with rows that a filter has dropped, which must not fail.
	columns, err := fitColumns(e.root.parts, b.Detached(), e.given)
	if err != nil {
		return nil, err
	}
	if err := e.rows.record.checkNulls(table.StructVector(b.Rows, columns, nil), table.Every(b.Rows)); err != nil {
		return nil, err
	}
	structs, err := e.rows.Structs(&table.Batch{Rows: b.Rows, Columns: columns}, e.root.fullType().Fields)
	if err != nil {
		return nil, err
	}
	messages := make([][]byte, b.Rows)
	var buffer []byte
	for row := range messages {
		start := len(buffer)
		buffer, err = e.rows.Plain.AppendEncode(append(buffer, e.head...), structs.Index(row).Addr().Interface())
		if err != nil {
			return nil, fmt.Errorf("a row does not fit the schema: %w", err)
		}
		messages[row] = slices.Clip(buffer[start:])
	}
	return messages, nil
}
