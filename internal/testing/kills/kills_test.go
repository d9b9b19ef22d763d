// Package kills_test has followers killed at random, while their broker and their database restart.
package kills_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/iceberg"
	_ "github.com/dalang/dalang/connector/jsonl"
	_ "github.com/dalang/dalang/connector/kafka"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/testdb"
	"github.com/dalang/dalang/internal/testing/testkafka"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/postgres"
)

var kills = flag.Int("kills", 12, "how often each follower is killed")

const (
	asFollower = "DALANG_TEST_FOLLOWER"
	partitions = 3
)

// A world has what a follower is told. Iceberg's catalog is in the database too, so it goes away with that.
type world struct{ broker, database, dir string }

func (w world) open(options ...dalang.Option) (s *dalang.Session, targets map[string]dalang.Location) {
	url := "postgres://admin@" + w.database + "/test"
	shop := postgres.New("shop", url)
	lake := iceberg.SQL("lake", url, iceberg.Warehouse(w.dir+"/lake"))
	options = append(options, dalang.WithPlatforms(local.New(), shop), dalang.WithConfig(dalang.Config{"dalang.state": "off"}))
	return dalang.New(options...), map[string]dalang.Location{
		"appended": shop.Table("appended"), "upserted": shop.Table("upserted"), "lake": iceberg.Table(lake, "db.counts"),
	}
}

func (w world) query(s *dalang.Session, rejects string) dalang.Table {
	return s.SQL(`
		SELECT window_start, page, count(*) AS clicks, sum(n) AS total, count(DISTINCT n % 7) AS kinds
		FROM hop(
			kafka($1, types => 'at timestamp, page text, n bigint', rejects => $2),
			"at", '2 minutes', '1 minute', lateness => '10 s', idle => '1 hour')
		WHERE page <> 'end' GROUP BY ALL`, "kafka://"+w.broker+"/clicks", w.dir+"/"+rejects+".jsonl/")
}

func TestMain(m *testing.M) {
	told := strings.Fields(os.Getenv(asFollower))
	if len(told) == 0 {
		m.Run()
		return
	}
	name, w := told[0], world{told[1], told[2], told[3]}
	s, targets := w.open(dalang.WithLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))),
		dalang.OnReport(func(r *dalang.Report) { fmt.Println(r.Error == "") }))
	mode, options := dalang.Append, []dalang.WriteOption{dalang.Follow(name), dalang.BatchRows(400), dalang.Every(time.Millisecond)}
	if name == "upserted" {
		mode, options = dalang.Upsert, append(options, dalang.Key("window_start", "page"))
	}
	log.Fatal(w.query(s, name).Write(context.Background(), targets[name], mode, options...))
}

// A follower is a process, which has no disk of its own from one life to the next.
type follower struct {
	*exec.Cmd
	// batches gets a word for each that goes well, and is closed when the process ends.
	batches chan struct{}
	stderr  strings.Builder
}

func (w world) start(t *testing.T, name string) *follower {
	f := &follower{Cmd: exec.Command(os.Args[0]), batches: make(chan struct{}, 1)}
	told := strings.Join([]string{name, w.broker, w.database, w.dir}, " ")
	f.Env, f.Stderr = append(os.Environ(), asFollower+"="+told, "TMPDIR="+t.TempDir()), &f.stderr
	printed, err := f.StdoutPipe()
	Must(t, err)
	Must(t, f.Start())
	t.Cleanup(func() { _ = f.Process.Kill() })
	go func() {
		defer close(f.batches)
		for lines := bufio.NewScanner(printed); lines.Scan(); {
			if lines.Text() == "true" && len(f.batches) == 0 {
				f.batches <- struct{}{}
			}
		}
	}()
	return f
}

func (f *follower) kill(t *testing.T) {
	_ = f.Process.Kill() // Wait tells whether it was alive
	for range f.batches {
	}
	if err := f.Wait(); f.ProcessState.Exited() {
		t.Errorf("a follower has ended by itself: %v\n%s", err, &f.stderr)
	}
}

func (f *follower) awaitBatch(t *testing.T) {
	select {
	case <-f.batches:
	case <-time.After(2 * time.Minute):
		t.Errorf("a follower runs no batch")
	}
}

