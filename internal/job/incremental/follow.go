package incremental

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
)

// follow runs batches until one fails for good. After any other failure it waits, reconnects, and reads its position
// again, so that it goes on from whatever has been committed.
//
// A copy that starts takes the job over, by its first batch or else by a commit that moves nothing. The copy before it
// then finds another position than it expects, and ends. Any failure before that is likely a mistake, in the query or
// in an address. It ends the new copy, and leaves the old one alone.
func (r *runner) follow(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	f := &follower{runner: r}
	for {
		err := f.turn(ctx)
		for err != nil {
			if !f.mayPass(ctx, err) {
				return err
			}
			f.backOff(ctx, err)
			f.disconnect()
			err = f.load(ctx)
		}
	}
}

type follower struct {
	*runner
	// knowsSources says that a batch has been planned, which shows them.
	knowsSources bool
	// failures counts those since the last turn that went well, and unexplained those since the last outage.
	failures, unexplained int
	// polls has how long the last few took.
	polls [3]time.Duration
}

// turn runs a batch if there is work, and then waits for as long as is due.
func (f *follower) turn(ctx context.Context) error {
	if err := f.takeOver(ctx); err != nil {
		return f.blame(err)
	}
	started := time.Now()
	b := f.newBatch()
	if err := f.pollAll(ctx, b); err != nil {
		return f.blame(err)
	}
	pause := f.pollPause(time.Since(started))
	if b.hasWork() || !f.knowsSources || f.failures > 0 {
		err := f.runBatch(ctx, b)
		f.knowsSources = f.knowsSources || err == nil || errors.Is(err, format.ErrFenced)
		if err != nil {
			return err
		}
		pause = f.batchPause(b, time.Since(started))
	}
	f.failures, f.unexplained = 0, 0
	return sleep(ctx, pause)
}

func (f *follower) takeOver(ctx context.Context) error {
	// A target may not exist before its first rows. The ledger of a job that is planned per batch always does, and such
	// a job must have taken over before any of its outputs commits.
	isReady := f.PerBatch || f.knowsSources && f.stored != nil
	if f.hasCommitted || !isReady {
		return nil
	}
	next := f.successor(time.Now())
	advance := format.Advance{Job: f.Name, From: f.stored, Batch: next.Batch}
	if err := f.complete(&advance, next); err != nil {
		return err
	}
	if err := f.ledger.Commit(ctx, &advance); err != nil {
		return err
	}
	f.moveTo(next, advance.To)
	return nil
}

func (f *follower) pollAll(ctx context.Context, b *batch) error {
	job := f.NewJob()
	defer job.Close()
	for _, s := range f.sources {
		if err := b.poll(ctx, job, s); err != nil {
			return err
		}
	}
	if f.knowsSources && !b.hasWork() {
		f.at.Memory = f.at.Idled(time.Now())
	}
	return nil
}

// pollPause keeps an idle follower's looking to a tenth of its time. One slow answer does not count.
func (f *follower) pollPause(took time.Duration) time.Duration {
	const shortest, longest = 10 * time.Millisecond, 10 * time.Second
	copy(f.polls[1:], f.polls[:])
	f.polls[0] = took
	return max(min(9*slices.Min(f.polls[:]), longest), shortest, f.Pace)
}

// batchPause lets rows gather for a target that suffers from small commits, unless some are waiting.
func (f *follower) batchPause(b *batch, took time.Duration) time.Duration {
	if b.IsNeedless() {
		return time.Second / 10
	}
	for _, news := range b.news {
		if news.Behind > 0 {
			return 0
		}
	}
	pace := f.Pace
	if pacer, hasPace := f.ledger.(format.Pacer); hasPace && pace == 0 {
		pace = pacer.Pace()
	}
	return pace - took
}

// mayPass reports whether another try may do better. A server that is away is waited for without end. Since not every
// such error says so, any other is given a few tries too.
func (f *follower) mayPass(ctx context.Context, failure error) bool {
	const mostTries, mostTakeOvers = 3, 50
	f.failures++
	switch {
	case ctx.Err() != nil || errors.Is(failure, errTakenOver) || errors.Is(failure, format.ErrCannotFollow):
		return false
	case errors.Is(failure, format.ErrFenced):
		return f.failures < mostTakeOvers
	case !f.knowsSources && !f.hasCommitted:
		return false
	case isOutage(failure):
		f.unexplained = 0
		return true
	}
	f.unexplained++
	return f.unexplained < mostTries
}

func isOutage(err error) bool {
	_, isOfNetwork := errors.AsType[*net.OpError](err)
	isIt := func(cause error) bool { return errors.Is(err, cause) }
	causes := []error{format.ErrUnavailable, format.ErrConflict, driver.ErrBadConn, io.ErrUnexpectedEOF}
	return isOfNetwork || slices.ContainsFunc(causes, isIt) || storage.OutcomeOf(err) == storage.Unconfirmed
}

// backOff waits twice as long after each failure, and at random, so that many jobs do not return at once.
func (f *follower) backOff(ctx context.Context, failure error) {
	const first, mostDoublings = 50 * time.Millisecond, 8
	if errors.Is(failure, format.ErrFenced) {
		return // the position tells who has the job now
	}
	longest := first << min(f.failures-1, mostDoublings)
	pause := longest/2 + rand.N(longest/2)
	f.Logger.Warn("job waits to try again", "job", f.Name, "pause", pause.Round(time.Millisecond), "error", failure)
	if f.OnOutage != nil {
		f.OnOutage(failure, pause)
	}
	_ = sleep(ctx, pause) // the next step fails if the context has ended
}

func sleep(ctx context.Context, pause time.Duration) error {
	if pause <= 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return ctx.Err()
}
