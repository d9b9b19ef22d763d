package expand

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
)

// An emitted is an operator, with the column at each position of its batches.
type emitted struct {
	operator *plan.Operator
	columns  []*expr.Expr
}

// place has expressions name their columns by their positions in the operator's batches.
func (in emitted) place(exprs ...*expr.Expr) []*expr.Expr {
	place, placed := in.placer(), make([]*expr.Expr, len(exprs))
	for i, e := range exprs {
		placed[i] = place(e)
	}
	return placed
}

// placer is place for one at a time. Columns keep the names that the query has given them, for errors.
func (in emitted) placer() func(*expr.Expr) *expr.Expr {
	numbered := rel.ByPosition(in.columns)
	placeColumn := func(part *expr.Expr) *expr.Expr {
		if !part.IsColumn() || numbered[part.ID] == nil {
			return nil
		}
		return rel.Named(numbered[part.ID], part.Name)
	}
	return func(e *expr.Expr) *expr.Expr { return e.Replace(placeColumn) }
}

// An emitter turns rewritten and pruned trees into operators.
type emitter struct {
	*rel.Builder
	shared        map[*rel.Shared]rel.Table
	emittedShared map[*rel.Shared]emitted
	// named has, for each call, the operator that gets its name: a Read's scan, or else its last.
	named       map[*plan.Operator]*plan.Operator
	checkpoints []Checkpoint
	// states has the operator of each working table, while its recursion is being emitted.
	states    map[*rel.WorkingTable]emitted
	mostTurns int
	// err is the first failure of a source.
	err error
}

// emit returns an operator that gives some columns of a node. One that passes its input's columns on gives just those,
// in that order. Any other gives all that pruning has left it.
func (e *emitter) emit(n rel.Node, wanted []*expr.Expr) emitted {
	made := e.emitByType(n, wanted)
	// The rows of all the turns of a recursion say nothing of an estimate for one.
	if number := rel.CheckpointOf(n); number != 0 && !rel.ReadsState(n) {
		e.checkpoints = append(e.checkpoints, Checkpoint{number, made.operator})
	}
	return made
}

func (e *emitter) emitByType(n rel.Node, wanted []*expr.Expr) emitted {
	switch n := n.(type) {
	case *rel.Scan:
		return e.emitScan(n)
	case *rel.Elements:
		return e.emitElements(n)
	case *rel.Values:
		return e.emitValues(n)
	case *rel.Ref:
		return e.emitRef(n)
	case *rel.Filter:
		return e.emitFilter(n, wanted)
	case *rel.Compute:
		return e.emitCompute(n, wanted)
	case *rel.Join:
		return e.emitJoin(n, wanted)
	case *rel.Aggregate:
		return e.emitAggregate(n)
	case *rel.Union:
		return e.emitUnion(n)
	case *rel.Sort:
		return e.emitSort(n, wanted)
	case *rel.Limit:
		return e.emitLimit(n, wanted)
	case *rel.Window:
		return e.emitWindow(n, wanted)
	case *rel.Replicate:
		return e.emitReplicate(n, wanted)
	case *rel.Unnest:
		return e.emitUnnest(n, wanted)
	case *rel.Sample:
		return e.emitSample(n, wanted)
	case *rel.Recursion:
		return e.emitRecursion(n)
	case *rel.State:
		return e.emitState(n)
	}
	panic(fmt.Sprintf("expand: no operator for a %T", n))
}

// emitTable gives exactly a table's columns, in their order.
func (e *emitter) emitTable(t rel.Table) emitted {
	return e.arranged(t.Node, e.emit(t.Node, t.Columns), t.Columns)
}

// arranged picks some of the columns that a node's operator gives, unless it gives just those.
func (e *emitter) arranged(n rel.Node, in emitted, columns []*expr.Expr) emitted {
	if slices.EqualFunc(in.columns, columns, (*expr.Expr).Equal) {
		return in
	}
	op := columnar.Project{Info: e.info(n, describe(columns), columns), Exprs: in.place(columns...)}
	return e.unnamedOperator(n, op, columns, in)
}

// emitInputs gives each input of a node the columns that the node needs of it.
func (e *emitter) emitInputs(n rel.Node, wanted []*expr.Expr) (inputs []emitted) {
	needed := rel.NeededBelow(n, wanted)
	for _, input := range n.Inputs() {
		inputs = append(inputs, e.emit(input, needed.Pick(input.Columns())))
	}
	return inputs
}

// derived returns an operator that does a part of what a call asked for.
func derived(origin *plan.Operator, op plan.Op, schema table.Schema, inputs ...*plan.Operator) *plan.Operator {
	o := &plan.Operator{
		Identity: origin.Identity, Site: origin.Site, Type: schema.BatchType(), Columns: schema, Inputs: inputs,
	}
	o.SetOp(op)
	return o
}

// operator makes that of a node, which may get the name of its call.
func (e *emitter) operator(n rel.Node, op plan.Op, columns []*expr.Expr, inputs ...emitted) emitted {
	made := e.unnamedOperator(n, op, columns, inputs...)
	if origin := rel.OriginOf(n); e.named[origin] == nil || !isRead(origin) {
		e.named[origin] = made.operator
	}
	return made
}

func (e *emitter) unnamedOperator(n rel.Node, op plan.Op, columns []*expr.Expr, inputs ...emitted) emitted {
	origin := rel.OriginOf(n)
	o := derived(origin, op, rel.SchemaOf(columns))
	o.Hints.Platforms = origin.Hints.Platforms
	for _, input := range inputs {
		o.Inputs = append(o.Inputs, input.operator)
	}
	return emitted{o, columns}
}

func (e *emitter) info(n rel.Node, detail string, columns []*expr.Expr) columnar.Info {
	schema := rel.SchemaOf(columns)
	return columnar.Info{Detail: detail, Output: schema, Estimate: e.Size(n).Estimate(schema)}
}

// describe is for a plan's text.
func describe(exprs []*expr.Expr) string {
	const longest = 120
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		texts[i] = e.String()
	}
	text := strings.Join(texts, ", ")
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}

func describeOne(e *expr.Expr) string { return describe([]*expr.Expr{e}) }
