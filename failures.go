package dalang

import (
	"reflect"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/plan"
)

// A RetryPolicy says how often, and when, a function is called again for an element on which it has failed.
type RetryPolicy struct {
	// Attempts is the most calls for one element, with the first.
	Attempts int
	// Wait is the pause after the first failure, by default 100 ms. Each further one is twice as long, up to
	// MaxWait, by default 30 s. Up to half of each pause is taken off at random.
	Wait, MaxWait time.Duration
	// If, unless it is nil, chooses the errors that are worth another attempt.
	If func(error) bool
}

// A Failure is an element on which a function has failed.
type Failure[T any] struct {
	Element T
	// Error is the message of the last attempt.
	Error    string
	Attempts int
}

// Retry follows TryMap or MapContext, and has its function called again when it returns an error.
// The task waits in between. A panic is not retried.
func (d Data[T]) Retry(policy RetryPolicy) Data[T] {
	op, isRetriable := d.op().(kernel.Retriable)
	c := called("Retry").
		need(isRetriable, "it must follow TryMap or MapContext").
		need(policy.Attempts >= 1, "Attempts is %d, but must be at least 1", policy.Attempts).
		need(policy.Wait >= 0 && policy.MaxWait >= 0, "Wait and MaxWait must not be negative")
	checked := c.after(d.session, d.ref)
	if checked.err() != nil {
		return Data[T]{checked}
	}
	return Data[T]{d.replaced(op.WithRetries(kernel.RetryPolicy(policy)), codec.Of[T]())}
}

// Catch follows TryMap or MapContext, and any Retry or hint for it. An element for which the
// function returns an error then goes to failures, and does not fail the job. A panic still does.
// In is the type that the function takes:
//
//	numbers, failures := lines.TryMap(strconv.Atoi).Catch[string]()
//
// Give both results to one Session.Run, so that the function runs once.
func (d Data[T]) Catch[In any]() (results Data[T], failures Data[Failure[In]]) {
	_, mayFail := d.op().(kernel.Retriable)
	op, takesIn := d.op().(kernel.Catchable[In, T])
	c := called("Catch").
		need(mayFail, "it must follow TryMap or MapContext").
		need(takesIn, "the function does not take %v", reflect.TypeFor[In]())
	outcomes := c.after(d.session, d.ref)
	if outcomes.err() == nil {
		outcomes = d.replaced(op.Catching(), codec.Of[kernel.Outcome[In, T]]())
	}
	results = c.makes[T](kernel.Results[In, T]{}, outcomes)
	failures = c.makes[Failure[In]](kernel.Failures[In, T, Failure[In]]{}, outcomes)
	return results, failures
}

// op is nil after a mistake.
func (r ref) op() plan.Op {
	if r.node() == nil {
		return nil
	}
	return r.node().Op
}

// replaced returns a new operator that has the inputs, the line and the hints of r's.
func (r ref) replaced(op plan.Op, output codec.Type) ref {
	node := plan.NewNode(op, output, r.node().Site, r.node().Inputs...)
	node.Hints = r.node().Hints
	return r.at(node)
}
