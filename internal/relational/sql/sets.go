package sql

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A set-returning function gives any number of values for a row. In FROM it is a lateral subquery, and in the select
// list it repeats the query's own rows. Either way it comes to an Unnest.

const generateSeries, generateSubscripts = "generate_series", "generate_subscripts"

func isBuiltInSet(name string) bool {
	function := expr.Builtins().Lookup(name)
	return name == generateSeries || name == generateSubscripts || function != nil && function.Set != nil
}

// setOf binds a call of such a function.
func (s *scope) setOf(t *term) columnar.Set {
	if t.text == generateSeries {
		return s.series(t)
	}
	if t.text == generateSubscripts {
		return s.subscripts(t)
	}
	function := s.Functions.Lookup(t.text)
	return columnar.Set{t.check(function.Call(s.now, s.bindArguments(t, function)...))}
}

// series gives the arguments of generate_series one type, but for a step that is an interval.
func (s *scope) series(t *term) columnar.Set {
	const usage = "generate_series takes a start, a stop and perhaps a step that are integers or decimals, " +
		"or two dates or timestamps and an interval"
	args := s.bindAll(t.args)
	if len(args) == 2 {
		args = append(args, expr.Constant(int64(1)))
	}
	if len(args) != 3 {
		t.fail(usage)
	}
	if args[2].Type.Kind == table.Interval || args[0].Type.Kind.IsMoment() || args[1].Type.Kind.IsMoment() {
		return s.timeSeries(t, args, usage)
	}
	for _, arg := range t.args {
		s.infer(arg, table.Of(table.Int))
	}
	args, common, err := expr.Unify(args...)
	t.check(args, err)
	if common.Kind == table.Numeric {
		return args
	}
	if common.Kind != table.Int && common.Kind != table.Null {
		t.failOnType(common, usage)
	}
	for i, arg := range args {
		args[i] = t.check(expr.Cast(arg, table.Of(table.Int)))
	}
	return args
}

// subscripts is the series of a list's positions, which may be reversed.
func (s *scope) subscripts(t *term) columnar.Set {
	args := s.bindAll(t.args)
	isReversed := len(args) == 3 && args[2].Value == true
	isValid := len(args) == 2 || isReversed || len(args) == 3 && args[2].Value == false
	if !isValid || args[0].Type.Kind != table.List || args[1].Value != int64(1) {
		t.fail("generate_subscripts takes a list, the dimension 1, and perhaps true to go backwards")
	}
	length := t.check(s.Functions.Lookup("array_length").Call(s.now, args[0], args[1]))
	first, last := expr.Constant(int64(1)), t.check(expr.Cast(length, table.Of(table.Int)))
	if isReversed {
		return columnar.Set{last, first, expr.Constant(int64(-1))}
	}
	return columnar.Set{first, last, first}
}

// integerRange is DuckDB's range: a series that stops before its end, and by default starts at 0.
func (s *scope) integerRange(t *term) columnar.Set {
	call := *t
	if len(t.args) == 1 {
		call.args = []*term{newTerm(t.place, numberTerm, "0"), t.args[0]}
	}
	set := s.series(&call)
	if set.Type().Kind != table.Int {
		t.fail("range takes integers; for other values there is generate_series")
	}
	direction := t.check(expr.Cast(t.check(expr.Call("sign", set[2])), set.Type()))
	set[1] = t.check(expr.Call("-", set[1], direction))
	return set
}

// timeSeries follows PostgreSQL, where a series of dates has timestamps with a time zone.
func (s *scope) timeSeries(t *term, args []*expr.Expr, usage string) columnar.Set {
	isOf := func(arg *expr.Expr, suits bool) bool { return suits || arg.Untyped || arg.Type.Kind == table.Null }
	start, stop := args[0].Type.Kind, args[1].Type.Kind
	if !isOf(args[0], start.IsMoment()) || !isOf(args[1], stop.IsMoment()) ||
		!isOf(args[2], args[2].Type.Kind == table.Interval) {
		t.fail("%s", usage)
	}
	moment := table.Type{Kind: table.Instant, Zone: expr.ZoneOf(s.now)}
	isClock := func(k table.Kind) bool { return k == table.Timestamp || k == table.NanoTimestamp }
	if (isClock(start) || isClock(stop)) && !start.IsZoned() && !stop.IsZoned() {
		moment = table.Of(table.Timestamp)
	}
	return columnar.Set{
		expr.InZone(t.check(expr.Cast(args[0], moment)), moment.Zone),
		t.check(expr.Cast(args[1], moment)),
		t.check(expr.Cast(args[2], table.Of(table.Interval))),
	}
}

// tableFunctions binds the calls of one entry of FROM, and tells whether its rows are single values.
func (b *binder) tableFunctions(src *source, beside *scope) (_ rel.Table, isScalar bool) {
	s := &scope{binder: b, node: b.OneRow().Node, outer: beside, clause: "FROM"}
	calls := splitUnnests(src.calls)
	var sets []columnar.Set
	var columns []*expr.Expr
	for _, call := range calls {
		set, name := s.tableFunction(call)
		if name == "" && len(calls) == 1 {
			name = src.alias.name
		}
		sets = append(sets, set)
		columns = append(columns, b.NewColumn(cmp.Or(name, call.text), set.Type()))
	}
	unnested := b.Unnest(s.node, sets, columns)
	var values []*expr.Expr
	var names []string
	for _, c := range columns {
		if c.Type.Kind != table.Struct {
			values, names = append(values, c), append(names, c.Name)
			continue
		}
		for i, field := range c.Type.Fields {
			values, names = append(values, expr.Field(c, i)), append(names, field.Name)
		}
	}
	if src.ordinality {
		values, names = append(values, unnested.Columns[len(columns)]), append(names, "ordinality")
	}
	return b.Compute(unnested.Node, values, names), len(values) == 1 && columns[0].Type.Kind != table.Struct
}

