package step

import (
	"context"
	"errors"
	"sync"

	"github.com/dalang/dalang/internal/data/codec"
)

// A RowError is that of one row of a source. Where the rows have an order, Gather gives all the earlier ones first.
// So it fails no consumer that stops before that row, as a LIMIT may, however far other workers have read ahead.
type RowError struct{ Err error }

func (e RowError) Error() string { return e.Err.Error() }
func (e RowError) Unwrap() error { return e.Err }

// Gather reads the partitions of a stream in parallel and hands their batches
// to emit on the calling goroutine, in order if the stream has one. Readers
// wait for a slow emit, and have all ended when Gather returns.
func (p *Process) Gather(parent context.Context, s Stream, emit Emit) error {
	ctx, stop := WithStop(parent)
	defer stop(nil)
	if s.Partitions <= 1 || p.Workers == 1 {
		read := s.Open(ctx)
		for partition := range s.Partitions {
			if err := read(partition, emit); err != nil {
				return err
			}
		}
		return nil
	}

	const aheadPerWorker = 8 << 20
	part, leave := p.Budget.JoinQueues()
	defer leave()
	q := &gatherQueue{
		stream: s, window: 2 * p.Workers, lanes: map[int]*lane{}, last: s.Partitions,
		room: func() int64 { return min(aheadPerWorker*int64(p.Workers), part()) },
	}
	q.changed.L = &q.mu
	var readers sync.WaitGroup
	readers.Go(func() { q.finish(p.Each(ctx, s, q.fill)) })
	defer readers.Wait()
	defer stop(nil)
	for {
		batch, err := q.take()
		if batch == nil {
			return err
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
}

// A gatherQueue has a lane for each partition, or one for all if order does not matter.
type gatherQueue struct {
	stream Stream
	window int          // how many partitions readers may run ahead
	room   func() int64 // and how many bytes

	mu       sync.Mutex
	changed  sync.Cond
	lanes    map[int]*lane
	head     int // the lane being consumed
	last     int // that of the first RowError, past which no partition is worth starting
	bytes    int64
	finished bool
	err      error
}

type lane struct {
	batches  []queued
	complete bool
	// err is a RowError that follows the batches.
	err error
}

type queued struct {
	batch codec.Batch
	bytes int64
}

func (q *gatherQueue) lane(i int) *lane {
	if q.lanes[i] == nil {
		q.lanes[i] = new(lane)
	}
	return q.lanes[i]
}

// update waits until ready, applies change and wakes the others.
func (q *gatherQueue) update(ctx context.Context, ready func() bool, change func()) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !ready() {
		if err := ctx.Err(); err != nil {
			return err
		}
		q.changed.Wait()
	}
	change()
	q.changed.Broadcast()
	return nil
}

func always() bool { return true }

func (q *gatherQueue) fill(ctx context.Context, partition int, in Input) error {
	defer context.AfterFunc(ctx, func() { _ = q.update(ctx, always, func() {}) })()
	if !q.stream.Ordered {
		partition = 0
	}
	var own *lane
	err := q.update(ctx, func() bool { return partition < q.head+q.window }, func() {
		if partition <= q.last {
			own = q.lane(partition)
		}
	})
	if err != nil || own == nil {
		return err
	}
	// The head may always add to an empty lane, or later lanes could block it for good.
	hasRoom := func() bool { return q.bytes < q.room() || partition == q.head && len(own.batches) == 0 }
	err = in(func(b codec.Batch) error {
		batch, bytes := q.stream.Type.Retain(b)
		return q.update(ctx, hasRoom, func() {
			own.batches = append(own.batches, queued{batch, int64(bytes)})
			q.bytes += int64(bytes)
		})
	})
	if _, isOfRow := errors.AsType[RowError](err); isOfRow && q.stream.Ordered {
		return q.update(ctx, always, func() { own.err, q.last = err, min(q.last, partition) })
	}
	if err != nil {
		return err
	}
	return q.update(ctx, always, func() { own.complete = q.stream.Ordered })
}

func (q *gatherQueue) finish(err error) {
	_ = q.update(context.Background(), always, func() { q.finished, q.err = true, err })
}

// take returns the next batch, or nil at the end.
func (q *gatherQueue) take() (codec.Batch, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.err == nil {
		switch head := q.lane(q.head); {
		case len(head.batches) > 0:
			next := head.batches[0]
			head.batches[0], head.batches = queued{}, head.batches[1:]
			q.bytes -= next.bytes
			q.changed.Broadcast()
			return next.batch, nil
		case head.err != nil:
			return nil, head.err
		case head.complete:
			delete(q.lanes, q.head)
			q.head++
			q.changed.Broadcast()
		case q.finished:
			return nil, nil
		default:
			q.changed.Wait()
		}
	}
	return nil, q.err
}
