package sql

import (
	"github.com/dalang/dalang/internal/data/expr"
)

// A comparison of row values, such as (a, b) < (c, d), is written as comparisons of their fields.

func isRowComparison(t *term) bool {
	return (opposites[t.text] != "" || t.text == expr.OpSame) && t.args[0].kind == rowTerm
}

// compareRows holds rows equal if all their fields are. Otherwise the first pair that is not equal decides.
func compareRows(at place, op string, left, right *term) *term {
	if right.kind != rowTerm || len(left.args) != len(right.args) {
		right.fail("a row of %d values can only be compared with another of as many", len(left.args))
	}
	compare := func(op string, field int) *term { return operator(at, op, left.args[field], right.args[field]) }
	if op == "<>" {
		return negated(compareRows(at, "=", left, right), true)
	}
	last := len(left.args) - 1
	rest := compare(op, last)
	for field := last - 1; field >= 0; field-- {
		if op == "=" || op == expr.OpSame {
			rest = operator(at, "and", compare(op, field), rest)
			continue
		}
		// A NULL ends the comparison, whatever the later fields are.
		rest = operator(at, "case", compare("=", field), rest, compare(op[:1], field))
	}
	return rest
}

// anyOfRows is for (a, b) IN ((1, 2), (3, 4)).
func anyOfRows(t *term) *term {
	var choices []*term
	for _, row := range t.args[1:] {
		choices = append(choices, compareRows(t.place, t.text, t.args[0], row))
	}
	return operator(t.place, "or", choices...)
}
