package kafka

import (
	"context"
	"errors"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/system/storage"
)

// OpenLedger implements format.PositionKeeper.
func (l location) OpenLedger(ctx context.Context, _ *step.Job) (format.Ledger, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	if l.parallel {
		return nil, errors.New("a named job commits its position with its messages, which at_least_once rules out")
	}
	ledger, err := topics.OpenLedger(ctx, l.cluster, l.topic)
	if err != nil {
		return nil, l.explain(err)
	}
	return ledger, nil
}

// A naming is what a sink sees of the named job that it writes for.
type naming struct {
	ledger  *topics.Ledger
	advance *format.Advance
	// isShared says that the job's host records the position, and ends the transaction.
	isShared bool
}

// namingOf returns nil for a job that has no name.
func namingOf(job *step.Job) *naming {
	switch host := job.Host.(type) {
	case topics.Sharer:
		ledger, advance := host.Shared()
		return &naming{ledger: ledger, advance: advance, isShared: true}
	case format.Advancer:
		return &naming{ledger: host.Ledger().(*topics.Ledger), advance: host.Advance()}
	}
	return nil
}

// A namedDelivery sends the messages in the transaction that moves a job's position.
type namedDelivery struct {
	holder
	*naming
	journal *topics.Journal
}

// Prepare implements step.Preparer.
func (d *namedDelivery) Prepare(ctx context.Context) error {
	if d.isMissing {
		if err := d.create(ctx, d.ledger.Client()); err != nil {
			return d.explain(err)
		}
		d.journal.Limits.Store(d.topic, d.batchBytes)
	}
	client, err := d.journal.Begin(ctx, d.advance, d.held.Size.Bytes)
	if err != nil {
		return err
	}
	if err := d.sendHeld(ctx, client); err != nil {
		return d.journal.Blame(err)
	}
	if d.isShared {
		return nil
	}
	return d.journal.Record(ctx, d.advance)
}

func (d *namedDelivery) Commit(ctx context.Context) error {
	if d.isShared {
		return nil
	}
	err := d.journal.End(ctx)
	d.outcome = storage.OutcomeOf(err)
	return d.explain(err)
}

func (d *namedDelivery) Close() {
	d.journal.Abort()
	d.scope.Close()
}
