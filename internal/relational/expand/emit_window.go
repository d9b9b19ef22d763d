package expand

import (
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// emitWindow has the operator give the results after the columns that it passes on, and then puts all in their order.
func (e *emitter) emitWindow(n *rel.Window, wanted []*expr.Expr) emitted {
	if len(n.Results) == 0 {
		return e.emit(n.Input, wanted)
	}
	in := e.emitInputs(n, wanted)[0]
	passed := slices.DeleteFunc(slices.Clone(wanted), rel.SetOf(n.Defined()).Has)
	given := slices.Concat(passed, n.Defined())
	placed := rel.MapExprs(n, in.placer()).(*rel.Window)
	op := columnar.Window{
		Info:       e.info(n, describeWindow(n), given),
		Partition:  placed.Partition,
		Order:      placed.Order,
		Directions: n.Directions,
		Columns:    rel.PositionsOf(passed, in.columns),
		Top:        n.Top,
		TopIsDense: n.TopIsDense,
	}
	for _, result := range placed.Results {
		op.Calls = append(op.Calls, result.Call)
	}
	window := e.operator(n, op, given, in)
	if n.Top > 0 {
		window.operator.Notes = []string{fmt.Sprintf("keeps only the top %d of each partition", n.Top)}
	}
	return e.arranged(n, window, wanted)
}

func describeWindow(n *rel.Window) string {
	text := describe(n.Defined())
	if len(n.Partition) > 0 {
		text += " by " + describe(n.Partition)
	}
	if len(n.Order) > 0 {
		text += " in order of " + describe(n.Order)
	}
	return text
}
