package columnar

import (
	"math"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// NoLimit is the Count of a Limit that only skips.
const NoLimit = math.MaxInt64 / 2

// Limit skips Offset rows and gives some Columns of the next Count. With Per,
// it does so for each run of rows with equal values.
type Limit struct {
	Info
	Count, Offset int64
	Per           []*expr.Expr
	Columns       []int
}

// Profile implements plan.Op.
func (l Limit) Profile() plan.Profile {
	p := l.profile("Limit", 0, l.Per...)
	p.Limits = true
	if len(l.Per) == 0 && l.Count < NoLimit {
		p.Growth = nil
	}
	return p
}

// Lower implements step.Operator.
func (l Limit) Lower(b *step.Builder, args []step.Arg) *step.Step {
	in := args[0].Step
	if len(l.Per) == 0 && l.Count != NoLimit {
		unpicked := *b
		unpicked.Type = in.Type
		in = kernel.Limit{N: int(l.Count + l.Offset), Type: in.Type}.Lower(&unpicked, args)
	}
	return b.Pipe(b.Gather(in), l, b.Type)
}

// Run implements step.Kernel.
func (l Limit) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	w := newWorkspace(t)
	evaluate := w.compileForCopying(l.Per)
	var encoder table.Keys
	var current string
	var seen int64
	var rows []int32
	return w.batches(in[0], func(b *table.Batch) error {
		per, err := evaluate(b)
		if err != nil {
			return err
		}
		rows = rows[:0]
		for row, key := range encoder.Of(per, b.Rows) {
			if key != current {
				current, seen = strings.Clone(key), 0
			}
			seen++
			if seen > l.Offset && seen <= l.Offset+l.Count {
				rows = append(rows, int32(row))
			}
		}
		return emit(b.Pick(l.Columns).Select(w.arena, rows))
	})
}
