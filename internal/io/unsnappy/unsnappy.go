// Package unsnappy decompresses blocks of Snappy, which is most of the work of scanning a Parquet file.
//
// A block is its length and then elements, each of which starts with a tag byte. The two low bits of that say whether
// it is a literal, whose bytes follow, or a copy of earlier output, whose distance follows in 1, 2 or 4 bytes.
package unsnappy

import (
	"encoding/binary"
	"errors"
)

var errCorrupt = errors.New("it is not valid Snappy of that length")

// Decode fills to with a block, which must be exactly that long.
func Decode(to, block []byte) error {
	length, size := binary.Uvarint(block)
	if size <= 0 || length != uint64(len(to)) {
		return errCorrupt
	}
	return decode(to, block, size)
}
