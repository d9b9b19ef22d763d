package step

import (
	"context"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/spill"
)

// A Store is partitions of encoded rows within the memory budget: the result of
// an exchange, a kept step, or the overflow of a kernel.
type Store struct {
	process    *Process
	typ        codec.Type
	buffer     *spill.Buffer
	buckets    int
	partitions [][]*spill.Extent // set by Seal
}

// NewStore returns an empty store whose spills the meter counts. The caller closes it.
func (p *Process) NewStore(t codec.Type, buckets int, meter *Meter) *Store {
	return &Store{process: p, typ: t, buckets: buckets, buffer: p.Budget.NewBuffer(buckets, &meter.Spilled)}
}

// NewFiller returns a packer that adds Routed batches. Workers may fill one store together, each with its own.
func (s *Store) NewFiller(ctx context.Context) *codec.Packer { return s.newPacker(ctx, s.buckets, 0) }

// Fill adds an input of Routed batches.
func (s *Store) Fill(ctx context.Context, in Input) error { return Pack(s.NewFiller(ctx), in) }

// FillBucket adds an input to one bucket.
func (s *Store) FillBucket(ctx context.Context, bucket int, in Input) error {
	return Pack(s.newPacker(ctx, 1, bucket), in)
}

func (s *Store) newPacker(ctx context.Context, buckets, first int) *codec.Packer {
	return codec.NewPacker(s.typ, buckets, s.process.Budget.BlockSize(buckets), func(b codec.Block) error {
		b.Bucket += first
		return s.buffer.Add(ctx, b)
	})
}

// Pack encodes the whole of an input.
func Pack(packer *codec.Packer, in Input) error {
	if err := in(packer.Add); err != nil {
		return err
	}
	return packer.Flush()
}

// Seal ends the filling. Each bucket becomes a partition.
func (s *Store) Seal() { s.partitions = s.buffer.Seal() }

// Close frees the store's memory and disk space.
func (s *Store) Close() { s.buffer.Close() }

// Partitions implements Stored.
func (s *Store) Partitions() int { return len(s.partitions) }

// Size measures one partition.
func (s *Store) Size(partition int) Size {
	var size Size
	for _, e := range s.partitions[partition] {
		size.Rows += int64(e.Rows)
		size.Bytes += int64(e.Bytes)
	}
	return size
}

func (s *Store) total() *Size {
	total := new(Size)
	for partition := range s.partitions {
		size := s.Size(partition)
		total.Rows += size.Rows
		total.Bytes += size.Bytes
	}
	return total
}

// Input reads one partition. Unless drain is set, it may be called again.
func (s *Store) Input(ctx context.Context, partition int, drain bool) Input {
	read := s.reader(ctx, drain)
	return func(emit Emit) error { return read(partition, emit) }
}

// LentInput is Input for a Borrower.
func (s *Store) LentInput(ctx context.Context, partition int, drain bool) Input {
	read := s.lender(ctx, drain)
	return func(emit Emit) error { return read(partition, emit) }
}

func (s *Store) reader(ctx context.Context, drain bool) Reader {
	return s.decoded(ctx, drain, s.typ.NewReader(s.process.BatchSize), codec.Transient(s.typ))
}

func (s *Store) lender(ctx context.Context, drain bool) Reader {
	_, areColumns := s.typ.(codec.Encoded)
	return s.decoded(ctx, drain, s.process.NewLendingReader(s.typ, false), areColumns || codec.Transient(s.typ))
}

// decoded reads all spilled blocks into the same memory, if nothing that is decoded from one outlasts it.
func (s *Store) decoded(ctx context.Context, drain bool, decode codec.BlockReader, isTransient bool) Reader {
	var reuse *[]byte
	if isTransient {
		reuse = new([]byte)
	}
	return func(partition int, emit Emit) error {
		for _, extent := range s.partitions[partition] {
			if err := ctx.Err(); err != nil {
				return err
			}
			block, err := s.buffer.Read(ctx, extent, drain, reuse)
			if err != nil {
				return err
			}
			if err := decode(block, emit); err != nil {
				return err
			}
		}
		return nil
	}
}

// regroup returns a view of the store in which partition i joins the old ones
// from ends[i-1] up to ends[i].
func (s *Store) regroup(ends []int) *Store {
	view := *s
	view.partitions = make([][]*spill.Extent, len(ends))
	start := 0
	for i, end := range ends {
		for _, extents := range s.partitions[start:end] {
			view.partitions[i] = append(view.partitions[i], extents...)
		}
		start = end
	}
	return &view
}

// ByBlock returns a view of a sealed store in which each block is a partition, in their order.
func (s *Store) ByBlock() *Store {
	view := *s
	view.partitions = slices.Collect(slices.Chunk(slices.Concat(s.partitions...), 1))
	return &view
}

// recut makes about n partitions of like size, in the same order, so that even
// data from a single task is read in parallel.
func (s *Store) recut(n int) {
	target := (s.total().Rows + int64(n) - 1) / int64(n)
	var partitions [][]*spill.Extent
	rows := target
	for _, extents := range s.partitions {
		for _, e := range extents {
			if rows >= target {
				partitions, rows = append(partitions, nil), 0
			}
			partitions[len(partitions)-1] = append(partitions[len(partitions)-1], e)
			rows += int64(e.Rows)
		}
	}
	s.partitions = partitions
}

// A StoreBuilder makes a side into a *Store of one partition, which need not fit in memory.
type StoreBuilder struct{ Type codec.Type }

// Build implements SideBuilder.
func (b StoreBuilder) Build(t *Task, scope *Scope, in Input) (any, error) {
	store := t.NewStore(b.Type, 1, t.Meter)
	scope.Defer(store.Close)
	err := store.FillBucket(t.Context, 0, in)
	store.Seal()
	return store, err
}
