package executor

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/optimizer"
	"github.com/dalang/dalang/internal/plan"
)

// No estimate can tell how long a function of the program takes, or how many rows it lets through. A pilot run finds
// out, by running a chain of functions in the driver on a sample: the first splits of its input.
//
//	first splits ── chain, in the driver ──────────── head ─┐
//	                                                        ├─ the chain's output
//	other splits ── chain, where it is placed now ── rest ──┘
//
// Its output is kept, so no function is called twice for a row, and the order of the rows stays.

// A pilot is the pilot run of one chain.
type pilot struct {
	chain
	splits int
	// A base that is no source has its first splits in opening, and then others. rest is all that the pilot has left.
	opening *opening
	others  step.Stream
	rest    *step.Stream
	// head is the output so far, on the home platform.
	head platform.Channel
	// given counts the rows that went in.
	given step.Meter
	// sides has each operator's time for its side inputs, in nanoseconds.
	sides []int64
	// takers lists the platforms that could run the chain, and so can read a part of a source.
	takers []string
	// setUp is what the functions took before they asked for a row.
	setUp time.Duration
}

const (
	// pilotTime is long enough to measure, and too short to notice.
	pilotTime = 5 * time.Millisecond
	// longestPilot is little beside the start of a cluster.
	longestPilot = 250 * time.Millisecond
)

// hasSeenEnough lets a pilot go on for a small part of the time that the whole chain now seems to take. One slow call
// among the first few rows would otherwise send a short job to a cluster.
func (p *pilot) hasSeenEnough(elapsed time.Duration, all plan.Estimate) bool {
	const part = 200
	whole := elapsed.Seconds() * all.Rows() / float64(max(p.given.Rows.Load(), 1))
	return elapsed >= longestPilot || elapsed >= pilotTime && elapsed.Seconds() >= whole/part
}

// pilotSources runs the pilots that need nothing but a source, so that they can spare the start of an engine.
func (j *job) pilotSources(ctx context.Context) (err error) {
	hasSides := func(o *plan.Operator) bool { return len(o.Inputs) > 1 }
	for i := 0; i < len(j.graph.Operators) && err == nil; i++ {
		c := j.chains[j.graph.Operators[i]]
		if c != nil && c.startsAtSource() && !slices.ContainsFunc(c, hasSides) {
			err = j.pilotChain(ctx, c.last())
		}
	}
	return err
}

// pilotChain makes the pilot run of the chain that ends in an operator, if there is to be one.
func (j *job) pilotChain(ctx context.Context, last *plan.Operator) error {
	p := &pilot{chain: j.chains[last]}
	delete(j.chains, last)
	if p.chain == nil || j.looping != nil || !j.hasPatience() || !j.worthPiloting(p.chain) {
		return nil
	}
	for _, o := range p.chain {
		if err := j.produceAll(ctx, o.Inputs[1:], j.root); err != nil {
			return err
		}
	}
	begin := j.firstPartitions
	if p.startsAtSource() {
		begin = j.firstPieces
	}
	first, err := begin(ctx, p)
	if err != nil || first.Partitions == 0 {
		return err
	}
	if err := j.runPilot(ctx, p, first); err != nil {
		return err
	}
	j.meters[p.base().Index].SetPlatform(j.view.Platform(p.base()))
	for _, o := range p.chain {
		j.meters[o.Index].SetPlatform(j.view.Platform(o))
		j.pilots[o] = p
	}
	if p.opening != nil {
		p.rest = new(p.opening.before(p.others))
	}
	if p.startsAtSource() {
		j.pilots[p.base()] = p
		p.takers = j.takers(p.last())
		j.learn(p.base(), func(m *optimizer.Measured) { m.Sampled = true })
	}
	return j.reviseFor(ctx, "after "+english.Plural(p.splits, "split", ""), j.learnFrom(p))
}

