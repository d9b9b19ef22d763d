package stream

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/io/topics"
)

// A state is the totals and their types: the latest value of each of their keys in the follower's topic.
// Batches read it while they run, and change it in between. docs/kafka.md gives the layout.
type state struct {
	topic  string
	values map[string]string
	// position is the one that the values go with.
	position []byte
}

// load reads them, unless they go with a position already. If another copy has gone on from that, they may be later
// ones. But the batch then fails before it commits anything.
func (s *state) load(ctx context.Context, journal *topics.Journal, position []byte) error {
	if s.values != nil && bytes.Equal(s.position, position) {
		return nil
	}
	*s = state{}
	values := map[string]string{}
	err := journal.Each(ctx, func(records []*kgo.Record) error {
		for _, r := range records {
			if !bytes.HasPrefix(r.Key, []byte(topics.ChunkPrefix)) {
				values[string(r.Key)] = string(r.Value)
			}
		}
		return nil
	})
	if err == nil {
		*s = state{journal.Topic, values, position}
	}
	return err
}

func (s *state) record(key, value []byte) kgo.Record {
	return kgo.Record{Topic: s.topic, Key: key, Value: value}
}

func (s *state) apply(changes []kgo.Record) {
	for i := range changes {
		s.values[string(changes[i].Key)] = string(changes[i].Value)
	}
}
