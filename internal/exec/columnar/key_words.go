package columnar

import (
	"math/bits"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// keyWords returns the values of a flat key as integers that are equal where the values are. A decimal takes a second
// one, which is 0 if it fits in the first, and excess is nil if all do. Texts and nested values have no words.
func keyWords(a *table.Arena, v table.Vector) (words, excess []int64, hasWords bool) {
	switch values := v.Values.(type) {
	case table.Slice[bool]:
		words = a.Make[int64](len(values))
		for i, value := range values {
			words[i] = table.IntOf(value)
		}
		return words, nil, true
	case table.Slice[float64]:
		return expr.FloatRanks(a, values), nil, true
	case table.Slice[table.Wide]:
		words, excess = a.Make[int64](len(values)), a.Make[int64](len(values))
		for i, w := range values {
			words[i] = int64(w.Lo)
			excess[i] = w.Hi - words[i]>>63
		}
		return words, excess, true
	}
	words, hasWords = v.Integers()
	return words, nil, hasWords
}

// keyTexts returns the values of a flat key that has no words, as texts that are equal where the values are.
func keyTexts(v table.Vector, encoder *table.Keys) []string {
	if texts, areTexts := v.Values.(table.Slice[string]); areTexts {
		return texts
	}
	return encoder.Of([]table.Vector{v}, v.Len())
}

// mix spreads every bit of a word over its hash: it folds the halves of a 128-bit product together.
func mix(word uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(word^0x2d358dccaa6c78a5, golden)
	return (high ^ low) * 0xd6e8feb86659fd93
}

// A rowHasher hashes keys by their values, so alike in any encoding and in any process. It serves one goroutine.
type rowHasher struct {
	texts   *codec.Keys[string]
	encoder table.Keys
}

// hash returns one for each row of some keys.
func (h *rowHasher) hash(a *table.Arena, rows int, keys []table.Vector) []uint64 {
	hashes := a.Zeros[uint64](rows)
	for _, key := range keys {
		for i, word := range h.words(a, key.Load(a))[:rows] {
			hashes[i] = mix(hashes[i] + uint64(word))
		}
	}
	return hashes
}

// words returns one for each value, which other values seldom have.
func (h *rowHasher) words(a *table.Arena, key table.Vector) []int64 {
	const ofNull, excessFactor = 0x5bd1e9955bd1e995, 0x2545f4914f6cdd1d
	if dictionary, codes := key.Coded(); dictionary != nil && dictionary.Entries.Len() < len(codes) {
		return table.Gather(a, h.words(a, dictionary.Entries), codes)
	}
	key = key.Flat(a)
	words, excess, hasWords := keyWords(a, key)
	if !hasWords {
		if h.texts == nil {
			h.texts = codec.NewKeys[string]()
		}
		words = a.Make[int64](key.Len())
		_ = h.texts.Hash(keyTexts(key, &h.encoder), table.View[uint64](words)) // text always has a hash
	}
	if excess == nil && key.Nulls == nil {
		return words
	}
	words = append(a.Make[int64](len(words))[:0], words...)
	for i, word := range excess {
		words[i] += word * excessFactor
	}
	for i, null := range key.Nulls {
		if null {
			words[i] = ofNull
		}
	}
	return words
}

// route returns the bucket of each row. An exchange is depth 0. Each deeper split of one bucket stirs the hash anew,
// or all its rows would stay together.
func (h *rowHasher) route(a *table.Arena, rows int, keys []table.Vector, buckets, depth int) []int32 {
	routes := a.Make[int32](rows)
	for i, hash := range h.hash(a, rows, keys) {
		if depth > 0 {
			hash = mix(hash + uint64(depth))
		}
		routes[i] = int32(hash >> 32 * uint64(buckets) >> 32)
	}
	return routes
}
