package optimizer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/plan"
)

// Progress says how far a running job has come.
type Progress struct {
	// First is that of the Result.
	First []plan.Estimate
	// Measured has what running each operator has shown. It may be nil.
	Measured []Measured
	// Held has the operators that can no longer move, each with the platforms that have its result. The first of
	// those hands it over.
	Held map[*plan.Operator][]string
	// State is the LoopState of a loop that is between two turns. Its data is where it is placed.
	State *plan.Operator
	// Bound has the sources whose first pieces have been read, each with the platforms that can read the rest.
	Bound map[*plan.Operator][]string
	// Spent is the job's time so far, in seconds. Alternatives include it, so that each is that of the whole job.
	Spent float64
}

// Measured is what running an operator has shown. It wins over the hints. Zero stands for not known.
type Measured struct {
	Rows     func(inputs []plan.Estimate) plan.Estimate
	RowBytes float64
	// These go into a forecast as they are.
	Work      time.Duration
	TurnsDone int
	Sampled   bool
}

// Amend returns a forecast with the measurements that do not depend on the operator's inputs.
func (m Measured) Amend(f plan.Forecast) plan.Forecast {
	f.Work = cmp.Or(m.Work, f.Work)
	f.TurnsDone = m.TurnsDone
	f.Sampled = m.Sampled
	return f
}

const (
	// A job that has less than so many seconds left is not worth a search.
	worthPlacing = 0.01
	// A running job moves only for a clear gain.
	worthMoving = 0.85
)

// Revise estimates the operators again, with what has been measured, and places the rest of a job.
// Its Cost and its Staying are those of the rest.
func Revise(ctx context.Context, v *plan.View, options Options) (*plan.View, Choice, error) {
	forecasts, _, err := estimator{options.Recall, options.First, options.Measured}.estimateAll(v.Operators())
	if err != nil {
		return nil, Choice{}, err
	}
	v = v.WithForecasts(forecasts)
	cost := newPlacer(v, options).staying().total()
	if cost < worthPlacing {
		return v, Choice{Cost: cost, Staying: cost}, nil
	}
	return Place(ctx, v, options)
}

// staying prices the placement that the operators had when the placer was made. It gives nil if that no longer holds.
func (p *placer) staying() *partial {
	if slices.Contains(p.were, -1) {
		return nil
	}
	stays := func(o *plan.Operator, engine int) bool { return engine == p.were[o.Index] }
	best, _ := p.search(stays, new(trellis))
	return best
}
