package dalang_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/data/table"
	. "github.com/dalang/dalang/internal/testing/harness"
)

func TestFunctionsTakeTheTypesOfFields(t *testing.T) {
	type point struct{ X, Y float64 }
	h := NewHarness(t, nil)
	for name, f := range map[string]any{
		"Words":   strings.Fields,
		"joined":  strings.Join,
		"point":   func(x, y float64) point { return point{x, y} },
		"x_of":    func(p point) float64 { return p.X },
		"year_of": func(day time.Time) int { return day.Year() },
		"digits":  func(d dalang.Decimal) string { return d.String() },
		"type_of": func(value any) string { return fmt.Sprintf("%T", value) },
		"is_nil":  func(n *int8) bool { return n == nil },
		"answer":  func() uint8 { return 42 },
	} {
		Must(t, h.RegisterFunction(name, f))
	}
	for call, want := range map[string]string{
		"joined(words(' a  b'), '-')":    `"a-b"`,
		"point(1, 0.1)":                  `{"X":1.0,"Y":0.1}`,
		"x_of(point(2, '3'))":            `2.0`,
		"x_of(point(2, NULL))":           `null`,
		"year_of(DATE '2024-05-06')":     `2024`,
		"digits(1.50) || digits(7)":      `"1.507"`,
		"type_of(1) || type_of('a')":     `"int64string"`,
		"is_nil(NULL) AND NOT is_nil(1)": `true`,
		"answer()":                       `42`,
	} {
		WantText(t, h.SQL("SELECT "+call+" AS v"), `{"v":`+want+`}`)
	}
	WantText(t, h.SQL("VALUES (answer())"), `{"column1":42}`)
	WantError(t, ErrorOf(t, h.SQL("SELECT words(1)")), "words takes (text), but not (bigint)")
	WantError(t, ErrorOf(t, h.SQL("SELECT point(1)")), "point takes (double, double), but not (bigint)")
	WantError(t, ErrorOf(t, h.SQL("SELECT is_nil(n) FROM (VALUES (300)) v(n)")), "300", "int8")
	WantError(t, ErrorOf(t, h.SQL("SELECT answer() OVER ()")), "takes no OVER")
}

func TestFunctionsAreCalledOnlyForRowsThatNeedThem(t *testing.T) {
	h := NewHarness(t, nil)
	var calls atomic.Int64
	Must(t, h.RegisterFunction("counted", func(n int) int {
		calls.Add(1)
		return n
	}))
	rows := h.SQL("VALUES (1), (2), (3), (NULL)").Select("column1 AS n")
	wantCalls := func(d dalang.Table, want int64) {
		t.Helper()
		calls.Store(0)
		_, err := h.Explain(t.Context(), d.Into(new([]dalang.Record)))
		Must(t, err)
		Is(t, calls.Load(), 0)
		Collect(t, d)
		Is(t, calls.Load(), want)
	}
	wantCalls(rows.Select("counted(n) AS c").Where("c > 1"), 3)
	wantCalls(rows.Select("CASE WHEN n > 2 THEN counted(n) END"), 1)
	wantCalls(rows.Where("n > 9 AND counted(1) = 1"), 0)
	wantCalls(rows.Select("avg(counted(n))"), 3)
}

func TestAFunctionsFailureNamesIt(t *testing.T) {
	h := NewHarness(t, nil)
	errOdd := errors.New("odd")
	Must(t, h.RegisterFunction("fails", func(string, int) (int, error) { return 0, errOdd }))
	Must(t, h.RegisterFunction("panics", func(n int) int { return []int{0}[n] }))
	err := ErrorOf(t, h.SQL("SELECT fails('a', 1)"))
	WantError(t, err, "fails('a', 1): odd")
	Is(t, errors.Is(err, errOdd), true)
	err = ErrorOf(t, h.SQL("SELECT panics(n) FROM (VALUES (0), (5)) v(n)"))
	WantError(t, err, "panics(5): panic: runtime error: index out of range", "functions_test.go")
}

func TestRegistering(t *testing.T) {
	h := NewHarness(t, nil)
	Must(t, h.RegisterFunction("f", func() int { return 1 }))
	earlier := h.SQL("SELECT f()")
	Must(t, h.RegisterFunction("F", func() int { return 2 }))
	WantText(t, h.SQL("SELECT f() * 10 + e.f AS n FROM e", earlier.View("e")), `{"n":21}`)

	WantError(t, h.RegisterFunction("upper", strings.ToUpper), "upper is a built-in function")
	WantError(t, h.RegisterFunction("Date", strings.ToUpper), "date is a built-in function")
	WantError(t, h.RegisterFunction("a b", strings.ToUpper), "letters, digits")
	WantError(t, h.RegisterFunction("g", nil), "it takes a function")
	WantError(t, h.RegisterFunction("g", fmt.Sprint), "variadic")
	WantError(t, h.RegisterFunction("g", func() {}), "must return one value")
	WantError(t, h.RegisterFunction("g", func(chan int) int { return 0 }), "no type of SQL holds a chan int")
	WantError(t, h.RegisterFunction("g", func() any { return 0 }), "known beforehand")
	WantError(t, new(dalang.Session).RegisterFunction("g", strings.ToUpper), "a session made by New")
}

func TestAnAggregateOfSeveralArguments(t *testing.T) {
	type weighed struct{ Value, Weight float64 }
	h := NewHarness(t, nil)
	add := func(sums, w weighed) weighed { return weighed{sums.Value + w.Value*w.Weight, sums.Weight + w.Weight} }
	merge := func(a, b weighed) weighed { return weighed{a.Value + b.Value, a.Weight + b.Weight} }
	mean := func(sums weighed) float64 { return sums.Value / sums.Weight }
	Must(t, h.RegisterAggregate("wavg", nil, add, merge, mean))
	rows := h.SQL("VALUES (1, 1), (1, 1), (4, 2), (9, NULL)").Select("column1 AS x", "column2 AS w")
	WantText(t, rows.Select("wavg(x, w) AS a", "wavg(DISTINCT x, w) AS d"), `{"a":2.5,"d":3.0}`)
	WantText(t, rows.Select("wavg(x, w) OVER () AS a").Limit(1), `{"a":2.5}`)
	WantText(t, rows.Where("x < 0").Select("wavg(x, w) AS a"), `{"a":null}`)
	WantError(t, ErrorOf(t, rows.Select("wavg(x)")), "wavg takes a value and a value")
	WantError(t, ErrorOf(t, rows.Select("wavg(x, w ORDER BY x)")), "takes no ORDER BY")

	countNulls := func(count int, n *int) int { return count + int(table.IntOf(n == nil)) }
	Must(t, h.RegisterAggregate("nulls", nil, countNulls, plus, same))
	WantText(t, rows.Select("nulls(w) AS a", "nulls(w) FILTER (WHERE x < 9) AS b"), `{"a":1,"b":0}`)

	Must(t, h.RegisterAggregate("broken", nil, func(a, b int) int { return b / a }, plus, same))
	WantError(t, ErrorOf(t, rows.Select("broken(x)")), "the aggregate broken: panic: runtime error: integer divide")
	WantError(t, h.RegisterAggregate("g", nil, plus, nil, same), "must not be nil")
}
