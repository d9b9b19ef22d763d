package parquetrows

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// Rows are ruled out in three steps. The statistics of the footer drop row groups before any task starts. A task then
// asks the Bloom filters of its row group, and last the page indexes, which leave ranges of rows.

// Restrict returns the terms of a condition that have only some columns, which it numbers anew in that order.
func Restrict(condition *expr.Expr, columns []int) *expr.Expr {
	isLeftOut := func(c *expr.Expr) bool { return !slices.Contains(columns, int(c.ID)) }
	terms := slices.DeleteFunc(slices.Clone(expr.Conjuncts(condition)), func(term *expr.Expr) bool {
		return slices.ContainsFunc(expr.Columns(term), isLeftOut)
	})
	kept, positions := expr.And(terms...), map[expr.ID]*expr.Expr{}
	for _, c := range expr.Columns(kept) {
		positions[c.ID] = expr.Column(expr.ID(slices.Index(columns, int(c.ID))), c.Name, c.Type)
	}
	return kept.Substitute(positions)
}

// Narrowable lets a join narrow a scan by its keys. lower makes the scan anew, with one more condition.
// The pieces of a sample have been counted off the first ones, so those must then stay as they are.
func Narrowable(b *step.Builder, scan *step.Step, lower func(*step.Builder, *expr.Expr) *step.Step) *step.Step {
	if b.SharesMemory && b.Sample.Pieces == 0 {
		same := *b
		scan.Where = func(condition *expr.Expr) *step.Step { return lower(&same, condition) }
	}
	return scan
}

// widenRange returns a range of stored values as one of the type that they are read as.
func widenRange(r expr.Range, from, to table.Type) expr.Range {
	if !table.Widens(from, to) {
		r.Least, r.Most = nil, nil
	} else if !from.Equal(to) {
		r.Least = expr.Must(expr.Cast(expr.Typed(r.Least, from), to)).Value
		r.Most = expr.Must(expr.Cast(expr.Typed(r.Most, from), to)).Value
	}
	return r
}

func constantRange(value any) expr.Range {
	return expr.Range{Least: value, Most: value, NoNulls: value != nil, NoValues: value == nil}
}

// wantedRows returns those in which the condition may hold.
func (r *groupReader) wantedRows() (wanted []rowRange) {
	if r.condition == nil || r.condition.IsTrue() {
		return []rowRange{r.rows}
	}
	if !r.passesFilters(r.condition) {
		return nil
	}
	columns := expr.Columns(r.condition)
	isIndexed := func(c *expr.Expr) bool {
		flat, isFlat := r.columns[c.ID].(*flatColumn)
		return isFlat && len(flat.readIndex().statistics) > 1
	}
	if !slices.ContainsFunc(columns, isIndexed) {
		return []rowRange{r.rows}
	}
	// The columns end their pages at different rows. Each turn takes the rows up to the next such end.
	ranges, ends := make([]expr.Range, len(r.columns)), make([]int64, len(r.columns))
	for from, to := r.rows.from, int64(0); from < r.rows.to; from = to {
		to = r.rows.to
		for _, c := range columns {
			if ends[c.ID] <= from {
				ranges[c.ID], ends[c.ID] = r.rangeAt(int(c.ID), from)
			}
			to = min(to, ends[c.ID])
		}
		switch last := len(wanted) - 1; {
		case !expr.MayHold(r.condition, func(id expr.ID) expr.Range { return ranges[id] }):
		case last >= 0 && wanted[last].to == from:
			wanted[last].to = to
		default:
			wanted = append(wanted, rowRange{from, to})
		}
	}
	return wanted
}

// rangeAt returns what is known of a column from a row on, and up to which.
func (r *groupReader) rangeAt(column int, row int64) (_ expr.Range, end int64) {
	if source := r.sources[column]; source.position < 0 {
		return constantRange(source.constant), r.rows.to
	}
	c, isFlat := r.columns[column].(*flatColumn)
	if !isFlat {
		return expr.Range{}, r.rows.to
	}
	known, rows := c.rangeAt(row)
	return widenRange(known, c.node.Type, c.output.Type), rows.to
}

