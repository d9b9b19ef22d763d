package streaming

import (
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/state"
	"github.com/dalang/dalang/internal/relational/rel"
)

// The state of an operator is rows that are only added, and never changed. If it has a clock, the last column of each is
// the time at which it expires. A row is dead once the clock has closed that time. Readers pass over dead rows, and a
// segment is dropped once all its rows are. So a batch writes in proportion to its own rows, however large the state.

// A State is what one operator has kept.
type State struct {
	// Of describes the operator, and shows when a query has changed.
	Of string `json:"of"`
	// Columns has the names of those that it has had. It may gain others.
	Columns []string `json:"columns"`
	// Clock is the position of the one by which its rows expire, or -1.
	Clock int `json:"clock"`
	// Emits says that a row's expiry gives a result, as when a window closes. So that takes a batch.
	Emits bool `json:"emits,omitempty"`
	// Segments has the oldest first.
	Segments []state.Segment `json:"segments,omitempty"`
}

// kept is a State while a batch is planned.
type kept struct {
	State
	p     *Planner
	clock *clock
	// fresh has the batch's own rows, in the columns of the state.
	fresh *rel.Shared
	// added gets the rows that the batch adds, and merged those of the last segments, so many of which it replaces.
	added, merged *state.Writer
	replaced      int
}

// keep finds the state of the next operator. c may be nil.
func (p *Planner) keep(of string, c *clock, emits bool, fresh rel.Table) (*kept, error) {
	k := &kept{State: State{Of: of, Clock: -1, Emits: emits}, p: p, clock: c, fresh: rel.Keep(fresh)}
	k.Columns = fresh.Schema().Names()
	if c != nil {
		k.Clock = slices.Index(p.clocks, c)
	}
	if position := len(p.states); position < len(p.Memory.States) {
		stored := p.Memory.States[position]
		if stored.Of != k.Of || stored.Clock != k.Clock {
			return nil, errChanged(stored.Of, k.Of)
		}
		if stored.Emits != k.Emits {
			return nil, errChanged(stored.Of, "another mode of writing")
		}
		for _, name := range stored.Columns {
			if !slices.Contains(k.Columns, name) {
				return nil, errChanged(stored.Of, fmt.Sprintf("no column %q there", name))
			}
		}
		k.Segments = stored.Segments
	} else if p.HasRun {
		return nil, errChanged("less", k.Of)
	}
	p.states = append(p.states, k)
	return k, nil
}

func expiryOf(t rel.Table) *expr.Expr { return t.Columns[len(t.Columns)-1] }

// own returns the batch's rows.
func (k *kept) own() rel.Table { return k.p.Use(k.fresh) }

// stored returns the rows of some segments that were alive when the batch began.
func (k *kept) stored(segments []state.Segment) rel.Table {
	k.p.Needed = append(k.p.Needed, segments...)
	t := k.p.Scan(k.p.Folder.Scan(k.Of, k.fresh.Table.Schema(), segments))
	if k.clock != nil {
		t.Node = k.p.Filter(t.Node, isAfter(expiryOf(t), k.clock.before))
	}
	return t
}

// expiring returns the rows, old and new, that expire in this batch.
func (k *kept) expiring() rel.Table {
	segments := slices.DeleteFunc(slices.Clone(k.Segments), func(s state.Segment) bool {
		return !expiresWithin(s, k.clock.before, k.clock.now)
	})
	t := k.p.Union(k.own(), k.stored(segments))
	t.Node = k.p.Filter(t.Node, expr.Not(isAfter(expiryOf(t), k.clock.now)))
	return t
}

// expiresWithin reports whether a row of a segment may expire after one time, and by another.
func expiresWithin(s state.Segment, after, by int64) bool {
	return after < by && s.First <= by && s.Last > after
}

// surviving returns the rows that are still alive after this batch.
func (k *kept) surviving(t rel.Table) rel.Table {
	if k.clock != nil {
		t.Node = k.p.Filter(t.Node, isAfter(expiryOf(t), k.clock.now))
	}
	return t
}

// add has the batch keep those of some rows that survive it. compact, if set, makes fewer of stored ones.
func (k *kept) add(rows rel.Table, compact func(rel.Table) rel.Table) {
	k.added = k.write(k.surviving(rows))
	k.replaced = toMerge(k.Segments)
	if k.replaced == 0 {
		return
	}
	old := k.surviving(k.stored(k.Segments[len(k.Segments)-k.replaced:]))
	if compact != nil {
		old = compact(old)
	}
	k.merged = k.write(old)
}

func (k *kept) write(rows rel.Table) *state.Writer {
	w := k.p.Folder.NewWriter(k.Of, k.p.batch.NewFile(), k.clock != nil)
	k.p.addOutput(k.p.Compute(rows.Node, rows.Columns, k.fresh.Table.Schema().Names()), w)
	return w
}

// toMerge returns how many of the last segments are to become one, or 0.
//
// This is size-tiered compaction. A segment joins the later ones only if those together have at least twice its rows,
// or it is tiny. So a row is copied a logarithmic number of times, and there are logarithmically many segments.
func toMerge(segments []state.Segment) (count int) {
	const fewest, tiny = 6, 4096
	var later int64
	for i, s := range slices.Backward(segments) {
		if s.Rows <= max(later/2, tiny) {
			count = len(segments) - i
		}
		later += s.Rows
	}
	if count < fewest {
		return 0
	}
	return count
}

// after returns the state that the batch leaves.
func (k *kept) after() State {
	next := k.State
	next.Segments = slices.Clone(k.Segments[:len(k.Segments)-k.replaced])
	for _, w := range []*state.Writer{k.merged, k.added} {
		if w != nil && w.Segment.Rows > 0 {
			next.Segments = append(next.Segments, w.Segment)
		}
	}
	return next
}

// IsDue reports whether a window is to close, so that a batch has work even without new rows.
func (m Memory) IsDue() bool {
	for i := range m.Clocks {
		if m.isDue(i) {
			return true
		}
	}
	return false
}

func (m Memory) isDue(clock int) bool {
	c := m.Clocks[clock]
	hasDueRows := func(s state.Segment) bool { return expiresWithin(s, c.Closed, c.closing()) }
	return slices.ContainsFunc(m.States, func(s State) bool {
		return s.Emits && s.Clock == clock && slices.ContainsFunc(s.Segments, hasDueRows)
	})
}

// expire closes at once what gives no result, and drops the segments that have only dead rows.
func (m Memory) expire() {
	for i, c := range m.Clocks {
		if !m.isDue(i) {
			m.Clocks[i].Closed = c.closing()
		}
	}
	for i, s := range m.States {
		if s.Clock >= 0 {
			isDead := func(segment state.Segment) bool { return segment.Last <= m.Clocks[s.Clock].Closed }
			m.States[i].Segments = slices.DeleteFunc(s.Segments, isDead)
		}
	}
}

// Segments lists all.
func (m Memory) Segments() (segments []state.Segment) {
	for _, s := range m.States {
		segments = append(segments, s.Segments...)
	}
	return segments
}

// matching keeps those of some stored rows whose first columns are those of one of the batch's. So only the batch's keys
// are held in a hash table, while the state streams past it.
func (k *kept) matching(stored rel.Table, keys int) rel.Node {
	if keys == 0 {
		return stored.Node
	}
	own := k.own()
	return k.p.Join(columnar.Semi, stored.Node, own.Node, rel.Same(stored.Columns[:keys], own.Columns[:keys])...)
}
