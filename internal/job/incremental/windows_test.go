package incremental_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// Each query is run three ways: in batches that are cut at random, once over all the input, and as plain SQL that has
// none of the functions of event time. $in stands for the events, and $wait for their lateness.
var windowed = []struct{ name, query, plain, key string }{
	{
		name:  "tumbling sums",
		query: "SELECT window_start, window_end, k, count(*) n, sum(v) s, avg(v)::float a, min(id) FROM tumble($in, t, '1 minute', $wait) WHERE id >= 0 GROUP BY ALL",
		plain: "SELECT time_bucket(INTERVAL '1 minute', t) w, w + INTERVAL '1 minute', k, count(*), sum(v), avg(v)::float, min(id) FROM e GROUP BY ALL",
	},
	{
		name:  "aggregates that need all their rows",
		query: "SELECT window_end, count(DISTINCT k) d, count(*) n, median(v) m, string_agg(k, '' ORDER BY id) s, array_agg(v ORDER BY id)::text l FROM tumble($in, t, '90 s', $wait, origin => '2026-01-01 00:00:07') WHERE id >= 0 GROUP BY 1 HAVING count(*) > 2",
		plain: "SELECT date_bin('90 s', t, '2026-01-01 00:00:07') + INTERVAL '90 s', count(DISTINCT k), count(*), median(v), string_agg(k, '' ORDER BY id), array_agg(v ORDER BY id)::text FROM e GROUP BY 1 HAVING count(*) > 2",
	},
	{
		name:  "hopping",
		query: "SELECT window_start, k, sum(v) s FROM hop($in, t, '100 s', '30 s', $wait) WHERE id >= 0 GROUP BY ALL",
		plain: "SELECT w, k, sum(v) FROM e, generate_series(TIMESTAMP '2025-12-31 23:50', TIMESTAMP '2026-01-01 02:00', INTERVAL '30 s') g(w) WHERE w <= t AND t < w + INTERVAL '100 s' GROUP BY ALL",
	},
	{
		name:  "sessions",
		query: "SELECT k, window_start, window_end, count(*) n, count(DISTINCT v) d FROM session($in, t, '15 s', k, $wait) WHERE id >= 0 GROUP BY ALL",
		plain: "SELECT k, min(t), max(t) + INTERVAL '15 s', count(*), count(DISTINCT v) FROM (SELECT *, sum(first) OVER (PARTITION BY k ORDER BY t) s FROM (SELECT *, (t - lag(t) OVER (PARTITION BY k ORDER BY t) < INTERVAL '15 s' IS NOT TRUE)::int first FROM e)) GROUP BY k, s",
	},
	{
		name:  "the top of each window, after a lookup",
		query: "SELECT window_start, label, count(*) n FROM tumble((SELECT t, id, label FROM $in JOIN (VALUES ('a', 'x'), ('b', 'x'), ('c', 'y'), ('end', 'z')) l(k, label) USING (k)), t, '2 minutes', $wait) WHERE id >= 0 GROUP BY ALL QUALIFY rank() OVER (PARTITION BY window_start ORDER BY count(*) DESC) = 1",
		plain: "SELECT time_bucket(INTERVAL '2 minutes', t) w, CASE k WHEN 'c' THEN 'y' ELSE 'x' END, count(*) FROM e WHERE k IN ('a', 'b', 'c') GROUP BY ALL QUALIFY rank() OVER (PARTITION BY w ORDER BY count(*) DESC) = 1",
	},
	{
		name:  "duplicates, and then windows",
		query: "SELECT window_start, count(*) n FROM tumble(deduplicate((FROM $in UNION ALL SELECT * REPLACE (t + INTERVAL '0 s' AS t) FROM $in), t, '1 minute', id, $wait), t, '1 minute', $wait) WHERE id >= 0 GROUP BY 1",
		plain: "SELECT time_bucket(INTERVAL '1 minute', t), count(DISTINCT id) FROM e GROUP BY 1",
	},
	{
		name:  "windows of windows",
		query: "SELECT window_start, max(n) m FROM tumble((SELECT window_start t, count(*) n, min(id) id FROM tumble($in, t, '10 s', $wait) GROUP BY 1), t, '5 minutes', lateness => '0 s') WHERE id >= 0 GROUP BY 1",
		plain: "SELECT time_bucket(INTERVAL '5 minutes', t), max(n) FROM (SELECT time_bucket(INTERVAL '10 s', t) t, count(*) n FROM e GROUP BY 1) GROUP BY 1",
	},
	{
		name:  "distinct within windows",
		query: "SELECT DISTINCT window_start, k FROM tumble($in, t, '1 minute', $wait) WHERE id >= 0",
		plain: "SELECT DISTINCT time_bucket(INTERVAL '1 minute', t), k FROM e",
	},
	{name: "distinct", query: "SELECT DISTINCT k, v FROM $in WHERE id >= 0", plain: "SELECT DISTINCT k, v FROM e"},
	{
		name: "updated windows", key: "window_start,k",
		query: "SELECT window_start, coalesce(k, '') k, count(*) n, count(DISTINCT v) d FROM hop($in, t, '2 minutes', '1 minute', $wait) WHERE id >= 0 GROUP BY ALL",
		plain: "SELECT time_bucket(INTERVAL '1 minute', t) - i * INTERVAL '1 minute', coalesce(k, ''), count(*), count(DISTINCT v) FROM e, (VALUES (0), (1)) b(i) GROUP BY ALL",
	},
	{
		name: "windows as text", key: "w",
		query: "SELECT window_start::text w, count(*) n FROM tumble($in, t, '1 minute', $wait) WHERE id >= 0 GROUP BY 1",
		plain: "SELECT time_bucket(INTERVAL '1 minute', t)::text, count(*) FROM e GROUP BY 1",
	},
	{
		name: "running totals", key: "k",
		query: "SELECT coalesce(k, '') k, count(v) n, sum(v) s, max(t) m FROM (FROM $in WHERE id >= 0) e GROUP BY e.k",
		plain: "SELECT coalesce(k, ''), count(v), sum(v), max(t) FROM e GROUP BY k",
	},
}

