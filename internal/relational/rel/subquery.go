package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// JoinSubquery is Join for a right input that may use columns of the left.
// The result has no such dependence, so the subquery never runs once for each row.
//
// Where the subquery only compares such columns in its WHERE, the comparisons become the join's. Where it only
// computes from them, it is grafted (graft.go). Any other is decorrelated (decorrelate.go).
func (b *Builder) JoinSubquery(kind columnar.JoinKind, outer, sub Node, conditions ...*expr.Expr) Node {
	correlated := SetOf(outer.Columns()).Pick(outerColumns(sub))
	if len(correlated) == 0 {
		return b.Join(kind, outer, sub, conditions...)
	}
	if !kind.Pairs() {
		rest, pulled := b.pullUp(sub, SetOf(correlated), conditions)
		if rest != nil {
			return b.Join(kind, outer, rest, pulled...)
		}
	}
	if grafted := graft(kind, outer, b.Filter(sub, conditions...)); grafted != nil {
		return grafted
	}
	outer, correlated = b.withSpellings(outer, correlated, sub)
	available := outer.Columns()
	shared := b.ShareAgreeingOn(Table{Node: outer, Columns: available}, correlated)
	outer = b.Use(shared).Node
	again := b.Use(shared)
	again.Columns = Pair(available, again.Columns).ApplyAll(correlated)
	d := decorrelator{Builder: b, correlated: correlated, domain: b.Share(b.Distinct(again))}
	d.widened = map[*WorkingTable]int{}
	result := d.decorrelate(sub)
	joined := b.Join(kind, outer, result.Node, append(Same(correlated, result.Columns), conditions...)...)
	b.noteLookup(joined, Lookup{outer, sub})
	return joined
}

// A Lookup is what a tree stands for that finds something in a Table for each of some Rows, whatever the other rows
// are. The tree itself does not show that, since it groups or sorts those rows on its way.
type Lookup struct{ Rows, Table Node }

func (b *Builder) noteLookup(tree Node, meaning Lookup) {
	if b.lookups == nil {
		b.lookups = map[Node]Lookup{}
	}
	b.lookups[tree] = meaning
}

// LookupOf returns what a decorrelated subquery or an ASOF join stands for.
func (b *Builder) LookupOf(tree Node) (meaning Lookup, isOne bool) {
	meaning, isOne = b.lookups[tree]
	return meaning, isOne
}

// withSpellings adds the text of each correlated column whose equal values the subquery can tell apart, as it may 0
// and -0, or a day and 24 hours. That keeps them apart in the domain too.
func (b *Builder) withSpellings(outer Node, correlated []*expr.Expr, sub Node) (Node, []*expr.Expr) {
	var used []*expr.Expr
	Walk(sub, func(n Node) { used = append(used, n.Exprs()...) })
	for _, column := range correlated {
		tellsApart := func(e *expr.Expr) bool { return e.TellsEqualsApart(column) }
		if !column.Type.NeedsStandIn(false) && !slices.ContainsFunc(used, tellsApart) {
			continue
		}
		spelling := expr.Must(expr.Cast(column, table.Of(table.Text))) // which every type has, nested ones too
		spelled := b.Compute(outer, []*expr.Expr{spelling}, []string{spelling.String()})
		outer = spelled.Node
		correlated = append(correlated, spelled.Columns...)
	}
	return outer, correlated
}

// Exists adds a column that says whether the subquery has a row for which the conditions are true.
func (b *Builder) Exists(outer, sub Node, conditions ...*expr.Expr) (Node, *expr.Expr) {
	n := b.JoinSubquery(columnar.Mark, outer, sub, conditions...)
	return n, n.(*Join).Matched
}

// Scalars adds the columns of a subquery's one row, or NULLs if it has none. More rows are an error.
func (b *Builder) Scalars(outer Node, sub Table) (Node, []*expr.Expr) {
	limit, isLimit := BelowComputes(sub.Node).(*Limit)
	kind := columnar.Inner
	switch {
	case hasOneRow(sub.Node):
	case isLimit && limit.Count <= 1 && len(limit.Per) == 0:
		kind = columnar.Left
	default:
		sub = b.onlyRow(sub)
	}
	return b.JoinSubquery(kind, outer, sub.Node), slices.Clone(sub.Columns)
}

// hasOneRow holds for an aggregate without keys, and for a SELECT without FROM or WHERE.
func hasOneRow(n Node) bool {
	n = BelowComputes(n)
	aggregate, isAggregate := n.(*Aggregate)
	return isAggregate && len(aggregate.Keys) == 0 || IsOneRow(n)
}

// BelowComputes returns the first node from the top that is no Compute.
func BelowComputes(n Node) Node {
	if compute, isCompute := n.(*Compute); isCompute {
		return BelowComputes(compute.Input)
	}
	return n
}

// onlyRow aggregates a table to exactly one row. What it gives as columns fail if there were more.
func (b *Builder) onlyRow(t Table) Table {
	calls := []Call{CountRows}
	for _, c := range t.Columns {
		calls = append(calls, Call{Call: columnar.Call{Function: columnar.Min, Args: []*expr.Expr{c}, Type: c.Type}})
	}
	earlier := b.foreign.err
	n, _, results := b.Aggregate(t.Node, nil, calls)
	b.foreign.err = earlier // the least of one value needs no order
	isSingle := []*expr.Expr{expr.Must(expr.Call(expr.OpAtMostOne, results[0]))}
	checked := Table{Node: n}
	for _, value := range results[1:] {
		checked.Columns = append(checked.Columns, expr.Must(expr.Case(isSingle, []*expr.Expr{value, expr.Constant(nil)})))
	}
	return checked
}

// pullUp takes the conditions on outer columns out of the top of a subquery whose columns nobody reads.
// It returns a nil rest if outer columns are used in any other way.
func (b *Builder) pullUp(n Node, outer ColumnSet, conditions []*expr.Expr) (rest Node, pulled []*expr.Expr) {
	if !dependsOn(n, outer) {
		return n, conditions
	}
	if slices.ContainsFunc(n.Exprs(), (*expr.Expr).IsVolatile) {
		return nil, nil
	}
	if compute, isCompute := n.(*Compute); isCompute {
		values := compute.Definitions.Substitution()
		if slices.ContainsFunc(values.ApplyAll(expr.Columns(conditions...)), MayFail) {
			return nil, nil // As a key of the join, it would meet the rows that the pulled conditions drop.
		}
		return b.pullUp(compute.Input, outer, values.ApplyAll(conditions))
	}
	if sort, isSort := n.(*Sort); isSort {
		return b.pullUp(sort.Input, outer, conditions)
	}
	// A limit makes no difference to whether there is any row at all.
	if limit, isLimit := n.(*Limit); isLimit && limit.Count > 0 && limit.Offset == 0 && len(conditions) == 0 {
		return b.pullUp(limit.Input, outer, conditions)
	}
	filter, isFilter := n.(*Filter)
	if !isFilter || dependsOn(filter.Input, outer) {
		return nil, nil
	}
	var own []*expr.Expr
	for _, c := range filter.Exprs() {
		if outer.Touches(c) {
			pulled = append(pulled, c)
		} else {
			own = append(own, c)
		}
	}
	return b.Filter(filter.Input, own...), append(pulled, conditions...)
}
