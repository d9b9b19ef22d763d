package format_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/dalang/dalang/internal/exec/format"
)

func TestATallyExtendsToTheWholeColumn(t *testing.T) {
	const rows = 1_000_000
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		// value is NULL where it is negative.
		value           func(row int) int
		distinct, nulls float64
	}{
		"a key":                {func(row int) int { return row }, rows, 0},
		"the lines of orders":  {func(row int) int { return row / 4 }, rows / 4, 0},
		"a few values":         {func(int) int { return random.IntN(7) }, 7, 0},
		"more than it can see": {func(int) int { return random.IntN(20_000) }, 20_000, 0},
		"half NULL":            {func(row int) int { return row%2*row - 1 }, rows / 2, 0.5},
		"long runs":            {func(row int) int { return row / 1000 }, 0, 0},
	} {
		var tally format.Tally
		for row := 0; !tally.IsFull(); row++ {
			if value := c.value(row); value < 0 {
				tally.AddNull()
			} else {
				tally.Add(strconv.Itoa(value))
			}
		}
		got := tally.Extend(rows)
		if got.Distinct < c.distinct/1.5 || got.Distinct > 1.5*c.distinct || got.Nulls != c.nulls {
			t.Errorf("%s: got %+v, want about %v values and %v NULL", name, got, c.distinct, c.nulls)
		}
	}
}
