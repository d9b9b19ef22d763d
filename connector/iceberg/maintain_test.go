package iceberg_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/iceberg"
	"github.com/dalang/dalang/internal/system/storage"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// keepNothing is maintenance for a table that nobody else uses.
var keepNothing = dalang.Maintenance{KeepVersions: time.Nanosecond, KeepOrphans: time.Nanosecond}

// maintain returns the summary of each chore that had something to do.
func (l lake) maintain(table dalang.Location, m dalang.Maintenance, only ...dalang.Chore) string {
	l.t.Helper()
	// A commit may be a millisecond ahead of the clock, and a file's time behind it.
	time.Sleep(20 * time.Millisecond)
	m.Only = only
	done, err := l.Maintain(l.t.Context(), table, m)
	Must(l.t, err)
	var summaries []string
	for _, upkeep := range done {
		if upkeep.Summary != "" {
			summaries = append(summaries, fmt.Sprint(upkeep.Chore, ": ", upkeep.Summary))
		}
	}
	return strings.Join(summaries, "; ")
}

func TestMaintenanceKeepsTheRows(t *testing.T) {
	l := sparkLake(t)
	for _, version := range []string{"1", "2", "3"} {
		name, mode := "kept"+version, "merge-on-read"
		if version == "1" {
			mode = "copy-on-write"
		}
		table := iceberg.Table(iceberg.REST("http://"+running.Address), "db."+name)
		if version == "2" {
			table = l.table(name)
		}
		l.spark("CREATE TABLE db."+name+" (id bigint, kind string) USING iceberg TBLPROPERTIES ('format-version' = '"+version+"', 'write.delete.mode' = '"+mode+"')",
			"INSERT INTO db."+name+" VALUES (0, 'a'), (1, 'b'), (2, 'b')", "ALTER TABLE db."+name+" ADD PARTITION FIELD kind",
			"ALTER TABLE db."+name+" CREATE TAG first", "CALL lake.system.compute_table_stats('db."+name+"')")
		for i := range 3 {
			l.exec(fmt.Sprintf("INSERT INTO lake.db.%s VALUES (%d, 'a'), (1%[2]d, 'a'), (2%[2]d, NULL)", name, i+3))
		}
		l.spark("ALTER TABLE db."+name+" CREATE BRANCH side", "INSERT INTO db."+name+".branch_side VALUES (99, 'a')", "DELETE FROM db."+name+" WHERE id IN (1, 13)")
		all := "SELECT * FROM db." + name
		if version == "3" {
			all = "SELECT *, _row_id, _last_updated_sequence_number FROM db." + name
		}
		views := func() (rows []string) {
			for _, at := range []string{"", " VERSION AS OF 'first'", " VERSION AS OF 'side'"} {
				rows = append(rows, l.spark(all+at+" ORDER BY id")...)
			}
			return rows
		}
		want, files := views(), l.files(name, "*")

		WantParts(t, l.maintain(table, dalang.Maintenance{DryRun: true, KeepVersions: time.Nanosecond}), "compact: ", "metadata: ", "expire: ")
		Equal(t, l.files(name, "*"), files)
		// With the usual ages, nothing that is so new is removed.
		WantParts(t, l.maintain(table, dalang.Maintenance{}), "compact: ")
		for _, file := range files {
			_, err := os.Stat(file)
			Must(t, err)
		}
		WantParts(t, l.maintain(table, keepNothing), "expire: ")
		Equal(t, views(), want)
		l.agree("SELECT * FROM %s." + name + " WHERE kind = 'a' ORDER BY id")
		Equal(t, l.spark("SELECT (SELECT count(*) FROM db."+name+".snapshots) AS snapshots, (SELECT count(*) FROM db."+name+".delete_files) AS deletes"),
			[]string{`{"snapshots":3,"deletes":0}`})

		l.spark("ALTER TABLE db."+name+" DROP TAG first", "ALTER TABLE db."+name+" DROP BRANCH side")
		l.maintain(table, keepNothing)
		l.maintain(table, keepNothing)
		Is(t, l.maintain(table, keepNothing), "")
		Equal(t, l.spark("SELECT count(*) AS n FROM db."+name+".files"), []string{fmt.Sprintf(`{"n":%d}`, len(l.files(name, "*.parquet")))})
		Equal(t, []int{len(l.files(name, "*.parquet")), len(l.files(name, "snap-*")), len(l.files(name, "*.stats"))}, []int{3, 1, 0})
		l.spark("INSERT INTO db." + name + " VALUES (7, 'c')")
		l.agree("SELECT id FROM %s." + name + " ORDER BY id")
	}
}

