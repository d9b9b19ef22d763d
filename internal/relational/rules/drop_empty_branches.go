package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// DropEmptyBranches does not compute the branches of a union that a filter has ruled out. That happens to a filter on
// a column which is a constant in each branch.
//
//	Union                          Union
//	  a                              a
//	  b                     =>       b
//	  Aggregate by k
//	    Filter false
//
// One branch stays in any case, and so does any that has a call with hints.
var dropEmptyBranches = newRule("DropEmptyBranches", func(_ *Rewriter, union *rel.Union) rel.Node {
	isIdle := func(branch rel.Table) bool { return isEmpty(branch.Node) && isDispensable(branch.Node) }
	branches := slices.DeleteFunc(slices.Clone(union.Branches), isIdle)
	switch len(branches) {
	case len(union.Branches):
		return nil
	case 0, 1:
		only := append(branches, union.Branches[0])[0]
		return &rel.Compute{Base: rel.Like(union), Input: only.Node, Definitions: rel.Define(union.Own, only.Columns)}
	}
	return &rel.Union{Base: rel.Like(union), Own: union.Own, Branches: branches}
})

// isEmpty reports whether a condition that is never true leaves a node no rows.
func isEmpty(n rel.Node) bool {
	isNever := func(c rel.Condition) bool { return c.IsConstant() && !c.IsTrue() }
	switch n := n.(type) {
	case *rel.Filter:
		return slices.ContainsFunc(n.Conditions, isNever) || isEmpty(n.Input)
	case *rel.Join:
		return n.Kind != columnar.Full && isEmpty(n.Left) || n.Kind == columnar.Inner && isEmpty(n.Right)
	case *rel.Aggregate:
		return len(n.Keys) > 0 && isEmpty(n.Input)
	case *rel.Compute, *rel.Sort, *rel.Limit, *rel.Replicate, *rel.Window, *rel.Unnest, *rel.Sample:
		return isEmpty(n.Inputs()[0])
	case *rel.Union, *rel.Scan, *rel.Elements, *rel.Values, *rel.Ref, *rel.Recursion, *rel.State:
	}
	return false
}

// isDispensable reports whether nobody would miss a tree's operators. A Go function may have effects, and a shared
// table may hide one.
func isDispensable(n rel.Node) bool {
	_, isElements := n.(*rel.Elements)
	_, isRef := n.(*rel.Ref)
	if filter, isFilter := n.(*rel.Filter); isFilter && slices.ContainsFunc(filter.Conditions, isHinted) {
		return false
	}
	isNeeded := func(input rel.Node) bool { return !isDispensable(input) }
	return !isElements && !isRef && !rel.HasHints(rel.OriginOf(n)) && !slices.ContainsFunc(n.Inputs(), isNeeded)
}
