package columnar

import (
	"errors"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Window gives some Columns of each row, and then a value for each of its Calls, which looks at the other rows of the
// same partition.
//
// The rows are exchanged by partition, and each bucket is sorted. They are then recorded on a tape, which spills
// (window_tape.go), and played back a batch at a time. For each row a framer finds the rows that a call looks at, as
// positions on the tape (window_frames.go). The functions read those through cursors of their own, which mostly move
// forward. So no partition or frame has to fit in memory.
type Window struct {
	Info
	Partition, Order []*expr.Expr
	Directions       []table.Direction
	Calls            []WindowCall
	Columns          []int
	// Top, if positive, says that all the calls are ranks, and that a row will be dropped if its rank is above this.
	// With TopIsDense, that is its dense rank.
	Top        int
	TopIsDense bool
}

// A WindowCall is one of expr's window functions, or a primitive aggregate.
type WindowCall struct {
	Function string
	Args     []*expr.Expr
	// Counted, if set, has a function that picks a row pass over those in which it is NULL.
	Counted *expr.Expr
	Frame   Frame
	Type    table.Type
	expr.Variant
}

// Map returns the call with each of its expressions changed.
func (c WindowCall) Map(change func(*expr.Expr) *expr.Expr) WindowCall {
	c.Args = slices.Clone(c.Args)
	for i, arg := range c.Args {
		c.Args[i] = change(arg)
	}
	for _, e := range []**expr.Expr{&c.Counted, &c.Frame.Key, &c.Frame.Start.Value, &c.Frame.End.Value} {
		if *e != nil {
			*e = change(*e)
		}
	}
	return c
}

// Equal reports whether two calls are the same.
func (c WindowCall) Equal(other WindowCall) bool {
	// What is left of a frame are numbers, and whether it has each expression.
	shapeOf := func(call WindowCall) Frame { return call.Map(func(*expr.Expr) *expr.Expr { return expr.True }).Frame }
	return c.Function == other.Function && c.Type.Equal(other.Type) && len(c.Args) == len(other.Args) &&
		c.Variant == other.Variant && shapeOf(c) == shapeOf(other) &&
		slices.EqualFunc(c.Exprs(), other.Exprs(), (*expr.Expr).Equal)
}

// Exprs lists what the call computes from each row.
func (c WindowCall) Exprs() (exprs []*expr.Expr) {
	c.Map(func(e *expr.Expr) *expr.Expr {
		exprs = append(exprs, e)
		return e
	})
	return exprs
}

// Profile implements plan.Op.
func (w Window) Profile() plan.Profile {
	exprs := slices.Concat(w.Partition, w.Order)
	work := sortWork
	for _, c := range w.Calls {
		exprs = append(exprs, c.Exprs()...)
		work += fewGroupsWork
	}
	p := w.profile("Window", work, exprs...)
	p.Sorts = true
	p.Exchanged = 1
	return p
}

// Lower implements step.Operator.
func (w Window) Lower(b *step.Builder, args []step.Arg) *step.Step {
	stored, player := w.layOut()
	in := args[0]
	in.Step = b.Pipe(in.Step, Project{Exprs: stored}, player.schema.BatchType())
	played := b.Pipe(w.arrange(b, in, player), player, b.Type)
	played.Ordered = false
	return played
}

// layOut makes a column of each expression that the window needs, and returns a player that refers to those.
func (w Window) layOut() (stored []*expr.Expr, p windowPlayer) {
	for i, position := range w.Columns {
		stored = append(stored, expr.Column(expr.ID(position), w.Output[i].Name, w.Output[i].Type))
	}
	p.width, p.directions = len(stored), w.Directions
	stored, p.partition = withKeys(stored, w.Partition)
	stored, p.order = withKeys(stored, w.Order)
	store := func(e *expr.Expr) *expr.Expr {
		var positions []int
		stored, positions = withKeys(stored, []*expr.Expr{e})
		return expr.Column(expr.ID(positions[0]), "", e.Type)
	}
	for _, c := range w.Calls {
		if c.Function == JoinTexts || c.Function == expr.PrimitiveCollect || c.Function == Count && len(c.Args) > 0 {
			c.Counted = c.Args[0]
		}
		p.calls = append(p.calls, c.Map(store))
	}
	for _, e := range stored {
		p.schema = append(p.schema, table.Column{Name: e.Name, Type: e.Type})
	}
	return stored, p
}

// arrange brings the rows of each partition together, in their order.
func (w Window) arrange(b *step.Builder, in step.Arg, p windowPlayer) *step.Step {
	columns := columnsAt(p.schema)
	at := func(positions []int) (picked []*expr.Expr) {
		for _, position := range positions {
			picked = append(picked, columns[position])
		}
		return picked
	}
	sorting := *b
	sorting.Type = in.Type
	top := groupTop{
		partition: at(p.partition), order: at(p.order), directions: w.Directions, wanted: w.Top, isDense: w.TopIsDense,
	}
	switch {
	case len(p.partition) == 0 && len(p.order) == 0:
		return b.Gather(in.Step)
	case len(p.partition) == 0:
		if w.Top > 0 {
			in.Step = b.Pipe(in.Step, top, in.Type)
		}
		sort := Sort{Info: Info{Output: p.schema}, Keys: at(p.order), Directions: w.Directions}
		for position := range columns {
			sort.Columns = append(sort.Columns, position)
		}
		return b.Gather(sort.Lower(&sorting, []step.Arg{in}))
	}
	var router step.Kernel = keyRouter{keys: top.partition}
	if w.Top > 0 {
		router = top
	}
	fitBuckets(b, in.Estimate.Rows())
	order := ordering{
		schema:     p.schema,
		keys:       slices.Concat(p.partition, p.order),
		directions: slices.Concat(make([]table.Direction, len(p.partition)), w.Directions),
		width:      len(p.schema),
	}
	return sorting.Merge(rangeSort{order}, step.Drained(b.Exchange(in.Step, router, in.Type, b.Buckets)))
}

// A windowPlayer computes the calls over rows that have been arranged. Each of their expressions is a column.
type windowPlayer struct {
	borrower
	schema table.Schema
	// width counts the columns that are passed on, which come first.
	width            int
	partition, order []int
	directions       []table.Direction
	calls            []WindowCall
}

// A windowFunction gives the values of a call for some rows, at their places.
type windowFunction func(a *table.Arena, rows *table.Batch, places []place) (table.Vector, error)

func (p windowPlayer) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	var scope step.Scope
	defer scope.Close()
	recorded, err := p.record(t, &scope, in[0])
	if err != nil {
		return err
	}
	playback := playback{windowPlayer: p, emit: emit}
	for i := range p.calls {
		playback.functions = append(playback.functions, p.newFunction(recorded, i))
	}
	placer := newPlacer(recorded, p.numberColumn(partitionNumbers), p.numberColumn(peerNumbers))
	return recorded.eachBatch(func(first int64, rows *table.Batch) error {
		if t.Stopped() {
			return t.Context.Err()
		}
		return playback.play(rows, placer.placesOf(first, rows))
	})
}

