package sql

import (
	"slices"
	"strings"
)

func (p *parser) statement() *query {
	if p.at(otherStatements...) {
		p.peek().fail("%s is not supported; a query is a SELECT", strings.ToUpper(p.peek().text))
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

func (p *parser) query() *query {
	var with []namedQuery
	if p.accept("with") {
		if p.at("recursive") {
			p.peek().refuse("WITH RECURSIVE")
		}
		with = p.list(p.namedQuery)
	}
	// INTERSECT binds more tightly than the other two.
	intersection := func() *query { return p.operations([]string{"intersect"}, p.operand) }
	q := p.operations([]string{"union", "except"}, intersection)
	q.with = with
	if p.accept("order", "by") {
		q.order = p.list(p.ordering)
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
			q.limit = p.fetch()
		default:
			return
		}
	}
}

// fetch reads FETCH FIRST [n] ROWS ONLY, and returns the count.
func (p *parser) fetch() *term {
	p.expect("fetch")
	p.acceptAny("first", "next")
	count := &term{kind: numberTerm, text: "1"}
	if !p.at("row", "rows") {
		count = p.term()
	}
	p.acceptAny("row", "rows")
	if p.at("with") {
		p.peek().refuse("WITH TIES")
	}
	p.expect("only")
	return count
}

func (p *parser) namedQuery() namedQuery {
	named := namedQuery{alias: p.alias()}
	p.expect("as")
	if !p.accept("materialized") {
		p.accept("not", "materialized")
	}
	named.query = p.enclosed(p.statement)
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
	default:
		q.selection = p.selection()
	}
	return q
}

// selection reads a SELECT. As in DuckDB its FROM may come first, and then needs no select list.
func (p *parser) selection() *selection {
	s := &selection{}
	if p.at("from") {
		s.items = []item{{term: &term{place: p.take().place, kind: starTerm}}}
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

func (p *parser) ordering() ordering {
	o := ordering{term: p.term()}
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

// from reads a list of sources, in which a comma is a cross join that binds more loosely than JOIN.
func (p *parser) from() *source {
	tables := 0
	s := p.joins(&tables)
	for p.at(",") {
		comma := p.take()
		s = &source{place: comma.place, join: "inner", left: s, right: p.joins(&tables)}
	}
	return s
}

func (p *parser) joins(tables *int) *source {
	s := p.source(tables)
	for p.at("join", "inner", "left", "right", "full", "cross", "natural") || p.atAsOf() {
		s = &source{place: p.peek().place, join: "inner", left: s}
		s.asOf = p.accept("asof")
		s.natural = p.accept("natural")
		kind := p.acceptAny("cross", "inner", "left", "right", "full")
		if kind == "left" || kind == "right" || kind == "full" {
			s.join = kind
			p.accept("outer")
		}
		p.expect("join")
		s.right = p.source(tables)
		switch {
		case kind == "cross" || s.natural:
		case p.accept("using"):
			s.using = p.enclosedList(p.name)
		default:
			p.expect("on")
			s.on = p.term()
		}
	}
	return s
}

func (p *parser) atAsOf() bool {
	return p.at("asof") && slices.Contains([]string{"join", "inner", "left", "right", "full"}, p.ahead(1).key)
}

func (p *parser) source(tables *int) *source {
	s := &source{place: p.peek().place}
	s.lateral = p.accept("lateral")
	*tables++
	if *tables > maxJoined {
		s.fail("more than %d tables are joined, which is the limit", maxJoined)
	}
	switch {
	case p.atEnclosedQuery():
		s.query = p.enclosed(p.query)
	case p.at("("):
		*tables-- // it is the tables within that count
		s = p.enclosed(func() *source { return p.joins(tables) })
	case p.atURL():
		s.url = p.primary()
	default:
		s.name = p.name().text
		if p.at("(") {
			s.function = strings.ToLower(s.name)
			s.name = ""
			p.enclosed(func() *source { return p.fileArguments(s) })
		}
		for s.name != "" && p.at(".") {
			p.take()
			s.name += "." + p.label().text
		}
	}
	hasAs := p.accept("as")
	if hasAs || p.atName() && !p.at("pivot", "unpivot") && !p.atAsOf() {
		s.alias = p.alias()
	}
	return s
}

// atURL reports whether the name of a file may come next.
func (p *parser) atURL() bool { return p.peek().kind == stringToken || p.peek().kind == parameterToken }

func (p *parser) fileArguments(s *source) *source {
	if !p.atURL() {
		s.refuse("the table function " + s.function)
	}
	s.url = p.primary()
	s.options = map[string]*term{}
	for p.accept(",") {
		name := p.label()
		if !p.accept("=") {
			p.expect("=>")
		}
		s.options[strings.ToLower(name.text)] = p.term()
	}
	return s
}
