package format_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/arrow"
	"github.com/dalang/dalang/connector/avro"
	"github.com/dalang/dalang/connector/csv"
	"github.com/dalang/dalang/connector/json"
	"github.com/dalang/dalang/connector/jsonl"
	"github.com/dalang/dalang/connector/parquet"
	"github.com/dalang/dalang/connector/xlsx"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// A loader appends the results of a query on the folder in/ to the folder out/, as lines of JSON.
type loader struct {
	*Harness
	t          *testing.T
	dir, query string
}

func newLoader(t *testing.T, query string) *loader {
	l := &loader{NewHarness(t, nil), t, t.TempDir(), query}
	Must(t, os.Mkdir(l.in(""), 0o777))
	return l
}

func (l *loader) in(name string) string    { return l.dir + "/in/" + name }
func (l *loader) out() dalang.Location     { return jsonl.File(l.dir + "/out/") }
func (l *loader) put(name, content string) { WriteFile(l.t, l.in(name), content) }

func (l *loader) run() error {
	return l.SQL(strings.ReplaceAll(l.query, "in/", l.in(""))).Write(l.t.Context(), l.out(), dalang.Append, dalang.Incremental("a"))
}

func (l *loader) want(lines ...string) {
	l.t.Helper()
	Must(l.t, l.run())
	WantSet(l.t, l.ReadText(l.dir+"/out/"), lines...)
}

func (l *loader) wantRefused(parts ...string) {
	l.t.Helper()
	err := l.run()
	WantError(l.t, err, parts...)
	Is(l.t, errors.Is(err, format.ErrCannotFollow), true)
}

const one, two, three = `{"n":1}`, `{"n":2}`, `{"n":3}`

func TestEachNewFileIsReadOnce(t *testing.T) {
	l := newLoader(t, "FROM 'in/'")
	Must(t, l.run()) // which waits for the first
	l.put("m.csv", "n\n1\n")
	l.put("done.flag", "")
	l.want(one)
	l.put("a/late.csv", "n\n2\n")
	Must(t, os.Chtimes(l.in("a/late.csv"), time.Time{}, time.Unix(1000, 0)))
	l.want(one, two)

	// With nothing new, the folder is listed once, and no file of it is opened.
	var calls []string
	note := func(op, path string) error {
		if op != "read" && !strings.Contains(path, "/out") || op == "rename" {
			calls = append(calls, op)
		}
		return nil
	}
	Must(t, storage.WithFaults(l.dir, note, l.run))
	Equal(t, calls, []string{"list"})

	// On another machine the files have other times, and another path.
	moved := t.TempDir()
	Must(t, os.CopyFS(moved, os.DirFS(l.dir)))
	l.dir = moved
	l.want(one, two)

	l.put("m.csv", "n\n9\n")
	l.wantRefused("m.csv has changed")
	l.put("m.csv", "n\n1\n")
	l.want(one, two)

	Must(t, errors.Join(os.RemoveAll(l.in("")), os.Mkdir(l.in(""), 0o777)))
	l.want(one, two)
	l.put("a/late.csv", "n\n2\n")
	l.put("m.csv", "n\n3\n")
	l.want(one, two, three)
	l.put("notes.txt", "n\n4\n")
	WantError(t, l.run(), "notes.txt is not named like")
}

func TestAMovedFileIsNotReadAgain(t *testing.T) {
	l := newLoader(t, "FROM 'in/'")
	l.put("a.csv", "n\n1\n")
	l.put("done/b.csv", "n\n2\n")
	l.want(one, two)
	Must(t, os.Rename(l.in("a.csv"), l.in("done/first.csv")))
	Must(t, os.Remove(l.in("done/b.csv")))
	l.put("b.csv", "n\n2\n")
	l.put("a2.csv", "n\n1\n")
	l.want(one, two, one)
}

