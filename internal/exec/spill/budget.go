// Package spill keeps a process within one memory budget. Operators reserve
// working memory from a Budget and park rows in Buffers, whose blocks move to
// disk when the budget runs short.
package spill

import (
	"context"
	"sync"
	"sync/atomic"
)

// gcHeadroom divides the user's budget: Go's collector lets the heap grow to
// twice the live data, so only half of the budget may be live.
const gcHeadroom = 2

// A Budget is shared by all the jobs of a session.
type Budget struct {
	// OnGrowth, if set, is called when Used may have risen.
	OnGrowth func()

	limit   int64
	workers int64
	dir     string

	used    atomic.Int64 // working memory and resident blocks
	working atomic.Int64
	// spilling counts the open buffers that have a file.
	spilling  atomic.Int64
	collector earlyCollector
	// queues counts those that share the memory for reading ahead.
	queues atomic.Int64

	mu      sync.Mutex
	buffers []*Buffer // in a fixed order, so that a task that is run again spills alike
}

// NewBudget returns a budget of so many bytes, shared by so many workers, that spills to dir.
func NewBudget(bytes int64, workers int, dir string) *Budget {
	return &Budget{limit: bytes / gcHeadroom, workers: int64(workers), dir: dir}
}

// Limit is the most live data that the budget allows.
func (b *Budget) Limit() int64 { return b.limit }

// Total is the budget as the user gave it.
func (b *Budget) Total() int64 { return b.limit * gcHeadroom }

// Workers is how many share it.
func (b *Budget) Workers() int64 { return b.workers }

// Used is the live data that is accounted for now.
func (b *Budget) Used() int64 { return b.used.Load() }

// Free is the memory that could be had by spilling every buffer.
func (b *Budget) Free() int64 { return max(b.limit-b.working.Load(), 0) }

// Share is the most working memory that one operator gets on one worker. A
// worker often runs two at once: the end of one exchange and the start of the next.
func (b *Budget) Share() int64 { return b.limit / (2 * b.workers) }

// JoinQueues gives a queue of batches its part of the memory for reading ahead, until it leaves. room returns that
// part, which shrinks as others join, so that many jobs at once take no more for this than one may.
func (b *Budget) JoinQueues() (room func() int64, leave func()) {
	const budgetPart = 8
	b.queues.Add(1)
	room = func() int64 { return b.limit / budgetPart / max(b.queues.Load(), 1) }
	return room, func() { b.queues.Add(-1) }
}

// BlockSize is the block size at which so many open blocks per worker stay a
// small part of the budget.
func (b *Budget) BlockSize(buckets int) int { return b.BlockSizeUpTo(64<<10, buckets) }

// BlockSizeUpTo is BlockSize with another upper bound.
func (b *Budget) BlockSizeUpTo(largest int64, buckets int) int {
	const smallest, budgetPart = 256, 8
	return int(min(max(b.limit/(budgetPart*b.workers*int64(buckets)), smallest), largest))
}

// room is what may be used before blocks go to disk. It leaves some of the limit for what nobody reserves: open
// blocks, pages of files, and batches. Once a buffer has spilled, the few blocks that memory holds save little, so it
// holds fewer.
func (b *Budget) room() int64 {
	const unreservedPerWorker = 32 << 20
	room := b.limit - min(unreservedPerWorker*b.workers, b.limit/2)
	if b.spilling.Load() > 0 {
		return min(room, b.working.Load()+b.limit/4)
	}
	return room
}

// relieve spills the fullest buffers until there is room or nothing is left to spill.
func (b *Budget) relieve(ctx context.Context) error {
	if b.OnGrowth != nil {
		b.OnGrowth()
	}
	if b.spilling.Load() > 0 {
		b.collector.consider(b.limit / 4)
	}
	for b.used.Load() > b.room() {
		var fullest *Buffer
		var most int64
		b.mu.Lock()
		for _, buffer := range b.buffers {
			if resident := buffer.resident.Load(); resident > most {
				fullest, most = buffer, resident
			}
		}
		b.mu.Unlock()
		if fullest == nil {
			return nil
		}
		// Memory that is being written counts as free, so each step is small.
		const largestStep = 32 << 20
		if err := fullest.spill(ctx, min(b.Share()/4+1, largestStep)); err != nil {
			return err
		}
	}
	return nil
}

// A Reservation is working memory: a hash table, or a run being sorted. It
// serves one goroutine.
type Reservation struct {
	budget *Budget
	bytes  int64
}

// Reserve returns an empty reservation. The caller releases it.
func (b *Budget) Reserve() *Reservation { return &Reservation{budget: b} }

// Resize records that the holder now uses so many bytes, and spills buffers to
// make room. It reports false if the holder should shrink.
func (r *Reservation) Resize(ctx context.Context, bytes int64) (fits bool, err error) {
	b := r.budget
	working := r.set(bytes)
	// Whatever others hold, a small part of a share is granted, so that work goes on.
	const guaranteedPart = 8
	fits = bytes <= b.Share()/guaranteedPart || bytes <= b.Share() && working <= b.limit
	return fits, b.relieve(ctx)
}

// Release gives the memory back. The reservation may be used again.
func (r *Reservation) Release() { r.set(0) }

func (r *Reservation) set(bytes int64) (working int64) {
	change := bytes - r.bytes
	r.bytes = bytes
	r.budget.used.Add(change)
	return r.budget.working.Add(change)
}
