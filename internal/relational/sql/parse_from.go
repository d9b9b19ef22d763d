package sql

import (
	"slices"
	"strings"
)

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

func (p *parser) joins(tables *int) *source { return p.joinsAfter(p.source(tables), tables) }

func (p *parser) atJoin() bool {
	return p.at("join", "inner", "left", "right", "full", "cross", "natural") || p.atAsOf()
}

// joinsAfter reads the joins that follow a source. As parentheses do, each ON closes the nearest JOIN that is open.
func (p *parser) joinsAfter(s *source, tables *int) *source {
	for p.atJoin() {
		s = &source{place: p.peek().place, join: "inner", left: s, bareNames: p.bareNames}
		s.asOf = p.accept("asof")
		s.natural = p.accept("natural")
		kind := p.acceptAny("cross", "inner", "left", "right", "full")
		if kind == "left" || kind == "right" || kind == "full" {
			s.join = kind
			p.accept("outer")
		}
		p.expect("join")
		s.right = p.source(tables)
		if kind != "cross" && !s.natural {
			s.right = p.joinsAfter(s.right, tables)
			p.joinCondition(s)
		}
		s = p.reshapings(s)
	}
	return s
}

func (p *parser) joinCondition(join *source) {
	if p.accept("using") {
		join.using = p.enclosedList(p.name)
		return
	}
	p.expect("on")
	join.on = p.term()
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
	case p.atStreamCall():
		s.stream = p.streamCall(tables)
	case p.accept("rows", "from"):
		s.calls = p.enclosedList(p.tableCall)
	case p.ahead(1).key == "(" && !p.atFileFunction():
		s.calls = []*term{p.tableCall()}
	case p.ahead(1).key == "(":
		s.function = strings.ToLower(p.name().text)
		p.enclosed(func() *source { return p.fileArguments(s) })
	default:
		p.tableName(s)
		p.tableNames = append(p.tableNames, s.name)
	}
	s.ordinality = s.calls != nil && p.accept("with", "ordinality")
	p.sourceAlias(s)
	if p.accept("tablesample") {
		s.sample = p.sample()
	}
	return p.reshapings(s)
}

func (p *parser) sourceAlias(s *source) {
	hasAs := p.accept("as")
	if hasAs || p.atName() && !p.at("pivot", "unpivot") && !p.atAsOf() {
		s.alias = p.alias()
	}
}

// tableName reads names with dots between them, or shop.query('…').
func (p *parser) tableName(s *source) {
	s.name = p.name().text
	if p.accept(".", "query", "(") {
		s.native = p.term()
		p.expect(")")
		return
	}
	for p.accept(".") {
		s.name += "." + p.label().text
	}
}

func (p *parser) tableCall() *term {
	name := p.name()
	p.expect("(")
	defer p.enter()()
	call := newTerm(name.place, callTerm, strings.ToLower(name.text))
	if !p.at(")") {
		call.args = p.list(p.term)
	}
	p.expect(")")
	return call
}

// atFileFunction tells csv('a.txt') from unnest($1).
func (p *parser) atFileFunction() bool {
	return isURL(p.ahead(2)) && !isBuiltInSet(p.peek().key) && !p.at("range")
}

// sample reads what follows TABLESAMPLE. Both methods draw single rows, which SYSTEM is free to do.
func (p *parser) sample() *sample {
	if p.acceptAny("bernoulli", "system") == "" {
		p.unexpected("BERNOULLI or SYSTEM")
	}
	s := &sample{percent: p.enclosed(p.term)}
	if p.accept("repeatable") {
		s.seed = p.enclosed(p.term)
	}
	return s
}

// atURL reports whether the name of a file may come next.
func (p *parser) atURL() bool { return isURL(p.peek()) }

func isURL(t token) bool { return t.kind == stringToken || t.kind == parameterToken }

func (p *parser) fileArguments(s *source) *source {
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
