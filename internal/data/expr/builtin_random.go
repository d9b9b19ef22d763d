package expr

import (
	byteorder "encoding/binary"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"

	"github.com/dalang/dalang/internal/data/table"
)

// OpDraw gives 64 random bits, and is the only volatile operation. Each random function is a plain function of some
// draws. The binder makes a column of each draw, so whatever repeats or moves the rest cannot change its value.
const OpDraw = "draw"

// Draw returns an OpDraw. In one operator, those that have the same number give the same values.
func Draw(number int) *Expr { return typedCall(OpDraw, integer, Constant(int64(number))) }

const opUniform, opNormal, opUUID = "uniform", "standard normal", "uuid of"

func randomFunctions() []Function {
	ofDraws := func(params []table.Kind, result table.Type, k Kernel) Signature {
		return Signature{Params: params, Result: returns(result), Kernel: stateless(k), SQL: nowhere}
	}
	return []Function{
		{
			Name: "random", Usage: "random([least, most])", Volatility: Volatile, Bind: bindRandom,
			Doc: "A double from 0 up to 1. With bounds, a bigint or a decimal that may be either of them.",
		},
		{
			Name: "random_normal", Usage: "random_normal([mean [, stddev]])", Volatility: Volatile, Bind: bindNormal,
			Doc: "A double from a normal distribution, by default the standard one.",
		},
		{
			Name: "gen_random_uuid", Aliases: []string{"uuid", "uuidv4"}, Usage: "gen_random_uuid()",
			Doc:        "A random UUID, of version 4. Do not use it as a secret.",
			Volatility: Volatile, Bind: bindUUID,
		},
		{
			Name: OpDraw, Doc: "64 random bits.", Visibility: Internal, Volatility: Volatile,
			Signatures: []Signature{ofDraws(oneInt, integer, total(func(int64) int64 { return int64(rand.Uint64()) }))},
		},
		{
			Name: opUniform, Doc: "A draw as a fraction, or as a number within bounds.", Visibility: Internal,
			Signatures: []Signature{
				ofDraws(oneInt, float, total(fractionOf)),
				{
					Params: kinds(table.Int, table.Int, table.Int), Result: returns(integer),
					Kernel: stateless(ternary(integerBetween)), CanFail: always, SQL: nowhere,
				},
				{
					Params: kinds(table.Int, table.Numeric, table.Numeric),
					Result: func(args []*Expr) (table.Type, error) { return args[1].Type, nil },
					Kernel: stateless(ternary(digitsBetween)), CanFail: always, SQL: nowhere,
				},
			},
		},
		{
			Name: opNormal, Doc: "A draw as a normal deviate.", Visibility: Internal,
			Signatures: []Signature{ofDraws(oneInt, float, total(normalOf))},
		},
		{
			Name: opUUID, Doc: "Two draws as a UUID.", Visibility: Internal,
			Signatures: []Signature{ofDraws(twoInts, table.Of(table.UUID), totalBinary(uuidOf))},
		},
	}
}

func bindRandom(s Site) (*Expr, error) {
	if len(s.Args) == 0 {
		return Call(opUniform, Draw(0))
	}
	bounds, common, err := unifyExactly(s.Args...)
	if err != nil {
		return nil, err
	}
	if len(bounds) != 2 || !canCoerce(bounds[0], table.Numeric) {
		const message = "random takes no argument, or two bigints or decimals; for doubles write a + (b - a) * random()"
		return nil, TypeErrorf([]table.Type{common}, message)
	}
	return Call(opUniform, Draw(0), bounds[0], bounds[1])
}

func bindNormal(s Site) (*Expr, error) {
	meanAndDeviation := []*Expr{Constant(0.0), Constant(1.0)}
	if len(s.Args) > len(meanAndDeviation) {
		return nil, s.Function.mismatch(s.Args)
	}
	copy(meanAndDeviation, s.Args)
	scaled, err := Call("*", Must(Call(opNormal, Draw(0))), meanAndDeviation[1])
	if err != nil {
		return nil, err
	}
	return Call("+", scaled, meanAndDeviation[0])
}

func bindUUID(s Site) (*Expr, error) {
	if len(s.Args) > 0 {
		return nil, s.Function.mismatch(s.Args)
	}
	return Call(opUUID, Draw(0), Draw(1))
}

// fractionOf takes the 53 bits that a double holds.
func fractionOf(draw int64) float64 { return float64(uint64(draw)>>11) * 0x1p-53 }

// normalOf inverts the distribution function, at an odd multiple of 2^-52 between -1 and 1, which is never infinite.
func normalOf(draw int64) float64 { return math.Sqrt2 * math.Erfinv(float64(draw>>11|1)*0x1p-52) }

var errBoundsReversed = errors.New("the lower bound must not be above the upper one")

// integerBetween takes the draw as a fraction of 2^64, and goes that far into the range.
func integerBetween(draw, least, most int64) (int64, error) {
	if least > most {
		return 0, errBoundsReversed
	}
	count := uint64(most-least) + 1
	if count == 0 {
		return draw, nil // the range is that of all bigints
	}
	offset, _ := bits.Mul64(uint64(draw), count)
	return least + int64(offset), nil
}

func digitsBetween(draw int64, least, most table.Wide) (table.Wide, error) {
	if least.Compare(most) > 0 {
		return table.Wide{}, errBoundsReversed
	}
	n := new(big.Int).Sub(most.Big(), least.Big())
	n.Add(n, big.NewInt(1))
	n.Mul(n, new(big.Int).SetUint64(uint64(draw)))
	n.Rsh(n, 64)
	digits, _ := table.WideOfBig(n.Add(n, least.Big()))
	return digits, nil
}

// uuidOf sets the six bits that RFC 9562 gives to the version and the variant.
func uuidOf(high, low int64) string {
	var bytes [table.UUIDBytes]byte
	byteorder.BigEndian.PutUint64(bytes[:], uint64(high))
	byteorder.BigEndian.PutUint64(bytes[8:], uint64(low))
	bytes[6] = bytes[6]&0x0f | 0x40
	bytes[8] = bytes[8]&0x3f | 0x80
	return table.FormatUUID(bytes[:])
}
