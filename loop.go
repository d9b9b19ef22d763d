package dalang

import (
	"context"
	"fmt"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Repeat applies body to d, then to its result, n times in all. body is called
// once, now, to build the plan of a turn. What it uses from outside the loop is
// computed once. Loops nest.
func (d Data[T]) Repeat(n int, body func(Data[T]) Data[T]) Data[T] {
	c := called("Repeat").functions(body != nil).need(n >= 0, "n is %d, but must not be negative", n)
	return Data[T]{c.loop(d.ref, codec.Of[T](), plan.Loop{Turns: n}, func(state ref) []ref {
		return []ref{body(Data[T]{state}).ref}
	})}
}

// RepeatUntil is Repeat that runs until done is true, and at least once. After
// each turn done is called in the caller's process, with the number of turns so
// far and the elements of that turn's probe. expected only guides the optimizer.
func (d Data[T]) RepeatUntil[C any](
	expected int, body func(Data[T]) (next Data[T], probe Data[C]), done func(turns int, probe []C) bool,
) Data[T] {
	until := func(_ context.Context, turns int, batches []codec.Batch) (bool, error) {
		var probe []C
		for _, batch := range batches {
			probe = append(probe, batch.([]C)...)
		}
		return done(turns, probe), nil
	}
	c := called("RepeatUntil").functions(body != nil && done != nil)
	loop := plan.Loop{Turns: max(expected, 1), Until: until, ShowsProbe: true}
	return Data[T]{c.loop(d.ref, codec.Of[T](), loop, func(state ref) []ref {
		next, probe := body(Data[T]{state})
		return []ref{next.ref, probe.ref}
	})}
}

func (c call) loop(first ref, t codec.Type, loop plan.Loop, body func(state ref) []ref) (result ref) {
	state := c.after(first.session, first)
	if state.err() != nil {
		return state
	}
	start, section := plan.BeginLoop(first.node(), t, c.site)
	state = state.at(start)
	defer section.End()
	defer func() {
		if value := recover(); value != nil {
			c.err = fmt.Errorf("in its body: %w", step.NewPanicError(value))
			result = c.after(first.session)
		}
	}()
	return c.node(first.session, loop, t, append([]ref{state}, body(state)...)...)
}
