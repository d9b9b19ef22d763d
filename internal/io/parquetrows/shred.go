package parquetrows

import (
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

// Shredding undoes assembling. It starts with one entry for each row, and takes all the entries down the tree together.
// A list multiplies its entry by its elements. An entry that meets a NULL or an empty list has ended, and keeps its
// levels from there on.

// A shredding is entries on their way to the leaves.
type shredding struct {
	defs, reps []uint32
	// rows has the row of each in the vector at hand, or ended.
	rows []int32
}

const ended = -1

// shred returns the entries of each leaf of a nested column.
func (n *node) shred(a *table.Arena, v table.Vector) []leafEntries {
	zeros := table.View[uint32](a.Zeros[int32](v.Len()))
	return n.appendShredded(a, nil, v, shredding{defs: zeros, reps: zeros, rows: table.Every(v.Len())})
}

func (n *node) appendShredded(a *table.Arena, leaves []leafEntries, v table.Vector, s shredding) []leafEntries {
	if n.Type.Kind == table.Null {
		v = table.NullVector(n.Type, v.Len())
	}
	s = s.enter(a, v, uint32(n.def))
	if n.children == nil {
		present := slices.DeleteFunc(s.rows, func(row int32) bool { return row == ended })
		return append(leaves, leafEntries{defs: s.defs, reps: s.reps, values: v.Gather(a, present)})
	}
	if n.Type.Kind != table.Struct {
		s = s.expand(a, v.Lists().Spans, uint32(n.def)+1, uint32(n.rep))
		v = v.Lists().Elements
	}
	if n.Type.Kind == table.List {
		return n.children[0].appendShredded(a, leaves, v, s)
	}
	for i, child := range n.children {
		leaves = child.appendShredded(a, leaves, v.Structs().Fields[i], s)
	}
	return leaves
}

func newShredding(a *table.Arena, entries int) shredding {
	return shredding{
		defs: table.View[uint32](a.Make[int32](entries)),
		reps: table.View[uint32](a.Make[int32](entries)),
		rows: a.Make[int32](entries),
	}
}

// enter ends the entries whose value is NULL, and gives the others a level. It returns a copy.
func (s shredding) enter(a *table.Arena, v table.Vector, def uint32) shredding {
	entered := newShredding(a, len(s.rows))
	entered.reps = s.reps
	for i, row := range s.rows {
		if row == ended || v.IsNull(int(row)) {
			entered.defs[i], entered.rows[i] = s.defs[i], ended
		} else {
			entered.defs[i], entered.rows[i] = def, row
		}
	}
	return entered
}

// expand returns an entry for each element, with the levels that elements have. The first of a list keeps its rep.
func (s shredding) expand(a *table.Arena, spans []table.Span, def, rep uint32) shredding {
	spanOf := func(row int32) table.Span {
		if row == ended {
			return table.Span{}
		}
		return spans[row]
	}
	total := 0
	for _, row := range s.rows {
		total += max(spanOf(row).Len(), 1)
	}
	expanded, next := newShredding(a, total), 0
	for i, row := range s.rows {
		span, first := spanOf(row), next
		if span.Len() == 0 {
			expanded.defs[next], expanded.rows[next] = s.defs[i], ended
			next++
		}
		for element := span.From; element < span.To; element++ {
			expanded.defs[next], expanded.reps[next], expanded.rows[next] = def, rep, element
			next++
		}
		expanded.reps[first] = s.reps[i]
	}
	return expanded
}
