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
	*store
	topic string
	// position is the one that the values go with, or nil while that is not known.
	position []byte
}

// loadState reads the values, unless they go with a position already.
func (f *follower) loadState(ctx context.Context, journal *topics.Journal, position []byte) error {
	if f.state != nil && f.state.position != nil && bytes.Equal(f.state.position, position) {
		return nil
	}
	f.closeState()
	s := &state{store: newStore(f.session.Budget(), f.tempDir), topic: journal.Topic}
	f.state = s
	err := journal.Each(ctx, position, func(records []*kgo.Record) error {
		for _, r := range records {
			if !bytes.HasPrefix(r.Key, []byte(topics.ChunkPrefix)) {
				s.set(r.Key, r.Value)
			}
		}
		return s.settle(ctx)
	})
	if err == nil {
		s.position = position
	}
	return err
}

func (f *follower) closeState() {
	if f.state != nil {
		f.state.close()
	}
}

func (s *state) record(key, value []byte) kgo.Record {
	return kgo.Record{Topic: s.topic, Key: key, Value: value}
}

// apply takes the changes that have been committed with a position.
func (s *state) apply(ctx context.Context, changes []kgo.Record, position []byte) error {
	for i := range changes {
		s.set(changes[i].Key, changes[i].Value)
	}
	s.position = position
	return s.settle(ctx)
}
