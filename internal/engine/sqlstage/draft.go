package sqlstage

import (
	"slices"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/plan"
)

// A Draft is the query that an operator would be, if all below it that can be is SQL too. The rest would be loaded.
type Draft struct {
	Query
	// Err says why there is none.
	Err error
}

// Draft works it out once for each operator and placement.
func (e *Engine) Draft(v *plan.View, o *plan.Operator) Draft {
	return plan.Derive(v, o, e, func() Draft {
		inputs := make([]Query, len(o.Inputs))
		for i, input := range o.Inputs {
			if e.mayBeSubquery(v, input) {
				inputs[i] = e.Draft(v, input).Query
			} else {
				inputs[i].Relation = sqlgen.Stored(sqlgen.NewName(), input.Columns)
			}
		}
		q, err := e.translate(o.Op, inputs)
		return Draft{q, err}
	})
}

// CheckAlone says why an operator cannot be SQL even if all its inputs are tables, or returns nil.
func (e *Engine) CheckAlone(o *plan.Operator) error {
	inputs := make([]Query, len(o.Inputs))
	for i, input := range o.Inputs {
		inputs[i].Relation = sqlgen.Stored("t", input.Columns)
	}
	_, err := e.translate(o.Op, inputs)
	return err
}

// mayBeSubquery reports whether an operator can be a part of its readers' statements, as far as it has been placed.
func (e *Engine) mayBeSubquery(v *plan.View, o *plan.Operator) bool {
	isElsewhere := v.Platform(o) != "" && !e.Runs(v, o)
	return !isElsewhere && e.Draft(v, o).Err == nil && !e.willBeStored(v, o)
}

// willBeStored foresees the results that become a Keeper's tables: those that are read many times, or are too deep.
func (e *Engine) willBeStored(v *plan.View, o *plan.Operator) bool {
	if e.keeper() == nil {
		return false
	}
	isInOtherLoop := func(c *plan.Operator) bool { return c.Loop != o.Loop }
	return len(o.Consumers) > 1 || slices.ContainsFunc(o.Consumers, isInOtherLoop) || e.Draft(v, o).Depth >= deepest
}

// Describe returns the text of each statement, under its last operator. Every operator must be placed.
func (e *Engine) Describe(v *plan.View) platform.Methods {
	methods := platform.Methods{}
	for _, o := range v.Operators() {
		if e.endsStatement(v, o) {
			q := e.withFollowingLimit(e.Draft(v, o).Query, o)
			text, _ := sqlgen.Numbered(q.Select())
			methods[o] = platform.Method{SQL: text}
		}
	}
	return methods
}

func (e *Engine) endsStatement(v *plan.View, o *plan.Operator) bool {
	if !e.takes(v, o) {
		return false
	}
	isOutside := func(c *plan.Operator) bool { return !e.takes(v, c) }
	return slices.ContainsFunc(o.Consumers, isOutside) || e.willBeStored(v, o)
}

// takes reports whether a placed operator will be SQL.
func (e *Engine) takes(v *plan.View, o *plan.Operator) bool {
	return e.Runs(v, o) && e.Draft(v, o).Err == nil
}
