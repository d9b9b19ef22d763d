package expr

import (
	"fmt"

	"github.com/dalang/dalang/internal/data/table"
)

// An Evaluator computes an expression for each row of a batch. It serves one goroutine.
type Evaluator func(b *table.Batch) (table.Vector, error)

// A compiler makes evaluators whose results are flat or coded, and are lent by its arena.
// They load the columns that they use into their batch.
type compiler struct {
	*allowance
	arena *table.Arena
	// isRowwise says that no dictionary is to be looked for, since an enclosing expression has done that.
	isRowwise bool
	sole      soleColumns
}

func newCompiler(a *table.Arena, memory int64) compiler {
	return compiler{allowance: newAllowance(memory), arena: a, sole: soleColumns{}}
}

// Compile prepares an expression whose column IDs are positions. Its evaluator takes and gives plain vectors that
// are not lent, and may give ErrTooManyRows.
func Compile(e *Expr) Evaluator { return newAllowance(table.MaxRowBytes).evaluator(e) }

func (a *allowance) evaluator(e *Expr) Evaluator {
	evaluate := compiler{allowance: a, isRowwise: true}.compile(e)
	return func(b *table.Batch) (table.Vector, error) {
		a.reset(b.Rows)
		v, err := evaluate(b)
		return v.Plain(nil), err
	}
}

// CompileAll prepares several expressions for lent batches. The caller has borrowed those, and resets the arena,
// which lends the results. A column that is only passed on is not loaded. memory is the most for the text of one row.
func CompileAll(a *table.Arena, exprs []*Expr, memory int64) func(b *table.Batch) ([]table.Vector, error) {
	c := newCompiler(a, memory)
	evaluators := make([]Evaluator, len(exprs))
	for i, e := range exprs {
		if e.IsConstant() {
			constant := table.NewDictionary(e.vector().Shortened(nil))
			evaluators[i] = func(b *table.Batch) (table.Vector, error) { return constant.Repeat(b.Rows), nil }
		} else if !e.IsColumn() {
			evaluators[i] = c.compile(e)
		}
	}
	return func(b *table.Batch) (vectors []table.Vector, err error) {
		c.reset(b.Rows)
		vectors = make([]table.Vector, len(exprs))
		for i := 0; i < len(vectors) && err == nil; i++ {
			if evaluators[i] != nil {
				vectors[i], err = evaluators[i](b)
			}
		}
		// These come last, since the others may have loaded them.
		for i, e := range exprs {
			if e.IsColumn() {
				vectors[i] = b.Columns[e.ID]
			}
		}
		return vectors, err
	}
}

func (c compiler) compile(e *Expr) Evaluator {
	switch e.Op {
	case OpColumn:
		return func(b *table.Batch) (table.Vector, error) { return b.Load(c.arena, int(e.ID)), nil }
	case OpConstant:
		return c.compileConstant(e)
	}
	if !c.isRowwise && !e.IsVolatile() && !e.CallsExternal() && c.sole.of(e) >= 0 {
		return c.compileOnDictionary(e)
	}
	switch e.Op {
	case OpAnd, OpOr:
		return c.compileLogic(e)
	case OpCase:
		return c.compileCase(e)
	case OpCoalesce:
		return c.compileCoalesce(e)
	case OpIn:
		return c.compileCall(e, e.Args[:1])
	}
	return c.compileCall(e, e.Args)
}

// compileCall is for an operation that needs some operands in every row.
func (c compiler) compileCall(e *Expr, operands []*Expr) Evaluator {
	a, kernel := c.arena, kernelOf(e)
	if len(operands) == 0 {
		return func(b *table.Batch) (table.Vector, error) {
			return kernel(a, []table.Vector{table.NullVector(boolean, b.Rows)})
		}
	}
	arguments := mapped(operands, c.compile)
	size, shortcut := sizerOf(e), shortcutOf(e)
	args := make([]table.Vector, len(arguments))
	return func(b *table.Batch) (table.Vector, error) {
		for i, argument := range arguments {
			v, err := argument(b)
			if err != nil {
				return v, err
			}
			args[i] = v.Flat(a)
		}
		if shortcut != nil {
			if v, ok := shortcut(a, args); ok {
				return v, nil
			}
		}
		for i, v := range args {
			args[i] = v.Plain(a)
		}
		if size != nil {
			if err := c.draw(size(args)); err != nil {
				return table.Vector{}, err
			}
		}
		v, err := kernel(a, args)
		if err != nil {
			return v, explain(e, kernel, args, err)
		}
		return v, nil
	}
}

// compileConstant gives an operand as a flat vector, which it fills only once. So no kernel needs a second loop for
// constants. It counts a long text once for each row, since whatever takes the vector may copy it so often.
func (c compiler) compileConstant(e *Expr) Evaluator {
	repeated := e.vector().Shortened(nil)
	bytes := repeated.TextBytes()
	return func(b *table.Batch) (table.Vector, error) {
		if b.Rows > 1 {
			if err := c.draw(bytes * int64(b.Rows)); err != nil {
				return table.Vector{}, err
			}
		}
		if repeated.Len() < b.Rows {
			repeated = repeated.Repeat(max(b.Rows, 2*repeated.Len()))
		}
		return repeated.Slice(0, b.Rows), nil
	}
}

func kernelOf(e *Expr) Kernel {
	switch {
	case e.Op == OpCast || e.Op == OpConvert:
		return func(_ *table.Arena, args []table.Vector) (table.Vector, error) {
			v, err := table.Convert(args[0], e.Args[0].Type, e.Type, e.Op == OpConvert)
			if err != nil && e.Name != "" {
				err = fmt.Errorf("column %q: %w", e.Name, err)
			}
			return v, err
		}
	case e.Op == OpNot:
		return total(func(b bool) bool { return !b })
	case e.Op == OpIsNull:
		return isNull
	case e.Op == OpIn:
		return membership(e.Args[1:])
	case isComparison(e.Op):
		return comparison(e.Op)
	}
	return e.Signature().Kernel(e)
}

func isNull(a *table.Arena, args []table.Vector) (table.Vector, error) {
	if args[0].Nulls == nil {
		return table.VectorOf(a.Zeros[bool](args[0].Len()), nil), nil
	}
	return table.VectorOf(args[0].Nulls, nil), nil
}
