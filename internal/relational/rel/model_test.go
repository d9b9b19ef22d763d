package rel_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A row has a constant for each column. It also has those of the outer query's current row.
type row = rel.Substitution

// A model computes a tree of integers in the plainest way, one row at a time.
type model struct{ pruned map[*rel.Shared]rel.Table }

func valueOf(e *expr.Expr, r row) any { return expr.Must(expr.Evaluate(r.Apply(e))).Value }

func valuesOf(exprs []*expr.Expr, r row) (values []any) {
	for _, e := range exprs {
		values = append(values, valueOf(e, r))
	}
	return values
}

// with returns a row that has some more columns.
func with(r row, columns []*expr.Expr, values []any) row {
	wider := row{}
	maps.Copy(wider, r)
	for i, c := range columns {
		wider[c.ID] = expr.Typed(values[i], c.Type)
	}
	return wider
}

// project defines some columns from each row, on top of the outer one.
func project(rows []row, outer row, columns, exprs []*expr.Expr) (projected []row) {
	for _, r := range rows {
		projected = append(projected, with(outer, columns, valuesOf(exprs, r)))
	}
	return projected
}

// compare puts NULL last.
func compare(a, b any) int {
	rank := func(value any) int64 {
		if value == nil {
			return math.MaxInt64
		}
		return value.(int64)
	}
	return cmp.Compare(rank(a), rank(b))
}

func (m model) rows(n rel.Node, outer row) (rows []row) {
	switch n := n.(type) {
	case *rel.Values:
		for _, constants := range n.Rows {
			var values []any
			for _, position := range n.Positions {
				values = append(values, constants[position].Value)
			}
			rows = append(rows, with(outer, n.Own, values))
		}
	case *rel.Ref:
		rows = project(m.rows(treeOf(n, m.pruned), nil), outer, n.Own, n.Sources())
	case *rel.Union:
		for _, branch := range n.Branches {
			rows = append(rows, project(m.rows(branch.Node, outer), outer, n.Own, branch.Columns)...)
		}
	case *rel.Filter:
		fails := func(r row) bool { return valueOf(n.Conditions.And(), r) != true }
		rows = slices.DeleteFunc(m.rows(n.Input, outer), fails)
	case *rel.Compute:
		for _, r := range m.rows(n.Input, outer) {
			rows = append(rows, with(r, n.Defined(), valuesOf(n.Exprs(), r)))
		}
	case *rel.Sort:
		rows = m.rows(n.Input, outer)
		slices.SortFunc(rows, func(a, b row) int {
			return slices.CompareFunc(valuesOf(n.Keys, a), valuesOf(n.Keys, b), compare)
		})
	case *rel.Limit:
		for _, run := range runsOf(m.rows(n.Input, outer), n.Per) {
			length := int64(len(run))
			rows = append(rows, run[min(n.Offset, length):min(n.Offset+n.Count, length)]...)
		}
	case *rel.Aggregate:
		rows = m.aggregate(n, outer)
	case *rel.Join:
		right := m.rows(n.Right, outer)
		for _, left := range m.rows(n.Left, outer) {
			rows = append(rows, joinRow(n, left, right)...)
		}
	case *rel.Scan, *rel.Elements, *rel.Replicate, *rel.Window,
		*rel.Unnest, *rel.Sample, *rel.Recursion, *rel.State:
		panic(fmt.Sprintf("the model has no %T", n))
	}
	return rows
}

// runsOf cuts rows where their keys change.
func runsOf(rows []row, keys []*expr.Expr) (runs [][]row) {
	for i, r := range rows {
		if i == 0 || !slices.Equal(valuesOf(keys, rows[i-1]), valuesOf(keys, r)) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], r)
	}
	return runs
}

func (m model) aggregate(n *rel.Aggregate, outer row) (rows []row) {
	keys := n.Keys.Values()
	groups := runsOf(m.rows(&rel.Sort{Input: n.Input, Keys: keys}, outer), keys)
	if len(keys) == 0 && len(groups) == 0 {
		return []row{with(outer, n.ResultColumns(), resultsOf(n, nil))}
	}
	for _, group := range groups {
		rows = append(rows, with(outer, n.Defined(), append(valuesOf(keys, group[0]), resultsOf(n, group)...)))
	}
	return rows
}

// resultsOf knows count(*) and min.
func resultsOf(n *rel.Aggregate, group []row) (results []any) {
	for _, result := range n.Results {
		if result.Call.Function == columnar.Count {
			results = append(results, int64(len(group)))
			continue
		}
		values := []any{nil}
		for _, r := range group {
			values = append(values, valueOf(result.Call.Args[0], r))
		}
		results = append(results, slices.MinFunc(values, compare))
	}
	return results
}

// joinRow returns what any join but a full one gives for one left row.
func joinRow(n *rel.Join, left row, right []row) (pairs []row) {
	columns := n.Right.Columns()
	for _, pair := range project(right, left, columns, columns) {
		if valueOf(n.Conditions.And(), pair) == true {
			pairs = append(pairs, pair)
		}
	}
	matched := len(pairs) > 0
	switch {
	case n.Kind == columnar.Mark:
		return []row{with(left, list(n.Matched), []any{matched})}
	case n.Kind == columnar.Semi && matched, n.Kind == columnar.Anti && !matched:
		return []row{left}
	case n.Kind == columnar.Left && !matched:
		return []row{with(left, columns, make([]any, len(columns)))}
	case n.Kind.Pairs():
		return pairs
	}
	return nil
}

// printed gives some columns of rows, in an order that does not depend on theirs.
func printed(rows []row, columns []*expr.Expr) (lines []string) {
	for _, r := range rows {
		lines = append(lines, fmt.Sprint(valuesOf(columns, r)))
	}
	slices.Sort(lines)
	return lines
}
