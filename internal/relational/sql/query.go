package sql

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A binder turns the syntax of one call into a plan.
type binder struct {
	// following is set within whole(…) and cursor(…).
	following following
	*rel.Builder
	parameters []*expr.Expr
	now        time.Time
	// tables lists the inputs, and then the WITH queries that are in scope.
	tables []namedTable
	inputs []string
	// openViews has those of the views that are being bound.
	views     Views
	openViews []string
	files     map[string]*rel.Shared
	// client is set for the statement of a SQL client.
	client *Client
	// termTypes serves a client whose parameters are inferred.
	termTypes map[*term]table.Type
	// keyed has the uses of tables that may have a primary key.
	keyed []keyedTable
	// rows has the fields of each struct that stands for a table's whole row.
	rows map[*expr.Expr][]*expr.Expr
	// These measure the work, since what a query repeats can multiply.
	firstNode, terms, constantBytes int
	depth                           int
}

// descend bounds the stack. The parser bounds only one text, and views may be within each other.
// It is for `defer b.descend(at)()`.
func (b *binder) descend(at place) (ascend func()) {
	const deepest = 20_000
	if b.depth >= deepest {
		at.fail("with its views, the query is nested more than %d deep, which is the limit", deepest)
	}
	b.depth++
	return func() { b.depth-- }
}

func (b *binder) checkSize(at place) {
	const mostNodes, mostTerms = 10_000, 1_000_000
	if b.Nodes()-b.firstNode > mostNodes || b.terms > mostTerms {
		at.fail("the query is past the limit of %d operators and %d terms", mostNodes, mostTerms)
	}
}

// query binds a whole query. outer has the names of the query around it, or is nil.
func (b *binder) query(q *query, outer *scope) rel.Table {
	defer b.descend(q.place)()
	// Its WITH queries go out of scope with it.
	known := len(b.tables)
	defer func() { b.tables = b.tables[:known] }()
	b.with(q, outer)
	switch {
	case q.selection != nil && q.selection.from != nil:
		return b.selectFrom(b.from(q.selection.from, outer, outer), q)
	case q.selection != nil:
		for _, it := range q.selection.items {
			if it.kind == starTerm && it.qualifier == "" {
				it.fail("* stands for no columns here")
			}
		}
		return b.selectFrom(b.scopeOf(b.OneRow(), alias{}, outer), q)
	case q.rows != nil:
		return b.ordered(b.values(q.rows, outer), q, outer)
	}
	return b.ordered(b.combine(q, b.operands(q.operands, outer)), q, outer)
}

// ordered binds any ORDER BY and LIMIT of a query that is no SELECT, as those of a SELECT * from its table.
func (b *binder) ordered(t rel.Table, q *query, outer *scope) rel.Table {
	ordered := *q
	ordered.selection = everything(q.place)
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

// values computes rows of constants at once. Any others are the elements of a list for each column.
func (b *binder) values(written [][]*term, outer *scope) rel.Table {
	s := &scope{binder: b, node: b.OneRow().Node, outer: outer, clause: "VALUES"}
	rows := make([][]*expr.Expr, len(written))
	areConstants := true
	for row, terms := range written {
		for _, t := range terms {
			e := s.bind(t)
			if e.IsVolatile() || e.CallsExternal() || e.Any((*expr.Expr).IsColumn) {
				areConstants = false
			} else {
				e = b.evaluate(e, t.place)
			}
			rows[row] = append(rows[row], e)
		}
	}
	unifyColumns(rows, func(row int) place { return written[row][0].place })
	if !areConstants {
		return b.rowsOf(s.node, rows, written[0][0].place)
	}
	for row := range rows {
		for i, e := range rows[row] {
			rows[row][i] = written[row][i].check(expr.Evaluate(e))
		}
	}
	return b.Values(rows)
}

// rowsOf gives each row of a node once for each of some rows of expressions, whose types agree.
func (b *binder) rowsOf(n rel.Node, rows [][]*expr.Expr, at place) rel.Table {
	var lists []columnar.Set
	var columns []*expr.Expr
	for i := range rows[0] {
		items := make([]*expr.Expr, len(rows))
		for row := range rows {
			items[row] = rows[row][i]
		}
		list := columnar.Set{at.check(expr.ListOf(items...))}
		lists = append(lists, list)
		columns = append(columns, b.NewColumn(fmt.Sprint("column", i+1), list.Type()))
	}
	return rel.Table{Node: b.Unnest(n, lists, columns).Node, Columns: columns}
}

func (b *binder) operands(queries []*query, outer *scope) (tables []rel.Table) {
	for _, operand := range queries {
		tables = append(tables, b.query(operand, outer))
	}
	return tables
}

// combine applies a query's set operation to the tables of its operands.
func (b *binder) combine(q *query, tables []rel.Table) rel.Table {
	if len(tables) == 1 {
		return tables[0]
	}
	columns := make([][]*expr.Expr, len(tables))
	for i, t := range tables {
		columns[i] = slices.Clone(t.Columns)
	}
	var aligned []string
	if q.byName {
		aligned = alignByName(columns, q.operands)
	} else {
		typeQuotedItems(columns, q.operands)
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

// typeQuotedItems gives a quoted constant in an operand's select list the type of the other operands' column, as in
// SELECT day FROM t UNION SELECT '2026-01-31'. One that cannot be read as that type stays text.
func typeQuotedItems(columns [][]*expr.Expr, operands []*query) {
	for i, own := range columns {
		sel := operands[i].selection
		// A star moves the items from their places, and a grouping set may make a constant NULL.
		isStar := func(it item) bool { return it.kind == starTerm }
		if sel == nil || len(sel.groups) > 1 || slices.ContainsFunc(sel.items, isStar) {
			continue
		}
		for position, it := range sel.items {
			hasType := func(other []*expr.Expr) bool {
				return position < len(other) && !isPlainTextOrNull(other[position].Type)
			}
			typed := slices.IndexFunc(columns, hasType)
			if it.kind != stringTerm || typed < 0 {
				continue
			}
			unified, _, err := expr.Unify(expr.Literal(it.text), columns[typed][position])
			if err == nil {
				own[position] = unified[0]
			}
		}
	}
}

func isPlainTextOrNull(t table.Type) bool {
	return t.Kind == table.Null || t.Kind == table.Text && t.Enum == nil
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
	return b.evaluate(noColumns.bind(t), t.place)
}

func (b *binder) evaluate(e *expr.Expr, at place) *expr.Expr {
	e = at.check(expr.Evaluate(e))
	text, _ := e.Value.(string)
	b.constantBytes += len(text)
	if b.constantBytes > table.MaxRowBytes/2 {
		at.fail("the constants of the query are past the limit of 512 MiB")
	}
	return e
}

func (b *binder) constant(t *term) any { return b.constantExpr(t).Value }
