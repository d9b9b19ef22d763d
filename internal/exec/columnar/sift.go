package columnar

import (
	"cmp"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// A passer is a kernel whose every row comes from one row of its input, and which does nothing else for that row.
// So a row that is not wanted can be dropped before it.
type passer interface {
	// origin returns the column of the input that one of the output equals, if there is one.
	origin(column int) (_ int, exists bool)
}

// columnOf returns the column whose values an expression has, as they are held.
func columnOf(e *expr.Expr) (_ int, exists bool) {
	for e.Op == expr.OpCast && e.Type.Kind == table.Int && e.Args[0].Type.Kind == table.Int && !e.CanFail() {
		e = e.Args[0]
	}
	return int(e.ID), e.IsColumn()
}

// siftedKeys lists those by which the probe side can be sifted. What later turns of a loop will read again cannot.
func (h hashJoin) siftedKeys(probed joinInput) (keys []int) {
	if h.NeedsUnmatched(h.probed()) || probed.Repeats {
		return nil
	}
	for i, key := range h.Keys[h.probed()] {
		if _, isColumn := columnOf(key); isColumn && !h.Keys[h.built][i].IsVolatile() {
			keys = append(keys, i)
		}
	}
	return keys
}

// sift returns the probe side with the sieves of a side in it.
func (h hashJoin) sift(b *step.Builder, probed joinInput, side *step.Side) *step.Step {
	s := probed.Step
	for _, key := range h.siftedKeys(probed) {
		column, _ := columnOf(h.Keys[h.probed()][key])
		s = sievePlacer{b, h, side, key}.place(s, column)
	}
	return s
}

// A sievePlacer puts the sieve of one key into a chain of steps, none of which has run yet.
type sievePlacer struct {
	*step.Builder
	join hashJoin
	side *step.Side
	key  int
}

func (p sievePlacer) place(s *step.Step, column int) *step.Step {
	passing, isPasser := s.Kernel.(passer)
	earlier, isSifter := s.Kernel.(sifter)
	switch {
	case s.Kind == step.Concat:
		return p.below(s, func(input *step.Step) *step.Step { return p.place(input, column) })
	case isSifter:
		return p.below(s, func(input *step.Step) *step.Step { return p.narrow(input, column) }).With(func(s *step.Step) {
			s.Kernel = sifter{gates: append(slices.Clip(earlier.gates), p.gate(column))}
			s.Sides = append(slices.Clip(s.Sides), p.side)
		})
	case isPasser:
		if origin, exists := passing.origin(column); exists {
			return p.below(s, func(input *step.Step) *step.Step { return p.place(input, origin) })
		}
	}
	return p.Pipe(p.narrow(s, column), sifter{gates: []gate{p.gate(column)}}, s.Type, p.side)
}

func (p sievePlacer) gate(column int) gate { return gate{column, p.key, p.join.NullsMatch[p.key]} }

// below returns a step whose inputs have lost some rows.
func (p sievePlacer) below(s *step.Step, change func(*step.Step) *step.Step) *step.Step {
	noteSifted(s)
	return s.With(func(changed *step.Step) {
		changed.Inputs = nil
		for _, input := range s.Inputs {
			changed.Inputs = append(changed.Inputs, change(input))
		}
	})
}

func noteSifted(s *step.Step) {
	for _, meter := range s.Tally {
		meter.Sifted.Store(true)
	}
}

// narrow tells a source of the keys, if it can use them and the driver has them.
func (p sievePlacer) narrow(s *step.Step, column int) *step.Step {
	if s.Where == nil || !p.SharesMemory || p.Err() != nil || p.join.NullsMatch[p.key] {
		return s
	}
	own := expr.Columns(p.join.Keys[p.join.probed()][p.key])[0]
	keyType := p.join.Keys[p.join.built][p.key].Type
	condition := p.side.Value.(sieves).sieve(p.key).condition(expr.Column(expr.ID(column), own.Name, own.Type), keyType)
	if condition.IsTrue() {
		return s
	}
	noteSifted(s)
	return s.Where(condition).With(func(narrowed *step.Step) { narrowed.Tally = s.Tally })
}

// A sifter drops the rows that fail any of some sieves. Each of its gates has a side.
type sifter struct {
	borrower
	gates []gate
}

// A gate says which column is tested, in the sieve of which key. If NULL equals NULL there, it lets those through.
type gate struct {
	column, key int
	passesNulls bool
}

// An openGate is a gate at work. The one that has lately let the fewest rows through goes first. One that lets
// nearly all through is not worth its cost, and rests for some batches.
type openGate struct {
	*sieve
	gate
	passes  float64
	resting int

	// verdicts has, once it is worth having, whether each entry of the latest dictionary may match.
	dictionary *table.Dictionary
	rowsSeen   int
	verdicts   []bool
}

// keep is that of the sieve. Where enough rows come with one dictionary, it tests each entry only once.
func (g *openGate) keep(a *table.Arena, hasher *rowHasher, rows []int32, key table.Vector) []int32 {
	const entriesPerRow = 4
	if g.passesNulls {
		return g.keepWithNulls(a, hasher, rows, key.Flat(a))
	}
	dictionary, codes := key.Coded()
	if dictionary != g.dictionary {
		g.dictionary, g.rowsSeen, g.verdicts = dictionary, 0, g.verdicts[:0]
	}
	g.rowsSeen += len(rows)
	if dictionary == nil || g.rowsSeen*entriesPerRow < dictionary.Entries.Len() {
		return g.sieve.keep(a, hasher, rows, key)
	}
	if len(g.verdicts) == 0 {
		entries := dictionary.Entries
		g.verdicts = zeroed(g.verdicts, entries.Len())
		for _, code := range g.sieve.keep(a, hasher, a.Every(entries.Len()), entries) {
			g.verdicts[code] = true
		}
	}
	return table.KeepCoded(a, rows, codes, g.verdicts)
}

func (g *openGate) keepWithNulls(a *table.Arena, hasher *rowHasher, rows []int32, key table.Vector) []int32 {
	kept := g.sieve.keep(a, hasher, rows, key)
	if key.Nulls == nil {
		return kept
	}
	// Both lists are in order.
	all := a.Make[int32](len(rows))[:0]
	for i, row := range rows {
		passes := len(kept) > 0 && kept[0] == row
		if passes {
			kept = kept[1:]
		}
		if passes || key.Nulls[i] {
			all = append(all, row)
		}
	}
	return all
}

type sifting struct {
	workspace
	gates  []*openGate
	hasher rowHasher
}

func (s sifter) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	state := step.Scratch(t, func() *sifting {
		state := &sifting{workspace: newWorkspace(t)}
		for i, g := range s.gates {
			state.gates = append(state.gates, &openGate{sieve: t.Sides[i].(sieves).sieve(g.key), gate: g})
		}
		return state
	})
	return state.batches(in[0], func(b *table.Batch) error {
		rows := state.sift(b)
		if len(rows) == 0 {
			return nil
		}
		return emit(b.Select(state.arena, rows))
	})
}

func (s *sifting) sift(b *table.Batch) []int32 {
	const nearlyAll, rest, weightOfLatest = 0.8, 16, 0.25
	for _, g := range s.gates {
		if !g.passesNulls && g.excludes(b.Columns[g.column].Bounds()) {
			return nil
		}
	}
	slices.SortStableFunc(s.gates, func(a, b *openGate) int { return cmp.Compare(a.passes, b.passes) })
	rows := table.Every(b.Rows)
	for _, g := range s.gates {
		if g.resting > 0 {
			g.resting--
			continue
		}
		if len(rows) == b.Rows {
			b.Load(s.arena, g.column)
		}
		kept := g.keep(s.arena, &s.hasher, rows, b.Columns[g.column].Gather(s.arena, rows))
		passed := float64(len(kept)) / float64(len(rows))
		g.passes += weightOfLatest * (passed - g.passes)
		if passed > nearlyAll {
			g.resting = rest
		}
		if len(kept) == 0 {
			return nil
		}
		if len(kept) < len(rows) {
			rows = kept
		}
	}
	return rows
}
