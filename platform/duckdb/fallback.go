package duckdb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/engine/sqlstage"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// DuckDB cannot spill everything, and its memory is shared by all the jobs of a session, so no plan can tell whether a
// query will fit. If DuckDB gives up, the stage recomputes the query from its lineage on the local engine, which can
// spill every operator.
//
// A query that fails after it has streamed some rows must not give those again. If it only filters and projects
// ordered rows, the local engine goes on from the same position. Rows in no order are remembered by their
// fingerprints, and left out. Neither works where the engines may give other rows, or break the ties of a sort
// differently, so such a query is held until it has ended.

// isOutOfMemory reports whether DuckDB has said so.
func isOutOfMemory(err error) bool {
	failure, ofDuckDB := errors.AsType[*queryError](err)
	return ofDuckDB && failure.kind == capi.ErrorTypeOutOfMemory
}

// mayEndOtherwise reports whether the local engine could finish a query that has failed. Besides running out of
// memory, DuckDB may refuse something in a file that dalang reads, such as text that is not UTF-8, and it
// may overflow on its way to a quotient, or give up on a very small one.
func mayEndOtherwise(r sqlstage.Relation, err error) bool {
	failure, ofDuckDB := errors.AsType[*queryError](err)
	if !ofDuckDB {
		return false
	}
	ofNumbers := []capi.ErrorType{capi.ErrorTypeOutOfRange, capi.ErrorTypeConversion, capi.ErrorTypeInvalidInput}
	if slices.Contains(ofNumbers, failure.kind) && dividesDecimals(r) {
		return true
	}
	ofFiles := []capi.ErrorType{capi.ErrorTypeInvalidInput, capi.ErrorTypeErrorIO, capi.ErrorTypeDataCorruption}
	if slices.Contains(ofFiles, failure.kind) && len(filesOf(r)) > 0 {
		return true
	}
	return isOutOfMemory(err)
}

// dividesDecimals reports whether a query computes such a quotient. It finds out by writing each operator again.
func dividesDecimals(r sqlstage.Relation) bool {
	divides := false
	watched := *dialect
	watched.Quotient = func(d sqlgen.Division) string {
		divides = true
		return quotient(d)
	}
	for _, part := range r.Parts() {
		var inputs []sqlgen.Relation
		for _, input := range inputsOf(part) {
			inputs = append(inputs, input.Relation)
		}
		_, _ = watched.Apply(part.Origin.Op, inputs) // it refuses only a read of files, which divides nothing
	}
	return divides
}

// inputsOf returns those of a relation's last operator.
func inputsOf(r sqlstage.Relation) []sqlstage.Relation {
	var inputs []sqlstage.Relation
	for _, in := range r.Origin.Inputs {
		inputs = append(inputs, in.Channel.(sqlstage.Relation))
	}
	return inputs
}

// unfit words a refusal of DuckDB's for the report.
func unfit(refusal error) sqlstage.Unfit {
	if isOutOfMemory(refusal) {
		refusal = errors.New("it ran out of memory")
	}
	return sqlstage.Unfit{Reason: fmt.Errorf("DuckDB could not: %w", refusal)}
}

// gatheredBytes estimates what the operators of a query gather, in all, before they give their last rows.
func gatheredBytes(r sqlstage.Relation) float64 {
	var bytes float64
	for _, part := range r.Parts() {
		bytes += stateOf(part.Origin.View, part.Last())
	}
	return bytes
}

// stateOf estimates the bytes that an operator gathers before it gives its last row.
func stateOf(v *plan.View, o *plan.Operator) float64 {
	most := func(input *plan.Operator) float64 { return max(v.Estimate(input).High*v.Estimate(input).RowBytes, 1) }
	switch o.Op.(type) {
	case columnar.Aggregate, columnar.Sort:
		return most(o.Inputs[0])
	case columnar.Join:
		return min(most(o.Inputs[0]), most(o.Inputs[1]))
	}
	return 0
}

// varies reports whether another engine may give other rows for a query.
func varies(r sqlstage.Relation) bool { return slices.ContainsFunc(r.Parts(), choosesRows) }

// choosesRows reports whether two engines may give different rows for a relation's last operator, and both be right.
func choosesRows(r sqlstage.Relation) bool {
	switch op := r.Origin.Op.(type) {
	case columnar.Aggregate:
		// The last digits of these depend on the order of the rows.
		return slices.ContainsFunc(op.Calls, func(c columnar.Call) bool {
			return c.Type.Kind == table.Float && c.Function != columnar.Min && c.Function != columnar.Max
		})
	case columnar.Limit:
		return !hasFixedOrder(inputsOf(r)[0])
	}
	return false
}

// hasFixedOrder reports whether every engine gives the rows in one order.
func hasFixedOrder(r sqlstage.Relation) bool { return r.Ordered && gatheredBytes(r) == 0 }

// StoresInput implements sqlstage.Keeper. It stores an input of a join that a Limit may stop, if the engines may differ
// on its rows. Otherwise all of the join would have to be held, however few of its rows are needed.
func (*engine) StoresInput(reader *plan.Operator, input sqlstage.Relation) bool {
	_, isJoin := reader.Op.(columnar.Join)
	return isJoin && varies(input) && mayStopEarly(reader, map[*plan.Operator]bool{})
}

// holds reports whether a query is to end before its rows go on. It must if it could not be resumed. It also does
// where that is cheap, and where it is large enough to run out of memory, unless a Limit may need only a few rows.
func (e *engine) holds(r sqlstage.Relation) bool {
	const fewBytes, partOfMemory = 16 << 20, 8
	if varies(r) || r.Ordered && !hasFixedOrder(r) {
		return true
	}
	gathered := gatheredBytes(r)
	if gathered == 0 {
		return false
	}
	isSmall := r.Estimate().High*r.Estimate().RowBytes < fewBytes
	isRisky := gathered > float64(e.db.memory)/partOfMemory
	return (isSmall || isRisky) && !mayStopEarly(r.Last(), map[*plan.Operator]bool{})
}

// mayStopEarly reports whether rows can reach a Limit before all of them are made.
func mayStopEarly(o *plan.Operator, seen map[*plan.Operator]bool) bool {
	if seen[o] {
		return false
	}
	seen[o] = true
	return slices.ContainsFunc(o.Consumers, func(c *plan.Operator) bool {
		return c.Profile.Limits || !c.WaitsForAll() && mayStopEarly(c, seen)
	})
}

// hold runs a query to its end, and keeps the rows in the driver's budget.
func (e *engine) hold(ctx context.Context, scope *step.Scope, r sqlstage.Relation, rows *cursor) (*step.Step, error) {
	kept, err := e.Below.Keep(ctx, scope, e.stepOf(r, rows), r.Meter)
	rows.close()
	if mayEndOtherwise(r, err) {
		e.NoteFallback(r.Meter, unfit(rows.err))
		return e.Recompute(ctx, scope, r)
	}
	if err != nil {
		return nil, err
	}
	return kept.(*step.Step), nil
}