// A store fetches a piece's spans well before its turn, which hides the store's latency. Where the indexes and filters
// are likely to rule out much, only they are fetched so. The task then asks for the pages that are left, and waits.

// plan returns the spans that are to be fetched ahead for a piece. isSorted says that the condition has ruled out
// other row groups of the file, or that there are none.
func (g *rowGroup) plan(facts groupFacts, isSorted bool) []storage.Span {
	var indexes, filters []storage.Span
	for _, source := range g.sources {
		if source.position >= 0 {
			indexes = append(indexes, facts.columns[source.position].indexes.offsets)
		}
	}
	aidsOf := func(c *expr.Expr) indexSpans {
		if position := g.sources[c.ID].position; position >= 0 {
			return facts.columns[position].indexes
		}
		return indexSpans{}
	}
	g.fetchesLate = g.rows != rowRange{0, facts.rows}
	for _, term := range expr.Conjuncts(g.condition) {
		for _, c := range expr.Columns(term) {
			indexes = append(indexes, aidsOf(c).bounds)
			g.fetchesLate = g.fetchesLate || isSorted && aidsOf(c).bounds.End > 0
		}
		if c, _ := soughtValues(term); c != nil && aidsOf(c).bloom.End > 0 {
			filters = append(filters, aidsOf(c).bloom)
		}
	}
	// A request costs more than this many bytes do.
	const leastSaving = 256 << 10
	pages := facts.spansOf(g.sources)
	g.fetchesLate = g.file.Remote() && (g.fetchesLate || filters != nil) && totalBytes(pages) > leastSaving
	if g.fetchesLate {
		return append(indexes, filters...)
	}
	return pages
}

func totalBytes(spans []storage.Span) (bytes int64) {
	for _, span := range spans {
		bytes += span.End - span.Start
	}
	return bytes
}

// hasIndexesAtHand reports whether reading them takes no request of its own.
func (g rowGroup) hasIndexesAtHand() bool { return !g.file.Remote() || g.fetchesLate }

// fetch asks a store for the pages of some rows. It returns those, or more if they are scattered.
func (r *groupReader) fetch(store storage.Reader, wanted []rowRange) []rowRange {
	const mostRanges = 8
	if len(wanted) > mostRanges {
		wanted = []rowRange{{wanted[0].from, wanted[len(wanted)-1].to}}
	}
	var spans []storage.Span
	for _, column := range r.columns {
		switch c := column.(type) {
		case *flatColumn:
			spans = append(spans, c.spansOf(wanted)...)
		case *eagerColumn:
			for _, cursor := range c.cursors {
				spans = append(spans, cursor.chunk.pages.span)
			}
		}
	}
	storage.Expect(store, 0, spans)
	return wanted
}

// parts cuts a large row group into ranges that workers share. Each decompresses the pages at its ends whole, so
// there are only as many as keep that a small part of the work. The cuts are the same on every engine.
func (g groupFacts) parts(f storage.File, sources []columnSource) (parts []rowRange) {
	const leastRows, leastPages = 256 << 10, 2
	count := g.rows / leastRows
	var bytes, pageBytes int64
	for _, source := range sources {
		if source.position < 0 {
			continue
		}
		c := g.columns[source.position]
		bytes += c.span.End - c.span.Start
		pageBytes += (c.span.End - c.span.Start) / max(c.pages, 1)
		if c.isNested || f.Remote() && c.indexes.offsets.End == 0 {
			count = 1 // its rows can be found only by reading those before them
		}
	}
	count = max(min(count, bytes/max(leastPages*pageBytes, 1)), 1)
	for i := range count {
		parts = append(parts, rowRange{g.rows / count * i, g.rows / count * (i + 1)})
	}
	parts[count-1].to = g.rows
	return parts
}
