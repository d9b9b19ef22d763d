package sql

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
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
	args := t.check(aggregate.CheckArgs(t.text, s.valuesOf(t.args)))
	if args[0].Untyped {
		args[0] = expr.Constant(args[0].Value)
	}
	if t.filter != nil {
		// Aggregates pass over NULL, so a FILTER need only make that of the other rows.
		passes := s.condition(t.filter)
		args[0] = t.check(expr.Case([]*expr.Expr{passes}, []*expr.Expr{args[0], expr.Constant(nil)}))
	}
	call := &expr.Aggregation{Planner: planner, Name: t.text, Args: args, Distinct: t.distinct}
	if aggregate.Ordered {
		for _, o := range t.order {
			call.Keys = append(call.Keys, s.value(o.term))
			call.Directions = append(call.Directions, o.direction)
		}
	}
	return call
}

// Accumulate plans a primitive unless an equal one has been.
func (p *callPlanner) Accumulate(c expr.Primitive) *expr.Expr {
	heedsRepeats := c.Function != columnar.Min && c.Function != columnar.Max
	call := rel.Call{Call: columnar.Call(c), Distinct: p.term.distinct && heedsRepeats}
	for _, i := range p.byArgs.Find(c.Args...) {
		other := p.calls[i]
		if other.Function == c.Function && other.Distinct == call.Distinct && other.Type.Equal(c.Type) &&
			slices.Equal(other.Directions, c.Directions) {
			return expr.Column(standIn(i), p.term.text, c.Type)
		}
	}
	p.byArgs.Add(c.Args...)
	p.calls = append(p.calls, call)
	return expr.Column(standIn(len(p.calls)-1), p.term.text, c.Type)
}

// Precompute adds a column to the rows that an aggregate is to be computed from.
func (s *scope) Precompute(e *expr.Expr, name string) *expr.Expr {
	computed := s.Compute(s.node, []*expr.Expr{e}, []string{name})
	s.node = computed.Node
	return computed.Columns[0]
}
