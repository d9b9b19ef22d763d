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
	// Under so many groups are cheaper to make than to avoid.
	const fewestGroups, leastSaving = 10_000, 8
	aggregate := aggregateBelow(grouped)
	if aggregate == nil || rel.HasHints(aggregate.Origin) || readsDatabase(aggregate) && databaseOf(join) == "" {
		return nil, nil
	}
	matching, asked := matchingKeys(join, aggregate, few)
	if len(matching) == 0 || r.Size(aggregate).Rows < fewestGroups {
		return nil, nil
	}
	askedValues := r.Size(&rel.Aggregate{Input: aggregate.Input, Keys: rel.Define(asked, asked)})
	if askedValues.Rows < leastSaving*r.Size(few).Rows {
		return nil, nil
	}
	shared := r.keep(rel.Table{Node: few, Columns: few.Columns()})
	first, second := r.Use(shared), r.Use(shared)
	semi := &rel.Join{Base: rel.Like(aggregate), Kind: columnar.Semi, Left: aggregate.Input, Right: second.Node}
	semi.Conditions = rel.ConditionsOf(aggregate.Origin, rel.Pair(first.Columns, second.Columns).ApplyAll(matching)...)
	return first.Node, replaceBelow(grouped, aggregate, aggregate.WithInputs(semi))
}

// matchingKeys returns a join's equalities of an aggregate's keys with another input, as they would be below the
// aggregate, and the aggregate's side of each.
func matchingKeys(join *rel.Join, aggregate *rel.Aggregate, other rel.Node) (equalities, own []*expr.Expr) {
	keys, others := rel.SetOf(aggregate.Keys.Columns()), rel.SetOf(other.Columns())
	isOf := func(columns rel.ColumnSet, e *expr.Expr) bool { return columns.Touches(e) && isSafeOn(columns, e) }
	for _, c := range join.Exprs() {
		below := aggregate.Keys.Substitution().Apply(c)
		if !rel.IsEquality(c) || !rel.IsEquality(below) || below.IsVolatile() {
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

// aggregateBelow looks through filters and computed columns. It returns nil if something else is there.
func aggregateBelow(n rel.Node) *rel.Aggregate {
	_, isFilter := n.(*rel.Filter)
	_, isCompute := n.(*rel.Compute)
	if isFilter || isCompute {
		return aggregateBelow(n.Inputs()[0])
	}
	aggregate, _ := n.(*rel.Aggregate)
	return aggregate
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
