package sql

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

func (p *parser) atInterval() bool {
	next := p.ahead(1)
	return p.at("interval") && (next.kind == stringToken || next.kind == numberToken || next.key == "(")
}

// unitAt returns the unit that the next word names in full, as in INTERVAL 3 DAYS, or else "".
func (p *parser) unitAt() string {
	unit := table.UnitName(p.peek().key)
	if !slices.Contains([]string{unit, "mon", "min", "sec"}, strings.TrimSuffix(p.peek().key, "s")) {
		return ""
	}
	return unit
}

// interval reads INTERVAL '3 days', INTERVAL '3' DAY or INTERVAL '1 2:03' DAY TO MINUTE, and DuckDB's INTERVAL (n) DAY.
func (p *parser) interval() *term {
	at := p.take().place
	count := p.primary()
	unit := p.unitAt()
	if unit == "" && count.kind != stringTerm {
		p.unexpected("a unit such as DAY")
	}
	if unit != "" {
		p.take()
	}
	_, isNumber := table.ParseFloat(strings.TrimSpace(count.text))
	if unit != "" && p.accept("to") {
		// This would make minutes and seconds of what is otherwise hours and minutes.
		if unit == "minute" || p.unitAt() == "" || isNumber {
			at.refuse("this range of fields")
		}
		unit = table.UnitName(p.take().key)
	}
	if count.kind != stringTerm || isNumber && unit != "" {
		return newTerm(at, intervalTerm, unit, count)
	}
	t := newTerm(at, castTerm, "", count)
	t.typ = table.Of(table.Interval)
	if unit == "" || unit == "second" {
		return t
	}
	return operator(at, "date_trunc", newTerm(at, stringTerm, unit), t)
}

// interval binds a count of some unit.
func (s *scope) interval(t *term) *expr.Expr {
	count := t.args[0]
	if count.kind == stringTerm {
		// PostgreSQL would drop the fraction, and DuckDB keep it.
		if strings.Contains(count.text, ".") && !strings.HasSuffix(t.text, "second") {
			t.fail("write a fraction with its unit inside the quotes, as in INTERVAL '%s %ss'", count.text, t.text)
		}
		count = newTerm(count.place, numberTerm, strings.TrimSpace(count.text))
	}
	one := expr.Must(expr.Cast(expr.Literal("1 "+t.text), table.Of(table.Interval)))
	return t.check(expr.Call("*", s.bind(count), one))
}
