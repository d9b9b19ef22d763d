package sql

import (
	"cmp"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A binder turns the syntax of one call into a plan.
type binder struct {
	*rel.Builder
	parameters []*expr.Expr
	now        time.Time
	// tables lists the views, and then the WITH queries that are in scope.
	tables []namedTable
	files  map[string]*rel.Shared
	// These measure the work, since what a query repeats can multiply.
	firstNode, terms, constantBytes int
}

type namedTable struct {
	name string
	*rel.Shared
}

func (b *binder) checkSize(at place) {
	const mostNodes, mostTerms = 10_000, 1_000_000
	if b.Nodes()-b.firstNode > mostNodes || b.terms > mostTerms {
		at.fail("the query is past the limit of %d operators and %d terms", mostNodes, mostTerms)
	}
}

// query binds a whole query. outer has the names of the query around it, or is nil.
func (b *binder) query(q *query, outer *scope) rel.Table {
	// Its WITH queries go out of scope with it.
	known := len(b.tables)
	defer func() { b.tables = b.tables[:known] }()
	for _, named := range q.with {
		shared := b.Share(renamed(b.query(named.query, outer), named.alias))
		b.tables = append(b.tables, namedTable{named.name, shared})
	}
	var t rel.Table
	switch {
	case q.selection != nil && q.selection.from != nil:
		return b.selectFrom(b.from(q.selection.from, outer, nil), q)
	case q.selection != nil:
		oneEmptyRow := b.Values([][]*expr.Expr{nil})
		return b.selectFrom(b.scopeOf(oneEmptyRow, alias{}, outer), q)
	case q.rows != nil:
		t = b.values(q.rows)
	case q.operation == "":
		t = b.query(q.operands[0], outer)
	default:
		t = b.setOperation(q, outer)
	}
	// Any ORDER BY and LIMIT are bound as those of a SELECT * from it.
	ordered := *q
	ordered.selection = &selection{items: []item{{term: &term{place: q.place, kind: starTerm}}}}
	return b.selectFrom(b.scopeOf(t, alias{}, outer), &ordered)
}

// unifyColumns gives each column of some rows one type.
func unifyColumns(rows [][]*expr.Expr, placeOf func(row int) place) {
	for row := range rows {
		if len(rows[row]) != len(rows[0]) {
			placeOf(row).fail("this has %d columns, but the first has %d", len(rows[row]), len(rows[0]))
		}
	}
	for i := range rows[0] {
		values := make([]*expr.Expr, len(rows))
		for row := range rows {
			values[row] = rows[row][i]
		}
		values, _, err := expr.Unify(values...)
		if err != nil {
			placeOf(len(rows)-1).fail("in column %d: %w", i+1, err)
		}
		for row := range rows {
			rows[row][i] = values[row]
		}
	}
}

func (b *binder) values(written [][]*term) rel.Table {
	rows := make([][]*expr.Expr, len(written))
	for row, terms := range written {
		for _, t := range terms {
			rows[row] = append(rows[row], b.constantExpr(t))
		}
	}
	unifyColumns(rows, func(row int) place { return written[row][0].place })
	for row := range rows {
		for i, e := range rows[row] {
			rows[row][i] = written[row][i].check(expr.Evaluate(e))
		}
	}
	return b.Values(rows)
}

func (b *binder) setOperation(q *query, outer *scope) rel.Table {
	tables := make([]rel.Table, len(q.operands))
	columns := make([][]*expr.Expr, len(q.operands))
	for i, operand := range q.operands {
		tables[i] = b.query(operand, outer)
		columns[i] = slices.Clone(tables[i].Columns)
	}
	var aligned []string
	if q.byName {
		aligned = alignByName(columns, q.operands)
	}
	unifyColumns(columns, func(i int) place { return q.operands[i].place })
	for i, t := range tables {
		names := aligned
		if !q.byName {
			names = t.Schema().Names()
		}
		tables[i] = b.Compute(t.Node, columns[i], names)
	}
	b.checkSize(q.place)
	if q.operation != "union" {
		return b.Overlap(tables[0], tables[1], q.operation == "intersect", q.all)
	}
	if q.all {
		return b.Union(tables...)
	}
	return b.Distinct(b.Union(tables...))
}

// alignByName gives each operand a column for every name that any has, which is NULL where it lacks that.
func alignByName(columns [][]*expr.Expr, operands []*query) (names []string) {
	for i, own := range columns {
		aligned := make([]*expr.Expr, len(names))
		for _, c := range own {
			found := table.Match(c.Name, names)
			switch {
			case len(found) == 0:
				names = append(names, c.Name)
				aligned = append(aligned, c)
			case aligned[found[0]] != nil:
				operands[i].fail("UNION BY NAME cannot tell the two columns %q apart", c.Name)
			default:
				aligned[found[0]] = c
			}
		}
		columns[i] = aligned
	}
	for i, own := range columns {
		columns[i] = append(own, make([]*expr.Expr, len(names)-len(own))...)
		for position, c := range columns[i] {
			columns[i][position] = cmp.Or(c, expr.Constant(nil))
		}
	}
	return names
}

const constantClause = "a constant"

// constantExpr binds a term that can use no column.
func (b *binder) constantExpr(t *term) *expr.Expr {
	noColumns := &scope{binder: b, clause: constantClause}
	e := t.check(expr.Evaluate(noColumns.bind(t)))
	text, _ := e.Value.(string)
	b.constantBytes += len(text)
	if b.constantBytes > table.MaxRowBytes/2 {
		t.fail("the constants of the query are past the limit of 512 MiB")
	}
	return e
}

func (b *binder) constant(t *term) any { return b.constantExpr(t).Value }
