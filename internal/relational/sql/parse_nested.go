package sql

import (
	"fmt"
	"math"
)

// nestedLiteral reads ARRAY[…], […], ARRAY(query), {name: …} or MAP {key: …}.
func (p *parser) nestedLiteral() *term {
	defer p.enter()()
	at := p.peek().place
	switch {
	case p.accept("array") && p.at("("):
		return &term{place: at, kind: subqueryTerm, text: "array", query: p.enclosed(p.query)}
	case p.accept("map", "{"):
		keys, values := p.members(p.term)
		return newTerm(at, callTerm, "map", newTerm(at, listTerm, "", keys...), newTerm(at, listTerm, "", values...))
	case p.accept("{"):
		names, values := p.members(p.fieldName)
		t := newTerm(at, structTerm, "", values...)
		t.names = names
		return t
	}
	p.expect("[")
	var items []*term
	if !p.at("]") {
		items = p.list(p.term)
	}
	p.expect("]")
	return newTerm(at, listTerm, "", items...)
}

// members reads keys with their values, up to a closing brace.
func (p *parser) members[T any](key func() T) (keys []T, values []*term) {
	values = p.list(func() *term {
		keys = append(keys, key())
		p.expect(":")
		return p.term()
	})
	p.expect("}")
	return keys, values
}

func (p *parser) fieldName() string {
	if p.peek().kind == stringToken {
		return p.take().text
	}
	return p.label().text
}

// subscript reads [position] or [first:last].
func (p *parser) subscript(subject *term) *term {
	defer p.enter()()
	at := p.take().place
	isSlice := subject.kind == operatorTerm && subject.text == "slice"
	if isSlice && p.ahead(-2).key == "]" {
		at.refuse("a slice in several dimensions")
	}
	first, last := newTerm(at, numberTerm, "1"), newTerm(at, numberTerm, fmt.Sprint(math.MaxInt32))
	if !p.at(":") {
		first = p.term()
	}
	if p.accept("]") {
		return operator(at, "subscript", subject, first)
	}
	p.expect(":")
	if !p.at("]") {
		last = p.term()
	}
	p.expect("]")
	return operator(at, "slice", subject, first, last)
}
