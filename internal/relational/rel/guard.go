package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// A subquery under CASE, AND, OR or coalesce must not fail for a row that does not reach it. But as a join, it is
// computed before the expression around it. So the condition for reaching it, the guard, becomes a column of the outer
// rows, and a filter on that goes below each part of the subquery that may fail:
//
//	CASE WHEN t.x <> 0 THEN (SELECT sum(u.y / t.x) FROM u) END
//	                        (SELECT sum(u.y / t.x) FROM u WHERE t.reached)
//
// That is one more correlation, which is removed like any other. For a row that does not reach the subquery, its
// result is then wrong, but nothing reads it.
//
// A part that uses no outer column is still to be computed only once. So it gets a gate in place of the filter: a semi
// join that passes all its rows if any outer row reaches the subquery, and otherwise none.
//
//	(SELECT sum(1 / u.y) FROM u WHERE EXISTS (SELECT 1 FROM t WHERE t.reached))
//
// A view or a WITH query that only the subquery has used so far is given gates too, in a copy. A later use computes
// the original. But where that might give other rows, or call a function of the program again, the two must be one.
// guard_shared.go sees to that.

// Guard returns the outer rows and the subquery to join. It changes nothing if that cannot fail.
// firstNode is what Nodes gave before the subquery was bound.
func (b *Builder) Guard(outer Node, sub Table, guard *expr.Expr, firstNode int) (Node, Table) {
	g := &guarder{
		Builder: b, outer: SetOf(outer.Columns()), reached: b.NewColumn("reached", guard.Type), firstNode: firstNode,
		passes: columnar.Semi, uses: map[*Shared]int{}, copies: map[*Shared]*Shared{},
	}
	g.rows = &Compute{Input: outer, Definitions: Definitions{{g.reached, guard}}}
	if copiesDiffer(g.rows, []*expr.Expr{g.reached}) {
		return outer, sub // a gate or a domain would be for other rows than those that reach it
	}
	for _, s := range b.shared {
		if s.IsUsedOnly(s.guardedUses) {
			g.countUses(s.Table.Node) // nothing reads it so far, so what it uses need not be computed for its sake
		}
	}
	g.countUses(sub.Node)
	for s := range g.uses {
		g.copyOf(s) // before any use is added
	}
	if !g.mayFailWithin(sub.Node) {
		return outer, sub
	}
	g.rows = b.add(g.rows)
	sub.Node = g.guard(sub.Node)
	return g.rows, sub
}

type guarder struct {
	*Builder
	outer   ColumnSet
	reached *expr.Expr
	// rows are the outer ones, with that column.
	rows      Node
	firstNode int
	// gate has one row if any of those reaches the subquery. It is made when it is first needed.
	gate *Shared
	// passes is Semi, or Anti for what is to be computed only if the gate is shut.
	passes columnar.JoinKind
	// uses counts those of each WITH query within the subquery, and copies has the ones that were given gates.
	uses   map[*Shared]int
	copies map[*Shared]*Shared
}

// countUses goes into a table once that proves guardable. What any other reads is computed in any case.
func (g *guarder) countUses(tree Node) {
	Walk(tree, func(n Node) {
		ref, isRef := n.(*Ref)
		if !isRef {
			return
		}
		g.uses[ref.Shared]++
		if g.isGuardable(ref.Shared) {
			g.countUses(ref.Shared.Table.Node)
		}
	})
}

// isGuardable holds for a table that only the subquery has used. A gate that depends on an outer query cannot be
// shared, so no later use could learn whether it was open. Nor does a shut gate serve later uses.
func (g *guarder) isGuardable(s *Shared) bool {
	if !s.IsUsedOnly(g.uses[s] + s.guardedUses) {
		return false
	}
	return !g.mustServeLaterUses(s) || g.passes == columnar.Semi && !IsDependent(g.rows)
}

