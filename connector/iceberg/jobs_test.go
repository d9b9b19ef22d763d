package iceberg_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/iceberg"
	"github.com/dalang/dalang/internal/exec/format"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/teststore"
)

// load runs the job "load" once, from one table of a catalog to another.
func (l lake) load(catalog iceberg.Catalog, from, to string) error {
	rows := l.Read[dalang.Record](iceberg.Table(catalog, "db."+from))
	return rows.Write(l.t.Context(), iceberg.Table(catalog, "db."+to), dalang.Append, dalang.Incremental("load"))
}

// wantLoaded runs that job, and checks the column n of its target.
func (l lake) wantLoaded(from, to, want string) {
	l.t.Helper()
	Must(l.t, l.load(l.catalog, from, to))
	l.wantList("SELECT n FROM lake.db."+to+" ORDER BY n", want)
}

func (l lake) wantStuck(from, to string, parts ...string) {
	l.t.Helper()
	err := l.load(l.catalog, from, to)
	WantError(l.t, err, append(parts, "db."+from, "reset the job")...)
	Is(l.t, errors.Is(err, format.ErrCannotFollow), true)
}

// jobsInPython has what scripts use besides the catalog.
const jobsInPython = `
def table(name): return catalog.load_table("db." + name)
def rows(*n): return pa.table({"n": pa.array(n, pa.int64())})
def roll_back(name, steps): table(name).manage_snapshots().rollback_to_snapshot(table(name).snapshots()[-1 - steps].snapshot_id).commit()
def expire(name): table(name).maintenance.expire_snapshots().by_ids([s.snapshot_id for s in table(name).snapshots()[:-1]]).commit()
`

// testNamedJob takes a session that knows a catalog as c.
func testNamedJob(l lake, catalog iceberg.Catalog) {
	t, target := l.t, iceberg.Table(catalog, "db.loaded")
	l.exec("CREATE TABLE c.db.arriving AS SELECT 1 AS n")
	Must(t, l.load(catalog, "arriving", "loaded"))
	l.exec("INSERT INTO c.db.arriving VALUES (2); INSERT INTO c.db.loaded VALUES (0)")
	l.maintain(target, keepNothing)
	Must(t, errors.Join(l.load(catalog, "arriving", "loaded"), l.load(catalog, "arriving", "loaded")))
	l.wantList("SELECT n FROM c.db.loaded ORDER BY n", "0; 1; 2")

	positions, err := l.Positions(t.Context(), target)
	Must(t, errors.Join(err, l.ResetPosition(t.Context(), target, "load"), l.load(catalog, "arriving", "loaded")))
	Is(t, fmt.Sprint(positions), "[load is at batch 2, no lag]")
	l.wantList("SELECT n FROM c.db.loaded ORDER BY n", "0; 1; 1; 2; 2")
	l.exec("DROP TABLE c.db.arriving; DROP TABLE c.db.loaded")
}

func TestFollowingWhatPyicebergWrites(t *testing.T) {
	l := pythonLake(t)
	l.python(jobsInPython + `
catalog.create_namespace("db")
catalog.create_table("db.in", pa.schema([("n", pa.int32())]))`)
	Must(t, l.load(l.catalog, "in", "out"))
	l.python(jobsInPython + `
table("in").append(pa.table({"n": pa.array([1, 9], pa.int32())}))
table("in").delete("n = 9")
with table("in").update_schema() as change: change.union_by_name(rows().schema)`)
	l.wantLoaded("in", "out", "1")
	commits := l.versions("out")
	l.wantLoaded("in", "out", "1")
	Is(t, l.versions("out"), commits)

	// The second append merges manifests, and the upsert only inserts.
	l.python(jobsInPython + `
table("in").append(rows(2))
with table("in").transaction() as change:
    change.set_properties({"commit.manifest-merge.enabled": "true", "commit.manifest.min-count-to-merge": "2"})
table("in").append(rows(3))
table("in").upsert(rows(4), join_cols=["n"])`)
	l.exec("MERGE INTO lake.db.in t USING (SELECT 5 AS n) s ON t.n = s.n WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *")
	WantParts(t, l.maintain(l.table("in"), dalang.Maintenance{}), "compact: 5 files")
	l.wantLoaded("in", "out", "1; 2; 3; 4; 5")

	// The job's own snapshot may expire, though pyiceberg then clears the parent of the next.
	l.python(jobsInPython + `
table("in").append(rows(6))
expire("in")`)
	l.wantLoaded("in", "out", "1; 2; 3; 4; 5; 6")

	l.python(jobsInPython + `
with table("in").update_schema(allow_incompatible_changes=True) as change: change.union_by_name(pa.schema([("s", pa.string())]))
table("in").append(pa.table({"n": [7], "s": ["new"]}))
with table("in").update_schema() as change: change.rename_column("s", "note")`)
	Must(t, l.SQL("SELECT * FROM lake.db.in").Write(t.Context(), l.table("out"), dalang.Append, dalang.Incremental("load"), dalang.NewColumns()))
	l.wantList("SELECT n, note FROM lake.db.out WHERE n > 5 ORDER BY n", "6 -; 7 new")
	Equal(t, l.python(jobsInPython+`print(table("out").scan().to_arrow().num_rows)`), []string{"7"})
}

