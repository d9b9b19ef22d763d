package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// CarryAcrossEquality demands of one side of a join's key what is known of the other.
//
//	Join on a.k = b.k          Join on a.k = b.k
//	  Filter a.k < 10    =>      Filter a.k < 10
//	    a                          a
//	  b                          Filter b.k < 10
//	                               b
//
// That is right only for an input whose rows are dropped if they match nothing. It carries only comparisons with
// constants, since equal values may still differ to a function, as 0 and -0 do.
var carryAcrossEquality = newRule("CarryAcrossEquality", func(_ *Rewriter, join *rel.Join) rel.Node {
	if join.Kind == columnar.Full || !slices.ContainsFunc(join.Exprs(), equatesColumns) {
		return nil
	}
	var ofLeft, ofRight facts
	ofLeft.gather(join.Left)
	ofRight.gather(join.Right)
	if len(ofLeft.comparisons)+len(ofRight.comparisons) == 0 {
		return nil
	}
	var toLeft, toRight []*expr.Expr
	keys := join.Keys()
	for i, left := range keys.Left {
		right := keys.Right[i]
		if !left.IsColumn() || !right.IsColumn() || !left.Type.Equal(right.Type) || left.Type.Foreign != nil {
			continue
		}
		toRight = ofRight.addNew(toRight, right, ofLeft.about(left))
		if join.Kind == columnar.Inner || join.Kind == columnar.Semi {
			toLeft = ofLeft.addNew(toLeft, left, ofRight.about(right))
		}
	}
	if len(toLeft)+len(toRight) == 0 {
		return nil
	}
	left := rel.Filtered(join.Left, rel.ConditionsOf(join.Origin, toLeft...))
	right := rel.Filtered(join.Right, rel.ConditionsOf(join.Origin, toRight...))
	return join.With(left, right, join.Conditions)
})

// facts are conditions that are true of all the rows of a node.
type facts struct {
	// comparisons are each of a column with constants, and equalities of two columns.
	comparisons, equalities []*expr.Expr
}

// gather goes down as far as a column keeps its value.
func (f *facts) gather(n rel.Node) {
	switch n := n.(type) {
	case *rel.Filter:
		f.note(n.Conditions)
		f.gather(n.Input)
	case *rel.Join:
		if n.Kind != columnar.Full {
			f.gather(n.Left)
		}
		if n.Kind == columnar.Inner {
			f.note(n.Conditions)
			f.gather(n.Right)
		}
	case *rel.Compute, *rel.Sort, *rel.Limit, *rel.Replicate, *rel.Aggregate, *rel.Window, *rel.Unnest, *rel.Sample:
		f.gather(n.Inputs()[0])
	case *rel.Union, *rel.Scan, *rel.Elements, *rel.Values, *rel.Ref, *rel.Recursion, *rel.State:
	}
}

func (f *facts) note(conditions rel.Conditions) {
	isVariable := func(e *expr.Expr) bool { return !e.IsConstant() }
	for _, c := range conditions {
		isComparison := slices.Contains([]string{"=", "<", "<=", ">", ">=", expr.OpIn}, c.Op)
		if isComparison && c.Args[0].IsColumn() && !slices.ContainsFunc(c.Args[1:], isVariable) {
			f.comparisons = append(f.comparisons, c.Expr)
		} else if equatesColumns(c.Expr) {
			f.equalities = append(f.equalities, c.Expr)
		}
	}
}

// about lists the comparisons of a column, and of all that are equal to it.
func (f *facts) about(column *expr.Expr) []*expr.Expr {
	equal := rel.ColumnSet{column.ID: true}
	for before := 0; before < len(equal); {
		before = len(equal)
		for _, e := range f.equalities {
			if equal.Touches(e) {
				equal.Add(e.Args)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(f.comparisons), func(e *expr.Expr) bool { return !equal.Touches(e) })
}

// addNew makes some comparisons of a column, and appends those that were not known. They are known from then on.
func (f *facts) addNew(added []*expr.Expr, column *expr.Expr, comparisons []*expr.Expr) []*expr.Expr {
	for _, c := range comparisons {
		isAlike := func(known *expr.Expr) bool {
			return known.Op == c.Op && slices.EqualFunc(known.Args[1:], c.Args[1:], (*expr.Expr).Equal)
		}
		if !slices.ContainsFunc(f.about(column), isAlike) {
			carried := rel.Pair(c.Args[:1], []*expr.Expr{column}).Apply(c)
			f.comparisons = append(f.comparisons, carried)
			added = append(added, carried)
		}
	}
	return added
}
