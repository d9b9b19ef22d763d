package columnar

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// topRows drops the rows of a partition that cannot be among the first wanted. Once it has so many, the last of them
// is a cutoff, which later rows must beat. They are first tested on the first key alone, as a filter would. So the
// other columns of a file are hardly decoded, and not even that one where a page's bounds are beyond the cutoff.
//
// If the wanted rows do not fit in memory it passes them on, and the sort does the rest.
type topRows struct {
	ordering
	wanted int
}

// A pruner is its state. The cutoff holds for a worker's later partitions too, since the rows before it were emitted.
type pruner struct {
	*sorter
	wanted int
	spare  table.Buffer

	cutoff    string
	hasCutoff bool
	// mayBeat selects by the first key. amongValues does so for a batch that has no NULL in it.
	mayBeat, amongValues expr.Selector
}

func (r topRows) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	const fewestBetweenPrunes = 256
	p := step.Scratch(t, func() *pruner { return &pruner{sorter: r.newSorter(t), wanted: r.wanted} })
	defer p.reset()
	drain := func() error {
		defer p.reset()
		return p.emitRows(p.best(), len(p.schema), emit)
	}
	take := func(b *table.Batch, keys []string) error {
		b, keys = p.beating(b, keys)
		if b.Rows == 0 {
			return nil
		}
		switch fits, err := p.add(b, keys); {
		case err != nil:
			return err
		case !fits:
			return drain()
		case p.rows.Rows-p.wanted >= max(p.wanted, fewestBetweenPrunes):
			p.prune()
		}
		return nil
	}
	err := p.batches(in[0], func(b *table.Batch) error {
		candidates, err := p.candidates(b)
		if err != nil || len(candidates) == 0 {
			return err
		}
		return p.withKeys(b.Select(p.arena, candidates), take)
	})
	if err != nil {
		return err
	}
	return drain()
}

func (p *pruner) candidates(b *table.Batch) ([]int32, error) {
	switch {
	case p.mayBeat == nil:
		return table.Every(b.Rows), nil
	case b.Columns[p.keys[0]].Bounds().NoNulls:
		return p.amongValues(b)
	}
	return p.mayBeat(b)
}

// beating returns the rows that come before the cutoff.
func (p *pruner) beating(b *table.Batch, keys []string) (*table.Batch, []string) {
	if !p.hasCutoff {
		return b, keys
	}
	rows := p.arena.Make[int32](b.Rows)[:0]
	for row, key := range keys {
		if key < p.cutoff {
			rows = append(rows, int32(row))
		}
	}
	return b.Select(p.arena, rows), table.Gather(p.arena, keys, rows)
}

// best returns the first wanted rows, and sets the cutoff if there are so many.
func (p *pruner) best() []int32 {
	order := p.order()
	if len(order) < p.wanted {
		return order
	}
	last := p.rows.Select(order[p.wanted-1 : p.wanted]).Plain(nil).Detached()
	p.cutoff, p.hasCutoff = last.Columns[len(p.schema)].As[string]()[0], true
	if len(p.keys) > 0 {
		p.selectBy(last.Columns[p.keys[0]])
	}
	return order[:p.wanted]
}

func (p *pruner) prune() {
	for some := range slices.Chunk(p.best(), table.MostBatchRows) {
		p.sorting.Reset()
		p.spare.Append(&p.sorting, len(some), p.rows.Select(some).Columns)
	}
	p.rows, p.spare = p.spare, p.rows
	p.spare.Reset()
}

// selectBy sets the selectors for the first key of the cutoff.
func (p *pruner) selectBy(cutoff table.Vector) {
	column, direction := columnsAt(p.schema)[p.keys[0]], p.directions[0]
	op := "<="
	if direction.Descending {
		op = ">="
	}
	// A cutoff of NULL is beaten by every value or by none.
	amongValues := expr.Constant(!direction.NullsFirst)
	if !cutoff.IsNull(0) {
		var err error
		amongValues, err = expr.Compare(op, column, expr.Typed(table.Getter(cutoff, column.Type)(0), column.Type))
		if err != nil || column.Type.Kind.IsNested() {
			return
		}
	}
	p.amongValues = p.compileCondition(amongValues)
	p.mayBeat = p.amongValues
	if direction.NullsFirst {
		p.mayBeat = p.compileCondition(expr.Or(amongValues, expr.IsNull(column)))
	}
}
