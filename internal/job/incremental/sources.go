package incremental

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
)

// A source is one that the job follows.
type source struct {
	// name is what its place is stored under.
	name string
	// given and address are as its op says them.
	given, address string
	op             format.Followable
	feed           format.Feed
}

func (s *source) close() {
	if s.feed != nil {
		s.feed.Close()
		s.feed = nil
	}
}

// sourceOf returns nil for an op that has no new rows.
func (r *runner) sourceOf(op format.Followable) (*source, error) {
	given, address := op.Followed()
	if given == "" {
		return nil, nil
	}
	for _, s := range r.sources {
		if s.given == given && s.address == address {
			return s, nil
		}
	}
	s := &source{given: given, address: address, op: op}
	s.name = r.nameFor(s)
	if r.isTaken(s.name) {
		const text = "the query has two sources named %s, and the job has followed one of them; put the new one last"
		return nil, fmt.Errorf(text, given)
	}
	r.sources = append(r.sources, s)
	return s, nil
}

// nameFor finds the place of a source. A name has no host or parent folder, so that the job can move. So where several
// have one name, their addresses must be as before, and any other is a new source.
func (r *runner) nameFor(s *source) string {
	var namesakes []string
	for _, name := range slices.Sorted(maps.Keys(r.at.Sources)) {
		if name == s.given || strings.HasPrefix(name, s.given+" (") {
			namesakes = append(namesakes, name)
		}
	}
	for _, name := range namesakes {
		if r.at.Sources[name].Address == s.checksum() {
			return name
		}
	}
	if len(namesakes) == 1 && !r.isTaken(namesakes[0]) {
		return namesakes[0]
	}
	name := s.given
	for n := 2; r.isTaken(name) || slices.Contains(namesakes, name); n++ {
		name = fmt.Sprintf("%s (%d)", s.given, n)
	}
	return name
}

func (r *runner) isTaken(name string) bool {
	return slices.ContainsFunc(r.sources, func(s *source) bool { return s.name == name })
}

// checksum is of its address. It is too short to give away a secret there.
func (s *source) checksum() uint16 { return uint16(crc32.ChecksumIEEE([]byte(s.address))) }

// usualBatchRows bounds what a follower's failure costs, and lets it show progress while it catches up.
const usualBatchRows = 2_000_000

// ask returns what a source has after the job's position.
func (r *runner) ask(ctx context.Context, job *step.Job, s *source) (_ format.News, err error) {
	stored := r.at.Sources[s.name]
	after := format.Place{Mark: stored.Mark}
	after.Seen, err = r.content(ctx, stored.Seen)
	if err != nil {
		return format.News{}, err
	}
	if s.feed == nil {
		feed, err := s.op.OpenFeed(ctx, job)
		if err != nil {
			return format.News{}, err
		}
		s.feed = feed
	}
	var mostRows int64
	if r.Follows {
		mostRows = cmp.Or(r.BatchRows, usualBatchRows)
	}
	return s.feed.Next(ctx, job, after, mostRows)
}

// checkSources refuses a query that has lost one source and gained another. That may be the same one under another
// name, all of whose rows would come again.
func (b *batch) checkSources() error {
	var lost, gained []string
	for _, name := range slices.Sorted(maps.Keys(b.at.Sources)) {
		if b.inputs[name] == nil {
			lost = append(lost, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.inputs)) {
		if _, isKnown := b.at.Sources[name]; !isKnown {
			gained = append(gained, name)
		}
	}
	if lost == nil || gained == nil {
		return nil
	}
	const text = "the job %s has followed %s, but the query has %s instead; spell the source as before, " +
		"or to read it from its start, reset the job or give it another name"
	return fmt.Errorf(text, b.Name, strings.Join(lost, " and "), strings.Join(gained, " and "))
}

// checkOutputs refuses a job that would find its own output to be new, and so copy it without end.
func (b *batch) checkOutputs() error {
	const text = "the job follows %s, so it would read again what it writes to %s"
	outputs := []string{b.TargetName}
	for _, p := range b.planner.Parcels {
		outputs = append(outputs, p.To)
	}
	for s, news := range b.news {
		if b.isTarget(s) && !b.Upserts {
			return fmt.Errorf(text, s.name, b.TargetName)
		}
		for _, output := range outputs {
			isPath := strings.Contains(output, "/")
			if isPath && news.WouldList(output) {
				return fmt.Errorf(text, s.name, output)
			}
		}
	}
	return nil
}

// isTarget goes by the name alone if the target has no address.
func (r *runner) isTarget(s *source) bool {
	return s.given == r.TargetName && cmp.Or(r.TargetAddress, s.address) == s.address
}
