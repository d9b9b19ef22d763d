package columnar

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A Set is the values that one row gives: the elements of a list, or a series from a start to a stop by a step.
// So it has one argument, or three.
type Set []*expr.Expr

// IsSeries tells the two sorts apart.
func (s Set) IsSeries() bool { return len(s) > 1 }

// Type is that of its values.
func (s Set) Type() table.Type {
	if s.IsSeries() {
		return s[0].Type
	}
	return s[0].Type.Element()
}

// Length counts the values of a set of constants. It reports false for any other, and for one that would fail.
func (s Set) Length() (_ int64, isKnown bool) {
	var args []table.Vector
	for _, arg := range s {
		if !arg.IsConstant() {
			return 0, false
		}
		args = append(args, table.Constant(arg.Value, arg.Type))
	}
	lengths, err := s.newGenerator().load(nil, args)
	if err != nil {
		return 0, false
	}
	return lengths[0], true
}

func (s Set) newGenerator() generator {
	if s.IsSeries() {
		return newSeries(s.Type())
	}
	return new(listElements)
}

// A generator gives the values of a set, a few at a time.
type generator interface {
	// load takes the plain arguments of some rows, and returns how many values each has.
	load(a *table.Arena, args []table.Vector) (lengths []int64, _ error)
	// values returns those of some runs, which have so many together. Runs come in order.
	values(a *table.Arena, runs []valueRun, total int) table.Vector
}

// A valueRun is so many values of one row's set, from a position that is counted from 0.
type valueRun struct {
	row, count int32
	from       int64
}

type listElements struct{ lists *table.Lists }

func (l *listElements) load(a *table.Arena, args []table.Vector) ([]int64, error) {
	l.lists = args[0].Lists()
	lengths := a.Make[int64](len(l.lists.Spans))
	for row, span := range l.lists.Spans {
		lengths[row] = int64(span.Len())
	}
	return lengths, nil
}

// values copies no element. Lists that follow each other, as those of a file do, are just a slice of their elements.
func (l *listElements) values(a *table.Arena, runs []valueRun, total int) table.Vector {
	startOf := func(run valueRun) int32 { return l.lists.Spans[run.row].From + int32(run.from) }
	first := startOf(runs[0])
	next, areAdjacent := first, true
	for _, run := range runs {
		areAdjacent = areAdjacent && startOf(run) == next
		next += run.count
	}
	if areAdjacent {
		return l.lists.Elements.Slice(int(first), int(next))
	}
	positions := a.Make[int32](total)[:0]
	for _, run := range runs {
		start := startOf(run)
		for i := range run.count {
			positions = append(positions, start+i)
		}
	}
	return table.Picked(l.lists.Elements, positions)
}

// Unnest gives each row once for each value of some Sets. Those go side by side, and the shorter ones end in NULLs.
//
// It cuts its output into batches of a fixed size, wherever the sets end. So a row may have any number of values,
// and none is made before it is needed. The input's own columns are only picked, and never copied.
type Unnest struct {
	Info
	Sets []Set
	// KeepsEmpty says that a row without values is given once, with NULLs, as by a left join.
	KeepsEmpty bool
	Columns    []UnnestColumn
}

// An UnnestColumn says what a column of the output has.
type UnnestColumn struct {
	Source UnnestSource
	// Position is that of the input's column, or of the set.
	Position int
}

// An UnnestSource is where a column comes from.
type UnnestSource int

// The sources. The ordinality counts the values of each row from 1.
const (
	FromInput UnnestSource = iota
	FromSet
	FromOrdinality
)

// Profile implements plan.Op.
func (u Unnest) Profile() plan.Profile { return u.profile("Unnest", 0, slices.Concat(u.Sets...)...) }

// Lower implements step.Operator.
func (u Unnest) Lower(b *step.Builder, args []step.Arg) *step.Step {
	return b.Pipe(args[0].Step, u, b.Type)
}

// Run implements step.Kernel.
func (u Unnest) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	n := step.Scratch(t, func() *unnester { return newUnnester(t, u) })
	return n.batches(in[0], func(b *table.Batch) error {
		counts, err := n.load(b)
		if err != nil {
			return err
		}
		return n.emitValues(b, 0, counts, emit)
	})
}

// Borrows implements step.Borrower.
func (Unnest) Borrows() {}

func (u Unnest) origin(column int) (int, bool) {
	return u.Columns[column].Position, u.Columns[column].Source == FromInput
}

// An unnester is an Unnest on one goroutine.
type unnester struct {
	Unnest
	workspace
	evaluate   evaluator
	generators []generator
	// lengths has, for each set, that in each row of the batch. longest has the greatest of a row.
	lengths [][]int64
	longest []int64
	runs    []valueRun
	// output lends one batch of the output, of which there may be any number for one of the input.
	output table.Arena
}

func newUnnester(t *step.Task, u Unnest) *unnester {
	n := &unnester{Unnest: u, workspace: newWorkspace(t), lengths: make([][]int64, len(u.Sets))}
	n.evaluate = n.compile(slices.Concat(u.Sets...))
	for _, set := range u.Sets {
		n.generators = append(n.generators, set.newGenerator())
	}
	return n
}

