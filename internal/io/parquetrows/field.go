package parquetrows

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

// A Field is a column, or a part of one, that is found by its ID. It can be shipped.
type Field struct {
	table.Column
	ID int
	// Parts are a struct's fields, a list's element, or a map's key and value.
	Parts []Field
	// Aliases find it in a file that has no IDs.
	Aliases []string
	// Default is its value, as a Record holds it, where a file lacks it.
	Default any
	// UUID says that its text is stored as 16 bytes, which a file need not say.
	UUID bool
}

// ErrNoIDs is the error of a file that has none, if no field has aliases.
var ErrNoIDs = errors.New("its columns have no field IDs")

// find returns a field's position among nodes, or -1.
func (f Field) find(nodes []*node) int {
	return slices.IndexFunc(nodes, func(n *node) bool {
		return n.id == f.ID || n.id == noFieldID && slices.Contains(f.Aliases, n.Name)
	})
}

// adopt checks that a node can be read as the field, and returns a function
// that gives its values the field's shape, or nil.
func (f Field) adopt(n *node) (reshape func(any) any, err error) {
	if f.UUID && n.Type.Kind == table.Bytes {
		n.leaf = uuidLeaf
		n.Type = n.leaf.typ
	}
	if f.Type.Trimmed && n.Type.HasUndeclaredDigits() {
		n.leaf.typ = f.Type
		n.Type = f.Type
	}
	from, to := n.Type.Kind, f.Type.Kind
	fits := from == to || from == table.Null || from.IsTime() && to.IsTime() || from == table.Bytes && to == table.Text
	if !fits {
		return nil, fmt.Errorf("column %q is %v in the table, but %v in the file", f.Name, f.Type, n.Type)
	}
	if n.children == nil {
		return nil, nil
	}
	// sources has the name in the file of each part, and reshapes what is done to it.
	sources, reshapes := make([]string, len(f.Parts)), make([]func(any) any, len(f.Parts))
	for i, part := range f.Parts {
		position := part.find(n.children)
		if to != table.Struct {
			position = min(i, len(n.children)-1)
		} else if position < 0 {
			reshapes[i] = func(any) any { return part.Default }
			continue
		}
		child := n.children[position]
		if to == table.Map && i == 0 {
			continue // a key of any type is text
		}
		reshapes[i], err = part.adopt(child)
		if err != nil {
			return nil, err
		}
		sources[i] = child.Name
		if child.Type.Kind == table.Bytes && part.Type.Kind == table.Text {
			reshapes[i] = func(value any) any {
				if bytes, present := value.([]byte); present {
					return string(bytes)
				}
				return nil
			}
		}
	}
	shape := func(i int, value any) any {
		if reshapes[i] == nil {
			return value
		}
		return reshapes[i](value)
	}
	return func(value any) any {
		entries, _ := value.(map[string]any)
		list, _ := value.([]any)
		if to == table.Struct && value != nil {
			fields := make(map[string]any, len(f.Parts))
			for i, part := range f.Parts {
				fields[part.Name] = shape(i, entries[sources[i]])
			}
			return fields
		}
		for i, element := range list {
			list[i] = shape(0, element)
		}
		for key, entry := range entries {
			entries[key] = shape(1, entry)
		}
		return value
	}, nil
}
