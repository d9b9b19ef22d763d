package udf

import (
	"crypto/sha256"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A worker has the driver repeat its first calls of a function, as it does those of a Map. Package worker says why.

// A sample is the arguments of some calls.
type sample struct {
	Types table.Schema
	// Columns has the values of each argument, as a Record holds them.
	Columns [][]any
	Rows    int
}

// compare takes the first batch, and the time that it took. It sends as many of its rows as are quick to repeat.
func (c *caller) compare(args []table.Vector, results table.Vector, took time.Duration) error {
	const mostRows, usualTime, longestTime, mostBytes = 32, 5 * time.Millisecond, 25 * time.Millisecond, 1 << 20
	ofOneRow := max(took/time.Duration(max(results.Len(), 1)), 1)
	s := sample{Types: schemaOf(c.call.Args), Rows: min(results.Len(), mostRows, max(int(usualTime/ofOneRow), 1))}
	for i, column := range s.Types {
		values, get := make([]any, s.Rows), table.Getter(args[i], column.Type)
		for row := range values {
			values[row] = get(row)
		}
		s.Columns = append(s.Columns, values)
	}
	packed, err := codec.Pack(s, nil)
	if err != nil || ofOneRow > longestTime || len(packed) > mostBytes {
		return err
	}
	return c.task.Meter.CompareCalls(c.task.Context, c.name, packed, digestOf(results.Slice(0, s.Rows)))
}

// Name implements step.Repeater.
func (s scalar) Name() string { return s.name }

// Repeat implements step.Repeater.
func (s scalar) Repeat(calls []byte) ([]byte, error) {
	given, err := codec.Unpack[sample](calls, nil)
	if err != nil {
		return nil, err
	}
	call := &expr.Expr{Op: s.name}
	var args []table.Vector
	for i, column := range given.Types {
		call.Args = append(call.Args, expr.Column(expr.ID(i), "", column.Type))
		args = append(args, table.VectorOfValues(column.Type, given.Columns[i]...))
	}
	if args == nil {
		args = []table.Vector{table.NullVector(table.Of(table.Bool), given.Rows)}
	}
	results, err := s.newCaller(call).callAll(args)
	if err != nil {
		return nil, err
	}
	return digestOf(results), nil
}

func digestOf(results table.Vector) []byte {
	keys := new(table.Keys).Of([]table.Vector{results}, results.Len())
	sum := sha256.Sum256([]byte(strings.Join(keys, "")))
	return sum[:]
}
