package kafka_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/kafka"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/topics"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/subprocess"
	"github.com/dalang/dalang/internal/testing/testkafka"
	"github.com/dalang/dalang/platform/flink"
	"github.com/dalang/dalang/platform/spark"
)

var cases = map[string]func(*testing.T, cluster){
	"Transactions": testTransactions, "EmptyPartitions": testEmptyPartitions, "Origins": testOrigins, "Messages": testMessages,
	"Rows": testRows, "FailedWrite": testFailedWrite, "Modes": testModes, "Workers": testWorkers,
	"Looks": testLooks, "ExpiredOffsets": testExpiredOffsets,
	"Increments": testIncrements, "AnOriginIsStoredAtOnce": testAnOriginIsStoredAtOnce, "ColumnsGrow": testColumnsGrow,
	"Rejects": testRejects, "Upserts": testUpserts, "ASecondCopyTakesOver": testASecondCopyTakesOver,
	"WindowsWaitForEachPartition": testWindowsWaitForEachPartition, "StateFiles": testStateFiles,
}

func TestOnAFake(t *testing.T) {
	brokers := fake(t).ListenAddrs()
	for name, test := range cases {
		t.Run(name, func(t *testing.T) { test(t, clusterAt(t, brokers)) })
	}
}

func TestOnABroker(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a JVM")
	}
	broker, err := testkafka.Start()
	Must(t, err)
	defer broker.Stop()
	for name, test := range cases {
		t.Run(name, func(t *testing.T) { test(t, clusterAt(t, []string{broker.Address})) })
	}
	t.Run("Compacted", func(t *testing.T) { testCompacted(t, clusterAt(t, []string{broker.Address}), func() {}) })
	t.Run("LastingOffsets", func(t *testing.T) { testLastingOffsets(t, clusterAt(t, []string{broker.Address})) })
	t.Run("LostMarkers", func(t *testing.T) { testLostMarkers(t, broker.Address) })
	t.Run("Security", func(t *testing.T) { testSecurity(t, broker) })
	t.Run("Restart", func(t *testing.T) { testAFollowerOutlastsARestart(t, broker) })
	for _, platform := range []dalang.Platform{spark.New(), flink.New()} {
		t.Run(platform.Name(), func(t *testing.T) {
			c := clusterAt(t, []string{broker.Address})
			c.Harness = NewHarness(t, SmallClusters(t), platform)
			copyOnWorkers(t, c)
		})
	}
}

func testTransactions(t *testing.T, c cluster) {
	topic := c.create(1, nil)
	c.begin(topic, "a", "b")(kgo.TryCommit)
	c.begin(topic, "c")(kgo.TryAbort)
	c.settle(topic)
	Want(t, c.strings(topic), "a", "b")
	// The range now ends in an aborted record, whose marker lies behind a transaction that stays open.
	aborted, open := c.begin(topic, "d"), c.begin(topic, "e")
	aborted(kgo.TryAbort)
	c.produce(c.client, topic, 0, "f")
	Want(t, c.strings(topic), "a", "b")
	open(kgo.TryAbort)
}

func testEmptyPartitions(t *testing.T, c cluster) {
	topic := c.create(3, nil)
	c.produce(c.client, topic, 1, "x", "y")
	c.expire(topic, 1, 2)
	Want(t, c.strings(topic))
	c.produce(c.client, topic, 2, "a")
	Want(t, c.strings(topic), "a")
}

func testOrigins(t *testing.T, c cluster) {
	topic, group := c.create(2, nil), kafka.Group(rand.Text())
	c.produce(c.client, topic, 0, "a")
	time.Sleep(5 * time.Millisecond)
	between := time.Now()
	time.Sleep(5 * time.Millisecond)
	c.produce(c.client, topic, 0, "b")
	c.produce(c.client, topic, 1, "c")
	Want(t, c.strings(topic, kafka.Since(between)), "b", "c")
	Want(t, c.strings(topic, kafka.Since(between.Add(time.Hour))))

	_, err := c.strings(topic, group).Explain(t.Context())
	Must(t, err)
	WantError(t, c.strings(topic, group).ForEach(t.Context(), func(string) error { return errors.New("no") }), "no")
	var got []string
	Must(t, c.strings(topic, group).ForEach(t.Context(), func(value string) error {
		got = append(got, value)
		c.produce(c.client, topic, 1, "after "+value)
		return nil
	}))
	Equal(t, got, []string{"a", "b", "c"})
	Want(t, c.strings(topic, group), "after a", "after b", "after c")
	Want(t, c.strings(topic, group))

	c.produce(c.client, topic, 0, "lost", "kept")
	c.expire(topic, 0, 3)
	WantError(t, ErrorOf(t, c.strings(topic, group)), "offset 2 of partition 0", "retention")
}

