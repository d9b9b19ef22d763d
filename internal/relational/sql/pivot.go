package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/rel"
)

// pivot is a GROUP BY, whose aggregates each have a FILTER for one value of each axis:
//
//	PIVOT (sum(x) FOR k IN (1, 2))     is     SELECT g, sum(x) FILTER (WHERE k = 1) AS "1", … GROUP BY g
func (b *binder) pivot(src *source, s *scope) rel.Table {
	sel := &selection{}
	keys := src.pivot.keys
	if keys == nil {
		keys = s.unusedBy(src)
	}
	for _, key := range keys {
		sel.items = append(sel.items, item{term: key})
	}
	if keys != nil {
		sel.groups = [][]*term{keys}
	}
	for _, cell := range b.cells(src) {
		for _, aggregate := range src.pivot.aggregates {
			name := cell.alias
			if aggregate.alias != "" || len(src.pivot.aggregates) > 1 {
				name += "_" + cmp.Or(aggregate.alias, aggregate.written)
			}
			filtered := s.filtered(aggregate.term, cell.term)
			if filtered == aggregate.term {
				aggregate.fail("PIVOT needs an aggregate here, such as sum(amount)")
			}
			sel.items = append(sel.items, item{term: filtered, alias: name})
		}
	}
	var t rel.Table
	s.bindAdopting(func() { t = b.selectList(s, &query{place: src.place, selection: sel}) })
	return t
}

// unusedBy names the columns that neither an aggregate nor an axis of a pivot uses.
func (s *scope) unusedBy(src *source) (unused []*term) {
	var terms []*term
	for _, aggregate := range src.pivot.aggregates {
		terms = append(terms, aggregate.term)
	}
	for _, axis := range src.pivot.axes {
		terms = append(terms, axis.term)
	}
	names, _ := namesIn(&term{args: terms})
	for _, c := range s.visible("") {
		if !slices.ContainsFunc(names, func(name *term) bool { return s.lookUp(name) == c.Expr }) {
			unused = append(unused, &term{place: src.place, kind: nameTerm, text: c.Name, qualifier: c.table})
		}
	}
	return unused
}

// cells returns the condition and the name of each way to take one value of each axis.
func (b *binder) cells(src *source) (cells []item) {
	const mostCells = 10_000
	for _, axis := range src.pivot.axes {
		var own []item
		for _, value := range axis.values {
			own = append(own, b.cell(axis.term, value))
		}
		if cells == nil {
			cells = own
			continue
		}
		if len(cells)*len(own) > mostCells {
			src.fail("this PIVOT has more than %d columns, which is the limit", mostCells)
		}
		var product []item
		for _, cell := range cells {
			for _, next := range own {
				both := operator(src.place, "and", cell.term, next.term)
				product = append(product, item{term: both, alias: cell.alias + "_" + next.alias})
			}
		}
		cells = product
	}
	return cells
}

// cell takes a bare name among the values for a text.
func (b *binder) cell(axis *term, value item) item {
	if value.kind == nameTerm && value.qualifier == "" {
		value.term = newTerm(value.place, stringTerm, value.text)
	}
	name := value.alias
	if name == "" {
		asText := value.check(expr.Cast(b.constantExpr(value.term), table.Of(table.Text)))
		text, isText := value.check(expr.Evaluate(asText)).Value.(string)
		name = text
		if !isText {
			name = "NULL"
		}
	}
	return item{term: operator(value.place, expr.OpSame, axis, value.term), alias: name}
}

// filtered returns a term whose aggregates also have a condition, or t itself if it has none.
func (s *scope) filtered(t, condition *term) *term {
	s.terms++
	s.checkSize(t.place)
	changed := *t
	if s.aggregateOf(t) != nil {
		changed.filter = condition
		if t.filter != nil {
			changed.filter = operator(t.place, "and", condition, t.filter)
		}
		return &changed
	}
	changed.args = make([]*term, len(t.args))
	for i, arg := range t.args {
		changed.args[i] = s.filtered(arg, condition)
	}
	if slices.Equal(changed.args, t.args) {
		return t
	}
	return &changed
}

// unpivot gives each row once for each entry, as a lateral VALUES would. So it reads its input only once.
func (b *binder) unpivot(src *source, s *scope) rel.Table {
	u := src.unpivot
	var rows [][]*expr.Expr
	var used []*expr.Expr
	for _, entry := range u.entries {
		if len(entry.columns) != len(u.values) {
			entry.columns[0].fail("this has %d columns, but UNPIVOT names %d", len(entry.columns), len(u.values))
		}
		values := s.valuesOf(entry.columns)
		label := cmp.Or(entry.label, strings.Join(rel.SchemaOf(values).Names(), "_"))
		rows = append(rows, append([]*expr.Expr{expr.Constant(label)}, values...))
		used = append(used, values...)
	}
	unifyColumns(rows, func(row int) place { return u.entries[row].columns[0].place })
	made := b.rowsOf(s.node, rows, src.place)
	kept := slices.DeleteFunc(s.table().Columns, func(c *expr.Expr) bool { return slices.Contains(used, c) })
	t := rel.Table{Node: made.Node, Columns: append(kept, rel.Named(made.Columns[0], u.label))}
	for i, c := range made.Columns[1:] {
		t.Columns = append(t.Columns, rel.Named(c, u.values[i].text))
		if !u.keepsNulls {
			t.Node = b.Filter(t.Node, expr.Not(expr.IsNull(c)))
		}
	}
	return t
}
