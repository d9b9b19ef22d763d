package parquetrows

import (
	"encoding/binary"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/cespare/xxhash/v2"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/system/storage"
)

// A column chunk may have a split block Bloom filter: a header, and then blocks of eight 32-bit words. The high half of
// the xxHash of a value's plain bytes picks a block. The low half, times each of eight odd numbers, picks a bit in
// each word. If any of those bits is clear, no row has the value. So a test reads only 32 bytes.

const bloomBlockBytes = 32

var bloomSalts = [8]uint32{
	0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31,
}

// soughtValues returns the column and the constants of a condition that it equals one of them, or nil.
func soughtValues(e *expr.Expr) (column *expr.Expr, constants []*expr.Expr) {
	if e.Op != "=" && e.Op != expr.OpIn {
		return nil, nil
	}
	compared, constants := e.Args[0], e.Args[1:]
	if e.Op == "=" && compared.IsConstant() {
		compared, constants = e.Args[1], e.Args[:1]
	}
	column = compared
	for column.Op == expr.OpCast && column.Type.Kind == table.Int && column.Args[0].Type.Kind == table.Int {
		column = column.Args[0]
	}
	isAlike := func(c *expr.Expr) bool { return c.IsConstant() && haveSameUnits(c.Type, column.Type) }
	if !column.IsColumn() || compared.CanFail() || slices.ContainsFunc(constants, not(isAlike)) {
		return nil, nil
	}
	return column, constants
}

func not[T any](f func(T) bool) func(T) bool { return func(value T) bool { return !f(value) } }

// passesFilters reports whether the Bloom filters leave it possible that a condition holds for some row.
func (r *groupReader) passesFilters(e *expr.Expr) bool {
	switch e.Op {
	case expr.OpAnd:
		return !slices.ContainsFunc(e.Args, not(r.passesFilters))
	case expr.OpOr:
		return slices.ContainsFunc(e.Args, r.passesFilters)
	}
	column, constants := soughtValues(e)
	if column == nil {
		return true
	}
	c, isFlat := r.columns[column.ID].(*flatColumn)
	if !isFlat || !c.storesAsRead() {
		return true
	}
	blocks := r.findBlocks(c.facts.indexes.bloom.Start)
	return blocks == storage.Span{} || slices.ContainsFunc(constants, func(constant *expr.Expr) bool {
		if constant.Value == nil {
			return false
		}
		plain, exists := plainBytes(table.VectorOfValues(constant.Type, constant.Value), c.column)
		return !exists || r.mayContain(blocks, xxhash.Sum64(plain))
	})
}

// storesAsRead reports whether a value that is read has just one stored form, which plainBytes knows.
func (c *flatColumn) storesAsRead() bool {
	kind, l := c.node.Type.Kind, c.node.leaf
	if l.unusual || !haveSameUnits(c.node.Type, c.output.Type) {
		return false
	}
	return kind == table.Int || kind == table.Numeric && !isByteArray(c.column) || l.convert == nil
}

// plainBytes returns those of the one value of a vector. An integer may be cut, since it then equals no row anyway.
func plainBytes(v table.Vector, c *schema.Column) (_ []byte, exists bool) {
	if texts, isText := v.Values.(table.Slice[string]); isText {
		return []byte(texts[0]), true
	}
	if integers, isInteger := v.Shortened(nil).Integers(); isInteger {
		return binary.LittleEndian.AppendUint64(nil, uint64(integers[0]))[:fixedSize(c)], true
	}
	// Zero and NaN have several forms.
	floats, isFloat := v.Values.(table.Slice[float64])
	if isFloat && c.PhysicalType() == pq.Types.Double && (floats[0] < 0 || floats[0] > 0) {
		return table.View[byte](floats), true
	}
	return nil, false
}

// findBlocks reads the header at an offset. The span is empty unless it names the one kind of filter that there is.
func (r *groupReader) findBlocks(offset int64) storage.Span {
	const longestHeader = 64
	if offset <= 0 {
		return storage.Span{}
	}
	header := r.readAid(storage.Span{Start: offset, End: min(offset+longestHeader, r.file.Size)})
	reader := thriftReader{rest: header}
	size, usualChoices := 0, 0
	for f := range reader.fields() {
		switch {
		case f == thriftField{1, thriftInt32}:
			size = reader.int32()
		case f.of == thriftStruct:
			// The algorithm, the hash and the compression are each a union.
			for choice := range reader.fields() {
				usualChoices += int(table.IntOf(choice.number == 1))
				reader.skip(choice.of)
			}
		default:
			reader.skip(f.of)
		}
	}
	if reader.failed || usualChoices != 3 || size <= 0 || size%bloomBlockBytes != 0 {
		return storage.Span{}
	}
	return spanAt(offset+int64(len(header)-len(reader.rest)), int32(size))
}

func (r *groupReader) mayContain(blocks storage.Span, hash uint64) bool {
	count := uint64(blocks.End-blocks.Start) / bloomBlockBytes
	block := r.readAid(spanAt(blocks.Start+int64(hash>>32*count>>32)*bloomBlockBytes, bloomBlockBytes))
	for i, word := range table.View[uint32](block) {
		if word>>(uint32(hash)*bloomSalts[i]>>27)&1 == 0 {
			return false
		}
	}
	return true
}
