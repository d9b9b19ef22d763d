// Package duckdb is DuckDB, embedded, as a platform for the relational parts of
// a job. It needs cgo, and adds about 100 MB to a program.
//
// It reads plain Parquet files itself, and exchanges batches with Go for the
// rest. An operator that it would compute otherwise than dalang does is left to
// another platform, and the plan says why.
package duckdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/dustin/go-humanize"

	"github.com/dalang/dalang/internal/codec"
	"github.com/dalang/dalang/internal/columnar"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/platform"
	"github.com/dalang/dalang/internal/sqlgen"
	"github.com/dalang/dalang/internal/sqlstage"
	"github.com/dalang/dalang/internal/step"
	"github.com/dalang/dalang/internal/storage"
)

// New returns the platform named "duckdb". It uses dalang.parallelism threads,
// spills to dalang.tmp, and has half of dalang.memory unless dalang.duckdb.memory says otherwise.
func New() platform.Platform { return duckPlatform{} }

type duckPlatform struct{ platform.Sealed }

func (duckPlatform) Name() string { return "duckdb" }

func (duckPlatform) Open(env platform.Env) platform.Engine {
	// With less, DuckDB cannot hold the buffers of even a small join.
	const leastMemory = 128 << 20
	budget := env.Driver.Budget
	memory := env.Settings.Bytes("dalang.duckdb.memory", max(budget.Total()/2, leastMemory))
	db := &database{memory: memory, threads: env.Driver.Workers, spillDir: storage.TempPath(env.TempDir, "duckdb"), reserved: budget.Reserve(), share: budget.Limit() / 2}
	threads := time.Duration(db.threads)
	return &engine{platform.Steps{Scheduler: step.Local{Process: env.Driver}}, env.Driver, db, env.Costs("duckdb", platform.CostModel{
		Setup: fmt.Sprintf("DuckDB on %d cores", threads), Speed: float64(threads), Memory: float64(memory), SpillPerMB: 3 * time.Millisecond,
		Startup: 44 * time.Millisecond, PerHandOver: 1500 * time.Microsecond, RowFactor: 0.64,
		StoragePerMB: 530 * time.Microsecond / threads, ExchangePerMB: 1200 * time.Microsecond / threads, TransferPerMB: 2900 * time.Microsecond,
	})}
}

// An engine's channels are relations, or else steps of the driver: rows on their way in or out, and what only Go can do.
type engine struct {
	platform.Steps
	driver *step.Process
	db     *database
	costs  platform.CostModel
}

// A relation is a query that has not run.
type relation struct {
	sqlgen.Relation
	// table is set, with its rows, for one that has been kept.
	table string
	rows  int64
	// meter is the last operator's, and tally lists those that are to have its rows.
	meter *step.Meter
	tally []*step.Meter
}

// translate is Apply on inputs of which only the types are known.
func (e *engine) translate(o *plan.Operator) error {
	// What it holds for string_agg is several times the text, and cannot spill.
	const growth = 8
	joinsTexts := func(c columnar.Call) bool { return c.Function == columnar.JoinTexts }
	if op, _ := o.Op.(columnar.Aggregate); slices.ContainsFunc(op.Calls, joinsTexts) && growth*o.Inputs[0].Estimate.Bytes() > float64(e.db.memory) {
		return errors.New("it cannot spill string_agg, which may not fit in its memory")
	}
	inputs := make([]sqlgen.Relation, len(o.Inputs))
	for i, input := range o.Inputs {
		inputs[i] = sqlgen.Stored("t", input.Columns)
	}
	_, err := apply(o.Op, inputs)
	return err
}

func (e *engine) Offer(o *plan.Operator) ([]string, error) {
	if err := e.translate(o); err != nil && !o.Profile.Follows {
		return sqlstage.Decline(o, "DuckDB", err)
	}
	return nil, nil
}

func (e *engine) Costs() platform.CostModel {
	m := e.costs
	if e.db.opened.Load() {
		m.Startup = 0
	}
	return m
}

func (e *engine) Check(context.Context) (string, error) {
	return fmt.Sprintf("DuckDB %s, embedded, with %s of memory", capi.LibraryVersion(), humanize.IBytes(uint64(e.db.memory))), nil
}

func (e *engine) Apply(ctx context.Context, call platform.Call) (_ platform.Channel, err error) {
	if e.translate(call.Operator) != nil {
		call.Inputs = slices.Clone(call.Inputs)
		for i := 0; i < len(call.Inputs) && err == nil; i++ {
			call.Inputs[i].Channel, err = e.toStep(ctx, call.Scope, call.Inputs[i].Channel)
		}
		if err != nil {
			return nil, err
		}
		return e.Steps.Apply(ctx, call)
	}
	inputs := make([]sqlgen.Relation, len(call.Inputs))
	for i := 0; i < len(inputs) && err == nil; i++ {
		inputs[i], err = e.input(ctx, call, i)
	}
	if err != nil {
		return nil, err
	}
	result := relation{meter: call.Meter}
	result.Relation, err = apply(call.Op, inputs)
	// DuckDB limits the depth of a query, and plans a very deep one slowly.
	const deepest = 40
	if err == nil && result.Depth >= deepest {
		return e.Keep(ctx, call.Scope, result, call.Meter)
	}
	return result, err
}