func (p windowPlayer) newFunction(recorded *tape, call int) windowFunction {
	c := p.calls[call]
	newTally := func() tally {
		if c.Counted == nil {
			return everyRow{}
		}
		return newCountedRows(recorded, p.numberColumn(countsOfCalls+call))
	}
	if rank := rankFunction(c); rank != nil {
		return rank
	}
	if c.Function == expr.Lag || c.Function == expr.Lead {
		return shifted(recorded, c, newTally())
	}
	frames := newFramer(recorded, c.Frame, p.directions, p.numberColumn(peerNumbers))
	switch c.Function {
	case Count:
		return frameCounts(frames, newTally)
	case JoinTexts:
		return joinedTexts(recorded, c, frames, newTally)
	case expr.FirstValue, expr.LastValue, expr.NthValue:
		return valueInFrame(recorded, c, frames, newTally)
	case expr.PrimitiveCollect:
		return listsOfFrames(recorded, c, frames, newTally)
	case expr.PrimitivePick, CountDistinct:
		return ofMultisets(recorded, c, frames)
	}
	return frameAggregate(recorded, c, frames)
}

type playback struct {
	windowPlayer
	functions []windowFunction
	arena     table.Arena
	emit      step.Emit
}

// play takes each half of some rows in turn, if they make too much text.
func (p *playback) play(rows *table.Batch, places []place) error {
	p.arena.Reset()
	played := table.Lend(rows.Rows, slices.Clone(rows.Columns[:p.width]))
	for _, function := range p.functions {
		v, err := function(&p.arena, rows, places)
		if half := rows.Rows / 2; errors.Is(err, expr.ErrTooManyRows) {
			if err := p.play(rows.Slice(0, half), places[:half]); err != nil {
				return err
			}
			return p.play(rows.Slice(half, rows.Rows), places[half:])
		}
		if err != nil {
			return err
		}
		played.Columns = append(played.Columns, v)
	}
	return p.emit(played)
}

