package rel

import (
	"math"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/plan"
)

// A Size is a guess at a number of rows, which may be Spread times too large or too small.
type Size struct{ Rows, Spread float64 }

// SizeOf converts the estimate of an operator.
func SizeOf(e plan.Estimate) Size {
	return Size{Rows: e.Rows(), Spread: max(e.High, 1) / max(e.Rows(), 1)}
}

// Estimate converts back, for rows of a schema.
func (s Size) Estimate(schema table.Schema) plan.Estimate {
	e := plan.Between(s.Rows/s.Spread, s.Rows*s.Spread, 1/math.Sqrt(s.Spread))
	e.RowBytes = schema.RowBytes()
	return e
}

// guessSpread is how far off one guessed factor is taken to be.
const guessSpread = 2

// Reduced is s after a guess that a part of the rows is left.
func (s Size) Reduced(part float64) Size {
	return Size{
		Rows:   max(s.Rows*part, min(s.Rows, 1)),
		Spread: s.Spread * min(guessSpread, 1/max(part, 1e-9)),
	}
}

// finite keeps sums and products of sizes comparable.
func (s Size) finite() Size {
	const mostRows, mostSpread = 1e18, 1e3
	return Size{min(s.Rows, mostRows), min(s.Spread, mostSpread)}
}

// An Estimator guesses the sizes of nodes, from what the sources tell of their rows and columns.
// Each operator has its own formula, in its estimate method.
type Estimator struct {
	sources map[expr.ID]*sourceColumn
	sizes   map[Node]Size
	// traced has what has been found of the columns of nodes. See statistics.go.
	traced map[nodeColumn]*statistics
}

func newEstimator() *Estimator {
	return &Estimator{
		sources: map[expr.ID]*sourceColumn{},
		sizes:   map[Node]Size{},
		traced:  map[nodeColumn]*statistics{},
	}
}

// Size estimates the rows of a node.
func (e *Estimator) Size(n Node) Size {
	if known := n.base().Size; known != nil {
		return *known
	}
	size, isCached := e.sizes[n]
	if !isCached {
		size = n.estimate(e).finite()
		e.sizes[n] = size
	}
	return size
}
