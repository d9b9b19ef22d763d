package database_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/testdb"
)

// These tests have other sessions, and other servers, beside a job.

func (s system) awaitWaiter(t *testing.T) {
	t.Helper()
	s.eventually(t, s.by("SELECT count(*) FROM pg_locks WHERE NOT granted", "",
		"SELECT count(*) FROM information_schema.processlist WHERE state LIKE '%metadata lock'"), "[[1]]")
}

// meanwhile returns an output that calls f after the job is planned, and before it reads for any later output.
func meanwhile(h *Harness, f func()) dalang.Output {
	return h.FromSlice([]int{0}).Map(func(int) int {
		f()
		return 0
	}).Into(new([]int))
}

func TestATableThatIsReplacedIsNeverEmpty(t *testing.T) {
	s := start(t, "postgres")
	s.exec(t, `CREATE TABLE refilled AS SELECT 1 AS n; CREATE TABLE other AS SELECT 1 AS n; CREATE TABLE spare (n int);
		CREATE VIEW above AS SELECT * FROM refilled; CREATE MATERIALIZED VIEW stored AS SELECT * FROM other;
		CREATE TABLE parted (n int) PARTITION BY RANGE (n); CREATE TABLE piece PARTITION OF parted DEFAULT; CREATE TABLE loaded (n int)`)
	const refill = "TRUNCATE refilled; INSERT INTO refilled VALUES (4), (5)"
	for _, c := range []struct{ from, change string }{
		{"db.refilled", refill},
		{"db.above", refill},
		{"db.stored a, db.other b, db.refilled c", refill},
		{"db.parted", "TRUNCATE piece; INSERT INTO piece VALUES (4), (5)"},
		{"db.parted", "INSERT INTO loaded VALUES (4), (5); ALTER TABLE parted DETACH PARTITION piece; ALTER TABLE parted ATTACH PARTITION loaded DEFAULT"},
		{"db.refilled", "INSERT INTO spare VALUES (4), (5); DROP TABLE refilled CASCADE; ALTER TABLE spare RENAME TO refilled"},
		{"db.refilled", "ALTER TABLE refilled ALTER n TYPE bigint"},
		{"db.refilled", "DROP TABLE refilled; CREATE TABLE refilled AS VALUES (4), (5)"},
	} {
		rival, err := s.admin.Begin()
		Must(t, err)
		_, err = rival.Exec(c.change)
		Must(t, err)
		var got []dalang.Record
		h, ended := beside(t, s.reader()), make(chan error)
		go func() { ended <- h.Run(t.Context(), h.SQL("SELECT count(*) FROM "+c.from).Into(&got)) }()
		s.awaitWaiter(t)
		Must(t, rival.Commit())
		Must(t, <-ended)
		if fmt.Sprint(got) != `[{"count":2}]` {
			t.Errorf("after %s, %s has %v", c.change, c.from, got)
		}
	}
}

func TestATableThatIsSwappedIsNeverEmpty(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE live (n INT); INSERT INTO live VALUES (1); CREATE TABLE shadow (n INT); CREATE TABLE planned_later (n INT PRIMARY KEY)")
		h := beside(t, s.reader())
		// Finding the ends of the second table's index takes a snapshot.
		rows := h.SQL("SELECT n FROM db.live UNION ALL SELECT n FROM db.planned_later")
		swap := meanwhile(h, func() {
			s.exec(t, "INSERT INTO shadow VALUES (4), (5); RENAME TABLE live TO former, shadow TO live")
		})
		var got []dalang.Record
		Must(t, h.Run(t.Context(), swap, rows.Into(&got)))
		Is(t, len(got), 2)
	}, "mariadb", "mysql")
}

// withWAL returns a SQLite file in which readers do not hold up a writer.
func withWAL(t *testing.T) system {
	path := t.TempDir() + "/wal.db"
	admin, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)")
	Must(t, err)
	t.Cleanup(func() { _ = admin.Close() })
	return system{"sqlite", admin, path}
}

