package pgwire

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/pgcatalog"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/sql"
)

// A statement is one that has been prepared. It keeps only its text, which is far smaller than its syntax.
type statement struct {
	// text is all that the client has sent. query is the part that is dalang's SQL, which is empty in most commands.
	text    string
	query   sql.Piece
	command *command

	kind               sql.StatementKind
	explains, analyzes bool
	tag                string
	// types has the OID of each parameter, which is 0 while it is open.
	types []uint32
	// described has the columns that the client has been told of, if any.
	described table.Schema
}

// prepare takes one piece of a text.
func (c *connection) prepare(text string, piece sql.Piece) (*statement, error) {
	command, err := c.parseCommand(piece)
	s := &statement{text: text, command: command}
	if err != nil || command != nil && command.declares == "" {
		return s, err
	}
	s.query = sql.Piece{Text: piece.Text, Offset: piece.Offset}
	if command != nil {
		s.query = sql.Piece{Text: piece.Text[command.offset:], Offset: piece.Offset + command.offset}
	}
	parsed, err := sql.ParseOfClient(s.query.Text)
	if err != nil {
		return nil, located(err, text, s.query, syntaxError)
	}
	if command != nil && (parsed.Kind != sql.Reading || parsed.Explains) {
		return nil, errorf(syntaxError, "a cursor is declared for a query")
	}
	s.kind, s.explains, s.analyzes = parsed.Kind, parsed.Explains, parsed.Analyzes
	s.tag, s.types = tagOf(s, piece.Words), make([]uint32, parsed.Parameters)
	return s, nil
}

// tagOf returns the words by which a client is told that a statement is done.
func tagOf(s *statement, words []sql.Word) string {
	verb := strings.ToUpper(words[0].Key)
	switch {
	case s.explains:
		return "EXPLAIN"
	case s.kind == sql.Reading:
		return "SELECT"
	case s.kind == sql.Definition:
		return verb + " VIEW"
	case verb == "CREATE" || verb == "DROP":
		return verb + " TABLE"
	}
	return verb
}

// givesRows is false for a statement that has only a tag.
func (s *statement) givesRows() bool {
	if s.command != nil {
		return s.command.shows != "" || s.command.tag == "FETCH"
	}
	return s.explains || s.kind == sql.Reading
}

// A task is a statement with all that it needs of its connection, which may change while it runs.
type task struct {
	*statement
	client  sql.Client
	request executor.Request
	notices *notices
}

func (c *connection) newTask(s *statement, parameters []*expr.Expr) *task {
	t := &task{statement: s, notices: new(notices)}
	t.client = sql.Client{Views: c.views, Parameters: parameters}
	t.client.Names = c.catalog.Names(pgcatalog.Session{
		User: c.user, Database: c.database, ProcessID: c.id, Views: c.views,
		Settings: c.settings, SearchPath: c.settings.searchPath(), Warn: t.notices.add,
	}, s.query.Text)
	t.request = executor.Request{Platforms: c.platforms, Confinement: c.confinement, Zone: c.zone().Location()}
	return t
}

// into returns the request that gives the statement's rows to a sink, unless it writes.
func (t *task) into(sink sink) executor.Request {
	request, records := t.request, codec.Of[table.Record]()
	parsed, err := sql.ParseOfClient(t.query.Text)
	if err != nil {
		request.Err = err
		return request
	}
	output := plan.NewNode(parsed.For(&t.client), records, plan.NoSite)
	if t.kind != sql.Writing {
		output = plan.NewNode(sink, records, plan.NoSite, output)
	}
	request.Outputs = []*plan.Node{output}
	return request
}

func (t *task) explain(err error) error { return located(err, t.text, t.query, invalidQuery) }

// plan returns the columns of a task, and runs nothing.
func (c *connection) plan(ctx context.Context, t *task) (columns table.Schema, _ error) {
	err := c.jobs.InTurn(ctx, func() error {
		_, err := c.session.Explain(ctx, t.into(sink{planned: func(planned table.Schema) { columns = planned }}))
		return err
	})
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return columns, t.explain(err)
}

