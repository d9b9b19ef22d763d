package kernel

import (
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A join is what Join and LeftJoin share. They differ in how they pair rows.
//
// It is a hash join: the rows of one input, the build side, go into a table by
// key, and each row of the other, the probe side, looks its key up there.
type join[T, U, K any] struct {
	leftKey  func(T) K
	rightKey func(U) K
	pairing  pairing[T, U]
	// outer keeps the left rows that match nothing.
	outer bool
	// buildLeft says that the table is made of the left input.
	buildLeft bool
}

// A pairing makes a join's output.
type pairing[T, U any] interface {
	// newPairer returns a function, for one goroutine, that gives a batch of
	// left[l[i]] paired with right[r[i]], or with nothing if r[i] is negative.
	newPairer() func(left []T, l []int32, right []U, r []int32) codec.Batch
}

// Join pairs the elements of two inputs that have equal keys.
type Join[T, U, K any, R Pair[T, U]] struct {
	LeftKey  func(T) K
	RightKey func(U) K
}

func joinProfile(kind string, fewestMatches float64) plan.Profile {
	rows := func(in []plan.Estimate) plan.Estimate {
		// Most joins look up a key that is unique in the smaller input.
		left, right := in[0], in[1]
		e := plan.Between(left.Low*fewestMatches, 2*max(left.High, right.High), left.Confidence*right.Confidence/2)
		e.Low = max(e.Low, max(left.Low, right.Low)/10)
		e.RowBytes = left.RowBytes + right.RowBytes
		return e
	}
	return plan.Profile{Kind: kind, Work: hashWork, Exchanged: 1, ByElement: true, Rows: rows}
}

// Profile implements plan.Op.
func (Join[T, U, K, R]) Profile() plan.Profile { return joinProfile("Join", 0) }

// Lower implements step.Operator.
func (j Join[T, U, K, R]) Lower(b *step.Builder, args []step.Arg) *step.Step {
	return join[T, U, K]{leftKey: j.LeftKey, rightKey: j.RightKey, pairing: innerPairs[T, U, R]{}}.lower(b, args)
}

type innerPairs[T, U any, R Pair[T, U]] struct{}

func (innerPairs[T, U, R]) newPairer() func([]T, []int32, []U, []int32) codec.Batch {
	var pairs []R
	return func(left []T, l []int32, right []U, r []int32) codec.Batch {
		pairs = resized(pairs, len(l))
		for i := range pairs {
			pairs[i] = R{left[l[i]], right[r[i]]}
		}
		return pairs
	}
}

// LeftJoin is Join that also gives each unmatched left element, paired with nil.
type LeftJoin[T, U, K any, R Pair[T, *U]] struct {
	LeftKey  func(T) K
	RightKey func(U) K
}

// Profile implements plan.Op.
func (LeftJoin[T, U, K, R]) Profile() plan.Profile { return joinProfile("LeftJoin", 1) }

// Lower implements step.Operator.
func (j LeftJoin[T, U, K, R]) Lower(b *step.Builder, args []step.Arg) *step.Step {
	outer := join[T, U, K]{leftKey: j.LeftKey, rightKey: j.RightKey, pairing: outerPairs[T, U, R]{}, outer: true}
	return outer.lower(b, args)
}

type outerPairs[T, U any, R Pair[T, *U]] struct{}

func (outerPairs[T, U, R]) newPairer() func([]T, []int32, []U, []int32) codec.Batch {
	var pairs []R
	return func(left []T, l []int32, right []U, r []int32) codec.Batch {
		pairs = resized(pairs, len(l))
		copies := make([]U, len(l)) // the receiver may keep the pointers
		for i := range pairs {
			var match *U
			if r[i] >= 0 {
				copies[i] = right[r[i]]
				match = &copies[i]
			}
			pairs[i] = R{left[l[i]], match}
		}
		return pairs
	}
}

// weigh is about what a table of so much data takes.
func weigh(rows, bytes float64) float64 {
	const bytesPerEntry = 16
	return bytes + bytesPerEntry*rows
}

func weighSize(size *step.Size) float64 { return weigh(float64(size.Rows), float64(size.Bytes)) }

// weighArg prefers a measurement to an estimate.
func weighArg(arg step.Arg) float64 {
	if arg.Size != nil {
		return weighSize(arg.Size)
	}
	return weigh(arg.Estimate.Rows(), arg.Estimate.Bytes())
}

var sideNames = [2]string{"left", "right"}

// lower builds one table of a small input and streams the other past it.
// Otherwise it exchanges both, and builds tables of the one that proves smaller.
func (j join[T, U, K]) lower(b *step.Builder, args []step.Arg) *step.Step {
	if built, ok := j.chooseBroadcast(b, args); ok {
		b.Meter.Note("built one table of the " + sideNames[built] + " input")
		j.buildLeft = built == 0
		var rows int
		if size := args[built].Size; size != nil {
			rows = int(size.Rows)
		}
		var builder step.SideBuilder = tableBuilder[U, K]{j.rightKey, rows}
		if j.buildLeft {
			builder = tableBuilder[T, K]{j.leftKey, rows}
		}
		table := step.Once(b, args[built], tableKey{b.Meter, built}, func(b *step.Builder) *step.Side {
			return b.Broadcast(args[built].Step, builder)
		})
		joined := b.Pipe(args[1-built].Step, broadcastJoin[T, U, K]{j}, b.Type, table)
		joined.Ordered = false
		return joined
	}
	left, right := shuffleBy(b, args, 0, j.leftKey), shuffleBy(b, args, 1, j.rightKey)
	built := 1
	args[0].Step, args[1].Step = left, right
	j.buildLeft = weighArg(args[0]) < weighArg(args[1])
	if j.buildLeft {
		built = 0
	}
	b.Meter.Note("exchanged both inputs, and built tables of the " + sideNames[built] + " one")
	return b.Merge(partitionJoin[T, U, K]{j}, left, right)
}

type tableKey struct {
	meter    *step.Meter
	position int
}

// chooseBroadcast picks the input to build one table of. A LeftJoin cannot
// share a table of its left input, since no task alone knows what went unmatched.
func (j join[T, U, K]) chooseBroadcast(b *step.Builder, args []step.Arg) (built int, ok bool) {
	limit := float64(b.BroadcastBytes)
	for i, arg := range args {
		// The table of what a loop does not change is built once, however small the other input.
		if arg.Repeats && !args[1-i].Repeats && weighArg(arg) <= limit && (i == 1 || !j.outer) {
			return i, true
		}
	}
	for {
		built = 1
		if weighArg(args[0]) < weighArg(args[1]) {
			built = 0
		}
		if built == 0 && j.outer || weighArg(args[built]) > limit {
			return 0, false
		}
		// If the guess was far off, the other input may now look smaller.
		if args[built].Size != nil {
			return built, true
		}
		_, args[built].Step = b.Keep(args[built].Step)
		if args[built].Size == nil {
			// The engine has put off the work, so only a safe estimate will do.
			e := args[built].Estimate
			return built, weigh(e.High, e.High*e.RowBytes) <= limit
		}
	}
}

// tableBuilder makes the table that all tasks of a broadcast join share.
type tableBuilder[B, K any] struct {
	key func(B) K
	// rows is their number, or 0 if that is not known.
	rows int
}

func (tb tableBuilder[B, K]) Build(t *step.Task, scope *step.Scope, in step.Input) (any, error) {
	table := newJoinTable[B, K](t)
	scope.Defer(table.reserved.Release)
	detach := newDetacher[B]()
	var own []B
	err := batches(in, func(rows []B) error {
		own = append(own[:0], rows...)
		detach(own)
		_, err := table.add(own, tb.key)
		table.expect(tb.rows)
		return err
	})
	table.seal()
	table.pile, table.task = nil, nil
	return table, err
}

type broadcastJoin[T, U, K any] struct{ join[T, U, K] }

func (j broadcastJoin[T, U, K]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	state := step.Scratch(t, func() *joiner[T, U, K] { return j.newJoiner(t) })
	if j.buildLeft {
		return state.probeLeftTable(t.Sides[0].(*joinTable[T, K]), in[0], emit)
	}
	return state.probeRightTable(t.Sides[0].(*joinTable[U, K]), in[0], emit)
}

type partitionJoin[T, U, K any] struct{ join[T, U, K] }

func (j partitionJoin[T, U, K]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	return step.Scratch(t, func() *joiner[T, U, K] { return j.newJoiner(t) }).run(in[0], in[1], j.buildLeft, 1, emit)
}
