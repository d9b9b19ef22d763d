package sqlstage

import (
	"context"
	"errors"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Apply implements platform.Runner. It adds the operator to the queries of its inputs, or else has the engine below
// run it on their rows.
func (e *Engine) Apply(ctx context.Context, call platform.Call) (platform.Channel, error) {
	// What follows replaces inputs by other forms of the same rows.
	call.Inputs = slices.Clone(call.Inputs)
	if !e.Runs(call.View, call.Operator) {
		return e.applyBelow(ctx, call)
	}
	q, err := e.query(ctx, call)
	unfit, isUnfit := errors.AsType[Unfit](err)
	if !isUnfit {
		return Relation{Query: q, Origin: &call, Meter: call.Meter}, err
	}
	if e.wasPlannedAsSQL(call.View, call.Operator) {
		e.NoteFallback(call.Meter, unfit)
	}
	if e.keeper() == nil {
		if err := e.reduce(ctx, call); err != nil {
			return nil, err
		}
	}
	return e.applyBelow(ctx, call)
}

// wasPlannedAsSQL reports whether it is news that an operator is not. Otherwise the plan has said so already.
func (e *Engine) wasPlannedAsSQL(v *plan.View, o *plan.Operator) bool {
	draft := e.Draft(v, o)
	return draft.Err == nil && (draft.Sources > 0 || e.loadsAnything(o))
}

// loadsAnything reports whether an operator's inputs are sent in whatever their size.
func (e *Engine) loadsAnything(o *plan.Operator) bool {
	isPinned := o.Hints.Platforms != nil
	return isPinned || e.keeper() != nil
}

func (e *Engine) applyBelow(ctx context.Context, call platform.Call) (platform.Channel, error) {
	for i, in := range call.Inputs {
		rows, err := e.toStep(ctx, call.Scope, in.Channel)
		if err != nil {
			return nil, err
		}
		call.Inputs[i].Channel = rows
	}
	return e.Below.Apply(ctx, call)
}

// query translates a call, and loads those of its inputs that are steps.
// If it fails with Unfit, the call's inputs can still give all their rows to the engine below.
func (e *Engine) query(ctx context.Context, call platform.Call) (Query, error) {
	if err := e.storeInputs(ctx, call); err != nil {
		return Query{}, err
	}
	// Nothing is loaded until the operator is known to translate, so a table of the same columns stands in at first.
	inputs := make([]Query, len(call.Inputs))
	for i, in := range call.Inputs {
		switch channel := in.Channel.(type) {
		case Relation:
			inputs[i] = e.use(channel)
		case *step.Step:
			inputs[i].Relation = sqlgen.Stored("t", call.Operator.Inputs[i].Columns)
			inputs[i].Ordered = channel.Ordered
		}
	}
	q, err := e.translate(call.Op, inputs)
	if err != nil {
		return q, Unfit{Reason: err}
	}
	if !slices.ContainsFunc(call.Inputs, isStep) {
		return q, nil
	}
	if !slices.ContainsFunc(call.Inputs, isRelation) && !e.loadsAnything(call.Operator) {
		return q, Unfit{Reason: errors.New("its input is there already")}
	}
	for i, in := range call.Inputs {
		if !isStep(in) {
			continue
		}
		inputs[i], err = e.loadInput(ctx, call, i)
		if err != nil {
			return q, err
		}
	}
	q, err = e.translate(call.Op, inputs)
	if err != nil {
		return q, Unfit{Reason: err}
	}
	return q, nil
}

func isRelation(in platform.Input) bool {
	_, is := in.Channel.(Relation)
	return is
}

func isStep(in platform.Input) bool { return !isRelation(in) }

// loadInput makes a table of the input at a position, which is a step.
func (e *Engine) loadInput(ctx context.Context, call platform.Call, i int) (Query, error) {
	in, schema := &call.Inputs[i], call.Operator.Inputs[i].Columns
	if e.keeper() != nil {
		return e.streamIn(ctx, call, in, schema)
	}
	var rowsWithin float64
	for _, other := range call.Inputs {
		if r, isRelation := other.Channel.(Relation); isRelation {
			rowsWithin += max(r.Estimate().High, 1)
		}
	}
	return e.sendIn(ctx, call, in, schema, rowsWithin)
}

// streamIn loads an input into a Keeper as its rows come, with no other copy. The table then takes the input's place.
func (e *Engine) streamIn(
	ctx context.Context, call platform.Call, in *platform.Input, schema table.Schema,
) (Query, error) {
	rows := in.Channel.(*step.Step)
	need, err := e.Load(ctx, call.Scope, step.Arg{Step: rows, Memo: in.Memo}, schema, call.Meter)
	if unfit, isUnfit := errors.AsType[Unfit](err); isUnfit {
		in.Channel = unfit.Rows
	}
	if err != nil {
		return Query{}, err
	}
	q := Query{Relation: sqlgen.Stored(need.Name, schema)}
	q.Ordered = rows.Ordered
	in.Channel = Relation{Query: q, Meter: call.Meter}
	return q, nil
}

// sendIn has the engine below keep an input, and then loads it. It refuses rows that have turned out to be more than
// those within the system that they would meet, since it is then cheaper to fetch those.
func (e *Engine) sendIn(
	ctx context.Context, call platform.Call, in *platform.Input, schema table.Schema, rowsWithin float64,
) (Query, error) {
	const fewRows = 10_000
	kept, err := e.Below.Keep(ctx, call.Scope, in.Channel, call.Meter)
	if err != nil {
		return Query{}, err
	}
	in.Channel = kept
	rows := kept.(*step.Step)
	if len(schema) == 0 {
		return Query{}, Unfit{Reason: errors.New("an input has no columns")}
	}
	areTooMany := rows.Size != nil && float64(rows.Size.Rows) > max(rowsWithin, fewRows)
	if areTooMany && !e.loadsAnything(call.Operator) {
		return Query{}, Unfit{Reason: errors.New("the rows to send in are more than those to fetch")}
	}
	need, err := e.Load(ctx, call.Scope, step.Arg{Step: rows, Memo: in.Memo}, schema, call.Meter)
	if err != nil {
		return Query{}, err
	}
	return Query{Relation: sqlgen.Stored(need.Name, schema), Needs: []*Need{need}}, nil
}