func TestOverwritingTheInputLosesNoRow(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		if s.kind == "sqlite" {
			s = withWAL(t)
		}
		s.exec(t, "CREATE TABLE own (id INTEGER, name TEXT); CREATE VIEW own_view AS SELECT * FROM own")
		db := s.owner()
		h := beside(t, db)
		for _, source := range []dalang.Source{db.Table("own"), db.Table("own_view"), s.open("alias", "admin", "").Table("own")} {
			s.exec(t, "DELETE FROM own; INSERT INTO own VALUES (1, 'old')")
			early := meanwhile(h, func() { s.exec(t, "INSERT INTO own VALUES (2, 'early')") })
			late := make(chan error)
			// All is read before the first row is written.
			rows := h.Read[item](source).GroupAll().FlatMap(func(all []item) []item {
				go func() {
					_, err := s.admin.Exec(s.by("", "PRAGMA busy_timeout = 60000; ", "") + "INSERT INTO own VALUES (3, 'late')")
					late <- err
				}()
				if s.kind == "sqlite" {
					_, err := s.admin.Exec("PRAGMA busy_timeout = 0; DELETE FROM own")
					WantError(t, err, "locked")
				} else {
					s.eventually(t, s.by("SELECT count(*) FROM pg_locks WHERE NOT granted", "",
						"SELECT count(*) FROM information_schema.processlist WHERE info LIKE 'INSERT%late%'"), "[[1]]")
				}
				return all
			}).Select("id + 10 AS id", "name")
			Must(t, h.Run(t.Context(), early, rows.To(db.Table("own"), dalang.Overwrite)))
			Must(t, <-late)
			Is(t, s.rows(t, "SELECT * FROM own ORDER BY id"), "[[3 late] [11 old] [12 early]]")
		}
	})
}

func TestOverwritingFromAnEarlierCacheIsRefused(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE cached (id INTEGER, name TEXT); INSERT INTO cached VALUES (1, 'old')")
		db := s.owner()
		rows := beside(t, db).Read[item](db.Table("cached")).Cache()
		Must(t, rows.Write(t.Context(), db.Table("cached"), dalang.Overwrite)) // this job fills the cache
		s.exec(t, "INSERT INTO cached VALUES (2, 'new')")
		WantError(t, rows.Write(t.Context(), db.Table("cached"), dalang.Overwrite), "an earlier job read db.cached for a cache")
		Is(t, s.rows(t, "SELECT count(*) FROM cached"), "[[2]]")
	})
}

func TestOverwritingFromACacheOfAViewIsRefused(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, `CREATE TABLE base (id INTEGER, name TEXT); INSERT INTO base VALUES (1, 'old');
			CREATE TABLE apart (id INTEGER, name TEXT);
			CREATE VIEW inner_view AS SELECT * FROM base; CREATE VIEW outer_view AS SELECT * FROM inner_view`)
		db := s.owner()
		h := beside(t, db)
		rows := h.Read[item](db.Table("outer_view")).Cache()
		for range 2 {
			Must(t, rows.Union(h.Read[item](db.Table("apart"))).Write(t.Context(), db.Table("apart"), dalang.Overwrite))
		}
		Is(t, s.rows(t, "SELECT count(*) FROM apart"), "[[2]]")
		WantError(t, rows.Write(t.Context(), db.Table("base"), dalang.Overwrite), "an earlier job read db.base for a cache")
	})
}

func TestOverwritingFromACacheOfAPartitionIsRefused(t *testing.T) {
	s := start(t, "postgres")
	s.exec(t, `CREATE TABLE tree (id int, name text) PARTITION BY RANGE (id); CREATE TABLE leaf PARTITION OF tree DEFAULT;
		CREATE VIEW of_leaf AS SELECT * FROM leaf; INSERT INTO tree VALUES (1, 'old')`)
	db := s.owner()
	for source, target := range map[string]string{"tree": "leaf", "leaf": "tree", "of_leaf": "tree"} {
		rows := beside(t, db).Read[item](db.Table(source)).Cache()
		Want(t, rows, item{1, "old"})
		WantError(t, rows.Write(t.Context(), db.Table(target), dalang.Overwrite), "an earlier job read")
	}
}

func TestTablesOfOneTransactionAreNewTogether(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE before_file (id INTEGER, name TEXT); CREATE TABLE after_file (id INTEGER, name TEXT)")
		db, file := s.owner(), t.TempDir()+"/taken"
		h := beside(t, db)
		rows := h.FromSlice([]item{{1, "a"}})
		err := h.Run(t.Context(), meanwhile(h, func() { Must(t, os.WriteFile(file, nil, 0o600)) }),
			rows.To(db.Table("before_file"), dalang.Append), h.FromSlice([]string{"a"}).To(dalang.TextFile(file), dalang.Create),
			rows.To(db.Table("after_file"), dalang.Append), rows.To(db.Table("new_after_file"), dalang.Create))
		told, isTold := errors.AsType[*dalang.CommitError](err)
		if !isTold {
			t.Fatal(err)
		}
		// MySQL makes a table outside the transaction.
		Is(t, fmt.Sprint(told.New), "[db.before_file db.after_file"+s.by(" db.new_after_file]", " db.new_after_file]", "]"))
		Is(t, fmt.Sprint(told.Unchanged), "["+file+s.by("]", "]", " db.new_after_file]"))
		Is(t, s.rows(t, "SELECT count(*) FROM before_file, after_file"), "[[1]]")
		_, err = s.admin.Exec("SELECT * FROM new_after_file")
		Is(t, err != nil, s.kind == "mysql")
	})
}

