package executor

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/dalang/dalang/internal/job/optimizer"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
)

// A review compares what has been measured with the estimates. It comes after each operator outside loops, and after
// each turn of the outermost loop. What it measures replaces the estimates. A large difference is a surprise, and has
// the rest of the job placed again. The text of each surprise is shown in the report as a reason for that.

const measuredConfidence = 0.9

// A reading is an operator's meter at some moment, with the turns of its loop.
type reading struct{ rows, nanos, turns int64 }

func (j *job) reading(o *plan.Operator) reading {
	meter := j.meters[o.Index]
	r := reading{rows: meter.Rows.Load(), nanos: meter.Nanos.Load()}
	if o.Loop != nil {
		r.turns = j.meters[o.Loop.Index].Turns.Load()
	}
	return r
}

// mark has hasRun look only at what comes later.
func (j *job) mark(o *plan.Operator) {
	j.marks[o.Index] = j.reading(o)
	j.meters[o.Index].Begun.Store(false)
}

// hasRun reports whether all the rows of o have been counted. Work happens only within the executor's
// calls, so between them an operator that has begun, and is read to its end, is done.
func (j *job) hasRun(o *plan.Operator) bool {
	meter := j.meters[o.Index]
	hasBegun := meter.Begun.Load() || meter.Rows.Load() > j.marks[o.Index].rows
	return hasBegun && j.drained[o.Index] && !meter.Uncounted.Load() && !meter.Sifted.Load()
}

// review follows the producing of an operator, which may have run those before it.
func (j *job) review(ctx context.Context, produced *plan.Operator) error {
	if !j.adapts() || produced.Loop != nil {
		return nil
	}
	j.uncounted = append(j.uncounted, produced)
	if j.looping != nil {
		return nil
	}
	return j.reviseFor(ctx, fmt.Sprint("after ", produced), j.count())
}

// count learns the rows of the operators outside loops that have run.
func (j *job) count() (surprises []string) {
	var waiting []*plan.Operator
	for _, o := range j.uncounted {
		if !j.hasRun(o) || len(o.Consumers) == 0 {
			waiting = append(waiting, o)
			continue
		}
		rows := float64(j.meters[o.Index].Rows.Load())
		surprises = j.learnRows(o, plan.Fixed(plan.Exactly(rows)), surprises)
	}
	j.uncounted = waiting
	return surprises
}

// reviewTurn takes the coming turns to be like the last.
func (j *job) reviewTurn(ctx context.Context, turn int) error {
	if !j.adapts() {
		return nil
	}
	loop := j.looping
	surprises := j.count()
	for _, o := range j.graph.Operators {
		if outermostLoop(o) == loop {
			surprises = j.learnFromTurn(o, surprises)
		}
	}
	j.learn(loop, func(m *optimizer.Measured) { m.TurnsDone = turn })
	// Each doubling of the turns is taken to be the last.
	expected := loop.Op.(plan.Loop).Turns
	period := max(expected, 1)
	if turn >= expected && turn%period == 0 && isPowerOfTwo(turn/period) {
		surprises = append(surprises, fmt.Sprintf("%v goes on, though %d turns were expected", loop, expected))
	}
	return j.reviseFor(ctx, fmt.Sprintf("after turn %d", turn), surprises)
}

// learnFromTurn takes an operator's rows and time from its runs since its mark. In a nested loop those are several.
func (j *job) learnFromTurn(o *plan.Operator, surprises []string) []string {
	const drift = 2
	now, before := j.reading(o), j.marks[o.Index]
	runs := float64(now.turns - before.turns)
	if runs <= 0 || !j.hasRun(o) {
		return surprises
	}
	j.mark(o)
	rows := float64(now.rows-before.rows) / runs
	expected := j.view.Estimate(o)
	if j.measured[o.Index].Rows == nil || rows < expected.Low || rows > expected.High {
		surprises = j.compareRows(o, plan.Exactly(rows), surprises)
		j.learnRows(o, plan.Fixed(plan.Between(rows/drift, rows*drift, measuredConfidence)), nil)
	}
	if in := j.view.Estimate(o.Inputs[0]).Rows(); in > 0 {
		surprises = j.learnTime(o, float64(now.nanos-before.nanos)/runs/in, surprises)
	}
	return surprises
}

func isPowerOfTwo(n int) bool { return n&(n-1) == 0 }

// learn changes what is measured of an operator. Engines see that at once, though its readers' estimates follow only
// with the next revision.
func (j *job) learn(o *plan.Operator, change func(*optimizer.Measured)) {
	change(&j.measured[o.Index])
	j.setForecast(o, j.measured[o.Index].Amend(j.view.Forecast(o)))
}

