package parquetrows

import (
	"errors"
	"fmt"
	"maps"
	"slices"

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
	reshape func(any) any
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
func treeOf(s *schema.Schema, truncate bool) []*node {
	b := treeBuilder{schema: s, leafOf: func(_ int, c *schema.Column) (leaf, error) { return leafOf(c, truncate) }}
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

// assemble reads the next value of n. cursors has one for each of its leaves.
func (n *node) assemble(cursors []*cursor) (_ any, err error) {
	if n.children == nil {
		return cursors[0].take()
	}
	def, _, err := cursors[0].peek()
	list, entries := []any{}, map[string]any{}
	hasParts := def > n.def || def == n.def && n.Type.Kind == table.Struct
	for i := 0; !hasParts && i < len(cursors) && err == nil; i++ {
		_, err = cursors[i].take()
	}
	parts := make([]any, len(n.children))
	for more := hasParts; more && err == nil; {
		for i, child := range n.children {
			parts[i], err = child.assemble(cursors[child.first-n.first : child.end-n.first])
			if err != nil {
				return nil, err
			}
			if n.Type.Kind == table.Struct {
				entries[child.Name] = parts[i]
			}
		}
		switch n.Type.Kind {
		case table.Struct:
			return entries, nil
		case table.List:
			list = append(list, parts[0])
		default:
			entries[keyText(parts[0], n.children[0].Type)] = parts[1]
		}
		var rep int16
		_, rep, err = cursors[0].peek()
		more = rep == n.rep
	}
	if def < n.def {
		return nil, err
	}
	if n.Type.Kind == table.List {
		return list, err
	}
	return entries, err
}

func keyText(key any, t table.Type) string {
	if t.Kind == table.Text || t.Kind == table.Bytes {
		return fmt.Sprintf("%s", key)
	}
	return table.Format(table.VectorOfValues(t, key), t, 0)
}

// A shredded is the entries of one leaf, on their way to a file.
type shredded struct {
	defs, reps []uint32
	values     []any
}

// shred undoes assemble. def is the level that a NULL has here.
func (n *node) shred(value any, def, rep int16, leaves []shredded) {
	list, _ := value.([]any)
	entries, _ := value.(map[string]any)
	part := func(i int, value any, def, rep int16) {
		child := n.children[i]
		child.shred(value, def, rep, leaves[child.first-n.first:child.end-n.first])
	}
	switch {
	case value != nil && n.Type.Kind == table.Struct:
		for i, child := range n.children {
			part(i, entries[child.Name], n.def, rep)
		}
	case len(list) > 0:
		for _, element := range list {
			part(0, element, n.def+1, rep)
			rep = n.rep
		}
	case len(entries) > 0:
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			part(0, key, n.def+1, rep)
			part(1, entries[key], n.def+1, rep)
			rep = n.rep
		}
	default:
		if value != nil {
			def = n.def
		}
		for i := range leaves {
			leaves[i].defs, leaves[i].reps = append(leaves[i].defs, uint32(def)), append(leaves[i].reps, uint32(rep))
			if value != nil && n.children == nil {
				leaves[i].values = append(leaves[i].values, value)
			}
		}
	}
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
