package columnar

import (
	"math/bits"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/system/memory"
)

// A keyIndex numbers the different keys of rows from 0, in the order they come. NULL equals NULL in it.
//
// It does not hash a key's values one by one, but packs them into as few bits as the keys so far need. Each value
// first becomes an integer; a text gets its number among the texts of its column. Each such integer has a lane of
// the packed key, which holds its distance from the lane's least. So a date and a country take about 20 bits together.
// If the packed keys are short, they are the positions in a direct table, and nothing is hashed or compared. Otherwise
// they are mostly one word, in a table with linear probing.
//
// A value that is outside its lane has the lanes laid out anew, and all keys packed again. The lane then gets
// room for at least twice the range of its values, so that this is rare.
type keyIndex struct {
	columns []indexedColumn
	// lanes has lanesPerKey for each column.
	lanes []lane
	// packed has width words for each of count keys, of which they use so many bits in all.
	packed             []uint64
	count, width, bits int

	// These have the numbers plus one, and 0 where there is no key. One of them is in use.
	direct   []int32
	slots    []slot
	isDirect bool
}

// The lanes of one column. Those that are always 0 take no bits.
const (
	wordLane = iota
	excessLane
	nullLane
	lanesPerKey
)

type indexedColumn struct {
	texts kernel.TextIndex
	// filler stands in the word lane for NULL, whose own 0 may be far from the other values.
	filler    int64
	hasFiller bool
}

// A lane is the place of one integer in a packed key.
type lane struct {
	least int64
	mask  uint64
	word  int
	shift uint
}

func (l lane) unpack(key []uint64) int64 { return l.least + int64(key[l.word]>>l.shift&l.mask) }

// A slot has the packed key if that is one word, or else its hash. The halves make it 12 bytes and not 16.
type slot struct {
	low, high uint32
	next      int32
}

func (s *slot) tag() uint64 { return uint64(s.high)<<32 | uint64(s.low) }

// reset empties the index for keys of so many columns, and keeps its memory.
func (x *keyIndex) reset(columns int) {
	if x.columns == nil {
		x.columns, x.lanes = make([]indexedColumn, columns), make([]lane, lanesPerKey*columns)
	}
	for i := range x.columns {
		x.columns[i].texts.Reset()
		x.columns[i].hasFiller = false
	}
	clear(x.lanes)
	x.packed, x.count, x.width, x.bits = x.packed[:0], 0, 1, 0
	x.rebuild(0)
}

func (x *keyIndex) bytes() int64 {
	const wordBytes, numberBytes, slotBytes = 8, 4, 12
	bytes := int64(wordBytes*len(x.packed) + numberBytes*len(x.direct) + slotBytes*len(x.slots))
	for i := range x.columns {
		bytes += x.columns[i].texts.Bytes()
	}
	return bytes
}

// insert returns the number of each row's key, and the rows that have brought new ones.
func (x *keyIndex) insert(r *keyReader, rows int, keys []table.Vector) (ids, fresh []int32) {
	a := r.arena
	values := r.lanesOf(x, keys, true)
	packed, outside := x.pack(a, rows, values)
	if outside != nil {
		x.widen(rows, values)
		packed, _ = x.pack(a, rows, values)
	}
	if !x.isDirect && slotsFor(x.count+rows) > len(x.slots) {
		x.rebuild(rows)
	}
	x.packed = table.Grow(x.packed, len(packed))
	ids, fresh = a.Make[int32](rows), a.Make[int32](rows)[:0]
	if !x.isDirect {
		return ids, x.insertHashed(a, packed, ids, fresh)
	}
	direct := x.direct
	for row, key := range packed[:len(ids)] {
		next := direct[key]
		if next == 0 {
			x.packed = append(x.packed, key)
			x.count++
			next = int32(x.count)
			direct[key] = next
			fresh = append(fresh, int32(row))
		}
		ids[row] = next - 1
	}
	return ids, fresh
}

func (x *keyIndex) insertHashed(a *table.Arena, packed []uint64, ids, fresh []int32) []int32 {
	tags := x.homes(a, packed, ids)
	slots, mask, width := x.slots, int32(len(x.slots)-1), x.width
	for row, tag := range tags {
		if row%memory.Stride == 0 {
			memory.Ahead(slots, ids, row)
		}
		for i := ids[row]; ; i = (i + 1) & mask {
			s := &slots[i]
			if s.next == 0 {
				x.packed = append(x.packed, packed[row*width:][:width]...)
				x.count++
				*s = slot{uint32(tag), uint32(tag >> 32), int32(x.count)}
				fresh = append(fresh, int32(row))
			} else if s.tag() != tag || width > 1 && !x.isKey(s.next-1, packed[row*width:]) {
				continue
			}
			ids[row] = s.next - 1
			break
		}
	}
	return fresh
}

