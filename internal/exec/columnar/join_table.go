package columnar

import (
	"sync"
	"sync/atomic"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
)

// A joinTable is the rows of the build side, listed by key. Once it is built, only matched changes.
type joinTable struct {
	// rows has the input's columns, and then the keys that are not among those. keys has the position of each.
	rows table.Buffer
	keys []int
	// columns gives the input's columns to the result.
	columns []table.Source

	// One of these numbers the different keys.
	dense *denseKeys
	index keyIndex
	// The rows of the key with some number are order[starts[number]:starts[number+1]].
	// A row that can match nothing is not in it.
	order, starts []int32
	ranges        *rangeIndex

	// matched is set if the join tracks the build side.
	matched []atomic.Bool
	sieves  []func() *sieve
}

func (t *joinTable) hasRepeats() bool { return len(t.order) > len(t.starts)-1 }

func (t *joinTable) sieve(key int) *sieve { return t.sieves[key]() }

// encodeTexts makes each text column of a small table a dictionary, whose codes are the numbers of its rows.
// So the join copies no text, and later operators hash or test each only once.
func (t *joinTable) encodeTexts() {
	const mostEntries = 1 << 17
	for i := 0; i < len(t.columns) && t.rows.Rows <= mostEntries; i++ {
		if isText(t.columns[i].Gather(nil, table.Every(1))) {
			t.columns[i] = table.NewDictionary(t.columns[i].Gather(nil, table.Every(t.rows.Rows)))
		}
	}
}

// A tableFiller builds tables, one after another in the same memory.
type tableFiller struct {
	hashJoin
	workspace
	reserved *spill.Reservation
	evaluate evaluator
	ranged   []inequality
	table    joinTable
	// indexing serves finish, which may come while a batch is at hand.
	indexing workspace
	ids      []int32
}

func newTableFiller(t *step.Task, h hashJoin) *tableFiller {
	f := &tableFiller{hashJoin: h, workspace: newWorkspace(t), indexing: newWorkspace(t), reserved: t.Budget.Reserve()}
	var stored []*expr.Expr
	stored, f.table.keys = withKeys(columnsAt(h.Inputs[h.built]), h.Keys[h.built])
	f.evaluate, f.ranged = f.compileForCopying(stored), h.inequalities()
	return f
}

func (f *tableFiller) reset() {
	f.table.rows.Reset()
	f.reserved.Release()
}

// add reports whether the table still fits in memory.
func (f *tableFiller) add(b *table.Batch) (fits bool, _ error) {
	// indexBytes is about what finish adds for each row.
	const indexBytes = 32
	columns, err := f.evaluate(b)
	if err != nil {
		return false, err
	}
	rows := &f.table.rows
	rows.Append(f.arena, b.Rows, columns)
	bytes := rows.Bytes() + indexBytes*int64(rows.Rows)
	if len(f.ranged) > 0 {
		bytes *= 2 // for a rangeIndex, and the copies of operands from which that is made
	}
	fits, err = f.reserved.Resize(f.task.Context, bytes)
	return fits && rows.HasRoom(), err
}

// finish indexes the rows: it numbers their keys, and sorts them by those numbers.
func (f *tableFiller) finish() *joinTable {
	t := &f.table
	t.columns, t.sieves, t.dense, t.ranges = nil, nil, nil, nil
	for i := 0; i < len(f.Inputs[f.built]) && t.rows.Rows > 0; i++ {
		t.columns = append(t.columns, t.rows.Column(i))
	}
	for _, position := range t.keys {
		t.sieves = append(t.sieves, sync.OnceValue(func() *sieve { return newSieve(&t.rows, position, t.dense) }))
	}
	if f.tracks(f.built) {
		t.matched = zeroed(t.matched, t.rows.Rows)
	}
	if len(t.keys) == 1 && !f.NullsMatch[0] {
		t.dense = newDenseKeys(&t.rows, t.keys[0])
	}
	count := f.numberKeys()
	t.order = zeroed(t.order, t.rows.Rows)
	t.starts = table.SortByNumber(nil, f.ids, count, t.order)
	t.order = t.order[:t.starts[count]]

	const fewPerKey = 16
	if len(f.ranged) > 0 && t.mostPerKey() > fewPerKey {
		f.indexRanges()
	}
	return t
}

func (t *joinTable) mostPerKey() (most int32) {
	for id, end := range t.starts[1:] {
		most = max(most, end-t.starts[id])
	}
	return most
}

// numberKeys sets the ids to the number of each row's key, or -1, and counts the numbers.
func (f *tableFiller) numberKeys() (count int) {
	t, a := &f.table, f.indexing.arena
	t.index.reset(len(t.keys))
	reader := keyReader{arena: a}
	f.ids = zeroed(f.ids, t.rows.Rows)
	_ = t.rows.EachSlice(a, table.MostBatchRows, func(first int, b *table.Batch) error {
		ids := f.ids[first:][:b.Rows]
		keys := b.Pick(t.keys).Loaded(a)
		rows := rowsThatMayMatch(a, keys, f.NullsMatch)
		if len(rows) < b.Rows {
			for i := range ids {
				ids[i] = -1
			}
			keys = keys.Select(a, rows).Loaded(a)
		}
		var numbers []int32
		if t.dense != nil {
			words, _ := keys.Columns[0].Integers()
			numbers = t.dense.numbers(a, words, table.Every(len(rows)))
		} else if len(rows) > 0 {
			numbers, _ = t.index.insert(&reader, len(rows), keys.Columns)
		}
		for i, number := range numbers {
			ids[rows[i]] = number
		}
		return nil
	})
	if t.dense != nil {
		return t.dense.count
	}
	return t.index.count
}

// rowsThatMayMatch leaves out those with a NULL that equals nothing. The keys are flat.
func rowsThatMayMatch(a *table.Arena, keys *table.Batch, nullsMatch []bool) []int32 {
	rows := table.Every(keys.Rows)
	for i, v := range keys.Columns {
		if v.Nulls != nil && !nullsMatch[i] {
			rows = table.Keep(a, rows, table.Gather(a, v.Nulls, rows), false)
		}
	}
	return rows
}
