package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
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
		encoder.key, err = table.FindField(s.sink.keyColumn, schema.Names())
		if err != nil {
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
		lines, err := e.Append(nil, b)
		if err != nil {
			return err
		}
		all := make([]Message, 0, b.Rows)
		for line := range bytes.Lines(lines) {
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
	return plan.Profile{
		Kind: "Write", Writes: true, WritesEarly: s.parallel, Detail: s.String(), Work: workPerMessage, Stored: true,
	}
}

func (s sink) Stage(ctx context.Context, job *step.Job) (_ plan.Op, _ step.Delivery, err error) {
	f, key := topics.FollowerOf(job), fmt.Sprint("sink ", s.String(), s.parallel)
	if f != nil && s.mode == storage.Create {
		return nil, nil, s.explain(errors.New("each batch would create it; use the mode Append"))
	}
	if f != nil {
		if known, found := f.Known.Load(key); found {
			first := known.(*delivery)
			s.loaded, s.batchBytes = first.loaded, first.batchBytes
			return s, &delivery{sink: s, shared: first.shared}, nil
		}
	}
	d := &delivery{sink: s}
	err = d.look(ctx, f)
	if err == nil && f != nil {
		f.Known.Store(key, &delivery{sink: d.sink, shared: d.shared})
	}
	return d.sink, d, s.explain(err)
}

// look checks the topic and the cluster. f may be nil.
func (d *delivery) look(ctx context.Context, f *topics.Follower) (err error) {
	d.loaded, err = d.cluster.Load()
	if err != nil {
		return err
	}
	client, err := d.loaded.Reach(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = topics.Describe(ctx, client, d.topic)
	switch {
	case d.mode == storage.Create && err == nil:
		return errExists
	case d.mode == storage.Create && errors.Is(err, topics.ErrNoTopic):
		err = nil
		if d.parallel {
			err = d.create(ctx, client)
		}
	case errors.Is(err, topics.ErrNoTopic):
		return fmt.Errorf("%w; create it, or use the mode Create", err)
	}
	if err != nil {
		return err
	}
	d.batchBytes = topics.LimitOf(ctx, client, d.topic)
	if d.parallel {
		return nil
	}
	if f != nil {
		if id, err := topics.ClusterID(ctx, client); err != nil || id == f.ID {
			d.shared = f.Client
			f.Limits.Store(d.topic, d.batchBytes)
			return err
		}
	}
	return topics.CheckTransactions(ctx, client, topics.IDPrefix+d.topic)
}

var errExists = fmt.Errorf("%w; use the mode Append", fs.ErrExist)

// create leaves the partitions and the replicas to the brokers' defaults.
func (s sink) create(ctx context.Context, client *kgo.Client) error {
	_, err := kadm.NewClient(client).CreateTopic(ctx, -1, -1, nil, s.topic)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return errExists
	}
	if err != nil {
		return err
	}
	return topics.Await(ctx, client, s.topic)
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
	client, err := s.loaded.Connect(topics.ProducerOptions(func(string) int32 { return s.batchBytes })...)
	if err != nil {
		return err
	}
	defer client.Close()
	return s.send(t.Context, client, in[0])
}

func (s sink) send(ctx context.Context, client *kgo.Client, in step.Input) error {
	var inputErr error
	err := topics.Produce(ctx, client, func(send func([]kgo.Record) error) error {
		var records []kgo.Record
		inputErr = in(func(b codec.Batch) error {
			records = s.appendRecords(records[:0], b)
			return s.explain(send(records))
		})
		return inputErr
	})
	return cmp.Or(inputErr, s.explain(err))
}

// appendRecords shares the bytes of the elements, which never change.
func (s sink) appendRecords(records []kgo.Record, b codec.Batch) []kgo.Record {
	texts, _ := b.([]string)
	for _, text := range texts {
		value := []byte{} // nil would delete
		if text != "" {
			value = kgo.StringRecord(text).Value
		}
		records = append(records, kgo.Record{Topic: s.topic, Value: value})
	}
	all, _ := b.([]Message)
	for _, m := range all {
		r := kgo.Record{Topic: s.topic, Key: m.Key, Value: m.Value, Timestamp: m.Time}
		for _, h := range m.Headers {
			r.Headers = append(r.Headers, kgo.RecordHeader(h))
		}
		records = append(records, r)
	}
	return records
}
