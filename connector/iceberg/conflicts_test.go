package iceberg_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/iceberg"
	"github.com/dalang/dalang/internal/exec/format"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// Each job must give the table that it would have, had it started after its rival. It runs again only if it has to.
func TestARivalCommitsFirst(t *testing.T) {
	const update, replace = "UPDATE lake.db.t SET n = n + 1 WHERE day = 1", "SELECT 9 AS id, 1 AS day, 9 AS n"
	const compact = "compact"
	for _, c := range []struct {
		job, rival string
		attempts   int
		want       string
	}{
		{update, "INSERT INTO lake.db.t VALUES (4, 2, 0)", 1, "1 1 1; 2 1 1; 3 2 0; 4 2 0"},
		{update, "DELETE FROM lake.db.t WHERE day = 2", 1, "1 1 1; 2 1 1"},
		{update, "INSERT INTO lake.db.t VALUES (4, 1, 0)", 2, "1 1 1; 2 1 1; 3 2 0; 4 1 1"},
		{update, update, 2, "1 1 2; 2 1 2; 3 2 0"},
		{update, "DELETE FROM lake.db.t WHERE id = 1", 2, "2 1 1; 3 2 0"},
		{update, compact, 2, "1 1 1; 2 1 1; 3 2 0"},
		{"UPDATE lake.db.t SET n = 1 WHERE day = 2", compact, 1, "1 1 0; 2 1 0; 3 2 1"},
		{"INSERT INTO lake.db.t VALUES (4, 1, 0)", update, 1, "1 1 1; 2 1 1; 3 2 0; 4 1 0"},
		{"INSERT INTO lake.db.t VALUES (1, 1, 5) ON CONFLICT (id) DO NOTHING; " + update, "DELETE FROM lake.db.t WHERE id = 1", 3, "1 1 6; 2 1 1; 3 2 0"},
		{"UPDATE lake.db.t SET n = (SELECT count(*) FROM lake.db.t) WHERE id = 1", "INSERT INTO lake.db.t VALUES (4, 2, 0)", 2, "1 1 4; 2 1 0; 3 2 0; 4 2 0"},
		{replace, "INSERT INTO lake.db.t VALUES (4, 2, 0)", 1, "3 2 0; 4 2 0; 9 1 9"},
		{replace, "INSERT INTO lake.db.t VALUES (4, 1, 0)", 2, "3 2 0; 9 1 9"},
		{"INSERT WITH SCHEMA EVOLUTION INTO lake.db.t SELECT 4 AS id, 'a' AS a", "INSERT WITH SCHEMA EVOLUTION INTO lake.db.t SELECT 5 AS id, 'b' AS b", 2,
			"1 1 0 - -; 2 1 0 - -; 3 2 0 - -; 4 - - - a; 5 - - b -"},
		{"INSERT WITH SCHEMA EVOLUTION INTO lake.db.t SELECT 4 AS id, 'a' AS a", "INSERT WITH SCHEMA EVOLUTION INTO lake.db.t SELECT 5 AS id, 'b' AS a", 1,
			"1 1 0 -; 2 1 0 -; 3 2 0 -; 4 - - a; 5 - - b"},
		{"INSERT INTO lake.db.t (id) VALUES (4)", "CREATE OR REPLACE TABLE lake.db.t AS SELECT 'x' AS id", 2, "4; x"},
		{"INSERT INTO lake.db.t (id) VALUES (4)", "DROP TABLE lake.db.t; CREATE TABLE lake.db.t AS SELECT 5 AS id", 2, "4; 5"},
		{compact, "INSERT INTO lake.db.t VALUES (4, 1, 0)", 1, "1 1 0; 2 1 0; 3 2 0; 4 1 0"},
		{compact, "DELETE FROM lake.db.t WHERE id = 1; INSERT INTO lake.db.t VALUES (4, 1, 0)", 2, "2 1 0; 3 2 0; 4 1 0"},
	} {
		t.Run("", func(t *testing.T) {
			t.Log(c.job, "against", c.rival)
			l := newLake(t)
			Must(t, l.write("t", dalang.Create, "SELECT * FROM (VALUES (1, 1, 0), (3, 2, 0)) v(id, day, n)", iceberg.PartitionBy("day")))
			l.exec("INSERT INTO lake.db.t VALUES (2, 1, 0)")
			run := func(l lake, script string) (err error) {
				switch script {
				case compact:
					_, err = l.Maintain(t.Context(), l.table("t"), dalang.Maintenance{})
				case replace:
					err = l.write("t", dalang.ReplacePartitions, replace)
				default:
					_, err = l.Exec(t.Context(), script)
				}
				return err
			}
			other := lakeAt(t, l.database, l.warehouse, dalang.Config{})
			var lost error
			attempts, err := l.against(func() { lost = run(other, c.rival) }, func() error { return run(l, c.job) })
			Must(t, err)
			Must(t, lost)
			Is(t, attempts, c.attempts)
			l.wantList("SELECT * FROM lake.db.t ORDER BY 1", c.want)
		})
	}
}

