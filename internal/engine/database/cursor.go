package database

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A table is followed by a cursor: a column whose values grow. It is not enough to read the rows above the greatest
// value so far. A later row may tie with that, and a transaction may commit after one that has drawn a greater value.
//
//	        settled                 window
//	... ------------------|----------------------------|------ ...
//	     all were read  floor   those in Seen were   latest   none was read
//
// So a place has a floor, below which no row can appear any more, and the fingerprints of the rows that were read from
// there on. Each look reads the keys in that window again, and any that it does not know are news. No row waits for
// another transaction: only the floor does (cursor_floor.go). cursor_feed.go has a look, and cursor_rows.go the read.

// Cursors says how a System tells where rows may yet appear.
type Cursors struct {
	// Open, if set, is a query for the IDs of the other transactions that are open.
	Open string
	// ReadUncommitted, if set, has the statements after which a query sees their rows.
	ReadUncommitted []string
	// Obstacle, if set, returns a query for the reasons why a column cannot serve.
	Obstacle func(t *Table, column string) string
	// NextNumber returns the one that the next row will get in a column, or 0 if the database does not number that.
	NextNumber func(ctx context.Context, c Conn, t *Table, column string) (int64, error)
	// TimesFrom is set where times are text. It returns a condition that an index serves, for about those from one on.
	TimesFrom func(column string, least time.Time) string
}

// AnyTransaction is an ID that may stand for any other.
const AnyTransaction = "*"

// WithCursor implements format.CursorTaker.
func (l location) WithCursor(column string) format.Source {
	return cursorSource{source: source{l}, column: column}
}

// WithCursor implements format.CursorTaker.
func (nativeQuery) WithCursor(string) format.Source {
	return format.Invalid{Err: errors.New("a native query takes no cursor; make a view of it")}
}

// A cursorSource is both the format.Source and its op.
type cursorSource struct {
	source
	column string
	// extent is nil if all the rows are read.
	extent *extent
}

func (s cursorSource) ReadOp(t codec.Type) (plan.Op, error) { return s, format.CheckRows(t) }

// Followed implements format.Followable.
func (s cursorSource) Followed() (name, address string) {
	return s.String(), s.db.place + " by " + s.column
}

// Reading implements format.Followable.
func (s cursorSource) Reading(news format.News, _ table.Schema) plan.Op {
	s.extent = news.Extent.(*extent)
	return s
}

// Open implements format.TableSource.
func (s cursorSource) Open(ctx context.Context, job *step.Job, fields table.Fields) (format.Table, error) {
	opened, err := s.source.Open(ctx, job, fields)
	if err != nil || s.extent == nil {
		return opened, err
	}
	return s.extent.of(opened.(scan)), nil
}

// A span is the values of a cursor from one up to and with another. They are held as a vector holds them.
type span struct{ least, most int64 }

// These are beyond any value.
const (
	lowest  = math.MinInt64
	highest = math.MaxInt64
)

func (s span) has(value int64) bool { return s.least <= value && value <= s.most }
func (s span) isEmpty() bool        { return s.least > s.most }

// A cursor writes the queries of one.
type cursor struct {
	// keys reads the cursor's column, and then those that tell the rows with one value apart.
	keys scan
	// value is the cursor, computed from the first column. It has no nanoseconds.
	value *expr.Expr
}

// newCursor takes the names of the columns of keys.
func newCursor(whole scan, names []string) (c cursor, _ error) {
	c.keys = whole
	c.keys.positions = nil
	for _, name := range names {
		position, err := table.FindField(name, whole.table.Names())
		if err != nil {
			return c, err
		}
		c.keys.positions = append(c.keys.positions, position)
	}
	column := c.column()
	c.value = expr.Column(0, column.Name, column.Type)
	switch kind := column.Type.Kind; {
	case kind.HasNanos():
		c.value = expr.Must(expr.Cast(c.value, column.Type.InMicros()))
	case kind != table.Int && !kind.IsMoment():
		const text = "the column %q is %v, but a cursor is an integer, a date or a timestamp"
		return c, fmt.Errorf(text, column.Name, column.Type)
	}
	return c, nil
}

func (c cursor) column() Column { return c.keys.table.Columns[c.keys.positions[0]] }

// kind is the type of its values.
func (c cursor) kind() table.Type { return table.Of(c.value.Type.Kind) }

func (c cursor) isTime() bool { return c.kind().Kind != table.Int }

func (c cursor) constant(value int64) any {
	return table.Getter(table.VectorOf([]int64{value}, nil), c.kind())(0)
}

