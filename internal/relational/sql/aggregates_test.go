package sql_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
)

type numberRow struct{ N int }

func numberRows(h *Harness, count int) dalang.View {
	return h.FromSlice(Range(count)).Map(func(n int) numberRow { return numberRow{n} }).View("t")
}

func TestApproximateCountsAreNearAndSteady(t *testing.T) {
	const rows = 100_000
	one := NewHarness(t, dalang.Config{"dalang.parallelism": "1"})
	many := NewHarness(t, dalang.Config{"dalang.parallelism": "4", "dalang.memory": "1MiB"})
	for _, distinct := range []int64{1, 2048, 2049, 10_000, 45_000, rows} {
		query := fmt.Sprintf("SELECT approx_count_distinct(n %% %d) FROM t", distinct)
		got := Collect(t, one.SQL(query, numberRows(one, rows)))[0].At(0).(int64)
		if off := math.Abs(float64(got)/float64(distinct) - 1); off > 0.025 || distinct <= 2048 && off > 0 {
			t.Errorf("%d values are counted as %d", distinct, got)
		}
		Is(t, Collect(t, many.SQL(query, numberRows(many, rows)))[0].At(0).(int64), got)
	}
}

// DuckDB breaks the ties of a mode in another way, so each frame is also grouped by a join.
func TestModesOfFramesAreThoseOfGroups(t *testing.T) {
	h := NewHarness(t, nil)
	const query = `WITH v AS (SELECT n, nullif(n * n % 211, 4) AS x FROM t)
		SELECT n, mode(x) OVER w, mode() WITHIN GROUP (ORDER BY x DESC) OVER w, approx_count_distinct(x) OVER w
		FROM v WINDOW w AS (ORDER BY n ROWS 250 PRECEDING)
		EXCEPT SELECT a.n, mode(b.x), mode() WITHIN GROUP (ORDER BY b.x DESC), count(DISTINCT b.x)
		FROM v a JOIN v b ON b.n BETWEEN a.n - 250 AND a.n GROUP BY a.n`
	WantText(t, h.SQL(query, numberRows(h, 600)))
}

func TestTheModeOfALargeGroupBreaksTiesByOrder(t *testing.T) {
	h := NewHarness(t, nil)
	const query = `SELECT mode(n % 5) AS a, mode() WITHIN GROUP (ORDER BY n % 5 DESC) AS b, mode(n % 2900) AS c,
		median(n % 2900) AS m FROM t WHERE n > 1`
	WantText(t, h.SQL(query, numberRows(h, 3000)), `{"a":2,"b":4,"c":2,"m":1400.5}`)
}

func TestQuantilesOfValuesThatHaveSpilled(t *testing.T) {
	h := NewHarness(t, dalang.Config{"dalang.memory": "1MiB"})
	const query = `SELECT quantile_disc(x, [0, 0.01, 0.5, 0.501, 1]) AS a, quantile_cont(-x::float8, 0.25) AS b,
		quantile_disc(x * 1e15, 0.9) AS c, median(lpad(x::text, 9, '0')) AS d
		FROM (SELECT n * 7919 % 200000 AS x FROM t) v`
	const want = `{"a":[0,1999,99999,100199,199999],"b":-149999.25,"c":179999000000000000000,"d":"000099999"}`
	WantText(t, h.SQL(query, numberRows(h, 200_000)), want)
	Is(t, h.Spilled() > 0, true)
}

func TestIntervalsArePickedByTheirLength(t *testing.T) {
	const query = `SELECT median(span)::text AS m, mode(span) = INTERVAL '1 day' AS d, arg_max(n, span) AS n
		FROM (SELECT n, CASE n % 4 WHEN 0 THEN INTERVAL '1 day' WHEN 1 THEN INTERVAL '24 hours'
			ELSE (n + 1000) * INTERVAL '1 hour' END AS span FROM t WHERE n > 0) v`
	for _, memory := range []string{"1GiB", "16KiB"} {
		h := NewHarness(t, dalang.Config{"dalang.memory": memory})
		WantText(t, h.SQL(query, numberRows(h, 2000)), `{"m":"1002:00:00","d":true,"n":1999}`)
	}
}

func TestAggregatesThatAreRefused(t *testing.T) {
	h := NewHarness(t, dalang.Config{"dalang.memory": "8MiB"})
	for term, message := range map[string]string{
		"first(n)":                             "write first(x ORDER BY key), or any_value(x)",
		"quantile_cont(n, n)":                  "not a constant",
		"median(n ORDER BY n)":                 "takes no other ORDER BY",
		"sum(DISTINCT n) OVER (ORDER BY n)":    "DISTINCT in sum, with a frame that is not the whole partition",
		"list(n ORDER BY n) OVER (ORDER BY n)": "has its ORDER BY in the window",
		"corr(n, n::text)":                     "corr takes two numbers, but not (bigint, text)",
		"count(DISTINCT n) OVER (ORDER BY n)":  "do not fit in memory",
	} {
		WantError(t, ErrorOf(t, h.SQL("SELECT "+term+" FROM t", numberRows(h, 120_000))), message)
	}
}

func TestEnumsThatDifferHaveNoOrder(t *testing.T) {
	const both = ` FROM (SELECT 'low'::enum('low', 'high') AS e UNION ALL SELECT 'high'::enum('mid', 'high')) v`
	h := NewHarness(t, nil)
	WantError(t, ErrorOf(t, h.SQL("SELECT max(e)"+both)), "a mix of enums")
	WantText(t, h.SQL("SELECT max(e::text) AS m"+both+" WHERE e <> 'mid'"), `{"m":"low"}`)
}

func TestASortKeepsTheValuesOfARowInOrder(t *testing.T) {
	const rows, length = 30_000, 7
	type value struct{ N, Place int }
	h := NewHarness(t, dalang.Config{"dalang.memory": "1MiB"})
	const query = "SELECT n, unnest(ARRAY[0, 1, 2, 3, 4, 5, 6]) AS place FROM t ORDER BY n"
	values := Collect(t, h.SQL(query, numberRows(h, rows)).As[value]())
	Is(t, len(values), rows*length)
	for i, v := range values {
		Is(t, v, value{i / length, i % length})
	}
}
