package sql

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A namedTable is a view or a WITH query.
type namedTable struct {
	name string
	// use returns its rows, for a place that names it.
	use func(at place) rel.Table
}

func (b *binder) namedTable(name string, shared *rel.Shared) namedTable {
	return namedTable{name, func(place) rel.Table { return b.use(shared) }}
}

// with brings the WITH queries of a query into scope.
func (b *binder) with(q *query, outer *scope) {
	if !q.recursive {
		for _, named := range q.with {
			shared := b.Share(renamed(b.query(named.query, outer), named.alias))
			b.tables = append(b.tables, b.namedTable(named.name, shared))
		}
		return
	}
	// With RECURSIVE each may name the later ones too, so each is bound when it is first needed.
	var all []*recursiveTable
	for _, named := range q.with {
		t := &recursiveTable{binder: b, namedQuery: named, outer: outer}
		all = append(all, t)
		b.tables = append(b.tables, namedTable{named.name, t.use})
	}
	for _, t := range all {
		t.visible = slices.Clip(slices.Clone(b.tables))
	}
	for _, t := range all {
		t.bind(t.place)
	}
}

// A recursiveTable is a query of a WITH RECURSIVE, which may or may not name itself.
type recursiveTable struct {
	*binder
	namedQuery
	outer   *scope
	visible []namedTable

	isBegun bool
	// namedAt is where its step names it. That may be bound several times.
	namedAt place
	shared  *rel.Shared
}

func (t *recursiveTable) use(at place) rel.Table {
	t.bind(at)
	return t.Use(t.shared)
}

func (t *recursiveTable) bind(at place) {
	if t.shared != nil {
		return
	}
	if t.isBegun {
		at.fail("%q can name itself only in the last part of a UNION, and not through another WITH query", t.name)
	}
	t.isBegun = true
	before := t.tables
	defer func() { t.tables = before }()
	t.tables = t.visible
	q := t.namedQuery.query
	for q.operation == "" && q.operands != nil && q.with == nil && !q.hasOrderOrLimit() {
		q = q.operands[0]
	}
	if q.operation == "union" && !q.byName {
		t.shared = t.Share(renamed(t.union(q), t.alias))
	} else {
		t.shared = t.Share(renamed(t.binder.query(q, t.outer), t.alias))
	}
}

func (q *query) hasOrderOrLimit() bool { return q.order != nil || q.limit != nil || q.offset != nil }

// union binds a UNION whose last operand, the step, may read the rows of the turn before.
//
// A column must have one type in all turns. That is the type of the first rows, unless the step gives a wider one,
// as n + 1 does for an integer of 32 bits. Then the step is bound again, since it will now read that.
func (t *recursiveTable) union(q *query) rel.Table {
	const mostWidenings = 4
	t.with(q, t.outer)
	last := len(q.operands) - 1
	earlier := t.operands(q.operands[:last], t.outer)
	first := renamed(t.combine(q, slices.Clone(earlier)), t.alias)
	working := &rel.WorkingTable{Name: t.name}
	r := rel.RecursiveQuery{Builder: t.Builder, Working: working, First: first, Distinct: !q.all}
	for widenings := 0; ; widenings++ {
		step, recurs := t.step(q.operands[last], r)
		if !recurs {
			return t.ordered(t.combine(q, append(earlier, step)), q, t.outer)
		}
		if q.hasOrderOrLimit() {
			q.refuse("ORDER BY or LIMIT on the whole of a recursive query")
		}
		held, wanted := r.First.Schema(), widened(r.First, step, widenings > 0, q.operands[last].place)
		if held.Equal(wanted) || widenings == mostWidenings {
			return r.With(t.castTo(step, held, q.place))
		}
		r.First = t.castTo(first, wanted, q.place)
	}
}

// step reports whether it reads the working table.
func (t *recursiveTable) step(q *query, r rel.RecursiveQuery) (_ rel.Table, recurs bool) {
	known := t.tables
	defer func() { t.tables = known }()
	t.tables = append(slices.Clip(known), namedTable{t.name, func(at place) rel.Table {
		// Each turn has only the latest rows, so two uses would miss the pairs of an old row and a new one.
		if recurs && at != t.namedAt {
			at.fail("the recursive query %q can name itself only once", t.name)
		}
		recurs, t.namedAt = true, at
		return r.Latest()
	}})
	step := t.binder.query(q, t.outer)
	return step, recurs
}

// widened returns the columns of a working table that also hold those of its step.
// again says that it has been widened before, so that a decimal which is still too narrow grows with each turn.
func widened(working, step rel.Table, again bool, at place) table.Schema {
	columns := [][]*expr.Expr{slices.Clone(working.Columns), slices.Clone(step.Columns)}
	unifyColumns(columns, func(int) place { return at })
	schema := working.Schema()
	for i, c := range schema {
		wanted := columns[0][i].Type
		if again && wanted.Kind == table.Numeric && c.Type.Kind == table.Numeric && !wanted.Equal(c.Type) {
			wanted = lastingDecimal(c.Type, wanted)
		}
		schema[i].Type = wanted
	}
	return schema
}

// lastingDecimal is for a decimal that would get more digits in each turn. It gets all that there are at once.
// One that would also get more places, as by x * 1.05, is rounded like a quotient.
func lastingDecimal(held, wanted table.Type) table.Type {
	const places = 18
	switch {
	case held.Rounded && held.Precision == table.MaxPrecision:
		return held
	case wanted.Scale > held.Scale:
		wanted.Scale = max(held.Scale, places)
		wanted.Trimmed, wanted.Rounded = true, true
	}
	wanted.Precision = table.MaxPrecision
	return wanted
}

func (b *binder) castTo(t rel.Table, schema table.Schema, at place) rel.Table {
	values := make([]*expr.Expr, len(schema))
	for i, c := range schema {
		values[i] = at.check(expr.Cast(t.Columns[i], c.Type))
	}
	return b.Compute(t.Node, values, schema.Names())
}
