package avrorows

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

// Each message is decoded by the version of the schema that wrote it, and its values are then fitted to the table's
// columns. That is Avro's schema resolution, with a reader's schema that has the fields of all the versions:
//
//   - Fields meet by name, or by an alias in the newer version.
//   - A field that a message lacks has the default of the newest version, or else is NULL.
//   - A type is the one that holds those of all the versions, or if there is none the newest.
//   - An enum is plain text, since a later version may have more symbols.

// A Version is a schema in a registry. It is whole in itself, with no reference to another.
type Version struct {
	ID     int
	Schema string
}

// A shape is a column of such a table, or a part of one.
type shape struct {
	// names has its own, and then those that other versions give it.
	names []string
	// typ has no Fields. Those are in parts, which for a map are its key and its value.
	typ   table.Type
	parts []*shape
	// fallback has the default as its one row, with a type of its own. It is zero where there is none.
	fallback     table.Vector
	fallbackType table.Type
	// err says why it cannot be read.
	err error
}

func (s *shape) fullType() table.Type {
	t := s.typ
	for _, part := range s.parts {
		t.Fields = append(t.Fields, table.Column{Name: part.names[0], Type: part.fullType()})
	}
	return t
}

func shapeOfType(name string, t table.Type) *shape {
	s := &shape{names: []string{name}, typ: t}
	s.typ.Fields, s.typ.Enum = nil, nil
	for _, field := range t.Fields {
		s.parts = append(s.parts, shapeOfType(field.Name, field.Type))
	}
	return s
}

// shape also has the aliases and the defaults of its fields.
func (n *node) shape(name string) *shape {
	if n.err != nil {
		return &shape{names: []string{name}, typ: table.Of(table.Null), err: n.err}
	}
	return n.shapeOfParts(name)
}

func (n *node) shapeOfParts(name string) *shape {
	s := &shape{names: []string{name}, typ: n.typ}
	s.typ.Fields, s.typ.Enum = nil, nil
	children := n.children
	if n.typ.Kind == table.Map {
		children = append([]*node{{leaf: leaf{typ: table.Of(table.Text)}}}, children...)
	}
	for i, child := range children {
		s.parts = append(s.parts, child.shape(n.typ.Fields[i].Name))
	}
	for i, field := range n.fields {
		part, child := s.parts[i], n.children[i]
		part.names = append(part.names, field.Aliases...)
		if field.HasDefault && child.err == nil {
			part.fallbackType = child.typ
			part.fallback, part.err = child.vector([]reflect.Value{reflect.ValueOf(child.generic(field.Default))})
		}
	}
	return s
}

// generic returns a default as the library would have decoded it by the plain schema.
func (n *node) generic(value any) any {
	if value == nil {
		return nil
	}
	if n.isUnion {
		branch := max(slices.IndexFunc(n.children, func(branch *node) bool { return branch.takes(value) }), 0)
		return map[string]any{fieldName(branch): n.children[branch].generic(value)}
	}
	switch value := value.(type) {
	case []any:
		var elements []any
		for _, element := range value {
			elements = append(elements, n.children[0].generic(element))
		}
		return elements
	case map[string]any:
		return n.genericMembers(value)
	}
	return value
}

func (n *node) genericMembers(given map[string]any) map[string]any {
	members := map[string]any{}
	if n.typ.Kind == table.Map {
		for key, value := range given {
			members[key] = n.children[0].generic(value)
		}
	}
	for i, field := range n.fields {
		value, isGiven := given[field.Name]
		if !isGiven {
			value = field.Default
		}
		members[fieldName(i)] = n.children[i].generic(value)
	}
	return members
}

// takes reports whether a default of a union may be of this branch.
func (n *node) takes(value any) bool {
	switch value.(type) {
	case []any:
		return n.typ.Kind == table.List
	case map[string]any:
		return n.typ.Kind == table.Map || n.typ.Kind == table.Struct
	case bool:
		return n.carrier == table.Bool
	case int32, int64:
		return n.carrier == table.Int
	case float32, float64:
		return n.carrier == table.Float
	case string:
		return n.carrier == table.Text
	}
	return n.carrier == table.Bytes
}

// among returns its position among some names, or -1.
func (s *shape) among(names []string) int {
	for _, name := range s.names {
		if i := slices.Index(names, name); i >= 0 {
			return i
		}
	}
	return -1
}

