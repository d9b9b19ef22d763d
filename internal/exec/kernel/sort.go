package kernel

import (
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Sort orders the elements: it samples them for splitters, exchanges them by
// range, and sorts each range. This is a sample sort: the splitters cut the
// order into ranges of about equal size, so the sorted ranges, one after
// another, are the whole in order.
type Sort[T any] struct {
	Order Order[T]
	// Wanted, if positive, says that only so many of the first elements will be read.
	Wanted int
}

// A Sorter is a Sort of any type.
type Sorter interface {
	plan.Op
	// Top returns a sort that is right only in its first n elements.
	Top(n int) plan.Op
}

// Top implements Sorter.
func (s Sort[T]) Top(n int) plan.Op { return Sort[T]{s.Order, max(n, 1)} }

// Profile implements plan.Op.
func (s Sort[T]) Profile() plan.Profile {
	p := plan.Profile{Kind: s.Order.kind(), Selects: true, Sorts: true}
	if s.Wanted > 0 {
		p.Rows, p.Work = plan.Capped(s.Wanted), functionWork
	} else {
		p.Exchanged, p.Work = 1, sortWork
	}
	return p
}

// Lower implements step.Operator.
func (s Sort[T]) Lower(b *step.Builder, args []step.Arg) *step.Step {
	const samplesPerRange, rowsPerRange = 16, 2048
	in := args[0].Step
	if s.Wanted > 0 {
		in = b.Pipe(in, pruner[T](s), b.Type)
	}
	kept, last := b.Keep(in)
	rows, rowBytes := args[0].Estimate.High, args[0].Estimate.RowBytes
	if kept.Size != nil {
		rows, rowBytes = float64(kept.Size.Rows), float64(kept.Size.Bytes/max(kept.Size.Rows, 1))
	} else if s.Wanted > 0 {
		rows = min(rows, float64(s.Wanted)*float64(kept.Partitions()))
	}
	affordableSamples := float64(b.BroadcastBytes) / (rowBytes + 1)
	// Few ranges need more samples each to come out even.
	const fewestSamples = 1024
	ranges := int(min(float64(b.Buckets), rows/rowsPerRange, affordableSamples/samplesPerRange))
	var sorted *step.Step
	if ranges < 2 {
		sorted = b.Pipe(b.Gather(last), s, b.Type)
	} else {
		draw := sampler[T]{wanted: max(int64(ranges*samplesPerRange), int64(min(fewestSamples, affordableSamples)))}
		var sides []*step.Side
		if kept.Size != nil {
			draw.rows = kept.Size.Rows
		} else {
			sides = append(sides, broadcastStarts(b, kept))
		}
		samples := b.Pipe(kept, draw, b.Type, sides...)
		samples.Ordered = true // every process must find the same splitters
		splitters := b.Broadcast(samples, splitterBuilder[T]{s.Order, ranges})
		sorted = b.Merge(s, step.Drained(b.Exchange(last, rangeRouter[T]{s.Order}, b.Type, ranges, splitters)))
	}
	sorted.Ordered, sorted.KeepsCount = true, true
	return sorted
}

// Run implements step.Kernel.
func (s Sort[T]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	return step.Scratch(t, func() *sorter[T] { return newSorter(t, s.Order) }).sort(in[0], emit)
}

// A sampler emits about so many of all the rows, at uneven steps so that
// periodic data cannot fool it. If their number is not known yet, a side gives it.
type sampler[T any] struct{ wanted, rows int64 }

func (s sampler[T]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	if len(t.Sides) > 0 {
		_, s.rows = Positions(t)
	}
	gap, random := max(s.rows/s.wanted, 1), uint64(t.Partition)<<32
	skip := func() int64 {
		random += golden
		return int64(mix(random) % uint64(2*gap))
	}
	owner := codec.NewOwner[T]()
	var samples []T
	next := skip() / 2
	err := batches(in[0], func(rows []T) error {
		known := len(samples)
		for ; next < int64(len(rows)); next += 1 + skip() {
			samples = append(samples, rows[next])
		}
		next -= int64(len(rows))
		_, err := owner.Own(samples[known:])
		return err
	})
	if err != nil {
		return err
	}
	return emitAll(samples, t.BatchSize, emit)
}

type splitterBuilder[T any] struct {
	order  Order[T]
	ranges int
}

func (b splitterBuilder[T]) Build(t *step.Task, _ *step.Scope, in step.Input) (any, error) {
	samples, err := readAll[T](in, nil)
	if err != nil {
		return nil, err
	}
	ranked, err := b.order.newRanker(t)(samples)
	var splitters []T
	for i := 1; i < b.ranges && len(ranked) > 0; i++ {
		splitters = append(splitters, samples[ranked[i*len(ranked)/b.ranges].row])
	}
	return splitters, err
}

type rangeRouter[T any] struct{ order Order[T] }

func (r rangeRouter[T]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	locate := r.order.newLocator(t, t.Sides[0].([]T))
	var buckets []int32
	return batches(in[0], func(rows []T) error {
		buckets = resized(buckets, len(rows))
		if err := locate(rows, buckets); err != nil {
			return err
		}
		return emit(codec.Routed{Rows: rows, Buckets: buckets})
	})
}

// A sorter sorts in memory what fits, and otherwise does an external merge sort:
// each time memory fills it spills a sorted run, and at the end it merges the runs.
type sorter[T any] struct {
	task     *step.Task
	order    Order[T]
	rank     func([]T) ([]rankedRow, error)
	pile     *pile[T]
	reserved *spill.Reservation
	batch    []T
}

func newSorter[T any](t *step.Task, order Order[T]) *sorter[T] {
	return &sorter[T]{task: t, order: order, rank: order.newRanker(t), pile: newPile[T](), reserved: t.Budget.Reserve()}
}

func (s *sorter[T]) add(rows []T) (fits bool, err error) {
	const rankBytes = 48 // a row's key, and its place in two arrays
	s.pile.add(rows)
	fits, err = s.reserved.Resize(s.task.Context, s.pile.bytes+rankBytes*int64(len(s.pile.rows)))
	return fits && len(s.pile.rows) < maxRows, err
}

func (s *sorter[T]) reset() {
	s.pile.reset()
	s.reserved.Release()
}

// drain emits the pile in order, and empties it.
func (s *sorter[T]) drain(emit step.Emit) error {
	defer s.reset()
	rows := s.pile.rows
	ranked, err := s.rank(rows)
	for len(ranked) > 0 && err == nil {
		s.batch = resized(s.batch, min(len(ranked), s.task.BatchSize))
		for i := range s.batch {
			s.batch[i] = rows[ranked[i].row]
		}
		ranked, err = ranked[len(s.batch):], emit(s.batch)
	}
	return err
}

func (s *sorter[T]) sort(in step.Input, emit step.Emit) error {
	defer s.reset()
	runs := sortedRuns[T]{task: s.task, compare: s.order.compareFunc()}
	defer runs.close()
	err := batches(in, func(rows []T) error {
		if fits, err := s.add(rows); err != nil || fits {
			return err
		}
		return runs.add(s.drain, 0)
	})
	if err != nil {
		return err
	}
	if len(runs.levels) == 0 {
		return s.drain(emit)
	}
	if err := runs.add(s.drain, 0); err != nil {
		return err
	}
	return runs.merge(0, len(runs.levels), emit)
}

// A pruner drops the rows of a partition that cannot be among the first Wanted.
// If those do not fit in memory it passes them on, and the sort does the rest.
type pruner[T any] Sort[T]

func (p pruner[T]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	const fewestBetweenPrunes = 256
	s := step.Scratch(t, func() *sorter[T] { return newSorter(t, p.Order) })
	defer s.reset()
	compare, owner := p.Order.compareFunc(), codec.NewOwner[T]()
	var cutoff *T // the last of Wanted rows that were kept
	var candidates []T
	prune := func() error {
		if len(s.pile.rows) <= p.Wanted {
			return nil
		}
		best, err := readAll(func(emit step.Emit) error {
			return Limit{p.Wanted, codec.Of[T]()}.Run(t, []step.Input{s.drain}, emit)
		}, []T(nil))
		if err != nil {
			return err
		}
		cutoff = &best[len(best)-1]
		_, err = s.add(best)
		return err
	}
	err := batches(in[0], func(rows []T) error {
		candidates = candidates[:0]
		for _, row := range rows {
			if cutoff == nil || compare(row, *cutoff) < 0 {
				candidates = append(candidates, row)
			}
		}
		if _, err := owner.Own(candidates); err != nil || len(candidates) == 0 {
			return err
		}
		fits, err := s.add(candidates)
		if err != nil || fits && len(s.pile.rows)-p.Wanted < max(p.Wanted, fewestBetweenPrunes) {
			return err
		}
		if err := prune(); err != nil || fits {
			return err
		}
		return s.drain(emit)
	})
	if err == nil {
		err = prune()
	}
	if err != nil {
		return err
	}
	return s.drain(emit)
}
