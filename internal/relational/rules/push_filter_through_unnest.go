package rules

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// PushFilterThroughUnnest drops a row before it is repeated for each of its values.
//
//	Filter k > 1 AND x > 2          Filter x > 2
//	  Unnest x of list        =>      Unnest x of list
//	                                    Filter k > 1
//
// A condition that can fail stays, since it would meet the rows that have no values.
var pushFilterThroughUnnest = overInput("PushFilterThroughUnnest", func(f *rel.Filter, u *rel.Unnest) rel.Node {
	passed := rel.SetOf(u.Input.Columns())
	return pushBelow(f, func(c rel.Condition) *expr.Expr {
		if !isSafeOn(passed, c.Expr) {
			return nil
		}
		return c.Expr
	})
})
