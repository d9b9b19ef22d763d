package streaming

import (
	"fmt"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// The names of the columns that windows add.
const startName, endName = "window_start", "window_end"

// Windows are spans of one Size, of which one starts at each multiple of Slide from Origin. They tumble if the two
// lengths are equal, and otherwise hop.
type Windows struct {
	Timing
	Size, Slide time.Duration
	Origin      time.Time
}

// mostOverlap bounds the windows that one row is in.
const mostOverlap = 10_000

// InWindows gives each row once for each window that it is in, with the start and the end of that.
func InWindows(b *rel.Builder, t rel.Table, w Windows) (rel.Table, error) {
	switch {
	case w.Slide > w.Size:
		return t, fmt.Errorf("windows of %v that start every %v would leave rows out; the size comes first", w.Size, w.Slide)
	case w.overlap() > mostOverlap:
		return t, fmt.Errorf("each row would be in %d windows, and the limit is %d", w.overlap(), mostOverlap)
	}
	size, slide := w.Size.Microseconds(), w.Slide.Microseconds()
	ends := grid{step: slide, origin: ((w.Origin.UnixMicro()+size)%slide + slide) % slide}
	of := fmt.Sprintf("windows of %v every %v", w.Size, w.Slide)
	if ends.origin != 0 {
		of += fmt.Sprintf(" + %v", time.Duration(ends.origin)*time.Microsecond)
	}
	rows, err := withTime(b, t, of+" by "+namesIn(w.Time), w.Timing, ends)
	if err != nil {
		return t, err
	}
	if rows.clock == nil {
		return w.assign(b, rows), nil
	}
	return Of(b).inOpenWindows(rows, w)
}

func (w Windows) overlap() int64 { return int64((w.Size-1)/w.Slide) + 1 }

// assign finds the last window that starts by each row's time, and goes back from there while the row is within them.
// A row without a time comes once, in a window of NULLs.
func (w Windows) assign(b *rel.Builder, rows timed) rel.Table {
	size, slide := w.Size.Microseconds(), w.Slide.Microseconds()
	origin := expr.Typed(w.Origin, rows.time.Type)
	last := b.Compute(rows.Node, []*expr.Expr{expr.Must(expr.Call("date_bin", lengthOf(slide), rows.time, origin))},
		[]string{startName})
	n, start := last.Node, last.Columns[0]
	if w.overlap() > 1 {
		var steps []*expr.Expr
		for i := range w.overlap() {
			steps = append(steps, lengthOf(-i*slide))
		}
		back := b.NewColumn("back", steps[0].Type)
		unnested := b.Unnest(n, []columnar.Set{{expr.Must(expr.ListOf(steps...))}}, []*expr.Expr{back})
		start = expr.Must(expr.Call("+", start, back))
		isLast := expr.Must(expr.Compare("=", unnested.Columns[1], expr.Constant(int64(1))))
		n = b.Filter(unnested.Node, expr.Or(isLast, expr.Must(expr.Compare("<", rows.time, plus(start, size)))))
	}
	return withEdges(b, rows.Table, n, start, plus(start, size))
}

// withEdges returns the columns of a table from a node over it, and then those of a window.
// Those take the place of any that an earlier window has added.
func withEdges(b *rel.Builder, t rel.Table, n rel.Node, start, end *expr.Expr) rel.Table {
	edges := b.Compute(n, []*expr.Expr{start, end}, []string{startName, endName})
	isEdge := func(c *expr.Expr) bool { return c.Name == startName || c.Name == endName }
	t.Node, t.Columns = edges.Node, append(slices.DeleteFunc(slices.Clone(t.Columns), isEdge), edges.Columns...)
	return t
}

func edgesOf(t rel.Table) (start, end *expr.Expr) {
	return t.Columns[len(t.Columns)-2], t.Columns[len(t.Columns)-1]
}

// inOpenWindows is InWindows for followed rows. It sets a row aside for each of its windows that has closed.
func (p *Planner) inOpenWindows(rows timed, w Windows) (rel.Table, error) {
	c, use := rows.clock, p.share(rows)

	suspects := use()
	suspects.Node = p.Filter(suspects.Node, c.isLate(suspects.time))
	late := w.assign(p.Builder, suspects)
	_, end := edgesOf(late)
	late.Node = p.Filter(late.Node, c.isLate(end))

	open := w.assign(p.Builder, use())
	start, end := edgesOf(open)
	open.Node = p.Filter(open.Node, isAfter(end, c.before))
	edges := map[expr.ID]edge{start.ID: {c, w.Size.Microseconds()}, end.ID: {c, 0}}
	return p.seal(open, flow{kind: added, inputs: rows.flow.inputs, edges: edges}), p.setAside(late, c, w.Late)
}
