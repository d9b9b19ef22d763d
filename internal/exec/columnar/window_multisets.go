package columnar

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A quantile, a mode or a distinct count of a frame cannot be combined from those of its parts. So the frame's values
// are kept in a multiset. From one row to the next, those that have left the frame are removed, and the new ones added.
// That takes a logarithm for each, but the values of one frame must fit in memory.

// A multiset holds the keys of values, each with its position on the tape.
type multiset interface {
	// change adds one, or with -1 removes it.
	change(key string, position int64, by int)
	// answer is a count, or the position of the value that is picked.
	answer() int64
	bytes() int64
}

func newMultiset(c WindowCall) multiset {
	switch {
	case c.Function == CountDistinct:
		return &frequencies{counts: map[string]frequency{}}
	case c.Pick.Rule == expr.PickCommonest:
		return &frequencies{counts: map[string]frequency{}, ranking: new(sortedList)}
	}
	ascending := c.Pick
	ascending.Descending = false // the keys are in the direction of the pick
	return &rankedValues{pick: ascending}
}

func ofMultisets(t *tape, c WindowCall, frames *framer) windowFunction {
	column := int(c.Args[0].ID)
	s := &slider{set: newMultiset(c), pieces: make([]span, len(frames.pieces))}
	for range 2 * len(frames.pieces) {
		s.cursors = append(s.cursors, &cursor[string]{reader: t.newReader(column), decode: keysFor(c)})
	}
	reserved, values := t.task.Budget.Reserve(), newPicker(t, column)
	t.scope.Defer(reserved.Release)
	s.checkMemory = func() error {
		const alwaysAllowed = 16 << 20
		fits, err := reserved.Resize(t.task.Context, s.set.bytes())
		if err == nil && !fits && s.set.bytes() > alwaysAllowed {
			const message = "the values in a frame of a %s do not fit in memory; shorten it, or raise dalang.memory"
			return fmt.Errorf(message, strings.ReplaceAll(c.Function, "_", " "))
		}
		return err
	}
	return func(a *table.Arena, rows *table.Batch, places []place) (table.Vector, error) {
		frames.frame(a, rows, places)
		answers := a.Make[int64](len(places))
		for row := range answers {
			if err := s.slideTo(frames.pieces, row); err != nil {
				return table.Vector{}, err
			}
			answers[row] = s.set.answer()
		}
		if c.Function == CountDistinct {
			return table.VectorOf(answers, nil), nil
		}
		return values.pick(a, answers), nil
	}
}

// keysFor gives keys that are not lent, and "" for NULL.
func keysFor(c WindowCall) func(*table.Arena, table.Vector) []string {
	return func(a *table.Arena, v table.Vector) []string {
		encoder := table.Keys{Directions: []table.Direction{{Descending: c.Pick.Descending}}}
		keys := encoder.Of([]table.Vector{table.StandIns(v.Plain(a), c.Args[0].Type)}, v.Len())
		for row, isNull := range v.Nulls {
			if isNull {
				keys[row] = ""
			}
		}
		return keys
	}
}

// A slider keeps a multiset to the pieces of one frame after the other.
type slider struct {
	set    multiset
	pieces []span
	// cursors has one at the start of each piece, and one at its end.
	cursors     []*cursor[string]
	checkMemory func() error
	changes     int
}

// slideTo removes first, since a row may pass from one piece to another.
func (s *slider) slideTo(pieces [][]span, row int) error {
	for i, old := range s.pieces {
		if err := s.changeOutside(i, old, pieces[i][row], -1); err != nil {
			return err
		}
	}
	for i, old := range s.pieces {
		s.pieces[i] = pieces[i][row]
		if err := s.changeOutside(i, s.pieces[i], old, 1); err != nil {
			return err
		}
	}
	return nil
}

// changeOutside takes the rows of a span that another lacks.
func (s *slider) changeOutside(piece int, rows, other span, by int) error {
	const changesPerCheck = 4096
	shared := other.within(rows)
	for end, part := range [...]span{{rows.from, shared.from}, {shared.to, rows.to}} {
		for position := part.from; position < part.to; position++ {
			if key := s.cursors[2*piece+end].at(position); key != "" {
				s.set.change(key, position, by)
			}
			s.changes++
			if s.changes%changesPerCheck != 0 {
				continue
			}
			if err := s.checkMemory(); err != nil {
				return err
			}
		}
	}
	return nil
}

// entryBytes is about what a multiset takes for one, beside its key.
const entryBytes = 80

