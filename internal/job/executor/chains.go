package executor

import (
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/plan"
)

// A chain is operators that take a row at a time, each the only reader of the one before.
type chain []*plan.Operator

func (c chain) base() *plan.Operator { return c[0].Inputs[0] }
func (c chain) last() *plan.Operator { return c[len(c)-1] }

// startsAtSource reports whether the base is a source that nothing else reads.
func (c chain) startsAtSource() bool {
	_, cached := c.base().Op.(plan.Cached)
	return len(c.base().Inputs) == 0 && len(c.base().Consumers) == 1 && !cached
}

func takesColumns(o *plan.Operator) bool {
	_, columns := o.Inputs[0].Type.(codec.Encoded)
	return columns
}

// takers lists the platforms that could run o.
func (j *job) takers(o *plan.Operator) []string {
	names := []string{j.view.Platform(o)}
	for _, other := range j.view.Placement(o).Elsewhere {
		if other.Refusal == "" {
			names = append(names, other.Platform)
		}
	}
	return names
}

func (j *job) runsAtHome(o *plan.Operator) bool { return slices.Contains(j.takers(o), j.home) }

// findChains returns, by its last operator, each longest chain on Go values that could run in the driver and is read
// to its end.
func (j *job) findChains() map[*plan.Operator]chain {
	chains := map[*plan.Operator]chain{}
	endingIn := map[*plan.Operator]chain{} // even those that cannot end there
	surelyDrained := j.graph.SurelyDrained()
	generates := func(o *plan.Operator) bool { return o.Profile.Flow == plan.Generates }
	for _, o := range j.graph.Operators {
		if o.Profile.Flow == 0 || o.Loop != nil || !j.drained[o.Index] || !j.runsAtHome(o) {
			continue
		}
		var before chain
		input := o.Inputs[0]
		if len(input.Consumers) == 1 && (!takesColumns(o) || j.view.Platform(input) == j.view.Platform(o)) {
			before = endingIn[input]
		}
		c := append(slices.Clip(before), o)
		endingIn[o] = c
		// A function that generates rows need never end, unless the program stops reading. A pilot run would not stop.
		mayNotEnd := !surelyDrained[o.Index] && slices.ContainsFunc(c, generates)
		if takesColumns(o) || mayNotEnd {
			continue
		}
		for _, inner := range before {
			delete(chains, inner)
		}
		chains[o] = c
	}
	return chains
}

// worthPiloting reports whether what a pilot run would tell could change the plan. It tells the time of the chain's
// functions, which may move those, and the chain's rows, which may move what comes after it.
func (j *job) worthPiloting(c chain) bool {
	rowsInDoubt := !c.startsAtSource() && j.measured[c.base().Index].Rows == nil && guessed(c.base())
	for _, o := range c {
		calls := o.Profile.Flow.CallsProgram()
		untimed := calls && j.view.Forecast(o).Work == 0
		// What was cheap in earlier runs may be dear on this input.
		mayBeDearer := calls && j.view.Platform(o) == j.home
		if (untimed || mayBeDearer) && j.isContested(o) {
			return true
		}
		rowsInDoubt = rowsInDoubt || o.Hints.Rows != nil || untimed && guessed(o)
	}
	if !rowsInDoubt {
		return false
	}
	downstream := map[*plan.Operator]bool{c.last(): true}
	isDownstream := func(o *plan.Operator) bool { return downstream[o] }
	for _, o := range j.graph.Operators[c.last().Index+1:] {
		downstream[o] = slices.ContainsFunc(o.Inputs, isDownstream)
		if downstream[o] && len(j.takers(o)) > 1 && j.isContested(o) {
			return true
		}
	}
	return false
}

// isContested reports whether a platform other than home has an operator, or could well win it.
func (j *job) isContested(o *plan.Operator) bool {
	const clearly = 1.2
	home := j.engine(j.home).Costs().For(o)
	for _, name := range j.takers(o) {
		if name == j.home {
			continue
		}
		other := j.engine(name).Costs().For(o)
		isThere := func(o *plan.Operator) bool { return j.view.Platform(o) == name }
		hasInput := slices.ContainsFunc(o.Inputs, isThere)
		faster := other.Speed > clearly*home.Speed
		// An engine's RowFactor says nothing of the program's own functions.
		fasterAtRows := !o.Profile.Flow.CallsProgram() &&
			other.Speed*home.RowFactor > clearly*home.Speed*other.RowFactor
		if isThere(o) || hasInput || faster || fasterAtRows || other.Provisional {
			return true
		}
	}
	return false
}

// guessed reports whether an operator's rows are estimated, and not just those of its input.
func guessed(o *plan.Operator) bool { return o.Hints.Rows != nil || o.Profile.Rows != nil }
