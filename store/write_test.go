package store_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	"github.com/dalang/dalang/internal/system/storage"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// wantOnlyParts checks that a folder has nothing but its marker and the parts that hold these lines.
func (p place) wantOnlyParts(folder string, lines ...string) {
	p.t.Helper()
	keys := p.keys(folder)
	Is(p.t, keys[0], "_SUCCESS")
	var got []string
	for _, key := range keys[1:] {
		if got = append(got, Collect(p.t, p.ReadText(p.url(folder+key)))...); !strings.HasPrefix(key, "part-") {
			p.t.Errorf("%s is left", key)
		}
	}
	Equal(p.t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(lines)))
}

func testModes(t *testing.T, p place) {
	for _, name := range []string{"file", "folder/"} {
		Must(t, p.write(name, dalang.Append, "2", "1"))
		if err := p.write(name, dalang.Create, "x"); !errors.Is(err, fs.ErrExist) {
			t.Errorf("Create gave %v", err)
		}
		Must(t, p.write(name, dalang.Append, "0"))
		p.want(name, "2", "1", "0")
		Must(t, p.ReadText(p.url(name)).WriteText(t.Context(), p.url(name), func(line string) string { return line + line }))
		p.want(name, "22", "11", "00")
	}
	p.wantOnlyParts("folder/", "22", "11", "00")
	Must(t, p.write("folder/", dalang.Overwrite))
	p.want("folder")
	WantError(t, p.write("folder", dalang.Overwrite, "x"), "is a folder")
	WantError(t, p.write("file/", dalang.Overwrite, "x"), "is a file")
	WantError(t, p.Run(t.Context(), p.FromSlice([]string{"a"}).To(dalang.TextFile(p.url("twice/")), dalang.Append), p.FromSlice([]string{"b"}).To(dalang.TextFile(p.url("twice/")), dalang.Append)), "both write")
	Equal(t, p.keys("twice/"), nil)
}

func testOthersOutput(t *testing.T, p place) {
	p.put("precious/notes.txt", "x", "unfinished/part-00000", "x", "spark/part-00001-b.txt", "b", "spark/part-00000-a.txt", "a", "spark/_SUCCESS", "")
	WantError(t, p.write("precious/", dalang.Overwrite, "y"), `holds "notes.txt"`)
	WantError(t, p.write("unfinished/", dalang.Overwrite, "y"), "has no _SUCCESS")
	Equal(t, p.keys("precious/"), []string{"notes.txt"})
	Must(t, p.write("spark/", dalang.Append, "c"))
	p.want("spark/", "a", "b", "c")
	Must(t, p.write("spark/", dalang.Overwrite, "d"))
	p.wantOnlyParts("spark/", "d")
}

func testAddedParts(t *testing.T, p place) {
	Must(t, errors.Join(p.write("out/", dalang.Create, "ours"), p.write("elsewhere/", dalang.Create, "copied")))
	p.put("out/part-00001-spark.txt", "theirs", "out/"+p.keys("elsewhere/")[1], "copied")
	p.want("out/", "ours", "copied", "theirs")
	Must(t, p.write("out/", dalang.Append, "more"))
	p.want("out/", "ours", "more", "copied", "theirs")
	p.put("elsewhere/extra.txt", "before", "elsewhere/z.txt", "after")
	p.want("elsewhere/", "before", "copied", "after")
	WantError(t, p.write("elsewhere/", dalang.Append, "x"), `holds "extra.txt"`)
	WantError(t, p.write("elsewhere/", dalang.Overwrite, "x"), `holds "extra.txt"`)
	p.wantOnlyParts("out/", "ours", "more", "copied", "theirs")

	Must(t, p.ReadText(p.url("out/")).WriteText(t.Context(), p.url("out/"), strings.ToUpper))
	p.wantOnlyParts("out/", "OURS", "MORE", "COPIED", "THEIRS")
	p.put("out/part-00001-spark.txt", "again")
	p.want("out/", "OURS", "MORE", "COPIED", "THEIRS", "again")
}

// copyFolder copies every object, the manifest too, as `aws s3 cp --recursive` does. Each holds one line.
func (p place) copyFolder(from, to string) {
	for _, key := range p.keys(from) {
		p.put(to+key, p.content(from+key))
	}
}

