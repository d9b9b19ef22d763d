package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
)

// A Shared is a table that may be used many times: a WITH query, a view, or the result of a call.
//
// One of three things becomes of it. If it is cheap to read, each use gets a copy of its tree. Otherwise each use is
// a Ref. A rule then puts the tree in place of an only Ref, and a table with several is computed once for all.
type Shared struct {
	Table Table
	// IsKept says that not even an only Ref is replaced, as when more uses may yet come.
	IsKept bool
	// isCopied says that each use has its own nodes.
	isCopied bool
	// isRedrawn says that those would disagree, so that there must not be a second.
	isRedrawn bool
	uses      int
	// guardedUses counts those of them for which Guard has put a copy.
	guardedUses int
	// isGuardedCopy says that it is such a copy.
	isGuardedCopy bool
	// madeAt is what Nodes gave when it was shared.
	madeAt int
}

// Share prepares a table for Use.
func (b *Builder) Share(t Table) *Shared {
	isCopied := isCheapToRead(t.Node) || IsDependent(t.Node)
	isRedrawn := isCopied && copiesDiffer(t.Node, t.Columns)
	s := &Shared{Table: t, isCopied: isCopied, isRedrawn: isRedrawn, madeAt: b.nodes}
	b.shared = append(b.shared, s)
	return s
}

// IsDependent holds for a tree that depends on an outer query, and so has other rows for each use. It also does for one
// with a State, since a recursion must find all those.
func IsDependent(tree Node) bool { return len(outerColumns(tree)) > 0 || ReadsState(tree) }

// Keep is Share for a table that is computed once, whatever that costs.
func Keep(t Table) *Shared { return &Shared{Table: t, IsKept: true} }

// IsUsedOnly reports whether the table has so many uses, and will have no more. A plan with all of them may change it.
func (s *Shared) IsUsedOnly(times int) bool { return s.uses == times && !s.IsKept }

// isCheapToRead holds for a source that can be read again, with at most casts on top.
func isCheapToRead(n Node) bool {
	if compute, isCompute := n.(*Compute); isCompute {
		isCostly := func(e *expr.Expr) bool { return !isCast(e) || !e.Args[0].IsColumn() }
		return !slices.ContainsFunc(compute.Exprs(), isCostly) && isCheapToRead(compute.Input)
	}
	if scan, isScan := n.(*Scan); isScan {
		return scan.Source.Rereadable()
	}
	_, isElements := n.(*Elements)
	return isElements
}

// Use returns the table for one more use. The first has the table's own columns, and each later one new ones,
// so that two uses can be joined.
func (b *Builder) Use(s *Shared) Table {
	s.uses++
	if s.uses > 1 && s.isRedrawn {
		b.err = errRedrawn
	}
	t := s.Table
	if !s.isCopied {
		own := expr.Columns(t.Columns...)
		t.Node = b.add(&Ref{Leaf{Own: own, Positions: PositionsOf(own, t.Columns)}, s})
	}
	renamed := Substitution{}
	if s.uses > 1 && s.isCopied {
		t.Node = b.clone(t.Node, renamed)
	} else if s.uses > 1 {
		t.Node = b.rename(t.Node, renamed)
	}
	t.Columns = renamed.ApplyAll(t.Columns)
	for i, c := range s.Table.Columns {
		t.Columns[i] = Named(t.Columns[i], c.Name)
	}
	return t
}

// Copy returns a tree of its own for one use of a shared table. It gives the columns that the Ref did.
func (b *Builder) Copy(use *Ref) Node {
	return b.clone(use.Shared.Table.Node, Pair(use.Sources(), use.Own))
}

// clone copies a tree with new columns, which it adds to renamed.
func (b *Builder) clone(n Node, renamed Substitution) Node {
	if ref, isRef := n.(*Ref); isRef {
		ref.Shared.uses++
	}
	n = MapInputs(n, func(input Node) Node { return b.clone(input, renamed) })
	return b.rename(Substitute(n, renamed), renamed)
}

// rename gives a node new columns in place of those that it defines.
func (b *Builder) rename(n Node, renamed Substitution) Node {
	b.nodes++
	return n.mapDefined(func(column *expr.Expr) *expr.Expr {
		// An aggregate's key may be a column from below, which has been renamed there.
		if renamed[column.ID] == nil {
			renamed[column.ID] = b.renew(column)
		}
		return renamed[column.ID]
	})
}

// Once returns a node with the same columns, whose rows are computed once even if a tree over it is copied.
func (b *Builder) Once(n Node) Node { return b.Use(b.Share(Table{Node: n, Columns: n.Columns()})).Node }
