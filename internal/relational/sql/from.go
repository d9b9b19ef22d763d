package sql

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// from binds a source. beside is what stands to its left, for LATERAL.
func (b *binder) from(src *source, outer, beside *scope) *scope {
	as := src.alias
	var t rel.Table
	switch {
	case src.join != "":
		s := b.join(src, outer)
		if as.name == "" {
			return s
		}
		t.Node = s.node
		for _, c := range s.visible("") {
			t.Columns = append(t.Columns, c.Expr)
		}
	case src.query != nil && src.lateral && beside != nil:
		t = b.query(src.query, beside)
	case src.query != nil:
		t = b.query(src.query, outer)
	case src.url != nil:
		url, isText := b.constant(src.url).(string)
		if !isText {
			src.fail("the name of a file must be text")
		}
		t = b.Use(b.file(src, url))
		if as.name == "" {
			as.name, _, _ = strings.Cut(path.Base(url), ".")
		}
	default:
		shared, name := b.named(src)
		t = b.Use(shared)
		as.name = cmp.Or(as.name, name)
	}
	b.checkSize(src.place)
	return b.scopeOf(t, as, outer)
}

// named finds a view or a WITH query, the innermost first, or else the table of a database.
func (b *binder) named(src *source) (_ *rel.Shared, name string) {
	var names, databases []string
	for _, catalog := range b.Catalogs {
		databases = append(databases, catalog.Name())
	}
	for _, t := range slices.Backward(b.tables) {
		names = append(names, t.name)
	}
	found := table.Match(src.name, names)
	database, within, qualified := strings.Cut(src.name, ".")
	_, noFormat := format.ConnectorFor(src.name)
	catalogs := table.Match(database, databases)
	switch {
	case found != nil:
		return b.tables[len(names)-1-found[0]].Shared, src.name
	case qualified && catalogs != nil:
		locate := func() format.Source { return b.Catalogs[catalogs[0]].Table(within) }
		withoutSchema := within[strings.LastIndex(within, ".")+1:]
		return b.open(src, src.name, locate), withoutSchema
	case noFormat == nil:
		src.fail("the name of a file takes single quotes, as in FROM '%s'", src.name)
	case qualified:
		src.fail("%w", table.NoSuch("database", database, databases))
	case databases != nil:
		const message = "%v; a table of a database goes by both names, as in %s.%s"
		src.fail(message, table.NoSuch("table", src.name, names), databases[0], src.name)
	}
	src.fail("%w", table.NoSuch("table", src.name, names))
	return nil, ""
}

// open reads the metadata of a source once, however often the query names it.
func (b *binder) open(src *source, key string, locate func() format.Source) *rel.Shared {
	if b.files[key] == nil {
		op := src.check(locate().ReadOp(codec.Of[table.Record]()))
		if b.files == nil {
			b.files = map[string]*rel.Shared{}
		}
		opened := outside.check(op.(format.TableSource).Open(b.Context, b.Job, nil))
		b.files[key] = b.Share(b.Scan(opened))
	}
	return b.files[key]
}

func (b *binder) file(src *source, url string) *rel.Shared {
	options := map[string]any{}
	for name, value := range src.options {
		options[name] = b.constant(value)
	}
	return b.open(src, fmt.Sprintf("%q %q %#v", src.function, url, options), func() format.Source {
		var connector format.Connector
		if src.function != "" {
			connector = src.check(format.ConnectorNamed(strings.TrimPrefix(src.function, "read_")))
		} else {
			connector = src.check(format.ConnectorOfFiles(b.Context, b.Job, url, options))
		}
		return src.check(connector.Locate(url, options))
	})
}

// join binds both sides and their condition. The ON of an inner join is a filter above it, so it may have subqueries,
// and the rules move it into the join later.
func (b *binder) join(src *source, outer *scope) *scope {
	left := b.from(src.left, outer, nil)
	right := b.from(src.right, outer, left)
	for _, name := range right.tableNames() {
		if slices.Contains(left.tableNames(), name) && src.right.url == nil {
			src.right.fail("two tables are called %q; give one an alias", name)
		}
	}
	s := &scope{binder: b, columns: slices.Concat(left.columns, right.columns), outer: outer, clause: "ON"}
	if src.asOf {
		s.joinAsOf(src, left, right)
		return s
	}
	conditions, merged, names := s.using(src, left, right)
	if src.on != nil && src.join != "inner" {
		conditions = append(conditions, s.condition(src.on))
	}
	switch src.join {
	case "inner", "left":
		s.node = src.check(b.JoinSubquery(columnar.JoinKind(src.join), left.node, right.node, conditions...))
	default:
		if src.right.lateral {
			src.refuse("LATERAL in a RIGHT or FULL JOIN")
		}
		if src.join == "right" {
			s.node = b.Join(columnar.Left, right.node, left.node, conditions...)
		} else {
			s.node = b.Join(columnar.Full, left.node, right.node, conditions...)
		}
	}
	if src.on != nil && src.join == "inner" {
		s.filter(src.on, "ON")
	}
	// The merged columns of USING come first.
	t := b.Compute(s.node, merged, names)
	s.columns = append(b.scopeOf(t, alias{}, nil).columns, s.columns...)
	s.node = t.Node
	s.clause = ""
	s.found = nil
	return s
}

// joinAsOf gives the scope of a join new columns, since the rows of both sides pass through a union.
func (s *scope) joinAsOf(src *source, left, right *scope) {
	if src.on == nil || src.join != "inner" && src.join != "left" || src.right.lateral {
		src.fail("an ASOF JOIN is inner or LEFT, has ON, and is not LATERAL")
	}
	joined := src.on.check(s.AsOf(left.node, right.node, s.condition(src.on), src.join == "left"))
	renewed := rel.Pair(slices.Concat(left.node.Columns(), right.node.Columns()), joined.Columns)
	for i, c := range s.columns {
		s.columns[i].Expr = rel.Named(renewed.Apply(c.Expr), c.Name)
	}
	s.node, s.clause, s.found = joined.Node, "", nil
}

// using returns the conditions of USING or NATURAL, and the columns that stand for each pair.
func (s *scope) using(src *source, left, right *scope) (conditions, merged []*expr.Expr, names []string) {
	common := src.using
	for _, c := range left.visible("") {
		if src.natural && find(src.place, c.Name, right.visible("")) != nil {
			common = append(common, token{place: src.place, text: c.Name})
		}
	}
	for _, name := range common {
		var pair [2]*expr.Expr
		for i, side := range []*scope{left, right} {
			pair[i] = find(name.place, name.text, side.visible(""))
			if pair[i] == nil {
				name.fail("%w", table.NoSuch("column", name.text, namesOf(side.visible(""))))
			}
		}
		for i, c := range s.columns {
			// Two columns may have one ID, as in SELECT z, z AS x.
			s.columns[i].qualified = c.qualified || c.Expr == pair[0] || c.Expr == pair[1]
		}
		conditions = append(conditions, name.check(expr.Compare("=", pair[0], pair[1])))
		names = append(names, pair[0].Name)
		unified, _, err := expr.Unify(pair[:]...)
		name.check(name, err)
		side := table.IntOf(src.join == "right")
		own := pair[side] // that of the side whose rows are all kept
		switch {
		case src.join == "full":
			merged = append(merged, name.check(expr.Coalesce(pair[:]...)))
		case own.Type.Kind == unified[side].Type.Kind && own.Type.Kind != table.Float:
			merged = append(merged, own) // only its width would change
		default:
			merged = append(merged, unified[side])
		}
	}
	return conditions, merged, names
}
