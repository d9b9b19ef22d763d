package kernel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/memory"
)

// A joinTable finds the rows of type B that have a key.
type joinTable[B, K any] struct {
	keyedLoader[K]
	pile     *keyedPile[B]
	reserved *spill.Reservation

	// After seal, the rows of key i lie from starts[i] to starts[i+1]. If every
	// key has one row, starts is nil and that row is rows[i].
	rows   []B
	starts []int32
}

func newJoinTable[B, K any](t *step.Task) *joinTable[B, K] {
	return &joinTable[B, K]{
		keyedLoader: keyedLoader[K]{task: t, hasher: newHasher[K]()},
		pile:        newKeyedPile[B](),
		reserved:    t.Budget.Reserve(),
	}
}

func (j *joinTable[B, K]) fits() (bool, error) {
	return j.reserved.Resize(j.task.Context, j.index.bytes()+j.pile.weight())
}

func (j *joinTable[B, K]) add(rows []B, key func(B) K) (fits bool, err error) {
	if err := j.hasher.load(j.task, key, rows); err != nil {
		return false, err
	}
	j.pile.add(rows, j.hasher, &j.index)
	return j.fits()
}

// expect makes room for so many rows in all, since growing step by step would take twice the memory and hash the keys
// again. It takes each row to have a key of its own, once the first ones have.
func (j *joinTable[B, K]) expect(rows int) {
	const telling = 16 << 10
	had := len(j.pile.rows)
	if rows <= had {
		return
	}
	j.pile.rows = memory.Grow(j.pile.rows, rows-had)
	j.pile.ids = memory.Grow(j.pile.ids, rows-had)
	if had >= telling && j.index.keys.Len() == had {
		j.index.slots = j.index.slots.withRoom(rows)
	}
}

func (j *joinTable[B, K]) seal() {
	j.rows, j.starts = j.pile.rows, nil
	if j.index.keys.Len() < len(j.rows) {
		j.rows, j.starts = j.pile.grouped(j.index.keys.Len())
	}
}

func (j *joinTable[B, K]) span(id int32) (start, end int32) {
	if j.starts == nil {
		return id, id + 1
	}
	return j.starts[id], j.starts[id+1]
}

func (j *joinTable[B, K]) reset() {
	j.keyedLoader.reset()
	j.pile.reset()
	j.rows, j.starts = nil, nil
	j.reserved.Release()
}

// A prober holds what one goroutine needs to look rows up in a table.
type prober[K any] struct {
	task               *step.Task
	hasher             *hasher[K]
	ids, built, probed []int32
}

// probe finds the matches of a batch, and hands their positions in the table
// and in the batch to pairs. With keepUnmatched, a row without a match is given
// the position -1. matched, if set, is marked for each key that is found.
func (p *prober[K]) probe[B, P any](
	table *joinTable[B, K], rows []P, key func(P) K, keepUnmatched bool, matched []bool,
	pairs func(built, probed []int32) error,
) error {
	if err := p.hasher.load(p.task, key, rows); err != nil {
		return err
	}
	p.ids = table.index.find(p.hasher, p.ids)
	memory.Touch(table.starts, p.ids)
	if table.starts == nil {
		memory.Touch(table.rows, p.ids)
	}
	built, probed := p.built[:0], p.probed[:0]
	for row, id := range p.ids {
		start, end := int32(-1), int32(0)
		switch {
		case id >= 0:
			start, end = table.span(id)
			if matched != nil {
				matched[id] = true
			}
		case !keepUnmatched:
			continue
		}
		for ; start < end; start++ {
			if len(built) == p.task.BatchSize {
				if err := pairs(built, probed); err != nil {
					return err
				}
				built, probed = built[:0], probed[:0]
			}
			built, probed = append(built, start), append(probed, int32(row))
		}
	}
	p.built, p.probed = built, probed
	return pairs(built, probed)
}

// A joiner joins partitions on one worker.
type joiner[T, U, K any] struct {
	join[T, U, K]
	prober[K]
	pair  func(left []T, l []int32, right []U, r []int32) codec.Batch
	left  *joinTable[T, K]
	right *joinTable[U, K]
}

func (j join[T, U, K]) newJoiner(t *step.Task) *joiner[T, U, K] {
	return &joiner[T, U, K]{
		join: j, prober: prober[K]{task: t, hasher: newHasher[K]()}, pair: j.pairing.newPairer(),
		left: newJoinTable[T, K](t), right: newJoinTable[U, K](t),
	}
}

