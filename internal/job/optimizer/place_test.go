package optimizer

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

type pricedEngine struct {
	platform.Engine
	model platform.CostModel
}

func (pricedEngine) Offer(*plan.View, *plan.Operator) ([]string, error) { return nil, nil }
func (e pricedEngine) Costs() platform.CostModel                        { return e.model }

var engines = []platform.Named{
	{Name: "small", Engine: pricedEngine{model: platform.CostModel{RowFactor: 1, Speed: 1}}},
	{Name: "medium", Engine: pricedEngine{model: platform.CostModel{
		RowFactor: 1, Speed: 5, Startup: time.Second, TransferPerMB: time.Millisecond,
	}}},
	{Name: "large", Engine: pricedEngine{model: platform.CostModel{
		RowFactor: 1, Speed: 90, Startup: 6 * time.Second, PerStage: time.Second / 9, TransferPerMB: time.Second / 50,
	}}},
}

type sizedOp struct {
	rows float64
	work time.Duration
}

func (o sizedOp) Profile() plan.Profile {
	return plan.Profile{Kind: "Op", Rows: plan.Fixed(plan.Exactly(o.rows)), Work: o.work}
}

func node(op plan.Op, inputs ...*plan.Node) *plan.Node {
	return plan.NewNode(op, codec.Of[int](), plan.NoSite, inputs...)
}

func optimized(t rapid.TB, outputs ...*plan.Node) (*plan.Graph, Result) {
	g, err := plan.Resolve(outputs, func(*plan.Node) plan.Op { return nil })
	if err != nil {
		t.Fatal(err)
	}
	job := step.NewJob(storage.DefaultSettings())
	defer job.Close()
	result, err := Optimize(context.Background(), job, g, Options{Engines: engines})
	if err != nil {
		t.Fatal(err)
	}
	return g, result
}

// costOf prices an assignment from the rules in the package comment.
func costOf(v *plan.View, on []int) (cost float64) {
	var started [3]bool
	var moved [10][3]bool
	for _, o := range v.Operators() {
		engine := on[o.Index]
		model := engines[engine].Costs()
		pinnedElsewhere := o.Hints.Platforms != nil && o.Hints.Platforms[0] != engines[engine].Name
		if pinnedElsewhere || o.Profile.Follows && on[o.Inputs[0].Index] != engine {
			return math.Inf(1)
		}
		cost += v.Runs(o) * model.Operator(v, o)
		if !started[engine] {
			cost, started[engine] = cost+model.Startup.Seconds(), true
		}
		if loop, isLoop := o.Op.(plan.Loop); isLoop {
			cost += v.Runs(o) * float64(loop.Turns) * model.PerStage.Seconds()
		}
		for _, input := range o.Inputs {
			if on[input.Index] != engine && !moved[input.Index][engine] {
				moved[input.Index][engine] = true
				cost += v.Runs(input) * (model.Move(v, input) + engines[on[input.Index]].Costs().Move(v, input))
			}
		}
	}
	return cost
}

// tryAll lowers, for each operator and engine, the cheapest job that puts the one on the other.
func tryAll(v *plan.View, on []int, cheapest [][]float64) {
	if len(on) < len(v.Operators()) {
		for engine := range engines {
			tryAll(v, append(on, engine), cheapest)
		}
		return
	}
	cost := costOf(v, on)
	for i, engine := range on {
		cheapest[i][engine] = min(cheapest[i][engine], cost)
	}
}

