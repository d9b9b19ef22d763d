package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A column is what a name can stand for.
type column struct {
	*expr.Expr
	table string
	// path, if set, is the whole name of a table that has no alias, such as shop.orders. It qualifies the column too.
	path string
	// qualified says that only its table's name reaches it, since USING has merged it with another.
	qualified bool
	ofStruct  bool
	// isRow says that its table's name stands for it, since it is all that a function gives.
	isRow bool
	// matched, if set, is NULL in the rows where an outer join found none of the table's.
	matched *expr.Expr
}

// A scope is the names of one SELECT, and the plan that has been built for it so far.
type scope struct {
	*binder
	node    rel.Node
	columns []column
	outer   *scope
	// clause, if set, names what is being bound, in which no aggregate may stand.
	clause string
	// grouping is set once the rows have been grouped.
	grouping *grouping
	// windows is set while a window function may stand in what is bound.
	windows *windowCalls
	// sets is set while a set-returning function may.
	sets *setCalls
	// guards has one for each conditional around what is bound.
	guards []guard
	// aliases has the items of the select list that a name may stand for if no column has it.
	aliases []item
	// elements has a column for the parameter of each lambda that is being bound.
	elements []*expr.Expr
	// adopts says that subqueries may now have aggregates of this scope, and adopted lists those that were found.
	adopts  bool
	adopted []*term
	// draws has the columns that drawOnce has made.
	draws map[drawPlace]*expr.Expr
	// found remembers the column of each qualifier and name, or that there is none, as long as columns stays the same.
	found map[[2]string]*expr.Expr
}

func (b *binder) scopeOf(t rel.Table, as alias, outer *scope) *scope {
	s := &scope{binder: b, node: t.Node, outer: outer}
	for _, c := range renamed(t, as).Columns {
		s.columns = append(s.columns, column{
			Expr: expr.InZone(c, expr.ZoneOf(b.now)), table: as.name, ofStruct: t.OfStructs,
		})
	}
	return s
}

func renamed(t rel.Table, as alias) rel.Table {
	if len(as.columns) > len(t.Columns) {
		as.fail("%d names are given to the %d columns of %s", len(as.columns), len(t.Columns), as.name)
	}
	t.Columns = slices.Clone(t.Columns)
	for i, name := range as.columns {
		t.Columns[i] = rel.Named(t.Columns[i], name)
	}
	return t
}

func (s *scope) tableNames() (names []string) {
	for _, c := range s.columns {
		if c.table != "" && !slices.Contains(names, c.table) {
			names = append(names, c.table)
		}
	}
	return names
}

// visible lists the columns of a table, or without one those that a bare name reaches.
func (s *scope) visible(qualifier string) []column {
	if strings.Contains(qualifier, ".") {
		isOfOther := func(c column) bool { return !strings.EqualFold(c.path, qualifier) }
		if columns := slices.DeleteFunc(slices.Clone(s.columns), isOfOther); len(columns) > 0 {
			return columns
		}
	}
	tables := s.tableNames()
	if found := table.Match(qualifier, tables); len(found) > 0 {
		qualifier = tables[found[0]]
	}
	return slices.DeleteFunc(slices.Clone(s.columns), func(c column) bool {
		return qualifier == "" && c.qualified || qualifier != "" && c.table != qualifier
	})
}

