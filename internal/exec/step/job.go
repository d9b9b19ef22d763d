package step

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dalang/dalang/internal/system/storage"
)

// A Job is what the sources, sinks and engines of one job share in the driver, from its planning to its commit.
// Ops get it as a parameter, and engines from their Scope. It is safe for concurrent use, and is never shipped.
type Job struct {
	// Stores says how to reach files.
	Stores storage.Settings
	// StateFolder is that of dalang.state, or empty.
	StateFolder string
	// Host, if set, runs the job as a part of its own work, as the follower of a topic does for each batch.
	// Only the sources and sinks that know its type look at it.
	Host any
	// Looks says that the job only shows what its sources hold, and must use none of them up.
	Looks bool
	// Surveyed lists the sources that take their types from all their rows. See guesses.go.
	Surveyed []string
	// SampleBytes, if set, is how much of the others is looked at.
	SampleBytes int64
	// Zone is that of the session, or nil for UTC.
	Zone *time.Location
	// Memory is that of dalang.memory, and Workers is how many share it in the driver. Both are 0 outside a session.
	Memory  int64
	Workers int

	*jobState
}

// jobState is shared by the copies that WithCredentials makes.
type jobState struct {
	scope Scope
	fate  atomic.Int32

	valuesMu sync.Mutex
	values   map[any]any

	mu     sync.Mutex
	hooks  [AfterCommit + 1][]Hook
	notes  []any
	checks []Hook
	// passing has the failures that another attempt may not meet.
	passing []error

	guesses          []Guess
	missedNames      []string
	wantsEveryColumn atomic.Bool
}

// NewJob returns a job that reaches stores with some settings. The caller closes it.
func NewJob(stores storage.Settings) *Job {
	stores.Copies = new(storage.Copies)
	return &Job{Stores: stores.Afresh(), jobState: &jobState{values: map[any]any{}}}
}

// Apart returns a job with the same settings and no other state, for a look at a table that is not to count as a read.
// The caller closes it.
func (j *Job) Apart() *Job {
	apart := NewJob(j.Stores)
	apart.SampleBytes, apart.Zone, apart.Memory, apart.Workers = j.SampleBytes, j.Zone, j.Memory, j.Workers
	return apart
}

// Close frees what ForJob has made.
func (j *Job) Close() {
	j.scope.Close()
	j.Stores.Copies.Close()
}

// WithCredentials returns the same job for a location that has its own file of credentials, or "" for none.
func (j *Job) WithCredentials(path string) *Job {
	located := *j
	located.Stores = j.Stores.WithCredentials(path)
	return &located
}

// ForJob returns the job's one value for a key, such as its connections to a database. create must not block.
func ForJob[V any](j *Job, key any, create func(*Scope) V) V {
	j.valuesMu.Lock()
	defer j.valuesMu.Unlock()
	if _, made := j.values[key]; !made {
		j.values[key] = create(&j.scope)
	}
	return j.values[key].(V)
}

// A Moment is one in a job that succeeds.
type Moment int

// The moments, in order.
const (
	// BeforeWork comes when the job is planned, and no output is staged yet.
	BeforeWork Moment = iota
	// Computed comes when every output has received its rows, and none is prepared.
	Computed
	// BeforeCommit comes when every output is prepared, and none is committed.
	BeforeCommit
	AfterCommit
)

// A Hook is called at a Moment. Its error fails the job.
type Hook = func(context.Context) error

// At has a hook called at a moment.
func (j *Job) At(m Moment, hook Hook) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.hooks[m] = append(j.hooks[m], hook)
}

// Awaits reports whether anything is to be called at a moment.
func (j *Job) Awaits(m Moment) bool { return len(j.hooksAt(m)) > 0 }

func (j *Job) hooksAt(m Moment) []Hook {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.hooks[m]
}

// Reach calls all the hooks of a moment, and then any that they have added.
func (j *Job) Reach(ctx context.Context, m Moment) (err error) {
	for i := 0; i < len(j.hooksAt(m)); i++ {
		hook := j.hooksAt(m)[i]
		err = errors.Join(err, hook(ctx))
	}
	return err
}

// The fates of a job. It starts undecided, and changes at most once.
const (
	undecided = iota
	irrevocable
	revoked
)

// ErrRevoked ends an attempt at a job that is to start again.
var ErrRevoked = errors.New("the job is starting again")

// MakeIrrevocable comes before the job does what it cannot do again, such as reading a pipe or showing the program
// a row. It is then never started anew. If that has been decided already, the result is ErrRevoked.
func (j *Job) MakeIrrevocable() error {
	j.fate.CompareAndSwap(undecided, irrevocable)
	if !j.IsIrrevocable() {
		return ErrRevoked
	}
	return nil
}

// Revoke decides that the job will start again. It reports false if it is too late for that.
func (j *Job) Revoke() bool { return j.fate.CompareAndSwap(undecided, revoked) }

// RetryAfter asks for another attempt at the job, should it fail with a given error and have changed nothing.
func (j *Job) RetryAfter(failure error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.passing = append(j.passing, failure)
}

// WantsRetry reports whether RetryAfter was given the failure, and the job can start again.
func (j *Job) WantsRetry(failure error) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	isIt := func(passing error) bool { return errors.Is(failure, passing) }
	return slices.ContainsFunc(j.passing, isIt) && !j.IsIrrevocable()
}

// IsIrrevocable reports whether MakeIrrevocable was called.
func (j *Job) IsIrrevocable() bool { return j.fate.Load() == irrevocable }
