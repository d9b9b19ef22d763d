package columnar

import (
	"math"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// A prober matches rows of the probe side against a table, for one goroutine.
//
// It looks up the keys of a whole batch, and then lists the candidate pairs as positions in the batch and in the
// table. The residual is tested on a batch of those at a time. The result only picks its rows, so a column is not
// copied or even loaded until a later operator needs it.
type prober struct {
	hashJoin
	workspace
	evaluateKeys evaluator
	reader       keyReader
	ranges       *rangeSearcher
	// pairing lends one batch of pairs. passing tests the residual on it, which reads the columns in tested.
	pairing workspace
	passing expr.Selector
	tested  []int

	table *joinTable
	// open is this prober's copy of the table's order, from which it takes out the rows that have matched.
	open struct{ order, starts []int32 }

	// These belong to the batch at hand. matched is set if the join tracks the probe side.
	batch                *table.Batch
	matched              []bool
	emit                 step.Emit
	probeRows, buildRows []int32
}

func newProber(t *step.Task, h hashJoin) *prober {
	p := &prober{hashJoin: h, workspace: newWorkspace(t), pairing: newWorkspace(t)}
	p.reader.arena = p.arena
	p.evaluateKeys = p.compileForCopying(h.Keys[h.probed()])
	p.passing = p.pairing.compileCondition(h.Residual)
	for _, column := range expr.Columns(h.Residual) {
		p.tested = append(p.tested, int(column.ID))
	}
	return p
}

// use has the prober work on a table.
func (p *prober) use(t *joinTable) {
	p.table = t
	p.reader.forget()
	p.open.order = nil
	if t.ranges != nil && p.ranges == nil {
		p.ranges = newRangeSearcher(p.workspace, t.ranges)
	}
}

// stream joins an input with the table, which has the whole of the build side.
func (p *prober) stream(in step.Input, emit step.Emit) error {
	return p.batches(in, func(b *table.Batch) error {
		var matched []bool
		if p.tracks(p.probed()) {
			matched = p.arena.Zeros[bool](b.Rows)
		}
		if err := p.probe(b, matched, emit); err != nil || matched == nil {
			return err
		}
		return p.emitAlone(p.arena, p.probed(), b, matched, emit)
	})
}

// probe emits the pairs that match, if the join gives pairs, and marks the rows of the sides that it tracks.
func (p *prober) probe(b *table.Batch, matched []bool, emit step.Emit) error {
	t := p.table
	if len(t.order) == 0 {
		return nil
	}
	hits, ids, err := p.lookUp(b)
	if err != nil || len(hits) == 0 {
		return err
	}
	defer p.pairing.disownLoading()
	p.batch, p.matched, p.emit = b, matched, emit
	switch {
	case !p.Kind.Pairs() && p.built == rightSide && p.Residual.IsTrue():
		for _, row := range hits {
			matched[row] = true
		}
		return nil
	case !t.hasRepeats() && t.ranges == nil:
		return p.match(hits, table.Gather(p.arena, t.order, ids))
	case !p.Kind.Pairs() && p.built == leftSide && t.ranges == nil:
		return p.walkOpen(hits, ids)
	}
	runs := runs{rows: hits, from: table.Gather(p.arena, t.starts, ids), to: table.Gather(p.arena, t.starts[1:], ids)}
	if t.ranges != nil {
		p.ranges.narrow(t.ranges, b, &runs)
	}
	return p.walk(runs)
}

// lookUp returns the rows whose key the table has, and the number of each one's.
func (p *prober) lookUp(b *table.Batch) (hits, ids []int32, _ error) {
	a, t := p.arena, p.table
	keys, err := p.evaluateKeys(b)
	if err != nil {
		return nil, nil, err
	}
	every := table.Every(b.Rows)
	if t.dense != nil {
		key := keys[0].Flat(a)
		words := key.As[int64]()
		hits = t.dense.keep(a, every, words)
		if key.Nulls != nil {
			hits = table.Keep(a, hits, table.Gather(a, key.Nulls, hits), false)
		}
		ids = t.dense.numbers(a, words, hits)
	} else {
		// The index has no key with a NULL that equals nothing, so such a one is not found.
		ids = t.index.find(&p.reader, b.Rows, keys)
		hits = a.Make[int32](b.Rows)
		n := 0
		for row, id := range ids {
			hits[n], ids[n] = int32(row), id
			n += int(^id >> 31 & 1)
		}
		hits, ids = hits[:n], ids[:n]
	}
	if len(hits) == b.Rows {
		hits = every // which later selections need not compose
	}
	return hits, ids, nil
}

// runs has, for some rows of the batch, the part of the table's order that is still to be tried.
type runs struct {
	rows, from, to []int32
	// bounds is set if a rangeIndex can pass over some places of each run.
	bounds []int64
}

// walk lists each row with each place of its run. Where one match settles a row, it goes in rounds: it tries a few
// places for each row, and twice as many for those that are still open.
func (p *prober) walk(r runs) error {
	stopsAtFirst := !p.Kind.Pairs() && p.built == rightSide
	quota := math.MaxInt32
	if stopsAtFirst {
		quota = 2
	}
	open := append(p.arena.Make[int32](len(r.rows))[:0], table.Every(len(r.rows))...)
	for ; len(open) > 0; quota = min(2*quota, math.MaxInt32) {
		stillOpen := open[:0]
		for _, i := range open {
			if stopsAtFirst && p.matched[r.rows[i]] {
				continue
			}
			if err := p.listRun(r, i, quota); err != nil {
				return err
			}
			if r.from[i] < r.to[i] {
				stillOpen = append(stillOpen, i)
			}
		}
		if err := p.flush(); err != nil {
			return err
		}
		open = stillOpen
	}
	return nil
}

func (p *prober) listRun(r runs, i int32, quota int) error {
	row, at, end := r.rows[i], r.from[i], r.to[i]
	order, size := p.table.order, p.task.LentBatchSize()
	for ; quota > 0 && at < end; quota-- {
		if r.bounds != nil {
			at = p.table.ranges.next(at, end, r.bounds[i])
			if at == end {
				break
			}
		}
		p.probeRows, p.buildRows = append(p.probeRows, row), append(p.buildRows, order[at])
		at++
		if len(p.probeRows) >= size {
			if err := p.flush(); err != nil {
				return err
			}
		}
	}
	r.from[i] = at
	return nil
}

// walkOpen is walk for a join that only asks which rows of the table match. One that has matched is swapped to the
// front of its run, which then starts after it. So many rows with one key on both sides do not make all their pairs.
func (p *prober) walkOpen(hits, ids []int32) error {
	t, size := p.table, p.task.LentBatchSize()
	if p.open.order == nil {
		p.open.order, p.open.starts = slices.Clone(t.order), slices.Clone(t.starts)
	}
	order := p.open.order
	for i, id := range ids {
		start := &p.open.starts[id]
		for at := *start; at < t.starts[id+1]; at++ {
			if t.matched[order[at]].Load() {
				order[at] = order[*start]
				*start++
				continue
			}
			p.probeRows, p.buildRows = append(p.probeRows, hits[i]), append(p.buildRows, order[at])
			if len(p.probeRows) < size {
				continue
			}
			if err := p.flush(); err != nil {
				return err
			}
		}
	}
	return p.flush()
}

func (p *prober) flush() error {
	probeRows, buildRows := p.probeRows, p.buildRows
	p.probeRows, p.buildRows = probeRows[:0], buildRows[:0]
	if p.task.Stopped() {
		return p.task.Context.Err()
	}
	return p.match(probeRows, buildRows)
}

// match takes pairs whose keys are equal.
func (p *prober) match(probeRows, buildRows []int32) error {
	if len(probeRows) == 0 {
		return nil
	}
	a := p.pairing.arena
	a.Reset()
	if !p.Residual.IsTrue() {
		pairs := table.Lend(len(probeRows), make([]table.Vector, len(p.Inputs[leftSide])+len(p.Inputs[rightSide])))
		for i, v := range p.paired(p.tested, probeRows, buildRows) {
			pairs.Columns[p.tested[i]] = v
		}
		passed, err := p.passing(pairs)
		if err != nil || len(passed) == 0 {
			return err
		}
		if len(passed) < len(probeRows) {
			probeRows, buildRows = table.Gather(a, probeRows, passed), table.Gather(a, buildRows, passed)
		}
	}
	if p.matched != nil {
		for _, row := range probeRows {
			p.matched[row] = true
		}
	}
	if p.tracks(p.built) {
		for _, row := range buildRows {
			// Writing costs more than reading, and takes the flag from the caches of other cores.
			if flag := &p.table.matched[row]; !flag.Load() {
				flag.Store(true)
			}
		}
	}
	if !p.Kind.Pairs() {
		return nil
	}
	return p.emit(table.Lend(len(probeRows), p.paired(p.Columns, probeRows, buildRows)))
}

// paired returns some columns of pairs, by their positions among those of both inputs.
func (p *prober) paired(positions []int, probeRows, buildRows []int32) []table.Vector {
	selection := table.Select(p.pairing.arena, probeRows)
	columns := make([]table.Vector, len(positions))
	for i, position := range positions {
		side := leftSide
		if width := len(p.Inputs[leftSide]); position >= width {
			side, position = rightSide, position-width
		}
		if side == p.built {
			columns[i] = table.Picked(p.table.columns[position], buildRows)
		} else {
			columns[i] = selection.Of(p.batch.Columns[position])
		}
	}
	return columns
}

// emitAlone emits what the join gives of the rows of one side alone, once they have met every row of the other.
func (h hashJoin) emitAlone(a *table.Arena, side int, b *table.Batch, matched []bool, emit step.Emit) error {
	if h.Kind == Mark {
		columns := append(slices.Clone(b.Columns[:len(h.Inputs[leftSide])]), table.VectorOf(matched, nil))
		return emit(table.Lend(b.Rows, columns).Pick(h.Columns))
	}
	rows := table.Keep(a, table.Every(b.Rows), matched, h.Kind == Semi)
	if len(rows) == 0 {
		return nil
	}
	selection := table.Select(a, rows)
	alone := table.Lend(len(rows), make([]table.Vector, len(h.Columns)))
	for i, position := range h.Columns {
		if own, within := h.sideOf(position); own == side {
			alone.Columns[i] = selection.Of(b.Columns[within])
		} else {
			alone.Columns[i] = table.NewDictionary(table.NullVector(h.Output[i].Type, 1)).Repeat(len(rows))
		}
	}
	return emit(alone)
}

// emitBuilt is emitAlone for a run of a table's rows.
func (h hashJoin) emitBuilt(task *step.Task, t *joinTable, from, to int, emit step.Emit) error {
	var a table.Arena
	for ; from < to; from += task.LentBatchSize() {
		a.Reset()
		b := t.rows.Slice(&a, from, min(from+task.LentBatchSize(), to))
		matched := a.Make[bool](b.Rows)
		for i := range matched {
			matched[i] = t.matched[from+i].Load()
		}
		if err := h.emitAlone(&a, h.built, b, matched, emit); err != nil {
			return err
		}
	}
	return nil
}
