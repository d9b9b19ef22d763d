package sql

import (
	"maps"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/rel"
	"github.com/dalang/dalang/internal/relational/streaming"
)

// A grouping says what may be used of rows that have been grouped.
type grouping struct {
	// drawn has the columns of the random values in its keys.
	drawn            rel.ColumnSet
	keys, keyColumns []*expr.Expr
	keyIndex         expr.Index
	results          map[*term]*expr.Expr
	// With several sets of keys, lacking has a column for each key, which is 1 where a set lacks it.
	// constantKeys then has the column of each item of the select list that is a constant and a key.
	lacking      []*expr.Expr
	constantKeys map[*term]*expr.Expr
	// sizes has what expr.Mean needs beside a sum that is divided by a count.
	sizes map[*term]*expr.Expr
	// sets has the calls of set-returning functions in the keys.
	sets []setCall
	// dependents has the value of each column that a primary key among the keys determines.
	dependents rel.Substitution
	// mentions has a place for each column that is not a key, and may only be part of one.
	mentions map[expr.ID]place
}

// mention notes the use of a column from before the grouping. One that stands alone must be a key, which it returns.
func (g *grouping) mention(c *expr.Expr, at place, alone bool) *expr.Expr {
	if g.keyIndex.Find(c) == nil {
		g.mentions[c.ID] = at
	}
	if alone {
		return g.regroup(c)
	}
	return c
}

// regroup writes e with the columns of the keys. It goes from the top down, so with GROUP BY a + b, (a + b) * 2 is
// allowed. A column that it still meets is in no key, which is an error.
func (g *grouping) regroup(e *expr.Expr) *expr.Expr {
	return e.Replace(func(part *expr.Expr) *expr.Expr {
		keys := g.keyIndex.Find(part)
		if keys != nil && part.IsColumn() {
			return rel.Named(g.keyColumns[keys[0]], part.Name)
		}
		if keys != nil && !part.IsConstant() {
			return g.keyColumns[keys[0]]
		}
		if part.IsColumn() && g.dependents[part.ID] != nil {
			return rel.Named(g.dependents[part.ID], part.Name)
		}
		at, loose := g.mentions[part.ID]
		if loose && keys == nil && g.drawn.Has(part) {
			at.fail("this random value is taken for the one in GROUP BY, which a group does not keep; " +
				"repeat the whole key, or draw another value in an outer query")
		}
		if loose && keys == nil {
			at.fail("%q must be in GROUP BY, or inside an aggregate such as max", part.Name)
		}
		return nil
	})
}

// group aggregates the rows, if the query asks for that. It finds the aggregates in all later clauses first, so that
// one operator computes them. When those clauses are bound, each aggregate is only looked up among the results.
func (s *scope) group(q *query, outputs []output) {
	sel := q.selection
	search := aggregateSearch{scope: s, seen: map[*term]bool{}, averaged: map[*term]bool{}}
	search.found = slices.Clone(s.adopted)
	for _, o := range outputs {
		search.visit(o.term)
		if o.column != nil {
			search.starred = append(search.starred, o.column)
		}
	}
	for _, o := range q.order {
		search.visit(o.term)
	}
	for _, named := range sel.windows {
		search.visit(named.terms()...)
	}
	search.visit(sel.having, sel.qualify)
	hasKeys := sel.groups != nil || sel.groupsByAll && s.keysOfAll(outputs) != nil
	if search.found == nil && !hasKeys && sel.having == nil {
		return
	}
	g := &grouping{results: map[*term]*expr.Expr{}, sizes: map[*term]*expr.Expr{}, mentions: map[expr.ID]place{}}
	s.clause = "GROUP BY"
	s.sets = new(setCalls)
	sets, constants := s.bindKeys(g, sel, outputs)
	g.sets = s.unnestSets()
	g.drawn = rel.SetOf(slices.Collect(maps.Values(s.draws)))
	s.clause = "another aggregate"
	planner := &callPlanner{scope: s}
	for _, t := range search.found {
		aggregate := s.aggregateOf(t)
		planner.term = t
		call := s.aggregation(t, aggregate, planner)
		g.results[t] = t.check(aggregate.Bind(call))
		if search.averaged[t] {
			g.sizes[t] = call.SumOfSizes(call.Args[0])
		}
	}
	var dependents []*expr.Expr
	if len(s.keyed) > 0 {
		dependents = s.dependents(g, sets, search.columnsUsed())
	}
	for _, c := range dependents {
		planner.calls = append(planner.calls, onlyValueOf(c))
	}
	var results []*expr.Expr
	if len(sets) > 1 {
		results = s.groupBySets(g, sets, constants, planner.calls)
		s.checkSize(q.place)
	} else {
		groups := q.check(streaming.Group(s.Builder, s.node, g.keys, planner.calls))
		s.node, g.keyColumns, results = groups.Node, groups.Keys, groups.Results
	}
	g.dependents = rel.Pair(dependents, results[len(results)-len(dependents):])
	actual := actualResults(results)
	for t, e := range maps.Clone(g.results) {
		g.results[t] = e.Substitute(actual)
	}
	for t, e := range g.sizes {
		if e != nil {
			g.sizes[t] = e.Substitute(actual)
		}
	}
	s.grouping = g
	s.clause = ""
}

// actualResults puts the columns of an aggregate in place of those that stood in for them while it was planned.
func actualResults(results []*expr.Expr) rel.Substitution {
	actual := rel.Substitution{}
	for i, result := range results {
		actual[standIn(i)] = result
	}
	return actual
}

// isMean reports whether a term is a sum over a count, which is computed as an average is.
func isMean(t *term) bool {
	isCallOf := func(arg *term, name string) bool {
		return arg.kind == callTerm && arg.text == name && arg.over == nil
	}
	return t.text == "/" && len(t.args) == 2 && isCallOf(t.args[0], "sum") && isCallOf(t.args[1], "count")
}

// termSizes returns the sizes of the terms of a sum that is divided by a count, or nil if they were not summed.
func (s *scope) termSizes(sum *term) *expr.Expr { return s.ownerOf(sum).grouping.sizes[sum] }

// An aggregateSearch finds the aggregates of one query.
// It remembers terms, since BETWEEN and CASE repeat their subject.
type aggregateSearch struct {
	scope *scope
	seen  map[*term]bool
	found []*term
	// averaged has the sums that are divided by a count.
	averaged map[*term]bool
	// starred has the columns that stars stand for.
	starred []*expr.Expr
}

// columnsUsed lists those of the scope that may be used outside the aggregates. A subquery may use any,
// and the name of a table uses all of its own.
func (a *aggregateSearch) columnsUsed() []*expr.Expr {
	used := a.starred
	for t := range a.seen {
		if t.query != nil {
			return a.scope.node.Columns()
		}
		if t.kind != nameTerm {
			continue
		}
		for _, c := range a.scope.columns {
			if table.MatchField(t.text, []string{c.Name, c.table}) != nil {
				used = append(used, c.Expr)
			}
		}
	}
	return used
}

func (a *aggregateSearch) visit(terms ...*term) {
	for _, t := range terms {
		a.visitTerm(t)
	}
}

func (a *aggregateSearch) visitTerm(t *term) {
	if t == nil || a.seen[t] {
		return
	}
	a.seen[t] = true
	if a.scope.aggregateOf(t) != nil {
		if a.scope.ownerOf(t) == a.scope {
			a.found = append(a.found, t)
		}
		return
	}
	if isMean(t) {
		a.averaged[t.args[0]] = true
	}
	a.visit(t.parts()...)
}