// These columns follow the stored ones on the tape. Each ascends. The first two number the partitions and the groups
// of peers. Then each call has one that counts the rows so far in which its Counted has a value.
const (
	partitionNumbers = iota
	peerNumbers
	countsOfCalls
)

func (p windowPlayer) numberColumn(which int) int {
	column := len(p.schema) + min(which, countsOfCalls)
	for _, c := range p.calls[:max(which-countsOfCalls, 0)] {
		column += int(table.IntOf(c.Counted != nil))
	}
	return column
}

func (p windowPlayer) record(t *step.Task, scope *step.Scope, in step.Input) (*tape, error) {
	schema := slices.Clone(p.schema)
	for len(schema) < p.numberColumn(countsOfCalls+len(p.calls)) {
		schema = append(schema, table.Column{Type: table.Of(table.Int)})
	}
	recorded, w := newTape(t, scope, schema), newWorkspace(t)
	var partitions, peers runCounter
	counts := make([]int64, len(p.calls))
	add := func(b *table.Batch) error {
		a := w.arena
		partition := table.VectorOf(partitions.number(a, b.Pick(p.partition)), nil)
		ofPeers := b.Pick(p.order)
		ofPeers.Columns = append(ofPeers.Columns, partition)
		columns := append(slices.Clone(b.Columns), partition, table.VectorOf(peers.number(a, ofPeers), nil))
		for i, c := range p.calls {
			if c.Counted != nil {
				columns = append(columns, countValues(a, b.Columns[c.Counted.ID].Flat(a), &counts[i]))
			}
		}
		return recorded.add(a, table.Lend(b.Rows, columns))
	}
	err := w.batches(in, func(b *table.Batch) error { return b.EachPiece(w.arena, b.Rows, add) })
	if err != nil {
		return nil, err
	}
	return recorded, recorded.seal()
}

// A runCounter numbers the runs of rows that have equal keys.
type runCounter struct {
	encoder table.Keys
	last    []byte
	runs    int64
}

func (c *runCounter) number(a *table.Arena, keys *table.Batch) []int64 {
	numbers, previous := a.Make[int64](keys.Rows), string(c.last)
	for row, key := range c.encoder.Of(keys.Plain(a).Columns, keys.Rows) {
		c.runs += table.IntOf(key != previous)
		numbers[row], previous = c.runs, key
	}
	c.last = append(c.last[:0], previous...)
	return numbers
}

// countValues goes on with a running count of those that are not NULL.
func countValues(a *table.Arena, v table.Vector, count *int64) table.Vector {
	counts := a.Make[int64](v.Len())
	for row := range counts {
		*count += table.IntOf(!v.IsNull(row))
		counts[row] = *count
	}
	return table.VectorOf(counts, nil)
}
