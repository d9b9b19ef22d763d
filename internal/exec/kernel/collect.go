package kernel

import (
	"context"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// pass is the part of a sink that runs on its platform when the driver does all the work.
type pass struct{}

func (pass) Profile() plan.Profile                             { return plan.Profile{} }
func (pass) Lower(_ *step.Builder, args []step.Arg) *step.Step { return args[0].Step }

// inDriver is what the deliveries that stage nothing have in common.
type inDriver struct{}

func (inDriver) Target() string { return "" }
func (inDriver) Close()         {}

// Collect stores the elements in *Into when the job succeeds.
type Collect[T any] struct{ Into *[]T }

// Profile implements plan.Op.
func (Collect[T]) Profile() plan.Profile {
	return plan.Profile{Kind: "Collect", InDriver: true, Follows: true}
}

// Stage implements step.Sink.
func (c Collect[T]) Stage(context.Context, *step.Job) (plan.Op, step.Delivery, error) {
	return pass{}, &collection[T]{into: c.Into}, nil
}

type collection[T any] struct {
	inDriver
	into *[]T
	all  []T
}

// Receive fills the result in place if it knows where each partition goes, and otherwise copies twice.
func (c *collection[T]) Receive(ctx context.Context, p *step.Process, _ *step.Meter, s step.Stream) error {
	if s.Rows == nil {
		var err error
		s, err = hold[T](ctx, p, s)
		if err != nil {
			return err
		}
		return c.fill(ctx, p, s, func() func([]T) { return func([]T) {} })
	}
	return c.fill(ctx, p, s, newDetacher[T])
}

func (c *collection[T]) fill(ctx context.Context, p *step.Process, s step.Stream, newDetach func() func([]T)) error {
	starts := runningTotals(s.Rows)
	total := int(starts[len(s.Rows)])
	c.all = make([]T, total)
	return p.Each(ctx, s, func(_ context.Context, partition int, in step.Input) error {
		free, detach := c.all[starts[partition]:starts[partition+1]], newDetach()
		return batches(in, func(rows []T) error {
			detach(free[:copy(free, rows)])
			free = free[len(rows):]
			return nil
		})
	})
}

// hold reads a stream into memory, and returns it as one whose sizes are known.
func hold[T any](ctx context.Context, p *step.Process, s step.Stream) (step.Stream, error) {
	partitions := make([][][]T, s.Partitions)
	read := func(partition int, emit step.Emit) (err error) {
		for i := 0; i < len(partitions[partition]) && err == nil; i++ {
			err = emit(partitions[partition][i])
		}
		return err
	}
	held := step.Stream{
		Partitions: s.Partitions,
		Rows:       make([]int64, s.Partitions),
		Open:       func(context.Context) step.Reader { return read },
	}
	return held, p.Each(ctx, s, func(_ context.Context, partition int, in step.Input) error {
		detach := newDetacher[T]()
		return batches(in, func(rows []T) error {
			rows = slices.Clone(rows)
			detach(rows)
			partitions[partition] = append(partitions[partition], rows)
			held.Rows[partition] += int64(len(rows))
			return nil
		})
	})
}

func (c *collection[T]) Commit(context.Context) error {
	*c.into = c.all
	return nil
}

// ForEach calls F with each element, on the goroutine that runs the job.
type ForEach[T any] struct {
	inDriver
	F   func(T) error
	job *step.Job // set by Stage
}

// Profile implements plan.Op.
func (ForEach[T]) Profile() plan.Profile {
	return plan.Profile{Kind: "ForEach", InDriver: true, Follows: true, ProgramPulls: true}
}

// Stage implements step.Sink.
func (f ForEach[T]) Stage(_ context.Context, job *step.Job) (plan.Op, step.Delivery, error) {
	f.job = job
	return pass{}, f, nil
}

// Receive implements step.Delivery.
func (f ForEach[T]) Receive(ctx context.Context, p *step.Process, meter *step.Meter, s step.Stream) error {
	return p.Consume(ctx, meter, p.Gathered(ctx, s), func(t *step.Task, in step.Input) error {
		return batches(in, func(rows []T) error {
			if err := f.job.MakeIrrevocable(); err != nil {
				return err
			}
			for _, row := range rows {
				if err := t.Context.Err(); err != nil {
					return err
				}
				if err := f.F(row); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// Commit implements step.Delivery.
func (ForEach[T]) Commit(context.Context) error { return nil }

// All hands the elements to Take, a batch at a time, for as long as it asks for more.
type All[T any] struct {
	inDriver
	Take func(rows []T) (more bool, err error)
	job  *step.Job // set by Stage
}

// Profile implements plan.Op.
func (All[T]) Profile() plan.Profile {
	return plan.Profile{Kind: "All", InDriver: true, Follows: true, ProgramPulls: true}
}

// Stage implements step.Sink.
func (a All[T]) Stage(_ context.Context, job *step.Job) (plan.Op, step.Delivery, error) {
	a.job = job
	return pass{}, a, nil
}

// Receive implements step.Delivery.
func (a All[T]) Receive(ctx context.Context, p *step.Process, meter *step.Meter, s step.Stream) error {
	return p.Consume(ctx, meter, p.Gathered(ctx, s), func(_ *step.Task, in step.Input) error {
		return in.While(func(b codec.Batch) (bool, error) {
			if err := a.job.MakeIrrevocable(); err != nil {
				return false, err
			}
			more, err := a.Take(b.([]T))
			if !more {
				meter.Unread.Add(1) // so that no bookmark moves past the rest
			}
			return more, err
		})
	})
}

// Commit implements step.Delivery.
func (All[T]) Commit(context.Context) error { return nil }
