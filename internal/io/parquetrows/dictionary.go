package parquetrows

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
)

// Past either of these a dictionary saves less than it costs, and the column chunk is written plainly.
const mostCodes, mostDictionaryBytes = 1 << 14, 1 << 20

// A dictionaryBuilder gives each different value of a column chunk a code. It is a hash table with linear probing,
// whose key is a word: a number itself, a text of up to seven bytes with its length, or else the hash of the text.
type dictionaryBuilder struct {
	// size is as fixedSize gives it.
	size int
	// plain is the body of the dictionary page. Entry i is from starts[i] up to starts[i+1].
	plain  []byte
	starts []int32
	keys   []uint64
	// slots has codes plus one, and is at most a quarter full.
	slots []uint16

	// translated has the code, plus one, of those entries of an input's dictionary that have been met.
	translating *table.Dictionary
	translated  []uint16
}

func (d *dictionaryBuilder) reset() {
	const firstSlots = 64
	d.plain, d.starts, d.keys, d.translating = d.plain[:0], append(d.starts[:0], 0), d.keys[:0], nil
	if d.slots == nil {
		d.slots = make([]uint16, firstSlots)
	}
	clear(d.slots)
}

func (d *dictionaryBuilder) len() int { return len(d.keys) }

func (d *dictionaryBuilder) entry(code uint32) []byte {
	return d.plain[d.starts[code]:d.starts[code+1]]
}

// firstSlot is Fibonacci hashing.
func firstSlot(key uint64, slots int) int {
	slot, _ := bits.Mul64((key^key>>32)*0x9e3779b97f4a7c15, uint64(slots))
	return int(slot)
}

// insert gives a code to the value that has just been appended to plain.
func (d *dictionaryBuilder) insert(key uint64, slot int) (code uint32) {
	d.keys, d.starts = append(d.keys, key), append(d.starts, int32(len(d.plain)))
	d.slots[slot] = uint16(len(d.keys))
	if 4*len(d.keys) > len(d.slots) {
		d.slots = make([]uint16, 2*len(d.slots))
		for i, key := range d.keys {
			slot = firstSlot(key, len(d.slots))
			for d.slots[slot] != 0 {
				slot = (slot + 1) & (len(d.slots) - 1)
			}
			d.slots[slot] = uint16(i + 1)
		}
	}
	return uint32(len(d.keys) - 1)
}

// encodeWords fills codes, unless the dictionary becomes too large.
func (d *dictionaryBuilder) encodeWords(codes []uint32, words []uint64) (fit bool) {
	codes = codes[:len(words)]
	slots, keys := d.slots, d.keys
	for i, word := range words {
		slot := firstSlot(word, len(slots))
		for slots[slot] != 0 && keys[slots[slot]-1] != word {
			slot = (slot + 1) & (len(slots) - 1)
		}
		if slots[slot] != 0 {
			codes[i] = uint32(slots[slot] - 1)
			continue
		}
		if len(keys) == mostCodes {
			return false
		}
		d.plain = binary.LittleEndian.AppendUint64(d.plain, word)[:len(d.plain)+d.size]
		codes[i] = d.insert(word, slot)
		slots, keys = d.slots, d.keys
	}
	return true
}

var textSeed = maphash.MakeSeed()

// longestInKey is the longest text that is its own key.
const longestInKey = 7

func keyOf(text string) uint64 {
	if len(text) > longestInKey {
		return maphash.String(textSeed, text) | 1<<63
	}
	key := uint64(len(text))
	for i := range len(text) {
		key = key<<8 | uint64(text[i])
	}
	return key
}

func (d *dictionaryBuilder) encodeText(text string) (code uint32, fits bool) {
	key := keyOf(text)
	slot := firstSlot(key, len(d.slots))
	for ; d.slots[slot] != 0; slot = (slot + 1) & (len(d.slots) - 1) {
		code = uint32(d.slots[slot] - 1)
		if d.keys[code] == key && (len(text) <= longestInKey || d.textOf(code) == text) {
			return code, true
		}
	}
	if d.len() == mostCodes || len(d.plain)+len(text) > mostDictionaryBytes {
		return 0, false
	}
	d.plain = appendText(d.plain, text, d.size)
	return d.insert(key, slot), true
}

func (d *dictionaryBuilder) textOf(code uint32) string {
	if d.size == 0 {
		return codec.UnsafeString(d.entry(code)[lengthBytes:])
	}
	return codec.UnsafeString(d.entry(code))
}

// appendText appends a plain byte array, which has its length before it unless it has a fixed size.
func appendText(plain []byte, text string, size int) []byte {
	if size == 0 {
		plain = binary.LittleEndian.AppendUint32(plain, uint32(len(text)))
	}
	return append(plain, text...)
}

// encodeTexts is encodeWords for byte arrays.
func (d *dictionaryBuilder) encodeTexts(codes []uint32, texts []string) (fit bool) {
	for i, text := range texts {
		codes[i], fit = d.encodeText(text)
		if !fit {
			return false
		}
	}
	return true
}

// translate is encodeTexts for those that have codes in another dictionary. It looks each up only once.
func (d *dictionaryBuilder) translate(codes []uint32, from *table.Dictionary, given []int32) (fit bool) {
	texts := from.Entries.As[string]()
	if d.translating != from {
		d.translating, d.translated = from, append(d.translated[:0], make([]uint16, len(texts))...)
	}
	for i, place := range given {
		if d.translated[place] == 0 {
			code, fits := d.encodeText(texts[place])
			if !fits {
				return false
			}
			d.translated[place] = uint16(code + 1)
		}
		codes[i] = uint32(d.translated[place] - 1)
	}
	return true
}
