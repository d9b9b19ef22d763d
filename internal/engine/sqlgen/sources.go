package sqlgen

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
)

// A Column is one of a source.
type Column struct {
	// Text gives its values as the kernels would have them.
	Text string
	Type table.Type
	// Bounds are certain. Length, if set, is the most characters of a text.
	Bounds format.Bounds
	Length int
	// Computed says that Text is not NULL where an outer join has no row.
	Computed bool
	// Seekable says that a join can look its values up.
	Seekable bool
	NotNull  bool
	Loose    *Loose
}

// A Loose is a column as its table has it, when that compares otherwise than the kernels but has the index.
// It equals at least what the exact value does. So it is tested too, and the exact test has the last word.
type Loose struct {
	Column string
	// Operand, if set, makes a value fit to be compared with it.
	Operand func(text string) string
	// Ordered says that its order is the exact one.
	Ordered bool
}

func (l *Loose) operand(v value) string {
	if l.Operand == nil {
		return v.text
	}
	return l.Operand(v.text)
}

// Source reads what stands after FROM, where some conditions hold.
func Source(from string, columns []Column, where ...string) Relation {
	r := Relation{from: from, where: where}
	for _, c := range columns {
		v := computed(c.Type, "%s", c.Text).between(c.Bounds)
		if c.Length > 0 {
			v = v.within(float64(c.Length))
		}
		v.simple = !c.Computed
		v.seekable = c.Seekable
		v.notNull = c.NotNull
		v.loose = c.Loose
		r.columns = append(r.columns, v)
	}
	return r
}

// Stored reads a table whose columns are named by position.
func Stored(name string, schema table.Schema) Relation {
	var r Relation
	for _, c := range schema {
		r.columns = append(r.columns, computed(c.Type, ""))
	}
	r = r.StoredIn(name)
	for i := range r.columns {
		r.columns[i].seekable = true
	}
	return r
}

// Constant writes a value, as a Record holds it. An error says why the engine cannot have it.
func (d *Dialect) Constant(constant any, t table.Type) (_ string, err error) {
	defer catch(&err)
	return d.constant(constant, t).text, nil
}

// Quote returns the parameter of a text that the engine is known to hold.
func (d *Dialect) Quote(text string) string { return fill(d.Text, Parameter{text, true}) }

// Check says why the engine cannot have columns of some types, or returns nil.
func (d *Dialect) Check(schema table.Schema) (err error) {
	defer catch(&err)
	d.checkTypes(schema)
	return nil
}

// Weaken returns what the engine can test of a condition on a source: something that is true wherever that is, and
// cannot fail. Each part that it cannot test becomes true, which drops out of an AND and swallows an OR.
func (d *Dialect) Weaken(condition *expr.Expr, source Relation, usable func(column *expr.Expr) bool) *expr.Expr {
	switch condition.Op {
	case expr.OpAnd, expr.OpOr:
		terms := make([]*expr.Expr, len(condition.Args))
		for i, term := range condition.Args {
			terms[i] = d.Weaken(term, source, usable)
		}
		switch {
		case condition.Op == expr.OpAnd:
			condition = expr.And(terms...)
		case slices.ContainsFunc(terms, (*expr.Expr).IsTrue):
			return expr.True
		default:
			condition = expr.Or(terms...)
		}
	}
	unusable := func(c *expr.Expr) bool { return !usable(c) }
	if condition.CanFail() || slices.ContainsFunc(expr.Columns(condition), unusable) {
		return expr.True
	}
	_, err := d.Filtered(source, condition)
	if err != nil {
		return expr.True
	}
	return condition
}

// Filtered adds a condition to a source.
func (d *Dialect) Filtered(r Relation, condition *expr.Expr) (_ Relation, err error) {
	defer catch(&err)
	r.where = d.conditions(r.where, condition, r.columns)
	checkSize(strings.Join(r.where, ""))
	return r, nil
}

// Computed gives a source one column, which is computed from its own.
func (d *Dialect) Computed(r Relation, e *expr.Expr) (_ Relation, err error) {
	defer catch(&err)
	r.columns = []value{d.render(e, r.columns)}
	return r, nil
}

// Picked keeps some columns of a source.
func (r Relation) Picked(positions []int) Relation { return r.pick(positions) }