// splitUnnests writes unnest(a, b) as unnest(a), unnest(b).
func splitUnnests(calls []*term) (split []*term) {
	for _, call := range calls {
		if call.text != "unnest" || len(call.args) < 2 {
			split = append(split, call)
			continue
		}
		for _, list := range call.args {
			split = append(split, newTerm(call.place, callTerm, call.text, list))
		}
	}
	return split
}

// tableFunction also returns the name of the column, if the function has one for it. A plain function gives one row.
func (s *scope) tableFunction(call *term) (_ columnar.Set, column string) {
	function := s.Functions.Lookup(call.text)
	switch {
	case call.text == generateSeries || call.text == generateSubscripts:
		return s.setOf(call), ""
	case function == nil && call.text == "range":
		return s.integerRange(call), "range"
	case function == nil && slices.Contains(format.ConnectorNames(), strings.TrimPrefix(call.text, "read_")):
		call.fail("%s takes the name of a file, in single quotes", call.text)
	case function == nil:
		names := slices.DeleteFunc(Functions(), func(name string) bool { return !isBuiltInSet(name) })
		call.fail("%w", table.NoSuch("table function", call.text, append(names, format.ConnectorNames()...)))
	case function.Set != nil:
		return s.setOf(call), function.Set.Column
	}
	return columnar.Set{call.check(expr.ListOf(s.bind(call)))}, ""
}

// setCalls are those of a select list or a GROUP BY. Their columns are made only once all of that has been bound,
// since they must all go side by side, and above any window.
type setCalls struct{ calls []setCall }

type setCall struct {
	set    columnar.Set
	column *expr.Expr
	// level is 1 more than that of any call in its arguments. Each level is one Unnest.
	level int
}

// levelOf returns the highest of the calls whose columns some expressions use, or 0.
func (all *setCalls) levelOf(exprs ...*expr.Expr) (level int) {
	if all == nil || all.calls == nil {
		return 0
	}
	used := rel.SetOf(expr.Columns(exprs...))
	for _, call := range all.calls {
		if used.Has(call.column) {
			level = max(level, call.level)
		}
	}
	return level
}

// columnFor returns that of an equal call, or nil.
func columnFor(set columnar.Set, calls []setCall) *expr.Expr {
	for _, call := range calls {
		if slices.EqualFunc(call.set, set, (*expr.Expr).Equal) {
			return call.column
		}
	}
	return nil
}

// setCall binds a set-returning function in an expression.
func (s *scope) setCall(t *term) *expr.Expr {
	isChoice := func(g guard) bool { return g.operation != "and" && g.operation != "or" }
	switch {
	case t.over != nil || t.distinct || t.filter != nil || t.order != nil || t.nulls != "":
		t.fail("%s gives rows, so it takes no OVER, DISTINCT, ORDER BY or FILTER", t.text)
	case s.sets == nil || len(s.elements) > 0 || slices.ContainsFunc(s.guards, isChoice):
		t.fail("%s gives rows, so it can stand only in FROM, the select list, GROUP BY and ORDER BY, "+
			"and not inside CASE, coalesce, an aggregate or a window function", t.text)
	}
	set := s.setOf(t)
	if g := s.grouping; g != nil {
		if column := columnFor(set, g.sets); column != nil {
			return g.mention(column, t.place, false)
		}
		for i, arg := range set {
			set[i] = g.regroup(arg)
		}
	}
	if column := columnFor(set, s.sets.calls); column != nil {
		return column
	}
	call := setCall{set, s.NewColumn(t.text, set.Type()), s.sets.levelOf(set...) + 1}
	s.sets.calls = append(s.sets.calls, call)
	return call.column
}

// unnestSets makes the columns of the calls so far, which it returns. No more may follow.
func (s *scope) unnestSets() []setCall {
	calls := s.sets.calls
	s.sets = nil
	for level := 1; ; level++ {
		var sets []columnar.Set
		var columns []*expr.Expr
		for _, call := range calls {
			if call.level == level {
				sets, columns = append(sets, call.set), append(columns, call.column)
			}
		}
		if sets == nil {
			return calls
		}
		s.node = s.Unnest(s.node, sets, columns).Node
	}
}

// drawAnew is for expressions over rows that have been repeated since, each of which needs its own random values.
func (s *scope) drawAnew(exprs []*expr.Expr) []*expr.Expr {
	drawn := rel.SetOf(slices.Collect(maps.Values(s.draws)))
	anew := rel.Substitution{}
	for _, column := range drawn.Pick(expr.Columns(exprs...)) {
		anew[column.ID] = s.Precompute(expr.Draw(s.Nodes()), column.Name)
	}
	return anew.ApplyAll(exprs)
}