func TestCompactionMakesFilesOfTheWantedSize(t *testing.T) {
	l := pythonLake(t)
	for part := range 12 {
		Must(t, l.write("t", dalang.Append, fmt.Sprintf("SELECT id, md5(id::text) AS noise FROM generate_series(%d, %d) s(id)", part*1000, part*1000+999)))
	}
	small := lakeAt(t, l.database, l.warehouse, dalang.Config{"dalang.memory": "4MiB"})
	sized := keepNothing
	sized.FileBytes = 200_000
	WantParts(t, small.maintain(l.table("t"), sized), "compact: 12 files", "into 3")
	Is(t, l.maintain(l.table("t"), sized, "compact", "metadata"), "")
	Equal(t, l.python(`
table = catalog.load_table("db.t")
rows = table.scan().to_arrow()["id"].to_pylist()
print(sorted(rows) == list(range(12000)), table.current_snapshot().summary.operation.value, len(list(table.scan("id = 5").plan_files())))`),
		[]string{"True replace 1"})
}

// age makes a table's snapshots older by some days each, in its current metadata file.
func (l lake) age(name string, days string) {
	l.python(`
import json, time
path = catalog.load_table("db.` + name + `").metadata_location[7:]
m = json.load(open(path))
for s, entry, days in zip(m["snapshots"], m["snapshot-log"], [` + days + `], strict=True):
    s["timestamp-ms"] = entry["timestamp-ms"] = int((time.time() - days * 86400) * 1000)
json.dump(m, open(path, "w"))`)
}

func TestExpiryKeepsWhatWasCurrentWithinItsPeriod(t *testing.T) {
	l := pythonLake(t)
	for n := range 5 {
		Must(t, l.write("t", dalang.Overwrite, fmt.Sprint("SELECT ", n, " AS n")))
	}
	l.python(`
table = catalog.load_table("db.t")
first, second = [s.snapshot_id for s in table.snapshots()[:2]]
table.manage_snapshots().create_tag(first, "brief", max_ref_age_ms=86400_000).create_tag(second, "lasting").commit()`)
	l.age("t", "50, 40, 30, 20, 1")
	Is(t, l.maintain(l.table("t"), dalang.Maintenance{}, "expire"), "expire: 2 snapshots and 7 files, and the branches or tags brief")
	l.want("SELECT n FROM iceberg('lake.db.t', ref => 'lasting')", `{"n":1}`)
	WantText(t, l.Read[dalang.Record](l.table("t", iceberg.AsOf(time.Now().AddDate(0, 0, -6)))), `{"n":3}`)
	WantError(t, ErrorOf(t, l.Read[dalang.Record](l.table("t", iceberg.AsOf(time.Now().AddDate(0, 0, -25))))), "no snapshot as old")

	l.python(`
with catalog.load_table("db.t").transaction() as change:
    change.set_properties({"gc.enabled": "false"})`)
	files := l.files("t", "*")
	WantParts(t, l.maintain(l.table("t"), keepNothing), "gc.enabled")
	Equal(t, l.files("t", "*"), files)
}

func TestOnlyOrphansAreRemoved(t *testing.T) {
	l := pythonLake(t)
	dir := strings.TrimPrefix(l.warehouse, "file://")
	l.exec("CREATE TABLE lake.db.t AS SELECT 1::bigint AS n")
	Must(t, os.Symlink(dir+"/db", dir+"/link"))
	l.python(`
import os
catalog.create_namespace_if_not_exists("db")
catalog.rename_table("db.t", "db.renamed")
table, root = catalog.create_table("db.t", pa.schema([("n", pa.int64())]), location=sys.argv[2] + "/db/t"), sys.argv[2][7:]
spellings = [root + "/link/t/data/linked.parquet", "file:" + root + "/db/t/data/short.parquet", root + "/outside.parquet"]
for path in spellings:
    pq.write_table(pa.table({"n": [2]}), path.removeprefix("file:"))
table.add_files(spellings)`)
	l.exec("CREATE TABLE lake.db.t.within AS SELECT 3 AS n")
	orphans := []string{dir + "/db/t/data/dead/00000-A.parquet", dir + "/db/t/metadata/00009-half.metadata.json"}
	for _, path := range orphans {
		Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(`{"format-ver`), 0o666)))
	}
	month := time.Now().AddDate(0, -1, 0)
	for _, path := range l.files("t", "*") {
		Must(t, os.Chtimes(path, month, month))
	}
	// A writer is at work meanwhile.
	var done []dalang.Upkeep
	var failure error
	other := lakeAt(t, l.database, l.warehouse, dalang.Config{})
	once := sync.OnceFunc(func() {
		done, failure = other.Maintain(t.Context(), l.table("t"), dalang.Maintenance{Only: []dalang.Chore{"orphans"}})
	})
	Must(t, storage.WithFaults(dir, func(op, path string) error {
		if op == "create" && strings.Contains(path, "/snap-") {
			once()
		}
		return nil
	}, func() error { return l.write("t", dalang.Append, "SELECT 2 AS n") }))
	Must(t, failure)
	Equal(t, done[0].Removed, orphans)
	const all = "SELECT n, count(*) FROM (SELECT n FROM lake.db.t UNION ALL SELECT n FROM lake.db.renamed UNION ALL SELECT n FROM lake.db.t.within) t GROUP BY n ORDER BY n"
	l.wantList(all, "1 1; 2 4; 3 1")

	// Once they are compacted, the imported files go too, but not one that is outside the table's folder.
	l.maintain(l.table("t"), dalang.Maintenance{})
	l.maintain(l.table("t"), keepNothing)
	l.wantList(all, "1 1; 2 4; 3 1")
	Is(t, len(l.files("t", "*.parquet")), 3)
	_, err := os.Stat(dir + "/outside.parquet")
	Must(t, err)

	// What a missing manifest names is not known.
	for _, path := range l.files("t", "*-m0.avro") {
		Must(t, os.Remove(path))
	}
	_, err = l.Maintain(t.Context(), l.table("t"), dalang.Maintenance{Only: []dalang.Chore{"orphans"}, KeepOrphans: time.Nanosecond})
	WantError(t, err, "-m0.avro")
	Is(t, len(l.files("t", "*.parquet")), 3)
}