func testMessages(t *testing.T, c cluster) {
	topic, at := c.create(1, nil), time.Now().UTC().Add(-time.Hour).Truncate(time.Millisecond)
	sent := []kafka.Message{
		{Key: []byte("k"), Value: []byte("\xff"), Headers: []kafka.Header{{Key: "h", Value: []byte("1")}, {Key: "h"}}, Time: at},
		{Key: []byte("gone"), Time: at, Offset: 1}, {Key: []byte{}, Value: []byte{}, Time: at, Offset: 2},
	}
	Must(t, c.FromSlice(sent).Write(t.Context(), c.topic(topic), dalang.Append))
	Want(t, c.Read[kafka.Message](c.topic(topic)), sent...)
	Want(t, c.strings(topic), "\xff", "")
	connector, err := format.ConnectorNamed("kafka")
	Must(t, err)
	url, copied := "kafka://"+c.brokers[0]+"/", c.create(1, nil)
	rows, err := connector.Locate(url+copied, map[string]any{"messages": true})
	Must(t, err)
	Must(t, c.SQL("SELECT * FROM kafka($1, messages => true)", url+topic).Write(t.Context(), rows, dalang.Append))
	Want(t, c.Read[kafka.Message](c.topic(copied)), sent...)
	WantError(t, c.SQL("SELECT 1 AS value").Write(t.Context(), rows, dalang.Append), `column "value"`)
}

