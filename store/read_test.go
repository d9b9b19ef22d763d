package store_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/csv"
	"github.com/dalang/dalang/connector/jsonl"
	"github.com/dalang/dalang/connector/parquet"
	"github.com/dalang/dalang/internal/system/storage"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/teststore"
)

func testFoldersAndGlobs(t *testing.T, p place) {
	for _, name := range []string{"d/b.txt", "d/a.log", "d/sub/c.txt", "d/sub/deep/e.txt", "d/_skip.txt", "d/.tmp/f.txt", "d2/g.txt", "d.txt", "odd/[x].txt", "odd/x.txt"} {
		p.put(name, name+"\n")
	}
	p.put("empty.txt", "")
	all := []string{"d/a.log", "d/b.txt", "d/sub/c.txt", "d/sub/deep/e.txt"}
	for name, want := range map[string][]string{
		"d": all, "d/": all, "d/*": all, "d/**": all, "d.txt": {"d.txt"}, "empty.txt": nil, "d/_skip.txt": {"d/_skip.txt"}, "d/_*": {"d/_skip.txt"},
		"d/*.txt": {"d/b.txt"}, "d/**/*.txt": all[1:], "d*/?.txt": {"d/b.txt", "d2/g.txt"}, "d/s*/": all[2:], "*/sub/deep": all[3:],
		"{d/sub,d2}/[cg].txt": {"d/sub/c.txt", "d2/g.txt"}, "odd/[x].txt": {"odd/[x].txt"},
	} {
		t.Run(name, func(t *testing.T) { Want(t, p.ReadText(p.url(name)), want...) })
	}
	for _, name := range []string{"nothing", "nothing/", "d/*.csv", "d.txt/below", "d/su"} {
		if err := ErrorOf(t, p.ReadText(p.url(name))); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "no file matches "+p.url(name)) {
			t.Errorf("%s: %v", name, err)
		}
	}
	WantError(t, ErrorOf(t, p.ReadText(p.url("d/[a"))), "pattern")
}

func testPages(t *testing.T, p place) {
	// Some services make their token of a key, which so has all the awkward characters.
	var lines []string
	for i := range 1001 {
		lines = append(lines, fmt.Sprintf("a+b=c/%04d", i))
	}
	_, err := storage.Map(t.Context(), lines, func(_ context.Context, line string) (any, error) { return nil, p.store.Put(p.prefix+line, line) })
	Must(t, err)
	p.want("", lines...)
	Want(t, p.ReadText(p.url("a+b=c/*0")).Count(), 101)
}

func testOddKeys(t *testing.T, p place) {
	names := []string{"10:30", "a b", "a%20b", "a+b", "q?&=", "x#y", "é"}
	if p.store.Kind == "hdfs" {
		WantError(t, p.write("w/10:30", dalang.Create, "x"), "w/10:30", "Invalid")
		names = names[1:]
	}
	for _, name := range names {
		p.put("d/"+name, name)
		p.want("d/"+name, name)
		Must(t, p.write("w/"+name, dalang.Create, name))
	}
	p.want("d/", names...)
	p.want("w/", names...)
	Equal(t, p.keys("w/"), names)
}

type row struct {
	ID   int
	Note string
}

func rowOf(i int) row { return row{i, fmt.Sprintf("a \"note\",\nnumber %d", i)} }

func testFormats(t *testing.T, p place) {
	p = p.with(p.store.Address, dalang.Config{"dalang.testing.split-bytes": "100KiB"})
	var rows []row
	for i := range 20_000 {
		rows = append(rows, rowOf(i))
	}
	for name, at := range map[string]func(string) dalang.Location{
		"t.csv": func(url string) dalang.Location { return csv.File(url) }, "t.csv.zst": func(url string) dalang.Location { return csv.File(url) },
		"t.jsonl": func(url string) dalang.Location { return jsonl.File(url) }, "t.parquet": func(url string) dalang.Location { return parquet.File(url) },
		"t.obj": dalang.ObjectFile,
	} {
		for _, name := range []string{name, "folder-" + name + "/"} {
			t.Run(name, func(t *testing.T) {
				Must(t, p.FromSlice(rows[:15_000]).Write(t.Context(), at(p.url(name)), dalang.Create))
				Must(t, p.FromSlice(rows[15_000:]).Write(t.Context(), at(p.url(name)), dalang.Append))
				Want(t, p.Read[row](at(p.url(name))), rows...)
			})
		}
	}
	WantText(t, p.SQL(fmt.Sprintf("SELECT count(*) FROM '%s' a JOIN '%s' b USING (id)", p.url("folder-t.parquet"), p.url("t*.jsonl"))), `{"count":20000}`)
	Must(t, p.write("t.txt.gz", dalang.Create, "a", "b"))
	p.want("t.txt.gz", "a", "b")
	p.put("bad.csv", "a,b\n1,2\n3,4,5\n", "marked.txt", "\ufeffa\r\nb")
	WantText(t, p.Read[dalang.Record](csv.File(p.url("bad.csv"), csv.Header(true), csv.Rejects(p.url("rejects.csv")))).Select("a"), `{"a":1}`)
	WantText(t, p.Read[dalang.Record](csv.File(p.url("rejects.csv"))).Select("line"), `{"line":3}`)
	p.want("marked.txt", "a", "b")
}

