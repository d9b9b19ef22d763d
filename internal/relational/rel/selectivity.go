package rel

import (
	"cmp"
	"math"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// These are System R's guesses, for conditions on columns without statistics.
const (
	selectivityOfEquality = 0.1
	selectivityOfAnyOther = 1.0 / 3
)

// leastSelectivity is that of a condition which the statistics say is never true. They may be old, or of a sample.
const leastSelectivity = 1e-4

// Selectivity guesses the part of the rows of some inputs for which a condition is true. It takes a column's values to
// be spread evenly between its bounds, and conditions on different columns to be independent.
func (e *Estimator) Selectivity(condition *expr.Expr, inputs ...Node) float64 {
	switch condition.Op {
	case expr.OpConstant:
		return float64(table.IntOf(condition.IsTrue()))
	case expr.OpAnd:
		return e.selectivityOfAll(condition.Args, inputs)
	case expr.OpOr:
		return e.selectivityOfAny(condition.Args, inputs)
	case expr.OpNot:
		return 1 - e.Selectivity(condition.Args[0], inputs...)
	case expr.OpIsNull:
		if s := e.statisticsOf(condition.Args[0], inputs...); s.knowsNulls {
			return min(max(s.nulls, leastSelectivity), 1-leastSelectivity)
		}
		return selectivityOfEquality
	case "<>":
		return 1 - e.selectivityOfValues(condition, inputs)
	case "=", expr.OpSame, expr.OpIn:
		return e.selectivityOfValues(condition, inputs)
	case "like":
		return selectivityOfEquality
	}
	if isBound(condition) && len(expr.Columns(condition)) == 1 {
		column, _, _ := boundOf(condition)
		if part, isKnown := e.statisticsOf(column, inputs...).partWithin(condition); isKnown {
			return part
		}
	}
	if part, isKnown := e.selectivityOfOrder(condition, inputs); isKnown {
		return part
	}
	return selectivityOfAnyOther
}

// selectivityOfOrder is that of an inequality of two columns, if both have bounds.
func (e *Estimator) selectivityOfOrder(condition *expr.Expr, inputs []Node) (part float64, isKnown bool) {
	if !isBound(condition) || len(expr.Columns(condition)) != 2 {
		return 0, false
	}
	lesser, greater := sidesOf(condition)
	low, high := e.statisticsOf(lesser, inputs...), e.statisticsOf(greater, inputs...)
	if !low.isBounded || !high.isBounded || low.most <= low.least || high.most <= high.least {
		return 0, false
	}
	// The part of the lesser's values below x rises from 0 to 1 between its bounds. This is the area under that line.
	area := func(x float64) float64 {
		within := min(max(x, low.least), low.most) - low.least
		return within*within/(2*(low.most-low.least)) + max(x-low.most, 0)
	}
	part = (area(high.most) - area(high.least)) / (high.most - high.least)
	return min(max(part, leastSelectivity), 1-leastSelectivity), true
}

func sidesOf(inequality *expr.Expr) (lesser, greater *expr.Expr) {
	if inequality.Op[0] == '>' {
		return inequality.Args[1], inequality.Args[0]
	}
	return inequality.Args[0], inequality.Args[1]
}

// afterOtherEnd is the selectivity of an inequality of columns, given earlier ones. In start <= at AND at < stop,
// what one end cuts off the other keeps, so the two leave only what they overlap by.
func (e *Estimator) afterOtherEnd(term *expr.Expr, earlier []*expr.Expr, inputs []Node) float64 {
	part, isKnown := e.selectivityOfOrder(term, inputs)
	if !isKnown {
		return selectivityOfAnyOther
	}
	lesser, greater := sidesOf(term)
	for _, other := range earlier {
		ofOther, isKnown := e.selectivityOfOrder(other, inputs)
		if !isKnown {
			continue
		}
		otherLesser, otherGreater := sidesOf(other)
		if (lesser.Equal(otherGreater) || greater.Equal(otherLesser)) && part+ofOther > 1 {
			return (part + ofOther - 1) / ofOther
		}
	}
	return part
}

func isBound(e *expr.Expr) bool { return e.Op == "<" || e.Op == "<=" || e.Op == ">" || e.Op == ">=" }

// boundOf reads a comparison as a bound on a value. The constant may be on either side.
func boundOf(comparison *expr.Expr) (value, bound *expr.Expr, isLower bool) {
	value, bound, isLower = comparison.Args[0], comparison.Args[1], comparison.Op[0] == '>'
	if value.IsConstant() {
		return bound, value, !isLower
	}
	return value, bound, isLower
}

// withoutCasts looks through the casts of a value.
func withoutCasts(value *expr.Expr) *expr.Expr {
	for isCast(value) {
		value = value.Args[0]
	}
	return value
}

// selectivityOfAll multiplies. But conditions on one column are not independent: its bounds leave one range, and of
// its lists of values the shortest counts.
func (e *Estimator) selectivityOfAll(terms []*expr.Expr, inputs []Node) float64 {
	product := 1.0
	ranges, lists := map[expr.ID]statistics{}, map[expr.ID]float64{}
	var orders []*expr.Expr
	for _, term := range terms {
		part := e.Selectivity(term, inputs...)
		columns := expr.Columns(term)
		switch {
		case len(columns) == 2 && isBound(term):
			part = e.afterOtherEnd(term, orders, inputs)
			orders = append(orders, term)
		case len(columns) != 1:
		case isBound(term):
			s, isNarrowed := ranges[columns[0].ID]
			if !isNarrowed {
				s = e.statisticsOf(columns[0], inputs...)
			}
			if ofRange, isKnown := s.partWithin(term); isKnown {
				part = ofRange
			}
			ranges[columns[0].ID] = s.narrowed(term)
		case isList(term):
			earlier := cmp.Or(lists[columns[0].ID], 1)
			lists[columns[0].ID] = min(earlier, part)
			part = min(part/earlier, 1)
		}
		product *= part
	}
	return product
}

// isList holds for a condition that names the values which it keeps.
func isList(e *expr.Expr) bool {
	if e.Op == expr.OpOr {
		return !slices.ContainsFunc(e.Args, func(choice *expr.Expr) bool { return !isList(choice) })
	}
	return e.Op == "=" || e.Op == expr.OpIn
}

// selectivityOfAny adds for values of one column, which exclude each other. Other choices are independent.
func (e *Estimator) selectivityOfAny(choices []*expr.Expr, inputs []Node) float64 {
	sum, failsAll := 0.0, 1.0
	for _, choice := range choices {
		part := e.Selectivity(choice, inputs...)
		sum += part
		failsAll *= 1 - part
	}
	isOther := func(choice *expr.Expr) bool { return choice.Op != "=" || !choice.Args[0].Equal(choices[0].Args[0]) }
	if slices.ContainsFunc(choices, isOther) {
		return 1 - failsAll
	}
	return min(sum, 1)
}

// selectivityOfValues is that of being equal to one of the other arguments of a comparison.
func (e *Estimator) selectivityOfValues(comparison *expr.Expr, inputs []Node) float64 {
	values := float64(len(comparison.Args) - 1)
	s, other := e.statisticsOf(comparison.Args[0], inputs...), e.statisticsOf(comparison.Args[1], inputs...)
	if !s.knowsDistinct() || !other.knowsDistinct() {
		return 1 - math.Pow(1-selectivityOfEquality, values)
	}
	usable := max((1-s.nulls)*(1-other.nulls), leastSelectivity)
	return usable * min(values/max(s.distinct, other.distinct), 1)
}

func (s statistics) knowsDistinct() bool { return s.isCounted || s.isBounded && s.domain < s.tableRows }

// narrowed is s with the bounds that a condition leaves it.
func (s statistics) narrowed(condition *expr.Expr) statistics {
	if !isBound(condition) || !s.isBounded {
		return s
	}
	value, constant, isLower := boundOf(condition)
	bound, isNumber := numberOf(constant.Value)
	if !isNumber || !withoutCasts(value).IsColumn() {
		return s
	}
	var step float64
	if isStrict := len(condition.Op) == 1; isStrict && s.isDiscrete() {
		step = 1
	}
	if isLower {
		s.least = max(s.least, bound+step)
	} else {
		s.most = min(s.most, bound-step)
	}
	s.nulls = 0
	return s
}

// partWithin guesses the part of the rows that a bound keeps, if the statistics tell.
func (s statistics) partWithin(comparison *expr.Expr) (part float64, isKnown bool) {
	value, constant, _ := boundOf(comparison)
	_, isNumber := numberOf(constant.Value)
	if !isNumber || !withoutCasts(value).IsColumn() || !s.isBounded || s.width() <= 0 {
		return 0, false
	}
	part = (1 - s.nulls) * s.narrowed(comparison).width() / s.width()
	return min(max(part, leastSelectivity), 1-leastSelectivity), true
}

func (s statistics) width() float64 {
	if s.isDiscrete() {
		return s.most - s.least + 1
	}
	return s.most - s.least
}
