package plan

import (
	"fmt"
	"slices"
)

// findLoops sets each operator's Loop.
//
// An operator must run again in each turn of a loop if its result depends on that loop's state. This is like finding
// the free variables of an expression: a LoopState is a variable, its Loop binds it, and every other operator has the
// free states of its inputs. An operator belongs to the innermost loop whose state is free in it. One with none is
// loop-invariant, and runs once, even if it was built in a body.
func (g *Graph) findLoops() error {
	loopOf := map[*Operator]*Operator{} // by its state
	free := make([][]*Operator, len(g.Operators))
	for _, loop := range g.Operators {
		if _, isLoop := loop.Op.(Loop); !isLoop {
			continue
		}
		state := loop.Inputs[LoopStateInput]
		loopOf[state] = loop
		// Inner loops come first in the graph, so their pins win.
		for _, o := range bodyOf(loop) {
			if o.Hints.Platforms == nil {
				o.Hints.Platforms = loop.Hints.Platforms
			}
			if o.Profile.Draw != 0 {
				free[o.Index] = append(free[o.Index], state)
			}
		}
	}
	for i, o := range g.Operators {
		for _, input := range o.Inputs {
			free[i] = union(free[i], free[input.Index])
		}
		switch o.Op.(type) {
		case LoopState:
			free[i] = append(free[i], o)
		case Loop:
			isBound := func(state *Operator) bool { return state == o.Inputs[LoopStateInput] }
			free[i] = slices.DeleteFunc(free[i], isBound)
		}
		o.Loop = loopOf[innermost(free[i])]
	}
	for _, o := range g.Outputs {
		if states := free[o.Index]; len(states) > 0 {
			return fmt.Errorf("%v uses data from inside the loop at %v; use what the loop returns", o, states[0].Site)
		}
	}
	return nil
}

// bodyOf returns the operators that were built in a loop's body, and that it reads.
func bodyOf(loop *Operator) (body []*Operator) {
	section := loop.Inputs[LoopStateInput].Op.(LoopState).Body
	seen := map[*Operator]bool{}
	var visit func(*Operator)
	visit = func(reader *Operator) {
		for _, o := range reader.Inputs {
			if !seen[o] && section.Has(o.Identity) {
				seen[o] = true
				body = append(body, o)
				visit(o)
			}
		}
	}
	visit(loop)
	return body
}

// innermost returns, of the states of nested loops, the one that is in the bodies of all the others, or nil.
func innermost(states []*Operator) (inner *Operator) {
	for _, state := range states {
		if inner == nil || encloses(inner, state) {
			inner = state
		}
	}
	return inner
}

func encloses(outer, inner *Operator) bool {
	a, b := outer.Op.(LoopState), inner.Op.(LoopState)
	return a.Depth < b.Depth || a.Body.Has(inner.Identity)
}

// union appends to a those of b that it lacks.
func union(a, b []*Operator) []*Operator {
	for _, o := range b {
		if !slices.Contains(a, o) {
			a = append(a, o)
		}
	}
	return a
}
