package sql

import (
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A Statement is one of a script. Each runs as one job.
type Statement struct {
	// Text is the statement as it was written, and Line the one of the script that it starts in.
	Text string
	Line int
	Kind StatementKind
	// Explains is EXPLAIN, and Analyzes that with ANALYZE.
	Explains, Analyzes bool
	// Op takes the inputs of the script.
	Op plan.Op
	// Define returns the views that there are after it. It is set for a Definition.
	Define func(Views) (Views, error)
}

// Stopped says, for the error of a script of several, how far that has come.
func (s Statement) Stopped() string {
	return fmt.Sprintf("The script stopped at the statement in line %d. Those before it have been done.", s.Line)
}

// A StatementKind says what its Op is.
type StatementKind string

// The kinds of statement.
const (
	// Reading gives rows.
	Reading StatementKind = "reading"
	// Writing is an output.
	Writing StatementKind = "writing"
	// Definition changes the views. If its rows can be planned with the new ones, those are kept. Nothing runs.
	Definition StatementKind = "definition"
)

// A writing is the syntax of a statement that changes something.
type writing interface{ bind(b *binder) rel.Write }

// Script parses statements with semicolons between them. inputs and values are as for Query, and serve them all.
func Script(text string, inputs []string, values []any) ([]Statement, error) {
	parsed, parameters, err := parse(text, values, (*parser).script)
	statements := make([]Statement, len(parsed))
	for i, s := range parsed {
		statements[i] = s.with(call{kind: "SQL", parameters: parameters, inputs: inputs})
	}
	return statements, err
}

// StatementAt parses the Text and the Line of one once more. It need not use all the values of its script.
func StatementAt(text string, line int, inputs []string, values []any) (_ Statement, err error) {
	defer catch(&err)
	p := newParser(strings.Repeat("\n", max(line-1, 0)) + text)
	parsed := p.anyStatement()
	p.finish()
	parameters, err := p.valuesOfParameters(values)
	return parsed.with(call{kind: "SQL", parameters: parameters, inputs: inputs}), err
}

// A parsedStatement has either reading or writing in place of its Op.
type parsedStatement struct {
	Statement
	reading func(b *binder) rel.Table
	writing writing
}

func (s parsedStatement) with(c call) Statement {
	if s.writing != nil {
		s.Op = writeOp{c, func(b *binder, _ []*rel.Shared) rel.Write { return s.writing.bind(b) }}
	} else {
		s.Op = op{c, func(b *binder, _ []*rel.Shared) rel.Table { return s.reading(b) }}
	}
	return s.Statement
}

func (p *parser) script() (statements []parsedStatement) {
	line, counted := 1, 0
	for p.peek().kind != endToken {
		if p.accept(";") {
			continue
		}
		start := p.peek()
		s := p.anyStatement()
		line += strings.Count(start.source[counted:start.offset], "\n")
		counted = start.offset
		s.Line, s.Text = line, start.source[start.offset:p.ahead(-1).end]
		statements = append(statements, s)
		if p.peek().kind != endToken && !p.at(";") {
			p.unexpected("a semicolon or the end")
		}
	}
	return statements
}

func (p *parser) anyStatement() parsedStatement {
	start := p.peek()
	explains := p.accept("explain")
	analyzes := explains && p.accept("analyze")
	s := p.plainStatement()
	if explains && s.Kind == Definition {
		start.fail("a view has no plan of its own; explain a query of it")
	}
	s.Explains, s.Analyzes = explains, analyzes
	return s
}

func (p *parser) plainStatement() parsedStatement {
	start := p.peek()
	switch {
	case p.accept("describe"):
		return reading(p.description())
	case p.accept("show", "tables"):
		return reading(p.tableList())
	case p.acceptView("create"):
		return p.viewCreation(false)
	case p.acceptView("create", "or", "replace"):
		return p.viewCreation(true)
	case p.accept("drop", "view"):
		return p.viewRemoval()
	case p.at("begin", "commit", "rollback"):
		start.fail("%s is not supported; each statement is a transaction of its own", strings.ToUpper(start.text))
	}
	with := p.withClause()
	if s := p.writing(); s != nil {
		return parsedStatement{Statement: Statement{Kind: Writing}, writing: withQueries{with, s}}
	}
	if p.at(otherStatements...) {
		p.peek().refuse(strings.ToUpper(strings.TrimSpace(p.peek().key + " " + p.ahead(1).key)))
	}
	q := p.queryAfter(with)
	return reading(func(b *binder) rel.Table { return b.result(q) })
}

func reading(bind func(b *binder) rel.Table) parsedStatement {
	return parsedStatement{Statement: Statement{Kind: Reading}, reading: bind}
}

func (s withQueries) bind(b *binder) rel.Write {
	b.with(s.query, nil)
	return s.statement.bind(b)
}
