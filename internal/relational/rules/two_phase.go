package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// PreaggregateUnion and PreaggregateJoin do an aggregate in two phases (see two_phase.go in package rel). They run the
// first in a database, so that few rows leave it. It groups by any columns that the keys are computed from.

// leastReduction is how many rows the first phase must make one of, to pay for grouping twice.
const leastReduction = 4

// databaseOf names the one database that all the rows of a tree come from, or gives "".
func databaseOf(n rel.Node) string {
	if scan, isScan := n.(*rel.Scan); isScan {
		if remote, isRemote := scan.Source.(format.Remote); isRemote {
			return remote.Database()
		}
	}
	var database string
	for i, input := range n.Inputs() {
		own := databaseOf(input)
		if own == "" || i > 0 && own != database {
			return ""
		}
		database = own
	}
	return database
}

// mayBeSplit holds for an aggregate that no one database can do whole, and whose results can be merged.
// An argument that can fail must not meet the rows that a join drops, nor may a volatile one move.
func mayBeSplit(a *rel.Aggregate) bool {
	isFixed := func(argument *expr.Expr) bool { return argument.CanFail() || argument.IsVolatile() }
	return !slices.ContainsFunc(a.Arguments(), isFixed) && rel.AreMergeable(a.Results) && databaseOf(a) == ""
}

// firstPhase groups an input by some of its columns.
func firstPhase(r *Rewriter, whole *rel.Aggregate, input rel.Node, keys []*expr.Expr) *rel.Aggregate {
	partial := r.Partial(whole.Results)
	return &rel.Aggregate{Base: rel.Like(whole), Input: input, Keys: rel.Define(keys, keys), Results: partial}
}

// secondPhase merges the partial results, which are columns of its input. It gives the columns that the whole did.
func secondPhase(r *Rewriter, whole *rel.Aggregate, partials rel.Table) rel.Node {
	second := &rel.Aggregate{Base: rel.Like(whole), Input: partials.Node, Keys: whole.Keys}
	second.Size = new(r.Size(whole))
	return r.Merge(second, whole.Results, partials.Columns)
}
