package parquetrows

import (
	"errors"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/table"
)

// A node is a column of a file, or a part of one. Parquet stores only the
// leaves. Each entry of a leaf has two levels: def counts the optional and
// repeated nodes above it that are present, and rep says at which it continues a list.
type node struct {
	table.Column
	// def is the level from which it is not NULL. A list or map has elements above that, and they repeat at rep.
	def, rep int16
	children []*node
	// The leaves below it are the file's from first up to end.
	first, end int
	leaf       leaf
	id         int
	// reshape, if set, gives a nested value the type that is wanted.
	reshape reshaping
	// isField says that it is a part of the column at the position parent, which can be read by itself.
	isField bool
	parent  int
	// index is set for a column that is not stored.
	index *rangeIndex
	// err says why it cannot be read.
	err error
}

type treeBuilder struct {
	schema *schema.Schema
	leafOf func(position int, c *schema.Column) (leaf, error)
	leaves int
}

// treeOf returns the columns as Parquet's own types have them.
func treeOf(s *schema.Schema) []*node {
	b := treeBuilder{schema: s, leafOf: func(_ int, c *schema.Column) (leaf, error) { return leafOf(c) }}
	return b.fields(s.Root(), 0, 0)
}

func (b *treeBuilder) fields(group *schema.GroupNode, def, rep int16) (nodes []*node) {
	for i := range group.NumFields() {
		nodes = append(nodes, b.field(group.Field(i), def, rep))
		nodes[i].id = int(group.Field(i).FieldID())
	}
	return nodes
}

func (b *treeBuilder) field(stored schema.Node, def, rep int16) *node {
	switch stored.RepetitionType() {
	case pq.Repetitions.Optional:
		def++
	case pq.Repetitions.Repeated:
		return newParent(stored.Name(), table.List, def, rep, b.value(stored, def+1, rep+1))
	}
	return b.value(stored, def, rep)
}

// value follows the rules by which Parquet reads the lists and maps of older writers.
func (b *treeBuilder) value(stored schema.Node, def, rep int16) *node {
	name := stored.Name()
	group, isGroup := stored.(*schema.GroupNode)
	if !isGroup {
		n := &node{def: def, first: b.leaves, end: b.leaves + 1}
		n.leaf, n.err = b.leafOf(b.leaves, b.schema.Column(b.leaves))
		n.Name, n.Type, b.leaves = name, n.leaf.typ, n.end
		return n
	}
	if group.NumFields() == 0 {
		err := errors.New("it is a group without fields")
		return &node{Column: table.Column{Name: name}, first: b.leaves, end: b.leaves, err: err}
	}
	repeated := group.Field(0)
	entry, hasFields := repeated.(*schema.GroupNode)
	converted := group.ConvertedType()
	isMap := converted == schema.ConvertedTypes.Map || converted == schema.ConvertedTypes.MapKeyValue
	isList := converted == schema.ConvertedTypes.List
	switch {
	case group.NumFields() > 1 || repeated.RepetitionType() != pq.Repetitions.Repeated || !isMap && !isList:
		return newParent(name, table.Struct, def, rep, b.fields(group, def, rep)...)
	case isMap && hasFields && entry.NumFields() == 2:
		return newParent(name, table.Map, def, rep, b.fields(entry, def+1, rep+1)...)
	case hasFields && entry.NumFields() == 1 && entry.Name() != "array" && entry.Name() != name+"_tuple":
		return newParent(name, table.List, def, rep, b.fields(entry, def+1, rep+1)...)
	}
	return newParent(name, table.List, def, rep, b.value(repeated, def+1, rep+1))
}

func newParent(name string, kind table.Kind, def, rep int16, children ...*node) *node {
	n := &node{Column: table.Column{Name: name, Type: table.Of(kind)}, def: def, rep: rep + 1, children: children}
	last := children[len(children)-1]
	for _, child := range children {
		n.Type.Fields, n.err = append(n.Type.Fields, child.Column), errors.Join(n.err, child.err)
	}
	n.first, n.end = children[0].first, last.end
	switch kind {
	case table.List:
		n.Type = table.ListOf(last.Type)
	case table.Map:
		n.Type = table.MapOf(table.Of(table.Text), last.Type)
	}
	return n
}

// leafNodes lists the leaves below n.
func (n *node) leafNodes() (leaves []*node) {
	if n.children == nil {
		return []*node{n}
	}
	for _, child := range n.children {
		leaves = append(leaves, child.leafNodes()...)
	}
	return leaves
}
