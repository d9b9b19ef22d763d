// Package incremental runs a named job, which reads only what is new since its last commit. Start at Run.
//
// The job has a position, which its target stores (position.go). A batch asks each source what has come after it, runs
// the user's plan on those rows as an ordinary job, and has the target commit the new position with the output
// (batch.go). Run once, that is a nightly load. In a loop it is a stream (follow.go). Rejects and late rows follow the
// commit (parcels.go).
package incremental

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/state"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A Job is a named one, and the session that runs it.
type Job struct {
	format.Naming
	Target format.PositionKeeper
	// These are those of a format.NamedWrite, and may be empty.
	TargetName, TargetAddress string
	Upserts                   bool
	// PerBatch is that of a streaming.Setting.
	PerBatch bool

	// RunBatch runs the user's plan, and Deliver one that writes a second output. Each gives its job a Host.
	RunBatch func(ctx context.Context, host any) error
	Deliver  func(ctx context.Context, host any, output *plan.Node) error
	// NewJob returns one for a look at the sources or the target.
	NewJob  func() *step.Job
	TempDir string
	Logger  *slog.Logger
	// OnOutage may be nil.
	OnOutage func(failure error, pause time.Duration)
}

type runner struct {
	Job
	copyID string
	folder *state.Folder
	ledger format.Ledger
	// stored is the position as the target has it, and at what that says.
	stored []byte
	at     position
	// hasCommitted says that the target has had a position of this copy's.
	hasCommitted bool
	// sources has those that the plan follows, in the order in which it has opened them.
	sources []*source
	courier courier
}

// Run runs a job until it has caught up, or if it follows until the context ends. That is no error.
func Run(ctx context.Context, job Job) error {
	r, err := newRunner(job)
	if err != nil {
		return err
	}
	defer r.close()
	if !job.Follows {
		return r.runOnce(ctx)
	}
	err = r.follow(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Explain has RunBatch plan the next batch. It changes nothing, and fences nobody.
func Explain(ctx context.Context, job Job) error {
	r, err := newRunner(job)
	if err != nil {
		return err
	}
	defer r.close()
	if err := r.load(ctx); err != nil {
		return err
	}
	return r.RunBatch(ctx, r.newBatch())
}

func newRunner(job Job) (*runner, error) {
	folder, err := state.NewFolder(job.TempDir)
	if err != nil {
		return nil, err
	}
	return &runner{Job: job, copyID: rand.Text(), folder: folder}, nil
}

func (r *runner) close() {
	r.disconnect()
	r.folder.Close()
}

// disconnect closes the ledgers and the feeds. They are opened again when they are needed.
func (r *runner) disconnect() {
	if r.ledger != nil {
		r.ledger.Close()
		r.ledger = nil
	}
	for _, s := range r.sources {
		s.close()
	}
	r.courier.close()
}

func (r *runner) openLedger(ctx context.Context, keeper format.PositionKeeper) (format.Ledger, error) {
	job := r.NewJob()
	defer job.Close()
	return keeper.OpenLedger(ctx, job)
}

// load reads the position. After a failure, that also tells whether the commit has landed.
func (r *runner) load(ctx context.Context) (err error) {
	if r.ledger == nil {
		r.ledger, err = r.openLedger(ctx, r.Target)
	}
	if err != nil {
		r.ledger = nil
		return r.blame(err)
	}
	text, err := r.ledger.Position(ctx, r.Name)
	if err != nil {
		return r.blame(err)
	}
	at, err := decodePosition(r.Name, text)
	if err != nil {
		return r.blame(err)
	}
	if r.hasCommitted && at.Copy != r.copyID {
		return r.blame(errTakenOver)
	}
	r.stored, r.at, r.hasCommitted = text, at, at.Copy == r.copyID
	return nil
}

var errTakenOver = fmt.Errorf("%w, or the job has been reset", format.ErrFenced)

// blame is for the errors that come from no batch.
func (r *runner) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("dalang: the job %s: %w", r.Name, err)
}

// runOnce takes all that is new in one batch. The watermark that this leaves may close windows, which takes one more
// batch for each function of event time.
func (r *runner) runOnce(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	for batches := 1; ; batches++ {
		b := r.newBatch()
		if err := r.runBatch(ctx, b); err != nil {
			return err
		}
		r.at.Memory = r.at.Idled(time.Now())
		if !r.at.IsDue() || batches > len(r.at.Clocks) || b.columnless() != nil {
			return nil
		}
	}
}

// runBatch commits one, unless it finds nothing to do. Either way it delivers what waits for second outputs.
func (r *runner) runBatch(ctx context.Context, b *batch) error {
	err := r.RunBatch(ctx, b)
	if err != nil && !b.IsNeedless() {
		return err
	}
	if err == nil {
		r.moveTo(b.next, b.advance.To)
		r.tellFeeds()
	}
	return r.blame(errors.Join(r.deliver(ctx), r.folder.KeepOnly(r.at.files())))
}

func (r *runner) moveTo(next position, text []byte) {
	r.at, r.stored, r.hasCommitted = next, text, true
}

// tellFeeds gives those that want it the places which have been committed.
func (r *runner) tellFeeds() {
	for _, s := range r.sources {
		if listener, listens := s.feed.(format.CommitListener); listens {
			listener.Committed(format.Place{Mark: r.at.Sources[s.name].Mark})
		}
	}
}

// fetch copies a state file from the target, unless the driver has it.
func (r *runner) fetch(ctx context.Context, file string) error {
	err := r.folder.Fill(file, func(to io.Writer) error { return r.ledger.CopyState(ctx, r.Name, file, to) })
	if err != nil {
		return fmt.Errorf("reading its state file %s: %w", file, err)
	}
	return nil
}

// content returns that of a small state file, or nil for no name.
func (r *runner) content(ctx context.Context, file string) ([]byte, error) {
	if file == "" {
		return nil, nil
	}
	if err := r.fetch(ctx, file); err != nil {
		return nil, err
	}
	return os.ReadFile(r.folder.Path(file))
}
