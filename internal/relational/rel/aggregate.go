package rel

import (
	"fmt"
	"math"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// An Aggregate gives a row for each group of equal keys. Without keys it gives exactly one.
type Aggregate struct {
	Base
	Input Node
	// Keys may define a column as itself, if the input has it.
	Keys    Definitions
	Results []Result
}

// A Result is the column that an aggregate function gives.
type Result struct {
	Column *expr.Expr
	Call   columnar.Call
}

// ResultName is that of the column for a call.
func ResultName(c columnar.Call) string {
	if len(c.Args) == 0 {
		return c.Function + "(*)"
	}
	return fmt.Sprintf("%s(%v)", c.Function, c.Args[0])
}

func (a *Aggregate) Inputs() []Node { return []Node{a.Input} }
func (a *Aggregate) WithInputs(inputs ...Node) Node {
	return &Aggregate{a.Base, inputs[0], a.Keys, a.Results}
}
func (a *Aggregate) Columns() []*expr.Expr { return a.Defined() }
func (a *Aggregate) Defined() []*expr.Expr { return append(a.Keys.Columns(), a.ResultColumns()...) }
func (a *Aggregate) Exprs() []*expr.Expr   { return append(a.Keys.Values(), a.Arguments()...) }

// ResultColumns lists the columns that are not keys.
func (a *Aggregate) ResultColumns() []*expr.Expr {
	columns := make([]*expr.Expr, len(a.Results))
	for i, r := range a.Results {
		columns[i] = r.Column
	}
	return columns
}

// Arguments lists those of all the calls.
func (a *Aggregate) Arguments() (arguments []*expr.Expr) {
	for _, r := range a.Results {
		arguments = append(arguments, r.Call.Args...)
	}
	return arguments
}

func (a *Aggregate) mapExprs(change exprMap) Node {
	keys := Define(a.Keys.Columns(), change.all(a.Keys.Values()))
	return &Aggregate{a.Base, a.Input, keys, mapArguments(a.Results, change)}
}

func mapArguments(results []Result, change exprMap) []Result {
	changed := slices.Clone(results)
	for i, r := range results {
		changed[i].Call.Args = change.all(r.Call.Args)
	}
	return changed
}

func (a *Aggregate) mapDefined(change exprMap) Node {
	keys := Define(change.all(a.Keys.Columns()), a.Keys.Values())
	results := slices.Clone(a.Results)
	for i, r := range results {
		results[i].Column = change(r.Column)
	}
	return &Aggregate{a.Base, a.Input, keys, results}
}

// prune keeps every key, since each makes a difference to the groups.
func (a *Aggregate) prune(needed ColumnSet) Node {
	return &Aggregate{a.Base, a.Input, a.Keys, at(a.Results, needed.indexesIn(a.ResultColumns()))}
}

// estimate multiplies the distinct values of the keys, but those of one table have no more combinations than it has
// rows. Keys that nothing is known of are taken to repeat, and each after the first to add little.
func (a *Aggregate) estimate(e *Estimator) Size {
	if len(a.Keys) == 0 {
		return Size{Rows: 1, Spread: 1}
	}
	const vagueness = 4
	in := e.Size(a.Input)
	ofUnknownKey := math.Sqrt(in.Rows * usualGroup)
	keys := e.statisticsOfAll(a.Keys.Values(), a.Input)
	for i, key := range keys {
		if !key.isBounded && !key.isCounted {
			keys[i].distinct = min(key.distinct, ofUnknownKey)
			ofUnknownKey = vagueness
		}
	}
	size := in.Reduced(min(combinations(keys)/max(in.Rows, 1), 1))
	size.Spread *= min(vagueness, max(in.Rows/max(size.Rows, 1), 1))
	return size
}
