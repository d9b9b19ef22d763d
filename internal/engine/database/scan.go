package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/engine/sqlstage"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

type source struct{ location }

func (s source) Profile() plan.Profile { return plan.Profile{Kind: "Read", Detail: s.String()} }

func (s source) Open(ctx context.Context, job *step.Job, fields table.Fields) (format.Table, error) {
	p, opened := s.db.pool(ctx, job), scan{location: s.location, tested: expr.True}
	s.db.overwrites(job).addReader(p)
	err := p.inspect(ctx, func(Conn) (err error) {
		opened.table, err = p.addSource(ctx, s.name)
		if err != nil {
			return err
		}
		s.noteRead(job, opened.table)
		opened.unicode = p.facts.Unicode
		if p.Dialect.OthersAsText {
			opened.table.textsForStrings(fields)
		}
		opened.table.MustSurvey = job.MustSurvey(s.db.String())
		return p.Measure(ctx, p.holder, opened.table, fields)
	})
	if err != nil {
		return nil, err
	}
	s.db.noteGuess(job, opened.table)
	names := opened.table.schema().Names()
	if s.columns == nil {
		for i := range names {
			opened.positions = append(opened.positions, i)
		}
	}
	for _, name := range s.columns {
		position, err := table.FindField(name, names)
		if err != nil {
			return nil, fmt.Errorf("in %v, %w", s, err)
		}
		opened.positions = append(opened.positions, position)
	}
	opened.offered = opened.positions
	return opened, nil
}

// A scan is the format.Table of a table. On any platform but its database, it runs a statement of its own.
type scan struct {
	location
	table   *Table
	unicode bool
	// positions lists the columns that it gives, and offered those that tested counts.
	positions, offered []int
	tested             *expr.Expr
	// within, if set, returns the conditions for the rows that a named job reads.
	within func(alias string) ([]string, error)
}

func (s scan) Schema() table.Schema { return s.table.schema().Pick(s.positions) }
func (s scan) Database() string     { return s.db.name }
func (s scan) Tested() *expr.Expr   { return s.tested }
func (s scan) Rereadable() bool     { return !s.table.IsQuery }

func (s scan) Bounds() (bounds []format.Bounds) {
	for _, position := range s.positions {
		column := s.table.Columns[position]
		column.Bounds.Indexed = column.Indexed
		bounds = append(bounds, column.Bounds)
	}
	return bounds
}

func (s scan) Profile() plan.Profile {
	estimate := s.table.Rows
	estimate.RowBytes = s.Schema().RowBytes()
	costs := s.db.Costs
	reading := float64(scanWork) * costs.RowFactor
	sending := float64(costs.TransferPerMB) * estimate.RowBytes / 1e6
	work := time.Duration(reading+sending) + costs.TransferPerRow
	return plan.Profile{Kind: "Read", Detail: s.String(), Rows: plan.Fixed(estimate), Work: work, InDriver: true}
}

// comparable reports whether the database orders and counts a column's values as the kernels do.
func (s scan) comparable(t table.Type) bool {
	return s.unicode || t.Kind != table.Text && t.Kind < table.JSON
}

func (s scan) Narrow(columns []int, condition *expr.Expr) format.Table {
	narrowed := s
	narrowed.positions, narrowed.offered = nil, s.positions
	for _, column := range columns {
		narrowed.positions = append(narrowed.positions, s.positions[column])
	}
	narrowed.tested = narrowed.testable(condition)
	return narrowed
}

// testable returns the part of a condition on the offered columns on which the database agrees with the kernels.
func (s scan) testable(condition *expr.Expr) *expr.Expr {
	isComparable := func(c *expr.Expr) bool { return s.comparable(c.Type) }
	return s.db.Dialect.Weaken(condition, s.relation(s.offered, sqlgen.NewName()), isComparable)
}

// where returns the scan that also tests what it can of a condition on the columns that it gives.
func (s scan) where(condition *expr.Expr) scan {
	offered := map[expr.ID]*expr.Expr{}
	for _, c := range expr.Columns(condition) {
		offered[c.ID] = expr.Column(expr.ID(slices.Index(s.offered, s.positions[c.ID])), c.Name, c.Type)
	}
	s.tested = expr.And(s.tested, s.testable(condition.Substitute(offered)))
	return s
}

func (s scan) relation(positions []int, alias string, where ...string) sqlgen.Relation {
	columns := make([]sqlgen.Column, len(positions))
	for i, position := range positions {
		c := s.table.Columns[position]
		columns[i] = sqlgen.Column{Text: alias + "." + s.db.quote(c.Name), Seekable: true}
		if c.Read != nil {
			columns[i] = c.Read(columns[i].Text)
		}
		columns[i].Type, columns[i].NotNull = c.Type, c.NotNull
	}
	return sqlgen.Source(s.table.Quoted+" AS "+alias+s.table.Hint, columns, where...)
}

// query reads one of so many ranges of the table.
func (s scan) query(part, parts int64) (q sqlstage.Query, err error) {
	alias := sqlgen.NewName()
	var where []string
	if s.within != nil {
		where, err = s.within(alias)
	}
	if err != nil {
		return q, err
	}
	if pages := s.table.Pages; parts > 1 {
		from, to := pages*part/parts, pages*(part+1)/parts
		if part == parts-1 {
			to = 0 // the last range is open, since the table may have grown
		}
		where = append(where, s.db.Range(alias, from, to))
	}
	q.Relation, err = s.db.Dialect.Filtered(s.relation(s.offered, alias, where...), s.tested)
	if err != nil {
		return q, err
	}
	picked := make([]int, len(s.positions))
	for i, position := range s.positions {
		picked[i] = slices.Index(s.offered, position)
		if !s.comparable(s.table.Columns[position].Type) {
			q.Closed = errors.New("its text is not held as UTF-8")
		}
	}
	q.Relation = q.Picked(picked)
	q.Ops = []plan.Op{s}
	return q, nil
}

func (s scan) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	same := *b
	return s.lower(&same, s.tested.IsTrue())
}

// lower reads in several ranges at once if that is likely to give many rows.
func (s scan) lower(b *step.Builder, givesMuch bool) *step.Step {
	q, _ := s.query(0, 1) // testable has tried the condition
	rows := s.db.fetch(b.Scope.Job(), q, s.Schema(), b.Driver, defaultConnections, b.Meter, givesMuch)
	if !b.FeedsCache {
		rows.Ranges = s.db.ranges(b.Scope.Job(), q, s.Schema(), s.wholeRanges())
	}
	if b.SharesMemory {
		// A list of keys leaves few rows, but a range of them may leave all.
		rows.Where = func(keys *expr.Expr) *step.Step {
			return s.where(keys).lower(b, givesMuch && keys.Op == expr.OpAnd)
		}
		return rows
	}
	return b.Import(b.Driver.Stream(rows))
}
