package sql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/rel"
	"github.com/dalang/dalang/internal/relational/streaming"
)

// An output is a column of the result: a term, or one of the columns that a star stands for.
type output struct {
	*term
	column *expr.Expr
	name   string
	// aliased says that the query gives the name.
	aliased bool
}

// outputs expands the stars of a select list, and names each column. Calls that would share a name go by their text.
func (s *scope) outputs(items []item) (outputs []output) {
	uses := map[string]int{}
	for _, it := range items {
		uses[it.name()]++
	}
	for _, it := range items {
		if it.kind != starTerm {
			name := it.name()
			if uses[name] > 1 && it.alias == "" && it.kind != nameTerm {
				name = it.written
			}
			outputs = append(outputs, output{term: it.term, name: name, aliased: it.alias != ""})
			continue
		}
		outputs = append(outputs, s.expandStar(it)...)
	}
	// An empty file is a table of no columns.
	if len(outputs) == 0 && len(s.columns) > 0 {
		items[0].fail("EXCLUDE leaves no column")
	}
	return outputs
}

func (s *scope) expandStar(star item) (outputs []output) {
	columns := s.visible(star.qualifier)
	if len(columns) == 0 && star.qualifier != "" {
		columns = s.fieldsOf(star.term)
	}
	if star.excluded != nil || star.replaced != nil {
		s.Job.WantEveryColumn()
	}
	// named finds all the columns of a name, in whichever table, unless that is given too.
	named := func(at place, qualifier, name string) []int {
		found := slices.DeleteFunc(table.Match(name, namesOf(columns)), func(i int) bool {
			return qualifier != "" && table.Match(qualifier, []string{columns[i].table}) == nil
		})
		if len(found) == 0 {
			written := strings.TrimPrefix(qualifier+"."+name, ".")
			at.fail("%w", table.NoSuch("column", written, namesOf(columns)))
		}
		return found
	}
	for _, name := range star.excluded {
		for _, i := range slices.Backward(named(name.place, name.qualifier, name.text)) {
			columns = slices.Delete(columns, i, i+1)
		}
	}
	for _, c := range columns {
		outputs = append(outputs, output{term: star.term, column: c.Expr, name: c.Name})
	}
	for _, replacement := range star.replaced {
		found := named(replacement.place, "", replacement.alias)
		if len(found) > 1 {
			replacement.fail("%q could be either of two columns", replacement.alias)
		}
		outputs[found[0]] = output{term: replacement.term, name: columns[found[0]].Name, aliased: true}
	}
	return outputs
}

// name follows PostgreSQL, but for what that calls "?column?".
func (it item) name() string {
	t := it.term
	for t.kind == castTerm {
		t = t.args[0]
	}
	switch {
	case it.alias != "":
		return it.alias
	case t.kind == nameTerm || t.kind == callTerm || t.kind == fieldTerm:
		return t.text
	}
	return strings.Join(strings.Fields(it.written), " ")
}

func (s *scope) bindOutput(o output) *expr.Expr {
	switch {
	case s.grouping != nil && o.column != nil:
		return s.grouping.mention(o.column, o.place, true)
	case o.column != nil:
		return o.column
	case s.grouping != nil && s.grouping.constantKeys[o.term] != nil:
		return s.grouping.constantKeys[o.term]
	}
	return s.value(o.term)
}

// refersTo returns the outputs that a term of ORDER BY or GROUP BY names, by number or by name.
func refersTo(t *term, outputs []output) []int {
	n, err := strconv.Atoi(t.text)
	if t.kind == numberTerm && err == nil {
		if n < 1 || n > len(outputs) {
			t.fail("there is no column %d: the select list has %d", n, len(outputs))
		}
		return []int{n - 1}
	}
	if t.kind == stringTerm {
		t.fail("this is text, which is the same in every row; a name takes double quotes")
	}
	if t.kind != nameTerm || t.qualifier != "" {
		return nil
	}
	names := make([]string, len(outputs))
	for i, o := range outputs {
		names[i] = o.name
	}
	return table.Match(t.text, names)
}

// selectFrom binds all the clauses after FROM.
func (b *binder) selectFrom(s *scope, q *query) (t rel.Table) {
	s.aliases = slices.DeleteFunc(slices.Clone(q.selection.items), func(it item) bool { return it.alias == "" })
	s.filter(q.selection.where, "WHERE")
	s.bindAdopting(func() { t = b.selectList(s, q) })
	return t
}

