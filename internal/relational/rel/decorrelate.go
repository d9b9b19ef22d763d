package rel

import (
	"errors"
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
}

// dependsOn reports whether a subquery uses any of some columns of an outer query.
func dependsOn(n Node, outer ColumnSet) bool { return slices.ContainsFunc(outerColumns(n), outer.Has) }

// depends also holds for a tree with random values, which must be drawn anew for each value of the domain.
func (d decorrelator) depends(n Node) bool { return dependsOn(n, SetOf(d.correlated)) || draws(n) }

func draws(n Node) bool {
	return slices.ContainsFunc(n.Exprs(), (*expr.Expr).IsVolatile) || slices.ContainsFunc(n.Inputs(), draws)
}

// decorrelate returns n as computed for each value of the domain. The table's columns say for which.
func (d decorrelator) decorrelate(n Node) (Table, error) {
	// A sort stays on top, where a limit may be looking for it.
	if _, isSort := n.(*Sort); !isSort && !d.depends(n) {
		domain := d.Use(d.domain)
		return Table{Node: d.Join(columnar.Inner, n, domain.Node), Columns: domain.Columns}, nil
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
	case *Filter, *Compute, *Sort, *Replicate:
		return d.decorrelateInput(n)
	case *Scan, *Elements, *Values, *Ref:
	}
	panic("rel: a node without inputs depends on an outer query")
}

// decorrelateInput is all that a node needs which takes one row at a time.
func (d decorrelator) decorrelateInput(n Node) (Table, error) {
	in, err := d.decorrelate(n.Inputs()[0])
	if err != nil {
		return Table{}, err
	}
	n = Substitute(n, Pair(d.correlated, in.Columns))
	return Table{Node: n.WithInputs(in.Node), Columns: in.Columns}, nil
}

// decorrelateLimit sorts by the domain first, and then in any order that the input had.
func (d decorrelator) decorrelateLimit(n *Limit) (Table, error) {
	t, err := d.decorrelateInput(n)
	if err != nil {
		return Table{}, err
	}
	limit := *t.Node.(*Limit)
	keys, directions := t.Columns, make([]table.Direction, len(t.Columns))
	if sort, isSorted := limit.Input.(*Sort); isSorted {
		keys = slices.Concat(keys, sort.Keys)
		directions = slices.Concat(directions, sort.Directions)
		limit.Input = sort.Input
	}
	limit.Input = d.Sort(limit.Input, keys, directions)
	limit.Per = slices.Concat(t.Columns, limit.Per)
	return Table{Node: &limit, Columns: t.Columns}, nil
}

func (d decorrelator) decorrelateWindow(n *Window) (Table, error) {
	t, err := d.decorrelateInput(n)
	if err != nil {
		return Table{}, err
	}
	window := *t.Node.(*Window)
	window.Partition = slices.Concat(t.Columns, window.Partition)
	return Table{Node: &window, Columns: t.Columns}, nil
}

func (d decorrelator) decorrelateAggregate(n *Aggregate) (Table, error) {
	t, err := d.decorrelateInput(n)
	if err != nil {
		return Table{}, err
	}
	grouped := *t.Node.(*Aggregate)
	grouped.Keys = slices.Concat(Define(t.Columns, t.Columns), grouped.Keys)
	if len(n.Keys) == 0 {
		return d.restoreEmptyGroups(grouped), nil
	}
	return Table{Node: &grouped, Columns: t.Columns}, nil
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
	all := d.Join(columnar.Left, domain.Node, &grouped, same(domain.Columns, grouped.Keys.Columns())...)
	return Table{Node: d.add(&Compute{Input: all, Definitions: counts}), Columns: domain.Columns}
}

// decorrelateJoin brings the domain in on one side where that is enough. If both need it, their values must match.
func (d decorrelator) decorrelateJoin(n *Join) (Table, error) {
	if n.Kind == columnar.Full {
		return Table{}, errors.New("a FULL JOIN that uses columns of an outer query is not supported")
	}
	needsRight := d.depends(n.Right)
	needsLeft := !needsRight || n.Kind != columnar.Inner || d.depends(n.Left)
	left, right := Table{Node: n.Left}, Table{Node: n.Right}
	var err error
	if needsRight {
		right, err = d.decorrelate(n.Right)
	}
	if needsLeft && err == nil {
		left, err = d.decorrelate(n.Left)
	}
	if err != nil {
		return Table{}, err
	}
	carried := right.Columns
	if needsLeft {
		carried = left.Columns
	}
	conditions := n.Conditions.Map(Pair(d.correlated, carried).Apply)
	if needsLeft && needsRight {
		conditions = slices.Concat(ConditionsOf(n.Origin, same(left.Columns, right.Columns)...), conditions)
	}
	return Table{Node: n.With(left.Node, right.Node, conditions), Columns: carried}, nil
}

func (d decorrelator) decorrelateUnion(n *Union) (Table, error) {
	carried := d.Renew(d.correlated)
	union := &Union{Own: slices.Concat(n.Own, carried)}
	for _, branch := range n.Branches {
		t, err := d.decorrelate(branch.Node)
		if err != nil {
			return Table{}, err
		}
		union.Branches = append(union.Branches, Table{Node: t.Node, Columns: slices.Concat(branch.Columns, t.Columns)})
	}
	return Table{Node: d.add(union), Columns: carried}, nil
}
