package parquetrows

import (
	"fmt"
	"hash/crc32"
	"io"

	"github.com/dustin/go-humanize"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/bitpack"
	"github.com/dalang/dalang/internal/system/buffers"
	"github.com/dalang/dalang/internal/system/storage"
)

// A column chunk is a row of pages, each a header and then a body. The first may be a dictionary. The body of a data
// page has the repetition levels, the definition levels, and the values that are not NULL. Version 1 compresses all
// three together, and version 2 only the values. A header may have the CRC-32 of the body as it is stored.

// The kinds of page.
const dataPage, indexPage, dictionaryPage, dataPageV2 = 0, 1, 2, 3

// A page is what a header says.
type page struct {
	kind int
	// number counts from 1 in its chunk.
	number int
	// start is where the body does.
	start              int64
	storedBytes, bytes int
	checksum           uint32
	hasChecksum        bool
	// entries counts the values and NULLs.
	entries  int
	encoding pq.Encoding
	// Version 1 has the encodings of the levels, and version 2 their lengths.
	defEncoding, repEncoding pq.Encoding
	defBytes, repBytes       int
	uncompressed             bool

	// stored is the body, if it has been fetched and not yet decompressed.
	stored []byte
}

// parseHeader fails if data does not start with a whole one.
func (p *page) parseHeader(data []byte) (size int, ok bool) {
	r := thriftReader{rest: data}
	described := indexPage
	for f := range r.fields() {
		switch f {
		case thriftField{1, thriftInt32}:
			p.kind = r.int32()
		case thriftField{2, thriftInt32}:
			p.bytes = r.int32()
		case thriftField{3, thriftInt32}:
			p.storedBytes = r.int32()
		case thriftField{4, thriftInt32}:
			p.checksum, p.hasChecksum = uint32(r.int32()), true
		case thriftField{5, thriftStruct}:
			described = dataPage
			p.parseV1(&r)
		case thriftField{7, thriftStruct}:
			described = dictionaryPage
			p.parseV1(&r) // which starts alike
		case thriftField{8, thriftStruct}:
			described = dataPageV2
			p.parseV2(&r)
		default:
			r.skip(f.of)
		}
	}
	isSound := described == p.kind && min(p.bytes, p.storedBytes, p.entries, p.defBytes, p.repBytes) >= 0
	return len(data) - len(r.rest), !r.failed && isSound && p.defBytes+p.repBytes <= min(p.bytes, p.storedBytes)
}

func (p *page) parseV1(r *thriftReader) {
	for f := range r.fields() {
		switch f {
		case thriftField{1, thriftInt32}:
			p.entries = r.int32()
		case thriftField{2, thriftInt32}:
			p.encoding = pq.Encoding(r.int32())
		case thriftField{3, thriftInt32}:
			p.defEncoding = pq.Encoding(r.int32())
		case thriftField{4, thriftInt32}:
			p.repEncoding = pq.Encoding(r.int32())
		default:
			r.skip(f.of)
		}
	}
}

func (p *page) parseV2(r *thriftReader) {
	for f := range r.fields() {
		switch f {
		case thriftField{1, thriftInt32}:
			p.entries = r.int32()
		case thriftField{4, thriftInt32}:
			p.encoding = pq.Encoding(r.int32())
		case thriftField{5, thriftInt32}:
			p.defBytes = r.int32()
		case thriftField{6, thriftInt32}:
			p.repBytes = r.int32()
		case thriftField{7, thriftFalse}:
			p.uncompressed = true
		default:
			r.skip(f.of)
		}
	}
}

func (p *page) isCoded() bool {
	return p.encoding == pq.Encodings.RLEDict || p.encoding == pq.Encodings.PlainDict
}

func (p *page) check(checksum uint32) error {
	if checksum != p.checksum {
		return damaged("page %d does not match its checksum", p.number)
	}
	return nil
}

// A pageReader goes from header to header of a column chunk, and reads a body only when it is asked to.
type pageReader struct {
	contents io.ReaderAt
	// span and entriesLeft are of the pages that are still to come.
	span        storage.Span
	entriesLeft int64
	pages       int
	codec       compress.Compression
	// mostBytes limits a page.
	mostBytes int64

	// ahead has the bytes from aheadStart on that came with the latest header, which may be several small pages.
	ahead      []byte
	aheadStart int64
}

func (r *pageReader) close() { buffers.Free(r.ahead) }