// firstPieces returns the sample of a source as one partition, which ends when enough has been seen.
func (j *job) firstPieces(ctx context.Context, p *pilot) (step.Stream, error) {
	home, source := j.engine(j.home), p.base()
	op, lowers := source.Op.(step.Operator)
	handsOverColumns := takesColumns(p.chain[0]) && j.view.Platform(source) != j.view.Platform(p.chain[0])
	if !lowers || !source.Profile.Sampleable || !j.runsAtHome(source) || handsOverColumns {
		return step.Stream{}, nil
	}
	channel, err := home.Apply(ctx, platform.Call{
		Operator: source,
		View:     j.view,
		Op:       sampledSource{op, step.Sample{Pieces: step.MostSamplePieces, Only: true}},
		Scope:    j.root.scope,
		Meter:    j.meters[source.Index],
	})
	if err != nil {
		return step.Stream{}, err
	}
	pieces, err := home.Export(ctx, j.root.scope, channel)
	if err != nil {
		return step.Stream{}, err
	}
	all := j.view.Estimate(source)
	open := func(ctx context.Context) step.Reader {
		opened := time.Now()
		read := pieces.Open(ctx)
		return func(_ int, emit step.Emit) error {
			p.setUp = time.Since(opened)
			for piece := range pieces.Partitions {
				p.splits++
				if err := read(piece, emit); err != nil {
					return err
				}
				if p.hasSeenEnough(time.Since(opened)-p.setUp, all) {
					break
				}
			}
			return nil
		}
	}
	partitions := min(pieces.Partitions, 1)
	return step.Stream{Type: pieces.Type, Partitions: partitions, Ordered: pieces.Ordered, Open: open}, nil
}

// firstPartitions returns a partition for each worker, of a base that the driver has. They end when the time is up.
func (j *job) firstPartitions(ctx context.Context, p *pilot) (step.Stream, error) {
	base := p.base()
	r, err := j.produce(ctx, base, j.root)
	if err != nil || r.holder != j.home || !j.worthPiloting(p.chain) || j.streamsFromCluster(base) {
		return step.Stream{}, err
	}
	c, err := j.copyOn(ctx, base, r, j.home, len(base.Consumers) > 1)
	if err != nil {
		return step.Stream{}, err
	}
	all, err := j.engine(j.home).Export(ctx, r.scope, c.Channel)
	// A base that the program may stop reading need have no end, so it is not stored, and the pilot is not cut short.
	canCut := j.graph.SurelyDrained()[base.Index] || surelyEnds(base)
	// Few partitions may be large ones, unless they are those of an exchange.
	const waves = 3
	fewAreSmall := base.Profile.Exchanged > 0 && len(base.Inputs) == 1 && (guessed(base) || canCut)
	if err != nil || all.Partitions < waves*j.driver.Workers && !fewAreSmall {
		return step.Stream{}, err
	}
	p.splits = min(j.driver.Workers, all.Partitions)
	p.others = all.Part(p.splits, all.Partitions)
	first := all.Part(0, p.splits)
	if p.splits == 0 || !canCut {
		p.rest = &p.others
		return first, nil
	}
	p.opening, err = j.storeOpening(ctx, first, j.meters[base.Index])
	if err != nil {
		return step.Stream{}, err
	}
	return p.opening.head(j.driver.Workers, longestPilot), nil
}

// streamsFromCluster reports whether rows may come to an operator straight from a cluster. They must then be read in
// one go, since the cluster's job is cancelled when its readers leave.
func (j *job) streamsFromCluster(last *plan.Operator) bool {
	streams := map[*plan.Operator]bool{}
	doesStream := func(o *plan.Operator) bool { return streams[o] }
	for _, o := range j.graph.Operators[:last.Index+1] {
		_, isRemote := j.engine(j.view.Platform(o)).(platform.Remote)
		isStored := o.Profile.Exchanged > 0 && len(o.Inputs) == 1
		streams[o] = isRemote || !isStored && slices.ContainsFunc(o.Inputs, doesStream)
	}
	return streams[last]
}

// surelyEnds reports whether an operator reads an exchange, and has no function that could emit for ever.
func surelyEnds(o *plan.Operator) bool {
	return o.Profile.Exchanged > 0 && len(o.Inputs) == 1 && !o.Profile.ProgramPulls && o.Profile.Kind != "MapGroups"
}

func (j *job) runPilot(ctx context.Context, p *pilot, first step.Stream) error {
	home, scope := j.engine(j.home), j.root.scope
	j.timeline.note(activity{operator: j.meters[p.last().Index]})
	for _, o := range append(slices.Clip(p.chain), p.base()) {
		j.meters[o.Index].SetPlatform(j.home) // an error names where it happened
	}
	channel, err := home.Import(ctx, scope, first, j.meters[p.base().Index])
	if err != nil {
		return err
	}
	channel = home.Count(channel, &p.given)
	for _, o := range p.chain {
		call := platform.Call{Operator: o, View: j.view, Op: o.Op, Scope: scope, Meter: j.meters[o.Index]}
		call.Inputs = []platform.Input{{Channel: channel}}
		// The rest counts its partitions from 0 again, and must not draw the same random numbers.
		call.Turn = math.MaxUint64
		for _, side := range o.Inputs[1:] {
			c, err := j.copyOn(ctx, side, j.root.results[side], j.home, true)
			if err != nil {
				return err
			}
			call.Inputs = append(call.Inputs, c.Input)
		}
		channel, err = home.Apply(ctx, call)
		if err != nil {
			return call.Meter.Blame(err)
		}
		channel = home.Count(channel, call.Meter)
		p.sides = append(p.sides, call.Meter.Nanos.Load())
	}
	p.head, err = home.Keep(ctx, scope, channel, &step.Meter{Label: j.meters[p.last().Index].Label})
	return err
}

