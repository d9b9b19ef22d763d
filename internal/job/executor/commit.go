package executor

import (
	"context"
	"errors"
	"strings"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A CommitError is the failure of a job with several sinks, after some of them may have changed.
// Each sink is in one of the lists, under the name that reports give it.
type CommitError struct {
	// New lists the sinks that have the job's rows.
	New []string
	// Unconfirmed lists those that have either all of the job's rows or none, since the answer to a commit was lost.
	Unconfirmed []string
	// Unchanged lists those that are as they were.
	Unchanged []string
	// Err is the failure of the commit that stopped the job.
	Err error
}

func (e *CommitError) Error() string {
	text := e.Err.Error()
	add := func(heading string, names []string) {
		if len(names) > 0 {
			text += "\n" + heading + ": " + strings.Join(names, ", ")
		}
	}
	if len(e.New)+len(e.Unconfirmed) == 0 {
		text += "\nno output is new"
	}
	add("new outputs", e.New)
	add("outputs that may be new", e.Unconfirmed)
	add("unchanged outputs", e.Unchanged)
	return text
}

func (e *CommitError) Unwrap() error { return e.Err }

// An output is a sink with the driver's end of it.
type output struct {
	*plan.Operator
	delivery step.Delivery
	outcome  storage.Outcome
}

// commit prepares every output, and then commits them in turn. Nothing makes several systems commit as one, so
// whatever can fail belongs in Prepare, and a failure after that tells which outputs are new.
func (j *job) commit(ctx context.Context, deliveries []step.Delivery) error {
	if err := j.shared.Reach(ctx, step.Computed); err != nil {
		return err
	}
	j.scheduleBookmarks()
	var writes, results []*output
	for i, o := range j.graph.Outputs {
		if preparer, prepares := deliveries[i].(step.Preparer); prepares {
			if err := preparer.Prepare(ctx); err != nil {
				return j.meters[o.Index].Blame(err)
			}
		}
		if checker, checks := deliveries[i].(step.Prechecker); checks && len(writes) > 0 {
			if err := checker.Precheck(ctx); err != nil {
				return j.meters[o.Index].Blame(err)
			}
		}
		if o.Profile.Writes {
			writes = append(writes, &output{Operator: o, delivery: deliveries[i]})
		} else {
			results = append(results, &output{Operator: o, delivery: deliveries[i]})
		}
	}
	if err := errors.Join(j.shared.Reach(ctx, step.BeforeCommit), ctx.Err()); err != nil {
		return err
	}

	// From here a cancel would leave some outputs new and others old.
	ctx = context.WithoutCancel(ctx)
	j.committing = true
	// The program's own variables come last, so that they change only if every write has landed.
	for _, o := range append(writes, results...) {
		err := o.delivery.Commit(ctx)
		o.outcome = storage.OutcomeOf(err)
		if err != nil {
			return tellOutcomes(writes, j.meters[o.Index].Blame(err))
		}
	}
	if err := j.shared.Reach(ctx, step.AfterCommit); err != nil {
		return tellOutcomes(writes, err)
	}
	return nil
}

// tellOutcomes adds to a failure what has become of each write. The failure of a lone write says that by itself.
func tellOutcomes(writes []*output, failure error) error {
	if len(writes) < 2 {
		return failure
	}
	told := &CommitError{Err: failure}
	for _, o := range writes {
		outcome := o.outcome
		if dependent, depends := o.delivery.(step.Dependent); depends {
			outcome = dependent.Outcome()
		}
		switch outcome {
		case storage.Committed:
			told.New = append(told.New, o.Profile.Detail)
		case storage.Unconfirmed:
			told.Unconfirmed = append(told.Unconfirmed, o.Profile.Detail)
		case storage.Unchanged:
			told.Unchanged = append(told.Unchanged, o.Profile.Detail)
		}
	}
	return told
}
