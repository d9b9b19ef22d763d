package pgwire

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/frontend/server"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/sql"
)

// A result is the rows of a statement. Its job gives batches to the connection's goroutine, and waits while the last
// has not been taken. So a client that reads slowly holds the job back, all the way to its sources.
type result struct {
	batches chan *table.Batch
	stop    context.CancelCauseFunc
	notices *notices
	// columns is final once a batch has come, or batches is closed. Until then the job may start again with wider types.
	columns table.Schema
	// err is set before batches is closed.
	err error

	// current is the batch that is being sent, of which sent rows have been.
	current  *table.Batch
	sent     int
	hasEnded bool
}

// notices are the warnings of a statement, each once.
type notices struct {
	mu    sync.Mutex
	texts []string
}

func (n *notices) add(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Contains(n.texts, text) {
		n.texts = append(n.texts, text)
	}
}

func (n *notices) take() (texts []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	texts, n.texts = n.texts, nil
	return texts
}

// resultOfTexts has the values of each column, and no job.
func resultOfTexts(names []string, columns ...[]string) *result {
	r := &result{batches: make(chan *table.Batch, 1), stop: func(error) {}, notices: new(notices)}
	r.giveTexts(names, columns...)
	close(r.batches)
	return r
}

func (r *result) giveTexts(names []string, columns ...[]string) {
	b := &table.Batch{Rows: len(columns[0])}
	r.columns = nil
	for i, name := range names {
		r.columns = append(r.columns, table.Column{Name: name, Type: table.Of(table.Text)})
		b.Columns = append(b.Columns, table.VectorOf(columns[i], nil))
	}
	r.batches <- b
}

const planColumn = "QUERY PLAN"

// start runs a task as a job of the server.
func (c *connection) start(t *task) *result {
	ctx, stop := context.WithCancelCause(c.ctx)
	r := &result{batches: make(chan *table.Batch, 1), stop: stop, notices: t.notices}
	go func() {
		defer close(r.batches)
		defer stop(nil)
		work := func(ctx context.Context, guest *server.Guest) error { return c.run(ctx, guest, t, r) }
		r.err = t.explain(c.jobs.Host(ctx, jobName(t.query.Text), t.query.Text, work))
	}()
	return r
}

// jobName is the start of a statement, on one line and without secrets.
func jobName(text string) string {
	const maskedBytes, shownBytes = 8 << 10, 200
	name := strings.Join(strings.Fields(sql.Masked(text[:min(len(text), maskedBytes)])), " ")
	if len(name) > shownBytes {
		return strings.ToValidUTF8(name[:shownBytes], "") + "…"
	}
	return name
}

func (s *Server) run(ctx context.Context, guest *server.Guest, t *task, r *result) error {
	var last *report.Report
	t.request.Watch = func(now *report.Report) {
		last = now
		guest.Watch(now)
	}
	var rows sink
	if !t.explains {
		rows.planned = func(columns table.Schema) { r.columns = columns }
		rows.give = func(ctx context.Context, b *table.Batch) error { return r.give(ctx, guest, b) }
	}
	var err error
	if t.explains && !t.analyzes {
		last, err = s.session.Explain(ctx, t.into(rows))
	} else {
		err = s.session.Run(ctx, t.into(rows))
	}
	if err != nil {
		return err
	}
	if t.explains {
		guest.Watch(last)
		r.giveTexts([]string{planColumn}, strings.Split(strings.TrimRight(last.String(), "\n"), "\n"))
		return nil
	}
	ofSession, _ := s.session.Configured()
	for _, text := range last.Warnings[len(ofSession):] {
		t.notices.add(text)
	}
	return nil
}

// give hands a batch to the connection.
func (r *result) give(ctx context.Context, guest *server.Guest, b *table.Batch) error {
	const brief = 50 * time.Millisecond // a client that keeps reading takes a batch sooner
	send := func(timeout <-chan time.Time) (isSent bool, _ error) {
		select {
		case r.batches <- b:
			return true, nil
		case <-timeout:
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	if isSent, err := send(time.After(brief)); isSent || err != nil {
		return err
	}
	return guest.AwaitClient(ctx, func() error {
		_, err := send(nil)
		return err
	})
}

// advance waits until current has a row to send, or the result has ended. It calls idle, if set, when that takes long.
// If ctx ends, so does the job.
func (r *result) advance(ctx context.Context, idle func()) error {
	const long = 20 * time.Millisecond
	if ctx.Err() != nil {
		r.end(context.Cause(ctx))
	}
	for !r.hasEnded && (r.current == nil || r.sent == r.current.Rows) {
		var pause <-chan time.Time
		if idle != nil {
			pause = time.After(long)
		}
		select {
		case b, isOpen := <-r.batches:
			r.current, r.sent, r.hasEnded = b, 0, !isOpen
		case <-pause:
			idle()
			idle = nil
		case <-ctx.Done():
			r.end(context.Cause(ctx))
		}
	}
	if r.hasEnded {
		return r.err
	}
	return nil
}

// end stops the job, and waits for it. A result that loses rows by this fails from then on.
func (r *result) end(cause error) {
	if r.hasEnded {
		return
	}
	r.stop(cause)
	losesRows := r.current != nil && r.sent < r.current.Rows
	for range r.batches {
		losesRows = true
	}
	if losesRows {
		r.err = cmp.Or(r.err, cause)
	}
	r.current, r.hasEnded = nil, true
}

func (r *result) awaitColumns(ctx context.Context) (table.Schema, error) {
	err := r.advance(ctx, nil)
	return r.columns, err
}

// A sink is the output of a query's job. Either function may be nil.
type sink struct {
	planned func(table.Schema)
	give    func(context.Context, *table.Batch) error
	job     *step.Job // set by Stage
}

func (sink) Profile() plan.Profile { return plan.Profile{Kind: "Send", InDriver: true, Follows: true} }

func (s sink) For(columns table.Schema) (plan.Op, error) {
	if s.planned != nil {
		s.planned(columns)
	}
	return s, nil
}

func (s sink) Stage(_ context.Context, job *step.Job) (plan.Op, step.Delivery, error) {
	s.job = job
	return s, s, nil
}

func (sink) Lower(_ *step.Builder, args []step.Arg) *step.Step { return args[0].Step }
func (sink) Target() string                                    { return "" }
func (sink) Commit(context.Context) error                      { return nil }
func (sink) Close()                                            {}

// ShowsRows implements step.Shower.
func (sink) ShowsRows() {}

func (s sink) Receive(ctx context.Context, process *step.Process, meter *step.Meter, rows step.Stream) error {
	return process.Consume(ctx, meter, process.Gathered(ctx, rows), func(t *step.Task, in step.Input) error {
		return in(func(b codec.Batch) error {
			if s.give == nil || b.(*table.Batch).Rows == 0 {
				return nil
			}
			if err := s.job.MakeIrrevocable(); err != nil {
				return err
			}
			return s.give(t.Context, b.(*table.Batch))
		})
	})
}
