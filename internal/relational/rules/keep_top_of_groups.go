package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// KeepTopOfGroups tells a window that only the first ranks of each partition will pass the filter above it, so that
// it need not sort the other rows.
//
//	Filter n <= 3                          Filter n <= 3
//	  Window n = row_number() by k   =>      Window n = row_number() by k, top 3
//
// All its calls must be ranks, since only those do not depend on the later rows.
var keepTopOfGroups = overInput("KeepTopOfGroups", func(f *rel.Filter, w *rel.Window) rel.Node {
	const mostKept = 1000 // they are kept in order, by insertion
	isOther := func(r rel.WindowResult) bool {
		return !slices.Contains([]string{expr.RowNumber, expr.Rank, expr.DenseRank}, r.Call.Function)
	}
	if len(w.Order) == 0 || slices.ContainsFunc(w.Results, isOther) {
		return nil
	}
	for _, result := range w.Results {
		for _, c := range f.Conditions {
			most, isBound := upperBound(c.Expr, result.Column)
			if isBound && most <= mostKept {
				top := *w
				top.Top, top.TopIsDense = int(max(most, 1)), result.Call.Function == expr.DenseRank
				return f.WithInputs(&top)
			}
		}
	}
	return nil
})

// upperBound returns a number that a column of integers does not exceed if a condition is true.
func upperBound(condition, column *expr.Expr) (most int64, isBound bool) {
	var value, constant *expr.Expr
	switch condition.Op {
	case "=", "<", "<=":
		value, constant = condition.Args[0], condition.Args[1]
	case ">", ">=":
		value, constant = condition.Args[1], condition.Args[0]
	default:
		return 0, false
	}
	most, isInteger := constant.Value.(int64)
	return most, isInteger && value.Equal(column)
}
