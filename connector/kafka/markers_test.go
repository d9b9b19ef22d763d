package kafka_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/topics"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// A keeper is one copy of a job whose positions are plain numbers.
type keeper struct {
	cluster
	ledger  *topics.Ledger
	journal *topics.Journal
}

func (c cluster) keeper(name string, outputs ...string) keeper {
	ledger, err := topics.OpenLedger(c.t.Context(), topics.Cluster{Brokers: c.brokers}, "")
	Must(c.t, err)
	c.t.Cleanup(ledger.Close)
	journal := &topics.Journal{Topic: name, TransactionID: name}
	ledger.Keep("job", journal)
	for _, topic := range outputs {
		journal.Limits.Store(topic, int32(1<<20))
	}
	return keeper{c, ledger, journal}
}

func stepTo(n int) *format.Advance {
	advance := &format.Advance{Job: "job", To: fmt.Append(nil, n)}
	if n > 1 {
		advance.From = fmt.Append(nil, n-1)
	}
	return advance
}

func (k keeper) begin(n int) *kgo.Client {
	client, err := k.journal.Begin(k.t.Context(), stepTo(n), 0)
	Must(k.t, err)
	return client
}

func (k keeper) commit(n int, topic, value string) {
	k.produce(k.begin(n), topic, 0, value)
	Must(k.t, k.ledger.Commit(k.t.Context(), stepTo(n)))
}

