package conformance

import (
	"errors"
	"fmt"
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

func testRandomValues(t *testing.T, h *Harness) {
	const count = 2000
	const query = `WITH drawn AS (SELECT n, random() AS r, gen_random_uuid() AS id FROM (FROM t UNION ALL FROM t) u)
		SELECT count(DISTINCT a.id) AS ids, count(DISTINCT a.r) AS values, abs(avg(a.r) - 0.5) < 0.05 AS even
		FROM drawn a JOIN drawn b ON a.id = b.id AND a.r = b.r AND a.n = b.n`
	WantText(t, h.SQL(query, numberedRows(h, count)), fmt.Sprintf(`{"ids":%d,"values":%[1]d,"even":true}`, 2*count))
}
