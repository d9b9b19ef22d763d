package format

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A named job reads only what is new. It has a place in each source that it follows, asks the source's Feed for the
// News after that place, and runs an ordinary job on just those rows. That is a batch. The new places are committed
// with the batch's output, which ledger.go describes.

// A Followable is the read op of a source whose new rows can be told from the old.
type Followable interface {
	plan.Op
	// Followed names the source, with no I/O. The name is stored with its place, so it is the same on every machine,
	// and has no host and no secret. It is empty for a source that has no new rows, such as one file, which each batch
	// reads whole. The address is never stored, and tells apart two sources of one name.
	Followed() (name, address string)
	// OpenFeed is called once for all the ops of one name and address. The Feed outlives the job and the context.
	OpenFeed(ctx context.Context, job *step.Job) (Feed, error)
	// Reading returns an op like this one, which reads exactly the rows of some news, in each attempt at a batch.
	// known has the columns of the earlier batches, or is nil. A source that guesses types starts from those.
	Reading(news News, known table.Schema) plan.Op
}

// A Feed finds what is new in a source. One goroutine uses it. After an error it is closed, and another is opened.
type Feed interface {
	// Next returns what has come after a place, which is zero for a job that has not read the source yet. It does not
	// wait for news, and reads no data. It takes about so many rows at most, or with 0 all that there are.
	// An error that time will not mend wraps ErrCannotFollow.
	Next(ctx context.Context, job *step.Job, after Place, mostRows int64) (News, error)
	Close()
}

// A CommitListener is a Feed that is told of each place once it is committed. It gets only the Mark, and does not block.
type CommitListener interface{ Committed(Place) }

// A Place says how far a job has read a source.
type Place struct {
	// Mark is a small JSON object, which users see.
	Mark json.RawMessage
	// Seen is for what is too large for that, such as a list of files. It is stored again whenever it changes.
	Seen []byte
}

// News are the rows of a source between two places.
type News struct {
	// Until is the place after them.
	Until Place
	// IsEmpty says that there are no rows. Until is then committed only with another source's news, unless IsUrgent
	// says that the old place will not do for long, as when it stands for "from now on".
	IsEmpty, IsUrgent bool
	// Behind counts what waits after Until, in a Unit such as "messages" or "files".
	Behind int64
	Unit   string
	// Partitions is for a source whose partitions each have their own order of time. It has what waits in each.
	// The Table of such news is a Partitioned.
	Partitions []int64
	// Extent is the source's own, for Reading.
	Extent any
}

// MayWait reports whether nothing is lost if the news is never committed.
func (news News) MayWait() bool { return news.IsEmpty && !news.IsUrgent }

// A Partitioned is a Table that can tell which of the News' Partitions each row is from.
type Partitioned interface {
	// WithPartition returns the table with that number as a further column of integers, before any RejectColumns.
	WithPartition() Table
}

// A CursorTaker is a Source that can be followed by a column whose values grow.
type CursorTaker interface {
	// WithCursor returns the same rows, as a source whose op is a Followable.
	WithCursor(column string) Source
}

var (
	// ErrCannotFollow is wrapped by the error of a source that has changed in a way that new rows cannot express.
	ErrCannotFollow = errors.New("the source cannot be followed from where the job is")
	// ErrNoColumns is wrapped by the error of opening news that has no row to show any. A named job waits for one.
	ErrNoColumns = errors.New("its columns are not known yet")
	// ErrUnavailable is wrapped by the error of a server that is away or restarting. A follower waits for it.
	ErrUnavailable = errors.New("the server is unavailable")
)

// Unfollowed returns a source that a named job reads whole in each batch.
func Unfollowed(source Source) Source { return whole{source: source} }

type whole struct {
	Sealed
	source Source
}

func (w whole) ReadOp(t codec.Type) (plan.Op, error) {
	op, err := w.source.ReadOp(t)
	return wholeOp{op}, err
}

// A wholeOp hides that an op is Followable.
type wholeOp struct{ plan.Op }

// Unwrapped returns the op that Unfollowed has hidden, or any other as it is.
func Unwrapped(op plan.Op) plan.Op {
	if hidden, isHidden := op.(wholeOp); isHidden {
		return Unwrapped(hidden.Op)
	}
	return op
}

// WithCursor returns a table of a database, as a source that a named job follows by a column.
func WithCursor(source Source, column string) Source {
	if taker, takesOne := source.(CursorTaker); takesOne {
		return taker.WithCursor(column)
	}
	return Invalid{Err: errors.New("only a table of a database takes a cursor; other sources are followed without one")}
}
