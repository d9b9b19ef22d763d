package columnar

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// The values of a group that does not fit in memory are sorted from a store, and picked as they go by. Only a few need
// sorting, as in the selection of Floyd and Rivest. A sample gives for each pick a bracket of values that almost surely
// holds it. Values outside all brackets are only counted. If the counts show that a bracket has missed, all are sorted.

// stored is how spilled values are sorted: by themselves, or by the stand-ins beside them.
func (q *quantiles) stored() ordering {
	o := ordering{schema: table.Schema{{Type: q.element}}, keys: []int{0}}
	if q.element.NeedsStandIn(true) {
		o.schema, o.keys = append(o.schema, table.Column{Type: q.element.StandInType()}), []int{1}
	}
	o.width = len(o.schema)
	return o
}

// spill moves the values to the store. There is only one group.
func (q *quantiles) spill() error {
	schema := q.stored().schema
	if q.spilled == nil {
		q.spilled = q.task.NewStore(schema.BatchType(), 1, q.task.Meter)
	}
	q.spilledRows += int64(q.values.Rows)
	var a table.Arena
	err := q.spilled.FillBucket(q.task.Context, 0, func(emit step.Emit) error {
		return q.values.EachSlice(&a, q.task.LentBatchSize(), func(_ int, b *table.Batch) error {
			if len(schema) > 1 {
				b.Columns = append(b.Columns, table.StandIns(b.Columns[0].Plain(&a), q.element))
			}
			return emit(b)
		})
	})
	q.values.Reset()
	q.ids = q.ids[:0]
	return err
}

func (q *quantiles) pickFromStore() error {
	if err := q.spill(); err != nil {
		return err
	}
	q.values, q.ids = table.Buffer{}, nil
	q.spilled.Seal()
	isMode := func(p expr.Pick) bool { return p.Rule == expr.PickCommonest }
	if !slices.ContainsFunc(q.picks, isMode) {
		brackets, err := q.sampleBrackets()
		if err == nil {
			err = q.pickWithin(brackets)
		}
		if err != nil || !slices.ContainsFunc(brackets, bracket.hasMissed) {
			return err
		}
	}
	return q.pickWithin(q.brackets(func(int64) (least, most int64) { return math.MinInt64, math.MaxInt64 }))
}

// A bracket is the coarse ranks from least to most, which should hold the value at a position.
type bracket struct {
	position, least, most int64
	// These count the values under the bracket, those in it, and those under it that lie in another.
	below, within, keptBelow int64
}

func (b bracket) hasMissed() bool { return b.position < b.below || b.position >= b.below+b.within }

func (q *quantiles) brackets(around func(position int64) (least, most int64)) []bracket {
	all := make([]bracket, len(q.picks))
	for i, p := range q.picks {
		all[i].position = p.Position(q.spilledRows)
		all[i].least, all[i].most = around(all[i].position)
	}
	return all
}

// sampleBrackets reaches four standard deviations to each side. That of a place among n is at most half the root of n.
func (q *quantiles) sampleBrackets() ([]bracket, error) {
	const sampleSize = 1 << 16
	meanGap := max(q.spilledRows/sampleSize, 1)
	random := rand.New(rand.NewPCG(1, 2))
	var sample []int64
	var next int64
	err := q.eachStored(func(_ *table.Arena, b *table.Batch, ranks []int64) error {
		for ; next < int64(b.Rows); next += 1 + random.Int64N(2*meanGap-1) {
			sample = append(sample, ranks[next])
		}
		next -= int64(b.Rows)
		return nil
	})
	slices.Sort(sample)
	margin := int(2 * math.Sqrt(float64(len(sample))))
	return q.brackets(func(position int64) (least, most int64) {
		least, most = math.MinInt64, math.MaxInt64
		place := int(float64(position) / float64(q.spilledRows) * float64(len(sample)))
		if place >= margin && margin > 0 {
			least = sample[place-margin]
		}
		if place+margin < len(sample) {
			most = sample[place+margin]
		}
		return least, most
	}), err
}

// eachStored calls f with each batch of the store, and the coarse ranks of its values.
func (q *quantiles) eachStored(f func(a *table.Arena, b *table.Batch, ranks []int64) error) error {
	w, key := newWorkspace(q.task), q.stored().keys[0]
	return w.batches(q.spilled.LentInput(q.task.Context, 0, false), func(b *table.Batch) error {
		return f(w.arena, b, coarseRanks(w.arena, b.Load(w.arena, key).Flat(w.arena)))
	})
}

// coarseRanks never descend where flat values ascend, but may be equal for values that differ.
func coarseRanks(a *table.Arena, v table.Vector) []int64 {
	if words, areWords := v.Integers(); areWords {
		return words
	}
	ranks := a.Zeros[int64](v.Len())
	switch values := v.Values.(type) {
	case table.Slice[float64]:
		for row, f := range values {
			ranks[row] = table.FloatRank(f)
		}
	case table.Slice[table.Wide]:
		for row, wide := range values {
			word, fits := wide.Int64()
			if !fits {
				word = math.MaxInt64 ^ wide.Hi>>63
			}
			ranks[row] = word
		}
	case table.Slice[string]:
		for row, text := range values {
			var start [8]byte
			copy(start[:], text)
			ranks[row] = int64(binary.BigEndian.Uint64(start[:]) >> 1)
		}
	}
	return ranks
}

// within sends on the values that lie in some bracket, and counts them all.
func (q *quantiles) within(brackets []bracket, emit step.Emit) error {
	return q.eachStored(func(a *table.Arena, values *table.Batch, ranks []int64) error {
		isKept := a.Zeros[bool](len(ranks))
		for i, b := range brackets {
			for row, rank := range ranks {
				isInside := uint64(rank-b.least) <= uint64(b.most-b.least)
				isKept[row] = isKept[row] || isInside
				b.below += table.IntOf(rank < b.least)
				b.within += table.IntOf(isInside)
			}
			brackets[i] = b
		}
		kept := table.Keep(a, table.Every(len(ranks)), isKept, true)
		for i := range brackets {
			b := &brackets[i]
			for _, row := range kept {
				b.keptBelow += table.IntOf(ranks[row] < b.least)
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return emit(values.Select(a, kept))
	})
}

// pickWithin sorts the values in some brackets. A sort reads all its input first, so the counts are whole by then.
func (q *quantiles) pickWithin(brackets []bracket) error {
	runs := make([]longestRun, len(q.picks))
	for i, p := range q.picks {
		q.picked[i], runs[i].prefersLater = table.NullVector(q.element, 1), p.Descending
	}
	order := q.stored()
	var a table.Arena
	var equals runCounter
	var first int64
	kept := func(emit step.Emit) error { return q.within(brackets, emit) }
	return order.newSorter(q.task).sort(kept, func(batch codec.Batch) error {
		a.Reset()
		b := batch.(*table.Batch).Plain(&a)
		earlier := equals.runs
		numbers := equals.number(&a, b.Pick(order.keys))
		for i, p := range q.picks {
			row := brackets[i].position - brackets[i].below + brackets[i].keptBelow - first
			if p.Rule == expr.PickCommonest {
				row = runs[i].lastToLead(earlier, numbers)
			}
			if 0 <= row && row < int64(b.Rows) {
				q.picked[i] = b.Columns[0].Take([]int32{int32(row)}).Detached()
			}
		}
		first += int64(b.Rows)
		return nil
	})
}
