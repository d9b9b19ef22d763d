package columnar

import (
	"cmp"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
)

// A tape is rows that can be read at any position, a page at a time. The first pages are kept as they are, for as long
// as memory lasts. The others are the blocks of a store, which each reader decodes for itself.
type tape struct {
	task   *step.Task
	scope  *step.Scope
	schema table.Schema
	// starts has the position of each page, and then the number of all rows.
	starts []int64

	resident []*table.Buffer
	bytes    int64
	reserved *spill.Reservation

	stored *step.Store
	packer *codec.Packer
}

func newTape(t *step.Task, scope *step.Scope, schema table.Schema) *tape {
	recorded := &tape{task: t, scope: scope, schema: schema, starts: []int64{0}, reserved: t.Budget.Reserve()}
	scope.Defer(func() {
		for _, page := range recorded.resident {
			page.Free()
		}
		recorded.reserved.Release()
	})
	return recorded
}

func (t *tape) rows() int64 { return t.starts[t.pages()] }
func (t *tape) pages() int  { return len(t.starts) - 1 }

func (t *tape) rowsOf(page int) int { return int(t.starts[page+1] - t.starts[page]) }

func (t *tape) pageOf(position int64) int {
	page, isFirst := slices.BinarySearch(t.starts, position)
	return page - int(table.IntOf(!isFirst))
}

// add takes a loaded batch that is not too large to copy.
func (t *tape) add(a *table.Arena, b *table.Batch) error {
	if t.stored != nil {
		return t.packer.Add(b)
	}
	const pageOverhead = 1 << 10
	page := new(table.Buffer)
	page.Append(a, b.Rows, b.Columns)
	t.resident = append(t.resident, page)
	t.starts = append(t.starts, t.rows()+int64(b.Rows))
	t.bytes += page.Bytes() + pageOverhead
	fits, err := t.reserved.Resize(t.task.Context, t.bytes)
	if !fits {
		t.stored = t.task.NewStore(t.schema.BatchType(), 1, t.task.Meter)
		t.scope.Defer(t.stored.Close)
		t.packer = t.stored.NewFiller(t.task.Context)
	}
	return err
}

// seal ends the recording.
func (t *tape) seal() error {
	if t.stored == nil {
		return nil
	}
	if err := t.packer.Flush(); err != nil {
		return err
	}
	t.stored.Seal()
	t.stored = t.stored.ByBlock()
	for block := range t.stored.Partitions() {
		t.starts = append(t.starts, t.rows()+t.stored.Size(block).Rows)
	}
	return nil
}

