package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// split divides conditions into those that move down and those that stay. move gives a condition's form below,
// or nil if it has none.
func split(conditions rel.Conditions, move func(rel.Condition) *expr.Expr) (moved, staying rel.Conditions) {
	for _, c := range conditions {
		below := move(c)
		if below == nil || !mayMove(c, below, staying) {
			staying = append(staying, c)
		} else {
			moved = append(moved, rel.ConditionsOf(c.Origin, below)...)
		}
	}
	return moved, staying
}

// mayMove holds what is true of every move. A condition that can fail never overtakes another, which may be there to
// guard it. A volatile one would be drawn for other rows. And one that would vanish must stay to carry any hints.
func mayMove(c rel.Condition, below *expr.Expr, overtaken rel.Conditions) bool {
	if below.CanFail() && len(overtaken) > 0 || below.IsVolatile() {
		return false
	}
	return !below.IsTrue() || !rel.HasHints(c.Origin)
}

func isHinted(c rel.Condition) bool { return rel.HasHints(c.Origin) }

// splitByInput moves the conditions that use only one input of a join. It leaves those that can fail,
// since they would meet the rows that the join drops.
func splitByInput(conditions rel.Conditions, input rel.Node) (moved, staying rel.Conditions) {
	if len(conditions) == 0 {
		return nil, nil
	}
	columns := rel.SetOf(input.Columns())
	return split(conditions, func(c rel.Condition) *expr.Expr {
		if isSafeOn(columns, c.Expr) {
			return c.Expr
		}
		return nil
	})
}

// isSafeOn reports whether a condition can be tested on any rows that have some columns.
func isSafeOn(columns rel.ColumnSet, condition *expr.Expr) bool {
	return columns.Covers(condition) && !condition.CanFail() && !condition.IsVolatile()
}

// splitsGroups reports whether e may give different results for the rows of one group by some keys.
func splitsGroups(e *expr.Expr, keys []*expr.Expr) bool {
	return !e.IsColumn() && slices.ContainsFunc(keys, e.TellsEqualsApart)
}

// pushBelow puts the conditions that move under the filter's input, which has one input itself.
// It returns nil if all stay.
func pushBelow(filter *rel.Filter, move func(rel.Condition) *expr.Expr) rel.Node {
	moved, staying := split(filter.Conditions, move)
	if len(staying) == len(filter.Conditions) {
		return nil
	}
	below := rel.Filtered(filter.Input.Inputs()[0], moved)
	return rel.Filtered(filter.Input.WithInputs(below), staying)
}
