// Package delta reads and writes Delta Lake tables, on a disk or in a store. Import the store's package too.
//
// Importing it also lets a query call delta('path', option => value), and has the path of such a table read as one.
package delta

// A table is a folder of Parquet files, and a log that says which of them count. The files of this package follow that:
//
//   - The log: actions.go has its entries, log.go finds them, snapshot.go replays them, and checkpoint*.go spare that.
//   - What a table is: definition.go, from schema.go and features.go. evolve.go changes it.
//   - Reading: view.go, then prune.go with statistics.go, then scan.go with deletion_vector.go.
//   - Writing: target.go, sink.go and row_format.go make files, and commit.go with conflict.go puts them in the log.
//     change_feed.go adds those of changed rows.
//   - Named jobs: feed.go finds what is new, and ledger.go keeps positions.
//   - Upkeep: maintain.go and vacuum.go.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

// Table is the one in the folder at a path or URL. It holds structs or Records.
//
// A job reads only the columns that it uses, and only the files and row groups that its conditions leave.
// A write is one commit. Append and Overwrite keep the table's columns and partitioning, and create a missing one.
func Table(url string, options ...Option) format.Location {
	return format.Apply(location{url: url}, options)
}

// An Option settles how a table is read or created.
type Option func(*location)

// Version reads the table as a commit left it. The first has the number 0.
func Version(number int64) Option { return func(l *location) { l.version = &number } }

// AsOf reads the version that was the latest at a time.
func AsOf(t time.Time) Option { return func(l *location) { l.asOf = &t } }

// PartitionBy partitions a new table by some columns. A table that exists must be partitioned so already.
func PartitionBy(columns ...string) Option { return func(l *location) { l.partitionBy = columns } }

// Credentials names the file of credentials for the store that holds the table, in place of the session's.
func Credentials(path string) Option { return func(l *location) { l.credentials = path } }

var optionsByName = format.OptionTable[Option]{
	"version":                format.Takes(Version),
	"as_of":                  format.Takes(AsOf),
	"partition_by":           format.Takes(partitionByList),
	format.CredentialsOption: format.Takes(Credentials),
}

// partitionByList takes the columns with commas between them.
func partitionByList(list string) Option { return PartitionBy(format.SplitNames(list)...) }

type location struct {
	format.Sealed
	url, credentials string
	version          *int64
	asOf             *time.Time
	partitionBy      []string
}

func init() {
	folder := plugin.TableFolder{Noun: "a Delta table", Metadata: strings.TrimSuffix(logFolder, "/"), IsNamedByPath: true}
	format.Register(plugin.Manifest{Name: "delta", Folder: &folder}, optionsByName, Table)
}

func (l location) ReadOp(t codec.Type) (plan.Op, error) {
	if l.version != nil && l.asOf != nil {
		return nil, errors.New("give only one of a version and a time")
	}
	op, err := format.ReadTable(l.url, t, l.open)
	return reader{op.(format.TableSource), l}, err
}

func (l location) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	s := sink{location: l, mustBeNew: mode == storage.Create, change: format.Change{Kind: format.Add}}
	if mode == storage.Overwrite {
		s.change.Kind = format.ReplaceAll
	}
	return s, errors.Join(l.checkLatest(), format.CheckRows(t))
}

func (l location) checkLatest() error {
	if l.version != nil || l.asOf != nil {
		return errors.New("a version or a time can only be read; a change is made to the latest version")
	}
	return nil
}

func (l location) name() string { return storage.Redact(l.url) }

// explain names the table in an error, which may be nil.
func (l location) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || strings.HasPrefix(err.Error(), l.name()) {
		return err
	}
	return fmt.Errorf("%s: %w", l.name(), err)
}
