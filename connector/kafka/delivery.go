package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/system/storage"
)

// A holder keeps the messages until the job has computed all its outputs. An open
// transaction holds up every consumer of committed messages, and brokers end a long one.
type holder struct {
	sink
	scope   step.Scope
	process *step.Process
	held    *step.Step
	// outcome is that of a transaction which the delivery itself ends.
	outcome storage.Outcome
}

func (*holder) Target() string { return "" }

func (h *holder) Receive(ctx context.Context, p *step.Process, meter *step.Meter, s step.Stream) (err error) {
	h.process = p
	h.held, err = step.Local{Process: p}.Keep(ctx, &h.scope, step.FeedOf(s, meter))
	return err
}

func (h *holder) sendHeld(ctx context.Context, client *kgo.Client) error {
	stream := h.process.Stream(step.Drained(h.held))
	return h.send(ctx, client, func(emit step.Emit) (err error) {
		ctx, stop := step.WithStop(ctx)
		defer stop(nil)
		for read, partition := stream.Open(ctx), 0; partition < stream.Partitions && err == nil; partition++ {
			err = read(partition, emit)
		}
		return err
	})
}

// Outcome implements step.Dependent.
func (h *holder) Outcome() storage.Outcome { return h.outcome }

// A delivery sends the messages in a transaction of their own.
type delivery struct {
	holder
	// client is set while its transaction is open.
	client *kgo.Client
	id     string
}

// Prepare implements step.Preparer.
func (d *delivery) Prepare(ctx context.Context) error {
	d.id = topics.IDPrefix + rand.Text()
	timeout := topics.TimeoutFor(d.held.Size.Bytes)
	limit := func(string) int32 { return d.batchBytes }
	options := topics.ProducerOptions(limit, kgo.TransactionalID(d.id), kgo.TransactionTimeout(timeout))
	client, err := d.loaded.Connect(options...)
	if err != nil {
		return d.explain(err)
	}
	d.scope.Defer(client.Close)
	if d.isMissing {
		err = d.create(ctx, client)
	}
	if err == nil {
		err = client.BeginTransaction()
	}
	if err != nil {
		return d.explain(err)
	}
	d.client = client
	return d.sendHeld(ctx, client)
}

func (d *delivery) Commit(ctx context.Context) error {
	client := d.client
	d.client, d.outcome = nil, storage.Unconfirmed
	if err := client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		const text = "the commit was not confirmed, so consumers will see either all the messages or none: %w"
		return d.explain(fmt.Errorf(text, err))
	}
	d.outcome = storage.Committed
	topics.AwaitMarkers(ctx, client, d.id) // or the next job might not see the messages
	return nil
}

func (d *delivery) Close() {
	defer d.scope.Close()
	if d.client == nil {
		return
	}
	topics.Abort(d.client)
	if d.mode == storage.Create {
		const patience = 5 * time.Second
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_, _ = kadm.NewClient(d.client).DeleteTopic(ctx, d.topic) // or the job could not be run again
	}
}

// A parallelDelivery only has the tasks run, since they write the messages themselves.
type parallelDelivery struct{}

func (parallelDelivery) Target() string               { return "" }
func (parallelDelivery) Commit(context.Context) error { return nil }
func (parallelDelivery) Close()                       {}

func (parallelDelivery) Receive(ctx context.Context, p *step.Process, _ *step.Meter, s step.Stream) error {
	return p.Gather(ctx, s, func(codec.Batch) error { return nil })
}

// Outcome implements step.Dependent. Messages in no transaction show as they are sent.
func (parallelDelivery) Outcome() storage.Outcome { return storage.Committed }
