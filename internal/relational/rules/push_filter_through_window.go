package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// PushFilterThroughWindow drops whole partitions before they are sorted, by a condition on their keys.
//
//	Filter k > 1 AND x > 2             Filter x > 2
//	  Window rank() by k         =>      Window rank() by k
//	                                       Filter k > 1
//
// Any other condition stays, since the rows that it drops count for those that it keeps.
var pushFilterThroughWindow = overInput("PushFilterThroughWindow", func(f *rel.Filter, w *rel.Window) rel.Node {
	keys := slices.DeleteFunc(slices.Clone(w.Partition), func(key *expr.Expr) bool { return !key.IsColumn() })
	return pushBelow(f, func(c rel.Condition) *expr.Expr {
		if !isSafeOn(rel.SetOf(keys), c.Expr) || splitsGroups(c.Expr, keys) {
			return nil
		}
		return c.Expr
	})
})
