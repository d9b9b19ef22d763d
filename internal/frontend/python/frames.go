package python

import (
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/arrowrows"
)

// The kinds of frame. docs/server.md gives their layout.
const (
	linesFrame, valuesFrame, groupsFrame, ArrowFrame = 'L', 'V', 'G', 'A'
	taskFrame, pullFrame, failedFrame                = 'T', 'P', 'X'
	// OutputFrame tells a client whose elements follow, and EndFrame that no more do.
	OutputFrame, EndFrame = 'O', 'Z'
	// BatchFrame tells a client of one batch of a named job.
	BatchFrame = 'N'
	// InputFrame asks a client for a piece of one of its tables.
	InputFrame = 'I'
	// workFrame has how many elements a worker has taken, and where its time has gone.
	workFrame = 'W'
	// ConfirmFrame asks a client to say that it has dealt with all before.
	ConfirmFrame = 'C'
	// SampleFrame has some calls that a worker has made, for the client to repeat. The worker gets a verdictFrame.
	SampleFrame, verdictFrame = 'S', 'R'
)

const headerBytes = 1 + 8

// AppendFrame appends a header and the payload.
func AppendFrame(buf []byte, kind byte, payload []byte) []byte {
	return append(appendHeader(buf, kind, len(payload)), payload...)
}

func appendHeader(buf []byte, kind byte, size int) []byte {
	return binary.LittleEndian.AppendUint64(append(buf, kind), uint64(size))
}

var errDamagedFrame = errors.New("a frame is damaged")

func readFrame(r io.Reader) (kind byte, payload []byte, err error) {
	const largest = 1 << 32
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.LittleEndian.Uint64(header[1:])
	if size > largest {
		return 0, nil, errDamagedFrame
	}
	payload = make([]byte, size)
	_, err = io.ReadFull(r, payload)
	return header[0], payload, err
}

// Parts splits a list of byte strings. They point into the payload, which must not change.
func Parts(payload []byte) ([]string, error) {
	const word = 4
	if len(payload) < word || int(binary.LittleEndian.Uint32(payload)) >= len(payload)/word {
		return nil, errDamagedFrame
	}
	parts := make([]string, binary.LittleEndian.Uint32(payload))
	rest := codec.UnsafeString(payload[word*(1+len(parts)):])
	for i := range parts {
		size := int(binary.LittleEndian.Uint32(payload[word*(1+i):]))
		if size > len(rest) {
			return nil, errDamagedFrame
		}
		parts[i], rest = rest[:size], rest[size:]
	}
	return parts, nil
}

// A Framer gathers batches of lines, Values or columns into frames.
type Framer struct {
	// Send must not keep the payload.
	Send func(kind byte, payload []byte) error
	// Columns is the schema of batches of columns.
	Columns table.Schema
	// grouped says that each Value with a key starts a group.
	grouped bool

	kind     byte // of the open frame, or 0
	buf      []byte
	rows     []*table.Batch
	rowBytes int
	group    int64
	sent     time.Time
	// sentBytes counts those of all frames so far.
	sentBytes int
}

const (
	frameBytes, arrowFrameBytes = 256 << 10, 4 << 20
	// longestWait keeps the first elements, and those of a slow input, from waiting for a frame to fill.
	longestWait = 50 * time.Millisecond
)

// Add takes a batch.
func (f *Framer) Add(batch codec.Batch) (err error) {
	switch batch := batch.(type) {
	case []string:
		for i := 0; i < len(batch) && err == nil; i++ {
			f.kind, f.buf = linesFrame, append(append(f.buf, batch[i]...), '\n')
			err = f.flushIf(len(f.buf) >= frameBytes)
		}
	case []Value:
		for i := 0; i < len(batch) && err == nil; i++ {
			f.addValue(batch[i])
			err = f.flushIf(len(f.buf) >= frameBytes)
		}
	case *table.Batch:
		f.kind, f.rows, f.rowBytes = ArrowFrame, append(f.rows, batch), f.rowBytes+batch.Bytes()
	}
	if err != nil {
		return err
	}
	// The first frames double in size, so that a pilot run soon feels how slow their reader is.
	return f.flushIf(len(f.buf) > f.sentBytes || f.rowBytes >= arrowFrameBytes || time.Since(f.sent) > longestWait)
}

func (f *Framer) addValue(v Value) {
	if f.kind == 0 {
		f.kind, f.buf = valuesFrame, append(f.buf, protocol+listStart...)
	}
	if f.grouped {
		f.kind, f.group = groupsFrame, f.group+table.IntOf(v.Key != "")
		// Neighbouring groups need only differ.
		f.buf = append(f.buf, 'K', byte(f.group))
	}
	f.buf = append(f.buf, v.Pickle...)
}

func (f *Framer) flushIf(due bool) (err error) {
	if !due || f.kind == 0 {
		return nil
	}
	switch f.kind {
	case linesFrame:
		f.buf = f.buf[:len(f.buf)-1]
	case ArrowFrame:
		f.buf, err = arrowrows.Encode(f.Columns, f.rows...)
	default:
		f.buf = append(f.buf, listEnd+stop...)
	}
	if err == nil {
		err = f.Send(f.kind, f.buf)
	}
	f.sentBytes += len(f.buf)
	f.kind, f.buf, f.rows, f.rowBytes, f.sent = 0, f.buf[:0], nil, 0, time.Now()
	return err
}

// Flush sends what is waiting.
func (f *Framer) Flush() error { return f.flushIf(true) }
