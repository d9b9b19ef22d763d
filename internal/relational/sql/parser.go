package sql

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// The limits of a query.
const (
	// maxNesting bounds parentheses, subqueries and calls within each other.
	maxNesting = 200
	// maxDepth bounds a chain of operators too, such as a + b + c.
	maxDepth = 1000
	// maxJoined bounds the tables of one FROM.
	maxJoined = 64
	// maxGroupingSets bounds those that one GROUP BY comes to.
	maxGroupingSets = 256
)

// reserved words are names only in double quotes.
var reserved = strings.Fields(`all and any array as asc between both case cast collate cross desc distinct else end
	except exists false fetch for from full group having ilike in inner intersect into is isnull join lateral leading
	left like limit natural not notnull null offset on or order outer qualify right select similar some tablesample
	then trailing true union using when where window with`)

// unsupported names what a word starts, where the grammar has no use for it.
var unsupported = map[string]string{
	"into": "SELECT INTO",
	"for":  "FOR UPDATE",

	"returning": "RETURNING",
}

var otherStatements = strings.Fields(`insert update delete merge create drop alter truncate copy grant revoke begin
	commit rollback set show describe explain call pragma attach`)

// A parser descends recursively, with a method for each rule of the grammar. It never backtracks. peek, ahead and
// those whose names start with "at" only look. take, accept and expect move on, so `if p.accept("where")` reads as
// "if there is a WHERE", and is the one kind of condition here that has an effect.
type parser struct {
	tokens  []token
	next    int
	nesting int
	// parameters is the set of those that were used.
	parameters map[string]bool
	// bareNames has those of terms that have no qualifier, in lower case.
	bareNames map[string]bool
	// tableNames has those that FROM and JOIN have named.
	tableNames []string
	// ofClient says that the text is that of a SQL client. See client.go.
	ofClient bool
}

func newParser(text string) *parser {
	return &parser{tokens: tokenize(text), parameters: map[string]bool{}, bareNames: map[string]bool{}}
}

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) ahead(n int) token { return p.tokens[min(p.next+n, len(p.tokens)-1)] }

func (p *parser) take() token {
	p.next++
	return p.ahead(-1)
}

// at reports whether the next token is one of these words or symbols.
func (p *parser) at(keys ...string) bool { return slices.Contains(keys, p.peek().key) }

// accept takes a run of words or symbols, if all of it comes next.
func (p *parser) accept(keys ...string) bool {
	for i, key := range keys {
		if p.ahead(i).key != key {
			return false
		}
	}
	p.next += len(keys)
	return true
}

// acceptAny takes the next token, if it is one of these, and returns its key. Otherwise it returns "".
func (p *parser) acceptAny(keys ...string) string {
	if !p.at(keys...) {
		return ""
	}
	return p.take().key
}

func (p *parser) expect(key string) {
	if !p.accept(key) {
		p.unexpected(strings.ToUpper(key))
	}
}

func (p *parser) unexpected(wanted string) {
	t := p.peek()
	switch {
	case unsupported[t.key] != "":
		t.refuse(unsupported[t.key])
	case t.kind == endToken:
		t.fail("expected %s, but the text ends", wanted)
	default:
		t.fail("expected %s, but found %s", wanted, table.Quote(t.source[t.offset:t.end]))
	}
}

func (p *parser) finish() {
	hasSemicolon := p.accept(";")
	if p.peek().kind == endToken {
		return
	}
	if hasSemicolon {
		p.peek().refuse("more than one statement")
	}
	p.unexpected("the end")
}

// enter counts one more level of nesting, which bounds the stack. It is for `defer p.enter()()`.
func (p *parser) enter() (leave func()) {
	p.nesting++
	if p.nesting > maxNesting {
		p.peek().fail("this is nested more than %d deep, which is the limit", maxNesting)
	}
	return func() { p.nesting-- }
}

// list reads one or more items with commas between them.
func (p *parser) list[T any](one func() T) []T {
	items := []T{one()}
	for p.accept(",") {
		items = append(items, one())
	}
	return items
}

// enclosed reads something in parentheses.
func (p *parser) enclosed[T any](inside func() T) T {
	defer p.enter()()
	p.expect("(")
	value := inside()
	p.expect(")")
	return value
}

func (p *parser) enclosedList[T any](one func() T) []T {
	return p.enclosed(func() []T { return p.list(one) })
}

func (p *parser) atName() bool {
	t := p.peek()
	return t.kind == quotedToken || t.kind == wordToken && !slices.Contains(reserved, t.key)
}

func (p *parser) name() token {
	if p.atName() {
		return p.take()
	}
	t := p.peek()
	if t.kind == wordToken && unsupported[t.key] == "" {
		const message = "expected a name, but found the keyword %s; a name that is a keyword takes double quotes"
		t.fail(message, strings.ToUpper(t.text))
	}
	p.unexpected("a name")
	return t
}

// label is a name where no keyword could stand.
func (p *parser) label() token {
	if p.peek().kind == wordToken {
		return p.take()
	}
	return p.name()
}
