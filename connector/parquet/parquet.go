// Package parquet reads and writes tables as Parquet. Importing it also lets a
// query read files that end in .parquet, and call parquet('name', option => value).
package parquet

import (
	"errors"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/parquetrows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

// File is the Parquet at a URL, which is as for dalang.TextFile. It holds structs or Records.
//
// The columns of several files are matched by name, and are NULL where a file
// lacks one. Folders named like year=2026 are columns too. A job reads only the
// columns that it uses, and only the files and row groups that its conditions leave.
func File(url string, options ...Option) format.Location {
	l := format.Apply(location{Files: parquetrows.Files{URL: url}}, options)
	return format.WithCredentials(l, l.credentials)
}

// An Option settles how a file is read or written.
type Option func(*location)

// PartitionBy has rows written into folders named like year=2026, a level for each column. The URL ends in /.
func PartitionBy(columns ...string) Option { return func(l *location) { l.PartitionBy = columns } }

// Compression has pages written with "zstd" or "gzip", or "uncompressed", in place of "snappy".
func Compression(name string) Option { return func(l *location) { l.Compression = name } }

// FileSize has the parts of a folder come out near so many bytes, in place of 128 MiB.
func FileSize(bytes int64) Option { return func(l *location) { l.FileBytes = bytes } }

// FileColumn adds a column of this name with the URL of each row's file. A condition on it skips files.
func FileColumn(name string) Option { return func(l *location) { l.FileColumn = name } }

// RowColumn adds a column of this name with the number of each row in its file, from 1.
func RowColumn(name string) Option { return func(l *location) { l.RowColumn = name } }

// TruncateNanoseconds has timestamps with nanoseconds read as ones of microseconds.
func TruncateNanoseconds() Option { return func(l *location) { l.Truncate = true } }

// PreferDataset asks that Spark SQL read the files, and run the relational operators that follow, if the session has
// Spark. Without it the optimizer decides.
func PreferDataset() Option { return func(l *location) { l.Dataset = true } }

// Credentials names the file of credentials for the store that holds the URL, in place of the session's.
func Credentials(path string) Option { return func(l *location) { l.credentials = path } }

var optionsByName = format.WithFileOptions(format.OptionTable[Option]{
	"row_column":             format.Takes(RowColumn),
	"truncate_nanoseconds":   format.Flag(TruncateNanoseconds),
	"prefer_dataset":         format.Flag(PreferDataset),
	format.CredentialsOption: format.Takes(Credentials),
}, PartitionBy, Compression, FileSize, FileColumn)

type location struct {
	format.Sealed
	parquetrows.Files
	credentials string
}

func init() {
	format.Register(plugin.Manifest{Name: "parquet", Endings: []string{".parquet"}}, optionsByName, File)
}

func (l location) ReadOp(t codec.Type) (plan.Op, error) {
	return format.ReadFiles(l.URL, t, l.OpenInZone)
}

func (l location) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	if format.IsCompressed(l.URL) {
		return nil, errors.New("a Parquet file compresses its own pages, so its name takes no ending such as .gz")
	}
	return l.Write(l.URL, t, mode, l.Format)
}
