package rel

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// A Join matches the rows of two inputs for which its conditions are true.
type Join struct {
	Base
	Kind        columnar.JoinKind
	Left, Right Node
	Conditions  Conditions
	// Matched is set for a mark join, which gives each left row once, with this column to say whether it has a match.
	Matched *expr.Expr
}

func (j *Join) Inputs() []Node      { return []Node{j.Left, j.Right} }
func (j *Join) Exprs() []*expr.Expr { return j.Conditions.Exprs() }

func (j *Join) WithInputs(inputs ...Node) Node {
	return &Join{j.Base, j.Kind, inputs[0], inputs[1], j.Conditions, j.Matched}
}

// With returns a join of the same kind and call, whose size is to be estimated anew.
func (j *Join) With(left, right Node, conditions Conditions) *Join {
	return &Join{Like(j), j.Kind, left, right, conditions, j.Matched}
}

func (j *Join) Columns() []*expr.Expr {
	if j.Kind.Pairs() {
		return append(j.Left.Columns(), j.Right.Columns()...)
	}
	return append(j.Left.Columns(), j.Defined()...)
}

func (j *Join) Defined() []*expr.Expr {
	if j.Matched == nil {
		return nil
	}
	return []*expr.Expr{j.Matched}
}

func (j *Join) mapExprs(change exprMap) Node {
	return j.With(j.Left, j.Right, j.Conditions.Map(change))
}

func (j *Join) mapDefined(change exprMap) Node {
	changed := *j
	if j.Matched != nil {
		changed.Matched = change(j.Matched)
	}
	return &changed
}

func (j *Join) prune(ColumnSet) Node { return j }

// JoinKeys are a join's conditions as a hash join takes them.
type JoinKeys struct {
	// Left and Right are the two sides of each equality, and NullsMatch says whether NULL equals NULL in it.
	Left, Right []*expr.Expr
	NullsMatch  []bool
	// Residual is tested on the pairs whose keys are equal.
	Residual *expr.Expr
}

// IsEquality reports whether a condition could be a key of a hash join.
func IsEquality(e *expr.Expr) bool { return e.Op == "=" || e.Op == expr.OpSame }

// Keys finds the equalities that have one side from each input.
func (j *Join) Keys() (keys JoinKeys) {
	left, right := SetOf(j.Left.Columns()), SetOf(j.Right.Columns())
	var residual []*expr.Expr
	for _, c := range j.Conditions {
		switch {
		case IsEquality(c.Expr) && left.Supplies(c.Args[0]) && right.Supplies(c.Args[1]):
			keys.Add(c.Args[0], c.Args[1], c.Op)
		case IsEquality(c.Expr) && left.Supplies(c.Args[1]) && right.Supplies(c.Args[0]):
			keys.Add(c.Args[1], c.Args[0], c.Op)
		default:
			residual = append(residual, c.Expr)
		}
	}
	keys.Residual = expr.And(residual...)
	return keys
}

// Add appends the two sides of an equality.
func (k *JoinKeys) Add(left, right *expr.Expr, op string) {
	k.Left = append(k.Left, left)
	k.Right = append(k.Right, right)
	k.NullsMatch = append(k.NullsMatch, op == expr.OpSame)
}
