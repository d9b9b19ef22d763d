package columnar

import (
	"math"
	"math/bits"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// This file has counts and sums. They are most of what is aggregated, so their loops do nothing but add.

// groupSizes counts the rows of each group, once for all the counts of an aggregation.
type groupSizes struct {
	rows      []int64
	areNeeded bool
}

func (s *groupSizes) add(ids []int32) {
	if rows := s.rows; len(rows) == 1 {
		rows[0] += int64(len(ids))
	} else if s.areNeeded {
		for _, id := range ids {
			rows[id]++
		}
	}
}

// counts has only by how much each count differs from its group's size: less the NULLs, and plus what is merged.
type counts struct {
	sizes       *groupSizes
	differences []int64
}

// resized returns s cut to a length, or with zeros up to it.
func resized[T table.Number](s []T, n int) []T {
	before := min(len(s), n)
	s = table.Grow(s[:before], n-before)[:n]
	clear(s[before:])
	return s
}

func (c *counts) resize(groups int) { c.differences = resized(c.differences, groups) }
func (c *counts) bytes() int        { return 16 * len(c.differences) }

func (c *counts) add(_ *table.Arena, ids []int32, args []table.Vector) error {
	if len(args) > 0 {
		for row, null := range args[0].Nulls {
			c.differences[ids[row]] -= table.IntOf(null)
		}
	}
	return nil
}

func (c *counts) merge(_ *table.Arena, ids []int32, state table.Vector) error {
	for row, n := range state.As[int64]() {
		c.differences[ids[row]] += n
	}
	return nil
}

func (c *counts) state(a *table.Arena, from, to int) table.Vector {
	values := a.Make[int64](to - from)
	for i := range values {
		values[i] = c.sizes.rows[from+i] + c.differences[from+i]
	}
	return table.VectorOf(values, nil)
}

func (c *counts) result(a *table.Arena, from, to int) (table.Vector, error) {
	return c.state(a, from, to), nil
}

// presence knows which groups have had no value but NULL. Each group has had a row, so it need not look at any
// until a NULL comes.
type presence struct {
	// groups counts them all, and the first settled of them have had a value.
	groups, settled int
	empty           []bool
}

func (p *presence) resize(groups int) {
	p.groups = groups
	if groups == 0 {
		p.settled, p.empty = 0, nil
	}
}

func (p *presence) note(ids []int32, nulls []bool) {
	if nulls == nil && p.empty == nil {
		p.settled = p.groups
		return
	}
	empty := p.flags()
	for row, id := range ids {
		if nulls == nil || !nulls[row] {
			empty[id] = false
		}
	}
}

func (p *presence) flags() []bool {
	for id := len(p.empty); id < p.groups; id++ {
		p.empty = append(p.empty, id >= p.settled)
	}
	return p.empty
}

func (p *presence) nulls(from, to int) []bool {
	if p.empty == nil && p.settled == p.groups {
		return nil
	}
	return p.flags()[from:to]
}

// exactSums adds integers and decimals in a word. What would overflow that is carried into 128 bits, so that only
// a final sum can overflow, whatever the order.
type exactSums struct {
	presence
	kind  table.Kind
	words []int64
	// carried is empty until it is needed.
	carried []table.Wide
}

func (s *exactSums) resize(groups int) {
	s.presence.resize(groups)
	s.words = resized(s.words, groups)
	if len(s.carried) > 0 {
		s.carried = resized(s.carried, groups)
	}
}

func (s *exactSums) bytes() int { return 8*len(s.words) + 16*len(s.carried) + len(s.empty) }

func (s *exactSums) add(a *table.Arena, ids []int32, args []table.Vector) error {
	return s.merge(a, ids, args[0])
}

func (s *exactSums) merge(a *table.Arena, ids []int32, state table.Vector) error {
	s.note(ids, state.Nulls)
	values, areWords := state.Shortened(a).Integers()
	if !areWords {
		for row, w := range state.As[table.Wide]() {
			if err := s.carry(ids[row], w); err != nil {
				return err
			}
		}
		return nil
	}
	if len(s.words) == 1 {
		if sum, fits := sumOf(values); fits {
			values = []int64{sum}
		}
	}
	for len(values) > 0 {
		added := addByGroup(s.words, ids, values)
		if added == len(values) {
			break
		}
		id := ids[added]
		if err := s.carry(id, table.WideOf(s.words[id])); err != nil {
			return err
		}
		s.words[id] = 0
		ids, values = ids[added:], values[added:]
	}
	return nil
}

// addByGroup stops before a value that would overflow its group's sum, and returns how many it has added.
func addByGroup(sums []int64, ids []int32, values []int64) int {
	ids = ids[:len(values)]
	for row, value := range values {
		before := sums[ids[row]]
		sum := before + value
		if (before^sum)&(value^sum) < 0 {
			return row
		}
		sums[ids[row]] = sum
	}
	return len(values)
}

// sumOf adds up in a register. It is sure that the sum fits if the values leave enough bits for their number.
func sumOf(values []int64) (sum int64, fits bool) {
	var sizes int64
	for _, value := range values {
		sum += value
		sizes |= value ^ value>>63
	}
	return sum, bits.Len64(uint64(sizes))+bits.Len(uint(len(values))) < 64
}

func (s *exactSums) carry(id int32, w table.Wide) error {
	if len(s.carried) == 0 {
		s.carried = resized(s.carried, len(s.words))
	}
	sum, fits := s.carried[id].Add(w)
	// Room is left for the group's word, so that state can always add that.
	if !fits || sum.Hi == math.MaxInt64 || sum.Hi == math.MinInt64 {
		return expr.ErrDigitsOverflow
	}
	s.carried[id] = sum
	return nil
}

func (s *exactSums) state(a *table.Arena, from, to int) table.Vector {
	if len(s.carried) == 0 {
		return table.ShortVector(s.words[from:to], s.nulls(from, to))
	}
	sums := a.Make[table.Wide](to - from)
	for i := range sums {
		sums[i], _ = s.carried[from+i].Add(table.WideOf(s.words[from+i]))
	}
	return table.VectorOf(sums, s.nulls(from, to))
}

func (s *exactSums) result(a *table.Arena, from, to int) (table.Vector, error) {
	return checkedSums(a, s.state(a, from, to), s.kind)
}

// checkedSums gives totals as integers or decimals, or fails if one does not fit.
func checkedSums(a *table.Arena, sums table.Vector, kind table.Kind) (table.Vector, error) {
	sums = sums.Shortened(a)
	words, areWords := sums.Integers()
	isTooLong := func(sum table.Wide) bool { return !sum.Fits(table.MaxPrecision) }
	switch {
	case kind == table.Int && areWords:
		return table.VectorOf(words, sums.Nulls), nil
	case kind == table.Int:
		return sums, expr.ErrIntOverflow
	case !areWords && slices.ContainsFunc(sums.As[table.Wide](), isTooLong):
		return sums, expr.ErrDigitsOverflow
	}
	return sums, nil
}

type floatSums struct {
	presence
	sums []float64
}

func (s *floatSums) resize(groups int) {
	s.presence.resize(groups)
	s.sums = resized(s.sums, groups)
}

func (s *floatSums) bytes() int { return 8*len(s.sums) + len(s.empty) }

func (s *floatSums) add(a *table.Arena, ids []int32, args []table.Vector) error {
	return s.merge(a, ids, args[0])
}

func (s *floatSums) merge(_ *table.Arena, ids []int32, state table.Vector) error {
	s.note(ids, state.Nulls)
	sums := s.sums
	for row, f := range state.As[float64]() {
		sum := &sums[ids[row]]
		if math.Abs(*sum+f) > math.MaxFloat64 {
			if _, err := expr.AddFloats(*sum, f); err != nil {
				return err
			}
		}
		*sum += f
	}
	return nil
}

func (s *floatSums) state(_ *table.Arena, from, to int) table.Vector {
	return table.VectorOf(s.sums[from:to], s.nulls(from, to))
}

func (s *floatSums) result(a *table.Arena, from, to int) (table.Vector, error) {
	return s.state(a, from, to), nil
}
