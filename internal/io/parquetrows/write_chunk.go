package parquetrows

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/bitpack"
	"github.com/dalang/dalang/internal/system/storage"
)

// A page ends with the rows that take it to either of these. Small pages let a page index rule out more.
const pageRows, pageBytes = 16 << 10, 1 << 20

// A chunkWriter encodes one leaf, a row group at a time.
//
// A column chunk is either all coded or all plain. It starts coded, and its pages then wait as codes. If the dictionary
// becomes too large, or turns out to save nothing, they are written plainly after all. A plain page is compressed as
// soon as it ends.
type chunkWriter struct {
	*pageScratch
	column *schema.Column
	typ    table.Type
	size   int
	codec  compress.Compression
	// store, if set, gives values the form in which they are stored. err is the first that it has met.
	store conversion
	err   error
	// labels are those of an enum. They are the dictionary of each chunk, whether or not that pays.
	labels []string

	// The page at hand. defs is empty as long as each entry has a value.
	draft      draftPage
	defs, reps []uint32
	plain      []byte

	isCoded    bool
	dictionary dictionaryBuilder
	// codes has those of the pages that wait, and then those of the page at hand.
	codes   []uint32
	waiting []draftPage
	// resting counts the row groups for which no dictionary is tried, since the last was of no use.
	resting int

	writtenChunk
}

// A draftPage lacks only its values.
type draftPage struct {
	rows, entries, values, bytes int
	levels                       []byte
}

// A writtenChunk is the pages that are done, and what the footer and the page index will say of them.
type writtenChunk struct {
	data []byte
	// locations are within data.
	locations  []pageLocation
	statistics []writtenStatistics
	rows       int64
	entries    int64
	// rawBytes is the size of the pages before compression, and textBytes that of the byte arrays before encoding.
	rawBytes, textBytes int64
	// isInexact says that some interval does not fit in Parquet's type.
	isInexact bool
}

// pageScratch is the memory that all columns share.
type pageScratch struct {
	arena                  table.Arena
	body, stored, distinct []byte
}

// start begins a column chunk.
func (w *chunkWriter) start() {
	w.writtenChunk = writtenChunk{data: w.data[:0]}
	w.isCoded = w.resting == 0 && w.column.PhysicalType() != pq.Types.Boolean
	w.resting = max(w.resting-1, 0)
	w.codes = w.codes[:0]
	w.dictionary.reset()
	for _, label := range w.labels {
		w.dictionary.encodeText(label)
	}
}

// addFlat takes a loaded vector of a column that is not nested.
func (w *chunkWriter) addFlat(v table.Vector) {
	a, rows := &w.arena, v.Len()
	nulls := v.Nulls
	if dictionary, codes := v.Coded(); dictionary != nil && dictionary.Entries.Nulls != nil {
		nulls = table.Gather(a, dictionary.Entries.Nulls, codes)
	}
	if w.typ.Kind == table.Null {
		nulls = slices.Repeat([]bool{true}, rows)
	}
	e := leafEntries{values: v}
	if table.AnyTrue(nulls) {
		e.defs = table.View[uint32](a.Make[int32](rows))
		for i, null := range table.View[byte](nulls) {
			e.defs[i] = uint32(null ^ 1)
		}
		e.values = v.Gather(a, table.Keep(a, table.Every(rows), nulls, false))
	}
	w.add(e, rows)
}

// add takes the entries of some whole rows. Their defs may be nil if each has a value.
func (w *chunkWriter) add(e leafEntries, rows int) {
	values := e.values.Len()
	if e.defs != nil || len(w.defs) > 0 {
		w.addPresent(w.draft.entries)
		w.defs = append(w.defs, e.defs...)
	}
	w.reps = append(w.reps, e.reps...)
	w.draft.rows += rows
	w.draft.entries += max(len(e.defs), values)
	w.draft.values += values
	if values > 0 {
		w.addValues(e.values)
	}
}

// addPresent fills defs up to so many entries with the level of those that have a value.
func (w *chunkWriter) addPresent(entries int) {
	had := len(w.defs)
	w.defs = slices.Grow(w.defs, entries-had)[:entries]
	fillWith(w.defs[had:], uint32(w.column.MaxDefinitionLevel()))
}

