package sqlstage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Keep implements platform.Runner. A relation becomes a Keeper's table, or stays a part of the statements that read
// it, or else is fetched for the engine below to keep.
func (e *Engine) Keep(
	ctx context.Context, scope *step.Scope, c platform.Channel, meter *step.Meter,
) (platform.Channel, error) {
	r, isRelation := c.(Relation)
	switch {
	case !isRelation:
	case e.keeper() != nil:
		return e.store(ctx, scope, r, meter)
	case !scope.Shared() && e.staysWithin(r):
		return shared(r), nil
	}
	rows, err := e.toStep(ctx, scope, c)
	if err != nil {
		return nil, err
	}
	return e.Below.Keep(ctx, scope, rows, meter)
}

// shared returns a relation for many readers. Unless it is a scan, it becomes a common table expression.
func shared(r Relation) Relation {
	r.isShared = true
	if r.Ops == nil {
		r.name = sqlgen.NewName()
		r.Needs = append(slices.Clip(r.Needs), &Need{Name: r.name, Select: r.Select()})
	}
	return r
}

// staysWithin reports whether a result can be a part of the statements that read it, and need not be stored.
// One that costs no more than a scan may be read by many, and any other by just one, so that it is computed once.
func (e *Engine) staysWithin(r Relation) bool {
	if r.Ordered || r.Closed != nil {
		return false
	}
	isScan := r.Ops != nil
	// Follow the readers up to the last operator of each statement.
	ends := map[*plan.Operator]bool{}
	seen := map[*plan.Operator]bool{}
	var visit func(o *plan.Operator)
	visit = func(o *plan.Operator) {
		for _, reader := range o.Consumers {
			repeatsWork := reader.Loop != o.Loop && !isScan
			if !e.takes(r.Origin.View, reader) || repeatsWork {
				ends[o] = true
			} else if !seen[reader] {
				seen[reader] = true
				visit(reader)
			}
		}
	}
	visit(r.Last())
	return !ends[r.Last()] && (len(ends) == 1 || isScan)
}

// storeInputs ends the statements of those inputs that are not to be a part of the call's.
func (e *Engine) storeInputs(ctx context.Context, call platform.Call) error {
	keeper := e.keeper()
	if keeper == nil {
		return nil
	}
	for i, in := range call.Inputs {
		r, isRelation := in.Channel.(Relation)
		if !isRelation || r.Depth < deepest && !keeper.StoresInput(call.Operator, r) {
			continue
		}
		stored, err := e.store(ctx, call.Scope, r, r.Meter)
		if err != nil {
			return err
		}
		call.Inputs[i].Channel = stored
	}
	return nil
}

// store runs a relation into a Keeper's table. meter is that of the operator whose result is kept.
func (e *Engine) store(
	ctx context.Context, scope *step.Scope, r Relation, meter *step.Meter,
) (platform.Channel, error) {
	// The time goes to the statement's operators. A table may come from an earlier job, and has none.
	timed := r.Meter
	if r.Origin == nil {
		timed = meter
	}
	report(r)
	start := time.Now()
	name, rows, err := e.keeper().Store(ctx, scope, r)
	timed.Nanos.Add(int64(time.Since(start)))
	if unfit, isUnfit := errors.AsType[Unfit](err); isUnfit {
		e.NoteFallback(r.Meter, unfit)
		return e.keepRecomputed(ctx, scope, r, meter)
	}
	if err != nil {
		return nil, meter.Blame(err)
	}
	for _, counter := range r.tally {
		counter.Uncounted.Store(false)
		counter.Rows.Add(rows)
	}
	q := Query{Relation: r.StoredIn(name)}
	return Relation{Query: q, Meter: r.Meter, isShared: true, name: name, rows: rows}, nil
}

func (e *Engine) keepRecomputed(
	ctx context.Context, scope *step.Scope, r Relation, meter *step.Meter,
) (platform.Channel, error) {
	rows, err := e.Recompute(ctx, scope, r)
	if err != nil {
		return nil, err
	}
	return e.Below.Keep(ctx, scope, e.counted(rows, r), meter)
}

// Recompute returns the step that gives a relation's rows without its statement, for a Keeper that has given up on it.
//
// It follows the lineage: the calls that made the relation are made again, on the engine below. They start from files
// and the Keeper's tables, so nothing that came before, such as a Go function or a pipe, runs twice.
func (e *Engine) Recompute(ctx context.Context, scope *step.Scope, r Relation) (*step.Step, error) {
	if r.Origin == nil {
		return e.keeper().Read(ctx, scope, r)
	}
	r.Meter.ShareTime(nil) // the engine below measures each operator
	call := *r.Origin
	call.Inputs = make([]platform.Input, len(r.Origin.Inputs))
	for i, in := range r.Origin.Inputs {
		input := in.Channel.(Relation)
		rows, err := e.Recompute(ctx, call.Scope, input)
		if err != nil {
			return nil, err
		}
		call.Inputs[i] = platform.Input{Channel: e.counted(rows, input), Memo: &step.Memo{Scope: call.Scope}}
	}
	rows, err := e.Below.Apply(ctx, call)
	if err != nil {
		return nil, call.Meter.Blame(err)
	}
	return rows.(*step.Step), nil
}
