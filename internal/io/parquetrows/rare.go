package parquetrows

import (
	"cmp"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
)

// The delta encodings, BYTE_STREAM_SPLIT and ALP are left to the library. It hides its decoders, so it is given
// the values of a page as the only page of a column without NULLs.

// onePage is that column. The library calls no other method of it.
type onePage struct {
	file.PageReader
	page  file.Page
	given bool
}

func (p *onePage) Page() file.Page { return p.page }
func (p *onePage) Err() error      { return nil }

func (p *onePage) Next() bool {
	isFirst := !p.given
	p.given = true
	return isFirst
}

var libraryBuffers = sync.Pool{New: func() any { return memory.NewResizableBuffer(memory.DefaultAllocator) }}

// newRareDecoder takes so many values in an encoding.
func newRareDecoder(c *schema.Column, encoding pq.Encoding, data []byte, count int) (valueDecoder, error) {
	required, err := schema.NewPrimitiveNode(
		c.Name(), pq.Repetitions.Required, c.PhysicalType(), noFieldID, int32(c.TypeLength()))
	if err != nil {
		return nil, err
	}
	levels := pq.Encodings.RLE
	page := file.NewDataPageV1(memory.NewBufferBytes(data), int32(count), encoding, levels, levels, int32(len(data)))
	column := schema.NewColumn(required, 0, 0)
	//nolint:staticcheck // The library has no other way to decode a page that it has not read itself.
	switch r := file.NewColumnReader(column, &onePage{page: page}, memory.DefaultAllocator, &libraryBuffers).(type) {
	case *file.Int32ColumnChunkReader:
		return &rareDecoder{decode: rareNumbers[int64, int32](r)}, nil
	case *file.Int64ColumnChunkReader:
		return &rareDecoder{decode: rareNumbers[int64, int64](r)}, nil
	case *file.Float32ColumnChunkReader:
		return &rareDecoder{decode: rareNumbers[float64, float32](r)}, nil
	case *file.Float64ColumnChunkReader:
		return &rareDecoder{decode: rareNumbers[float64, float64](r)}, nil
	case *file.ByteArrayColumnChunkReader:
		return &rareDecoder{decode: rareTexts[pq.ByteArray](r)}, nil
	case *file.FixedLenByteArrayColumnChunkReader:
		return &rareDecoder{decode: rareTexts[pq.FixedLenByteArray](r)}, nil
	}
	return nil, damaged("a %v cannot have the encoding %v", c.PhysicalType(), encoding)
}

// A rareDecoder decodes the whole of each window.
type rareDecoder struct {
	decode rareDecoding
	window table.Vector
}

type rareDecoding func(a *table.Arena, n, bytes int) (table.Vector, error)

func (d *rareDecoder) skip(n int) error {
	var a table.Arena
	for n > 0 {
		a.Reset()
		taken, err := d.advance(&a, min(n, table.MostBatchRows), leastLeafBytes)
		if err != nil {
			return err
		}
		n -= taken
	}
	return nil
}

func (d *rareDecoder) advance(a *table.Arena, n, bytes int) (_ int, err error) {
	d.window, err = d.decode(a, n, bytes)
	if err != nil {
		return 0, err
	}
	return d.window.Len(), nil
}

func (d *rareDecoder) gather(a *table.Arena, places []int32) (table.Vector, error) {
	return d.window.Gather(a, places), nil
}

type libraryReader[T any] interface {
	ReadBatchInPage(n int64, to []T, defs, reps []int16) (int64, int, error)
	Err() error
}

func readRare[T any](r libraryReader[T], to []T) error {
	for len(to) > 0 {
		_, n, err := r.ReadBatchInPage(int64(len(to)), to, nil, nil)
		if err := cmp.Or(err, r.Err()); err != nil {
			return damaged("%v", err)
		}
		if n == 0 {
			return errTooFew
		}
		to = to[n:]
	}
	return nil
}

func rareNumbers[To int64 | float64, From int32 | int64 | float32 | float64](r libraryReader[From]) rareDecoding {
	return func(a *table.Arena, n, _ int) (table.Vector, error) {
		stored, values := table.View[From](a.Make[uint64](n))[:n], a.Make[To](n)
		err := readRare(r, stored)
		for i, value := range stored {
			values[i] = To(value)
		}
		return table.VectorOf(values, nil), err
	}
}

// rareTexts decodes a few at a time, since each may repeat the one before it, however long.
func rareTexts[T ~[]byte](r libraryReader[T]) rareDecoding {
	const few = 16
	stored := make([]T, few)
	return func(a *table.Arena, n, bytes int) (table.Vector, error) {
		texts := a.Make[string](n)[:0]
		for len(texts) < n && bytes >= 0 {
			some := stored[:min(few, n-len(texts))]
			if err := readRare(r, some); err != nil {
				return table.Vector{}, err
			}
			for _, value := range some {
				texts = append(texts, codec.UnsafeString(append(a.Make[byte](len(value))[:0], value...)))
				bytes -= len(value)
			}
		}
		return table.VectorOf(texts, nil), nil
	}
}
