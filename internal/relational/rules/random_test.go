package rules_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	"github.com/dalang/dalang/internal/relational/rules"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/sqlite"
)

// Every table and every query has these three columns. Their few values make for many matches, zeros and NULLs.
type row struct{ A, B, C *int }

// In a form, a capital letter in braces is a hole: Q for a query, T for a table, J for a join, E for a test of a
// subquery, and P and V for a condition and a value over the table x. Small letters are the same over x and y.
// A division is always guarded, so no query may fail.
var forms = map[string][]string{
	"T": {"few", "more", "file", "db.many", "last", "(SELECT (s).a, (s).b, (l[1]).c FROM nested)",
		"(SELECT (e).a, (s).b, (e).c FROM (SELECT s, unnest(l) AS e FROM nested) AS u)",
		"({Q})", "({Q})", "({Q})"},
	"Q": {
		"SELECT * FROM {T} x WHERE {P}",
		"SELECT * FROM {T} x WHERE {P} AND x.b <> 0 AND 6 / x.b > x.a",
		"SELECT {V} AS a, {V} AS b, x.c FROM {T} x",
		"SELECT (x.a + 1) * x.b AS a, (x.a + 1) * x.b - x.c AS b, {V} AS c FROM {T} x",
		"SELECT x.a, y.b, {v} AS c FROM {T} x JOIN {T} y ON x.a = y.a AND {p} WHERE {p}",
		"SELECT x.a, y.b, y.c FROM {T} x, {T} y WHERE (x.c = y.c AND {p}) OR (x.c = y.c AND {p})",
		"SELECT x.a, y.b, z.c FROM {T} x, {T} y, few z WHERE x.a = z.a AND y.b = z.b AND {p}",
		"SELECT x.c AS a, y.b, y.c FROM {T} x JOIN {T} y USING (a) WHERE (x.b = 1 AND y.c = 2) OR " +
			"(x.b = 0 AND y.c = 1)",
		"SELECT x.a, y.b, y.c FROM {T} x LEFT JOIN {T} y ON x.b = y.a AND {p} WHERE {p}",
		"SELECT x.a, y.b, y.c FROM {T} x RIGHT JOIN {T} y ON x.b = y.a AND {p} WHERE {p}",
		"SELECT x.a, y.b, y.c FROM {T} x FULL JOIN {T} y ON x.b = y.a AND {p} WHERE {p}",
		"SELECT x.a, count(*) AS b, min({V}) AS c FROM {T} x GROUP BY x.a",
		"SELECT x.a + x.b AS a, count(DISTINCT x.c) AS b, count(x.b) AS c FROM {T} x GROUP BY 1",
		"SELECT count(*) AS a, max(x.b) AS b, sum(x.c)::bigint AS c FROM {T} x WHERE {P}",
		"SELECT y.a, count(*) AS b, sum(x.b)::bigint AS c FROM db.many x JOIN {T} y ON x.a = y.c GROUP BY y.a",
		"SELECT count(x.a) AS a, min(x.b) AS b, count(*) AS c FROM (SELECT * FROM db.many UNION ALL ({Q})) x",
		"SELECT 1 AS a, count(*) AS b, 2 AS c FROM (SELECT * FROM db.many UNION ALL ({Q})) x WHERE {P} GROUP BY 1",
		"SELECT DISTINCT * FROM {T} x",
		"SELECT x.a, count(*) OVER (PARTITION BY x.a ORDER BY x.b) AS b, max({V}) OVER () AS c FROM {T} x",
		"SELECT * FROM {T} x QUALIFY {P} AND rank() OVER (PARTITION BY x.a, x.c ORDER BY x.b) <= 2 AND x.a > 0",
		"SELECT x.a, x.b, count(x.c) + grouping(x.a) AS c FROM {T} x GROUP BY CUBE (x.a, x.b)",
		"SELECT x.a, y.b, y.c FROM {T} x ASOF LEFT JOIN (SELECT a, b, max(c) AS c FROM {T} x GROUP BY a, b) y " +
			"ON x.a = y.a AND x.b >= y.b WHERE {p}",
		"SELECT * FROM {T} x ORDER BY x.c, x.b DESC, x.a",
		"SELECT * FROM {T} x ORDER BY x.c, x.b DESC, x.a LIMIT 4 OFFSET 1",
		"({Q}) UNION ALL ({Q})",
		"({Q}) EXCEPT ALL ({Q})",
		"({Q}) INTERSECT ({Q})",
		"WITH w AS ({Q}) SELECT * FROM w x WHERE {P}",
		"WITH w AS ({Q}) SELECT x.a, y.b, y.c FROM w x JOIN w y ON x.a = y.b WHERE {p}",
		"SELECT * FROM {T} x WHERE EXISTS (SELECT 1 FROM {T} y WHERE x.a = y.a AND {p}) AND {P}",
		"SELECT * FROM {T} x WHERE NOT EXISTS (SELECT 1 FROM {T} y WHERE x.a = y.b AND {p})",
		"SELECT * FROM {T} x WHERE x.a NOT IN (SELECT y.b FROM {T} y WHERE {p}) OR {P}",
		"SELECT x.a, y.b, z.c FROM {T} x LEFT JOIN {T} y ON x.b = y.a AND {p} JOIN few z ON z.a = x.a WHERE {p}",
		"SELECT x.a, y.b, z.c FROM {T} x LEFT JOIN {T} y ON x.b = y.a JOIN more z ON z.a = y.c LEFT " +
			"JOIN few u ON u.b = y.b",
		"SELECT x.a, y.b, y.c FROM {T} x, {T} y WHERE x.a = y.a AND y.b IN (SELECT c FROM {T} x WHERE {P}) AND {p}",
		"SELECT x.a, y.b, y.c FROM {T} x, few y WHERE x.b = y.b AND (x.a NOT IN (SELECT c FROM {T} x) OR {p})",
		"SELECT x.a, y.b, z.c FROM {T} x, {T} y, few z WHERE x.a = y.a AND z.a = y.a AND x.b = z.a AND y.a < 2",
		"WITH w AS ({Q}) SELECT x.a, y.b, y.c FROM w x, w y WHERE x.a = y.a AND x.b = 0 AND y.b > 0 AND {p}",
		"WITH w AS ({Q}) SELECT * FROM w x WHERE {P} UNION ALL SELECT * FROM w x WHERE {P}",
		"WITH w AS (SELECT x.a, y.b, y.c FROM file x, file y) SELECT * FROM w x WHERE a IN (SELECT c " +
			"FROM w x WHERE {P})",
		"SELECT * FROM (SELECT a, b, 1 AS c FROM {T} x UNION ALL SELECT a, count(*), 2 FROM file " +
			"GROUP BY a) x WHERE c = 1",
		"WITH w AS ({Q}) SELECT (SELECT count(*) FROM w WHERE a > 0) AS a, (SELECT max(b) FROM w WHERE a > 0) AS b, " +
			"(SELECT min(c) FROM w x WHERE {P}) AS c",
		"SELECT x.a, y.b, y.c FROM few x {J} (SELECT a + 7 * b AS a, count(*) AS b, max(c) AS c FROM " +
			"huge GROUP BY 1) y " +
			"ON x.a = y.a AND {p}",
		"SELECT * FROM few x WHERE {E} (SELECT 1 FROM huge y, huge z WHERE y.b = z.c AND x.a = y.a AND {p})",
		"SELECT count(DISTINCT x.a) AS a, sum(x.b)::bigint AS b, count(*) AS c FROM {T} x WHERE {P}",
		"SELECT * FROM {T} x WHERE (x.a + 1) * x.b > 0 AND (x.a + 1) * x.b < 3",
		"SELECT x.a, x.b, (SELECT count(*) FROM {T} y WHERE {p}) AS c FROM {T} x",
	},
	"E": {"EXISTS", "NOT EXISTS", "x.b = 1 OR EXISTS"},
	"J": {"JOIN", "LEFT JOIN", "RIGHT JOIN"},
	"P": {
		"{V} > {V}", "x.a = 1", "x.b <> 0", "x.c IS NULL", "x.b IN (0, 2)", "x.c IS NOT DISTINCT FROM x.a", "1 = 0", "1 = 1",
		"({P} OR {P})", "({P} AND {P})", "NOT ({P})",
	},
	"V": {"x.a", "x.b", "x.c", "1", "x.a + x.b", "coalesce(x.c, 0)", "CASE WHEN x.a <> 0 THEN 6 / x.a END"},
	"p": {"{P}", "y.b > 0", "y.c IS NULL", "coalesce(y.a, 1) = 1", "x.c = y.c", "{v} <= {v}", "({p} OR {p})", "({p} AND {p})"},
	"v": {"{V}", "y.a", "y.c", "x.b - y.b"},
}

