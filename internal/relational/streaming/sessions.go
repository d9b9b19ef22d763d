package streaming

import (
	"fmt"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A Run is rows of one key, each of which comes less than Gap after the one before.
type Run struct {
	Timing
	Keys []*expr.Expr
	Gap  time.Duration
}

func (r Run) describe(function string) string {
	return fmt.Sprintf("%s of %s within %v by %s", function, namesIn(r.Keys...), r.Gap, namesIn(r.Time))
}

// keyed is timed rows with columns for their keys.
type keyed struct {
	timed
	keys []*expr.Expr
}

func (r Run) withKeys(b *rel.Builder, t rel.Table, function string) (keyed, error) {
	computed := b.Compute(t.Node, r.Keys, numbered("key", len(r.Keys)))
	width := len(t.Columns)
	t.Node, t.Columns = computed.Node, slices.Concat(t.Columns, computed.Columns)
	rows, err := withTime(b, t, r.describe(function), r.Timing, anyTime)
	if err == nil && rows.clock != nil {
		rows, err = Of(b).onTime(rows, width, r.Late)
	}
	if err != nil {
		return keyed{}, err
	}
	keys := rows.Columns[width:]
	rows.Columns = rows.Columns[:width:width]
	return keyed{rows, keys}, nil
}

func (k keyed) byTime() rel.Over {
	return rel.Over{Partition: k.keys, Order: []*expr.Expr{k.time}, Directions: make([]table.Direction, 1)}
}

// starts adds a condition for the first row of each run. A row without a time is a run of its own.
func (r Run) starts(b *rel.Builder, rows keyed) (_ rel.Node, isFirst *expr.Expr) {
	rowBefore := columnar.Frame{Start: columnar.FrameBound{Offset: -1}, End: columnar.FrameBound{Offset: -1}}
	n, before := b.Window(rows.Node, rows.byTime(), windowCall(columnar.Max, rows.time, rowBefore))
	isApart := expr.Must(expr.Compare(">=", rows.time, plus(before, r.Gap.Microseconds())))
	return n, expr.Must(expr.Coalesce(isApart, expr.True))
}

func windowCall(function string, arg *expr.Expr, frame columnar.Frame) columnar.WindowCall {
	return columnar.WindowCall{Function: function, Args: []*expr.Expr{arg}, Frame: frame, Type: arg.Type}
}

// sessions finds the run of each row. Its start is the latest of the first rows so far, and it ends a gap after its
// last row.
func (r Run) sessions(b *rel.Builder, rows keyed) (_ rel.Node, start, end *expr.Expr) {
	unbounded := columnar.FrameBound{Unbounded: true}
	n, isFirst := r.starts(b, rows)
	soFar := columnar.Frame{ByGroups: true, Start: unbounded}
	n, start = b.Window(n, rows.byTime(), windowCall(columnar.Max, rel.OnlyIf(isFirst, rows.time), soFar))
	started := b.Compute(n, []*expr.Expr{rel.OnlyIf(expr.Not(expr.IsNull(rows.time)), start)}, []string{startName})
	start = started.Columns[0]
	ofSession := rel.Over{Partition: append(slices.Clip(rows.keys), start)}
	whole := columnar.Frame{Start: unbounded, End: unbounded}
	n, last := b.Window(started.Node, ofSession, windowCall(columnar.Max, rows.time, whole))
	return n, start, plus(last, r.Gap.Microseconds())
}

// InSessions gives each row with the start and the end of its run.
func InSessions(b *rel.Builder, t rel.Table, r Run) (rel.Table, error) {
	rows, err := r.withKeys(b, t, "sessions")
	if err != nil {
		return t, err
	}
	if rows.clock != nil {
		return Of(b).inClosedSessions(rows, r)
	}
	n, start, end := r.sessions(b, rows)
	return withEdges(b, rows.Table, n, start, end), nil
}

// inClosedSessions is InSessions for followed rows. It holds each back until its session has closed.
//
// A row in the state expires when its session would end, as far as was known when it was written. Only then are the rows
// of its key looked at. If the session has indeed ended, all its rows have expired by now, and are given. If later rows
// have prolonged it, the expired ones are written again with the new end. Other keys cost only a scan.
func (p *Planner) inClosedSessions(rows keyed, r Run) (rel.Table, error) {
	if err := format.CheckNames(rows.Schema()); err != nil {
		return rel.Table{}, err
	}
	c, width := rows.clock, len(rows.Columns)
	values := slices.Concat(rows.Columns, rows.keys, []*expr.Expr{rows.time, plus(rows.time, r.Gap.Microseconds())})
	// The space keeps these names apart from the rows' own.
	names := slices.Concat(rows.Schema().Names(), numbered(" key", len(rows.keys)), []string{" time", " expiry"})
	k, err := p.keep(c.of, c, true, p.Compute(rows.Node, values, names))
	if err != nil {
		return rel.Table{}, err
	}
	keysOf := func(t rel.Table) []*expr.Expr { return t.Columns[width : width+len(rows.keys)] }

	expiring, live := k.expiring(), k.own()
	if c.now > c.before {
		live = p.Union(live, k.stored(k.Segments))
	}
	live.Node = p.Join(columnar.Semi, live.Node, expiring.Node, rel.Same(keysOf(live), keysOf(expiring))...)
	n, start, end := r.sessions(p.Builder, keyed{timed{Table: live, time: live.Columns[len(names)-2]}, keysOf(live)})
	edges := p.Compute(n, []*expr.Expr{start, end}, []string{startName, endName})
	placed := rel.Keep(rel.Table{Node: edges.Node, Columns: slices.Concat(live.Columns, edges.Columns)})

	prolonged := p.Use(placed)
	_, end = edgesOf(prolonged)
	prolonged.Node = p.Filter(prolonged.Node, expr.Not(isAfter(prolonged.Columns[len(names)-1], c.now)))
	prolonged.Columns = append(slices.Clip(prolonged.Columns[:len(names)-1]), end)
	k.add(p.Union(k.own(), prolonged), nil)

	closed := p.Use(placed)
	start, end = edgesOf(closed)
	n = p.Filter(closed.Node, expr.Not(isAfter(end, c.now)))
	result := withEdges(p.Builder, rel.Table{Columns: closed.Columns[:width], OfStructs: rows.OfStructs}, n, start, end)
	f := flow{kind: added, inputs: rows.flow.inputs, wholeBy: [][]*expr.Expr{{end}}}
	if keys, areColumns := sameColumns(rows.keys, rows.Columns, closed.Columns); areColumns {
		f.wholeBy = append(f.wholeBy, append(keys, start))
	}
	return p.seal(result, f), nil
}

// sameColumns finds some columns in one list, and returns those at their places in another.
func sameColumns(wanted, columns, others []*expr.Expr) (found []*expr.Expr, hasAll bool) {
	for _, c := range wanted {
		position := slices.IndexFunc(columns, c.Equal)
		if position < 0 {
			return nil, false
		}
		found = append(found, others[position])
	}
	return found, true
}
