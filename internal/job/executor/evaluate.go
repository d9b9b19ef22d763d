package executor

import (
	"context"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Evaluation is on demand, and memoized: an operator is produced when its reader needs it, and its result is then
// found in a frame. Producing often runs nothing, since an engine may return a promise that works as it is read.
// Such a result can be read only once, so one with more reads to come is first kept, which stores it.

// A frame holds the results of one turn of a loop, or of the job outside all loops.
type frame struct {
	outer *frame
	loop  *plan.Operator
	scope *step.Scope
	// turn is a hash of the turn numbers of this loop and those around it.
	turn    uint64
	state   platform.Channel // what the turn starts from
	results map[*plan.Operator]*result
}

// A result is the output of one run of an operator, on the platforms that have it.
type result struct {
	scope *step.Scope
	// holder is the platform that hands it over.
	holder string
	copies map[string]*resultCopy
}

type resultCopy struct {
	platform.Input
	kept bool
}

func (r *result) add(on string, channel platform.Channel) {
	input := platform.Input{Channel: channel, Memo: &step.Memo{Scope: r.scope}}
	r.copies[on] = &resultCopy{Input: input}
}

// produce computes o once, in the outermost frame where it does not change. Any operator
// that has not been produced may have another platform afterwards.
func (j *job) produce(ctx context.Context, o *plan.Operator, f *frame) (*result, error) {
	for f.loop != o.Loop {
		f = f.outer
	}
	if r := f.results[o]; r != nil {
		return r, nil
	}
	channel, err := j.compute(ctx, o, f)
	if err != nil {
		return nil, j.meters[o.Index].Blame(err)
	}
	if f.results == nil {
		f.results = map[*plan.Operator]*result{}
	}
	j.timeline.note(activity{operator: j.meters[o.Index]})
	r := &result{scope: f.scope, holder: j.view.Platform(o), copies: map[string]*resultCopy{}}
	r.add(j.view.Platform(o), channel)
	f.results[o] = r
	if _, err := j.copyOn(ctx, o, r, j.view.Platform(o), false); err != nil {
		return nil, err
	}
	return r, j.review(ctx, o)
}

func (j *job) produceAll(ctx context.Context, operators []*plan.Operator, f *frame) (err error) {
	for i := 0; i < len(operators) && err == nil; i++ {
		_, err = j.produce(ctx, operators[i], f)
	}
	return err
}

// copyOn returns a result on a platform.
// It is kept there if the plan reads it again, or if the caller's read is an extra one.
func (j *job) copyOn(
	ctx context.Context, o *plan.Operator, r *result, on string, extra bool,
) (_ *resultCopy, err error) {
	meter := j.meters[o.Index]
	if r.copies[on] == nil {
		from, err := j.copyOn(ctx, o, r, r.holder, false)
		if err != nil {
			return nil, err
		}
		channel, err := j.move(ctx, r.scope, from.Channel, r.holder, on, meter)
		if err != nil {
			return nil, meter.Blame(err)
		}
		r.add(on, channel)
		if !from.kept { // the move has used it up
			delete(r.copies, r.holder)
			r.holder = on
		}
	}
	c := r.copies[on]
	if !c.kept && (extra || j.reads[o.Index][on] > 1) {
		c.kept = true
		c.Channel, err = j.engine(on).Keep(ctx, r.scope, c.Channel, meter)
		j.timeline.note(activity{operator: meter})
	}
	return c, meter.Blame(err)
}

// move hands a channel over through the driver.
func (j *job) move(
	ctx context.Context, scope *step.Scope, c platform.Channel, from, to string, meter *step.Meter,
) (platform.Channel, error) {
	if from == to {
		return c, nil
	}
	producing, moving := activity{operator: meter}, activity{meter, to}
	j.timeline.note(moving)
	defer j.timeline.note(moving)
	stream, err := j.engine(from).Export(ctx, scope, c)
	if err != nil {
		return nil, err
	}
	return j.engine(to).Import(ctx, scope, j.timeline.following(stream, producing, moving), meter)
}

// read returns the output of o on the platform that its reader has once o is produced.
func (j *job) read(ctx context.Context, o, reader *plan.Operator, f *frame) (platform.Input, error) {
	r, err := j.produce(ctx, o, f)
	if err != nil {
		return platform.Input{}, err
	}
	c, err := j.copyOn(ctx, o, r, j.view.Platform(reader), false)
	if err != nil {
		return platform.Input{}, err
	}
	return c.Input, nil
}

func (j *job) export(ctx context.Context, o *plan.Operator, f *frame) (step.Stream, error) {
	r, err := j.produce(ctx, o, f)
	if err != nil {
		return step.Stream{}, err
	}
	c, err := j.copyOn(ctx, o, r, r.holder, false)
	if err != nil {
		return step.Stream{}, err
	}
	stream, err := j.engine(r.holder).Export(ctx, f.scope, c.Channel)
	return j.timeline.following(stream, activity{operator: j.meters[o.Index]}), err
}

func (j *job) compute(ctx context.Context, o *plan.Operator, f *frame) (channel platform.Channel, err error) {
	switch op := o.Op.(type) {
	case plan.LoopState:
		channel = f.state
	case plan.Loop:
		channel, err = j.runLoop(ctx, o, op, f)
	case plan.Cache, plan.Cached:
		channel, err = j.cache(ctx, o, f)
	default:
		return j.apply(ctx, o, f)
	}
	if err != nil {
		return nil, err
	}
	return j.engine(j.view.Platform(o)).Count(channel, j.meters[o.Index]), nil
}

// apply gives an operator to its engine. All its inputs are produced before any is read, since producing one may
// move the operator.
func (j *job) apply(ctx context.Context, o *plan.Operator, f *frame) (platform.Channel, error) {
	if err := j.pilotChain(ctx, o); err != nil {
		return nil, err
	}
	if err := j.produceAll(ctx, o.Inputs, f); err != nil {
		return nil, err
	}
	engine, meter := j.engine(j.view.Platform(o)), j.meters[o.Index]
	pilot := j.pilots[o]
	j.timeline.note(activity{operator: meter})
	defer j.timeline.note(activity{operator: meter})
	call := platform.Call{Operator: o, View: j.view, Op: pilot.opOf(o), Scope: f.scope, Meter: meter, Turn: f.turn}
	call.Inputs = make([]platform.Input, len(o.Inputs))
	for i, input := range o.Inputs {
		var err error
		if rest := pilot.restFor(o); i == 0 && rest != nil {
			call.Inputs[i].Channel, err = engine.Import(ctx, f.scope, *rest, j.meters[input.Index])
		} else {
			call.Inputs[i], err = j.read(ctx, input, o, f)
		}
		if err != nil {
			return nil, err
		}
		call.Inputs[i].Repeats = o.Repeats(i)
	}
	if staged, isSink := j.staged[o]; isSink {
		// A sink's rows are those that it is given.
		call.Op = staged
		call.Inputs[0].Channel = engine.Count(call.Inputs[0].Channel, meter)
		return engine.Apply(ctx, call)
	}
	channel, err := engine.Apply(ctx, call)
	if err != nil {
		return nil, err
	}
	return j.afterPilot(ctx, o, engine.Count(channel, meter))
}
