package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// A decorrelator computes a correlated subquery for all the outer rows at once, after Neumann and Kemper,
// "Unnesting Arbitrary Queries" (2015).
//
// The domain is the distinct values of the outer columns that the subquery uses. It is joined in where the subquery
// stops depending on those, and its columns then stand in for them. They are carried up to the top: an aggregate also
// groups by them, a window partitions by them, and a limit counts for each. The outer query is joined with the result
// on those columns.
type decorrelator struct {
	*Builder
	correlated []*expr.Expr
	domain     *Shared
	// widened has the working table of each recursion that it is in, with the position of the domain's columns there.
	widened map[*WorkingTable]int
}

// dependsOn reports whether a subquery uses any of some columns of an outer query.
func dependsOn(n Node, outer ColumnSet) bool { return slices.ContainsFunc(outerColumns(n), outer.Has) }

// IsCorrelated reports whether a subquery uses any column of a node.
func IsCorrelated(sub, with Node) bool { return dependsOn(sub, SetOf(with.Columns())) }

// depends also holds for a tree with random values, which must be drawn anew for each value of the domain.
func (d decorrelator) depends(n Node) bool {
	isWidened := func(w *WorkingTable) bool { return d.widened[w] > 0 }
	return dependsOn(n, SetOf(d.correlated)) || draws(n) || slices.ContainsFunc(freeStates(n), isWidened)
}

func draws(n Node) bool {
	return slices.ContainsFunc(n.Exprs(), (*expr.Expr).IsVolatile) || slices.ContainsFunc(n.Inputs(), draws)
}

// decorrelate returns n as computed for each value of the domain. The table's columns say for which.
func (d decorrelator) decorrelate(n Node) Table {
	// A sort stays on top, where a limit may be looking for it.
	if _, isSort := n.(*Sort); !isSort && !d.depends(n) {
		domain := d.Use(d.domain)
		return Table{Node: d.Join(columnar.Inner, n, domain.Node), Columns: domain.Columns}
	}
	switch n := n.(type) {
	case *Join:
		return d.decorrelateJoin(n)
	case *Union:
		return d.decorrelateUnion(n)
	case *Aggregate:
		return d.decorrelateAggregate(n)
	case *Limit:
		return d.decorrelateLimit(n)
	case *Window:
		return d.decorrelateWindow(n)
	case *Recursion:
		return d.decorrelateRecursion(n)
	case *State:
		return d.widenState(n)
	case *Filter, *Compute, *Sort, *Replicate, *Unnest, *Sample:
		return d.decorrelateInput(n)
	case *Scan, *Elements, *Values, *Ref:
	}
	panic("rel: a node without inputs depends on an outer query")
}

// decorrelateInput is all that a node needs which takes one row at a time.
func (d decorrelator) decorrelateInput(n Node) Table {
	in := d.decorrelate(n.Inputs()[0])
	n = Substitute(n, Pair(d.correlated, in.Columns))
	return Table{Node: n.WithInputs(in.Node), Columns: in.Columns}
}

// decorrelateLimit sorts by the domain first, and then in any order that the input had.
func (d decorrelator) decorrelateLimit(n *Limit) Table {
	t := d.decorrelateInput(n)
	limit := *t.Node.(*Limit)
	keys, directions := t.Columns, make([]table.Direction, len(t.Columns))
	if sort, isSorted := limit.Input.(*Sort); isSorted {
		keys = slices.Concat(keys, sort.Keys)
		directions = slices.Concat(directions, sort.Directions)
		limit.Input = sort.Input
	}
	limit.Input = d.Sort(limit.Input, keys, directions)
	limit.Per = slices.Concat(t.Columns, limit.Per)
	return Table{Node: &limit, Columns: t.Columns}
}

func (d decorrelator) decorrelateWindow(n *Window) Table {
	t := d.decorrelateInput(n)
	window := *t.Node.(*Window)
	window.Partition = slices.Concat(t.Columns, window.Partition)
	return Table{Node: &window, Columns: t.Columns}
}

