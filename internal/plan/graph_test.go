package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/data/codec"
)

// profiled is an op that is nothing but its profile.
type profiled Profile

func (p profiled) Profile() Profile { return Profile(p) }

func named(b *Builder, name string, p Profile, inputs ...*Node) *Node {
	n := b.NewNode(profiled(p), codec.Of[int](), NoSite, inputs...)
	n.Hints.Name = name
	return n
}

func repeat(name string, turns int, first *Node, body func(state *Node) *Node) *Node {
	state, section := BeginLoop(first, first.Type, NoSite)
	next := body(state)
	section.End()
	loop := NewNode(Loop{Turns: turns}, first.Type, NoSite, state, next)
	loop.Hints.Name = name
	return loop
}

func keepOp(*Node) Op { return nil }

// resolved returns a graph, and its operators by their names.
func resolved(t *testing.T, outputs ...*Node) (*Graph, map[string]*Operator) {
	t.Helper()
	g, err := Resolve(outputs, keepOp)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*Operator{}
	for _, o := range g.Operators {
		byName[o.Hints.Name] = o
	}
	return g, byName
}

func TestCopiesOfANodeAreOneOperatorUnlessPinnedApart(t *testing.T) {
	for _, c := range []struct {
		left, right []string
		// want has the pins of each operator that stands for the node.
		want [][]string
	}{
		{nil, nil, [][]string{nil}},
		{nil, []string{"a"}, [][]string{{"a"}}},
		{[]string{"a", "b"}, []string{"b", "c"}, [][]string{{"b"}}},
		{[]string{"a"}, []string{"b"}, [][]string{{"a"}, {"b"}}},
	} {
		left := named(new(Builder), "source", Profile{})
		right := new(*left)
		left.Hints.Platforms, right.Hints.Platforms = c.left, c.right
		g, _ := resolved(t, left, right)
		var got [][]string
		for _, o := range g.Operators {
			got = append(got, o.Hints.Platforms)
		}
		if !slices.EqualFunc(got, c.want, slices.Equal) {
			t.Errorf("pins %v and %v give operators with %v, want %v", c.left, c.right, got, c.want)
		}
	}
}

func TestAReplacedNodeCutsOffItsInputs(t *testing.T) {
	b := new(Builder)
	cache := named(b, "cache", Profile{}, named(b, "source", Profile{}))
	g, err := Resolve([]*Node{cache}, func(*Node) Op { return Cached{} })
	if err != nil || len(g.Operators) != 1 {
		t.Fatalf("%v, %v", g.Operators, err)
	}
}

func TestOnlyWhatDependsOnAStateOrDrawsInItsBodyRunsAgain(t *testing.T) {
	b := new(Builder)
	source := named(b, "source", Profile{})
	drawnBefore := named(b, "drawn before", Profile{Draw: DrawsNumber}, source)
	outer := repeat("outer", 3, source, func(outerState *Node) *Node {
		return repeat("inner", 5, outerState, func(innerState *Node) *Node {
			return named(b, "both", Profile{}, innerState, drawnBefore,
				named(b, "invariant", Profile{}, source),
				named(b, "of outer", Profile{}, outerState),
				named(b, "drawn within", Profile{Draw: DrawsFraction}, source))
		})
	})
	_, operators := resolved(t, outer)
	for name, want := range map[string]float64{
		"outer": 1, "drawn before": 1, "invariant": 1, "inner": 3, "of outer": 3, "both": 15, "drawn within": 15,
	} {
		if got := NewView(new(Graph)).Runs(operators[name]); got != want {
			t.Errorf("%s runs %v times, want %v", name, got, want)
		}
	}
}

func TestALoopTakesNoNodeOfAnotherBuilder(t *testing.T) {
	b := new(Builder)
	loop := repeat("loop", 3, named(b, "source", Profile{}), func(state *Node) *Node {
		return named(b, "next", Profile{}, state, named(new(Builder), "foreign", Profile{Draw: DrawsNumber}))
	})
	_, operators := resolved(t, loop)
	if runs := NewView(new(Graph)).Runs(operators["foreign"]); runs != 1 {
		t.Errorf("it runs %v times", runs)
	}
}

func TestDataMustNotEscapeFromALoop(t *testing.T) {
	b := new(Builder)
	var inside *Node
	repeat("loop", 3, named(b, "source", Profile{}), func(state *Node) *Node {
		inside = named(b, "inside", Profile{}, state)
		return inside
	})
	_, err := Resolve([]*Node{inside}, keepOp)
	if err == nil || !strings.Contains(err.Error(), "inside the loop") {
		t.Errorf("the error is %v", err)
	}
}

func TestAnOverdueLoopIsTakenToBeHalfway(t *testing.T) {
	loop := &Operator{Op: Loop{Turns: 10}}
	for done, want := range map[int]float64{0: 10, 4: 6, 10: 10, 25: 25} {
		v := NewView(&Graph{Operators: []*Operator{loop}}).WithForecasts([]Forecast{{TurnsDone: done}})
		if got := v.Turns(loop); got != want {
			t.Errorf("after %d turns %v more are expected, want %v", done, got, want)
		}
	}
}

func TestDrainedGoesByPropertiesAndNotByNames(t *testing.T) {
	limit := Profile{Limits: true}
	for name, c := range map[string]struct {
		readers         []Profile
		drained, surely bool
	}{
		"a plain reader":            {[]Profile{{}}, true, true},
		"a limit":                   {[]Profile{{}, limit}, false, false},
		"only a limit's name":       {[]Profile{{Kind: "Limit"}}, true, true},
		"a sort, then a limit":      {[]Profile{{Sorts: true}, limit}, true, true},
		"an exchange, then a limit": {[]Profile{{Exchanged: 1}, limit}, true, true},
		"the program":               {[]Profile{{ProgramPulls: true}}, true, false},
	} {
		b := new(Builder)
		last := named(b, "source", Profile{})
		for _, reader := range c.readers {
			last = named(b, "", reader, last)
		}
		g, _ := resolved(t, last)
		if drained, surely := g.Drained()[0], g.SurelyDrained()[0]; drained != c.drained || surely != c.surely {
			t.Errorf("before %s: drained %v, surely %v", name, drained, surely)
		}
	}
}
