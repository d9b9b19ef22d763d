package parquetrows

import (
	"context"
	"fmt"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
)

// Describe implements format.Describer. It goes by the footers if they count the distinct values of most row groups.
// Otherwise it decodes the first rows of one.
func (s scan) Describe(ctx context.Context, column int) format.Distribution {
	position := s.positions[column]
	c := s.census(position)
	if c.rows == 0 {
		return format.Distribution{}
	}
	var d format.Distribution
	switch {
	case 2*c.countedRows > c.rows:
		d.Distinct = c.distinct()
	case s.span(position) == c.rows: // which is the mark of a serial key
		d.Distinct = c.rows
	default:
		d = s.sample(ctx, position, c.rows).Extend(c.rows)
	}
	if c.countsNulls {
		d.Nulls = c.nulls / c.rows
	}
	return d
}

// A census adds up what the footers say of one column.
type census struct {
	rows, nulls float64
	countsNulls bool
	// The rest is of the row groups whose distinct values are counted.
	countedRows, groups       float64
	sumDistinct, mostDistinct float64
	// minima and maxima have their different bounds, and unbounded counts those without any.
	minima, maxima map[string]bool
	unbounded      float64
}

func (s scan) census(position int) census {
	c := census{countsNulls: true, minima: map[string]bool{}, maxima: map[string]bool{}}
	for _, m := range s.members {
		for _, g := range m.groups {
			facts := statistics{Range: s.rangeIn(m, g, position), distinct: 1}
			if stored := m.sources[position].position; stored >= 0 {
				facts = g.columns[stored].statistics
			} else if facts.NoValues {
				facts.nulls = g.rows
			}
			c.add(facts, float64(g.rows))
		}
	}
	return c
}

func (c *census) add(facts statistics, rows float64) {
	c.rows += rows
	c.nulls += float64(max(facts.nulls, 0))
	c.countsNulls = c.countsNulls && (facts.nulls >= 0 || facts.NoNulls)
	if facts.distinct <= 0 {
		return
	}
	c.countedRows += rows
	c.groups++
	c.sumDistinct += float64(facts.distinct)
	c.mostDistinct = max(c.mostDistinct, float64(facts.distinct))
	if facts.Least == nil || facts.Most == nil {
		c.unbounded++
		return
	}
	c.minima[fmt.Sprint(facts.Least)] = true
	c.maxima[fmt.Sprint(facts.Most)] = true
}

// distinct merges the counts of the row groups. Their bounds show how far they overlap: groups that all have the same
// values have the same bounds, and groups of a sorted column each have their own. So the average count is multiplied
// by the number of different bounds.
func (c *census) distinct() float64 {
	different := float64(len(c.minima)+len(c.maxima))/2 + c.unbounded
	merged := c.sumDistinct / c.groups * different
	return max(merged, c.mostDistinct)
}

// span counts the integers between a column's bounds. It is 0 if there are none.
func (s scan) span(position int) float64 {
	t := s.all[position].Type
	if t.Kind != table.Int {
		return 0
	}
	bounds := s.boundsOf(position, t)
	least, hasLeast := bounds.Least.(int64)
	most, hasMost := bounds.Most.(int64)
	if !hasLeast || !hasMost {
		return 0
	}
	return float64(most) - float64(least) + 1
}
