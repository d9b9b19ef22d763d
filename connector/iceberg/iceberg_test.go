package iceberg_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/iceberg"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/duckdb"
	"github.com/dalang/dalang/platform/local"
)

func TestModes(t *testing.T) {
	l := newLake(t)
	Must(t, l.write("t", dalang.Create, "SELECT 1 AS id, 'a' AS v"))
	if err := l.write("t", dalang.Create, "SELECT 1 AS id"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Create gave %v", err)
	}
	Must(t, l.write("t", dalang.Append, "SELECT 'b' AS v, 2.0 AS \"ID\""))
	Must(t, l.write("t", dalang.Append, "SELECT 3 AS id"))
	l.want("SELECT * FROM lake.db.t", `{"id":1,"v":"a"}`, `{"id":2,"v":"b"}`, `{"id":3,"v":null}`)
	Must(t, l.write("t", dalang.Overwrite, "SELECT id * 2 AS id FROM lake.db.t"))
	l.want("SELECT sum(id) AS n FROM lake.db.t", `{"n":12}`)
	Must(t, l.write("t", dalang.Overwrite, "SELECT 1 AS id WHERE false"))
	l.want("SELECT count(*) FROM lake.db.t", `{"count":0}`)
	Is(t, len(l.files("t", "*.metadata.json")), 5)
	Is(t, len(l.files("t", "*.parquet")), 4)
}

func TestAJoinsKeysRuleOutFiles(t *testing.T) {
	l := newLake(t)
	rows := l.FromSlice(Range(4000)).Map(func(i int) struct{ ID, Part int } { return struct{ ID, Part int }{i, i % 4} })
	Must(t, rows.Write(t.Context(), l.table("t", iceberg.PartitionBy("Part")), dalang.Create))
	l.want("SELECT count(*), min(id) FROM lake.db.t JOIN (VALUES (2), (9)) v(part) USING (part)", `{"count":1000,"min":2}`)
	Is(t, l.Operator(t, "Read").Rows, 1000)
}

func TestTheTableNamesTheCompression(t *testing.T) {
	l := newLake(t)
	Must(t, l.write("t", dalang.Create, "SELECT 1 AS id"))
	l.python(`catalog.load_table("db.t").transaction().set_properties(
    {"write.parquet.compression-codec": "zstd"}).commit_transaction()`)
	Must(t, l.write("t", dalang.Append, "SELECT 2 AS id"))
	const script = `print(sorted(pq.read_metadata(path).row_group(0).column(0).compression for path in [%q, %q]))`
	files := l.files("t", "*.parquet")
	Equal(t, l.python(fmt.Sprintf(script, files[0], files[1])), []string{"['SNAPPY', 'ZSTD']"})
	l.want("SELECT sum(id) AS n FROM lake.db.t", `{"n":3}`)
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	l := newLake(t)
	Must(t, l.write("t", dalang.Create, "SELECT 1 AS id"))
	before := l.files("t", "*")
	for query, want := range map[string]string{
		"SELECT 1.5 AS id": `column "id": 1.5 does not fit`, "SELECT 1 AS id, 2 AS more": `"more"`, "SELECT DATE '2026-01-01' AS id": "is bigint in the table, but the rows have date",
		"SELECT 1 / (id - 1) AS id FROM lake.db.t": "division by zero",
	} {
		WantError(t, l.write("t", dalang.Overwrite, query), want)
	}
	WantError(t, l.write("t", dalang.Append, "SELECT 1 AS id", iceberg.PartitionBy("id")), "which a write does not change")
	WantError(t, l.Run(t.Context(), l.SQL("SELECT 2 AS id").To(l.table("t"), dalang.Append), l.SQL("SELECT 3 AS id").To(l.table("t"), dalang.Append)), "both write")
	WantError(t, l.Run(t.Context(), l.SQL("SELECT 2 AS id").To(l.table("t"), dalang.Append), l.SQL("SELECT 1 / (id - 1) AS id FROM lake.db.t").To(l.table("new"), dalang.Create)), "division by zero")
	Equal(t, l.files("t", "*"), before)
	if err := ErrorOf(t, l.SQL("SELECT * FROM lake.db.new")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a table that was never committed gave %v", err)
	}
}

