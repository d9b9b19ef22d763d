package sql

import "github.com/dalang/dalang/internal/data/expr"

// A comparison of row values, such as (a, b) < (c, d), is written as comparisons of their fields.

func isRowComparison(t *term) bool {
	return (opposites[t.text] != "" || t.text == expr.OpSame) && t.args[0].kind == rowTerm
}

// rowFields returns those of a row, or else the one value.
func rowFields(t *term) []*term {
	if t.kind == rowTerm {
		return t.args
	}
	return []*term{t}
}

// compareRows takes another row, or a subquery of one row, on the right.
func (s *scope) compareRows(at place, op string, left, right *term) *expr.Expr {
	fields := s.bindAll(left.args)
	if right.kind == subqueryTerm && right.text == "" {
		return compareFields(at, op, fields, s.scalars(s.subqueryOf(right, len(fields))))
	}
	if right.kind != rowTerm || len(left.args) != len(right.args) {
		right.fail("a row of %d values can only be compared with another of as many", len(left.args))
	}
	return compareFields(at, op, fields, s.bindAll(right.args))
}

// compareFields holds rows equal if all their fields are. Otherwise the first pair that is not equal decides.
func compareFields(at place, op string, left, right []*expr.Expr) *expr.Expr {
	compare := func(op string, field int) *expr.Expr { return at.check(expr.Compare(op, left[field], right[field])) }
	last := len(left) - 1
	if op == "<>" && last > 0 {
		return expr.Not(compareFields(at, "=", left, right))
	}
	if last >= maxDepth {
		at.fail("a row has more than %d values, which is the limit", maxDepth)
	}
	rest := compare(op, last)
	for field := last - 1; field >= 0; field-- {
		if op == "=" || op == expr.OpSame {
			rest = expr.And(compare(op, field), rest)
			continue
		}
		// A NULL ends the comparison, whatever the later fields are.
		rest = expr.Must(expr.Case([]*expr.Expr{compare("=", field)}, []*expr.Expr{rest, compare(op[:1], field)}))
	}
	return rest
}

// anyOfRows is for (a, b) IN ((1, 2), (3, 4)).
func anyOfRows(t *term) *term {
	var choices []*term
	for _, row := range t.args[1:] {
		choices = append(choices, operator(t.place, t.text, t.args[0], row))
	}
	return operator(t.place, "or", choices...)
}

// nullTest is IS NULL, or IS NOT NULL. Of a row, either must hold for every field, so both may be false.
func nullTest(at place, subject *term, negate bool) *term {
	test := "is null"
	if negate {
		test = "is not null"
	}
	var tests []*term
	for _, field := range rowFields(subject) {
		tests = append(tests, operator(at, test, field))
	}
	if len(tests) == 1 {
		return tests[0]
	}
	return operator(at, "and", tests...)
}
