package bitpack

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBothFormsUnpackWhatWasPacked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for width := range 33 {
		values := make([]uint32, 100+width)
		for i := range values {
			values[i] = uint32(random.Uint64() & (1<<width - 1))
		}
		packed := Append(nil, values, width)
		if want := (len(values) + 7) / 8 * width; len(packed) != want {
			t.Fatalf("width %d: %d bytes, want %d", width, len(packed), want)
		}
		packed = append(packed, slices.Repeat([]byte{0xff}, Slack)...)[:len(packed)]
		for range 200 {
			first := random.IntN(len(values))
			want := values[first : first+1+random.IntN(len(values)-first)]
			for _, unpack := range []func([]uint32, []byte, int, int) uint32{Unpack, unpackPortably} {
				got := make([]uint32, len(want))
				most := unpack(got, packed, width, first)
				if !slices.Equal(got, want) || most != slices.Max(want) {
					t.Fatalf("width %d, from %d: got %v and the largest %d, want %v", width, first, got, most, want)
				}
			}
		}
	}
}

// This is the example in Parquet's specification.
func TestTheLowestBitsComeFirst(t *testing.T) {
	if got := Append(nil, []uint32{0, 1, 2, 3, 4, 5, 6, 7}, 3); !slices.Equal(got, []byte{0x88, 0xc6, 0xfa}) {
		t.Errorf("got %x", got)
	}
}
