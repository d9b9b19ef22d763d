package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A native query is one in the database's own dialect. It is read as a view would be: its text stands in parentheses
// where a table's name does. So it has the job's snapshot, and conditions and joins can be pushed to it.
//
// The database must take the text for one statement by itself, so that it cannot close those parentheses. Within them
// only a query parses. It could still call a function that writes, so all the job's reads are then made read-only.

// Native is what a System needs for such queries.
type Native struct {
	// Describe checks that a text is one statement, and sets the columns and the rows of its table.
	Describe func(ctx context.Context, c Conn, text string, t *Table, fields table.Fields) error
	// Protect has the statements after which a connection refuses to write, and Unprotect those that undo them.
	Protect, Unprotect []string
	// ProtectAside and UnprotectAside are those for a job that runs inside, which first sets the rows aside in a
	// temporary table. They are nil where a query that could write has been refused by then.
	ProtectAside, UnprotectAside []string
}

// Query implements format.Querier.
func (db *database) Query(text string) format.Source {
	return nativeQuery{location: location{db: db, name: "query"}, text: strings.TrimRight(text, "; \t\r\n")}
}

type nativeQuery struct {
	location
	text string
}

func (q nativeQuery) ReadOp(t codec.Type) (plan.Op, error) { return q, format.CheckRows(t) }
func (q nativeQuery) Profile() plan.Profile                { return source{q.location}.Profile() }

// Open implements format.TableSource.
func (q nativeQuery) Open(ctx context.Context, job *step.Job, fields table.Fields) (format.Table, error) {
	if strings.ContainsRune(q.text, 0) {
		return nil, errors.New("a query for a database cannot have the character NUL")
	}
	// Its name has the words of all that it reads, by which an Overwrite finds out whether that is its own target.
	t := &Table{Name: Name{Name: q.text}, Quoted: "(" + q.text + "\n)", IsQuery: true, Rows: UnknownRows}
	t.Unwritable, t.MustSurvey = "a view", job.MustSurvey(q.db.String())
	p := q.db.pool(ctx, job)
	q.db.overwrites(job).addReader(p)
	err := p.inspect(ctx, func(holder Conn) error {
		if err := p.Native.Describe(ctx, holder, q.text, t, fields); err != nil {
			return err
		}
		return p.addQuery(ctx, t)
	})
	if err == nil {
		err = format.CheckNames(t.schema())
	}
	if err != nil {
		return nil, fmt.Errorf("in %v, which takes one SELECT: %w", q.location, err)
	}
	q.noteRead(job, t)
	q.db.noteGuess(job, t)
	opened := scan{location: q.location, table: t, unicode: p.facts.Unicode, tested: expr.True}
	for i := range t.Columns {
		opened.positions = append(opened.positions, i)
	}
	opened.offered = opened.positions
	return opened, nil
}

// addQuery is addSource for a native query. The caller holds mu.
func (p *pool) addQuery(ctx context.Context, t *Table) error {
	p.sources = append(p.sources, t)
	p.hasQuery = true
	if p.Replaced == nil {
		return execAll(ctx, p.holder, p.Lock([]*Table{t}))
	}
	replaced, err := p.Replaced(ctx, p.holder, []*Table{t})
	if err != nil || !replaced {
		return err
	}
	return p.takeSnapshot(ctx, p.sources)
}

// query runs a statement, read-only if the job has a native query.
func (s statement) query(ctx context.Context, t *step.Task, c Conn, given table.Schema, emit step.Emit) error {
	if !s.db.pool(ctx, s.job).hasQuery {
		return c.Query(ctx, s.Text(), given, t.BatchSize, emit)
	}
	if err := execAll(ctx, c, s.db.Native.Protect); err != nil {
		return err
	}
	if err := c.Query(ctx, s.Text(), given, t.BatchSize, emit); err != nil {
		return err
	}
	return execAll(ctx, c, s.db.Native.Unprotect)
}

// A ResultColumn is what a driver tells of one.
type ResultColumn struct {
	Name, Declared   string
	Precision, Scale int64
}

// ResultColumns asks for none of the rows of a native query's table.
func (d Driver) ResultColumns(ctx context.Context, t *Table) (columns []ResultColumn, _ error) {
	statement, _, err := d.prepare(ctx, "SELECT * FROM "+t.Quoted+" AS t LIMIT 0")
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for i, name := range rows.Columns() {
		c := ResultColumn{Name: name}
		c.Declared = rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)
		c.Precision, c.Scale, _ = rows.(driver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(i)
		columns = append(columns, c)
	}
	return columns, nil
}