// mustServeLaterUses holds for a table that is not to be computed twice. One from within the subquery has no later
// use, unless through the gate of an inner guard, which must agree with it on random values.
func (g *guarder) mustServeLaterUses(s *Shared) bool {
	isRepeatable := true
	Walk(s.Table.Node, func(n Node) { isRepeatable = isRepeatable && mayRepeat(n) })
	return !isRepeatable && (s.madeAt <= g.firstNode || s.uses > 1 && draws(s.Table.Node))
}

// mayRepeat holds for a node that gives the same rows again for the same input, in whatever order that arrives.
func mayRepeat(n Node) bool {
	switch n := n.(type) {
	case *Limit, *Sample, *Window:
		return false
	case *Scan:
		return n.Source.Rereadable() // as for Share, which reads such a source for each use
	case *Aggregate, *Compute, *Elements, *Filter, *Join, *Recursion, *Ref, *Replicate, *Sort, *State, *Union,
		*Unnest, *Values:
	}
	return !slices.ContainsFunc(n.Exprs(), func(e *expr.Expr) bool { return e.IsVolatile() || e.CallsExternal() })
}

func (g *guarder) mayFailWithin(n Node) bool {
	ref, isRef := n.(*Ref)
	if !isRef {
		return mayFailItself(n) || slices.ContainsFunc(n.Inputs(), g.mayFailWithin)
	}
	return g.copyOf(ref.Shared) != nil
}

// copyOf returns the table that is to get a WITH query's tree with gates, or nil if that needs none.
func (g *guarder) copyOf(s *Shared) *Shared {
	copied, isKnown := g.copies[s]
	if !isKnown && g.isGuardable(s) && g.mayFailWithin(s.Table.Node) {
		copied = &Shared{madeAt: s.madeAt, isGuardedCopy: true}
	}
	g.copies[s] = copied
	return copied
}

func (g *guarder) guard(n Node) Node {
	if ref, isRef := n.(*Ref); isRef {
		return g.guardUse(ref)
	}
	guarded := MapInputs(n, g.guard)
	if !mayFailItself(n) {
		return guarded
	}
	inputs := guarded.Inputs()
	isCorrelated := dependsOn(n, g.outer)
	// Each side of a join computes its keys for all its rows, and an equality with an outer column becomes such a key.
	_, isJoin := n.(*Join)
	hasKeys := isJoin || slices.ContainsFunc(n.Exprs(), isFallibleEquality)
	for i, input := range inputs {
		if !dependsOn(input, g.outer) && (hasKeys || !isCorrelated && i == 0) {
			inputs[i] = g.gated(input)
		}
	}
	if isCorrelated {
		inputs[0] = g.Filter(inputs[0], g.reached)
	}
	return guarded.WithInputs(inputs...).mapExprs(expr.Guarded)
}

func (g *guarder) guardUse(ref *Ref) Node {
	copied := g.copyOf(ref.Shared)
	if copied == nil {
		return ref
	}
	ref.Shared.guardedUses++
	if ref.Shared.isGuardedCopy {
		g.keepsGuards = true // a copy of a copy would go on to compute rows of its own
	}
	if IsDependent(g.rows) {
		return g.guard(g.Copy(ref)) // then so is the gate, and a table with that cannot be shared
	}
	copied.uses++
	if copied.uses > 1 {
		return &Ref{ref.Leaf, copied}
	}
	original, servesLater := ref.Shared.Table, g.mustServeLaterUses(ref.Shared)
	if servesLater {
		original.Node = g.withSourcesShared(original.Node)
		original = withSortKeys(original)
	}
	// As with any shared table, the first use has the table's own columns.
	renamed := Pair(ref.Sources(), ref.Own)
	copied.Table.Node = g.guard(g.clone(original.Node, renamed))
	copied.Table.Columns = renamed.ApplyAll(original.Columns)
	if servesLater {
		g.serveLaterUses(ref.Shared, copied, original)
	}
	return &Ref{ref.Leaf, copied}
}

