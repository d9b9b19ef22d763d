package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/job/report"
)

// The states of a job.
const (
	queued, running              = "queued", "running"
	succeeded, failed, cancelled = "succeeded", "failed", "cancelled"
)

// A status is what the API tells of a job.
type status struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	State     string    `json:"state"`
	Error     string    `json:"error,omitempty"`
	Submitted time.Time `json:"submitted"`
	Seconds   float64   `json:"seconds"`
	Platforms []string  `json:"platforms,omitempty"`
	// Activity says what a running job has done last, and Waits that it waits for its client.
	Activity string `json:"activity,omitempty"`
	Waits    bool   `json:"waits,omitempty"`
	// Rows adds up what the sources have given, or the engines that read them.
	Rows         int64    `json:"rows"`
	ReadBytes    int64    `json:"readBytes"`
	SpilledBytes int64    `json:"spilledBytes"`
	Warnings     []string `json:"warnings,omitempty"`
	// Position is that of a named job, whose other figures are those of its latest batch.
	Position *report.Position `json:"position,omitempty"`
}

type job struct {
	id     string
	frames bool
	// isGuest is only for the goroutine that runs it.
	isGuest bool
	cancel  context.CancelCauseFunc
	// results closes when the job has ended.
	results chan []byte
	room    *semaphore.Weighted
	client  *watchdog
	// confirmed has room for one word from the reader.
	confirmed chan struct{}
	samples   samples
	inputs    inputs

	mu     sync.Mutex
	status status
	report *report.Report
	query  query
}

// resultBytes is how far a job runs ahead of the reader of its results.
const resultBytes, resultChunks = 1 << 20, 1024

var (
	errCancelled = errors.New("it was cancelled")
	errLeft      = errors.New("its client went away")
	errShutdown  = errors.New("the server shut down")
)

func newJob(name string, frames bool, stall time.Duration, cancel context.CancelCauseFunc) *job {
	j := &job{
		id: rand.Text(), frames: frames, cancel: cancel, client: newWatchdog(stall, cancel),
		confirmed: make(chan struct{}, 1), results: make(chan []byte, resultChunks),
		room: semaphore.NewWeighted(resultBytes), samples: samples{verdicts: make(chan verdict, 1)},
	}
	j.status = status{ID: j.id, Name: name, State: queued, Submitted: time.Now().UTC()}
	return j
}

func weight(chunk []byte) int64 { return int64(min(len(chunk), resultBytes)) }

func (j *job) Deliver(ctx context.Context, chunk []byte) error {
	defer j.client.await()()
	if err := j.room.Acquire(ctx, weight(chunk)); err != nil {
		return err
	}
	select {
	case j.results <- chunk:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (j *job) AwaitConfirmation(ctx context.Context) error {
	question := []byte(`{"confirm":true}` + "\n")
	if j.frames {
		question = python.AppendFrame(nil, python.ConfirmFrame, nil)
	}
	if err := j.Deliver(ctx, question); err != nil {
		return err
	}
	defer j.client.await()()
	select {
	case <-j.confirmed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (j *job) confirm() {
	select {
	case j.confirmed <- struct{}{}:
	default:
	}
}

// drain hands over the results until the job has ended. If ctx ends or take fails, so does the job.
func (j *job) drain(ctx context.Context, take func(chunk []byte) error) {
	defer context.AfterFunc(ctx, func() { j.cancel(errLeft) })()
	for chunk := range j.results {
		if err := take(chunk); err != nil {
			j.cancel(err)
		}
		j.room.Release(weight(chunk))
	}
}

func (j *job) update(change func(*status)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.status)
}

func (j *job) watch(r *report.Report) {
	j.update(func(s *status) {
		if j.report != nil {
			s.Activity = cmp.Or(report.Activity(j.report, r), s.Activity)
		}
		j.report, s.Seconds, s.Platforms, s.Warnings = r, r.Elapsed.Seconds(), r.Platforms, r.Warnings
		s.Rows, s.ReadBytes, s.SpilledBytes, s.Position = rowsRead(r), 0, 0, r.Position
		for _, o := range r.Operators {
			s.ReadBytes, s.SpilledBytes = s.ReadBytes+o.ReadBytes, s.SpilledBytes+o.SpilledBytes
		}
	})
}

// rowsRead counts rows where they are first known. A database tells only those of a statement's last operator.
func rowsRead(r *report.Report) (rows int64) {
	isCounted := make([]bool, len(r.Operators))
	for i, o := range r.Operators {
		isCounted[i] = slices.ContainsFunc(o.Inputs, func(input int) bool { return isCounted[input] })
		if !isCounted[i] && o.Rows >= 0 {
			rows, isCounted[i] = rows+o.Rows, true
		}
	}
	return rows
}

// end records the outcome. cause is that of the job's context.
func (j *job) end(err, cause error) {
	if _, committing := errors.AsType[*executor.CommitError](err); committing {
		cause = nil // it came too late to stop the job, whose error says which outputs are new
	}
	j.update(func(s *status) {
		switch {
		case err == nil:
			s.State = succeeded
		case cause != nil:
			s.State, s.Error = cancelled, "the job was stopped: "+cause.Error()
		default:
			s.State, s.Error = failed, strings.TrimPrefix(err.Error(), "dalang: ")
		}
	})
}

func (j *job) snapshot() (status, *report.Report) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.status, j.report
}

func (j *job) current() status {
	s, _ := j.snapshot()
	if s.State == running {
		s.Waits = j.client.stalledFor() >= time.Second
	} else {
		s.Activity = ""
	}
	return s
}
