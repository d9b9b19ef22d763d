package delta_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/testing/conformance"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// load runs the job "load" once, from one table to another.
func (l lake) load(from, to string) error {
	rows := l.Read[dalang.Record](l.table(from))
	return rows.Write(l.t.Context(), l.table(to), dalang.Append, dalang.Incremental("load"), dalang.NewColumns())
}

// wantLoaded runs that job, and checks the column n of its target.
func (l lake) wantLoaded(from, to, want string) {
	l.t.Helper()
	Must(l.t, l.load(from, to))
	Is(l.t, conformance.Listing(l.t, l.Query("SELECT n FROM '@"+to+"' ORDER BY n")), want)
}

func (l lake) insert(name string, n int) {
	l.t.Helper()
	Must(l.t, l.write(name, dalang.Append, fmt.Sprint("SELECT ", n, "::bigint AS n")))
}

const jobsInPython = `
def rows(*n): return pa.table({"n": pa.array(n, pa.int64())})
def append(name, *n): write(name, rows(*n), mode="append")
def vacuum(name): Table(name).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True)
def forget(name):
    Table(name).alter.set_table_properties({"delta.logRetentionDuration": "interval 0 seconds"})
    Table(name).create_checkpoint()
    Table(name).cleanup_metadata()
`

func TestFollowingWhatDeltalakeWrites(t *testing.T) {
	l := newLake(t)
	l.python(jobsInPython + `
append("in", 1, 9)
Table("in").delete("n = 9")`)
	l.wantLoaded("in", "out", "1")
	l.wantLoaded("in", "out", "1")
	Is(t, l.commits("out"), 1)

	l.python(`
append("in", 2)
append("in", 3)
Table("in").merge(rows(4), "t.n = s.n", "s", "t").when_matched_delete().when_not_matched_insert_all().execute()
assert Table("in").optimize.compact()["numFilesRemoved"] == 4`)
	Must(t, l.exec("MERGE INTO '@in' t USING (SELECT 5 AS n) s ON t.n = s.n WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *"))
	l.maintain("in", dalang.Maintenance{})
	l.wantLoaded("in", "out", "1; 2; 3; 4; 5")

	// A run that finds only a compaction moves on, so that the log may then be cleared.
	l.python(`
append("in", 6)`)
	l.wantLoaded("in", "out", "1; 2; 3; 4; 5; 6")
	l.python(`Table("in").optimize.compact(); vacuum("in")`)
	l.wantLoaded("in", "out", "1; 2; 3; 4; 5; 6")
	l.python(`
forget("in")
write("in", pa.table({"n": [7], "note": ["new"]}), mode="append", schema_mode="merge")`)
	l.wantLoaded("in", "out", "1; 2; 3; 4; 5; 6; 7")
	l.Want("SELECT note FROM '@out' WHERE n > 5 ORDER BY n", `{"note":null}`, `{"note":"new"}`)
	l.agree("out")
	Is(t, l.python(`print(Table("out").protocol().min_writer_version)`), "2")
}

func TestWhatCannotBeFollowed(t *testing.T) {
	l := newLake(t)
	for _, c := range []struct{ name, script, want string }{
		{"deleted", `Table(t).delete("n = 1")`, "version 2 (DELETE) has deleted"},
		{"updated", `append(t, 3); Table(t).update({"n": "n + 1"})`, "version 3 (UPDATE) has deleted or changed"},
		{"overwritten", `write(t, rows(3), mode="overwrite")`, "version 2 (WRITE)"},
		{"restored", `Table(t).restore(0)`, "version 2 (RESTORE)"},
		{"remade", `import shutil; shutil.rmtree(t); append(t, 1); append(t, 2); append(t, 3)`, "made anew since version 1"},
		{"expired", `append(t, 3); forget(t)`, "version 2 has expired"},
		{"vacuumed", `append(t, 3); Table(t).optimize.compact(); vacuum(t)`, "vacuumed before the job read it"},
		{"cut", `os.remove(t + "/_delta_log/00000000000000000001.json")`, "ends at version 0"},
	} {
		l.insert(c.name, 1)
		l.insert(c.name, 2)
		l.wantLoaded(c.name, c.name+"_out", "1; 2")
		l.python(jobsInPython + fmt.Sprintf("t = %q\n%s", c.name, c.script))
		err := l.load(c.name, c.name+"_out")
		WantError(t, err, c.name, c.want, "reset the job")
		Is(t, errors.Is(err, format.ErrCannotFollow), true)
		Is(t, l.commits(c.name+"_out"), 1)
	}

	// A fixed version is a table to look things up in.
	lookup := l.Query("SELECT a.n FROM '@deleted' a JOIN delta('@updated', version => 1) b ON a.n = b.n")
	Must(t, lookup.Write(t.Context(), l.table("joined"), dalang.Append, dalang.Incremental("join")))
	l.Want("SELECT n FROM '@joined'", `{"n":2}`)
}

