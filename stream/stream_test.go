package stream_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/kafka"
	. "github.com/dalang/dalang/internal/conformance"
	"github.com/dalang/dalang/stream"
)

type count struct {
	Word string
	N    int
}

func one(word string) count { return count{word, 1} }
func wordOf(c count) string { return c.Word }
func add(a, b count) count  { return count{a.Word, a.N + b.N} }
func show(c count) string   { return fmt.Sprint(c.Word, c.N) }

type cluster struct {
	*Harness
	t       *testing.T
	brokers []string
	client  *kgo.Client
}

func newCluster(t *testing.T) cluster {
	server, err := kfake.NewCluster(kfake.SeedTopics(1, "in", "out"))
	Must(t, err)
	t.Cleanup(server.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(server.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))
	Must(t, err)
	t.Cleanup(client.Close)
	return cluster{NewHarness(t, nil), t, server.ListenAddrs(), client}
}

func (c cluster) produce(partition int32, words string) {
	for word := range strings.FieldsSeq(words) {
		Must(c.t, c.client.ProduceSync(c.t.Context(), &kgo.Record{Topic: "in", Partition: partition, Value: []byte(word)}).FirstErr())
	}
}

type plan = func(*stream.Batch, dalang.Data[string]) []dalang.Output

func (c cluster) counting(b *stream.Batch, words dalang.Data[string]) []dalang.Output {
	return []dalang.Output{b.Totals("counts", words.Map(one), wordOf, add).Map(show).To(kafka.Topic(c.brokers, "out"), dalang.Append)}
}

// follow returns the outcome, and what stops it.
func (c cluster) follow(p plan, options ...stream.Option) (ended <-chan error, stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	outcome := make(chan error, 1)
	go func() { outcome <- stream.Follow(ctx, c.Session, "test", kafka.Topic(c.brokers, "in"), p, options...) }()
	return outcome, func() {
		cancel()
		Must(c.t, <-outcome)
	}
}

func (c cluster) await(want string) {
	c.t.Helper()
	var got []string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && len(got) < len(strings.Fields(want)); time.Sleep(10 * time.Millisecond) {
		got = Collect(c.t, c.Read[string](kafka.Topic(c.brokers, "out")))
	}
	Equal(c.t, slices.Sorted(slices.Values(got)), strings.Fields(want))
}

func TestTotalsLastAcrossBatchesAndRuns(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "a a a b a")
	_, stop := c.follow(c.counting, stream.BatchMessages(2))
	c.await("a2 a3 a4 b1")
	stop()
	c.produce(0, "b")
	_, stop = c.follow(c.counting)
	defer stop()
	c.await("a2 a3 a4 b1 b2")
	_, err := kadm.NewClient(c.client).CreatePartitions(t.Context(), 1, "in")
	Must(t, err)
	c.client.PurgeTopicsFromClient("in")
	c.produce(1, "a")
	c.await("a2 a3 a4 a5 b1 b2")
}

func TestRecordsKeepTheirColumns(t *testing.T) {
	c := newCluster(t)
	c.produce(0, `{"word":"a","n":1} {"n":2}`)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- stream.Follow(ctx, c.Session, "test", kafka.Topic(c.brokers, "in", kafka.Group("g")), func(_ *stream.Batch, rows dalang.Table) []dalang.Output {
			return []dalang.Output{rows.Select("word").To(kafka.Topic(c.brokers, "out"), dalang.Append)}
		}, stream.BatchMessages(1))
	}()
	c.await(`{"word":"a"} {"word":null}`)
	cancel()
	Must(t, <-ended)
	Want(t, c.Read[string](kafka.Topic(c.brokers, "in", kafka.Group("g"))))
}

func TestKeysCompareByValue(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "0 -0")
	_, stop := c.follow(func(b *stream.Batch, words dalang.Data[string]) []dalang.Output {
		number := func(c count) float64 {
			f, _ := strconv.ParseFloat(c.Word, 64)
			return f
		}
		return []dalang.Output{b.Totals("counts", words.Map(one), number, add).Map(show).To(kafka.Topic(c.brokers, "out"), dalang.Append)}
	}, stream.BatchMessages(1))
	defer stop()
	c.await("01 02")
}

func TestAFailedBatchLeavesNothing(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "a")
	ended, _ := c.follow(func(b *stream.Batch, words dalang.Data[string]) []dalang.Output {
		return append(c.counting(b, words), words.Map(func(string) string { return strings.Repeat("x", 2<<20) }).To(kafka.Topic(c.brokers, "out"), dalang.Append))
	})
	WantError(t, <-ended, "larger than the topic takes")
	_, stop := c.follow(c.counting)
	defer stop()
	c.await("a1")
}

func TestASecondCopyFencesTheFirst(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "a")
	reached, resume, stale := make(chan bool, 1), make(chan bool), t.TempDir()+"/stale"
	first, _ := c.follow(func(b *stream.Batch, words dalang.Data[string]) []dalang.Output {
		reached <- true
		<-resume
		return []dalang.Output{words.To(dalang.TextFile(stale), dalang.Create)}
	})
	<-reached
	_, stop := c.follow(c.counting)
	defer stop()
	c.await("a1")
	close(resume)
	if err := <-first; !errors.Is(err, stream.ErrFenced) {
		t.Errorf("the first ended with %v", err)
	}
	WantError(t, ErrorOf(t, c.ReadText(stale)), "no such file")
	c.produce(0, "a")
	c.await("a1 a2")
}

func TestWhatCannotResume(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "a")
	_, stop := c.follow(c.counting)
	c.await("a1")
	stop()
	c.produce(0, "b c")
	ended, _ := c.follow(func(b *stream.Batch, words dalang.Data[string]) []dalang.Output {
		b.Totals("counts", words, strings.ToLower, func(a, _ string) string { return a })
		return nil
	})
	WantError(t, <-ended, `"counts" were stored with other types`)
	WantError(t, stream.Follow(t.Context(), c.Session, "test", kafka.Topic(c.brokers, "out"), c.counting), "that of following in")
	WantError(t, stream.Follow(t.Context(), c.Session, "test", kafka.Topic(c.brokers, "missing"), c.counting), "no such topic")
	offsets := kadm.Offsets{}
	offsets.AddOffset("in", 0, 2, -1)
	_, err := kadm.NewClient(c.client).DeleteRecords(t.Context(), offsets)
	Must(t, err)
	ended, _ = c.follow(c.counting)
	WantError(t, <-ended, "offset 1 is gone")
	_, err = kadm.NewClient(c.client).DeleteTopic(t.Context(), "in")
	Must(t, err)
	_, err = kadm.NewClient(c.client).CreateTopic(t.Context(), 1, 1, nil, "in")
	Must(t, err)
	ended, _ = c.follow(c.counting)
	WantError(t, <-ended, "made anew")
}
