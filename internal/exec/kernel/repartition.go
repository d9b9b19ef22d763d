package kernel

import (
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// MaxPartitions bounds Repartition, since every worker keeps a block open for each partition.
const MaxPartitions = 1 << 16

// Repartition deals the elements out to N partitions.
type Repartition struct {
	N    int
	Type codec.Type
}

// Profile implements plan.Op.
func (Repartition) Profile() plan.Profile {
	return plan.Profile{Kind: "Repartition", ByElement: true, Work: copyWork, Exchanged: 1, Selects: true}
}

// Lower implements step.Operator. Dealing by position fills the partitions
// evenly however few the elements are, and gives a retried task the same result.
func (r Repartition) Lower(b *step.Builder, args []step.Arg) *step.Step {
	dealt := LowerPositional(b, args[0], r)
	return step.Drained(b.Exchange(dealt, step.Pass{}, b.Type, r.N))
}

// Run implements step.Kernel.
func (r Repartition) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	position, _ := Positions(t)
	var buckets []int32
	return in[0](func(b codec.Batch) error {
		buckets = resized(buckets, r.Type.Len(b))
		for i := range buckets {
			buckets[i] = int32(position % int64(r.N))
			position++
		}
		return emit(codec.Routed{Rows: b, Buckets: buckets})
	})
}
