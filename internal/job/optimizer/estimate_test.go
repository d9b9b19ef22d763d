package optimizer

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dalang/dalang/internal/plan"
)

func TestEachSourceOfAnEstimateOverrulesThoseBefore(t *testing.T) {
	g, _ := optimized(t, node(sizedOp{rows: 1}))
	o := g.Operators[0]
	var e estimator
	want := func(source string, rows float64) {
		t.Helper()
		forecasts, _, err := e.estimateAll(g.Operators)
		if err != nil || forecasts[0].Estimate.Rows() != rows {
			t.Errorf("with %s: %+v, %v", source, forecasts, err)
		}
	}
	want("its own rule", 1)
	e.recall = func(*plan.Operator, plan.Estimate, []plan.Estimate) (plan.Forecast, string) {
		return plan.Forecast{Estimate: plan.Exactly(20)}, ""
	}
	want("earlier runs", 20)
	o.Hints.Rows = plan.Scaled(3, 3, 1)
	want("a hint", 60)
	e.measured = []Measured{{Rows: plan.Fixed(plan.Exactly(400))}}
	want("a measurement", 400)
}

func TestAFailedRevisionChangesNothing(t *testing.T) {
	g, result := optimized(t, node(sizedOp{1e9, time.Microsecond}))
	o, v := g.Operators[0], result.View
	options := Options{Engines: engines, Progress: Progress{First: result.First}}
	for want, hints := range map[string]plan.Hints{
		"in its Cardinality hint":   {Rows: func([]plan.Estimate) plan.Estimate { panic("oops") }},
		"this session does not use": {Platforms: []string{"absent"}},
	} {
		o.Hints = hints
		_, _, err := Revise(t.Context(), v, options)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
		if v.Platform(o) != "large" || v.Estimate(o) != result.First[0] {
			t.Errorf("after %q it is on %q, with %+v", want, v.Platform(o), v.Estimate(o))
		}
	}
}

// BenchmarkOptimize plans ladders, in which each operator reads the two before it, for three engines.
func BenchmarkOptimize(b *testing.B) {
	for _, operators := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(operators, " operators"), func(b *testing.B) {
			op := sizedOp{1e7, 100 * time.Nanosecond}
			previous, last := node(op), node(op)
			for range operators - 2 {
				previous, last = last, node(op, previous, last)
			}
			b.ReportAllocs()
			for b.Loop() {
				optimized(b, last)
			}
		})
	}
}