// gated puts the gate below what gives no rows for none, so that the rules still find sorts and joins where they were.
func (g *guarder) gated(n Node) Node {
	switch n := n.(type) {
	case *Sort, *Limit, *Compute, *Filter, *Unnest:
		return MapInputs(n, g.gated)
	case *Join:
		if n.Kind == columnar.Inner {
			return MapInputs(n, g.gated)
		}
		if ref, isRef := n.Right.(*Ref); isRef && ref.Shared == g.gate {
			return n
		}
	case *Aggregate, *Elements, *Recursion, *Ref, *Replicate, *Sample, *Scan, *State, *Union, *Values, *Window:
	}
	return g.Join(g.passes, n, g.useGate())
}

func (g *guarder) useGate() Node {
	if g.gate == nil {
		shared := g.ShareAgreeingOn(Table{Node: g.rows, Columns: g.rows.Columns()}, []*expr.Expr{g.reached})
		g.rows = g.Use(shared).Node
		again := g.Use(shared)
		reaching := g.Filter(again.Node, again.Columns[len(again.Columns)-1])
		g.gate = g.Share(Table{Node: g.Limit(reaching, 1, 0)})
	}
	return g.Use(g.gate).Node
}

// mayFailItself holds for a node whose own work may, whatever its inputs do. A recursion may have no end.
func mayFailItself(n Node) bool {
	switch n := n.(type) {
	case *Recursion:
		return true
	case *Unnest:
		hasVariableStep := func(set columnar.Set) bool { return set.IsSeries() && !set[2].IsConstant() }
		if slices.ContainsFunc(n.Sets, hasVariableStep) {
			return true
		}
	case *Aggregate:
		if slices.ContainsFunc(n.Results, func(r Result) bool { return mayOverflow(r.Call.Function, r.Call.Args) }) {
			return true
		}
	case *Window:
		for _, r := range n.Results {
			if mayOverflow(r.Call.Function, r.Call.Args) {
				return true
			}
		}
	case *Compute, *Elements, *Filter, *Join, *Limit, *Ref, *Replicate, *Sample, *Scan, *Sort, *State, *Union,
		*Values:
	}
	return slices.ContainsFunc(n.Exprs(), MayFailOrOverflow)
}

func mayOverflow(function string, args []*expr.Expr) bool {
	return function == columnar.Sum && expr.SumMayOverflow(args[0].Type)
}

func isFallibleEquality(e *expr.Expr) bool { return e.Op == "=" && MayFailOrOverflow(e) }

// MayFailOrOverflow is MayFail, but also holds for what fails only for huge values.
func MayFailOrOverflow(e *expr.Expr) bool { return MayFail(expr.Guarded(e)) }

// MayFail is CanFail, but also holds for what fails for every row that it meets.
func MayFail(e *expr.Expr) bool {
	isVariable := func(arg *expr.Expr) bool { return !arg.IsConstant() }
	return e.CanFail() || e.Any(func(part *expr.Expr) bool {
		if part.Op == "/" || part.Op == "%" {
			isZero, err := expr.Compare("=", part.Args[1], expr.Constant(int64(0)))
			return err == nil && isZero.IsTrue()
		}
		// It would have been folded otherwise.
		return len(part.Args) > 0 && !part.IsVolatile() && !slices.ContainsFunc(part.Args, isVariable)
	})
}

// Lazily moves what a subquery of one row computes last, and may fail at, into the expressions of its columns.
// The outer query then computes that only where it needs it, as it does the division of an average.
func Lazily(sub Table) Table {
	for hasOneRow(sub.Node) {
		compute, isCompute := sub.Node.(*Compute)
		if !isCompute || !slices.ContainsFunc(compute.Exprs(), MayFailOrOverflow) ||
			slices.ContainsFunc(compute.Exprs(), (*expr.Expr).IsVolatile) {
			break
		}
		sub = Table{Node: compute.Input, Columns: compute.Definitions.Substitution().ApplyAll(sub.Columns)}
	}
	return sub
}
