package columnar

import (
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Sample gives some Columns of each row with a probability. Whether it does depends only on the seed and on the row's
// position, so a task that is retried gives the same rows.
//
// An input that has an order gives the same partitions each time, and so a position within one will do. Any other is
// stored first, and so is that of a Repeatable sample, which must not depend on how an engine cuts its input.
type Sample struct {
	Info
	Probability float64
	Seed        uint64
	Repeatable  bool
	Columns     []int
}

// Profile implements plan.Op.
func (s Sample) Profile() plan.Profile {
	p := s.profile("Sample", valueWork)
	p.Draw = plan.DrawsFraction
	return p
}

// Lower implements step.Operator.
func (s Sample) Lower(b *step.Builder, args []step.Arg) *step.Step {
	if !s.Repeatable {
		s.Seed += b.Turn
	}
	if s.Repeatable || !args[0].Ordered {
		return kernel.LowerPositional(b, args[0], s)
	}
	return b.Pipe(args[0].Step, s, b.Type)
}

// Run implements step.Kernel.
func (s Sample) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	const rowBits = 40 // more than a partition needs
	position := int64(t.Partition) << rowBits
	if len(t.Sides) > 0 {
		position, _ = kernel.Positions(t)
	}
	coin := kernel.NewCoin(s.Seed, s.Probability)
	w := step.Scratch(t, func() workspace { return newWorkspace(t) })
	return w.batches(in[0], func(b *table.Batch) error {
		rows := w.arena.Make[int32](b.Rows)[:0]
		for row := range int32(b.Rows) {
			position++
			if coin.Keeps(uint64(position)) {
				rows = append(rows, row)
			}
		}
		if len(rows) == 0 {
			return nil
		}
		return emit(b.Pick(s.Columns).Select(w.arena, rows))
	})
}

// Borrows implements step.Borrower.
func (Sample) Borrows() {}
