package sql

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

func (p *parser) call() *term {
	name := p.take()
	t := p.enclosed(func() *term { return p.nullTreatment(p.arguments(name)) })
	p.nullTreatment(t)
	if t.order == nil && p.accept("within", "group") {
		t.within = true
		t.order = p.enclosed(func() []ordering {
			p.expect("order")
			p.expect("by")
			return p.list(p.ordering)
		})
	}
	if p.accept("filter", "(") {
		defer p.enter()()
		p.expect("where")
		t.filter = p.term()
		p.expect(")")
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
	case name.key == "substring" && p.ahead(1).key == "similar":
		subject := p.binary(0)
		p.take()
		return call(name.key, subject, p.similarPattern(name.place))
	case name.key == "row":
		return newTerm(name.place, rowTerm, "", p.list(p.term)...)
	}
	distinct := p.acceptAny("all", "distinct") == "distinct"
	var names []string
	args := p.list(func() *term {
		names = append(names, p.argumentName())
		return p.argument(len(names) == 2 && expr.TakesLambda(name.key))
	})
	t := call(name.key, p.keywordArguments(name, args)...)
	t.distinct = distinct
	if slices.Max(names) != "" {
		t.names = names
	}
	if name.key == "struct_pack" {
		t.kind, t.names = structTerm, names
	}
	if p.accept("order", "by") {
		t.order = p.list(p.ordering)
	}
	return t
}

// argumentName reads one as in days => 3, or returns "".
func (p *parser) argumentName() string {
	if p.ahead(1).key != "=>" && p.ahead(1).key != ":=" {
		return ""
	}
	name := p.label()
	p.take()
	return name.text
}

func (p *parser) argument(isLambda bool) *term {
	if !isLambda {
		return p.starAsRow(p.term())
	}
	arrow := "->"
	if p.accept("lambda") {
		arrow = ":"
	}
	name := p.name()
	p.expect(arrow)
	return newTerm(name.place, lambdaTerm, name.text, p.term())
}

// starAsRow takes an argument such as t.* for the whole row of that table.
func (p *parser) starAsRow(t *term) *term {
	if t.kind != starTerm {
		return t
	}
	row := newTerm(t.place, nameTerm, t.qualifier)
	row.isTable = true
	p.bareNames[strings.ToLower(row.text)] = true
	return row
}

// keywordArguments reads those that substring and overlay may have after their first.
func (p *parser) keywordArguments(name token, args []*term) []*term {
	switch {
	case name.key == "overlay" && len(args) == 1 && p.accept("placing"):
		args = append(args, p.term())
	case name.key != "substring" || len(args) != 1 || !p.at("from", "for"):
		return args
	}
	start := newTerm(name.place, numberTerm, "1")
	if p.accept("from") {
		start = p.term()
	}
	if !p.accept("for") {
		return append(args, start)
	}
	count := p.term()
	// This is the older way to write SIMILAR … ESCAPE.
	if _, isNumber := table.ParseInt(count.text); count.kind == stringTerm && !isNumber {
		return append(args, operator(name.place, "similar pattern", start, count))
	}
	return append(args, start, count)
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
