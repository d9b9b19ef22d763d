package parquetrows

import (
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
)

// Each leaf has its own pages, and its levels tell where anything above it is NULL. So a field of a struct can be read
// as a column, without the other fields. If it is not nested itself, it is then decoded as late, and ruled out by its
// statistics as well, as any flat column. Likewise a field of a list of structs can be read as a list.

// withFields appends a node for each such field, at any depth.
func withFields(nodes []*node) []*node {
	for position := 0; position < len(nodes); position++ {
		for _, field := range nodes[position].fields() {
			field.isField, field.parent = true, position
			nodes = append(nodes, field)
		}
	}
	return nodes
}

// fields returns new nodes.
func (n *node) fields() (fields []*node) {
	switch {
	case n.Type.Kind == table.Struct:
		for _, child := range n.children {
			fields = append(fields, new(*child))
		}
	case n.Type.Kind == table.List && n.Type.Element().Kind == table.Struct:
		for _, child := range n.children[0].children {
			fields = append(fields, newParent(child.Name, table.List, n.def, n.rep-1, child))
		}
	}
	return fields
}

// columns leaves out the fields.
func (m *member) columns() table.Schema { return m.schema[:len(m.schema)-len(m.parents)] }

// findField returns the position in the schema of a field of the column at another, or -1.
func (m *member) findField(parent int, name string) int {
	first := slices.Index(m.parents, parent)
	if first < 0 {
		return -1
	}
	end := first
	for end < len(m.parents) && m.parents[end] == parent {
		end++
	}
	offset := len(m.columns())
	found := table.MatchField(name, m.schema[offset+first:offset+end].Names())
	if len(found) != 1 {
		return -1
	}
	return offset + first + found[0]
}

// WithPart implements format.PartReader.
func (s scan) WithPart(column int, part format.Part) format.Table {
	parent := s.positions[column]
	members := make([]*member, len(s.members))
	for i, m := range s.members {
		source := m.sources[parent]
		if stored := source.position; stored >= 0 && part.IsField {
			source.position = m.findField(stored, part.Field)
			// A field that a file lacks is NULL. But only the other fields say how many elements a list has.
			if source.position < 0 && m.schema[stored].Type.Kind == table.List {
				return nil
			}
		}
		members[i] = new(*m)
		members[i].sources = append(slices.Clip(m.sources), source)
	}
	s.members, s.positions = members, append(slices.Clip(s.positions), len(s.all))
	s.all, s.hasParts = append(slices.Clip(s.all), part.Column), true
	return s
}

func (s scan) HasParts() bool { return s.hasParts }

// narrowed returns the node without the fields that a type has no use for. A struct keeps one, to show its NULLs.
func (n *node) narrowed(t table.Type) *node {
	if n.children == nil || n.Type.Kind != t.Kind || n.reshape != nil {
		return n
	}
	children := slices.Clone(n.children)
	if last := len(children) - 1; t.Kind != table.Struct {
		children[last] = children[last].narrowed(t.Fields[last].Type)
		return newParent(n.Name, t.Kind, n.def, n.rep-1, children...)
	}
	var used []*node
	for i, wanted := range n.Type.FieldsFor(t) {
		if wanted != nil {
			used = append(used, children[i].narrowed(*wanted))
		}
	}
	if used == nil {
		used = children[:1]
	}
	return newParent(n.Name, t.Kind, n.def, n.rep-1, used...)
}
