package parquet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// typedFiles is a folder with those of testdata/types_peer.py.
type typedFiles struct {
	*Harness
	t   *testing.T
	dir string
}

func (f typedFiles) peer(args ...string) string {
	return strings.TrimSpace(string(Python(f.t, append([]string{"testdata/types_peer.py", f.dir}, args...)...)))
}

// query reads the files whose names follow an @.
func (f typedFiles) query(text string) dalang.Table {
	return f.SQL(strings.ReplaceAll(text, "'@", "'"+f.dir+"/"))
}

func (f typedFiles) want(query string, rows ...string) {
	f.t.Helper()
	WantText(f.t, f.query(query), rows...)
}

func (f typedFiles) write(name string, mode dalang.Mode, query string, options ...parquet.Option) error {
	return f.query(query).Write(f.t.Context(), parquet.File(f.dir+"/"+name, options...), mode)
}

func TestTypesOfOtherWriters(t *testing.T) {
	f := typedFiles{NewHarness(t, nil), t, t.TempDir()}
	f.peer()
	f.checkDuckDB()
	f.checkUnits()
	f.checkEnums()
}

func (f typedFiles) checkDuckDB() {
	const row = `{"i":"1 year 2 mons 2 days 00:00:03.004","t":"infinity","d":"-infinity","ns":"-infinity",` +
		`"ms":"infinity","c":"24:00:00","u":"fa1b2c3d-0000-4000-8000-00000000abcd","j":"{\"a\": [1]}","l":["1 day"]}`
	Must(f.t, f.write("copy.parquet", dalang.Create, "SELECT * FROM '@duckdb.parquet'"))
	for _, name := range []string{"duckdb", "copy"} {
		f.want("SELECT * FROM '@"+name+".parquet' WHERE t > '9999-01-01' AND ns < '1700-01-01' AND i > '422 days'"+
			" AND u > 'A0000000-0000-0000-0000-000000000000'", row)
	}
	Is(f.t, f.peer("SELECT count(*) FROM (FROM 'copy.parquet' INTERSECT FROM 'duckdb.parquet')"), "1")
	Is(f.t, f.peer("SELECT typeof(i), typeof(l), typeof(u), typeof(j), typeof(ns) FROM 'copy.parquet'"),
		"INTERVAL | INTERVAL[] | UUID | JSON | TIMESTAMP_NS")
	WantError(f.t, ErrorOf(f.t, f.query("SELECT d FROM '@odd.parquet'")), `column "d"`, "not a valid json")
}

func (f typedFiles) checkUnits() {
	f.want("SELECT c FROM '@odd.parquet' WHERE c = '09:30'", `{"c":"09:30:00"}`)
	f.want("SELECT c FROM '@clocks/*.parquet' ORDER BY c",
		`{"c":"00:00:00.000000001"}`, `{"c":"00:00:00.000001"}`, `{"c":"00:00:00.001"}`, `{"c":"00:00:01"}`)
	f.want("SELECT min(c), count(*) FROM '@stamps/*.parquet' WHERE c < '1970-01-01 00:00:00.000001001'",
		`{"min":"1970-01-01T00:00:00.000000001Z","count":2}`)
	for _, name := range []string{"int96", "fine"} {
		f.want("SELECT min(c), count(*) FROM '@"+name+".parquet' WHERE c > '1970-01-01 00:00:00.000001498'",
			`{"min":"1970-01-01T00:00:00.000001499Z","count":501}`)
	}
	Is(f.t, f.Operator(f.t, "Read").Rows, 1000)

	type event struct{ C time.Time }
	last := time.Unix(0, -1).UTC()
	Want(f.t, f.Read[event](parquet.File(f.dir+"/fine.parquet")).Where("c = $1", last), event{last})
	const parts = "SELECT 1 AS n, a.c AS at, b.c AS clock FROM '@stamps/ns.parquet' AS a, '@clocks/ns.parquet' AS b"
	Must(f.t, f.write("parts/", dalang.Create, parts, parquet.PartitionBy("at", "clock")))
	f.want("SELECT * FROM '@parts/'", `{"n":1,"at":"1970-01-01T00:00:00.000000001Z","clock":"00:00:00.000000001"}`)
}

