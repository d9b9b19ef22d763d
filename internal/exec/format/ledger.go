package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A named job keeps its position in its target, and moves it in the commit that adds a batch's rows. So after any crash
// the target has both or neither, and each row arrives exactly once. The commit is made only if the stored position is
// still the one that the batch started from, which fences a second copy of the job.
//
// A position is JSON of a few kilobytes, which a target stores and compares as bytes. What is larger, such as the rows
// of open windows, is in state files. Those never change, and the position names the ones that it needs.

// A PositionKeeper is a Sink that can be the target of a named job. Each of its deliveries, in any mode that adds or
// changes rows, asks AdvanceOf for what it must commit with them. It commits that even if there are no rows.
type PositionKeeper interface {
	// OpenLedger changes nothing. A target that does not exist is no error. The Ledger outlives the job and the context.
	OpenLedger(ctx context.Context, job *step.Job) (Ledger, error)
}

// A Ledger has the positions of the jobs that write one target. One goroutine uses it. After an error it is closed,
// and another is opened.
type Ledger interface {
	// Jobs returns the names of those that have a position, sorted.
	Jobs(ctx context.Context) ([]string, error)
	// Position returns the latest that was committed, or nil. A target that has been removed has none.
	Position(ctx context.Context, job string) ([]byte, error)
	// CopyState writes the content of a state file that the position names.
	CopyState(ctx context.Context, job, file string, to io.Writer) error
	// Commit moves a position that exists, and adds no rows.
	Commit(ctx context.Context, advance *Advance) error
	Close()
}

// An Advance is the move of one job's position.
type Advance struct {
	// Job is letters, digits, dots, dashes and underscores.
	Job string
	// From is the position that must be stored, or else the commit fails with ErrFenced and changes nothing.
	// To takes its place. Nil is no position.
	From, To []byte
	// Batch is greater than that of every earlier Advance from which this one descends. It starts at 1.
	Batch int64
	// Added has the state files that To names and From does not. They are stored before the commit or within it.
	Added []StateFile
	// Kept has the names of all that To needs.
	Kept []string
}

// A StateFile is one on the driver's disk, with the name under which the target is to store it.
type StateFile struct{ Name, Path string }

// Outdates reports whether a stored state file may be removed once the advance is committed. That includes what failed
// batches have left, but not the files of a copy of the job that has already started from To.
//
// A name starts with the number of its batch in 12 digits, and is otherwise like that of a job.
func (a *Advance) Outdates(file string) bool {
	return a.To == nil || !slices.Contains(a.Kept, file) && file < StateFilePrefix(a.Batch+1)
}

// StateFilePrefix starts the names of the state files that a batch adds.
func StateFilePrefix(batch int64) string { return fmt.Sprintf("%012d-", batch) }

// ErrFenced is wrapped by the error of a commit whose job has been moved on or reset by someone else.
var ErrFenced = errors.New("another copy has taken over")

// ErrPositionLost is wrapped by the error of a position that cannot be known, as after some rollbacks of the target.
// The Ledger lists such a job, and commits an Advance that removes its position, whatever its From.
var ErrPositionLost = errors.New("the position is lost")

// An Advancer is the Host of a step.Job that is a batch of a named job. Such a job has just one sink that writes.
type Advancer interface {
	// Advance has its Job, From and Batch from the start. The rest is set before any delivery is prepared or committed.
	Advance() *Advance
	// Ledger is the one that the target has opened.
	Ledger() Ledger
}

// AdvanceOf returns what a job's sink must commit with its rows, or nil for a job that has no name.
func AdvanceOf(job *step.Job) *Advance {
	if batch, isBatch := job.Host.(Advancer); isBatch {
		return batch.Advance()
	}
	return nil
}

// A Pacer is a Ledger whose target suffers from many small commits, as one of files does.
type Pacer interface {
	// Pace is the usual least time between two batches of a follower that has caught up.
	Pace() time.Duration
}

// A NamedWrite is the op of a write that makes its job a named one.
type NamedWrite struct {
	plan.Op
	Target PositionKeeper
	// TargetName is as a plan shows it. TargetAddress is that of a Followable, if the target could be followed itself.
	TargetName, TargetAddress string
	Naming
	Upserts bool
}

// Naming is what the user says of a named job.
type Naming struct {
	Name string
	// Follows says that it goes on until it is cancelled.
	Follows bool
	// BatchRows and Pace are 0 for the usual ones.
	BatchRows int64
	Pace      time.Duration
}

var jobNames = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,99}$`)

// CheckJobName refuses one that not every target could store.
func CheckJobName(name string) error {
	if !jobNames.MatchString(name) {
		const text = "the name of the job is %q, but must be up to 100 letters, digits, dots, dashes and underscores, " +
			"and start with a letter or a digit"
		return fmt.Errorf(text, name)
	}
	return nil
}

// KeeperOf returns a sink as the target of a named job.
func KeeperOf(sink Sink) (PositionKeeper, error) {
	if invalid, isInvalid := sink.(Invalid); isInvalid {
		return nil, invalid.Err
	}
	if keeper, keeps := sink.(PositionKeeper); keeps {
		return keeper, nil
	}
	keeper, err := keeperOfFiles(sink)
	if keeper == nil && err == nil {
		return nil, errors.New("a named job keeps its position in its target, which must be a folder, a table or a topic")
	}
	return keeper, err
}
