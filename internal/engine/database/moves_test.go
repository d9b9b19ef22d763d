package database_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/csv"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/duckdb"
)

type event struct {
	ID, Account int64
	Kind        string
}

const eventCount, accountCount = 50_000, 5000

// events makes a table that is worth not fetching.
func (s system) events(t *testing.T) {
	if copied[s.address+"events"] {
		return
	}
	copied[s.address+"events"] = true
	// In PostgreSQL its pages are nearly empty, and so are enough for ranges.
	s.exec(t, "CREATE TABLE events (id BIGINT PRIMARY KEY, account BIGINT, kind VARCHAR(9))"+s.by(" WITH (fillfactor = 15)", "", "")+"; CREATE INDEX events_account ON events (account)")
	Must(t, NewHarness(t, nil).FromSlice(Range(eventCount)).Map(func(i int) event {
		return event{int64(i), int64(i % accountCount), fmt.Sprint("k", i%3)}
	}).Write(t.Context(), s.owner().Table("events"), dalang.Append))
	s.exec(t, s.by("ANALYZE", "ANALYZE", "ANALYZE TABLE")+" events")
}

func TestAStageIsOneStatement(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.events(t)
		h := NewHarness(t, nil, s.reader())
		WantText(t, h.SQL("SELECT a.kind, count(*) AS n FROM db.events a JOIN db.events b ON a.account = b.id WHERE a.id < 100 AND b.kind <> 'k0' GROUP BY 1 ORDER BY 1 DESC LIMIT 1"), `{"kind":"k2","n":33}`)
		Is(t, len(statements(h.Report())), 1)
		wantFetched(t, h, 1)
	})
}

func TestCountsAndTopRowsStayInTheDatabase(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.events(t)
		h := beside(t, s.reader())
		WantText(t, h.SQL("SELECT count(*) FROM db.events"), `{"count":50000}`)
		wantFetched(t, h, 1)
		WantText(t, h.SQL("SELECT id FROM db.events ORDER BY id DESC LIMIT 1"), `{"id":49999}`)
		wantFetched(t, h, 1)
		if s.kind == "mysql" { // an index could not serve a test for NULL
			Is(t, strings.Contains(statements(h.Report())[0], "NULL"), false)
		}
	})
}

func TestALoopGathersNoLocks(t *testing.T) {
	s := start(t, "postgres")
	s.events(t)
	db := s.owner()
	h := beside(t, db)
	type state struct{ ID int }
	events, locks := h.Read[event](db.Table("events")).View("events"), map[string]bool{}
	Want(t, h.FromSlice([]state{{0}}).Repeat(20, func(d dalang.Data[state]) dalang.Data[state] {
		return h.SQL("SELECT account + 1 AS id FROM events JOIN d USING (id)", events, d.View("d")).On("db").As[state]().Map(func(next state) state {
			locks[s.rows(t, "SELECT count(*) FROM pg_locks l JOIN pg_stat_activity USING (pid) WHERE application_name = 'dalang'")] = true
			return next
		})
	}), state{20})
	wantNote(t, h, "temporary table")
	Is(t, len(locks) < 10, true)
}

func TestAJobGivesWayToAChangeOfItsTable(t *testing.T) {
	s := start(t, "postgres")
	s.exec(t, "CREATE TABLE changing AS SELECT 1 AS id, '' AS name")
	db, altered := s.owner(), make(chan error)
	h := beside(t, db)
	alter := h.FromSlice([]int{0}).Map(func(int) int {
		go func() {
			_, err := s.admin.Exec("ALTER TABLE changing ALTER id TYPE bigint")
			altered <- err
		}()
		s.eventually(t, "SELECT count(*) FROM pg_locks WHERE NOT granted", "[[1]]")
		return 0
	})
	rows := h.Read[item](db.Table("changing"))
	for _, output := range []dalang.Output{rows.Into(new([]item)), rows.To(db.Table("changing"), dalang.Append), rows.To(db.Table("changing"), dalang.Overwrite)} {
		WantError(t, h.Run(t.Context(), alter.Into(new([]int)), output), "another session", "chang")
		Must(t, <-altered)
		s.exec(t, "ALTER TABLE changing ALTER id TYPE int")
	}
}

func TestAJoinWithTooManyColumnsIsDeclined(t *testing.T) {
	s := start(t, "postgres")
	columns := "0 AS c0"
	for i := range 900 {
		columns += fmt.Sprintf(", %d AS c%[1]d", i+1)
	}
	s.exec(t, "CREATE TABLE broad AS SELECT "+columns)
	Is(t, Collect(t, NewHarness(t, nil, s.reader()).SQL("SELECT * FROM db.broad a JOIN db.broad b USING (c0)"))[0].At(1800), any(int64(900)))
}

func TestStatisticsComeFromTheCatalog(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.events(t)
		report, err := beside(t).Read[event](s.reader().Table("events")).Explain(t.Context())
		Must(t, err)
		if read := report.Operators[0]; read.RowsLow < eventCount/2 || read.RowsLow > eventCount || read.RowsHigh < eventCount || read.RowsHigh > 2*eventCount {
			t.Error(report)
		}
	})
}

func TestFilterWithSQLIsPushed(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.events(t)
		db := s.reader()
		h := beside(t, db)
		Want(t, h.Read[event](db.Table("events")).Filter(func(e event) bool { return e.ID == 7 }).WithSQL("id = $1", 7), event{7, 7, "k1"})
		wantFetched(t, h, 1)
	})
}

