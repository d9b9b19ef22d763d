package expr

import (
	"math"

	"github.com/dalang/dalang/internal/data/table"
)

// The double nearest to a decimal such as 1.000000123 keeps few digits of its distance from 1, and its logarithm and
// its high powers depend on little else. So for a decimal that distance is taken exactly, and then made a double.

// A nearOneFunction takes a number, its logarithm if that is better than math.Log's and otherwise 0, and perhaps
// a second argument.
type nearOneFunction func(x, preciseLog, other float64) (float64, error)

// nearOne is the signature of such a function. It is its function's last.
func nearOne(f nearOneFunction, params ...table.Kind) Signature {
	const near = 0.01
	kernel := func(call *Expr) Kernel {
		scale := call.Args[0].Type.Scale
		one, _, _ := table.WideOf(1).Shift(scale)
		return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
			others, _ := args[len(args)-1].Values.(table.Slice[float64])
			return rowwise(a, args, func(row int) (float64, error) {
				digits := args[0].As[table.Wide]()[row]
				x, preciseLog, other := table.NewDecimal(digits, scale).Float64(), 0.0, 0.0
				if math.Abs(x-1) < near {
					distance, _ := digits.Add(one.Neg())
					preciseLog = math.Log1p(table.NewDecimal(distance, scale).Float64())
				}
				if others != nil {
					other = others[row]
				}
				return f(x, preciseLog, other)
			})
		}
	}
	return Signature{Params: params, Result: returns(float), Kernel: kernel, CanFail: always, SQL: nowhere}
}

func bindNearOne(s Site) (*Expr, error) {
	asDoubles, err := s.Function.Resolve(s.Args...)
	last := len(s.Function.Signatures) - 1
	if err != nil || s.Args[0].Type.Kind != table.Numeric || len(s.Args) != len(s.Function.Signatures[last].Params) {
		return asDoubles, err
	}
	args, _, err := s.Function.Signatures[last].coerceAll(s.Args)
	return s.Function.node(last, float, args), err
}

func lnNearOne(x, preciseLog, _ float64) (float64, error) {
	switch {
	case x <= 0:
		return 0, undefined("ln", x)
	case preciseLog == 0:
		return math.Log(x), nil
	}
	return preciseLog, nil
}

func logarithmNearOne(base, preciseLog, x float64) (float64, error) {
	if preciseLog == 0 || x <= 0 {
		return logarithm(base, x)
	}
	return math.Log(x) / preciseLog, nil
}

func powerNearOne(base, preciseLog, exponent float64) (float64, error) {
	const high = 100
	if preciseLog == 0 || math.Abs(exponent) < high {
		return power(base, exponent)
	}
	return exponential(preciseLog * exponent)
}
