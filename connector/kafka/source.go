package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/codec"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/step"
	"github.com/dalang/dalang/internal/topics"
)

// A source reads one range of each partition.
type source struct {
	location
	decoder decoder
	bound
}

// bound is what a job found when it started.
type bound struct {
	loaded topics.Cluster
	ranges []topics.Range
	// valueBytes is the usual size of a message.
	valueBytes float64
}

// A decoder makes batches of records. It can be shipped.
type decoder interface {
	// start returns a function for one goroutine.
	start() func(records []*kgo.Record, emit step.Emit) error
}

func (s source) Profile() plan.Profile {
	const workPerMessage = 150 * time.Nanosecond
	var offsets float64
	for _, r := range s.ranges {
		offsets += float64(r.End - r.Start)
	}
	// Markers, aborted messages and compacted ones have offsets too.
	rows := plan.Between(offsets/2, offsets, 0.8)
	rows.RowBytes = s.valueBytes
	return plan.Profile{Kind: "Read", Detail: s.String(), Rows: plan.Fixed(rows), Work: workPerMessage, Stored: true}
}

func (s source) Bind(ctx context.Context) (_ plan.Op, err error) {
	if f := s.follower(ctx); f != nil {
		const usualBytes = 100
		s.bound = bound{f.Cluster, f.Batch, usualBytes}
		return s, nil
	}
	s.bound, err = s.bind(ctx, 1, func([]*kgo.Record) {})
	return s, err
}

// follower returns the one whose batch this topic stands for, or nil.
func (l location) follower(ctx context.Context) *topics.Follower {
	if f := topics.FollowerOf(ctx); f != nil && f.Topic == l.topic && slices.Equal(f.Cluster.Brokers, l.cluster.Brokers) {
		return f
	}
	return nil
}

// bind finds the ranges, and gives look about so many bytes from their starts.
func (l location) bind(ctx context.Context, sampleBytes int, look func([]*kgo.Record)) (b bound, err error) {
	if b.loaded, err = l.cluster.Load(); err != nil {
		return b, l.explain(err)
	}
	client, err := b.loaded.Reach(ctx)
	if err != nil {
		return b, l.explain(err)
	}
	defer client.Close()
	// All of a job's readers of a topic get the same messages.
	key := fmt.Sprint(l, l.origin.Group, l.origin.Since.UnixNano())
	b.ranges, err = step.ForJob(ctx, key, func(*step.Scope) func() ([]topics.Range, error) {
		return sync.OnceValues(func() ([]topics.Range, error) { return l.findRanges(ctx, client, b.loaded) })
	})()
	bytes, count, enough := 0, 0, errors.New("enough")
	for i, r := range b.ranges {
		if err == nil && bytes < sampleBytes {
			err = r.Read(ctx, client, func(records []*kgo.Record) error {
				look(records)
				for _, record := range records {
					bytes, count = bytes+len(record.Value), count+1
				}
				if count > 0 && bytes*len(b.ranges) >= sampleBytes*(i+1) {
					return enough
				}
				return nil
			})
		}
		if errors.Is(err, enough) {
			err = nil
		}
	}
	b.valueBytes = float64(bytes) / float64(max(count, 1))
	return b, l.explain(err)
}

func (l location) findRanges(ctx context.Context, client *kgo.Client, loaded topics.Cluster) ([]topics.Range, error) {
	if f := l.follower(ctx); f != nil {
		return f.Batch, nil
	}
	ranges, err := topics.Ranges(ctx, client, l.topic, l.origin)
	if err == nil && l.origin.Group != "" {
		step.AfterCommit(ctx, func(ctx context.Context) error {
			client, err := loaded.Connect()
			if err == nil {
				defer client.Close()
				err = topics.Advance(ctx, client, l.origin.Group, ranges)
			}
			if err != nil {
				return l.explain(fmt.Errorf("the outputs are committed, but group %q was not moved on, so the next job will read the same messages; has it running members? %w", l.origin.Group, err))
			}
			return nil
		})
	}
	return ranges, err
}

func (s source) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	var splits []step.Split
	for _, r := range s.ranges {
		if r.Start < r.End {
			splits = append(splits, split{s.loaded, r, s.decoder})
		}
	}
	return b.Scan(splits)
}

type split struct {
	cluster topics.Cluster
	offsets topics.Range
	decoder decoder
}

func (s split) Read(t *step.Task, emit step.Emit) error {
	client, err := s.cluster.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	decode := s.decoder.start()
	return s.offsets.Read(t.Context, client, func(records []*kgo.Record) error {
		for batch := range slices.Chunk(records, t.BatchSize) {
			if err := decode(batch, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

type values struct{}

func (values) start() func([]*kgo.Record, step.Emit) error {
	var texts []string
	return func(records []*kgo.Record, emit step.Emit) error {
		texts = texts[:0]
		for _, r := range records {
			if r.Value != nil {
				texts = append(texts, codec.Text(r.Value))
			}
		}
		return emit(texts)
	}
}

type messages struct{}

func (messages) start() func([]*kgo.Record, step.Emit) error {
	var all []Message
	return func(records []*kgo.Record, emit step.Emit) error {
		all = all[:0]
		for _, r := range records {
			// Neighbours share a buffer, which an append must not write over.
			m := Message{Key: slices.Clip(r.Key), Value: slices.Clip(r.Value), Time: r.Timestamp.UTC(), Partition: r.Partition, Offset: r.Offset}
			for _, h := range r.Headers {
				m.Headers = append(m.Headers, Header{h.Key, slices.Clip(h.Value)})
			}
			all = append(all, m)
		}
		return emit(all)
	}
}
