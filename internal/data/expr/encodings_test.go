package expr

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/testing/testvectors"
)

// These tests compare lent batches in every encoding with a plain evaluation of one row at a time, which has no
// shortcuts, no dictionaries and no selections.

var drawnSchema = table.Schema{
	{Name: "n", Type: integer},
	{Name: "m", Type: integer},
	{Name: "price", Type: table.NumericOf(30, 2)},
	{Name: "rate", Type: table.NumericOf(6, 4)},
	{Name: "x", Type: float},
	{Name: "s", Type: text},
}

const textColumn = 5

func drawValue(t *rapid.T, column int) any {
	decimal := func(digits int64) any { return table.NewDecimal(table.WideOf(digits), drawnSchema[column].Type.Scale) }
	ints := []any{int64(0), int64(1), nil, int64(-3), int64(7), int64(1 << 32), int64(math.MaxInt64), int64(math.MinInt64)}
	return rapid.SampledFrom([][]any{
		ints,
		ints[:5],
		{decimal(0), decimal(150), nil, decimal(-7), decimal(1<<53 + 1), decimal(math.MaxInt64),
			table.NewDecimal(table.Wide{Hi: 1}, 2)},
		{decimal(0), decimal(500), nil, decimal(-999_999)},
		{0.0, 1.5, nil, -2.0, 1e-200, 1e200, math.Inf(1), math.NaN()},
		{"", "a", nil, "a%", "Bc"},
	}[column]).Draw(t, drawnSchema[column].Name)
}

func drawLeaf(t *rapid.T, column int) *Expr {
	c := drawnSchema[column]
	if rapid.IntRange(0, 2).Draw(t, "is a constant") == 0 {
		return Typed(drawValue(t, column), c.Type)
	}
	return Column(ID(column), c.Name, c.Type)
}

func drawNumber(t *rapid.T, depth int) *Expr {
	leaf := drawLeaf(t, rapid.IntRange(0, textColumn-1).Draw(t, "column"))
	if depth == 0 {
		return leaf
	}
	var e *Expr
	var err error
	switch op := rapid.SampledFrom([]string{"", "+", "-", "*", "/", OpCast, OpCase, OpCoalesce}).Draw(t, "op"); op {
	case "":
		return leaf
	case OpCast:
		types := []table.Type{float, table.NumericOf(5, 4), table.NumericOf(38, 12), integer}
		e, err = Cast(drawNumber(t, depth-1), rapid.SampledFrom(types).Draw(t, "type"))
	case OpCase:
		e, err = Case([]*Expr{drawCondition(t, depth-1)}, []*Expr{drawNumber(t, depth-1), leaf})
	case OpCoalesce:
		e, err = Coalesce(leaf, drawNumber(t, depth-1))
	default:
		e, err = Call(op, drawNumber(t, depth-1), leaf)
	}
	if err != nil {
		return leaf
	}
	return e
}

func drawCondition(t *rapid.T, depth int) *Expr {
	column := rapid.IntRange(0, textColumn).Draw(t, "column")
	ops := []string{"=", "<>", "<", "<=", ">", ">=", OpSame, OpIn, OpIsNull, "like", OpAnd, OpAnd, OpOr, OpNot}
	switch op := rapid.SampledFrom(ops).Draw(t, "op"); {
	case op == OpIn:
		return Must(In(drawLeaf(t, column), drawLeaf(t, column), drawLeaf(t, column), drawLeaf(t, column)))
	case op == "like":
		return Must(Call(op, drawLeaf(t, textColumn), drawLeaf(t, textColumn)))
	case isComparison(op) && depth > 0:
		return Must(Compare(op, drawNumber(t, depth-1), drawNumber(t, 0)))
	case isComparison(op):
		return Must(Compare(op, drawLeaf(t, column), drawLeaf(t, column)))
	case op == OpIsNull || depth == 0:
		return IsNull(drawLeaf(t, column))
	case op == OpNot:
		return Not(drawCondition(t, depth-1))
	default:
		return join(op, []*Expr{drawCondition(t, depth-1), drawCondition(t, 0), drawCondition(t, 0)})
	}
}

