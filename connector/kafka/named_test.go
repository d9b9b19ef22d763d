package kafka_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dalang/dalang"
	_ "github.com/dalang/dalang/connector/jsonl"
	"github.com/dalang/dalang/connector/kafka"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/topics"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/testkafka"
)

func (c cluster) url(topic string) string {
	return "kafka://" + strings.Join(c.brokers, ",") + "/" + topic
}

// increment runs the job "job" once.
func (c cluster) increment(rows dalang.Table, to string) error {
	return rows.Write(c.t.Context(), c.topic(to), dalang.Append, dalang.Incremental("job"))
}

// follow runs the job "job" until it is stopped.
func (c cluster) follow(rows dalang.Table, to string, options ...dalang.WriteOption) (ended <-chan error, stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	outcome := make(chan error, 1)
	go func() {
		outcome <- rows.Write(ctx, c.topic(to), dalang.Append, append(options, dalang.Follow("job"))...)
	}()
	return outcome, func() {
		cancel()
		Must(c.t, <-outcome)
	}
}

// await returns once a topic has just some values, in any order.
func (c cluster) await(topic string, want ...string) {
	c.t.Helper()
	var got []string
	for deadline := time.Now().Add(30 * time.Second); len(got) < len(want) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
		got, _ = c.strings(topic).Collect(c.t.Context()) // it may not exist yet
	}
	Equal(c.t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func (c cluster) awaitPartitions(topic string, n int) {
	for range 500 {
		if described, _ := topics.Describe(c.t.Context(), c.client, topic); len(described.Partitions) == n {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	c.t.Fatalf("%s does not have %d partitions", topic, n)
}

func (c cluster) remake(topic string) {
	_, err := c.admin.DeleteTopic(c.t.Context(), topic)
	Must(c.t, err)
	c.awaitPartitions(topic, 0)
	_, err = c.admin.CreateTopic(c.t.Context(), 1, 1, nil, topic)
	Must(c.t, err)
	c.awaitPartitions(topic, 1)
}

func testIncrements(t *testing.T, c cluster) {
	in, out, group := c.create(1, nil), "t"+rand.Text(), rand.Text()
	lines := c.strings(in, kafka.Group(group))
	run := func() error { return lines.Write(t.Context(), c.topic(out), dalang.Append, dalang.Incremental("job")) }
	c.produce(c.client, in, 0, "a", "b")
	Must(t, run())
	Must(t, run())
	c.await(out, "a", "b")

	_, err := c.admin.CreatePartitions(t.Context(), 1, in)
	Must(t, err)
	c.awaitPartitions(in, 2)
	c.produce(c.connect(), in, 1, "c")
	Must(t, run())
	c.await(out, "a", "b", "c")
	shown, err := c.admin.FetchOffsets(t.Context(), group)
	Must(t, err)
	Equal(t, []int64{shown[in][0].At, shown[in][1].At}, []int64{2, 1})

	positions, err := c.Positions(t.Context(), c.topic(out))
	Must(t, err)
	Is(t, len(positions), 1)
	var mark topics.Mark
	Must(t, json.Unmarshal(positions[0].Sources[0].At, &mark))
	Equal(t, mark.Offsets, []int64{2, 1})

	c.produce(c.client, in, 0, "lost", "kept")
	c.expire(in, 0, 3)
	err = run()
	WantError(t, err, "partition 0", "offset 2 is gone")
	Is(t, errors.Is(err, format.ErrCannotFollow), true)
	Must(t, c.ResetPosition(t.Context(), c.topic(out), "job"))
	lines = c.strings(in)
	Must(t, run())
	c.await(out, "a", "b", "c", "kept", "c")

	c.remake(out)
	Must(t, run())
	c.await(out, "kept", "c")
	c.remake(in)
	err = run()
	WantError(t, err, "made anew")
	Is(t, errors.Is(err, format.ErrCannotFollow), true)
}

func testAnOriginIsStoredAtOnce(t *testing.T, c cluster) {
	in, out := c.create(1, nil), c.create(1, nil)
	c.produce(c.client, in, 0, `{"n":1}`)
	for _, next := range []string{`{"n":2}`, `{"n":3}`} {
		time.Sleep(5 * time.Millisecond)
		Must(t, c.increment(c.Read[dalang.Record](c.topic(in, kafka.Since(time.Now()))), out))
		c.produce(c.client, in, 0, next)
	}
	Want(t, c.strings(out), `{"n":2}`)
}

func testColumnsGrow(t *testing.T, c cluster) {
	in, out := c.create(1, nil), c.create(1, nil)
	rows := c.SQL("SELECT * FROM $1", c.url(in))
	var want []string
	for _, step := range [][2]string{
		{`{"n":1,"none":null,"s":{"a":1,"l":[]}}`, `{"n":1,"none":null,"s":{"a":1,"l":[]}}`},
		{`{"n":2}`, `{"n":2,"none":null,"s":null}`},
		{`{"n":2.5}`, `{"n":2.5,"none":null,"s":null}`},
		{`{"none":7}`, `{"n":null,"none":7,"s":null}`},
		{`{"s":{"l":[1]}}`, `{"n":null,"none":null,"s":{"a":null,"l":[1]}}`},
		{`{"s":{"b":"x"},"new":true}`, `{"n":null,"none":null,"s":{"a":null,"l":null,"b":"x"},"new":true}`},
	} {
		c.produce(c.client, in, 0, step[0])
		Must(t, c.increment(rows, out))
		want = append(want, step[1])
		Want(t, c.strings(out), want...)
	}
	c.produce(c.client, in, 0, `{"new":1}`)
	WantError(t, c.increment(rows, out), "partition 0, offset 6", `"new"`, "Rejects")
}

func TestAJobWaitsOnlyForColumns(t *testing.T) {
	c := clusterAt(t, fake(t).ListenAddrs())
	in, out := c.create(1, nil), c.create(1, nil)
	rows := c.SQL(`SELECT n + 1 AS m FROM kafka($1, "group" => 'g')`, c.url(in))
	Must(t, c.increment(rows, out))
	WantParts(t, strings.Join(c.Report().Warnings, ""), "no row yet")

	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer refusing.Close()
	WantError(t, c.increment(c.SQL("FROM kafka($1, registry => $2)", c.url(in), refusing.URL), out), "registry", "401")

	c.produce(c.client, in, 0, `{"n":1}`)
	Must(t, c.increment(rows, out))
	Want(t, c.strings(out), `{"m":2}`)
}

func TestAGivenTimestampGainsNanoseconds(t *testing.T) {
	c := clusterAt(t, fake(t).ListenAddrs())
	in, out := c.create(1, nil), c.create(1, nil)
	want := []string{`{"at":"2026-01-02T03:04:05Z"}`, `{"at":"2026-01-02T03:04:05.000000001Z"}`, `{"at":null}`}
	for _, value := range want {
		c.produce(c.client, in, 0, value)
		Must(t, c.increment(c.Read[dalang.Record](c.topic(in, kafka.Types("at timestamptz"))), out))
	}
	Want(t, c.strings(out), want...)
}

func TestAValuePastTheSampleWidensItsColumn(t *testing.T) {
	c := clusterAt(t, fake(t).ListenAddrs())
	c.Harness = Configured(t, "dalang.testing.sample-bytes", "65536")
	in := c.create(1, nil)
	for range 40 {
		c.produce(c.client, in, 0, fmt.Sprintf(`{"n":1,"none":null,"filler":"%s"}`, randomText(20_000)))
	}
	c.produce(c.client, in, 0, `{"n":0.5,"late":1}`)
	WantText(t, c.SQL("SELECT sum(n) FROM $1", c.url(in)), `{"sum":40.5}`)
	WantText(t, c.SQL("SELECT sum(late) FROM $1", c.url(in)), `{"sum":1}`)

	// A named job must not settle on text for a column of which its sample has no value.
	out, rows := c.create(1, nil), c.SQL("SELECT none FROM $1 WHERE none IS NOT NULL", c.url(in))
	Must(t, c.increment(rows, out))
	c.produce(c.client, in, 0, `{"none":7}`)
	Must(t, c.increment(rows, out))
	Want(t, c.strings(out), `{"none":7}`)
}

func randomText(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func testRejects(t *testing.T, c cluster) {
	in, out, bad := c.create(2, nil), c.create(1, nil), t.TempDir()+"/bad.jsonl"
	c.produce(c.client, in, 1, `{"n":1}`, `{"n":`, "\xff\x00", `{"n":"x"}`, `\x41`, "{\"n\":2,\"s\":\"a\nb\"}", `{"n":3}`)
	const query = "SELECT n FROM kafka($1, rejects => $2, types => 'n bigint')"
	WantText(t, c.SQL(query, c.url(in), bad), `{"n":1}`, `{"n":3}`)
	const described = `SELECT file = $2 AS here, line, text FROM $1 ORDER BY line`
	want := []string{
		`{"here":true,"line":1,"text":"{\"n\":"}`, `{"here":true,"line":2,"text":"\\xff00"}`,
		`{"here":true,"line":3,"text":"{\"n\":\"x\"}"}`, `{"here":true,"line":4,"text":"\\x5c783431"}`,
		`{"here":true,"line":5,"text":"{\"n\":2,\"s\":\"a\nb\"}"}`,
	}
	WantText(t, c.SQL(described, bad, in+"/1"), want...)

	// In a named job, a value of another kind than the earlier ones is bad, and does not make its column text.
	in, bad = c.create(1, nil), c.url("t"+rand.Text())
	rows := c.SQL("SELECT n + 1 AS m FROM kafka($1, rejects => $2)", c.url(in), bad)
	for _, values := range [][]string{{`{"n":1}`, "?"}, {`{"n":"x"}`, `{"n":1.5}`}, {}} {
		c.produce(c.client, in, 0, values...)
		Must(t, c.increment(rows, out))
	}
	Want(t, c.strings(out), `{"m":2}`, `{"m":2.5}`)
	WantText(t, c.SQL("SELECT line FROM $1 ORDER BY 1", bad), `{"line":1}`, `{"line":2}`)

	bad = t.TempDir() + "/bad/"
	c.produce(c.client, in, 0, "\xff")
	Must(t, c.increment(c.SQL("SELECT n + 1 AS m FROM kafka($1, rejects => $2)", c.url(in), bad), out))
	WantText(t, c.SQL("SELECT line, length(text::bytea) AS bytes FROM $1", bad), `{"line":4,"bytes":1}`)
}

func testUpserts(t *testing.T, c cluster) {
	in, out := c.create(1, nil), "t"+rand.Text()
	counts := c.SQL("SELECT a, b, count(*) AS n FROM $1 GROUP BY a, b", c.url(in))
	write := func(to dalang.Sink, options ...dalang.WriteOption) error {
		return counts.Write(t.Context(), to, dalang.Upsert, append(options, dalang.Incremental("job"))...)
	}
	for range 2 {
		c.produce(c.client, in, 0, `{"a":1,"b":"x"}`)
		Must(t, write(c.topic(out), dalang.Key("a", "b")))
	}
	WantText(t, c.SQL(`SELECT convert_from(key, 'UTF8') AS k FROM kafka($1, messages => true)`, c.url(out)).Distinct(),
		`{"k":"{\"a\":1,\"b\":\"x\"}"}`)
	Want(t, c.strings(out), `{"a":1,"b":"x","n":1}`, `{"a":1,"b":"x","n":2}`)
	Is(t, topics.Config(t.Context(), c.client, out, "cleanup.policy"), "compact")
	WantError(t, write(c.topic(out, kafka.KeyBy("a")), dalang.Key("a", "b")), `have the key "a"`)
	WantError(t, write(c.topic(out), dalang.Key("a", "b"), dalang.LatestBy("n")), "last message of a key wins")
	WantError(t, write(c.topic(out, kafka.AtLeastOnce()), dalang.Key("a", "b")), "at_least_once")
}

func testASecondCopyTakesOver(t *testing.T, c cluster) {
	in, out := c.create(1, nil), c.create(1, nil)
	rows := c.Read[dalang.Record](c.topic(in))
	first, _ := c.follow(rows, out)
	c.produce(c.client, in, 0, `{"n":1}`)
	c.await(out, `{"n":1}`)
	_, stop := c.follow(rows, out)
	defer stop()
	want := []string{`{"n":1}`}
	for len(first) == 0 && len(want) < 1000 {
		want = append(want, fmt.Sprintf(`{"n":%d}`, len(want)+1))
		c.produce(c.client, in, 0, want[len(want)-1])
		time.Sleep(20 * time.Millisecond)
	}
	Is(t, errors.Is(<-first, dalang.ErrFenced), true)
	c.await(out, want...)
}

// The second partition is an hour behind the first, and none of its rows may be late for that.
func testWindowsWaitForEachPartition(t *testing.T, c cluster) {
	in, out := c.create(2, nil), c.create(1, nil)
	at := func(clock string) string { return `{"at":"2026-01-01 ` + clock + `"}` }
	c.produce(c.client, in, 0, at("11:00:00"), at("11:30:00"), at("12:10:00"))
	c.produce(c.client, in, 1, at("10:00:00"), at("10:10:00"), at("10:20:00"), at("11:20:00"), at("12:20:00"))
	const query = `SELECT extract(hour FROM window_start)::int AS h, count(*) AS n
		FROM tumble(kafka($1), at, interval '1 hour', lateness => interval '0 s') GROUP BY window_start`
	_, stop := c.follow(c.SQL(query, c.url(in)), out, dalang.BatchRows(2))
	defer stop()
	c.await(out, `{"h":10,"n":3}`, `{"h":11,"n":3}`)
}

func testStateFiles(t *testing.T, c cluster) {
	out, path, content := c.create(1, nil), t.TempDir()+"/state", randomText(1_300_000)
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	open := func() format.Ledger {
		ledger, err := c.topic(out).(format.PositionKeeper).OpenLedger(t.Context(), nil)
		Must(t, err)
		t.Cleanup(ledger.Close)
		return ledger
	}
	one, other := open(), open()
	files := []format.StateFile{{Name: "f", Path: path}}
	first := &format.Advance{Job: "j", To: []byte("1"), Added: files, Kept: []string{"f"}}
	Must(t, one.Commit(t.Context(), first))
	Is(t, errors.Is(other.Commit(t.Context(), first), format.ErrFenced), true)
	Must(t, one.Commit(t.Context(), &format.Advance{Job: "j", From: []byte("1"), To: []byte("2"), Kept: []string{"f"}}))

	// A copy is killed within a transaction, which the next one ends.
	killed := &format.Advance{Job: "j", From: []byte("2"), To: []byte("lost"), Added: files}
	Must(t, one.(*topics.Ledger).Journal("j").Record(t.Context(), killed))
	position, err := other.Position(t.Context(), "j")
	Must(t, err)
	Is(t, string(position), "2")
	var copied strings.Builder
	Must(t, other.CopyState(t.Context(), "j", "f", &copied))
	Is(t, copied.String() == content, true)
	Must(t, other.Commit(t.Context(), &format.Advance{Job: "j", From: []byte("2"), To: []byte("3")}))
	Is(t, errors.Is(one.(*topics.Ledger).Journal("j").End(t.Context()), format.ErrFenced), true)

	latest := map[string]int{}
	journal := other.(*topics.Ledger).Journal("j")
	WantError(t, journal.Each(t.Context(), []byte("2"), func([]*kgo.Record) error { return nil }), "not those of the position")
	Must(t, journal.Each(t.Context(), []byte("3"), func(records []*kgo.Record) error {
		for _, r := range records {
			latest[string(r.Key)] = min(len(r.Value), 1)
		}
		return nil
	}))
	Is(t, fmt.Sprint(latest), "map[file/f/0:0 file/f/1:0 file/f/2:0 progress:1]")
}

func testAFollowerOutlastsARestart(t *testing.T, broker *testkafka.Broker) {
	c := clusterAt(t, []string{broker.Address})
	in, out := c.create(1, nil), c.create(1, nil)
	_, stop := c.follow(c.Read[dalang.Record](c.topic(in)), out)
	defer stop()
	c.produce(c.client, in, 0, `{"n":1}`)
	c.await(out, `{"n":1}`)
	c.produce(c.client, in, 0, `{"n":2}`)
	Must(t, broker.Restart())
	c.produce(c.client, in, 0, `{"n":3}`)
	c.await(out, `{"n":1}`, `{"n":2}`, `{"n":3}`)
}

func TestAnIdlePollAsksOnlyForTheEnds(t *testing.T) {
	server := fake(t, kfake.NumBrokers(1), kfake.SeedTopics(3, "in"))
	feed, err := topics.OpenFeed(t.Context(), topics.Cluster{Brokers: server.ListenAddrs()}, "in", topics.Origin{})
	Must(t, err)
	defer feed.Close()
	var news format.News
	poll := func(times int) {
		for range times {
			news, err = feed.Next(t.Context(), nil, news.Until, 0)
			Must(t, err)
			Is(t, news.IsEmpty, true)
		}
	}
	poll(2)
	var requests atomic.Int64
	server.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		server.KeepControl()
		// The client renews a topic's description by the clock.
		if request.Key() != kmsg.Metadata.Int16() {
			requests.Add(1)
		}
		return nil, nil, false
	})
	poll(20)
	Is(t, requests.Load(), 20)
}

func TestBrokersThatAreAwayAreUnavailable(t *testing.T) {
	server := fake(t)
	c := clusterAt(t, server.ListenAddrs())
	server.Close()
	Is(t, errors.Is(c.increment(c.Read[dalang.Record](c.topic("in")), "out"), format.ErrUnavailable), true)
}

// The fixture has the records of a position's topic, and must never change. Neither must that topic's name.
func TestPositionOfVersion2(t *testing.T) {
	const journal = "dalang-position-orders-nightly-83642a329dd4"
	c := clusterAt(t, fake(t, kfake.SeedTopics(1, "orders", journal)).ListenAddrs())
	text, err := os.ReadFile("testdata/position-v2.json")
	Must(t, err)
	var records []struct{ Key, Value string }
	Must(t, json.Unmarshal(text, &records))
	target, err := topics.Describe(t.Context(), c.client, "orders")
	Must(t, err)
	for _, r := range records {
		value := strings.Replace(r.Value, "TOPIC-ID", target.ID.String(), 1)
		record := &kgo.Record{Topic: journal, Key: []byte(r.Key), Value: []byte(value)}
		Must(t, c.client.ProduceSync(t.Context(), record).FirstErr())
	}
	ledger, err := c.topic("orders").(format.PositionKeeper).OpenLedger(t.Context(), nil)
	Must(t, err)
	defer ledger.Close()
	position, err := ledger.Position(t.Context(), "nightly")
	Must(t, err)
	Is(t, string(position), `{"batch":1}`)
	var state strings.Builder
	Must(t, ledger.CopyState(t.Context(), "nightly", "000000000001-abc", &state))
	Is(t, state.String(), "first chunk, second chunk")
}
