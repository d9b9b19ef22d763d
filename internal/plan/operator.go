package plan

import (
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
)

// An Operator is a node within one job. It says what the node is, and no longer changes once the relational calls
// have been expanded. What later phases find out about it is in a View.
type Operator struct {
	Index     int // in Graph.Operators
	Identity  *Identity
	Op        Op
	Profile   Profile
	Type      codec.Type
	Columns   table.Schema // of batches of columns, or of Records that came from them
	Site      Site
	Hints     Hints
	Inputs    []*Operator
	Consumers []*Operator // in the graph's order, once for each input that it feeds
	// Loop is the innermost loop whose turns change this operator's result, or nil.
	Loop *Operator
	// Rejects says that the operator writes the bad rows of a source.
	Rejects bool
	// Notes and Warnings are for the report.
	Notes, Warnings []string
}

// FeedsCache reports whether a Cache is made of the operator's result, however indirectly.
func (o *Operator) FeedsCache() bool {
	seen := map[*Operator]bool{}
	var visit func(*Operator) bool
	visit = func(o *Operator) bool {
		if seen[o] {
			return false
		}
		seen[o] = true
		_, caches := o.Op.(Cache)
		return caches || slices.ContainsFunc(o.Consumers, visit)
	}
	return visit(o)
}

// SetOp replaces what the operator does.
func (o *Operator) SetOp(op Op) { o.Op, o.Profile = op, op.Profile() }

func (o *Operator) String() string { return Label(o.Profile.Kind, o.Hints.Name, o.Site) }

// PlannedRuns is how often the whole job is expected to run the operator.
func (o *Operator) PlannedRuns() float64 {
	if o.Loop == nil {
		return 1
	}
	return float64(o.Loop.Op.(Loop).Turns) * o.Loop.PlannedRuns()
}

// Repeats reports whether o reads one result of its input i in many turns.
func (o *Operator) Repeats(i int) bool {
	reader := o.Loop
	switch o.Op.(type) {
	case LoopState:
		reader = o.Loop.Loop
	case Loop:
		reader = o
	}
	return o.Inputs[i].Loop != reader
}
