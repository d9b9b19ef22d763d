package history

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A Job is one job's use of a Store.
type Job struct {
	store *Store
	keys  map[*plan.Operator]string
}

// NewJob returns a job's use of it.
func (s *Store) NewJob() *Job { return &Job{s, map[*plan.Operator]string{}} }

// learns leaves out sources, sinks, loops and relational operators, whose figures come from elsewhere.
func learns(o *plan.Operator) bool {
	_, isKernel := o.Op.(step.Operator)
	_, isSink := o.Op.(step.Sink)
	if !isKernel || isSink || len(o.Inputs) == 0 {
		return false
	}
	_, givesColumns := o.Type.(codec.Encoded)
	_, takesColumns := o.Inputs[0].Type.(codec.Encoded)
	return !givesColumns && !takesColumns
}

func streamed(o *plan.Operator) []*plan.Operator { return o.Inputs[:len(o.Inputs)-o.Profile.Sides] }

// guessesRows reports whether an operator's own rule is in doubt even for inputs that are not.
func guessesRows(o *plan.Operator) bool {
	const anyRows = 1e6
	if o.Profile.Rows == nil {
		return false
	}
	guess := o.Profile.Rows(slices.Repeat([]plan.Estimate{plan.Exactly(anyRows)}, len(o.Inputs)))
	return guess.Low < guess.High
}

// Recall corrects an operator's own estimate, and gives its work, unless hints do. It returns a note if it knew any.
func (j *Job) Recall(o *plan.Operator, own plan.Estimate, inputs []plan.Estimate) (_ plan.Forecast, note string) {
	f := plan.Forecast{Estimate: own}
	if j.store == nil || !learns(o) {
		return f, ""
	}
	var known []string
	past := j.store.get(j.key(o))
	if past.High > 0 && o.Hints.Rows == nil {
		f.Estimate = past.scale(o, inputs[:len(streamed(o))])
		known = append(known, "rows")
	}
	if past.RowBytes > 0 {
		f.Estimate.RowBytes = past.RowBytes
		known = append(known, "sizes")
	}
	if past.Nanos > 0 && o.Hints.Cost == 0 {
		f.Work = time.Duration(math.Ceil(past.Nanos))
		known = append(known, "time")
	}
	if known == nil {
		return f, ""
	}
	return f, english.WordSeries(known, "and") + " as in earlier runs"
}

// scale applies the ratios of rows out to rows in that earlier runs have had.
func (past entry) scale(o *plan.Operator, inputs []plan.Estimate) plan.Estimate {
	const drift, confidence = 1.25, 0.9
	in := plan.Sum(inputs)
	low, high := in.Low, in.High
	if o.Profile.Exchanged > 0 && len(inputs) == 1 {
		// More rows may or may not bring more groups.
		low = min(low, past.Rows)
		high = min(max(high, past.Rows), high/min(past.High, 1))
	}
	return plan.Between(low*past.Low/drift, high*past.High*drift, in.Confidence*confidence)
}

// Record keeps what a job that succeeded has measured.
func (j *Job) Record(g *plan.Graph, meters []*step.Meter) {
	if j.store == nil {
		return
	}
	// Less than this says little, and is not worth a write.
	const fewRows, shortTime = 10_000, 20 * time.Millisecond
	news, drained := map[string]entry{}, g.Drained()
	for _, o := range g.Operators {
		if !learns(o) {
			continue
		}
		meter, in, counted := meters[o.Index], 0.0, true
		for i, input := range streamed(o) {
			// An input that a loop does not change is counted once, and read in each turn.
			counted = counted && !meters[input.Index].Uncounted.Load() && !o.Repeats(i)
			in += float64(meters[input.Index].Rows.Load())
		}
		nanos := float64(meter.Nanos.Load())
		if !counted || in == 0 || in < fewRows && time.Duration(nanos) < shortTime {
			continue
		}
		e := j.store.get(j.key(o))
		if ratio := max(float64(meter.Rows.Load()), 0.5) / in; drained[o.Index] && guessesRows(o) && !meter.Sifted.Load() {
			// Each run draws the bounds halfway to its own ratio.
			e.Low, e.High = min(ratio, halfway(e.Low, ratio)), max(ratio, halfway(e.High, ratio))
			e.Rows = in / max(o.PlannedRuns(), 1)
		}
		// An exchange has a price of its own, so only a function that outweighs it is noted.
		own := o.Op.Profile().Work
		if drained[o.Index] && nanos > 0 && (o.Profile.Exchanged == 0 || time.Duration(nanos/in) > 10*own) {
			const noise = 4
			if each := nanos / in; each > noise*e.Nanos || each*noise < e.Nanos {
				e.Nanos = each
			} else {
				e.Nanos = halfway(e.Nanos, each)
			}
		}
		e.RowBytes, e.Seen = cmp.Or(meter.RowBytes(), e.RowBytes), time.Now().UnixMicro()
		news[j.key(o)] = e
	}
	if len(news) > 0 {
		j.store.put(news)
	}
}

func halfway(old, latest float64) float64 { return math.Sqrt(cmp.Or(old, latest) * latest) }
