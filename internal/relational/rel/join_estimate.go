package rel

import (
	"math"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
)

func (j *Join) estimate(e *Estimator) Size {
	left, right := e.Size(j.Left), e.Size(j.Right)
	if j.Kind == columnar.Mark {
		return left
	}
	keys := j.Keys()
	switch j.Kind {
	case columnar.Semi:
		return left.Reduced(e.matchedPart(j, keys))
	case columnar.Anti:
		const leastLeft = 0.1 // or nobody would ask
		return left.Reduced(max(1-e.matchedPart(j, keys), leastLeft))
	}
	part := e.KeySelectivity(keys, j.Left, j.Right) * e.Selectivity(keys.Residual, j.Left, j.Right)
	pairs := left.Paired(right, part)
	switch j.Kind {
	case columnar.Left:
		pairs.Rows = max(pairs.Rows, left.Rows)
	case columnar.Full:
		pairs.Rows = max(pairs.Rows, left.Rows, right.Rows)
	}
	return pairs
}

// Paired is the size of a join that keeps a part of all the pairs of rows.
func (s Size) Paired(other Size, part float64) Size {
	return Size{
		Rows:   max(s.Rows*other.Rows*part, min(s.Rows, other.Rows, 1)),
		Spread: max(s.Spread, other.Spread) * math.Sqrt(guessSpread),
	}.finite()
}

// KeySelectivity guesses the part of all pairs of rows whose keys are equal.
func (e *Estimator) KeySelectivity(keys JoinKeys, left, right Node) float64 {
	l, r := e.keyStatistics(keys.Left, keys, left), e.keyStatistics(keys.Right, keys, right)
	return l.usable * r.usable / commonValues(l, r)
}

// keyStatistics are those of all the keys of one side together.
type keyStatistics struct {
	columns []statistics
	// domain and distinct are as for one column, and leastDistinct is what the side is believed to have at least.
	domain, distinct, leastDistinct float64
	isCounted                       bool
	// usable is the part of the rows that no NULL keeps from matching.
	usable float64
}

func (e *Estimator) keyStatistics(side []*expr.Expr, keys JoinKeys, input Node) keyStatistics {
	k := keyStatistics{columns: e.statisticsOfAll(side, input), isCounted: true, usable: 1}
	k.domain = product(k.columns, func(s statistics) (float64, float64) { return s.domain, s.tableRows })
	k.distinct = max(min(combinations(k.columns), e.Size(input).Rows), 1)
	for i, s := range k.columns {
		k.isCounted = k.isCounted && s.isCounted
		k.leastDistinct = max(k.leastDistinct, s.leastDistinct)
		if s.isCounted {
			k.leastDistinct = max(k.leastDistinct, s.distinct)
		}
		if !keys.NullsMatch[i] {
			const leastUsable = 0.01 // since a sample of nothing but NULLs proves little
			k.usable = min(k.usable, max(1-s.nulls, leastUsable))
		}
	}
	return k
}

// commonValues guesses over how many values the keys of both sides are spread.
//
// That is the smaller domain, if one side's keys refer to the other's. Sales over five years meet a calendar of two
// centuries, so the 365 days of one year match a fifth of them. But it is no less than what either side really has.
func commonValues(l, r keyStatistics) float64 {
	// Two uses of one table have mostly been filtered alike, as a subquery and the query that it depends on have.
	isSame := func(a, b statistics) bool { return a.source != nil && a.source == b.source }
	if slices.EqualFunc(l.columns, r.columns, isSame) && l.isCounted {
		return max(l.distinct, r.distinct)
	}
	values := max(min(l.domain, r.domain), l.leastDistinct, r.leastDistinct, 1)
	if most := max(l.distinct, r.distinct); l.isCounted && r.isCounted && most > values {
		// Of several columns together there is only a bound. The larger side reaches it if they are its key, and else
		// may have far fewer. The geometric mean is off by the least factor in the worse case.
		values = math.Sqrt(values * most)
	}
	return values
}

// matchedPart guesses the part of the left rows that have a match.
func (e *Estimator) matchedPart(j *Join, keys JoinKeys) float64 {
	l, r := e.keyStatistics(keys.Left, keys, j.Left), e.keyStatistics(keys.Right, keys, j.Right)
	rightRows := e.Size(j.Right).Rows
	residual := e.Selectivity(keys.Residual, j.Left, j.Right)
	if len(keys.Left) == 0 || !l.isCounted || !r.isCounted {
		const mostMatched = 0.5 // since several matches may fall on one row
		return min(rightRows/commonValues(l, r)*residual, mostMatched)
	}
	somePasses := 1 - math.Pow(1-residual, max(rightRows/r.distinct, 1))
	return l.usable * min(r.distinct/commonValues(l, r), 1) * somePasses
}
