package topics

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A transaction ends in two steps. Its coordinator logs the decision, and then writes a marker into each partition.
// Some brokers skip a partition that has no leader at that moment, as after a crash (KAFKA-20734). The records there
// then hang, and take the fate of the next transaction with that ID: aborted ones show, or committed ones are lost.
//
// So a journal looks for records that hang, after each claim and each commit. It settles them by a transaction of no
// records in just those partitions, which ends as the coordinator had decided.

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

// unmarked looks in some topics, if the brokers can tell. Those that cannot have no such fault.
func (j *Journal) unmarked(ctx context.Context, topics []string) (unmarked, error) {
	if j.cannotLook {
		return nil, nil
	}
	return findUnmarked(ctx, j.ledger.client, topics)
}

// lookBeforeClaim returns the last transaction, whose end the claim wipes out. So it first waits until every partition
// can tell what hangs.
func (j *Journal) lookBeforeClaim(ctx context.Context) (last kadm.DescribedTransaction, err error) {
	canLook, err := describesTransactions(ctx, j.ledger.client)
	j.cannotLook = !canLook
	if err != nil || j.cannotLook {
		return last, err
	}
	before, err := lastTransaction(ctx, j.ledger.client, j.TransactionID)
	if err != nil {
		return last, err
	}
	found, err := j.unmarked(ctx, j.knownTopics())
	if err != nil {
		return last, err
	}
	last, err = lastTransaction(ctx, j.ledger.client, j.TransactionID)
	if err != nil {
		return last, err
	}
	// An open transaction that has older records in its partitions is a settling that was cut short.
	// It must have been open both before and after the look, or those records may just have been ending.
	isStuck := before.State == stateOngoing && last.State == stateOngoing && before.ProducerEpoch == last.ProducerEpoch
	older := found.of(holder{last.ProducerID, last.ProducerEpoch - 1})
	if isStuck && len(older) > 0 {
		return last, errHanging(older)
	}
	return last, nil
}

// settleEarlier follows a claim, and reads the position again. It reports whether it has found records that hang,
// which uses the claim up.
func (j *Journal) settleEarlier(ctx context.Context, last kadm.DescribedTransaction) (bool, error) {
	position := j.stored.Position
	if err := j.load(ctx); err != nil {
		return false, err
	}
	found, err := j.unmarked(ctx, j.knownTopics())
	if err != nil {
		return false, err
	}
	if id := j.stored.Producer; id != nil && *id != j.holder.id {
		if lost := found.of(holder{*id, math.MaxInt16}); len(lost) > 0 {
			return false, errHanging(lost)
		}
	}
	earlier := holder{j.holder.id, j.holder.epoch - 1}
	if partitions := found.of(earlier); len(partitions) > 0 {
		commits, isCertain := decisionOf(last, earlier, j.stored.Position != position)
		if !isCertain {
			return false, errHanging(partitions)
		}
		return true, j.settle(ctx, partitions, commits)
	}
	// No commit has named these topics, so whatever hangs in them was aborted.
	found, err = j.unmarked(ctx, j.newTopics())
	if err != nil {
		return false, err
	}
	if partitions := found.of(earlier); len(partitions) > 0 {
		return true, j.settle(ctx, partitions, false)
	}
	return false, j.checkNoneHangs(ctx)
}

// decisionOf tells how the last transaction before a claim has ended. last is what the coordinator said a moment before
// the claim. In that moment a rival may have committed, which moves the position, or begun again, which takes an epoch.
func decisionOf(last kadm.DescribedTransaction, earlier holder, hasPositionMoved bool) (commits, isCertain bool) {
	switch last.State {
	case stateOngoing:
		return false, !hasPositionMoved // the claim has aborted it
	case stateCommitted, stateAborted:
		return last.State == stateCommitted, last.ProducerEpoch == earlier.epoch
	}
	return false, false
}

// settleCommitted follows the commit of the open transaction. If records hang, it gives up the claim.
func (j *Journal) settleCommitted(ctx context.Context) error {
	if j.cannotLook {
		return nil
	}
	if _, err := lastTransaction(ctx, j.ledger.client, j.TransactionID); err != nil {
		return err
	}
	found, err := j.unmarked(ctx, j.knownTopics())
	partitions := found.of(j.holder)
	if err != nil || len(partitions) == 0 {
		return err
	}
	defer j.release()
	return j.settle(ctx, partitions, true)
}

// settle writes the markers that some partitions lack. The client does not learn of that, and is then of no more use.
func (j *Journal) settle(parent context.Context, partitions kadm.TopicsSet, commits bool) error {
	// If it were left half done, the brokers would abort. Each request gives up by itself.
	ctx := context.WithoutCancel(parent)
	h, err := holderOf(ctx, j.client)
	if err != nil {
		return err
	}
	if h.id != j.holder.id {
		return errHanging(partitions) // the epochs have run out
	}
	if err := j.addPartitions(ctx, h, partitions); err != nil {
		return err
	}
	if err := j.endAs(ctx, h, commits); err != nil {
		return err
	}
	AwaitMarkers(ctx, j.ledger.client, j.TransactionID)
	found, err := j.unmarked(ctx, partitions.Topics())
	if left := found.of(h); len(left) > 0 {
		return unavailable(fmt.Errorf("the brokers have not ended a transaction in %s", left.Sorted()[0].Topic))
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

func (j *Journal) endAs(ctx context.Context, h holder, commits bool) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = j.TransactionID, h.id, h.epoch
	request.Commit = commits
	return persist(ctx, func() error {
		response, err := request.RequestWith(ctx, j.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

// checkNoneHangs is for records of any other producer in the journal. They would hide every later position.
func (j *Journal) checkNoneHangs(ctx context.Context) error {
	written, err := Ends(ctx, j.ledger.client, j.Topic, false)
	if err != nil {
		return err
	}
	settled, err := Ends(ctx, j.ledger.client, j.Topic, true)
	if err != nil || settled[0] >= written[0] {
		return err
	}
	return errHanging(kadm.TopicsSet{j.Topic: nil})
}

func errHanging(partitions kadm.TopicsSet) error {
	const text = "a transaction hangs in %s, and the brokers no longer know whether it was committed; " +
		"find it with kafka-transactions.sh find-hanging, abort it, and check the last batch in the job's outputs"
	return fmt.Errorf(text, partitions.Sorted()[0].Topic)
}
