package sql

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// aggregateOf returns what a term calls, or nil if that is no aggregate or has OVER.
func (s *scope) aggregateOf(t *term) *expr.Aggregate {
	if t.kind != callTerm || t.over != nil {
		return nil
	}
	function := s.Functions.Lookup(t.text)
	if function == nil {
		return nil
	}
	return function.Aggregate
}

// A callPlanner is the expr.Planner of one query. It gathers the primitives that its aggregates ask for, each once.
type callPlanner struct {
	*scope
	calls []rel.Call
	// byArgs finds the calls by their arguments.
	byArgs expr.Index
	// term is the aggregate being planned.
	term *term
}

// standIn is the ID of a call's result until the aggregate has its columns.
func standIn(call int) expr.ID { return expr.ID(-1 - call) }

// aggregation binds the parts of a call of an aggregate.
func (s *scope) aggregation(t *term, aggregate *expr.Aggregate, planner expr.Planner) *expr.Aggregation {
	call := &expr.Aggregation{Planner: planner, Name: t.text, Distinct: t.distinct, HasOver: t.over != nil, Now: s.now}
	written, order := t.args, t.order
	switch {
	case t.within && aggregate.WithinGroup == expr.NeverWithin:
		t.fail("%s takes no WITHIN GROUP", t.text)
	case t.within && (len(order) > 1 || t.distinct):
		t.fail("WITHIN GROUP takes one key, and no DISTINCT")
	case t.within:
		call.Descending = order[0].direction.Descending
		written, order = append([]*term{order[0].term}, written...), nil
	case aggregate.WithinGroup == expr.AlwaysWithin:
		t.fail("%s needs WITHIN GROUP, as in %[1]s(0.5) WITHIN GROUP (ORDER BY x)", t.text)
	case t.names != nil:
		t.fail("the arguments of %s have no names", t.text)
	}
	call.Args = t.check(aggregate.CheckArgs(t.text, s.valuesOf(written)))
	if call.Args[0].Untyped {
		call.Args[0] = expr.Constant(call.Args[0].Value)
	}
	first := call.Args[0]
	if t.filter != nil {
		// Aggregates pass over NULL, so a FILTER need only make that of the other rows.
		call.Filter = s.condition(t.filter)
		call.Args[0] = t.check(expr.Case([]*expr.Expr{call.Filter}, []*expr.Expr{first, expr.Constant(nil)}))
	}
	if !aggregate.Ordered {
		return call
	}
	if aggregate.Gathers && order == nil && !t.distinct && t.over == nil {
		call.Keys, call.Directions = s.orderOfRows(t)
	}
	for _, o := range order {
		key := s.value(o.term)
		if key.Equal(first) {
			key = call.Args[0]
		} else if call.Filter != nil && key.CanFail() && !t.distinct {
			key = rel.OnlyIf(call.Filter, key)
		}
		call.Keys = append(call.Keys, key)
		call.Directions = append(call.Directions, o.direction)
	}
	return call
}

// orderOfRows is for a call without ORDER BY that gathers rows, which PostgreSQL does in the order that they come in.
// The places in several rows' lists would interleave those. That is better only than sorting by the text.
func (s *scope) orderOfRows(call *term) (keys []*expr.Expr, directions []table.Direction) {
	order, isWhole := rel.OrderOf(s.node)
	if len(order.Order) == 0 || !isWhole && call.text != expr.PrimitiveJoinTexts {
		return nil, nil
	}
	return order.Order, order.Directions
}

// Accumulate plans a primitive unless an equal one has been.
func (p *callPlanner) Accumulate(c expr.Primitive) *expr.Expr {
	call := rel.Call{Call: columnar.Call(c), Distinct: p.term.distinct && heedsRepeats(c)}
	for _, i := range p.byArgs.Find(c.Args...) {
		other := p.calls[i]
		if other.Function == c.Function && other.Distinct == call.Distinct && other.Type.Equal(c.Type) &&
			slices.Equal(other.Directions, c.Directions) && other.Variant == c.Variant {
			return expr.Column(standIn(i), p.term.text, c.Type)
		}
	}
	p.byArgs.Add(c.Args...)
	p.calls = append(p.calls, call)
	return expr.Column(standIn(len(p.calls)-1), p.term.text, c.Type)
}

func heedsRepeats(c expr.Primitive) bool {
	ignoring := []string{columnar.Min, columnar.Max, expr.PrimitiveBitAnd, expr.PrimitiveBitOr, expr.PrimitiveSketch}
	return !slices.Contains(ignoring, c.Function)
}

// Precompute adds a column to the rows that an aggregate is to be computed from.
func (s *scope) Precompute(e *expr.Expr, name string) *expr.Expr {
	computed := s.Compute(s.node, []*expr.Expr{e}, []string{name})
	s.node = computed.Node
	return computed.Columns[0]
}
