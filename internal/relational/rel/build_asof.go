package rel

import (
	"errors"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

var errNoAsOf = errors.New("the condition of an ASOF JOIN has one of >=, >, <= and < between the two sides, " +
	"and otherwise only equalities of them")

// AsOf matches each left row with the one right row that has its keys and is nearest in time, on the side that an
// inequality says. The table has a column for each of the left input, and then of the right.
//
// It merges the rows of both inputs in the order of time, for each key. A left row then takes the last right row before
// it. That is a window over a union, so it costs one sort, and spills as that does:
//
//	Filter isLeft
//	  Window last_value(each right column), among the right rows, by the keys in the order of time
//	    Union
//	      the left rows, padded with NULLs
//	      the right rows, likewise
func (b *Builder) AsOf(left, right Node, condition *expr.Expr, keepsUnmatched bool) (Table, error) {
	keys := (&Join{Left: left, Right: right, Conditions: ConditionsOf(b.Origin, condition)}).Keys()
	leftTime, rightTime, direction, err := timesOf(keys.Residual, left, right)
	if err != nil {
		return Table{}, err
	}
	// A left row without a time sorts before all the right rows, and so finds none.
	direction.NullsFirst = true
	isStrict := len(keys.Residual.Op) == 1
	keys.Add(leftTime, rightTime, "=")
	var usable []*expr.Expr
	for i := range keys.Left {
		pair, _, err := expr.Unify(keys.Left[i], keys.Right[i])
		if err != nil {
			return Table{}, err
		}
		keys.Left[i], keys.Right[i] = pair[0], pair[1]
		if !keys.NullsMatch[i] {
			usable = append(usable, expr.Not(expr.IsNull(pair[1])))
		}
	}

	ofLeft, ofRight := left.Columns(), right.Columns()
	branch := func(n Node, parts ...[]*expr.Expr) Table {
		names := slices.Concat(ofLeft, ofRight, keys.Left, []*expr.Expr{expr.Column(0, "right", expr.True.Type)})
		return b.Compute(n, slices.Concat(parts...), textsOf(names))
	}
	mark := []*expr.Expr{expr.True}
	union := b.Union(
		branch(left, ofLeft, nullsLike(ofRight), keys.Left, nullsLike(mark)),
		branch(b.Filter(right, usable...), nullsLike(ofLeft), ofRight, keys.Right, mark),
	)
	width, last := len(ofLeft)+len(ofRight), len(union.Columns)-1
	isRight := union.Columns[last]
	over := Over{
		Partition:  union.Columns[width : last-1],
		Order:      union.Columns[last-1:],
		Directions: []table.Direction{direction, {NullsFirst: isStrict}},
	}

	joined := Table{Node: union.Node, Columns: slices.Clone(union.Columns[:len(ofLeft)])}
	fetch := func(column *expr.Expr) (fetched *expr.Expr) {
		joined.Node, fetched = b.Window(joined.Node, over, columnar.WindowCall{
			Function: expr.LastValue, Args: []*expr.Expr{column}, Counted: isRight, Type: column.Type,
			Frame: columnar.Frame{Start: columnar.FrameBound{Unbounded: true}},
		})
		return fetched
	}
	for _, column := range union.Columns[len(ofLeft):width] {
		joined.Columns = append(joined.Columns, fetch(column))
	}
	kept := []*expr.Expr{expr.IsNull(isRight)}
	if !keepsUnmatched {
		kept = append(kept, fetch(isRight))
	}
	joined.Node = b.Filter(joined.Node, kept...)
	b.noteLookup(joined.Node, Lookup{left, right})
	return joined, nil
}

// timesOf takes an inequality apart. In the direction that it returns, the right rows that pass it come first.
func timesOf(inequality *expr.Expr, left, right Node) (leftTime, rightTime *expr.Expr, d table.Direction, err error) {
	if !isBound(inequality) {
		return nil, nil, d, errNoAsOf
	}
	ofLeft, ofRight := SetOf(left.Columns()), SetOf(right.Columns())
	lesser, greater := sidesOf(inequality)
	switch {
	case ofLeft.Supplies(greater) && ofRight.Supplies(lesser):
		return greater, lesser, d, nil
	case ofLeft.Supplies(lesser) && ofRight.Supplies(greater):
		return lesser, greater, table.Direction{Descending: true}, nil
	}
	return nil, nil, d, errNoAsOf
}

func nullsLike(exprs []*expr.Expr) []*expr.Expr {
	return exprMap(func(e *expr.Expr) *expr.Expr { return expr.Typed(nil, e.Type) }).all(exprs)
}

func textsOf(exprs []*expr.Expr) (texts []string) {
	for _, e := range exprs {
		texts = append(texts, e.String())
	}
	return texts
}
