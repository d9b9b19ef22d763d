package database_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
	"github.com/dalang/dalang/platform/duckdb"
)

// The shapes read a and b, which have an id, a key k and a value v.
var shapes = []string{
	"SELECT a.id, b.id AS other FROM a {join} b ON a.k = b.k",
	"SELECT a.id, b.id AS other, b.v FROM a LEFT JOIN b ON a.k = b.k AND a.v {compare} b.v",
	"SELECT a.id, b.id AS other FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k AND a.id < b.id",
	"SELECT a.k, count(*) AS n, count(b.v) AS m, min(b.v) AS low, max(a.v) AS high, sum(a.id) AS ids FROM a {join} b ON a.k = b.k GROUP BY a.k",
	"SELECT k, count(DISTINCT v) AS n, max(v) AS high FROM a GROUP BY k HAVING count(*) {compare} 2",
	"SELECT DISTINCT k, v FROM a",
	"SELECT id, k FROM a ORDER BY k {direction}, v {direction}, id LIMIT 9 OFFSET 2",
	"SELECT k FROM a {set} SELECT k FROM b",
	"SELECT id FROM a WHERE k {not} IN (SELECT k FROM b)",
	"SELECT id FROM a WHERE {not} EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.v {compare} a.v)",
	"SELECT id, (SELECT max(v) FROM b WHERE b.k = a.k) AS high FROM a",
	"SELECT id FROM a WHERE v {compare} (SELECT min(v) FROM b)",
	"SELECT id, rank() OVER w AS r, min(v) OVER w AS low, sum(id) OVER w AS ids FROM a " +
		"WINDOW w AS (ORDER BY k {direction} {groups} {exclude})",
	"SELECT id, lag(v) OVER w AS before, last_value(v) OVER w AS latest, count(v) OVER w AS n FROM a " +
		"WINDOW w AS (PARTITION BY k ORDER BY v {direction}, id {rows} {exclude})",
	"SELECT id FROM (SELECT id, dense_rank() OVER (PARTITION BY k ORDER BY v {direction}) AS r FROM a) t WHERE r < 3",
	"SELECT k, percentile_disc({fraction}) WITHIN GROUP (ORDER BY v {direction}) AS p, " +
		"mode() WITHIN GROUP (ORDER BY v {direction}) AS m, bit_xor(id) AS x FROM a GROUP BY {sets} (k)",
	"SELECT k, (array_agg(v ORDER BY id {direction}))[2] AS second, cardinality(array_agg(DISTINCT v)) AS n, " +
		"(array_agg(id ORDER BY v {direction}, id) FILTER (WHERE id {compare} 9))[1] AS head FROM a GROUP BY k",
	"SELECT k, percentile_cont({fraction}) WITHIN GROUP (ORDER BY id {direction}) AS p, regr_count(id, id) AS n, " +
		"any_value(v ORDER BY id {direction}) AS one, jsonb_agg(id ORDER BY v, id)::text AS ids FROM a GROUP BY k",
	"SELECT id, (array_agg(v) OVER w)[1] AS head, bit_or(id) OVER w AS bits, " +
		"round(regr_sxx(1, id) OVER w + 0.001) AS s FROM a WINDOW w AS (PARTITION BY k ORDER BY id {rows} {exclude})",
	"SELECT k, v, grouping(k, v) AS level, count(*) AS n, sum(id) AS ids FROM a GROUP BY {sets} (k, v)",
	"SELECT a.id, b.id AS other FROM a {join} b ON a.k = b.k AND b.v {not} IN (SELECT v FROM a c WHERE c.id < a.id)",
	"SELECT id, (k, v) {not} IN (SELECT k, v FROM b WHERE id % 3 = 0) AS found FROM a",
	"SELECT id, (k, v) {compare} (SELECT k, v FROM b WHERE b.id = a.id + 1) AS differs, (k, " +
		"v) IS {not} NULL AS n FROM a",
	"SELECT id, CASE WHEN id % 3 <> 0 THEN (SELECT sum(b.id / (a.id % 3)) FROM b WHERE b.k = a.k) END AS part FROM a",
	"SELECT a.id, u.* FROM a, b, unnest(ARRAY[a.v, b.v], ARRAY[a.k]) WITH ORDINALITY u WHERE b.id = a.id + 1",
	"SELECT id, k, n FROM a LEFT JOIN generate_series(1, id % 4) n ON n {compare} 2",
	"SELECT id, x FROM a, LATERAL (VALUES (v), ((SELECT max(v) FROM b WHERE b.k = a.k))) t(x)",
	"SELECT * FROM (WITH RECURSIVE r AS (SELECT id, k FROM a WHERE id < 9 " +
		"UNION SELECT c.id, c.k FROM r JOIN b ON b.k = r.k JOIN b c ON c.id = b.id + 1) SELECT * FROM r) t",
	"SELECT id, k FROM (SELECT id, k FROM a ORDER BY k {direction} FETCH FIRST 5 ROWS WITH TIES) t WHERE true",
}

