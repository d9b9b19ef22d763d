package sqlgen

import (
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// A mark join adds to each left row whether it has a match. That is EXISTS as a value, which a database runs again for
// each row: without an index, in quadratic time. So where there are keys it becomes a left join, which is hashed.

// byMark also serves a semi join or an anti join for which the engine has no fast form, by testing the mark.
func (d *Dialect) byMark(op columnar.Join, left, right Relation) Relation {
	mark := d.markByLeftJoin
	if !op.Residual.IsTrue() {
		mark = d.markByNumbers
	}
	r := mark(op, left, right)
	if op.Kind != columnar.Mark {
		test := fmt.Sprintf("%v = %t", r.columns[len(left.columns)], op.Kind == columnar.Semi)
		r.where = append(slices.Clip(r.where), test)
	}
	return r.pick(op.Columns)
}

// markByLeftJoin joins the distinct keys, of which a row matches at most one.
func (d *Dialect) markByLeftJoin(op columnar.Join, left, right Relation) Relation {
	right = d.aggregate(columnar.Aggregate{Keys: op.Keys[1]}, right).nested()
	op.Keys[1] = nil
	for i, key := range right.columns {
		op.Keys[1] = append(op.Keys[1], expr.Column(expr.ID(i), "", key.typ))
	}
	return d.leftJoinedWithMark(op, left, right)
}

// markByNumbers is for a join with further conditions, which may match a row many times. It numbers the left rows,
// and keeps one pair for each number.
func (d *Dialect) markByNumbers(op columnar.Join, left, right Relation) Relation {
	if op.Residual.CanFail() {
		decline("it would compute %v for more pairs than dalang does", op.Residual)
	}
	width := len(left.columns)
	shifted := map[expr.ID]*expr.Expr{}
	for _, c := range expr.Columns(op.Residual) {
		if int(c.ID) >= width {
			shifted[c.ID] = expr.Column(c.ID+1, c.Name, c.Type)
		}
	}
	op.Residual = op.Residual.Substitute(shifted)
	pairs := d.leftJoinedWithMark(op, left.numbered("").nested(), right)
	number := pairs.columns[width]
	pairs.columns = slices.Delete(pairs.columns, width, width+1)
	r := pairs.numbered("PARTITION BY " + number.text).nested()
	r.where = []string{r.columns[width+1].text + " = 1"}
	return r
}

// leftJoinedWithMark gives the columns of the left side of each pair, and then whether it has a right one.
func (d *Dialect) leftJoinedWithMark(op columnar.Join, left, right Relation) Relation {
	width := len(left.columns)
	right.columns = append(slices.Clip(right.columns), computed(table.Of(table.Int), "1"))
	right = right.nested()
	op.Kind, op.Columns = columnar.Left, nil
	for position := range width {
		op.Columns = append(op.Columns, position)
	}
	op.Columns = append(op.Columns, width+len(right.columns)-1)
	r := d.join(op, left, right)
	r.columns[width] = computed(table.Of(table.Bool), "(%v IS NOT NULL)", r.columns[width])
	return r
}
