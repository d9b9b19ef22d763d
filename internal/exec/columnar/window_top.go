package columnar

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
)

// groupTop drops the rows that cannot be among the first wanted of their partition, before those are exchanged and
// sorted. It keeps the best keys of each partition, and the last of them is a cutoff. Rows that meet it wait in a
// buffer, which is sifted again whenever it has doubled. Ties with the cutoff stay, so ranks are not changed.
//
// If the partitions are too many for that to pay, it lets the rest of the rows pass.
type groupTop struct {
	borrower
	partition, order []*expr.Expr
	directions       []table.Direction
	wanted           int
	// isDense says that equal keys count once.
	isDense bool
}

// topKeeper is its state.
type topKeeper struct {
	groupTop
	workspace
	evaluate evaluator
	reserved *spill.Reservation
	emit     step.Emit

	index   keyIndex
	reader  keyReader
	encoder table.Keys
	// best has the least keys of each partition, in order, which take so many bytes.
	best      [][]string
	bestBytes int64

	// waiting has rows, each followed by the number of its partition and its key.
	waiting, spare table.Buffer
	sifting        table.Arena
	// seen counts the rows since the last draining, and sifted those that the last sifting left.
	seen, sifted int
	isFutile     bool
}

func (g groupTop) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	if t.Buckets > 0 {
		emit = keyRouter{keys: g.partition}.receiver(t, t.Buckets, 0, emit)
	}
	k := &topKeeper{groupTop: g, workspace: newWorkspace(t), reserved: t.Budget.Reserve(), emit: emit}
	defer k.reserved.Release()
	k.evaluate = k.compileForCopying(slices.Concat(g.partition, g.order))
	k.reader.arena, k.encoder.Directions = k.arena, g.directions
	k.index.reset(len(g.partition))
	if err := k.batches(in[0], k.take); err != nil {
		return err
	}
	return k.drain()
}

func (k *topKeeper) take(b *table.Batch) error {
	const mostPartitions, fewestBetweenSifts = 1 << 18, 1 << 12
	if k.isFutile {
		return k.emit(b)
	}
	vectors, err := k.evaluate(b)
	if err != nil {
		return err
	}
	a, partition, order := k.arena, vectors[:len(k.partition)], vectors[len(k.partition):]
	ids, _ := k.index.insert(&k.reader, b.Rows, partition)
	keys := k.encoder.Of(table.Lend(b.Rows, order).Plain(a).Columns, b.Rows)
	k.best = append(k.best, make([][]string, k.index.count-len(k.best))...)
	for row, key := range keys {
		k.offer(&k.best[ids[row]], key)
	}
	k.seen += b.Rows

	marks := []table.Vector{table.VectorOf(widened(a, ids), nil), table.VectorOf(keys, nil)}
	keyed := table.Lend(b.Rows, slices.Concat(b.Columns, marks))
	if err := k.appendContenders(a, &k.waiting, keyed); err != nil {
		return err
	}
	if k.waiting.Rows >= 2*k.sifted+fewestBetweenSifts {
		if err := k.sift(); err != nil {
			return err
		}
	}
	fits, err := k.reserved.Resize(k.task.Context, growingFootprint*k.waiting.Bytes()+k.index.bytes()+k.bestBytes)
	if err != nil || fits && k.waiting.HasRoom() && len(k.best) < mostPartitions {
		return err
	}
	return k.drain()
}

// offer adds a key to the best of a partition, if it is one of them.
func (k *topKeeper) offer(best *[]string, key string) {
	const keyOverhead = 48
	keys := *best
	isFull := len(keys) == k.wanted
	if isFull && key >= keys[k.wanted-1] {
		return
	}
	position, isRepeat := slices.BinarySearch(keys, key)
	if isRepeat && k.isDense {
		return
	}
	if isFull {
		k.bestBytes -= keyOverhead + int64(len(keys[k.wanted-1]))
		keys = keys[:k.wanted-1]
	}
	k.bestBytes += keyOverhead + int64(len(key))
	*best = slices.Insert(keys, position, strings.Clone(key))
}

// appendContenders copies the rows that meet their cutoff. They have the columns of those that wait.
func (k *topKeeper) appendContenders(a *table.Arena, to *table.Buffer, b *table.Batch) error {
	width := len(b.Columns) - 2
	ids, keys := b.Columns[width].Flat(a).As[int64](), b.Columns[width+1].Flat(a).As[string]()
	rows := a.Make[int32](b.Rows)[:0]
	for row, key := range keys {
		if best := k.best[ids[row]]; len(best) < k.wanted || key <= best[k.wanted-1] {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return b.Select(a, rows).EachPiece(a, len(rows), func(piece *table.Batch) error {
		to.Append(a, piece.Rows, piece.Columns)
		return nil
	})
}

func (k *topKeeper) sift() error {
	err := k.waiting.EachSlice(&k.sifting, table.MostBatchRows, func(_ int, b *table.Batch) error {
		return k.appendContenders(&k.sifting, &k.spare, b)
	})
	k.waiting, k.spare = k.spare, k.waiting
	k.spare.Reset()
	k.sifted = k.waiting.Rows
	return err
}

// drain emits the rows that are left, and starts afresh.
func (k *topKeeper) drain() error {
	if err := k.sift(); err != nil {
		return err
	}
	k.isFutile = 2*k.waiting.Rows > k.seen
	err := k.waiting.EachSlice(&k.sifting, k.task.LentBatchSize(), func(_ int, b *table.Batch) error {
		return k.emit(table.Lend(b.Rows, b.Columns[:len(b.Columns)-2]))
	})
	k.waiting.Free()
	k.spare.Free()
	k.index.reset(len(k.partition))
	k.reader.forget()
	k.best, k.bestBytes, k.seen, k.sifted = nil, 0, 0, 0
	k.reserved.Release()
	return err
}