var choices = [][]string{
	{"{join}", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"}, {"{compare}", "<", ">=", "<>"}, {"{not}", "", "NOT"},
	{"{direction}", "", "DESC", "NULLS FIRST", "DESC NULLS LAST"}, {"{set}", "UNION", "UNION ALL", "INTERSECT", "EXCEPT"},
	{"{groups}", "RANGE UNBOUNDED PRECEDING", "GROUPS 2 PRECEDING", "GROUPS BETWEEN 1 FOLLOWING AND 3 FOLLOWING"},
	{"{rows}", "ROWS 1 PRECEDING", "ROWS BETWEEN 2 PRECEDING AND UNBOUNDED FOLLOWING", "RANGE CURRENT ROW"},
	{"{exclude}", "", "EXCLUDE CURRENT ROW", "EXCLUDE GROUP", "EXCLUDE TIES"},
	{"{sets}", "ROLLUP", "CUBE", "GROUPING SETS"},
	{"{fraction}", "0", "0.25", "0.5", "0.875", "1"},
}

// randomQuery is made of expressions that fail for no row. It returns dalang's text and PostgreSQL's.
func randomQuery(pick oracle.Picker, sound map[string][]trial) (own, postgres string) {
	key, value := pick.Kind(), string("IFDSATZ"[pick(7)])
	for _, name := range []string{"a", "b"} {
		k, v, kept := sound[key][pick(len(sound[key]))], sound[value][pick(len(sound[value]))], sound["B"][pick(len(sound["B"]))]
		part := "%s AS (SELECT id, %s AS k, %s AS v FROM {" + name + "} WHERE %s OR id %% 2 = 0), "
		own, postgres = own+fmt.Sprintf(part, name, k.Own, v.Own, kept.Own), postgres+fmt.Sprintf(part, name, k.Postgres, v.Postgres, kept.Postgres)
	}
	shape := shapes[pick(len(shapes))]
	for _, c := range choices {
		for strings.Contains(shape, c[0]) {
			shape = strings.Replace(shape, c[0], c[1+pick(len(c)-1)], 1)
		}
	}
	whole := func(parts string) string { return "WITH " + strings.TrimSuffix(parts, ", ") + " " + shape }
	return whole(own), whole(postgres)
}

// tryQueries reads a from the source, and b from it too or else from a slice.
func tryQueries(t *testing.T, count int, h *Harness, source dalang.Source, rows []oracle.Awkward) {
	sound := map[string][]trial{}
	for _, column := range strings.Split("II IN FF FR DD DW SS BB AA TT ZZ", " ") {
		inPostgres := column[1:] + map[string]string{"SS": ` COLLATE "C"`, "FR": "::float8"}[column]
		c := trial{Expression: oracle.Expression{Kind: column[:1], Own: column[1:], Postgres: inPostgres}}
		sound[c.Kind] = append(sound[c.Kind], c, c, c)
	}
	for _, c := range trials(t) {
		if len(c.values) == len(awkwardRows(t)) && len(c.refusals) == 0 {
			sound[c.Kind] = append(sound[c.Kind], c)
		}
	}
	var ids []int
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	o, pick, answered := start(t, "postgres").oracle(t, "test"), oracle.Picker(rand.New(rand.NewPCG(seed(t), 2)).IntN), 0
	held := "(SELECT * FROM " + asPostgresNames + " WHERE " + idIn(ids) + ") AS held"
	for range count {
		own, postgres := randomQuery(pick, sound)
		want, err := o.rows(strings.NewReplacer("{a}", held, "{b}", held).Replace(postgres))
		if err != nil && strings.Contains(err.Error(), "FULL JOIN is only supported") {
			continue
		}
		Must(t, err)
		views, other := []any{readAwkward(h, source).View("own"), h.FromSlice(rows).View("given")}, []string{"own", "given"}[pick(2)]
		own = strings.NewReplacer("{a}", "own", "{b}", other).Replace(own)
		got, err := h.SQL(own, views...).Collect(t.Context())
		if err == nil {
			answered, err = answered+1, oracle.Differ(oracle.Values(got), want, oracle.Ordered(own))
		}
		if err != nil && !pastOwnDigits.MatchString(err.Error()) {
			t.Errorf("%s\n%v\n%.3000s", own, err, statements(h.Report()))
		}
	}
	Is(t, answered > count/2, true)
}

func TestRandomQueries(t *testing.T) {
	file := awkwardFile(t)
	t.Run("local", func(t *testing.T) { tryQueries(t, *draws, NewHarness(t, nil), file, awkwardRows(t)) })
	t.Run("duckdb", func(t *testing.T) { tryQueries(t, *draws, NewHarness(t, nil, duckdb.New()), file, awkwardRows(t)) })
	each(t, func(t *testing.T, s system) {
		for _, db := range []dalang.Database{s.owner(), s.reader()} {
			tryQueries(t, *draws/2, NewHarness(t, nil, db), db.Table("awkward"), s.awkward(t))
		}
	})
}