func testCopiedOver(t *testing.T, p place) {
	Must(t, errors.Join(p.write("a/", dalang.Create, "a"), p.write("b/", dalang.Create, "b")))
	p.copyFolder("a/", "b/")
	p.want("b/", "a", "b")

	// The parts of a job that is still writing are not adopted.
	staging, create := p.stage("b/", dalang.Append)
	part, _ := create("uncommitted\n")
	Must(t, part.Close())
	Must(t, p.write("b/", dalang.Append, "c"))
	p.want("b/", "a", "b", "c")
	staging.Close()
	Must(t, p.write("b/", dalang.Append, "d"))
	p.want("b/", "a", "b", "c", "d")

	p.copyFolder("a/", "b/")
	WantSet(t, p.ReadText(p.url("b/")), "a", "b", "c", "d")
	Must(t, p.write("b/", dalang.Overwrite, "e"))
	p.wantOnlyParts("b/", "e")

	// Version 1 does not say which folder it is from.
	const old = "part-00000-ABCDEFGHIJKLMNOP-0-AAAAAAAA"
	p.put("b/"+old, "old", "b/_SUCCESS", `{"dalang":1,"parts":["`+old+`"]}`)
	WantError(t, ErrorOf(t, p.ReadText(p.url("b/"))), "does not list part-")
	WantError(t, p.write("b/", dalang.Append, "f"), "does not list part-")
	p.wantOnlyParts("b/", "e", "old")
}

func (p place) content(name string) string {
	return strings.Join(Collect(p.t, p.ReadText(p.url(name))), "\n")
}

// wantRefused checks that a folder is neither read nor appended to, and that it keeps all its objects.
func (p place) wantRefused(folder string) {
	p.t.Helper()
	before := p.keys(folder)
	WantError(p.t, ErrorOf(p.t, p.ReadText(p.url(folder))), "does not list part-", "empty this file")
	WantError(p.t, p.write(folder, dalang.Append, "refused"), "does not list part-")
	Equal(p.t, p.keys(folder), before)
}

func testRestoredManifest(t *testing.T, p place) {
	Must(t, p.write("out/", dalang.Create, "a"))
	backup, firstPart := p.content("out/_SUCCESS"), p.keys("out/")[1]
	Must(t, p.write("out/", dalang.Append, "b"))
	p.put("out/_SUCCESS", backup)
	p.wantRefused("out/")
	p.put("out/_SUCCESS", "")
	Must(t, p.write("out/", dalang.Append, "c"))
	p.wantOnlyParts("out/", "a", "b", "c")

	// Nor is a part that is put back taken for a leftover.
	Must(t, errors.Join(p.write("out/", dalang.Overwrite, "d"), p.write("out/", dalang.Append, "e")))
	p.put("out/"+firstPart, "a")
	p.wantRefused("out/")
	Must(t, p.write("out/", dalang.Overwrite, "f"))
	p.wantOnlyParts("out/", "f")
}

func testAddedDuringOverwrite(t *testing.T, p place) {
	for name, add := range map[string]func(){
		"theirs/": func() { p.put("theirs/part-00000-spark.txt", "added") },
		"ours/":   func() { Must(t, p.write("ours/", dalang.Append, "added")) },
	} {
		Must(t, p.write(name, dalang.Create, "old"))
		staging, create := p.stage(name, dalang.Overwrite)
		part, partName := create("new\n")
		Must(t, part.Close())
		add()
		WantError(t, staging.Commit(t.Context(), []string{partName}), "another writer has added part-")
		staging.Close()
		p.wantOnlyParts(name, "old", "added")
	}
}

