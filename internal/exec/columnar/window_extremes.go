package columnar

import (
	"cmp"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// A champion is the row with the least or the greatest value of some, by a rank that has the values' order.
type champion[R cmp.Ordered] struct {
	rank     R
	position int64
	exists   bool
	// isCut says that the rank is only the start of a long one.
	isCut bool
}

func (c champion[R]) losesTo(later champion[R], isMax bool) bool {
	return !c.exists || later.exists && later.rank != c.rank && later.rank > c.rank == isMax
}

func ranked[R cmp.Ordered](isMax bool, ranksOf func(*table.Arena, table.Vector) []R) (m monoid[champion[R]]) {
	m.leaves = func(a *table.Arena, v table.Vector, first int64, states []champion[R]) {
		for row, rank := range ranksOf(a, v) {
			states[row] = champion[R]{rank: rank, position: first + int64(row), exists: !v.IsNull(row)}
		}
	}
	m.combine = func(earlier, later champion[R]) champion[R] {
		if earlier.losesTo(later, isMax) {
			return later
		}
		return earlier
	}
	return m
}

func byWords(isMax bool) monoid[champion[int64]] {
	return ranked(isMax, func(a *table.Arena, v table.Vector) []int64 {
		words, _, _ := keyWords(a, v)
		return words
	})
}

// byKeys ranks values of any type. The champion of each page stays in memory, so only the start of a long rank is kept.
// Where that does not decide, the rest is read from the tape.
func byKeys(t *tape, column int, isMax bool) monoid[champion[string]] {
	const longestKept = 4 << 10
	keysOf := func(a *table.Arena, v table.Vector) []string {
		return new(table.Keys).Of([]table.Vector{v.Plain(a)}, v.Len())
	}
	whole := func(c champion[string], keys *cursor[string]) champion[string] {
		if c.isCut {
			c.rank = keys.at(c.position)
		}
		return c
	}
	ofEarlier := &cursor[string]{reader: t.newReader(column), decode: keysOf}
	ofLater := &cursor[string]{reader: t.newReader(column), decode: keysOf}

	m := ranked(isMax, keysOf)
	m.own = func(c champion[string]) champion[string] {
		c.isCut = len(c.rank) > longestKept
		c.rank = strings.Clone(c.rank[:min(len(c.rank), longestKept)])
		return c
	}
	m.combine = func(earlier, later champion[string]) champion[string] {
		a, b := earlier, later
		if a.isCut && strings.HasPrefix(b.rank, a.rank) || b.isCut && strings.HasPrefix(a.rank, b.rank) {
			a, b = whole(a, ofEarlier), whole(b, ofLater)
		}
		if a.losesTo(b, isMax) {
			return later
		}
		return earlier
	}
	return m
}

// bestInFrame is min or max. It finds the row, and then fetches its value.
func bestInFrame[R cmp.Ordered](t *tape, c WindowCall, frames *framer, m monoid[champion[R]]) windowFunction {
	column := int(c.Args[0].ID)
	values := newPicker(t, column)
	return folded(t, column, frames, m, func(a *table.Arena, bests []champion[R]) (table.Vector, error) {
		positions := a.Make[int64](len(bests))
		for row, best := range bests {
			positions[row] = nowhere
			if best.exists {
				positions[row] = best.position
			}
		}
		return values.pick(a, positions), nil
	})
}