func (w *chunkWriter) addValues(v table.Vector) {
	var words []uint64
	var texts []string
	flat := v.Flat(&w.arena)
	if w.store != nil {
		stored, err := w.store(&w.arena, flat)
		if err != nil {
			// Some values must stand in until the row group ends, and is refused.
			w.err, stored = cmp.Or(w.err, err), table.NewVector(table.Of(table.Int), v.Len())
		}
		v, flat = stored, stored
	}
	switch w.column.PhysicalType() {
	case pq.Types.Boolean:
		w.plain = append(w.plain, table.View[byte](flat.As[bool]())...)
		return
	case pq.Types.ByteArray:
		texts = flat.As[string]()
		bytes := flat.TextBytes()
		w.draft.bytes += int(bytes)
		w.textBytes += bytes
	case pq.Types.FixedLenByteArray:
		if w.typ.Kind == table.Numeric {
			texts = bigEndianTexts(&w.arena, flat.Plain(&w.arena).As[table.Wide](), w.size)
		} else {
			texts = flat.As[string]()
		}
	default:
		words = w.wordsOf(flat)
	}
	w.draft.bytes += v.Len() * max(w.size, lengthBytes)
	if w.isCoded && w.encode(v, words, texts) {
		return
	}
	w.stopCoding()
	w.plain = appendWords(w.plain, words, w.size)
	for _, text := range texts {
		w.plain = appendText(w.plain, text, w.size)
	}
}

// wordsOf returns numbers as words whose low bytes are their plain form.
func (w *chunkWriter) wordsOf(v table.Vector) []uint64 {
	if integers, are := v.Integers(); are {
		return table.View[uint64](integers)
	}
	if w.column.PhysicalType() == pq.Types.Double {
		return table.View[uint64](v.As[float64]())
	}
	words := w.arena.Make[uint64](v.Len())
	floats, _ := v.Values.(table.Slice[float64])
	for i, f := range floats {
		words[i] = uint64(math.Float32bits(float32(f)))
	}
	wides, _ := v.Values.(table.Slice[table.Wide])
	for i, wide := range wides {
		words[i] = wide.Lo
	}
	return words
}

func bigEndianTexts(a *table.Arena, wides []table.Wide, size int) []string {
	all, texts := a.Make[byte](decimalBytes * len(wides))[:0], a.Make[string](len(wides))
	for i, wide := range wides {
		all = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(all, uint64(wide.Hi)), wide.Lo)
		texts[i] = codec.UnsafeString(all[len(all)-size:])
	}
	return texts
}

func appendWords(plain []byte, words []uint64, size int) []byte {
	if size == 8 {
		return append(plain, table.View[byte](words)...)
	}
	had := len(plain)
	plain = slices.Grow(plain, 4*len(words))[:had+4*len(words)]
	halves := table.View[uint32](plain[had:])[:len(words)]
	for i, word := range words {
		halves[i] = uint32(word)
	}
	return plain
}

// encode adds the codes of some values, unless it is time to give the dictionary up.
func (w *chunkWriter) encode(v table.Vector, words []uint64, texts []string) (fit bool) {
	// If hardly any of so many values repeat, there are more different ones than there can be codes.
	const telling = 4096
	had := len(w.codes)
	codes := slices.Grow(w.codes, v.Len())[:had+v.Len()]
	switch from, given := v.Coded(); {
	case words != nil:
		fit = w.dictionary.encodeWords(codes[had:], words)
	case from != nil && w.size == 0 && from.Entries.Len() <= mostCodes:
		fit = w.dictionary.translate(codes[had:], from, given)
	default:
		fit = w.dictionary.encodeTexts(codes[had:], texts)
	}
	if !fit || w.labels == nil && len(codes) >= telling && w.dictionary.len() > len(codes)-len(codes)/16 {
		const rest = 3
		w.resting = rest
		return false
	}
	w.codes = codes
	return true
}

// stopCoding makes plain values of the codes that there are.
func (w *chunkWriter) stopCoding() {
	if !w.isCoded {
		return
	}
	w.isCoded = false
	codes := w.codes
	decode := func(n int) {
		for _, code := range codes[:n] {
			w.plain = append(w.plain, w.dictionary.entry(code)...)
		}
		codes = codes[n:]
	}
	for _, page := range w.waiting {
		decode(page.values)
		w.writePlain(page)
	}
	w.waiting = nil
	decode(len(codes))
}

func (w *chunkWriter) isPageFull() bool {
	return w.draft.rows >= pageRows || w.draft.bytes >= pageBytes
}

