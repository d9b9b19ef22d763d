package sql

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
	"github.com/dalang/dalang/internal/relational/streaming"
)

// from binds a source. beside has the names of what stands to its left and then the outer ones, for LATERAL.
func (b *binder) from(src *source, outer, beside *scope) *scope {
	as := src.alias
	var t rel.Table
	var isScalar bool
	switch {
	case src.join != "":
		s := b.join(src, outer, beside)
		if as.name == "" {
			s.node = b.sampled(s.node, src.sample)
			return s
		}
		t = s.table()
	case src.pivot != nil:
		t = b.pivot(src, b.from(src.left, outer, beside))
	case src.unpivot != nil:
		t = b.unpivot(src, b.from(src.left, outer, beside))
	case src.stream != nil:
		var name string
		t, name = b.streamFunction(src.stream, outer)
		as.name = cmp.Or(as.name, name)
	case src.calls != nil:
		t, isScalar = b.tableFunctions(src, beside)
		as.name = cmp.Or(as.name, src.calls[0].text)
	case src.summarizes:
		t = b.summary(src, outer)
	case src.query != nil && src.lateral:
		t = b.query(src.query, beside)
	case src.query != nil:
		t = b.query(src.query, outer)
	case src.native != nil:
		t = b.Use(b.native(src))
		as.name = cmp.Or(as.name, "query")
	case src.url != nil:
		url := b.urlOf(src)
		t = b.Use(b.file(src, url))
		if as.name == "" {
			as.name, _, _ = strings.Cut(path.Base(url), ".")
		}
	default:
		var name string
		t, name = b.named(src)
		as.name = cmp.Or(as.name, name)
	}
	t.Node = b.sampled(t.Node, src.sample)
	b.checkSize(src.place)
	s := b.scopeOf(t, as, outer)
	if isScalar {
		s.columns[0].isRow = true
	}
	if src.alias.name == "" && src.native == nil && strings.Contains(src.name, ".") {
		for i := range s.columns {
			s.columns[i].path = src.name
		}
	}
	return s
}

// table returns what a star stands for.
func (s *scope) table() rel.Table {
	t := rel.Table{Node: s.node}
	for _, c := range s.visible("") {
		t.Columns = append(t.Columns, c.Expr)
	}
	return t
}

func (b *binder) sampled(n rel.Node, s *sample) rel.Node {
	if s == nil {
		return n
	}
	number := func(t *term) float64 {
		asFloat := t.check(expr.Cast(b.constantExpr(t), table.Of(table.Float)))
		value, isNumber := t.check(expr.Evaluate(asFloat)).Value.(float64)
		if !isNumber {
			t.fail("TABLESAMPLE takes no NULL")
		}
		return value
	}
	percent := number(s.percent)
	if !(0 <= percent && percent <= 100) {
		s.percent.fail("the percentage of a sample must be from 0 to 100")
	}
	if s.seed == nil {
		return b.Sample(n, percent/100, rand.Uint64(), false)
	}
	seed := math.Float64bits(number(s.seed))
	if advance := format.AdvanceOf(b.Job); advance != nil && streaming.Of(b.Builder).IsFollowed(n) {
		seed += uint64(advance.Batch) // or each batch would keep the rows at the same positions
	}
	return b.Sample(n, percent/100, seed, true)
}

func (b *binder) databaseNames() (names []string) {
	for _, catalog := range b.Catalogs {
		names = append(names, catalog.Name())
	}
	return names
}

func (b *binder) findCatalog(name string) format.Catalog {
	if found := table.Match(name, b.databaseNames()); found != nil {
		return b.Catalogs[found[0]]
	}
	return nil
}

func (b *binder) catalog(name string, at place) format.Catalog {
	catalog := b.findCatalog(name)
	if catalog == nil {
		at.fail("%w", table.NoSuch("database", name, b.databaseNames()))
	}
	return catalog
}

// named finds an input or a WITH query, the innermost first, or else a view or the table of a database.
func (b *binder) named(src *source) (_ rel.Table, name string) {
	var names []string
	for _, t := range slices.Backward(b.tables) {
		names = append(names, t.name)
	}
	found, databases := table.Match(src.name, names), b.databaseNames()
	database, within, qualified := strings.Cut(src.name, ".")
	_, noFormat := format.ConnectorFor(src.name)
	catalog, view := b.findCatalog(database), b.views.find(src.name)
	switch {
	case found != nil:
		return b.tables[len(names)-1-found[0]].use(src.place), src.name
	case view != "":
		return b.storedView(view, b.views[view], src.place), src.name
	case qualified && catalog != nil:
		locate := func() format.Source { return catalog.Table(within) }
		withoutSchema := within[strings.LastIndex(within, ".")+1:]
		return b.use(b.open(src, src.name, locate)), withoutSchema
	case b.client != nil:
		return b.clientTable(src), src.name[strings.LastIndex(src.name, ".")+1:]
	case noFormat == nil:
		src.fail("the name of a file takes single quotes, as in FROM '%s'", src.name)
	case qualified:
		src.fail("%w", table.NoSuch("database", database, databases))
	case databases != nil:
		const message = "%v; a table of a database goes by both names, as in %s.%s"
		src.fail(message, table.NoSuch("table", src.name, append(names, b.views.names()...)), databases[0], src.name)
	}
	src.fail("%w", table.NoSuch("table", src.name, append(names, b.views.names()...)))
	return rel.Table{}, ""
}

// native opens shop.query('…').
func (b *binder) native(src *source) *rel.Shared {
	b.forbidIfConfined(src.place, "a query in a database's own SQL")
	catalog := b.catalog(src.name, src.place)
	text, isText := b.constant(src.native).(string)
	if !isText {
		src.native.fail("the query for a database must be text")
	}
	querier, takesQueries := catalog.(format.Querier)
	if !takesQueries {
		src.fail("%s takes no query of its own", src.name)
	}
	return b.open(src, fmt.Sprintf("%s.query(%q)", src.name, text), func() format.Source { return querier.Query(text) })
}

// open reads the metadata of a source once, however often the query names it.
func (b *binder) open(src *source, key string, locate func() format.Source) *rel.Shared {
	key = fmt.Sprint(key, b.following)
	if b.files[key] == nil {
		op := src.check(b.following.of(locate()).ReadOp(codec.Of[table.Record]()))
		if b.files == nil {
			b.files = map[string]*rel.Shared{}
		}
		b.files[key] = b.Share(outside.check(streaming.Scan(b.Builder, op, nil)))
	}
	return b.files[key]
}

func (b *binder) file(src *source, url string) *rel.Shared {
	options := b.optionsOf(src)
	return b.open(src, fmt.Sprintf("%q %q %#v", src.function, url, options), func() format.Source {
		b.checkOptions(src)
		connector := src.check(b.connectorOf(src, url, options))
		b.checkFormat(src, connector)
		return src.check(connector.Locate(url, options))
	})
}

func (b *binder) urlOf(src *source) string {
	url, isText := b.constant(src.url).(string)
	if !isText {
		src.fail("the name of a file must be text")
	}
	return url
}

func (b *binder) optionsOf(src *source) map[string]any {
	options := map[string]any{}
	for name, value := range src.options {
		options[name] = b.constant(value)
	}
	return options
}

func (b *binder) connectorOf(src *source, url string, options map[string]any) (format.Connector, error) {
	if src.function != "" {
		return format.ConnectorNamed(strings.TrimPrefix(src.function, "read_"))
	}
	return format.ConnectorOfFiles(b.Context, b.Job, url, options)
}
