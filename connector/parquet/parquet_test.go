package parquet_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/conformance"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// pyarrow runs one of the helper's commands.
func pyarrow(t *testing.T, args ...string) []byte {
	return Python(t, append([]string{"testdata/arrow_peer.py"}, args...)...)
}

// wantAsArrow compares every value with what pyarrow reads.
func wantAsArrow(t *testing.T, h *Harness, paths ...string) {
	t.Helper()
	var want []any
	Must(t, json.Unmarshal(pyarrow(t, append([]string{"read"}, paths...)...), &want))
	for i, path := range paths {
		var got any
		rows, err := h.Read[dalang.Record](parquet.File(path)).Collect(t.Context())
		text, _ := json.Marshal(append([]dalang.Record{}, rows...))
		Must(t, errors.Join(err, json.Unmarshal(text, &got)))
		if a, b := fmt.Sprint(got), fmt.Sprint(want[i]); a != b {
			t.Errorf("%s:\ngot  %.900s\nwant %.900s", path, a, b)
		}
	}
}

func TestPublicFiles(t *testing.T) {
	h, dir, copies := NewHarness(t, dalang.Config{"dalang.testing.batch-size": "7"}), PublicData(t)+"/parquet/", t.TempDir()+"/"
	expected, err := os.ReadFile(dir + "expected.tsv")
	Must(t, err)
	var paths []string
	for _, line := range strings.Split(strings.TrimRight(string(expected), "\n"), "\n")[1:] {
		want := strings.Split(line, "\t")
		all := h.Read[dalang.Record](parquet.File(dir + want[0]))
		rows, err := all.Collect(t.Context())
		Must(t, err)
		Is(t, fmt.Sprint(len(rows), len(rows[0].Columns())), want[1]+" "+want[2])
		if want[5] != "" {
			WantText(t, all.Select(fmt.Sprintf("count(%q), sum(%[1]q)", want[3])), fmt.Sprintf(`{"count":%s,"sum":%s}`, want[4], want[5]))
		} else if want[3] != "" {
			WantText(t, all.Select(fmt.Sprintf("count(%q)", want[3])), fmt.Sprintf(`{"count":%s}`, want[4]))
		}
		Must(t, all.Write(t.Context(), parquet.File(copies+want[0]), dalang.Create))
		Want(t, h.Read[dalang.Record](parquet.File(copies+want[0])).Map(dalang.Record.String), strings.Split(strings.TrimSpace(joinLines(rows)), "\n")...)
		// Python's times end in the year 9999.
		if want[0] != "int96_from_spark.parquet" {
			paths = append(paths, dir+want[0], copies+want[0])
		}
	}
	Is(t, len(paths), 46)
	WantText(t, h.SQL("SELECT max(a)::text AS last FROM $1", dir+"int96_from_spark.parquet"), `{"last":"290000-12-30 23:00:00"}`)
	wantAsArrow(t, h, paths...)
}

func TestFilesOfOthers(t *testing.T) {
	RunParquet(t, NewHarness(t, nil), "local", func() bool { return true })
}

func joinLines(rows []dalang.Record) (text string) {
	var lines strings.Builder
	for _, row := range rows {
		fmt.Fprintln(&lines, row)
	}
	return lines.String()
}

type everything struct {
	Small   int8
	Count   uint64
	Ratio   float32
	Name    *string
	Raw     []byte
	Price   dalang.Decimal `dalang:",decimal(7,2)"`
	Wide    dalang.Decimal
	Day     time.Time `dalang:",date"`
	Local   time.Time `dalang:",timestamp"`
	At      *time.Time
	Matrix  [][]*int
	Labels  map[string][]string
	Address *struct {
		City  string
		Lines []struct{ N int }
	}
}

