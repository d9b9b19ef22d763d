package expr

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

// The errors of arithmetic.
var (
	ErrDivisionByZero = errors.New("division by zero")
	ErrIntOverflow    = errors.New("overflow: the result does not fit in a bigint")
	ErrFloatOverflow  = errors.New("overflow: the result does not fit in a double")
	ErrFloatUnderflow = errors.New("underflow: the result is too near to zero for a double")
	ErrDigitsOverflow = fmt.Errorf(
		"overflow: the result has more than %d digits; cast an operand to double precision", table.MaxPrecision)
)

// In each function the signatures of numbers come before those of dates, so that NULL + 1 is a number.
func arithmeticFunctions() []Function {
	return []Function{
		{
			Name: "+", Visibility: Operator, Usage: "a + b", Bind: bindSumOrProduct,
			Doc: "The sum, the date so many days later, or a time [an interval later](types.md#intervals).",
			Signatures: append([]Signature{
				quickly(onInts(addInts), onWords(addWords)),
				quickly(onAlignedDecimals(addDecimals, 1), onAlignedDigits(addWords)),
				quickly(onFloats(AddFloats), onWords(addFloatWords)),
				{
					Params: kinds(table.Date, table.Int), Result: returns(date), Kernel: stateless(binary(addDays)),
					SQL: shiftedBy("(%[1]v + {count})", "(%[1]v + {count})"),
				},
				{
					Params: kinds(table.Int, table.Date), Result: returns(date), SQL: nowhere,
					Kernel: stateless(binary(func(more, days int64) (int64, error) { return addDays(days, more) })),
				},
			}, timeSums()...),
		},
		{
			Name: "-", Visibility: Operator, Usage: "a - b", Bind: bindSumOrProduct,
			Doc: "The difference or an earlier time. Two dates give days, and two timestamps an interval.",
			Signatures: slices.Concat([]Signature{
				quickly(onInts(subtractInts), onWords(subtractWords)),
				quickly(onAlignedDecimals(subtractDecimals, 1), onAlignedDigits(subtractWords)),
				quickly(onFloats(subtractFloats), onWords(subtractFloatWords)),
				{
					Params: kinds(table.Date, table.Int), Result: returns(date),
					Kernel: stateless(binary(subtractDays)),
					SQL:    shiftedBy("(%[1]v - {count})", "(%[1]v - {count})"),
				},
				{
					Params: kinds(table.Date, table.Date), Result: returns(integer),
					Kernel: stateless(binary(daysBetween)),
					SQL: Spellings{
						DuckDB:   spelled(ifFinite("%[1]v", ifFinite("%[2]v", "(%[1]v - %[2]v)"))),
						Postgres: spelled("(%v - %v)"),
						MySQL:    spelled("datediff(%v, %v)"),
						Spark: spelled(ifFiniteInSpark("%[1]v",
							ifFiniteInSpark("%[2]v", "CAST(datediff(%[1]v, %[2]v) AS BIGINT)"))),
					},
				},
			}, timeDifferences(), jsonDifferences()),
		},
		{
			Name: "*", Visibility: Operator, Usage: "a * b", Bind: bindSumOrProduct,
			Doc: "The product.",
			Signatures: append([]Signature{
				quickly(onInts(multiplyInts), onWords(multiplyWords)),
				{
					Params: twoNumerics, Result: productType, Kernel: multiplyDecimals, shortcut: multiplyDigits,
					SQL: generated,
				},
				quickly(onFloats(multiplyFloats), onWords(multiplyFloatWords)),
			}, periodProducts()...),
		},
		{
			Name: "/", Visibility: Operator, Usage: "a / b", Bind: bindKeepingReals,
			Doc: "The [quotient](types.md#quotients). That of two integers is truncated.",
			Signatures: []Signature{
				dividing(onInts(divideInts)),
				dividing(Signature{
					Params: twoNumerics, Result: quotientType, Kernel: divideKeepingDigits, SQL: generated,
				}),
				dividing(quickly(onFloats(divideFloats), onWords(divideFloatWords))),
				dividing(kernelOnly(period, binary(dividePeriod), table.Interval, table.Float)),
			},
		},
		{
			Name: "%", Aliases: []string{"mod"}, Visibility: Operator, Usage: "a % b",
			Doc: "The remainder, which has the sign of a.",
			Signatures: []Signature{
				dividing(onInts(remainderOfInts)),
				{
					Params: twoNumerics, Result: alignedType(0), Kernel: aligned(remainderOfDecimals),
					CanFail: unlessLastIsConstant, SQL: nowhere,
				},
				dividing(kernelOnly(float, binary(remainderOfFloats), table.Float, table.Float)),
			},
		},
		{
			Name: "negate", Visibility: Operator, Usage: "- x", Bind: bindKeepingReals,
			Doc: "The number with the other sign.",
			Signatures: []Signature{
				{
					Params: oneInt, Result: returns(integer), Kernel: stateless(unary(negateInt)),
					SQL: Spellings{MySQL: spelled("(-1 * %v)"), Others: spelled("(- %v)")},
				},
				{
					Params: oneNumeric, Result: typeOfFirst, Kernel: stateless(total(table.Wide.Neg)),
					SQL: Spellings{Spark: unproven, Others: spelled("(- %v)")},
				},
				{
					Params: oneFloat, Result: returns(float), Kernel: stateless(total(negateFloat)),
					SQL: everywhere("(- %v)"),
				},
				kernelOnly(period, total(table.Wide.Neg), table.Interval),
			},
		},
		{
			Name: "abs", Usage: "abs(x)", Bind: bindKeepingReals,
			Doc: "The absolute value.",
			Signatures: []Signature{
				{
					Params: oneInt, Result: returns(integer), Kernel: stateless(unary(absOfInt)),
					SQL: everywhere("abs(%v)"),
				},
				{
					Params: oneNumeric, Result: typeOfFirst, Kernel: stateless(total(table.Wide.Abs)),
					SQL: Spellings{Spark: unproven, Others: spelled("abs(%v)")},
				},
				{
					Params: oneFloat, Result: returns(float), Kernel: stateless(total(math.Abs)),
					SQL: everywhere("abs(%v)"),
				},
			},
		},
		signFunction(),
		{
			Name: OpMean, Visibility: Internal,
			Doc: "A quotient that may be rounded to nearly nothing.",
			Signatures: []Signature{
				dividing(Signature{Params: twoNumerics, Result: quotientType, Kernel: divideToAnySize, SQL: generated}),
			},
		},
		{
			Name: OpShorten, Visibility: Internal,
			Doc: "A quotient with the fewer places of a type that the binder chooses.",
			Signatures: []Signature{
				{Params: oneNumeric, Result: typeOfFirst, Kernel: shortenDecimals, CanFail: always, SQL: generated},
			},
		},
	}
}