// eachBatch calls f with all the rows in order, and the position of the first.
func (t *tape) eachBatch(f func(first int64, rows *table.Batch) error) error {
	reader := tapeReader{tape: t}
	for column := range t.schema {
		reader.columns = append(reader.columns, column)
	}
	var a table.Arena
	for page := range t.pages() {
		err := reader.load(page).EachSlice(&a, t.task.LentBatchSize(), func(first int, rows *table.Batch) error {
			return f(t.starts[page]+int64(first), rows)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A tapeReader reads some columns of one page at a time. What it gives is lent until it reads another.
type tapeReader struct {
	*tape
	columns []int

	// decoded has those columns of a stored page. That is never the first, so 0 stands for none.
	decoded     table.Buffer
	decodedPage int
	decoding    table.Arena
}

func (t *tape) newReader(column int) *tapeReader { return &tapeReader{tape: t, columns: []int{column}} }

// load gives all the columns of a resident page, and only the reader's own of any other.
func (r *tapeReader) load(page int) *table.Buffer {
	if page < len(r.resident) {
		return r.resident[page]
	}
	if page == r.decodedPage {
		return &r.decoded
	}
	r.decoded.Reset()
	r.decodedPage = page
	err := r.stored.LentInput(r.task.Context, page-len(r.resident), false)(func(batch codec.Batch) error {
		b := batch.(*table.Batch)
		r.decoding.Reset()
		r.decoded.Append(&r.decoding, b.Rows, b.Pick(r.columns).Columns)
		return nil
	})
	if err != nil {
		r.task.Abort(err)
	}
	return &r.decoded
}

// source is for a reader of one column.
func (r *tapeReader) source(page int) table.Source {
	if page < len(r.resident) {
		return r.resident[page].Column(r.columns[0])
	}
	return r.load(page).Column(0)
}

// values returns that column of a whole page, flat.
func (r *tapeReader) values(a *table.Arena, page int) table.Vector {
	return r.source(page).Gather(a, table.Every(r.rowsOf(page)))
}

// A cursor reads single values of one column, in a form of its user's choice.
type cursor[T any] struct {
	reader *tapeReader
	decode func(a *table.Arena, v table.Vector) []T
	arena  table.Arena
	// first is the position of the page that values has.
	first  int64
	values []T
}

func newNumberCursor(t *tape, column int) *cursor[int64] {
	numbers := func(_ *table.Arena, v table.Vector) []int64 { return v.As[int64]() }
	return &cursor[int64]{reader: t.newReader(column), decode: numbers}
}

func (c *cursor[T]) at(position int64) T {
	if uint64(position-c.first) >= uint64(len(c.values)) {
		c.turnTo(position)
	}
	return c.values[position-c.first]
}

func (c *cursor[T]) turnTo(position int64) {
	page := c.reader.pageOf(position)
	c.arena.Reset()
	c.first, c.values = c.reader.starts[page], c.decode(&c.arena, c.reader.values(&c.arena, page))
}

// A seeker searches a column that ascends. It gallops from where its last search ended, since the next one mostly ends
// close by: its strides double until one passes the target, and then halve.
type seeker[T cmp.Ordered] struct {
	*cursor[T]
	// passesEqual says that it looks for a value above the target. Otherwise an equal one will do.
	passesEqual bool
	position    int64
	target      T
}

// seek returns the position of the first such value within some rows, or their end.
func (s *seeker[T]) seek(within span, target T) int64 {
	isBefore := func(position int64) bool {
		value := s.at(position)
		return value < target || s.passesEqual && value == target
	}
	// The answer is at least low, and at most high.
	low := min(max(s.position, within.from), within.to)
	high := low
	for stride := int64(1); target < s.target && low > within.from && !isBefore(low-1); stride *= 2 {
		low, high = max(low-stride, within.from), low-1
	}
	wentBack := high < min(s.position, within.to)
	for stride := int64(1); !wentBack && high < within.to && isBefore(high); stride *= 2 {
		low, high = high+1, min(high+stride, within.to)
	}
	for low < high {
		if middle := low + (high-low)/2; isBefore(middle) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	s.position, s.target = low, target
	return low
}

// nowhere is the position of a row that does not exist.
const nowhere = -1

// A picker fetches the values of one column at any positions.
type picker struct {
	*tapeReader
	null   table.Vector
	picked table.Buffer
	order  []int32
}

func newPicker(t *tape, column int) *picker {
	return &picker{tapeReader: t.newReader(column), null: table.NullVector(t.schema[column].Type, 1)}
}

// pick gives NULL for nowhere. It visits each page once, and copies each value once however many rows have it.
func (p *picker) pick(a *table.Arena, positions []int64) table.Vector {
	p.order = p.order[:0]
	for row, position := range positions {
		if position != nowhere {
			p.order = append(p.order, int32(row))
		}
	}
	byPosition := func(i, j int32) int { return cmp.Compare(positions[i], positions[j]) }
	if !slices.IsSortedFunc(p.order, byPosition) {
		slices.SortFunc(p.order, byPosition)
	}
	p.picked.Reset()
	p.picked.Append(a, 1, []table.Vector{p.null})
	rows, inPage := a.Zeros[int32](len(positions)), a.Make[int32](len(positions))
	for rest := p.order; len(rest) > 0; {
		page := p.pageOf(positions[rest[0]])
		inPage = inPage[:0]
		for ; len(rest) > 0 && positions[rest[0]] < p.starts[page+1]; rest = rest[1:] {
			offset := int32(positions[rest[0]] - p.starts[page])
			if len(inPage) == 0 || inPage[len(inPage)-1] != offset {
				inPage = append(inPage, offset)
			}
			rows[rest[0]] = int32(p.picked.Rows + len(inPage) - 1)
		}
		p.picked.Append(a, len(inPage), []table.Vector{p.source(page).Gather(a, inPage)})
	}
	return table.Picked(p.picked.Column(0), rows)
}