// input loads rows from Go into a table, once for as long as they last.
func (e *engine) input(ctx context.Context, call platform.Call, i int) (sqlgen.Relation, error) {
	in, schema := call.Inputs[i], call.Operator.Inputs[i].Columns
	if r, isRelation := in.Channel.(relation); isRelation {
		if r.table != "" {
			return r.StoredIn(r.table), nil // under a new alias, since a query may read it twice
		}
		return r.Relation, nil
	}
	type loaded struct {
		name string
		err  error
	}
	s := in.Channel.(*step.Step)
	table := step.Once(step.NewBuilder(ctx, e.Scheduler, call.Scope, call.Meter, s.Type), step.Arg{Memo: in.Memo}, e, func(b *step.Builder) loaded {
		name, c, err := e.newTable(ctx, b.Scope)
		if err == nil {
			err = e.driver.Consume(ctx, call.Meter, e.driver.Gathered(ctx, e.driver.Stream(s)), func(_ *step.Task, in step.Input) error {
				return c.load(ctx, name, schema, in)
			})
		}
		return loaded{name, err}
	})
	r := sqlgen.Stored(table.name, schema)
	r.Ordered = s.Ordered
	return r, table.err
}

// newTable returns a name that is dropped with the scope.
func (e *engine) newTable(ctx context.Context, scope *step.Scope) (name string, _ *connection, _ error) {
	c, err := e.db.connect(ctx, scope)
	if name = sqlgen.NewName(); err == nil {
		scope.Defer(func() { _, _ = c.execute(context.Background(), "DROP TABLE IF EXISTS "+name) }) // closing the database drops it too
	}
	return name, c, err
}

func (e *engine) Keep(ctx context.Context, scope *step.Scope, channel platform.Channel, meter *step.Meter) (platform.Channel, error) {
	r, isRelation := channel.(relation)
	if !isRelation {
		return e.Steps.Keep(ctx, scope, channel, meter)
	}
	name, c, err := e.newTable(ctx, scope)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	rows, err := c.execute(ctx, "CREATE TABLE "+name+" AS "+r.Select())
	meter.Nanos.Add(int64(time.Since(start)))
	for _, m := range r.tally {
		m.Uncounted.Store(false)
		m.Rows.Add(rows)
	}
	return relation{Relation: r.StoredIn(name), table: name, rows: rows, meter: r.meter}, err
}

func (e *engine) Count(channel platform.Channel, meter *step.Meter) platform.Channel {
	r, isRelation := channel.(relation)
	if !isRelation {
		return e.Steps.Count(channel, meter)
	} else if r.table != "" {
		meter.Rows.Add(r.rows)
		return r
	}
	// DuckDB does not say what passes between the operators of one query.
	meter.Uncounted.Store(true)
	r.tally = append(slices.Clip(r.tally), meter)
	return r
}

func (e *engine) Export(ctx context.Context, scope *step.Scope, channel platform.Channel) (step.Stream, error) {
	s, err := e.toStep(ctx, scope, channel)
	if err != nil {
		return step.Stream{}, err
	}
	return e.Steps.Export(ctx, scope, s)
}

// toStep streams a relation. Unless its order matters, all workers take its batches as they come.
func (e *engine) toStep(ctx context.Context, scope *step.Scope, channel platform.Channel) (platform.Channel, error) {
	r, isRelation := channel.(relation)
	if !isRelation {
		return channel, nil
	}
	c, err := e.db.connect(ctx, scope)
	if err != nil {
		return nil, err
	}
	rows := &cursor{connection: c, text: r.Widened(dialect).Select(), schema: r.Schema()}
	scope.Defer(rows.close)
	s := &step.Step{Kind: step.Scan, Type: rows.schema.BatchType(), Meter: r.meter, Ordered: r.Ordered, Splits: []step.Split{rows}, Tally: r.tally}
	if !r.Ordered {
		s.Splits = slices.Repeat(s.Splits, e.driver.Workers)
	}
	for _, m := range r.tally {
		m.Uncounted.Store(false)
	}
	return s, nil
}

// Read implements step.Split.
func (c *cursor) Read(t *step.Task, emit func(codec.Batch) error) error {
	for {
		b, err := c.next(t.Context)
		if b == nil || err != nil {
			return err
		} else if err := b.Emit(t.BatchSize, emit); err != nil {
			return err
		}
	}
}

func (e *engine) Close() error {
	e.db.close()
	return nil
}