// events returns lines of CSV, which are out of order by less than 20 seconds. A few come twice.
func events(random *rand.Rand) (lines []string) {
	type event struct {
		arrives time.Time
		line    string
	}
	var all []event
	at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for id := range 250 {
		at = at.Add(time.Duration(random.IntN(7)) * time.Second)
		key := []string{"a", "b", "c", "d", ""}[random.IntN(5)]
		line := fmt.Sprintf("%d,%s,%s,%d", id, at.Format(time.DateTime), key, random.IntN(9))
		for range 1 + random.IntN(11)/10 {
			all = append(all, event{at.Add(time.Duration(random.IntN(20)) * time.Second), line})
		}
	}
	slices.SortStableFunc(all, func(a, b event) int { return a.arrives.Compare(b.arrives) })
	for _, e := range all {
		lines = append(lines, e.line)
	}
	return lines
}

// values prints each row without the names of its columns.
func values(t *testing.T, rows dalang.Table) []string {
	t.Helper()
	return SortedTexts(Collect(t, rows.Map(func(r dalang.Record) (text string) {
		for i := range r.Columns() {
			text += fmt.Sprint(r.At(i), "|")
		}
		return text
	})))
}

func TestBatchesAddUpToOneQuery(t *testing.T) {
	seed := Seed(t)
	for i, c := range windowed {
		t.Run(c.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			s := newSite(t, dalang.Config{"dalang.testing.batch-size": "16"})
			spell := strings.NewReplacer("$in", "csv('@in/', types => 'k text')", "$wait", "lateness => '20 s'")
			query, target, result := s.Query(spell.Replace(c.query)), parquet.File(s.Dir+"/out/"), "FROM '@out/'"
			mode, options := dalang.Append, []dalang.WriteOption{dalang.Incremental("j")}
			if c.key != "" {
				target, result = s.db.Table("t"), "FROM db.t"
				mode, options = dalang.Upsert, append(options, dalang.Key(strings.Split(c.key, ",")...))
			}
			run := func(lines ...string) {
				s.arrive("id,t,k,v;" + strings.Join(lines, ";"))
				Must(t, query.Write(t.Context(), target, mode, options...))
			}
			for lines := events(random); len(lines) > 0; {
				n := min(1+random.IntN(cmp.Or(random.IntN(2)*60, 8)), len(lines))
				run(lines[:n]...)
				lines = lines[n:]
			}
			// These close every window, and then the windows of those.
			run("-1,2026-01-02 00:00:00,end,0", "-2,2026-01-03 00:00:00,end,0")

			want := values(t, s.Query(spell.Replace("WITH e AS (FROM $in WHERE id >= 0) "+c.plain)))
			if len(want) < 3 {
				t.Fatalf("the query has only the rows %v", want)
			}
			Equal(t, values(t, query), want)
			Equal(t, values(t, s.Query(result)), want)
			position := s.position(target)
			Is(t, position.Late, 0)
			if strings.Contains(c.query, "$wait") && position.StateRows > 10 {
				t.Errorf("the state has not expired: %v", position)
			}
		})
	}
}