// text is empty for lowest.
func (c cursor) text(value int64) string {
	if value == lowest {
		return ""
	}
	return table.Format(table.VectorOf([]int64{value}, nil), c.kind(), 0)
}

func (c cursor) parse(text string) (int64, error) {
	if text == "" {
		return lowest, nil
	}
	v, err := table.Convert(table.VectorOf([]string{text}, nil), table.Of(table.Text), c.kind(), false)
	if err != nil {
		return 0, err
	}
	return v.As[int64]()[0], nil
}

// within returns the conditions for the rows of a span.
func (c cursor) within(alias string, s span) ([]string, error) {
	if s.isEmpty() {
		return []string{"false"}, nil
	}
	db := c.keys.db
	var where []string
	condition := expr.True
	if s.least != lowest {
		least := c.constant(s.least)
		condition = expr.Must(expr.Compare(">=", c.value, expr.Typed(least, c.kind())))
		if moment, isTime := least.(time.Time); isTime && db.Cursors.TimesFrom != nil {
			where = []string{db.Cursors.TimesFrom(c.bare(alias), moment)}
		}
	}
	if s.most != highest {
		most := expr.Typed(c.constant(s.most), c.kind())
		condition = expr.And(condition, expr.Must(expr.Compare("<=", c.value, most)))
	}
	filtered, err := db.Dialect.Filtered(c.keys.relation(c.keys.positions[:1], alias, where...), condition)
	return []string{sqlgen.ConditionOf(filtered)}, err
}

// bare is the column as its index has it.
func (c cursor) bare(alias string) string { return alias + "." + c.keys.db.quote(c.column().Name) }

// selecting returns the query for the first columns of keys, in the rows of a span.
func (c cursor) selecting(columns int, s span) (string, error) {
	const alias = "t"
	where, err := c.within(alias, s)
	return c.keys.relation(c.keys.positions[:columns], alias, where...).Select(), err
}

// query gives those columns.
func (c cursor) query(ctx context.Context, conn Conn, text string, columns int, use func(*table.Batch) error) error {
	schema := c.keys.Schema()[:columns]
	given := c.keys.db.inStatement(schema)
	emit := converting(given, schema, func(b codec.Batch) error { return use(b.(*table.Batch)) })
	return conn.Query(ctx, text, given, step.DefaultBatchSize, emit)
}

// nth returns the value of a span's row that has so many others before it, from the top or from the bottom.
func (c cursor) nth(ctx context.Context, conn Conn, s span, n int64, fromTop bool) (value int64, exists bool, _ error) {
	db := c.keys.db
	where, err := c.within("t", s)
	if err != nil {
		return 0, false, err
	}
	values, err := db.Dialect.Computed(c.keys.relation(c.keys.positions[:1], "t", where...), c.value)
	if err != nil {
		return 0, false, err
	}
	order := c.bare("t")
	if c.isTime() && db.Cursors.TimesFrom != nil {
		order = sqlgen.ColumnName(0)
	}
	if fromTop {
		order += " DESC"
	}
	text := fmt.Sprintf("%s ORDER BY %s LIMIT 1 OFFSET %d", values.Select(), order, n)
	err = conn.Query(ctx, text, table.Schema{{Name: c.column().Name, Type: c.kind()}}, 1, func(b codec.Batch) error {
		for _, value = range b.(*table.Batch).Columns[0].As[int64]() {
			exists = true
		}
		return nil
	})
	return value, exists, err
}

// count returns the number of a span's rows, up to a limit.
func (c cursor) count(ctx context.Context, conn Conn, s span, limit int64) (int64, error) {
	rows, err := c.selecting(1, s)
	if err != nil {
		return 0, err
	}
	query := fmt.Sprintf("SELECT count(*) FROM (%s LIMIT %d) AS q", rows, limit)
	count, err := SelectOne[Value[int64]](ctx, conn, query)
	return count.V, err
}

// each calls a function with the value and the fingerprint of each row in a span.
func (c cursor) each(ctx context.Context, conn Conn, s span, use func(int64, uint64)) error {
	if s.isEmpty() {
		return nil
	}
	columns := c.keys.Schema()
	text, err := c.selecting(len(columns), s)
	if err != nil {
		return err
	}
	return c.query(ctx, conn, text, len(columns), func(b *table.Batch) error {
		values, prints, err := fingerprints(b, columns)
		for row := range prints {
			use(values[row], prints[row])
		}
		return err
	})
}

// isUnique reports whether no two rows have one value.
func (c cursor) isUnique(primaryKey []string) bool {
	return !c.isTime() && slices.Equal(primaryKey, []string{c.column().Name})
}