func (d decorrelator) decorrelateAggregate(n *Aggregate) Table {
	t := d.decorrelateInput(n)
	grouped := *t.Node.(*Aggregate)
	grouped.Keys = slices.Concat(Define(t.Columns, t.Columns), grouped.Keys)
	if len(n.Keys) == 0 {
		return d.restoreEmptyGroups(grouped)
	}
	return Table{Node: &grouped, Columns: t.Columns}
}

// restoreEmptyGroups is for an aggregate that had no GROUP BY, and so gave a row even for no rows. A left join from
// the domain brings those back with NULLs, and a count must then be 0. To miss that is known as the count bug.
func (d decorrelator) restoreEmptyGroups(grouped Aggregate) Table {
	var counts Definitions
	grouped.Results = slices.Clone(grouped.Results)
	for i, r := range grouped.Results {
		if r.Call.Function == columnar.Count {
			nullable := d.NewColumn(r.Column.Name, r.Call.Type)
			grouped.Results[i].Column = nullable
			counts = append(counts, Definition{r.Column, expr.Must(expr.Coalesce(nullable, expr.Constant(int64(0))))})
		}
	}
	domain := d.Use(d.domain)
	all := d.Join(columnar.Left, domain.Node, &grouped, Same(domain.Columns, grouped.Keys.Columns())...)
	return Table{Node: d.add(&Compute{Input: all, Definitions: counts}), Columns: domain.Columns}
}

// decorrelateJoin brings the domain in on one side where that is enough. If both need it, their values must match.
func (d decorrelator) decorrelateJoin(n *Join) Table {
	needsRight := n.Kind == columnar.Full || d.depends(n.Right)
	needsLeft := !needsRight || n.Kind != columnar.Inner || d.depends(n.Left)
	left, right := Table{Node: n.Left}, Table{Node: n.Right}
	if needsRight {
		right = d.decorrelate(n.Right)
	}
	if needsLeft {
		left = d.decorrelate(n.Left)
	}
	carried := right.Columns
	if needsLeft {
		carried = left.Columns
	}
	conditions := n.Conditions.Map(Pair(d.correlated, carried).Apply)
	if needsLeft && needsRight {
		conditions = slices.Concat(ConditionsOf(n.Origin, Same(left.Columns, right.Columns)...), conditions)
	}
	joined := n.With(left.Node, right.Node, conditions)
	if n.Kind != columnar.Full {
		return Table{Node: joined, Columns: carried}
	}
	// Either side may be padded, so the domain's values are taken from whichever has them.
	var either []*expr.Expr
	for i := range carried {
		either = append(either, expr.Must(expr.Coalesce(left.Columns[i], right.Columns[i])))
	}
	return d.Compute(joined, either, textsOf(carried))
}

func (d decorrelator) decorrelateUnion(n *Union) Table {
	carried := d.Renew(d.correlated)
	union := &Union{Own: slices.Concat(n.Own, carried)}
	for _, branch := range n.Branches {
		union.Branches = append(union.Branches, d.decorrelateTable(branch))
	}
	return Table{Node: d.add(union), Columns: carried}
}

// decorrelateTable puts the domain's columns after the table's own.
func (d decorrelator) decorrelateTable(t Table) Table {
	result := d.decorrelate(t.Node)
	return Table{Node: result.Node, Columns: slices.Concat(t.Columns, result.Columns)}
}

// decorrelateRecursion runs the recursions of all the domain's values in one loop. Each row carries its value along.
func (d decorrelator) decorrelateRecursion(n *Recursion) Table {
	carried := d.Renew(d.correlated)
	r := &Recursion{Working: n.Working, Own: slices.Concat(n.Own, carried), First: d.decorrelateTable(n.First)}
	d.widened[n.Working] = len(n.First.Columns)
	r.Next, r.Given = d.decorrelateTable(n.Next), d.decorrelateTable(n.Given)
	return Table{Node: d.add(r), Columns: carried}
}

func (d decorrelator) widenState(n *State) Table {
	carried := d.Renew(d.correlated)
	size := n.Size.Paired(d.Size(d.domain.Table.Node), 1)
	leaf := Leaf{Base{Size: &size}, slices.Concat(n.Own, carried), slices.Clone(n.Positions)}
	for i := range carried {
		leaf.Positions = append(leaf.Positions, d.widened[n.Working]+i)
	}
	return Table{Node: d.add(&State{leaf, n.Working}), Columns: carried}
}
