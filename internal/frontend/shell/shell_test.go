package shell

// What is on the screen is tested in a terminal, by python/tests/test_shell.py.

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rivo/uniseg"
	"pgregory.net/rapid"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/sql"
)

func TestOnlyASemicolonOutsideQuotesFinishes(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "-- a": true, "SELECT 1": false, "SELECT 1;": true, "SELECT 1; -- it's": true, "SELECT 1 -- ;": false,
		"SELECT ';": false, "SELECT 'a'';": false, `SELECT ";`: false, `SELECT E'\';`: false, `SELECT '\';`: true,
		"SELECT $a$ $$;": false, "SELECT $a$;$a$;": true, "SELECT 1; /* /* */;": false, "SELECT 1; SELECT": false,
		"SELECT `a`, 1x, ‘b’;": true, "SELECT `a`": false, ".read it's": true, "SELECT\n.5": false,
		"SELECT '\n.quit": false, "SELECT 1; /*\n a */": true,
		"SELECT 1;\n.mode csv": true, ".mode csv\nSELECT 1": false, "exit": true, "SELECT\nexit": false,
	} {
		if got := new(shell).IsFinished(text); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestAnyDraftCanBeRead(t *testing.T) {
	words := strings.Fields(`select from join with as t . , ( ) ; ' " $$ /* -- e' 1x $1 summarize csv 東 pivot ` + "` \xff")
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.SampledFrom(append(words, " ", " ", " ", "\n"))
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "words"), "")
		draft := sql.ReadDraft(text)
		if stub := draft.Stub(); stub.Offset > len(text) {
			t.Fatalf("the stub is %+v", stub)
		}
		for _, m := range draft.Mentions(len(text)) {
			if !strings.Contains(m.Query, " FROM ") {
				t.Fatalf("a mention is %+v", m)
			}
		}
	})
}

func TestSecretsAreNotStored(t *testing.T) {
	h := openHistory(t.TempDir())
	harmless := []string{"SELECT token, count(*) FROM 'words.csv' GROUP BY 1;", "FROM 'https://host/a.csv';"}
	for _, text := range append([]string{
		"FROM kafka('kafka://b/t', password => 'x');", "FROM kafka('kafka://b/t', registry_PASSWORD = $$x$$);",
		"FROM 'https://ann:x@host/a.csv';", "FROM 'https://x@host/a.csv';", "FROM 'https://host/a.csv?sig=x';",
		"FROM 's3://key:x/y@bucket/a.csv';", "CREATE SECRET (KEY_ID 'x');", "SET s3_session_token = 'x';",
		"FROM shop.query('ALTER ROLE ann PASSWORD ''x''');", ".read 'https://ann:x@host/a.sql'",
		"CREATE USER ann IDENTIFIED BY 'x';", "FROM csv('a', headers => {'Authorization': 'Basic x'});",
		"SET s3_session_token TO 'x';", "ATTACH 'a' (API_KEY 'x');", "-- postgres://ann:x@db/shop",
	}, harmless...) {
		if err := h.add(text); err != nil {
			t.Fatal(err)
		}
	}
	if stored := openHistory(h.folder).entries; !slices.Equal(stored, harmless) || len(h.entries) != 17 {
		t.Errorf("%q are stored, and %d remembered", stored, len(h.entries))
	}
}

func TestStoredHistoryOpens(t *testing.T) {
	want := []string{"SELECT 1;", "SELECT city\nFROM '東京.csv';", ".tables"}
	if got := openHistory("testdata").entries; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestHistoryKeepsTheNewest(t *testing.T) {
	var entries []string
	for i := range mostEntries + 5 {
		entries = append(entries, fmt.Sprint(i))
	}
	if kept := newest(entries); !slices.Equal(kept, entries[5:]) {
		t.Errorf("%d are kept, from %s on", len(kept), kept[0])
	}
	if kept := newest(slices.Repeat([]string{strings.Repeat("x", mostEntryBytes)}, 20)); len(kept) != 16 {
		t.Errorf("%d long ones are kept", len(kept))
	}
}

func TestTheEndsOfAResultAreKept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k := &keptRows{most: rapid.IntRange(1, 9).Draw(t, "most"), schema: table.Schema{{Type: table.Of(table.Int)}}}
		var all []string
		for _, size := range rapid.SliceOf(rapid.IntRange(0, 7)).Draw(t, "sizes") {
			var numbers table.Slice[int64]
			for range size {
				numbers, all = append(numbers, int64(len(all))), append(all, fmt.Sprint(len(all)))
			}
			k.add(&table.Batch{Rows: size, Columns: []table.Vector{{Values: numbers}}})
		}
		want := all
		if len(all) > k.most {
			want = slices.Concat(all[:(k.most+1)/2], all[len(all)-k.most/2:])
		}
		if got := slices.Concat(slices.Concat(k.first, k.last)...); !slices.Equal(got, want) || k.count != len(all) {
			t.Fatalf("got %v of %d, want %v", got, k.count, want)
		}
	})
}

func TestATableFitsAnyWindow(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab 東京é\u0301😀\x1b\n\u202e")), 0, 60, -1)
	rapid.Check(t, func(t *rapid.T) {
		k := &keptRows{first: [][]string{nil}, count: 1}
		for _, name := range rapid.SliceOfN(text, 1, 20).Draw(t, "names") {
			k.schema = append(k.schema, table.Column{Name: name, Type: table.Of(table.Text)})
			k.first[0] = append(k.first[0], text.Draw(t, "value"))
		}
		window := rapid.IntRange(5, 200).Draw(t, "window")
		lines, _ := k.asTable(window)
		for _, line := range lines {
			if uniseg.StringWidth(line) > window || strings.ContainsAny(line, "\x1b\n\u202e") {
				t.Fatalf("a line is %q", line)
			}
		}
	})
}
