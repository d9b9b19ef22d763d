package duckdb_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
)

const quarterlySales = `
	CREATE TABLE sales AS SELECT nullif('c' || i % 4, 'c3') AS city, 2024 + i % 3 AS yr, nullif('q' || i % 5, 'q4') AS part,
		nullif(i % 7, 2) AS amount FROM range(90) t(i);
	CREATE TABLE wide AS SELECT i AS id, nullif(i % 3, 0) AS jan, nullif(i % 4, 1)::integer AS feb, i * 0.5 AS mar,
		nullif(i % 5, 1) AS apr FROM range(13) t(i)`

// Each query is compared in its rows, and in the names of its columns.
func TestPivotAndUnpivot(t *testing.T) {
	queries := []string{
		"FROM sales PIVOT (sum(amount) FOR yr IN (2024, 2026 AS later, 1999))",
		"FROM sales PIVOT (sum(amount) AS total, count(*) AS n FOR part IN ('q0', q1, NULL) GROUP BY city)",
		"FROM sales PIVOT (max(amount) FOR yr IN (2024, 2025) part IN ('q1', 'q2'))",
		"FROM (SELECT part, amount FROM sales) PIVOT (min(amount), max(amount) FOR part IN ('q1', 'q2'))",
		"SELECT p.a FROM (SELECT city, yr FROM sales) PIVOT (count(*) FOR yr IN (2024 AS a, 2025 AS b)) p WHERE b > 7",
		"PIVOT sales ON yr IN (2024, 2025), part IN ('q0') USING sum(amount) GROUP BY city ORDER BY city",
		"WITH p AS (PIVOT sales ON city IN ('c0', 'c1') GROUP BY yr) FROM p",
		"FROM wide UNPIVOT (amount FOR mon IN (jan, feb AS 'February', mar))",
		"FROM wide UNPIVOT INCLUDE NULLS (amount FOR mon IN (jan, apr)) u WHERE u.id > 3",
		"FROM wide UNPIVOT ((a, b) FOR half IN ((jan, feb) AS early, (mar, apr)))",
		"UNPIVOT wide ON jan, apr",
		"FROM (UNPIVOT wide ON jan, feb INTO NAME mon VALUE n) PIVOT (sum(n) FOR mon IN ('feb') GROUP BY apr)",
	}
	o := newOracle(t, quarterlySales)
	files := oracle.Files{Dir: t.TempDir(), Names: []string{"sales", "wide"}}
	Must(t, o.Save(files))
	harnesses := placements(t)
	for i, query := range queries {
		want, err := o.Rows(query)
		Must(t, err)
		names, err := o.Rows("SELECT column_name FROM (DESCRIBE " + query + ")")
		Must(t, err)
		var quoted []string
		for _, name := range names {
			quoted = append(quoted, fmt.Sprintf("%q", name[0]))
		}
		byName := fmt.Sprintf("SELECT %s FROM (%s)", strings.Join(quoted, ", "), query)
		for name, h := range harnesses {
			t.Run(fmt.Sprintf("%d/%s", i, name), func(t *testing.T) {
				checkQuery(t, h, files, query, want, false)
				checkQuery(t, h, files, byName, want, false)
			})
		}
	}
}