// A row that the rival deletes must not come back with the survivors of its file, or with a compaction.
func TestARivalWritesADeleteFile(t *testing.T) {
	l := sparkLake(t)
	for number, c := range []struct {
		compacts, byEquality bool
		id, attempts         int
	}{
		{id: 2, attempts: 2}, {id: 2, byEquality: true, attempts: 2}, {id: 12, attempts: 1},
		{compacts: true, id: 2, attempts: 2}, {compacts: true, id: 2, byEquality: true, attempts: 1},
	} {
		name := fmt.Sprint("rivaled", number)
		l.spark("CREATE TABLE db."+name+" USING iceberg TBLPROPERTIES ('write.delete.mode' = 'merge-on-read') AS SELECT id, 0 AS n FROM range(0, 10)",
			"INSERT INTO db."+name+" SELECT id, 0 FROM range(10, 20)")
		var lost error
		attempts, err := l.against(func() {
			if c.byEquality {
				lost = running.DeleteEqual(name, "id", fmt.Sprint(c.id))
			} else {
				_, lost = running.SQL(fmt.Sprint("DELETE FROM db.", name, " WHERE id = ", c.id))
			}
		}, func() (err error) {
			if c.compacts {
				_, err = l.Maintain(t.Context(), l.table(name), dalang.Maintenance{})
			} else {
				_, err = l.Exec(t.Context(), "UPDATE rest.db."+name+" SET n = 1 WHERE id = 1")
			}
			return err
		})
		Must(t, err)
		Must(t, lost)
		Is(t, attempts, c.attempts)
		l.wantList("SELECT count(*), 190 - sum(id) AS gone FROM lake.db."+name, fmt.Sprint(19, c.id))
		l.agree("SELECT * FROM %s." + name + " ORDER BY id")
	}
}

func TestTwoJobsCreateOneTable(t *testing.T) {
	for _, c := range []struct {
		mode        dalang.Mode
		rival, want string
	}{
		{dalang.Append, "SELECT 2 AS id, 'b' AS v", "1 a; 2 b"},
		{dalang.Append, "SELECT 'b' AS v, 2 AS id", "1 a; 2 b"},
		{dalang.Overwrite, "SELECT 'b' AS v, 2 AS id", "1 a"},
		{dalang.Upsert, "SELECT * FROM (VALUES (1, 'old'), (2, 'b')) t(id, v)", "1 a; 2 b"},
		{dalang.Create, "SELECT 2 AS id, 'b' AS v", "2 b"},
	} {
		l := newLake(t)
		var lost error
		other := lakeAt(t, l.database, l.warehouse, dalang.Config{})
		_, err := l.against(func() { lost = other.write("t", dalang.Create, c.rival) }, func() error {
			if c.mode == dalang.Upsert {
				return l.SQL("SELECT 1 AS id, 'a' AS v").Write(t.Context(), l.table("t"), c.mode, dalang.Key("id"))
			}
			return l.write("t", c.mode, "SELECT 1 AS id, 'a' AS v")
		})
		Must(t, lost)
		if c.mode == dalang.Create {
			WantError(t, err, "exists")
		} else {
			Must(t, err)
		}
		l.wantList("SELECT id, v FROM lake.db.t ORDER BY id", c.want)
	}
}

// raceWithPyiceberg has two jobs count up one row of db.race, while pyiceberg appends others.
// script runs Python that has the catalog.
func raceWithPyiceberg(l lake, catalog string, script func(string) []string) {
	const rounds = 4
	name := catalog + ".db.race"
	l.exec("CREATE TABLE " + name + " AS SELECT 0::bigint AS id, 0::bigint AS n")
	var group sync.WaitGroup
	var counted [2]int
	var hasEnded atomic.Bool
	for i := range counted {
		group.Go(func() {
			// The pauses grow, or on a busy machine pyiceberg would lose every time.
			pause := func() time.Duration { return rand.N(400 * time.Millisecond * time.Duration(1+counted[i]/5)) }
			for ; !hasEnded.Load() || counted[i] == 0; time.Sleep(pause()) {
				// A job may give up, but then it has changed nothing.
				if _, err := l.Exec(l.t.Context(), "UPDATE "+name+" SET n = n + 1 WHERE id = 0"); err == nil {
					counted[i]++
				} else if !errors.Is(err, format.ErrConflict) {
					l.t.Error(err)
					return
				}
			}
		})
	}
	func() {
		defer group.Wait()
		defer hasEnded.Store(true)
		script(fmt.Sprintf(`
from pyiceberg.exceptions import CommitFailedException, ValidationException
for id in range(1, %d + 1):
    while True:
        try:
            catalog.load_table("db.race").append(pa.table({"id": [id], "n": [0]}))
            break
        except (CommitFailedException, ValidationException):
            pass
`, rounds))
	}()
	want := fmt.Sprint(rounds+1, counted[0]+counted[1])
	l.wantList("SELECT count(*), sum(n) FROM "+name, want)
	Equal(l.t, script(`
rows = catalog.load_table("db.race").scan().to_arrow()
print(len(rows), sum(rows["n"].to_pylist()))`), []string{want})
}

func TestRacingWithPyiceberg(t *testing.T) {
	l := pythonLake(t)
	raceWithPyiceberg(l, "lake", l.python)
}
