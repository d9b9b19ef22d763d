package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// A Call is an aggregate function, perhaps of the distinct values of its first argument.
type Call struct {
	columnar.Call
	Distinct bool
}

// CountRows is count(*).
var CountRows = Call{Call: columnar.Call{Function: columnar.Count, Type: table.Of(table.Int)}}

// A callGroup is calls that can share one Aggregate: the plain ones, or those of one DISTINCT argument.
type callGroup struct {
	distinct *expr.Expr // nil for the plain ones
	results  []Result
	// plain has calls of all the values, which come along with those of the distinct ones.
	plain []Result
}

func (g *callGroup) takes(c Call) bool {
	if c.Distinct {
		return g.distinct != nil && g.distinct.Equal(c.Args[0])
	}
	return g.distinct == nil
}

// Aggregate groups rows, and returns the columns of the keys, which differ, and of the calls.
// A key that is a column of n stays that column, unless the rows must be grouped by a stand-in for it. Any one of the
// group's values is then its column.
func (b *Builder) Aggregate(n Node, keys []*expr.Expr, calls []Call) (_ Node, keyColumns, results []*expr.Expr) {
	var replaced []int
	all := slices.Clone(calls)
	for i, key := range keys {
		if key.Type.NeedsStandIn(false) {
			replaced = append(replaced, i)
			all = append(all, Call{Call: anyOne(key)})
		}
	}
	n, keyColumns, results = b.group(n, exprMap(expr.EqualityKey).all(keys), all)
	for i, position := range replaced {
		keyColumns[position] = results[len(calls)+i]
	}
	return n, keyColumns, results[:len(calls)]
}

// anyOne takes the value that is least as it is held, so every platform takes the same.
func anyOne(value *expr.Expr) columnar.Call {
	return columnar.Call{Function: columnar.Min, Args: []*expr.Expr{value}, Type: value.Type}
}

// group is Aggregate for keys that are equal when they are held alike.
func (b *Builder) group(n Node, keys []*expr.Expr, calls []Call) (_ Node, keyColumns, results []*expr.Expr) {
	present := SetOf(n.Columns())
	for _, key := range keys {
		if !key.IsColumn() || !present.Has(key) {
			key = b.NewColumn(key.String(), key.Type)
		}
		keyColumns = append(keyColumns, key)
	}
	var groups []*callGroup
	for _, c := range calls {
		i := slices.IndexFunc(groups, func(g *callGroup) bool { return g.takes(c) })
		if i < 0 {
			i = len(groups)
			groups = append(groups, new(callGroup))
		}
		if c.Distinct {
			groups[i].distinct = c.Args[0]
		}
		column := b.NewColumn(ResultName(c.Call), c.Type)
		groups[i].results = append(groups[i].results, Result{column, c.Call})
		results = append(results, column)
	}
	groups = mergePlain(groups)
	switch len(groups) {
	case 0:
		n = b.aggregate(n, Define(keyColumns, keys), callGroup{})
	case 1:
		n = b.aggregate(n, Define(keyColumns, keys), *groups[0])
	default:
		n = b.joinAggregates(n, Define(keyColumns, keys), groups)
	}
	return n, keyColumns, results
}

// mergePlain has the first DISTINCT group compute the plain calls too, if that is possible. It saves a join.
func mergePlain(groups []*callGroup) []*callGroup {
	i := slices.IndexFunc(groups, func(g *callGroup) bool { return g.distinct == nil })
	if i < 0 || len(groups) == 1 || !AreMergeable(groups[i].results) {
		return groups
	}
	plain := groups[i].results
	groups = slices.Delete(groups, i, i+1)
	groups[0].plain = plain
	return groups
}

// joinAggregates makes an aggregate of the same input for each group of calls, and joins them all by their keys.
func (b *Builder) joinAggregates(n Node, keys Definitions, groups []*callGroup) (joined Node) {
	shared := b.Share(Table{Node: n, Columns: n.Columns()})
	for _, group := range groups {
		in := b.Use(shared)
		renamed := Pair(shared.Table.Columns, in.Columns)
		values := renamed.ApplyAll(keys.Values())
		if joined == nil {
			joined = b.aggregate(in.Node, Define(keys.Columns(), values), group.substitute(renamed))
			continue
		}
		own := b.Renew(keys.Columns())
		next := b.aggregate(in.Node, Define(own, values), group.substitute(renamed))
		joined = b.Join(columnar.Inner, joined, next, Same(keys.Columns(), own)...)
	}
	return joined
}

func (g callGroup) substitute(columns Substitution) callGroup {
	if g.distinct != nil {
		g.distinct = columns.Apply(g.distinct)
	}
	g.results = mapArguments(g.results, columns.Apply)
	g.plain = mapArguments(g.plain, columns.Apply)
	return g
}

// aggregate computes one group of calls. For DISTINCT it first groups by the keys and the argument together,
// which leaves each value once in each group. That is also the first phase of any plain calls.
func (b *Builder) aggregate(n Node, keys Definitions, calls callGroup) Node {
	if calls.distinct == nil {
		return b.add(&Aggregate{Input: n, Keys: keys, Results: calls.results})
	}
	innerKeys := b.Renew(keys.Columns())
	value := b.NewColumn(calls.distinct.String(), calls.distinct.Type)
	distinct, partials := Definition{value, calls.distinct}, b.Partial(calls.plain)
	if value.Type.NeedsStandIn(false) {
		standIn := expr.EqualityKey(calls.distinct)
		distinct = Definition{b.NewColumn(standIn.String(), standIn.Type), standIn}
		partials = append(partials, Result{value, anyOne(calls.distinct)})
	}
	inner := append(Define(innerKeys, keys.Values()), distinct)
	results := mapArguments(calls.results, func(argument *expr.Expr) *expr.Expr {
		if argument.Equal(calls.distinct) {
			return value
		}
		return argument
	})
	first := b.add(&Aggregate{Input: n, Keys: inner, Results: partials}).(*Aggregate)
	second := &Aggregate{Input: first, Keys: Define(keys.Columns(), innerKeys), Results: results}
	return b.Merge(b.add(second).(*Aggregate), calls.plain, first.ResultColumns())
}

// WithTotals adds to each row the results of some calls for all the rows that have the same keys.
func (b *Builder) WithTotals(n Node, keys []*expr.Expr, calls []Call) (_ Node, results []*expr.Expr) {
	shared := b.Share(Table{Node: n, Columns: n.Columns()})
	rows, again := b.Use(shared), b.Use(shared)
	renamed := Pair(shared.Table.Columns, again.Columns)
	totals, keyColumns, results := b.Aggregate(again.Node, renamed.ApplyAll(keys), SubstituteIn(calls, renamed))
	return b.Join(columnar.Inner, rows.Node, totals, Same(keys, keyColumns)...), results
}

// SubstituteIn makes a substitution in the arguments of some calls.
func SubstituteIn(calls []Call, columns Substitution) []Call {
	changed := slices.Clone(calls)
	for i, c := range calls {
		changed[i].Args = columns.ApplyAll(c.Args)
	}
	return changed
}