// define does CREATE VIEW or DROP VIEW, for this connection alone.
func (c *connection) define(ctx context.Context, s *statement) error {
	parsed, err := sql.ParseOfClient(s.query.Text)
	if err != nil {
		return err
	}
	t := c.newTask(s, nil)
	t.client.Views, err = parsed.Define(c.views)
	if err != nil {
		return t.explain(err)
	}
	if err := c.checkRoom(bytesOf(t.client.Views) - bytesOf(c.views)); err != nil {
		return err
	}
	if _, err := c.plan(ctx, t); err != nil {
		return err
	}
	c.views = t.client.Views
	return nil
}

// inferTypes settles those of the parameters that the client has left open. What nothing decides is text.
func (c *connection) inferTypes(ctx context.Context, s *statement) {
	const mostAttempts = 4 // each gets past the mistake that a NULL has caused in the last
	inferred := make([]table.Type, len(s.types))
	for attempt := 0; attempt < mostAttempts && slices.Contains(s.types, 0); attempt++ {
		before := slices.Clone(inferred)
		t := c.newTask(s, placeholders(s.types, false))
		t.client.Inferred = inferred
		_, err := c.plan(ctx, t)
		if err == nil || slices.EqualFunc(before, inferred, table.Type.Equal) {
			break
		}
	}
	for i, t := range inferred {
		if s.types[i] == 0 {
			s.types[i] = pgcatalog.OID(t.WithLeaves(widened))
		}
	}
}

// widened lets a parameter be any integer, as a constant may.
func widened(t table.Type) table.Type {
	if t.Kind == table.Int {
		return table.Of(table.Int)
	}
	return t
}

// placeholders stand for values that are yet to come. They are NULLs, or else samples, since some functions need to
// know an argument to tell their type, as date_trunc does.
func placeholders(types []uint32, areSamples bool) (values []*expr.Expr) {
	for _, oid := range types {
		t, _, _ := pgcatalog.TypeOf(oid)
		switch {
		case areSamples && t.Kind == table.Int:
			values = append(values, expr.Typed(int64(1), t))
		case areSamples && t.Kind == table.Text:
			values = append(values, expr.Literal("day"))
		default:
			values = append(values, nullOf(t))
		}
	}
	return values
}

// nullOf gives text no type, since a value would have none either.
func nullOf(t table.Type) *expr.Expr {
	if t.Kind == table.Text {
		return expr.Constant(nil)
	}
	return expr.Typed(nil, t)
}

// columnsOf describes a statement that gives rows, before its parameters have values.
func (c *connection) columnsOf(ctx context.Context, s *statement) (table.Schema, error) {
	if s.explains {
		return resultOfTexts([]string{planColumn}, nil).columns, nil
	}
	if s.command != nil {
		r, err := c.rowsOfCommand(s.command)
		if err != nil {
			return nil, err
		}
		return r.awaitColumns(ctx)
	}
	columns, err := c.plan(ctx, c.newTask(s, placeholders(s.types, false)))
	if err == nil || len(s.types) == 0 {
		return columns, err
	}
	if columns, errOfSamples := c.plan(ctx, c.newTask(s, placeholders(s.types, true))); errOfSamples == nil {
		return columns, nil
	}
	return nil, err
}

// declareTypes takes those that a client gives, of which there may be more than the text uses.
func (s *statement) declareTypes(oids []uint32) error {
	for i, oid := range oids {
		if i == len(s.types) {
			s.types = append(s.types, 0)
		}
		if oid == 0 || oid == pgtype.UnknownOID {
			continue
		}
		if _, _, isKnown := pgcatalog.TypeOf(oid); !isKnown {
			return errorf(notSupported, "$%d has the type with the OID %d, which is not supported; send it as text", i+1, oid)
		}
		s.types[i] = oid
	}
	return nil
}
