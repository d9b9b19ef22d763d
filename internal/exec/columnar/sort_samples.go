package columnar

import (
	"math"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

const samplesPerRange = 16

// A sample has the keys of every so many rows, without knowing how many there will be. Whenever it has twice as many
// as are wanted, or too many bytes, it drops every second one and doubles its stride.
type sample struct {
	wanted    int
	mostBytes int64

	keys  []string
	bytes int64
	// halvings gives the stride, and next is the row of the coming batch that is to be taken.
	halvings, next int
}

// add takes a batch of so many rows. keysOf gives the keys of those that are chosen.
func (s *sample) add(rows int, keysOf func(rows []int32) []string) {
	var chosen []int32
	for ; s.next < rows; s.next += 1 << s.halvings {
		chosen = append(chosen, int32(s.next))
	}
	s.next -= rows
	if len(chosen) == 0 {
		return
	}
	for _, key := range keysOf(chosen) {
		s.keys = append(s.keys, strings.Clone(key))
		s.bytes += int64(len(key))
	}
	for len(s.keys) >= 2*s.wanted || s.bytes > s.mostBytes && len(s.keys) > 2 {
		s.halve()
	}
}

func (s *sample) halve() {
	kept := make([]string, (len(s.keys)+1)/2)
	s.bytes = 0
	for i := range kept {
		kept[i] = s.keys[2*i]
		s.bytes += int64(len(kept[i]))
	}
	s.keys = kept
	s.halvings++
}

// A weighedKey stands for so many rows.
type weighedKey struct {
	key  string
	rows int64
}

func (s *sample) weighed() []weighedKey {
	weighed := make([]weighedKey, len(s.keys))
	for i, key := range s.keys {
		weighed[i] = weighedKey{key, 1 << s.halvings}
	}
	return weighed
}

// splittersOf returns different keys that cut the rows into at most so many ranges of about equal size.
func splittersOf(samples []weighedKey, ranges int) (splitters []string) {
	slices.SortFunc(samples, func(a, b weighedKey) int { return strings.Compare(a.key, b.key) })
	var total, below int64
	for _, s := range samples {
		total += s.rows
	}
	for _, s := range samples {
		below += s.rows
		if next := len(splitters) + 1; next < ranges && below*int64(ranges) >= total*int64(next) {
			splitters = append(splitters, s.key)
		}
	}
	return slices.Compact(splitters)
}

func (o ordering) broadcastSplitters(b *step.Builder, kept *step.Step, ranges int) *step.Side {
	// Few ranges need more samples each to come out even.
	const fewestSamples = 1024
	wanted := max(samplesPerRange*ranges, fewestSamples)/max(kept.Partitions(), 1) + 2
	samples := b.Pipe(kept, sampler{o, wanted}, codec.Of[weighedKey]())
	samples.Ordered = true // every process must find the same splitters
	return b.Broadcast(samples, splitterBuilder{ranges})
}

// A sampler emits a sample of each partition.
type sampler struct {
	ordering
	wanted int
}

func (s sampler) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	// Any text splits the order, so the start of a long key will do.
	const longestSplitter = 256
	k := step.Scratch(t, func() *keyer { return s.newKeyer(t) })
	samples := sample{wanted: s.wanted, mostBytes: math.MaxInt64}
	err := k.batches(in[0], func(b *table.Batch) error {
		samples.add(b.Rows, func(rows []int32) []string {
			keys := k.keysOf(b.Select(k.arena, rows))
			for i, key := range keys {
				keys[i] = key[:min(len(key), longestSplitter)]
			}
			return keys
		})
		return nil
	})
	if err != nil {
		return err
	}
	return emit(samples.weighed())
}

type splitterBuilder struct{ ranges int }

func (b splitterBuilder) Build(_ *step.Task, _ *step.Scope, in step.Input) (any, error) {
	var samples []weighedKey
	err := in(func(more codec.Batch) error {
		samples = append(samples, more.([]weighedKey)...)
		return nil
	})
	return splittersOf(samples, b.ranges), err
}
