package dalang

import (
	"math"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/plan"
)

// hint returns the same operator with changed hints.
func (c call) hint(of ref, change func(*plan.Hints)) ref {
	hinted := c.after(of.session, of)
	if hinted.err() == nil {
		node := *of.node()
		change(&node.Hints)
		hinted = hinted.at(&node)
	}
	return hinted
}

func (c call) confidence(confidence float64) call {
	return c.need(0 <= confidence && confidence <= 1, "the confidence is %v, but must be from 0 to 1", confidence)
}

// Named names the operator that produced d, in reports and errors.
func (d Data[T]) Named(name string) Data[T] {
	return Data[T]{called("Named").hint(d.ref, func(h *plan.Hints) { h.Name = name })}
}

// Selectivity hints that the operator which produced d gives between low and
// high elements for each element of its first input. Hints never change a result.
func (d Data[T]) Selectivity(low, high, confidence float64) Data[T] {
	valid := 0 <= low && low <= high && !math.IsInf(high, 1)
	c := called("Selectivity").confidence(confidence).
		need(valid, "the bounds are %v and %v, but must be finite, in order and not negative", low, high)
	return Data[T]{c.hint(d.ref, func(h *plan.Hints) { h.Rows = plan.Scaled(low, high, confidence) })}
}

// Cardinality hints how many elements the operator that produced d gives, from
// the number in each of its inputs. On a source, the one input is the
// optimizer's own guess. estimate runs while the job is planned.
func (d Data[T]) Cardinality(confidence float64, estimate func(inputs []int64) int64) Data[T] {
	c := called("Cardinality").confidence(confidence).functions(estimate != nil)
	return Data[T]{c.hint(d.ref, func(h *plan.Hints) { h.Rows = plan.Computed(confidence, estimate) })}
}

// Cost hints how long the operator that produced d takes for each element of its input.
func (d Data[T]) Cost(perElement time.Duration) Data[T] {
	c := called("Cost").need(perElement >= 0, "the cost is %v, but must not be negative", perElement)
	return Data[T]{c.hint(d.ref, func(h *plan.Hints) { h.Cost = max(perElement, 1) })}
}

// On pins the operator that produced d to one of the named platforms. On a
// loop it also pins the operators of its body that have no pin of their own.
func (d Data[T]) On(platforms ...string) Data[T] {
	c := called("On").need(len(platforms) > 0, "it names no platform")
	return Data[T]{c.hint(d.ref, func(h *plan.Hints) { h.Platforms = slices.Clone(platforms) })}
}
