// Package avrorows turns Avro's records into columns and back, for files and for messages.
//
// Start at Parse. types.go pairs Avro's types with ours, and decode.go and encode.go convert the values. The messages
// of a topic each name their own version of a schema: versions.go finds the columns that hold them all, and
// messages.go reads them. encoder.go writes them.
package avrorows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/dalang/dalang/internal/data/table"
)

// The library turns rows into Go values and back, and is fastest with structs. So each schema is paired with a
// struct type that is made at run time. The library is given a plain form of the schema, which encodes alike but has no
// logical types, and names its fields f0, f1 and so on. Dates and decimals then come as the numbers and bytes that a
// column needs, and any name that a file has will do.

// The limits of a schema. A named type counts each time that it is used.
const mostDepth, mostValues = 64, 100_000

// A node is one type of a schema.
type node struct {
	leaf
	// children has the fields of a record, the branches of a union of several, or what an array or a map holds.
	children []*node
	isUnion  bool
	// fields has those of a record, as its schema gives them.
	fields []avro.SchemaField
	// fixedBytes is the size of a fixed.
	fixedBytes int
	// goType holds a value. It is a pointer to that if nullable is set.
	goType   reflect.Type
	nullable bool
	// plain is its JSON in the plain schema.
	plain any
	// calendar is that of the file which is being read.
	calendar Calendar

	depth, values int
	// err says why no column can have it.
	err error
}

func (n *node) fieldType() reflect.Type {
	if n.nullable {
		return reflect.PointerTo(n.goType)
	}
	return n.goType
}

// A RowType is a schema as columns.
type RowType struct {
	Columns table.Schema
	// Plain is what the library is to be given.
	Plain *avro.Schema
	nodes []*node
	// record holds the nodes.
	record *node
}

// Err says why a column can be neither read nor written, or is nil.
func (r RowType) Err(column int) error { return r.nodes[column].err }

// AnyName has the library take names that Avro does not allow.
var AnyName = avro.WithLaxNames(func(string) error { return nil })

// Parse takes the JSON of a schema. One that is no record has the one column "value".
func Parse(text string) (RowType, error) {
	parsed, err := avro.Parse(text, AnyName)
	if err != nil {
		return RowType{}, fmt.Errorf("its schema: %w", err)
	}
	root := parsed.Root()
	if root.Type != "record" {
		// A record of one field is encoded as that field is.
		root = &avro.SchemaNode{Type: "record", Fields: []avro.SchemaField{{Name: "value", Type: *root}}}
	}
	p := schemaParser{named: map[string]*node{}}
	record := p.node(root, "")
	if record.values > mostValues {
		return RowType{}, errTooLarge
	}
	plain, _ := json.Marshal(record.plain) // it is maps, lists, text and numbers
	r := RowType{Columns: record.typ.Fields, nodes: record.children, record: record}
	r.Plain, err = avro.Parse(string(plain), AnyName)
	return r, err
}

// GoType is the struct of all the columns.
func (r RowType) GoType() reflect.Type { return structOf(r.nodes, everyPosition(r.nodes)) }

var errTooLarge = fmt.Errorf("its schema has more than the limit of %d fields", mostValues)

// structOf returns the struct type with some of a record's fields.
func structOf(fields []*node, positions []int) reflect.Type {
	members := make([]reflect.StructField, len(positions))
	for i, position := range positions {
		tag := reflect.StructTag(fmt.Sprintf(`avro:%q`, fieldName(position)))
		members[i] = reflect.StructField{Name: fmt.Sprint("F", position), Type: fields[position].fieldType(), Tag: tag}
	}
	return reflect.StructOf(members)
}

func fieldName(position int) string { return fmt.Sprint("f", position) }

func everyPosition(fields []*node) []int {
	positions := make([]int, len(fields))
	for i := range positions {
		positions[i] = i
	}
	return positions
}

type schemaParser struct {
	// named has, by full name, the nodes that refer to the types defined so far.
	named map[string]*node
	names int
}

func (p *schemaParser) newName() string {
	p.names++
	return fmt.Sprint("t", p.names)
}

// node takes the namespace of the named type around it.
func (p *schemaParser) node(s *avro.SchemaNode, namespace string) *node {
	switch s.Type {
	case "record", "error", "enum", "fixed":
		return p.define(s)
	case "array":
		element := p.node(s.Items, namespace)
		n := parentOf(table.ListOf(element.typ), element)
		n.plain = map[string]any{"type": "array", "items": element.plain}
		return n.holding(func() reflect.Type { return reflect.SliceOf(element.fieldType()) })
	case "map":
		value := p.node(s.Values, namespace)
		n := parentOf(table.MapOf(table.Of(table.Text), value.typ), value)
		n.plain = map[string]any{"type": "map", "values": value.plain}
		return n.holding(func() reflect.Type { return reflect.MapOf(reflect.TypeFor[string](), value.fieldType()) })
	case "union":
		return p.union(s.Branches, namespace)
	}
	if _, isPrimitive := carriers[s.Type]; isPrimitive {
		return leafNode(s, s.Type)
	}
	unknown := &node{plain: s.Type, err: fmt.Errorf("its type %s is not defined", s.Type)}
	return cmp.Or(p.named[namespace+"."+s.Type], p.named[s.Type], unknown)
}

