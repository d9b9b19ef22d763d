package rules

import (
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// stopRecursion ends a recursion once it has all the rows that the limit above it will read.
//
//	Limit 10                 Limit 10
//	  Compute          =>      Compute
//	    Recursion                Recursion, top 10
//
// It cannot be left out, since PostgreSQL lets a query count on it to end one that has no end of its own.
// If other uses share the recursion, this one gets its own.
var stopRecursion = newRule("", func(r *Rewriter, limit *rel.Limit) rel.Node {
	if len(limit.Per) > 0 || limit.Count == columnar.NoLimit {
		return nil
	}
	if ref, isRef := rel.BelowComputes(limit.Input).(*rel.Ref); isRef && recursionBelow(ref.Shared.Table.Node) != nil {
		limit = replaceBelow(limit, ref, r.Copy(ref)).(*rel.Limit)
	}
	recursion := recursionBelow(limit.Input)
	if recursion == nil {
		return nil
	}
	top := *recursion
	top.Top = max(limit.Count+limit.Offset, 1)
	return replaceBelow(limit, recursion, &top)
})

// recursionBelow looks through computed columns, and returns nil if it finds anything else.
func recursionBelow(n rel.Node) *rel.Recursion {
	recursion, _ := rel.BelowComputes(n).(*rel.Recursion)
	return recursion
}