func TestMistakes(t *testing.T) {
	l := newLake(t)
	WantError(t, ErrorOf(t, l.SQL("SELECT * FROM lake.db.t")), "no such table", "catalog.db")
	Must(t, l.write("t", dalang.Create, "SELECT 1 AS id"))
	for query, want := range map[string]string{
		"lake.t": "a table is named by its namespace", "iceberg('pond.db.t')": "dalang.iceberg.pond.uri", "iceberg('/tmp/db/t')": ".metadata.json",
		"iceberg('lake.db.t', snapshot => 7)": "no snapshot 7", "iceberg('lake.db.t', as_of => '2001-01-01')": "as old as 2001-01-01", "iceberg('lake.db.t', as_of => 'noon')": "must be a time",
		"iceberg('lake.db.t', ref => 'dev')": `it has ["main"]`, "iceberg('lake.db.t', ref => 'main', snapshot => 1)": "only one",
	} {
		WantError(t, ErrorOf(t, l.SQL("SELECT * FROM "+query)), want)
	}
	read := func(c iceberg.Catalog) error { return ErrorOf(t, l.Read[dalang.Record](iceberg.Table(c, "db.t"))) }
	WantError(t, read(iceberg.SQL("other", "sqlite:"+l.database)), `under the name "lake"`)
	WantError(t, read(iceberg.SQL("lake", "oracle://db")), "must start with mysql://, postgres:// or sqlite:")
	WantError(t, l.SQL("SELECT 1 AS id").Write(t.Context(), iceberg.Table(iceberg.SQL("other", "sqlite:"+l.database, iceberg.Warehouse(l.warehouse)), "db.t"), dalang.Append), `the catalog "lake" of the same database`)
	WantError(t, read(iceberg.Catalog{}), "must start with")
	WantError(t, l.SQL("SELECT 1").Write(t.Context(), iceberg.Table(iceberg.SQL("lake", "sqlite:"+l.database), "db.u"), dalang.Create), "warehouse")
	WantError(t, l.write("u", dalang.Create, "SELECT NULL AS nothing"), `"nothing"`, "cast")
	for term, want := range map[string]string{"day(id)": "does not take", "bucket(id)": "must be like", "bucket(0, id)": "must be like", "idd": `"idd"`} {
		WantError(t, l.write("u", dalang.Create, "SELECT 1 AS id", iceberg.PartitionBy(term)), "partition_by", want)
	}
	if printed := fmt.Sprintf("%v %+v %#v", l.catalog, l.catalog, l.catalog); strings.Contains(printed, "sqlite") {
		t.Errorf("a catalog prints its properties: %s", printed)
	}
}

func TestTimeTravel(t *testing.T) {
	l := newLake(t)
	Must(t, l.write("t", dalang.Create, "SELECT 1 AS id"))
	time.Sleep(5 * time.Millisecond)
	between := time.Now()
	time.Sleep(5 * time.Millisecond)
	Must(t, l.write("t", dalang.Overwrite, "SELECT 2 AS id"))
	first := l.files("t", "*.metadata.json")[0]
	WantText(t, l.Read[dalang.Record](l.table("t", iceberg.AsOf(between))), `{"id":1}`)
	WantText(t, l.SQL("SELECT * FROM iceberg('lake.db.t', as_of => $1)", between), `{"id":1}`)
	WantText(t, l.Read[dalang.Record](iceberg.Metadata(first)), `{"id":1}`)
	WantText(t, l.SQL("SELECT * FROM $1", first), `{"id":1}`)
	text, err := os.ReadFile(first)
	Must(t, err)
	id := regexp.MustCompile(`"current-snapshot-id":(\d+)`).FindSubmatch(text)[1]
	l.want(fmt.Sprintf("SELECT * FROM iceberg('lake.db.t', snapshot => %s)", id), `{"id":1}`)

	for change, want := range map[[2]string]string{
		{`"format-version":2`, `"format-version":4`}: "format version 4", {`"properties":{}`, `"properties":{"encryption.key-id":"k"}`}: "encryption",
		{`"long"`, `"variant"`}: `the type variant, in column "id"`, {`"long"`, `"string"`}: `"id" is text in the table, but bigint in the file`, {`"schemas"`, `"other"`}: "lacks its current schema",
	} {
		changed := TempFile(t, "v1.metadata.json", strings.Replace(string(text), change[0], change[1], 1))
		WantError(t, ErrorOf(t, l.Read[dalang.Record](iceberg.Metadata(changed))), want)
	}
}

type event struct {
	ID   int64
	Kind string
	At   time.Time
}

func eventOf(i int) event {
	return event{int64(i), fmt.Sprintf("kind %c, with a name that is long", 'a'+i%5), time.Date(2026, 1, 1, i, 0, 0, 0, time.UTC)}
}

