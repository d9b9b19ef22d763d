package executor

import (
	"context"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/optimizer"
	"github.com/dalang/dalang/internal/plan"
)

// runLoop stores each turn's result before it frees the turn, so a late turn holds no more than an early one.
// Only the outermost loop is reviewed between its turns, and may then move to another platform.
func (j *job) runLoop(ctx context.Context, o *plan.Operator, loop plan.Loop, f *frame) (platform.Channel, error) {
	done := !loop.HasProbe() && loop.Turns == 0
	outermost := j.looping == nil
	if outermost && !done && j.adapts() {
		// Within a turn nothing is placed again, so what they tell must be known before.
		if err := j.produceAll(ctx, j.invariants(o), f); err != nil {
			return nil, err
		}
	}
	first, err := j.read(ctx, o.Inputs[plan.LoopStateInput].Inputs[0], o, f)
	if err != nil {
		return nil, err
	}
	if outermost {
		j.looping = o
		defer j.endLoop()
	}
	runTurn := j.runTurn
	var recursion *recursion
	if loop.Collects != nil {
		recursion = j.newRecursion(ctx, o, f.scope)
		runTurn = recursion.runTurn
	}
	state := first.Channel
	stateScope := f.scope.Child()
	f.scope.Defer(func() { stateScope.Close() }) // whichever is the last
	for turn := 1; !done; turn++ {
		const turnMultiplier = 0x100000001b3 // the FNV prime
		inner := &frame{outer: f, loop: o, scope: stateScope.Child(), state: state}
		inner.turn = f.turn*turnMultiplier + uint64(turn)
		nextScope := f.scope.Child()
		ranOn := j.view.Platform(o)
		state, done, err = runTurn(ctx, inner, nextScope, turn)
		inner.scope.Close()
		stateScope.Close()
		stateScope = nextScope
		if err != nil {
			return nil, err
		}
		if done || !outermost {
			continue
		}
		if err := j.reviewTurn(ctx, turn); err != nil {
			return nil, err
		}
		state, err = j.move(ctx, stateScope, state, ranOn, j.view.Platform(o), j.meters[o.Index])
		if err != nil {
			return nil, err
		}
	}
	if recursion != nil {
		return recursion.result(ctx, f.scope)
	}
	return state, nil
}

func (j *job) endLoop() {
	if j.adapts() {
		j.learn(j.looping, func(m *optimizer.Measured) { m.TurnsDone = 0 })
	}
	j.looping = nil
}

// outermostLoop is nil for an operator that no loop changes.
func outermostLoop(o *plan.Operator) (loop *plan.Operator) {
	for ; o.Loop != nil; o = o.Loop {
		loop = o.Loop
	}
	return loop
}

// invariants lists what the turns of an outermost loop read, and do not change.
func (j *job) invariants(loop *plan.Operator) (unchanged []*plan.Operator) {
	for _, o := range j.graph.Operators {
		for _, input := range o.Inputs {
			if input.Loop == nil && outermostLoop(o) == loop && o.PlannedRuns() > 0 {
				unchanged = append(unchanged, input)
			}
		}
	}
	return unchanged
}

// runTurn returns the state of the next turn, which it keeps in nextScope.
func (j *job) runTurn(
	ctx context.Context, f *frame, nextScope *step.Scope, turn int,
) (next platform.Channel, done bool, err error) {
	o := f.loop
	loop, meter := o.Op.(plan.Loop), j.meters[o.Index]
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	result, err := j.read(ctx, o.Inputs[plan.LoopNextInput], o, f)
	if err != nil {
		return nil, false, err
	}
	next, err = j.engine(j.view.Platform(o)).Keep(ctx, nextScope, result.Channel, meter)
	if err != nil {
		return nil, false, err
	}
	meter.Turns.Add(1)
	if loop.Until == nil {
		return next, loop.Collects == nil && turn == loop.Turns, nil
	}
	probe, err := j.export(ctx, o.Inputs[plan.LoopProbeInput], f)
	if err != nil {
		return nil, false, err
	}
	var batches []codec.Batch
	err = j.driver.Consume(ctx, meter, j.driver.Gathered(ctx, probe), func(_ *step.Task, in step.Input) error {
		err := in(func(b codec.Batch) error {
			retained, _ := probe.Type.Retain(b)
			batches = append(batches, retained)
			return nil
		})
		if err != nil {
			return err
		}
		if loop.ShowsProbe {
			if err := j.shared.MakeIrrevocable(); err != nil {
				return err
			}
		}
		done, err = loop.Until(ctx, turn, batches)
		return err
	})
	return next, done, err
}
