package codec

import "unsafe"

// A Packer encodes batches into blocks, one open block per bucket. It serves
// one goroutine.
type Packer struct {
	typ       Type
	program   *program
	blockSize int
	open      []Block
	full      func(Block) error
	encoder   encoder
	columns   ColumnPacker
}

// NewPacker returns a Packer that hands each block to full once it reaches
// about blockSize bytes. A larger element gets a block to itself.
func NewPacker(t Type, buckets, blockSize int, full func(Block) error) *Packer {
	return &Packer{
		typ:       t,
		program:   programFor(t.Reflect(), forData),
		blockSize: blockSize,
		open:      make([]Block, buckets),
		full:      full,
	}
}

// Add encodes a batch. Rows that are not Routed go to bucket 0.
func (p *Packer) Add(b Batch) (err error) {
	defer catch(&err)
	if routed, ok := b.(Routed); ok {
		p.typ.pack(p, routed.Rows, routed.Buckets)
	} else {
		p.typ.pack(p, b, nil)
	}
	return nil
}

// Flush hands over the blocks that are still open.
func (p *Packer) Flush() (err error) {
	if p.columns != nil {
		return p.columns.Flush()
	}
	defer catch(&err)
	for bucket := range p.open {
		p.seal(bucket)
	}
	return nil
}

func (p *Packer) hand(b Block) {
	if err := p.full(b); err != nil {
		panic(failure{err})
	}
}

func (p *Packer) seal(bucket int) {
	if b := p.open[bucket]; b.Rows > 0 {
		p.open[bucket] = Block{}
		b.Bucket = bucket
		p.hand(b)
	}
}

// makeRoom lets a bucket's first block grow from small, so that a small job
// allocates little, and starts later ones at full size.
func (p *Packer) makeRoom(bucket, need int) {
	const firstSize, growth = 64, 4
	b := &p.open[bucket]
	size := min(max(growth*cap(b.Data), firstSize), p.blockSize)
	if len(b.Data)+need > p.blockSize {
		p.seal(bucket)
	}
	b.Data = append(AlignedBytes(max(size, len(b.Data)+need))[:0], b.Data...)
}

func (p *Packer) put(bucket int, encoded []byte, rows int) {
	b := &p.open[bucket]
	if len(b.Data)+len(encoded) > cap(b.Data) {
		p.makeRoom(bucket, len(encoded))
	}
	b.Data = append(b.Data, encoded...)
	b.Rows += rows
	// Otherwise every bucket could hold a large element open at once.
	if len(b.Data) > p.blockSize {
		p.seal(bucket)
	}
}

func (p *Packer) packRows(first unsafe.Pointer, n int, buckets []int32) {
	size := p.program.size
	if p.program.flat && size > 0 {
		for memory := unsafe.Slice((*byte)(first), n*size); len(memory) > 0; {
			room := p.blockSize - len(p.open[0].Data)
			if room < size {
				room = max(p.blockSize, size)
			}
			rows := min(room, len(memory)) / size
			p.put(0, memory[:rows*size], rows)
			memory = memory[rows*size:]
		}
		return
	}
	e := &p.encoder
	for i := range n {
		e.buf = e.buf[:0]
		e.value(p.program, unsafe.Add(first, i*size))
		if buckets == nil {
			p.put(0, e.buf, 1)
		} else {
			p.put(int(buckets[i]), e.buf, 1)
		}
	}
}
