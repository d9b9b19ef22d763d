package parquetrows

import (
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A flatColumn is the columnReader of one that is not nested, and the table.BoundedSource of its vectors.
//
// A batch lies within one page. Nothing of it is decoded until some of its rows are gathered: that loads the page, and
// opens a window on the batch. Only where values may be long is the window opened first, to see how many rows fit.
// Such a window may last for several batches, if another column ends them sooner.
type flatColumn struct {
	*chunkReader
	group  *groupReader
	output table.Column
	node   *node
	facts  columnFacts
	// index is read on demand. bounds holds for the rows before boundsEnd.
	index     *pageIndex
	bounds    table.Bounds
	boundsEnd int64

	// The batch is the entries of the page from first up to next, and the window those from start up to decoded.
	first, start int
	// nulls is nil if the window has none. places is made on demand, and has where the value of each entry is.
	nulls   []bool
	places  []int32
	present int
	// withNull is the dictionary, and NULL after its entries.
	withNull *table.Dictionary
}

func (c *flatColumn) ready(rows int) (int, error) {
	left, err := c.chunkReader.ready()
	if err != nil {
		return 0, err
	}
	rows = min(rows, left)
	if c.next >= c.decoded && c.mayBeLong() {
		if err := c.open(c.next, rows, c.group.leafBytes); err != nil {
			return 0, err
		}
	}
	if c.next < c.decoded {
		rows = min(rows, c.decoded-c.next)
	}
	return rows, nil
}

// mayBeLong tells by the headers whether the column may pass its share of a batch's bytes. It goes by the mean, so
// a few long values among many short ones can still reach table.MaxBatchBytes, where any copy of the batch is cut.
func (c *flatColumn) mayBeLong() bool {
	p := &c.page
	if p.isCoded() {
		p = &c.dictionaryPage
	}
	if !isByteArray(c.column) || p.entries == 0 {
		return false
	}
	rows := min(c.page.entries, table.MostBatchRows)
	sharesPrefixes := p.encoding == pq.Encodings.DeltaByteArray
	return sharesPrefixes || p.bytes > table.MaxBatchBytes || p.bytes/p.entries*rows > c.group.leafBytes/2
}

func (c *flatColumn) take(rows int) table.Vector {
	c.first = c.next
	c.next += rows
	return table.Picked(c, table.Every(rows))
}

func (*flatColumn) checkEnd() error { return nil }

func (c *flatColumn) open(first, rows, bytes int) error {
	_, present, defs, err := c.openWindow(first, rows, bytes)
	c.start, c.present, c.nulls, c.places = first, present, nil, nil
	if defs != nil {
		nulls, level := c.ofWindow.Make[bool](len(defs))[:len(defs)], c.presentLevel()
		for i, def := range defs {
			nulls[i] = def != level
		}
		c.nulls = nulls
	}
	return err
}

// Bounds implements table.BoundedSource.
func (c *flatColumn) Bounds() table.Bounds {
	last := c.row() - 1
	if last < c.boundsEnd {
		return c.bounds
	}
	known, rows := c.facts.Range, rowRange{0, c.group.rowCount()}
	if c.group.hasIndexesAtHand() {
		known, rows = c.rangeAt(last)
	}
	if rows.from > c.row()-int64(c.next-c.first) {
		return table.Bounds{} // the index does not agree with the pages
	}
	c.bounds, c.boundsEnd = boundsOf(known, c.node.Type, c.output.Type), rows.to
	return c.bounds
}

// haveSameUnits reports whether values that are held alike in two types are equal.
func haveSameUnits(a, b table.Type) bool { return a.Kind == b.Kind && a.Scale == b.Scale }

// boundsOf returns a range of stored values in the units of the vectors that they are read as.
func boundsOf(r expr.Range, stored, read table.Type) table.Bounds {
	bounds := table.Bounds{NoNulls: r.NoNulls}
	isWhole := stored.Kind == table.Int || stored.Kind == table.Numeric || stored.Kind.IsTime()
	if !haveSameUnits(stored, read) || !isWhole || r.Least == nil || r.Most == nil {
		return bounds
	}
	if ends, fit := table.VectorOfValues(stored, r.Least, r.Most).Shortened(nil).Integers(); fit {
		bounds.Least, bounds.Most, bounds.Known = ends[0], ends[1], true
	}
	return bounds
}

// Gather implements table.Source.
func (c *flatColumn) Gather(a *table.Arena, rows []int32) table.Vector {
	started := time.Now()
	v, err := c.tryGather(a, rows)
	if err != nil {
		c.group.abort(c.output.Name, err)
	}
	if a != nil {
		spent := time.Since(started)
		a.Loading += spent
		c.group.loading += spent
	}
	return v
}

func (c *flatColumn) tryGather(a *table.Arena, rows []int32) (_ table.Vector, err error) {
	defer catchDamage(&err)
	if c.first >= c.decoded {
		if err := c.open(c.first, c.next-c.first, anyBytes); err != nil {
			return table.Vector{}, err
		}
	}
	if offset := int32(c.first - c.start); offset > 0 {
		moved := a.Make[int32](len(rows))
		for i, row := range rows {
			moved[i] = row + offset
		}
		rows = moved
	}
	if c.nulls == nil {
		return c.gather(a, rows)
	}
	places, nulls := c.locate(a, rows)
	v, err := c.gather(a, places)
	if err != nil || len(places) == len(rows) {
		return v, err
	}
	return c.spread(a, v, nulls), nil
}

// locate returns the places of the values of some entries of the window, and which of those are NULL instead.
func (c *flatColumn) locate(a *table.Arena, entries []int32) (places []int32, nulls []bool) {
	if table.IsEvery(entries) && len(entries) == len(c.nulls) {
		return table.Every(c.present), c.nulls
	}
	if c.places == nil {
		all, place := c.ofWindow.Make[int32](len(c.nulls)), int32(0)
		for i, null := range table.View[byte](c.nulls) {
			all[i] = place
			place += int32(null ^ 1)
		}
		c.places = all
	}
	nulls = table.Gather(a, c.nulls, entries)
	return table.Keep(a, table.Gather(a, c.places, entries), nulls, false), nulls
}

// spread puts NULLs between values.
func (c *flatColumn) spread(a *table.Arena, v table.Vector, nulls []bool) table.Vector {
	if dictionary, codes := v.Coded(); dictionary != nil {
		n := dictionary.Entries.Len()
		if c.withNull == nil {
			isNull := c.ofChunk.Zeros[bool](n + 1)
			isNull[n] = true
			c.withNull = table.NewDictionary(spreadFlat(&c.ofChunk, dictionary.Entries, isNull))
		}
		return table.Picked(c.withNull, spreadValues(a, codes, nulls, int32(n)))
	}
	return spreadFlat(a, v, nulls)
}

func spreadFlat(a *table.Arena, v table.Vector, nulls []bool) table.Vector {
	switch values := v.Values.(type) {
	case table.Slice[bool]:
		return table.VectorOf(spreadValues(a, values, nulls, false), nulls)
	case table.Slice[int64]:
		return table.VectorOf(spreadValues(a, values, nulls, 0), nulls)
	case table.Slice[table.Short]:
		return table.VectorOf(spreadValues(a, values, nulls, 0), nulls)
	case table.Slice[float64]:
		return table.VectorOf(spreadValues(a, values, nulls, 0), nulls)
	case table.Slice[table.Wide]:
		return table.VectorOf(spreadValues(a, values, nulls, table.Wide{}), nulls)
	}
	return table.VectorOf(spreadValues(a, v.As[string](), nulls, ""), nulls)
}

// spreadValues has a filler for each NULL.
func spreadValues[T any](a *table.Arena, values []T, nulls []bool, filler T) []T {
	spread, next := a.Make[T](len(nulls))[:len(nulls)], 0
	for i, null := range nulls {
		if null {
			spread[i] = filler
			continue
		}
		spread[i] = values[next]
		next++
	}
	return spread
}
