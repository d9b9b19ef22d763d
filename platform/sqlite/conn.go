package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"modernc.org/libc"
	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/step"
)

type conn struct{ database.Driver }

func open(url string) (conn, error) {
	opened, err := withFunctions.Open(url)
	bind := func(p sqlgen.Parameter) driver.Value { return p.Value }
	return conn{database.Driver{Conn: opened, Decode: decoder, Bind: bind}}, explain(err)
}

func decoder(v table.Vector, _ table.Type, texts *database.Texts) func(row int, value driver.Value) error {
	values, areTexts := v.Values.(table.Slice[string])
	return func(row int, value driver.Value) error {
		store(v, row, value)
		if areTexts {
			texts.Count(values[row])
		}
		return nil
	}
}

var decoration = regexp.MustCompile(`^SQL logic error: |^constraint failed: | \(\d+\)( \(SQLITE_\w+\))?$`)

func explain(err error) error {
	if refusal, isOwn := errors.AsType[*sqlite.Error](err); isOwn {
		const primaryCode = 0xff
		message := "SQLite: " + decoration.ReplaceAllString(refusal.Error(), "")
		return &database.Refusal{
			Message: message, Undone: refusal.Code()&primaryCode != lib.SQLITE_IOERR,
			IsPassing: refusal.Code()&primaryCode == lib.SQLITE_BUSY,
			IsMisfit:  strings.Contains(message, lateNanos),
			IsTaken:   strings.HasSuffix(message, " already exists") || strings.HasPrefix(message, "SQLite: duplicate column"),
		}
	}
	return err
}

func (c conn) Close() { _ = c.Conn.Close() }

func (c conn) Exec(ctx context.Context, text string) error { return explain(c.Driver.Exec(ctx, text)) }

func (c conn) Query(ctx context.Context, text string, schema table.Schema, batchSize int, emit step.Emit) error {
	// The driver interrupts only the search for the first row, and does not export the handle.
	handle, interrupted := reflect.ValueOf(c.Conn).Elem().FieldByName("db"), make(chan struct{})
	detach := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		if tls := libc.NewTLS(); handle.CanUint() {
			defer tls.Close()
			lib.Xsqlite3_interrupt(tls, uintptr(handle.Uint()))
		}
	})
	defer func() {
		if !detach() {
			<-interrupted
		}
	}()
	return explain(c.Driver.Query(ctx, text, schema, batchSize, emit))
}

func (c conn) Load(ctx context.Context, into *database.Table, columns table.Schema, in step.Input) error {
	const mostValues = 500
	encode := database.Encoder(stored)
	if into.Name.Name == "" {
		encode = held
	}
	// A table's own ON CONFLICT clause could drop rows.
	head := fmt.Sprintf("INSERT OR ABORT INTO %s (%s)", into.Quoted, system.List(columns))
	return explain(c.Insert(ctx, head, mostValues, columns, encode, in, func() error { return nil }))
}
