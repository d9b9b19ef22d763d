// Package expand replaces the relational calls in a job's graph by operators that engines can run. Start at Expand.
//
// It goes through the graph in order, and binds each relational call into a tree over the trees of its inputs
// (calls.go). So a chain of calls is one tree. Where rows leave a tree, for a sink or for a Go function (elements.go),
// that tree is rewritten. At the end all the trees are pruned together, and each node becomes an operator of package
// columnar (emit.go).
package expand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
	"github.com/dalang/dalang/internal/relational/rules"
	"github.com/dalang/dalang/internal/relational/streaming"
)

// Options steer Expand.
type Options struct {
	// Estimate returns that of an operator that is not relational. It is bound.
	// Joins are ordered by size, so they cannot wait for the optimizer's own estimates.
	Estimate func(o *plan.Operator, inputs []plan.Estimate) (plan.Estimate, error)
	Catalogs []format.Catalog
	Zone     *time.Location
	// MostTurns bounds a recursive query.
	MostTurns int
	Rules     rules.Options
	// LacksNanos, if set, tells the platforms that take no timestamp with nanoseconds.
	LacksNanos func(platform string) bool
}

// A Result is what Expand has found, beside the graph itself.
type Result struct {
	CacheSources CacheSources
	Joins        Joins
}

// Joins let a running job check the estimates by which its joins were ordered.
type Joins struct {
	// Checkpoints is empty for a job that must not start again, since a function or a sink would show a row twice.
	Checkpoints []Checkpoint
	Reconsider  func(rows map[int]float64) rules.Reconsideration
}

// A Checkpoint is an operator whose rows Reconsider takes under a number.
type Checkpoint struct {
	Number   int
	Operator *plan.Operator
}

// An expander goes through a job's operators, each after its inputs.
type expander struct {
	*rel.Builder
	rewriter *rules.Rewriter
	// batch is nil unless the job is one of a named job.
	batch    *streaming.Planner
	estimate func(o *plan.Operator, inputs []plan.Estimate) (plan.Estimate, error)
	// estimates has those of the operators that Go reads or makes.
	estimates map[*plan.Operator]plan.Estimate
	// results has the table of each relational call, and elements the operator that gives its rows to Go.
	results  map[*plan.Operator]*rel.Shared
	elements map[*plan.Operator]*plan.Operator
	// exits are the rewritten trees whose rows leave for a sink or for Go, and readers the operator that takes each.
	exits   []rel.Table
	readers []*plan.Operator
	// recordLoops has the loops in whose turns Records become columns.
	recordLoops map[*plan.Operator]bool
	// pinnedToMicros has the calls whose times from Go must have no nanoseconds.
	pinnedToMicros map[*plan.Operator]bool
	// runsGo says that the job has more than tables, slices and sinks.
	runsGo      bool
	checkpoints []Checkpoint
}

// Expand binds every operator of g, and replaces the relational ones by those of their rewritten plans.
func Expand(ctx context.Context, job *step.Job, g *plan.Graph, options Options) (Result, error) {
	builder := rel.NewBuilder(ctx, job, options.Catalogs)
	builder.Zone = options.Zone
	x := expander{
		Builder:     builder,
		rewriter:    rules.NewRewriter(builder, options.Rules),
		batch:       streaming.Of(builder),
		estimate:    options.Estimate,
		estimates:   map[*plan.Operator]plan.Estimate{},
		results:     map[*plan.Operator]*rel.Shared{},
		elements:    map[*plan.Operator]*plan.Operator{},
		recordLoops: map[*plan.Operator]bool{},
	}
	x.pinnedToMicros = pinnedToMicros(g, options.LacksNanos)
	sources := lineage{}
	for _, o := range g.Operators {
		x.Origin = o
		inputs := slices.Clone(o.Inputs)
		earlierNotes := len(job.Notes())
		err := x.visit(o)
		if err != nil {
			return Result{}, fmt.Errorf("%v: %w", o, x.withWarnings(err))
		}
		sources[o] = descent{inputs, job.Notes()[earlierNotes:]}
	}
	added, err := x.addOutputs()
	if err != nil {
		return Result{}, fmt.Errorf("%v: %w", x.Origin, err)
	}
	g.Outputs = append(g.Outputs, added...)
	if len(x.exits) > 0 {
		if err := x.emitExits(options.MostTurns); err != nil {
			return Result{}, err
		}
		if err := g.Relink(); err != nil {
			return Result{}, err
		}
	}
	if !slices.Contains(options.Rules.Skip, rules.KeepTopRows) {
		for _, o := range g.Operators {
			limitSort(o)
		}
	}
	result := Result{CacheSources: sources.ofCaches()}
	writesEarly := func(o *plan.Operator) bool { return o.Profile.WritesEarly }
	if len(x.checkpoints) > 0 && !x.runsGo && !slices.ContainsFunc(g.Outputs, writesEarly) {
		result.Joins = Joins{x.checkpoints, x.rewriter.Reconsider}
	}
	return result, nil
}

