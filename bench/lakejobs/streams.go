package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/kafka"
	"github.com/dalang/dalang/connector/parquet"
	"github.com/dalang/dalang/internal/testing/testdb"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/postgres"
)

var viewCount = flag.Int("views", 20_000_000, "the messages that serve-views makes")

// view returns a message of about 100 bytes. There are 1,000 in each second of event time, for 1,000 pages, and they
// are up to 5 seconds out of order.
func view(id int, random *rand.Rand) *kgo.Record {
	const format = `{"id":%d,"user":%d,"page":"/page/%d","seconds":%.2f,"at":"%s"}`
	at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(id-random.IntN(5000)) * time.Millisecond)
	value := fmt.Appendf(nil, format, id, random.IntN(1e6), random.IntN(1000), 100*random.Float64(),
		at.Format("2006-01-02T15:04:05.000Z"))
	return &kgo.Record{Value: value}
}

func serveViews([]string) {
	serveKafka(func(address string) {
		for name, count := range map[string]int{"views": *viewCount, "some-views": *viewCount / 20} {
			client := connect(address, kgo.DefaultProduceTopic(createTopic(address, name)),
				kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
			random := rand.New(rand.NewPCG(1, 2))
			for id := range count {
				client.Produce(background, view(id, random), func(_ *kgo.Record, err error) { check(err) })
			}
			check(client.Flush(background))
			client.Close()
		}
	})
}

// countViews catches up with the topic, and writes each window that the watermark closes.
func countViews(arguments []string) {
	const query = `SELECT window_start AS start, page, count(*) AS n
		FROM tumble(kafka($1), at, INTERVAL '1 minute', lateness => INTERVAL '10 seconds') GROUP BY window_start, page`
	folder, err := os.MkdirTemp(arguments[1], "windows")
	check(err)
	defer os.RemoveAll(folder)
	s, counts := newSession(), parquet.File(folder+"/counts/")
	timed(func() any {
		windows := s.SQL(query, "kafka://"+arguments[0]+"/views")
		check(windows.Write(background, counts, dalang.Append, dalang.Incremental("views")))
		return windowDigest{s.Read[dalang.Record](counts)}
	}, nil)
}

// A windowDigest reads the counts when it is printed, which is off the clock.
type windowDigest struct{ counts dalang.Table }

func (d windowDigest) String() string {
	type sums struct{ Windows, Views, Squares int64 }
	all := collect(d.counts.Select("count(*) AS windows", "sum(n) AS views", "sum(n * n) AS squares").As[sums]())[0]
	return fmt.Sprint(all.Windows, all.Views, all.Squares)
}

// followIntoPostgres copies 1,000 messages a second to a table. A message's wait is from just before it is produced
// until another connection has seen its row.
func followIntoPostgres(arguments []string) {
	const tick, messagesATick, warmUp = 10 * time.Millisecond, 10, 10 * time.Second
	lasting, err := time.ParseDuration(arguments[1])
	check(err)
	server, err := testdb.Postgres()
	check(err)
	defer server.Stop()
	_, err = server.Admin.Exec(`CREATE TABLE views
		(id bigint PRIMARY KEY, "user" bigint, page text, seconds double precision, at timestamptz)`)
	check(err)
	topic := createTopic(arguments[0], "live")
	sent := make([]time.Time, (warmUp+lasting)/tick*messagesATick)
	var seen []time.Time

	ctx, stop := context.WithCancel(background)
	var others sync.WaitGroup
	others.Go(func() {
		client := connect(arguments[0], kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0),
			kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
		defer client.Close()
		random, began := rand.New(rand.NewPCG(1, 2)), time.Now()
		for id := range sent {
			time.Sleep(time.Until(began.Add(time.Duration(id/messagesATick) * tick)))
			sent[id] = time.Now()
			client.Produce(background, view(id, random), func(_ *kgo.Record, err error) { check(err) })
		}
		check(client.Flush(background))
	})
	others.Go(func() {
		defer stop()
		seen = watchRows(server, len(sent))
	})
	timed(func() any {
		shop := postgres.New("shop", "postgres://admin@"+server.Address+"/test")
		s := dalang.New(dalang.WithConfig(dalang.Config{"dalang.state": "off"}), dalang.WithPlatforms(local.New(), shop))
		views := s.Read[dalang.Record](kafka.Topic(arguments[:1], topic))
		check(views.Write(ctx, shop.Table("views"), dalang.Append, dalang.Follow("views")))
		others.Wait()
		return len(seen)
	}, func() map[string]float64 {
		var waits []time.Duration
		for id := int(warmUp / tick * messagesATick); id < len(seen); id++ {
			waits = append(waits, seen[id].Sub(sent[id]))
		}
		slices.Sort(waits)
		percentile := func(p int) float64 { return waits[len(waits)*p/100].Seconds() * 1e3 }
		return map[string]float64{"median": percentile(50), "p99": percentile(99)}
	})
}

// watchRows returns when each of so many rows was first seen.
func watchRows(server *testdb.Server, count int) []time.Time {
	const pause, patience = 3 * time.Millisecond, time.Minute
	seen := make([]time.Time, count)
	for first, movedAt := 0, time.Now(); first < count; time.Sleep(pause) {
		rows, err := server.Admin.Query("SELECT id FROM views WHERE id >= $1", first)
		check(err)
		for rows.Next() {
			var id int
			check(rows.Scan(&id))
			if seen[id].IsZero() {
				seen[id] = time.Now()
			}
		}
		check(rows.Err())
		for ; first < count && !seen[first].IsZero(); first++ {
			movedAt = time.Now()
		}
		if time.Since(movedAt) > patience {
			log.Fatalf("row %d has not arrived", first)
		}
	}
	return seen
}
