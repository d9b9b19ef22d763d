package columnar

import (
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

// An aggregate of a frame is not found by adding up its rows anew, which is quadratic. Nor are the rows that leave it
// subtracted: a minimum cannot be, and a float would keep their rounding. Instead the states of runs of rows are kept
// in segment trees, and a frame is combined from a logarithm of those. There is a tree of the rows of each of the two
// pages in which the frame starts and ends, and one with a leaf for each whole page. So memory does not grow with the
// frame.
//
// The commonest frames only ever grow, and then the state of the last one is just extended.

// A monoid is an aggregate whose states can be combined in any grouping, though not in any order.
type monoid[S any] struct {
	// leaves sets the state of each row of a page, given the first one's position. The zero value is that of none.
	leaves  func(a *table.Arena, v table.Vector, first int64, states []S)
	combine func(earlier, later S) S
	// own, if set, makes a state independent of its page.
	own func(S) S
}

// A segmentTree has its leaves in the second half of nodes. Node i is the combination of nodes 2i and 2i+1.
type segmentTree[S any] struct {
	nodes   []S
	isBuilt bool
}

// reset returns the leaves for the caller to set.
func (t *segmentTree[S]) reset(leaves int) []S {
	t.nodes, t.isBuilt = slices.Grow(t.nodes[:0], 2*leaves)[:2*leaves], false
	clear(t.nodes[leaves:])
	return t.nodes[leaves:]
}

// fold combines a run of leaves. It climbs from both ends, and takes each node whose parent reaches past the run.
func (t *segmentTree[S]) fold(from, to int, combine func(S, S) S) (left S) {
	const few = 8
	nodes, leaves := t.nodes, len(t.nodes)/2
	from, to = from+leaves, to+leaves
	if to-from <= few {
		for _, leaf := range nodes[from:to] {
			left = combine(left, leaf)
		}
		return left
	}
	if !t.isBuilt {
		for i := leaves - 1; i > 0; i-- {
			nodes[i] = combine(nodes[2*i], nodes[2*i+1])
		}
		t.isBuilt = true
	}
	var right S
	for ; from < to; from, to = from/2, to/2 {
		if from%2 == 1 {
			left = combine(left, nodes[from])
			from++
		}
		if to%2 == 1 {
			to--
			right = combine(nodes[to], right)
		}
	}
	return combine(left, right)
}

// A pageTree is the tree of one page's rows.
type pageTree[S any] struct {
	segmentTree[S]
	page int
	rows span
}

// A folder aggregates spans of one column of a tape.
type folder[S any] struct {
	monoid[S]
	reader *tapeReader
	arena  table.Arena

	head, tail pageTree[S]
	// ofPages is made when a span first covers a whole page.
	ofPages segmentTree[S]

	last      span
	lastState S
}

func (f *folder[S]) fold(s span) S {
	if s.from == f.last.from && s.to >= f.last.to {
		f.lastState = f.combine(f.lastState, f.foldAnew(span{f.last.to, s.to}))
	} else {
		f.lastState = f.foldAnew(s)
	}
	f.last = s
	return f.lastState
}

func (f *folder[S]) foldAnew(s span) (state S) {
	if s.len() == 0 {
		return state
	}
	if !f.head.rows.has(s.from) {
		f.head, f.tail = f.tail, f.head
		f.turn(&f.head, s.from)
	}
	state = f.foldIn(&f.head, s)
	if s.to <= f.head.rows.to {
		return state
	}
	f.turn(&f.tail, s.to-1)
	if f.head.page+1 < f.tail.page {
		state = f.combine(state, f.wholePages().fold(f.head.page+1, f.tail.page, f.combine))
	}
	return f.combine(state, f.foldIn(&f.tail, s))
}

// foldIn combines the rows of a span that lie in one page.
func (f *folder[S]) foldIn(t *pageTree[S], s span) S {
	s = s.within(t.rows)
	return t.fold(int(s.from-t.rows.from), int(s.to-t.rows.from), f.combine)
}

// turn makes a tree that of the page with a position.
func (f *folder[S]) turn(t *pageTree[S], position int64) {
	if t.rows.has(position) {
		return
	}
	r := f.reader
	t.page = r.pageOf(position)
	t.rows = span{r.starts[t.page], r.starts[t.page+1]}
	f.arena.Reset()
	f.leaves(&f.arena, r.values(&f.arena, t.page), t.rows.from, t.reset(r.rowsOf(t.page)))
}

func (f *folder[S]) wholePages() *segmentTree[S] {
	if f.ofPages.nodes != nil {
		return &f.ofPages
	}
	var t pageTree[S]
	totals := f.ofPages.reset(f.reader.pages())
	for page := range totals {
		f.turn(&t, f.reader.starts[page])
		totals[page] = f.foldIn(&t, t.rows)
		if f.own != nil {
			totals[page] = f.own(totals[page])
		}
	}
	return &f.ofPages
}

// folded is the window function of a monoid over a column. results turns the states of some frames into values.
func folded[S any](
	t *tape, column int, frames *framer, m monoid[S], results func(*table.Arena, []S) (table.Vector, error),
) windowFunction {
	folders := make([]folder[S], len(frames.pieces))
	for i := range folders {
		folders[i] = folder[S]{monoid: m, reader: t.newReader(column)}
	}
	var states []S
	return func(a *table.Arena, rows *table.Batch, places []place) (table.Vector, error) {
		frames.frame(a, rows, places)
		states = states[:0]
		for row, piece := range frames.pieces[0] {
			state := folders[0].fold(piece)
			for i := 1; i < len(folders); i++ {
				state = m.combine(state, folders[i].fold(frames.pieces[i][row]))
			}
			states = append(states, state)
		}
		return results(a, states)
	}
}