// emitExits connects each reader to the operators of its tree.
func (x *expander) emitExits(mostTurns int) error {
	if err := x.rewriter.Err(); err != nil {
		return err
	}
	pruned := rel.Prune(x.exits)
	e := emitter{
		Builder:       x.Builder,
		shared:        pruned.Shared,
		emittedShared: map[*rel.Shared]emitted{},
		mostTurns:     mostTurns,
		states:        map[*rel.WorkingTable]emitted{},
		named:         map[*plan.Operator]*plan.Operator{},
	}
	for i, reader := range x.readers {
		sides := reader.Inputs[min(len(reader.Inputs), 1):]
		reader.Inputs = append([]*plan.Operator{e.emitTable(pruned.Roots[i]).operator}, sides...)
	}
	for call, o := range e.named {
		if x.results[call] != nil {
			o.Hints.Name, o.Hints.Cost = call.Hints.Name, call.Hints.Cost
		}
	}
	x.checkpoints = e.checkpoints
	return e.err
}

// withWarnings adds those of the sources to a type error that involves text, since one may say why a column is text.
func (x *expander) withWarnings(err error) error {
	mismatch, isOfTypes := errors.AsType[*expr.TypeError](err)
	if !isOfTypes || !mismatch.Involves(table.Text) {
		return err
	}
	for _, source := range x.Scanned {
		if diagnoser, hasDiagnostics := source.(format.Diagnoser); hasDiagnostics {
			_, warnings := diagnoser.Diagnostics()
			for _, warning := range warnings {
				err = fmt.Errorf("%w\nnote: %s", err, warning)
			}
		}
	}
	return err
}

// visit binds one call. A relational one only notes its table, and any other takes what it needs of those.
func (x *expander) visit(o *plan.Operator) error {
	if named, isNamed := o.Op.(format.NamedWrite); isNamed {
		o.SetOp(named.Op)
		if err := x.batch.NoteTarget(o); err != nil {
			return err
		}
	}
	t, err := x.relate(o)
	err = cmp.Or(err, x.Err())
	if err != nil {
		return err
	}
	if t.Node != nil {
		if err := x.record(o, t); err != nil {
			return err
		}
		return x.batch.NoteResult(t.Node, x.results[o], o)
	}
	if op, isChange := o.Op.(rel.WriteOp); isChange {
		return x.change(o, op)
	}
	if _, takesColumns := o.Op.(format.TableSink); takesColumns {
		in, err := x.tableOf(o.Inputs[0])
		if err != nil {
			return err
		}
		return x.write(in, o)
	}
	_, isSink := o.Op.(step.Sink)
	isHeld := len(o.Inputs) == 0 && o.Profile.InDriver && !o.Profile.Flow.CallsProgram()
	x.runsGo = x.runsGo || !isSink && !isHeld
	if !isSink {
		err = x.batch.NoteOperator(o)
	}
	if err != nil {
		return err
	}
	err = x.connectGoOperator(o)
	if err != nil {
		return err
	}
	err = x.bind(o)
	if err != nil {
		return err
	}
	x.estimates[o], err = x.estimate(o, x.inputEstimates(o))
	return err
}

func (x *expander) inputEstimates(o *plan.Operator) []plan.Estimate {
	inputs := make([]plan.Estimate, len(o.Inputs))
	for i, input := range o.Inputs {
		inputs[i] = x.estimates[input]
	}
	return inputs
}

// bind checks an operator that is not relational, and has a source look at its files.
func (x *expander) bind(o *plan.Operator) error {
	if err := codec.Check(o.Type.Reflect()); err != nil {
		return err
	}
	source, isSource := o.Op.(step.Source)
	if !isSource {
		return nil
	}
	bound, err := source.Bind(x.Context, x.Job)
	if err != nil {
		return err
	}
	o.SetOp(bound)
	return nil
}

// leave rewrites the plan of a table for an operator to read.
func (x *expander) leave(s *rel.Shared, reader *plan.Operator) rel.Table {
	t := x.Use(s)
	t.Node = x.rewriter.Rewrite(t.Node)
	x.exits = append(x.exits, t)
	x.readers = append(x.readers, reader)
	return t
}
