package parquetrows

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/dalang/dalang/internal/system/storage"
)

// seal adds what the library leaves out to a file of one row group: a checksum for each page, and the statistics
// of text and bytes, which texts has by leaf. The pages grow, so their places in the footer are set anew.
func seal(encoded []byte, texts map[int]*textStatistics) ([]byte, error) {
	footer, err := readFooter(storage.File{Size: int64(len(encoded))}, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	group := footer.RowGroups[0]
	const roomPerChunk = 64 + 2*boundLength
	out := make([]byte, 0, len(encoded)+roomPerChunk*len(group.Columns))
	out = append(out, magic...)
	for leaf, column := range group.Columns {
		span, err := chunkSpan(footer, 0, leaf)
		if err != nil {
			return nil, err
		}
		chunk, start := column.MetaData, int64(len(out))
		firstDataPage := chunk.DataPageOffset
		for offset := span.Start; offset < span.End; {
			if offset == firstDataPage {
				chunk.DataPageOffset = int64(len(out))
			}
			var header page
			size, _ := header.parseHeader(encoded[offset:span.End])
			header.start = int64(size)
			page := encoded[offset:][:size+header.storedBytes]
			out = appendWithChecksum(out, page, header)
			offset += int64(len(page))
		}
		if span.Start < firstDataPage {
			chunk.DictionaryPageOffset = &start
		}
		growth := int64(len(out)) - start - chunk.TotalCompressedSize
		chunk.TotalCompressedSize += growth
		chunk.TotalUncompressedSize += growth
		group.TotalByteSize += growth
		column.FileOffset = 0 // which is deprecated
		if s := texts[leaf]; s != nil {
			s.store(footer, leaf)
		}
	}
	group.FileOffset = new(int64(len(magic)))
	group.TotalCompressedSize = new(int64(len(out) - len(magic)))

	sealed := bytes.NewBuffer(out)
	j := joiner{out: sealed, footer: footer}
	err = j.finish()
	return sealed.Bytes(), err
}

// appendWithChecksum puts that field into a page's header, after the size of the body.
//
// In Thrift's compact protocol a field starts with a byte whose low half is its type, and whose high half is how far
// its number is above that of the field before. So the field that follows the new one moves one closer.
func appendWithChecksum(out, data []byte, header page) []byte {
	const oneAbove, int32Type = 1 << 4, 5
	out = append(out, data[:header.sizesEnd]...)
	out = append(out, oneAbove|int32Type)
	out = binary.AppendVarint(out, int64(int32(crc32.ChecksumIEEE(data[header.start:]))))
	out = append(out, data[header.sizesEnd]-oneAbove)
	return append(out, data[header.sizesEnd+1:]...)
}
