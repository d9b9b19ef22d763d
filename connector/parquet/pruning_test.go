package parquet_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// wantRead checks the rows that the largest scan of the latest job has given.
func wantRead(t *testing.T, h *Harness, least, most int64) {
	t.Helper()
	var rows int64
	for _, o := range h.Report().Operators {
		if o.Name == "Read" {
			rows = max(rows, o.Rows)
		}
	}
	if rows < least || rows > most {
		t.Errorf("%d rows were read, want %d to %d:\n%v", rows, least, most, h.Report())
	}
}

// Each file has one row group of the ids from 0 to 599,999. code has even numbers, and name is made of it.
func TestIndexesAndFiltersOfOtherWriters(t *testing.T) {
	h, dir := NewHarness(t, dalang.Config{"dalang.parallelism": "2"}), t.TempDir()
	pyarrow(t, "indexed", dir)
	for _, writer := range []string{"pyarrow", "polars", "duckdb", "plain"} {
		path := fmt.Sprint(dir, "/", writer, ".parquet")
		WantText(t, h.SQL("SELECT count(name), sum(id), sum(id * code) AS p FROM $1", path),
			`{"count":600000,"sum":179999700000,"p":179919700200000}`)
		WantText(t, h.SQL("SELECT * FROM $1 WHERE id IN (3, 450001)", path),
			`{"id":3,"code":6,"name":"n6"}`, `{"id":450001,"code":2,"name":"n2"}`)
		if writer == "pyarrow" || writer == "polars" {
			wantRead(t, h, 2, 300_000)
		}
		for condition, count := range map[string]int64{
			"code = 7": 0, "name IN ('n7', 'n9') OR code = 1": 0, "code = 8": 600, "name IN ('n7', 'n8')": 600,
		} {
			Want(t, h.SQL("SELECT * FROM $1 WHERE "+condition, path).Count(), count)
			if count == 0 && (writer == "pyarrow" || writer == "duckdb") {
				wantRead(t, h, 0, 0)
			}
		}
	}
	for writer, parts := range map[string]int{"pyarrow": 2, "plain": 2, "duckdb": 1} {
		ids := h.Read[struct{ ID int }](parquet.File(fmt.Sprint(dir, "/", writer, ".parquet")))
		folder := fmt.Sprint(dir, "/", writer, "/")
		Must(t, ids.Write(t.Context(), dalang.ObjectFile(folder), dalang.Create))
		written, _ := os.ReadDir(folder)
		Is(t, len(written), parts+1) // with the mark of success
	}
}

func TestOurIndexesServeConditionsAndJoins(t *testing.T) {
	h, path := NewHarness(t, nil), t.TempDir()+"/t.parquet"
	for part := range 3 {
		rows := h.FromSlice(Range(50_000)).Map(func(i int) struct{ N int } { return struct{ N int }{i + 50_000*part} }).
			Select("n AS id", "'n' || n AS name", "CASE WHEN n % 3 = 0 THEN n % 7 END AS few")
		compression := parquet.Compression([]string{"zstd", "gzip", "uncompressed"}[part])
		Must(t, rows.Write(t.Context(), parquet.File(path, compression), dalang.Append))
	}
	WantText(t, h.SQL("SELECT * FROM $1 WHERE id = 120000", path), `{"id":120000,"name":"n120000","few":6}`)
	wantRead(t, h, 1, 21_000)
	const join = "SELECT name FROM $1 JOIN (VALUES (7), (140000)) AS wanted(id) USING (id) ORDER BY id"
	WantText(t, h.SQL(join, path), `{"name":"n7"}`, `{"name":"n140000"}`)
	wantRead(t, h, 2, 42_000)
	Is(t, string(pyarrow(t, "peers", path)), "ZSTD GZIP UNCOMPRESSED True\n150000 True True\n")

	err := h.SQL("SELECT 1").Write(t.Context(), parquet.File(path, parquet.Compression("zip")), dalang.Overwrite)
	WantError(t, err, "compression", `"zip"`)
}