// rankedValues is the multiset of a quantile.
type rankedValues struct {
	sorted   sortedList
	pick     expr.Pick
	keyBytes int64
}

func (r *rankedValues) change(key string, position int64, by int) {
	r.keyBytes += int64(by * len(key))
	if by > 0 {
		r.sorted.insert(entry{key: strings.Clone(key), position: position})
	} else {
		r.sorted.remove(entry{key: key, position: position})
	}
}

func (r *rankedValues) bytes() int64 { return entryBytes*int64(r.sorted.length) + r.keyBytes }

func (r *rankedValues) answer() int64 {
	if r.sorted.length == 0 {
		return nowhere
	}
	return r.sorted.at(int(r.pick.Position(int64(r.sorted.length)))).position
}

// frequencies is the multiset of a distinct count, or with a ranking that of a mode.
type frequencies struct {
	counts   map[string]frequency
	ranking  *sortedList
	keyBytes int64
}

// A frequency is an entry whose priority is its count. Its position is that of the first value which had its key.
type frequency = entry

func (f *frequencies) change(key string, position int64, by int) {
	e, isKnown := f.counts[key]
	if !isKnown {
		e = frequency{key: strings.Clone(key), position: position}
		f.keyBytes += int64(len(key))
	} else if f.ranking != nil {
		f.ranking.remove(e)
	}
	e.priority += by
	if e.priority == 0 {
		delete(f.counts, key)
		f.keyBytes -= int64(len(key))
		return
	}
	f.counts[e.key] = e
	if f.ranking != nil {
		f.ranking.insert(e)
	}
}

func (f *frequencies) bytes() int64 { return 2*entryBytes*int64(len(f.counts)) + f.keyBytes }

func (f *frequencies) answer() int64 {
	switch {
	case f.ranking == nil:
		return int64(len(f.counts))
	case len(f.counts) == 0:
		return nowhere
	}
	return f.ranking.at(0).position
}

// Entries are ordered by descending priority, and then by the rest.
type entry struct {
	priority int
	key      string
	position int64
}

func compareEntries(a, b entry) int {
	if a.priority != b.priority {
		return cmp.Compare(b.priority, a.priority)
	}
	return cmp.Or(strings.Compare(a.key, b.key), cmp.Compare(a.position, b.position))
}

// A sortedList is a B-tree of two levels: short blocks in order, none of them empty. It has no entry twice.
type sortedList struct {
	blocks [][]entry
	length int
	// finger is the block that at last ended in, and before counts the entries of the earlier ones.
	// The next call mostly asks for a neighbour, so it starts there.
	finger, before int
}

// find returns the place where an entry is or belongs. There is a block.
func (l *sortedList) find(e entry) (block, offset int) {
	block = sort.Search(len(l.blocks)-1, func(i int) bool { return compareEntries(l.blocks[i+1][0], e) > 0 })
	offset, _ = slices.BinarySearchFunc(l.blocks[block], e, compareEntries)
	return block, offset
}

func (l *sortedList) insert(e entry) {
	const longest = 128
	if l.length == 0 {
		l.blocks, l.finger, l.before = append(l.blocks[:0], nil), 0, 0
	}
	block, offset := l.find(e)
	l.blocks[block] = slices.Insert(l.blocks[block], offset, e)
	l.count(block, 1)
	if full := l.blocks[block]; len(full) == longest {
		l.blocks[block] = slices.Clone(full[:longest/2])
		l.blocks = slices.Insert(l.blocks, block+1, slices.Clone(full[longest/2:]))
		l.finger += int(table.IntOf(block < l.finger))
	}
}

func (l *sortedList) remove(e entry) {
	block, offset := l.find(e)
	l.blocks[block] = slices.Delete(l.blocks[block], offset, offset+1)
	l.count(block, -1)
	if len(l.blocks[block]) == 0 {
		l.blocks = slices.Delete(l.blocks, block, block+1)
		l.finger -= int(table.IntOf(block < l.finger))
	}
}

func (l *sortedList) count(block, more int) {
	l.length += more
	if block < l.finger {
		l.before += more
	}
}

func (l *sortedList) at(index int) entry {
	for index < l.before {
		l.finger--
		l.before -= len(l.blocks[l.finger])
	}
	for index >= l.before+len(l.blocks[l.finger]) {
		l.before += len(l.blocks[l.finger])
		l.finger++
	}
	return l.blocks[l.finger][index-l.before]
}
