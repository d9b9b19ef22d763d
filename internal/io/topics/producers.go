package topics

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// This file asks the brokers about transactions: their coordinator how one has ended, and the leaders of partitions
// which are open there.

// These are some of the states that a coordinator tells.
const (
	stateOngoing    = "Ongoing"
	stateCommitting = "PrepareCommit"
	stateAborting   = "PrepareAbort"
	stateCommitted  = "CompleteCommit"
	stateAborted    = "CompleteAbort"
)

// describesTransactions reports whether the brokers know these questions, as they do since Kafka 3.0.
func describesTransactions(ctx context.Context, client *kgo.Client) (bool, error) {
	response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, client)
	if err != nil {
		return false, err
	}
	known := kversion.FromApiVersionsResponse(response)
	return known.HasKey(kmsg.DescribeTransactions.Int16()) && known.HasKey(kmsg.DescribeProducers.Int16()), nil
}

// AwaitMarkers returns once a transaction that has ended shows. The brokers write its markers after they have answered.
func AwaitMarkers(parent context.Context, client *kgo.Client, id string) {
	ctx, cancel := context.WithTimeout(parent, patience)
	defer cancel()
	_, _ = lastTransaction(ctx, client, id) // whoever needs the markers will miss them
}

// lastTransaction waits for its markers. Its state is empty if the ID is new.
func lastTransaction(ctx context.Context, client *kgo.Client, id string) (last kadm.DescribedTransaction, _ error) {
	describe := func() error {
		described, err := kadm.NewClient(client).DescribeTransactions(ctx, id)
		last = described[id]
		if errors.Is(last.Err, kerr.TransactionalIDNotFound) {
			return err
		}
		return cmp.Or(err, last.Err)
	}
	for deadline := time.Now().Add(longestAbsence); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if err := persist(ctx, describe); err != nil {
			return last, err
		}
		if last.State != stateCommitting && last.State != stateAborting {
			return last, nil
		}
	}
	return last, unavailable(errors.New("the brokers are slow to end its last transaction"))
}

// A holder is a producer as the brokers know it. A claim raises the epoch, and so may the end of a transaction.
type holder struct {
	id    int64
	epoch int16
}

func holderOf(ctx context.Context, client *kgo.Client) (h holder, err error) {
	h.id, h.epoch, err = client.ProducerID(ctx)
	return h, err
}

// unmarked has the producers that have records without a marker, one entry for each partition.
type unmarked []kadm.DescribedProducer

// of returns the partitions of a holder, and of those before it.
func (all unmarked) of(h holder) (partitions kadm.TopicsSet) {
	for _, p := range all {
		if p.ProducerID == h.id && p.ProducerEpoch <= h.epoch {
			partitions.Add(p.Topic, p.Partition)
		}
	}
	return partitions
}

// findUnmarked waits for each partition to have a leader. It passes over a topic that is gone, or that it may not read.
func findUnmarked(ctx context.Context, client *kgo.Client, topics []string) (all unmarked, _ error) {
	for _, topic := range topics {
		var found unmarked
		err := persist(ctx, func() (err error) {
			found, err = unmarkedIn(ctx, client, topic)
			return err
		})
		_, isForbidden := errors.AsType[*kadm.AuthError](err)
		if err != nil && !isForbidden && !errors.Is(err, ErrNoTopic) {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func unmarkedIn(ctx context.Context, client *kgo.Client, topic string) (found unmarked, _ error) {
	described, err := Describe(ctx, client, topic)
	if err != nil {
		return nil, err
	}
	var partitions kadm.TopicsSet
	partitions.Add(topic, described.Partitions.Numbers()...)
	answers, err := kadm.NewClient(client).DescribeProducers(ctx, partitions)
	if err != nil {
		return nil, err
	}
	for _, answer := range answers[topic].Partitions {
		if answer.Err != nil {
			return nil, answer.Err
		}
		for _, p := range answer.ActiveProducers {
			if p.CurrentTxnStartOffset >= 0 {
				found = append(found, p)
			}
		}
	}
	return found, nil
}
