// Package server runs the jobs of other processes in one session. It speaks our own API, which openapi.yaml
// describes, and Wayang's.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/frontend/jsonplan"
	"github.com/dalang/dalang/internal/job/executor"
)

// Options make a Server.
type Options struct {
	// Token, if set, must come with each request. Without it, requests must be addressed to this machine,
	// and come from the server's own user unless AnyUser is set.
	Token   string
	AnyUser bool
	// Stall is how long a job waits for a client that neither reads nor confirms. If it is 0, a client that has asked
	// for the results may take any time.
	Stall time.Duration
	// Jobs is how many run at once, and Queue how many more may wait.
	Jobs, Queue  int
	RequestBytes int64
	Logger       *slog.Logger
	// OnlyExplained, if set, is called when a job ends with executor.ErrOnlyExplained, before its client is told.
	OnlyExplained func()
}

// A Server is an http.Handler.
type Server struct {
	http.Handler
	options Options
	owner   int
	session *executor.Session
	builder *jsonplan.Builder
	metrics *metrics
	slots   *semaphore.Weighted
	// A guest needs one of guestSlots too. parking has room for those that wait for their clients without either.
	guestSlots, parking *semaphore.Weighted

	stopping context.Context
	stop     context.CancelCauseFunc
	ending   sync.WaitGroup

	mu sync.Mutex
	// admitted counts the jobs that have not ended, with those whose plans are still being read.
	admitted int
	draining bool
	jobs     []*job // the oldest first
	// Guests end by the thousand, and must not push out a job whose client has yet to ask for its results.
	ended, endedGuests []*job
}

// keptJobs is how many that have ended can still be asked about.
const keptJobs = 200

// New returns a server of the session, which the caller closes.
func New(session *executor.Session, options Options) *Server {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	s := &Server{
		options: options,
		session: session,
		builder: jsonplan.NewBuilder(session),
		slots:   semaphore.NewWeighted(int64(options.Jobs)),
	}
	s.guestSlots, s.parking = roomForGuests(session.Budget())
	s.owner = os.Geteuid()
	s.stopping, s.stop = context.WithCancelCause(context.Background())
	s.metrics = newMetrics(s)
	s.Handler = s.guard(s.routes())
	return s
}

// Drain refuses new jobs, and waits for the others. When ctx ends it cancels them.
func (s *Server) Drain(ctx context.Context) {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	defer context.AfterFunc(ctx, func() { s.stop(errShutdown) })()
	s.ending.Wait()
}

var errDraining = refusal{http.StatusServiceUnavailable, "the server is shutting down"}

// admit takes a place in the queue, before a plan is read, so that the queue bounds their memory too.
func (s *Server) admit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.checkRoom()
	if err == nil {
		s.admitted++
	}
	return err
}

// checkRoom is called with the lock held.
func (s *Server) checkRoom() error {
	if s.draining {
		return errDraining
	}
	if s.admitted >= s.options.Jobs+s.options.Queue {
		const text = "the queue is full: the server runs %d jobs at once, and lets %d wait"
		return refusal{http.StatusTooManyRequests, fmt.Sprintf(text, s.options.Jobs, s.options.Queue)}
	}
	return nil
}

// checkHealth says why a new job would be refused, or would wait for other clients rather than for work.
func (s *Server) checkHealth() error {
	// A client that is merely slow takes something sooner than this.
	const noticeable = 5 * time.Second
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkRoom(); err != nil {
		return err
	}
	stalled := 0
	for _, j := range s.jobs {
		if j.current().State == running && j.client.stalledFor() >= noticeable {
			stalled++
		}
	}
	if stalled >= s.options.Jobs {
		return errors.New("no job can start: every running one waits for a client that does not read")
	}
	return nil
}

func (s *Server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admitted--
}

// A planner gives a job's plan once it is the job's turn.
type planner func(context.Context) (*jsonplan.Plan, error)

// start runs a job that has been admitted.
func (s *Server) start(name string, frames bool, plan planner) (*job, error) {
	return s.launch(name, frames, func(ctx context.Context, j *job) error { return s.run(ctx, j, plan) })
}

// launch lists a job, and has a goroutine run it.
func (s *Server) launch(name string, frames bool, run func(context.Context, *job) error) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return nil, errDraining
	}
	ctx, cancel := context.WithCancelCause(s.stopping)
	j := newJob(name, frames, s.options.Stall, cancel)
	s.jobs = append(s.jobs, j)
	s.ending.Go(func() {
		err := run(ctx, j)
		j.end(err, context.Cause(ctx))
		cancel(nil)
		s.retire(j)
		j.samples.end()
		j.inputs.end()
		close(j.results)
	})
	return j, nil
}

func (s *Server) run(ctx context.Context, j *job, plan planner) (err error) {
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.slots.Release(1)
	defer func() {
		if value := recover(); value != nil {
			err = step.NewPanicError(value) // one plan must not end the others
		}
	}()
	j.update(func(now *status) { now.State = running })
	p, err := plan(ctx)
	if err != nil {
		return err
	}
	j.setQuery(queryOf(p))
	request, err := s.builder.Build(ctx, p, j)
	if err != nil {
		return err
	}
	request.Watch = j.watch
	if !p.Explain {
		err := s.session.Run(ctx, request)
		if errors.Is(err, executor.ErrOnlyExplained) && s.options.OnlyExplained != nil {
			s.options.OnlyExplained()
		}
		if err == nil && p.Follows() {
			return context.Cause(ctx)
		}
		return err
	}
	explained, err := s.session.Explain(ctx, request)
	if err == nil {
		j.watch(explained)
	}
	return err
}

func (s *Server) retire(j *job) {
	last := j.current()
	s.metrics.count(last)
	if last.State == succeeded {
		s.options.Logger.Info("job succeeded", "id", j.id, "name", last.Name, "seconds", last.Seconds)
	} else {
		s.options.Logger.Error("job "+last.State, "id", j.id, "name", last.Name, "error", last.Error)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admitted--
	if j.isGuest {
		s.endedGuests = s.keep(s.endedGuests, j)
	} else {
		s.ended = s.keep(s.ended, j)
	}
}

// keep adds a job to some that have ended, and forgets the oldest if they are too many.
func (s *Server) keep(ended []*job, j *job) []*job {
	ended = append(ended, j)
	if len(ended) <= keptJobs {
		return ended
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(other *job) bool { return other == ended[0] })
	return slices.Delete(ended, 0, 1)
}

// list returns the latest first.
func (s *Server) list() []status {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := []status{}
	for _, j := range slices.Backward(s.jobs) {
		all = append(all, j.current())
	}
	return all
}

func (s *Server) find(id string) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.jobs, func(j *job) bool { return j.id == id }); i >= 0 {
		return s.jobs[i], nil
	}
	text := fmt.Sprintf("there is no such job; the server keeps the last %d that ended", keptJobs)
	return nil, refusal{http.StatusNotFound, text}
}

// A refusal is an error with its HTTP status. Any other is the fault of the request.
type refusal struct {
	code    int
	message string
}

func (r refusal) Error() string { return r.message }

func codeOf(err error) int {
	if r, is := errors.AsType[refusal](err); is {
		return r.code
	}
	return http.StatusBadRequest
}
