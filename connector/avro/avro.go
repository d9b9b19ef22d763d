// Package avro reads and writes tables as Avro's container files. Importing it also lets a query read files that end
// in .avro, and call avro('name', option => value).
package avro

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/avrorows"
	"github.com/dalang/dalang/internal/io/filerows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

// File is the Avro at a URL, which is as for dalang.TextFile. It holds structs or Records.
func File(url string, options ...Option) format.Location {
	l := format.Apply(location{url: url}, options)
	return format.WithCredentials(l, l.credentials)
}

// An Option settles how a file is read or written.
type Option func(*location)

// Compression has blocks written with "deflate" or "zstd", or "uncompressed", in place of "snappy".
func Compression(name string) Option { return func(l *location) { l.Compression = name } }

// PartitionBy has rows written into folders named like year=2026, a level for each column. The URL ends in /.
func PartitionBy(columns ...string) Option { return func(l *location) { l.PartitionBy = columns } }

// FileSize has the parts of a folder come out near so many bytes, in place of 128 MiB.
func FileSize(bytes int64) Option { return func(l *location) { l.FileBytes = bytes } }

// FileColumn adds a column of this name with the URL of each row's file. A condition on it skips files.
func FileColumn(name string) Option { return func(l *location) { l.FileColumn = name } }

// RowColumn adds a column of this name with the number of each row in its file, from 1.
func RowColumn(name string) Option { return func(l *location) { l.RowColumn = name } }

// Credentials names the file of credentials for the store that holds the URL, in place of the session's.
func Credentials(path string) Option { return func(l *location) { l.credentials = path } }

var optionsByName = format.WithFileOptions(format.OptionTable[Option]{
	"row_column":             format.Takes(RowColumn),
	format.CredentialsOption: format.Takes(Credentials),
}, PartitionBy, Compression, FileSize, FileColumn)

type location struct {
	format.Sealed
	filerows.Options
	url, credentials string
}

const ending = ".avro"

func init() {
	format.Register(plugin.Manifest{Name: "avro", Endings: []string{ending}}, optionsByName, File)
}

func (l location) ReadOp(t codec.Type) (plan.Op, error) { return format.ReadFiles(l.url, t, l.open) }

// writtenCodecs has Avro's name for each of ours.
var writtenCodecs = map[string]string{
	"snappy": "snappy", "deflate": "deflate", "gzip": "deflate", "zstd": "zstandard", "uncompressed": "null",
}

func (l location) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	if format.IsCompressed(l.url) {
		return nil, errors.New("an Avro file compresses its own blocks, so its name takes no ending such as .gz")
	}
	codecName, exists := writtenCodecs[cmp.Or(l.Compression, "snappy")]
	if !exists {
		return nil, fmt.Errorf("the compression is %q, but must be snappy, deflate, zstd or uncompressed", l.Compression)
	}
	var m marker
	_, _ = rand.Read(m[:]) // it never fails
	return l.Write(l.url, t, mode, func(columns table.Schema) (format.FileFormat, error) {
		schema, err := avrorows.SchemaFor(columns)
		return writer{columns, schema, codecName, m}, cmp.Or(format.CheckNames(columns), err)
	})
}
