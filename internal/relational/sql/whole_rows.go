package sql

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// wholeRow returns the struct of a table's columns for a name that is the table's, as in json_agg(t), or else nil.
func (s *scope) wholeRow(name *term) *expr.Expr {
	level := s
	for level != nil && table.Match(name.text, level.tableNames()) == nil {
		level = level.outer
	}
	if level == nil || name.qualifier != "" {
		return nil
	}
	mention := func(c *expr.Expr) *expr.Expr {
		if level.grouping == nil {
			return c
		}
		return level.grouping.mention(c, name.place, level != s)
	}
	columns := level.visible(name.text)
	fields := make([]*expr.Expr, len(columns))
	for i, c := range columns {
		fields[i] = mention(c.Expr)
	}
	if len(columns) == 1 && columns[0].isRow {
		return fields[0]
	}
	row := name.check(expr.StructOf(namesOf(columns), fields))
	if len(columns) > 0 && columns[0].matched != nil {
		row = expr.Must(expr.Case([]*expr.Expr{mention(columns[0].matched)}, []*expr.Expr{row, expr.Constant(nil)}))
	}
	s.rows[row] = fields
	return row
}

// rowOfTable is wholeRow for a name that must be a table's.
func (s *scope) rowOfTable(name *term) *expr.Expr {
	row := s.wholeRow(name)
	if row == nil {
		name.fail("%w", table.NoSuch("table", name.text, s.tableNames()))
	}
	return row
}

// markMatches is for a side that an outer join pads. The whole row of a table is NULL there, which is not a row of
// NULLs, so the side gets a column that tells the two apart. It is spared that if no term names a table alone.
func (s *scope) markMatches(bareNames map[string]bool) {
	needsMark := func(c column) bool { return c.matched == nil && bareNames[strings.ToLower(c.table)] }
	if !slices.ContainsFunc(s.columns, needsMark) {
		return
	}
	marked := s.Compute(s.node, []*expr.Expr{expr.True}, []string{"matched"})
	s.node = marked.Node
	for i, c := range s.columns {
		if needsMark(c) {
			s.columns[i].matched = marked.Columns[0]
		}
	}
}

// testNull is IS NULL, or IS NOT NULL. As for a row value, either must hold for every field of a whole row.
func (s *scope) testNull(value *expr.Expr, negate bool) *expr.Expr {
	fields := s.rows[value]
	if fields == nil {
		fields = []*expr.Expr{value}
	}
	tests := make([]*expr.Expr, len(fields))
	for i, field := range fields {
		tests[i] = expr.IsNull(field)
		if negate {
			tests[i] = expr.Not(tests[i])
		}
	}
	return expr.And(tests...)
}
