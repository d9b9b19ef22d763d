package spark

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/engine/cluster"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/sqlstage"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/plan"
)

// An engine runs an operator either as kernels in workers, or as part of a Dataset.
type engine struct {
	sqlstage.Engine
	cluster cluster.Engine
	// when is the key dalang.spark.datasets.
	when string
}

func newEngine(env platform.Env, below cluster.Engine) *engine {
	e := &engine{cluster: below}
	e.when = env.Settings.Get("dalang.spark.datasets", "auto", "auto, always or never", func(text string) (string, bool) {
		return text, slices.Contains([]string{"auto", "always", "never"}, text)
	})
	e.Engine = sqlstage.Engine{Below: below, Backend: datasets{below}, Beside: "ran as kernels"}
	return e
}

func (datasets) Runs(v *plan.View, o *plan.Operator) bool { return v.Placement(o).AsSQL }

func isPreferred(o *plan.Operator) bool {
	scan, isParquet := o.Op.(format.ParquetTable)
	if !isParquet {
		return false
	}
	files, _ := scan.PlainFiles()
	return files.Preferred
}

// Claims implements platform.Claimer.
func (e *engine) Claims(v *plan.View, o *plan.Operator) bool {
	return plan.Derive(v, o, e, func() bool {
		isClaimed := func(input *plan.Operator) bool { return e.Claims(v, input) }
		if e.when == "never" || !isPreferred(o) && !slices.ContainsFunc(o.Inputs, isClaimed) {
			return false
		}
		_, refusal := e.Offer(v, o)
		return refusal == nil && e.Draft(v, o).Err == nil
	})
}

// Price implements platform.Planner. Placed takes a Dataset only where that is cheaper still.
func (*engine) Price(_ *plan.View, _ *plan.Operator, modelled float64) float64 { return modelled }

// Placed finds the stages that could be SQL, and keeps those that are cheaper so or were asked for.
func (e *engine) Placed(v *plan.View) platform.Methods {
	placements := v.Placements()
	trial := v.WithPlacements(placements)
	stages, reasons := e.findStages(trial, placements)
	for last, stage := range stages {
		if (*stage)[0] != last || e.isWorthADataset(trial, *stage) {
			continue
		}
		for _, member := range *stage {
			placements[member.Index].AsSQL = false
		}
	}

	chosen := v.WithPlacements(placements)
	isChosen := func(o *plan.Operator) bool { return e.Runs(chosen, o) }
	methods := e.Describe(chosen)
	for _, o := range v.Operators() {
		method := platform.Method{Reason: reasons[o], AsSQL: isChosen(o), SQL: methods[o].SQL}
		if method.AsSQL && !slices.ContainsFunc(o.Consumers, isChosen) {
			method.Reason = "runs with its relational inputs as a Dataset, in Spark SQL"
		}
		if method != (platform.Method{}) {
			methods[o] = method
		}
	}
	return methods
}

// findStages chooses every operator that could be SQL, from the Parquet files up, and returns the stage of each.
// A stage lists its last operator first. There is a reason for each operator that was asked for and cannot be SQL.
//
// The choices go into placements, which are those of v. So an operator's draft sees what was chosen for its inputs.
func (e *engine) findStages(
	v *plan.View, placements []plan.Placement,
) (map[*plan.Operator]*[]*plan.Operator, map[*plan.Operator]string) {
	stages := map[*plan.Operator]*[]*plan.Operator{}
	reasons := map[*plan.Operator]string{}
	for _, o := range v.Operators() {
		if v.Platform(o) != name || e.when == "never" || v.Forecast(o).Sampled {
			continue
		}
		draft := e.Draft(v, o)
		if draft.Err != nil || draft.Sources == 0 {
			if isPreferred(o) {
				reasons[o] = fmt.Sprint("not a Dataset, since ", draft.Err)
			}
			continue
		}
		placements[o.Index].AsSQL = true
		stage := &[]*plan.Operator{o}
		stages[o] = stage
		for _, input := range o.Inputs {
			below := stages[input]
			if below == nil || below == stage {
				continue
			}
			*stage = append(*stage, *below...)
			for _, member := range *below {
				stages[member] = stage
			}
		}
	}
	return stages, reasons
}

func (e *engine) isWorthADataset(v *plan.View, stage []*plan.Operator) bool {
	isAskedFor := e.when == "always" || slices.ContainsFunc(stage, isPreferred)
	return isAskedFor || e.asDataset(v, stage) < e.asKernels(v, stage)
}

func (e *engine) asKernels(v *plan.View, stage []*plan.Operator) (seconds float64) {
	for _, o := range stage {
		seconds += e.Costs().Operator(v, o) * v.Runs(o)
	}
	return seconds
}

// asDataset has factors from TPC-H. Spark SQL takes longer over each row than even the kernels for Go values do, but
// compresses what it exchanges, and sends no side of a join through a worker.
func (e *engine) asDataset(v *plan.View, stage []*plan.Operator) (seconds float64) {
	const slowdown, compression = 2.5, 3
	const perStatement, perConvertedValue = 500 * time.Millisecond, 150 * time.Nanosecond
	model := e.Costs()
	model.ColumnFactor = 1
	model.RowFactor, model.ExchangePerMB = model.RowFactor*slowdown, model.ExchangePerMB/compression
	convert := func(o *plan.Operator) float64 {
		values := v.Runs(o) * v.Estimate(o).Rows() * float64(len(o.Columns))
		return values * perConvertedValue.Seconds() / e.Costs().Speed
	}
	for _, o := range stage {
		seconds += model.Operator(v, o) * v.Runs(o)
		if slices.ContainsFunc(o.Consumers, func(c *plan.Operator) bool { return !e.Runs(v, c) }) {
			seconds += perStatement.Seconds()*v.Runs(o) + convert(o)
		}
		for _, input := range o.Inputs {
			if !e.Runs(v, input) {
				seconds += convert(input)
			}
		}
	}
	return seconds
}

// SharesFiles implements platform.Remote.
func (e *engine) SharesFiles() bool { return e.cluster.SharesFiles() }

// Lost implements platform.Fallible.
func (e *engine) Lost(c platform.Channel) bool { return e.cluster.Lost(c) }

// Survey implements platform.Surveyor.
func (e *engine) Survey(ctx context.Context, patience time.Duration) { e.cluster.Survey(ctx, patience) }

func (e *engine) Offer(v *plan.View, o *plan.Operator) ([]string, error) {
	return e.cluster.Offer(v, o)
}

func (e *engine) Costs() platform.CostModel                 { return e.cluster.Costs() }
func (e *engine) Check(ctx context.Context) (string, error) { return e.cluster.Check(ctx) }
func (e *engine) Start(ctx context.Context) error           { return e.cluster.Start(ctx) }
func (e *engine) Close() error                              { return e.cluster.Close() }
