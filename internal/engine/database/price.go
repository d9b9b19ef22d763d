package database

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/plan"
)

// scanWork is the time to read a row of a table, before the RowFactor.
const scanWork = 25 * time.Nanosecond

// costsIn returns the system's costs, as calibration and then the configuration correct them.
func (db *database) costsIn(env platform.Env) platform.CostModel {
	costs := db.Costs
	costs.Setup = fmt.Sprintf("%s at %s", db.Title, db.place)
	costs.Speed = 1
	costs.Memory = math.Inf(1)
	costs = env.Calibrated(costs)
	// Even a row without columns is a message, which the probes cannot tell from its bytes.
	const messageBytes = 16
	costs.TransferPerRow = max(costs.TransferPerRow, costs.TransferPerMB*messageBytes/1e6)
	return env.Configured(db.name, costs)
}

func (e *engine) Costs() platform.CostModel { return e.costs }

// scanSeconds is the time to read so many rows in turn.
func (e *engine) scanSeconds(rows float64) float64 {
	perRow := scanWork.Seconds() * e.costs.RowFactor / e.costs.Speed
	return rows * perRow
}

// lookupSeconds is the time to find so many rows by an index.
func (e *engine) lookupSeconds(rows float64) float64 {
	const scannedRowsPerLookup = 25
	return e.scanSeconds(rows * scannedRowsPerLookup)
}

// Price knows that an index spares a scan, and that sending rows in costs more than fetching them.
func (e *engine) Price(v *plan.View, o *plan.Operator, modelled float64) float64 {
	switch op := o.Op.(type) {
	case scan:
		if op.db == e.db {
			// The rows that it gives are priced like any others, by the operators and the hand-over that take them.
			return e.scanSeconds(v.Estimate(o).Rows())
		}
	case columnar.Filter:
		read, isScan := o.Inputs[0].Op.(scan)
		if isScan && read.db == e.db && !read.tested.IsTrue() {
			return 0 // the read tests the condition wherever the filter runs
		}
	case columnar.Sort:
		if op.Wanted > 0 {
			// Most rows are compared once, and an index may spare even that.
			topRows := e.scanSeconds(v.Estimate(o.Inputs[0]).Rows())/2 + e.lookupSeconds(float64(op.Wanted))
			modelled = min(modelled, topRows)
		}
	case columnar.Join:
		modelled = e.priceJoin(v, o, op, modelled)
	}
	const toSendAny, sendingFactor = 2 * time.Millisecond, 5
	for _, input := range o.Inputs {
		if e.isSentIn(v, input) {
			// The optimizer has counted the hand-over once.
			modelled += toSendAny.Seconds() + (sendingFactor-1)*e.costs.Move(v, input)
		}
	}
	return modelled
}

// priceJoin takes the cheaper of a hash join, which is what was modelled, and an index nested-loop join. That looks up
// each row of one input in an index of the other.
func (e *engine) priceJoin(v *plan.View, o *plan.Operator, join columnar.Join, modelled float64) float64 {
	seconds := modelled + e.scanSeconds(v.Estimate(o).Rows())
	for side, input := range o.Inputs {
		// Lookups would miss the rows of the left input that match nothing.
		mayBeLookedUp := side == 1 || join.Kind == columnar.Inner || join.Kind == columnar.Semi
		if mayBeLookedUp && e.hasIndex(input, join.Keys[side]) {
			other := o.Inputs[1-side]
			seconds = min(seconds, e.lookupSeconds(v.Estimate(other).Rows()+v.Estimate(o).Rows()))
		}
	}
	return seconds
}

// isSentIn reports whether an input's rows would be made outside the database.
func (e *engine) isSentIn(v *plan.View, input *plan.Operator) bool {
	if e.isOwn(v, input) {
		return false
	}
	isPinnedHere := slices.Equal(input.Hints.Platforms, []string{e.db.name})
	return !isPinnedHere || e.Draft(v, input).Err != nil
}

// hasIndex follows keys down through filters and plain columns, to see whether one leads an index.
func (e *engine) hasIndex(o *plan.Operator, keys []*expr.Expr) bool {
	return slices.ContainsFunc(keys, func(key *expr.Expr) bool {
		if key.Op == expr.OpCast && key.Type.Kind == key.Args[0].Type.Kind {
			key = key.Args[0]
		}
		if !key.IsColumn() {
			return false
		}
		switch op := o.Op.(type) {
		case scan:
			return op.db == e.db && op.table.Columns[op.positions[key.ID]].Indexed
		case columnar.Filter:
			return e.hasIndex(o.Inputs[0], []*expr.Expr{expr.Column(expr.ID(op.Columns[key.ID]), "", key.Type)})
		case columnar.Project:
			return e.hasIndex(o.Inputs[0], []*expr.Expr{op.Exprs[key.ID]})
		}
		return false
	})
}
