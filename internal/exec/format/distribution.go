package format

import (
	"context"
	"hash/maphash"
)

// A Distribution estimates how a column's values are spread. Plans are chosen by it, and no answer depends on it.
type Distribution struct {
	// Distinct counts the different values, or is 0 if that is not known.
	Distinct float64
	// Nulls is the part of the rows that have no value.
	Nulls float64
}

// A Describer is a Table that can estimate more of a column than its Bounds.
type Describer interface {
	// Describe may read a few rows, so it is asked only about the columns that a plan depends on.
	Describe(ctx context.Context, column int) Distribution
}

// TallyRows is how many rows a Tally looks at.
const TallyRows = 2048

// A Tally counts the first values of a column. The zero value has seen none.
type Tally struct {
	Frequencies
	// runsOf goes by the hashes of the values.
	runsOf map[uint64]int32
	last   uint64
}

// Frequencies are what a Tally has found. Equal neighbours are a run.
type Frequencies struct {
	Values, Nulls, Runs int32
	// Distinct counts the different values, of which Once made one run and Twice two.
	Distinct, Once, Twice int32
}

var tallySeed = maphash.MakeSeed()

// IsFull reports whether further rows are ignored.
func (t *Tally) IsFull() bool { return t.Values+t.Nulls >= TallyRows }

// AddNull counts a row without a value.
func (t *Tally) AddNull() {
	if !t.IsFull() {
		t.Nulls++
	}
}

// Add counts a value, in any form that tells it from the others.
func (t *Tally) Add(value string) {
	if t.IsFull() {
		return
	}
	hash := maphash.String(tallySeed, value)
	t.Values++
	if t.runsOf == nil {
		t.runsOf = map[uint64]int32{}
	} else if hash == t.last {
		return
	}
	t.last = hash
	t.Runs++
	t.runsOf[hash]++
	switch t.runsOf[hash] {
	case 1:
		t.Distinct++
		t.Once++
	case 2:
		t.Once--
		t.Twice++
	case 3:
		t.Twice--
	}
}

// Extend estimates the distribution of a whole column of so many rows.
//
// The first rows are no random sample, since a table often keeps equal values together, as it does the lines of an
// order. So each run is taken as one draw. If no value was drawn again, none ever is. Otherwise the values that were
// not seen are estimated from those that were seen once and twice, by the formula of Chao (1984).
func (f Frequencies) Extend(rows float64) Distribution {
	sampled := float64(f.Values + f.Nulls)
	if sampled == 0 {
		return Distribution{}
	}
	d := Distribution{Nulls: float64(f.Nulls) / sampled}
	scale := max(rows/sampled, 1)
	once, twice := float64(f.Once), float64(f.Twice)
	unseen := once * (scale - 1)
	if f.Distinct < f.Runs {
		unseen = min(unseen, once*(once-1)/(2*(twice+1)))
	}
	// A few long runs say little: the column may be constant, or sorted.
	const fewestRuns = 8
	if scale > 1 && f.Distinct == f.Runs && f.Runs < fewestRuns {
		return d
	}
	d.Distinct = float64(f.Distinct) + unseen
	return d
}
