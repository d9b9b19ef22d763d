package rel

import (
	"errors"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
)

// A tree that depends on an outer query or on a recursion's State cannot be computed once for several uses. Each gets
// a copy, which draws its own random values. Where the uses must agree on those, the query is refused.

var errRedrawn = errors.New("within a recursion or a correlated subquery, random values that are needed twice are " +
	"not supported, as by a further correlated subquery or a second use of a WITH query; draw them outside it")

// copiesDiffer reports whether two uses of a tree might not have the same rows, or the same values in some columns.
func copiesDiffer(tree Node, columns []*expr.Expr) bool {
	return draws(tree) && IsDependent(tree) && dependsOnDraws(tree, SetOf(expr.Columns(columns...)))
}

// dependsOnDraws goes down from the columns that are needed, and adds to them what each node reads.
func dependsOnDraws(n Node, needed ColumnSet) bool {
	read := n.Exprs()
	switch n := n.(type) {
	case *Compute:
		read = nil
		for _, d := range n.Definitions {
			if needed.Has(d.Column) {
				read = append(read, d.Value)
			}
		}
	case *Union, *Recursion, *Replicate:
		return draws(n)
	case *Aggregate, *Elements, *Filter, *Join, *Limit, *Ref, *Sample, *Scan, *Sort, *State, *Unnest, *Values,
		*Window:
	}
	needed.Add(expr.Columns(read...))
	inputDepends := func(input Node) bool { return dependsOnDraws(input, needed) }
	return slices.ContainsFunc(read, (*expr.Expr).IsVolatile) || slices.ContainsFunc(n.Inputs(), inputDepends)
}

// ShareAgreeingOn is Share for uses that need the same rows, but the same values only in some columns.
func (b *Builder) ShareAgreeingOn(t Table, columns []*expr.Expr) *Shared {
	s := b.Share(t)
	s.isRedrawn = s.isRedrawn && copiesDiffer(t.Node, columns)
	return s
}

// ShareLoosely is Share for uses that need not agree on random values.
func (b *Builder) ShareLoosely(t Table) *Shared {
	s := b.Share(t)
	s.isRedrawn = false
	return s
}
