package server

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/report"
)

// A Guest is a job of another front end, such as the query of a SQL client. It is queued, listed, counted and cancelled
// like any other, but delivers its results itself.
type Guest struct {
	server  *Server
	job     *job
	hasSlot bool
}

// roomForGuests returns how many may work at once, and how many more may be parked. Each worker of a job has pages of
// files and batches that nobody reserves. So a crowd stays within the budget only if few of them run at a time.
func roomForGuests(budget *spill.Budget) (working, parked *semaphore.Weighted) {
	const workingBytes, parkedBytes = 128 << 20, 32 << 20 // for each worker
	const leastWorking, leastParked = 2, 4
	ofWorker := budget.Total() / budget.Workers()
	working = semaphore.NewWeighted(max(ofWorker/workingBytes, leastWorking))
	return working, semaphore.NewWeighted(max(ofWorker/parkedBytes, leastParked))
}

// IsRefusal reports whether an error says that the server takes no job now.
func IsRefusal(err error) bool {
	_, is := errors.AsType[refusal](err)
	return is
}

// Host runs work, which is that of some SQL, as a job when it is its turn.
// If the job is stopped, the error is the cause of that.
func (s *Server) Host(ctx context.Context, name, sql string, work func(context.Context, *Guest) error) error {
	if err := s.admit(); err != nil {
		return err
	}
	var failure error
	j, err := s.launch(name, false, func(ofJob context.Context, j *job) error {
		j.isGuest = true
		j.setQuery(query{text: sql, namesJob: true})
		j.client.claim()
		defer context.AfterFunc(ctx, func() { j.cancel(context.Cause(ctx)) })()
		guest := &Guest{server: s, job: j}
		failure = guest.inTurn(ofJob, func() error {
			j.update(func(now *status) { now.State = running })
			return work(ofJob, guest)
		})
		if cause := context.Cause(ofJob); failure != nil && cause != nil && errors.Is(failure, context.Canceled) {
			failure = Stopped{cause}
		}
		return failure
	})
	if err != nil {
		s.leave()
		return err
	}
	<-j.results // which only closes
	return failure
}

// Stopped is the error of a guest that was cancelled.
type Stopped struct{ Cause error }

func (s Stopped) Error() string { return "the query was stopped: " + s.Cause.Error() }
func (s Stopped) Unwrap() error { return s.Cause }

// InTurn gives a slot to work that is no job, such as planning one.
func (s *Server) InTurn(ctx context.Context, work func() error) error {
	return (&Guest{server: s}).inTurn(ctx, work)
}

func (g *Guest) inTurn(ctx context.Context, work func() error) (err error) {
	if err := g.takeSlot(ctx); err != nil {
		return err
	}
	defer g.freeSlot()
	defer func() {
		if value := recover(); value != nil {
			err = step.NewPanicError(value) // one query must not end the others
		}
	}()
	return work()
}

func (g *Guest) takeSlot(ctx context.Context) error {
	if err := g.server.guestSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	if err := g.server.slots.Acquire(ctx, 1); err != nil {
		g.server.guestSlots.Release(1)
		return err
	}
	g.hasSlot = true
	return nil
}

func (g *Guest) freeSlot() {
	if g.hasSlot {
		g.server.slots.Release(1)
		g.server.guestSlots.Release(1)
	}
	g.hasSlot = false
}

// Watch is that of the job's request.
func (g *Guest) Watch(r *report.Report) { g.job.watch(r) }

// AwaitClient calls wait, which returns when the client has taken something. A client may keep a cursor open for
// minutes. So the job lends its slot to others meanwhile, as soon as the budget has room for one more that is parked.
func (g *Guest) AwaitClient(ctx context.Context, wait func() error) error {
	waiting, stop := context.WithCancel(ctx)
	var parking sync.WaitGroup
	parking.Go(func() {
		if g.server.parking.Acquire(waiting, 1) == nil {
			g.freeSlot()
		}
	})
	done := g.job.client.await()
	err := wait()
	done()
	stop()
	parking.Wait()
	if g.hasSlot {
		return err
	}
	defer g.server.parking.Release(1)
	if err != nil {
		return err
	}
	return g.takeSlot(ctx)
}
