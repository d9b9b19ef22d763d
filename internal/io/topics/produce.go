package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// IDPrefix starts each transactional ID.
const IDPrefix = "dalang-"

// usualLimit is the client's default.
const usualLimit = 1_000_012

// LimitOf returns the most bytes that a topic takes at once.
func LimitOf(ctx context.Context, client *kgo.Client, topic string) int32 {
	const least, most = 512, 32 << 20
	if limit, err := strconv.Atoi(Config(ctx, client, topic, "max.message.bytes")); err == nil {
		return int32(min(max(limit, least), most))
	}
	return usualLimit
}

// Limits has the LimitOf each topic that a client writes to.
type Limits struct{ sync.Map }

// Of returns a topic's, or the usual one.
func (l *Limits) Of(topic string) int32 {
	if limit, known := l.Load(topic); known {
		return limit.(int32)
	}
	return usualLimit
}

// ProducerOptions bound what waits to be sent.
func ProducerOptions(limit func(topic string) int32, more ...kgo.Opt) []kgo.Opt {
	const bufferedRecords, bufferedBytes = 100_000, 32 << 20
	return append(more,
		kgo.MaxBufferedRecords(bufferedRecords),
		kgo.MaxBufferedBytes(bufferedBytes),
		kgo.ProducerBatchMaxBytesFn(limit),
	)
}

// A flight is records on their way. It is used again once all are settled,
// since making them costs as much as sending them.
type flight struct {
	records   []kgo.Record
	unsettled atomic.Int64
}

// Produce sends copies of the records that feed gives it, and returns once all are acknowledged.
func Produce(parent context.Context, client *kgo.Client, feed func(send func([]kgo.Record) error) error) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	var sent, settled atomic.Int64
	// The client's own timeout goes by a record's time, which may be long past,
	// and never ends a request that is on its way.
	go watch(ctx, &sent, &settled, stop)
	spare := sync.Pool{New: func() any { return new(flight) }}
	err := feed(func(records []kgo.Record) error {
		f, now := spare.Get().(*flight), time.Now()
		f.records = append(f.records[:0], records...)
		f.unsettled.Store(int64(len(records)))
		sent.Add(int64(len(records)))
		settle := func(r *kgo.Record, err error) {
			if errors.Is(err, kerr.MessageTooLarge) {
				stop(fmt.Errorf("a message of %d bytes is larger than the topic takes: %w", len(r.Key)+len(r.Value), err))
			} else if err != nil {
				stop(markTransient(err))
			} else if f.unsettled.Add(-1) == 0 {
				spare.Put(f)
			}
			settled.Add(1)
		}
		for i := 0; i < len(records) && ctx.Err() == nil; i++ {
			r := &f.records[i]
			if r.Timestamp.IsZero() {
				r.Timestamp = now // or the client reads the clock for each
			}
			client.Produce(ctx, r, settle)
		}
		return context.Cause(ctx)
	})
	if err != nil {
		return err
	}
	// Flush does not wait for a record that was refused at once.
	for err = client.Flush(ctx); err == nil && settled.Load() < sent.Load(); err = ctx.Err() {
		time.Sleep(100 * time.Microsecond)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func watch(ctx context.Context, sent, settled *atomic.Int64, stop func(error)) {
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for last, since := int64(0), time.Now(); time.Since(since) < longestAbsence; {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		if now := settled.Load(); now != last || now == sent.Load() {
			last, since = now, time.Now()
		}
	}
	stop(errNoAcknowledgment)
}

var errNoAcknowledgment = unavailable(fmt.Errorf("the brokers have acknowledged nothing for %v", longestAbsence))

// CheckTransactions fails if the cluster has nobody to coordinate one.
func CheckTransactions(ctx context.Context, client *kgo.Client, id string) error {
	err := persist(ctx, func() error { return kadm.NewClient(client).FindTxnCoordinators(ctx, id).Error() })
	if errors.Is(err, kerr.CoordinatorNotAvailable) {
		const text = "the cluster has no transactions; fewer than three brokers need " +
			"transaction.state.log.replication.factor and transaction.state.log.min.isr set to 1: %w"
		return fmt.Errorf(text, kerr.CoordinatorNotAvailable)
	}
	return err
}
