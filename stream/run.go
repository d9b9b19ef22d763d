package stream

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sort"
	"sync"
)

// A run is a file of entries in the order of their keys. An entry is a key and a value, each after its length in
// four bytes. Memory has the first key of each block of entries, so a lookup reads one block.
type run struct {
	file   *os.File
	size   int64
	blocks []block
	// indexBytes is about the memory that the blocks take.
	indexBytes int64
}

type block struct {
	firstKey   string
	start, end int64
}

const blockBytes, lengthBytes = 4 << 10, 4

type runWriter struct {
	*run
	out *bufio.Writer
}

func writeRun(path string, fill func(*runWriter) error) (*run, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	w := &runWriter{&run{file: file}, bufio.NewWriter(file)}
	if err := cmp.Or(fill(w), w.out.Flush()); err != nil {
		w.remove()
		return nil, err
	}
	return w.run, nil
}

// add takes a key that is greater than all before.
func (w *runWriter) add(key, value string) {
	const bytesPerBlock = 48
	if len(w.blocks) == 0 || w.size-w.blocks[len(w.blocks)-1].start >= blockBytes {
		w.blocks = append(w.blocks, block{firstKey: key, start: w.size})
		w.indexBytes += int64(len(key)) + bytesPerBlock
	}
	entry := w.out.AvailableBuffer()
	for _, text := range [...]string{key, value} {
		entry = append(binary.LittleEndian.AppendUint32(entry, uint32(len(text))), text...)
	}
	_, _ = w.out.Write(entry) // Flush reports any error
	w.size += int64(len(entry))
	w.blocks[len(w.blocks)-1].end = w.size
}

// remove leaves what it cannot to the removal of the folder.
func (r *run) remove() {
	_ = r.file.Close()
	_ = os.Remove(r.file.Name())
}

var blockBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (r *run) get(key []byte) (value string, exists bool, _ error) {
	after := sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].firstKey > string(key) })
	if after == 0 {
		return "", false, nil
	}
	buffer := blockBuffers.Get().(*bytes.Buffer)
	defer blockBuffers.Put(buffer)
	entries, err := r.read(r.blocks[after-1], buffer)
	for len(entries) > 0 {
		var stored, value []byte
		stored, value, entries = cutEntry(entries)
		if bytes.Equal(stored, key) {
			return string(value), true, nil
		}
	}
	return "", false, err
}

// read returns the entries of a block, in the memory of a buffer.
func (r *run) read(b block, buffer *bytes.Buffer) ([]byte, error) {
	buffer.Grow(int(b.end - b.start))
	entries := buffer.AvailableBuffer()[:b.end-b.start]
	if _, err := r.file.ReadAt(entries, b.start); err != nil {
		if errors.Is(err, io.EOF) {
			err = errors.New("a temporary file of totals has been cut short")
		}
		return nil, err
	}
	return entries, nil
}

func cutEntry(entries []byte) (key, value, rest []byte) {
	cut := func(from []byte) (text, rest []byte) {
		end := lengthBytes + binary.LittleEndian.Uint32(from)
		return from[lengthBytes:end], from[end:]
	}
	key, rest = cut(entries)
	value, rest = cut(rest)
	return key, value, rest
}

// A cursor goes through a run's entries.
type cursor struct {
	key, value string
	err        error

	run     *run
	unread  []block
	entries []byte
	buffer  bytes.Buffer
}

func (r *run) open() *cursor { return &cursor{run: r, unread: r.blocks} }

// next reports false at the end, and after an error.
func (c *cursor) next() bool {
	if len(c.entries) == 0 && len(c.unread) > 0 && c.err == nil {
		c.entries, c.err = c.run.read(c.unread[0], &c.buffer)
		c.unread = c.unread[1:]
	}
	if len(c.entries) == 0 {
		return false
	}
	key, value, rest := cutEntry(c.entries)
	c.key, c.value, c.entries = string(key), string(value), rest
	return true
}

// merge takes the newer value of a key that both have.
func merge(w *runWriter, older, newer *cursor) error {
	hasOlder, hasNewer := older.next(), newer.next()
	for hasOlder || hasNewer {
		switch {
		case hasOlder && hasNewer && older.key == newer.key:
			hasOlder = older.next()
		case !hasNewer || hasOlder && older.key < newer.key:
			w.add(older.key, older.value)
			hasOlder = older.next()
		default:
			w.add(newer.key, newer.value)
			hasNewer = newer.next()
		}
	}
	return cmp.Or(older.err, newer.err)
}
