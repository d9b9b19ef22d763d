package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A sink writes strings or Messages, or rows if it has an encoder.
type sink struct {
	location
	mode    storage.Mode
	encoder step.Kernel
	upserts bool
	// finding is set by Stage.
	finding
}

func (s sink) Profile() plan.Profile {
	const workPerMessage = 300 * time.Nanosecond
	return plan.Profile{
		Kind: "Write", Writes: true, WritesEarly: s.parallel, Detail: s.String(), Work: workPerMessage, Stored: true,
	}
}

func (s sink) Stage(ctx context.Context, job *step.Job) (_ plan.Op, _ step.Delivery, err error) {
	named := namingOf(job)
	if named != nil && s.mode == storage.Create {
		return nil, nil, s.explain(errors.New("each batch would create it; use the mode append"))
	}
	s.finding, err = s.find(ctx, named)
	if err == nil && s.registry.URL != "" {
		s.encoder, err = s.avroEncoder(ctx, named)
		s.registry = topics.Registry{} // workers have no need of its login
	}
	switch {
	case err != nil:
		return nil, nil, s.explain(err)
	case s.parallel:
		return s, parallelDelivery{}, nil
	case s.joinsPosition:
		journal := named.ledger.Journal(named.advance.Job)
		journal.Limits.Store(s.topic, s.batchBytes)
		return s, &namedDelivery{holder{sink: s}, named, journal}, nil
	}
	return s, &delivery{holder: holder{sink: s}}, nil
}

// A finding is what a sink learns of its topic.
type finding struct {
	loaded topics.Cluster
	// batchBytes is the most that the topic takes at once.
	batchBytes int32
	// isMissing says that the delivery is to create it.
	isMissing bool
	// joinsPosition says that it is in the cluster that has a named job's position.
	joinsPosition bool
}

// find is look, but only once for all the batches of a named job.
func (s sink) find(ctx context.Context, named *naming) (finding, error) {
	if named == nil {
		return s.look(ctx, nil)
	}
	key := fmt.Sprint("topic ", s.String(), s.parallel)
	if known, isKnown := named.ledger.Known.Load(key); isKnown {
		return known.(finding), nil
	}
	found, err := s.look(ctx, named)
	if err == nil && !found.isMissing {
		named.ledger.Known.Store(key, found)
	}
	return found, err
}

// look checks the topic and the cluster. named may be nil.
func (s sink) look(ctx context.Context, named *naming) (_ finding, err error) {
	s.loaded, err = s.cluster.Load()
	if err != nil {
		return finding{}, err
	}
	client, err := s.loaded.Reach(ctx)
	if err != nil {
		return finding{}, err
	}
	defer client.Close()
	_, err = topics.Describe(ctx, client, s.topic)
	s.isMissing = errors.Is(err, topics.ErrNoTopic)
	mayCreate := s.mode == storage.Create || s.upserts || named != nil && !named.isShared
	switch {
	case s.isMissing && !mayCreate:
		err = fmt.Errorf("%w; create it, or use the mode create", err)
	case s.isMissing && s.parallel:
		err = s.create(ctx, client)
	case s.isMissing:
		err = nil
	case err == nil && s.mode == storage.Create:
		err = errExists
	}
	if err != nil {
		return finding{}, err
	}
	s.batchBytes = topics.LimitOf(ctx, client, s.topic)
	if s.parallel {
		return s.finding, nil
	}
	if named != nil {
		s.joinsPosition, err = areOneCluster(ctx, client, named.ledger.Client())
	}
	if err != nil || s.joinsPosition {
		return s.finding, err
	}
	return s.finding, topics.CheckTransactions(ctx, client, topics.IDPrefix+s.topic)
}

func areOneCluster(ctx context.Context, a, b *kgo.Client) (bool, error) {
	one, errOne := topics.ClusterID(ctx, a)
	other, errOther := topics.ClusterID(ctx, b)
	return one == other, cmp.Or(errOne, errOther)
}

var errExists = fmt.Errorf("%w; use the mode append", fs.ErrExist)

// create leaves the partitions and the replicas to the brokers' defaults. An upsert's topic is compacted.
func (s *sink) create(ctx context.Context, client *kgo.Client) error {
	configs := map[string]*string{}
	if s.upserts {
		configs["cleanup.policy"] = new("compact")
	}
	_, err := kadm.NewClient(client).CreateTopic(ctx, -1, -1, configs, s.topic)
	exists := errors.Is(err, kerr.TopicAlreadyExists)
	if exists && s.mode == storage.Create {
		return errExists
	}
	if err != nil && !exists {
		return err
	}
	if err := topics.Await(ctx, client, s.topic); err != nil {
		return err
	}
	s.isMissing, s.batchBytes = false, topics.LimitOf(ctx, client, s.topic)
	return nil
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
