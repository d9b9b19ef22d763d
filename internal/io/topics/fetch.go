package topics

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A fetcher asks for records itself, since only the position of a fetch shows where a range ends.
// Its last offsets may hold a transaction's marker, aborted records, or after compaction nothing.
type fetcher struct {
	Range
	client *kgo.Client
	// topic is zero while the leader is not known.
	topic kadm.TopicDetail
	// bytesPerOffset is what the latest fetch has shown.
	bytesPerOffset float64
}

type fetched struct {
	records []*kgo.Record
	room    *room
	err     error
}

// A room is the memory of one fetch's records. It is used again, since making them costs more than decoding them.
type room struct {
	records []kgo.Record
	used    int
}

var rooms = sync.Pool{New: func() any { return new(room) }}

// GetRecords implements kgo.PoolRecords.
func (r *room) GetRecords(n int) []kgo.Record {
	if r.used+n > len(r.records) {
		r.records, r.used = make([]kgo.Record, max(2*len(r.records), n)), 0
	}
	r.used += n
	return r.records[r.used-n : r.used : r.used]
}

// PutRecords implements kgo.PoolRecords. A room is freed as a whole.
func (*room) PutRecords([]kgo.Record) {}

// Read gives use the committed records of a range, in order. They are lent, but the bytes that they hold last.
func (r Range) Read(ctx context.Context, client *kgo.Client, use func([]*kgo.Record) error) error {
	var fetching sync.WaitGroup
	defer fetching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan fetched)
	fetching.Go(func() {
		defer close(answers)
		for f := (fetcher{Range: r, client: client}); f.Start < f.End; {
			answer := fetched{room: rooms.Get().(*room)}
			answer.err = persist(ctx, func() (err error) {
				answer.room.used = 0
				answer.records, err = f.next(ctx, answer.room)
				if err != nil {
					f.topic = kadm.TopicDetail{}
				}
				return err
			})
			select {
			case answers <- answer:
			case <-ctx.Done():
				return
			}
		}
	})
	for answer := range answers {
		if answer.err != nil {
			return fmt.Errorf("partition %d of %s: %w", r.Partition, r.Topic, answer.err)
		}
		if err := use(answer.records); err != nil {
			return err
		}
		rooms.Put(answer.room)
	}
	return ctx.Err()
}

// wantedBytes is about what the rest of the range takes, so that a short one does not fetch much of what follows it.
// A broker gives the first batch of records whatever its size.
func (f *fetcher) wantedBytes() int32 {
	const least, most, usualPerOffset, margin = 16 << 10, 1 << 20, 100, 1.2
	rest := float64(f.End-f.Start) * cmp.Or(f.bytesPerOffset, usualPerOffset)
	return int32(min(least+margin*rest, most))
}

func (f *fetcher) request() *kmsg.FetchRequest {
	const waitMillis, readCommitted = 500, 1
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = f.Partition, f.Start, f.wantedBytes()
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes, request.MaxBytes = 1, partition.PartitionMaxBytes
	request.MaxWaitMillis = waitMillis
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{
		Topic:      f.Topic,
		TopicID:    f.topic.ID,
		Partitions: []kmsg.FetchRequestTopicPartition{partition},
	}}
	return request
}

// upToEnd drops the batches after the one that reaches the range's end, which spares decompressing them.
// A batch starts with an offset, and the length of its rest. That offset is its first, or in old formats its last.
func (f *fetcher) upToEnd(batches []byte) []byte {
	const offsetBytes, headBytes = 8, 12
	at := 0
	for at+headBytes <= len(batches) {
		offset := int64(binary.BigEndian.Uint64(batches[at:]))
		at += headBytes + int(binary.BigEndian.Uint32(batches[at+offsetBytes:]))
		if offset >= f.End {
			return batches[:min(at, len(batches))]
		}
	}
	return batches
}

var decompressor = kgo.DefaultDecompressor()

// next moves Start past what it returns.
func (f *fetcher) next(ctx context.Context, into *room) (_ []*kgo.Record, err error) {
	if f.topic.Partitions == nil {
		f.topic, err = Describe(ctx, f.client, f.Topic)
		if err != nil {
			return nil, err
		}
		if f.ID != f.topic.ID {
			return nil, ErrRemade
		}
	}
	partition, exists := f.topic.Partitions[f.Partition]
	if !exists || partition.Leader < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	answer, err := f.request().RequestWith(ctx, f.client.Broker(int(partition.Leader)))
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return nil, err
	}
	if len(answer.Topics) != 1 || len(answer.Topics[0].Partitions) != 1 {
		return nil, kerr.RequestTimedOut // a broker that throttles answers with nothing
	}
	raw := &answer.Topics[0].Partitions[0]
	raw.RecordBatches = f.upToEnd(raw.RecordBatches)
	options := kgo.ProcessFetchPartitionOpts{
		Offset:         f.Start,
		IsolationLevel: kgo.ReadCommitted(),
		Topic:          f.Topic,
		Partition:      f.Partition,
		Pools:          []kgo.Pool{into},
	}
	got, position := kgo.ProcessFetchPartition(options, raw, decompressor, nil)
	switch {
	case errors.Is(got.Err, kerr.OffsetOutOfRange):
		return nil, errGone(f.Start)
	case got.Err != nil:
		return nil, got.Err
	case position <= f.Start && (len(raw.RecordBatches) > 0 || raw.LastStableOffset < f.End):
		return nil, kerr.OffsetNotAvailable // a new leader is catching up
	case position <= f.Start && !strings.Contains(Config(ctx, f.client, f.Topic, "cleanup.policy"), "compact"):
		const text = "no records come from offset %d, as when tiered storage is slow: %w"
		return nil, fmt.Errorf(text, f.Start, kerr.RequestTimedOut)
	case position <= f.Start:
		position = f.End
	}
	for len(got.Records) > 0 && got.Records[len(got.Records)-1].Offset >= f.End {
		got.Records = got.Records[:len(got.Records)-1]
	}
	f.bytesPerOffset = float64(len(raw.RecordBatches)) / float64(position-f.Start)
	f.Start = position
	return got.Records, nil
}
