package expand

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// emitFilter makes an operator for each call that the conditions have come from, which has that call's line and hints.
func (e *emitter) emitFilter(n *rel.Filter, wanted []*expr.Expr) emitted {
	if len(n.Conditions) == 0 {
		return e.emit(n.Input, wanted)
	}
	n = lastCallOf(n)
	in := e.emitInputs(n, wanted)[0]
	condition := n.Conditions.And()
	op := columnar.Filter{
		Info:      e.info(n, describeOne(condition), wanted),
		Condition: in.place(condition)[0],
		Columns:   rel.PositionsOf(wanted, in.columns),
	}
	return e.operator(n, op, wanted, in)
}

// lastCallOf returns a filter with the last conditions that come from one call, over a filter with the others.
func lastCallOf(n *rel.Filter) *rel.Filter {
	start := len(n.Conditions) - 1
	origin := n.Conditions[start].Origin
	for start > 0 && n.Conditions[start-1].Origin == origin {
		start--
	}
	return &rel.Filter{
		Base:       rel.Base{Origin: origin, Size: n.Size},
		Input:      rel.Filtered(n.Input, n.Conditions[:start]),
		Conditions: n.Conditions[start:],
	}
}

func (e *emitter) emitCompute(n *rel.Compute, wanted []*expr.Expr) emitted {
	if len(n.Definitions) == 0 && !rel.HasHints(n.Origin) {
		return e.emit(n.Input, wanted)
	}
	in := e.emitInputs(n, wanted)[0]
	values := n.Definitions.Substitution().ApplyAll(wanted)
	op := columnar.Project{Info: e.info(n, describe(wanted), wanted), Exprs: in.place(values...)}
	return e.operator(n, op, wanted, in)
}

func (e *emitter) emitJoin(n *rel.Join, wanted []*expr.Expr) emitted {
	if n.Kind == columnar.Inner && len(e.states) > 0 && rel.ReadsState(n.Right) && !rel.ReadsState(n.Left) {
		// A hash table of the right input serves all the turns, if that is the one which stays the same.
		n = n.WithInputs(n.Right, n.Left).(*rel.Join)
	}
	inputs := e.emitInputs(n, wanted)
	left, right := inputs[0], inputs[1]
	pair := emitted{columns: slices.Concat(left.columns, right.columns)}
	given := pair.columns
	if !n.Kind.Pairs() {
		given = slices.Concat(left.columns, n.Defined())
	}
	detail := string(n.Kind)
	if len(n.Conditions) > 0 {
		detail += " on " + describeOne(n.Conditions.And())
	}
	keys := n.Keys()
	leftRows, rightRows := e.Size(n.Left).Rows, e.Size(n.Right).Rows
	op := columnar.Join{
		Info:       e.info(n, detail, wanted),
		Kind:       n.Kind,
		Inputs:     [2]table.Schema{rel.SchemaOf(left.columns), rel.SchemaOf(right.columns)},
		Keys:       [2][]*expr.Expr{left.place(keys.Left...), right.place(keys.Right...)},
		NullsMatch: keys.NullsMatch,
		Residual:   pair.place(keys.Residual)[0],
		Columns:    rel.PositionsOf(wanted, given),
		Pairs:      leftRows * rightRows / max(leftRows+rightRows, 1),
	}
	return e.operator(n, op, wanted, left, right)
}

func (e *emitter) emitAggregate(n *rel.Aggregate) emitted {
	columns := n.Columns()
	in := e.emitInputs(n, columns)[0]
	detail := describe(n.ResultColumns())
	if len(n.Keys) > 0 {
		detail = strings.TrimSpace(detail + " by " + describe(n.Keys.Values()))
	}
	placed := rel.MapExprs(n, in.placer()).(*rel.Aggregate)
	op := columnar.Aggregate{
		Info:      e.info(n, detail, columns),
		Keys:      placed.Keys.Values(),
		Reduction: e.Size(n).Rows / max(e.Size(n.Input).Rows, 1),
	}
	for _, result := range placed.Results {
		op.Calls = append(op.Calls, result.Call)
	}
	return e.operator(n, op, columns, in)
}

func (e *emitter) emitUnion(n *rel.Union) emitted {
	var inputs []emitted
	for _, branch := range n.Branches {
		inputs = append(inputs, e.emitTable(branch))
	}
	return e.operator(n, columnar.Union{Info: e.info(n, "", n.Own)}, n.Own, inputs...)
}

func (e *emitter) emitSort(n *rel.Sort, wanted []*expr.Expr) emitted {
	in := e.emitInputs(n, wanted)[0]
	op := columnar.Sort{
		Info:       e.info(n, describe(n.Keys), wanted),
		Keys:       in.place(n.Keys...),
		Directions: n.Directions,
		Columns:    rel.PositionsOf(wanted, in.columns),
		Wanted:     n.Top,
	}
	if n.Top == 0 {
		return e.operator(n, op, wanted, in)
	}
	op.Estimate = op.Estimate.AtMost(float64(n.Top))
	sort := e.operator(n, op, wanted, in)
	sort.operator.Notes = []string{fmt.Sprintf("keeps only the top %d", n.Top)}
	return sort
}

func (e *emitter) emitLimit(n *rel.Limit, wanted []*expr.Expr) emitted {
	in := e.emitInputs(n, wanted)[0]
	op := columnar.Limit{
		Info:    e.info(n, describeLimit(n), wanted),
		Count:   n.Count,
		Offset:  n.Offset,
		Per:     in.place(n.Per...),
		Columns: rel.PositionsOf(wanted, in.columns),
	}
	return e.operator(n, op, wanted, in)
}

func describeLimit(n *rel.Limit) string {
	text := fmt.Sprint(n.Count)
	if n.Count == columnar.NoLimit {
		text = "all"
	} else if len(n.Per) > 0 {
		text += " per " + describe(n.Per)
	}
	if n.Offset > 0 {
		text += fmt.Sprint(" after ", n.Offset)
	}
	return text
}

func (e *emitter) emitReplicate(n *rel.Replicate, wanted []*expr.Expr) emitted {
	in := e.emitInputs(n, wanted)[0]
	op := columnar.Replicate{
		Info:    e.info(n, describeOne(n.Copies), wanted),
		Count:   rel.PositionsOf(n.Exprs(), in.columns)[0],
		Columns: rel.PositionsOf(wanted, in.columns),
	}
	return e.operator(n, op, wanted, in)
}

func (e *emitter) emitSample(n *rel.Sample, wanted []*expr.Expr) emitted {
	in := e.emitInputs(n, wanted)[0]
	op := columnar.Sample{
		Info:        e.info(n, fmt.Sprintf("%.6g%%", 100*n.Probability), wanted),
		Probability: n.Probability,
		Seed:        n.Seed,
		Repeatable:  n.Repeatable,
		Columns:     rel.PositionsOf(wanted, in.columns),
	}
	return e.operator(n, op, wanted, in)
}