func TestRepairingTheFirstReleasesBounds(t *testing.T) {
	l, dir := pythonLake(t), t.TempDir()
	Must(t, os.CopyFS(dir+"/testdata", os.DirFS("testdata")))
	t.Chdir(dir)
	const find = `
table = catalog.load_table("db.long")
print(table.scan("s = 'm'").to_arrow()["id"].to_pylist(), table.scan("d < -100").to_arrow().num_rows, len(table.snapshots()))`
	Equal(t, l.python(`
import glob
catalog.create_namespace("db")
catalog.register_table("db.long", glob.glob("`+dir+`/testdata/v0/db/long/metadata/*.json")[0])`+find), []string{"[] 0 1"})
	// An empty text is a true lower bound.
	l.exec("INSERT INTO lake.db.long (id, s) VALUES (4, ''), (5, 'b')")
	Is(t, l.maintain(l.table("long"), dalang.Maintenance{DryRun: true}, "repair"), "repair: the bounds of 1 file")
	Is(t, l.maintain(l.table("long"), dalang.Maintenance{}, "repair"), "repair: the bounds of 1 file")
	Is(t, l.maintain(l.table("long"), dalang.Maintenance{}, "repair"), "")
	Equal(t, l.python(find), []string{"[2] 0 3"})
	l.wantList("SELECT count(*) FROM lake.db.long", "5")
}

func TestExpiryAfterAFastForward(t *testing.T) {
	l := pythonLake(t)
	for n := range 3 {
		Must(t, l.write("t", dalang.Overwrite, fmt.Sprint("SELECT ", n, " AS n")))
	}
	l.age("t", "50, 40, 30")
	// The last snapshot was made on a branch, and main has moved to it just now.
	l.python(`
import json, time
path = catalog.load_table("db.t").metadata_location[7:]
m = json.load(open(path))
m["snapshot-log"][-1]["timestamp-ms"] = int(time.time() * 1000)
json.dump(m, open(path, "w"))`)
	WantParts(t, l.maintain(l.table("t"), dalang.Maintenance{}, "expire"), "expire: 1 snapshot ")
	WantText(t, l.Read[dalang.Record](l.table("t", iceberg.AsOf(time.Now().Add(-time.Hour)))), `{"n":1}`)
}

func TestARegisteredCopyHasNoOrphans(t *testing.T) {
	l := pythonLake(t)
	l.exec("CREATE TABLE lake.db.t AS SELECT 1 AS n")
	l.python(`
with catalog.load_table("db.t").transaction() as change:
    change.set_properties({"write.metadata.previous-versions-max": "1"})
catalog.register_table("db.copy", catalog.load_table("db.t").metadata_location)`)
	l.exec("INSERT INTO lake.db.copy VALUES (2); INSERT INTO lake.db.t VALUES (3)")
	// Only the first metadata file goes, which has left the log.
	WantParts(t, l.maintain(l.table("t"), keepNothing, "orphans"), "orphans: 1 file ")
	l.wantList("SELECT n FROM lake.db.copy ORDER BY n", "1; 2")
}

func TestExpirySparesARegisteredCopy(t *testing.T) {
	l := pythonLake(t)
	l.exec("CREATE TABLE lake.db.t AS SELECT 1 AS n")
	l.python(`catalog.register_table("db.copy", catalog.load_table("db.t").metadata_location)`)
	l.exec("INSERT INTO lake.db.copy VALUES (2)")
	Must(t, l.write("t", dalang.Overwrite, "SELECT 3 AS n"))
	WantParts(t, l.maintain(l.table("t"), keepNothing), "expire: 1 snapshot ")
	l.wantList("SELECT n FROM lake.db.copy ORDER BY n", "1; 2")
	l.wantList("SELECT n FROM lake.db.t", "3")
}