func TestPartsThatSparkHasReplacedAreRefused(t *testing.T) {
	l := newLoader(t, "FROM 'in/'")
	l.put("part-00000-aaaa-c000.csv", "n\n1\n")
	l.want(one)
	Must(t, os.Remove(l.in("part-00000-aaaa-c000.csv")))
	l.put("part-00000-bbbb-c000.csv", "n\n1\n2\n")
	l.wantRefused("have been replaced")
}

func TestAJobDoesNotFollowItsOwnOutput(t *testing.T) {
	l := newLoader(t, "")
	l.put("a.csv", "n\n1\n")
	run := func(from, to string) error {
		return l.SQL("FROM $1", l.in(from)).Write(t.Context(), jsonl.File(l.in(to)), dalang.Append, dalang.Incremental("a"))
	}
	WantError(t, run("", "out/"), "read again what it writes")
	Must(t, run("", "_out/"))
	Must(t, run("*.csv", "out/"))
}

func TestAFileThatIsBeingWrittenWaits(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells that a file is open")
	}
	l := newLoader(t, "FROM 'in/*.csv'")
	l.put("a.csv", "n\n1\n")
	file, err := os.Create(l.in("b.csv"))
	Must(t, err)
	_, err = file.WriteString("n\n2\n")
	Must(t, err)
	l.want(one)
	_, err = file.WriteString("3\n")
	Must(t, errors.Join(err, file.Close()))
	l.want(one, two, three)
}

func TestNewArchivesAreRead(t *testing.T) {
	l := newLoader(t, "FROM 'in/*.zip'")
	for n := 1; n <= 2; n++ {
		var packed strings.Builder
		archive := zip.NewWriter(&packed)
		member, err := archive.Create("rows.csv")
		Must(t, err)
		_, err = fmt.Fprint(member, "n\n", n, "\n")
		Must(t, errors.Join(err, archive.Close()))
		l.put(fmt.Sprint(n, ".zip"), packed.String())
		l.want([]string{one, two}[:n]...)
	}
}

func TestColumnsKeepTheirTypesBetweenBatches(t *testing.T) {
	for ending, at := range map[string]func(string) dalang.Location{
		"csv": func(url string) dalang.Location { return csv.File(url) }, "json": func(url string) dalang.Location { return json.File(url) },
		"jsonl": func(url string) dalang.Location { return jsonl.File(url) }, "xlsx": func(url string) dalang.Location { return xlsx.File(url) },
		"avro": func(url string) dalang.Location { return avro.File(url) }, "arrow": func(url string) dalang.Location { return arrow.File(url) },
		"parquet": func(url string) dalang.Location { return parquet.File(url) },
	} {
		t.Run(ending, func(t *testing.T) {
			l := newLoader(t, "SELECT shop, day, code, n / 2 AS half, note FROM "+ending+"('in/', file_column => 'file')")
			add := func(folder, row string) {
				Must(t, l.SQL("SELECT "+row).Write(t.Context(), at(l.in(folder+"/a."+ending)), dalang.Create))
			}
			add("shop=x/day=1", "'a' AS code, 0.5::double AS n, 'first' AS note")
			first := `{"shop":"x","day":1,"code":"a","half":0.25,"note":"first"}`
			l.want(first)
			code := map[bool]string{true: "7", false: "'7'"}[!strings.Contains("avro arrow parquet", ending)]
			add("shop=5/day=2", "1 AS n, "+code+" AS code")
			l.want(first, `{"shop":"5","day":2,"code":"7","half":0.5,"note":null}`)
		})
	}
}

func TestAFieldThatWasTextStaysText(t *testing.T) {
	l := newLoader(t, "FROM 'in/'")
	l.put("1.jsonl", `{"a":{"x":1,"y":"s"}}`)
	l.want(`{"a":{"x":1,"y":"s"}}`)
	l.put("2.jsonl", `{"b":2,"a":{"x":1.5,"y":7}}`)
	l.want(`{"a":{"x":1,"y":"s"}}`, `{"a":{"x":1.5,"y":"7"},"b":2}`)
}

