package columnar

import (
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Sort gives some Columns of its rows, in the order of the Keys.
//
// It sorts by normalized keys: the Keys of a row are encoded as one string whose bytes compare as the row does, in
// every direction. So the sort itself knows nothing of types or NULLs. It is a sample sort: splitters cut the order
// into ranges of about equal size, the rows are exchanged by range, and each range is sorted alone.
type Sort struct {
	Info
	Keys       []*expr.Expr
	Directions []table.Direction
	Columns    []int
	// Wanted, if positive, says that only so many of the first rows will be read.
	Wanted int
}

// Profile implements plan.Op.
func (s Sort) Profile() plan.Profile {
	if s.Wanted > 0 {
		p := s.profile("Sort", fewGroupsWork, s.Keys...)
		p.Sorts = true
		return p
	}
	p := s.profile("Sort", sortWork, s.Keys...)
	p.Sorts = true
	p.Exchanged = 1
	return p
}

// An ordering is a Sort whose keys have become columns, which follow those of the result where they are not among them.
type ordering struct {
	borrower
	schema     table.Schema
	keys       []int
	directions []table.Direction
	// width counts the columns of the result.
	width int
}

// Lower implements step.Operator.
func (s Sort) Lower(b *step.Builder, args []step.Arg) *step.Step {
	const rowsPerRange, mostPruned = 2048, 1 << 20
	columns := make([]*expr.Expr, len(s.Columns))
	for i, position := range s.Columns {
		columns[i] = expr.Column(expr.ID(position), s.Output[i].Name, s.Output[i].Type)
	}
	o := ordering{directions: s.Directions, width: len(columns)}
	columns, o.keys = withKeys(columns, s.Keys)
	for _, c := range columns {
		o.schema = append(o.schema, table.Column{Name: c.Name, Type: c.Type})
	}
	rowType := o.schema.BatchType()
	in := b.Pipe(args[0].Step, Project{Exprs: columns}, rowType)
	// Each partition passes on as many rows as are wanted, so very many leave nothing to drop.
	isPruned := 0 < s.Wanted && s.Wanted <= mostPruned
	if isPruned {
		in = b.Pipe(in, topRows{o, s.Wanted}, rowType)
	}
	kept, last := b.Keep(in)
	rows := args[0].Estimate.High
	if kept.Size != nil {
		rows = float64(kept.Size.Rows)
	} else if isPruned {
		rows = min(rows, float64(s.Wanted)*float64(kept.Partitions()))
	}
	var sorted *step.Step
	if ranges := int(min(float64(b.Buckets), rows/rowsPerRange)); ranges < 2 {
		sorted = b.Pipe(b.Gather(last), rangeSort{o}, b.Type)
	} else {
		splitters := o.broadcastSplitters(b, kept, ranges)
		sorted = b.Merge(rangeSort{o}, step.Drained(b.Exchange(last, rangeRouter{o}, rowType, ranges, splitters)))
	}
	sorted.Ordered, sorted.KeepsCount = true, true
	return sorted
}

// A keyer gives rows their normalized keys, on one goroutine.
type keyer struct {
	ordering
	workspace
	encoder table.Keys
}

func (o ordering) newKeyer(t *step.Task) *keyer {
	return &keyer{ordering: o, workspace: newWorkspace(t), encoder: table.Keys{Directions: o.directions}}
}

// keysOf returns keys that are valid until the next call.
func (k *keyer) keysOf(b *table.Batch) []string {
	return k.encoder.Of(b.Pick(k.keys).Plain(k.arena).Columns, b.Rows)
}

// withKeys calls f with each piece of a batch that is not too large to copy, and with its keys.
func (k *keyer) withKeys(b *table.Batch, f func(b *table.Batch, keys []string) error) error {
	return b.EachPiece(k.arena, b.Rows, func(piece *table.Batch) error { return f(piece, k.keysOf(piece)) })
}

// eachWithKeys is withKeys for a whole input.
func (k *keyer) eachWithKeys(in step.Input, f func(b *table.Batch, keys []string) error) error {
	return k.batches(in, func(b *table.Batch) error { return k.withKeys(b, f) })
}

type rangeRouter struct{ ordering }

func (r rangeRouter) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	k, splitters := r.newKeyer(t), t.Sides[0].([]string)
	return k.eachWithKeys(in[0], func(b *table.Batch, keys []string) error {
		routes := k.arena.Make[int32](b.Rows)
		for i, key := range keys {
			below, _ := slices.BinarySearch(splitters, key)
			routes[i] = int32(below)
		}
		return emit(codec.Routed{Rows: b, Buckets: routes})
	})
}

// A sorter holds rows in memory, each followed by its key, and sorts them by radix.
type sorter struct {
	*keyer
	reserved *spill.Reservation
	rows     table.Buffer
	texts    kernel.TextSorter
	sorting  table.Arena
}

