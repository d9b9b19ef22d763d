package topics

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
)

// Kafka has no commit on a condition. But only the latest producer to claim a transactional ID can commit with it, and
// the claim ends the transactions of all before. So a journal claims its ID, and only then compares the stored position.
// From there on, a commit that succeeds shows that nobody else has moved it.

// A producer is a journal's client, once that has claimed the ID.
type producer struct {
	client  *kgo.Client
	timeout time.Duration
	isOpen  bool
	// holder is the client as it was at the claim, or when the last transaction began.
	holder holder
}

// TimeoutFor is that of a transaction of so many bytes. After a kill, consumers may wait that long.
func TimeoutFor(bytes int64) time.Duration {
	const slowestRate, shortest, longest = 1 << 20, time.Minute, 15 * time.Minute
	return min(shortest+time.Duration(bytes/slowestRate)*time.Second, longest)
}

// Begin returns the client of the transaction for an advance, and opens that if need be. It is to take messages of
// about so many bytes.
func (j *Journal) Begin(ctx context.Context, advance *format.Advance, bytes int64) (*kgo.Client, error) {
	if j.isOpen {
		return j.client, nil
	}
	for _, file := range advance.Added {
		if info, err := os.Stat(file.Path); err == nil { // reading it meets any error
			bytes += info.Size()
		}
	}
	const usualTimeout = 2 * time.Minute
	timeout := max(TimeoutFor(bytes), usualTimeout)
	if j.client == nil || j.timeout < timeout || len(j.newTopics()) > 0 {
		if err := j.claim(ctx, advance, timeout); err != nil {
			j.release()
			return nil, j.explain(markFenced(err))
		}
	}
	if j.stored.Position != string(advance.From) {
		return nil, format.ErrFenced
	}
	err := j.client.BeginTransaction()
	if err == nil {
		j.holder, err = holderOf(ctx, j.client)
	}
	if err != nil {
		j.release()
		return nil, j.explain(markFenced(err))
	}
	j.isOpen = true
	return j.client, nil
}

// claim makes the journal the holder of its ID, unless the stored position is not that which an advance starts from.
func (j *Journal) claim(ctx context.Context, advance *format.Advance, timeout time.Duration) error {
	hasSettled := false
	for {
		j.release()
		if err := j.load(ctx); err != nil {
			return err
		}
		isBehind := j.stored.Position != string(advance.From)
		if isBehind && hasSettled {
			return errHeldBack
		}
		if isBehind {
			return nil // it must not disturb the copy at work
		}
		last, err := j.takeID(ctx, timeout)
		if err != nil {
			return err
		}
		hasSettled, err = j.settleEarlier(ctx, last)
		if err != nil || !hasSettled {
			return err
		}
	}
}

// takeID fences all earlier holders, and returns what the brokers knew of the last one's transaction.
func (j *Journal) takeID(ctx context.Context, timeout time.Duration) (last kadm.DescribedTransaction, err error) {
	if err := CheckTransactions(ctx, j.ledger.client, j.TransactionID); err != nil {
		return last, err
	}
	if err := j.create(ctx); err != nil {
		return last, err
	}
	j.timeout = timeout
	j.client, err = j.ledger.cluster.Connect(ProducerOptions(j.Limits.Of,
		kgo.TransactionalID(j.TransactionID), kgo.TransactionTimeout(timeout), kgo.ProducerLinger(0))...)
	if err != nil {
		return last, err
	}
	last, err = j.lookBeforeClaim(ctx)
	if err != nil {
		return last, err
	}
	j.holder, err = holderOf(ctx, j.client)
	return last, err
}

// errHeldBack is for a position that has moved by being settled. As after a fence, it is to be read again.
var errHeldBack = &marked{
	errors.New("the brokers had held back the job's last commit, which now shows; run it again"), format.ErrFenced,
}

// release gives up the claim.
func (j *Journal) release() {
	if j.client != nil {
		j.client.Close()
	}
	j.producer = producer{}
}

// markFenced tells an error that a later claim may have caused.
func markFenced(err error) error {
	causes := []error{kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.InvalidProducerIDMapping}
	if slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) {
		return fmt.Errorf("%w, or the brokers have given up a batch that took too long to write: %w", format.ErrFenced, err)
	}
	if errors.Is(err, kerr.ConcurrentTransactions) || errors.Is(err, kerr.TransactionAbortable) {
		return unavailable(err)
	}
	return markTransient(err)
}

// Blame takes the error of writing with the client that Begin gave.
func (j *Journal) Blame(err error) error { return markFenced(err) }

// Send writes records of the caller's own after Record. The entry follows them once more, so that one who reads them
// all can tell which position they go with.
func (j *Journal) Send(ctx context.Context, records []kgo.Record) error {
	return j.explain(markFenced(j.send(ctx, append(slices.Clip(records), j.nextEntry()))))
}

func (j *Journal) send(ctx context.Context, records []kgo.Record) error {
	return Produce(ctx, j.client, func(send func([]kgo.Record) error) error { return send(records) })
}

// End commits the transaction, in which Record has written.
func (j *Journal) End(parent context.Context) error {
	// A cancel must not leave the outcome open, for consumers to wait on.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), time.Minute)
	defer cancel()
	if err := j.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		j.release()
		err = markFenced(err)
		if errors.Is(err, format.ErrFenced) {
			return err
		}
		return unconfirmed(err)
	}
	j.isOpen, j.stored = false, j.next
	if err := j.settleCommitted(ctx); err != nil {
		j.release()
		return unconfirmed(err)
	}
	return nil
}

func unconfirmed(cause error) error {
	return storage.WithOutcome(storage.Unconfirmed, fmt.Errorf("the commit was not confirmed: %w", cause))
}

// Abort ends a transaction that is still open.
func (j *Journal) Abort() {
	if j.isOpen {
		Abort(j.client)
		j.release()
	}
}

// Abort ends a client's transaction if it can. Otherwise the brokers do so when it times out.
func Abort(client *kgo.Client) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if client.AbortBufferedRecords(ctx) == nil {
		_ = client.EndTransaction(ctx, kgo.TryAbort)
	}
}