// draw fills a hole. At depth 0 it takes no form with a hole of a query or of its own kind.
func draw(t *rapid.T, hole string, depth int) string {
	choices := slices.DeleteFunc(slices.Clone(forms[hole]), func(form string) bool {
		return depth <= 0 && (strings.Contains(form, "{Q}") || strings.Contains(form, "{"+hole+"}"))
	})
	// rapid prefers small numbers, which would leave out the later forms.
	text := choices[rapid.Uint32().Draw(t, hole)*2654435761>>8%uint32(len(choices))]
	for {
		before, rest, hasHole := strings.Cut(text, "{")
		if !hasHole {
			return text
		}
		inner, after, _ := strings.Cut(rest, "}")
		text = before + draw(t, inner, depth-1) + after
	}
}

func rowsOf(seed, count int) (rows []row) {
	value := func(n int) *int {
		if n%5 == 4 {
			return nil
		}
		return new(n%5 - 1)
	}
	for i := range count {
		n := (i + seed) * (i + 7)
		rows = append(rows, row{value(n + i), value(n / 3), value(n / 7)})
	}
	return rows
}

// run makes a call of each query, of which each knows the one before as "last".
func run(ctx context.Context, s *dalang.Session, path string, queries []string) (rows []string, err error) {
	few, more := s.FromSlice(rowsOf(1, 5)).View("few"), s.FromSlice(rowsOf(2, 12)).View("more")
	file := s.Read[dalang.Record](parquet.File(path)).View("file")
	nested := s.Read[dalang.Record](parquet.File(path + ".nested")).View("nested")
	// Some rules fire only for what seems large.
	huge := s.FromSlice(rowsOf(5, 30)).Cardinality(1, func([]int64) int64 { return 1e9 }).View("huge")
	last := s.SQL("SELECT * FROM few", few)
	for _, query := range queries {
		last = s.SQL(query, few, more, file, nested, huge, last.View("last"))
	}
	records, err := last.Collect(ctx)
	for _, record := range records {
		rows = append(rows, record.String())
	}
	slices.Sort(rows)
	return rows, err
}

