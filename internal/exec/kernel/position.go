package kernel

import (
	"math"
	"math/bits"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// LowerPositional runs a kernel that needs the position of each element in the
// whole input. The input is stored, so that counting it and reading it agree.
func LowerPositional(b *step.Builder, arg step.Arg, kernel step.Kernel) *step.Step {
	kept, last := b.Keep(arg.Step)
	count := func(b *step.Builder) *step.Side { return broadcastStarts(b, kept) }
	if kept == arg.Step {
		return b.Pipe(last, kernel, b.Type, step.Once(b, arg, startsBuilder{}, count))
	}
	return b.Pipe(last, kernel, b.Type, count(b))
}

// broadcastStarts makes the side that Positions reads.
func broadcastStarts(b *step.Builder, kept *step.Step) *step.Side {
	return b.Broadcast(countPartitions(b, kept), startsBuilder{})
}

type startsBuilder struct{}

func (startsBuilder) Build(_ *step.Task, _ *step.Scope, counts step.Input) (any, error) {
	return partitionStarts(counts)
}

// Positions returns the position of the task's first element, and the number of all elements.
func Positions(t *step.Task) (first, total int64) {
	starts := t.Sides[0].([]int64)
	return starts[t.Partition], starts[len(starts)-1]
}

// ZipWithID pairs each element with its position.
type ZipWithID[T any, R Pair[int64, T]] struct{}

// Profile implements plan.Op.
func (ZipWithID[T, R]) Profile() plan.Profile { return plan.Profile{Kind: "ZipWithID", Work: hashWork} }

// Lower implements step.Operator.
func (z ZipWithID[T, R]) Lower(b *step.Builder, args []step.Arg) *step.Step {
	return LowerPositional(b, args[0], z)
}

// Run implements step.Kernel.
func (ZipWithID[T, R]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	next, _ := Positions(t)
	return Map[T, R]{F: func(row T) R {
		next++
		return R{next - 1, row}
	}}.Run(t, in, emit)
}

// Sample draws N elements, or each element with probability P if N is negative.
// The choice depends only on the seed, the turn and the elements' positions.
type Sample[T any] struct {
	N    int
	P    float64
	Seed uint64
}

// Profile implements plan.Op.
func (s Sample[T]) Profile() plan.Profile {
	if s.N < 0 {
		rows := plan.Scaled(s.P, s.P, 0.9)
		return plan.Profile{
			Kind: "SampleFraction", ByElement: true, Rows: rows, Work: hashWork, Selects: true, Draw: plan.DrawsFraction,
		}
	}
	return plan.Profile{Kind: "Sample", Rows: plan.Capped(s.N), Work: hashWork, Selects: true, Draw: plan.DrawsNumber}
}

// Lower implements step.Operator.
func (s Sample[T]) Lower(b *step.Builder, args []step.Arg) *step.Step {
	s.Seed = mix(mix(s.Seed+golden) + b.Turn)
	return LowerPositional(b, args[0], s)
}

// golden is 2^64 divided by the golden ratio, the increment of SplitMix64.
const golden = 0x9e3779b97f4a7c15

// Run implements step.Kernel.
func (s Sample[T]) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	first, total := Positions(t)
	position := uint64(first)
	shuffle, coin := newPermutation(uint64(total), s.Seed), Coin{s.Seed, math.Ldexp(s.P, coinBits)}
	return Filter[T]{func(T) bool {
		position++
		if s.N < 0 {
			return coin.Keeps(position)
		}
		return shuffle.at(position-1) < uint64(s.N)
	}}.Run(t, in, emit)
}

// A Coin keeps each position with a probability, and always says the same of one.
type Coin struct {
	seed  uint64
	below float64
}

// coinBits are those of a hash that a float holds exactly.
const coinBits = 53

// NewCoin takes any seed. Those that are near each other give unrelated draws.
func NewCoin(seed uint64, probability float64) Coin {
	return Coin{mix(seed + golden), math.Ldexp(probability, coinBits)}
}

// Keeps tosses the coin for a position.
func (c Coin) Keeps(position uint64) bool {
	return float64(mix(c.seed+position*golden)>>(64-coinBits)) < c.below
}

// A permutation shuffles the numbers below n without storing them: a Feistel
// network on the next power of two, applied until the result is below n. The
// positions that it sends below k are a sample of exactly k.
type permutation struct {
	n, seed             uint64
	leftBits, rightBits int
}

func newPermutation(n, seed uint64) permutation {
	// On fewer bits than this, so few rounds are measurably uneven.
	const fewestBits = 10
	width := max(bits.Len64(n), fewestBits)
	return permutation{n: n, seed: seed, leftBits: width / 2, rightBits: width - width/2}
}

func (p permutation) at(x uint64) uint64 {
	const rounds = 3
	leftMask, rightMask := uint64(1)<<p.leftBits-1, uint64(1)<<p.rightBits-1
	for {
		left, right, key := x>>p.rightBits, x&rightMask, p.seed
		for range rounds {
			key += golden
			left = (left + mix(key^right)) & leftMask
			key += golden
			right = (right + mix(key^left)) & rightMask
		}
		x = left<<p.rightBits | right
		if x < p.n {
			return x
		}
	}
}