// produceUnmarked writes in a client's transaction without the coordinator's knowledge, so that no marker follows.
func (c cluster) produceUnmarked(client *kgo.Client, topic string, key, value []byte) {
	id, epoch, err := client.ProducerID(c.t.Context())
	Must(c.t, err)
	record := kmsg.Record{Key: key, Value: value}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	const transactional, beforeLength, beforeChecked = 0x10, 12, 21
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: transactional, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: id, ProducerEpoch: epoch, NumRecords: 1, Records: record.AppendTo(nil),
	}
	encoded := batch.AppendTo(nil)
	batch.Length = int32(len(encoded) - beforeLength)
	batch.CRC = int32(crc32.Checksum(encoded[beforeChecked:], crc32.MakeTable(crc32.Castagnoli)))

	request := kmsg.NewPtrProduceRequest()
	request.TransactionID, request.Acks = new(client.OptValue(kgo.TransactionalID).(string)), -1
	request.Topics = []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.AppendTo(nil)}}},
	}
	// Later versions of the request add the partition themselves.
	response, err := request.RequestWith(c.t.Context(), c.connect(kgo.MaxVersions(kversion.V3_6_0())))
	Must(c.t, err)
	Must(c.t, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

func testLostMarkers(t *testing.T, broker string) {
	admin := clusterAt(t, []string{broker}).admin
	verify := func(value string) {
		config := kadm.AlterConfig{Name: "transaction.partition.verification.enable", Value: &value}
		altered, err := admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{config})
		Must(t, err)
		Must(t, altered[0].Err)
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			described, err := admin.DescribeBrokerConfigs(t.Context(), 1)
			Must(t, err)
			for _, c := range described[0].Configs {
				if c.Key == config.Name && c.MaybeValue() == value {
					return
				}
			}
		}
		t.Fatal("the broker has not taken its setting")
	}
	verify("false")
	defer verify("true")

	// Each case starts after a first commit, which has written "1".
	run := func(name string, test func(t *testing.T, first keeper, out string, restart func() keeper)) {
		t.Run(name, func(t *testing.T) {
			c := clusterAt(t, []string{broker})
			out, journal := c.create(1, nil), "t"+rand.Text()
			first := c.keeper(journal, out)
			first.commit(1, out, "1")
			test(t, first, out, func() keeper { return c.keeper(journal) })
		})
	}
	run("OfAKilledCopy", func(t *testing.T, first keeper, out string, restart func() keeper) {
		first.produceUnmarked(first.begin(2), out, nil, []byte("aborted"))
		Must(t, first.journal.Record(t.Context(), stepTo(2)))
		restart().commit(2, out, "2")
		Want(t, first.strings(out), "1", "2")
	})
	run("InANewOutput", func(t *testing.T, first keeper, _ string, restart func() keeper) {
		other := first.create(1, nil)
		first.produceUnmarked(first.begin(2), other, nil, []byte("aborted"))
		Must(t, first.journal.Record(t.Context(), stepTo(2)))
		next := restart()
		Must(t, next.ledger.Commit(t.Context(), stepTo(2)))
		next.journal.Limits.Store(other, int32(1<<20))
		next.commit(3, other, "3")
		Want(t, first.strings(other), "3")
	})
	run("OfACommit", func(t *testing.T, first keeper, out string, _ func() keeper) {
		first.produceUnmarked(first.begin(2), out, nil, []byte("2"))
		Must(t, first.ledger.Commit(t.Context(), stepTo(2)))
		Want(t, first.strings(out), "1", "2")
		first.commit(3, out, "3")
		Want(t, first.strings(out), "1", "2", "3")
	})
	run("OfACommitBeforeAKill", func(t *testing.T, first keeper, out string, restart func() keeper) {
		client := first.begin(2)
		first.produceUnmarked(client, out, nil, []byte("2"))
		Must(t, first.journal.Record(t.Context(), stepTo(2)))
		Must(t, client.EndTransaction(t.Context(), kgo.TryCommit))
		next := restart()
		next.produce(next.begin(3), out, 0, "aborted")
		next.journal.Abort()
		next.await(out, "1", "2")
	})
	run("OfThePosition", func(t *testing.T, first keeper, out string, restart func() keeper) {
		client := first.begin(2)
		first.produce(client, out, 0, "2")
		first.produceUnmarked(client, first.journal.Topic, []byte("progress"), []byte(`{"version":2,"position":"2"}`))
		Must(t, client.EndTransaction(t.Context(), kgo.TryCommit))
		next := restart()
		err := next.ledger.Commit(t.Context(), stepTo(2))
		WantError(t, err, "held back")
		Is(t, errors.Is(err, format.ErrFenced), true)
		next.commit(3, out, "3")
		Want(t, first.strings(out), "1", "2", "3")
	})
	run("WhoseEndIsForgotten", func(t *testing.T, first keeper, out string, restart func() keeper) {
		first.produceUnmarked(first.begin(2), out, nil, []byte("unknown"))
		_, _, err := first.connect(kgo.TransactionalID(first.journal.TransactionID)).ProducerID(t.Context())
		Must(t, err)
		WantError(t, restart().ledger.Commit(t.Context(), stepTo(2)), "hangs in "+out, "no longer know")
	})
	run("WhoseSettlingWasCutShort", func(t *testing.T, first keeper, out string, restart func() keeper) {
		client := first.begin(2)
		first.produceUnmarked(client, out, nil, []byte("2"))
		Must(t, first.journal.Record(t.Context(), stepTo(2)))
		Must(t, client.EndTransaction(t.Context(), kgo.TryCommit))
		Must(t, client.BeginTransaction())
		first.produce(client, first.create(1, nil), 0, "open")
		WantError(t, restart().ledger.Commit(t.Context(), stepTo(3)), "hangs in "+out)
	})
	run("OfAnIDThatHasExpired", func(t *testing.T, first keeper, out string, restart func() keeper) {
		first.produceUnmarked(first.begin(2), out, nil, []byte("unknown"))
		next := restart()
		next.journal.TransactionID = rand.Text()
		WantError(t, next.ledger.Commit(t.Context(), stepTo(2)), "hangs in "+out)
	})
	run("OfAnotherID", func(t *testing.T, first keeper, _ string, restart func() keeper) {
		first.produceUnmarked(first.connect(kgo.TransactionalID(rand.Text())), first.journal.Topic, []byte("k"), nil)
		WantError(t, restart().ledger.Commit(t.Context(), stepTo(2)), "hangs in "+first.journal.Topic)
	})
}