func testPartitions(t *testing.T, p place) {
	write := func(mode dalang.Mode, rows ...row) error {
		return p.FromSlice(rows).Write(t.Context(), parquet.File(p.url("day=1/"), parquet.PartitionBy("Note")), mode)
	}
	read := func(name string) dalang.Data[row] { return p.Read[row](parquet.File(p.url(name))) }
	Must(t, write(dalang.Create, row{1, "gone"}))
	Must(t, write(dalang.Overwrite, row{2, "b"}, row{3, "a/b: c"}))
	Must(t, write(dalang.Append, row{4, "b"}))
	p.put("day=1/Note=b/part-00000-AAAAAAAAAAAAAAAA-1-AAAAAAAA.parquet", "left by a killed run")
	p.put("day=1/_dalang-run-AAAAAAAAAAAAAAAA", "its marker")
	Want(t, read(""), row{3, "a/b: c"}, row{2, "b"}, row{4, "b"})
	Want(t, read("day=1/Note=b/"), row{2, "b"}, row{4, "b"})
	Want(t, read("*/*=b/*.parquet"), row{2, "b"}, row{4, "b"})
	WantText(t, p.SQL(fmt.Sprintf("SELECT sum(day) FROM '%s'", p.url(""))), `{"sum":3}`)
	Equal(t, p.keys("day=1/Note=gone/"), nil)
	WantError(t, p.FromSlice([]row{{}}).Write(t.Context(), parquet.File(p.url("day=1/")), dalang.Append), "partitioned by")
}

func testReplacedPartitions(t *testing.T, p place) {
	folder := parquet.File(p.url("t/"), parquet.PartitionBy("k"))
	rows := func(values string) dalang.Table {
		return p.SQL("SELECT k, n::bigint FROM (VALUES " + values + ") v(k, n)")
	}
	want := func(values string, parts int) {
		t.Helper()
		WantText(t, p.SQL("SELECT string_agg(k || n, ' ' ORDER BY k, n) AS v FROM $1", p.url("t/")), `{"v":"`+values+`"}`)
		Is(t, len(p.keys("t/")), parts+1)
	}
	Must(t, rows("('a', 1), ('b', 1), ('c', 1)").Write(t.Context(), folder, dalang.ReplacePartitions))
	Must(t, rows("('b', 2), ('d', 2)").Write(t.Context(), folder, dalang.ReplacePartitions))
	want("a1 b2 c1 d2", 4)

	// A part that comes while the job runs is not dropped unseen: the job starts again.
	rival := sync.OnceValue(func() error { return rows("('c', 9), ('e', 9)").Write(t.Context(), folder, dalang.Append) })
	var calls atomic.Int64
	meeting := rows("('c', 3)").TryMap(func(r dalang.Record) (dalang.Record, error) { calls.Add(1); return r, rival() })
	type row struct {
		K string `dalang:"k"`
		N int    `dalang:"n"`
	}
	typed := meeting.Map(func(r dalang.Record) row { return row{r.Get("k").(string), 3} })
	Must(t, typed.Write(t.Context(), folder, dalang.Overwrite, dalang.Where("k IN ('c', 'd')")))
	want("a1 b2 c3 e9", 4)
	Is(t, calls.Load(), 2)

	_, err := p.Exec(t.Context(), "DELETE FROM $1 WHERE k = 'a'", p.url("t/"))
	Must(t, err)
	want("b2 c3 e9", 3)
}

func testFailedJob(t *testing.T, p place) {
	failing := p.large().TryMap(func(text string) (string, error) {
		if text == line(largeLines-1) {
			return "", errors.New("at the end")
		}
		return text, nil
	})
	for _, name := range []string{"file", "folder/"} {
		Must(t, p.write(name, dalang.Create, "old"))
		before := p.keys("")
		WantError(t, failing.Write(t.Context(), dalang.TextFile(p.url(name)), dalang.Overwrite), "at the end")
		WantError(t, failing.Write(t.Context(), dalang.TextFile(p.url("new-"+name)), dalang.Append), "at the end")
		p.want(name, "old")
		Equal(t, p.keys(""), before)
	}
}

// stage does by hand what a job does, up to its tasks. create starts a part.
func (p place) stage(name string, mode dalang.Mode) (s storage.Staging, create func(text string) (io.Closer, string)) {
	settings := storage.DefaultSettings()
	settings.Values = map[string]string{}
	for key, value := range p.store.Config(p.store.Address) {
		settings.Values[strings.TrimPrefix(key, "dalang.")] = value
	}
	ctx := p.t.Context()
	store, err := storage.For(p.url(name), settings)
	Must(p.t, err)
	s, err = store.Stage(ctx, storage.Target{URL: p.url(name), Mode: storage.Mode(mode)})
	Must(p.t, err)
	return s, func(text string) (io.Closer, string) {
		w, part, err := s.Place().CreatePart(ctx, "", 0)
		Must(p.t, err)
		_, err = io.WriteString(w, text)
		Must(p.t, err)
		return w, part
	}
}

