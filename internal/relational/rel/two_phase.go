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
	return !slices.ContainsFunc(results, func(r Result) bool { return !isMergeable(r.Call) })
}

func isMergeable(c columnar.Call) bool {
	return slices.Contains([]string{columnar.Count, columnar.Sum, columnar.Min, columnar.Max}, c.Function)
}

// Partial returns the results of a first phase.
func (b *Builder) Partial(whole []Result) (partial []Result) {
	for _, result := range whole {
		call := partialCall(result.Call)
		partial = append(partial, Result{b.NewColumn(ResultName(call), call.Type), call})
	}
	return partial
}

func partialCall(call columnar.Call) columnar.Call {
	if call.Function == columnar.Sum && call.Type.Kind == table.Int {
		// Only the final sum may overflow.
		call.Args = []*expr.Expr{expr.Must(expr.Cast(call.Args[0], call.Type.AsNumeric()))}
		call.Type = table.NumericOf(table.MaxPrecision, 0)
	}
	return call
}

// PartialCalls, MergingCalls and FinalValues are the phases for a caller that builds each itself.
func PartialCalls(whole []Call) (partial []Call, areMergeable bool) {
	for _, c := range whole {
		if c.Distinct || !isMergeable(c.Call) {
			return nil, false
		}
		partial = append(partial, Call{Call: partialCall(c.Call)})
	}
	return partial, true
}

// MergingCalls takes a column for each of PartialCalls.
func MergingCalls(whole []Call, partials []*expr.Expr) (merging []Call) {
	for i, c := range whole {
		merging = append(merging, Call{Call: mergingCall(c.Call, partials[i])})
	}
	return merging
}

// FinalValues takes a column for each of MergingCalls.
func FinalValues(whole []Call, merged []*expr.Expr) (values []*expr.Expr) {
	for i, c := range whole {
		values = append(values, finalValue(c.Call, merged[i]))
	}
	return values
}

// Merge completes a second phase, whose input has a partial column for each of some results.
// What it returns gives those results too.
func (b *Builder) Merge(second *Aggregate, whole []Result, partials []*expr.Expr) Node {
	var corrections Definitions
	for i, result := range whole {
		partial := partials[i]
		merged := Result{result.Column, mergingCall(result.Call, partial)}
		mayBeNull := result.Call.Function == columnar.Count && len(second.Keys) == 0
		if mayBeNull || !partial.Type.Equal(result.Column.Type) {
			merged.Column = b.NewColumn(result.Column.Name, partial.Type)
			corrections = append(corrections, Definition{result.Column, finalValue(result.Call, merged.Column)})
		}
		second.Results = append(second.Results, merged)
	}
	if len(corrections) == 0 {
		return second
	}
	return &Compute{Base: Like(second), Input: second, Definitions: corrections}
}

// mergingCall gives a partial result of a call from those of fewer rows.
func mergingCall(c columnar.Call, partial *expr.Expr) columnar.Call {
	c.Args, c.Type = []*expr.Expr{partial}, partial.Type
	if c.Function == columnar.Count {
		c.Function = columnar.Sum
	}
	return c
}

// finalValue corrects a merged result. The sum of no counts is NULL, where the count is 0. A sum may have been widened.
func finalValue(c columnar.Call, merged *expr.Expr) *expr.Expr {
	value := expr.Must(expr.Cast(merged, c.Type))
	if c.Function == columnar.Count {
		return expr.Must(expr.Coalesce(value, expr.Constant(int64(0))))
	}
	return value
}