// randomOutputs has up to ten operators, with diamonds and perhaps a loop.
func randomOutputs(t *rapid.T) (nodes []*plan.Node) {
	add := func(inputs ...*plan.Node) *plan.Node {
		if len(nodes) > 0 {
			inputs = append(inputs, rapid.SliceOfN(rapid.SampledFrom(nodes), 0, 2).Draw(t, "inputs")...)
			if rapid.IntRange(0, 3).Draw(t, "wide") == 0 {
				more := rapid.SliceOfN(rapid.SampledFrom(nodes), manyInputs, manyInputs).Draw(t, "more")
				inputs = append(inputs, more...)
			}
		}
		rows := math.Pow10(rapid.IntRange(3, 9).Draw(t, "rows"))
		work := time.Duration(rapid.IntRange(1, 500).Draw(t, "work"))
		n := node(sizedOp{rows, work}, inputs...)
		if pin := rapid.IntRange(-9, 2).Draw(t, "pin"); pin >= 0 {
			n.Hints.Platforms = []string{engines[pin].Name}
		}
		return n
	}
	for range rapid.IntRange(1, 4).Draw(t, "before") {
		nodes = append(nodes, add())
	}
	if turns := rapid.IntRange(0, 30).Draw(t, "turns"); turns > 0 {
		state, _ := plan.BeginLoop(nodes[len(nodes)-1], codec.Of[int](), plan.NoSite)
		nodes = append(nodes, node(plan.Loop{Turns: turns}, state, add(state, add(state))))
	}
	for range rapid.IntRange(0, 2).Draw(t, "after") {
		nodes = append(nodes, add())
	}
	return nodes
}

func TestPlacementMatchesExhaustiveSearch(t *testing.T) {
	numbers := map[string]int{"small": 0, "medium": 1, "large": 2}
	rapid.Check(t, func(t *rapid.T) {
		g, choice := optimized(t, randomOutputs(t)...)
		v := choice.View
		var chosen []int
		var cheapest [][]float64
		for _, o := range g.Operators {
			chosen = append(chosen, numbers[v.Platform(o)])
			cheapest = append(cheapest, slices.Repeat([]float64{math.Inf(1)}, len(engines)))
		}
		tryAll(v, nil, cheapest)
		if best := slices.Min(cheapest[0]); math.Abs(costOf(v, chosen)-best)+math.Abs(choice.Cost-best) > 1e-9*best {
			t.Fatalf("placed at %v, really %v; the cheapest is %v", choice.Cost, costOf(v, chosen), best)
		}
		for _, o := range g.Operators {
			for _, other := range v.Placement(o).Elsewhere {
				want := cheapest[o.Index][numbers[other.Platform]]
				if math.IsInf(want, 1) != (other.Refusal != "") || math.Abs(other.Cost-want) > 1e-9*want {
					t.Fatalf("operator %d has %+v, want %v", o.Index, other, want)
				}
			}
		}
	})
}

func TestEachBranchOfAWideUnionGetsItsOwnEngine(t *testing.T) {
	var branches []*plan.Node
	for i := range 1000 {
		branch := node(sizedOp{1000, time.Nanosecond})
		if i%100 == 0 {
			branch = node(sizedOp{1000, time.Second})
		}
		branches = append(branches, branch)
	}
	union := node(sizedOp{rows: 1}, branches...)
	union.Hints.Platforms = []string{"small"}
	g, result := optimized(t, union)
	for i, o := range g.Operators[len(g.Operators)-1].Inputs {
		if want := map[bool]string{true: "large", false: "small"}[i%100 == 0]; result.View.Platform(o) != want {
			t.Fatalf("branch %d runs on %s", i, result.View.Platform(o))
		}
	}
}

func TestTurnsOfALoopCount(t *testing.T) {
	for turns, want := range map[int]string{1: "small", 100: "medium"} {
		state, _ := plan.BeginLoop(node(sizedOp{rows: 1000}), codec.Of[int](), plan.NoSite)
		body := node(sizedOp{1000, 100 * time.Microsecond}, state)
		g, result := optimized(t, node(plan.Loop{Turns: turns}, state, body))
		if got := result.View.Platform(g.Operators[2]); got != want {
			t.Errorf("the body of %d turns runs on %s", turns, got)
		}
	}
}

func TestLimitSort(t *testing.T) {
	sorted := node(kernel.Sort[int]{Order: kernel.ByFunc[int]{}}, node(sizedOp{rows: 1000}))
	limited := node(kernel.Limit{N: 3}, sorted)
	for want, outputs := range map[int][]*plan.Node{3: {limited}, 0: {limited, node(sizedOp{}, sorted)}} {
		if g, _ := optimized(t, outputs...); g.Operators[1].Op.(kernel.Sort[int]).Wanted != want {
			t.Errorf("with %d readers the sort is %+v", len(outputs), g.Operators[1].Op)
		}
	}
}
