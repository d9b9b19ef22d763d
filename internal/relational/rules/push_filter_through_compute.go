package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// PushFilterThroughCompute tests a condition before the columns that it uses are computed.
//
//	Filter y > 1                Compute y = x + 1
//	  Compute y = x + 1   =>      Filter x + 1 > 1
var pushFilterThroughCompute = overInput("PushFilterThroughCompute", func(f *rel.Filter, c *rel.Compute) rel.Node {
	// Each use of a column copies its expression, so a chain of these could double a condition each time.
	const largestCopy = 64
	values := c.Definitions.Substitution()
	return pushBelow(f, func(condition rel.Condition) *expr.Expr {
		below := values.Apply(condition.Expr)
		callsExternal := func(column *expr.Expr) bool { return values.Apply(column).CallsExternal() }
		repeatsCall := slices.ContainsFunc(expr.Columns(condition.Expr), callsExternal)
		if repeatsCall || below.Size() > max(condition.Size(), largestCopy) {
			return nil
		}
		return below
	})
})
