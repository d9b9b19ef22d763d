package sql

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
)

// CASE, AND, OR and coalesce compute an operand only for the rows that the earlier ones leave open. While it is bound,
// the scope has a guard that says which those are. A subquery in it is then computed only for them (rel/guard.go).

// A guard is an operand of a conditional, and those before it.
type guard struct {
	operation string
	earlier   []*expr.Expr
}

// bindOperands binds the arguments of an operator or a call.
func (s *scope) bindOperands(t *term) []*expr.Expr {
	if !slices.Contains([]string{"case", "and", "or", "coalesce", "ifnull"}, t.text) {
		return s.bindAll(t.args)
	}
	enclosing := s.guards
	defer func() { s.guards = enclosing }()
	s.guards = append(slices.Clip(enclosing), guard{})
	args := make([]*expr.Expr, len(t.args))
	for i, arg := range t.args {
		s.guards[len(enclosing)] = guard{t.text, args[:i]}
		args[i] = s.bind(arg)
	}
	return args
}

// conditions are true for the rows that reach the operand, and are tested in order.
func (g guard) conditions() (conditions []*expr.Expr) {
	for i, operand := range g.earlier {
		if g.operation == "coalesce" || g.operation == "ifnull" {
			conditions = append(conditions, expr.IsNull(operand))
			continue
		}
		test, err := expr.Condition(operand)
		isResult := g.operation == "case" && i%2 == 1
		if isResult || err != nil { // which is reported when the operator is bound
			continue
		}
		switch {
		case g.operation == "and":
			conditions = append(conditions, expr.Not(expr.Must(expr.Compare(expr.OpSame, test, expr.Constant(false)))))
		case g.operation == "case" && i == len(g.earlier)-1:
			conditions = append(conditions, expr.Must(expr.Compare(expr.OpSame, test, expr.True)))
		default:
			conditions = append(conditions, expr.Not(expr.Must(expr.Compare(expr.OpSame, test, expr.True))))
		}
	}
	return conditions
}

// guard returns the condition for the rows that reach what is being bound. It stops at a part that uses a set, which
// is unnested only later.
func (s *scope) guard() *expr.Expr {
	var conditions []*expr.Expr
	for _, g := range s.guards {
		conditions = append(conditions, g.conditions()...)
	}
	isLate := func(e *expr.Expr) bool { return s.sets.levelOf(e) > 0 }
	if late := slices.IndexFunc(conditions, isLate); late >= 0 {
		conditions = conditions[:late]
	}
	if s.grouping != nil {
		return s.grouping.regroup(expr.And(conditions...))
	}
	return expr.And(conditions...)
}

// forAllRows is for the arguments of a window function, which no guard around the call spares any row. No function may
// return a set there. It is for `defer s.forAllRows()()`.
func (s *scope) forAllRows() (restore func()) {
	guards, sets := s.guards, s.sets
	s.guards, s.sets = nil, nil
	return func() { s.guards, s.sets = guards, sets }
}