func TestASmallInputIsSentIn(t *testing.T) {
	few := csv.File(TempFile(t, "few.csv", "account,label\n7,it's\n8,\"a \"\"b\"\", {c} \\\"\n,none\n"))
	each(t, func(t *testing.T, s system) {
		s.events(t)
		for way, db := range map[string]dalang.Database{s.by("temporary table", "temporary table", "parameter"): s.owner(), s.by("parameter", "temporary table", "parameter"): s.reader()} {
			h := beside(t, duckdb.New(), db)
			view := h.Read[dalang.Record](few).View("few")
			WantText(t, h.SQL("SELECT label, sum(id) FROM db.events JOIN few USING (account) GROUP BY 1 ORDER BY 1", view), `{"label":"a \"b\", {c} \\","sum":225080}`, `{"label":"it's","sum":225070}`)
			wantNote(t, h, "as a "+way)
			wantFetched(t, h, 20)

			// No database takes a map, so only the keys go in.
			type tagged struct {
				Account int64
				Tags    map[string]int
			}
			view = h.FromSlice([]tagged{{7, map[string]int{"a": 1}}}).View("tagged")
			WantText(t, h.SQL("SELECT id, tags FROM db.events JOIN tagged USING (account) ORDER BY id LIMIT 1", view),
				`{"id":7,"Tags":{"a":1}}`)
			wantNote(t, h, "only the keys")
			wantFetched(t, h, 10)
		}
	})
}

func TestKeysThatProveFewAreSentIn(t *testing.T) {
	s := start(t, "postgres")
	s.exec(t, "CREATE TABLE visits AS SELECT i AS id, i % 50000 AS account FROM generate_series(1, 400000) i; CREATE INDEX ON visits (account); ANALYZE visits")
	h := beside(t, s.reader())
	type key struct{ Account int }
	oneOf := func(n int) dalang.View {
		return h.FromSlice(Range(n)).Filter(func(i int) bool { return i == 7 }).Map(func(i int) key { return key{i} }).View("few")
	}
	WantText(t, h.SQL("SELECT account, count(*) FROM db.visits JOIN few USING (account) GROUP BY 1", oneOf(200_000)), `{"account":7,"count":8}`)
	wantFetched(t, h, 8)
	Is(t, len(Collect(t, h.SQL("SELECT id FROM db.visits JOIN few USING (account)", oneOf(2_000_000)))), 8)
	h.WantMove(t, "Join", "local", "db", "Filter at moves_test.go")
	wantFetched(t, h, 8)
}

func TestALargeInputStaysOut(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.events(t)
		h := beside(t, s.owner())
		type kind struct {
			Kind string
			N    int
		}
		many := h.FromSlice(Range(4 * eventCount)).Map(func(i int) kind { return kind{fmt.Sprint("k", i), i} }).View("many")
		// The table is aggregated before it moves.
		WantText(t, h.SQL("SELECT n, count(*), max(id) FROM db.events JOIN many USING (kind) GROUP BY n ORDER BY n DESC LIMIT 1", many), `{"N":2,"count":16666,"max":49997}`)
		if s.kind == "postgres" { // the others keep no statistics of a column without an index
			wantFetched(t, h, 3)
		}
		Is(t, strings.Contains(h.Report().String(), "sent in"), false)
	})
}

func TestRangesShareOneSnapshot(t *testing.T) {
	s := start(t, "postgres")
	s.exec(t, "CREATE TABLE moving (n bigint) WITH (fillfactor = 10); INSERT INTO moving SELECT generate_series(1, 40000); ANALYZE moving")
	db := s.reader()
	h := beside(t, db)
	// The rows move to other pages after the job has begun, and before it reads any.
	var once sync.Once
	moved := h.FromSlice([]int{0}).Map(func(int) int {
		once.Do(func() { s.exec(t, "UPDATE moving SET n = -n") })
		return 0
	}).Broadcast(func([]int) int { return 0 })
	type row struct{ N int }
	Want(t, h.Read[row](db.Table("moving")).MapWith(moved, func(_ int, r row) int { return r.N }).Reduce(func(a, b int) int { return a + b }), 40000*40001/2)
	wantNote(t, h, "read in 3 ranges")
}

func TestIndexesServeExactTests(t *testing.T) {
	s := start(t, "postgres")
	s.exec(t, `CREATE TABLE named AS SELECT md5(i::text) COLLATE "en-x-icu" AS name, md5(i::text)::uuid AS id FROM generate_series(1, 20000) i;
		CREATE INDEX ON named (name); CREATE INDEX ON named (id); ANALYZE named`)
	h := beside(t, s.reader())
	for i, condition := range []string{"name = 'c4ca4238a0b923820dcc509a6f75849b'", "id = 'c4ca4238-a0b9-2382-0dcc-509a6f75849b'"} {
		WantText(t, h.SQL("SELECT count(*) FROM db.named WHERE "+condition), `{"count":1}`)
		s.eventually(t, "SELECT idx_scan FROM pg_stat_user_tables WHERE relname = 'named'", fmt.Sprintf("[[%d]]", i+1))
	}
}

func TestCancelStopsTheStatement(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.events(t)
		ctx, cancel := context.WithCancel(t.Context())
		ended, h := make(chan error), NewHarness(t, nil, s.reader())
		go func() {
			_, err := h.SQL(endless).Collect(ctx)
			ended <- err
		}()
		s.awaitEndless(t, s.by("[[1]]", "[[0]]", "[[1]]"))
		time.AfterFunc(100*time.Millisecond, cancel)
		WantError(t, <-ended, "context canceled")
		s.awaitEndless(t, "[[0]]")
	})
}
