package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/plan"
)

// A source reads one range of each partition.
type source struct {
	location
	decoder decoder
	// batch is set in a named job.
	batch *batch
	bound
}

// bound is what a job found when it started.
type bound struct {
	loaded topics.Cluster
	ranges []topics.Range
	// valueBytes is the usual size of a message.
	valueBytes float64
}

func (b bound) offsets() (count float64) {
	for _, r := range b.ranges {
		count += float64(r.End - r.Start)
	}
	return count
}

// A decoder makes batches of records. It can be shipped.
type decoder interface {
	// start returns a function for one goroutine.
	start(t *step.Task) func(records []*kgo.Record, emit step.Emit) error
}

func (s source) Profile() plan.Profile {
	const workPerMessage = 150 * time.Nanosecond
	// Markers, aborted messages and compacted ones have offsets too.
	rows := plan.Between(s.offsets()/2, s.offsets(), 0.8)
	rows.RowBytes = s.valueBytes
	return plan.Profile{Kind: "Read", Detail: s.String(), Rows: plan.Fixed(rows), Work: workPerMessage, Stored: true}
}

func (s source) Bind(ctx context.Context, job *step.Job) (plan.Op, error) {
	client, err := s.bind(ctx, job)
	if err == nil && s.batch == nil {
		_, err = s.sample(ctx, client, s.ranges, 0, func([]*kgo.Record) error { return nil })
	}
	return s, s.explain(err)
}

// bind finds the ranges. It returns a client that lasts as long as the job.
func (s *source) bind(ctx context.Context, job *step.Job) (*kgo.Client, error) {
	const usualBytes = 100
	if s.batch != nil {
		s.bound = bound{s.batch.feed.Cluster, s.batch.ranges, usualBytes}
		return s.batch.feed.Client, nil
	}
	loaded, err := s.cluster.Load()
	if err != nil {
		return nil, err
	}
	// All of a job's readers of a topic get the same messages.
	key := fmt.Sprint(s.location, s.origin.Group, s.origin.Since.UnixNano())
	found, err := step.ForJob(job, key, func(scope *step.Scope) func() (reading, error) {
		return sync.OnceValues(func() (reading, error) {
			client, err := loaded.Reach(ctx)
			if err != nil {
				return reading{}, err
			}
			scope.Defer(client.Close)
			ranges, err := topics.Ranges(ctx, client, s.topic, s.origin)
			return reading{client, ranges}, err
		})
	})()
	s.bound = bound{loaded, found.ranges, usualBytes}
	return found.client, err
}

// A reading is what a job's sources of one topic share.
type reading struct {
	client *kgo.Client
	ranges []topics.Range
}

// allBytes has a sample take every message.
const allBytes = math.MaxInt

// sample gives look about so many bytes of values from the starts of some ranges, and notes the size of a value.
// It reports whether those were all.
func (s *source) sample(
	ctx context.Context, client *kgo.Client, ranges []topics.Range, wanted int, look func([]*kgo.Record) error,
) (isWhole bool, _ error) {
	bytes, count, enough := 0, 0, errors.New("enough")
	isWhole = true
	for i, r := range ranges {
		if bytes > wanted {
			isWhole = isWhole && r.Start >= r.End
			continue
		}
		err := r.Read(ctx, client, func(records []*kgo.Record) error {
			for _, record := range records {
				bytes += len(record.Value)
			}
			count += len(records)
			if err := look(records); err != nil {
				return err
			}
			if bytes > wanted/len(ranges)*(i+1) {
				return enough
			}
			return nil
		})
		if errors.Is(err, enough) {
			isWhole = false
		} else if err != nil {
			return false, err
		}
	}
	if count > 0 {
		s.valueBytes = float64(bytes) / float64(count)
	}
	return isWhole, nil
}

func (s source) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	var splits []step.Split
	for _, r := range s.ranges {
		switch own := (split{s.loaded, r, s.decoder}); {
		case r.Start >= r.End:
		case s.batch != nil && b.SharesMemory:
			// A batch is too short to connect for.
			splits = append(splits, borrowingSplit{own, s.batch.feed.Client})
		default:
			splits = append(splits, own)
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
	return s.readWith(client, t, emit)
}

// A borrowingSplit reads with a client that is open already. It cannot be shipped.
type borrowingSplit struct {
	split
	client *kgo.Client
}

func (s borrowingSplit) Read(t *step.Task, emit step.Emit) error {
	return s.readWith(s.client, t, emit)
}

func (s split) readWith(client *kgo.Client, t *step.Task, emit step.Emit) error {
	decode := s.decoder.start(t)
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

func (values) start(*step.Task) func([]*kgo.Record, step.Emit) error {
	var texts []string
	return func(records []*kgo.Record, emit step.Emit) error {
		texts = texts[:0]
		for _, r := range records {
			if r.Value != nil {
				texts = append(texts, codec.UnsafeString(r.Value))
			}
		}
		return emit(texts)
	}
}

type messages struct{}

func (messages) start(*step.Task) func([]*kgo.Record, step.Emit) error {
	var all []Message
	return func(records []*kgo.Record, emit step.Emit) error {
		all = all[:0]
		for _, r := range records {
			// Neighbours share a buffer, which an append must not write over.
			m := Message{
				Key:       slices.Clip(r.Key),
				Value:     slices.Clip(r.Value),
				Time:      r.Timestamp.UTC(),
				Partition: r.Partition,
				Offset:    r.Offset,
			}
			for _, h := range r.Headers {
				m.Headers = append(m.Headers, Header{h.Key, slices.Clip(h.Value)})
			}
			all = append(all, m)
		}
		return emit(all)
	}
}