func TestRandomQueries(t *testing.T) {
	db := sqlite.New("db", t.TempDir()+"/shop.db")
	session := func(skipped ...string) *dalang.Session {
		config := dalang.Config{"dalang.platforms": "local", "dalang.parallelism": "1"}
		if len(skipped) > 0 {
			config["dalang.testing.skip-rules"] = strings.Join(skipped, ",")
		}
		return NewHarness(t, config, local.New(), db).Session
	}
	asWritten := session(rules.Names()...)
	Must(t, asWritten.FromSlice(rowsOf(3, 40)).Write(t.Context(), db.Table("many"), dalang.Create))
	path := t.TempDir() + "/file.parquet"
	Must(t, asWritten.FromSlice(rowsOf(4, 10)).Write(t.Context(), parquet.File(path), dalang.Create))
	nested := asWritten.SQL("SELECT CASE WHEN a <> 0 THEN {a: a, b: b} END AS s, [{a: a, c: c}] AS l FROM $1", path)
	Must(t, nested.Write(t.Context(), parquet.File(path+".nested"), dalang.Create))
	allBut := map[string]*dalang.Session{"none": session()}
	for _, name := range rules.Names() {
		allBut[name] = session(name)
	}
	rapid.Check(t, func(r *rapid.T) {
		queries := []string{draw(r, "Q", 2), draw(r, "Q", 2)}
		want, err := run(t.Context(), asWritten, path, queries)
		if err != nil {
			r.Fatalf("%q as written: %v", queries, err)
		}
		const rulesTried = 8
		skipped := rapid.Permutation(rules.Names()).Draw(r, "rules")[:rulesTried]
		for _, name := range append(skipped, "none") {
			got, err := run(t.Context(), allBut[name], path, queries)
			if err != nil || !slices.Equal(got, want) {
				r.Fatalf("%q with all rules but %s: %v\ngot %v\nwant %v", queries, name, err, got, want)
			}
		}
	})
}
