package sql

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// If the rows are grouped by a table's primary key, each of its other columns has one value in a group. Such a column
// may then stand outside an aggregate. It is computed as its minimum, which is dropped again if nothing reads it.

// A keyedTable is one use of a table that may have a primary key.
type keyedTable struct {
	source format.Keyed
	// columns has one for each of the source.
	columns []*expr.Expr
}

// use is Use for a table with a name.
func (b *binder) use(shared *rel.Shared) rel.Table {
	t := b.Use(shared)
	scan, isScan := t.Node.(*rel.Scan)
	if !isScan {
		return t
	}
	if source, isKeyed := scan.Source.(format.Keyed); isKeyed {
		b.keyed = append(b.keyed, keyedTable{source, scan.Own})
	}
	return t
}

// dependents lists the columns that the keys of every set determine, of those that may be used after the grouping.
// It asks a database for a primary key only if there is such a column to ask about.
func (s *scope) dependents(g *grouping, sets [][]int, used []*expr.Expr) (dependents []*expr.Expr) {
	isKey := func(c *expr.Expr) bool { return g.keyIndex.Find(c) != nil }
	isAlwaysKey := func(c *expr.Expr) bool {
		lacks := func(set []int) bool { return !slices.Contains(set, g.keyIndex.Find(c)[0]) }
		return isKey(c) && !slices.ContainsFunc(sets, lacks)
	}
	for _, t := range s.keyed {
		loose := slices.DeleteFunc(rel.SetOf(used).Pick(t.columns), isKey)
		if len(loose) == 0 || !slices.ContainsFunc(t.columns, isAlwaysKey) {
			continue
		}
		key := outside.check(t.source.PrimaryKey(s.Context, s.Job))
		if len(key) > 0 && !slices.ContainsFunc(key, func(i int) bool { return !isAlwaysKey(t.columns[i]) }) {
			dependents = slices.Concat(dependents, loose, s.markOf(t))
		}
	}
	return dependents
}

// markOf returns the column that tells a table's rows from an outer join's padding, if it has one. The key determines
// that too, since it is NULL only in the padding.
func (s *scope) markOf(t keyedTable) []*expr.Expr {
	own := rel.SetOf(t.columns)
	for _, c := range s.columns {
		if c.matched != nil && own.Has(c.Expr) {
			return []*expr.Expr{c.matched}
		}
	}
	return nil
}

// onlyValueOf is the call for a dependent column. The least of one value needs no order, so any type will do.
func onlyValueOf(c *expr.Expr) rel.Call {
	ordered := c.Type
	ordered.Foreign = nil
	args := []*expr.Expr{expr.Column(c.ID, c.Name, ordered)}
	return rel.Call{Call: columnar.Call{Function: columnar.Min, Args: args, Type: c.Type}}
}
