package columnar

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// A reduction is the accumulator of an aggregate of the user's.
type reduction struct {
	states expr.States
	task   *step.Task
}

func (r reduction) resize(groups int) { r.states.Resize(groups) }
func (r reduction) bytes() int        { return r.states.Bytes() }

func (r reduction) add(a *table.Arena, ids []int32, args []table.Vector) error {
	return r.states.Add(ids, args[0].Plain(a))
}

func (r reduction) merge(_ *table.Arena, ids []int32, state table.Vector) error {
	return r.states.Merge(ids, state.As[string]())
}

func (r reduction) state(_ *table.Arena, from, to int) table.Vector {
	return table.VectorOf(r.encoded(from, to), nil)
}

func (r reduction) result(_ *table.Arena, from, to int) (table.Vector, error) {
	return r.states.Results(from, to)
}

func (r reduction) encoded(from, to int) []string {
	encoded, err := r.states.Encode(from, to)
	r.check(err)
	return encoded
}

func (r reduction) check(err error) {
	if err != nil {
		r.task.Abort(err)
	}
}

func (r reduction) restart(groups int) {
	r.resize(0)
	r.resize(groups)
}

// inFrames keeps the states of its trees encoded, since the user's merge may change one.
func (r reduction) inFrames(t *tape, column int, frames *framer) windowFunction {
	leaves := func(a *table.Arena, v table.Vector, _ int64, states []string) {
		r.restart(len(states))
		r.check(r.add(a, table.Every(len(states)), []table.Vector{v}))
		copy(states, r.encoded(0, len(states)))
	}
	combine := func(earlier, later string) string {
		if earlier == "" || later == "" {
			return earlier + later
		}
		r.restart(1)
		r.check(r.states.Merge([]int32{0, 0}, []string{earlier, later}))
		return r.encoded(0, 1)[0]
	}
	results := func(_ *table.Arena, states []string) (table.Vector, error) {
		r.restart(len(states))
		r.check(r.states.Merge(table.Every(len(states)), states))
		return r.states.Results(0, len(states))
	}
	return folded(t, column, frames, monoid[string]{leaves: leaves, combine: combine}, results)
}
