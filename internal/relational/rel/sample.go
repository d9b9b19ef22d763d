package rel

import (
	"github.com/dalang/dalang/internal/data/expr"
)

// A Sample keeps each row with a probability. No condition moves below it, since it draws by the rows' positions.
type Sample struct {
	Base
	Input       Node
	Probability float64
	Seed        uint64
	// Repeatable says that the query has chosen the seed.
	Repeatable bool
}

// Sample draws from the rows of a node.
func (b *Builder) Sample(n Node, probability float64, seed uint64, repeatable bool) Node {
	return b.add(&Sample{Input: n, Probability: probability, Seed: seed, Repeatable: repeatable})
}

func (s *Sample) Inputs() []Node        { return []Node{s.Input} }
func (s *Sample) Columns() []*expr.Expr { return s.Input.Columns() }
func (s *Sample) Defined() []*expr.Expr { return nil }
func (s *Sample) Exprs() []*expr.Expr   { return nil }

func (s *Sample) WithInputs(inputs ...Node) Node {
	return &Sample{s.Base, inputs[0], s.Probability, s.Seed, s.Repeatable}
}

func (s *Sample) mapExprs(exprMap) Node   { return s }
func (s *Sample) mapDefined(exprMap) Node { return s }
func (s *Sample) prune(ColumnSet) Node    { return s }

func (s *Sample) estimate(e *Estimator) Size {
	in := e.Size(s.Input)
	return Size{in.Rows * s.Probability, in.Spread}
}
