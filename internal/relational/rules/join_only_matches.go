package rules

import (
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// JoinOnlyMatches is GroupOnlyMatches for a subquery that is a join of large tables. The semi join goes to one of
// those, so that the join is no longer large.
//
//	Join semi on few.k = a.k             Join semi on few.k = a.k
//	  few                                  Ref few
//	  Join on a.k = b.k            =>      Join on a.k = b.k
//	    a                                    b
//	    b                                    Join semi on a.k = few.k
//	                                           a
//	                                           Ref few
//
// An inner join has no need of it, since it is ordered together with those below it.
var joinOnlyMatches = newRule("JoinOnlyMatches", func(r *Rewriter, join *rel.Join) rel.Node {
	// A join with a smaller input streams the other, and the running job sifts that by the keys from above.
	const largeInput = 100_000
	large, isJoin := innerJoin(belowRowwise(join.Right))
	if join.Kind == columnar.Inner || join.Kind == columnar.Full || !isJoin || !mayReduce(join, large) {
		return nil
	}
	if min(r.Size(large.Left).Rows, r.Size(large.Right).Rows) < largeInput {
		return nil
	}
	columns := large.Columns()
	few, semi := r.matchesOnly(join, join.Left, large, rel.Define(columns, columns))
	if semi == nil {
		return nil
	}
	semi.Origin = large.Origin
	reduced := r.ordered(semi)
	if reduced == nil {
		return nil
	}
	return join.WithInputs(few, replaceBelow(join.Right, large, reduced))
})
