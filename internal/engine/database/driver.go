package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/step"
)

// A Driver is most of a Conn, for a driver of database/sql. That package's own pool would only stand in the way.
type Driver struct {
	Conn   driver.Conn
	Decode Decoder[driver.Value]
	// Bind gives the value of a parameter.
	Bind func(sqlgen.Parameter) driver.Value
}

func (d Driver) prepare(ctx context.Context, text string) (driver.Stmt, []driver.NamedValue, error) {
	text, parameters := sqlgen.Statement(text, false, func(int, sqlgen.Parameter) string { return "?" })
	args := make([]driver.NamedValue, len(parameters))
	for i, p := range parameters {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: d.Bind(p)}
	}
	statement, err := d.Conn.(driver.ConnPrepareContext).PrepareContext(ctx, text)
	return statement, args, err
}

// Exec implements Conn, for a statement without parameters.
func (d Driver) Exec(ctx context.Context, text string) error {
	_, err := d.Conn.(driver.ExecerContext).ExecContext(ctx, text, nil)
	return err
}

// Query implements Conn.
func (d Driver) Query(parent context.Context, text string, schema table.Schema, batchSize int, emit step.Emit) error {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	statement, args, err := d.prepare(ctx, text)
	if err != nil {
		return err
	}
	defer statement.Close()
	rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, args)
	if err != nil {
		return err
	}
	ended := false
	defer func() {
		if !ended {
			cancel() // or closing would read all the rest
		}
		_ = rows.Close()
	}()
	values := make([]driver.Value, len(rows.Columns()))
	next := func() ([]driver.Value, error) {
		err := rows.Next(values)
		ended = errors.Is(err, io.EOF)
		if ended {
			return nil, nil
		}
		return values, err
	}
	isNull := func(value driver.Value) bool { return value == nil }
	err = ReadRows(schema, batchSize, d.Decode, isNull, next, emit)
	if err != nil {
		return cmp.Or(parent.Err(), err)
	}
	return nil
}

// An Encoder returns a function that gives a row of v, which is not NULL, to a driver.
type Encoder func(v table.Vector, t table.Type) func(row int) driver.Value

// Insert loads rows, so many values at a time. head is the statement up to VALUES, and check is called after each.
func (d Driver) Insert(
	ctx context.Context, head string, mostValues int, columns table.Schema, encode Encoder, in step.Input,
	check func() error,
) error {
	const mostBytes = 1 << 20
	fullRows := max(mostValues/len(columns), 1)
	w := inserter{Driver: d, head: head, width: len(columns), check: check}
	defer w.closeStatement()
	getters := make([]func(int) driver.Value, len(columns))
	err := in(func(batch codec.Batch) error {
		b := batch.(*table.Batch)
		for i, c := range columns {
			getters[i] = encode(b.Columns[i], c.Type)
		}
		for row := range b.Rows {
			w.addRow(b, row, getters)
			if w.rows < fullRows && w.textBytes <= mostBytes {
				continue
			}
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return w.flush(ctx)
}

// An inserter gathers rows as the arguments of one INSERT. It prepares that anew only for another number of rows.
type inserter struct {
	Driver
	head  string
	width int
	check func() error

	args            []driver.NamedValue
	rows, textBytes int

	statement    driver.Stmt
	preparedRows int
}

func (w *inserter) addRow(b *table.Batch, row int, getters []func(int) driver.Value) {
	for i, get := range getters {
		arg := driver.NamedValue{Ordinal: len(w.args) + 1}
		if !b.Columns[i].IsNull(row) {
			arg.Value = get(row)
		}
		w.args = append(w.args, arg)
		if texts, areTexts := b.Columns[i].Values.(table.Slice[string]); areTexts {
			w.textBytes += len(texts[row])
		}
	}
	w.rows++
}

func (w *inserter) flush(ctx context.Context) error {
	if w.rows == 0 {
		return nil
	}
	if w.rows != w.preparedRows {
		w.closeStatement()
		row := "(" + repeatWithCommas("?", w.width) + ")"
		statement, _, err := w.prepare(ctx, w.head+" VALUES "+repeatWithCommas(row, w.rows))
		if err != nil {
			return err
		}
		w.statement, w.preparedRows = statement, w.rows
	}
	if _, err := w.statement.(driver.StmtExecContext).ExecContext(ctx, w.args); err != nil {
		return err
	}
	w.args = w.args[:0]
	w.rows, w.textBytes = 0, 0
	return w.check()
}

func (w *inserter) closeStatement() {
	if w.statement != nil {
		_ = w.statement.Close()
	}
	w.statement, w.preparedRows = nil, 0
}

func repeatWithCommas(text string, times int) string { return text + strings.Repeat(","+text, times-1) }

// Plain is an Encoder for the values that any driver takes, and gives the rest as text.
func Plain(v table.Vector, t table.Type) func(row int) driver.Value {
	if t.Kind == table.Numeric || t.Kind.IsMoment() || t.Kind == table.Interval {
		format := table.Formatter(v, t)
		return func(row int) driver.Value { return string(format(nil, row)) }
	}
	get := table.Getter(v, t)
	return func(row int) driver.Value { return get(row) }
}
