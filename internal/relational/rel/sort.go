package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A Sort orders its input's rows.
type Sort struct {
	Base
	Input      Node
	Keys       []*expr.Expr
	Directions []table.Direction
	// Top, if it is not 0, says that only so many of the first rows will be read.
	Top int
}

func (s *Sort) Inputs() []Node        { return []Node{s.Input} }
func (s *Sort) Columns() []*expr.Expr { return s.Input.Columns() }
func (s *Sort) Defined() []*expr.Expr { return nil }
func (s *Sort) Exprs() []*expr.Expr   { return s.Keys }

func (s *Sort) WithInputs(inputs ...Node) Node {
	return &Sort{s.Base, inputs[0], s.Keys, s.Directions, s.Top}
}

func (s *Sort) mapExprs(change exprMap) Node {
	return &Sort{s.Base, s.Input, change.all(s.Keys), s.Directions, s.Top}
}

func (s *Sort) mapDefined(exprMap) Node    { return s }
func (s *Sort) prune(ColumnSet) Node       { return s }
func (s *Sort) estimate(e *Estimator) Size { return e.Size(s.Input) }

// OrderOf returns keys that tell the order of a node's rows, as far as a sort or an Unnest has given them one.
func OrderOf(n Node) (order Over) {
	switch n := n.(type) {
	case *Sort:
		return Over{Order: slices.Clone(n.Keys), Directions: slices.Clone(n.Directions)}
	case *Unnest:
		order = OrderOf(n.Input)
		order.Order, order.Directions = append(order.Order, n.Ordinality()), append(order.Directions, table.Direction{})
	case *Filter, *Compute, *Limit, *Replicate, *Sample:
		return OrderOf(n.Inputs()[0])
	case *Join, *Aggregate, *Union, *Window, *Recursion, *State, *Scan, *Elements, *Values, *Ref:
	}
	return order
}
