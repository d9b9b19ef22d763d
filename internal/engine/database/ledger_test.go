package database_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/csv"
	"github.com/dalang/dalang/internal/exec/format"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/testdb"
)

// An inbox is a folder to which files of rows are added.
type inbox struct {
	t   *testing.T
	dir string
}

func newInbox(t *testing.T) inbox { return inbox{t, t.TempDir() + "/in/"} }

func (in inbox) add(rows ...string) {
	WriteFile(in.t, in.dir+rand.Text()+".csv", "id,n\n"+strings.Join(rows, "\n")+"\n")
}

func (in inbox) rows(h *Harness) dalang.Table { return h.Read[dalang.Record](csv.File(in.dir)) }

func (in inbox) load(h *Harness, to dalang.Sink, job string) error {
	return in.rows(h).Write(in.t.Context(), to, dalang.Append, dalang.Incremental(job))
}

func batchesOf(t *testing.T, h *Harness, target dalang.Sink) (batches []string) {
	positions, err := h.Positions(t.Context(), target)
	Must(t, err)
	for _, p := range positions {
		batches = append(batches, fmt.Sprint(p.Job, " ", p.Batch))
	}
	return batches
}

func TestATableKeepsThePositionsOfItsJobs(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		db, in := s.owner(), newInbox(t)
		h, harvest := beside(t, db), db.Table("harvest")
		want := func(rows string) { t.Helper(); Is(t, s.rows(t, "SELECT * FROM harvest ORDER BY 1, 2"), rows) }
		upsert := func() error {
			return in.rows(h).Where("n > 0").Write(t.Context(), harvest, dalang.Upsert, dalang.Key("id"), dalang.Incremental("a"))
		}
		in.add("1,0")
		Must(t, upsert()) // which has no rows, and creates the table
		in.add("1,1", "2,2")
		Must(t, errors.Join(upsert(), upsert()))
		in.add("2,3")
		Must(t, upsert())
		in.add("3,0")
		Must(t, upsert())
		want("[[1 1] [2 3]]")

		other := newInbox(t)
		other.add("7,7")
		s.exec(t, "ALTER TABLE harvest ADD COLUMN more int")
		Must(t, errors.Join(other.load(h, harvest, "A"), other.load(h, harvest, "A")))
		s.exec(t, "ALTER TABLE harvest DROP COLUMN more")
		want("[[1 1] [2 3] [7 7]]")
		Equal(t, batchesOf(t, h, harvest), []string{"A 1", "a 4"})
		shown, err := h.Exec(t.Context(), "SHOW TABLES")
		Must(t, err)
		Is(t, strings.Contains(fmt.Sprint(shown), "dalang_"), false)

		// The state has one list of files, and one of columns.
		Is(t, s.rows(t, "SELECT count(*) FROM dalang_state WHERE target = 'harvest' AND job = 'a'"), "[[2]]")
		Must(t, h.ResetPosition(t.Context(), harvest, "a"))
		Is(t, s.rows(t, "SELECT count(*) FROM dalang_state WHERE target = 'harvest' AND job = 'a'"), "[[0]]")
		Equal(t, batchesOf(t, h, harvest), []string{"A 1"})
	})
}

func TestAPositionEndsWithItsTable(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		db, in := s.owner(), newInbox(t)
		h, remade := beside(t, db), db.Table("remade")
		load := func(want string) {
			t.Helper()
			Must(t, in.load(h, remade, "a"))
			Is(t, s.rows(t, "SELECT id FROM remade ORDER BY id"), want)
		}
		const create = "CREATE TABLE remade (id bigint, n bigint)"
		s.exec(t, create+s.by("", "", ` COMMENT 'it''s a \\'`))
		in.add("1,1")
		load("[[1]]")
		if s.kind == "mysql" {
			WantParts(t, s.rows(t, "SELECT table_comment FROM information_schema.tables WHERE table_name = 'remade'"), `it's a \ dalang_mark_`)
		}
		s.exec(t, "DELETE FROM remade"+s.by("", "; VACUUM", ""))
		load("[]")
		s.exec(t, "DROP TABLE remade")
		load("[[1]]")
		s.exec(t, "DROP TABLE remade; "+create)
		load("[[1]]")

		s.exec(t, "CREATE TABLE remade2 AS SELECT * FROM remade; DROP TABLE remade; ALTER TABLE remade2 RENAME TO remade")
		err := in.load(h, remade, "a")
		WantError(t, err, "may have been made anew")
		_, advice, _ := strings.Cut(err.Error(), ", run ")
		adopt, _, _ := strings.Cut(advice, ". To start")
		s.exec(t, adopt)
		in.add("2,2")
		load("[[1] [2]]")
		load("[[1] [2]]")
	})
}

