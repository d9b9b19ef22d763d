package parquetrows

import (
	"cmp"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/system/storage"
)

// A column chunk may have a page index, in two parts. The offset index says where each data page is, and at which row
// it starts. The column index has the bounds and the NULLs of each. They only spare work, so one that makes no sense
// is done without.

// A rowRange is the rows of a row group from one up to another.
type rowRange struct{ from, to int64 }

// A pageLocation is one entry of an offset index. The span has the page's header too.
type pageLocation struct {
	storage.Span
	firstRow int64
}

// parseOffsetIndex returns nil if it cannot.
func parseOffsetIndex(data []byte) (pages []pageLocation) {
	r := thriftReader{rest: data}
	for f := range r.fields() {
		if f != (thriftField{1, thriftList}) {
			r.skip(f.of)
			continue
		}
		length, _ := r.list()
		for range length {
			pages = append(pages, parseLocation(&r))
		}
	}
	if r.failed {
		return nil
	}
	return pages
}

func parseLocation(r *thriftReader) (p pageLocation) {
	for f := range r.fields() {
		switch f {
		case thriftField{1, thriftInt64}:
			p.Start = r.int64()
		case thriftField{2, thriftInt32}:
			p.End = r.int64()
		case thriftField{3, thriftInt64}:
			p.firstRow = r.int64()
		default:
			r.skip(f.of)
		}
	}
	p.End += p.Start
	return p
}

// appendOffsetIndex stores pages that have moved by so many bytes.
func appendOffsetIndex(data []byte, pages []pageLocation, moved int64) []byte {
	w := thriftWriter{data: data}
	w.list(1, len(pages), thriftStruct)
	for _, p := range pages {
		w.within(func() {
			w.integer(1, thriftInt64, p.Start+moved)
			w.integer(2, thriftInt32, p.End-p.Start)
			w.integer(3, thriftInt64, p.firstRow)
		})
	}
	return w.end()
}

// pageStatistics are one entry of a column index, as it is stored.
type pageStatistics struct {
	bounds    boundPair
	onlyNulls bool
	// nulls is -1 if they are not counted.
	nulls int64
}

// The fields of a column index. All but the order are lists with an element for each page.
const onlyNullsField, leastField, mostField, orderField, nullsField = 1, 2, 3, 4, 5

// parseColumnIndex returns nil unless it finds so many pages.
func parseColumnIndex(data []byte, count int) []pageStatistics {
	pages, r := slices.Repeat([]pageStatistics{{nulls: -1}}, count), thriftReader{rest: data}
	for f := range r.fields() {
		if f.of != thriftList || f.number > nullsField {
			r.skip(f.of)
			continue
		}
		if length, _ := r.list(); length != count {
			return nil
		}
		for i := range pages {
			switch f.number {
			case onlyNullsField:
				pages[i].onlyNulls = thriftType(r.byte()) == thriftTrue
			case leastField, mostField:
				pages[i].bounds[f.number-leastField] = r.binary()
			case nullsField:
				pages[i].nulls = r.int64()
			}
		}
	}
	if r.failed {
		return nil
	}
	return pages
}

func appendColumnIndex(data []byte, pages []pageStatistics) []byte {
	const unordered = 0
	w := thriftWriter{data: data}
	w.list(onlyNullsField, len(pages), thriftTrue)
	for _, p := range pages {
		w.bool(p.onlyNulls)
	}
	for end := range 2 {
		w.list(leastField+end, len(pages), thriftBinary)
		for _, p := range pages {
			w.binary(p.bounds[end])
		}
	}
	w.integer(orderField, thriftInt32, unordered)
	w.list(nullsField, len(pages), thriftInt64)
	for _, p := range pages {
		w.int64(p.nulls)
	}
	return w.end()
}

// spanAt is that of something to which a footer may point. It is empty if there is none.
func spanAt(offset int64, length int32) storage.Span {
	if offset <= 0 || length <= 0 {
		return storage.Span{}
	}
	return storage.Span{Start: offset, End: offset + int64(length)}
}

// indexSpans says where the aids of a column chunk are, if it has them.
type indexSpans struct{ offsets, bounds, bloom storage.Span }

// A pageIndex is that of a column that is not nested.
type pageIndex struct {
	pages []pageLocation
	// statistics is nil if there are none that can be trusted.
	statistics []pageStatistics
	rows       int64
}