func (o ordering) newSorter(t *step.Task) *sorter {
	return &sorter{keyer: o.newKeyer(t), reserved: t.Budget.Reserve()}
}

func (s *sorter) add(b *table.Batch, keys []string) (fits bool, err error) {
	// sortBytes is what sorting takes for each row.
	const sortBytes = 56
	s.rows.Append(s.arena, b.Rows, append(slices.Clip(b.Columns), table.VectorOf(keys, nil)))
	fits, err = s.reserved.Resize(s.task.Context, s.rows.Bytes()+sortBytes*int64(s.rows.Rows))
	return fits && s.rows.HasRoom(), err
}

func (s *sorter) reset() {
	s.rows.Reset()
	s.reserved.Release()
}

// order lists the rows in their order, until its next call.
func (s *sorter) order() []int32 {
	if s.rows.Rows == 0 {
		return nil
	}
	s.sorting.Reset()
	keys := s.rows.Slice(&s.sorting, 0, s.rows.Rows).Columns[len(s.schema)].Flat(&s.sorting)
	return s.texts.Sort(keys.As[string]())
}

// emitRows emits the first columns of some rows.
func (s *sorter) emitRows(rows []int32, width int, emit step.Emit) error {
	for some := range slices.Chunk(rows, s.task.LentBatchSize()) {
		if err := emit(table.Lend(len(some), s.rows.Select(some).Columns[:width])); err != nil {
			return err
		}
	}
	return nil
}

// A rangeSort sorts one range.
type rangeSort struct{ ordering }

func (r rangeSort) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	return step.Scratch(t, func() *sorter { return r.newSorter(t) }).sort(in[0], emit)
}

// sort sorts in memory what fits. Otherwise it stores the rows, samples them on the way, and splits them again.
func (s *sorter) sort(in step.Input, emit step.Emit) error {
	defer s.reset()
	var scope step.Scope
	defer scope.Close()
	var overflow *step.Store
	var packer *codec.Packer
	samples := sample{wanted: samplesPerRange * overflowParts, mostBytes: s.task.Budget.Share() / 4}
	park := func(b *table.Batch, keys []string) error {
		samples.add(len(keys), func(rows []int32) []string { return table.Gather(nil, keys, rows) })
		return packer.Add(b)
	}
	err := s.eachWithKeys(in, func(b *table.Batch, keys []string) error {
		if overflow != nil {
			return park(b, keys)
		}
		if fits, err := s.add(b, keys); err != nil || fits || s.rows.Rows == 1 {
			return err
		}
		overflow = s.task.NewStore(s.schema.BatchType(), 1, s.task.Meter)
		scope.Defer(overflow.Close)
		packer = overflow.NewFiller(s.task.Context)
		defer s.reset()
		width := len(s.schema)
		return s.rows.EachSlice(&s.sorting, s.task.LentBatchSize(), func(_ int, b *table.Batch) error {
			return park(table.Lend(b.Rows, b.Columns[:width]), b.Columns[width].Flat(&s.sorting).As[string]())
		})
	})
	if err != nil {
		return err
	}
	if overflow == nil {
		return s.emitRows(s.order(), s.width, emit)
	}
	if err := packer.Flush(); err != nil {
		return err
	}
	overflow.Seal()
	splitters := splittersOf(samples.weighed(), overflowParts)
	return s.sortInParts(overflow.LentInput(s.task.Context, 0, true), splitters, emit)
}

// sortInParts has a part for the rows that equal each splitter, and one for those between each two. The first kind need
// no sorting, however many they are. And since the splitters are keys of the rows, each of the others is smaller.
func (s *sorter) sortInParts(in step.Input, splitters []string, emit step.Emit) error {
	ctx, count := s.task.Context, 2*len(splitters)+1
	parts := s.task.NewStore(s.schema.BatchType(), count, s.task.Meter)
	defer parts.Close()
	err := parts.Fill(ctx, func(park step.Emit) error {
		return s.eachWithKeys(in, func(b *table.Batch, keys []string) error {
			routes := s.arena.Make[int32](b.Rows)
			for i, key := range keys {
				below, isSplitter := slices.BinarySearch(splitters, key)
				routes[i] = int32(2*below) + int32(table.IntOf(isSplitter))
			}
			return park(codec.Routed{Rows: b, Buckets: routes})
		})
	})
	parts.Seal()
	for part := 0; part < count && err == nil; part++ {
		rows := parts.LentInput(ctx, part, true)
		if part%2 == 0 {
			err = s.sort(rows, emit)
		} else {
			err = s.batches(rows, func(b *table.Batch) error { return emit(table.Lend(b.Rows, b.Columns[:s.width])) })
		}
	}
	return err
}
