// Package bitpack packs integers of up to 32 bits side by side, each from its lowest bit on, as Parquet does.
// A group of eight integers takes as many bytes as one has bits.
package bitpack

import "encoding/binary"

// Slack is the capacity that packed bytes must have beyond their length, since they are read a word at a time.
const Slack = 32

// GroupSize is the fewest integers that always end with a byte.
const GroupSize = 8

// At returns one of the integers.
func At(packed []byte, width, position int) uint32 {
	bit := uint(position * width)
	word := binary.LittleEndian.Uint64(packed[bit/8 : bit/8+8])
	return uint32(word >> (bit % 8) & (1<<(width&63) - 1))
}

// Unpack fills to with the integers from a position on, and returns the largest.
func Unpack(to []uint32, packed []byte, width, first int) (most uint32) {
	head := min(-first&(GroupSize-1), len(to))
	most = unpackPortably(to[:head], packed, width, first)
	to, first = to[head:], first+head

	done, mostOfGroups := unpackGroups(to, packed[first/GroupSize*width:], width)
	return max(most, mostOfGroups, unpackPortably(to[done:], packed, width, first+done))
}

func unpackPortably(to []uint32, packed []byte, width, first int) (most uint32) {
	for i := range to {
		n := At(packed, width, first+i)
		to[i], most = n, max(most, n)
	}
	return most
}

// Append packs integers that fit a width, and fills the last group with zeros.
func Append(packed []byte, values []uint32, width int) []byte {
	end := len(packed) + (len(values)+GroupSize-1)/GroupSize*width
	var waiting uint64
	bits := 0
	for _, n := range values {
		waiting |= uint64(n) << (bits & 63)
		bits += width
		if bits >= 32 {
			packed = binary.LittleEndian.AppendUint32(packed, uint32(waiting))
			waiting >>= 32
			bits -= 32
		}
	}
	for ; len(packed) < end; waiting >>= 8 {
		packed = append(packed, byte(waiting))
	}
	return packed
}
