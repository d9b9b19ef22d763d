package parquetrows

import (
	"context"
	"errors"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
)

// Describe implements format.Describer. It goes by the footers if they count the distinct values of most row groups.
// Otherwise it decodes the first rows of one, unless that would take a request to a store.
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
		d = s.sample(ctx, position).Extend(c.rows)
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

var errSampled = errors.New("the sample is complete")

// samples spares a session of many queries from decoding the same pages for each. It serves only estimates.
var samples, _ = lru.New[sampleKey, format.Frequencies](1024)

type sampleKey struct {
	url            string
	size, modified int64
	span           storage.Span
}

// sample counts the first values of a column. A fault of the file leaves it short, and is for the scan to report.
func (s scan) sample(ctx context.Context, position int) format.Frequencies {
	// The first page is decompressed whole, and some writers make one page of a chunk.
	const mostChunkBytes = 16 << 20
	var tally format.Tally
	m := s.members[len(s.members)/2]
	source := m.sources[position]
	if len(m.groups) == 0 || source.position < 0 || storage.IsRemote(m.URL) {
		return tally.Frequencies
	}
	g := m.groups[len(m.groups)/2]
	facts := g.columns[source.position]
	if facts.bytes > mostChunkBytes {
		return tally.Frequencies
	}
	key := sampleKey{m.URL, m.Size, m.Modified.UnixNano(), facts.span}
	if known, isKnown := samples.Get(key); isKnown {
		return known
	}
	output := s.all.Pick([]int{position})
	group := rowGroup{
		file: m.File, footer: m.footer, index: g.index, firstRow: g.firstRow, rows: rowRange{0, g.rows},
		output: output, sources: []columnSource{source}, truncate: s.truncate,
	}
	count := func(_ int64, b *table.Batch) error {
		b = b.Plain(nil)
		for row, key := range new(table.Keys).Of(b.Columns, b.Rows) {
			if b.Columns[0].IsNull(row) {
				tally.AddNull()
			} else {
				tally.Add(key)
			}
		}
		if tally.IsFull() {
			return errSampled
		}
		return nil
	}
	_ = format.WithFile(ctx, m.File, func(contents storage.Reader) (err error) {
		if group.footer == nil {
			group.footer, err = parseFooter(m.File, contents, s.truncate)
		}
		if err != nil {
			return err
		}
		return group.read(terms{batchRows: min(format.TallyRows, table.MostBatchRows)}, contents, count)
	})
	if tally.IsFull() {
		samples.Add(key, tally.Frequencies)
	}
	return tally.Frequencies
}
