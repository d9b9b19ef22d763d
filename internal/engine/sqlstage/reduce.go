package sqlstage

import (
	"context"
	"errors"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A reduction is a semi-join reduction. It serves a join that cannot be SQL itself, and has one input within the
// system and one outside. The distinct keys of the one outside are sent in, and only the rows that have them come out:
//
//	Join(within, outside)  =>  Join(SemiJoin(within, Distinct(keys of outside)), outside)
type reduction struct {
	keys columnar.Aggregate
	semi columnar.Join
}

// reductionOf returns that of the input on one side of an op, if it has one.
func reductionOf(op plan.Op, side int) (r reduction, exists bool) {
	join, isJoin := op.(columnar.Join)
	if !isJoin || join.NeedsUnmatched(side) {
		return r, false
	}
	r.semi = columnar.Join{Kind: columnar.Semi, Residual: expr.True, Columns: firstPositions(len(join.Inputs[side]))}
	for i, key := range join.Keys[1-side] {
		ownKey := join.Keys[side][i]
		if join.NullsMatch[i] || key.CanFail() || ownKey.CanFail() {
			continue
		}
		sentKey := expr.Column(expr.ID(len(r.keys.Keys)), key.String(), key.Type)
		r.semi.Keys[0] = append(r.semi.Keys[0], ownKey)
		r.semi.Keys[1] = append(r.semi.Keys[1], sentKey)
		r.semi.NullsMatch = append(r.semi.NullsMatch, false)
		r.keys.Keys = append(r.keys.Keys, key)
		r.keys.Output = append(r.keys.Output, table.Column{Name: key.String(), Type: key.Type})
	}
	return r, len(r.keys.Keys) > 0
}

// Reduces reports whether the keys of one input of a join can be sent in, to fetch only the other's rows that match.
func (e *Engine) Reduces(v *plan.View, o *plan.Operator) bool {
	return slices.ContainsFunc(o.Inputs, func(input *plan.Operator) bool {
		r, exists := reductionOf(o.Op, slices.Index(o.Inputs, input))
		within := e.Draft(v, input)
		if !exists || within.Err != nil || within.Sources == 0 {
			return false
		}
		keys := Query{Relation: sqlgen.Stored("t", r.keys.Output)}
		_, err := e.translate(r.semi, []Query{within.Query, keys})
		return err == nil
	})
}

// reduce replaces an input of a call by its reduction, if it has one that the system takes.
func (e *Engine) reduce(ctx context.Context, call platform.Call) error {
	side := slices.IndexFunc(call.Inputs, isRelation)
	if side < 0 {
		return nil
	}
	r, exists := reductionOf(call.Op, side)
	if !exists || isRelation(call.Inputs[1-side]) {
		return nil
	}
	keys, err := e.distinctKeys(ctx, call, 1-side, r.keys)
	if err != nil {
		return err
	}
	within := call.Inputs[side].Channel.(Relation)
	sent, err := e.sendIn(ctx, call, &keys, r.keys.Output, within.Estimate().High)
	if _, isUnfit := errors.AsType[Unfit](err); isUnfit {
		return nil
	}
	if err != nil {
		return err
	}
	reduced, refusal := e.translate(r.semi, []Query{e.use(within), sent})
	if refusal == nil {
		call.Meter.Note("sent in only the keys, and fetched the rows that have them")
		within.Query = reduced
		within.isShared = false
		// What the join derives from these rows holds for this turn alone.
		call.Inputs[side] = platform.Input{Channel: within, Memo: &step.Memo{Scope: call.Scope}}
	}
	return nil
}

// distinctKeys groups the input on one side of a join. It leaves that input kept, since the join reads it too.
func (e *Engine) distinctKeys(
	ctx context.Context, join platform.Call, side int, grouping columnar.Aggregate,
) (platform.Input, error) {
	kept, err := e.Below.Keep(ctx, join.Scope, join.Inputs[side].Channel, join.Meter)
	if err != nil {
		return platform.Input{}, err
	}
	join.Inputs[side].Channel = kept
	keys, err := e.Below.Apply(ctx, platform.Call{
		Operator: &plan.Operator{Type: grouping.Output.BatchType(), Inputs: join.Operator.Inputs[side : side+1]},
		View:     join.View,
		Op:       grouping,
		Inputs:   []platform.Input{join.Inputs[side]},
		Scope:    join.Scope,
		Meter:    join.Meter,
	})
	return platform.Input{Channel: keys, Memo: &step.Memo{Scope: join.Scope}}, err
}
