package step

import (
	"context"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
)

// A Borrower is a Kernel or a SideBuilder that takes lent batches of columns (see table.Batch).
// Any other, and whatever reads a Stream, gets copies that are its own.
type Borrower interface{ Borrows() }

// LentBatchSize is the most rows of a lent batch. It follows BatchSize only if that has been made small.
func (p *Process) LentBatchSize() int {
	if p.BatchSize < DefaultBatchSize {
		return p.BatchSize
	}
	return table.MostBatchRows
}

// LentStream is Stream for a reader that takes lent batches, as a codec.Packer does.
func (p *Process) LentStream(s *Step) Stream {
	stream := p.Stream(s)
	stream.Open = func(ctx context.Context) Reader { return p.open(ctx, s) }
	return stream
}

// openFor opens a step for a kernel to read.
func (p *Process) openFor(ctx context.Context, s *Step, kernel Kernel) Reader {
	if _, borrows := kernel.(Borrower); borrows {
		return p.open(ctx, s)
	}
	return p.openOwned(ctx, s)
}

func (p *Process) openOwned(ctx context.Context, s *Step) Reader {
	read := p.open(ctx, s)
	columns, areColumns := s.Type.(codec.Encoded)
	if !areColumns || s.Buckets > 0 {
		return read
	}
	own := columns.Codec.NewOwner(p.BatchSize)
	return func(partition int, emit Emit) error {
		return read(partition, func(b codec.Batch) error { return own(b, emit) })
	}
}

// NewLendingReader is t.NewReader for the input of a step, whose batches may be lent.
// lasts says that the blocks will never be written over.
func (p *Process) NewLendingReader(t codec.Type, lasts bool) codec.BlockReader {
	columns, areColumns := t.(codec.Encoded)
	if !areColumns {
		return t.NewReader(p.BatchSize)
	}
	size := p.LentBatchSize()
	return func(block codec.Block, emit Emit) error { return columns.Codec.ReadBlock(block, size, lasts, emit) }
}

// Abort ends the task with an error, from a call that cannot return one: that of a table.Source, which a later
// operator makes while this one waits for its emit.
func (t *Task) Abort(err error) { panic(&Error{Meter: t.Meter, Err: err}) }
