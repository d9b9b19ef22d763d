package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/job/handle"
	"github.com/dalang/dalang/internal/job/incremental"
	"github.com/dalang/dalang/internal/relational/streaming"
)

// A follower is a named job, which package incremental runs. It differs from others in where its position is: not in
// its one target, but in a topic of its own beside the source. So it may have any outputs.
type follower struct {
	name    string
	session *executor.Session
	cluster topics.Cluster
	topic   string
	// source is the op of a read of the topic.
	source format.Followable
	build  func(*Batch) []dalang.Output
	// state is nil until the first batch. It spills within tempDir.
	state   *state
	tempDir string
}

// run ends with an error, or with nil when the context does.
func (f *follower) run(ctx context.Context, batchMessages int) error {
	if f.session.ExplainsOnly() {
		// Starting would fence the copy that is running. So this plans a first batch of the whole topic.
		request, err := f.request(newBatch(&state{store: new(store)}))
		if err != nil {
			return err
		}
		return f.session.ExplainInstead(ctx, request)
	}
	job := f.session.Named(format.Naming{Name: f.name, Follows: true, BatchRows: int64(batchMessages)}, f)
	job.PerBatch, job.RunBatch = true, f.runBatch
	f.tempDir = job.TempDir
	defer f.closeState()
	return f.session.Within(ctx, func(ctx context.Context) error { return incremental.Run(ctx, job) })
}

func (f *follower) request(b *Batch) (executor.Request, error) {
	outputs := f.build(b)
	err := cmp.Or(b.err, b.checkOverwrites(outputs))
	return handle.Request(f.session, f.name, append(outputs, b.outputs...)), err
}

// OpenLedger implements format.PositionKeeper.
func (f *follower) OpenLedger(ctx context.Context, _ *step.Job) (format.Ledger, error) {
	ledger, err := topics.OpenLedger(ctx, f.cluster, "")
	if err != nil {
		return nil, err
	}
	// A name that is misspelled must leave no state behind.
	if _, err := topics.Describe(ctx, ledger.Client(), f.topic); err != nil {
		ledger.Close()
		return nil, err
	}
	journal := &topics.Journal{Topic: f.stateTopic(), TransactionID: topics.IDPrefix + f.name, Upgrade: upgrade}
	ledger.Keep(f.name, journal)
	return checkedLedger{ledger, f}, nil
}

func (f *follower) stateTopic() string { return "dalang-state-" + f.name }

// upgrade takes the progress of version 1, which has a topic and its mark.
func upgrade(entry []byte) ([]byte, error) {
	var progress struct {
		Topic string
		topics.Mark
	}
	if err := json.Unmarshal(entry, &progress); err != nil {
		return nil, err
	}
	mark, _ := json.Marshal(progress.Mark) // it is plain data
	return incremental.PositionAt(topics.SourceName(progress.Topic), mark)
}

// A checkedLedger refuses the position of another topic, before taking over would fence the copy that follows that.
type checkedLedger struct {
	*topics.Ledger
	follower *follower
}

func (l checkedLedger) Position(ctx context.Context, job string) ([]byte, error) {
	text, err := l.Ledger.Position(ctx, job)
	if err != nil {
		return nil, err
	}
	for _, name := range incremental.SourcesOf(text) {
		if name != topics.SourceName(l.follower.topic) {
			const message = "the state in %s is that of following %s; use another name"
			return nil, fmt.Errorf(message, l.follower.stateTopic(), name[len(topics.SourceName("")):])
		}
	}
	return text, nil
}

func (f *follower) runBatch(ctx context.Context, named any) error {
	advancer := named.(format.Advancer)
	h := &host{
		planned: named.(planned), reported: named.(reported), follower: f,
		ledger: advancer.Ledger().(checkedLedger).Ledger, advance: advancer.Advance(),
	}
	h.journal = h.ledger.Journal(f.name)
	defer h.journal.Abort()
	if err := f.loadState(ctx, h.journal, h.advance.From); err != nil {
		return err
	}
	h.batch = newBatch(f.state)
	request, err := f.request(h.batch)
	if err != nil {
		return err
	}
	request.Host = h
	return f.session.Run(ctx, request)
}

type (
	planned  = streaming.Batch
	reported = incremental.Batch
)

// A host is that of a batch's job. It is no format.Advancer, so the outputs commit no position of their own.
type host struct {
	planned
	reported
	follower *follower
	ledger   *topics.Ledger
	journal  *topics.Journal
	advance  *format.Advance
	batch    *Batch
}

// Shared implements topics.Sharer.
func (h *host) Shared() (*topics.Ledger, *format.Advance) { return h.ledger, h.advance }

// Begin implements streaming.Batch. The position is written before any other output commits, since that fails if
// another copy has taken over. The totals are known only after them.
func (h *host) Begin(job *step.Job, p *streaming.Planner) streaming.Setting {
	job.At(step.BeforeCommit, func(ctx context.Context) error { return h.journal.Record(ctx, h.advance) })
	job.At(step.AfterCommit, h.commit)
	return h.planned.Begin(job, p)
}

// Follow implements streaming.Batch. Any source but the topic is read whole.
func (h *host) Follow(ctx context.Context, job *step.Job, source format.Followable) (*streaming.Input, error) {
	name, address := source.Followed()
	ownName, ownAddress := h.follower.source.Followed()
	if name != ownName || address != ownAddress {
		return nil, nil
	}
	in, err := h.planned.Follow(ctx, job, h.follower.source)
	if errors.Is(err, topics.ErrRemade) {
		return nil, fmt.Errorf("%w; delete %s to start afresh", err, h.follower.stateTopic())
	}
	return in, err
}

func (h *host) commit(ctx context.Context) error {
	changes, err := h.batch.changedState()
	if err != nil {
		return err
	}
	if err := h.journal.Send(ctx, changes); err != nil {
		return err
	}
	if err := h.journal.End(ctx); err != nil {
		return err
	}
	return h.follower.state.apply(ctx, changes, h.advance.To)
}
