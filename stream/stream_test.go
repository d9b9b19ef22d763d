package stream_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/kafka"
	"github.com/dalang/dalang/internal/job/executor"
	. "github.com/dalang/dalang/internal/testing/harness"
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
	_, err := kadm.NewClient(c.client).CreatePartitions(t.Context(), 1, c.in)
	Must(t, err)
	c.awaitPartitions(c.in, 2)
	c.client.PurgeTopicsFromClient(c.in)
	c.produce(1, "a")
	c.await("a2 a3 a4 a5 b1 b2")
}

func TestExplainingFencesNoRunningCopy(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "a")
	_, stop := c.follow(c.counting)
	defer stop()
	c.await("a1")
	explaining := Configured(t, executor.ExplainKey, "true")
	err := stream.Follow(t.Context(), explaining.Session, c.name, kafka.Topic(c.brokers, c.in), c.counting)
	Is(t, errors.Is(err, executor.ErrOnlyExplained), true)
	c.produce(0, "a")
	c.await("a1 a2")
}

func TestRecordsKeepTheirColumns(t *testing.T) {
	c := newCluster(t)
	c.produce(0, `{"word":"a","n":1} {"n":2}`)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- stream.Follow(ctx, c.Session, c.name, kafka.Topic(c.brokers, c.in, kafka.Group(c.name)), func(_ *stream.Batch, rows dalang.Table) []dalang.Output {
			return []dalang.Output{rows.Select("word").To(kafka.Topic(c.brokers, c.out), dalang.Append)}
		}, stream.BatchMessages(1))
	}()
	c.await(`{"word":"a"} {"word":null}`)
	cancel()
	Must(t, <-ended)
	Want(t, c.Read[string](kafka.Topic(c.brokers, c.in, kafka.Group(c.name))))
}

func TestKeysCompareByValue(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "0 -0")
	_, stop := c.follow(func(b *stream.Batch, words dalang.Data[string]) []dalang.Output {
		number := func(c count) float64 {
			f, _ := strconv.ParseFloat(c.Word, 64)
			return f
		}
		return []dalang.Output{b.Totals("counts", words.Map(one), number, add).Map(show).To(kafka.Topic(c.brokers, c.out), dalang.Append)}
	}, stream.BatchMessages(1))
	defer stop()
	c.await("01 02")
}

func TestAFailedBatchLeavesNothing(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "a")
	ended, _ := c.follow(func(b *stream.Batch, words dalang.Data[string]) []dalang.Output {
		return append(c.counting(b, words), words.Map(func(string) string { return strings.Repeat("x", 2<<20) }).To(kafka.Topic(c.brokers, c.out), dalang.Append))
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
	WantError(t, stream.Follow(t.Context(), c.Session, c.name, kafka.Topic(c.brokers, c.out), c.counting), "that of following "+c.in)
	WantError(t, stream.Follow(t.Context(), c.Session, c.name, kafka.Topic(c.brokers, "missing"), c.counting), "no such topic")
	offsets := kadm.Offsets{}
	offsets.AddOffset(c.in, 0, 2, -1)
	_, err := kadm.NewClient(c.client).DeleteRecords(t.Context(), offsets)
	Must(t, err)
	ended, _ = c.follow(c.counting)
	WantError(t, <-ended, "offset 1 is gone")
	_, err = kadm.NewClient(c.client).DeleteTopic(t.Context(), c.in)
	Must(t, err)
	c.awaitPartitions(c.in, 0)
	c.create(c.in, nil)
	ended, _ = c.follow(c.counting)
	WantError(t, <-ended, "made anew")
}

// The fixture has the records that a follower left after "a a b", and must never change.
func TestStateOfVersion1(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "a a b a")
	text, err := os.ReadFile("testdata/state-v1.json")
	Must(t, err)
	var records []struct{ Key, Value string }
	Must(t, json.Unmarshal(text, &records))
	described, err := kadm.NewClient(c.client).Metadata(t.Context(), c.in)
	Must(t, err)
	here := strings.NewReplacer("TOPIC-NAME", c.in, "TOPIC-ID", described.Topics[c.in].ID.String())
	c.create("dalang-state-"+c.name, map[string]*string{"cleanup.policy": new("compact")})
	for _, r := range records {
		Must(t, c.client.ProduceSync(t.Context(), &kgo.Record{Topic: "dalang-state-" + c.name, Key: []byte(r.Key), Value: []byte(here.Replace(r.Value))}).FirstErr())
	}
	_, stop := c.follow(c.counting)
	defer stop()
	c.await("a3")
}

