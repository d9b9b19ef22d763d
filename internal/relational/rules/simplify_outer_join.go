package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// SimplifyOuterJoin makes a left join an inner one, if a condition above drops the rows that it pads with NULLs.
// An inner join can be reordered, and takes conditions on both sides.
//
//	Filter b.y > 1          Filter b.y > 1
//	  Join left       =>      Join inner
//
// The condition may also be that of an inner or semi join, which has the left join below it.
var simplifyOuterJoin = newRule("SimplifyOuterJoin", func(_ *Rewriter, n rel.Node) rel.Node {
	_, isFilter := n.(*rel.Filter)
	join, isJoin := n.(*rel.Join)
	dropsUnmatched := isJoin && (join.Kind == columnar.Inner || join.Kind == columnar.Semi)
	if !isFilter && !dropsUnmatched {
		return nil
	}
	simplified := rel.MapInputs(n, func(input rel.Node) rel.Node { return withoutPadding(input, n) })
	if simplified == n {
		return nil
	}
	return simplified
})

// withoutPadding changes the left joins of a tree of joins whose padded rows a node above would drop.
func withoutPadding(n, above rel.Node) rel.Node {
	join, isJoin := n.(*rel.Join)
	if !isJoin || join.Kind == columnar.Full {
		return n
	}
	kind, left, right := join.Kind, withoutPadding(join.Left, above), join.Right
	if kind == columnar.Left {
		padded := rel.SetOf(right.Columns())
		if slices.ContainsFunc(above.Exprs(), func(e *expr.Expr) bool { return rejectsNulls(e, padded) }) {
			kind = columnar.Inner
		}
	}
	if kind == columnar.Inner {
		right = withoutPadding(right, above)
	}
	if kind == join.Kind && left == join.Left && right == join.Right {
		return n
	}
	changed := join.With(left, right, join.Conditions)
	changed.Kind = kind
	return changed
}

var strictComparisons = []string{"=", "<>", "<", "<=", ">", ">=", "like", expr.OpIn}

// rejectsNulls reports whether a condition cannot be true of a row in which all of some columns are NULL.
func rejectsNulls(condition *expr.Expr, columns rel.ColumnSet) bool {
	isAmong := func(operand *expr.Expr) bool { return operand.IsColumn() && columns.Has(operand) }
	return slices.Contains(strictComparisons, condition.Op) && slices.ContainsFunc(condition.Args, isAmong)
}
