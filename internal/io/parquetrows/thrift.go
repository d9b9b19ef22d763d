package parquetrows

import (
	"encoding/binary"
	"iter"
)

// Page headers and indexes are in Thrift's compact protocol. There are many, so they are read here without allocating.
//
// A struct is its fields and then a zero. A field starts with a byte whose low half is its type, and whose high half is
// how far its number is above that of the field before. Integers are zigzag varints.

type thriftType byte

const (
	thriftTrue thriftType = iota + 1
	thriftFalse
	thriftByte
	thriftInt16
	thriftInt32
	thriftInt64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	thriftMap
	thriftStruct
)

// longList in the high half of a list's first byte says that its length follows.
const longList = 15

// A thriftReader gives zeros once it has failed, so that its caller need only ask at the end.
type thriftReader struct {
	rest   []byte
	failed bool
}

func (r *thriftReader) fail() { r.rest, r.failed = nil, true }

func (r *thriftReader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *thriftReader) byte() byte {
	if taken := r.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (r *thriftReader) unsigned() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *thriftReader) int64() int64 {
	n := r.unsigned()
	return int64(n>>1) ^ -int64(n&1)
}

func (r *thriftReader) int32() int     { return int(int32(r.int64())) }
func (r *thriftReader) binary() []byte { return r.take(r.unsigned()) }

// list reads the start of one. Its length is no more than the bytes that are left.
func (r *thriftReader) list() (length int, of thriftType) {
	first := r.byte()
	n := uint64(first >> 4)
	if n == longList {
		n = r.unsigned()
	}
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0, 0
	}
	return int(n), thriftType(first & 15)
}

// A thriftField is the number that parquet.thrift gives one, and its type.
type thriftField struct {
	number int
	of     thriftType
}

// fields yields those of a struct. The caller reads or skips each.
func (r *thriftReader) fields() iter.Seq[thriftField] {
	return func(yield func(thriftField) bool) {
		var f thriftField
		for first := r.byte(); first != 0; first = r.byte() {
			f.number, f.of = f.number+int(first>>4), thriftType(first&15)
			if first>>4 == 0 {
				f.number = r.int32()
			}
			if !yield(f) {
				return
			}
		}
	}
}

// skip passes over the value of a field.
func (r *thriftReader) skip(of thriftType) {
	const deepest = 16
	r.skipWithin(of, deepest)
}

func (r *thriftReader) skipWithin(of thriftType, depth int) {
	if depth == 0 {
		r.fail()
		return
	}
	switch of {
	case thriftTrue, thriftFalse:
	case thriftByte:
		r.take(1)
	case thriftInt16, thriftInt32, thriftInt64:
		r.unsigned()
	case thriftDouble:
		r.take(8)
	case thriftBinary:
		r.binary()
	case thriftList, thriftSet:
		length, element := r.list()
		for range length {
			r.skipWithin(max(element, thriftByte), depth-1) // in a list, a bool takes a byte
		}
	case thriftStruct:
		for f := range r.fields() {
			r.skipWithin(f.of, depth-1)
		}
	default:
		r.fail() // Parquet has no maps
	}
}

// A thriftWriter appends one struct. Its fields come in order, and no number is skipped by more than 15.
type thriftWriter struct {
	data []byte
	last int
}

func (w *thriftWriter) field(number int, of thriftType) {
	w.data = append(w.data, byte(number-w.last)<<4|byte(of))
	w.last = number
}

func (w *thriftWriter) integer(number int, of thriftType, n int64) {
	w.field(number, of)
	w.int64(n)
}

// list starts a field, whose elements the caller then writes.
func (w *thriftWriter) list(number, length int, of thriftType) {
	w.field(number, thriftList)
	w.data = append(w.data, byte(min(length, longList))<<4|byte(of))
	if length >= longList {
		w.data = binary.AppendUvarint(w.data, uint64(length))
	}
}

func (w *thriftWriter) int64(n int64) { w.data = binary.AppendVarint(w.data, n) }

func (w *thriftWriter) bool(isTrue bool) {
	element := thriftFalse
	if isTrue {
		element = thriftTrue
	}
	w.data = append(w.data, byte(element))
}

func (w *thriftWriter) binary(value []byte) {
	w.data = append(binary.AppendUvarint(w.data, uint64(len(value))), value...)
}

// within writes an inner struct.
func (w *thriftWriter) within(writeFields func()) {
	outer := w.last
	w.last = 0
	writeFields()
	w.data, w.last = w.end(), outer
}

func (w *thriftWriter) end() []byte { return append(w.data, 0) }