// balanced returns the system behind a balancer, which sends the connections for which choose is false to another server.
func (s system) balanced(t *testing.T, other system, choose func(connection int) bool) system {
	return system{s.kind, s.admin, testdb.Balance(t, func(connection int) string {
		if choose(connection) {
			return s.address
		}
		return other.address
	})}
}

func TestOneSnapshotBehindABalancer(t *testing.T) {
	s := start(t, "postgres")
	other, err := server("postgres", func() (*testdb.Server, error) { return testdb.Postgres("--fsync=off") }, "SELECT '%s'")()
	Must(t, err)
	s.exec(t, "CREATE TABLE spread (n bigint) WITH (fillfactor = 10); INSERT INTO spread SELECT generate_series(1, 40000); ANALYZE spread")
	other.exec(t, "CREATE TABLE spread (n bigint)")
	for note, choose := range map[string]func(int) bool{
		"read in 3 ranges":       func(connection int) bool { return connection%2 == 0 },
		"read on one connection": func(connection int) bool { return connection == 0 },
	} {
		s.exec(t, "UPDATE spread SET n = abs(n)")
		// Without TLS each connection is one attempt.
		db := s.at("postgres://admin@" + s.balanced(t, other, choose).address + "/test?sslmode=disable")
		h := beside(t, db)
		type row struct{ N int }
		var all, few []row
		rows := func() dalang.Data[row] { return h.Read[row](db.Table("spread")).Map(func(r row) row { return r }) }
		Must(t, h.Run(t.Context(), meanwhile(h, func() { s.exec(t, "UPDATE spread SET n = -n") }), rows().Limit(1).Into(&few), rows().Into(&all)))
		sum := 0
		for _, r := range all {
			sum += r.N
		}
		Is(t, sum, 40000*40001/2)
		wantNote(t, h, note)
	}
}

const endless = "SELECT count(*) FROM db.events a, db.events b, db.events c WHERE a.kind < b.kind AND b.kind < c.kind AND c.id <> a.id"

func (s system) awaitEndless(t *testing.T, want string) {
	t.Helper()
	s.eventually(t, s.by("SELECT count(DISTINCT query) FROM pg_stat_activity WHERE usename = 'reader' AND state = 'active' AND query LIKE '%events%JOIN%'", "SELECT 0",
		"SELECT count(*) FROM information_schema.processlist WHERE user = 'reader' AND info LIKE '%events%JOIN%'"), want)
}

func TestACancelKillsNoStranger(t *testing.T) {
	s, other := start(t, "mariadb"), start(t, "mysql")
	s.events(t)
	const kills = "SHOW GLOBAL STATUS LIKE 'Com_kill'"
	before := other.rows(t, kills)
	h := NewHarness(t, nil, s.balanced(t, other, func(connection int) bool { return connection%3 == 0 }).reader())
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := h.SQL(endless).Collect(ctx)
		ended <- err
	}()
	s.awaitEndless(t, "[[1]]")
	cancel()
	WantError(t, <-ended, "context canceled")
	s.awaitEndless(t, "[[0]]")
	Is(t, other.rows(t, kills), before)
}

func TestAKilledJobLeavesNoStatement(t *testing.T) {
	const addressVariable = "DALANG_TEST_KILLED_AT"
	if address := os.Getenv(addressVariable); address != "" {
		Collect(t, NewHarness(t, nil, system{kind: "postgres", address: address}.reader()).SQL(endless))
		return
	}
	s := start(t, "postgres")
	s.events(t)
	job := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
	job.Env = append(os.Environ(), addressVariable+"="+s.address, "TMPDIR="+t.TempDir())
	Must(t, job.Start())
	s.awaitEndless(t, "[[1]]")
	Must(t, job.Process.Kill())
	WantError(t, job.Wait(), "killed")
	s.awaitEndless(t, "[[0]]")
}
