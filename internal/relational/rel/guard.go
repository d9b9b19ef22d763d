package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// A subquery under CASE, AND, OR or coalesce must not fail for a row that does not reach it. But as a join, it is
// computed before the expression around it. So the condition for reaching it, the guard, becomes a column of the outer
// rows, and a filter on that goes below each part of the subquery that may fail:
//
//	CASE WHEN t.x <> 0 THEN (SELECT sum(u.y / t.x) FROM u) END
//	                        (SELECT sum(u.y / t.x) FROM u WHERE t.reached)
//
// That is one more correlation, which is removed like any other. For a row that does not reach the subquery, its
// result is then wrong, but nothing reads it.

// Guard returns the outer rows and the subquery to join. It changes nothing if that cannot fail.
func (b *Builder) Guard(outer Node, sub Table, guard *expr.Expr) (Node, Table) {
	g := guarder{Builder: b, outer: SetOf(outer.Columns()), reached: b.NewColumn("reached", guard.Type)}
	g.isCorrelated = dependsOn(sub.Node, g.outer)
	guarded := g.guard(sub.Node)
	if guarded == sub.Node {
		return outer, sub
	}
	sub.Node = guarded
	return b.add(&Compute{Input: outer, Definitions: Definitions{{g.reached, guard}}}), sub
}

type guarder struct {
	*Builder
	outer        ColumnSet
	reached      *expr.Expr
	isCorrelated bool
}

func (g guarder) guard(n Node) Node {
	// A part of a correlated subquery that is not would be computed for each outer value, and no longer once.
	if g.isCorrelated && !dependsOn(n, g.outer) {
		return n
	}
	guarded := MapInputs(n, g.guard)
	if !slices.ContainsFunc(n.Exprs(), MayFail) && !hasVariableStep(n) {
		return guarded
	}
	inputs := guarded.Inputs()
	inputs[0] = g.Filter(inputs[0], g.reached)
	return guarded.WithInputs(inputs...)
}

// hasVariableStep holds for a series that fails where its step is 0.
func hasVariableStep(n Node) bool {
	unnest, isUnnest := n.(*Unnest)
	isVariable := func(set columnar.Set) bool { return set.IsSeries() && !set[2].IsConstant() }
	return isUnnest && slices.ContainsFunc(unnest.Sets, isVariable)
}

// MayFail is CanFail, but also holds for what fails for every row that it meets.
func MayFail(e *expr.Expr) bool {
	isVariable := func(arg *expr.Expr) bool { return !arg.IsConstant() }
	return e.CanFail() || e.Any(func(part *expr.Expr) bool {
		if part.Op == "/" || part.Op == "%" {
			isZero, err := expr.Compare("=", part.Args[1], expr.Constant(int64(0)))
			return err == nil && isZero.IsTrue()
		}
		// It would have been folded otherwise.
		return len(part.Args) > 0 && !part.IsVolatile() && !slices.ContainsFunc(part.Args, isVariable)
	})
}

// Lazily moves what a subquery of one row computes last, and may fail at, into the expressions of its columns.
// The outer query then computes that only where it needs it, as it does the division of an average.
func Lazily(sub Table) Table {
	for hasOneRow(sub.Node) {
		compute, isCompute := sub.Node.(*Compute)
		if !isCompute || !slices.ContainsFunc(compute.Exprs(), MayFail) ||
			slices.ContainsFunc(compute.Exprs(), (*expr.Expr).IsVolatile) {
			break
		}
		sub = Table{Node: compute.Input, Columns: compute.Definitions.Substitution().ApplyAll(sub.Columns)}
	}
	return sub
}
