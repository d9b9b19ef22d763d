// Package udf makes functions for SQL of a program's own Go functions. Start at Function.
//
// Arguments and results go between columns and Go as the fields of structs do, so they may have the same types.
package udf

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// Function returns the scalar function that calls f.
func Function(name string, f any) (expr.Function, error) {
	if v := reflect.ValueOf(f); v.Kind() != reflect.Func || v.IsNil() {
		return expr.Function{}, fmt.Errorf("it takes a function, and not %v", f)
	}
	t := reflect.TypeOf(f)
	hasError := t.NumOut() == 2 && t.Out(1) == reflect.TypeFor[error]()
	switch {
	case t.IsVariadic():
		return expr.Function{}, errors.New("the function must not be variadic; take a slice, and pass it a list")
	case t.NumOut() != 1 && !hasError:
		return expr.Function{}, errors.New("the function must return one value, or a value and an error")
	}
	s := scalar{strings.ToLower(name), f}
	_, _, err := s.shapes()
	return expr.NewExternal(name, s), err
}

// A scalar is an expr.External and a step.Repeater.
type scalar struct {
	name string
	f    any
}

func (s scalar) shapes() (params, result shape, err error) {
	t := reflect.TypeOf(s.f)
	params, err = shapeOf(slices.Collect(t.Ins())...)
	if err != nil {
		return params, result, err
	}
	result, err = resultShapeOf(t.Out(0))
	return params, result, err
}

// Bind implements expr.External.
func (s scalar) Bind(args []*expr.Expr) ([]*expr.Expr, table.Type, error) {
	params, result, _ := s.shapes() // Function has checked them
	args, err := params.accept(s.name, args)
	return args, result.fields[0].Type, err
}

// Kernel implements expr.External.
func (s scalar) Kernel(call *expr.Expr, task any) expr.Kernel {
	c := s.newCaller(call)
	c.task, _ = task.(*step.Task)
	isToBeCompared := c.task != nil && c.task.Meter.CompareCalls != nil
	return func(_ *table.Arena, args []table.Vector) (table.Vector, error) {
		start := time.Now()
		results, err := c.callAll(args)
		if err == nil && isToBeCompared {
			isToBeCompared = false
			err = c.compare(args, results, time.Since(start))
		}
		return results, err
	}
}

// A caller computes one call, on one goroutine.
type caller struct {
	scalar
	call           *expr.Expr
	params, result shape
	// task is nil while a query is bound, and in a comparison.
	task *step.Task
}

func (s scalar) newCaller(call *expr.Expr) *caller {
	c := &caller{scalar: s, call: call}
	c.params, c.result, _ = s.shapes() // Function has checked them
	return c
}

func (c *caller) callAll(args []table.Vector) (_ table.Vector, err error) {
	all := &table.Batch{Rows: args[0].Len(), Columns: args[:len(c.call.Args)]}
	rows := c.params.rowsThatFit(all)
	inputs, err := c.params.structsOf(all.Take(rows), schemaOf(c.call.Args))
	if err != nil {
		return table.Vector{}, fmt.Errorf("%v: %w", c.call, err)
	}
	outputs := c.result.newSlice(len(rows))
	done, err := c.callEach(inputs, outputs)
	if err != nil {
		return table.Vector{}, fmt.Errorf("%s: %w", c.call.ForRow(args, int(rows[done])), err)
	}
	results, err := c.result.columnOf(outputs)
	if err != nil {
		return table.Vector{}, fmt.Errorf("the result of %s: %w", c.name, err)
	}
	return spread(results, rows, all.Rows), nil
}

// callEach returns the number of calls that have succeeded.
func (c *caller) callEach(inputs, outputs reflect.Value) (done int, err error) {
	defer recoverAs(&err)
	f, in := reflect.ValueOf(c.f), make([]reflect.Value, len(c.params.fields))
	for ; done < inputs.Len(); done++ {
		if c.task != nil && c.task.Stopped() {
			return done, c.task.Context.Err()
		}
		for i := range in {
			in[i] = inputs.Index(done).Field(i)
		}
		out := f.Call(in)
		if len(out) == 2 && !out[1].IsNil() {
			return done, out[1].Interface().(error)
		}
		outputs.Index(done).Field(0).Set(out[0])
	}
	return done, nil
}

// recoverAs must be deferred directly.
func recoverAs(err *error) {
	if value := recover(); value != nil {
		*err = step.NewPanicError(value)
	}
}

// spread puts values in some of so many rows, and NULL in the others.
func spread(values table.Vector, rows []int32, count int) table.Vector {
	if len(rows) == count {
		return values
	}
	sources := slices.Repeat([]int32{-1}, count)
	for i, row := range rows {
		sources[row] = int32(i)
	}
	return values.TakeOrNull(sources)
}
