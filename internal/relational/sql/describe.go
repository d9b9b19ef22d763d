package sql

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// queryOrTable reads a query, or a table as FROM names it.
func (p *parser) queryOrTable() *query {
	if p.atQuery(0) {
		return p.query()
	}
	if p.at("table") && p.ahead(1).kind != endToken && p.ahead(1).kind != symbolToken {
		p.take()
	}
	q := &query{place: p.peek().place, selection: everything(p.peek().place)}
	q.selection.from = p.source(new(int))
	return q
}

// description reads what follows DESCRIBE.
func (p *parser) description() func(*binder) rel.Table {
	q := p.queryOrTable()
	return func(b *binder) rel.Table {
		rejects := b.Rejects
		schema := b.result(q).Schema()
		b.Rejects = rejects // no row is read
		var rows [][]string
		for _, c := range schema {
			rows = append(rows, []string{c.Name, c.Type.String()})
		}
		return b.texts([]string{"column_name", "column_type"}, rows)
	}
}

// tableList reads what follows SHOW TABLES.
func (p *parser) tableList() func(*binder) rel.Table {
	var only token
	if p.acceptAny("from", "in") != "" {
		only = p.name()
	}
	return func(b *binder) rel.Table {
		names, catalogs := b.views.names(), b.Catalogs
		if only.text != "" {
			names, catalogs = nil, []format.Catalog{b.catalog(only.text, only.place)}
		}
		for _, catalog := range catalogs {
			lister, lists := catalog.(format.Lister)
			if !lists {
				outside.fail("%s cannot list its tables", catalog.Name())
			}
			for _, name := range outside.check(lister.ListTables(b.Context, b.Job)) {
				names = append(names, catalog.Name()+"."+name)
			}
		}
		slices.Sort(names)
		return b.texts([]string{"name"}, slices.Collect(slices.Chunk(names, 1)))
	}
}

// texts returns a table of some rows, of which there may be none.
func (b *binder) texts(names []string, rows [][]string) rel.Table {
	if len(rows) == 0 {
		schema := make(table.Schema, len(names))
		for i, name := range names {
			schema[i] = table.Column{Name: name, Type: table.Of(table.Text)}
		}
		return b.Empty(schema)
	}
	constants := make([][]*expr.Expr, len(rows))
	for i, row := range rows {
		for _, text := range row {
			constants[i] = append(constants[i], expr.Constant(text))
		}
	}
	return renamed(b.Values(constants), alias{columns: names})
}

// anyRow is the input of a statement that needs none.
func (b *binder) anyRow() rel.Table { return b.Values([][]*expr.Expr{{expr.True}}) }