func namesOf(columns []column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// find returns the one column that has a name, or nil.
func find(at place, name string, columns []column) *expr.Expr {
	found := table.Match(name, namesOf(columns))
	if found == nil {
		isNoField := func(i int) bool { return !columns[i].ofStruct }
		found = slices.DeleteFunc(table.MatchField(name, namesOf(columns)), isNoField)
	}
	if len(found) == 0 {
		return nil
	}
	first := columns[found[0]]
	for _, i := range found[1:] {
		other := columns[i]
		switch {
		case other.table != first.table && first.table != "" && other.table != "":
			at.fail("%q could be %s.%s or %s.%s", name, first.table, first.Name, other.table, other.Name)
		case other.ID != first.ID:
			at.fail("%q could be either of two columns, %q and %q", name, first.Name, other.Name)
		}
	}
	return first.Expr
}

// lookUp returns the column of this scope that a name stands for, or nil.
func (s *scope) lookUp(t *term) *expr.Expr {
	if s.found == nil {
		s.found = s.plainNames()
	}
	key := [2]string{t.qualifier, t.text}
	c, known := s.found[key]
	if !known {
		c = find(t.place, t.text, s.visible(t.qualifier))
		s.found[key] = c
	}
	return c
}

// plainNames maps each spelling that only one column has exactly, which spares most names a search of all columns.
func (s *scope) plainNames() map[[2]string]*expr.Expr {
	columns, counts := map[[2]string]*expr.Expr{}, map[[2]string]int{}
	add := func(qualifier string, c column) {
		key := [2]string{qualifier, c.Name}
		columns[key] = c.Expr
		counts[key]++
	}
	for _, c := range s.columns {
		if c.table != "" {
			add(c.table, c)
		}
		if !c.qualified {
			add("", c)
		}
	}
	maps.DeleteFunc(columns, func(key [2]string, _ *expr.Expr) bool { return counts[key] > 1 })
	return columns
}

// resolve looks for a column here, and then in each outer query.
func (s *scope) resolve(t *term) *expr.Expr {
	if t.isTable {
		return s.rowOfTable(t)
	}
	for _, element := range slices.Backward(s.elements) {
		if t.qualifier == "" && strings.EqualFold(element.Name, t.text) {
			return element
		}
	}
	var names, tables []string
	for level := s; level != nil; level = level.outer {
		if c := level.lookUp(t); c != nil {
			if t.qualifier == "" && names != nil {
				s.Job.NoteOuterName()
			}
			if level.grouping != nil {
				return level.grouping.mention(c, t.place, level != s)
			}
			return c
		}
		columns := level.visible(t.qualifier)
		names = append(names, namesOf(columns)...)
		tables = append(tables, level.tableNames()...)
		if t.qualifier != "" && len(columns) > 0 {
			break // this table hides any outer one of its name
		}
	}
	if t.qualifier == "" {
		s.Job.NoteMissedName(t.text)
	}
	if aliased := s.aliased(t); aliased != nil {
		return aliased
	}
	if row := s.wholeRow(t); row != nil {
		return row
	}
	if t.qualifier != "" && s.knows(t.whole()) {
		return t.check(expr.FieldNamed(s.bind(t.whole()), t.text))
	}
	if t.qualifier != "" && names == nil {
		t.fail("%w", table.NoSuch("table", t.qualifier, tables))
	}
	if t.qualifier == "" && t.source[t.offset] == '"' {
		t.fail("%w (double quotes make a name; text takes single quotes)", table.NoSuch("column", t.text, names))
	}
	t.fail("%w", table.NoSuch("column", t.text, names))
	return nil
}

// isAlias reports whether a name that has been bound stands for an item of the select list.
func (s *scope) isAlias(name *term) bool {
	return s == nil || s.lookUp(name) == nil && s.outer.isAlias(name)
}

// aliasPosition returns that of a name among the aliases, or -1.
func (s *scope) aliasPosition(name *term) int {
	var names []string
	for _, it := range s.aliases {
		names = append(names, it.alias)
	}
	found := table.Match(name.text, names)
	if name.qualifier != "" || len(found) == 0 {
		return -1
	}
	if len(found) > 1 {
		name.fail("%q could be either of two columns of the select list", name.text)
	}
	return found[0]
}

// aliased binds once more the item of the select list that has a name, or returns nil. That knows only earlier ones.
func (s *scope) aliased(name *term) *expr.Expr {
	all, position := s.aliases, s.aliasPosition(name)
	if position < 0 {
		return nil
	}
	item := all[position].term
	if s.grouping != nil && s.grouping.constantKeys[item] != nil {
		return s.grouping.constantKeys[item]
	}
	defer func() { s.aliases = all }()
	s.aliases = all[:position]
	return s.bind(item)
}

// whole takes the last part off a name, which may be that of a field: of a.b.c it gives a.b.
func (t *term) whole() *term {
	dot := strings.LastIndex(t.qualifier, ".")
	return &term{place: t.place, kind: nameTerm, qualifier: t.qualifier[:max(dot, 0)], text: t.qualifier[dot+1:]}
}

// supplies reports whether a name is that of a column of this scope, or of a field of one.
func (s *scope) supplies(name *term) bool {
	return s.lookUp(name) != nil || name.qualifier != "" && s.supplies(name.whole())
}

// knows reports whether a name stands for any value here, or for a field of one.
func (s *scope) knows(name *term) bool {
	isElement := func(element *expr.Expr) bool { return strings.EqualFold(element.Name, name.text) }
	if name.qualifier == "" && (slices.ContainsFunc(s.elements, isElement) || s.aliasPosition(name) >= 0) {
		return true
	}
	return !s.isAlias(name) || name.qualifier != "" && s.knows(name.whole())
}

// fieldsOf returns those of a struct that stands before a star, as columns of the scope.
func (s *scope) fieldsOf(star *term) (fields []column) {
	if !s.knows(star.whole()) {
		star.fail("%w", table.NoSuch("table", star.qualifier, s.tableNames()))
	}
	whole := s.resolve(star.whole())
	if whole.Type.Kind != table.Struct {
		star.failOnType(whole.Type, "only a table or a struct has columns for *, but this is %v", whole.Type)
	}
	for i, field := range whole.Type.Fields {
		value := *expr.Field(whole, i)
		value.Name = field.Name
		fields = append(fields, column{Expr: &value})
	}
	return fields
}
