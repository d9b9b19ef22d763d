// Package columnar is the relational operators as they run. They pass batches of columns and name a column by its
// position. Each lowers to steps, so it runs on every scheduler, and its fields are all that writing it as SQL takes.
//
// Start at rows.go, which has the simplest. The kernels borrow their batches, under the rule that table.Batch states,
// and load a column only when they need its values. Aggregates and joins number their keys with a keyIndex.
package columnar

import (
	"errors"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// The time that one core takes, for each row.
const (
	valueWork = time.Nanosecond // to compute or copy one value
	// fewGroupsWork is hashWork where the table stays in the cache.
	fewGroupsWork = 15 * time.Nanosecond
	hashWork      = 70 * time.Nanosecond
	sortWork      = 200 * time.Nanosecond
	// externalWork is a guess at a call of the user's own function.
	externalWork = 300 * time.Nanosecond
)

// Info is what the planner knew of an operator.
type Info struct {
	Detail   string
	Output   table.Schema
	Estimate plan.Estimate
}

func (i Info) profile(kind string, work time.Duration, exprs ...*expr.Expr) plan.Profile {
	values := len(i.Output)
	for _, e := range exprs {
		values += e.Size()
		if e.CallsExternal() {
			work += externalWork
		}
	}
	return plan.Profile{
		Kind:   kind,
		Detail: i.Detail,
		Rows:   plan.Fixed(i.Estimate),
		Work:   work + time.Duration(values)*valueWork,
		Growth: plan.WithInputs,
	}
}

func rowwise(p plan.Profile) plan.Profile {
	p.Flow = plan.Rowwise
	return p
}

// borrower makes a kernel a step.Borrower.
type borrower struct{}

// Borrows implements step.Borrower.
func (borrower) Borrows() {}

// A workspace is what a kernel has on one goroutine. Its arena lends all that the kernel makes of one batch.
type workspace struct {
	task  *step.Task
	arena *table.Arena
}

func newWorkspace(t *step.Task) workspace { return workspace{t, new(table.Arena)} }

// batches calls f with each batch of an input, which it has borrowed. Where an expression has too many rows at once,
// it calls f with each half instead, so f must evaluate before it changes anything.
func (w workspace) batches(in step.Input, f func(*table.Batch) error) error {
	var inPieces func(b *table.Batch) error
	inPieces = func(b *table.Batch) error {
		if err := f(b); !errors.Is(err, expr.ErrTooManyRows) {
			return err
		}
		if err := inPieces(b.Slice(0, b.Rows/2)); err != nil {
			return err
		}
		return inPieces(b.Slice(b.Rows/2, b.Rows))
	}
	defer w.disownLoading()
	return in(func(b codec.Batch) error {
		w.arena.Reset()
		return inPieces(b.(*table.Batch).Borrow())
	})
}

// disownLoading takes the time of decoding columns off this operator's meter, since their source has counted it.
func (w workspace) disownLoading() {
	w.task.Meter.Nanos.Add(-int64(w.arena.Loading))
	w.arena.Loading = 0
}

// rowMemory is a worker's part of the budget, which the text that it makes for one row must not pass.
func (w workspace) rowMemory() int64 { return w.task.Budget.Limit() / int64(w.task.Workers) }

// An evaluator computes several expressions.
type evaluator func(*table.Batch) ([]table.Vector, error)

func (w workspace) compile(exprs []*expr.Expr) evaluator {
	inTask := make([]*expr.Expr, len(exprs))
	for i, e := range exprs {
		inTask[i] = e.InTask(w.task)
	}
	return expr.CompileAll(w.arena, inTask, w.rowMemory())
}

// compileForCopying is compile for values that will be copied or hashed. They are loaded, and not too large together.
func (w workspace) compileForCopying(exprs []*expr.Expr) evaluator {
	evaluate, used := w.compile(exprs), expr.Columns(exprs...)
	return func(b *table.Batch) ([]table.Vector, error) {
		for _, column := range used {
			b.Load(w.arena, int(column.ID))
		}
		vectors, err := evaluate(b)
		if err == nil && b.Rows > 1 && table.Lend(b.Rows, vectors).Bytes() > table.MaxBatchBytes {
			err = expr.ErrTooManyRows
		}
		return vectors, err
	}
}

func (w workspace) compileCondition(condition *expr.Expr) expr.Selector {
	return expr.CompileCondition(w.arena, condition.InTask(w.task), w.rowMemory())
}

// columnsAt refers to each column of a schema by its position.
func columnsAt(schema table.Schema) []*expr.Expr {
	columns := make([]*expr.Expr, len(schema))
	for i, c := range schema {
		columns[i] = expr.Column(expr.ID(i), c.Name, c.Type)
	}
	return columns
}

// withKeys returns some columns, followed by the keys that are not among them, and the position of each key.
func withKeys(columns, keys []*expr.Expr) (all []*expr.Expr, positions []int) {
	all = slices.Clone(columns)
	for _, key := range keys {
		position := slices.IndexFunc(columns, key.Equal)
		if position < 0 {
			position = len(all)
			all = append(all, key)
		}
		positions = append(positions, position)
	}
	return all, positions
}

// fitBuckets has fewer buckets made for few rows in one process, so that each gets chunks of a good size.
func fitBuckets(b *step.Builder, rows float64) {
	const fewest, rowsPerBucket, perWorker = 32, 32 << 10, 4
	if b.SharesMemory {
		b.Buckets = int(min(float64(b.Buckets), max(rows/rowsPerBucket, fewest, float64(perWorker*b.Workers))))
	}
}
