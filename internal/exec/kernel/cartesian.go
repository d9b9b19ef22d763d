package kernel

import (
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Cartesian pairs every element of one input with every element of the other.
type Cartesian[T, U any, R Pair[T, U]] struct{ storeLeft bool }

// Profile implements plan.Op.
func (Cartesian[T, U, R]) Profile() plan.Profile {
	return plan.Profile{Kind: "Cartesian", ByElement: true, Work: copyWork, Rows: func(in []plan.Estimate) plan.Estimate {
		e := in[0].Times(in[1].Low, in[1].High, in[1].Confidence)
		e.RowBytes = in[0].RowBytes + in[1].RowBytes
		return e
	}}
}

// Lower implements step.Operator. Every process stores the smaller input, and
// reads it again for each batch of the other.
func (c Cartesian[T, U, R]) Lower(b *step.Builder, args []step.Arg) *step.Step {
	stored := 1
	c.storeLeft = weighArg(args[0]) < weighArg(args[1])
	if c.storeLeft {
		stored = 0
	}
	arg := args[stored]
	side := step.Once(b, arg, tableKey{b.Meter, stored}, func(b *step.Builder) *step.Side {
		return b.Broadcast(arg.Step, step.StoreBuilder{Type: arg.Type})
	})
	pairs := b.Pipe(args[1-stored].Step, c, b.Type, side)
	pairs.Ordered = false
	return pairs
}

// Run implements step.Kernel.
func (c Cartesian[T, U, R]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	stored := t.Sides[0].(*step.Store).Input(t.Context, 0, false)
	out := scratchBatcher[R](t)
	return in[0](func(streamed codec.Batch) error {
		err := stored(func(right codec.Batch) error {
			left := streamed
			if c.storeLeft {
				left, right = right, left
			}
			rights := right.([]U)
			for _, l := range left.([]T) {
				for _, r := range rights {
					if err := out.add(R{l, r}, emit); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		return out.flush(emit)
	})
}
