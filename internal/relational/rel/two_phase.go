package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// An aggregate can be done in two phases. The first groups some of the rows, or by more keys, and gives partial
// results. The second merges those: it sums the sums and the counts, and takes the least of the minima.

// AreMergeable reports whether some results can be made from partial ones.
func AreMergeable(results []Result) bool {
	mergeable := []string{columnar.Count, columnar.Sum, columnar.Min, columnar.Max}
	return !slices.ContainsFunc(results, func(r Result) bool { return !slices.Contains(mergeable, r.Call.Function) })
}

// Partial returns the results of a first phase.
func (b *Builder) Partial(whole []Result) (partial []Result) {
	for _, result := range whole {
		call := result.Call
		if call.Function == columnar.Sum && call.Type.Kind == table.Int {
			// Only the final sum may overflow.
			call.Args = []*expr.Expr{expr.Must(expr.Cast(call.Args[0], call.Type.AsNumeric()))}
			call.Type = table.NumericOf(table.MaxPrecision, 0)
		}
		partial = append(partial, Result{b.NewColumn(ResultName(call), call.Type), call})
	}
	return partial
}

// Merge completes a second phase, whose input has a partial column for each of some results.
// What it returns gives those results too.
func (b *Builder) Merge(second *Aggregate, whole []Result, partials []*expr.Expr) Node {
	var corrections Definitions
	for i, result := range whole {
		partial, merged := partials[i], result
		merged.Call.Args, merged.Call.Type = []*expr.Expr{partial}, partial.Type
		isCount := result.Call.Function == columnar.Count
		if isCount {
			merged.Call.Function = columnar.Sum
		}
		// The sum of no counts is NULL, where the count is 0. And a sum may have been widened.
		if isCount && len(second.Keys) == 0 || !partial.Type.Equal(result.Column.Type) {
			merged.Column = b.NewColumn(result.Column.Name, partial.Type)
			value := expr.Must(expr.Cast(merged.Column, result.Column.Type))
			if isCount {
				value = expr.Must(expr.Coalesce(value, expr.Constant(int64(0))))
			}
			corrections = append(corrections, Definition{result.Column, value})
		}
		second.Results = append(second.Results, merged)
	}
	if len(corrections) == 0 {
		return second
	}
	return &Compute{Base: Like(second), Input: second, Definitions: corrections}
}