func TestWhatCannotBeFollowed(t *testing.T) {
	l := pythonLake(t)
	names := []string{"deleted", "updated", "overwritten", "rolled", "diverged", "remade", "expired"}
	for _, name := range names {
		l.exec(strings.ReplaceAll("CREATE TABLE {t} AS SELECT 1::bigint AS n; INSERT INTO {t} VALUES (2)", "{t}", "lake.db."+name))
		l.wantLoaded(name, name+"_out", "1; 2")
	}
	l.exec("UPDATE lake.db.updated SET n = 3; DROP TABLE lake.db.remade; CREATE TABLE lake.db.remade AS SELECT 3 AS n")
	ids := l.python(jobsInPython + `
table("deleted").delete("n = 1")
table("overwritten").overwrite(rows(3))
roll_back("rolled", 1)
roll_back("diverged", 1)
table("diverged").append(rows(3))
table("expired").append(rows(3))
table("expired").append(rows(4))
print(table("deleted").current_snapshot().snapshot_id, table("expired").snapshots()[2].snapshot_id, sep="\n")
expire("expired")`)
	for i, want := range []string{
		"snapshot " + ids[0] + " (delete) has deleted", "(overwrite) has deleted or changed", "has deleted", "rolled back", "rolled back",
		"made anew", "snapshot " + ids[1] + " has expired",
	} {
		l.wantStuck(names[i], names[i]+"_out", want)
		l.wantList("SELECT count(*) FROM lake.db."+names[i]+"_out", "2")
	}

	// A fixed snapshot is a table to look things up in.
	lookup := "SELECT a.n FROM lake.db.rolled a JOIN iceberg('lake.db.deleted', snapshot => " + ids[0] + ") b ON a.n + 1 = b.n"
	Must(t, l.SQL(lookup).Write(t.Context(), l.table("joined"), dalang.Append, dalang.Incremental("join")))
	l.wantList("SELECT n FROM lake.db.joined", "1")
}

func TestAPositionOutlastsOthers(t *testing.T) {
	l := pythonLake(t)
	insert := func(n int) { Must(t, l.write("in", dalang.Append, fmt.Sprint("SELECT ", n, "::bigint AS n"))) }
	insert(1)
	l.wantLoaded("in", "out", "1")
	l.python(jobsInPython + `
table("out").append(rows(10))
expire("out")`)
	insert(2)
	l.wantLoaded("in", "out", "1; 2; 10")

	// The rows of a batch that is rolled back come again, also when expiry has hidden the rollback.
	insert(3)
	l.wantLoaded("in", "out", "1; 2; 3; 10")
	l.python(jobsInPython + `roll_back("out", 1)`)
	l.wantLoaded("in", "out", "1; 2; 3; 10")
	l.python(jobsInPython + `
roll_back("out", 2)
table("out").append(rows(11))
table("out").append(rows(12))
expire("out")`)
	l.wantLoaded("in", "out", "1; 2; 3; 10; 11; 12")

	// Without any history, the table's property is left.
	l.python(jobsInPython + `
with table("out").transaction() as change: change.set_properties({"write.metadata.previous-versions-max": "1"})
table("out").delete("n >= 10")`)
	l.maintain(l.table("out"), keepNothing)
	l.exec("INSERT INTO lake.db.out VALUES (0)")
	l.maintain(l.table("out"), keepNothing)
	insert(4)
	l.wantLoaded("in", "out", "0; 1; 2; 3; 4")

	// That cannot tell where the job was before.
	l.python(jobsInPython + `roll_back("out", 1)`)
	err := l.load(l.catalog, "in", "out")
	WantError(t, err, "rolled back", "reset job load")
	Is(t, errors.Is(err, format.ErrPositionLost), true)
	Must(t, l.ResetPosition(t.Context(), l.table("out"), "load"))
	l.exec("DELETE FROM lake.db.out")
	l.wantLoaded("in", "out", "1; 2; 3; 4")

	// A rollback to before its first batch leaves the job none.
	l.exec("CREATE TABLE lake.db.older AS SELECT 0::bigint AS n")
	l.wantLoaded("in", "older", "0; 1; 2; 3; 4")
	l.python(jobsInPython + `roll_back("older", 1)`)
	l.wantLoaded("in", "older", "0; 1; 2; 3; 4")

	// A rollback also undoes a reset, so the rows do not come twice.
	Must(t, l.ResetPosition(t.Context(), l.table("older"), "load"))
	l.exec("DELETE FROM lake.db.older")
	l.python(jobsInPython + `roll_back("older", 2)`)
	WantError(t, l.load(l.catalog, "in", "older"), "whose state is gone")
}

