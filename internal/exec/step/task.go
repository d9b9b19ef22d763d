package step

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/dalang/dalang/internal/exec/spill"
)

// A Process is what all the tasks in one process share.
type Process struct {
	Budget    *spill.Budget
	Workers   int
	BatchSize int
	// SplitBytes is how much of a file one task reads.
	SplitBytes int64
	// OnTurn, if set, is called with an operator's meter whenever control passes to that operator.
	OnTurn func(*Meter)
}

// The defaults of a Process. A batch of small rows stays in the first-level
// cache, and a split is short enough that workers finish together.
const (
	DefaultBatchSize  = 1024
	DefaultSplitBytes = 4 << 20
)

// A Task is one step on one worker. It goes from partition to partition.
type Task struct {
	*Process
	Context   context.Context
	Meter     *Meter
	Partition int
	// Buckets is the number of buckets to route to, before an exchange.
	Buckets int
	// Sides holds the values of the step's sides.
	Sides []any

	stopped *atomic.Bool
	scratch any
}

// NewTask returns a task that stops with ctx, which comes from WithStop.
func (p *Process) NewTask(ctx context.Context, meter *Meter) *Task {
	return &Task{Process: p, Context: ctx, Meter: meter, stopped: ctx.Value(stopKey{}).(*atomic.Bool)}
}

// Stopped is cheap enough to ask before each call of a user's function. Once
// it is true, the context has an error.
func (t *Task) Stopped() bool { return t.stopped.Load() }

// StopFlag is Stopped for the tightest loops, which keep the flag in a register.
func (t *Task) StopFlag() *atomic.Bool { return t.stopped }

// Scratch returns the state that the step keeps between partitions, so as to
// allocate it once per worker.
func Scratch[S any](t *Task, create func() S) S {
	if t.scratch == nil {
		t.scratch = create()
	}
	return t.scratch.(S)
}

type stopKey struct{}

// WithStop is context.WithCancelCause for contexts that tasks run under. The context also holds its cancellation as a
// flag, since Err is too slow to ask for each element.
func WithStop(parent context.Context) (context.Context, context.CancelCauseFunc) {
	stopped := new(atomic.Bool)
	ctx, cancel := context.WithCancelCause(context.WithValue(parent, stopKey{}, stopped))
	detach := context.AfterFunc(ctx, func() { stopped.Store(true) })
	return ctx, func(cause error) {
		detach()
		cancel(cause)
		stopped.Store(true)
	}
}

var errGoexit = errors.New("a function ended its goroutine, as runtime.Goexit and t.Fatal do")

// growStack makes a new goroutine's stack as large as a task usually needs, while it has no frames to copy.
// The runtime would otherwise double it several times from deep within a chain of kernels, and adjust every frame each
// time, which is a sixth of a tiny job's time. The argument keeps the compiler from dropping the array.
//
//go:noinline
func growStack(i int) byte {
	var frame [10 << 10]byte
	return frame[i]
}

// Parallel shares the numbers below n among workers, which take them in order
// by calling next. The first error stops the others, and is returned once all have ended.
func (p *Process) Parallel(
	parent context.Context, n int, work func(ctx context.Context, next func() (int, bool)) error,
) error {
	ctx, stop := WithStop(parent)
	defer stop(nil)
	var taken atomic.Int64
	next := func() (int, bool) {
		i := int(taken.Add(1)) - 1
		return i, i < n && ctx.Err() == nil
	}
	var workers sync.WaitGroup
	for range min(p.Workers, n) {
		workers.Go(func() {
			growStack(0)
			err := errGoexit
			defer func() {
				if value := recover(); value != nil {
					err = NewPanicError(value)
				}
				if err != nil {
					stop(err)
				}
			}()
			err = work(ctx, next)
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

// Each reads every partition of a stream, in parallel. consume is called with
// each partition's number and input.
func (p *Process) Each(
	ctx context.Context, s Stream, consume func(ctx context.Context, partition int, in Input) error,
) error {
	return p.Parallel(ctx, s.Partitions, func(ctx context.Context, next func() (int, bool)) error {
		read := s.Open(ctx)
		for partition, ok := next(); ok; partition, ok = next() {
			if err := consume(ctx, partition, func(emit Emit) error { return read(partition, emit) }); err != nil {
				return err
			}
		}
		return nil
	})
}