// settle waits for the markers of a commit, which a broker writes after it has answered.
func (c cluster) settle(topic string) {
	for range 200 {
		ends, _ := c.admin.ListEndOffsets(c.t.Context(), topic)
		stable, _ := c.admin.ListCommittedOffsets(c.t.Context(), topic)
		if fmt.Sprint(ends.KOffsets()) == fmt.Sprint(stable.KOffsets()) {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	c.t.Error("a transaction stays open")
}

type order struct {
	ID   int
	Item string
}

func testRows(t *testing.T, c cluster) {
	topic := c.create(1, nil)
	Must(t, c.FromSlice([]order{{1, "two\nlines"}}).Write(t.Context(), c.topic(topic, kafka.KeyBy("id")), dalang.Append))
	c.produce(c.client, topic, 0, "{\r\n \"item\": \"b\",\n \"id\": 2\n}", " ")
	Want(t, c.Read[order](c.topic(topic)), order{1, "two\nlines"}, order{2, "b"})
	Is(t, string(Collect(t, c.Read[kafka.Message](c.topic(topic)))[0].Key), "1")
	other := c.create(1, nil)
	c.produce(c.client, other, 0, `{"n": 1, "zip": "007"}`, `{"n": 2}`)
	url := "kafka://" + strings.Join(c.brokers, ",") + "/" + other
	WantText(t, c.SQL("SELECT sum(n), min(zip) FROM $1", url), `{"sum":3,"min":"007"}`)
	WantText(t, c.SQL("SELECT count(n) FROM kafka($1, since => '2999-01-01')", url), `{"count":0}`)
	c.produce(c.client, topic, 0, `{"id": "three", "item": ""}`)
	WantError(t, ErrorOf(t, c.Read[order](c.topic(topic))), "partition 0, offset 4", `"three"`)
}

func testFailedWrite(t *testing.T, c cluster) {
	topic, small := c.create(2, nil), c.create(1, map[string]*string{"max.message.bytes": new("2000")})
	numbers := c.FromSlice(Range(5000)).Map(strconv.Itoa)
	// The first output has been sent when the second is refused.
	err := c.Run(t.Context(), numbers.To(c.topic(topic), dalang.Append), c.FromSlice([]string{strings.Repeat("x", 5000)}).To(c.topic(small), dalang.Append))
	WantError(t, err, small, "5000 bytes is larger")
	c.settle(topic)
	Want(t, c.strings(topic))
	Must(t, c.Run(t.Context(), numbers.To(c.topic(topic), dalang.Append), numbers.To(c.topic(small), dalang.Append)))
	WantSet(t, c.strings(topic), Collect(t, numbers)...)
	Want(t, c.strings(small), Collect(t, numbers)...)
}

func testModes(t *testing.T, c cluster) {
	topic, one := "t"+rand.Text(), c.FromSlice([]string{"a"})
	WantError(t, ErrorOf(t, c.strings(topic)), topic, "no such topic")
	WantError(t, one.Write(t.Context(), c.topic(topic), dalang.Append), "no such topic", "mode create")
	WantError(t, one.Write(t.Context(), c.topic(topic), dalang.Overwrite), "cannot be overwritten")
	WantError(t, c.FromSlice([]string{strings.Repeat("x", 40<<20)}).Write(t.Context(), c.topic(topic), dalang.Create), "larger than the topic takes")
	if _, err := c.admin.CreateTopic(t.Context(), 1, 1, nil, topic); err != nil {
		t.Errorf("a failed Create has left its topic: %v", err)
	}
	topic += "2"
	Must(t, one.Write(t.Context(), c.topic(topic), dalang.Create))
	Is(t, errors.Is(one.Write(t.Context(), c.topic(topic), dalang.Create), fs.ErrExist), true)
	Must(t, one.Limit(0).Write(t.Context(), c.topic(topic), dalang.Append))
	Want(t, c.strings(topic), "a")
}

func testWorkers(t *testing.T, c cluster) {
	c.Harness = NewHarness(t, nil, subprocess.New())
	copyOnWorkers(t, c)
}

func copyOnWorkers(t *testing.T, c cluster) {
	from, to := c.create(3, nil), c.create(2, nil)
	orders := c.FromSlice(Range(20_000)).Map(func(i int) order { return order{i, "x"} })
	Must(t, orders.Write(t.Context(), c.topic(from, kafka.AtLeastOnce(), kafka.KeyBy("id")), dalang.Append))
	Must(t, c.Read[kafka.Message](c.topic(from)).Write(t.Context(), c.topic(to), dalang.Append))
	WantSet(t, c.Read[order](c.topic(to)), Collect(t, orders)...)
}

func TestCompactedTopic(t *testing.T) {
	server := fake(t)
	testCompacted(t, clusterAt(t, server.ListenAddrs()), server.Compact)
}

func testCompacted(t *testing.T, c cluster, compact func()) {
	topic := c.create(1, map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("1"), "min.cleanable.dirty.ratio": new("0")})
	for i, key := range "aaabbbccccd" {
		time.Sleep(3 * time.Millisecond) // so that each starts a segment
		Must(t, c.client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte{byte(key)}, Value: []byte(strconv.Itoa(i))}).FirstErr())
	}
	compact()
	for deadline := time.Now().Add(time.Minute); len(Collect(t, c.strings(topic))) > 4 && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	Want(t, c.strings(topic), "2", "5", "9", "10")
	ranges, err := topics.Ranges(t.Context(), c.client, topic, topics.Origin{})
	Must(t, err)
	for end, want := range map[int64][]int64{7: {2, 5}, 10: {2, 5, 9}} {
		var offsets []int64
		ranges[0].End = end
		Must(t, ranges[0].Read(t.Context(), c.client, func(records []*kgo.Record) error {
			for _, r := range records {
				offsets = append(offsets, r.Offset)
			}
			return nil
		}))
		Equal(t, offsets, want)
	}
}

func TestAnEmptyAnswerIsNotTheEnd(t *testing.T) {
	server := fake(t, kfake.NumBrokers(1))
	c := clusterAt(t, server.ListenAddrs())
	topic, fetches := c.create(1, nil), 0
	c.produce(c.client, topic, 0, "a")
	server.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		server.KeepControl()
		answer := request.ResponseKind().(*kmsg.FetchResponse)
		answer.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 1, LastStableOffset: 1}}}}
		fetches++
		return answer, nil, fetches%2 == 1
	})
	Want(t, c.strings(topic), "a")
}

func TestAWriteThatIsNeverAcknowledgedEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network kfake.VirtualNetwork
		server := fake(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.ListenFn(network.Listen))
		server.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			server.KeepControl()
			return nil, nil, true
		})
		client := cluster{t: t, brokers: server.ListenAddrs()}.connect(kgo.Dialer(network.DialContext))
		WantError(t, topics.Produce(t.Context(), client, func(send func([]kgo.Record) error) error {
			return send([]kgo.Record{{Topic: "t"}})
		}), "acknowledged nothing for 30s")
	})
}
