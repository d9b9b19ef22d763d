package executor

import (
	"context"
	"fmt"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// defaultMostTurns stops a recursion that has no end. The local engine gets there in seconds, if its turns are small.
const defaultMostTurns = 100_000

// A recursion is a loop that gives the rows of all its turns. To carry those along in its state would store each row
// again in every turn. So the driver gathers them in a store of its own, which spills.
type recursion struct {
	plan.Collection
	job    *job
	loop   *plan.Operator
	store  *step.Store
	packer *codec.Packer
	rows   int64
}

func (j *job) newRecursion(ctx context.Context, loop *plan.Operator, scope *step.Scope) *recursion {
	store := j.driver.NewStore(loop.Type, 1, j.meters[loop.Index])
	scope.Defer(store.Close)
	collection := *loop.Op.(plan.Loop).Collects
	return &recursion{Collection: collection, job: j, loop: loop, store: store, packer: store.NewFiller(ctx)}
}

// runTurn takes the turn's probe first, and computes the next state only if that does not end the recursion.
func (r *recursion) runTurn(
	ctx context.Context, f *frame, nextScope *step.Scope, turn int,
) (next platform.Channel, done bool, err error) {
	probe, err := r.job.export(ctx, r.loop.Inputs[plan.LoopProbeInput], f)
	if err != nil {
		return nil, false, err
	}
	before := r.rows
	err = r.job.driver.Gather(ctx, probe, func(b codec.Batch) error {
		r.rows += int64(probe.Type.Len(b))
		return r.packer.Add(b)
	})
	switch {
	case err != nil:
		return nil, false, err
	case r.rows == before || r.Enough > 0 && r.rows >= r.Enough:
		return nil, true, nil
	case turn > r.MostTurns:
		const message = "the recursive query %q still gives rows after %d turns, which is dalang.recursion-limit; " +
			"if its rows form a cycle, use UNION, or stop at some depth"
		return nil, false, fmt.Errorf(message, r.Name, r.MostTurns)
	}
	return r.job.runTurn(ctx, f, nextScope, turn)
}

// result hands all the rows to the loop's engine.
func (r *recursion) result(ctx context.Context, scope *step.Scope) (platform.Channel, error) {
	if err := r.packer.Flush(); err != nil {
		return nil, err
	}
	r.store.Seal()
	meter := r.job.meters[r.loop.Index]
	held := &step.Step{Kind: step.Held, Type: r.loop.Type, Meter: meter, Ordered: true, Data: r.store.ByBlock()}
	return r.job.engine(r.job.view.Platform(r.loop)).Import(ctx, scope, r.job.driver.Stream(held), meter)
}
