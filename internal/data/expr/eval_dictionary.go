package expr

import "github.com/dalang/dalang/internal/data/table"

// soleColumns remembers the only column that each expression uses.
type soleColumns map[*Expr]ID

// These stand for the sole column of an expression that has none.
const (
	noColumn       ID = -1
	severalColumns ID = -2
)

func (known soleColumns) of(e *Expr) ID {
	if e.IsColumn() {
		return e.ID
	}
	sole, isKnown := known[e]
	if isKnown {
		return sole
	}
	sole = noColumn
	for _, arg := range e.Args {
		if other := known.of(arg); sole == noColumn {
			sole = other
		} else if other != noColumn && other != sole {
			sole = severalColumns
		}
	}
	known[e] = sole
	return sole
}

// compileOnDictionary is for an expression of one column. Where that is coded, the expression is computed once for
// each entry of the dictionary, and the result is the same codes with another dictionary.
//
// That pays only if enough rows come with one dictionary, which is not known beforehand. So rows are computed one by
// one until they have cost a good part of what the entries would. An entry may also be one that no row has, or that
// a guard keeps away. So if any entry fails, the rows are computed after all, and decide.
func (c compiler) compileOnDictionary(e *Expr) Evaluator {
	const entriesPerRow = 4
	column := int(c.sole.of(e))
	c.isRowwise = true
	byRow := c.compile(e)

	var byEntry func(entries table.Vector) *table.Dictionary
	var given, derived *table.Dictionary
	var rowsSeen int
	var hasTried bool
	return func(b *table.Batch) (table.Vector, error) {
		dictionary, codes := b.Load(c.arena, column).Coded()
		if dictionary == nil {
			return byRow(b)
		}
		if dictionary != given {
			given, derived, rowsSeen, hasTried = dictionary, nil, 0, false
		}
		rowsSeen += b.Rows
		if !hasTried && rowsSeen*entriesPerRow >= dictionary.Entries.Len() {
			if byEntry == nil {
				byEntry = c.compileEntries(e, column)
			}
			derived, hasTried = byEntry(dictionary.Entries), true
		}
		if derived == nil {
			return byRow(b)
		}
		return table.Picked(derived, codes), nil
	}
}

// compileEntries returns a function that gives the results for the entries of a column, or nil if any fails.
// They are valid until its next call.
func (c compiler) compileEntries(e *Expr, column int) func(entries table.Vector) *table.Dictionary {
	c.arena, c.allowance = new(table.Arena), &allowance{forOneRow: c.forOneRow}
	evaluate := c.compile(e)
	b := &table.Batch{Columns: make([]table.Vector, column+1)}
	return func(entries table.Vector) *table.Dictionary {
		c.arena.Reset()
		b.Rows, b.Columns[column] = entries.Len(), entries
		c.reset(b.Rows)
		results, err := evaluate(b)
		if err != nil {
			return nil
		}
		return table.NewDictionary(results)
	}
}
