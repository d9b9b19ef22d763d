package unsnappy

// Columns compress to elements of a few bytes each, whose kinds and lengths a processor cannot predict. A decoder that
// branches on them spends most of its time on wrong guesses. The loop in assembly treats all short elements alike:
// it looks the tag up in a table, picks the source by a conditional move, and always copies 16 bytes, of which the
// next element overwrites the excess. Rare elements, and those near the end of either buffer, are left to Go.

// The kinds of element.
const literal, copy1, copy2, copy4 = 0, 1, 2, 3

// longestInTag is the longest literal whose length is in its tag. Longer ones have it in the 1 to 4 bytes after.
const longestInTag = 60

// A meaning is what a tag says.
type meaning struct {
	length uint32
	// The distance of a copy is the bytes after the tag under this mask, and the high bits. That of a literal is 0.
	mask, high uint32
	// nearest is the least distance at which one move of 16 bytes does it.
	nearest uint32
}

var meanings = func() (meanings [256]meaning) {
	const moved, never = 16, 1 << 16
	for tag := range uint32(len(meanings)) {
		m := meaning{length: tag>>2 + 1}
		switch tag & 3 {
		case copy1:
			m = meaning{length: tag>>2&7 + 4, mask: 0xff, high: tag >> 5 << 8}
			m.nearest = m.length
		case copy2:
			m.mask, m.nearest = 0xffff, m.length
		}
		if m.length > moved || tag&3 == copy4 {
			m.nearest = never
		}
		meanings[tag] = m
	}
	return meanings
}()

// margin is more than the assembly reads or writes from the start of an element on.
const margin = 80

// decodeUsual goes on from two positions until either reaches its limit, or an element is rare or invalid.
//
//go:noescape
func decodeUsual(to, block *byte, written, read, writeLimit, readLimit int, table *[256]meaning) (wrote, next int)

func decode(to, block []byte, read int) error {
	written := 0
	for read < len(block) {
		if written < len(to)-margin && read < len(block)-margin {
			written, read = decodeUsual(&to[0], &block[0], written, read, len(to)-margin, len(block)-margin, &meanings)
		}
		length, size := decodeElement(to, written, block[read:])
		if size == 0 {
			return errCorrupt
		}
		written += length
		read += size
	}
	if written != len(to) {
		return errCorrupt
	}
	return nil
}

// decodeElement returns the bytes that it has written and read, which are none if the element is invalid.
func decodeElement(to []byte, written int, element []byte) (length, size int) {
	m, kind := meanings[element[0]], element[0]&3
	length = int(m.length)
	size = [...]int{literal: 1 + max(length-longestInTag, 0), copy1: 2, copy2: 3, copy4: 5}[kind]
	if size > len(element) {
		return 0, 0
	}
	number := int(m.high)
	for i, b := range element[1:size] {
		number |= int(b) << (8 * i)
	}
	if kind == literal && size > 1 {
		length = number + 1
	}
	switch {
	case length > len(to)-written:
		return 0, 0
	case kind == literal && length <= len(element)-size:
		return length, size + copy(to[written:], element[size:size+length])
	case kind == literal, number == 0, number > written:
		return 0, 0
	}
	for i := written; i < written+length; i++ {
		to[i] = to[i-number]
	}
	return length, size
}