// produce sends clicks, and a bad message now and then, until stop is closed. Each partition's time goes at its own
// pace, and is out of order by under 10 seconds. It returns the number of each kind.
func produce(t *testing.T, client *kgo.Client, random *rand.Rand, stop chan struct{}) (good, bad int) {
	var clocks [partitions]time.Duration
	send := func(partition int, value string) {
		record := &kgo.Record{Topic: "clicks", Partition: int32(partition), Value: []byte(value)}
		client.Produce(context.Background(), record, func(_ *kgo.Record, err error) {
			if err != nil {
				t.Error(err)
			}
		})
	}
	for {
		select {
		case <-stop:
			for partition := range partitions {
				send(partition, `{"at":"2026-06-01 00:00:00","page":"end","n":0}`)
			}
			Must(t, client.Flush(t.Context()))
			return good, bad
		case <-time.After(2 * time.Millisecond):
		}
		partition := random.IntN(partitions)
		if random.IntN(200) == 0 {
			bad++
			send(partition, fmt.Sprintf(`{"n": %d, oops`, bad))
			continue
		}
		good++
		clocks[partition] += time.Duration(random.IntN(2000+200*partition)) * time.Millisecond
		at := time.Date(2026, 1, 1, 0, 0, random.IntN(10), 0, time.UTC).Add(clocks[partition])
		send(partition, fmt.Sprintf(`{"at":%q,"page":"p%d","n":%d}`, at.Format(time.DateTime), random.IntN(5), good))
	}
}

func TestKilledFollowersGiveWhatOneQueryGives(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a broker and a database")
	}
	broker, err := testkafka.Start()
	Must(t, err)
	defer broker.Stop()
	database, err := testdb.Postgres()
	Must(t, err)
	defer database.Stop()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1))
	Must(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), partitions, 1, nil, "clicks")
	Must(t, err)

	seed, w := Seed(t), world{broker.Address, database.Address, t.TempDir()}
	names := []string{"appended", "upserted", "lake"}
	var good, bad int
	var producing sync.WaitGroup
	stop := make(chan struct{})
	producing.Go(func() { good, bad = produce(t, client, rand.New(rand.NewPCG(seed, 0)), stop) })

	// Between the rounds, each follower has to outlast a restart.
	const killsInRound = 6
	for round := 0; round*killsInRound < *kills && !t.Failed(); round++ {
		var killing sync.WaitGroup
		var survivors [3]*follower
		for i, name := range names {
			random := rand.New(rand.NewPCG(seed, uint64(1+i+round*len(names))))
			killing.Go(func() {
				for range killsInRound - 1 {
					f := w.start(t, name)
					if random.IntN(4) > 0 {
						f.awaitBatch(t)
					}
					time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
					f.kill(t)
				}
				survivors[i] = w.start(t, name)
				survivors[i].awaitBatch(t)
			})
		}
		killing.Wait()
		if round%4 == 1 {
			Must(t, broker.Restart())
		} else {
			Must(t, database.Restart())
		}
		for _, f := range survivors {
			f.awaitBatch(t) // which may be from before the restart
			f.awaitBatch(t)
			f.kill(t)
		}
	}
	close(stop)
	producing.Wait()

	s, targets := w.open()
	defer s.Close()
	const columns = "window_start::text, page, clicks, total, kinds"
	rowsOf := func(rows dalang.Table) []string { return SortedTexts(Collect(t, rows.Select(columns))) }
	want := rowsOf(w.query(s, "whole"))
	WantText(t, s.SQL("SELECT sum(clicks) / 2 AS n FROM q", w.query(s, "whole").View("q")), fmt.Sprintf(`{"n":%d}`, good))
	for _, name := range names {
		mode, options := dalang.Append, []dalang.WriteOption{dalang.Incremental(name)}
		if name == "upserted" {
			mode, options = dalang.Upsert, append(options, dalang.Key("window_start", "page"))
		}
		Must(t, w.query(s, name).Write(t.Context(), targets[name], mode, options...))
		Equal(t, rowsOf(s.Read[dalang.Record](targets[name])), want)
		rejected := s.SQL("SELECT count(*) AS n, count(DISTINCT text) AS d FROM jsonl($1)", w.dir+"/"+name+".jsonl/")
		WantText(t, rejected, fmt.Sprintf(`{"n":%d,"d":%[1]d}`, bad))
		positions, err := s.Positions(t.Context(), targets[name])
		Must(t, err)
		Is(t, positions[0].Late, 0)
		t.Logf("%v, for %d messages and %d rows", positions[0], good+bad, len(want))
	}
}