// load computes the sets of a batch, and returns how often each row is to be given.
func (n *unnester) load(b *table.Batch) ([]int64, error) {
	args, err := n.evaluate(b)
	if err != nil {
		return nil, err
	}
	for i, arg := range args {
		args[i] = arg.Plain(n.arena)
	}
	n.longest = n.arena.Zeros[int64](b.Rows)
	for i, set := range n.Sets {
		n.lengths[i], err = n.generators[i].load(n.arena, args[:len(set)])
		if err != nil {
			return nil, err
		}
		args = args[len(set):]
		for row, length := range n.lengths[i] {
			n.longest[row] = max(n.longest[row], length)
		}
	}
	for _, c := range n.Columns {
		if c.Source == FromInput {
			b.Load(n.arena, c.Position) // or each batch of the output would decode it
		}
	}
	if !n.KeepsEmpty {
		return n.longest, nil
	}
	counts := n.arena.Make[int64](b.Rows)
	for row, length := range n.longest {
		counts[row] = max(length, 1)
	}
	return counts, nil
}

// emitValues gives each row's values from one position up to its end.
func (n *unnester) emitValues(b *table.Batch, start int64, ends []int64, emit step.Emit) error {
	size := int64(n.task.LentBatchSize())
	runs, room := n.runs[:0], size
	for row, end := range ends {
		for from := start; from < end; {
			count := min(end-from, room)
			runs = append(runs, valueRun{int32(row), int32(count), from})
			from, room = from+count, room-count
			if room > 0 {
				continue
			}
			if err := n.emitRuns(b, runs, int(size), emit); err != nil {
				return err
			}
			runs, room = runs[:0], size
		}
	}
	n.runs = runs
	if len(runs) == 0 {
		return nil
	}
	return n.emitRuns(b, runs, int(size-room), emit)
}

func (n *unnester) emitRuns(b *table.Batch, runs []valueRun, total int, emit step.Emit) error {
	if n.task.Stopped() {
		return n.task.Context.Err()
	}
	a := &n.output
	a.Reset()
	var selection *table.Selection
	columns := make([]table.Vector, len(n.Columns))
	for i, c := range n.Columns {
		switch c.Source {
		case FromInput:
			if selection == nil {
				selection = new(table.Select(a, rowsOfRuns(a, runs, total)))
			}
			columns[i] = selection.Of(b.Columns[c.Position])
		case FromSet:
			columns[i] = n.padded(n.generators[c.Position].values, n.lengths[c.Position], i, runs, total)
		case FromOrdinality:
			columns[i] = n.padded(ordinality, n.longest, i, runs, total)
		}
	}
	return emit(&table.Batch{Rows: total, Columns: columns, Lent: true, TextLasts: b.TextLasts})
}

func rowsOfRuns(a *table.Arena, runs []valueRun, total int) []int32 {
	rows := a.Make[int32](total)[:0]
	for _, run := range runs {
		for range run.count {
			rows = append(rows, run.row)
		}
	}
	return rows
}

func ordinality(a *table.Arena, runs []valueRun, total int) table.Vector {
	numbers := a.Make[int64](total)[:0]
	for _, run := range runs {
		for i := range int64(run.count) {
			numbers = append(numbers, run.from+i+1)
		}
	}
	return table.VectorOf(numbers, nil)
}

// padded returns a column of the output, which has NULL where a run goes past the length of its row.
func (n *unnester) padded(
	values func(*table.Arena, []valueRun, int) table.Vector, lengths []int64, column int, runs []valueRun, total int,
) table.Vector {
	a := &n.output
	if len(n.Sets) == 1 && !n.KeepsEmpty {
		return values(a, runs, total)
	}
	var within []valueRun
	var present int32
	positions := a.Make[int32](total)[:0]
	for _, run := range runs {
		count := int32(min(max(lengths[run.row]-run.from, 0), int64(run.count)))
		if count > 0 {
			within = append(within, valueRun{run.row, count, run.from})
		}
		for i := range count {
			positions = append(positions, present+i)
		}
		for range run.count - count {
			positions = append(positions, -1)
		}
		present += count
	}
	switch int(present) {
	case total:
		return values(a, runs, total)
	case 0:
		return table.NullVector(n.Output[column].Type, total)
	}
	return values(a, within, int(present)).Plain(a).TakeOrNull(positions)
}

// Generate is an Unnest of constants. It has no input, and each of its splits gives a range of the values.
type Generate struct {
	Unnest Unnest
	// Length is that of the longest set.
	Length int64
}

// Profile implements plan.Op.
func (g Generate) Profile() plan.Profile { return g.Unnest.profile("Generate", 0) }

// Lower implements step.Operator.
func (g Generate) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	const bytesPerValue, mostSplits = 8, 4096
	size := max(b.SplitBytes/bytesPerValue, g.Length/mostSplits, 1)
	var splits []step.Split
	for from := int64(0); from < g.Length; {
		to := from + min(size, g.Length-from)
		splits = append(splits, generatedRange{g.Unnest, from, to})
		from = to
	}
	return b.Scan(splits)
}

type generatedRange struct {
	unnest   Unnest
	from, to int64
}

// Read implements step.Split.
func (r generatedRange) Read(t *step.Task, emit step.Emit) error {
	n := step.Scratch(t, func() *unnester { return newUnnester(t, r.unnest) })
	n.arena.Reset()
	oneRow := table.Lend(1, nil)
	if _, err := n.load(oneRow); err != nil {
		return err
	}
	return n.emitValues(oneRow, r.from, []int64{r.to}, emit)
}
