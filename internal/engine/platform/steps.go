package platform

import (
	"context"
	"slices"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Steps is the part of an Engine that all those which schedule steps share.
// Their channels are *step.Step.
type Steps struct{ Scheduler step.Scheduler }

// Apply implements Engine.
func (e Steps) Apply(ctx context.Context, call Call) (Channel, error) {
	b := step.NewBuilder(ctx, e.Scheduler, call.Scope, call.Meter, call.Operator.Type)
	b.Turn, b.SlowRows = call.Turn, len(call.Inputs) == 0 && feedsSlowFunction(call.View, call.Operator)
	b.FeedsCache = len(call.Inputs) == 0 && call.Operator.FeedsCache()
	args := make([]step.Arg, len(call.Inputs))
	var bytes float64
	for i, in := range call.Inputs {
		estimate := call.View.Estimate(call.Operator.Inputs[i])
		bytes += estimate.Bytes()
		args[i] = step.Arg{Step: in.Channel.(*step.Step), Estimate: estimate, Repeats: in.Repeats, Memo: in.Memo}
	}
	b.SizeBuckets(bytes * call.Operator.Profile.Exchanged)
	lowered := call.Op.(step.Operator).Lower(b, args)
	return lowered, b.Err()
}

// feedsSlowFunction reports whether the rows of a source go straight to functions that take long over them.
func feedsSlowFunction(v *plan.View, o *plan.Operator) bool {
	const longSeconds = 0.05
	return slices.ContainsFunc(o.Consumers, func(c *plan.Operator) bool {
		streams := c.Profile.Flow > 0 && c.Inputs[0] == o
		return streams && (v.KnownWork(c).Seconds()*v.Estimate(o).Rows() > longSeconds || feedsSlowFunction(v, c))
	})
}

// Keep implements Engine.
func (e Steps) Keep(ctx context.Context, scope *step.Scope, c Channel, meter *step.Meter) (Channel, error) {
	s := c.(*step.Step)
	b := step.NewBuilder(ctx, e.Scheduler, scope, meter, s.Type)
	kept, _ := b.Keep(s)
	return kept, b.Err()
}

// Count implements Engine.
func (Steps) Count(c Channel, meter *step.Meter) Channel {
	s := c.(*step.Step)
	if s.Size != nil {
		meter.Rows.Add(s.Size.Rows)
		meter.Begun.Store(true)
		return s
	}
	if s.Counter != nil {
		meter.Follow(s.Counter)
		return s
	}
	return s.With(func(s *step.Step) { s.Tally = append(slices.Clip(s.Tally), meter) })
}

// Export implements Engine.
func (e Steps) Export(ctx context.Context, scope *step.Scope, c Channel) (step.Stream, error) {
	return e.Scheduler.Open(ctx, scope, c.(*step.Step))
}

// Import implements Engine.
func (e Steps) Import(ctx context.Context, scope *step.Scope, s step.Stream, meter *step.Meter) (Channel, error) {
	return e.Scheduler.Import(ctx, scope, s, meter)
}