// next returns the next data page or dictionary.
func (r *pageReader) next() (page, error) {
	for {
		if r.entriesLeft == 0 || r.span.Start >= r.span.End {
			return page{}, errTooFew
		}
		p, err := r.readHeader()
		if err != nil {
			return p, err
		}
		r.span.Start = p.start + int64(p.storedBytes)
		switch {
		case r.span.Start > r.span.End:
			return p, damaged("page %d does not end within its column", p.number)
		case p.kind == indexPage:
			continue
		case p.kind == dictionaryPage:
			return p, nil
		case int64(p.entries) > r.entriesLeft:
			return p, damaged("page %d has %d values, where the footer leaves %d", p.number, p.entries, r.entriesLeft)
		}
		r.entriesLeft -= int64(p.entries)
		return p, nil
	}
}

// known returns the bytes from an offset on that have been read ahead.
func (r *pageReader) known(offset int64) []byte {
	if offset < r.aheadStart || offset > r.aheadStart+int64(len(r.ahead)) {
		return nil
	}
	return r.ahead[offset-r.aheadStart:]
}

// headerBytes is read at first. Nearly every header is shorter.
const headerBytes = 2 << 10

// readHeader reads more and more until it has a whole one, since a header does not say how long it is.
func (r *pageReader) readHeader() (page, error) {
	const growth, longest = 8, 4 << 20
	r.pages++
	left := min(r.span.End-r.span.Start, longest)
	for wanted := int64(headerBytes); ; wanted *= growth {
		p, data := page{number: r.pages}, r.known(r.span.Start)
		if size, ok := p.parseHeader(data); ok {
			p.start = r.span.Start + int64(size)
			return p, nil
		}
		if int64(len(data)) >= left {
			return p, damaged("the header of page %d cannot be read", p.number)
		}
		buffers.Free(r.ahead)
		r.ahead, r.aheadStart = buffers.New(int(min(wanted, left))), r.span.Start
		if err := readFully(r.contents, r.ahead, r.aheadStart); err != nil {
			return p, err
		}
	}
}

func readFully(contents io.ReaderAt, to []byte, offset int64) error {
	if len(to) == 0 {
		return nil
	}
	n, err := contents.ReadAt(to, offset)
	switch {
	case n == len(to):
		return nil
	case err == io.EOF:
		return io.ErrUnexpectedEOF
	}
	return err
}

// newBody returns a buffer with the slack that unpacking needs.
func newBody(size int) []byte { return buffers.New(size + bitpack.Slack)[:size] }

func freeBody(body []byte) {
	table.Poison(body)
	buffers.Free(body)
}

// fetch reads a body as it is stored.
func (r *pageReader) fetch(p *page) error {
	if p.stored != nil {
		return nil
	}
	if size := int64(max(p.bytes, p.storedBytes)); size > r.mostBytes {
		const text = "page %d takes %s, and the limit of the page size is %s"
		return fmt.Errorf(text, p.number, humanize.IBytes(uint64(size)), humanize.IBytes(uint64(r.mostBytes)))
	}
	stored := newBody(p.storedBytes)
	known := copy(stored, r.known(p.start))
	if err := readFully(r.contents, stored[known:], p.start+int64(known)); err != nil {
		return err
	}
	p.stored = stored
	return nil
}

// body returns that of a page, checked and decompressed. The caller frees it.
func (r *pageReader) body(p *page) ([]byte, error) {
	if err := r.fetch(p); err != nil {
		return nil, err
	}
	stored := p.stored
	p.stored = nil
	if p.hasChecksum {
		if err := p.check(crc32.ChecksumIEEE(stored)); err != nil {
			return nil, err
		}
	}
	if r.codec == compress.Codecs.Uncompressed || p.uncompressed {
		return stored, nil
	}
	defer freeBody(stored)
	body := newBody(p.bytes)
	levels := copy(body, stored[:p.repBytes+p.defBytes])
	if err := decompress(r.codec, body[levels:], stored[levels:]); err != nil {
		return nil, fmt.Errorf("page %d: %w", p.number, err)
	}
	return body, nil
}

// checkChunk reads a chunk only to check it. It passes over the bodies that have no checksum.
func checkChunk(contents io.ReaderAt, span storage.Span, entries int64) error {
	const pieceBytes = 256 << 10
	r := pageReader{contents: contents, span: span, entriesLeft: entries}
	defer r.close()
	buffer := buffers.New(pieceBytes)
	defer buffers.Free(buffer)
	for r.entriesLeft > 0 {
		p, err := r.next()
		if err != nil {
			return err
		}
		if !p.hasChecksum {
			continue
		}
		sum := crc32.NewIEEE()
		if _, err := io.CopyBuffer(sum, io.NewSectionReader(contents, p.start, int64(p.storedBytes)), buffer); err != nil {
			return err
		}
		if err := p.check(sum.Sum32()); err != nil {
			return err
		}
	}
	return nil
}
