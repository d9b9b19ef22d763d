package kernel

import (
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Union gives the elements of all its inputs.
type Union struct{}

// Profile implements plan.Op.
func (Union) Profile() plan.Profile {
	return plan.Profile{Kind: "Union", Unites: true, Rows: plan.Sum, Selects: true}
}

// Lower implements step.Operator.
func (Union) Lower(b *step.Builder, args []step.Arg) *step.Step {
	inputs := make([]*step.Step, len(args))
	for i, arg := range args {
		inputs[i] = arg.Step
	}
	return b.Concat(inputs...)
}
