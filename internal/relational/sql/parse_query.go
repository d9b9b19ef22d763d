package sql

import (
	"slices"
	"strings"
)

func (p *parser) statement() *query {
	if p.at(otherStatements...) {
		const text = "%s is not supported here; a query is a SELECT, and other statements are for Exec"
		p.peek().fail(text, strings.ToUpper(p.peek().text))
	}
	return p.query()
}

// atQuery reports whether a query starts here, and not after some parentheses.
func (p *parser) atQuery(ahead int) bool {
	switch p.ahead(ahead).key {
	case "select", "with", "from":
		return true
	case "values":
		return p.ahead(ahead+1).key == "("
	case "pivot", "unpivot":
		return p.isReshapingStatement(ahead)
	case "summarize":
		return p.isSummary(ahead)
	}
	return false
}

// afterQuery has what may follow a query in parentheses, within a larger query.
var afterQuery = []string{")", "union", "intersect", "except", "order", "limit", "offset"}

// atEnclosedQuery tells "((SELECT 1) UNION …)" from "((SELECT 1) + 2)". It finds where each of the leading parentheses
// but the outermost is closed, and looks at what comes next.
func (p *parser) atEnclosedQuery() bool {
	open := 0
	for open <= maxNesting && p.ahead(open).key == "(" {
		open++
	}
	if open == 0 || !p.atQuery(open) {
		return false
	}
	depth := open
	for i := open; open > 1 && p.ahead(i).kind != endToken; i++ {
		switch p.ahead(i).key {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth < open {
			open = depth
			if !slices.Contains(afterQuery, p.ahead(i+1).key) {
				return false
			}
		}
	}
	return true
}

func (p *parser) query() *query { return p.queryAfter(p.withClause()) }

// withClause returns a query that has nothing else, and may not have that.
func (p *parser) withClause() *query {
	q := &query{place: p.peek().place}
	if p.accept("with") {
		q.recursive = p.accept("recursive")
		q.with = p.list(p.namedQuery)
	}
	return q
}

func (p *parser) queryAfter(with *query) *query {
	// INTERSECT binds more tightly than the other two.
	intersection := func() *query { return p.operations([]string{"intersect"}, p.operand) }
	q := p.operations([]string{"union", "except"}, intersection)
	q.with, q.recursive = with.with, with.recursive
	if p.accept("order", "by") {
		q.order = p.orderings()
	}
	p.limits(q)
	return q
}

// limits reads OFFSET, and LIMIT or FETCH, in either order.
func (p *parser) limits(q *query) {
	for {
		switch {
		case q.limit == nil && p.at("limit"):
			p.take()
			if !p.accept("all") {
				q.limit = p.term()
			}
		case q.offset == nil && p.at("offset"):
			p.take()
			q.offset = p.term()
			p.acceptAny("row", "rows")
		case q.limit == nil && p.at("fetch") && (p.ahead(1).key == "first" || p.ahead(1).key == "next"):
			p.fetch(q)
		default:
			return
		}
	}
}

// fetch reads FETCH FIRST [n] ROWS, and ONLY or WITH TIES.
func (p *parser) fetch(q *query) {
	start := p.take()
	p.acceptAny("first", "next")
	q.limit = &term{place: start.place, kind: numberTerm, text: "1"}
	if !p.at("row", "rows") {
		q.limit = p.term()
	}
	p.acceptAny("row", "rows")
	q.withTies = p.accept("with", "ties")
	if !q.withTies {
		p.expect("only")
	} else if q.order == nil {
		start.fail("WITH TIES needs an ORDER BY")
	}
}

func (p *parser) namedQuery() namedQuery {
	named := namedQuery{alias: p.alias()}
	p.expect("as")
	if !p.accept("materialized") {
		p.accept("not", "materialized")
	}
	named.query = p.enclosed(p.statement)
	if p.at("search", "cycle") {
		p.peek().fail("%s is not supported; keep the path in a list, as in path || id", strings.ToUpper(p.peek().key))
	}
	return named
}

func (p *parser) alias() alias {
	name := p.name()
	a := alias{place: name.place, name: name.text}
	if p.at("(") {
		a.columns = p.enclosedList(func() string { return p.name().text })
	}
	return a
}

// operations reads a chain of set operations, which group from the left. A run of like UNIONs is one query of many
// operands, so it may be of any length.
func (p *parser) operations(words []string, operand func() *query) *query {
	q := operand()
	chained := 0
	for p.at(words...) {
		word := p.take()
		all := p.acceptAny("distinct", "all") == "all"
		byName := word.key == "union" && p.accept("by", "name")
		if word.key != "union" || q.operation != word.key || q.all != all || q.byName != byName {
			chained++
			if chained > maxNesting {
				word.fail("more than %d set operations follow each other, which is the limit", maxNesting)
			}
			q = &query{place: word.place, operation: word.key, all: all, byName: byName, operands: []*query{q}}
		}
		q.operands = append(q.operands, operand())
	}
	return q
}

func (p *parser) operand() *query {
	q := &query{place: p.peek().place}
	switch {
	case p.at("("):
		q.operands = []*query{p.enclosed(p.query)}
	case p.accept("values"):
		q.rows = p.list(func() []*term { return p.enclosedList(p.term) })
	case p.at("pivot", "unpivot"):
		q.selection = everything(q.place)
		q.selection.from = p.reshapingStatement()
	case p.at("summarize"):
		q.selection = everything(q.place)
		q.selection.from = p.summary()
	default:
		q.selection = p.selection()
	}
	return q
}

// everything is SELECT *.
func everything(at place) *selection {
	return &selection{items: []item{{term: &term{place: at, kind: starTerm}}}}
}

// selection reads a SELECT. As in DuckDB its FROM may come first, and then needs no select list.
func (p *parser) selection() *selection {
	s := &selection{}
	if p.at("from") {
		s = everything(p.take().place)
		s.from = p.from()
	}
	if s.from == nil || p.at("select") {
		p.selectList(s)
	}
	if s.from == nil && p.accept("from") {
		s.from = p.from()
	}
	if p.accept("where") {
		s.where = p.term()
	}
	if p.accept("group", "by") {
		p.groupBy(s)
	}
	if p.accept("having") {
		s.having = p.term()
	}
	if p.accept("window") {
		s.windows = p.list(p.namedWindow)
	}
	if p.accept("qualify") {
		s.qualify = p.term()
	}
	return s
}

func (p *parser) selectList(s *selection) {
	p.expect("select")
	if p.accept("distinct", "on") {
		s.distinctOn = p.enclosedList(p.term)
	} else {
		s.distinct = p.acceptAny("all", "distinct") == "distinct"
	}
	if p.at("top") && p.ahead(1).kind == numberToken {
		p.peek().fail("TOP is not supported; use LIMIT")
	}
	s.items = p.list(p.item)
}

func (p *parser) item() item {
	start := p.peek()
	if p.accept("*") {
		return p.star(&term{place: start.place, kind: starTerm})
	}
	it := item{term: p.term()}
	if it.kind == starTerm && p.at("exclude", "replace") {
		return p.star(it.term)
	}
	it.written = start.source[start.offset:p.ahead(-1).end]
	if p.accept("as") {
		it.alias = p.label().text
	} else if p.atName() {
		it.alias = p.take().text
	}
	return it
}

// star reads what may follow one.
func (p *parser) star(t *term) item {
	it := item{term: t}
	if p.accept("exclude") {
		it.excluded = p.oneOrEnclosed(p.columnName)
	}
	if p.accept("replace") {
		it.replaced = p.oneOrEnclosed(func() item {
			value := p.term()
			p.expect("as")
			return item{term: value, alias: p.label().text}
		})
	}
	return it
}

func (p *parser) oneOrEnclosed[T any](one func() T) []T {
	if p.at("(") {
		return p.enclosedList(one)
	}
	return []T{one()}
}

// orderings reads the keys of a query's ORDER BY. ALL is one key that is a star.
func (p *parser) orderings() []ordering {
	if p.at("all") {
		return []ordering{p.orderingBy(&term{place: p.take().place, kind: starTerm})}
	}
	return p.list(p.ordering)
}

func (p *parser) ordering() ordering { return p.orderingBy(p.term()) }

func (p *parser) orderingBy(key *term) ordering {
	o := ordering{term: key}
	o.direction.Descending = p.acceptAny("asc", "desc") == "desc"
	switch {
	case p.accept("nulls", "first"):
		o.direction.NullsFirst = true
	case p.accept("nulls", "last"):
		o.direction.NullsFirst = false
	default:
		o.direction.NullsFirst = o.direction.Descending // NULL sorts as the greatest value
	}
	return o
}
