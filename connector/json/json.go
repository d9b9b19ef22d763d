// Package json reads JSON as a table, and writes a table as one array of objects. Importing it also lets a query read
// files that end in .json or .geojson, and call json('name', option => value).
//
// The rows of a file are the elements of its one array, or else its values one after another, on lines or not.
package json

import (
	"context"
	"errors"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/jsonrows"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

// File is the JSON at a URL, which is as for dalang.TextFile. It holds structs or Records.
func File(url string, options ...Option) format.Location {
	l := format.Apply(location{Files: jsonrows.Files{URL: url}}, options)
	return format.WithCredentials(l, l.Credentials)
}

// An Option settles how a file is read.
type Option func(*location)

// Records names the key whose array has the rows, in a file that is one object. Keys within keys are joined by dots,
// as in "result.items". The rest of the object is passed over.
func Records(path string) Option { return func(l *location) { l.Records = path } }

// Types gives the types of some columns as SQL does: "zip text, amount decimal(12,2)".
// It may name keys that the first rows do not have.
func Types(columns string) Option { return func(l *location) { l.Types = columns } }

// SampleAll has the types inferred from all the rows at the outset, and not from the first.
func SampleAll() Option { return func(l *location) { l.SampleAll = true } }

// DateOrder says whether "03/04/2025" is "dmy" or "mdy", or "25/04/03" is "ymd".
func DateOrder(order string) Option { return func(l *location) { l.DateOrder = order } }

// Encoding names that of a file which is not UTF-8, such as "windows-1252".
func Encoding(name string) Option { return func(l *location) { l.Encoding = name } }

// Rejects has bad rows written to a file, which each job replaces, rather than fail the job.
// Report.Rejected counts them.
func Rejects(url string) Option { return func(l *location) { l.Rejects = url } }

// FileColumn adds a column of this name with the URL of each row's file. A condition on it skips files.
func FileColumn(name string) Option { return func(l *location) { l.FileColumn = name } }

// LineColumn adds a column of this name with the line of its file on which each row starts, from 1.
func LineColumn(name string) Option { return func(l *location) { l.LineColumn = name } }

// PartitionBy has the rows written to folders named like year=2026, which hold the other columns.
func PartitionBy(columns ...string) Option { return func(l *location) { l.PartitionBy = columns } }

// Compression has the parts of a folder written with "gzip", "zstd" or "bzip2". One file goes by its ending.
func Compression(name string) Option { return func(l *location) { l.Compression = name } }

// FileSize has the parts of a folder come out near so many bytes, in place of 128 MiB.
func FileSize(bytes int64) Option { return func(l *location) { l.FileBytes = bytes } }

// Credentials names the file of credentials for the store that holds the URL, in place of the session's.
func Credentials(path string) Option { return func(l *location) { l.Credentials = path } }

var optionsByName = format.WithFileOptions(format.OptionTable[Option]{
	"records":                format.Takes(Records),
	"types":                  format.Takes(Types),
	"sample_all":             format.Flag(SampleAll),
	"date_order":             format.Takes(DateOrder),
	"encoding":               format.Takes(Encoding),
	"rejects":                format.Takes(Rejects),
	"line_column":            format.Takes(LineColumn),
	format.CredentialsOption: format.Takes(Credentials),
}, PartitionBy, Compression, FileSize, FileColumn)

type location struct {
	format.Sealed
	jsonrows.Files
}

var endings = []string{".json", ".geojson"}

func init() { format.Register(plugin.Manifest{Name: "json", Endings: endings}, optionsByName, File) }

func (l location) ReadOp(t codec.Type) (plan.Op, error) {
	if _, err := l.Check(); err != nil {
		return nil, err
	}
	l.Endings = append([]string{".jsonl", ".ndjson"}, endings...)
	l.RejectsTo = func(url string) format.Location { return File(url) }
	return format.ReadFiles(l.URL, t, l.Open)
}

func (l location) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	if l.Encoding != "" {
		return nil, errors.New("JSON is written as UTF-8; the option Encoding is for reading")
	}
	if l.Records != "" {
		return nil, errors.New("JSON is written as one array; the option Records is for reading")
	}
	name, err := l.CompressedName(l.URL)
	if err != nil {
		return nil, err
	}
	return l.Write(l.URL, t, mode, func(schema table.Schema) (format.FileFormat, error) {
		elements := encoder{textrows.JSONLines{Schema: schema, MarksText: true, InArray: true}}
		return format.TextArray(name, ".json", elements), format.CheckNames(schema)
	})
}

type encoder struct{ textrows.JSONLines }

func (e encoder) Append(text []byte, b *table.Batch, _ *step.Meter) ([]byte, error) {
	return e.JSONLines.Append(text, b)
}

func (encoder) CheckAppend(ctx context.Context, old storage.File) error {
	return jsonrows.CheckAppend(ctx, old, true)
}