// Whatever is pruned, a condition keeps the same rows as it does without a table.
func TestPruning(t *testing.T) {
	l := newLake(t)
	all := l.FromSlice(Range(24 * 8)).Map(eventOf)
	conditions := []string{
		"id = 77", "id IN (3, 100)", "id < 0 OR id >= 190", "id <> 5", "id + 1 = 8", "id = 7.0", "NOT id = 7", "kind = 'kind c, with a name that is long'", "kind > 'kind d'", "kind IS NULL",
		"at >= '2026-01-03' AND at < '2026-01-04'", "at = '2026-01-02 23:00'", "at > '2026-01-08 22:59:59.999999'", "at::date = '2026-01-05'",
	}
	for i, c := range []struct {
		term, condition, note string
	}{
		{"day(at)", "at >= '2026-01-03' AND at < '2026-01-04'", "reads 1 of 8 files, from 1 of 4 manifests"}, {"hours(at)", "at = '2026-01-02 23:00'", "reads 1 of 192 files, from 1 of 4 manifests"},
		{"month(at)", "id = 77", "reads 1 of 4 files, from 4 of 4"}, {"year(at)", "at < '2026-01-01'", "from 0 of 4 manifests"},
		{"bucket(4, id)", "id = 77", "reads 1 of 16 files"}, {"bucket(2, kind)", "kind = 'kind c'", "of 8 files"}, {"truncate(48, id)", "id >= 190", "from 1 of 4 manifests"},
		{"truncate(6, kind)", "kind > 'kind e'", "reads 4 of 20 files"}, {"kind", "kind LIKE '%b,%'", "reads 4 of 20 files"},
	} {
		name := fmt.Sprint("t", i)
		for part := range 4 {
			Must(t, all.Where("id / 48 = $1", part).Write(t.Context(), l.table(name, iceberg.PartitionBy(c.term)), dalang.Append))
		}
		for _, condition := range append(conditions, c.condition) {
			want := Collect(t, all.Where(condition))
			Want(t, l.Read[event](l.table(name)).Where(condition).SortBy(func(e event) int64 { return e.ID }), want...)
		}
		l.wantNote(c.note)
	}

	// What cannot match is not even opened.
	kept := Collect(t, l.SQL("SELECT count(*) FROM lake.db.t0 WHERE at < '2026-01-02'"))
	removed := 0
	for _, path := range append(l.files("t0", "*.parquet"), l.files("t0", "*-m0.avro")...) {
		Must(t, os.Rename(path, path+".aside"))
		if got, err := l.SQL("SELECT count(*) FROM lake.db.t0 WHERE at < '2026-01-02'").Collect(t.Context()); err == nil {
			Equal(t, got, kept)
			removed++
		} else {
			WantError(t, err, path)
			Must(t, os.Rename(path+".aside", path))
		}
	}
	Is(t, removed, 7+3)
}

func TestEstimatesAndSplits(t *testing.T) {
	l := newLake(t)
	const rows = 400_000
	Must(t, l.FromSlice(Range(rows)).Map(eventOf).Write(t.Context(), l.table("t"), dalang.Create))
	h := NewHarness(t, dalang.Config{"dalang.testing.split-bytes": "64KiB"}, local.New(), duckdb.New())
	events := h.Read[event](l.table("t")).Named("events")
	WantText(t, h.SQL("SELECT count(*), sum(id) FROM e", events.Where("id < 4000").Named("few").View("e")).On("duckdb"), `{"count":4000,"sum":7998000}`)
	if few := h.Operator(t, "few"); few.RowsLow > 4000 || few.RowsHigh < 4000 || few.RowsHigh > rows/10 {
		t.Errorf("the estimate is %+v", few)
	}
	Is(t, h.Operator(t, "events").Rows < rows/2, true)
	Want(t, events.Map(func(e event) int { return int(e.ID) }), Range(rows)...)
}

func raceToAppend(t *testing.T, h *Harness, catalog iceberg.Catalog, name string) {
	const writers = 6
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() {
			if err := h.FromSlice([]event{eventOf(i)}).Write(t.Context(), iceberg.Table(catalog, name), dalang.Append); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	WantSet(t, h.Read[event](iceberg.Table(catalog, name)).Map(func(e event) int { return int(e.ID) }), Range(writers)...)
}

func TestConcurrentAppends(t *testing.T) {
	l := newLake(t)
	raceToAppend(t, l.Harness, l.catalog, "db.t")
	for _, pattern := range []string{"*.metadata.json", "snap-*", "*-m0.avro", "*.parquet"} {
		Is(t, len(l.files("t", pattern)), 6)
	}
}

func TestWorkersShareALargeRowGroupWhoseValuesAreSampled(t *testing.T) {
	l := newLake(t)
	l.python(`
ids = pa.array(range(1_000_000))
import pyarrow.compute as pc
kinds = pc.cast(pc.bit_wise_and(pc.multiply(ids, 7), 63), pa.string())
rows = pa.table({"id": ids, "noise": pc.multiply(pc.multiply(ids, ids), 7919), "kind": kinds})
catalog.create_namespace_if_not_exists("db")
catalog.create_table("db.t", rows.schema).append(rows)`)
	l.want("SELECT count(*), count(DISTINCT id) AS ids, max(noise) AS noise FROM lake.db.t",
		`{"count":1000000,"ids":1000000,"noise":7918984162007919}`)
	first := l.SQL("SELECT id, noise FROM lake.db.t").As[struct{ ID, Noise int64 }]().
		MapPartitions(func(_ context.Context, rows iter.Seq[struct{ ID, Noise int64 }], emit func(int64)) error {
			for row := range rows {
				emit(row.ID)
				break
			}
			return nil
		})
	if starts := Collect(t, first); len(starts) < 2 {
		t.Errorf("the partitions start at the rows %v", starts)
	}
	kinds := Explained(t, l.SQL("SELECT kind, count(*) FROM lake.db.t GROUP BY kind"), "Aggregate")
	if kinds.RowsLow > 64 || kinds.RowsHigh < 64 || kinds.RowsHigh > 1000 {
		t.Errorf("64 kinds are estimated at %d to %d", kinds.RowsLow, kinds.RowsHigh)
	}
}
