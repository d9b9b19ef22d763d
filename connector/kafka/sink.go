package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/codec"
	"github.com/dalang/dalang/internal/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/step"
	"github.com/dalang/dalang/internal/storage"
	"github.com/dalang/dalang/internal/table"
	"github.com/dalang/dalang/internal/textrows"
	"github.com/dalang/dalang/internal/topics"
)

// A sink writes strings or Messages, or rows if it has an encoder.
type sink struct {
	location
	mode    storage.Mode
	encoder step.Kernel
	// These are set by Stage. batchBytes is the most that the topic takes at once.
	loaded     topics.Cluster
	batchBytes int32
}

type rowSink struct{ sink sink }

func (s rowSink) Profile() plan.Profile { return s.sink.Profile() }

func (s rowSink) For(schema table.Schema) (_ plan.Op, err error) {
	if s.sink.whole {
		s.sink.encoder, err = newMessageEncoder(schema)
		return s.sink, err
	}
	encoder := rowEncoder{textrows.JSONLines{Schema: schema}, -1}
	if s.sink.keyColumn != "" {
		if encoder.key, err = table.FindField(s.sink.keyColumn, schema.Names()); err != nil {
			return nil, fmt.Errorf("KeyBy: %w", err)
		}
	}
	s.sink.encoder = encoder
	return s.sink, format.CheckNames(schema)
}

// A rowEncoder is the kernel that makes Messages of rows.
type rowEncoder struct {
	textrows.JSONLines
	key int
}

func (e rowEncoder) Run(_ *step.Task, in []step.Input, emit step.Emit) error {
	return in[0](func(batch codec.Batch) error {
		b := batch.(*table.Batch)
		all := make([]Message, 0, b.Rows)
		for line := range bytes.Lines(e.Append(nil, b)) {
			m, row := Message{Value: slices.Clip(line[:len(line)-1])}, len(all)
			if e.key >= 0 && !b.Columns[e.key].IsNull(row) {
				m.Key = []byte(table.Format(b.Columns[e.key], e.Schema[e.key].Type, row))
			}
			all = append(all, m)
		}
		return emit(all)
	})
}

func (s sink) Profile() plan.Profile {
	const workPerMessage = 300 * time.Nanosecond
	return plan.Profile{Kind: "Write", Detail: s.String(), Work: workPerMessage, Stored: true}
}

func (s sink) Stage(ctx context.Context) (_ plan.Op, _ step.Delivery, err error) {
	f := topics.FollowerOf(ctx)
	if f != nil {
		if joined, _ := f.Joined.Load(s.String()); joined == true && !s.parallel && s.mode == storage.Append {
			return s, &delivery{sink: s, shared: f.Client}, nil
		}
	}
	if s.loaded, err = s.cluster.Load(); err != nil {
		return nil, nil, s.explain(err)
	}
	client, err := s.loaded.Reach(ctx)
	if err != nil {
		return nil, nil, s.explain(err)
	}
	defer client.Close()
	switch _, err = topics.Describe(ctx, client, s.topic); {
	case s.mode == storage.Create && err == nil:
		return nil, nil, s.explain(errExists)
	case s.mode == storage.Create && errors.Is(err, topics.ErrNoTopic):
		if err = nil; s.parallel {
			err = s.create(ctx, client)
		}
	case errors.Is(err, topics.ErrNoTopic):
		err = fmt.Errorf("%w; create it, or use the mode Create", err)
	}
	s.batchBytes = largestBatch(ctx, client, s.topic)
	d := &delivery{sink: s}
	if f != nil && err == nil && !s.parallel {
		var id string
		if id, err = topics.ClusterID(ctx, client); s.mode == storage.Create {
			err = errors.New("each batch would create it; use the mode Append")
		} else if f.Joined.Store(s.String(), err == nil && id == f.ID); id == f.ID {
			d.shared = f.Client
		}
	}
	return s, d, s.explain(err)
}

var errExists = fmt.Errorf("%w; use the mode Append", fs.ErrExist)

// create leaves the partitions and the replicas to the brokers' defaults.
func (s sink) create(ctx context.Context, client *kgo.Client) error {
	_, err := kadm.NewClient(client).CreateTopic(ctx, -1, -1, nil, s.topic)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return errExists
	} else if err != nil {
		return err
	}
	return topics.Await(ctx, client, s.topic)
}

// largestBatch gives the client's default to one who may not ask.
func largestBatch(ctx context.Context, client *kgo.Client, topic string) int32 {
	const usual, least, most = 1_000_012, 512, 32 << 20
	if limit, err := strconv.Atoi(topics.Config(ctx, client, topic, "max.message.bytes")); err == nil {
		return int32(min(max(limit, least), most))
	}
	return usual
}

func (s sink) Lower(b *step.Builder, args []step.Arg) *step.Step {
	in := args[0].Step
	if s.encoder != nil {
		in = b.Pipe(in, s.encoder, ofMessages)
	}
	if s.parallel {
		return b.Pipe(step.Bundle(in, 2*b.Workers), s, in.Type)
	}
	return in
}

// Run writes one partition, at least once. It emits nothing.
func (s sink) Run(t *step.Task, in []step.Input, _ step.Emit) error {
	client, err := s.loaded.Connect(topics.ProducerOptions(kgo.ProducerBatchMaxBytes(s.batchBytes))...)
	if err != nil {
		return err
	}
	defer client.Close()
	return s.send(t.Context, client, in[0])
}

func (s sink) send(ctx context.Context, client *kgo.Client, in step.Input) error {
	sender := topics.NewSender(client)
	if err := in(func(b codec.Batch) error { return s.explain(sender.Send(ctx, s.recordsOf(b))) }); err != nil {
		return err
	}
	return s.explain(sender.Flush(ctx))
}

// recordsOf copies a batch, whose memory the job uses again while the records wait.
func (s sink) recordsOf(b codec.Batch) (records []kgo.Record) {
	texts, _ := b.([]string)
	all, _ := b.([]Message)
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	for _, m := range all {
		size += len(m.Key) + len(m.Value)
	}
	buffer, records := make([]byte, 0, size), make([]kgo.Record, len(texts)+len(all))
	keep := func(data []byte) []byte {
		if buffer = append(buffer, data...); data == nil {
			return nil
		}
		return buffer[len(buffer)-len(data):]
	}
	for i, text := range texts {
		buffer = append(buffer, text...)
		records[i].Topic, records[i].Value = s.topic, buffer[len(buffer)-len(text):]
	}
	for i, m := range all {
		r := &records[i]
		r.Topic, r.Key, r.Value, r.Timestamp = s.topic, keep(m.Key), keep(m.Value), m.Time
		for _, h := range m.Headers {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: h.Key, Value: slices.Clone(h.Value)})
		}
	}
	return records
}
