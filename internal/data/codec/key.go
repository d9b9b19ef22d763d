package codec

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// Keys hashes and compares values of type K by value: NaN equals NaN, -0 equals
// 0, times compare by instant and pointers by what they point to. Hashes are
// the same in every process that runs this binary. It serves one goroutine.
type Keys[K any] struct{ keys }

// NewKeys returns the hasher of K.
func NewKeys[K any]() *Keys[K] {
	return &Keys[K]{keys{program: programFor(reflect.TypeFor[K](), forKey), encoder: encoder{why: forKey}}}
}

// Hash sets hashes[i] to the hash of keys[i].
func (k *Keys[K]) Hash(keys []K, hashes []uint64) error {
	return k.hash(unsafe.Pointer(unsafe.SliceData(keys)), hashes[:len(keys)])
}

// Equal compares two keys that Hash has accepted.
func (k *Keys[K]) Equal(a, b *K) bool { return k.equal(unsafe.Pointer(a), unsafe.Pointer(b)) }

// UniqueBit is set in a hash that no other key of the same type has, so that a
// table need not look at the key. Most numbers and short strings have it.
const UniqueBit = 1

type keys struct {
	program *program
	encoder encoder
	long    []int32
}

func (k *keys) hash(first unsafe.Pointer, hashes []uint64) (err error) {
	defer catch(&err)
	p := k.program
	switch {
	case p.dense && p.size == 8 && p.typ.Align() == 8:
		for i, n := range unsafe.Slice((*int64)(first), len(hashes)) {
			hashes[i] = hashInteger(n)
		}
	case p.typ.Kind() == reflect.String:
		k.hashStrings(unsafe.Slice((*string)(first), len(hashes)), hashes)
	case p.dense && p.size == 4 && p.typ.Align() == 4:
		for i, n := range unsafe.Slice((*int32)(first), len(hashes)) {
			hashes[i] = hashInteger(int64(n))
		}
	case p.dense:
		for i := range hashes {
			hashes[i] = hashBytes(unsafe.Slice((*byte)(unsafe.Add(first, i*p.size)), p.size))
		}
	default:
		for i := range hashes {
			k.encoder.buf = k.encoder.buf[:0]
			k.encoder.value(p, unsafe.Add(first, i*p.size))
			hashes[i] = hashBytes(k.encoder.buf)
		}
	}
	return nil
}

func (k *keys) equal(a, b unsafe.Pointer) bool {
	for i := range k.program.ops {
		o := &k.program.ops[i]
		x, y := unsafe.Add(a, o.offset), unsafe.Add(b, o.offset)
		switch o.code {
		case opString:
			if *(*string)(x) != *(*string)(y) {
				return false
			}
		case opRaw:
			if unsafe.String((*byte)(x), o.size) != unsafe.String((*byte)(y), o.size) {
				return false
			}
		default:
			e := &k.encoder
			e.buf = e.buf[:0]
			e.value(k.program, a)
			n := len(e.buf)
			e.value(k.program, b)
			return bytes.Equal(e.buf[:n], e.buf[n:])
		}
	}
	return true
}

// scramble maps 63-bit numbers one to one onto the odd hashes. Multiplying by
// an odd number and folding the high bits down are both reversible.
func scramble(x uint64) uint64 {
	x = (x << 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32&^1) * 0xd6e8feb86659fd93
	return x ^ x>>32 | 1
}

func hashInteger(n int64) uint64 {
	zigzag := uint64(n<<1 ^ n>>63)
	return scramble(zigzag) &^ (zigzag >> 63)
}

// shortText is the most bytes that fit in a unique hash, with their number.
const shortText = 7

func hashBytes(b []byte) uint64 {
	if len(b) > shortText {
		return xxhash.Sum64(b) &^ UniqueBit
	}
	var packed uint64
	for i, c := range b {
		packed |= uint64(c) << (8 * i)
	}
	return scramble(packed | uint64(len(b))<<(8*shortText))
}

// hashStrings is hashBytes without a branch on each length, which the processor
// could not predict. It loads eight bytes wherever they lie within one page, and
// masks those past the end; the checkers must not object to that load.
//
//go:nocheckptr
//go:norace
func (k *keys) hashStrings(texts []string, hashes []uint64) {
	const page = 4096
	if len(k.long) < len(texts) {
		k.long = make([]int32, 2*len(texts))
	}
	long, n := k.long, 0
	for i, text := range texts {
		start, length := unsafe.Pointer(unsafe.StringData(text)), uint64(len(text))
		long[n] = int32(i)
		if length == 0 || uintptr(start)%page > page-wordSize {
			n++
			continue
		}
		word := *(*[wordSize]byte)(start) // here, since what this calls is checked
		packed := binary.LittleEndian.Uint64(word[:]) & (1<<(8*length&63) - 1)
		hashes[i] = scramble(packed | length<<(8*shortText))
		n += int((shortText - length) >> 63)
	}
	for _, i := range long[:n] {
		hashes[i] = hashBytes(unsafe.Slice(unsafe.StringData(texts[i]), len(texts[i])))
	}
}

// AppendKey adds bytes that are equal for equal keys. If K passes CheckPortable, any build gives the same.
func AppendKey[K any](buf []byte, key K) (_ []byte, err error) {
	defer catch(&err)
	e := encoder{buf: buf, why: forKey}
	e.value(programFor(reflect.TypeFor[K](), forKey), unsafe.Pointer(&key))
	return e.buf, nil
}

// AppendKeys appends the elements of a slice in an encoding that is the same for equal keys, in all processes.
func AppendKeys(buf []byte, slice reflect.Value) (_ []byte, err error) {
	defer catch(&err)
	e := encoder{buf: buf, why: forKey}
	e.sequence(programFor(slice.Type().Elem(), forKey), slice.UnsafePointer(), slice.Len())
	return e.buf, nil
}