func (f typedFiles) checkEnums() {
	const ends = `{"min":"low","max":"high"}`
	f.want("SELECT min(c), max(c) FROM '@levels/*.parquet'", ends)
	f.want("SELECT c FROM '@levels/*.parquet' WHERE c > 'medium'", `{"c":"high"}`)
	WantError(f.t, ErrorOf(f.t, f.query("SELECT max(c) FROM '@unlike.parquet'")), "a mix of enums")
	f.want("SELECT min(c::text), max(c::text) FROM '@unlike.parquet'", `{"min":"b","max":"low"}`)

	Must(f.t, f.write("ours.parquet", dalang.Create, "SELECT * FROM '@levels/a.parquet' WHERE c = 'high'"))
	Must(f.t, f.write("ours.parquet", dalang.Append, "SELECT * FROM '@levels/a.parquet' WHERE c = 'low'"))
	f.want("SELECT min(c), max(c) FROM '@ours.parquet'", ends)
	Is(f.t, f.peer("ours.parquet"), "low medium high high 2")
	WantError(f.t, f.write("ours.parquet", dalang.Append, "SELECT 'other' AS c"), "append to a folder")

	Must(f.t, f.write("by/", dalang.Create, "SELECT 1 AS n, c FROM '@levels/a.parquet'", parquet.PartitionBy("c")))
	f.want("SELECT min(c), max(c) FROM '@by/'", ends)
}

func TestAnyIntervalComesBack(t *testing.T) {
	f := typedFiles{NewHarness(t, dalang.Config{"dalang.memory": "256KiB"}), t, t.TempDir()}
	type row struct {
		Late   dalang.Interval
		N      int
		Usual  dalang.Interval
		Listed []dalang.Interval
	}
	var rows []row
	for n := range 20_000 {
		usual := dalang.Interval{Months: 1, Days: int64(n), Micros: 1000}
		rows = append(rows, row{usual, n, usual, []dalang.Interval{usual}})
	}
	// Only the last row group has what Parquet's INTERVAL cannot hold.
	rows[len(rows)-1].Late = dalang.Interval{Days: -1, Micros: 1}
	rows[len(rows)-1].Listed[0].Nanos = 1
	file := parquet.File(f.dir + "/t.parquet")
	Must(t, f.FromSlice(rows).Write(t.Context(), file, dalang.Create))
	Want(t, f.Read[row](file), rows...)
	Is(t, f.peer(`SELECT min(late::interval)::text, max(usual)::text, count(*),
		(SELECT max(row_group_id) > 1 FROM parquet_metadata('t.parquet')) FROM 't.parquet'`),
		"-1 day 00:00:00.000001 | 1 month 19999 days 00:00:00.001 | 20000 | True")

	usual := parquet.File(f.dir + "/usual.parquet")
	for i := range 2 {
		Must(t, f.FromSlice(rows[i:i+1]).Write(t.Context(), usual, dalang.Append))
	}
	WantError(t, f.FromSlice(rows).Write(t.Context(), usual, dalang.Append), "append to a folder")
	Want(t, f.Read[row](usual), rows[:2]...)
}

func TestDurationsJoinTheBigintsOfEarlierReleases(t *testing.T) {
	f := typedFiles{NewHarness(t, nil), t, t.TempDir()}
	type run struct{ Took time.Duration }
	for _, name := range []string{"runs.parquet", "runs/"} {
		file := parquet.File(f.dir + "/" + name)
		Must(t, f.write(name, dalang.Create, `SELECT 1500::bigint AS "Took"`))
		Must(t, f.FromSlice([]run{{time.Hour}}).Write(t.Context(), file, dalang.Append))
		WantSet(t, f.Read[run](file).Where("took > $1", time.Microsecond), run{1500}, run{time.Hour})
	}
}

func TestNotedTypesOfVersion1(t *testing.T) {
	f := typedFiles{NewHarness(t, nil), t, "testdata"}
	f.want(`SELECT max(c), count(*) FROM '@types-v1.parquet' WHERE i = '-24 hours' AND j = '{"a":2.0,"b":1}'`,
		`{"max":"high","count":3}`)
}