// readIndex returns one without pages if there is none.
func (c *flatColumn) readIndex() *pageIndex {
	if c.index != nil {
		return c.index
	}
	footer, group := c.group.footer.FileMetaData, c.group.index
	c.index = &pageIndex{rows: footer.RowGroups[group].NumRows}
	pages := parseOffsetIndex(c.group.readAid(c.facts.indexes.offsets))
	if !areInOrder(pages, c.facts.span, c.index.rows) {
		return c.index
	}
	c.index.pages = pages
	isFaulty := hasFaultyWriter(footer.WriterVersion(), c.column, c.node.leaf.maybeDictionary)
	if namesOrder(footer, c.node.first) && !isFaulty && !c.facts.misleading {
		c.index.statistics = parseColumnIndex(c.group.readAid(c.facts.indexes.bounds), len(pages))
	}
	return c.index
}

// readAid returns a part of an index or filter, or nil. A fault of the store will be met again with the pages.
func (r *groupReader) readAid(span storage.Span) []byte {
	const largest = 16 << 20
	if span.Start < 0 || span.End <= span.Start || span.End > r.file.Size || span.End-span.Start > largest {
		return nil
	}
	data := make([]byte, span.End-span.Start)
	if readFully(r.contents, data, span.Start) != nil {
		return nil
	}
	return data
}

// areInOrder reports whether pages could be those of a chunk.
func areInOrder(pages []pageLocation, chunk storage.Span, rows int64) bool {
	end, row := chunk.Start, int64(-1)
	for _, p := range pages {
		if p.Start < end || p.End <= p.Start || p.firstRow <= row {
			return false
		}
		end, row = p.End, p.firstRow
	}
	return len(pages) > 0 && pages[0].firstRow == 0 && end <= chunk.End && row < rows
}

// find returns the page that has a row.
func (x *pageIndex) find(row int64) int {
	compare := func(p pageLocation, row int64) int { return cmp.Compare(p.firstRow, row) }
	after, _ := slices.BinarySearchFunc(x.pages, row+1, compare)
	return after - 1
}

func (x *pageIndex) rowsOf(page int) rowRange {
	if page+1 == len(x.pages) {
		return rowRange{x.pages[page].firstRow, x.rows}
	}
	return rowRange{x.pages[page].firstRow, x.pages[page+1].firstRow}
}

// rangeAt returns what is known of the stored values around a row, and for which rows that holds.
func (c *flatColumn) rangeAt(row int64) (expr.Range, rowRange) {
	x, known := c.readIndex(), c.facts.Range
	if x.statistics == nil {
		return known, rowRange{0, x.rows}
	}
	page := x.find(row)
	stored, rows := x.statistics[page], x.rowsOf(page)
	if c.node.isField {
		stored.nulls = -1 // as in statisticsOf
	}
	// Some writers mark a page whose statistics they have left out as all NULL, but then do not count it so.
	if stored.onlyNulls {
		known.NoValues = known.NoValues || stored.nulls == rows.to-rows.from && !known.NoNulls
		return known, rows
	}
	least, most, _ := decodeBounds(c.node, c.column, stored.bounds)
	if least != nil && most != nil {
		known.Least, known.Most = least, most
	}
	known.NoNulls = known.NoNulls || stored.nulls == 0
	return known, rows
}

// skip goes straight to the page that the offset index names, if there is one.
func (c *flatColumn) skip(rows int64) error {
	target, x := c.row()+rows, c.readIndex()
	page := x.find(target)
	if page < 0 || x.pages[page].Start <= c.pages.span.Start {
		return c.chunkReader.skip(rows)
	}
	if c.pages.span.Start < x.pages[0].Start {
		if err := c.nextPage(); err != nil { // which is the dictionary
			return err
		}
	}
	within := x.rowsOf(page)
	c.pages.span.Start, c.pages.entriesLeft = x.pages[page].Start, x.rows-within.from
	c.pages.pages = page + c.dictionaryPage.number
	if err := c.nextPage(); err != nil {
		return err
	}
	if int64(c.page.entries) != within.to-within.from {
		return damaged("page %d does not have the rows that the page index says", c.page.number)
	}
	c.next = int(target - within.from)
	return nil
}

// row is the first that is neither taken nor skipped.
func (c *flatColumn) row() int64 {
	return c.group.rowCount() - c.pages.entriesLeft - int64(c.page.entries-c.next)
}

// spansOf says where some rows are stored, with the dictionary.
func (c *flatColumn) spansOf(ranges []rowRange) []storage.Span {
	x := c.readIndex()
	if x.pages == nil {
		return []storage.Span{c.facts.span}
	}
	withSlack := func(start, end int64) storage.Span {
		return storage.Span{Start: start, End: min(end+headerBytes, c.facts.span.End)}
	}
	spans := []storage.Span{withSlack(c.facts.span.Start, x.pages[0].Start)}
	for _, r := range ranges {
		spans = append(spans, withSlack(x.pages[x.find(r.from)].Start, x.pages[x.find(r.to-1)].End))
	}
	return spans
}
