package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// seenFiles are those of a folder that a named job has read, by their paths in it.
type seenFiles map[string]seenFile

type seenFile struct {
	size, modified int64
	// content is the store's version, or on a disk a checksum.
	content string
	// gone is the Unix time at which the file was first missed, or 0.
	gone int64
}

const seenVersion = 1

// encode writes the version, the count, and then the files in order. Each path is the length of the start that it
// shares with the one before, and its rest. Numbers are varints, and a text follows its length.
func (s seenFiles) encode() []byte {
	data := binary.AppendVarint([]byte{seenVersion}, int64(len(s)))
	appendText := func(text string) { data = append(binary.AppendVarint(data, int64(len(text))), text...) }
	last := ""
	for _, path := range slices.Sorted(maps.Keys(s)) {
		shared := 0
		for shared < min(len(last), len(path)) && last[shared] == path[shared] {
			shared++
		}
		f := s[path]
		for _, number := range []int64{int64(shared), f.size, f.modified, f.gone} {
			data = binary.AppendVarint(data, number)
		}
		appendText(path[shared:])
		appendText(f.content)
		last = path
	}
	return data
}

var errSeenDamaged = errors.New("the list of the files that have been read is damaged")

func decodeSeen(data []byte) (seenFiles, error) {
	if len(data) == 0 {
		return seenFiles{}, nil
	}
	if data[0] != seenVersion {
		const text = "the list of the files that have been read has format version %d, and this dalang reads version %d"
		return nil, fmt.Errorf(text, data[0], seenVersion)
	}
	r := seenReader{Buffer: bytes.NewBuffer(data[1:])}
	count := r.length(r.Len())
	s := make(seenFiles, count)
	path := ""
	for i := 0; i < count && !r.isDamaged; i++ {
		shared := r.length(len(path))
		f := seenFile{size: r.number(), modified: r.number(), gone: r.number()}
		path = path[:shared] + r.text()
		f.content = r.text()
		s[path] = f
	}
	if r.isDamaged {
		return nil, errSeenDamaged
	}
	return s, nil
}

type seenReader struct {
	*bytes.Buffer
	isDamaged bool
}

func (r *seenReader) number() int64 {
	n, err := binary.ReadVarint(r)
	r.isDamaged = r.isDamaged || err != nil
	return n
}

func (r *seenReader) length(most int) int {
	n := r.number()
	if n < 0 || n > int64(most) {
		r.isDamaged = true
		return 0
	}
	return int(n)
}

func (r *seenReader) text() string {
	length := r.length(r.Len())
	text := string(r.Next(length))
	r.isDamaged = r.isDamaged || len(text) < length
	return text
}