// selectList binds the clauses after WHERE. They come to this, of which a query has only the parts that it needs:
//
//	Limit                      see limit.go
//	  Sort                     ORDER BY
//	    Distinct               or for DISTINCT ON, a Sort and a Limit of one row for each key
//	      Project              the select list, and then the keys that it lacks
//	        Unnest             the set-returning functions among those
//	          Filter           QUALIFY
//	            Window         one for each way to arrange the rows
//	              Filter       HAVING
//	                Aggregate
func (b *binder) selectList(s *scope, q *query) rel.Table {
	sel := q.selection
	s.sets, s.guards = nil, nil // of an earlier attempt
	outputs := s.outputs(sel.items)
	s.group(q, outputs)
	s.filter(sel.having, "")
	s.windows = &windowCalls{named: resolveWindows(sel.windows)}
	sets := new(setCalls)
	s.sets = sets
	list := projection{scope: s, outputs: outputs, distinct: sel.distinct}
	for _, o := range outputs {
		list.addOutput(o)
	}
	var order, per []int
	var directions []table.Direction
	for _, o := range q.order {
		if o.kind == starTerm && o.qualifier == "" {
			for i := range outputs {
				order, directions = append(order, i), append(directions, o.direction)
			}
			continue
		}
		order = append(order, list.position(o.term))
		directions = append(directions, o.direction)
	}
	for _, t := range sel.distinctOn {
		per = append(per, list.position(t))
	}
	if sel.qualify != nil {
		s.sets = nil
		// No part of it may drop a row before all the windows have been computed.
		condition := s.condition(sel.qualify)
		s.node = s.Filter(s.node, condition)
	}
	s.sets = sets
	var ties rel.Over // keeps the values that come from one row in their order
	if s.unnestSets() != nil {
		if per != nil {
			sel.distinctOn[0].fail("with DISTINCT ON, a function that gives rows must stand in FROM")
		}
		list.exprs = s.drawAnew(list.exprs)
		if order != nil && !sel.distinct && !q.withTies {
			ties, _ = rel.OrderOf(s.node)
		}
	}
	t := b.Compute(s.node, list.exprs, list.names)
	pick := func(positions []int) (columns []*expr.Expr) {
		for _, i := range positions {
			columns = append(columns, t.Columns[i])
		}
		return columns
	}
	if sel.distinct {
		t = q.check(streaming.Distinct(b.Builder, t))
	} else if per != nil {
		ascending := make([]table.Direction, len(per))
		t.Node = b.Sort(t.Node, pick(slices.Concat(per, order)), slices.Concat(ascending, directions))
		t.Node = b.Limit(t.Node, 1, 0, pick(per)...)
	}
	keys := rel.Over{Order: append(pick(order), ties.Order...), Directions: append(directions, ties.Directions...)}
	t.Node = s.limited(t.Node, q, keys)
	t.Columns = t.Columns[:len(outputs)]
	t.OfStructs = s.hasStructs()
	return t
}

// A projection gathers what a SELECT computes: its outputs, and after them any other keys of ORDER BY and DISTINCT ON.
type projection struct {
	scope    *scope
	outputs  []output
	distinct bool

	exprs []*expr.Expr
	names []string
}

func (p *projection) add(e *expr.Expr, name string) {
	p.exprs = append(p.exprs, e)
	p.names = append(p.names, name)
}

func (p *projection) addOutput(o output) {
	e := p.scope.bindOutput(o)
	if o.column == nil && o.kind == nameTerm && o.name == o.text && !o.aliased && !p.scope.isAlias(o.term) {
		o.name = e.Name // as its table spells it
	}
	p.add(e, o.name)
}

// position returns that of the column which has a key. It adds one if there is none.
func (p *projection) position(key *term) int {
	found := refersTo(key, p.outputs)
	if len(found) > 0 {
		differs := func(i int) bool { return !p.exprs[i].Equal(p.exprs[found[0]]) }
		if slices.ContainsFunc(found, differs) {
			key.fail("%q could be either of two columns of the select list", key.text)
		}
		return found[0]
	}
	e := p.scope.value(key)
	if i := slices.IndexFunc(p.exprs, e.Equal); i >= 0 {
		return i
	}
	if p.distinct {
		key.fail("with DISTINCT, what ORDER BY sorts on must be in the select list")
	}
	p.add(e, e.String())
	return len(p.exprs) - 1
}
