package sql

import (
	"github.com/dalang/dalang/internal/data/table"
)

func (p *parser) call() *term {
	name := p.take()
	t := p.enclosed(func() *term { return p.nullTreatment(p.arguments(name)) })
	p.nullTreatment(t)
	if p.accept("filter", "(") {
		defer p.enter()()
		p.expect("where")
		t.filter = p.term()
		p.expect(")")
	}
	if p.at("within") && p.ahead(1).key == "group" {
		p.unexpected("")
	}
	if p.accept("over") {
		t.over = p.over()
	}
	if t.kind != callTerm && (t.over != nil || t.filter != nil || t.nulls != "") {
		name.fail("%s takes no FILTER, OVER or IGNORE NULLS", name.text)
	}
	return t
}

// nullTreatment reads any IGNORE NULLS of a call. The standard has that after the parenthesis, and DuckDB before.
func (p *parser) nullTreatment(call *term) *term {
	if p.at("ignore", "respect") && p.ahead(1).key == "nulls" {
		call.nulls = p.take().key
		p.take()
	}
	return call
}

// arguments reads those of a call. A few functions have a syntax of their own for them.
func (p *parser) arguments(name token) *term {
	call := func(function string, args ...*term) *term { return newTerm(name.place, callTerm, function, args...) }
	switch {
	case name.key == "count" && p.at("*"):
		p.take()
		return call(name.key)
	case p.at(")") && name.key != "count":
		return call(name.key)
	case name.key == "extract" && p.ahead(1).key == "from":
		field := p.take()
		p.expect("from")
		return call(name.key, newTerm(field.place, stringTerm, field.text), p.term())
	case name.key == "try_cast":
		name.fail("TRY_CAST is not supported; test the text first, as in CASE WHEN s ~ '^[0-9]+$' THEN s::int END")
	case name.key == "date":
		t := newTerm(name.place, castTerm, "", p.term())
		t.typ = table.Of(table.Date)
		return t
	case name.key == "position":
		part := p.binary(0)
		p.expect("in")
		return call("strpos", p.term(), part)
	case name.key == "trim":
		return p.trimArguments(call)
	}
	distinct := p.acceptAny("all", "distinct") == "distinct"
	args := p.list(p.term)
	if name.key == "substring" && len(args) == 1 && p.at("from", "for") {
		start := newTerm(name.place, numberTerm, "1")
		if p.accept("from") {
			start = p.term()
		}
		args = append(args, start)
		if p.accept("for") {
			args = append(args, p.term())
		}
	}
	t := call(name.key, args...)
	t.distinct = distinct
	if p.accept("order", "by") {
		t.order = p.list(p.ordering)
	}
	return t
}

// trimArguments reads trim([LEADING] [characters] FROM text) as ltrim(text, characters).
func (p *parser) trimArguments(call func(string, ...*term) *term) *term {
	function := "trim"
	switch p.acceptAny("leading", "trailing", "both") {
	case "leading":
		function = "ltrim"
	case "trailing":
		function = "rtrim"
	}
	p.accept("from")
	args := p.list(p.term)
	if p.accept("from") {
		args = append([]*term{p.term()}, args...)
	}
	return call(function, args...)
}
