package columnar

import (
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A JoinKind says which rows a join gives.
type JoinKind string

// The kinds of join. The last three give each left row at most once, and no column of the right.
const (
	Inner JoinKind = "inner"
	Left  JoinKind = "left"
	Full  JoinKind = "full"
	// Semi gives the left rows that match, and Anti those that do not.
	Semi JoinKind = "semi"
	Anti JoinKind = "anti"
	// Mark gives all, with a last column that says whether they match.
	Mark JoinKind = "mark"
)

// Pairs reports whether the join gives columns of its right input.
func (k JoinKind) Pairs() bool { return k == Inner || k == Left || k == Full }

// Join matches the rows whose keys are equal and for which Residual is true.
//
// It is a hash join. The input that turns out smaller is the build side, whatever the kind, and the other the probe
// side. If the build side is small, one table of it is shared by all tasks, and the probe side stays where it is.
// Otherwise both are exchanged by the hash of their keys, and each pair of buckets is joined alone
// (join_partition.go). In both cases the build side's keys first sift the probe side, near its source (sieve.go).
// Inequalities in the Residual narrow the rows of each key further (join_ranges.go).
type Join struct {
	Info
	Kind JoinKind
	// Inputs are the columns of the left and the right input, and Keys are computed from each.
	Inputs [2]table.Schema
	Keys   [2][]*expr.Expr
	// NullsMatch says, for each key, that NULL equals NULL.
	NullsMatch []bool
	// Residual and Columns count the left input's columns, and then the right's or the mark.
	Residual *expr.Expr
	Columns  []int
	// Pairs estimates all the pairs of rows, for each row of either input.
	Pairs float64
}

// Profile implements plan.Op.
func (j Join) Profile() plan.Profile {
	p := j.profile("Join", hashWork, j.Residual)
	if len(j.NullsMatch) == 0 && !j.Residual.IsTrue() && len(hashJoin{Join: j}.inequalities()) == 0 {
		// Nothing spares it from testing every pair.
		const longest = float64(time.Hour)
		p.Work += time.Duration(min(j.Pairs*float64(j.Residual.Size())*float64(valueWork), longest))
	}
	p.Growth = plan.WithPairs
	p.Exchanged = 0.5 // about as many joins broadcast as exchange
	return p
}

// The sides of a join, as positions among its inputs.
const (
	leftSide = iota
	rightSide
)

var sideNames = [...]string{"left", "right"}

// NeedsUnmatched reports whether the result depends on those rows of one input, 0 or 1, that match nothing.
func (j Join) NeedsUnmatched(side int) bool {
	if side == leftSide {
		return j.Kind != Inner && j.Kind != Semi
	}
	return j.Kind == Full
}

// tracks reports whether the join gives rows of a side alone, once it knows whether they have matched.
func (j Join) tracks(side int) bool { return side == leftSide && j.Kind != Inner || j.Kind == Full }

// A hashJoin is a Join whose build side has been chosen.
type hashJoin struct {
	Join
	borrower
	built int
}

func (h hashJoin) probed() int { return 1 - h.built }

// A joinInput is an argument that may have been stored, to measure it.
type joinInput struct {
	step.Arg
	// kept is set if it can be read again before its last reading, which is the Arg.
	kept *step.Step
}

func (in joinInput) rows() float64 {
	if in.Size != nil {
		return float64(in.Size.Rows)
	}
	return in.Estimate.Rows()
}

// weigh gives the bytes of a table of so many of the rows.
func (in joinInput) weigh(rows float64) float64 {
	const bytesPerEntry = 32
	return rows * (in.Estimate.RowBytes + bytesPerEntry)
}

// tableBytes is the most that a table of all the rows is taken to need.
func (in joinInput) tableBytes() float64 {
	if in.Size != nil {
		return in.weigh(in.rows()) + float64(in.Size.Bytes)
	}
	return in.weigh(in.Estimate.High)
}

// measure stores the input, unless it is plainly too large both for one table and for a sieve.
func (in *joinInput) measure(b *step.Builder) {
	if in.kept == nil && (in.Size != nil || in.Estimate.Low*sieveBytesPerRow <= float64(b.BroadcastBytes)) {
		in.kept, in.Step = b.Keep(in.Step)
	}
}

// Lower implements step.Operator. It stores the input that seems smaller, and the other too if that then seems so.
func (j Join) Lower(b *step.Builder, args []step.Arg) *step.Step {
	inputs := [2]joinInput{{Arg: args[leftSide]}, {Arg: args[rightSide]}}
	for range inputs {
		inputs[j.buildSide(b, inputs)].measure(b)
	}
	h := hashJoin{Join: j, built: j.buildSide(b, inputs)}
	if h.sharesTable(b, inputs) {
		b.Meter.Note("built one table of the " + sideNames[h.built] + " input")
		return h.lowerShared(b, inputs[h.built], inputs[h.probed()])
	}
	b.Meter.Note("exchanged both inputs, and built tables of the " + sideNames[h.built] + " one")
	return h.lowerExchanged(b, inputs)
}

// buildSide is the right one, unless the left is clearly smaller.
func (j Join) buildSide(b *step.Builder, inputs [2]joinInput) int {
	const clearly = 2
	onLeft, onRight := hashJoin{Join: j, built: leftSide}, hashJoin{Join: j, built: rightSide}
	left, right := inputs[leftSide], inputs[rightSide]
	switch {
	case clearly*left.rows() >= right.rows():
		return rightSide
	case !j.Kind.Pairs() && len(onLeft.inequalities()) > 0:
		return rightSide // where a left row stops at its first match, however many there are
	case onRight.sharesTable(b, inputs) && (right.Repeats && !left.Repeats || !onLeft.mayShare(b, left)):
		return rightSide
	}
	return leftSide
}

// mayShare reports whether tasks could share a table. If they mark its rows, it takes one process, and serves once.
func (h hashJoin) mayShare(b *step.Builder, built joinInput) bool {
	return !h.tracks(h.built) || b.SharesMemory && !built.Repeats
}

func (h hashJoin) sharesTable(b *step.Builder, inputs [2]joinInput) bool {
	const cacheBytes = 16 << 20
	built, probed := inputs[h.built], inputs[h.probed()]
	limit := float64(b.BroadcastBytes)
	if len(h.NullsMatch) > 0 && !built.Repeats {
		// One worker builds the table while the others wait, so a large one pays only if it spares a larger exchange.
		limit = min(limit, max(cacheBytes, probed.weigh(probed.rows())/float64(max(b.Workers, 2))))
	}
	return h.mayShare(b, built) && built.tableBytes() <= limit
}

func (h hashJoin) lowerShared(b *step.Builder, built, probed joinInput) *step.Step {
	broadcast := func(b *step.Builder) *step.Side { return b.Broadcast(built.Step, tableBuilder{h}) }
	side := step.Once(b, built.Arg, b.Meter, broadcast)
	joined := b.Pipe(h.sift(b, probed, side), sharedJoin{h}, b.Type, side)
	joined.Ordered = false
	if !h.tracks(h.built) {
		return joined
	}
	// Only after the last probe is it known which rows of the table have matched.
	_, joined = b.Keep(joined)
	if b.Err() != nil {
		return joined
	}
	t := side.Value.(*joinTable)
	var splits []step.Split
	rowsPerSplit := max(t.rows.Rows/(4*b.Workers), b.BatchSize)
	for from := 0; from < t.rows.Rows; from += rowsPerSplit {
		splits = append(splits, step.SplitFunc(func(task *step.Task, emit step.Emit) error {
			return h.emitBuilt(task, t, from, min(from+rowsPerSplit, t.rows.Rows), emit)
		}))
	}
	return b.Concat(joined, b.Scan(splits))
}

func (h hashJoin) lowerExchanged(b *step.Builder, inputs [2]joinInput) *step.Step {
	const muchLarger = 4
	built, probed := inputs[h.built], &inputs[h.probed()]
	affordsSieve := built.kept != nil && built.rows()*sieveBytesPerRow <= float64(b.BroadcastBytes)
	if affordsSieve && muchLarger*built.rows() < probed.rows() && len(h.siftedKeys(*probed)) > 0 {
		probed.Step = h.sift(b, *probed, h.broadcastSieves(b, built.kept))
	}
	// An input that repeats is exchanged only once, so every turn must have the same buckets.
	if !built.Repeats && !probed.Repeats {
		fitBuckets(b, built.rows())
	}
	var exchanged [2]*step.Step
	for side, in := range inputs {
		exchanged[side] = b.Shuffle(in.Arg, side, keyRouter{keys: h.Keys[side]}, in.Type)
	}
	return b.Merge(partitionJoin{h}, exchanged[:]...)
}

type tableBuilder struct{ hashJoin }

func (j tableBuilder) Build(t *step.Task, scope *step.Scope, in step.Input) (any, error) {
	filler := newTableFiller(t, j.hashJoin)
	scope.Defer(filler.reserved.Release)
	err := filler.batches(in, func(b *table.Batch) error {
		_, err := filler.add(b)
		return err
	})
	if err != nil {
		return nil, err
	}
	built := filler.finish()
	built.encodeTexts()
	return built, nil
}

type sharedJoin struct{ hashJoin }

func (j sharedJoin) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	p := step.Scratch(t, func() *prober {
		p := newProber(t, j.hashJoin)
		p.use(t.Sides[0].(*joinTable))
		return p
	})
	return p.stream(in[0], emit)
}

// origin also finds a column of the build side, if it is a key that equals one of the probe side.
func (j sharedJoin) origin(column int) (int, bool) {
	side, position := j.sideOf(j.Columns[column])
	if side == j.probed() {
		return position, position < len(j.Inputs[side])
	}
	for i, key := range j.Keys[j.built] {
		if at, isColumn := columnOf(key); isColumn && at == position && j.Kind == Inner {
			return columnOf(j.Keys[j.probed()][i])
		}
	}
	return 0, false
}

// sideOf says where a position among the columns of both inputs is. The mark counts as the left side's last.
func (j Join) sideOf(position int) (side, within int) {
	if width := len(j.Inputs[leftSide]); position >= width && j.Kind.Pairs() {
		return rightSide, position - width
	}
	return leftSide, position
}
