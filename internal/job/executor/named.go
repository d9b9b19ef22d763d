package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/incremental"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
)

// A request whose write has a name is run in batches, by package incremental. Each of those is the same request with
// a Host, which narrows the sources to their new rows and gives the target a position to commit.

// namedWrite returns that of a request which is not a batch already, or nil.
func namedWrite(request *Request) *format.NamedWrite {
	for _, output := range request.Outputs {
		write, isNamed := output.Op.(format.NamedWrite)
		if !isNamed || request.Host != nil || request.Err != nil {
			continue
		}
		if len(request.Outputs) > 1 {
			request.Err = errors.New("a named job has one output, since its position is a part of that one's commit; " +
				"run a job of its own for each")
			return nil
		}
		return &write
	}
	return nil
}

// Named returns what package incremental needs of the session, for a job whose RunBatch is still to be set.
func (s *Session) Named(naming format.Naming, target format.PositionKeeper) incremental.Job {
	deliver := func(ctx context.Context, host any, output *plan.Node) error {
		j := s.newJob(Request{Name: naming.Name})
		return j.with(ctx, Request{Outputs: []*plan.Node{output}, Host: host}, j.run)
	}
	return incremental.Job{
		Naming: naming, Target: target, Deliver: deliver, NewJob: s.newStepJob, TempDir: s.stores.TempDir, Logger: s.logger,
	}
}

func (s *Session) newStepJob() *step.Job {
	job := step.NewJob(s.stores)
	job.StateFolder, job.SampleBytes = s.stateFolder, s.sampleBytes
	job.Zone, job.Memory, job.Workers = s.optimizer.Zone, s.driver.Budget.Total(), s.driver.Workers
	return job
}

// inBatches has run, which is that of package incremental, call each with the request of a batch.
func (s *Session) inBatches(
	parent context.Context, request Request, write *format.NamedWrite,
	run func(context.Context, incremental.Job) error, each func(context.Context, Request) error,
) error {
	ctx, leave, err := s.enter(parent)
	if err != nil {
		return fmt.Errorf("dalang: %w", err)
	}
	defer leave()
	if request.Name == "" {
		request.Name = write.Name
	}
	job := s.Named(write.Naming, write.Target)
	job.TargetName, job.TargetAddress = write.TargetName, write.TargetAddress
	job.Upserts, job.OnOutage = write.Upserts, request.OnOutage
	job.RunBatch = func(ctx context.Context, host any) error {
		request.Host = host
		return each(ctx, request)
	}
	return run(ctx, job)
}

func (s *Session) explainBatch(
	ctx context.Context, request Request, write *format.NamedWrite,
) (planned *report.Report, _ error) {
	err := s.inBatches(ctx, request, write, incremental.Explain, func(ctx context.Context, batch Request) (err error) {
		planned, err = s.Explain(ctx, batch)
		return err
	})
	return planned, err
}

// batch returns what the job is one of, or nil.
func (j *job) batch() incremental.Batch {
	if j.shared == nil {
		return nil
	}
	batch, _ := j.shared.Host.(incremental.Batch)
	return batch
}

// isNeedless reports that the job is a batch which has found nothing new.
func (j *job) isNeedless() bool { return j.batch() != nil && j.batch().IsNeedless() }

// needlessReport has no plan, since none has run.
func (j *job) needlessReport() *report.Report {
	r := &report.Report{Job: j.name, Elapsed: max(time.Since(j.started), 1), Warnings: slices.Clone(j.warnings)}
	j.batch().Describe(r, false)
	if warning := j.batch().WaitsFor(); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}
	return r
}

// Positions returns those of the named jobs that write a target.
func (s *Session) Positions(ctx context.Context, target format.Sink) (all []report.Position, _ error) {
	err := s.withLedger(ctx, target, func(ctx context.Context, ledger format.Ledger) (err error) {
		all, err = incremental.Positions(ctx, ledger)
		return err
	})
	return all, err
}

// ResetPosition has a named job start afresh.
func (s *Session) ResetPosition(ctx context.Context, target format.Sink, name string) error {
	return s.withLedger(ctx, target, func(ctx context.Context, ledger format.Ledger) error {
		if s.explainsOnly {
			return ErrOnlyExplained
		}
		return incremental.Reset(ctx, ledger, name)
	})
}

func (s *Session) withLedger(
	parent context.Context, target format.Sink, use func(context.Context, format.Ledger) error,
) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("dalang: %w", err)
		}
	}()
	ctx, leave, err := s.enter(parent)
	if err != nil {
		return err
	}
	defer leave()
	keeper, err := format.KeeperOf(target)
	if err != nil {
		return err
	}
	job := s.newStepJob()
	defer job.Close()
	ledger, err := keeper.OpenLedger(ctx, job)
	if err != nil {
		return err
	}
	defer ledger.Close()
	return use(ctx, ledger)
}
