package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// PreaggregateJoin groups a database's rows there, before they leave it for an inner join. This is eager aggregation
// (Yan and Larson, 1995); see two_phase.go. The first phase also groups by the columns that the joins use, so all
// the rows of a group have the same matches.
//
//	Aggregate sum(o.amount) by c.city          Aggregate sum(sum(o.amount)) by c.city
//	  Join on o.customer = c.id          =>      Join on o.customer = c.id
//	    shop.orders o                              Aggregate sum(o.amount) by o.customer
//	    customers.csv c                              shop.orders o
//	                                               customers.csv c
var preaggregateJoin = newRule("PreaggregateJoin", func(r *Rewriter, whole *rel.Aggregate) rel.Node {
	if !mayBeSplit(whole) {
		return nil
	}
	search := eagerSearch{r, whole, r.Size(whole.Input).Rows}
	partials := search.within(whole.Input, whole.Keys.Values(), 1)
	if partials.Node == nil {
		return nil
	}
	return secondPhase(r, whole, partials)
})

// An eagerSearch looks down through filters and inner joins for the input that all the aggregate's calls read.
type eagerSearch struct {
	*Rewriter
	whole *rel.Aggregate
	// joinedRows is what the joins are expected to give.
	joinedRows float64
}

// within returns n with the first phase in it, and the partial results; or the zero Table. used lists what is computed
// above n, and spread is how uncertain the sizes of the other inputs are.
func (s eagerSearch) within(n rel.Node, used []*expr.Expr, spread float64) rel.Table {
	columns := rel.SetOf(n.Columns())
	isElsewhere := func(argument *expr.Expr) bool { return !columns.Covers(argument) }
	if slices.ContainsFunc(s.whole.Arguments(), isElsewhere) {
		return rel.Table{}
	}
	if databaseOf(n) != "" {
		keys := columns.Pick(expr.Columns(used...))
		if slices.ContainsFunc(used, func(e *expr.Expr) bool { return splitsGroups(e, keys) }) {
			return rel.Table{}
		}
		return s.group(n, keys, spread)
	}
	_, isFilter := n.(*rel.Filter)
	join, isJoin := innerJoin(n)
	if !isFilter && !isJoin {
		return rel.Table{}
	}
	inputs := n.Inputs()
	for i, input := range inputs {
		othersSpread := spread
		if isJoin {
			othersSpread *= s.Size(inputs[1-i]).Spread
		}
		found := s.within(input, slices.Concat(used, n.Exprs()), othersSpread)
		if found.Node == nil {
			continue
		}
		inputs[i] = found.Node
		if isJoin {
			n = join.With(join.Left, join.Right, join.Conditions) // which forgets its size
		}
		return rel.Table{Node: n.WithInputs(inputs...), Columns: found.Columns}
	}
	return rel.Table{}
}

// group makes the first phase if it pays. The optimizer has another way to move few rows: it can copy the joins' other
// inputs into the database, and join there. That is better where the joins leave fewer rows than the first phase would.
func (s eagerSearch) group(n rel.Node, keys []*expr.Expr, spread float64) rel.Table {
	joinedRows := s.joinedRows
	if slices.ContainsFunc(keys, s.IsIndexed) {
		// An index makes that very cheap for a few rows, and the running job could not undo this rule.
		// So the joins are taken to leave far fewer rows, the less is known of those inputs.
		joinedRows /= spread * spread
	}
	first := firstPhase(s.Rewriter, s.whole, n, keys)
	if len(keys) == 0 || s.Size(first).Rows > min(s.Size(n).Rows, joinedRows)/leastReduction {
		return rel.Table{}
	}
	return rel.Table{Node: first, Columns: first.ResultColumns()}
}
