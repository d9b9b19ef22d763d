package topics

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ProducerOptions keep the partition of a key the one that Java's client gives it, and bound what waits to be sent.
func ProducerOptions(more ...kgo.Opt) []kgo.Opt {
	const bufferedRecords, bufferedBytes, deliveryTime = 100_000, 32 << 20, 2 * time.Minute
	return append(more, kgo.MaxBufferedRecords(bufferedRecords), kgo.MaxBufferedBytes(bufferedBytes), kgo.RecordDeliveryTimeout(deliveryTime))
}

// A Sender produces records, and remembers the first that failed.
type Sender struct {
	client  *kgo.Client
	failure atomic.Pointer[error]
	settle  func(*kgo.Record, error)
}

// NewSender takes a client with ProducerOptions.
func NewSender(client *kgo.Client) *Sender {
	s := &Sender{client: client}
	s.settle = func(r *kgo.Record, err error) {
		if err != nil {
			s.fail(r, err)
		}
	}
	return s
}

func (s *Sender) fail(r *kgo.Record, err error) {
	if errors.Is(err, kerr.MessageTooLarge) {
		err = fmt.Errorf("a message of %d bytes is larger than the topic takes: %w", len(r.Key)+len(r.Value), err)
	}
	s.failure.CompareAndSwap(nil, &err)
}

// Send keeps the records. It waits while too many are on their way.
func (s *Sender) Send(ctx context.Context, records []kgo.Record) error {
	for i := range records {
		s.client.Produce(ctx, &records[i], s.settle)
	}
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Flush returns once every record has been acknowledged.
func (s *Sender) Flush(ctx context.Context) error {
	if err := s.client.Flush(ctx); err != nil {
		return err
	}
	return s.Send(ctx, nil)
}
