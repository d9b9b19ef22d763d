package rel

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/plan"
)

// A Condition is one term of an AND. It remembers its call, since it may move into the node of another.
type Condition struct {
	*expr.Expr
	Origin *plan.Operator
}

// Conditions must all be true. They are tested in order, so an earlier one may guard a later one that can fail.
type Conditions []Condition

// ConditionsOf splits expressions at each AND, and leaves out what is always true.
func ConditionsOf(origin *plan.Operator, exprs ...*expr.Expr) (all Conditions) {
	for _, term := range expr.Conjuncts(expr.And(exprs...)) {
		all = append(all, Condition{term, origin})
	}
	return all
}

// Exprs lists the terms.
func (all Conditions) Exprs() []*expr.Expr {
	exprs := make([]*expr.Expr, len(all))
	for i, c := range all {
		exprs[i] = c.Expr
	}
	return exprs
}

// And returns them as one expression.
func (all Conditions) And() *expr.Expr { return expr.And(all.Exprs()...) }

// Map changes each term, which may then be several or none.
func (all Conditions) Map(change func(*expr.Expr) *expr.Expr) (changed Conditions) {
	for _, c := range all {
		changed = append(changed, ConditionsOf(c.Origin, change(c.Expr))...)
	}
	return changed
}

// A Filter keeps the rows for which its conditions are true.
type Filter struct {
	Base
	Input      Node
	Conditions Conditions
}

// Filtered returns a Filter over a node, or the node itself if there are no conditions.
func Filtered(input Node, conditions Conditions) Node {
	if len(conditions) == 0 {
		return input
	}
	last := conditions[len(conditions)-1]
	return &Filter{Base{Origin: last.Origin}, input, conditions}
}

func (f *Filter) Inputs() []Node                 { return []Node{f.Input} }
func (f *Filter) WithInputs(inputs ...Node) Node { return &Filter{f.Base, inputs[0], f.Conditions} }
func (f *Filter) Columns() []*expr.Expr          { return f.Input.Columns() }
func (f *Filter) Defined() []*expr.Expr          { return nil }
func (f *Filter) Exprs() []*expr.Expr            { return f.Conditions.Exprs() }

func (f *Filter) mapExprs(change exprMap) Node {
	return &Filter{f.Base, f.Input, f.Conditions.Map(change)}
}
func (f *Filter) mapDefined(exprMap) Node { return f }
func (f *Filter) prune(ColumnSet) Node    { return f }

func (f *Filter) estimate(e *Estimator) Size {
	return e.Size(f.Input).Reduced(e.Selectivity(f.Conditions.And(), f.Input))
}
