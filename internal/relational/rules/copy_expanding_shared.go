package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// CopyExpandingShared computes a shared table for each use, if it is joins of files that give far more rows than they
// read. To keep those rows costs more than to make them again, and the keys of a join above then reach its scans.
//
//	Join semi                  Join semi
//	  few                =>      few
//	  Ref pairs                  Join on a.k = b.k
//	                               a
//	                               b
var copyExpandingShared = newRule("CopyExpandingShared", func(r *Rewriter, ref *rel.Ref) rel.Node {
	// A table may be made of copies of others, so without a limit each WITH of a chain could double the plan.
	const leastGrowth, mostNodes = 4, 16
	if ref.Shared.IsKept {
		return nil
	}
	rewritten := &rel.Ref{Leaf: ref.Leaf, Shared: r.RewriteShared(ref.Shared)}
	var rowsRead float64
	var nodes []rel.Node
	rel.Walk(rewritten.Shared.Table.Node, func(n rel.Node) {
		nodes = append(nodes, n)
		if len(n.Inputs()) == 0 {
			rowsRead += r.Size(n).Rows
		}
	})
	if len(nodes) > mostNodes || slices.ContainsFunc(nodes, runsOnlyOnce) {
		return nil
	}
	if r.Size(rewritten).Rows <= leastGrowth*rowsRead {
		return nil
	}
	return r.Copy(rewritten)
})

// runsOnlyOnce holds for a node that might give other rows a second time, that a user has hinted at, or that is left to
// a database.
func runsOnlyOnce(n rel.Node) bool {
	if rel.HasHints(rel.OriginOf(n)) || slices.ContainsFunc(n.Exprs(), (*expr.Expr).IsVolatile) {
		return true
	}
	switch n := n.(type) {
	case *rel.Scan:
		_, isRemote := n.Source.(format.Remote)
		return isRemote || !n.Source.Rereadable()
	case *rel.Filter:
		return slices.ContainsFunc(n.Conditions, isHinted)
	case *rel.Compute, *rel.Join, *rel.Unnest:
		return false
	case *rel.Values:
		return !rel.IsOneRow(n)
	case *rel.Aggregate, *rel.Union, *rel.Sort, *rel.Limit, *rel.Replicate, *rel.Window:
	case *rel.Elements, *rel.Ref, *rel.Sample, *rel.Recursion, *rel.State:
	}
	return true
}