func TestOfTwoCopiesOfAJobOneCommits(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		in := newInbox(t)
		s.exec(t, "CREATE TABLE disputed2 (id int"+s.by(" PRIMARY KEY", "", " PRIMARY KEY")+", n int)")
		// The first round creates its table, the second finds one without a position, and the third moves a position.
		for round, table := range []string{"disputed", "disputed2", "disputed2"} {
			in.add(fmt.Sprint(round, ",0"))
			var ready sync.WaitGroup
			ready.Add(2)
			var fenced atomic.Int32
			Must(t, together(2, func(int) error {
				meet := sync.OnceFunc(func() { ready.Done(); ready.Wait() })
				type row struct{ ID, N int }
				rows := beside(t).Read[row](csv.File(in.dir)).Map(func(r row) row { meet(); return r })
				if s.kind == "postgres" && round == 0 {
					meet() // the first to create it holds up the other, which then has no row
				}
				err := rows.Write(t.Context(), s.owner().Table(table), dalang.Append, dalang.Incremental("a"))
				if errors.Is(err, dalang.ErrFenced) {
					fenced.Add(1)
					return nil
				}
				return err
			}))
			Is(t, s.rows(t, "SELECT count(*) FROM "+table), fmt.Sprintf("[[%d]]", round+1))
			Is(t, fenced.Load() == 1 || s.kind == "postgres" && round == 0, true)
		}
	})
}

func TestABatchThatIsCutAtEachStepArrivesOnce(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		in, h := newInbox(t), beside(t)
		through := s
		for batch := 1; batch <= 2; batch++ {
			in.add(fmt.Sprint(batch, ",0"))
			// Each run starts from what the one before has left, and gets a little further.
			const stride = 3
			for step, wasCut := 1, true; wasCut; step += stride {
				var stop func() bool
				through.address, stop = cutAt(t, s.address, step)
				err := in.load(h, through.owner().Table("severed"), "a")
				wasCut = stop() && err != nil
				if err != nil && !errors.Is(err, format.ErrUnavailable) && !errors.Is(err, dalang.ErrFenced) {
					t.Fatalf("cut at step %d: %v", step, err)
				}
			}
			Is(t, s.rows(t, "SELECT count(*), max(id) FROM severed"), fmt.Sprintf("[[%d %[1]d]]", batch))
		}
	}, "postgres", "mariadb")
}

func TestALargeStateComesBackWhole(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		db, in := s.owner(), newInbox(t)
		in.add("1,1")
		Must(t, in.load(beside(t), db.Table("stateful"), "a"))
		ledger, err := db.Table("stateful").(format.PositionKeeper).OpenLedger(t.Context(), nil)
		Must(t, err)
		defer ledger.Close()
		from, err := ledger.Position(t.Context(), "a")
		Must(t, err)
		random := make([]byte, 3<<20)
		_, _ = rand.Read(random)
		advance := &format.Advance{Job: "a", From: from, To: []byte(`{"é":"\\"}`), Batch: 2}
		contents := map[string]string{"empty": "", "large": string(random)}
		for name, content := range contents {
			advance.Added = append(advance.Added, format.StateFile{Name: name, Path: TempFile(t, name, content)})
			advance.Kept = append(advance.Kept, name)
		}
		Must(t, ledger.Commit(t.Context(), advance))
		Is(t, errors.Is(ledger.Commit(t.Context(), advance), dalang.ErrFenced), true)
		for name, content := range contents {
			var copied strings.Builder
			Must(t, ledger.CopyState(t.Context(), "a", name, &copied))
			Is(t, copied.String() == content, true)
		}
		position, err := ledger.Position(t.Context(), "a")
		Must(t, err)
		Is(t, string(position), string(advance.To))
	})
}

