package table

import (
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"
)

// Inside a list, map or struct, values are as a Record holds them.

func nestedBytes(value any) int {
	const boxBytes, entryBytes = 32, 32
	bytes := boxBytes
	switch value := value.(type) {
	case string:
		bytes += len(value)
	case []byte:
		bytes += len(value)
	case []any:
		for _, element := range value {
			bytes += nestedBytes(element)
		}
	case map[string]any:
		for key, element := range value {
			bytes += entryBytes + len(key) + nestedBytes(element)
		}
	}
	return bytes
}

func appendNested(buf []byte, value any) []byte {
	switch value := value.(type) {
	case bool:
		return append(buf, byte(Bool), byte(IntOf(value)))
	case int64:
		return appendShort(append(buf, byte(Int)), value)
	case float64:
		return binary.LittleEndian.AppendUint64(append(buf, byte(Float)), math.Float64bits(value))
	case Decimal:
		return appendWide(append(buf, byte(Numeric), byte(value.scale)), value.digits)
	case string:
		return appendText(append(buf, byte(Text)), value)
	case []byte:
		return appendText(append(buf, byte(Bytes)), string(value))
	case time.Time:
		return appendShort(append(buf, byte(Instant)), value.UnixMicro())
	case []any:
		buf = appendShort(append(buf, byte(List)), int64(len(value)))
		for _, element := range value {
			buf = appendNested(buf, element)
		}
		return buf
	case map[string]any:
		buf = appendShort(append(buf, byte(Map)), int64(len(value)))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			buf = appendNested(appendText(buf, key), value[key])
		}
		return buf
	}
	return append(buf, byte(Null))
}

func readNested(data string) (value any, rest string) {
	kind, data := Kind(data[0]), data[1:]
	switch kind {
	case Null:
		return nil, data
	case Bool:
		return data[0] == 1, data[1:]
	case Float:
		return math.Float64frombits(readWord(data)), data[8:]
	case Numeric:
		digits, rest := readWide(data[2:], data[1])
		return NewDecimal(digits, int(data[0])), rest
	case Text:
		return readText(data[1:], data[0])
	case Bytes:
		text, rest := readText(data[1:], data[0])
		return []byte(text), rest
	}
	n, data := readShort(data[1:], data[0])
	switch kind {
	case Int:
		return n, data
	case Instant:
		return time.UnixMicro(n).UTC(), data
	case List:
		list := make([]any, n)
		for i := range list {
			list[i], data = readNested(data)
		}
		return list, data
	}
	entries := make(map[string]any, n)
	for range n {
		var key string
		key, data = readText(data[1:], data[0])
		entries[key], data = readNested(data)
	}
	return entries, data
}

// cloneNested lets a Go function change what it is given.
func cloneNested(value any) any {
	switch value := value.(type) {
	case []byte:
		return slices.Clone(value)
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = cloneNested(element)
		}
		return list
	case map[string]any:
		entries := make(map[string]any, len(value))
		for key, element := range value {
			entries[key] = cloneNested(element)
		}
		return entries
	}
	return value
}

// Each number starts with a tag. For an integer it is shortTag plus the number of bytes that follow.
const (
	longTag = iota
	shortTag
)

func appendShort(buf []byte, n int64) []byte {
	zigzag := uint64(n<<1 ^ n>>63)
	size := (bits.Len64(zigzag) + 7) / 8
	buf = binary.LittleEndian.AppendUint64(append(buf, byte(shortTag+size)), zigzag)
	return buf[:len(buf)-8+size]
}

func readShort(data string, tag byte) (int64, string) {
	size := int(tag - shortTag)
	var zigzag uint64
	if len(data) >= 8 {
		zigzag = readWord(data) & (1<<(8*size) - 1)
	} else {
		for i := range size {
			zigzag |= uint64(data[i]) << (8 * i)
		}
	}
	return int64(zigzag>>1) ^ -int64(zigzag&1), data[size:]
}

func readWord(data string) uint64 { return binary.LittleEndian.Uint64([]byte(data[:8])) }

func appendText(buf []byte, text string) []byte {
	return append(appendShort(buf, int64(len(text))), text...)
}

func readText(data string, tag byte) (text, rest string) {
	size, data := readShort(data, tag)
	return data[:size], data[size:]
}

func appendWide(buf []byte, w Wide) []byte {
	if n, small := w.Int64(); small {
		return appendShort(buf, n)
	}
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(append(buf, longTag), w.Lo), uint64(w.Hi))
}

func readWide(data string, tag byte) (Wide, string) {
	if tag == longTag {
		return Wide{readWord(data), int64(readWord(data[8:]))}, data[16:]
	}
	n, data := readShort(data, tag)
	return WideOf(n), data
}
