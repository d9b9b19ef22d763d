package sql

import (
	"errors"
	"slices"
	"strconv"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A SQL client takes dalang for a PostgreSQL server. Its statements differ from others in three ways:
//
//   - They are spelled for PostgreSQL's catalog (client_spellings.go).
//   - They name tables and functions that the server supplies (this file).
//   - They may be described before their parameters have values, or even types (client_parameters.go).

// A Client is what the names of its statement stand for.
type Client struct {
	Names      Names
	Views      Views
	Parameters []*expr.Expr
	// Inferred, if set, has a place for each parameter. Binding fills in the type that its first use asks for.
	Inferred []table.Type
}

// Names supplies those that only a client knows.
type Names interface {
	// Table finds one that is no WITH query, no view of the client's, and not named by its database.
	Table(b Binding, name string) (Found, error)
	HasMacro(function string) bool
	// Macro returns the expression that a call stands for. It has $1 for the first argument, and so on.
	Macro(b Binding, function string, args []*expr.Expr) (string, error)
}

// A Binding is a statement that is being bound.
type Binding struct {
	*rel.Builder
	// ColumnsOfView describes one of the client's.
	ColumnsOfView func(name string) (table.Schema, error)
}

// Found is a table in one of four forms.
type Found struct {
	// Name is its whole name in a database or a catalog, or that of View, which is a text as Views has them.
	// URL is that of its files.
	Name, URL, View string
	// Rows has values as a Record holds them.
	Columns table.Schema
	Rows    [][]any
}

// A ClientStatement is one that has been parsed, and has no Op until it is given its Client.
type ClientStatement struct {
	Statement
	// Parameters is the highest number that one has.
	Parameters int
	parsed     parsedStatement
}

// ParseOfClient reads one statement.
func ParseOfClient(text string) (s ClientStatement, err error) {
	const mostParameters = 1<<16 - 1 // as in the protocol
	defer catch(&err)
	p := newClientParser(text)
	s.parsed = p.anyStatement()
	p.finish()
	s.Statement = s.parsed.Statement
	for _, t := range p.tokens {
		if t.kind != parameterToken {
			continue
		}
		n, _ := strconv.Atoi(t.text[1:])
		if n < 1 || n > mostParameters {
			t.fail("there is no parameter %s", t.text)
		}
		s.Parameters = max(s.Parameters, n)
	}
	return s, nil
}

// For returns the op of the statement. The client has all its parameters.
func (s ClientStatement) For(client *Client) plan.Op {
	return s.parsed.with(call{kind: "SQL", parameters: client.Parameters, views: client.Views, client: client}).Op
}

// Keywords returns the words that are names only in double quotes.
func Keywords() []string { return slices.Clone(reserved) }

// Locate splits an error about a place in a text into that place and the bare cause. It is false for any other error.
func Locate(err error, text string) (offset int, cause string, isInText bool) {
	m, isMistake := errors.AsType[mistake](err)
	if !isMistake || m.place == outside || m.source != text {
		return 0, "", false
	}
	return m.offset, m.err.Error(), true
}

// Masked returns a text with stars for the passwords and the signatures in it.
func Masked(text string) string {
	_, masked := place{source: text}.maskedHalves()
	return masked
}

func (b *binder) parserOf(text string) *parser {
	if b.client != nil {
		return newClientParser(text)
	}
	return newParser(text)
}

func (b *binder) binding() Binding {
	columnsOfView := func(name string) (_ table.Schema, err error) {
		defer catch(&err)
		rejects := b.Rejects
		defer func() { b.Rejects = rejects }() // no row is read
		return b.storedView(name, b.views[name], outside).Schema(), nil
	}
	return Binding{b.Builder, columnsOfView}
}

func (b *binder) clientTable(src *source) rel.Table {
	found := src.check(b.client.Names.Table(b.binding(), src.name))
	switch {
	case found.View != "":
		return b.storedView(found.Name, found.View, src.place)
	case found.Name != "":
		t, _ := b.named(&source{place: src.place, name: found.Name})
		return t
	case found.URL != "":
		return b.Use(b.file(src, found.URL))
	case len(found.Rows) == 0:
		return b.Empty(found.Columns)
	}
	constants := make([][]*expr.Expr, len(found.Rows))
	for i, row := range found.Rows {
		for column, value := range row {
			constants[i] = append(constants[i], expr.Typed(value, found.Columns[column].Type))
		}
	}
	return renamed(b.Values(constants), alias{columns: found.Columns.Names()})
}

// macro binds a call, or a cast, that stands for an expression of its arguments.
func (s *scope) macro(t *term) *expr.Expr {
	args := s.bindAll(t.args)
	body := t.check(s.client.Names.Macro(s.binding(), t.text, args))
	parameters, client := s.parameters, s.client
	defer func() { s.parameters, s.client = parameters, client }()
	s.parameters, s.client = args, &Client{Names: client.Names}
	bind := func() (_ *expr.Expr, err error) {
		defer catch(&err)
		p := newClientParser(body)
		for _, token := range p.tokens {
			if token.kind == parameterToken && parameterIndex(token.text) >= len(args) {
				return nil, errors.New("it takes more arguments")
			}
		}
		return s.bind(p.term()), nil
	}
	e, err := bind()
	if m, isInBody := errors.AsType[mistake](err); isInBody {
		err = m.err
	}
	if err != nil {
		t.fail("in %s: %w", t.text, err)
	}
	return e
}

// parameterIndex counts from 0.
func parameterIndex(text string) int {
	n, _ := strconv.Atoi(text[1:])
	return n - 1
}
