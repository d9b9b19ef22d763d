package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// PushFilterIntoShared leaves out of a shared table the rows that none of its uses wants. Each use keeps its filter.
//
//	Join                             Join
//	  Filter year = 1                  Filter year = 1
//	    Ref totals            =>         Ref (Filter year = 1 OR year = 2 over totals)
//	  Filter year = 2                  Filter year = 2
//	    Ref totals                       Ref (the same)
//
// It looks at a whole tree at once, and only at the tables that are used nowhere else and have no hints.
var pushFilterIntoShared = newRule("PushFilterIntoShared", func(r *Rewriter, root rel.Node) rel.Node {
	if r.parent != nil {
		return nil
	}
	filters := map[*rel.Shared][][]*expr.Expr{}
	rel.Walk(root, func(n rel.Node) {
		if filter, isFilter := n.(*rel.Filter); isFilter {
			if ref, isRef := filter.Input.(*rel.Ref); isRef {
				filters[ref.Shared] = append(filters[ref.Shared], safeTerms(filter, ref))
			}
		}
	})
	narrowed := map[*rel.Shared]*rel.Shared{}
	for s, all := range filters {
		t, origin := s.Table, rel.OriginOf(s.Table.Node)
		if !s.IsUsedOnly(len(all)) || r.shared[s] != nil || rel.HasHints(origin) {
			continue
		}
		t.Node = rel.Filtered(t.Node, rel.ConditionsOf(origin, wantedByAny(all)...))
		if t.Node != s.Table.Node {
			narrowed[s] = rel.Keep(t)
		}
	}
	if len(narrowed) == 0 {
		return nil
	}
	return redirect(root, narrowed)
})

// safeTerms returns the conditions of a use that any row may meet, in the shared table's own columns.
func safeTerms(filter *rel.Filter, ref *rel.Ref) []*expr.Expr {
	own := rel.SetOf(ref.Own)
	terms := slices.DeleteFunc(filter.Exprs(), func(term *expr.Expr) bool { return !isSafeOn(own, term) })
	return rel.Pair(ref.Own, ref.Sources()).ApplyAll(terms)
}

// wantedByAny returns conditions that each of some filters implies. It prefers one for each column, since those can
// move down apart: one on a key passes an aggregate, and one on a sum does not.
func wantedByAny(filters [][]*expr.Expr) (conditions []*expr.Expr) {
	for _, column := range expr.Columns(filters[0]...) {
		if implied := anyOf(filters, rel.ColumnSet{column.ID: true}); implied != nil {
			conditions = append(conditions, implied)
		}
	}
	if len(conditions) > 0 {
		return conditions
	}
	if implied := anyOf(filters, rel.SetOf(expr.Columns(slices.Concat(filters...)...))); implied != nil {
		return []*expr.Expr{implied}
	}
	return nil
}

// anyOf is the OR of what each filter demands of some columns, or nil if one demands nothing.
func anyOf(filters [][]*expr.Expr, columns rel.ColumnSet) *expr.Expr {
	var choices []*expr.Expr
	for _, terms := range filters {
		terms = slices.DeleteFunc(slices.Clone(terms), func(term *expr.Expr) bool { return !columns.Covers(term) })
		if len(terms) == 0 {
			return nil
		}
		if choice := expr.And(terms...); !slices.ContainsFunc(choices, choice.Equal) {
			choices = append(choices, choice)
		}
	}
	return expr.Or(choices...)
}

// redirect has the uses of some shared tables read others, which have the same columns.
func redirect(n rel.Node, to map[*rel.Shared]*rel.Shared) rel.Node {
	if ref, isRef := n.(*rel.Ref); isRef && to[ref.Shared] != nil {
		return &rel.Ref{Leaf: ref.Leaf, Shared: to[ref.Shared]}
	}
	return rel.MapInputs(n, func(input rel.Node) rel.Node { return redirect(input, to) })
}
