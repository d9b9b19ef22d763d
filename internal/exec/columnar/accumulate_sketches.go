package columnar

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/dalang/dalang/internal/data/table"
)

// A sketch estimates the number of distinct hashes, by the HyperLogLog of Flajolet and others. The first bits of a hash
// choose a register, which keeps the longest run of zeros that has followed them. Such a run of n takes about 2^n
// hashes to turn up. Until they need more room than the registers, the hashes are kept, and counted exactly.
//
// A sketch depends only on the set of its hashes, so the result is the same however the rows were divided.
type sketch struct {
	// hashes ascend.
	hashes    []uint64
	registers []byte
}

// The standard error is 1.04 over the root of the number of registers, or 0.8%.
const (
	registerBits = 14
	registers    = 1 << registerBits
	hashBytes    = 8
	mostHashes   = registers / hashBytes
)

func (s *sketch) bytes() int { return hashBytes*cap(s.hashes) + len(s.registers) }

func (s *sketch) add(hash uint64) {
	if s.registers != nil {
		register := &s.registers[hash>>(64-registerBits)]
		*register = max(*register, byte(bits.LeadingZeros64(hash<<registerBits|1))+1)
		return
	}
	position, isKnown := slices.BinarySearch(s.hashes, hash)
	if !isKnown {
		s.hashes = slices.Insert(s.hashes, position, hash)
	}
	if len(s.hashes) > mostHashes {
		s.useRegisters()
	}
}

func (s *sketch) useRegisters() {
	hashes := s.hashes
	s.hashes, s.registers = nil, make([]byte, registers)
	for _, hash := range hashes {
		s.add(hash)
	}
}

// encode puts one byte more after the registers, which tells them from hashes.
func (s *sketch) encode() string {
	if s.registers != nil {
		return string(s.registers) + "r"
	}
	encoded, _ := binary.Append(nil, binary.LittleEndian, s.hashes)
	return string(encoded)
}

func (s *sketch) merge(encoded string) {
	if len(encoded) <= registers {
		for ; encoded != ""; encoded = encoded[hashBytes:] {
			s.add(binary.LittleEndian.Uint64([]byte(encoded[:hashBytes])))
		}
		return
	}
	if s.registers == nil {
		s.useRegisters()
	}
	for i, own := range s.registers {
		s.registers[i] = max(own, encoded[i])
	}
}

// estimate is the harmonic mean of what the registers suggest. The empty ones count by the series of Ertl, "New
// cardinality estimation algorithms for HyperLogLog sketches" (2017), which leaves no bias while there are many.
func (s *sketch) estimate() int64 {
	if s.registers == nil {
		return int64(len(s.hashes))
	}
	var empty, sum float64
	for _, run := range s.registers {
		if run == 0 {
			empty++
		} else {
			sum += 1 / float64(uint64(1)<<run)
		}
	}
	sum += empty
	for power, weight := empty/registers, float64(registers); power > 0x1p-100; weight *= 2 {
		power *= power
		sum += float64(power * weight)
	}
	return int64(math.Round(registers * registers / (2 * math.Ln2 * sum)))
}

// sketches has one for each group.
type sketches struct {
	all      []sketch
	referred int
	encoder  table.Keys
}

func (s *sketches) resize(groups int) {
	if groups == 0 {
		clear(s.all)
		s.all, s.referred = s.all[:0], 0
	}
	s.all = append(s.all, make([]sketch, groups-len(s.all))...)
}

func (s *sketches) bytes() int {
	const sketchBytes = 48
	return sketchBytes*len(s.all) + s.referred
}

func (s *sketches) add(_ *table.Arena, ids []int32, args []table.Vector) error {
	for row, key := range s.encoder.Of(args, len(ids)) {
		if own := &s.all[ids[row]]; !args[0].IsNull(row) {
			s.referred -= own.bytes()
			own.add(xxhash.Sum64String(key))
			s.referred += own.bytes()
		}
	}
	return nil
}

func (s *sketches) merge(_ *table.Arena, ids []int32, state table.Vector) error {
	for row, encoded := range state.As[string]() {
		own := &s.all[ids[row]]
		s.referred -= own.bytes()
		own.merge(encoded)
		s.referred += own.bytes()
	}
	return nil
}

func (s *sketches) state(a *table.Arena, from, to int) table.Vector {
	encoded := a.Make[string](to - from)
	for i := range encoded {
		encoded[i] = s.all[from+i].encode()
	}
	return table.VectorOf(encoded, nil)
}

func (s *sketches) result(a *table.Arena, from, to int) (table.Vector, error) {
	counts := a.Make[int64](to - from)
	for i := range counts {
		counts[i] = s.all[from+i].estimate()
	}
	return table.VectorOf(counts, nil), nil
}
