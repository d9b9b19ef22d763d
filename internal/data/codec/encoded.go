package codec

import "reflect"

// A ColumnCodec handles batches of columns, which are not slices, and may be lent (see table.Batch).
// It is comparable and can be shipped.
type ColumnCodec interface {
	Len(b Batch) int
	Slice(b Batch, n int) Batch
	// Retain takes a batch that is not lent.
	Retain(b Batch) (Batch, int)
	// NewOwner returns a function, for one goroutine, that sends any batch on as ones that are not lent.
	NewOwner(batchSize int) func(b Batch, emit func(Batch) error) error
	// ReadBlock lends the batches of a block. lasts says that its bytes will never be written over.
	ReadBlock(block Block, batchSize int, lasts bool, emit func(Batch) error) error
	NewPacker(buckets, blockSize int, full func(Block) error) ColumnPacker
}

// A ColumnPacker is what a Packer leaves batches of columns to.
type ColumnPacker interface {
	// Add takes the bucket of each row, or nil if there is only one.
	Add(b Batch, buckets []int32) error
	Flush() error
}

// Encoded is the Type of a ColumnCodec's batches. It has no portable encoding.
type Encoded struct {
	Codec ColumnCodec
	Type
}

// Reflect implements Type.
func (Encoded) Reflect() reflect.Type { return reflect.TypeFor[[]byte]() }

// Len implements Type.
func (t Encoded) Len(b Batch) int {
	if routed, ok := b.(Routed); ok {
		return len(routed.Buckets)
	}
	return t.Codec.Len(b)
}

// Slice implements Type.
func (t Encoded) Slice(b Batch, n int) Batch { return t.Codec.Slice(b, n) }

// Retain implements Type.
func (t Encoded) Retain(b Batch) (Batch, int) { return t.Codec.Retain(b) }

// NewReader implements Type.
func (t Encoded) NewReader(batchSize int) BlockReader {
	own := t.Codec.NewOwner(batchSize)
	return func(block Block, emit func(Batch) error) error {
		return t.Codec.ReadBlock(block, batchSize, true, func(b Batch) error { return own(b, emit) })
	}
}

func (t Encoded) pack(p *Packer, rows Batch, buckets []int32) {
	if p.columns == nil {
		p.columns = t.Codec.NewPacker(len(p.open), p.blockSize, p.full)
	}
	if err := p.columns.Add(rows, buckets); err != nil {
		panic(failure{err})
	}
}