func signFunction() Function {
	ofExact := Spellings{
		DuckDB:   spelled("CAST(sign(%v) AS BIGINT)"),
		Postgres: spelled("CAST(sign(%v) AS bigint)"),
		MySQL:    spelled("sign(%v)"),
		Spark:    unproven,
	}
	ofInt := func(a int64) int64 { return min(max(a, -1), 1) }
	ofDecimal := func(a table.Wide) int64 { return int64(a.Compare(table.Wide{})) }
	ofFloat := func(a float64) float64 { return float64(table.IntOf(a > 0) - table.IntOf(a < 0)) }
	return Function{
		Name: "sign", Usage: "sign(x)",
		Doc: "-1, 0 or 1.",
		Signatures: []Signature{
			{Params: oneInt, Result: returns(integer), Kernel: stateless(total(ofInt)), SQL: ofExact},
			{Params: oneNumeric, Result: returns(integer), Kernel: stateless(total(ofDecimal)), SQL: ofExact},
			{Params: oneFloat, Result: returns(float), Kernel: stateless(total(ofFloat)), SQL: nowhere},
		},
	}
}

func onInts(f func(a, b int64) (int64, error)) Signature {
	return Signature{Params: twoInts, Result: returns(integer), Kernel: stateless(binary(f)), SQL: generated}
}

func onFloats(f func(a, b float64) (float64, error)) Signature {
	return Signature{Params: twoFloats, Result: returns(float), Kernel: stateless(binary(f)), SQL: generated}
}

// onAlignedDecimals is an operation on two decimals of one scale, whose result may have so many digits more.
func onAlignedDecimals(f func(a, b table.Wide) (table.Wide, error), carry int) Signature {
	return Signature{
		Params: twoNumerics, Result: alignedType(carry), Kernel: aligned(f), CanFail: roundsAnOperand, SQL: generated,
	}
}

