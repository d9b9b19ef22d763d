package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// Union puts tables together, whose columns have the same types.
func (b *Builder) Union(tables ...Table) Table {
	union := &Union{Branches: slices.Clone(tables)}
	for _, c := range tables[0].Columns {
		union.Own = append(union.Own, b.NewColumn(c.Name, c.Type))
	}
	return Table{Node: b.add(union), Columns: union.Own, OfStructs: tables[0].OfStructs}
}

// Distinct keeps one of each row.
func (b *Builder) Distinct(t Table) Table {
	keys := expr.Columns(t.Columns...)
	n, keyColumns, _ := b.Aggregate(t.Node, keys, nil)
	renewed := Pair(keys, keyColumns)
	t.Node, t.Columns = n, slices.Clone(t.Columns)
	for i, c := range t.Columns {
		t.Columns[i] = Named(renewed.Apply(c), c.Name)
	}
	return t
}

// Overlap is INTERSECT, or else EXCEPT. It groups the rows of both sides, and counts each on either. INTERSECT gives
// the lesser count of copies, and EXCEPT the difference. Without ALL, a count is at most 1.
func (b *Builder) Overlap(left, right Table, intersect, all bool) Table {
	width := len(left.Columns)
	both := b.Union(b.tag(left, 1, 0), b.tag(right, 0, 1))
	var sums []Call
	for _, tag := range both.Columns[width:] {
		sums = append(sums, Call{Call: columnar.Call{Function: columnar.Sum, Args: []*expr.Expr{tag}, Type: tag.Type}})
	}
	n, keys, counts := b.Aggregate(both.Node, both.Columns[:width], sums)
	if !all {
		counts = []*expr.Expr{expr.Must(expr.Call("sign", counts[0])), expr.Must(expr.Call("sign", counts[1]))}
	}
	function := "-"
	if intersect {
		function = "least"
	}
	copies := expr.Must(expr.Call(function, counts...))
	n = b.Filter(n, expr.Must(expr.Compare(">", copies, expr.Constant(int64(0)))))
	if all {
		counted := b.Compute(n, []*expr.Expr{copies}, []string{"copies"})
		n = b.add(&Replicate{Input: counted.Node, Copies: counted.Columns[0]})
	}
	return Table{Node: n, Columns: keys}
}

// tag adds two columns that say which side a table is.
func (b *Builder) tag(t Table, left, right int64) Table {
	tags := []*expr.Expr{expr.Constant(left), expr.Constant(right)}
	return b.Compute(t.Node, slices.Concat(t.Columns, tags), append(t.Schema().Names(), "left", "right"))
}

// Padded is the union of some rows, and of others that have only the last of their columns.
// That is how a full join adds the right rows without a match.
func (b *Builder) Padded(whole, partial Table) Table {
	lacking := whole.Columns[:len(whole.Columns)-len(partial.Columns)]
	padded := b.Compute(partial.Node, slices.Concat(nullsLike(lacking), partial.Columns), textsOf(whole.Columns))
	return b.Union(whole, padded)
}