func TestAUserWhoMayNotCreateTablesIsToldWhich(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, s.by("CREATE SCHEMA narrow", "", "CREATE DATABASE narrow")+"; CREATE TABLE narrow.t (id int, n int)")
		s.exec(t, s.by("CREATE USER stocker PASSWORD 'stocker pw'; GRANT USAGE ON SCHEMA narrow TO stocker; GRANT INSERT ON narrow.t TO stocker", "",
			"CREATE USER stocker IDENTIFIED BY 'stocker pw'; GRANT SELECT ON test.* TO stocker; GRANT SELECT, INSERT, UPDATE, DELETE ON narrow.* TO stocker"))
		in, h, target := newInbox(t), beside(t), s.open("db", "stocker", "stocker pw").Table("narrow.t")
		in.add("1,1")
		err := in.load(h, target, "a")
		WantError(t, err, "could not be created", "CREATE TABLE IF NOT EXISTS")
		_, statements, _ := strings.Cut(err.Error(), "both:\n")
		s.exec(t, statements+s.by("GRANT ALL ON narrow.dalang_positions, narrow.dalang_state TO stocker", "", ""))
		if s.kind == "mysql" {
			err = in.load(h, target, "a")
			WantError(t, err, "a word in its comment")
			_, alter, _ := strings.Cut(err.Error(), "should run: ")
			s.exec(t, alter)
		}
		Must(t, errors.Join(in.load(h, target, "a"), in.load(h, target, "a")))
		Is(t, s.rows(t, "SELECT * FROM narrow.t"), "[[1 1]]")
	}, "postgres", "mariadb")
}

func TestAFollowerKeepsItsConnectionsAndOutlastsTheirLoss(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		var connections atomic.Int64
		var isDown atomic.Bool
		through := s
		through.address = testdb.Balance(t, func(int) string {
			connections.Add(1)
			return map[bool]string{false: s.address}[isDown.Load()]
		})
		s.exec(t, "CREATE TABLE spring (id int PRIMARY KEY, n int); CREATE TABLE basin (id int PRIMARY KEY, n int)")
		s.exec(t, "CREATE USER follower"+s.by(" SUPERUSER PASSWORD 'follower pw'", "", " IDENTIFIED BY 'follower pw'; GRANT ALL ON test.* TO follower"))
		db := through.open("db", "follower", "follower pw")
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		ended := make(chan error)
		rows := beside(t, db).SQL("FROM cursor(db.spring, id)")
		go func() { ended <- rows.Write(ctx, db.Table("basin"), dalang.Upsert, dalang.Follow("a")) }()
		sent := 0
		send := func(rows int) {
			for range rows {
				sent++
				s.exec(t, fmt.Sprintf("INSERT INTO spring VALUES (%d, 0)", sent))
				s.eventually(t, "SELECT count(*) FROM basin", fmt.Sprintf("[[%d]]", sent))
			}
		}
		send(3)
		before := connections.Load()
		send(5)
		Is(t, connections.Load(), before)

		isDown.Store(true)
		s.exec(t, s.by("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'follower'", "", "KILL USER follower"))
		// That is more tries than a follower gives an error which is no outage.
		for connections.Load() < before+5 {
			time.Sleep(10 * time.Millisecond)
		}
		isDown.Store(false)
		send(2)
		stop()
		Must(t, <-ended)
	}, "postgres", "mariadb")
}

// The script has what the first release with named jobs has stored, for a table followed by a time.
func TestStoredPositionsStillCount(t *testing.T) {
	s := start(t, "sqlite")
	script, err := os.ReadFile("testdata/positions-v1.sql")
	Must(t, err)
	s.exec(t, "DROP TABLE IF EXISTS dalang_positions; DROP TABLE IF EXISTS dalang_state;"+string(script))
	s.exec(t, "INSERT INTO visits VALUES ('c', '2026-01-02 10:00:00')")
	db := s.owner()
	rows := beside(t, db).SQL("FROM cursor(db.visits, at)")
	Must(t, rows.Write(t.Context(), db.Table("visits_copy"), dalang.Append, dalang.Incremental("nightly")))
	Is(t, s.rows(t, "SELECT page FROM visits_copy ORDER BY page"), "[[a] [b] [c]]")
}
