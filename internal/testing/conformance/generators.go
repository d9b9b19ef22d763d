package conformance

import (
	"testing"

	. "github.com/dalang/dalang/internal/testing/harness"
)

// testRecursion has a cycle of five nodes, which are doubled modulo 31.
func testRecursion(t *testing.T, h *Harness) {
	const reachable = `WITH RECURSIVE reached(node) AS (
		SELECT 1 UNION SELECT n * 2 % 31 FROM reached JOIN generate_series(1, 30) n ON n = node)
		SELECT node FROM reached ORDER BY node`
	WantText(t, h.SQL(reachable), `{"node":1}`, `{"node":2}`, `{"node":4}`, `{"node":8}`, `{"node":16}`)
	WantText(t, h.SQL("WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) FROM t LIMIT 2"),
		`{"n":1}`, `{"n":2}`)
}

func testSetsAndSamples(t *testing.T, h *Harness) {
	const unnested = "SELECT count(*) AS n, sum(x * place) AS total " +
		"FROM generate_series(1, 1000) i, unnest([i, -1]) WITH ORDINALITY u(x, place)"
	WantText(t, h.SQL(unnested), `{"n":2000,"total":498500}`)

	// A seed draws the same rows on every platform.
	const sampled = "SELECT n FROM generate_series(1, 1000) n TABLESAMPLE BERNOULLI (2) REPEATABLE (1)"
	type row struct{ N int64 }
	Want(t, h.SQL(sampled).As[row](), Collect(t, NewHarness(t, nil).SQL(sampled).As[row]())...)
}
