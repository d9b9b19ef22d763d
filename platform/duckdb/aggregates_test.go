package duckdb_test

import (
	"fmt"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
)

const readings = `CREATE TABLE readings AS SELECT i AS id, nullif(i % 4, 3) AS sensor, nullif(i * 37 % 101, 7) AS level,
	'n' || nullif(i * i % 13, 4) AS note, TIMESTAMP '2024-01-01' + i * i * INTERVAL '1 minute' AS moment,
	CASE WHEN i % 3 > 0 THEN i % 50 // 20 END AS kind FROM range(700) t(i)`

// PostgreSQL lacks these aggregates, or does not take them with OVER.
func TestAggregatesThatOnlyDuckDBHas(t *testing.T) {
	queries := []string{
		`SELECT sensor, median(level), median(note), median(moment), median(DISTINCT level), quantile_cont(level, 0.25),
			quantile_disc(note, 0.9), quantile_disc(level, [0.1, 0.7])[2] FROM readings GROUP BY ROLLUP (sensor)`,
		`SELECT sensor, arg_max(note, id), arg_min(note, id), max_by(level, moment) FILTER (WHERE id < 99),
			min_by(id, id * 37 % 701), first(note ORDER BY id DESC), last(level ORDER BY kind NULLS FIRST, id),
			count_if(level > 50), list(id ORDER BY note DESC NULLS LAST, id)[3] FROM readings GROUP BY CUBE (sensor)`,
		"SELECT id % 200, arg_max(repeat(note, 50), id), first(kind ORDER BY id) FROM readings GROUP BY 1",
		"SELECT count_if(level > 0), median(level), arg_max(id, id), first(id ORDER BY id) FROM readings WHERE id < 0",
		`SELECT id, median(level) OVER w, count(DISTINCT note) OVER w, sum(DISTINCT level) OVER w,
			(list(id ORDER BY id DESC) OVER w)[2] FROM readings WINDOW w AS (PARTITION BY sensor)`,
	}
	for _, frame := range []string{
		"ORDER BY id ROWS 5 PRECEDING",
		"PARTITION BY sensor ORDER BY id",
		"ORDER BY level, id ROWS BETWEEN 300 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW",
		"ORDER BY id DESC ROWS BETWEEN 3 FOLLOWING AND UNBOUNDED FOLLOWING",
	} {
		queries = append(queries, `SELECT id, median(level) OVER w, quantile_disc(note, 0.75) OVER w,
			count(DISTINCT level) OVER w, arg_max(note, id) OVER w, first(kind) OVER w,
			last(note) OVER w FROM readings WINDOW w AS (`+frame+")")
	}
	queries = append(queries, `SELECT id, quantile_cont(id, 0.25) OVER w, count(DISTINCT note) OVER w FROM readings
		WINDOW w AS (ORDER BY level RANGE BETWEEN 9 PRECEDING AND 3 FOLLOWING EXCLUDE TIES)`)
	o := newOracle(t, readings)
	files := oracle.Files{Dir: t.TempDir(), Names: []string{"readings"}}
	Must(t, o.Save(files))
	harnesses := placements(t)
	harnesses["cramped"] = NewHarness(t, dalang.Config{"dalang.memory": "16KiB", "dalang.testing.batch-size": "7"})
	for i, query := range queries {
		want, err := o.Rows(query)
		Must(t, err)
		for name, h := range harnesses {
			t.Run(fmt.Sprintf("%d/%s", i, name), func(t *testing.T) { checkQuery(t, h, files, query, want, false) })
		}
	}
}
