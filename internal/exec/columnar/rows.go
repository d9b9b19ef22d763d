package columnar

import (
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Values is rows that the query spells out.
type Values struct {
	Info
	Rows *table.Batch
}

// Profile implements plan.Op.
func (v Values) Profile() plan.Profile { return v.profile("Values", 0) }

// Lower implements step.Operator.
func (v Values) Lower(b *step.Builder, _ []step.Arg) *step.Step { return b.Scan([]step.Split{v}) }

// Read implements step.Split.
func (v Values) Read(t *step.Task, emit step.Emit) error { return v.Rows.Emit(t.BatchSize, emit) }

// Filter gives some Columns of the rows for which a Condition is true.
type Filter struct {
	Info
	Condition *expr.Expr
	Columns   []int
}

// Profile implements plan.Op.
func (f Filter) Profile() plan.Profile { return rowwise(f.profile("Where", 0, f.Condition)) }

// Lower implements step.Operator.
func (f Filter) Lower(b *step.Builder, args []step.Arg) *step.Step {
	return b.Pipe(args[0].Step, f, b.Type)
}

// Run implements step.Kernel.
func (f Filter) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	type state struct {
		workspace
		passing expr.Selector
	}
	s := step.Scratch(t, func() state {
		w := newWorkspace(t)
		return state{w, w.compileCondition(f.Condition)}
	})
	return s.batches(in[0], func(b *table.Batch) error {
		rows, err := s.passing(b)
		if err != nil || len(rows) == 0 {
			return err
		}
		return emit(b.Pick(f.Columns).Select(s.arena, rows))
	})
}

// Borrows implements step.Borrower.
func (Filter) Borrows() {}

func (f Filter) origin(column int) (int, bool) { return f.Columns[column], true }

// Project computes each column of its output.
type Project struct {
	Info
	Exprs []*expr.Expr
}

// Profile implements plan.Op.
func (p Project) Profile() plan.Profile { return rowwise(p.profile("Select", 0, p.Exprs...)) }

// Lower implements step.Operator.
func (p Project) Lower(b *step.Builder, args []step.Arg) *step.Step {
	return b.Pipe(args[0].Step, withDraws(p), b.Type)
}

// Run implements step.Kernel.
func (p Project) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	type state struct {
		workspace
		evaluate evaluator
	}
	s := step.Scratch(t, func() state {
		w := newWorkspace(t)
		return state{w, w.compile(p.Exprs)}
	})
	return s.batches(in[0], func(b *table.Batch) error {
		columns, err := s.evaluate(b)
		if err != nil {
			return err
		}
		// A function makes new text, or a part of what it was given.
		return emit(&table.Batch{Rows: b.Rows, Columns: columns, Lent: true, TextLasts: b.TextLasts})
	})
}

// Borrows implements step.Borrower.
func (Project) Borrows() {}

func (p Project) origin(column int) (int, bool) { return columnOf(p.Exprs[column]) }

// Replicate gives some Columns of each row as many times as the column Count says.
type Replicate struct {
	Info
	Count   int
	Columns []int
}

// Profile implements plan.Op.
func (r Replicate) Profile() plan.Profile { return r.profile("Replicate", 0) }

// Lower implements step.Operator.
func (r Replicate) Lower(b *step.Builder, args []step.Arg) *step.Step {
	return b.Pipe(args[0].Step, r, b.Type)
}

// Run implements step.Kernel.
func (r Replicate) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	return in[0](func(batch codec.Batch) error {
		b := batch.(*table.Batch)
		var rows []int32
		for row, count := range b.Columns[r.Count].As[int64]() {
			for range count {
				rows = append(rows, int32(row))
				if len(rows) == t.BatchSize {
					if err := b.Pick(r.Columns).Take(rows).Emit(t.BatchSize, emit); err != nil {
						return err
					}
					rows = rows[:0]
				}
			}
		}
		return b.Pick(r.Columns).Take(rows).Emit(t.BatchSize, emit)
	})
}

// Union gives the rows of all its inputs, whose columns have the same types.
type Union struct {
	Info
	kernel.Union
}

// Profile implements plan.Op.
func (u Union) Profile() plan.Profile { return u.profile("Union", 0) }
