// Package duckdb is DuckDB, embedded, as a platform for the relational parts of
// a job. It needs cgo, and adds about 100 MB to a program.
//
// It reads plain Parquet files itself, and exchanges batches with Go for the
// rest. An operator that it would compute otherwise than dalang does is left to
// another platform, and the plan says why.
package duckdb

// The engine is a SQL stage (package sqlstage) with DuckDB as its backend. Start in this file, which says what DuckDB
// takes. Then follow a statement: scan.go and load.go give it its inputs, run.go runs it, and cursor.go and vectors.go
// bring its rows into Go. fallback.go, resume.go and given.go finish a statement on which DuckDB gives up.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/dustin/go-humanize"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/engine/sqlstage"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

func init() {
	plugin.Register(plugin.Manifest{Kind: plugin.Platform, Name: platformName, Color: "#fbeaa8"})
}

// New returns the platform named "duckdb". It uses dalang.parallelism threads,
// spills to dalang.tmp, and has half of dalang.memory unless dalang.duckdb.memory says otherwise.
func New() platform.Platform { return duckPlatform{} }

type duckPlatform struct{ platform.Sealed }

const platformName = "duckdb"

func (duckPlatform) Name() string { return platformName }

// RunsOnlySQL implements platform.OnlySQL.
func (duckPlatform) RunsOnlySQL() {}

func (duckPlatform) Open(env platform.Env) platform.Engine {
	// With less, DuckDB cannot hold the buffers of even a small join.
	const leastMemory = 128 << 20
	budget := env.Driver.Budget
	db := &database{
		memory:   env.Settings.Bytes("dalang.duckdb.memory", max(budget.Total()/2, leastMemory)),
		threads:  env.Driver.Workers,
		spillDir: storage.TempPath(env.TempDir, platformName),
		reserved: budget.Reserve(),
		share:    budget.Limit() / 2,
	}
	e := &engine{driver: env.Driver, db: db, costs: env.Costs(platformName, defaultCosts(db))}
	e.Engine = sqlstage.Engine{Below: platform.Steps{Scheduler: e.scheduler()}, Backend: e, Beside: "ran in dalang"}
	return e
}

func defaultCosts(db *database) platform.CostModel {
	threads := time.Duration(db.threads)
	return platform.CostModel{
		Setup:         fmt.Sprintf("DuckDB on %d cores", db.threads),
		Speed:         float64(db.threads),
		Memory:        float64(db.memory),
		Startup:       60 * time.Millisecond,
		PerHandOver:   2400 * time.Microsecond,
		RowFactor:     0.8,
		SpillPerMB:    3 * time.Millisecond,
		StoragePerMB:  250 * time.Microsecond / threads,
		ExchangePerMB: 2400 * time.Microsecond / threads,
		TransferPerMB: 4000 * time.Microsecond,
	}
}

// An engine is a SQL stage over the driver's own steps, and also that stage's backend.
type engine struct {
	sqlstage.Engine
	driver *step.Process
	db     *database
	costs  platform.CostModel
}

var _ sqlstage.Keeper = (*engine)(nil)

func (e *engine) scheduler() step.Scheduler { return step.Local{Process: e.driver} }

// Dialect implements sqlstage.Backend.
func (*engine) Dialect() *sqlgen.Dialect { return dialect }

// Runs implements sqlstage.Backend.
func (e *engine) Runs(v *plan.View, o *plan.Operator) bool {
	return v.Platform(o) == platformName && e.checkMemory(v, o) == nil
}

// Price implements platform.Planner.
func (*engine) Price(_ *plan.View, _ *plan.Operator, modelled float64) float64 { return modelled }

// Placed implements platform.Planner.
func (e *engine) Placed(v *plan.View) platform.Methods { return e.Describe(v) }

// Offer judges an operator by itself. Whatever its inputs are, they can be loaded.
func (e *engine) Offer(v *plan.View, o *plan.Operator) ([]string, error) {
	err := e.checkMemory(v, o)
	if err == nil {
		err = e.CheckAlone(o)
	}
	if err != nil && !o.Profile.Follows {
		return sqlstage.Decline(o, "DuckDB", err)
	}
	const manyBytes = 256 << 20
	_, isParquet := o.Op.(format.ParquetTable)
	if isParquet && v.Estimate(o).Bytes() > manyBytes && feedsLimit(o) {
		return nil, platform.LastResort{Reason: errors.New("a limit follows, and would wait for every checksum")}
	}
	return nil, nil
}

// checkMemory refuses an operator that needs more memory than DuckDB has, in a way that it cannot spill.
func (e *engine) checkMemory(v *plan.View, o *plan.Operator) error {
	memory := float64(e.db.memory)
	// What it holds for string_agg is several times the text.
	const growth = 8
	joinsTexts := func(c columnar.Call) bool { return c.Function == columnar.JoinTexts }
	aggregate, _ := o.Op.(columnar.Aggregate)
	if slices.ContainsFunc(aggregate.Calls, joinsTexts) && growth*v.Estimate(o.Inputs[0]).Bytes() > memory {
		return errors.New("it cannot spill string_agg, which may not fit in its memory")
	}
	// It works on a fixed number of rows at a time, however long they are.
	isLong := func(o *plan.Operator) bool { return 2*v.Estimate(o).RowBytes*float64(capi.VectorSize()) > memory }
	if isLong(o) || slices.ContainsFunc(o.Inputs, isLong) {
		return errors.New("the rows are too long for its memory")
	}
	return nil
}

// feedsLimit reports whether an operator's rows go to a Limit, one at a time.
func feedsLimit(o *plan.Operator) bool {
	if len(o.Consumers) != 1 {
		return false
	}
	switch next := o.Consumers[0]; next.Op.(type) {
	case columnar.Filter, columnar.Project:
		return feedsLimit(next)
	default:
		return next.Profile.Limits
	}
}

func (e *engine) Costs() platform.CostModel {
	m := e.costs
	if e.db.opened.Load() {
		m.Startup = 0
	}
	return m
}

func (e *engine) Check(context.Context) (string, error) {
	memory := humanize.IBytes(uint64(e.db.memory))
	return fmt.Sprintf("DuckDB %s, embedded, with %s of memory", capi.LibraryVersion(), memory), nil
}

func (e *engine) Close() error {
	e.db.close()
	return nil
}

// HasOnlyMicros implements platform.MicrosOnly.
func (*engine) HasOnlyMicros() {}