func TestDatesDoNotBecomeTextWhereTheirOrderDoesNotShow(t *testing.T) {
	l := newLoader(t, "FROM 'in/'")
	l.put("1.csv", "day\n13/02/2026\n")
	l.want(`{"day":"2026-02-13"}`)
	l.put("2.csv", "day\n01/03/2026\n")
	WantError(t, l.run(), "2.csv", "date_order")
	l.query = "FROM csv('in/', date_order => 'dmy')"
	l.want(`{"day":"2026-02-13"}`, `{"day":"2026-03-01"}`)
}

func TestLinesAndObjectsAreFollowed(t *testing.T) {
	for name, at := range map[string]func(string) dalang.Location{"lines": dalang.TextFile, "objects": dalang.ObjectFile} {
		t.Run(name, func(t *testing.T) {
			h, dir := NewHarness(t, nil), t.TempDir()
			in, out := at(dir+"/in/"), at(dir+"/out/")
			load := func() error {
				return h.Read[string](in).Write(t.Context(), out, dalang.Append, dalang.Incremental("a"))
			}
			for _, line := range []string{"a", "b"} {
				Must(t, h.FromSlice([]string{line}).Write(t.Context(), in, dalang.Append))
				Must(t, errors.Join(load(), load()))
			}
			Want(t, h.Read[string](out), "a", "b")
			Must(t, h.FromSlice([]string{"c"}).Write(t.Context(), in, dalang.Overwrite))
			Is(t, errors.Is(load(), format.ErrCannotFollow), true)
			WantError(t, h.Read[string](in).Write(t.Context(), at(dir+"/one"), dalang.Append, dalang.Incremental("a")), "is one file")
		})
	}
}

func TestAReplacedPartitionIsNotReadAgain(t *testing.T) {
	l := newLoader(t, "SELECT n FROM 'in/'")
	replace := func(day, n int) {
		rows := l.SQL("SELECT $1 AS day, $2 AS n", day, n)
		Must(t, rows.Write(t.Context(), csv.File(l.in(""), csv.PartitionBy("day")), dalang.ReplacePartitions))
	}
	replace(1, 1)
	l.want(one)
	replace(2, 2)
	l.want(one, two)
	replace(1, 3)
	l.wantRefused("day=1/ have been replaced")
}

func TestAFolderKeepsThePositionsOfItsJobs(t *testing.T) {
	l := newLoader(t, "FROM 'in/' WHERE n > 0")
	l.put("1.csv", "n\n1\n")
	l.want(one)
	Must(t, l.SQL("SELECT 2 AS n").Write(t.Context(), l.out(), dalang.Append))
	Must(t, l.Read[dalang.Record](l.out()).Write(t.Context(), l.out(), dalang.Overwrite))
	l.put("0.csv", "n\n0\n")
	l.want(one, two)
	count := func(pattern string) int {
		found, _ := filepath.Glob(l.dir + "/out/" + pattern)
		return len(found)
	}
	Is(t, count("part-*"), 1)
	Is(t, count(storage.StateFolder+"/a/*"), 2)

	// A second copy commits while this one has read the same file.
	l.put("3.csv", "n\n3\n")
	var rival error
	overtake := sync.OnceFunc(func() { rival = l.run() })
	rows := l.SQL("FROM '" + l.in("") + "'").Filter(func(dalang.Record) bool { overtake(); return true })
	err := rows.Write(t.Context(), l.out(), dalang.Append, dalang.Incremental("a"))
	Must(t, rival)
	WantError(t, err, dalang.ErrFenced.Error())
	l.want(one, two, three)

	Must(t, l.ResetPosition(t.Context(), l.out(), "a"))
	Is(t, count(storage.StateFolder), 0)
	l.want(one, two, three, one, three)
}

// The folders are as the first release with named jobs has left them.
func TestStoredFoldersGoOn(t *testing.T) {
	l := newLoader(t, "FROM 'in/'")
	Must(t, os.CopyFS(l.dir, os.DirFS("testdata/followed-v1")))
	l.put("c.csv", "n\n3\n")
	l.want(one, two, three)
}
