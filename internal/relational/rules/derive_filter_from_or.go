package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// DeriveFilterFromOr finds what an OR over several tables demands of one of them, whichever choice is true.
// The OR stays, and the weaker condition is then pushed down to its table.
//
//	(a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)     adds     a.x = 1 OR a.x = 3
//	                                                   and      b.y = 2 OR b.y = 4
var deriveFilterFromOr = newRule("DeriveFilterFromOr", func(r *Rewriter, join *rel.Join) rel.Node {
	// The join tests the rows again, so a filter pays only if it drops most.
	const mostKept = 0.25
	conditions := join.Exprs()
	if above, isFilter := r.parent.(*rel.Filter); isFilter { // which a call with hints has kept
		conditions = append(conditions, above.Exprs()...)
	}
	isOr := func(e *expr.Expr) bool { return e.Op == expr.OpOr }
	if join.Kind != columnar.Inner || !slices.ContainsFunc(conditions, isOr) {
		return nil
	}
	var derived []*expr.Expr
	for _, input := range joinedTables(join) {
		columns := rel.SetOf(input.Columns())
		for _, c := range conditions {
			weaker := impliedOn(columns, c)
			if weaker != nil && r.Selectivity(weaker, input) < mostKept {
				derived = append(derived, weaker)
			}
		}
	}
	if len(derived) == 0 {
		return nil
	}
	return join.With(join.Left, join.Right, slices.Concat(join.Conditions, rel.ConditionsOf(join.Origin, derived...)))
})

// joinedTables lists the inputs of a tree of inner joins.
func joinedTables(n rel.Node) []rel.Node {
	if join, isInner := innerJoin(n); isInner {
		return append(joinedTables(join.Left), joinedTables(join.Right)...)
	}
	return []rel.Node{n}
}

// impliedOn returns nil if some choice says nothing about the columns, or if the condition is no OR.
func impliedOn(columns rel.ColumnSet, condition *expr.Expr) *expr.Expr {
	if condition.Op != expr.OpOr {
		return nil
	}
	isUnusable := func(term *expr.Expr) bool { return !isSafeOn(columns, term) }
	var choices []*expr.Expr
	for _, choice := range condition.Args {
		terms := slices.DeleteFunc(slices.Clone(expr.Conjuncts(choice)), isUnusable)
		if len(terms) == 0 {
			return nil
		}
		choices = append(choices, expr.And(terms...))
	}
	return expr.Or(choices...)
}