// find returns the number of each row's key, or -1. Goroutines may call it together, each with its own reader.
func (x *keyIndex) find(r *keyReader, rows int, keys []table.Vector) []int32 {
	a := r.arena
	packed, outside := x.pack(a, rows, r.lanesOf(x, keys, false))
	ids := a.Make[int32](rows)
	if x.isDirect {
		for row, key := range packed[:len(ids)] {
			ids[row] = x.direct[key] - 1
		}
	} else {
		x.findHashed(a, packed, ids)
	}
	for row, isOutside := range outside {
		if isOutside {
			ids[row] = -1
		}
	}
	return ids
}

func (x *keyIndex) findHashed(a *table.Arena, packed []uint64, ids []int32) {
	tags := x.homes(a, packed, ids)
	slots, mask, width := x.slots, int32(len(x.slots)-1), x.width
	for row, tag := range tags {
		if row%memory.Stride == 0 {
			memory.Ahead(slots, ids, row)
		}
		for i := ids[row]; ; i = (i + 1) & mask {
			s := &slots[i]
			if s.next == 0 || s.tag() == tag && (width == 1 || x.isKey(s.next-1, packed[row*width:])) {
				ids[row] = s.next - 1
				break
			}
		}
	}
}

func (x *keyIndex) isKey(id int32, key []uint64) bool {
	return slices.Equal(x.packed[int(id)*x.width:][:x.width], key[:x.width])
}

// homes sets the slot at which the search for each key starts, and returns the tags.
func (x *keyIndex) homes(a *table.Arena, packed []uint64, homes []int32) (tags []uint64) {
	tags = packed
	if x.width > 1 {
		tags = a.Make[uint64](len(homes))
		for row := range tags {
			tags[row] = tagOf(packed[row*x.width:][:x.width])
		}
	}
	shift := x.homeShift()
	for row, tag := range tags[:len(homes)] {
		homes[row] = int32(homeOf(tag, shift))
	}
	return tags
}

func (x *keyIndex) homeShift() uint { return uint(bits.LeadingZeros64(uint64(len(x.slots) - 1))) }

// homeOf stirs the tag otherwise than a rowHasher does, since the keys of one bucket agree in that.
func homeOf(tag uint64, shift uint) uint64 { return mix(^tag) >> (shift & 63) }

func tagOf(key []uint64) uint64 {
	tag := key[0]
	for _, word := range key[1:] {
		tag = mix(tag) + word
	}
	return tag
}

// slotsFor leaves at least a third of the slots empty, and most of them in a table that lives in the cache.
func slotsFor(keys int) int {
	const sparseUpTo = 1 << 14
	return 1 << bits.Len(uint(max(3*min(keys, sparseUpTo), keys+keys/2, 1)))
}

// rebuild makes the table anew, with room for so many more keys. It is direct if that is not much larger.
func (x *keyIndex) rebuild(more int) {
	const mostDirectBits, directPerKey = 24, 16
	x.isDirect = x.width == 1 && x.bits <= mostDirectBits && 1<<x.bits <= directPerKey*(x.count+more+1)
	x.direct, x.slots = x.direct[:0], x.slots[:0]
	if x.isDirect {
		x.direct = zeroed(x.direct, 1<<x.bits)
		for id, key := range x.packed {
			x.direct[key] = int32(id + 1)
		}
		return
	}
	x.slots = zeroed(x.slots, slotsFor(x.count+more))
	mask, shift := uint64(len(x.slots)-1), x.homeShift()
	for id := range x.count {
		tag := tagOf(x.packed[id*x.width:][:x.width])
		i := homeOf(tag, shift)
		for x.slots[i].next != 0 {
			i = (i + 1) & mask
		}
		x.slots[i] = slot{uint32(tag), uint32(tag >> 32), int32(id + 1)}
	}
}

// zeroed returns n zeros, in the memory of s if that has room.
func zeroed[T any](s []T, n int) []T {
	if n > cap(s) {
		s = memory.Make[T](n, n)
	}
	s = s[:n]
	clear(s) // even if it is new: a page that is read before it is written faults twice
	return s
}
