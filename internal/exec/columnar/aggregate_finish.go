package columnar

import (
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// overflowParts is how many parts a bucket is split into if it does not fit in memory.
const overflowParts = 16

// finishing is one pass over the states of a bucket, or of a part of one.
//
// When the table outgrows memory, its states are parked in parts by another hash of the key. All the states of a group
// land in one part, so each part can then be finished alone. That cannot help a group that is too large by itself, as
// the values of a median may be. Once such a group is alone in the table it stays there, and spills its own values.
// The states of all others then go straight to the parts.
type finishing struct {
	*groups
	depth    int
	overflow *step.Store
	// resident is the key of the group that stays, if hasResident is set.
	resident    string
	hasResident bool
	encoder     table.Keys
}

// finish merges the states of each group, and emits the results.
func (g *groups) finish(in step.Input, depth int, emit step.Emit) error {
	f := &finishing{groups: g, depth: depth}
	defer f.close()
	if err := g.batches(in, f.take); err != nil {
		return err
	}
	var err error
	if f.overflow == nil || f.hasResident {
		err = g.emitResults(emit)
		g.reset()
	} else {
		err = f.parkAll()
	}
	if f.overflow == nil {
		return err
	}
	f.overflow.Seal()
	for part := 0; part < overflowParts && err == nil; part++ {
		err = g.finish(f.overflow.LentInput(g.task.Context, part, true), depth+1, emit)
	}
	return err
}

func (f *finishing) close() {
	f.reset()
	if f.overflow != nil {
		f.overflow.Close()
	}
}

func (f *finishing) take(states *table.Batch) (err error) {
	states = states.Loaded(f.arena)
	if f.hasResident {
		states, err = f.parkOthers(states)
	}
	if err != nil || states.Rows == 0 {
		return err
	}
	ids := f.locate(table.Lend(states.Rows, states.Columns[:len(f.Keys)]))
	for i, a := range f.accumulators {
		if err := a.merge(f.arena, ids, states.Columns[len(f.Keys)+i].Flat(f.arena)); err != nil {
			return f.naming(i, err)
		}
	}
	return f.relieve()
}

func (f *finishing) relieve() error {
	// Keys that are still together after so many splits have the same hash, and must stay in one table.
	const deepest = 16
	// A group's values are one row when they are parked, of which storing and reading it make many copies.
	const copies = 32
	mostCollected := min(f.task.Budget.Share()/copies, table.MaxRowBytes/2)
	fits, err := f.reserve(settledFootprint)
	switch {
	case err != nil || fits && f.collected() <= mostCollected || !f.canShrink():
		return err
	case f.keys.Rows == 1 && (f.overflow == nil || f.hasResident):
		return f.keepResident(fits)
	case f.depth == deepest:
		return nil
	}
	return f.parkAll()
}

func (f *finishing) keepResident(fits bool) error {
	if !f.hasResident {
		key := f.keys.Slice(f.arena, 0, 1).Plain(f.arena)
		f.resident, f.hasResident = new(table.Keys).Of(key.Columns, 1)[0], true
	}
	for i := 0; i < len(f.quantiles) && !fits; i++ {
		if err := f.quantiles[i].spill(); err != nil {
			return err
		}
	}
	return nil
}

func (f *finishing) park(states step.Input) error {
	if f.overflow == nil {
		f.overflow = f.task.NewStore(f.stateType(), overflowParts, f.task.Meter)
	}
	return f.overflow.Fill(f.task.Context, states)
}

func (f *finishing) parkAll() error {
	return f.park(func(emit step.Emit) error { return f.drainStates(overflowParts, f.depth, emit) })
}

// parkOthers returns the states of the resident group.
func (f *finishing) parkOthers(states *table.Batch) (*table.Batch, error) {
	a, width := f.arena, len(f.Keys)
	isOwn := a.Make[bool](states.Rows)
	for row, key := range f.encoder.Of(table.Lend(states.Rows, states.Columns[:width]).Plain(a).Columns, states.Rows) {
		isOwn[row] = key == f.resident
	}
	pick := func(own bool) *table.Batch {
		return states.Select(a, table.Keep(a, table.Every(states.Rows), isOwn, own)).Loaded(a)
	}
	others := pick(false)
	if others.Rows == 0 {
		return states, nil
	}
	routes := f.hasher.route(a, others.Rows, others.Columns[:width], overflowParts, f.depth)
	return pick(true), f.park(func(emit step.Emit) error { return emit(codec.Routed{Rows: others, Buckets: routes}) })
}
