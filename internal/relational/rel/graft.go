package rel

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// graft joins a subquery that reads no table of its own, such as unnest(t.tags) or LATERAL (SELECT t.a + t.b).
// It starts from one empty row, and works on each row by itself. So the outer rows can take the place of that one,
// and there is no join at all:
//
//	Join inner                  Unnest of t.tags
//	  t                   =>      t
//	  Unnest of t.tags
//	    one row
//
// It returns nil for any other subquery.
func graft(kind columnar.JoinKind, outer, sub Node) Node {
	switch kind {
	case columnar.Inner:
		return graftInner(outer, sub)
	case columnar.Left:
		grafted, _ := graftLeft(outer, sub)
		return grafted
	}
	return nil
}

func graftInner(outer, sub Node) Node {
	if IsOneRow(sub) {
		return outer
	}
	_, isCompute := sub.(*Compute)
	_, isFilter := sub.(*Filter)
	_, isUnnest := sub.(*Unnest)
	// Any join but a full one treats each left row by itself.
	join, isJoin := sub.(*Join)
	isRowwise := isJoin && join.Kind != columnar.Full && !IsCorrelated(join.Right, outer)
	if !isCompute && !isFilter && !isUnnest && !isRowwise {
		return nil
	}
	inputs := sub.Inputs()
	inputs[0] = graftInner(outer, inputs[0])
	if inputs[0] == nil {
		return nil
	}
	return sub.WithInputs(inputs...)
}

// graftLeft must lose no outer row. So it takes only computed columns, and one Unnest, which then keeps the rows that
// have no values. It also returns the condition for the other rows, if there is one. What is computed above is NULL
// without that, as in the rows that a left join pads.
func graftLeft(outer, sub Node) (_ Node, isMatch *expr.Expr) {
	if IsOneRow(sub) {
		return outer, nil
	}
	if unnest, isUnnest := sub.(*Unnest); isUnnest && IsOneRow(unnest.Input) && !unnest.KeepsEmpty {
		keeping := &Unnest{Like(unnest), outer, unnest.Sets, unnest.Own, true, unnest.twins}
		return keeping, expr.Not(expr.IsNull(unnest.Ordinality()))
	}
	compute, isCompute := sub.(*Compute)
	if !isCompute {
		return nil, nil
	}
	below, isMatch := graftLeft(outer, compute.Input)
	if below == nil {
		return nil, nil
	}
	if isMatch != nil {
		sub = compute.mapExprs(func(value *expr.Expr) *expr.Expr { return OnlyIf(isMatch, value) })
	}
	return sub.WithInputs(below), isMatch
}

// OnlyIf is a value that is computed only where a condition is true, and is NULL elsewhere.
func OnlyIf(condition, value *expr.Expr) *expr.Expr {
	return expr.Must(expr.Case([]*expr.Expr{condition}, []*expr.Expr{value, expr.Typed(nil, value.Type)}))
}