func leafNode(s *avro.SchemaNode, plain any) *node {
	l, err := leafOf(s)
	return &node{leaf: l, goType: carriers[s.Type].goType, plain: plain, fixedBytes: s.Size, values: 1, err: err}
}

func parentOf(t table.Type, children ...*node) *node {
	n := &node{leaf: leaf{typ: t}, children: children}
	for _, child := range children {
		n.depth, n.values = max(n.depth, child.depth+1), min(n.values+child.values, mostValues+1)
		n.err = cmp.Or(n.err, child.err)
	}
	n.values = max(n.values, 1)
	if n.depth > mostDepth {
		n.err = fmt.Errorf("it nests deeper than the limit of %d levels", mostDepth)
	}
	if n.values > mostValues {
		n.err = errTooLarge
	}
	return n
}

// holding gives a node its Go type, unless no column can have it.
func (n *node) holding(goType func() reflect.Type) *node {
	if n.err == nil {
		n.goType = goType()
	}
	return n
}

func (p *schemaParser) define(s *avro.SchemaNode) *node {
	fullName, namespace := s.Name, s.Namespace
	if dot := strings.LastIndex(s.Name, "."); dot >= 0 {
		namespace = s.Name[:dot]
	} else if namespace != "" {
		fullName = namespace + "." + s.Name
	}
	name := p.newName()
	// Until the type is whole, a reference to it is one from within.
	p.named[fullName] = &node{plain: name, err: errors.New("its type " + fullName + " holds itself")}
	var n *node
	switch s.Type {
	case "enum":
		n = leafNode(s, map[string]any{"type": s.Type, "name": name, "symbols": append([]string{}, s.Symbols...)})
	case "fixed":
		n = leafNode(s, map[string]any{"type": s.Type, "name": name, "size": s.Size})
	default:
		n = p.record(s.Fields, name, namespace)
	}
	reference := *n
	reference.plain = name
	p.named[fullName] = &reference
	return n
}

func (p *schemaParser) record(fields []avro.SchemaField, name, namespace string) *node {
	var children []*node
	t, plain := table.Of(table.Struct), []any{}
	for i, f := range fields {
		child := p.node(&f.Type, namespace)
		children, plain = append(children, child), append(plain, plainField(i, child))
		t.Fields = append(t.Fields, table.Column{Name: nameOf(f), Type: child.typ})
	}
	n := parentOf(t, children...)
	n.plain, n.fields = plainRecord(name, plain...), fields
	return n.holding(func() reflect.Type { return structOf(children, everyPosition(children)) })
}

func plainField(position int, n *node) any {
	return map[string]any{"name": fieldName(position), "type": n.plain}
}

func plainRecord(name string, fields ...any) any {
	return map[string]any{"type": "record", "name": name, "fields": fields}
}

// union makes a nullable node of one with null and one other branch. One with several is a struct with a field for
// each, of which one is set. In the plain schema each of those is a record of that one field, which encodes alike.
// So the library's generic value for the union is already such a struct.
func (p *schemaParser) union(branches []avro.SchemaNode, namespace string) *node {
	isNull := func(s avro.SchemaNode) bool { return s.Type == "null" }
	others := slices.DeleteFunc(slices.Clone(branches), isNull)
	var children []*node
	t, plain := table.Of(table.Struct), []any{}
	for _, branch := range branches {
		if isNull(branch) {
			plain = append(plain, "null")
			continue
		}
		child := p.node(&branch, namespace)
		if len(others) == 1 || areOneNumber(others) {
			plain = append(plain, child.plain)
		} else {
			plain = append(plain, plainRecord(p.newName(), plainField(len(children), child)))
		}
		name := cmp.Or(branch.Name, branch.Type)
		t.Fields = append(t.Fields, table.Column{Name: name[strings.LastIndex(name, ".")+1:], Type: child.typ})
		children = append(children, child)
	}
	var n node
	switch {
	case len(others) == 0:
		n = *leafNode(&avro.SchemaNode{Type: "null"}, nil)
	case len(others) == 1:
		n = *children[0]
		n.nullable = len(branches) > 1
	case areOneNumber(others):
		n = *children[0]
		n.typ.Bits, n.goType = 0, reflect.TypeFor[any]()
	default:
		n = *parentOf(t, children...)
		n.isUnion, n.goType = true, reflect.TypeFor[any]()
	}
	n.plain = plain
	return &n
}

// areOneNumber reports whether two branches are int and long, or float and double.
func areOneNumber(branches []avro.SchemaNode) bool {
	if len(branches) != 2 || branches[0].LogicalType+branches[1].LogicalType != "" {
		return false
	}
	kind := carriers[branches[0].Type].typ.Kind
	return kind.IsNumber() && kind == carriers[branches[1].Type].typ.Kind
}
