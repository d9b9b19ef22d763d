package state

import (
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// A segment's file is a line with its version, and then frames. A frame is its length and its CRC-32C, in four bytes
// each with the lowest first, and then its content. The first has the columns, as JSON, and each other a batch.

const (
	firstLine   = "dalang state 1\n"
	frameHeader = 8
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("it is damaged")
)

// beginFrame leaves room for the header, which endFrame fills in once the content has been appended.
func beginFrame(buf []byte) []byte { return append(buf[:0], make([]byte, frameHeader)...) }

func endFrame(frame []byte) []byte {
	content := frame[frameHeader:]
	binary.LittleEndian.PutUint32(frame, uint32(len(content)))
	binary.LittleEndian.PutUint32(frame[4:], crc32.Checksum(content, castagnoli))
	return frame
}

// A frameReader goes through the frames of a file.
type frameReader struct {
	file         *os.File
	offset, size int64
}

// openFrames checks the first line of a segment. The caller closes the file.
func openFrames(folder *Folder, s Segment) (*frameReader, error) {
	file, err := os.Open(folder.Path(s.File))
	if err != nil {
		return nil, err
	}
	line := make([]byte, len(firstLine))
	if _, err := io.ReadFull(file, line); err != nil || string(line) != firstLine {
		return nil, errors.Join(errors.New("it is not a state file of version 1"), file.Close())
	}
	return &frameReader{file, int64(len(line)), s.Bytes}, nil
}

func (r *frameReader) hasMore() bool { return r.offset < r.size }

// next returns the content of a frame. One that is not wanted is passed over unread.
func (r *frameReader) next(isWanted bool) ([]byte, error) {
	var header [frameHeader]byte
	if _, err := r.file.ReadAt(header[:], r.offset); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	start, length := r.offset+frameHeader, int64(binary.LittleEndian.Uint32(header[:]))
	r.offset = start + length
	if r.offset > r.size {
		return nil, errDamaged
	}
	if !isWanted {
		return nil, nil
	}
	content := make([]byte, length)
	if _, err := r.file.ReadAt(content, start); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if crc32.Checksum(content, castagnoli) != binary.LittleEndian.Uint32(header[4:]) {
		return nil, errDamaged
	}
	return content, nil
}

// EncodeColumns returns JSON that has every detail of their types. Kinds go by their names, and units in nanoseconds.
func EncodeColumns(columns table.Schema) ([]byte, error) {
	spellings := json.JoinMarshalers(
		json.MarshalFunc(func(k table.Kind) ([]byte, error) { return json.Marshal(k.String()) }),
		json.MarshalFunc(func(unit time.Duration) ([]byte, error) { return json.Marshal(int64(unit)) }),
	)
	return json.Marshal(columns, json.WithMarshalers(spellings), json.OmitZeroStructFields(true))
}

// DecodeColumns undoes EncodeColumns.
func DecodeColumns(text []byte) (columns table.Schema, _ error) {
	spellings := json.JoinUnmarshalers(
		json.UnmarshalFunc(decodeKind),
		json.UnmarshalFunc(func(text []byte, unit *time.Duration) error { return json.Unmarshal(text, (*int64)(unit)) }),
	)
	err := json.Unmarshal(text, &columns, json.WithUnmarshalers(spellings), json.RejectUnknownMembers(true))
	return columns, err
}

func decodeKind(text []byte, kind *table.Kind) error {
	for *kind = table.Null; *kind <= table.Struct; *kind++ {
		if string(text) == `"`+kind.String()+`"` {
			return nil
		}
	}
	return fmt.Errorf("there is no type %s", text)
}
