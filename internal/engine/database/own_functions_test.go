package database_test

import (
	"strings"
	"testing"

	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/local"
)

func TestNoDatabaseIsGivenAFunctionOfTheProgram(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.awkward(t) // which makes the table
		db := s.reader()
		h := NewHarness(t, nil, local.New(), db)
		plus := func(a, b int) int { return a + b }
		Must(t, h.RegisterFunction("tripled", func(n int) int { return 3 * n }))
		Must(t, h.RegisterAggregate("total", nil, plus, plus, func(n int) int { return n }))
		rows := readAwkward(h, db.Table("awkward")).View("t")
		want := Collect(t, h.SQL("SELECT sum(3 * id) FROM t WHERE 3 * id > 10", rows))[0].At(0)
		Is(t, Collect(t, h.SQL("SELECT total(tripled(id)) FROM t WHERE tripled(id) > 10", rows))[0].At(0), want)
		Is(t, strings.Contains(strings.Join(statements(h.Report()), " "), "tripled"), false)
		WantParts(t, h.Report().String(), "calls a function of the program")
	})
}
