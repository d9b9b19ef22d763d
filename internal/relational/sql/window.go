package sql

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// windowCalls is what a SELECT knows of its windows. Each call is added to the plan when it is met.
type windowCalls struct {
	named []namedWindow
	// planned lets a call that is written twice be computed once, so that both have one value even among ties.
	planned []plannedCall
}

type plannedCall struct {
	over rel.Over
	rel.WindowResult
}

// resolveWindows completes each definition of a WINDOW clause with the earlier one that it names.
func resolveWindows(written []namedWindow) (resolved []namedWindow) {
	for _, named := range written {
		if table.Match(named.name.text, windowNames(resolved)) != nil {
			named.name.fail("two windows are called %q", named.name.text)
		}
		resolved = append(resolved, namedWindow{named.name, named.resolve(resolved)})
	}
	return resolved
}

func windowNames(windows []namedWindow) (names []string) {
	for _, named := range windows {
		names = append(names, named.name.text)
	}
	return names
}

// resolve returns the window with all that it takes from its base. It may only add to that.
func (w *window) resolve(known []namedWindow) *window {
	if w.base.text == "" {
		return w
	}
	found := table.Match(w.base.text, windowNames(known))
	if found == nil {
		w.base.fail("%w", table.NoSuch("window", w.base.text, windowNames(known)))
	}
	base := known[found[0]].window
	switch {
	case w.isReference:
		return base
	case w.partition != nil:
		w.fail("a window that goes on from %q has the PARTITION BY of that", w.base.text)
	case w.order != nil && base.order != nil:
		w.fail("%q has an ORDER BY already", w.base.text)
	case base.frame != nil:
		w.fail("%q has a frame, so nothing can be added to it; write OVER %[1]s", w.base.text)
	}
	return &window{place: w.place, partition: base.partition, order: slices.Concat(base.order, w.order), frame: w.frame}
}

// windowCall binds a call with OVER.
func (s *scope) windowCall(t *term, function *expr.Function) *expr.Expr {
	calls := s.windows
	switch {
	case function.Aggregate == nil && function.Window == nil:
		t.fail("%s is neither an aggregate nor a window function, so it takes no OVER", t.text)
	case calls == nil:
		t.fail("a window function can stand only in the select list, QUALIFY and ORDER BY, and not inside another, " +
			"or inside an aggregate")
	case (t.filter != nil || t.distinct || t.within) && function.Aggregate == nil:
		t.fail("%s is not an aggregate, so it takes no DISTINCT, FILTER or WITHIN GROUP", t.text)
	}
	s.windows = nil
	defer func() { s.windows = calls }()
	defer s.forAllRows()()

	w := t.over.resolve(calls.named)
	planner := &windowPlanner{scope: s, call: t, calls: calls, over: s.over(w), frame: s.frameOf(w)}
	hasOwnOrder := t.order != nil && !t.within
	if function.Aggregate != nil && planner.framesWholePartition(w) {
		if t.distinct || hasOwnOrder || function.Aggregate.LargeState {
			return s.ofPartition(t, function.Aggregate, planner.over.Partition)
		}
	}
	if hasOwnOrder {
		t.fail("a call with OVER has its ORDER BY in the window, unless its frame is the whole partition")
	}
	if function.Aggregate != nil {
		return t.check(function.Aggregate.Bind(s.aggregation(t, function.Aggregate, planner)))
	}
	args := t.check(function.Window.CheckArgs(t.text, s.valuesOf(t.args)))
	if !function.Window.Framed {
		planner.frame = columnar.Frame{}
	}
	if t.nulls == "ignore" {
		planner.counted = args[0]
	}
	return t.check(function.Window.Bind(planner, args))
}

func (p *windowPlanner) framesWholePartition(w *window) bool {
	isUnbounded := p.frame.Start.Unbounded && p.frame.End.Unbounded && p.frame.Exclusion == columnar.ExcludeNothing
	return isUnbounded || w.order == nil && w.frame == nil
}

// ofPartition groups the rows by their partitions, and joins the results back to them. So the call can do all that
// it can in a GROUP BY, and spills as it does there.
func (s *scope) ofPartition(t *term, aggregate *expr.Aggregate, keys []*expr.Expr) *expr.Expr {
	planner := &callPlanner{scope: s, term: t}
	call := s.aggregation(t, aggregate, planner)
	call.HasOver = false
	value := t.check(aggregate.Bind(call))
	var results []*expr.Expr
	s.node, results = s.WithTotals(s.node, keys, planner.calls)
	actual := rel.Substitution{}
	for i, result := range results {
		actual[standIn(i)] = result
	}
	return actual.Apply(value)
}

func (s *scope) over(w *window) rel.Over {
	over := rel.Over{Partition: s.valuesOf(w.partition)}
	for _, key := range w.order {
		over.Order = append(over.Order, s.value(key.term))
		over.Directions = append(over.Directions, key.direction)
	}
	return over
}

// A windowPlanner is the expr.Planner of one call with OVER.
type windowPlanner struct {
	*scope
	call    *term
	calls   *windowCalls
	over    rel.Over
	frame   columnar.Frame
	counted *expr.Expr
}

// Accumulate plans a primitive unless an equal one has been.
func (p *windowPlanner) Accumulate(c expr.Primitive) *expr.Expr {
	// Texts are joined in the order of the frame, so they need no keys.
	args := c.Args[:len(c.Args)-len(c.Directions)]
	call := columnar.WindowCall{Function: c.Function, Args: args, Counted: p.counted, Frame: p.frame, Type: c.Type}
	call.Variant = c.Variant
	isOfAggregate := p.Functions.Lookup(p.call.text).Aggregate != nil
	switch {
	case c.Function == expr.PrimitiveSketch || c.Function == columnar.Count && p.call.distinct:
		call.Function = columnar.CountDistinct
	case p.call.distinct && heedsRepeats(c):
		p.call.refuse("DISTINCT in " + p.call.text + ", with a frame that is not the whole partition,")
	case isOfAggregate && (c.Function == expr.FirstValue || c.Function == expr.LastValue):
		call.Counted = args[0] // the primitives of an aggregate pass over NULL
	}
	isRepeatable := !slices.ContainsFunc(call.Exprs(), (*expr.Expr).IsVolatile)
	for _, earlier := range p.calls.planned {
		if isRepeatable && earlier.over.Equal(p.over) && earlier.Call.Equal(call) {
			return earlier.Column
		}
	}
	var column *expr.Expr
	p.node, column = p.Window(p.node, p.over, call)
	p.calls.planned = append(p.calls.planned, plannedCall{p.over, rel.WindowResult{Column: column, Call: call}})
	return column
}
