package rules

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// PushFilterThroughAggregate drops whole groups before they are made, by a condition on their keys.
//
//	Filter k > 1 AND sum(x) > 2          Filter sum(x) > 2
//	  Aggregate sum(x) by k        =>      Aggregate sum(x) by k
//	                                         Filter k > 1
//
// An aggregate without keys gives a row even for no rows, so not even a constant condition passes it.
var pushFilterThroughAggregate = overInput("PushFilterThroughAggregate", filterBeforeGrouping)

func filterBeforeGrouping(f *rel.Filter, a *rel.Aggregate) rel.Node {
	if len(a.Keys) == 0 {
		return nil
	}
	keys, values := rel.SetOf(a.Keys.Columns()), a.Keys.Substitution()
	return pushBelow(f, func(c rel.Condition) *expr.Expr {
		if !isSafeOn(keys, c.Expr) || splitsGroups(c.Expr, a.Keys.Columns()) {
			return nil
		}
		return values.Apply(c.Expr)
	})
}
