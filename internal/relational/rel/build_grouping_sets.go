package rel

import (
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// Groups are the rows that several ways of grouping give together.
type Groups struct {
	Node Node
	// A key is NULL in the rows of a set that lacks it. Its column in Lacking is 1 there, and 0 elsewhere.
	Keys, Lacking []*expr.Expr
	Results       []*expr.Expr
}

// A level is the groups of one set. Its table has the keys at the positions in the set, and then the results.
type level struct {
	set []int
	*Shared
}

// GroupingSets is the union of an aggregate for each set of positions among some keys.
//
// If the calls can be merged, the rows are grouped only once, by all the keys. Each set is then made of the partial
// results of the smallest set that includes it. So ROLLUP (a, b) gives the totals of a from those of a and b, and the
// grand total from those of a. Otherwise each set groups the rows themselves.
func (b *Builder) GroupingSets(n Node, keys []*expr.Expr, sets [][]int, calls []Call) Groups {
	var whole []Result
	for _, c := range calls {
		whole = append(whole, Result{Call: c.Call})
	}
	if !AreMergeable(whole) || slices.ContainsFunc(calls, func(c Call) bool { return c.Distinct }) {
		return b.unite(keys, b.separateLevels(n, keys, sets, calls))
	}
	groups := b.unite(keys, b.cascade(n, keys, sets, b.Partial(whole)))
	var values []*expr.Expr
	for i, merged := range groups.Results {
		values = append(values, finalValue(calls[i].Call, merged))
	}
	final := b.Compute(groups.Node, values, textsOf(groups.Results))
	groups.Node, groups.Results = final.Node, final.Columns
	return groups
}

func (b *Builder) newLevel(set []int, n Node, keys []*expr.Expr, calls []Call) level {
	n, keys, results := b.Aggregate(n, keys, calls)
	return level{set, b.Share(Table{Node: n, Columns: slices.Concat(keys, results)})}
}

func (b *Builder) separateLevels(n Node, keys []*expr.Expr, sets [][]int, calls []Call) (levels []level) {
	rows := b.Share(Table{Node: n, Columns: n.Columns()})
	for _, set := range sets {
		in := b.Use(rows)
		renamed := Pair(rows.Table.Columns, in.Columns)
		own := SubstituteIn(calls, renamed)
		levels = append(levels, b.newLevel(set, in.Node, renamed.ApplyAll(at(keys, set)), own))
	}
	return levels
}

func (b *Builder) cascade(n Node, keys []*expr.Expr, sets [][]int, partials []Result) (levels []level) {
	var calls []Call
	for _, partial := range partials {
		calls = append(calls, Call{Call: partial.Call})
	}
	all := make([]int, len(keys))
	for i := range all {
		all[i] = i
	}
	made := []level{b.newLevel(all, n, keys, calls)}
	largestFirst := func(a, b []int) int { return len(b) - len(a) }
	for _, set := range slices.SortedStableFunc(slices.Values(sets), largestFirst) {
		finer := lastIncluding(made, set)
		if len(finer.set) > len(set) {
			made = append(made, b.coarsen(finer, set, calls))
			finer = made[len(made)-1]
		}
		levels = append(levels, finer)
	}
	return levels
}

// lastIncluding relies on the first level having every key.
func lastIncluding(levels []level, set []int) level {
	last := levels[len(levels)-1]
	if slices.ContainsFunc(set, func(key int) bool { return !slices.Contains(last.set, key) }) {
		return lastIncluding(levels[:len(levels)-1], set)
	}
	return last
}

func (b *Builder) coarsen(finer level, set []int, partials []Call) level {
	in := b.Use(finer.Shared)
	var keys []*expr.Expr
	for _, key := range set {
		keys = append(keys, in.Columns[slices.Index(finer.set, key)])
	}
	var calls []Call
	for i, partial := range in.Columns[len(finer.set):] {
		calls = append(calls, Call{Call: mergingCall(partials[i].Call, partial)})
	}
	return b.newLevel(set, in.Node, keys, calls)
}

// unite pads each level to all the keys.
func (b *Builder) unite(keys []*expr.Expr, levels []level) Groups {
	var branches []Table
	for _, l := range levels {
		in := b.Use(l.Shared)
		var padded, lacking []*expr.Expr
		var flagNames []string
		for i, key := range keys {
			value, position := expr.Typed(nil, key.Type), slices.Index(l.set, i)
			if position >= 0 {
				value = in.Columns[position]
			}
			padded = append(padded, value)
			lacking = append(lacking, expr.Constant(table.IntOf(position < 0)))
			flagNames = append(flagNames, fmt.Sprintf("grouping(%v)", key))
		}
		results := in.Columns[len(l.set):]
		names := slices.Concat(textsOf(keys), flagNames, textsOf(results))
		branches = append(branches, b.Compute(in.Node, slices.Concat(padded, lacking, results), names))
	}
	union, width := b.Union(branches...), len(keys)
	return Groups{union.Node, union.Columns[:width], union.Columns[width : 2*width], union.Columns[2*width:]}
}
