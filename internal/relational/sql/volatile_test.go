package sql_test

import (
	"errors"
	"testing"

	"github.com/dalang/dalang/internal/data/expr"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// Each query is false, or has another number of rows, if a value is drawn too often or too seldom.
func TestRandomValuesAreDrawnOnceForEachRow(t *testing.T) {
	type row struct{ N int }
	h := NewHarness(t, nil)
	rows := h.FromSlice(Range(3000)).Map(func(n int) row { return row{n} }).View("t")
	for _, query := range []string{
		"SELECT count(DISTINCT random()) = 3000 FROM t",
		"SELECT bool_and(a <> b) FROM (SELECT random() a, random() b FROM t) d",
		"SELECT bool_and(a = b) FROM (SELECT r a, r b FROM (SELECT random() r FROM t) d) e",
		"SELECT bool_and(r = s) FROM (SELECT random() AS r, r AS s FROM t) d",
		"SELECT max(r) < 0.5 AND count(*) BETWEEN 1300 AND 1700 FROM (SELECT random() r FROM t) d WHERE r < 0.5",
		"SELECT max(r) < 0.5 FROM (SELECT random() AS r FROM t WHERE r < 0.5) d",
		"SELECT count(CASE random(1, 2) WHEN 1 THEN 1 WHEN 2 THEN 2 END) = 3000 FROM t",
		"SELECT avg(CASE WHEN random() < 0.5 THEN 7 END) = 7 FROM t",
		"SELECT count(DISTINCT k) = 9 AND count(*) = 9 FROM (SELECT random(1, 9) k FROM t GROUP BY 1) d",
		"SELECT count(DISTINCT k) = 9 AND count(*) = 9 FROM (SELECT random(1, 9) k FROM t GROUP BY random(1, 9)) d",
		"SELECT count(DISTINCT r) = 3 FROM (SELECT random() r FROM t GROUP BY n % 3) d",
		"SELECT count(DISTINCT r) = 1 FROM (SELECT (SELECT random()) r FROM t) d",
		"SELECT count(DISTINCT r) = 3000 FROM (SELECT (SELECT random() + 0 * n) r FROM t) d",
		"SELECT count(DISTINCT random()) = 3000 FROM t a JOIN t b ON a.n = b.n AND random() >= 0",
		"SELECT a <> b FROM (VALUES (random(), random())) v(a, b)",
		"SELECT min(r) = -1 AND max(r) = 1 AND count(DISTINCT r) = 3 FROM (SELECT random(-1, 1) r FROM t) d",
		"SELECT min(r) = 0 AND max(r) = 0.5 AND count(DISTINCT r) = 6 FROM (SELECT random(0, 0.5) r FROM t) d",
		"SELECT abs(avg(r) - 5) < 0.3 AND abs(stddev(r) - 2) < 0.2 FROM (SELECT random_normal(5, 2) r FROM t) d",
		"SELECT bool_and(uuid()::text ~ '^.{8}-.{4}-4.{3}-[89ab].{3}-.{12}$') FROM t",
		"SELECT random(1, NULL) IS NULL",
	} {
		got := Collect(t, h.SQL(query, rows))
		if len(got) != 1 || got[0].At(0) != true {
			t.Errorf("%s gives %v", query, got)
		}
	}
	WantError(t, ErrorOf(t, h.SQL("SELECT random(2, 1)")), "the lower bound must not be above")
	WantError(t, ErrorOf(t, h.SQL("SELECT random(1)")), "two bigints or decimals")
}

func TestAnErrorNamesTheExpressionAndTheValues(t *testing.T) {
	h := NewHarness(t, nil)
	const rows = "(VALUES (1.0, 1, '1'), (12.5, 0, 'x'), (2, 9223372036854775807, '2')) v(amount, qty, code)"
	failureOf := func(term string) error { return ErrorOf(t, h.SQL("SELECT "+term+" FROM "+rows)) }
	WantError(t, failureOf("amount / qty"), "amount / qty: division by zero, for 12.5 / 0")
	WantError(t, failureOf("1 + qty * 2"), "qty * 2: ", "for 9223372036854775807 * 2")
	WantError(t, failureOf("code::int"), "cast(code as int32): ", `"x"`)
	WantError(t, failureOf("ln(qty)"), "ln(qty): ln is undefined for [0]")
	WantError(t, failureOf("sum(qty)"), "sum(qty): ", "overflow")
	Is(t, errors.Is(failureOf("qty + 1"), expr.ErrIntOverflow), true)
}
