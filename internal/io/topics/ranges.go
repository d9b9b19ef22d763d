package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Range is the offsets of a partition from Start up to End.
type Range struct {
	Topic      string
	ID         kadm.TopicID
	Partition  int32
	Start, End int64
	// Resumed says that Start is a group's offset.
	Resumed bool
}

// ErrRemade is the error of offsets that belong to an earlier topic of the same name.
var ErrRemade = cannotFollow(errors.New("the topic has been made anew, or has lost messages that were read"))

// An Origin says where reading starts: at a group's offsets where it has them,
// else at a time if that is set, else at the earliest.
type Origin struct {
	Group string
	Since time.Time
}

// Ranges returns one for each partition, in order. Each ends before the first transaction that is still open.
func Ranges(ctx context.Context, client *kgo.Client, topic string, from Origin) (ranges []Range, _ error) {
	admin := kadm.NewClient(client)
	described, err := Describe(ctx, client, topic)
	if err != nil {
		return nil, err
	}
	var committed kadm.OffsetResponses
	if from.Group != "" {
		committed, err = offsetsOf(ctx, client, from.Group)
		if err != nil {
			return nil, err
		}
	}
	earliest, err := list(ctx, topic, admin.ListStartOffsets)
	starts := earliest
	if err == nil && !from.Since.IsZero() {
		starts, err = list(ctx, topic, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
			// Kafka counts milliseconds, and takes a negative time for a command.
			return admin.ListOffsetsAfterMilli(ctx, max(from.Since.Add(time.Millisecond-1).UnixMilli(), 0), topics...)
		})
	}
	if err != nil {
		return nil, err
	}
	ends, err := Ends(ctx, client, topic, true)
	written := ends
	if err == nil && from.Group != "" {
		written, err = Ends(ctx, client, topic, false)
	}
	if err != nil {
		return nil, err
	}
	for _, partition := range slices.Sorted(maps.Keys(ends)) {
		r := Range{Topic: topic, ID: described.ID, Partition: partition, Start: starts[partition], End: ends[partition]}
		if at, known := committed.Lookup(topic, partition); known && at.At >= 0 {
			r.Resumed = true
			r.Start = at.At
			if r.Start < earliest[partition] {
				const text = "group %q is at offset %d of partition %d, but retention has removed all before %d; " +
					"reset the group to accept that loss"
				return nil, fmt.Errorf(text, from.Group, at.At, partition, earliest[partition])
			}
			if r.Start > written[partition] {
				const text = "group %q is at offset %d of partition %d, which ends at %d; was the topic made anew?"
				return nil, fmt.Errorf(text, from.Group, at.At, partition, written[partition])
			}
		}
		if !r.Resumed && partition < partitionsOnceCommitted(committed, topic) {
			return nil, fmt.Errorf("the offset of group %q for partition %d has expired or was deleted; set it again",
				from.Group, partition)
		}
		r.End = max(r.End, r.Start)
		ranges = append(ranges, r)
	}
	return ranges, nil
}

// offsetNote is the metadata of each offset that Advance commits. It tells an offset that is lost from that of
// a partition which is new.
const offsetNote = "dalang/1 partitions=%d"

func partitionsOnceCommitted(committed kadm.OffsetResponses, topic string) (most int32) {
	for _, at := range committed[topic] {
		var partitions int32
		if _, err := fmt.Sscanf(at.Metadata, offsetNote, &partitions); err == nil {
			most = max(most, partitions)
		}
	}
	return most
}

// Ends returns the End that a range of each partition would have now, or else
// where each ends with its open transactions.
func Ends(ctx context.Context, client *kgo.Client, topic string, committed bool) (map[int32]int64, error) {
	if committed {
		return list(ctx, topic, kadm.NewClient(client).ListCommittedOffsets)
	}
	return list(ctx, topic, kadm.NewClient(client).ListEndOffsets)
}

func list(
	ctx context.Context, topic string, request func(context.Context, ...string) (kadm.ListedOffsets, error),
) (map[int32]int64, error) {
	offsets := map[int32]int64{}
	return offsets, persist(ctx, func() error {
		listed, err := request(ctx, topic)
		for partition, at := range listed[topic] {
			offsets[partition] = at.Offset
		}
		return cmp.Or(err, listed.Error())
	})
}

func offsetsOf(ctx context.Context, client *kgo.Client, group string) (committed kadm.OffsetResponses, _ error) {
	err := persist(ctx, func() (err error) {
		committed, err = kadm.NewClient(client).FetchOffsets(kadm.RequireStable(ctx), group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return cmp.Or(err, committed.Error())
	})
	if err != nil {
		return nil, fmt.Errorf("the offsets of group %q: %w", group, err)
	}
	return committed, nil
}
