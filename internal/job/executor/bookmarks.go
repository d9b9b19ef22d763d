package executor

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A bookmark, such as the offsets of a Kafka group, says where the next job starts to read a source. It may move only
// if this job has dealt with every row. That is so if the rows reach an output with nothing on the way that stops
// early. It is also so if they are all aggregated, as for a nightly top ten, unless the job also takes only some of
// the rows: then the aggregate may just serve to choose those.
//
// The plan decides, and not the amount of data: a Limit that happens to let everything through is a look too.

// A fate is the set of things that become of an operator's rows, on their ways to the outputs.
type fate uint8

const (
	// delivered rows all reach an output.
	delivered fate = 1 << iota
	// summarized rows all go into an aggregate, which is delivered, or of which a part is written.
	summarized
	// lookedAt rows meet something that takes only some.
	lookedAt
	// written rows lead to a sink, whatever is on the way.
	written

	fateCount
)

// A bookmark waits for the commit of a job that has dealt with an operator's result. That is its source, or a cache
// which an earlier job has filled from the source.
type bookmark struct {
	of *plan.Operator
	// ofSource has the fate of the source's rows for each fate of the operator's.
	ofSource [fateCount]fate
	move     step.Move
	// moved is shared with the copies in caches.
	moved *atomic.Bool
}

// findBookmarks asks the sources for theirs, before the job does any work.
func (j *job) findBookmarks() error {
	for _, o := range j.graph.Operators {
		source, resumes := o.Op.(step.Resumable)
		if !resumes {
			continue
		}
		move, err := source.Bookmark(j.shared)
		if err != nil {
			return j.meters[o.Index].Blame(err)
		}
		if move == nil {
			continue
		}
		b := bookmark{of: o, move: move, moved: new(atomic.Bool)}
		for f := range fateCount {
			b.ofSource[f] = f
		}
		j.bookmarks = append(j.bookmarks, b)
	}
	return nil
}

// bookmarksOf returns the bookmarks that a cache keeps, once it is filled.
func (j *job) bookmarksOf(cache *plan.Operator) []bookmark {
	var own []bookmark
	j.locked(func() { own = slices.Clone(j.bookmarks) })
	if len(own) == 0 {
		return nil
	}
	kept := slices.Clone(own)
	for f := range fateCount {
		fates := j.fates(map[*plan.Operator]fate{cache: f})
		for i, b := range own {
			kept[i].of = nil // which would keep the plan alive
			kept[i].ofSource[f] = b.ofSource[fates[b.of.Index]]
		}
	}
	return slices.DeleteFunc(kept, func(b bookmark) bool { return b.ofSource[delivered|written] == 0 })
}

// scheduleBookmarks has those that may move do so after the commit. All the outputs have been computed.
func (j *job) scheduleBookmarks() {
	if len(j.bookmarks) == 0 || j.preliminary {
		return
	}
	ends := map[*plan.Operator]fate{}
	for _, o := range j.graph.Outputs {
		switch {
		case o.Rejects:
		case o.Profile.Writes:
			ends[o] = delivered | written
		default:
			ends[o] = delivered
		}
	}
	fates := j.fates(ends)
	fateOf := func(b bookmark) fate { return b.ofSource[fates[b.of.Index]] }
	// A query may read one topic twice, so a look at any source counts.
	isOnlyLookedAt := func(b bookmark) bool { return fateOf(b)&(lookedAt|delivered) == lookedAt }
	looks := slices.ContainsFunc(j.bookmarks, isOnlyLookedAt)
	for _, b := range j.bookmarks {
		if f := fateOf(b); f&delivered != 0 || f&summarized != 0 && !looks {
			j.shared.At(step.AfterCommit, b.moveOnce(j.shared))
		} else {
			j.meters[b.of.Index].Note("only looked at, so the next job starts at the same place")
		}
	}
}

// moveOnce returns a hook that does nothing if another job, which has read the same cache, has moved the bookmark.
func (b bookmark) moveOnce(job *step.Job) step.Hook {
	return func(context.Context) error {
		if b.moved.CompareAndSwap(false, true) {
			b.move(job)
		}
		return nil
	}
}

// fates works back from the fates of some operators to that of each.
func (j *job) fates(ends map[*plan.Operator]fate) []fate {
	fates := make([]fate, len(j.graph.Operators))
	for i, o := range slices.Backward(j.graph.Operators) {
		fates[i] = ends[o]
		for _, c := range o.Consumers {
			if fates[c.Index] != 0 && c.PlannedRuns() != 0 {
				fates[i] |= j.fateBefore(c, o, fates[c.Index])
			}
		}
	}
	return fates
}

// fateBefore returns the fate of the rows that an operator takes from an input, given that of its own.
func (j *job) fateBefore(o, input *plan.Operator, after fate) fate {
	writes := after & written
	switch {
	case j.takesSome(o, input), o.Profile.Draw == plan.DrawsFraction && writes == 0:
		return lookedAt | writes
	case aggregates(o) && after != lookedAt:
		return summarized | writes
	case aggregates(o):
		return 0
	}
	return after
}

// takesSome reports whether an operator wants only a few rows of an input, or has left the rest unread.
func (j *job) takesSome(o, input *plan.Operator) bool {
	switch op := o.Op.(type) {
	case kernel.Limit:
		return true
	case columnar.Limit:
		return len(op.Per) == 0 && op.Count < columnar.NoLimit
	case columnar.Join:
		// This is an EXISTS, which any one row settles.
		return !op.Kind.Pairs() && len(op.Keys[1]) == 0 && input != o.Inputs[0]
	}
	return o.Profile.Draw == plan.DrawsNumber || j.meters[o.Index].Unread.Load() > 0
}

// aggregates reports whether all of an operator's input goes into its result before the first row of that comes.
func aggregates(o *plan.Operator) bool {
	switch op := o.Op.(type) {
	case columnar.Aggregate:
		return len(op.Calls) > 0 // or else it is a DISTINCT, whose first rows need only some
	case columnar.Sort:
		return false
	}
	return o.Profile.Reduces || o.Profile.Exchanged > 0 && len(o.Inputs) == 1 && !o.Profile.Selects
}