var withSpark = flag.Bool("spark-jobs", false, "also run named jobs beside Spark's writes and upkeep")

func TestNamedJobsBesideSpark(t *testing.T) {
	if !*withSpark {
		t.Skip("make soak runs it")
	}
	l := sparkLake(t)
	rest := iceberg.REST("http://" + running.Address)
	for _, version := range []string{"1", "3"} {
		in, out := "fed"+version, "led"+version
		spark := func(script string) []string {
			return l.spark(strings.Split(strings.NewReplacer("{in}", "db."+in, "{out}", "db."+out).Replace(script), ";")...)
		}
		properties := " USING iceberg TBLPROPERTIES ('format-version' = '" + version + "'"
		deletes := map[string]string{"1": "copy-on-write", "3": "merge-on-read"}[version]
		spark("CREATE TABLE {in} (n bigint)" + properties + ", 'write.delete.mode' = '" + deletes + "');" +
			"CREATE TABLE {out} (n bigint)" + properties + ", 'commit.manifest.min-count-to-merge' = '2');" +
			"INSERT INTO {in} SELECT /*+ COALESCE(1) */ * FROM VALUES (1), (8), (9); DELETE FROM {in} WHERE n = 9")
		Must(t, l.load(rest, in, out))
		spark("INSERT INTO {in} VALUES (2); MERGE INTO {in} t USING (SELECT 3 AS n) s ON t.n = s.n WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *;" +
			"CALL lake.system.rewrite_data_files(table => '{in}', options => map('rewrite-all', 'true')); INSERT INTO {in} VALUES (4);" +
			"INSERT INTO {out} VALUES (0); CALL lake.system.expire_snapshots('{out}', TIMESTAMP '2999-01-01')")
		Must(t, l.load(rest, in, out))
		WriteFile(t, strings.TrimPrefix(l.warehouse, "file://")+"/db/"+out+"/stray", "")
		for _, path := range l.files(out, "*") {
			Must(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, -1, 0)))
		}
		spark("INSERT INTO {in} VALUES (5); CALL lake.system.remove_orphan_files('{out}')")
		Equal(t, l.files(out, "stray"), nil)
		l.wantLoaded(in, out, "0; 1; 2; 3; 4; 5; 8")
		l.agree("SELECT n FROM %s." + out + " ORDER BY n")
		spark("DELETE FROM {in} WHERE n = 8")
		l.wantStuck(in, out, "has deleted")
	}
}

func TestANamedJobThroughREST(t *testing.T) {
	l := sparkLake(t)
	l.Harness = NewHarness(t, dalang.Config{"dalang.iceberg.c.uri": "http://" + running.Address})
	testNamedJob(l, iceberg.REST("http://"+running.Address))
}

