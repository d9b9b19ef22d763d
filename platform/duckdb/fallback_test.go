package duckdb_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/conformance"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/duckdb"
	"github.com/dalang/dalang/platform/local"
)

func wantNote(t *testing.T, h *Harness, note string) {
	t.Helper()
	if !strings.Contains(h.Report().String(), note) {
		t.Errorf("the report lacks %q:\n%v", note, h.Report())
	}
}

func TestParquet(t *testing.T) {
	h := NewHarness(t, nil, local.New(), duckdb.New())
	RunParquet(t, h, "duckdb", func() bool {
		report := h.Report().String()
		return !strings.Contains(report, "beside DuckDB") && !strings.Contains(report, "ran in dalang")
	})
}

func TestFilesReplacedAmidTheRows(t *testing.T) {
	h, folder := NewHarness(t, nil, local.New(), duckdb.New()), t.TempDir()+"/t/"
	all := saved(t, h, numbers(h, 10_000), folder).On("duckdb")
	replaced := false
	WantError(t, all.ForEach(t.Context(), func(number) error {
		if replaced {
			return nil
		}
		replaced = true
		return numbers(h, 5).Write(t.Context(), parquet.File(folder), dalang.Overwrite)
	}), "part-00000.parquet changed while the job was reading it")
}

func TestOutOfMemoryEndsOnTheLocalEngine(t *testing.T) {
	const n, outOfMemory = 400_000, "ran in dalang, since DuckDB could not: it ran out of memory"
	config := dalang.Config{"dalang.duckdb.memory": "6MiB", "dalang.parallelism": "2"}
	h := NewHarness(t, config, local.New(), duckdb.New())
	var calls atomic.Int64
	given := numbers(h, n).Filter(func(number) bool { return calls.Add(1) > 0 })
	file := saved(t, h, numbers(h, n), t.TempDir()+"/n/").On("duckdb")
	for name, rows := range map[string]dalang.Data[number]{"a file": file, "Go": given} {
		t.Run(name, func(t *testing.T) {
			grouped := h.SQL("SELECT n / 2 AS k, count(DISTINCT n) AS a, count(DISTINCT rest) AS b FROM t GROUP BY 1",
				rows.View("t")).On("duckdb")
			for _, how := range []dalang.Table{grouped, grouped.Cache()} {
				WantText(t, how.Select("count(*)", "sum(a + b)").On("local"),
					fmt.Sprintf(`{"count":%d,"sum":%d}`, n/2, 2*n))
				wantNote(t, h, outOfMemory)
			}
			// A query that a Limit may stop is streamed.
			Want(t, grouped.As[struct{ A int }]().Map(func(r struct{ A int }) int { return r.A }).Limit(2), 2, 2)
			wantNote(t, h, outOfMemory)
		})
	}
	Is(t, calls.Load(), 3*n)
}

func TestValuesThatDuckDBCannotHold(t *testing.T) {
	type row struct {
		N    int
		Text string
	}
	const n, bad = 300_000, 290_000
	h := NewHarness(t, nil, local.New(), duckdb.New())
	rows := h.FromSlice(Range(n)).Map(func(i int) row {
		if i == bad {
			return row{i, "oops"}
		}
		return row{i, "fine"}
	})
	ids := func(d dalang.Data[row]) dalang.Data[int] {
		return d.Where("n >= 0").On("duckdb").Map(func(r row) int { return r.N })
	}
	// DuckDB has stored the first rows when it meets this one.
	Want(t, ids(rows.Map(func(r row) row { return row{r.N, strings.Replace(r.Text, "oops", "\xff", 1)} })), Range(n)...)
	wantNote(t, h, `column "Text" has text that is not UTF-8`)

	// And here it has given them.
	path := t.TempDir() + "/t.parquet"
	Python(t, "-c", `import sys, pyarrow as pa, pyarrow.parquet as pq
n, bad = int(sys.argv[2]), int(sys.argv[3])
text = pa.array([b"a\xff" if i == bad else b"a" for i in range(n)])
table = pa.table({"n": range(n), "text": text.view(pa.string())})
pq.write_table(table, sys.argv[1], row_group_size=20_000, write_statistics=False)`,
		path, fmt.Sprint(n), fmt.Sprint(bad))
	Want(t, ids(h.Read[row](parquet.File(path)).On("duckdb")), Range(n)...)
	wantNote(t, h, "ran in dalang, since DuckDB could not")

	Must(t, os.Remove(path))
	Python(t, "-c", `import sys, pyarrow as pa, pyarrow.parquet as pq
pq.write_table(pa.table({"d": pa.array([-719164, 2**31 - 2], pa.date32())}), sys.argv[1])`, path)
	const far = "SELECT d::text, extract(year FROM d) FROM $1"
	Is(t, fmt.Sprint(Collect(t, h.SQL(far, path).On("duckdb"))), fmt.Sprint(Collect(t, h.SQL(far, path).On("local"))))
}

