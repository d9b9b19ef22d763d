package plan

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// A Forecast is what estimating says of one operator.
type Forecast struct {
	// Estimate is that of one run.
	Estimate Estimate
	// Work is the time for each element as this job or an earlier one has measured it, or else 0.
	Work time.Duration
	// TurnsDone counts those of a running loop.
	TurnsDone int
	// Sampled says that a pilot run has read the first pieces of a source, so that only kernels can read the rest.
	Sampled bool
}

// A Placement is where an operator runs, and why.
type Placement struct {
	Platform string
	Reasons  []string
	// Elsewhere has the cheapest job that would run it on each other platform.
	Elsewhere []Alternative
	// AsSQL says that a platform which has both kernels and SQL has chosen SQL for it.
	AsSQL bool
	// SQL is the statement that ends in this operator.
	SQL string
}

// An Alternative is the cost of a job, in seconds, with some of its work on a platform; or why that cannot be.
type Alternative struct {
	Platform string
	Cost     float64
	Refusal  string
}

// A View is a graph with a forecast and a placement for each operator. An engine is given one beside an operator,
// because it prices that by the sizes and the places of its neighbours.
//
// No method changes a view. A phase derives a new one, so a phase that fails has nothing to undo.
//
// An operator that is not in the graph, such as one that an engine has made up, has zero values.
type View struct {
	operators []*Operator
	// forecasts has pointers so that it is cheap to copy, which a job may do for each operator that it measures.
	forecasts  []*Forecast
	placements []Placement
	memo       *sync.Map
}

// NewView returns one in which nothing is estimated or placed.
func NewView(g *Graph) *View { return &View{operators: g.Operators, memo: new(sync.Map)} }

// WithForecasts returns a view with other forecasts, one for each operator.
func (v *View) WithForecasts(forecasts []Forecast) *View {
	next := *v
	next.forecasts = make([]*Forecast, len(forecasts))
	for i := range forecasts {
		next.forecasts[i] = &forecasts[i]
	}
	return &next
}

// WithForecast returns a view with another forecast for one operator.
func (v *View) WithForecast(o *Operator, f Forecast) *View {
	next := *v
	next.forecasts = slices.Clone(v.forecasts)
	next.forecasts[o.Index] = &f
	return &next
}

// WithPlacements returns a view with other placements, one for each operator. It does not copy them.
func (v *View) WithPlacements(placements []Placement) *View {
	next := *v
	next.placements = placements
	next.memo = new(sync.Map)
	return &next
}

// Operators returns those of the graph.
func (v *View) Operators() []*Operator { return v.operators }

func (v *View) has(o *Operator) bool { return o.Index < len(v.operators) && v.operators[o.Index] == o }

// Forecast returns that of an operator.
func (v *View) Forecast(o *Operator) Forecast {
	if v.forecasts == nil || !v.has(o) {
		return Forecast{}
	}
	return *v.forecasts[o.Index]
}

// Estimate returns that of one run of an operator.
func (v *View) Estimate(o *Operator) Estimate { return v.Forecast(o).Estimate }

// InputEstimates returns the Estimate of each input.
func (v *View) InputEstimates(o *Operator) []Estimate {
	inputs := make([]Estimate, len(o.Inputs))
	for i, input := range o.Inputs {
		inputs[i] = v.Estimate(input)
	}
	return inputs
}

// KnownWork is the time for each element as it was measured or hinted, or else 0.
func (v *View) KnownWork(o *Operator) time.Duration { return cmp.Or(v.Forecast(o).Work, o.Hints.Cost) }

// Turns is how many a loop is expected to have yet. One that is overdue is taken to be halfway.
func (v *View) Turns(loop *Operator) float64 {
	planned, done := loop.Op.(Loop).Turns, v.Forecast(loop).TurnsDone
	if done >= planned {
		return float64(done)
	}
	return float64(planned - done)
}

// Runs is how often the job is expected to run an operator yet.
func (v *View) Runs(o *Operator) float64 {
	if o.Loop == nil {
		return 1
	}
	return v.Turns(o.Loop) * v.Runs(o.Loop)
}

// Placement returns that of an operator.
func (v *View) Placement(o *Operator) Placement {
	if v.placements == nil || !v.has(o) {
		return Placement{}
	}
	return v.placements[o.Index]
}

// Platform is empty for an operator that is not placed.
func (v *View) Platform(o *Operator) string { return v.Placement(o).Platform }

// Placements returns a copy of all of them.
func (v *View) Placements() []Placement {
	placements := make([]Placement, len(v.operators))
	copy(placements, v.placements)
	return placements
}

// Derive returns what a function works out about an operator from the placements. The function is called once for
// each operator and key, so that an engine may recurse over a graph with shared inputs in linear time.
func Derive[V any](v *View, o *Operator, key any, derive func() V) V {
	entry := [2]any{o, key}
	value, known := v.memo.Load(entry)
	if !known {
		value, _ = v.memo.LoadOrStore(entry, derive())
	}
	return value.(V)
}