func drawBatch(t *rapid.T) *table.Batch {
	b := table.NewBatch(drawnSchema, rapid.IntRange(1, 12).Draw(t, "rows"))
	for column, c := range drawnSchema {
		set := table.Setter(&b.Columns[column], c.Type)
		for row := range b.Rows {
			set(row, drawValue(t, column))
		}
	}
	return b
}

// valueAt is the plain evaluation.
func valueAt(e *Expr, b *table.Batch, row int) (any, error) {
	switch e.Op {
	case OpColumn:
		return table.Getter(b.Columns[e.ID], e.Type)(row), nil
	case OpConstant:
		return e.Value, nil
	case OpAnd, OpOr, OpCoalesce:
		var result any
		if e.Op != OpCoalesce {
			result = e.Op == OpAnd
		}
		for _, arg := range e.Args {
			value, err := valueAt(arg, b, row)
			if err != nil || value != nil && (e.Op == OpCoalesce || value == (e.Op == OpOr)) {
				return value, err
			}
			if value == nil {
				result = nil
			}
		}
		return result, nil
	case OpCase:
		chosen := e.Args[2]
		holds, err := valueAt(e.Args[0], b, row)
		if err != nil {
			return nil, err
		}
		if holds == true {
			chosen = e.Args[1]
		}
		return valueAt(chosen, b, row)
	}
	var args []table.Vector
	for _, arg := range e.Args {
		value, err := valueAt(arg, b, row)
		if err != nil {
			return nil, err
		}
		args = append(args, table.VectorOfValues(arg.Type, value))
	}
	if e.Op == OpIn {
		args = args[:1]
	}
	v, err := kernelOf(e)(nil, args)
	if err != nil {
		return nil, err
	}
	return table.Getter(v, e.Type)(0), nil
}

func shown(value any, t table.Type) string { return table.Format(table.VectorOfValues(t, value), t, 0) }

// eachLent calls f with each lent batch, and the number of its first row.
func eachLent(t *rapid.T, a *table.Arena, rows *table.Batch, f func(first int, b *table.Batch)) {
	first, size := 0, rapid.SampledFrom([]int{1, 3, 100}).Draw(t, "batch size")
	_ = testvectors.Draw(t).Lend(rows, size, func(batch any) error {
		a.Reset()
		b := batch.(*table.Batch)
		f(first, b.Borrow())
		first += b.Rows
		return nil
	})
}

func TestEncodingsChangeNoValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, exprs, a := drawBatch(t), []*Expr{drawNumber(t, 3), drawCondition(t, 2)}, new(table.Arena)
		for _, e := range exprs {
			evaluate := CompileAll(a, []*Expr{e}, 0)
			eachLent(t, a, rows, func(first int, b *table.Batch) {
				var want []string
				fails := false
				for row := range b.Rows {
					value, err := valueAt(e, rows, first+row)
					want, fails = append(want, shown(value, e.Type)), fails || err != nil
				}
				vectors, err := evaluate(b)
				if fails != (err != nil) {
					t.Fatalf("%v: the error is %v, where a row alone fails: %v", e, err, fails)
				}
				if !fails {
					wantTexts(t, e, vectors[0].Plain(a), want)
				}
			})
		}
	})
}

func wantTexts(t *rapid.T, e *Expr, v table.Vector, want []string) {
	for row := range want {
		if got := table.Format(v, e.Type, row); got != want[row] {
			t.Fatalf("%v: row %d is %s, want %s", e, row, got, want[row])
		}
		if held := reflect.ValueOf(v.Values).Index(row); v.IsNull(row) && !held.IsZero() {
			t.Fatalf("%v: the NULL of row %d holds %v", e, row, held)
		}
	}
}

func TestEncodingsChangeNoSelection(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, condition, a := drawBatch(t), drawCondition(t, 1), new(table.Arena)
		passing := CompileCondition(a, condition, 0)
		eachLent(t, a, rows, func(first int, b *table.Batch) {
			var want []int32
			for row := range b.Rows {
				value, err := valueAt(condition, rows, first+row)
				if err != nil {
					return // a selector may stop before that, at a NULL
				}
				if value == true {
					want = append(want, int32(row))
				}
			}
			got, err := passing(b)
			if err != nil || !slices.Equal(got, want) {
				t.Fatal(fmt.Sprintf("%v selects %v, want %v;", condition, got, want), err)
			}
		})
	})
}
