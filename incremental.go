package dalang

import (
	"context"
	"time"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/job/handle"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/relational/sql"
)

// Incremental has an Append or an Upsert read only what is new since the last run of the same name.
//
// It follows each topic, folder, and table of Iceberg or Delta that it reads, and each table of a database that has
// a [Cursor]. Its position in them is stored in the target, in the commit that writes the rows. So each row arrives
// exactly once, and any machine can go on. A plan whose runs would not add up to one query's result is refused.
func Incremental(name string) WriteOption {
	return func(o *sql.WriteOptions) { o.Job, o.Naming.Follows = &name, false }
}

// Follow is [Incremental] in a loop. The write returns nil when its context ends. It waits for a server that is away.
// Each batch gives a [Report], whose Position has the lag and the watermark.
func Follow(name string) WriteOption {
	return func(o *sql.WriteOptions) { o.Job, o.Naming.Follows = &name, true }
}

// BatchRows has [Follow] take about so many rows from a source in one batch, at most. The default is 2 million.
func BatchRows(n int) WriteOption { return func(o *sql.WriteOptions) { o.Naming.BatchRows = int64(n) } }

// Every has [Follow] start a batch at most so often, once it has caught up. The default is at once for a database or
// a topic, and each second for files.
func Every(pace time.Duration) WriteOption { return func(o *sql.WriteOptions) { o.Naming.Pace = pace } }

// Whole returns a source that a named job does not follow, but reads whole in each batch, as for a lookup.
func Whole(source Source) Source { return format.Unfollowed(source) }

// Cursor returns a table of a database as a source that a named job follows, by a column whose values grow.
func Cursor(table Source, column string) Source { return format.WithCursor(table, column) }

// ErrFenced is the cause with which a named job ends when another copy of it has committed.
var ErrFenced = format.ErrFenced

// A Position says how far a named job has come.
type Position = report.Position

// Positions returns those of the named jobs that write a target.
func (s *Session) Positions(ctx context.Context, target Sink) ([]Position, error) {
	if !s.usable() {
		return nil, handle.ErrNoSession
	}
	return handle.Executor(s).Positions(ctx, target)
}

// ResetPosition removes the position and the state of a named job, which then reads its sources from their start.
// The rows that it has written stay.
func (s *Session) ResetPosition(ctx context.Context, target Sink, name string) error {
	if !s.usable() {
		return handle.ErrNoSession
	}
	return handle.Executor(s).ResetPosition(ctx, target, name)
}