func testLateAttempt(t *testing.T, p place) {
	staging, create := p.stage("out/", dalang.Create)
	stalled, lateName := create("1\n2\n3\n4\n")
	loser, _ := create("1\n2\n3\n4\n")
	retry, name := create("1\n2\n3\n4\n")
	Must(t, errors.Join(loser.Close(), retry.Close(), staging.Commit(t.Context(), []string{name})))
	p.want("out/", "1", "2", "3", "4")
	staging.Close()
	if stalled.Close() == nil {
		t.Error("the late attempt succeeded")
	}
	p.wantOnlyParts("out/", "1", "2", "3", "4")

	// One that lands, and is killed before it can take its part back, is not taken for another program's.
	p.put("out/"+lateName, "1\n")
	p.want("out/", "1", "2", "3", "4")
}

func testKilledRun(t *testing.T, p place) {
	staging, create := p.stage("out/", dalang.Create)
	part, _ := create("uncommitted\n")
	Must(t, part.Close())
	p.put("other.txt", "other")
	p.want("", "other")
	Must(t, p.write("out/", dalang.Append, "a"))
	p.want("out/", "a")
	Must(t, p.write("out/", dalang.Overwrite, "b"))
	p.wantOnlyParts("out/", "b")
	staging.Close()

	// One that was only slow must not commit the parts that it has lost.
	staging, create = p.stage("out/", dalang.Append)
	defer staging.Close()
	part, name := create("slow\n")
	Must(t, errors.Join(part.Close(), p.write("out/", dalang.Overwrite, "c")))
	WantError(t, staging.Commit(t.Context(), []string{name}), "another job has replaced the folder")
	p.wantOnlyParts("out/", "c")
}

func testConcurrentWriters(t *testing.T, p place) {
	lines := []string{"a", "b", "c", "d"}
	race := func(name string, mode dalang.Mode) (winners []string) {
		var writers sync.WaitGroup
		errs := make([]error, len(lines))
		for i, line := range lines {
			writers.Go(func() { errs[i] = p.write(name, mode, line) })
		}
		writers.Wait()
		for i, err := range errs {
			if err == nil {
				winners = append(winners, lines[i])
			} else if mode == dalang.Append {
				t.Error(err)
			}
		}
		return winners
	}
	for _, name := range []string{"file", "folder/"} {
		race("appended-"+name, dalang.Append)
		WantSet(t, p.ReadText(p.url("appended-"+name)), lines...)
		winners := race("created-"+name, dalang.Create)
		Is(t, len(winners), 1)
		p.want("created-"+name, winners...)
	}
	p.wantOnlyParts("appended-folder/", lines...)
}

func testManifest(t *testing.T, p place) {
	const first, second = "part-00007-ABCDEFGHIJKLMNOP-0-AAAAAAAA.txt", "part-00000-QRSTUVWXYZ234567-0-BBBBBBBB.txt"
	p.put("v1/"+first, "1", "v1/"+second, "2", "v1/readme.txt", "3")
	p.put("v1/_SUCCESS", `{"dalang":1,"parts":["`+first+`","`+second+`"]}`)
	p.want("v1/", "1", "2", "3")
	// The stamp is that of an earlier object of this name.
	const removed = `"removed":{"part-00003":"1767225600 9dd4e461268c8034f5c8564e155c67a6"}`
	const after = `,"after":["BBBBBBBBBBBBBBBB"]`
	p.put("v2/"+first, "1", "v2/"+second, "2", "v2/part-00003", "3")
	p.put("v2/_SUCCESS", `{"dalang":2,"folder":"AAAAAAAAAAAAAAAA","parts":["`+first+`","`+second+`"],`+removed+after+`}`)
	p.want("v2/", "1", "2", "3")
	p.put("copied/"+first, "1")
	p.want("copied/", "1")
	for text, want := range map[string]string{
		`{"dalang":1,"parts":["part-00009"]}`: "it lists part-00009, which is missing",
		`{"dalang":4}`:                        "format version 4",
		`{"dalang":1,"par`:                    "damaged",
	} {
		p.put("copied/_SUCCESS", text)
		WantError(t, ErrorOf(t, p.ReadText(p.url("copied/"))), "copied/_SUCCESS", want)
	}
	p.put("copied/_SUCCESS", `{"committer": "magic"}`)
	p.want("copied/", "1")
}