func (j *job) setForecast(o *plan.Operator, f plan.Forecast) {
	j.locked(func() { *j.view = *j.view.WithForecast(o, f) })
}

// learnRows sets an operator's rule for its rows, and adds to the surprises if it contradicts the estimate.
func (j *job) learnRows(o *plan.Operator, rule func([]plan.Estimate) plan.Estimate, surprises []string) []string {
	found := rule(j.view.InputEstimates(o))
	surprises = j.compareRows(o, found, surprises)

	measured := &j.measured[o.Index]
	measured.Rows = rule
	measured.RowBytes = cmp.Or(j.meters[o.Index].RowBytes(), measured.RowBytes)

	forecast := j.view.Forecast(o)
	found.RowBytes = cmp.Or(measured.RowBytes, forecast.Estimate.RowBytes)
	forecast.Estimate = found
	j.setForecast(o, forecast)
	return surprises
}

func (j *job) compareRows(o *plan.Operator, found plan.Estimate, surprises []string) []string {
	const tolerance, sizeTolerance = 2, 4
	expected := j.view.Estimate(o)
	// Within a wide interval, it is the best guess that the plan was made for.
	outside := found.High < math.Floor(expected.Low) || found.Low > math.Ceil(expected.High) ||
		found.High*tolerance < expected.Rows() || found.Low > max(expected.Rows(), 1)*tolerance
	if outside {
		const text = "%v gives %s rows, where %s were expected"
		return append(surprises, fmt.Sprintf(text, o, describeRows(found), describeRows(expected)))
	}
	if bytes := j.meters[o.Index].RowBytes(); bytes > sizeTolerance*expected.RowBytes {
		const text = "%v gives rows of %.0f bytes, where %.0f were expected"
		return append(surprises, fmt.Sprintf(text, o, bytes, expected.RowBytes))
	}
	return surprises
}

func describeRows(e plan.Estimate) string {
	return report.Interval(saturated(e.Low), saturated(e.High))
}

// learnTime sets the time that a function takes for an element.
// It adds to the surprises if that is far from the estimate.
func (j *job) learnTime(o *plan.Operator, nanos float64, surprises []string) []string {
	const tolerance, noticeable = 2, 10 * time.Millisecond
	if !o.Profile.Flow.CallsProgram() {
		return surprises
	}
	found, expected := time.Duration(max(nanos, 1)), cmp.Or(j.view.KnownWork(o), o.Profile.Work)
	differs := found > tolerance*expected || tolerance*found < expected
	if differs || j.view.Forecast(o).Work == 0 {
		j.learn(o, func(m *optimizer.Measured) { m.Work = found })
	}
	calls := j.view.Estimate(o.Inputs[0]).Rows() * j.view.Runs(o)
	if differs && (found-expected).Abs().Seconds()*calls > noticeable.Seconds() {
		const text = "%v takes %s for each element, where %s was expected"
		return append(surprises, fmt.Sprintf(text, o, report.Duration(found), report.Duration(expected)))
	}
	return surprises
}

// adapts reports whether the job has any choice.
func (j *job) adapts() bool { return len(j.options.Engines) > 1 }

// hasPatience bounds the part of a job that goes into placing it again.
func (j *job) hasPatience() bool {
	const atLeast, part = 50 * time.Millisecond, 20
	return j.revising < max(atLeast, time.Since(j.started)/part)
}

// reviseFor places the rest of the job again, if there were surprises.
func (j *job) reviseFor(ctx context.Context, when string, surprises []string) (err error) {
	if len(surprises) == 0 || !j.hasPatience() {
		return nil
	}
	began := time.Now()
	choice, moves, err := j.placeAgain(ctx, optimizer.Revise)
	j.revising += time.Since(began) - choice.Surveying
	if err != nil || moves == nil {
		return err
	}
	j.noteRevision(report.Revision{
		At:      began.Sub(j.started),
		When:    when,
		Reasons: surprises,
		Moves:   moves,
		Cost:    seconds(choice.Cost),
		Staying: seconds(choice.Staying),
	})
	if j.enginesStarted {
		return j.startEngines(ctx)
	}
	return nil
}

func (j *job) noteRevision(r report.Revision) {
	j.locked(func() { j.revisions = append(j.revisions, r) })
	j.logger.Info("job placed again", "job", j.name, "when", r.When, "because", r.Reasons, "platforms", j.platforms())
}