func TestOverwriteKeepsAllTotals(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "a b a c")
	file := t.TempDir() + "/counts"
	ended, _ := c.follow(func(b *stream.Batch, words dalang.Data[string]) []dalang.Output {
		return []dalang.Output{b.Totals("counts", words.Map(one), wordOf, add).Map(show).To(dalang.TextFile(file), dalang.Overwrite)}
	})
	WantError(t, <-ended, `"counts"`, "AllTotals")

	_, stop := c.follow(func(b *stream.Batch, words dalang.Data[string]) []dalang.Output {
		all := b.AllTotals("counts", words.Map(one), wordOf, add).Map(show)
		return []dalang.Output{all.To(dalang.TextFile(file), dalang.Overwrite), words.To(kafka.Topic(c.brokers, c.out), dalang.Append)}
	}, stream.BatchMessages(1))
	c.await("a a b c")
	stop()
	WantSet(t, c.ReadText(file), "a2", "b1", "c1")

	// Both calls keep the same state.
	c.produce(0, "b")
	_, stop = c.follow(c.counting)
	defer stop()
	c.await("a a b b2 c")
}

func TestTotalsPastTheBudgetSpill(t *testing.T) {
	const words, rounds = 30_000, 3
	c, temp := newCluster(t), t.TempDir()
	c.Harness = Configured(t, "dalang.memory", "16MiB", "dalang.tmp", temp)
	long := func(i int) string { return fmt.Sprintf("%0100d-", i*7919%words) }
	Must(t, c.FromSlice(Range(words*rounds)).Map(long).Write(t.Context(), kafka.Topic(c.brokers, c.in), dalang.Append))
	isWanted := func(c count) bool { return c.N >= rounds }
	finishing := func(b *stream.Batch, all dalang.Data[string]) []dalang.Output {
		totals := b.Totals("counts", all.Map(one), wordOf, add).Filter(isWanted)
		return []dalang.Output{totals.Map(show).To(kafka.Topic(c.brokers, c.out), dalang.Append)}
	}
	var want []string
	for i := range words {
		want = append(want, show(count{long(i), rounds}))
	}
	slices.Sort(want)
	_, stop := c.follow(finishing, stream.BatchMessages(7000))
	c.await(strings.Join(want, " "))
	spilled, err := filepath.Glob(temp + "/*totals*/*")
	Must(t, err)
	Is(t, len(spilled) > 0, true)
	stop()

	c.produce(0, long(0))
	file := t.TempDir() + "/sum"
	_, stop = c.follow(func(b *stream.Batch, all dalang.Data[string]) []dalang.Output {
		sum := b.AllTotals("counts", all.Map(one), wordOf, add).Reduce(func(a, b count) count { return count{"", a.N + b.N} })
		return []dalang.Output{
			sum.Map(show).To(dalang.TextFile(file), dalang.Overwrite),
			all.To(kafka.Topic(c.brokers, c.out), dalang.Append),
		}
	})
	c.await(long(0) + " " + strings.Join(want, " "))
	stop()
	Want(t, c.ReadText(file), fmt.Sprint(words*rounds+1))
	left, err := filepath.Glob(temp + "/*totals*")
	Must(t, err)
	Is(t, len(left), 0)
}

func TestRejectsLagAndOtherSources(t *testing.T) {
	c := newCluster(t)
	bad, lookup := "bad"+c.name, "lookup"+c.name
	Must(t, c.FromSlice([]string{"x"}).Write(t.Context(), kafka.Topic(c.brokers, lookup), dalang.Create))
	c.produce(0, `{"word":"a"} ? {"word":"b"}`)
	lags := make(chan int64, 100)
	s := dalang.New(dalang.WithConfig(dalang.Config{"dalang.state": "off"}), dalang.OnReport(func(r *dalang.Report) {
		if r.Position != nil && len(r.Position.Sources) > 0 {
			lags <- r.Position.Sources[0].Lag
		}
	}))
	defer s.Close()
	type row struct{ Word string }
	source := kafka.Topic(c.brokers, c.in, kafka.Rejects("kafka://"+strings.Join(c.brokers, ",")+"/"+bad))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- stream.Follow(ctx, s, c.name, source, func(_ *stream.Batch, rows dalang.Data[row]) []dalang.Output {
			words := rows.Map(func(r row) string { return r.Word }).Union(s.Read[string](kafka.Topic(c.brokers, lookup)))
			return []dalang.Output{words.To(kafka.Topic(c.brokers, c.out), dalang.Append)}
		}, stream.BatchMessages(1))
	}()
	c.await("a b x x x")
	Equal(t, []int64{<-lags, <-lags, <-lags}, []int64{2, 1, 0})
	cancel()
	Must(t, <-ended)
	WantText(t, c.Read[dalang.Record](kafka.Topic(c.brokers, bad)).Select("line", "text"), `{"line":1,"text":"?"}`)
}

func TestClosingTheSessionEndsAFollower(t *testing.T) {
	c := newCluster(t)
	c.produce(0, "a")
	ended, _ := c.follow(c.counting)
	c.await("a1")
	Must(t, c.Close())
	Is(t, errors.Is(<-ended, executor.ErrClosed), true)
}
