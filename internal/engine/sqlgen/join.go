package sqlgen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/plan"
)

// join keeps both sides in one SELECT where it can, so that the engine may order the joins. An inner join is a cross
// join with its conditions in the WHERE. A side of any other must be a subquery if it has conditions of its own, since
// those would otherwise apply after the join.
func (d *Dialect) join(op columnar.Join, left, right Relation) Relation {
	words := d.Joins[string(op.Kind)]
	if d.NoSameKey && slices.Contains(op.NullsMatch, true) {
		op = withPlainKeys(op)
	}
	isPlain := op.Residual.IsTrue() && len(op.NullsMatch) > 0 && !slices.Contains(op.NullsMatch, true)
	needsMark := op.Kind == columnar.Mark && words == "" || words == In && !isPlain
	if needsMark && d.Windows != nil {
		if len(op.NullsMatch) > 0 {
			return d.byMark(op, left, right)
		}
		words = Exists // without keys, the kernels too try each pair
	}
	if words == "" || op.Kind == columnar.Full && len(op.NullsMatch) == 0 {
		decline("it has no fast %s join", op.Kind)
	}
	if op.Kind == columnar.Full && left.where != nil {
		left = left.nested()
	}
	if op.Kind != columnar.Inner && (right.where != nil || strings.Contains(right.from, " JOIN ")) {
		right = right.nested()
	}
	leftKeys := compared(d.renderAll(op.Keys[0], left.columns)...)
	rightKeys := d.renderAll(op.Keys[1], right.columns)
	if words == In {
		return d.joinByIn(op, left, right, leftKeys, rightKeys).pick(op.Columns)
	}
	seekable := func(key value) bool { return key.seekable }
	canSeekLeft := op.Kind == columnar.Inner && slices.ContainsFunc(leftKeys, seekable)
	canSeekRight := slices.ContainsFunc(rightKeys, seekable)
	if d.Fence != "" && len(rightKeys) > 0 && !canSeekLeft && !canSeekRight {
		right, rightKeys = d.fenced(right, rightKeys)
	}
	r := Relation{columns: slices.Concat(left.columns, right.columns), from: left.from, where: left.where}
	var on []string
	for i, nullsMatch := range op.NullsMatch {
		a, b := leftKeys[i], rightKeys[i]
		if nullsMatch {
			on = append(on, fill(cmp.Or(d.SameKey, d.Same), a, b, d.WideType(a.typ)))
		} else {
			on = append(on, d.compare("=", a, b))
		}
	}
	on = d.conditions(on, op.Residual, r.columns)
	condition := cmp.Or(strings.Join(on, " AND "), "true")
	exists := fmt.Sprintf("EXISTS (SELECT 1 FROM %s WHERE %s)", right.from, condition)
	switch {
	case op.Kind == columnar.Inner:
		if d.JoinsInOrder && strings.Contains(right.from, " JOIN ") {
			right.from = "(" + right.from + ")"
		}
		r.from = left.from + " " + words + " " + right.from
		r.where = slices.Concat(left.where, right.where, on)
	case op.Kind == columnar.Mark:
		r.columns = append(slices.Clip(left.columns), computed(table.Of(table.Bool), "%s", exists))
	case words == Exists:
		if op.Kind == columnar.Anti {
			exists = "NOT " + exists
		}
		r.where = append(slices.Clip(r.where), exists)
	default:
		r.from = fmt.Sprintf("(%s %s %s ON %s)", left.from, words, right.from, condition)
		for i := range r.columns {
			r.columns[i].notNull = false
		}
	}
	return r.pick(op.Columns)
}

// withPlainKeys turns each key in which NULLs match into two that are never NULL: whether it is, and its value or zero.
func withPlainKeys(op columnar.Join) columnar.Join {
	keys, nullsMatch := op.Keys, op.NullsMatch
	op.Keys = [2][]*expr.Expr{}
	for side := range keys {
		for i, key := range keys[side] {
			if !nullsMatch[i] {
				op.Keys[side] = append(op.Keys[side], key)
				continue
			}
			hasZero := !IsSpelled(key.Type) && !key.Type.Kind.IsNested() && key.Type.Kind != table.Null
			if !hasZero || key.IsConstant() {
				decline("it has no fast join in which NULLs match")
			}
			zero := expr.Typed(table.Getter(table.NewVector(key.Type, 1), key.Type)(0), key.Type)
			isNull := (&expr.Expr{Op: expr.OpIsNull, Type: table.Of(table.Bool)}).With(key)
			orZero := (&expr.Expr{Op: expr.OpCoalesce, Type: key.Type}).With(key, zero)
			op.Keys[side] = append(op.Keys[side], isNull, orZero)
		}
	}
	op.NullsMatch = make([]bool, len(op.Keys[0]))
	return op
}

// fenced has the engine store a relation with its keys as columns, on which it can then build an index.
func (d *Dialect) fenced(r Relation, keys []value) (_ Relation, storedKeys []value) {
	width := len(r.columns)
	r.columns = slices.Concat(r.columns, keys)
	r.tail = d.Fence
	r = r.nested()
	storedKeys = r.columns[width:]
	r.columns = r.columns[:width]
	return r, storedKeys
}

// joinByIn is for an engine that would run a correlated subquery again for each row.
func (d *Dialect) joinByIn(op columnar.Join, left, right Relation, leftKeys, rightKeys []value) Relation {
	if !op.Residual.IsTrue() || len(leftKeys) == 0 || slices.Contains(op.NullsMatch, true) {
		decline("it has a fast %s join only on equal keys", op.Kind)
	}
	for i, key := range leftKeys {
		if key.loose != nil && op.Kind == columnar.Semi {
			leftKeys = append(leftKeys, value{text: key.loose.Column})
			rightKeys = append(rightKeys, value{text: key.loose.operand(rightKeys[i])})
		}
	}
	test := fmt.Sprintf("((%s) IN (SELECT %s FROM %s))", list(leftKeys), list(rightKeys), right.from)
	if op.Kind == columnar.Anti {
		test = "(" + test + " IS NOT TRUE)"
	}
	left.where = append(slices.Clip(left.where), test)
	left.Ordered = false
	return left
}

// sidesOf is for Relation.isLeft and Relation.isCross.
func sidesOf(op plan.Op) (isLeft []bool, isCross bool) {
	join, isJoin := op.(columnar.Join)
	if !isJoin || join.Kind != columnar.Inner {
		return nil, false
	}
	for _, position := range join.Columns {
		isLeft = append(isLeft, position < len(join.Inputs[0]))
	}
	return isLeft, len(join.NullsMatch) == 0 && join.Residual.IsTrue()
}

// checkOneSided declines what can fail and uses only one side of a cross join. A planner may compute that before the
// join, though the other side has no row. That is how a subquery is kept from failing where no row reaches it.
// So for a part of such a subquery, the same goes for any inner join.
func (r Relation) checkOneSided(exprs ...*expr.Expr) {
	if r.isLeft == nil {
		return
	}
	uses := func(e *expr.Expr, left bool) bool {
		return e.Any(func(part *expr.Expr) bool { return part.IsColumn() && r.isLeft[part.ID] == left })
	}
	isOneSided := func(part *expr.Expr) bool {
		mustWait := r.isCross && part.CanFail() || part.IsGuarded()
		return mustWait && uses(part, true) != uses(part, false)
	}
	for _, e := range exprs {
		if e.Any(isOneSided) {
			decline("it may compute %v before the join", e)
		}
	}
}
