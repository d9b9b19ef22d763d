package duckdb_test

import (
	"fmt"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
)

const tradesAndQuotes = `
	CREATE TABLE trades AS SELECT i AS id, nullif(i % 5, 4) AS stock, nullif(i * 7 % 60, 14) AS moment,
		nullif(i % 4, 1) * 10 AS size FROM range(200) t(i);
	CREATE TABLE quotes AS SELECT nullif(i % 4, 0) AS stock, nullif(i + 8, 30)::integer AS moment,
		'q' || nullif(i % 7, 3) AS price FROM range(45) t(i)`

// PostgreSQL lacks all of this, so DuckDB says what it means.
func TestSyntaxThatOnlyDuckDBHas(t *testing.T) {
	queries := []string{
		"SELECT * FROM trades QUALIFY row_number() OVER (PARTITION BY stock ORDER BY id DESC) = 1",
		"SELECT id, count(*) OVER (PARTITION BY stock) AS n FROM trades QUALIFY n > 1 AND id < 9",
		"SELECT stock, sum(size) AS s FROM trades GROUP BY stock QUALIFY rank() OVER (ORDER BY s) < 3",
		`SELECT id, lag(size IGNORE NULLS) OVER w, lead(size, 2, -1 IGNORE NULLS) OVER w,
			last_value(size IGNORE NULLS) OVER w, lag(size RESPECT NULLS) OVER w,
			nth_value(size, 2 IGNORE NULLS) OVER (w ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)
			FROM trades WINDOW w AS (PARTITION BY stock ORDER BY id)`,
		"SELECT t.id, q.* FROM trades t ASOF JOIN quotes q ON t.moment >= q.moment",
		"SELECT * EXCLUDE (size, id) REPLACE (moment + 1 AS moment) FROM trades",
		"SELECT t.* EXCLUDE size, q.price FROM trades t JOIN quotes q ON t.id = q.moment",
		"SELECT stock % 2, 'x', size, count(*) FROM trades GROUP BY ALL",
		"SELECT 1, count(*) FROM trades WHERE id < 0 GROUP BY ALL",
		"SELECT 'x' AS c, 2 FROM quotes GROUP BY ALL",
		"SELECT (SELECT max(moment) FROM quotes), count(*) FROM trades WHERE id < 0 GROUP BY ALL",
		"SELECT size, stock, id FROM trades WHERE size > 0 AND stock IS NOT NULL ORDER BY ALL DESC LIMIT 3",
		"SELECT id FROM trades UNION SELECT -id FROM trades ORDER BY ALL LIMIT 2",
		"SELECT range, n FROM range(3), range(6, 2, -2) t(n)",
		"SELECT string_agg(id::text ORDER BY id) FROM trades",
		"SELECT stock, sum(size) AS total, total + 1 FROM trades GROUP BY ALL",
		"SELECT 'all' AS k, coalesce(k, 'total'), count(*) FROM trades GROUP BY ROLLUP (k) HAVING k IS NULL",
		"FROM trades WHERE id < 3 UNION ALL BY NAME FROM quotes",
		"SELECT stock, size FROM trades UNION BY NAME SELECT 5 AS size, 1 AS other ORDER BY other",
		"SELECT (ROW(id, size)::struct(a bigint, b text)).b, ([ROW(id)]::struct(a bigint)[])[1].a FROM trades",
		"SELECT id FROM (SELECT id, {a: stock, b: size} AS s FROM trades) WHERE s = (2, 20) OR s IN ((3, 30), (0, 0))",
		"SELECT s.a, s.b FROM (SELECT {a: id, b: 'x'} AS s FROM trades UNION ALL SELECT ROW(moment, " +
			"price) FROM quotes)",
		"FROM (FROM quotes SELECT price, moment) SELECT max(moment)",
		"SELECT size + 1 AS a, a * 2 AS b, b, -id AS id, id + 1 FROM trades WHERE a > 5",
		"SELECT stock, sum(size) AS total, total / count(*) FROM trades GROUP BY stock HAVING total > 0",
	}
	for _, join := range []string{"ASOF JOIN", "ASOF LEFT JOIN"} {
		for _, op := range []string{">=", ">", "<=", "<"} {
			const query = "SELECT id, q.moment, price FROM trades t %s quotes q ON t.stock = " +
				"q.stock AND t.moment %s q.moment"
			queries = append(queries, fmt.Sprintf(query, join, op))
		}
	}
	o := newOracle(t, tradesAndQuotes)
	files := oracle.Files{Dir: t.TempDir(), Names: []string{"trades", "quotes"}}
	Must(t, o.Save(files))
	harnesses := placements(t)
	harnesses["cramped"] = NewHarness(t, dalang.Config{"dalang.memory": "4KiB", "dalang.testing.batch-size": "3"})
	for i, query := range queries {
		want, err := o.Rows(query)
		Must(t, err)
		for name, h := range harnesses {
			t.Run(fmt.Sprintf("%d/%s", i, name), func(t *testing.T) { checkQuery(t, h, files, query, want, false) })
		}
	}
}
