// Package sqlite is a SQLite file as a source, a sink and a platform. It needs no cgo.
//
// A column's type comes from its declaration. SQLite lets it hold anything, so a value that
// is not of that type is converted if nothing is lost, and otherwise is an error.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/platform"
)

func init() { database.Register("sqlite", New, "sqlite:") }

// New returns the database in a file, under a name of your choice. Only a write creates the
// file. The path may start with "sqlite:" or "jdbc:sqlite:", and any properties after a ? are then ignored.
func New(name, path string) platform.Database {
	if rest, isURL := strings.CutPrefix(strings.TrimPrefix(path, "jdbc:"), "sqlite:"); isURL {
		path, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(rest, "file:"), "//"), "?")
	}
	absolute, err := filepath.Abs(path)
	if path == "" || path == ":memory:" {
		err = errors.New("it needs the path of a file")
	}
	address := database.Address{Place: absolute, Connect: func(ctx context.Context, writes bool) (database.Conn, error) {
		return connect(ctx, absolute, writes)
	}}
	return database.New(name, system, address, err)
}

// patience is how long a job waits for another program's lock.
const patience = 30 * time.Second

func connect(ctx context.Context, path string, writes bool) (_ database.Conn, err error) {
	// A reader never writes, but only one that may can roll back what a crashed writer left.
	options, begin := "mode=rw", "BEGIN"
	if writes {
		options, begin = "mode=rwc&_pragma=foreign_keys(1)", "BEGIN IMMEDIATE"
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	} else {
		_, err = os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s: %w", path, fs.ErrNotExist)
		}
	}
	if err != nil {
		return nil, err
	}
	file := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: fmt.Sprintf("%s&_pragma=busy_timeout(%d)", options, patience.Milliseconds()),
	}
	c, err := open(file.String())
	if err == nil {
		// Reading the schema takes the snapshot, and finds a file that is no database.
		err = c.Exec(ctx, begin+"; SELECT count(*) FROM sqlite_schema")
		if err != nil {
			c.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

var system = &database.System{
	Title: "SQLite", Dialect: dialect, Mark: mark,
	Costs:    platform.CostModel{RowFactor: 16, TransferPerRow: 310 * time.Nanosecond},
	Facts:    "SELECT sqlite_version(), true, 0, encoding = 'UTF-8' FROM pragma_encoding",
	Tables:   "SELECT 'main', name, true FROM sqlite_schema WHERE type IN ('table', 'view') ORDER BY name",
	Describe: describe, Measure: measure, Declare: declare, OneFile: true,
	Changes: changes, Ledgers: ledgers, Cursors: cursors, Native: native, PrimaryKey: primaryKey,
	// A transaction has its lock from its start: a reader's on the schema, and a writer's against other writers.
	Lock:        func([]*database.Table) []string { return nil },
	Definitions: "SELECT name, sql FROM sqlite_schema WHERE type = 'view'",
	HoldOff:     noStatements,
	Clear:       func(t *database.Table) []string { return []string{"DELETE FROM " + t.Quoted} },
}

// Between double quotes, a name that is no column would be taken for a text.
const mark = "`"