// sampled bounds the rows that a sample of so many stands for. A count of random events has a standard deviation of
// about its square root. The first rows of a file are no fair sample, so the bounds are widened further.
func sampled(rows, scale float64) (low, high float64) {
	const bias, deviations = 1.5, 3
	noise := deviations * math.Sqrt(rows)
	return max(rows-noise, rows/4) * scale / bias, (rows + noise + deviations) * scale * bias
}

// learnFrom sets what the pilot has measured, and returns the surprises.
func (j *job) learnFrom(p *pilot) (surprises []string) {
	base, in := p.base(), float64(p.given.Rows.Load())
	if p.startsAtSource() {
		j.meters[base.Index].Rows.Add(int64(in))
	} else if j.measured[base.Index].Rows == nil {
		first := in
		if p.opening != nil {
			first = float64(p.opening.rows())
		}
		low, high := sampled(first, float64(p.splits+p.others.Partitions)/float64(p.splits))
		if p.others.Partitions == 0 {
			low, high = first, first
		}
		surprises = j.learnRows(base, plan.Fixed(plan.Between(low, high, measuredConfidence)), surprises)
	}
	j.mark(base)
	for i, o := range p.chain {
		meter := j.meters[o.Index]
		out := float64(meter.Rows.Load())
		j.mark(o)
		if in > 0 && guessed(o) {
			low, high := sampled(out, 1/in)
			if o.Profile.Selects {
				high = min(high, 1)
			}
			surprises = j.learnRows(o, plan.Scaled(low, high, measuredConfidence), surprises)
		}
		if in > 0 {
			surprises = j.learnTime(o, float64(meter.Nanos.Load()-p.sides[i]-int64(p.setUp))/in, surprises)
		}
		in = out
	}
	splits := english.Plural(p.splits, "first split", "")
	j.meters[p.last().Index].Note(fmt.Sprintf("measured on %s, on %s", splits, j.home))
	return surprises
}

// opOf returns what o runs. A pilot is nil if o had no part in one.
func (p *pilot) opOf(o *plan.Operator) plan.Op {
	if p != nil && o == p.base() {
		return sampledSource{o.Op.(step.Operator), step.Sample{Pieces: p.splits}}
	}
	return o.Op
}

// restFor returns what o reads in place of its first input, or nil.
func (p *pilot) restFor(o *plan.Operator) *step.Stream {
	if p != nil && o == p.chain[0] {
		return p.rest
	}
	return nil
}

// afterPilot puts what a pilot gave before the rest of an operator's output.
func (j *job) afterPilot(ctx context.Context, o *plan.Operator, rest platform.Channel) (platform.Channel, error) {
	p, meter := j.pilots[o], j.meters[o.Index]
	if p == nil || o != p.last() {
		return rest, nil
	}
	head, err := j.move(ctx, j.root.scope, p.head, j.home, j.view.Platform(o), meter)
	if err != nil {
		return nil, err
	}
	both := &plan.Operator{Op: inTurn{}, Type: o.Type, Columns: o.Columns, Inputs: []*plan.Operator{o, o}}
	return j.engine(j.view.Platform(o)).Apply(ctx, platform.Call{
		Operator: both, View: j.view, Op: both.Op, Scope: j.root.scope, Meter: meter,
		Inputs: []platform.Input{{Channel: head}, {Channel: rest}},
	})
}

// sampledSource is a source's sample, or the source without it.
type sampledSource struct {
	step.Operator
	sample step.Sample
}

func (s sampledSource) Lower(b *step.Builder, args []step.Arg) *step.Step {
	b.Sample = s.sample
	return s.Operator.Lower(b, args)
}

// inTurn is a union of two that keeps the order.
type inTurn struct{}

func (inTurn) Profile() plan.Profile { return plan.Profile{} }

func (inTurn) Lower(b *step.Builder, args []step.Arg) *step.Step {
	return b.Concat(args[0].Step, args[1].Step).With(func(s *step.Step) { s.Ordered = args[1].Ordered })
}
