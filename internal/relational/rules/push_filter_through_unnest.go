package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// PushFilterThroughUnnest drops a row before it is repeated for each of its values.
//
//	Filter k > 1 AND x > 2          Filter x > 2
//	  Unnest x of list        =>      Unnest x of list
//	                                    Filter k > 1
//
// A condition that can fail stays, since it would meet the rows that have no values. But if a set can fail too, the
// condition may be there to guard it, and goes first as it does in PostgreSQL.
var pushFilterThroughUnnest = overInput("PushFilterThroughUnnest", func(f *rel.Filter, u *rel.Unnest) rel.Node {
	passed := rel.SetOf(u.Input.Columns())
	needsGuard := slices.ContainsFunc(u.Exprs(), (*expr.Expr).CanFail)
	return pushBelow(f, func(c rel.Condition) *expr.Expr {
		if !passed.Covers(c.Expr) || c.CanFail() && !needsGuard {
			return nil
		}
		return c.Expr
	})
})