func (j *joiner[T, U, K]) probeRightTable(table *joinTable[U, K], left step.Input, emit step.Emit) error {
	return batches(left, func(rows []T) error {
		return j.probe(table, rows, j.leftKey, j.outer, nil, func(built, probed []int32) error {
			return emit(j.pair(rows, probed, table.rows, built))
		})
	})
}

func (j *joiner[T, U, K]) probeLeftTable(table *joinTable[T, K], right step.Input, emit step.Emit) error {
	var matched []bool
	if j.outer {
		matched = make([]bool, table.index.keys.Len())
	}
	err := batches(right, func(rows []U) error {
		return j.probe(table, rows, j.rightKey, false, matched, func(built, probed []int32) error {
			return emit(j.pair(table.rows, built, rows, probed))
		})
	})
	if err != nil {
		return err
	}
	var unmatched []int32
	for id, found := range matched {
		for start, end := table.span(int32(id)); !found && start < end; start++ {
			unmatched = append(unmatched, start)
		}
	}
	none := slices.Repeat([]int32{-1}, min(len(unmatched), j.task.BatchSize))
	for rows := range slices.Chunk(unmatched, j.task.BatchSize) {
		if err := emit(j.pair(table.rows, rows, nil, none)); err != nil {
			return err
		}
	}
	return nil
}

// run joins one partition. If its table does not fit, both inputs are divided
// and each part is joined in turn, building whichever side is smaller there.
// This is a Grace hash join: both inputs are divided by the same hash of the
// key, so rows that match always land in the same part.
func (j *joiner[T, U, K]) run(left, right step.Input, buildLeft bool, depth int, emit step.Emit) error {
	t := j.task
	leftStore, rightStore := newOverflow(t, codec.Of[T](), hotBucket+1), newOverflow(t, codec.Of[U](), hotBucket+1)
	defer leftStore.close()
	defer rightStore.close()
	var err error
	if buildLeft {
		err = j.left.buildAndProbe(left, j.leftKey, leftStore, depth,
			func() error { return j.probeLeftTable(j.left, right, emit) },
			func(split *keySplit[K]) error { return split.divide(rightStore.store(), right, j.rightKey) })
	} else {
		err = j.right.buildAndProbe(right, j.rightKey, rightStore, depth,
			func() error { return j.probeRightTable(j.right, left, emit) },
			func(split *keySplit[K]) error { return split.divide(leftStore.store(), left, j.leftKey) })
	}
	if err != nil || !leftStore.used() {
		return err
	}
	l, r := leftStore.store(), rightStore.store()
	l.Seal()
	r.Seal()
	for bucket := range hotBucket + 1 {
		leftSize, rightSize := l.Size(bucket), r.Size(bucket)
		leftIsSmaller := weighSize(&leftSize) < weighSize(&rightSize)
		left, right := l.Input(t.Context, bucket, bucket != hotBucket), r.Input(t.Context, bucket, bucket != hotBucket)
		switch {
		case leftSize.Rows == 0 || rightSize.Rows == 0 && !j.outer:
		case bucket != hotBucket || rightSize.Rows == 0:
			err = j.run(left, right, leftIsSmaller, depth+1, emit)
		case leftIsSmaller:
			err = j.left.inPieces(left, j.leftKey, func() error { return j.probeLeftTable(j.left, right, emit) })
		default:
			// All these rows have one key, so no left row goes unmatched in any piece.
			err = j.right.inPieces(right, j.rightKey, func() error { return j.probeRightTable(j.right, left, emit) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// buildAndProbe fills the table and calls probe, or, if the input does not fit,
// divides it into store and calls divideOther.
func (j *joinTable[B, K]) buildAndProbe(
	in step.Input, key func(B) K, store *overflow, depth int,
	probe func() error, divideOther func(*keySplit[K]) error,
) error {
	defer j.reset()
	if err := j.load(in, key, j.pile, store, depth, j.fits); err != nil {
		return err
	}
	if split := j.split; split != nil {
		j.reset()
		return divideOther(split)
	}
	j.seal()
	return probe()
}

// inPieces fills the table with as much of the input as fits, and calls probe, until the input ends.
func (j *joinTable[B, K]) inPieces(in step.Input, key func(B) K, probe func() error) error {
	defer j.reset()
	finishPiece := func() error {
		defer j.reset()
		j.seal()
		if len(j.rows) == 0 {
			return nil
		}
		return probe()
	}
	err := batches(in, func(rows []B) error {
		if fits, err := j.add(rows, key); err != nil || fits {
			return err
		}
		return finishPiece()
	})
	if err != nil {
		return err
	}
	return finishPiece()
}
