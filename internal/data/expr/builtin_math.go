package expr

import (
	"fmt"
	"math"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// These functions fail where PostgreSQL's do: outside their domain, and where a double cannot hold the result.
// NaN gives NaN.
func mathFunctions() []Function {
	inexact := Spellings{Others: declined("the last digit depends on the library that computes it")}
	// onAnyFloat is defined for all finite numbers, and onSomeFloats is not.
	onAnyFloat := func(k Kernel) Signature {
		return Signature{Params: oneFloat, Result: returns(float), Kernel: stateless(k), SQL: inexact}
	}
	onSomeFloats := func(k Kernel) Signature {
		return Signature{Params: oneFloat, Result: returns(float), Kernel: stateless(k), CanFail: always, SQL: inexact}
	}
	onSomePairs := func(k Kernel) Signature {
		return Signature{Params: twoFloats, Result: returns(float), Kernel: stateless(k), CanFail: always, SQL: inexact}
	}
	ofX := func(name, doc string, s Signature) Function {
		return Function{Name: name, Usage: name + "(x)", Doc: doc, Signatures: []Signature{s}}
	}
	return []Function{
		{
			Name: "power", Aliases: []string{"pow"}, Usage: "power(a, b)",
			Doc:        "a to the power of b, as is `a ^ b`.",
			Bind:       bindNearOne,
			Signatures: []Signature{onSomePairs(binary(power)), nearOne(powerNearOne, table.Numeric, table.Float)},
		},
		ofX("sqrt", "The square root.", Signature{
			Params: oneFloat, Result: returns(float), Kernel: stateless(withDomain("sqrt", math.Sqrt)), CanFail: always,
			SQL: Spellings{
				DuckDB: spelled("CASE WHEN %[1]v < 0 THEN error('sqrt is undefined for ' || %[1]v) " +
					"ELSE sqrt(%[1]v) END"),
				Postgres: spelled("sqrt(%v)"),
				MySQL:    cannotRaise,
				Spark:    unproven,
			},
		}),
		ofX("cbrt", "The cube root.", onAnyFloat(total(math.Cbrt))),
		ofX("exp", "e to the power of x.", onSomeFloats(unary(exponential))),
		{
			Name: "ln", Usage: "ln(x)", Bind: bindNearOne,
			Doc:        "The natural logarithm.",
			Signatures: []Signature{onSomeFloats(withDomain("ln", math.Log)), nearOne(lnNearOne, table.Numeric)},
		},
		{
			Name: "log", Aliases: []string{"log10"}, Usage: "log([base,] x)",
			Doc:  "The logarithm, to base 10 unless another is given.",
			Bind: bindNearOne,
			Signatures: []Signature{
				onSomeFloats(withDomain("log", log10)), onSomePairs(binary(logarithm)),
				nearOne(logarithmNearOne, table.Numeric, table.Float),
			},
		},
		{
			Name: "pi", Usage: "pi()",
			Doc:  "The double nearest to π.",
			Bind: constantOf(func(time.Time) *Expr { return Constant(math.Pi) }),
		},
		ofX("sin", "The sine of an angle in radians.", onAnyFloat(withDomain("sin", math.Sin))),
		ofX("cos", "The cosine.", onAnyFloat(withDomain("cos", math.Cos))),
		ofX("tan", "The tangent.", onAnyFloat(withDomain("tan", math.Tan))),
		ofX("asin", "The inverse sine, in radians.", onSomeFloats(withDomain("asin", math.Asin))),
		ofX("acos", "The inverse cosine.", onSomeFloats(withDomain("acos", math.Acos))),
		ofX("atan", "The inverse tangent.", onAnyFloat(total(math.Atan))),
		{
			Name: "atan2", Usage: "atan2(y, x)",
			Doc: "The angle of the point (x, y), from -π to π.",
			Signatures: []Signature{
				{Params: twoFloats, Result: returns(float), Kernel: stateless(totalBinary(math.Atan2)), SQL: inexact},
			},
		},
		ofX("sinh", "The hyperbolic sine.", onAnyFloat(total(math.Sinh))),
		ofX("cosh", "The hyperbolic cosine.", onAnyFloat(total(math.Cosh))),
		ofX("tanh", "The hyperbolic tangent.", onAnyFloat(total(math.Tanh))),
		ofX("asinh", "The inverse of `sinh`.", onAnyFloat(total(math.Asinh))),
		ofX("acosh", "The inverse of `cosh`.", onSomeFloats(withDomain("acosh", math.Acosh))),
		ofX("atanh", "The inverse of `tanh`.", onSomeFloats(withDomain("atanh", math.Atanh))),
		ofX("log2", "The logarithm to base 2.", onSomeFloats(withDomain("log2", math.Log2))),
		ofX("isnan", "Whether a double is NaN.", kernelOnly(boolean, total(math.IsNaN), oneFloat...)),
		ofX("radians", "Degrees as radians.", onAnyFloat(unary(radians))),
		ofX("degrees", "Radians as degrees.", onAnyFloat(unary(degrees))),
	}
}

const radiansPerDegree = math.Pi / 180

func radians(a float64) (float64, error) { return checkedProduct(a*radiansPerDegree, a, 1) }

func degrees(a float64) (float64, error) { return checkedProduct(a/radiansPerDegree, a, 1) }

func exponential(a float64) (float64, error) { return checkedProduct(math.Exp(a), 1, nonZero(a)) }

// nonZero stands for an argument in checkedProduct, where only its being infinite may excuse a result.
func nonZero(a float64) float64 { return math.Abs(a) + 1 }

func undefined(name string, args ...float64) error {
	return fmt.Errorf("%s is undefined for %v", name, args)
}

// withDomain refuses a result that is less of a number than the argument was.
func withDomain(name string, f func(float64) float64) Kernel {
	return unary(func(a float64) (float64, error) {
		result := f(a)
		if math.IsNaN(result) && !math.IsNaN(a) || math.IsInf(result, 0) && !math.IsInf(a, 0) {
			return 0, undefined(name, a)
		}
		return result, nil
	})
}

// log10 is exact for the powers of ten.
func log10(a float64) float64 {
	result := math.Log10(a)
	whole := math.Round(result)
	if math.Abs(whole) < 400 && math.Pow10(int(whole)) == a && a > 0 {
		return whole
	}
	return result
}

func logarithm(base, a float64) (float64, error) {
	if math.IsNaN(base) || math.IsNaN(a) {
		return math.NaN(), nil
	}
	if base <= 0 || base == 1 || a <= 0 {
		return 0, undefined("log", base, a)
	}
	result := math.Log2(a) / math.Log2(base)
	// Two roundings must not make log(10, 1000) less than 3.
	whole := math.Round(result)
	if math.Abs(result-whole) < 1e-9 && math.Pow(base, whole) == a {
		return whole, nil
	}
	return result, nil
}

func power(base, exponent float64) (float64, error) {
	if base == 0 && exponent < 0 || base < 0 && math.Floor(exponent) < exponent {
		return 0, undefined("power", base, exponent)
	}
	result := math.Pow(base, exponent)
	if math.IsInf(base, 0) {
		return result, nil
	}
	return checkedProduct(result, base, nonZero(exponent))
}
