package conformance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
)

type numberRow struct{ N int }

func numberedRows(h *Harness, count int) dalang.View {
	return h.FromSlice(Range(count)).Map(func(n int) numberRow { return numberRow{n} }).View("t")
}

func testOwnFunctions(t *testing.T, h *Harness) {
	names := map[int]string{0: "zero", 1: "one"}
	Must(t, h.RegisterFunction("name_of", func(n int) *string {
		if name, isKnown := names[n]; isKnown {
			return &name
		}
		return nil
	}))
	Must(t, h.RegisterFunction("shout", strings.ToUpper))
	Must(t, h.RegisterFunction("checked", func(n int) (int, error) {
		if n == 77 {
			return 0, errors.New("unlucky")
		}
		return n, nil
	}))
	rows := numberedRows(h, 300)
	const grouped = `SELECT shout(name_of(a.n % 3)) AS name, count(*) AS n
		FROM t a JOIN t b ON name_of(a.n % 2) = name_of(b.n) GROUP BY 1 ORDER BY 1`
	WantText(t, h.SQL(grouped, rows), `{"name":"ONE","n":100}`, `{"name":"ZERO","n":100}`, `{"name":null,"n":100}`)
	WantError(t, ErrorOf(t, h.SQL("SELECT checked(n) FROM t", rows)), "checked(77): unlucky")
}

func testOwnAggregates(t *testing.T, h *Harness) {
	separator := "+"
	type set = map[string]bool
	add := func(s set, word string) set {
		s[word] = true
		return s
	}
	merge := func(a, b set) set {
		maps.Copy(a, b)
		return a
	}
	joined := func(s set) string { return strings.Join(slices.Sorted(maps.Keys(s)), separator) }
	Must(t, h.RegisterAggregate("words", func() set { return set{} }, add, merge, joined))
	rows := numberedRows(h, 300)
	const grouped = `SELECT n % 2 AS k, words((n % 4)::text) AS a, words('x') FILTER (WHERE n = 1) AS b
		FROM t GROUP BY ROLLUP (1) ORDER BY 1`
	WantText(t, h.SQL(grouped, rows),
		`{"k":0,"a":"0+2","b":null}`, `{"k":1,"a":"1+3","b":"x"}`, `{"k":null,"a":"0+1+2+3","b":"x"}`)
	const sliding = `SELECT words(nullif(n / 10, 28)::text) OVER (ORDER BY n ROWS 30 PRECEDING) AS w
		FROM t ORDER BY n DESC LIMIT 2 OFFSET 9`
	WantText(t, h.SQL(sliding, rows), `{"w":"26+27+29"}`, `{"w":"25+26+27"}`)
}

func testRandomValues(t *testing.T, h *Harness) {
	const count = 2000
	const query = `WITH drawn AS (SELECT n, random() AS r, gen_random_uuid() AS id FROM (FROM t UNION ALL FROM t) u)
		SELECT count(DISTINCT a.id) AS ids, count(DISTINCT a.r) AS values, abs(avg(a.r) - 0.5) < 0.05 AS even
		FROM drawn a JOIN drawn b ON a.id = b.id AND a.r = b.r AND a.n = b.n`
	WantText(t, h.SQL(query, numberedRows(h, count)), fmt.Sprintf(`{"ids":%d,"values":%[1]d,"even":true}`, 2*count))
}
