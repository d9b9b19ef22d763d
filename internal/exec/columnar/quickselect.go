package columnar

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// pickRows returns for each pick the row that it takes in each span, or -1 in an empty one.
func pickRows[R cmp.Ordered](ranks []R, spans []table.Span, picks []expr.Pick) [][]int32 {
	rows := make([][]int32, len(picks))
	for i := range rows {
		rows[i] = slices.Repeat([]int32{-1}, len(spans))
	}
	var arranged []R
	var positions []int
	for group, span := range spans {
		if span.Len() == 0 {
			continue
		}
		own := ranks[span.From:span.To]
		arranged, positions = append(arranged[:0], own...), positions[:0]
		for _, p := range picks {
			if p.Rule != expr.PickCommonest {
				positions = append(positions, int(p.Position(int64(len(own)))))
			}
		}
		slices.Sort(positions)
		quickselect(arranged, 0, len(own), positions, 4*bits.Len(uint(len(own))))
		for i, p := range picks {
			rows[i][group] = span.From + int32(slices.Index(own, pickedRank(arranged, p)))
		}
	}
	return rows
}

// quickselect puts at some positions, which ascend, the ranks that sorting would. It is quicksort that leaves alone
// each part without such a position, and so takes linear time. After too many splits it sorts, as its pivots are bad.
func quickselect[R cmp.Ordered](ranks []R, from, to int, positions []int, splits int) {
	const few = 12
	part := ranks[from:to]
	switch {
	case len(positions) == 0:
		return
	case len(part) <= few || splits == 0:
		slices.Sort(part)
		return
	}
	x, y, z := part[len(part)/4], part[len(part)/2], part[len(part)/4*3]
	pivot := max(min(x, y), min(max(x, y), z))
	middle := from + partition(part, pivot, false)
	if middle == from {
		// The pivot is the least, so its equals are in their places once they come first.
		middle = from + partition(part, pivot, true)
		from = middle
	}
	before, _ := slices.BinarySearch(positions, middle)
	if from < middle {
		quickselect(ranks, from, middle, positions[:before], splits-1)
	}
	quickselect(ranks, middle, to, positions[before:], splits-1)
}

// partition moves the ranks below a pivot to the front, and counts them. It swaps each, which spares a branch.
func partition[R cmp.Ordered](ranks []R, pivot R, withEquals bool) (count int) {
	for i, rank := range ranks {
		ranks[i], ranks[count] = ranks[count], rank
		if withEquals {
			count += int(table.IntOf(rank <= pivot))
		} else {
			count += int(table.IntOf(rank < pivot))
		}
	}
	return count
}

func pickedRank[R cmp.Ordered](arranged []R, p expr.Pick) (picked R) {
	if p.Rule != expr.PickCommonest {
		return arranged[p.Position(int64(len(arranged)))]
	}
	if commonest, isFound := commonestOfFew(arranged, p.Descending); isFound {
		return commonest
	}
	slices.Sort(arranged) // which leaves in place what quickselect has found
	runs := longestRun{prefersLater: p.Descending}
	for i, rank := range arranged {
		if runs.takesLead(i > 0 && rank == arranged[i-1]) {
			picked = rank
		}
	}
	return picked
}

// commonestOfFew counts in a map, which is much faster than sorting. It gives up if that would grow large.
func commonestOfFew[R cmp.Ordered](ranks []R, prefersGreater bool) (commonest R, isFound bool) {
	const fewestRanks, ranksPerEntry = 1024, 8
	if len(ranks) < fewestRanks {
		return commonest, false
	}
	counts := map[R]int{}
	for _, rank := range ranks {
		counts[rank]++
		if len(counts)*ranksPerEntry > len(ranks) {
			return commonest, false
		}
	}
	most := 0
	for rank, count := range counts {
		if count > most || count == most && rank > commonest == prefersGreater {
			commonest, most = rank, count
		}
	}
	return commonest, true
}

// A longestRun follows values in their order, to find the commonest.
type longestRun struct {
	prefersLater     bool
	current, longest int64
}

// takesLead counts one more value, and reports whether its run is now the one to take.
func (r *longestRun) takesLead(isRepeat bool) bool {
	r.current = r.current*table.IntOf(isRepeat) + 1
	leads := r.current > r.longest || r.current == r.longest && r.prefersLater
	r.longest = max(r.longest, r.current)
	return leads
}

// lastToLead takes the number of the run of each row, after that of the row before. It returns a row, or -1.
func (r *longestRun) lastToLead(previous int64, numbers []int64) int64 {
	leader := -1
	for row, number := range numbers {
		if r.takesLead(number == previous) {
			leader = row
		}
		previous = number
	}
	return int64(leader)
}
