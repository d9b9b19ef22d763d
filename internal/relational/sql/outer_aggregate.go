package sql

import "github.com/dalang/dalang/internal/data/expr"

// An aggregate belongs to the innermost query whose columns it uses, wherever it is written. In
//
//	SELECT (SELECT max(t.x)) FROM t
//
// it groups t, and is a constant to the subquery. That shows only when the subquery is bound, by which time the
// outer query has been grouped without it. So the outer query adopts the aggregate, and is bound again.

// An adoption is the panic that takes an aggregate to the query that it belongs to.
type adoption struct {
	owner     *scope
	aggregate *term
}

// bindAdopting calls bind until it ends without finding another aggregate for the scope.
func (s *scope) bindAdopting(bind func()) {
	ungrouped := s.node
	attempt := func() (done bool) {
		defer func() {
			failure := recover()
			found, adopts := failure.(adoption)
			if adopts && found.owner == s {
				s.adopted = append(s.adopted, found.aggregate)
			} else if failure != nil {
				panic(failure)
			}
		}()
		s.node = ungrouped
		s.grouping = nil
		s.windows = nil
		s.clause = ""
		s.adopts = true
		bind()
		return true
	}
	for {
		done := attempt()
		if done {
			return
		}
		s.checkSize(s.adopted[0].place)
	}
}

// aggregateResult returns the value of an aggregate that stands in this scope.
func (s *scope) aggregateResult(t *term) *expr.Expr {
	owner := s.ownerOf(t)
	switch {
	case owner.grouping != nil && owner.grouping.results[t] != nil:
		return owner.grouping.results[t]
	case owner != s && owner.adopts && owner.clause == "":
		panic(adoption{owner, t})
	case owner.clause != "":
		t.fail("an aggregate cannot stand in %s", owner.clause)
	}
	t.fail("an aggregate cannot stand in this place")
	return nil
}

// ownerOf returns the scope that an aggregate belongs to.
func (s *scope) ownerOf(aggregate *term) *scope {
	if s.outer == nil {
		return s
	}
	names, hasSubquery := namesIn(aggregate)
	for level := s; level != nil; level = level.outer {
		for _, name := range names {
			if !level.supplies(name) {
				continue
			}
			if level != s && hasSubquery {
				aggregate.refuse("an aggregate of a subquery and an outer query's columns")
			}
			return level
		}
	}
	if hasSubquery && len(s.columns) == 0 {
		aggregate.refuse("an aggregate of a subquery, in a subquery without FROM")
	}
	return s
}

// namesIn lists those in the arguments, the FILTER and the ORDER BY of a call, but for those in subqueries.
func namesIn(call *term) (names []*term, hasSubquery bool) {
	seen := map[*term]bool{nil: true}
	var visit func(t *term)
	visit = func(t *term) {
		if seen[t] {
			return
		}
		seen[t] = true
		hasSubquery = hasSubquery || t.query != nil
		if t.kind == nameTerm {
			names = append(names, t)
		}
		for _, part := range t.parts() {
			visit(part)
		}
	}
	visit(call)
	return names, hasSubquery
}