func TestEveryTypeComesBackAndArrowAgrees(t *testing.T) {
	h, dir := NewHarness(t, nil), t.TempDir()
	price, _ := dalang.ParseDecimal("-12.50")
	wide, _ := dalang.ParseDecimal("-12345678901234567890123.5")
	day := time.Date(1600, 2, 29, 0, 0, 0, 0, time.UTC)
	full := everything{-128, math.MaxUint64, 0.5, new("é"), []byte{0}, price, wide, day, day.Add(time.Microsecond), &day, [][]*int{{new(1), nil}, nil, {}}, map[string][]string{"a": {"b"}, "c": nil}, nil}
	Must(t, json.Unmarshal([]byte(`{"City": "x", "Lines": [{"N": 1}, {"N": 2}]}`), &full.Address))
	rows := []everything{full, {Price: price, Day: day, Local: day, Labels: map[string][]string{}}}
	for _, url := range []string{dir + "/one.parquet", dir + "/folder/"} {
		for _, some := range [][]everything{nil, rows[:1], rows[1:]} {
			Must(t, h.FromSlice(some).Write(t.Context(), parquet.File(url), dalang.Append))
		}
		Want(t, h.Read[everything](parquet.File(url)), rows...)
		WantError(t, h.SQL("SELECT 'x' AS small").Write(t.Context(), parquet.File(url), dalang.Append), "int8")
	}
	wantAsArrow(t, h, dir+"/one.parquet", dir+"/folder/")
}

func TestTimestampsOfOtherWriters(t *testing.T) {
	h, dir := NewHarness(t, nil), t.TempDir()
	pyarrow(t, "write", dir)
	WantText(t, h.SQL("SELECT t::text FROM $1", dir+"/int96.parquet"), `{"t":"9999-12-31 23:59:59"}`, `{"t":"1600-01-01 00:00:00"}`)
	WantText(t, h.SQL("SELECT t FROM $1", dir+"/nanos.parquet"), `{"t":"1969-12-31T23:59:59.999999999Z"}`)
	far := h.SQL("SELECT * FROM $1", dir+"/int96.parquet")
	WantError(t, far.Write(t.Context(), parquet.File(dir+"/far.parquet"), dalang.Create), "9999-12-31", "cast it to")
	WantText(t, h.SQL("SELECT * FROM parquet($1, truncate_nanoseconds => true)", dir+"/nanos.parquet"), `{"t":"1969-12-31T23:59:59.999999Z","clock":"01:02:03.004"}`)
}

type point struct {
	N     int
	Group *string
	Value float64
}

func points(h *Harness, n int) dalang.Data[point] {
	return h.FromSlice(Range(n)).Map(func(i int) point { return point{i, []*string{new("a/b=c"), new("007"), new(""), nil}[i%4], float64(i)} })
}

func TestReadsOnlyWhatIsNeeded(t *testing.T) {
	h, path := NewHarness(t, nil), t.TempDir()+"/points.parquet"
	for i := range 4 {
		Must(t, points(h, 400).Where("n / 100 = $1", i).Write(t.Context(), parquet.File(path), dalang.Append))
	}
	all := h.Read[struct{ N, Value float64 }](parquet.File(path))
	for condition, want := range map[string][2]int{
		"n < 100": {100, 1}, "n <= 100": {101, 2}, "299.5 < n": {100, 1}, "n IN (5, 305)": {2, 2}, "n = 150 OR value < 0": {1, 1}, "n IS NULL": {0, 0},
		"value > 350": {49, 4}, "n + 1 = 1": {1, 4},
	} {
		Want(t, all.Where(condition).Count(), int64(want[0]))
		if read := h.Operator(t, "Read"); read.Rows != int64(100*want[1]) {
			t.Errorf("%s:\n%v", condition, h.Report())
		}
	}
	Want(t, all.Limit(1), struct{ N, Value float64 }{})
	Equal(t, h.Operator(t, "Read").Notes, []string{"reads 2 of 3 columns: N, Value"})
}

