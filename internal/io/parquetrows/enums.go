package parquetrows

import (
	"io"
	"slices"
	"strconv"
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/system/storage"
)

// Parquet has no place for the order of an enum's labels. Arrow, and so pandas, marks such a column as an ordered
// dictionary in its schema, and writes all the labels, in their order, as the dictionary page of each row group.
// dalang does the same. It also lists them in the footer (notes.go), as Polars does, which spares reading those pages.

// hasDictionaryOfLabels reports whether a type is an enum that can be written so.
func hasDictionaryOfLabels(t table.Type) bool {
	if t.Enum == nil || len(t.Enum.Labels) == 0 || len(t.Enum.Labels) > mostCodes {
		return false
	}
	return int(table.VectorOf(t.Enum.Labels, nil).TextBytes())+lengthBytes*len(t.Enum.Labels) <= mostDictionaryBytes
}

// polarsLabelsKey is the entry of an Arrow field that has them like "3;low4;high".
const polarsLabelsKey = "_PL_ENUM_VALUES2"

// polarsLabels returns nil unless the text is such a list.
func polarsLabels(text string) (labels []string) {
	for text != "" {
		digits, rest, _ := strings.Cut(text, ";")
		length, err := strconv.Atoi(digits)
		if err != nil || length < 0 || length > len(rest) {
			return nil
		}
		labels, text = append(labels, rest[:length]), rest[length:]
	}
	return labels
}

// enumOfDictionaries returns the one that all the row groups of a leaf agree on. It is nil if they do not, or if some
// values are not in a dictionary. Then the labels have no order, for pandas neither.
func enumOfDictionaries(footer *metadata.FileMetaData, leaf int, contents io.ReaderAt) (*table.Enum, error) {
	var groups []int
	var dictionaries []storage.Span
	for i, group := range footer.RowGroups {
		if group.NumRows == 0 {
			continue
		}
		span, err := chunkSpan(footer, i, leaf)
		if err != nil || !isAllCoded(footer, i, leaf) {
			return nil, nil //nolint:nilerr // It matters only if the column is read, which meets it again.
		}
		span.End = min(span.End, group.Columns[leaf].MetaData.DataPageOffset)
		groups, dictionaries = append(groups, i), append(dictionaries, span)
	}
	if store, isStore := contents.(storage.Reader); isStore {
		storage.Expect(store, 0, dictionaries)
	}
	var enum *table.Enum
	for i, group := range groups {
		labels, err := readLabels(footer, group, leaf, contents, dictionaries[i])
		if err != nil {
			return nil, inColumn(group, footer.Schema.Column(leaf).Path(), err)
		}
		if enum != nil && !slices.Equal(enum.Labels, labels) {
			return nil, nil
		}
		enum = &table.Enum{Labels: labels}
	}
	return enum, nil
}

func isAllCoded(footer *metadata.FileMetaData, group, leaf int) bool {
	chunk := footer.RowGroups[group].Columns[leaf]
	for _, counted := range chunk.MetaData.EncodingStats {
		if p := (page{encoding: pq.Encoding(counted.Encoding)}); counted.PageType != dictionaryPage && !p.isCoded() {
			return false
		}
	}
	return chunk.CryptoMetadata == nil && chunk.MetaData.GetDictionaryPageOffset() > 0
}

// readLabels decodes the dictionary page in a span.
func readLabels(
	footer *metadata.FileMetaData, group, leaf int, contents io.ReaderAt, span storage.Span,
) (labels []string, err error) {
	stored := footer.RowGroups[group].Columns[leaf].MetaData
	chunk := chunkReader{
		pages: pageReader{
			contents: contents, span: span, entriesLeft: stored.NumValues,
			codec: compress.Compression(stored.Codec), mostBytes: largestBytes,
		},
		column:      footer.Schema.Column(leaf),
		chunkArenas: spareArenas.Get().(*chunkArenas),
	}
	defer chunk.close()
	if err := chunk.nextPage(); err != nil {
		return nil, err
	}
	if err := chunk.loadDictionary(); err != nil {
		return nil, err
	}
	return chunk.dictionary.Entries.Detached().As[string](), nil
}
