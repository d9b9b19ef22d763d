package expr

import "github.com/dalang/dalang/internal/data/table"

// AND, OR, CASE and coalesce short-circuit on a batch. Each keeps a selection vector of the rows that are still open,
// and computes its next argument only for those. So a row never meets a part that would fail for it.

// A narrower returns some rows of a batch, with only the columns that one expression uses.
// The result is valid until its next call.
type narrower func(b *table.Batch, rows []int32) *table.Batch

func (c compiler) narrowerFor(e *Expr) narrower {
	used := Columns(e)
	var some table.Batch
	return func(b *table.Batch, rows []int32) *table.Batch {
		if len(rows) == b.Rows {
			return b
		}
		if some.Columns == nil {
			some.Columns = make([]table.Vector, len(b.Columns))
		}
		some.Rows = len(rows)
		selection := table.Select(c.arena, rows)
		for _, column := range used {
			some.Columns[column.ID] = selection.Of(b.Columns[column.ID])
		}
		return &some
	}
}

// A selectiveEvaluator computes an expression for some rows alone, which ascend. Its result is flat.
type selectiveEvaluator func(b *table.Batch, rows []int32) (table.Vector, error)

func (c compiler) compileSelective(e *Expr) selectiveEvaluator {
	evaluate, narrow := c.compile(e), c.narrowerFor(e)
	return func(b *table.Batch, rows []int32) (table.Vector, error) {
		v, err := evaluate(narrow(b, rows))
		return v.Flat(c.arena), err
	}
}

// compileLogic is AND or OR in three-valued logic. One value is decisive, which is true for OR, and closes a row.
// NULL is only the result so far, since a later term may still decide.
func (c compiler) compileLogic(e *Expr) Evaluator {
	a, terms := c.arena, mapped(e.Args, c.compileSelective)
	decisive := e.Op == OpOr
	return func(b *table.Batch) (table.Vector, error) {
		var unknown []bool
		open := table.Every(b.Rows)
		for i := 0; i < len(terms) && len(open) > 0; i++ {
			v, err := terms[i](b, open)
			if err != nil {
				return v, err
			}
			values := v.As[bool]()
			if v.Nulls != nil {
				if unknown == nil {
					unknown = a.Zeros[bool](b.Rows)
				}
				values = append(a.Make[bool](len(values))[:0], values...)
				for j, null := range v.Nulls {
					if null {
						unknown[open[j]], values[j] = true, !decisive
					}
				}
			}
			open = table.Keep(a, open, values, !decisive)
		}
		return logicResult(a, b.Rows, decisive, open, unknown), nil
	}
}

// logicResult is decisive but for the open rows, which are NULL if any of their terms was unknown.
func logicResult(a *table.Arena, rows int, decisive bool, open []int32, unknown []bool) table.Vector {
	values := a.Make[bool](rows)
	for i := range values {
		values[i] = decisive
	}
	for _, row := range open {
		values[row] = !decisive
	}
	if unknown == nil {
		return table.VectorOf(values, nil)
	}
	nulls := a.Zeros[bool](rows)
	for _, row := range open {
		nulls[row] = unknown[row]
		values[row] = values[row] && !unknown[row]
	}
	return table.VectorOf(values, nulls)
}

// compileCase has each condition split the open rows into those that take its result and those that go on.
func (c compiler) compileCase(e *Expr) Evaluator {
	a, parts := c.arena, mapped(e.Args, c.compileSelective)
	otherwise := len(parts) - 1
	var pieces []table.Piece
	return func(b *table.Batch) (table.Vector, error) {
		pieces = pieces[:0]
		open := table.Every(b.Rows)
		for i := 0; len(open) > 0; i += 2 {
			result, chosen := parts[otherwise], open
			if i == otherwise {
				open = nil
			} else {
				passed, err := parts[i](b, open)
				if err != nil {
					return passed, err
				}
				result, chosen = parts[i+1], table.Keep(a, open, passed.As[bool](), true)
				open = table.Keep(a, open, passed.As[bool](), false)
			}
			if len(chosen) == 0 {
				continue
			}
			v, err := result(b, chosen)
			if err != nil {
				return v, err
			}
			pieces = append(pieces, table.Piece{Rows: chosen, Values: v})
		}
		return table.Assemble(a, e.Type, b.Rows, pieces), nil
	}
}

func (c compiler) compileCoalesce(e *Expr) Evaluator {
	a, choices := c.arena, mapped(e.Args, c.compileSelective)
	var pieces []table.Piece
	return func(b *table.Batch) (table.Vector, error) {
		pieces = pieces[:0]
		open := table.Every(b.Rows)
		for i := 0; i < len(choices) && len(open) > 0; i++ {
			v, err := choices[i](b, open)
			if err != nil {
				return v, err
			}
			pieces = append(pieces, table.Piece{Rows: open, Values: v})
			open = table.Keep(a, open[:len(v.Nulls)], v.Nulls, true)
		}
		return table.Assemble(a, e.Type, b.Rows, pieces), nil
	}
}
