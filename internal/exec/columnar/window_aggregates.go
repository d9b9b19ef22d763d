package columnar

import (
	"math"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// frameAggregate is a primitive of frames whose states can be combined. window_fold.go has the method.
func frameAggregate(t *tape, c WindowCall, frames *framer) windowFunction {
	column, kind := int(c.Args[0].ID), c.Type.Kind
	switch {
	case algebraOf(c.Function) != nil:
		return algebraOf(c.Function).inFrames(t, column, frames)
	case c.Function == expr.PrimitiveReduce:
		return reduction{c.Reducer.NewStates(c.Args[0].Type), t.task}.inFrames(t, column, frames)
	case c.Function == Variance:
		return folded(t, column, frames, monoid[moment]{leaves: momentLeaves, combine: moment.with}, variances)
	case c.Function == Sum && kind == table.Float:
		return folded(t, column, frames, monoid[floatSum]{leaves: floatLeaves, combine: floatSum.plus}, floatResults)
	case c.Function == Sum:
		results := func(a *table.Arena, sums []exactSum) (table.Vector, error) { return exactResults(a, sums, kind) }
		return folded(t, column, frames, monoid[exactSum]{leaves: exactLeaves, combine: exactSum.plus}, results)
	case kind == table.Int || kind == table.Float || kind.IsTime():
		return bestInFrame(t, c, frames, byWords(c.Function == Max))
	}
	return bestInFrame(t, c, frames, byKeys(t, column, c.Function == Max))
}

type exactSum struct {
	total                  table.Wide
	hasValue, hasOverflown bool
}

func (s exactSum) plus(other exactSum) exactSum {
	total, fits := s.total.Add(other.total)
	return exactSum{total, s.hasValue || other.hasValue, s.hasOverflown || other.hasOverflown || !fits}
}

func exactLeaves(_ *table.Arena, v table.Vector, _ int64, states []exactSum) {
	words, _ := v.Integers()
	for row, word := range words {
		states[row] = exactSum{total: table.WideOf(word), hasValue: !v.IsNull(row)}
	}
	wides, _ := v.Values.(table.Slice[table.Wide])
	for row, wide := range wides {
		states[row] = exactSum{total: wide, hasValue: !v.IsNull(row)}
	}
}

func exactResults(a *table.Arena, sums []exactSum, kind table.Kind) (table.Vector, error) {
	totals, nulls := a.Make[table.Wide](len(sums)), a.Make[bool](len(sums))
	for row, sum := range sums {
		if sum.hasOverflown {
			return table.Vector{}, expr.ErrDigitsOverflow
		}
		totals[row], nulls[row] = sum.total, !sum.hasValue
	}
	return checkedSums(a, table.VectorOf(totals, nulls), kind)
}

type floatSum struct {
	total float64
	// hasInfinity says that a term was not finite, so that the total need not be.
	hasValue, hasInfinity bool
}

func (s floatSum) plus(other floatSum) floatSum {
	return floatSum{s.total + other.total, s.hasValue || other.hasValue, s.hasInfinity || other.hasInfinity}
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func floatLeaves(_ *table.Arena, v table.Vector, _ int64, states []floatSum) {
	for row, f := range v.As[float64]() {
		states[row] = floatSum{f, !v.IsNull(row), !isFinite(f)}
	}
}

func floatResults(a *table.Arena, sums []floatSum) (table.Vector, error) {
	totals, nulls := a.Make[float64](len(sums)), a.Make[bool](len(sums))
	for row, sum := range sums {
		if !isFinite(sum.total) && !sum.hasInfinity {
			return table.Vector{}, expr.ErrFloatOverflow
		}
		totals[row], nulls[row] = sum.total, !sum.hasValue
	}
	return table.VectorOf(totals, nulls), nil
}

func momentLeaves(_ *table.Arena, v table.Vector, _ int64, states []moment) {
	for row, f := range v.As[float64]() {
		if !v.IsNull(row) {
			states[row] = moment{}.with(moment{Count: 1, Origin: f})
		}
	}
}

func variances(a *table.Arena, moments []moment) (table.Vector, error) {
	values, nulls := a.Make[float64](len(moments)), a.Make[bool](len(moments))
	for row, m := range moments {
		values[row], nulls[row] = m.Squares/max(m.Count, 1), m.Count == 0
	}
	return table.VectorOf(values, nulls), nil
}
