package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/topics"
)

const (
	// idleTime is the wait before a quiet topic is looked at again.
	idleTime = 20 * time.Millisecond
	// A batch must end within this, or the brokers abort it. It starts when the job has computed its outputs.
	transactionTime = 2 * time.Minute
)

type follower struct {
	topics.Follower
	options
	name   string
	origin topics.Origin
	state  *state
	// positions has the next offset of each partition that has been seen.
	positions map[int32]int64
	shown     time.Time
}

// run ends only with an error.
func (f *follower) run(ctx context.Context, source topics.Followable, job func(context.Context, *Batch) error) (err error) {
	if f.Cluster, f.Topic, f.origin, err = source.Followed(); err != nil {
		return err
	} else if f.Cluster, err = f.Cluster.Load(); err != nil {
		return err
	}
	f.Client, err = f.Cluster.Reach(ctx, topics.ProducerOptions(kgo.TransactionalID("dalang-"+f.name), kgo.TransactionTimeout(transactionTime), kgo.ProducerLinger(0))...)
	if err != nil {
		return err
	}
	defer f.Client.Close()
	if _, err := topics.Describe(ctx, f.Client, f.Topic); err != nil {
		return err
	} else if f.ID, err = topics.ClusterID(ctx, f.Client); err != nil {
		return err
	}
	// This fences an earlier copy and ends its transaction, so the state is final once it returns.
	if _, _, err := f.Client.ProducerID(ctx); err != nil {
		return err
	} else if f.state, err = loadState(ctx, f.Client, "dalang-state-"+f.name); err != nil {
		return err
	} else if f.positions, err = f.state.positions(f.Topic); err != nil {
		return err
	}
	for err == nil {
		if f.Batch, err = f.wait(ctx); err == nil {
			err = f.runBatch(ctx, job)
		}
	}
	if errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) {
		return fmt.Errorf("%w, or a batch took more than %v to write: %w", ErrFenced, transactionTime, err)
	}
	return err
}

// wait returns the next batch that has messages, with a range for every partition.
func (f *follower) wait(ctx context.Context) ([]topics.Range, error) {
	for {
		ends, err := topics.Ends(ctx, f.Client, f.Topic)
		if err == nil && len(ends) > len(f.positions) {
			err = f.addPartitions(ctx)
		}
		if err != nil {
			return nil, err
		}
		var batch []topics.Range
		var waiting int64
		for partition := range int32(len(f.positions)) {
			start := f.positions[partition]
			batch = append(batch, topics.Range{Topic: f.Topic, Partition: partition, Start: start, End: max(ends[partition], start)})
			waiting += batch[partition].End - start
		}
		if waiting > 0 {
			return bound(batch, waiting, int64(f.batchMessages)), nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(idleTime):
		}
	}
}

// addPartitions starts those of the first batch at the origin, and later ones at their earliest, so that none of theirs is missed.
func (f *follower) addPartitions(ctx context.Context) error {
	origin := f.origin
	if len(f.positions) > 0 {
		origin = topics.Origin{}
	}
	ranges, err := topics.Ranges(ctx, f.Client, f.Topic, origin)
	for _, r := range ranges {
		if _, known := f.positions[r.Partition]; !known {
			f.positions[r.Partition] = r.Start
		}
	}
	return err
}

// bound gives each partition its share of a batch, by how much waits there.
func bound(batch []topics.Range, waiting, most int64) []topics.Range {
	for i, r := range batch {
		if length := r.End - r.Start; waiting > most {
			share := min(int64(float64(length)/float64(waiting)*float64(most)+0.5), length, most)
			batch[i].End, waiting, most = r.Start+share, waiting-length, most-share
		}
	}
	return batch
}

func (f *follower) runBatch(ctx context.Context, job func(context.Context, *Batch) error) error {
	if err := f.Client.BeginTransaction(); err != nil {
		return err
	}
	b := &Batch{state: f.state}
	changes, err := f.produce(ctx, b, job)
	// A cancel must not leave the outcome open, for consumers to wait on.
	const patience = time.Minute
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err != nil {
		ending, cancel := context.WithTimeout(ending, patience/12)
		defer cancel()
		_ = cmp.Or(f.Client.AbortBufferedRecords(ending), f.Client.EndTransaction(ending, kgo.TryAbort))
		return err
	} else if err := f.Client.EndTransaction(ending, kgo.TryCommit); err != nil {
		return err
	}
	f.state.apply(changes)
	for _, r := range f.Batch {
		f.positions[r.Partition] = r.End
	}
	f.show(ctx)
	return nil
}

func (f *follower) produce(ctx context.Context, b *Batch, job func(context.Context, *Batch) error) ([]kgo.Record, error) {
	if err := job(topics.WithFollower(ctx, &f.Follower), b); err != nil {
		return nil, err
	}
	changes := []kgo.Record{f.state.progress(f.Topic, f.Batch)}
	for _, encode := range b.changes {
		more, err := encode()
		if changes = append(changes, more...); err != nil {
			return nil, err
		}
	}
	sender := topics.NewSender(f.Client)
	return changes, cmp.Or(sender.Send(ctx, changes), sender.Flush(ctx))
}

// show copies the positions to the group, for tools that watch its lag. Nothing depends on that.
func (f *follower) show(ctx context.Context) {
	if f.origin.Group != "" && time.Since(f.shown) > time.Second {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		f.shown = time.Now()
		_ = topics.Advance(ctx, f.Client, f.origin.Group, f.Batch)
	}
}