func TestAJobBoundsItsTargetsMetadata(t *testing.T) {
	l := pythonLake(t)
	l.exec("CREATE TABLE lake.db.out AS SELECT 0 AS n")
	// It gets 1,200 ancestors, an hour apart.
	l.python(jobsInPython + `
import json
with table("out").transaction() as change:
    change.set_properties({"commit.manifest.min-count-to-merge": "4", "write.metadata.previous-versions-max": "2", "write.metadata.delete-after-commit.enabled": "true"})
path = table("out").metadata_location[7:]
m = json.load(open(path))
last = m["snapshots"][0]
m["snapshots"] += [last | {"snapshot-id": n, "parent-snapshot-id": n + 1, "timestamp-ms": last["timestamp-ms"] - n * 3600_000} for n in range(1, 1201)]
last["parent-snapshot-id"] = 1
json.dump(m, open(path, "w"))`)
	for n := range 7 {
		Must(t, l.write("in", dalang.Append, fmt.Sprint("SELECT ", n+1, " AS n")))
		Must(t, l.load(l.catalog, "in", "out"))
	}
	Is(t, l.versions("out"), 3)
	Equal(t, l.python(jobsInPython+`
out = table("out")
print(len(out.snapshots()), len(out.current_snapshot().manifests(out.io)), sorted(out.scan().to_arrow()["n"].to_pylist()))`),
		[]string{fmt.Sprint(7*24+1+7, " 2 [0, 1, 2, 3, 4, 5, 6, 7]")})
	// Merged manifests show no row twice to a job that follows the target.
	l.wantLoaded("out", "further", "0; 1; 2; 3; 4; 5; 6; 7")
	for n := range 3 {
		Must(t, errors.Join(l.write("in", dalang.Append, fmt.Sprint("SELECT ", n+8, " AS n")), l.load(l.catalog, "in", "out")))
	}
	l.wantLoaded("out", "further", "0; 1; 2; 3; 4; 5; 6; 7; 8; 9; 10")
}

// The answer to a commit is lost, and the catalog is then away for more tries than any other failure gets.
func TestAFollowerOutlastsItsCatalog(t *testing.T) {
	l := sparkLake(t)
	l.exec("CREATE TABLE lake.db.steady AS SELECT 1 AS n")
	var refusals, briefs, others atomic.Int64
	var losesCommit atomic.Bool
	proxy := teststore.NewProxy(running.Address, func(r *http.Request) teststore.Fault {
		switch {
		case refusals.Load() > 0:
			refusals.Add(-1)
			return teststore.Unavailable
		case r.Method == http.MethodPost && losesCommit.Swap(false):
			refusals.Store(5)
			return teststore.Lose
		case r.URL.Query().Get("snapshots") == "refs":
			briefs.Add(1)
		default:
			others.Add(1)
		}
		return teststore.Pass
	})
	defer proxy.Close()
	h, catalog := NewHarness(t, dalang.Config{"dalang.store.attempts": "1", "dalang.store.patience": "1ns"}), iceberg.REST("http://"+proxy.Address)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		rows := h.Read[dalang.Record](iceberg.Table(catalog, "db.steady"))
		ended <- rows.Write(ctx, iceberg.Table(catalog, "db.outlasting"), dalang.Append, dalang.Follow("load"), dalang.Every(time.Millisecond))
	}()
	// An idle follower asks for nothing but the brief form of its source.
	untilIdle := func() {
		for seen, since := others.Load(), briefs.Load(); briefs.Load() < since+4; time.Sleep(time.Millisecond) {
			if now := others.Load(); now != seen {
				seen, since = now, briefs.Load()
			}
			if len(ended) > 0 {
				t.Fatal(<-ended)
			}
		}
	}
	untilIdle()
	losesCommit.Store(true)
	l.exec("INSERT INTO lake.db.steady VALUES (2)")
	untilIdle()
	stop()
	Must(t, <-ended)
	Is(t, losesCommit.Load(), false)
	l.wantList("SELECT n FROM lake.db.outlasting ORDER BY n", "1; 2")
}

func TestTheFirstFormOfAPosition(t *testing.T) {
	l := pythonLake(t)
	file, err := filepath.Abs("testdata/jobs-v1.metadata.json")
	Must(t, err)
	text, err := os.ReadFile(file)
	Must(t, err)
	// The second has only later snapshots, of other writers.
	later := strings.NewReplacer(`"1","dalang.job.load"`, `"1","other"`, `sequence-number":`, `sequence-number":1`)
	expired := TempFile(t, "expired.metadata.json", later.Replace(string(text)))
	l.python(`
catalog.create_namespace("db")
catalog.register_table("db.whole", "` + file + `")`)
	l.python(`
import sqlite3
with sqlite3.connect(sys.argv[1]) as db:
    db.execute("INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) VALUES ('lake', 'db', 'expired', '` + expired + `')")`)
	for _, name := range []string{"whole", "expired"} {
		positions, err := l.Positions(t.Context(), l.table(name))
		Must(t, err)
		Is(t, fmt.Sprint(positions), "[load is at batch 2, no lag]")
		WantParts(t, positions[0].Sources[0].String(), `db.in: {"table":"`, `"snapshot":"`)
	}
}