func TestLongResultsComeInPieces(t *testing.T) {
	type row struct {
		N    int
		Day  *time.Time
		Text *string
	}
	const n = 200
	long, day := strings.Repeat("x", 50_000), time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	var want []row
	for i := range n {
		want = append(want, []row{{i, nil, &long}, {i, &day, nil}, {i, &day, new(fmt.Sprint(i))}}[i%3])
	}
	h := NewHarness(t, dalang.Config{"dalang.duckdb.memory": "1GiB"}, local.New(), duckdb.New())
	Want(t, saved(t, h, h.FromSlice(want), t.TempDir()+"/t.parquet").On("duckdb"), want...)
	Equal(t, h.Operator(t, "Read").Notes, nil)
}

func TestLeavesWhatItWouldReadBadly(t *testing.T) {
	path := t.TempDir() + "/t.parquet"
	Python(t, "-c", `import sys, pyarrow as pa, pyarrow.parquet as pq
pq.write_table(pa.table({"s": pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 1_000_000])}), sys.argv[1])`, path)
	for memory, note := range map[string]string{"128MiB": "the rows are too long", "8GiB": "a limit follows"} {
		h := NewHarness(t, dalang.Config{"dalang.duckdb.memory": memory}, local.New(), duckdb.New())
		WantText(t, h.SQL("SELECT length(s) FROM $1 LIMIT 1", path), `{"length":1000000}`)
		wantNote(t, h, "cannot run on duckdb: "+note)
	}
}

// wantEachOnce streams a query through a Go function, and compares its rows with the local engine's.
func wantEachOnce(t *testing.T, h *Harness, query dalang.Table, notes ...string) {
	t.Helper()
	var calls atomic.Int64
	texts := func(rows dalang.Table) []string {
		// The Limit has the rows streamed, though it stops none.
		return Collect(t, rows.Map(func(r dalang.Record) string {
			calls.Add(1)
			return r.String()
		}).Limit(math.MaxInt32))
	}
	got := texts(query.On("duckdb"))
	for _, note := range notes {
		wantNote(t, h, note)
	}
	Is(t, calls.Load(), int64(len(got)))
	want := texts(query.On("local"))
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("there are %d rows, which are not the %d of the local engine", len(got), len(want))
	}
}

// DuckDB overflows on its way to the last quotients, which fit. So it fails when it has streamed most of a join.
func TestAQueryThatFailsLateIsFinished(t *testing.T) {
	const query = `SELECT t.n / 300 AS n, nullif(u.rest % 3, 1) AS k, nullif(t.rest % 2, 1)::text AS text,
		t.n / 399990 * 9000000000000.00000 * 1000 / 1.00000 AS q FROM t JOIN u ON t.rest = u.n`
	// In one row group the last rows come last, and after more than DuckDB buffers.
	path := t.TempDir() + "/t.parquet"
	Python(t, "-c", `import sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
n = np.arange(400_000)
pq.write_table(pa.table({"n": n, "rest": n % 100}), sys.argv[1], row_group_size=len(n))`, path)
	// With little memory, the rows that were given are left out in several passes.
	for _, memory := range []string{"1GiB", "16MiB"} {
		h := NewHarness(t, dalang.Config{"dalang.memory": memory, "dalang.parallelism": "2"}, local.New(), duckdb.New())
		large := h.Read[number](parquet.File(path))
		rows := h.SQL(query, large.View("t"), numbers(h, 100).View("u"))
		wantEachOnce(t, h, rows, "ran in dalang, since DuckDB could not: overflow", "DuckDB had given")
	}
}

// DuckDB has too little memory for the second branch. If it starts with the first, it has streamed rows by then.
func TestOutOfMemoryAmidTheRows(t *testing.T) {
	const query = `SELECT n, rest, md5(n::text) FROM t
		UNION ALL SELECT count(DISTINCT n), count(DISTINCT rest), '' FROM t GROUP BY n / 2`
	config := dalang.Config{"dalang.duckdb.memory": "6MiB", "dalang.parallelism": "1"}
	h := NewHarness(t, config, local.New(), duckdb.New())
	file := saved(t, h, numbers(h, 400_000), t.TempDir()+"/n/")
	wantEachOnce(t, h, h.SQL(query, file.View("t")), "it ran out of memory")
}
