package step

import (
	"context"
	"slices"
)

// Local schedules steps on the goroutines of this process.
type Local struct{ *Process }

const (
	// With this many buckets a table of millions of keys is merged in the cache,
	// and routing still writes to few enough places to be fast.
	localBuckets = 256
	// Several tasks per worker even out their differences.
	tasksPerWorker = 4
)

// Shape implements Scheduler.
func (l Local) Shape() Shape {
	// A table takes a few times the bytes of its rows, and must leave room for others.
	const budgetPart = 16
	return Shape{
		Workers: l.Workers, Buckets: max(localBuckets, tasksPerWorker*l.Workers),
		BatchSize: l.BatchSize, SplitBytes: l.SplitBytes, BroadcastBytes: l.Budget.Free() / budgetPart,
		SharesMemory: true, SharesFiles: true, Driver: l.Process,
	}
}

func held(store *Store, s *Step, scope *Scope) *Step {
	return &Step{Kind: Held, Type: s.Type, Meter: s.Meter, Data: store, Size: store.total(), Lasts: scope}
}

// Keep implements Scheduler.
func (l Local) Keep(ctx context.Context, scope *Scope, s *Step) (*Step, error) {
	stream := l.LentStream(s)
	store := l.NewStore(s.Type, stream.Partitions, s.Meter)
	scope.Defer(store.Close)
	err := l.Each(ctx, stream, func(ctx context.Context, partition int, in Input) error {
		t := l.NewTask(ctx, s.Meter)
		return t.run(nil, func(Emit) error { return store.FillBucket(ctx, partition, t.watch(in)) })
	})
	if err != nil {
		return nil, err
	}
	store.Seal()
	store.recut(max(tasksPerWorker*l.Workers, int(store.total().Bytes/max(l.SplitBytes, 1<<20))))
	return held(store, s, scope).With(func(kept *Step) { kept.Ordered = s.Ordered }), nil
}

// Exchange implements Scheduler. The router runs once per worker, over all the
// partitions that the worker takes, which lets it combine across them.
func (l Local) Exchange(ctx context.Context, scope *Scope, router *Step) (*Step, error) {
	input := router.Inputs[0]
	store := l.NewStore(router.Type, router.Buckets, router.Meter)
	scope.Defer(store.Close)
	err := l.Parallel(ctx, input.Partitions(), func(ctx context.Context, next func() (int, bool)) error {
		t, read := l.pipeTask(ctx, router), l.openFor(ctx, input, router.Kernel)
		partition, ok := next()
		t.Partition = partition
		in := t.watch(func(emit Emit) error {
			for ; ok; partition, ok = next() {
				if err := read(partition, emit); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
		return t.run(nil, func(Emit) error {
			return store.Fill(ctx, func(emit Emit) error { return router.Kernel.Run(t, []Input{in}, emit) })
		})
	})
	if err != nil {
		return nil, err
	}
	store.Seal()
	return held(store, router, scope), nil
}

// Coalesce implements Scheduler.
func (l Local) Coalesce(exchanged []*Step) []*Step {
	const cacheSizedBytes = 256 << 10
	weigh := func(size Size) int64 { return size.Bytes + size.Rows }
	var total int64
	for _, s := range exchanged {
		total += weigh(*s.Size)
	}
	target := min(total/int64(tasksPerWorker*l.Workers)+1, cacheSizedBytes, l.Budget.Share()/8+1)
	var ends []int
	var weight int64
	for partition, n := 0, exchanged[0].Partitions(); partition < n; partition++ {
		for _, s := range exchanged {
			weight += weigh(s.Data.(*Store).Size(partition))
		}
		if weight >= target || partition == n-1 && weight > 0 {
			ends, weight = append(ends, partition+1), 0
		}
	}
	coalesced := slices.Clone(exchanged)
	for i, s := range exchanged {
		coalesced[i] = s.With(func(s *Step) { s.Data = s.Data.(*Store).regroup(ends) })
	}
	return coalesced
}

// Broadcast implements Scheduler.
func (l Local) Broadcast(ctx context.Context, scope *Scope, s *Step, build SideBuilder, meter *Meter) (*Side, error) {
	side := new(Side)
	all := l.Gathered(ctx, l.Stream(s))
	if _, borrows := build.(Borrower); borrows && s.Kind == Held {
		// Reading is no work, so other workers would only add a copy.
		alone := *l.Process
		alone.Workers = 1
		all = alone.Gathered(ctx, l.LentStream(s))
	}
	return side, l.Consume(ctx, meter, all, func(t *Task, in Input) (err error) {
		side.Value, err = build.Build(t, scope, in)
		return err
	})
}

// Open implements Scheduler.
func (l Local) Open(_ context.Context, _ *Scope, s *Step) (Stream, error) { return l.Stream(s), nil }

// Import implements Scheduler.
func (Local) Import(_ context.Context, _ *Scope, s Stream, meter *Meter) (*Step, error) {
	return FeedOf(s, meter), nil
}