func TestPartitionBy(t *testing.T) {
	h, dir := NewHarness(t, dalang.Config{"dalang.memory": "64KiB"}), t.TempDir()+"/out/"
	target := parquet.File(dir, parquet.PartitionBy("group", "tens"))
	rows := points(h, 20).Select("*", "(n / 10)::text AS tens")
	for _, mode := range []dalang.Mode{dalang.Create, dalang.Overwrite, dalang.Append} {
		Must(t, rows.Write(t.Context(), target, mode))
	}
	folders, _ := fs.Glob(os.DirFS(dir), "*/tens=1")
	Equal(t, folders, []string{"Group=007/tens=1", "Group=__HIVE_DEFAULT_PARTITION__/tens=1", "Group=a%2Fb%3Dc/tens=1"})
	WantText(t, h.SQL(`SELECT n, "group", tens FROM $1 WHERE "group" LIKE 'a/%' AND tens = '1'`, dir).Limit(2), `{"N":12,"Group":"a/b=c","tens":"1"}`, `{"N":16,"Group":"a/b=c","tens":"1"}`)
	if notes := fmt.Sprint(h.Operator(t, "Read").Notes); !strings.Contains(notes, "in 2 of 16 files") {
		t.Error(notes)
	}
	Want(t, h.Read[point](parquet.File(dir)).Where(`"group" IS NULL`).Distinct().Count(), 5)
	Want(t, h.Read[point](parquet.File(dir)).Where(`"group" = ''`).Distinct().Count(), 5)

	empty := t.TempDir() + "/empty/"
	Must(t, rows.Limit(0).Write(t.Context(), parquet.File(empty, parquet.PartitionBy("tens")), dalang.Create))
	WantText(t, h.SQL("SELECT count(*) FROM $1 WHERE tens = '1'", empty), `{"count":0}`)

	WantError(t, rows.Write(t.Context(), parquet.File(dir, parquet.PartitionBy("tens")), dalang.Append), "is partitioned by")
	WantError(t, rows.Write(t.Context(), parquet.File(dir+"x", parquet.PartitionBy("tens")), dalang.Create), "must end in /")
	WantError(t, points(h, 10_001).Write(t.Context(), parquet.File(dir, parquet.PartitionBy("n")), dalang.Overwrite), "more than 10000 folders")
	Must(t, os.WriteFile(dir+"Group=007/_notes.txt", nil, 0o666))
	WantError(t, rows.Write(t.Context(), target, dalang.Overwrite), "Group=007/_notes.txt", "not part of an earlier output")
	Is(t, string(pyarrow(t, "folders", dir)), "[('007', 10), ('a/b=c', 10), (None, 20)]\n")
}

func TestFilesAreMatchedByName(t *testing.T) {
	h, dir := NewHarness(t, nil), t.TempDir()
	for path, query := range map[string]string{"/y=1/a.parquet": "SELECT 1::int AS a, 'x' AS b", "/y=2/a.parquet": "SELECT true AS c, 2.5 AS A", "/z.parquet": "SELECT 'x' AS a"} {
		Must(t, h.SQL(query).Write(t.Context(), parquet.File(dir+path), dalang.Create))
	}
	WantText(t, h.SQL("SELECT * FROM $1 WHERE a > 0.5", dir+"/*/*.parquet"), `{"a":1.0,"b":"x","c":null,"y":1}`, `{"a":2.5,"b":null,"c":true,"y":2}`)
	WantError(t, ErrorOf(t, h.SQL("SELECT * FROM $1", dir)), `column "a" is text in`, "z.parquet")
}

func TestDamageIsAnError(t *testing.T) {
	h, path := NewHarness(t, nil), filepath.Join(t.TempDir(), "t.parquet")
	Must(t, points(h, 50).Write(t.Context(), parquet.File(path), dalang.Create))
	whole, _ := os.ReadFile(path)
	for _, size := range []int{0, 3, len(whole) / 2, len(whole) - 1} {
		Must(t, os.WriteFile(path, whole[:size], 0o666))
		WantError(t, ErrorOf(t, h.Read[point](parquet.File(path))), "t.parquet", "not a whole Parquet file")
	}
	for i := 0; i < len(whole); i += 3 {
		whole[i] ^= 0x15
		Must(t, os.WriteFile(path, whole, 0o666))
		if err := ErrorOf(t, h.Read[dalang.Record](parquet.File(path))); err != nil && strings.Contains(err.Error(), "panic:") {
			t.Errorf("byte %d: %v", i, err)
		}
		whole[i] ^= 0x15
	}
}
