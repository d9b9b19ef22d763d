package expr

import (
	"errors"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

func aggregateFunctions() []Function {
	return []Function{
		{
			Name: "count", Usage: "count(x)",
			Doc:       "The number of values, or with `*` of rows. It is 0 for none.",
			Aggregate: &Aggregate{Params: []string{"any value"}, Star: true, Bind: bindCount},
		},
		{
			Name: "sum", Usage: "sum(x)",
			Doc:       "The total.",
			Aggregate: ofNumber(func(a *Aggregation, number *Expr) *Expr { return a.sum(number, false) }),
		},
		{
			Name: "avg", Usage: "avg(x)",
			Doc:       "The mean, which for bigints and decimals is a decimal.",
			Aggregate: ofNumber(average),
		},
		{
			Name: "min", Usage: "min(x)",
			Doc:       "The least value.",
			Aggregate: extremeValue(PrimitiveMin),
		},
		{
			Name: "max", Usage: "max(x)",
			Doc:       "The greatest value.",
			Aggregate: extremeValue(PrimitiveMax),
		},
		{
			Name: "bool_and", Aliases: []string{"every"}, Usage: "bool_and(condition)",
			Doc:       "Whether all are true.",
			Aggregate: extremeCondition(PrimitiveMin),
		},
		{
			Name: "bool_or", Usage: "bool_or(condition)",
			Doc:       "Whether any is true.",
			Aggregate: extremeCondition(PrimitiveMax),
		},
		{
			Name: "var_pop", Usage: "var_pop(x)",
			Doc:       "The variance of a whole population, as a double.",
			Aggregate: ofNumber(populationVariance),
		},
		{
			Name: "var_samp", Aliases: []string{"variance"}, Usage: "var_samp(x)",
			Doc:       "The variance of a sample, as a double. It is NULL for one value.",
			Aggregate: ofNumber(sampleVariance),
		},
		{
			Name: "stddev_pop", Usage: "stddev_pop(x)",
			Doc:       "The square root of `var_pop`.",
			Aggregate: ofNumber(rootOf(populationVariance)),
		},
		{
			Name: "stddev_samp", Aliases: []string{"stddev"}, Usage: "stddev_samp(x)",
			Doc:       "The square root of `var_samp`.",
			Aggregate: ofNumber(rootOf(sampleVariance)),
		},
		{
			Name: "string_agg", Usage: "string_agg(text, separator [ORDER BY key])",
			Doc:       "The texts with a constant separator between them, in the order of the keys and then their own.",
			Aggregate: &Aggregate{Params: []string{"a text", "a separator"}, Ordered: true, Bind: bindStringAgg},
		},
	}
}

func bindCount(a *Aggregation) (*Expr, error) { return a.count(a.Args[0]), nil }

// average is the sum over the count, so that of integers or decimals is a decimal.
func average(a *Aggregation, number *Expr) *Expr {
	summand := Summand(number)
	if summand.Type.Rounded && summand.Type.Scale == QuotientPlaces && !a.Distinct {
		return averageInParts(a, summand)
	}
	return Must(Mean(a.sum(number, true), a.count(number), a.SumOfSizes(number)))
}

// averageInParts is for quotients, whose places leave no room for a large sum. It sums their whole parts and their
// fractions apart, and adds the two means.
func averageInParts(a *Aggregation, quotient *Expr) *Expr {
	quotient = a.Precompute(quotient, "quotient")
	wholeType := table.NumericOf(table.MaxPrecision-QuotientPlaces, 0)
	whole := Must(Cast(Must(Call("round", quotient)), wholeType))
	fraction := Must(Call("-", quotient, whole))
	count := a.count(quotient)
	meanOfWholes := Must(Mean(a.sum(whole, true), count, nil))
	meanOfFractions := Must(Mean(a.sum(fraction, true), count, a.SumOfSizes(quotient)))
	return Must(Call("+", meanOfWholes, meanOfFractions))
}

func extremeValue(primitive string) *Aggregate {
	bind := func(a *Aggregation) (*Expr, error) {
		value := a.Args[0]
		if !value.Type.NeedsStandIn(true) {
			return a.primitive(primitive, value, value.Type), nil
		}
		// Structs are ordered by their first field, and the value comes along.
		pair := Must(StructOf([]string{"key", "value"}, []*Expr{OrderKey(value), value}))
		pair = Must(Case([]*Expr{IsNull(value)}, []*Expr{Constant(nil), pair}))
		return Field(a.primitive(primitive, pair, pair.Type), 1), nil
	}
	return &Aggregate{Params: []string{"any value"}, Bind: bind}
}

// extremeCondition relies on false being less than true.
func extremeCondition(primitive string) *Aggregate {
	bind := func(a *Aggregation) (*Expr, error) {
		condition, err := Condition(a.Args[0])
		if err != nil {
			return nil, err
		}
		return a.primitive(primitive, condition, condition.Type), nil
	}
	return &Aggregate{Params: []string{"a condition"}, Bind: bind}
}

func populationVariance(a *Aggregation, number *Expr) *Expr {
	number = Must(Cast(number, table.Of(table.Float)))
	return a.primitive(PrimitiveVariance, number, number.Type)
}

// sampleVariance is the population's times n / (n - 1), and NULL for one row.
func sampleVariance(a *Aggregation, number *Expr) *Expr {
	number = Must(Cast(number, table.Of(table.Float)))
	variance := populationVariance(a, number)
	count := a.count(number)
	fewer := Must(Call("-", count, Constant(int64(1))))
	fewer = Must(Call("nullif", fewer, Constant(int64(0))))
	squares := Must(Call("*", variance, count))
	return Must(Call("/", squares, fewer))
}

func rootOf(variance func(*Aggregation, *Expr) *Expr) func(*Aggregation, *Expr) *Expr {
	return func(a *Aggregation, number *Expr) *Expr { return Must(Call("sqrt", variance(a, number))) }
}

// bindStringAgg breaks ties by the text itself, so that every platform gives one result.
func bindStringAgg(a *Aggregation) (*Expr, error) {
	text := table.Of(table.Text)
	value, err := Cast(a.Args[0], text)
	if err != nil {
		return nil, err
	}
	separator, err := Cast(a.Args[1], text)
	if err != nil {
		return nil, err
	}
	if !separator.IsConstant() {
		return nil, errors.New("a separator that is not a constant is not supported")
	}
	isOther := func(key *Expr) bool { return !key.Equal(value) }
	if a.Distinct && slices.ContainsFunc(a.Keys, isOther) {
		return nil, errors.New("with DISTINCT, ORDER BY must sort on the text itself")
	}
	return a.Accumulate(Primitive{
		Function:   PrimitiveJoinTexts,
		Args:       slices.Concat([]*Expr{value, separator}, mapped(a.Keys, OrderKey), []*Expr{value}),
		Directions: append(slices.Clone(a.Directions), table.Direction{}),
		Type:       text,
	}), nil
}