// wantCopiesSpared takes a session that knows a catalog as c, and a way to run pyiceberg with it.
func wantCopiesSpared(l lake, catalog iceberg.Catalog, script func(string) []string) {
	l.exec("CREATE TABLE c.copies.t AS SELECT 1 AS n")
	register := func(name string) {
		script(`
with catalog.load_table("copies.t").transaction() as change:
    change.set_properties({"write.metadata.previous-versions-max": "1"})
catalog.register_table("copies.` + name + `", catalog.load_table("copies.t").metadata_location)`)
	}
	register("idle")
	table := iceberg.Table(catalog, "copies.t")
	overwrite := func(n int) {
		Must(l.t, l.SQL(fmt.Sprint("SELECT ", n, " AS n")).Write(l.t.Context(), table, dalang.Overwrite))
	}
	overwrite(2)
	register("early")
	l.exec("INSERT INTO c.copies.early VALUES (3)")
	overwrite(4)
	overwrite(5)
	WantParts(l.t, l.maintain(table, keepNothing), "expire: 3 snapshots ")
	l.maintain(table, keepNothing)
	l.wantList("SELECT n FROM c.copies.idle UNION ALL SELECT n FROM c.copies.early UNION ALL SELECT n FROM c.copies.t ORDER BY n", "1; 2; 3; 5")

	l.exec("DROP TABLE c.copies.idle; DROP TABLE c.copies.early")
	WantParts(l.t, l.maintain(table, keepNothing), "orphans: ")
	l.exec("DROP TABLE c.copies.t")
}

func TestCopiesThatAreIdleOrOld(t *testing.T) {
	l := sparkLake(t)
	wantOneFile := func() {
		files, _ := filepath.Glob(strings.TrimPrefix(l.warehouse, "file://") + "/copies/t/data/*/*.parquet")
		Is(t, len(files), 1)
	}
	l.Harness = NewHarness(t, dalang.Config{"dalang.iceberg.c.uri": "http://" + running.Address})
	wantCopiesSpared(l, iceberg.REST("http://"+running.Address), l.python)
	wantOneFile()

	l = pythonLake(t)
	l.Harness = NewHarness(t, l.knownAsC(dalang.Config{}))
	wantCopiesSpared(l, l.catalog, l.python)
	wantOneFile()
}

func TestCopiesElsewhere(t *testing.T) {
	l := pythonLake(t)
	l.exec("CREATE TABLE lake.db.t AS SELECT 1 AS n")
	other := lakeAt(t, t.TempDir()+"/other.db", l.warehouse, dalang.Config{})
	register := func(in lake, name string) {
		file := l.python(`print(catalog.load_table("db.t").metadata_location)`)[0]
		in.python(`catalog.create_namespace_if_not_exists("db"); catalog.register_table("db.` + name + `", "` + file + `")`)
	}
	register(l, "moved")
	l.python(`
with catalog.load_table("db.moved").transaction() as change:
    change.set_properties({"write.metadata.path": sys.argv[2] + "/moved"})
catalog.create_table("db.broken", pa.schema([("n", pa.int64())]))`)
	Must(t, os.WriteFile(l.files("broken", "*.json")[0], []byte(`{"format-ver`), 0o666))
	Must(t, l.write("t", dalang.Overwrite, "SELECT 2 AS n"))
	l.maintain(l.table("t"), keepNothing)
	l.wantList("SELECT n FROM lake.db.moved", "1")

	register(other, "t")
	other.exec("INSERT INTO lake.db.t VALUES (3)")
	Must(t, l.write("t", dalang.Overwrite, "SELECT 4 AS n"))
	l.maintain(l.table("t"), keepNothing)
	other.wantList("SELECT n FROM lake.db.t ORDER BY n", "2; 3")
}

func TestChoresGoOnAfterOneFails(t *testing.T) {
	l := newLake(t)
	l.exec("CREATE TABLE lake.db.t AS SELECT 1 AS n; INSERT INTO lake.db.t VALUES (2)")
	Must(t, os.WriteFile(l.files("t", "*.parquet")[0], []byte("damaged"), 0o666))
	done, err := l.Maintain(t.Context(), l.table("t"), dalang.Maintenance{})
	WantError(t, err, "compact: ")
	Is(t, len(done), 4)
	_, err = l.Maintain(t.Context(), l.table("none"), dalang.Maintenance{})
	Is(t, strings.Count(err.Error(), "no such table"), 1)
}
