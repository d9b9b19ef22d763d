package database

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlstage"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A cluster's workers can read a large table themselves. The driver exports the job's snapshot, and each task joins it
// on a connection of its own to read a range of the table's pages. So together they see what the driver would have.
//
// A cache must be able to make lost data anew after its job has ended, when the snapshot is gone. So rows that go into
// one always pass through the driver, which keeps them.

// rangeCosts is nil for a table that is small, or cannot be cut.
func (s scan) rangeCosts(gives plan.Estimate, connections int) *step.RangeCosts {
	const fewestPages, fewestPagesPerRange = 2 * pagesPerRange, 16
	if s.table.Pages < fewestPages {
		return nil
	}
	return &step.RangeCosts{
		Rows: gives.Rows(), Bytes: gives.Bytes(), Connecting: s.db.Costs.Startup,
		MostRanges: int(s.table.Pages / fewestPagesPerRange), Connections: connections,
	}
}

// wholeRanges is rangeCosts for a scan that runs outside its database. With a condition it may give few rows.
func (s scan) wholeRanges() *step.RangeCosts {
	if !s.tested.IsTrue() {
		return nil
	}
	gives := s.table.Rows
	gives.RowBytes = s.Schema().RowBytes()
	return s.rangeCosts(gives, defaultConnections)
}

// Lend implements platform.Lender.
func (s scan) Lend(_ *plan.View, o *plan.Operator) *step.RangeCosts {
	if o.FeedsCache() {
		return nil
	}
	return s.wholeRanges()
}

// Lend implements platform.Lender.
func (e *engine) Lend(v *plan.View, o *plan.Operator) *step.RangeCosts {
	if draft := e.Draft(v, o); draft.Err == nil {
		return e.lend(draft.Query, o, v.Estimate(o))
	}
	return nil
}

func (e *engine) lend(q sqlstage.Query, last *plan.Operator, gives plan.Estimate) *step.RangeCosts {
	if !givesMuch(q, gives) {
		return nil
	}
	costs := q.Ops[0].(scan).rangeCosts(gives, e.connections)
	if costs == nil || last.FeedsCache() {
		return nil
	}
	costs.Connecting = e.costs.Startup
	return costs
}

// ranges is nil if the costs are.
func (db *database) ranges(job *step.Job, q sqlstage.Query, schema table.Schema, costs *step.RangeCosts) *step.Ranges {
	if costs == nil {
		return nil
	}
	cut := func(ctx context.Context, count int) ([]step.Range, netip.AddrPort, error) {
		// This may take the snapshot anew, so it comes first.
		if err := db.overwrites(job).holdOffOthers(); err != nil {
			return nil, netip.AddrPort{}, err
		}
		snapshot, err := db.pool(ctx, job).shareSnapshot()
		if snapshot == nil || !snapshot.Server().IsValid() {
			return nil, netip.AddrPort{}, err
		}
		statements, err := db.cut(job, q, schema, count)
		setUp := append([]string{db.Steady}, db.Impatient...)
		ranges := make([]step.Range, len(statements))
		for i, s := range statements {
			s.steady = true
			ranges[i] = step.Range{Direct: workerRange{snapshot, setUp, s.Text(), schema}, InDriver: s}
		}
		return ranges, snapshot.Server(), err
	}
	return &step.Ranges{RangeCosts: *costs, Cut: cut}
}

// A workerRange is a statement with all that another process needs to run it.
type workerRange struct {
	snapshot Snapshot
	setUp    []string
	text     string
	schema   table.Schema
}

// Read implements step.Split.
func (r workerRange) Read(t *step.Task, emit step.Emit) error {
	unreachable := func(reason error) error {
		return fmt.Errorf("%w to the database at %v: %w", step.ErrUnreachable, r.snapshot.Server(), reason)
	}
	c, err := r.snapshot.Connect(t.Context)
	if err != nil {
		return unreachable(err)
	}
	defer c.Close()
	joined, err := r.snapshot.Join(t.Context, c)
	if err != nil {
		return unreachable(err)
	}
	if !joined {
		return unreachable(errOtherServer)
	}
	if err := execAll(t.Context, c, r.setUp); err != nil {
		return err
	}
	return c.Query(t.Context, r.text, r.schema, t.BatchSize, emit)
}

var errOtherServer = errors.New("the server that answers there does not have the job's snapshot")
