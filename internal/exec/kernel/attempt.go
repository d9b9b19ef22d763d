package kernel

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A RetryPolicy is the root package's.
type RetryPolicy struct {
	Attempts      int
	Wait, MaxWait time.Duration
	If            func(error) bool
}

// allowsAnother reports whether an element gets a further attempt, after so many have failed.
func (p RetryPolicy) allowsAnother(failed int, err error) bool {
	return failed < p.Attempts && (p.If == nil || p.If(err))
}

// pause is the exponential back-off after so many failed attempts. Up to half of it is taken off at random, so that
// tasks which failed together do not all come back together.
func (p RetryPolicy) pause(failed int) time.Duration {
	const defaultWait, defaultMaxWait = 100 * time.Millisecond, 30 * time.Second
	wait := cmp.Or(p.Wait, defaultWait)
	longest := cmp.Or(p.MaxWait, max(defaultMaxWait, wait))
	for range failed - 1 {
		if wait > longest/2 {
			wait = longest
			break
		}
		wait *= 2
	}
	wait = min(wait, longest)
	return wait - rand.N(wait/2+1)
}

// The warnings, for Meter.Count, of an operator whose function failed on some elements.
const (
	RetriedWarning = "calls that failed and were made again: %d"
	CaughtWarning  = "elements that failed and were caught: %d"
)

// A Retriable is an op whose function can be called again for an element on which it fails.
type Retriable interface {
	WithRetries(policy RetryPolicy) plan.Op
}

// A Catchable is an op from T to U whose function's errors can become elements.
type Catchable[T, U any] interface {
	Catching() Catch[T, U]
}

// Attempt applies a function that may fail to each element, as often as its policy allows.
type Attempt[T, U any] struct {
	// Kind is the API call that gave the function.
	Kind string
	// One of these is set.
	F            func(T) (U, error)
	FWithContext func(context.Context, T) (U, error)

	Policy RetryPolicy
}

// WithRetries implements Retriable.
func (m TryMap[T, U]) WithRetries(policy RetryPolicy) plan.Op {
	return Attempt[T, U]{Kind: m.Profile().Kind, F: m.F, Policy: policy}
}

// Catching implements Catchable.
func (m TryMap[T, U]) Catching() Catch[T, U] {
	return Attempt[T, U]{Kind: m.Profile().Kind, F: m.F}.Catching()
}

// WithRetries implements Retriable.
func (a Attempt[T, U]) WithRetries(policy RetryPolicy) plan.Op {
	a.Policy = policy
	return a
}

// Catching implements Catchable.
func (a Attempt[T, U]) Catching() Catch[T, U] { return Catch[T, U]{a} }

// Profile implements plan.Op.
func (a Attempt[T, U]) Profile() plan.Profile {
	return plan.Profile{Kind: a.Kind, Work: functionWork, Flow: plan.Calls, Elementwise: true}
}

// Lower implements step.Operator.
func (a Attempt[T, U]) Lower(b *step.Builder, args []step.Arg) *step.Step {
	return lowerPipe(b, args, a)
}

// Run implements step.Kernel.
func (a Attempt[T, U]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	ctx, counters := step.WithCollector(t.Context)
	defer counters.MoveTo(t.Meter)
	return eachRow(t, in[0], emit, func(row T, out *batcher[U]) error {
		result, attempts, err := a.call(ctx, t.Meter, counters, row)
		if err != nil && attempts > 1 {
			return fmt.Errorf("after %d attempts: %w", attempts, err)
		}
		if err != nil {
			return err
		}
		return out.add(result, emit)
	})
}

// call returns what the last attempt at an element gave. Only that attempt adds to the counters.
func (a Attempt[T, U]) call(
	ctx context.Context, meter *step.Meter, counters *step.Collector, row T,
) (result U, attempts int, err error) {
	if a.Policy.Attempts > 1 {
		counters.MoveTo(meter) // so that Discard spares those of earlier elements
	}
	for attempts = 1; ; attempts++ {
		if a.F != nil {
			result, err = a.F(row)
		} else {
			result, err = a.FWithContext(ctx, row)
		}
		if err == nil || !a.Policy.allowsAnother(attempts, err) {
			return result, attempts, err
		}
		counters.Discard()
		select {
		case <-ctx.Done():
			return result, attempts, ctx.Err()
		case <-time.After(a.Policy.pause(attempts)):
			meter.Count(RetriedWarning, 1)
		}
	}
}

// Catch is an Attempt that gives the Outcome for each element, where that would fail the job.
type Catch[T, U any] struct{ Attempt Attempt[T, U] }

// An Outcome is a function's result, or else its failure.
type Outcome[T, U any] struct {
	Result  U
	Failure *Failure[T]
}

// A Failure is the root package's.
type Failure[T any] struct {
	Element  T
	Error    string
	Attempts int
}

// Profile implements plan.Op.
func (c Catch[T, U]) Profile() plan.Profile { return c.Attempt.Profile() }

// Lower implements step.Operator.
func (c Catch[T, U]) Lower(b *step.Builder, args []step.Arg) *step.Step { return lowerPipe(b, args, c) }

// Run implements step.Kernel.
func (c Catch[T, U]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	ctx, counters := step.WithCollector(t.Context)
	defer counters.MoveTo(t.Meter)
	return eachRow(t, in[0], emit, func(row T, out *batcher[Outcome[T, U]]) error {
		result, attempts, err := c.Attempt.call(ctx, t.Meter, counters, row)
		if err == nil {
			return out.add(Outcome[T, U]{Result: result}, emit)
		}
		if ctx.Err() != nil {
			return ctx.Err() // the job is ending, which is no fault of the element
		}
		t.Meter.Count(CaughtWarning, 1)
		return out.add(Outcome[T, U]{Failure: &Failure[T]{row, err.Error(), attempts}}, emit)
	})
}

// Results takes the results from the outcomes of a Catch.
type Results[T, U any] struct{}

// Profile implements plan.Op.
func (Results[T, U]) Profile() plan.Profile {
	return plan.Profile{
		Kind: "Results", ByElement: true, Rows: plan.Scaled(0.5, 1, 0.9), Work: functionWork, Follows: true,
	}
}

// Lower implements step.Operator.
func (r Results[T, U]) Lower(b *step.Builder, args []step.Arg) *step.Step {
	return lowerPipe(b, args, r)
}

// Run implements step.Kernel.
func (Results[T, U]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	return eachRow(t, in[0], emit, func(outcome Outcome[T, U], out *batcher[U]) error {
		if outcome.Failure != nil {
			return nil
		}
		return out.add(outcome.Result, emit)
	})
}

// FailureShape is that of the root package's Failure.
type FailureShape[T any] interface {
	~struct {
		Element  T
		Error    string
		Attempts int
	}
}

// Failures takes the failures from the outcomes of a Catch.
type Failures[T, U any, R FailureShape[T]] struct{}

// Profile implements plan.Op.
func (Failures[T, U, R]) Profile() plan.Profile {
	return plan.Profile{
		Kind: "Failures", ByElement: true, Rows: plan.Scaled(0, 0.5, 0.9), Work: functionWork, Follows: true,
	}
}

// Lower implements step.Operator.
func (f Failures[T, U, R]) Lower(b *step.Builder, args []step.Arg) *step.Step {
	return lowerPipe(b, args, f)
}

// Run implements step.Kernel.
func (Failures[T, U, R]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	return eachRow(t, in[0], emit, func(outcome Outcome[T, U], out *batcher[R]) error {
		if outcome.Failure == nil {
			return nil
		}
		return out.add(R(*outcome.Failure), emit)
	})
}
