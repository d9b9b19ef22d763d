package python

import (
	"context"
	"fmt"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/arrowrows"
)

// A function is one of Python's that SQL calls. It is an expr.External. Each batch of arguments is a task of its own,
// which goes to a worker as Arrow, and whose results come back in the same way.
type function struct {
	// batch is the number of a named job's, each of which has random draws of its own.
	batch   *int64
	name    string
	program Program
	result  table.Type
	// onNodes is the environment wherever inDriver has not arrived.
	onNodes  Environment
	inDriver *driverOnly
}

// driverOnly has what must not leave the driver's machine.
type driverOnly struct {
	ctx         context.Context
	environment Environment
}

// LeftBehind implements ship.LeftBehind.
func (driverOnly) LeftBehind() {}

// NewFunction returns the function that runs a step of the kind call_by_row or call_by_batch, whose Schema has the
// type of the result. ctx is for the calls that are made while a query is bound. The caller counts batch up
// between the jobs that share the function.
func NewFunction(ctx context.Context, e Environment, name string, call Step, batch *int64) (expr.Function, error) {
	columns, _, err := arrowrows.Decode(call.Schema)
	if err != nil {
		return expr.Function{}, fmt.Errorf("the type of its result cannot be read: %w", err)
	}
	if len(columns) != 1 {
		return expr.Function{}, fmt.Errorf("the schema of its result has %d columns", len(columns))
	}
	f := function{name: name, result: columns[0].Type, onNodes: e.forNodes(), inDriver: &driverOnly{ctx, e}}
	f.batch = batch
	f.program = NewProgram([]Step{call}, nil, Rows)
	f.program.Schema = call.Schema
	return expr.NewExternal(name, f), nil
}

// Bind implements expr.External. Python takes values of any type.
func (f function) Bind(args []*expr.Expr) ([]*expr.Expr, table.Type, error) {
	typed := make([]*expr.Expr, len(args))
	for i, arg := range args {
		typed[i] = arg
		if arg.Untyped {
			typed[i] = expr.Constant(arg.Value)
		}
	}
	return typed, f.result, nil
}

// Kernel implements expr.External.
func (f function) Kernel(call *expr.Expr, host any) expr.Kernel {
	var schema table.Schema
	for i, arg := range call.Args {
		schema = append(schema, table.Column{Name: fmt.Sprint("argument ", i+1), Type: arg.Type})
	}
	if schema == nil {
		schema = table.Schema{{Name: "rows", Type: table.Of(table.Bool)}}
	}
	var partition, batches int
	return func(_ *table.Arena, args []table.Vector) (table.Vector, error) {
		run := task{ctx: f.inDriver.ctx, environment: f.onNodes, program: f.program, meter: new(step.Meter)}
		if run.ctx != nil {
			run.environment = f.inDriver.environment
		}
		if t, inTask := host.(*step.Task); inTask {
			if t.Partition != partition {
				partition, batches = t.Partition, 0
			}
			batches++
			run.ctx, run.meter, run.place = t.Context, t.Meter, fmt.Sprint(call, partition, batches)
			if *f.batch > 0 {
				run.place += fmt.Sprint(" of batch ", *f.batch)
			}
		}
		return f.callAll(&run, schema, &table.Batch{Rows: args[0].Len(), Columns: args})
	}
}

func (f function) callAll(run *task, schema table.Schema, args *table.Batch) (table.Vector, error) {
	results := table.NewVector(f.result, 0)
	if args.Rows == 0 {
		return results, nil
	}
	run.receive = func(payload []byte) error {
		_, batches, err := arrowrows.Decode(payload)
		for _, b := range batches {
			results.Append(b.Columns[0])
		}
		return err
	}
	err := run.run(func(emit step.Emit) error { return emit(args) }, Framer{Columns: schema})
	return results, err
}
