package optimizer

import (
	"cmp"
	"fmt"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A Recall corrects an operator's own estimate, and gives its work, from earlier runs. It returns a note if it did.
type Recall func(o *plan.Operator, own plan.Estimate, inputs []plan.Estimate) (_ plan.Forecast, note string)

// An estimator works out forecasts. It changes no operator.
type estimator struct {
	recall Recall // may be nil
	// first has the estimates that a running job began with. It is nil before that.
	first []plan.Estimate
	// measured is nil too before that.
	measured []Measured
}

// estimateAll returns a forecast and a note, which may be empty, for each operator.
func (e estimator) estimateAll(operators []*plan.Operator) (forecasts []plan.Forecast, notes []string, _ error) {
	for _, o := range operators {
		inputs := make([]plan.Estimate, len(o.Inputs))
		for i, input := range o.Inputs {
			inputs[i] = forecasts[input.Index].Estimate
		}
		forecast, note, err := e.estimate(o, inputs)
		if err != nil {
			return nil, nil, fmt.Errorf("%v: %w", o, err)
		}
		forecasts = append(forecasts, forecast)
		notes = append(notes, note)
	}
	return forecasts, notes, nil
}

// estimate has four sources, of which each overrules those before it: the op's own rule, earlier runs, the user's
// hint, and what this job has measured.
func (e estimator) estimate(o *plan.Operator, inputs []plan.Estimate) (f plan.Forecast, note string, err error) {
	f.Estimate = e.byOwnRule(o, inputs)
	if e.recall != nil {
		f, note = e.recall(o, f.Estimate, inputs)
	}
	var measured Measured
	if e.measured != nil {
		measured = e.measured[o.Index]
	}
	rowBytes := cmp.Or(measured.RowBytes, f.Estimate.RowBytes, guessRowBytes(o, f.Estimate, inputs))
	switch {
	case measured.Rows != nil:
		f.Estimate = measured.Rows(inputs)
	case o.Hints.Rows != nil:
		streamed := inputs[:len(inputs)-o.Profile.Sides]
		f.Estimate, err = step.HintedRows(o.Hints, f.Estimate, streamed)
	}
	f.Estimate.RowBytes = rowBytes
	return measured.Amend(f), note, err
}

func (e estimator) byOwnRule(o *plan.Operator, inputs []plan.Estimate) plan.Estimate {
	var own plan.Estimate
	if o.Profile.Rows != nil {
		own = o.Profile.Rows(inputs)
	} else {
		own = inputs[0].Times(1, 1, 1) // which forgets the size of a row
	}
	if e.first == nil || o.Profile.Growth == nil || len(inputs) == 0 {
		return own
	}
	// A relational operator got its size when it was planned, so it must be told that its inputs have changed since.
	first := make([]plan.Estimate, len(inputs))
	for i, input := range o.Inputs {
		first[i] = e.first[input.Index]
	}
	growth := o.Profile.Growth(first, inputs)
	grown := own.Times(growth, growth, 1)
	grown.RowBytes = own.RowBytes
	return grown
}

// guessRowBytes goes by the input if that has the same type, and otherwise by the type.
func guessRowBytes(o *plan.Operator, own plan.Estimate, inputs []plan.Estimate) float64 {
	if len(inputs) > 0 && o.Inputs[0].Type == o.Type {
		// An operator that makes several elements of one cuts it up.
		share := min(1, max(inputs[0].Rows(), 1)/max(own.Rows(), 1))
		return inputs[0].RowBytes * share
	}
	const usualReferredBytes = 16
	rowBytes := float64(o.Type.Reflect().Size())
	if !codec.Transient(o.Type) {
		rowBytes += usualReferredBytes
	}
	return max(rowBytes, 1)
}
