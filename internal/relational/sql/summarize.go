package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/rel"
)

// isSummary tells the start of a SUMMARIZE from a column of that name, since the word is not reserved.
func (p *parser) isSummary(ahead int) bool {
	next := p.ahead(ahead + 1)
	switch {
	case next.key == "(":
		return p.ahead(ahead+2).key == "select" || p.ahead(ahead+2).key == "from"
	case next.key == "at":
		return false // AT TIME ZONE
	case next.kind == wordToken:
		return !slices.Contains(reserved, next.key) || p.atQuery(ahead+1)
	}
	return next.kind == quotedToken || isURL(next)
}

// summary reads SUMMARIZE, and a query or a table.
func (p *parser) summary() *source {
	defer p.enter()()
	return &source{place: p.take().place, query: p.queryOrTable(), summarizes: true}
}

// A figure is a column of a summary, and the aggregate that gives it for each kind of column, which it calls #.
type figure struct{ name, ofNumbers, ofTimes, ofOthers string }

// figures has DuckDB's, in their order, and then null_count, since a rounded percentage hides a few NULLs.
func figures() []figure {
	ofAll := func(name, aggregate string) figure { return figure{name, aggregate, aggregate, aggregate} }
	quartile := func(name, fraction string) figure {
		between, among := "quantile_cont(#, "+fraction+")", "quantile_disc(#, "+fraction+")::text"
		// The first is a double, which would round a long id to less than the least, or to more than the greatest.
		ofNumbers := "CASE WHEN abs(" + between + ") < 1e15 THEN " + between + "::text ELSE " + among + " END"
		return figure{name, ofNumbers, among, "NULL::text"}
	}
	const noNumber = "NULL::double precision"
	return []figure{
		ofAll("min", "min(#)::text"),
		ofAll("max", "max(#)::text"),
		ofAll("approx_unique", "least(approx_count_distinct(#), count(#))"),
		{"avg", "avg(#::double precision)", noNumber, noNumber},
		{"std", "stddev_samp(#::double precision)", noNumber, noNumber},
		quartile("q25", "0.25"),
		quartile("q50", "0.5"),
		quartile("q75", "0.75"),
		ofAll("count", "count(*)"),
		ofAll("null_percentage", "(100.0 * (count(*) - count(#)) / nullif(count(*), 0))::decimal(9,2)"),
		ofAll("null_count", "count(*) - count(#)"),
	}
}

func (f figure) aggregate(column string, t table.Type) string {
	text := f.ofOthers
	if t.Kind.IsNumber() {
		text = f.ofNumbers
	} else if t.Kind.IsMoment() {
		text = f.ofTimes
	}
	return strings.ReplaceAll(text, "#", column)
}

// summary computes all the figures of all the columns in one aggregate, so it reads its input once. It then turns that
// one wide row into a row for each column, as UNPIVOT does.
func (b *binder) summary(src *source, outer *scope) rel.Table {
	input := b.query(src.query, outer)
	b.Job.WantEveryColumn()
	schema, figures := input.Schema(), figures()
	if len(schema) == 0 {
		src.fail("there are no columns to summarize")
	}

	// Two columns may have one name, so the aggregates name them by their positions.
	var positions, aggregates []string
	for i, c := range schema {
		positions = append(positions, fmt.Sprint("column", i+1))
		for _, f := range figures {
			aggregates = append(aggregates, f.aggregate(positions[i], c.Type)+" AS "+f.name)
		}
	}
	p := newParser(strings.Join(aggregates, ", "))
	all := &query{place: src.place, selection: &selection{items: p.list(p.item)}}
	for i := range all.selection.items {
		all.selection.items[i].alias += fmt.Sprint("_", i/len(figures)+1)
	}
	wide := b.selectFrom(b.scopeOf(input, alias{columns: positions}, outer), all)

	var rows [][]*expr.Expr
	for own := range slices.Chunk(wide.Columns, len(figures)) {
		c := schema[len(rows)]
		rows = append(rows, append([]*expr.Expr{expr.Constant(c.Name), expr.Constant(c.Type.String())}, own...))
	}
	unifyColumns(rows, func(int) place { return src.place })
	names := []string{"column_name", "column_type"}
	for _, f := range figures {
		names = append(names, f.name)
	}
	return renamed(b.rowsOf(wide.Node, rows, src.place), alias{columns: names})
}
