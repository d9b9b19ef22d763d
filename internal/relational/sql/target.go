package sql

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/change"
	"github.com/dalang/dalang/internal/system/storage"
)

// sinkOf finds what a statement writes.
func (b *binder) sinkOf(target *source) format.Sink {
	b.forbidIfConfined(target.place, "writing")
	if target.url != nil {
		url, options := b.urlOf(target), b.optionsOf(target)
		connector, err := b.connectorOf(target, url, options)
		if errors.Is(err, fs.ErrNotExist) && storage.IsFolder(url) {
			const text = "the folder %s has no files that would show its format; name that, as in FORMAT csv or csv('…')"
			target.fail(text, storage.Redact(url))
		}
		return target.check(target.check(connector, err).Locate(url, options))
	}
	database, within, isQualified := strings.Cut(target.name, ".")
	if _, noFormat := format.ConnectorFor(target.name); noFormat == nil && b.findCatalog(database) == nil {
		target.fail("the name of a file takes single quotes, as in '%s'", target.name)
	}
	if !isQualified {
		const text = "a table that is written is one of a database or a catalog, as in shop.%s, " +
			"or has a path, as in delta('%[1]s/'); a name alone can be that of a view, which is only read"
		target.fail(text, target.name)
	}
	return b.catalog(database, target.place).Table(within)
}

func (b *binder) describeTarget(target *source) string {
	if target.url != nil {
		return storage.Redact(b.urlOf(target))
	}
	return target.name
}

func (b *binder) openTarget(target *source, sink format.Sink, operation string) *change.Target {
	return target.check(change.Open(b.Builder, sink, operation))
}

// existingTarget opens the table of a statement that creates none.
func (b *binder) existingTarget(target *source, operation string) *change.Target {
	t := b.openTarget(target, b.sinkOf(target), operation)
	if t.Schema() == nil {
		target.fail("there is no table %s; make it with CREATE TABLE", b.describeTarget(target))
	}
	return t
}

// aliasOf returns the name by which the terms of a statement know its target.
func (b *binder) aliasOf(target *source) alias {
	name := target.name[strings.LastIndex(target.name, ".")+1:]
	if target.url != nil {
		name, _, _ = strings.Cut(path.Base(b.urlOf(target)), ".")
	}
	return alias{place: target.place, name: cmp.Or(target.alias.name, name)}
}

// positionsIn finds some columns in a target. A token without a text stands for the one at its own position.
func positionsIn(t *change.Target, columns []token, at place) (positions []int) {
	names := t.Schema().Names()
	if len(columns) > len(names) {
		at.fail("there are %d values, but the table has %d columns", len(columns), len(names))
	}
	for position, column := range columns {
		if column.text != "" {
			position = column.check(table.FindField(column.text, names))
		}
		if slices.Contains(positions, position) {
			column.fail("the column %q is given twice", names[position])
		}
		positions = append(positions, position)
	}
	return positions
}

// assigned is PostgreSQL's cast of a value that goes into a column: a number or a time is rounded to fit, and a text is
// read in the session's zone. Any other value stays, and must fit exactly.
func (b *binder) assigned(t *change.Target, value *expr.Expr, position int, at place) *expr.Expr {
	from, to := value.Type, t.Schema()[position].Type
	scale := to.AsNumeric().Scale
	isExact := to.Kind == table.Int || to.Kind == table.Numeric && !to.Trimmed
	switch {
	case !t.DeclaresType(position):
	case isExact && from.Kind == table.Numeric && from.Scale > scale:
		return at.check(expr.Call("round", value, expr.Constant(int64(scale))))
	case isExact && from.Kind == table.Float, to.Kind == table.Float && from.Kind.IsNumber() && from.Kind != table.Int:
		return at.check(expr.Cast(value, to))
	case to.Kind.IsMoment() && (from.Kind.IsMoment() || from.Kind == table.Text):
		cast := at.check(expr.Cast(value, to.InZone(expr.ZoneOf(b.now))))
		// A database's own column most often fits as it is, and rounding it would bring the rows to the driver.
		if places, areFewer := t.PlacesOfSeconds(position); areFewer && !b.IsRemote(value) {
			return at.check(expr.RoundSeconds(cast, int64(places)))
		}
		return cast
	}
	return value
}

// assign binds the values of some columns.
func (s *scope) assign(t *change.Target, set []assignment, clause string) (bound change.Assignments) {
	s.clause = clause
	var columns []token
	for _, a := range set {
		columns = append(columns, a.column)
	}
	bound.Columns = positionsIn(t, columns, set[0].value.place)
	for i, a := range set {
		if a.value.kind == nameTerm && strings.EqualFold(a.value.text, "default") && !s.knows(a.value) {
			a.value.refuse("DEFAULT")
		}
		value := s.assigned(t, s.value(a.value), bound.Columns[i], a.value.place)
		bound.Values = append(bound.Values, a.value.check(t.Assigned(value, bound.Columns[i])))
	}
	return bound
}

// within returns the names of a scope for the rows of one clause of a merge.
func (s *scope) within(row change.Row) *scope {
	renewed := &scope{binder: s.binder, node: row.Node, columns: slices.Clone(s.columns)}
	renewed.substitute(row.Renamed)
	return renewed
}

// plainParts binds those parts of a condition that have no subquery.
func (s *scope) plainParts(condition *term, clause string) *expr.Expr {
	if condition == nil {
		return expr.True
	}
	apart := &scope{binder: s.binder, node: s.node, columns: s.columns, clause: clause}
	var parts []*expr.Expr
	for _, part := range conjunctsOf(condition) {
		if !hasSubquery(part, map[*term]bool{}) {
			parts = append(parts, apart.condition(part))
		}
	}
	return expr.And(parts...)
}
