package expr

import (
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

func isComparison(op string) bool { return mirrored[op] != "" || op == "<>" || op == OpSame }

// comparison reduces every test to = or <, by swapping the operands and negating the result: a <= b is NOT (b < a).
// That holds for floats too, since they are compared by a rank in which NaN is the greatest.
func comparison(op string) Kernel {
	swap := op == ">" || op == "<="
	negate := op == "<>" || op == "<=" || op == ">="
	less := op != "=" && op != "<>" && op != OpSame
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		x, y := args[0], args[1]
		if swap {
			x, y = y, x
		}
		results := a.Make[bool](x.Len())
		compareValues(a, x, y, less, negate, results)
		nulls := anyNull(a, args)
		for i, null := range nulls {
			if null {
				results[i] = op == OpSame && x.IsNull(i) && y.IsNull(i)
			}
		}
		if op == OpSame {
			nulls = nil
		}
		return table.VectorOf(results, nulls), nil
	}
}

// compareDigits is the shortcut for decimals, which have one scale.
func compareDigits(op string) shortcut {
	compare := comparison(op)
	return func(a *table.Arena, args []table.Vector) (table.Vector, bool) {
		x, isShortX := shiftedDigits(a, args[0], 0)
		y, isShortY := shiftedDigits(a, args[1], 0)
		if !isShortX || !isShortY {
			return table.Vector{}, false
		}
		v, _ := compare(a, []table.Vector{table.VectorOf(x, args[0].Nulls), table.VectorOf(y, args[1].Nulls)})
		return v, true
	}
}

// FloatRanks returns the table.FloatRank of each.
func FloatRanks(a *table.Arena, floats []float64) []int64 {
	ranks := a.Make[int64](len(floats))
	for i, f := range floats {
		ranks[i] = table.FloatRank(f)
	}
	return ranks
}

func compareValues(a *table.Arena, x, y table.Vector, less, negate bool, results []bool) {
	switch left := x.Values.(type) {
	case table.Slice[int64]:
		compareOrdered(left, y.As[int64](), less, negate, results)
	case table.Slice[string]:
		compareOrdered(left, y.As[string](), less, negate, results)
	case table.Slice[float64]:
		compareOrdered(FloatRanks(a, left), FloatRanks(a, y.As[float64]()), less, negate, results)
	case table.Slice[table.Wide]:
		for i, r := range y.As[table.Wide]() {
			l := left[i]
			if less {
				results[i] = (l.Hi < r.Hi || l.Hi == r.Hi && l.Lo < r.Lo) != negate
			} else {
				results[i] = (l == r) != negate
			}
		}
	default:
		// Any other values are compared by their keys, whose bytes have the same order.
		var leftBuffer, rightBuffer table.Keys
		leftKeys := leftBuffer.Of([]table.Vector{x}, len(results))
		rightKeys := rightBuffer.Of([]table.Vector{y}, len(results))
		compareOrdered(leftKeys, rightKeys, less, negate, results)
	}
}

func compareOrdered[T int64 | string](x, y []T, less, negate bool, results []bool) {
	x, y = x[:len(results)], y[:len(results)]
	if less {
		for i := range results {
			results[i] = (x[i] < y[i]) != negate
		}
		return
	}
	for i := range results {
		results[i] = (x[i] == y[i]) != negate
	}
}

// vectorOfItems takes the constants of an IN, which have one type.
func vectorOfItems(items []*Expr) table.Vector {
	return table.VectorOfValues(items[0].Type, mapped(items, func(item *Expr) any { return item.Value })...)
}

// membership is the kernel of IN, for constants that are not NULL.
func membership(items []*Expr) Kernel {
	all := vectorOfItems(items)
	switch values := all.Values.(type) {
	case table.Slice[int64]:
		return total(isAmong(values))
	case table.Slice[string]:
		return total(isAmong(values))
	case table.Slice[table.Wide]:
		return total(isAmong(values))
	}
	// Values that == does not compare as SQL does are looked up by their keys.
	isMember := total(isAmong(new(table.Keys).Of([]table.Vector{all}, len(items))))
	var keys table.Keys
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return isMember(a, []table.Vector{table.VectorOf(keys.Of(args, args[0].Len()), args[0].Nulls)})
	}
}

// isAmong searches a short list, and hashes a longer one.
func isAmong[T comparable](items []T) func(T) bool {
	const shortList = 8
	if len(items) <= shortList {
		return func(value T) bool { return slices.Contains(items, value) }
	}
	members := make(map[T]bool, len(items))
	for _, item := range items {
		members[item] = true
	}
	return func(value T) bool { return members[value] }
}

// TellsEqualsApart reports whether e may give different results for two equal values of a column. Floats have such
// values, 0 and -0, which are one group and have the same matches, but are not spelled alike.
// So have intervals and JSON.
func (e *Expr) TellsEqualsApart(column *Expr) bool {
	if !hasKind(column.Type, table.Float) && !column.Type.NeedsStandIn(false) {
		return false
	}
	if e.IsColumn() {
		return e.ID == column.ID
	}
	compares := isComparison(e.Op) || e.Op == OpIn || e.Op == OpIsNull
	return slices.ContainsFunc(e.Args, func(arg *Expr) bool {
		if compares && arg.IsColumn() {
			return false
		}
		return arg.TellsEqualsApart(column)
	})
}