func line(i int) string { return fmt.Sprintf("%09d %s", i, strings.Repeat("x", i%200)) }

// largeLines make more than two pieces of an upload.
const largeLines = 170_000

func (p place) large() dalang.Data[string] { return p.FromSlice(Range(largeLines)).Map(line) }

func checkLines(ctx context.Context, lines dalang.Data[string], want int) error {
	n := 0
	err := lines.ForEach(ctx, func(got string) error {
		if n++; got != line((n-1)%largeLines) {
			return fmt.Errorf("line %d is %q", n, got)
		}
		return nil
	})
	if err == nil && n != want {
		return fmt.Errorf("got %d lines, want %d", n, want)
	}
	return err
}

func testLargeObjects(t *testing.T, p place) {
	target := dalang.TextFile(p.url("large.txt"))
	Must(t, p.large().Write(t.Context(), target, dalang.Create))
	Must(t, checkLines(t.Context(), p.Read[string](target), largeLines))
	Must(t, p.FromSlice(Range(10)).Map(line).Write(t.Context(), target, dalang.Append))
	Must(t, checkLines(t.Context(), p.Read[string](target), largeLines+10))
	long := strings.Repeat("x", 10_000_000)
	Must(t, p.write("large.txt", dalang.Overwrite, "a", long, "b"))
	p.want("large.txt", "a", long, "b")
	Equal(t, p.keys(""), []string{"large.txt"})
}

func testChangeDuringRead(t *testing.T, p place) {
	p = p.with(p.store.Address, dalang.Config{"dalang.parallelism": "1", "dalang.testing.split-bytes": "64KiB", "dalang.memory": "8MiB"})
	p.put("a.txt", strings.Repeat("old\n", 100_000))
	replaced := false
	err := p.ReadText(p.url("a.txt")).ForEach(t.Context(), func(line string) error {
		if !replaced {
			p.put("a.txt", strings.Repeat("new\n", 100_000))
		}
		if replaced = true; line != "old" {
			t.Fatalf("read %q", line)
		}
		return nil
	})
	WantError(t, err, p.url("a.txt")+" changed while the job was reading it")
}

func pass(*http.Request) teststore.Fault { return teststore.Pass }

func testFewColumnsMoveFewBytes(t *testing.T, p place) {
	p, proxy := p.behind(nil, pass)
	var columns []string
	for i := range 30 {
		columns = append(columns, fmt.Sprintf("id / 64 + %d AS c%d", i, i))
	}
	rows := p.FromSlice(Range(20_000)).Map(func(int) row { return row{ID: rand.Int()} })
	Must(t, rows.Select(columns...).Write(t.Context(), parquet.File(p.url("wide.parquet")), dalang.Create))
	moved := func(query string) int64 {
		proxy.Bytes.Store(0)
		Is(t, len(Collect(t, p.SQL(fmt.Sprintf(query, p.url("wide.parquet"))))), 20_000)
		return proxy.Bytes.Load()
	}
	if few, all := moved("SELECT c3, c17 FROM '%s'"), moved("SELECT * FROM '%s'"); few > all*15/100 || all > 30*20_000*8*12/10 {
		t.Errorf("two columns moved %d bytes, and all moved %d", few, all)
	}
}

func testFewRowsMoveFewBytes(t *testing.T, p place) {
	p, proxy := p.behind(nil, pass)
	rows := p.FromSlice(Range(250_000)).Map(func(i int) row { return row{i, fmt.Sprint(rand.Int())} })
	Must(t, rows.Write(t.Context(), parquet.File(p.url("sorted.parquet")), dalang.Create))
	moved := func(rest string, count int) int64 {
		proxy.Bytes.Store(0)
		query := fmt.Sprintf("SELECT count(note) FROM (SELECT id, note || '.' AS note FROM '%s') t ", p.url("sorted.parquet"))
		WantText(t, p.SQL(query+rest), fmt.Sprintf(`{"count":%d}`, count))
		return proxy.Bytes.Load()
	}
	all := moved("WHERE id >= 0", 250_000)
	for _, rest := range []string{"WHERE id BETWEEN 70000 AND 70001", "JOIN (VALUES (70000), (70001)) v(id) USING (id)"} {
		if few := moved(rest, 2); few > all/6 {
			t.Errorf("%s moved %d bytes, and all rows moved %d", rest, few, all)
		}
	}
}

func testReadsAhead(t *testing.T, p place) {
	var waiting, most atomic.Int64
	p, proxy := p.behind(dalang.Config{"dalang.parallelism": "1"}, func(*http.Request) teststore.Fault {
		most.Store(max(most.Load(), waiting.Add(1)))
		time.Sleep(20 * time.Millisecond)
		waiting.Add(-1)
		return teststore.Pass
	})
	const objects = 60
	for i := range objects {
		p.put(fmt.Sprint(i), "x\n")
	}
	p.want("", slices.Repeat([]string{"x"}, objects)...)
	if requests := proxy.Requests.Load(); most.Load() < 4 || requests > objects+5 {
		t.Errorf("%d requests, of which at most %d at once", requests, most.Load())
	}
}