func TestLateRowsAreCountedAndKept(t *testing.T) {
	s := newSite(t)
	const query = "SELECT strftime(window_start, '%M') m, count(*) n FROM tumble('@in/', " +
		"DATE '2026-01-01' + t * INTERVAL '1 s', '1 minute', lateness => '10 s', late => jsonl('@late/')) GROUP BY window_start"
	s.arrive("id,t;1,5;2,69")
	s.append(query)
	s.arrive("id,t;3,59;4,70")
	s.append(query)
	s.Want("FROM '@out/'", `{"m":"00","n":2}`)
	Is(t, s.position(s.out()).Watermark, time.Date(2026, 1, 1, 0, 1, 0, 0, time.UTC))

	s.arrive("id,t;5,59;6,60;7,")
	s.append(query)
	s.WantWarnings("2 rows were late")
	s.Want("SELECT id FROM '@late/' ORDER BY id", `{"id":5}`, `{"id":7}`)

	s.arrive("id,t;8,1;9,9000000000")
	s.append(strings.Replace(query, ", late => jsonl('@late/')", "", 1))
	s.WantWarnings("1 row was late or without a time, and left out", "1 row was more than a day in the future")
	s.arrive("id,t;10,130")
	s.append(query)
	s.Want("FROM '@out/' ORDER BY m", `{"m":"00","n":2}`, `{"m":"01","n":3}`)
	Is(t, s.position(s.out()).Late, 3)
}

func TestTheSlowestSourceHoldsTheWatermarkUntilItIsIdle(t *testing.T) {
	s := newSite(t)
	const query = "SELECT window_start, count(*) n FROM tumble((FROM '@in/' UNION ALL FROM '@slow/'), t, '1 minute', " +
		"lateness => '0 s', idle => '%s') GROUP BY 1"
	s.arrive("t;2026-01-01 00:10:00")
	WriteFile(t, s.Dir+"/slow/a.csv", "t\n2026-01-01 00:01:30\n")
	s.append(fmt.Sprintf(query, "1 hour"))
	Is(t, s.position(s.out()).Watermark.Minute(), 1)
	WriteFile(t, s.Dir+"/slow/b.csv", "t\n2026-01-01 00:01:40\n")

	ended, stop := s.followInto(fmt.Sprintf(query, "0.3 s"), s.out())
	s.await("the idle source", func() bool { return s.position(s.out()).Watermark.Minute() == 10 })
	stop()
	Must(t, <-ended)
	s.Want("SELECT n FROM '@out/'", `{"n":2}`)
}

func TestWindowsInAZoneAndOfNanoseconds(t *testing.T) {
	s := newSite(t, dalang.Config{"dalang.timezone": "Europe/Berlin"})
	const query = "SELECT window_start::text w, count(*) n FROM tumble('@in/', %s, '1 day', lateness => '0 s') GROUP BY window_start"
	s.arrive("t;2026-03-28 23:30:00.123456789Z;2026-03-29 21:59:59.999999999Z;2026-04-02 00:00:00Z")
	s.append(fmt.Sprintf(query, "t::timestamp"))
	s.Want("FROM '@out/'", `{"w":"2026-03-29 00:00:00","n":2}`)
	Must(t, s.ResetPosition(t.Context(), s.out(), "j"))
	s.append(fmt.Sprintf(query, "t"))
	s.Want("SELECT count(*) c FROM '@out/' WHERE n = 1", `{"c":2}`)
}

func TestMistakesInWindows(t *testing.T) {
	s := newSite(t)
	s.arrive("id,t;1,2026-01-01")
	for call, message := range map[string]string{
		"tumble('@in/', t)":                          "tumble(source, time, size)",
		"tumble('@in/', id, '1 hour')":               "must be a timestamp",
		"tumble('@in/', t, 5)":                       "must be an interval",
		"tumble('@in/', t, '1 month')":               "no months",
		"tumble('@in/', t, '0 s')":                   "more than no time",
		"tumble('@in/', t, '1 s', latenes => '1 s')": "lateness",
		"hop('@in/', t, '1 minute', '1 hour')":       "the size comes first",
		"hop('@in/', t, '1 day', '1 s')":             "limit is 10000",
		"deduplicate('@in/', t, '1 day')":            "within, key",
		"cursor('@in/', id)":                         "only a table of a database",
	} {
		s.WantError("FROM "+call, message)
	}
}
