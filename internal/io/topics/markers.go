package topics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A transaction ends in two steps. Its coordinator logs the decision, and then writes a marker into each partition.
// Some brokers skip a partition that has no leader at that moment, as after a crash (KAFKA-20734). The records there
// then hang, and take the fate of the next transaction with that ID: aborted ones show, or committed ones are lost.
//
// So a journal looks for records that hang, after each claim and each commit. It settles them by a transaction of no
// records in just those partitions, which ends as the coordinator had decided.

// These are some of the states that a coordinator tells.
const (
	stateOngoing    = "Ongoing"
	stateCommitting = "PrepareCommit"
	stateAborting   = "PrepareAbort"
	stateCommitted  = "CompleteCommit"
	stateAborted    = "CompleteAbort"
)

// AwaitMarkers returns once a transaction that has ended shows. The brokers write its markers after they have answered.
func AwaitMarkers(ctx context.Context, client *kgo.Client, id string) {
	_, _ = lastTransaction(ctx, client, id) // whoever needs the markers will miss them
}

// lastTransaction waits a while for its markers. Its state is empty if the brokers will not tell.
func lastTransaction(ctx context.Context, client *kgo.Client, id string) (kadm.DescribedTransaction, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		described, err := kadm.NewClient(client).DescribeTransactions(ctx, id)
		last := described[id]
		if ctx.Err() != nil {
			return last, unavailable(errors.New("the brokers are slow to end its last transaction"))
		}
		if err = errors.Join(err, last.Err); err != nil {
			return kadm.DescribedTransaction{}, onlyTransient(err)
		}
		if last.State != stateCommitting && last.State != stateAborting {
			return last, nil
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// onlyTransient drops the error of a question that the brokers are too old for, or that ACLs forbid.
func onlyTransient(err error) error {
	if isTransient(err) {
		return unavailable(err)
	}
	return nil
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

// hanging returns the partitions of some topics in which a holder, or one before it, has records without a marker.
func (j *Journal) hanging(ctx context.Context, h holder, topics []string) (kadm.TopicsSet, error) {
	var found kadm.TopicsSet
	for _, topic := range topics {
		var producers []kadm.DescribedProducer
		err := persist(ctx, func() (err error) {
			producers, err = openIn(ctx, j.ledger.client, topic, h.id)
			return err
		})
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err := onlyTransient(err); err != nil {
			return nil, err
		}
		for _, p := range producers {
			if p.ProducerEpoch <= h.epoch {
				found.Add(topic, p.Partition)
			}
		}
	}
	return found, nil
}

// openIn returns the open transactions of a producer in the partitions of a topic.
func openIn(ctx context.Context, client *kgo.Client, topic string, id int64) (open []kadm.DescribedProducer, _ error) {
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
		if p, hasWritten := answer.ActiveProducers[id]; hasWritten && p.CurrentTxnStartOffset >= 0 {
			open = append(open, p)
		}
	}
	return open, nil
}

// settle writes the markers that some partitions lack. It uses up the claim, whose client does not learn of it.
func (j *Journal) settle(ctx context.Context, partitions kadm.TopicsSet, commits bool) error {
	defer j.release()
	h, err := holderOf(ctx, j.client)
	if err != nil {
		return err
	}
	if err := j.addPartitions(ctx, h, partitions); err != nil {
		return err
	}
	end := kmsg.NewPtrEndTxnRequest()
	end.TransactionalID, end.ProducerID, end.ProducerEpoch, end.Commit = j.TransactionID, h.id, h.epoch, commits
	// Were this left undone, the next claim would abort.
	err = persist(context.WithoutCancel(ctx), func() error {
		response, err := end.RequestWith(context.WithoutCancel(ctx), j.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		return err
	}
	AwaitMarkers(ctx, j.ledger.client, j.TransactionID)
	left, err := j.hanging(ctx, h, partitions.Topics())
	if err == nil && len(left) > 0 {
		return unavailable(fmt.Errorf("the brokers have not ended a transaction in %v", left.Topics()))
	}
	return err
}

func (j *Journal) addPartitions(ctx context.Context, h holder, partitions kadm.TopicsSet) error {
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = j.TransactionID, h.id, h.epoch
	for _, added := range partitions.IntoList() {
		topic := kmsg.NewAddPartitionsToTxnRequestTopic()
		topic.Topic, topic.Partitions = added.Topic, added.Partitions
		request.Topics = append(request.Topics, topic)
	}
	return persist(ctx, func() error {
		response, err := request.RequestWith(ctx, j.client)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				err = errors.Join(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
		return err
	})
}

// knownTopics are those in which a commit may have written, and newTopics the others that this copy is to write.
func (j *Journal) knownTopics() []string {
	known := append([]string{j.Topic}, j.stored.Outputs...)
	if j.ledger.target != "" {
		known = append(known, j.ledger.target)
	}
	return known
}

func (j *Journal) newTopics() (topics []string) {
	known := j.knownTopics()
	for topic := range j.Limits.Range {
		if !slices.Contains(known, topic.(string)) {
			topics = append(topics, topic.(string))
		}
	}
	slices.Sort(topics)
	return topics
}

// settleEarlier follows a claim, and takes the transaction that was the last before it. If it has found records that
// hang, the claim is used up.
func (j *Journal) settleEarlier(ctx context.Context, last kadm.DescribedTransaction) error {
	h, err := holderOf(ctx, j.client)
	if err != nil {
		return err
	}
	earlier := holder{h.id, h.epoch - 1}
	partitions, err := j.hanging(ctx, earlier, j.knownTopics())
	if err != nil {
		return err
	}
	if len(partitions) > 0 {
		// The claim has aborted a transaction that was open. A gap in the epochs shows that there has been another.
		wasCommitted := last.State == stateCommitted && last.ProducerEpoch == earlier.epoch
		if !wasCommitted && last.State != stateAborted && last.State != stateOngoing {
			return errHanging(partitions.Topics()[0])
		}
		return j.settle(ctx, partitions, wasCommitted)
	}
	partitions, err = j.hanging(ctx, earlier, j.newTopics())
	if err != nil {
		return err
	}
	if len(partitions) > 0 {
		return j.settle(ctx, partitions, false)
	}
	return j.checkNoneHangs(ctx)
}

// settleCommitted follows the commit of the open transaction.
func (j *Journal) settleCommitted(ctx context.Context) error {
	if _, err := lastTransaction(ctx, j.ledger.client, j.TransactionID); err != nil {
		return err
	}
	partitions, err := j.hanging(ctx, j.holder, j.knownTopics())
	if err != nil || len(partitions) == 0 {
		return err
	}
	return j.settle(ctx, partitions, true)
}

// checkNoneHangs is for records that are not known as this ID's, which the brokers forget after a week. They would
// hide every later position.
func (j *Journal) checkNoneHangs(ctx context.Context) error {
	written, err := Ends(ctx, j.ledger.client, j.Topic, false)
	if err != nil {
		return err
	}
	settled, err := Ends(ctx, j.ledger.client, j.Topic, true)
	if err != nil || settled[0] >= written[0] {
		return err
	}
	return errHanging(j.Topic)
}

func errHanging(topic string) error {
	const text = "a transaction hangs in %s, and the brokers no longer know whether it was committed; " +
		"find it with kafka-transactions.sh find-hanging, abort it, and check the last batch in the job's outputs"
	return fmt.Errorf(text, topic)
}
