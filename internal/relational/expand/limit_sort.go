package expand

import (
	"fmt"

	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/plan"
)

// limitSort turns a sort of Go values that only a Limit reads into a top-k.
func limitSort(o *plan.Operator) {
	sorter, isSort := o.Op.(kernel.Sorter)
	if !isSort || len(o.Consumers) != 1 {
		return
	}
	if limit, isLimit := o.Consumers[0].Op.(kernel.Limit); isLimit {
		o.SetOp(sorter.Top(limit.N))
		o.Notes = append(o.Notes, fmt.Sprintf("keeps only the top %d", limit.N))
	}
}
