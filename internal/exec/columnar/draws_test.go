package columnar

import (
	"slices"
	"testing"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
)

func TestARetriedTaskDrawsTheSameValues(t *testing.T) {
	const rows = 12
	ctx, stop := step.WithStop(t.Context())
	defer stop(nil)
	process := &step.Process{Budget: spill.NewBudget(1<<20, 1, ""), Workers: 1}
	run := func(k step.Kernel, partition, batchRows int) (drawn []int64) {
		task := process.NewTask(ctx, new(step.Meter))
		task.Partition = partition
		in := func(emit step.Emit) error { return (&table.Batch{Rows: rows}).Emit(batchRows, emit) }
		err := k.Run(task, []step.Input{in}, func(b codec.Batch) error {
			drawn = append(drawn, b.(*table.Batch).Columns[0].As[int64]()...)
			return nil
		})
		if err != nil || len(drawn) != rows {
			t.Fatal(drawn, err)
		}
		return drawn
	}
	project := Project{Exprs: []*expr.Expr{expr.Draw(0)}}
	kernel := withDraws(project)
	packed, _ := codec.Pack(kernel, nil)
	shipped, err := codec.Unpack[step.Kernel](packed, nil)
	if err != nil {
		t.Fatal(err)
	}
	first := run(kernel, 3, rows)
	if again := run(shipped, 3, 5); !slices.Equal(again, first) {
		t.Errorf("the first attempt has %v, and the next %v", first, again)
	}
	if run(kernel, 4, rows)[0] == first[0] || run(withDraws(project), 3, rows)[0] == first[0] {
		t.Error("another partition or another job has the same values")
	}
}
