package executor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rules"
)

// While a job runs, the rows that enter its joins are compared with the estimates by which those were ordered. If
// another order would save much more than has been done, the job stops, and is planned anew with the counts. The work
// that is lost is then a small part of what is gained.

const (
	joinCheckInterval = 20 * time.Millisecond
	// mostReorderings is above one, since a count that was taken early may have been far below the final one.
	mostReorderings = 2
	// A new order must save so many rows, and so many times those that all operators have given so far.
	leastRowsSaved, leastSavingOverWork = 1e6, 2
)

// A reordering is the decision to start a job again.
type reordering struct {
	corrections []rules.Correction
	// revisions has one for this time, and for each before.
	revisions []report.Revision
}

// computeWatchingJoins calls compute, and stops it with step.ErrRevoked if the job is to start again.
func (j *job) computeWatchingJoins(ctx context.Context, compute func(context.Context) error) error {
	if len(j.joins.Checkpoints) == 0 || len(j.reordered.revisions) >= mostReorderings {
		return compute(ctx)
	}
	// A sink may hold on to the context until it commits.
	ctx, stop := context.WithCancelCause(ctx)
	j.root.scope.Defer(func() { stop(nil) })

	computed := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		ticks := time.NewTicker(joinCheckInterval)
		defer ticks.Stop()
		for j.reordering == nil && !j.shared.IsIrrevocable() {
			select {
			case <-computed:
				return
			case <-ticks.C:
			}
			j.checkJoins(stop)
		}
	})
	err := compute(ctx)
	close(computed)
	watcher.Wait()
	if j.reordering != nil {
		return step.ErrRevoked
	}
	return err
}

// checkJoins stops the job if another order of its joins would pay.
func (j *job) checkJoins(stop context.CancelCauseFunc) {
	var work float64
	for _, meter := range j.meters {
		work += float64(meter.Rows.Load())
	}
	rows, operators := map[int]float64{}, map[int]*plan.Operator{}
	for _, c := range j.joins.Checkpoints {
		rows[c.Number], operators[c.Number] = float64(j.meters[c.Operator.Index].Rows.Load()), c.Operator
	}
	found := j.joins.Reconsider(rows)
	if found.Saving < max(leastRowsSaved, leastSavingOverWork*work) {
		return
	}
	revision := report.Revision{At: time.Since(j.started), When: "to order its joins anew"}
	for _, number := range found.Surprises {
		const text = "%v gives at least %s rows, where %s were expected"
		o := operators[number]
		counted, expected := describeRows(plan.Exactly(rows[number])), describeRows(j.first[o.Index])
		revision.Reasons = append(revision.Reasons, fmt.Sprintf(text, o, counted, expected))
	}
	isRevoked := j.shared.Revoke()
	if isRevoked {
		j.reordering = &reordering{found.Corrections, append(j.reordered.revisions, revision)}
		stop(step.ErrRevoked)
	}
}

// reorder returns the next attempt at a job that has stopped for a reordering.
func (j *job) reorder(request Request) *job {
	next := j.again(request)
	next.started, next.reordered = j.started, *j.reordering
	return next
}
