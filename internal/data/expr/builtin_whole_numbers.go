package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/dalang/dalang/internal/data/table"
)

func wholeNumberFunctions() []Function {
	bitwise := func(name, doc string, f func(a, b int64) int64, aliases ...string) Function {
		signature := kernelOnly(integer, totalBinary(f), twoInts...)
		if name != "#" {
			signature.SQL = Spellings{MySQL: declined("its bits have no sign"), Others: spelled("(%v " + name + " %v)")}
		}
		usage := "a " + name + " b"
		return Function{
			Name: name, Aliases: aliases, Visibility: Operator, Usage: usage, Doc: doc,
			Signatures: []Signature{signature},
		}
	}
	shift := func(name, doc string, f func(a, b int64) int64) Function {
		kernel := binary(func(a, places int64) (int64, error) {
			if places < 0 || places > 63 {
				return 0, fmt.Errorf("bits are shifted by 0 to 63 places, not by %d", places)
			}
			return f(a, places), nil
		})
		signatures := []Signature{dividing(kernelOnly(integer, kernel, twoInts...))}
		return Function{Name: name, Visibility: Operator, Usage: "a " + name + " n", Doc: doc, Signatures: signatures}
	}
	plain := func(name, usage, doc string, signatures ...Signature) Function {
		return Function{Name: name, Usage: name + usage, Doc: doc, Signatures: signatures}
	}
	setBits := func(n int64) int64 { return int64(bits.OnesCount64(uint64(n))) }
	return []Function{
		bitwise("&", "The bits that both have.", func(a, b int64) int64 { return a & b }),
		bitwise("|", "The bits that either has.", func(a, b int64) int64 { return a | b }),
		bitwise("#", "The bits that just one has.", func(a, b int64) int64 { return a ^ b }, "xor"),
		{
			Name: "bit not", Visibility: Operator, Usage: "~ n",
			Doc:        "All the other bits.",
			Signatures: []Signature{kernelOnly(integer, total(func(n int64) int64 { return ^n }), table.Int)},
		},
		shift("<<", "The 64 bits moved to the left.", func(a, n int64) int64 { return a << n }),
		shift(">>", "The bits moved to the right, with the same sign.", func(a, n int64) int64 { return a >> n }),
		plain("bit_count", "(n)", "How many of the 64 bits are set.", kernelOnly(integer, total(setBits), table.Int)),
		plain("to_hex", "(n)", "A number that is not negative, in hexadecimal.",
			failing(kernelOnly(text, unary(inHex), table.Int))),
		plain("gcd", "(a, b)", "The greatest common divisor.", kernelOnly(integer, binary(gcd), twoInts...)),
		plain("lcm", "(a, b)", "The least common multiple.", kernelOnly(integer, binary(lcm), twoInts...)),
		plain("factorial", "(n)", "The product of the numbers up to n, which is at most 33.",
			failing(kernelOnly(table.NumericOf(table.MaxPrecision, 0), unary(factorial), table.Int))),
		plain("div", "(a, b)", "The quotient, cut to a whole number.", dividing(Signature{
			Params: twoNumerics, Result: returns(table.NumericOf(table.MaxPrecision, 0)),
			Kernel: divideWhole, SQL: nowhere,
		})),
		plain("width_bucket", "(x, low, high, n)",
			"Which of n like buckets x is in, from 1. Outside them it is 0 or n + 1.",
			failing(Signature{
				Params: kinds(table.Numeric, table.Numeric, table.Numeric, table.Int), Result: returns(integer),
				Kernel: findExactBuckets, SQL: nowhere,
			}),
			failing(kernelOnly(integer, findBuckets, table.Float, table.Float, table.Float, table.Int))),
	}
}

// inHex refuses a negative number, whose digits would depend on the width of its type.
func inHex(n int64) (string, error) {
	if n < 0 {
		return "", fmt.Errorf("to_hex takes no negative number, such as %d", n)
	}
	return strconv.FormatInt(n, 16), nil
}

// gcd is Euclid's algorithm.
func gcd(a, b int64) (int64, error) {
	for b != 0 {
		a, b = b, a%b
	}
	return absOfInt(a)
}

func lcm(a, b int64) (int64, error) {
	if a == 0 || b == 0 {
		return 0, nil
	}
	divisor, err := gcd(a, b)
	if err != nil {
		return 0, err
	}
	product, err := multiplyInts(a/divisor, b)
	if err != nil {
		return 0, err
	}
	return absOfInt(product)
}

func factorial(n int64) (product table.Wide, err error) {
	if n < 0 {
		return product, undefined("factorial", float64(n))
	}
	for product = table.WideOf(1); n > 1 && err == nil; n-- {
		product, err = checkedDigits(product.Mul(table.WideOf(n)))
	}
	return product, err
}

func divideWhole(call *Expr) Kernel {
	shift := call.Args[1].Type.Scale - call.Args[0].Type.Scale
	return binary(func(a, b table.Wide) (table.Wide, error) {
		if b == (table.Wide{}) {
			return b, ErrDivisionByZero
		}
		dividend, divisor := bigPowerOfTen(shift), bigPowerOfTen(-shift)
		dividend.Mul(dividend, a.Big())
		divisor.Mul(divisor, b.Big())
		return checkedDigits(table.WideOfBig(dividend.Quo(dividend, divisor)))
	})
}

var errBuckets = errors.New("width_bucket takes a number, two finite bounds that differ, and a positive count")

// findExactBuckets is for decimals, of which one at the start of a bucket must not be rounded into the one before.
func findExactBuckets(call *Expr) Kernel {
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return rowwise(a, args, func(row int) (int64, error) {
			number := func(i int) *big.Rat { return call.Args[i].Type.DecimalOf(args[i].As[table.Wide]()[row]).Rat() }
			x, low, high, count := number(0), number(1), number(2), args[3].As[int64]()[row]
			if count < 1 || count > math.MaxInt32 || low.Cmp(high) == 0 {
				return 0, errBuckets
			}
			part := x.Quo(x.Sub(x, low), high.Sub(high, low))
			switch {
			case part.Sign() < 0:
				return 0, nil
			case part.Num().Cmp(part.Denom()) >= 0:
				return count + 1, nil
			}
			part.Mul(part, big.NewRat(count, 1))
			return new(big.Int).Quo(part.Num(), part.Denom()).Int64() + 1, nil
		})
	}
}

func findBuckets(a *table.Arena, args []table.Vector) (table.Vector, error) {
	return rowwise(a, args, func(row int) (int64, error) {
		x, low, high := args[0].As[float64]()[row], args[1].As[float64]()[row], args[2].As[float64]()[row]
		count, width := args[3].As[int64]()[row], high-low
		if count < 1 || count > math.MaxInt32 || width == 0 || math.IsInf(width, 0) ||
			math.IsNaN(width) || math.IsNaN(x) {
			return 0, errBuckets
		}
		if width < 0 {
			x, low, high = -x, -low, -high
		}
		switch {
		case x < low:
			return 0, nil
		case x >= high:
			return count + 1, nil
		}
		return min(int64(float64(count)*(x-low)/(high-low)), count-1) + 1, nil
	})
}
