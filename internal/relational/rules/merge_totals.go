package rules

import (
	"maps"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// MergeTotals computes aggregates without keys in one pass, if they are of the same rows. Scalar subqueries make those.
//
//	Join                               Aggregate count(*), sum(y)
//	  Aggregate count(*)                 Filter x > 1
//	    Filter x > 1             =>        a
//	      a
//	  Aggregate sum(y)
//	    Filter x > 1
//	      a
//
// It leaves the other tables as a cross product under all the conditions, which later rules move down again.
var mergeTotals = newRule("MergeTotals", func(r *Rewriter, top *rel.Join) rel.Node {
	if top.Kind != columnar.Inner || r.isPartOfParent(top) {
		return nil
	}
	var pieces joinPieces
	pieces.add(top, top)
	var tables []rel.Node
	for _, t := range pieces.tables {
		tables = r.addMerging(tables, t.node)
	}
	if len(tables) == len(pieces.tables) || pieces.joins >= mostOrdered {
		return nil
	}
	joined := tables[0]
	for _, t := range tables[1:] {
		joined = top.With(joined, t, nil)
	}
	return rel.Filtered(joined, pieces.conditions)
})

// addMerging makes a table a part of an earlier one if it can, and else appends it.
func (r *Rewriter) addMerging(tables []rel.Node, next rel.Node) []rel.Node {
	later := totalBelow(next)
	for i := 0; later != nil && i < len(tables); i++ {
		earlier, renamed := totalBelow(tables[i]), rel.Substitution{}
		if earlier == nil || !r.givesSameRows(earlier.Input, later.Input, renamed) {
			continue
		}
		results := slices.Concat(earlier.Results, rel.Substitute(later, renamed).(*rel.Aggregate).Results)
		both := &rel.Aggregate{Base: rel.Like(earlier), Input: earlier.Input, Results: results}
		tables[i] = replaceBelow(next, later, replaceBelow(tables[i], earlier, both))
		return tables
	}
	return append(tables, next)
}

// totalBelow looks through computed columns for an aggregate without keys, or returns nil.
func totalBelow(n rel.Node) *rel.Aggregate {
	if rel.HasHints(rel.OriginOf(n)) {
		return nil
	}
	if compute, isCompute := n.(*rel.Compute); isCompute {
		return totalBelow(compute.Input)
	}
	if aggregate, isAggregate := n.(*rel.Aggregate); isAggregate && len(aggregate.Keys) == 0 {
		return aggregate
	}
	return nil
}

// givesSameRows reports whether b is a with other columns, and so can be left out. It adds to renamed what a has for
// each column of b.
func (r *Rewriter) givesSameRows(a, b rel.Node, renamed rel.Substitution) bool {
	if !r.isSameOperator(a, b) || len(a.Defined()) != len(b.Defined()) {
		return false
	}
	for i, input := range a.Inputs() {
		if !r.givesSameRows(input, b.Inputs()[i], renamed) {
			return false
		}
	}
	isSame := func(x, y *expr.Expr) bool { return !x.IsVolatile() && x.Equal(y) }
	if !slices.EqualFunc(a.Exprs(), renamed.ApplyAll(b.Exprs()), isSame) {
		return false
	}
	maps.Copy(renamed, rel.Pair(b.Defined(), a.Defined()))
	return true
}

// isSameOperator compares all but the inputs and the expressions.
func (r *Rewriter) isSameOperator(a, b rel.Node) bool {
	// The uses of a source are copies of one scan, and so share its hints.
	if scan, isScan := a.(*rel.Scan); isScan {
		other, is := b.(*rel.Scan)
		return is && len(scan.Own) > 0 && slices.EqualFunc(scan.Own, other.Own, r.AreOfOneSource)
	}
	if rel.HasHints(rel.OriginOf(b)) {
		return false
	}
	switch a := a.(type) {
	case *rel.Ref:
		other, is := b.(*rel.Ref)
		return is && a.Shared == other.Shared && slices.Equal(a.Positions, other.Positions)
	case *rel.Filter:
		other, is := b.(*rel.Filter)
		return is && !slices.ContainsFunc(other.Conditions, isHinted)
	case *rel.Compute:
		_, is := b.(*rel.Compute)
		return is
	case *rel.Join:
		other, is := b.(*rel.Join)
		return is && a.Kind == other.Kind
	case *rel.Scan, *rel.Elements, *rel.Values, *rel.Unnest, *rel.Sample, *rel.Recursion, *rel.State:
	case *rel.Aggregate, *rel.Union, *rel.Sort, *rel.Limit, *rel.Replicate, *rel.Window:
	}
	return false
}
