package columnar

import (
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// A keyRouter sends each row to the bucket of its key.
type keyRouter struct {
	borrower
	keys []*expr.Expr
}

func (r keyRouter) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	return r.route(t, in[0], t.Buckets, 0, emit)
}

func (r keyRouter) route(t *step.Task, in step.Input, buckets, depth int, emit step.Emit) error {
	return in(r.receiver(t, buckets, depth, emit))
}

// receiver returns a function that routes the batches which it is given.
func (r keyRouter) receiver(t *step.Task, buckets, depth int, emit step.Emit) step.Emit {
	w := newWorkspace(t)
	evaluate := w.compileForCopying(r.keys)
	var hasher rowHasher
	route := func(b *table.Batch) error {
		keys, err := evaluate(b)
		if err != nil {
			return err
		}
		routes := hasher.route(w.arena, b.Rows, keys, buckets, depth)
		return emit(codec.Routed{Rows: b.Loaded(w.arena), Buckets: routes})
	}
	return func(b codec.Batch) error { return w.batches(func(give step.Emit) error { return give(b) }, route) }
}

// A partitionJoin joins one bucket of each side.
type partitionJoin struct{ hashJoin }

// A bucketJoiner is its state.
type bucketJoiner struct {
	*prober
	filler *tableFiller
}

func (j partitionJoin) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	joiner := step.Scratch(t, func() bucketJoiner {
		return bucketJoiner{newProber(t, j.hashJoin), newTableFiller(t, j.hashJoin)}
	})
	return joiner.join(in[j.built], in[j.probed()], 1, emit)
}

// join is a Grace hash join. If the build side does not fit in memory, both sides are split by another hash of their
// keys, and each pair of parts is joined in the same way. No hash splits one key, so a part that has kept most of the
// rows is joined in pieces instead.
func (j bucketJoiner) join(build, probe step.Input, depth int, emit step.Emit) error {
	var scope step.Scope
	defer scope.Close()
	defer j.filler.reset()
	builtParts, err := j.fill(&scope, build, depth)
	if err != nil {
		return err
	}
	if builtParts == nil {
		return j.withTable(emit, func() error { return j.stream(probe, emit) })
	}

	t, ctx := j.task, j.task.Context
	probedParts := j.newParts(&scope, j.probed())
	err = probedParts.Fill(ctx, func(park step.Emit) error {
		return keyRouter{keys: j.Keys[j.probed()]}.route(t, probe, overflowParts, depth, park)
	})
	probedParts.Seal()
	var total int64
	for part := range overflowParts {
		total += builtParts.Size(part).Rows
	}
	for part := 0; part < overflowParts && err == nil; part++ {
		built := builtParts.LentInput(ctx, part, true)
		if 2*builtParts.Size(part).Rows > total {
			err = j.joinInPieces(built, probedParts, part, emit)
		} else {
			err = j.join(built, probedParts.LentInput(ctx, part, true), depth+1, emit)
		}
	}
	return err
}

func (j bucketJoiner) newParts(scope *step.Scope, side int) *step.Store {
	parts := j.task.NewStore(j.Inputs[side].BatchType(), overflowParts, j.task.Meter)
	scope.Defer(parts.Close)
	return parts
}

// fill adds the build side to the table. If that overflows, it returns all the rows in parts instead.
func (j bucketJoiner) fill(scope *step.Scope, build step.Input, depth int) (parts *step.Store, _ error) {
	var packer *codec.Packer
	var park step.Emit
	err := j.filler.batches(build, func(b *table.Batch) error {
		if parts != nil {
			return park(b)
		}
		if fits, err := j.filler.add(b); err != nil || fits {
			return err
		}
		parts = j.newParts(scope, j.built)
		packer = parts.NewFiller(j.task.Context)
		park = keyRouter{keys: j.Keys[j.built]}.receiver(j.task, overflowParts, depth, packer.Add)
		defer j.filler.reset()
		rows, width := &j.filler.table.rows, len(j.Inputs[j.built])
		return rows.EachSlice(new(table.Arena), j.task.LentBatchSize(), func(_ int, slice *table.Batch) error {
			return park(table.Lend(slice.Rows, slice.Columns[:width]))
		})
	})
	if err != nil || parts == nil {
		return nil, err
	}
	defer parts.Seal()
	return parts, packer.Flush()
}

// withTable finishes the table, has it probed, and emits what the join gives of its rows alone.
func (j bucketJoiner) withTable(emit step.Emit, probe func() error) error {
	defer j.filler.reset()
	t := j.filler.finish()
	j.use(t)
	if err := probe(); err != nil || !j.tracks(j.built) {
		return err
	}
	return j.emitBuilt(j.task, t, 0, t.rows.Rows, emit)
}

// joinInPieces is a block nested loop join: it reads the probe side again for each piece of the build side that fits.
// A flag for each probe row records whether any piece has matched it, so what the join gives of those rows alone comes
// only after the last.
func (j bucketJoiner) joinInPieces(build step.Input, probedParts *step.Store, part int, emit step.Emit) error {
	matched := make([]bool, probedParts.Size(part).Rows)
	eachProbed := func(f func(b *table.Batch, matched []bool) error) error {
		start := 0
		return j.batches(probedParts.LentInput(j.task.Context, part, false), func(b *table.Batch) error {
			if err := f(b, matched[start:start+b.Rows]); err != nil {
				return err
			}
			start += b.Rows
			return nil
		})
	}
	usePiece := func() error {
		return j.withTable(emit, func() error {
			return eachProbed(func(b *table.Batch, matched []bool) error { return j.probe(b, matched, emit) })
		})
	}
	pending := false
	err := j.filler.batches(build, func(b *table.Batch) error {
		fits, err := j.filler.add(b)
		if err != nil {
			return err
		}
		pending = fits
		if fits {
			return nil
		}
		return usePiece()
	})
	if err == nil && pending {
		err = usePiece()
	}
	if err != nil || !j.tracks(j.probed()) {
		return err
	}
	return eachProbed(func(b *table.Batch, matched []bool) error {
		return j.emitAlone(j.arena, j.probed(), b, matched, emit)
	})
}
