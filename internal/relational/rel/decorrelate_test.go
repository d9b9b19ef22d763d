package rel_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

var subqueryKinds = []columnar.JoinKind{columnar.Inner, columnar.Left, columnar.Semi, columnar.Anti, columnar.Mark}

// A drawer makes random tables of two columns, which may use those of an outer query anywhere.
type drawer struct {
	*rel.Builder
	t     *rapid.T
	outer []*expr.Expr
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func (d drawer) values() rel.Table {
	value := func() *expr.Expr {
		return expr.Typed(oneOf[any](d.t, "value", int64(0), nil, int64(1), int64(2)), integer)
	}
	rows := make([][]*expr.Expr, rapid.IntRange(2, 4).Draw(d.t, "rows"))
	for i := range rows {
		rows[i] = list(value(), value())
	}
	return d.Values(rows)
}

// operand is an outer column or a constant.
func (d drawer) operand() *expr.Expr {
	return oneOf(d.t, "operand", slices.Concat(d.outer, list(number(1)))...)
}

func (d drawer) condition(column *expr.Expr) *expr.Expr {
	return is(column, oneOf(d.t, "comparison", "=", "<=", "<>", expr.OpSame), d.operand())
}

func (d drawer) table(depth int) rel.Table {
	if depth == 0 {
		return d.values()
	}
	t := d.table(depth - 1)
	first, second := t.Columns[0], t.Columns[1]
	switch oneOf(d.t, "operator", "filter", "total", "limit", "join", "group", "compute", "union") {
	case "filter":
		t.Node = d.Filter(t.Node, d.condition(first), d.condition(second))
	case "total":
		t.Node = d.Filter(t.Node, d.condition(first))
		t = aggregate(d.Builder, t.Node, nil, rel.CountRows, call(columnar.Min, second))
	case "limit":
		sorted := d.Sort(t.Node, t.Columns, make([]table.Direction, 2))
		t.Node = d.Limit(sorted, oneOf[int64](d.t, "count", 1, 2, 0), oneOf[int64](d.t, "offset", 0, 1))
	case "join":
		right, kind := d.table(depth-1), oneOf(d.t, "kind", subqueryKinds...)
		t.Node = d.Join(kind, t.Node, right.Node, is(first, "<=", right.Columns[0]), d.condition(right.Columns[1]))
		if kind.Pairs() {
			t.Columns = list(first, right.Columns[1])
		}
	case "group":
		t = aggregate(d.Builder, t.Node, list(first), rel.CountRows)
	case "compute":
		t = d.Compute(t.Node, list(plus(second, d.operand()), first), []string{"sum", "first"})
	case "union":
		t = d.Union(t, d.table(depth-1))
	}
	return t
}

// checkSubquery compares a decorrelated tree, before and after pruning, with running the subquery for each outer row.
func checkSubquery(t *rapid.T, kind columnar.JoinKind) {
	d := drawer{Builder: newBuilder(), t: t}
	outer := d.values()
	d.outer = outer.Columns
	sub := d.table(rapid.IntRange(1, 3).Draw(t, "depth"))
	var conditions []*expr.Expr
	if rapid.Bool().Draw(t, "has a condition") {
		conditions = list(d.condition(sub.Columns[0]))
	}
	tree := d.JoinSubquery(kind, outer.Node, sub.Node, conditions...)
	columns := slices.Concat(outer.Columns, tree.Defined())
	if kind.Pairs() {
		columns = append(columns, sub.Columns[rapid.IntRange(0, 2).Draw(t, "unread columns"):]...)
	}

	lateral := tree.(*rel.Join).With(outer.Node, sub.Node, rel.ConditionsOf(nil, conditions...))
	var rows []row
	for _, r := range (model{}).rows(outer.Node, nil) {
		rows = append(rows, joinRow(lateral, r, model{}.rows(sub.Node, r))...)
	}
	want := printed(rows, columns)
	check := func(phase string, tree rel.Node, m model) {
		wantValid(t, tree, m.pruned)
		if got := printed(m.rows(tree, nil), columns); !slices.Equal(got, want) {
			t.Fatalf("the %s tree gives %v, want %v", phase, got, want)
		}
	}
	check("decorrelated", tree, model{})
	pruned := rel.Prune([]rel.Table{{Node: tree, Columns: columns}})
	check("pruned", pruned.Roots[0].Node, model{pruned.Shared})
}

func TestASubqueryGivesWhatItWouldForEachOuterRow(t *testing.T) {
	for _, kind := range subqueryKinds {
		t.Run(string(kind), rapid.MakeCheck(func(t *rapid.T) { checkSubquery(t, kind) }))
	}
}

func TestAPlainExistsIsOneHashJoin(t *testing.T) {
	b := newBuilder()
	outer, inner := scan(b, "id"), scan(b, "owner", "price")
	own := is(inner.Columns[1], ">", number(5))
	sub := b.Limit(b.Filter(inner.Node, is(inner.Columns[0], "=", outer.Columns[0]), own), 1, 0)
	tree, _ := b.Exists(outer.Node, sub)
	join := tree.(*rel.Join)
	if keys := join.Keys(); join.Left != outer.Node || len(keys.Left) != 1 || !keys.Residual.IsTrue() {
		t.Errorf("the join is of a %T, on %v", join.Left, join.Exprs())
	}
	if filter, isFilter := join.Right.(*rel.Filter); !isFilter || !filter.Conditions.And().Equal(own) {
		t.Errorf("the right input is a %T with %v", join.Right, join.Right.Exprs())
	}
}

func TestExistsHeedsALimitThatMayLeaveNoRow(t *testing.T) {
	for _, c := range []struct {
		count, offset int64
		want          []string
	}{
		{1, 0, []string{"[1 true]", "[2 true]"}},
		{1, 1, []string{"[1 false]", "[2 true]"}},
		{0, 0, []string{"[1 false]", "[2 false]"}},
	} {
		b := newBuilder()
		one, two := list(number(1)), list(number(2))
		outer, inner := b.Values([][]*expr.Expr{one, two}), b.Values([][]*expr.Expr{one, two, two})
		equal := b.Filter(inner.Node, is(inner.Columns[0], "=", outer.Columns[0]))
		tree, exists := b.Exists(outer.Node, b.Limit(equal, c.count, c.offset))
		if got := printed(model{}.rows(tree, nil), list(outer.Columns[0], exists)); !slices.Equal(got, c.want) {
			t.Errorf("LIMIT %d OFFSET %d gives %v, want %v", c.count, c.offset, got, c.want)
		}
	}
}
