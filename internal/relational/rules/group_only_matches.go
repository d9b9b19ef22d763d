package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// GroupOnlyMatches makes only those groups of a join's input that the few rows of its other input ask for.
// That other input is computed once, and read twice. This is semi-join reduction, or the magic sets rewrite.
//
//	Join on few.k = k                    Join on few.k = k
//	  few                                  Ref few
//	  Aggregate sum(x) by k        =>      Aggregate sum(x) by k
//	    many                                 Join semi on k = few.k
//	                                           many
//	                                           Ref few
//
// A correlated subquery has no need of it, since it is joined with its outer values from the start.
var groupOnlyMatches = newRule("GroupOnlyMatches", func(r *Rewriter, join *rel.Join) rel.Node {
	if join.Kind == columnar.Full {
		return nil
	}
	if few, grouped := r.reduceGroups(join, join.Left, join.Right); grouped != nil {
		return join.WithInputs(few, grouped)
	}
	if join.Kind != columnar.Inner && join.Kind != columnar.Semi {
		return nil // which keep the left rows that match nothing
	}
	if few, grouped := r.reduceGroups(join, join.Right, join.Left); grouped != nil {
		return join.WithInputs(grouped, few)
	}
	return nil
})

// reduceGroups returns the new forms of a join's two inputs, or nils.
func (r *Rewriter) reduceGroups(join *rel.Join, few, grouped rel.Node) (_, _ rel.Node) {
	const fewestGroups = 10_000 // under which they are cheaper to make than to avoid
	aggregate, isAggregate := belowRowwise(grouped).(*rel.Aggregate)
	if !isAggregate || !mayReduce(join, aggregate) || r.Size(aggregate).Rows < fewestGroups {
		return nil, nil
	}
	few, semi := r.matchesOnly(join, few, aggregate.Input, aggregate.Keys)
	if semi == nil {
		return nil, nil
	}
	semi.Origin = aggregate.Origin
	return few, replaceBelow(grouped, aggregate, aggregate.WithInputs(semi))
}

// mayReduce holds for a node below a join, unless it has hints, or the semi join would take it out of its database.
func mayReduce(join *rel.Join, n rel.Node) bool {
	return !rel.HasHints(rel.OriginOf(n)) && (!readsDatabase(n) || databaseOf(join) != "")
}

// matchesOnly returns a semi join of many rows with one input of a join, and what is to stand in place of that input.
// keys says how the join's columns are computed from the many. It returns nils unless that drops most of them.
func (r *Rewriter) matchesOnly(join *rel.Join, few, many rel.Node, keys rel.Definitions) (rel.Node, *rel.Join) {
	const leastSaving = 8
	matching, asked := matchingKeys(join, keys, few)
	askedValues := r.Size(&rel.Aggregate{Input: many, Keys: rel.Define(asked, asked)})
	if len(matching) == 0 || askedValues.Rows < leastSaving*r.Size(few).Rows {
		return nil, nil
	}
	if rel.ReadsState(few) {
		return nil, nil // which no shared table may
	}
	shared := r.keep(rel.Table{Node: few, Columns: few.Columns()})
	first, second := r.Use(shared), r.Use(shared)
	conditions := rel.ConditionsOf(join.Origin, rel.Pair(first.Columns, second.Columns).ApplyAll(matching)...)
	return first.Node, &rel.Join{Kind: columnar.Semi, Left: many, Right: second.Node, Conditions: conditions}
}

// matchingKeys returns a join's equalities of some columns with one of its inputs, in terms of the values of those
// columns. It also returns their side of each.
func matchingKeys(join *rel.Join, defined rel.Definitions, input rel.Node) (equalities, own []*expr.Expr) {
	keys, others := rel.SetOf(defined.Columns()), rel.SetOf(input.Columns())
	isOf := func(columns rel.ColumnSet, e *expr.Expr) bool { return columns.Touches(e) && isSafeOn(columns, e) }
	for _, c := range join.Exprs() {
		below := defined.Substitution().Apply(c)
		if !rel.IsEquality(c) || !rel.IsEquality(below) || below.IsVolatile() || splitsGroups(c, defined.Columns()) {
			continue
		}
		for side := range 2 {
			if isOf(keys, c.Args[side]) && isOf(others, c.Args[1-side]) {
				equalities = append(equalities, below)
				own = append(own, below.Args[side])
			}
		}
	}
	return equalities, own
}

// belowRowwise looks through filters and computed columns.
func belowRowwise(n rel.Node) rel.Node {
	_, isFilter := n.(*rel.Filter)
	_, isCompute := n.(*rel.Compute)
	if isFilter || isCompute {
		return belowRowwise(n.Inputs()[0])
	}
	return n
}

// replaceBelow replaces a node at the end of a chain.
func replaceBelow(n, old, replacement rel.Node) rel.Node {
	if n == old {
		return replacement
	}
	return n.WithInputs(replaceBelow(n.Inputs()[0], old, replacement))
}

func readsDatabase(n rel.Node) bool {
	if scan, isScan := n.(*rel.Scan); isScan {
		_, isRemote := scan.Source.(format.Remote)
		return isRemote
	}
	return slices.ContainsFunc(n.Inputs(), readsDatabase)
}
