package sqlgen

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/plan"
)

// ErrNoSQL is the error for an op that is not relational.
var ErrNoSQL = platform.NeverTaken("it has no form in SQL")

// Apply returns the relation that an op makes of its inputs. An error is the
// reason why it has no SQL.
func (d *Dialect) Apply(op plan.Op, inputs []Relation) (r Relation, err error) {
	defer catch(&err)
	switch op := op.(type) {
	case columnar.Values:
		r = d.values(op)
	case columnar.Filter:
		inputs[0].checkOneSided(op.Condition)
		r = inputs[0].before(groupClause)
		r.where = d.conditions(r.where, op.Condition, r.columns)
		r = r.pick(op.Columns)
	case columnar.Project:
		inputs[0].checkOneSided(op.Exprs...)
		r = inputs[0].before(limitClause + 1)
		r.columns = d.renderAll(op.Exprs, r.columns)
	case columnar.Aggregate:
		r = d.aggregate(op, inputs[0].before(groupClause))
	case columnar.Join:
		r = d.join(op, inputs[0].before(groupClause), inputs[1].before(groupClause))
	case columnar.Sort:
		r = d.sort(op, inputs[0])
	case columnar.Limit:
		r = d.limit(op, inputs[0])
	case columnar.Window:
		if d.Windows == nil {
			return r, ErrNoSQL
		}
		r = d.window(op, inputs[0].before(groupClause))
	case columnar.Union:
		r = union(inputs)
	default:
		return r, ErrNoSQL
	}
	if r.Ordered && !r.sorted && !d.KeepsOrder {
		decline("it would not keep the order of the rows")
	}
	r.isLeft, r.isCross = sidesOf(op)
	checkSize(r.Select())
	d.checkTypes(r.Schema())
	for _, in := range inputs {
		d.checkTypes(in.Schema())
		r.Depth = max(r.Depth, in.Depth+1)
	}
	return r, nil
}

func list(values []value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.text
	}
	return strings.Join(texts, ", ")
}

func (d *Dialect) values(op columnar.Values) Relation {
	d.checkTypes(op.Output)
	rows := make([]string, op.Rows.Rows)
	for row := range rows {
		constants := []value{{text: "true"}} // which stays only in a row without columns
		for i, c := range op.Output {
			constant := table.Getter(op.Rows.Columns[i], c.Type)(row)
			constants = append(constants[:i], d.constant(constant, c.Type))
		}
		rows[row] = "(" + list(constants) + ")"
	}
	names := ColumnNames(len(op.Output))
	r := Stored(fmt.Sprintf("(SELECT * FROM (VALUES %s) AS v(%s))", strings.Join(rows, ", "), names), op.Output)
	r.Ordered = true
	return r
}

// conditions adds to a WHERE. An engine may test its terms in any order, so one that can fail asks for those
// before it again: b <> 0 AND CASE WHEN b <> 0 THEN a / b > 1 END.
func (d *Dialect) conditions(where []string, condition *expr.Expr, columns []value) []string {
	where = slices.Clone(where)
	for _, term := range expr.Conjuncts(condition) {
		text := d.render(term, columns).text
		if slices.Contains(where, text) {
			continue // the source has tested it
		}
		if term.CanFail() && len(where) > 0 {
			text = fmt.Sprintf("%[1]s AND CASE WHEN %[1]s THEN %[2]s END", strings.Join(where, " AND "), text)
			where = nil
		}
		where = append(where, bounded(text))
	}
	return where
}

func union(inputs []Relation) Relation {
	all := Relation{columns: slices.Clone(inputs[0].columns)}
	selects := make([]string, len(inputs))
	for i, in := range inputs {
		if in.clause > groupClause {
			in = in.nested()
		}
		selects[i] = in.Select()
		for j, c := range in.columns {
			all.columns[j].bound = max(all.columns[j].bound, c.bound)
		}
	}
	return all.StoredIn("(" + strings.Join(selects, " UNION ALL ") + ")")
}

func (d *Dialect) aggregate(op columnar.Aggregate, r Relation) Relation {
	if slices.ContainsFunc(op.Keys, func(key *expr.Expr) bool { return !key.IsColumn() }) {
		// A key that is computed gets a column first, since it would have to be written twice.
		r.columns = slices.Concat(r.columns, d.renderAll(op.Keys, r.columns))
		r = r.nested()
		firstKey := len(r.columns) - len(op.Keys)
		op.Keys = slices.Clone(op.Keys)
		for i, key := range op.Keys {
			op.Keys[i] = expr.Column(expr.ID(firstKey+i), "", key.Type)
		}
	}
	in := r.columns
	r.columns = d.renderAll(op.Keys, in)
	r.clause = groupClause
	r.Ordered = false
	keys := slices.Clone(compared(r.columns...))
	for i, key := range keys {
		if key.typ.Kind == table.Float || d.isTooLongToSort(key) {
			keys[i].text = fmt.Sprintf(cmp.Or(d.GroupKeys[key.typ.Kind], "%v"), key)
		}
	}
	if len(keys) > 0 {
		r.tail = " GROUP BY " + list(keys)
	} else if len(op.Calls) == 0 {
		// Only an aggregate makes one row of all.
		r.columns = []value{computed(table.Of(table.Int), "count(*)")}
		return r.nested().pick(nil)
	}
	for _, c := range op.Calls {
		r.columns = append(r.columns, d.aggregateCall(c, in, ""))
	}
	return r
}

// aggregateCall writes an aggregate of a group, or with an OVER clause of a window.
func (d *Dialect) aggregateCall(c columnar.Call, columns []value, over string) value {
	if len(c.Args) == 0 {
		return computed(c.Type, "count(*)%s", over)
	}
	arg := d.render(c.Args[0], columns)
	// The result's kind counts, since integers may be summed as decimals.
	template := cmp.Or(d.Aggregates[c.Function+" "+c.Type.Kind.String()], d.Aggregates[c.Function])
	switch {
	case c.Function == columnar.Count:
		return computed(c.Type, "count(%v)%s", arg, over)
	case template == "":
		decline("it does not compute %s of %v as dalang does", c.Function, arg.typ)
	case c.Function == columnar.Min || c.Function == columnar.Max:
		return computed(c.Type, "%s", fill(template, d.ordered(arg), "", over)).within(arg.bound)
	case c.Function == columnar.JoinTexts:
		separator, _ := c.Args[1].Value.(string)
		between := d.constant(separator, c.Type)
		order := d.orderBy(d.sortKeys(c.Args[2:], c.Directions, columns))
		return computed(c.Type, template, arg, between, order)
	case arg.typ.Kind == table.Int && arg.bound > -math.MinInt32:
		template = cmp.Or(d.Aggregates["sum large"], template)
	case arg.typ.Kind == table.Float && d.Kernel == nil:
		arg = d.wide(arg)
	}
	return computed(c.Type, "%s", fill(template, arg, d.WideType(c.Type), over))
}