func (w *chunkWriter) endPage() {
	if w.draft.entries == 0 {
		return
	}
	page := w.draft
	if highest := w.column.MaxRepetitionLevel(); highest > 0 {
		page.levels = appendLevels(page.levels, w.reps, page.entries, highest)
	}
	if len(w.defs) > 0 {
		w.addPresent(page.entries)
	}
	page.levels = appendLevels(page.levels, w.defs, page.entries, w.column.MaxDefinitionLevel())
	w.draft, w.defs, w.reps = draftPage{}, w.defs[:0], w.reps[:0]
	if w.isCoded {
		w.waiting = append(w.waiting, page)
		return
	}
	w.writePlain(page)
}

// appendLevels takes none to mean that all are the highest.
func appendLevels(data []byte, levels []uint32, entries int, highest int16) []byte {
	start, width := len(data)+lengthBytes, bits.Len16(uint16(highest))
	data = appendRuns(binary.LittleEndian.AppendUint32(data, 0), levels, width)
	if len(levels) == 0 {
		data = appendRepeats(data, uint32(highest), entries, width)
	}
	binary.LittleEndian.PutUint32(data[start-lengthBytes:], uint32(len(data)-start))
	return data
}

// finish writes the pages that are left.
func (w *chunkWriter) finish() {
	w.endPage()
	width, plainBytes := max(bits.Len(uint(max(w.dictionary.len(), 1)-1)), 1), 0
	for _, page := range w.waiting {
		plainBytes += page.bytes
	}
	if w.labels == nil && len(w.dictionary.plain)+len(w.codes)*width/8 >= plainBytes {
		w.stopCoding()
	}
	if !w.isCoded {
		return
	}
	w.writePage(dictionaryPage, w.dictionary.len(), pq.Encodings.Plain, w.dictionary.plain)
	codes := w.codes
	for _, page := range w.waiting {
		w.body = appendRuns(append(append(w.body[:0], page.levels...), byte(width)), codes[:page.values], width)
		w.writeDataPage(page, pq.Encodings.RLEDict, w.distinctOf(codes[:page.values]))
		codes = codes[page.values:]
	}
	w.waiting = nil
}

// distinctOf returns the plain values of some codes, once each.
func (w *chunkWriter) distinctOf(codes []uint32) []byte {
	used := w.arena.Zeros[bool](w.dictionary.len())
	for _, code := range codes {
		used[code] = true
	}
	w.distinct = w.distinct[:0]
	for code, isUsed := range used {
		if isUsed {
			w.distinct = append(w.distinct, w.dictionary.entry(uint32(code))...)
		}
	}
	return w.distinct
}

func (w *chunkWriter) writePlain(page draftPage) {
	w.body = append(w.body[:0], page.levels...)
	if w.column.PhysicalType() == pq.Types.Boolean {
		ones := table.View[uint32](w.arena.Make[int32](len(w.plain)))
		for i, one := range w.plain {
			ones[i] = uint32(one)
		}
		w.body = bitpack.Append(w.body, ones, 1)
	} else {
		w.body = append(w.body, w.plain...)
	}
	w.writeDataPage(page, pq.Encodings.Plain, w.plain)
	w.plain = w.plain[:0]
}

// writeDataPage takes the body from the scratch memory. plain has each of the page's values at least once.
func (w *chunkWriter) writeDataPage(page draftPage, encoding pq.Encoding, plain []byte) {
	start := int64(len(w.data))
	w.writePage(dataPage, page.entries, encoding, w.body)
	w.locations = append(w.locations, pageLocation{storage.Span{Start: start, End: int64(len(w.data))}, w.rows})
	w.statistics = append(w.statistics, w.statisticsOf(plain, int64(page.entries-page.values)))
	w.rows += int64(page.rows)
	w.entries += int64(page.entries)
}

func (w *chunkWriter) writePage(kind, entries int, encoding pq.Encoding, body []byte) {
	w.stored = compressInto(w.codec, w.stored, body)
	header := thriftWriter{data: w.data}
	header.integer(1, thriftInt32, int64(kind))
	header.integer(2, thriftInt32, int64(len(body)))
	header.integer(3, thriftInt32, int64(len(w.stored)))
	header.integer(4, thriftInt32, int64(int32(crc32.ChecksumIEEE(w.stored))))
	header.field(5+kind, thriftStruct) // which is 5 for a data page, and 7 for a dictionary
	header.within(func() {
		header.integer(1, thriftInt32, int64(entries))
		header.integer(2, thriftInt32, int64(encoding))
		if kind == dataPage {
			header.integer(3, thriftInt32, int64(pq.Encodings.RLE))
			header.integer(4, thriftInt32, int64(pq.Encodings.RLE))
		}
	})
	data := header.end()
	w.rawBytes += int64(len(data) - len(w.data) + len(body))
	w.data = append(data, w.stored...)
}