// quickly gives a signature a shortcut.
func quickly(s Signature, shortcut func(*Expr) shortcut) Signature {
	s.shortcut = shortcut
	return s
}

// dividing marks a signature that fails for a divisor of zero.
func dividing(s Signature) Signature {
	s.CanFail = unlessLastIsConstant
	return s
}

func typeOfFirst(args []*Expr) (table.Type, error) { return args[0].Type, nil }

func bindSumOrProduct(s Site) (*Expr, error) {
	s.Args = asOperands(s.Args)
	e, err := bindKeepingReals(s)
	if err != nil || !e.Type.Kind.IsMoment() || e.IsConstant() && zoneAmong(s.Args) == "" {
		return e, err
	}
	return bindShifted(s, e)
}

// bindKeepingReals gives a real for operands that are all reals. It computes with doubles, which have enough digits
// that rounding their result gives just what reals would.
func bindKeepingReals(s Site) (*Expr, error) {
	isOther := func(e *Expr) bool { return !isReal(e) && !e.Untyped }
	if !slices.ContainsFunc(s.Args, isReal) || slices.ContainsFunc(s.Args, isOther) {
		return s.Function.Resolve(s.Args...)
	}
	args, _, err := Unify(s.Args...)
	if err != nil {
		return nil, err
	}
	wide, err := s.Function.Resolve(args...)
	if err != nil {
		return nil, err
	}
	return Cast(wide, real32)
}

func checkedInt(n int64, fits bool) (int64, error) {
	if !fits {
		return 0, ErrIntOverflow
	}
	return n, nil
}

// addInts has overflowed if the sum's sign differs from that of both operands.
func addInts(a, b int64) (int64, error) {
	sum := a + b
	return checkedInt(sum, (a^sum)&(b^sum) >= 0)
}

// subtractInts has overflowed if the sign of a differs from those of both b and the difference.
func subtractInts(a, b int64) (int64, error) {
	difference := a - b
	return checkedInt(difference, (a^b)&(a^difference) >= 0)
}

// multiplyInts takes the product in 128 bits. It fits if the high word only extends the sign of the low one.
func multiplyInts(a, b int64) (int64, error) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	// Read as unsigned, a negative operand is 2^64 too large, which has added the other operand to the high word.
	signedHi := int64(hi) - (a>>63)&b - (b>>63)&a
	return checkedInt(int64(lo), signedHi == int64(lo)>>63)
}

func divideInts(a, b int64) (int64, error) {
	if b == 0 {
		return 0, ErrDivisionByZero
	}
	return checkedInt(a/b, a != math.MinInt64 || b != -1)
}

func remainderOfInts(a, b int64) (int64, error) {
	if b == 0 {
		return 0, ErrDivisionByZero
	}
	return a % b, nil
}

func remainderOfFloats(a, b float64) (float64, error) {
	if b == 0 {
		return 0, ErrDivisionByZero
	}
	return math.Mod(a, b), nil
}

func negateInt(a int64) (int64, error) { return subtractInts(0, a) }

func absOfInt(a int64) (int64, error) { return checkedInt(max(a, -a), a != math.MinInt64) }

// checkedFloat refuses an infinity that came from finite numbers.
func checkedFloat(result, a, b float64) (float64, error) {
	if math.IsInf(result, 0) && !math.IsInf(a, 0) && !math.IsInf(b, 0) {
		return 0, ErrFloatOverflow
	}
	return result, nil
}

// checkedProduct also refuses a zero that came from other numbers.
func checkedProduct(result, a, b float64) (float64, error) {
	if result == 0 && a != 0 && b != 0 && !math.IsInf(b, 0) {
		return 0, ErrFloatUnderflow
	}
	return checkedFloat(result, a, b)
}

// AddFloats is the sum, or an error if it overflows.
func AddFloats(a, b float64) (float64, error) { return checkedFloat(a+b, a, b) }

func subtractFloats(a, b float64) (float64, error) { return checkedFloat(a-b, a, b) }

func multiplyFloats(a, b float64) (float64, error) { return checkedProduct(a*b, a, b) }

func divideFloats(a, b float64) (float64, error) {
	if b == 0 && !math.IsNaN(a) {
		return 0, ErrDivisionByZero
	}
	return checkedProduct(a/b, a, b)
}

func negateFloat(a float64) float64 { return -a }
