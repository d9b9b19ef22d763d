// Package csv reads and writes tables as CSV. Importing it also lets a query
// read files that end in .csv or .tsv, and call csv('name', option => value).
//
// The reader finds the delimiter, the header, and how numbers and dates are
// written. It needs an option only where a file is ambiguous, and its error
// then says which.
package csv

import (
	"fmt"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

// File is the CSV at a URL, which is as for dalang.TextFile. It holds structs or Records.
func File(url string, options ...Option) format.Location {
	l := format.Apply(location{url: url, guardFormulas: true}, options)
	return format.WithCredentials(l, l.Credentials)
}

type location struct {
	format.Sealed
	textrows.Options
	url, delimiter string
	header, quotes *bool
	skip           *int64

	quote, escape, nullText, comment *string

	keepSpaces, keepEmptyRows, shortRows, guardFormulas bool
}

var endings = []string{".csv", ".tsv"}

func init() { format.Register(plugin.Manifest{Name: "csv", Endings: endings}, optionsByName, File) }

func (l location) check() (declared table.Schema, err error) {
	if err := l.checkDialect(); err != nil {
		return nil, err
	}
	if l.skip != nil && *l.skip < 0 {
		return nil, fmt.Errorf("the lines to skip are %d, but must not be negative", *l.skip)
	}
	return l.Check()
}

func (l location) headless() bool { return l.header != nil && !*l.header }

func (l location) ReadOp(t codec.Type) (plan.Op, error) {
	if _, err := l.check(); err != nil {
		return nil, err
	}
	return format.ReadFiles(l.url, t, l.open)
}

func (l location) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	if err := l.checkForWriting(); err != nil {
		return nil, err
	}
	name, err := l.CompressedName(l.url)
	if err != nil {
		return nil, err
	}
	return l.Write(l.url, t, mode, func(schema table.Schema) (format.FileFormat, error) {
		return l.fileFormat(name, schema)
	})
}