func TestAPositionOutlastsOthers(t *testing.T) {
	l := newLake(t)
	l.insert("in", 1)
	l.wantLoaded("in", "out", "1")
	l.python(jobsInPython + `
append("out", 10)
Table("out").optimize.compact()
Table("out").alter.set_table_properties({"delta.setTransactionRetentionDuration": "interval 0 seconds"})
vacuum("out")
forget("out")`)
	Is(t, len(l.files("out/_delta_log", "*0000.json")), 0)
	l.maintain("out", dalang.Maintenance{KeepVersions: time.Nanosecond, KeepOrphans: time.Nanosecond})
	l.insert("in", 2)
	l.wantLoaded("in", "out", "1; 2; 10")
	Is(t, len(l.files("out/_dalang", "*position*")), 1)

	Must(t, l.ResetPosition(t.Context(), l.table("out"), "load"))
	Is(t, len(l.files("out/_dalang", "*")), 0)
	l.python(`forget("out")`)
	l.wantLoaded("in", "out", "1; 1; 2; 2; 10")

	// A copy of the table without the job's folder has lost the position with the log.
	l.python(`forget("out")`)
	Must(t, os.Remove(l.files("out/_dalang", "*position*")[0]))
	Is(t, errors.Is(l.load("in", "out"), format.ErrPositionLost), true)

	Must(t, l.exec("DROP TABLE '@out'"))
	Equal(t, l.files("out", "*"), nil)
	l.wantLoaded("in", "out", "1; 2")
}

func TestRestoringATarget(t *testing.T) {
	l := newLake(t)
	l.insert("out", 0)
	for n, want := range []string{"0; 1", "0; 1; 2", "0; 1; 2; 3"} {
		l.insert("in", n+1)
		l.wantLoaded("in", "out", want)
	}
	for _, script := range []string{
		`Table("out").restore(2)`,
		`Table("out").restore(1); append("out", 0); Table("out").restore(4)`,
		`Table("out").restore(0)`,
	} {
		l.python(jobsInPython + script)
		l.wantLoaded("in", "out", "0; 1; 2; 3")
	}

	// That also undoes a reset, so the rows do not come twice.
	l.python(`before = Table("out").version()`)
	Must(t, errors.Join(l.ResetPosition(t.Context(), l.table("out"), "load"), l.exec("DELETE FROM '@out'")))
	l.python(`Table("out").restore(before)`)
	WantError(t, l.load("in", "out"), "whose state is gone")
	Must(t, errors.Join(l.ResetPosition(t.Context(), l.table("out"), "load"), l.exec("DELETE FROM '@out' WHERE n > 0")))
	l.wantLoaded("in", "out", "0; 1; 2; 3")

	l.insert("in", 4)
	l.python(`then = dt.datetime.now(dt.UTC); import time; time.sleep(0.02)`)
	l.wantLoaded("in", "out", "0; 1; 2; 3; 4")
	l.python(`Table("out").restore(then)`)
	WantError(t, l.load("in", "out"), "restored the table to a time", "reset job load")
	Must(t, errors.Join(l.ResetPosition(t.Context(), l.table("out"), "load"), l.exec("DELETE FROM '@out'")))
	l.wantLoaded("in", "out", "1; 2; 3; 4")
}

var withSpark = flag.Bool("spark-jobs", false, "also run named jobs beside Spark's writes and upkeep")

func TestNamedJobsBesideSpark(t *testing.T) {
	if !*withSpark {
		t.Skip("make soak runs it")
	}
	l := newLake(t)
	l.spark("in", "CREATE TABLE @ (n bigint) USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name')",
		"INSERT INTO @ VALUES (1), (8), (9)", "DELETE FROM @ WHERE n = 9")
	l.wantLoaded("in", "out", "1; 8")
	l.spark("in", "INSERT INTO @ VALUES (2)", "OPTIMIZE @")
	l.wantLoaded("in", "out", "1; 2; 8")
	l.spark("out", "RESTORE TABLE @ TO VERSION AS OF 0")
	l.wantLoaded("in", "out", "1; 2; 8")

	// Spark's checkpoint is all that is left of the log.
	l.spark("out", "ALTER TABLE @ SET TBLPROPERTIES ('delta.checkpointInterval' = '1', 'delta.setTransactionRetentionDuration' = 'interval 1 millisecond')",
		"SET spark.databricks.delta.retentionDurationCheck.enabled = false", "VACUUM @ RETAIN 0 HOURS", "INSERT INTO @ VALUES (0)")
	for version := range l.commits("out") - 1 {
		Must(t, os.Remove(l.commitPath("out", version)))
	}
	l.insert("in", 3)
	l.wantLoaded("in", "out", "0; 1; 2; 3; 8")
}

func TestTheFirstFormOfAPosition(t *testing.T) {
	l := newLake(t)
	Must(t, os.CopyFS(l.Dir+"/out", os.DirFS("testdata/jobs-v1")))
	wantPosition := func() {
		positions, err := l.Positions(t.Context(), l.table("out"))
		Must(t, err)
		Is(t, fmt.Sprint(positions), "[load is at batch 2, no lag]")
		WantParts(t, positions[0].Sources[0].String(), `in: {"table":"`, `"version":1}`)
	}
	wantPosition()
	l.maintain("out", dalang.Maintenance{Only: []dalang.Chore{"metadata"}})
	Must(t, errors.Join(os.Remove(l.commitPath("out", 0)), os.Remove(l.commitPath("out", 1))))
	wantPosition()
}