// partFor returns the one that a field of an older version belongs to, or nil. Its own name comes before an alias.
func (s *shape) partFor(name string) *shape {
	own := slices.IndexFunc(s.parts, func(part *shape) bool { return part.names[0] == name })
	if own < 0 {
		own = slices.IndexFunc(s.parts, func(part *shape) bool { return slices.Contains(part.names, name) })
	}
	if own < 0 {
		return nil
	}
	return s.parts[own]
}

// absorb widens a shape for an older one. If that is of columns that have been used, each keeps its name, and a field
// that has been renamed since goes on under both.
func (s *shape) absorb(older *shape, isInUse bool) {
	switch {
	case s.err != nil || older.err != nil || older.typ.Kind == table.Null:
	case s.typ.Kind == table.Null:
		s.typ, s.parts = older.typ, older.parts
	case !s.typ.Kind.IsNested() && !older.typ.Kind.IsNested():
		if common, exists := table.Common(s.typ, older.typ); exists {
			s.typ = common
		}
	case s.typ.Kind == older.typ.Kind:
		for _, part := range older.parts {
			s.absorbPart(part, isInUse)
		}
	}
}

func (s *shape) absorbPart(older *shape, isInUse bool) {
	own := s.partFor(older.names[0])
	switch {
	case own == nil:
		older.fallback = table.Vector{} // it has been removed
		s.parts = append(s.parts, older)
	case isInUse && own.names[0] != older.names[0]:
		own.absorb(older, isInUse)
		twin := *own
		twin.names = append([]string{older.names[0]}, own.names...)
		s.parts = append(s.parts, &twin)
	default:
		own.absorb(older, isInUse)
		own.names = append(own.names, older.names[1:]...)
	}
}

// missing returns the values of so many rows that lack the field.
func (s *shape) missing(rows int) (table.Vector, error) {
	if s.fallback.Values == nil {
		return table.NullVector(s.fullType(), rows), nil
	}
	return s.fit(s.fallback.Take(make([]int32, rows)), s.fallbackType)
}

// fit gives values of some type that of the shape. Only a float is ever rounded.
func (s *shape) fit(v table.Vector, from table.Type) (table.Vector, error) {
	isOf := func(a, b table.Kind) bool { return from.Kind == a && s.typ.Kind == b }
	switch {
	case from.Kind == table.Null:
		return table.NullVector(s.fullType(), v.Len()), nil
	case isOf(table.Struct, table.Struct):
		return s.fitFields(v, from)
	case isOf(table.List, table.List):
		elements, err := s.parts[0].fit(v.Lists().Elements, from.Element())
		return table.ListVector(v.Lists().Spans, elements, v.Nulls), err
	case isOf(table.Map, table.Map):
		entries, err := s.fitFields(v.Lists().Elements, from.Element())
		return table.ListVector(v.Lists().Spans, entries, v.Nulls), err
	case isOf(table.Text, table.Text) || isOf(table.Text, table.Bytes) || from.Equal(s.typ) && !from.Kind.IsNested():
		return v, nil
	case isOf(table.Bytes, table.Text):
		return leaf{typ: s.typ, carrier: table.Text}.interpret(v)
	case !table.Convertible(from, s.fullType()):
		return v, fmt.Errorf("it is %v, which cannot become %v", from, s.fullType())
	}
	return table.Convert(v, from, s.fullType(), s.typ.Kind != table.Float)
}

func (s *shape) fitFields(v table.Vector, from table.Type) (table.Vector, error) {
	given := make([]table.Vector, len(from.Fields))
	for i := range given {
		given[i] = v.Field(i)
	}
	fields, err := fitColumns(s.parts, &table.Batch{Rows: v.Len(), Columns: given}, from.Fields)
	return table.StructVector(v.Len(), fields, v.Nulls), err
}

// fitColumns returns a vector for each of some shapes, from a batch that has some columns.
func fitColumns(shapes []*shape, b *table.Batch, columns table.Schema) (_ []table.Vector, err error) {
	vectors, names := make([]table.Vector, len(shapes)), columns.Names()
	for i, s := range shapes {
		if position := s.among(names); position >= 0 {
			vectors[i], err = s.fit(b.Columns[position], columns[position].Type)
		} else {
			vectors[i], err = s.missing(b.Rows)
		}
		if err := cmp.Or(s.err, err); err != nil {
			return nil, fmt.Errorf("field %q: %w", s.names[0], err)
		}
	}
	return vectors, nil
}
