package expr

import (
	"math"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

// Comoments describe pairs of numbers by their means, and the sums of the products of their distances from those.
// Unlike plain sums of products, they lose no digits to a large mean. The zero value is that of no pairs.
type Comoments struct{ Count, MeanX, MeanY, XX, YY, XY float64 }

var comomentsType = table.Type{Kind: table.Struct, Fields: table.Schema{
	{Name: "count", Type: float}, {Name: "mean_x", Type: float}, {Name: "mean_y", Type: float},
	{Name: "xx", Type: float}, {Name: "yy", Type: float}, {Name: "xy", Type: float},
}}

// ComomentsOf describes one pair. Its products are 0, or NaN for a number that is not finite.
func ComomentsOf(x, y float64) Comoments { return Comoments{1, x, y, x * 0, y * 0, x * 0 * y} }

// With is the pairwise update of Chan, Golub and LeVeque. The means move toward the other's by the other's share of
// the count, and the products add up, with a term for the gaps between the means.
func (m Comoments) With(other Comoments) Comoments {
	switch {
	case other.Count == 0:
		return m
	case m.Count == 0:
		return other
	}
	count := m.Count + other.Count
	share, gapX, gapY := other.Count/count, other.MeanX-m.MeanX, other.MeanY-m.MeanY
	weight := m.Count * share
	return Comoments{
		Count: count, MeanX: toward(m.MeanX, other.MeanX, share), MeanY: toward(m.MeanY, other.MeanY, share),
		XX: m.XX + other.XX + gapX*weight*gapX,
		YY: m.YY + other.YY + gapY*weight*gapY,
		XY: m.XY + other.XY + gapX*weight*gapY,
	}
}

func toward(mean, other, share float64) float64 {
	if math.IsInf(mean, 0) {
		return mean + other
	}
	return mean + (other-mean)*share
}

// ComomentsAt reads a row of PrimitiveComoments that is not NULL.
func ComomentsAt(v table.Vector, row int) Comoments {
	at := func(field int) float64 { return v.Structs().Fields[field].As[float64]()[row] }
	return Comoments{at(0), at(1), at(2), at(3), at(4), at(5)}
}

// VectorOfComoments undoes ComomentsAt.
func VectorOfComoments(all []Comoments) table.Vector {
	v := table.NullVector(comomentsType, len(all))
	for row, m := range all {
		v.Nulls[row] = m.Count == 0
		for field, value := range [...]float64{m.Count, m.MeanX, m.MeanY, m.XX, m.YY, m.XY} {
			v.Structs().Fields[field].As[float64]()[row] = value
		}
	}
	return v
}

// A statistic is a function of Comoments, which for some is not defined.
type statistic struct {
	name, doc string
	of        func(m Comoments) (value float64, isDefined bool)
}

var statistics = []statistic{
	{"corr", "The coefficient of correlation. It is NULL if either is constant.", correlation},
	{"covar_pop", "The covariance of a whole population.", func(m Comoments) (float64, bool) {
		return m.XY / m.Count, true
	}},
	{"covar_samp", "The covariance of a sample. It is NULL for one pair.", func(m Comoments) (float64, bool) {
		return m.XY / (m.Count - 1), m.Count > 1
	}},
	{"regr_slope", "The slope of the line of least squares. It is NULL if x is constant.", slope},
	{"regr_intercept", "That line's y where x is 0.", func(m Comoments) (float64, bool) {
		rise, isDefined := slope(m)
		return m.MeanY - rise*m.MeanX, isDefined
	}},
	{"regr_r2", "The square of `corr`, or 1 if only y is constant.", func(m Comoments) (float64, bool) {
		r, isDefined := correlation(m)
		if !isDefined {
			return 1, m.XX != 0
		}
		return r * r, true
	}},
	{"regr_avgx", "The mean of x.", func(m Comoments) (float64, bool) { return m.MeanX, true }},
	{"regr_avgy", "The mean of y.", func(m Comoments) (float64, bool) { return m.MeanY, true }},
	{"regr_sxx", "The sum of x's squares about its mean.", func(m Comoments) (float64, bool) { return m.XX, true }},
	{"regr_syy", "The same for y.", func(m Comoments) (float64, bool) { return m.YY, true }},
	{"regr_sxy", "The same for the products of x and y.", func(m Comoments) (float64, bool) { return m.XY, true }},
}

func slope(m Comoments) (float64, bool) { return m.XY / m.XX, m.XX != 0 }

func correlation(m Comoments) (float64, bool) {
	spread := math.Sqrt(m.XX * m.YY)
	if spread == 0 || math.IsInf(spread, 0) {
		spread = math.Sqrt(m.XX) * math.Sqrt(m.YY) // the product is out of range
	}
	return max(min(m.XY/spread, 1), -1), m.XX != 0 && m.YY != 0
}

const opStatistic = "statistic"

// These take only the rows in which both numbers are not NULL.
func regressionAggregates() []Function {
	ofPairs := func(name, doc string, result func(comoments *Expr) (*Expr, error)) Function {
		bind := func(a *Aggregation) (*Expr, error) {
			y, x := a.Args[0], a.Args[1]
			if !canCoerce(x, table.Float) || !canCoerce(y, table.Float) {
				types := []table.Type{y.Type, x.Type}
				return nil, TypeErrorf(types, "%s takes two numbers, but not %s", name, parenthesized(types))
			}
			pairs := a.rows([]*Expr{Must(Cast(x, float)), Must(Cast(y, float))})
			return result(a.primitive(PrimitiveComoments, pairs, comomentsType))
		}
		aggregate := &Aggregate{Params: []string{"a number", "a number"}, Bind: bind}
		return Function{Name: name, Usage: name + "(y, x)", Doc: doc, Aggregate: aggregate}
	}
	var functions []Function
	for _, s := range statistics {
		functions = append(functions, ofPairs(s.name, s.doc, func(comoments *Expr) (*Expr, error) {
			return Call(opStatistic, comoments, Constant(s.name))
		}))
	}
	const countDoc = "The number of rows in which neither is NULL, which are those that all of these take."
	count := ofPairs("regr_count", countDoc, func(comoments *Expr) (*Expr, error) {
		return Coalesce(Must(Cast(Field(comoments, 0), integer)), Constant(int64(0)))
	})
	signature := Signature{
		Params: kinds(anyKind, table.Text), Result: returns(float), Kernel: statisticOf, SQL: nowhere,
	}
	return append(functions, count, internalFunction(opStatistic, "The statistic of a name.", signature))
}

func statisticOf(call *Expr) Kernel {
	isCalled := func(s statistic) bool { return s.name == call.Args[1].Value }
	compute := statistics[slices.IndexFunc(statistics, isCalled)].of
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return partial(a, args, func(row int) (float64, bool, error) {
			value, isDefined := compute(ComomentsAt(args[0], row))
			return value, isDefined, nil
		})
	}
}
