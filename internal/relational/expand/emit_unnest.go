package expand

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// emitUnnest makes a source of one that has only constants, so that its values can be made in parallel.
func (e *emitter) emitUnnest(n *rel.Unnest, wanted []*expr.Expr) emitted {
	length, isConstant := n.Length()
	if isConstant && rel.IsOneRow(n.Input) && !n.KeepsEmpty {
		return e.operator(n, columnar.Generate{Unnest: e.unnestOf(n, wanted, emitted{}), Length: length}, wanted)
	}
	in := e.emitInputs(n, wanted)[0]
	return e.operator(n, e.unnestOf(n, wanted, in), wanted, in)
}

func (e *emitter) unnestOf(n *rel.Unnest, wanted []*expr.Expr, in emitted) columnar.Unnest {
	op := columnar.Unnest{Info: e.info(n, describeUnnest(n), wanted), KeepsEmpty: n.KeepsEmpty}
	for _, set := range n.Sets {
		op.Sets = append(op.Sets, in.place(set...))
	}
	width := len(in.columns)
	for _, position := range rel.PositionsOf(wanted, slices.Concat(in.columns, n.Own)) {
		column := columnar.UnnestColumn{Source: columnar.FromInput, Position: position}
		if position == width+len(n.Sets) {
			column = columnar.UnnestColumn{Source: columnar.FromOrdinality}
		} else if position >= width {
			column = columnar.UnnestColumn{Source: columnar.FromSet, Position: position - width}
		}
		op.Columns = append(op.Columns, column)
	}
	return op
}

func describeUnnest(n *rel.Unnest) string {
	var texts []string
	for _, set := range n.Sets {
		text := describe(set)
		if set.IsSeries() {
			text = "generate_series(" + text + ")"
		}
		texts = append(texts, text)
	}
	if n.KeepsEmpty {
		return "left " + strings.Join(texts, ", ")
	}
	return strings.Join(texts, ", ")
}
