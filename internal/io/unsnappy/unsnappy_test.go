package unsnappy

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/snappy"
)

// randomBlock has elements of every kind, length and distance.
func randomBlock(random *rand.Rand) []byte {
	var elements []byte
	length := 0
	for range random.IntN(200) {
		n, distance := 1+random.IntN(1+random.IntN(64)), 1+random.IntN(max(min(length, 1<<random.IntN(16)), 1))
		switch kind := random.IntN(4); {
		case length == 0 || kind == 0:
			if extra := random.IntN(20); n > 60 || extra < 4 {
				n += random.IntN(150)
				elements = append(elements, byte(60+extra%4)<<2)
				elements = append(elements, []byte{byte(n - 1), 0, 0, 0}[:1+extra%4]...)
			} else {
				elements = append(elements, byte(n-1)<<2)
			}
			for range n {
				elements = append(elements, byte(random.Uint32()))
			}
		case kind == 1 && distance < 2048:
			n = 4 + n%8
			elements = append(elements, byte(distance>>8<<5|(n-4)<<2|1), byte(distance))
		case kind == 3 && random.IntN(4) == 0:
			elements = binary.LittleEndian.AppendUint32(append(elements, byte(n-1)<<2|3), uint32(distance))
		default:
			elements = binary.LittleEndian.AppendUint16(append(elements, byte(n-1)<<2|2), uint16(distance))
		}
		length += n
	}
	return append(binary.AppendUvarint(nil, uint64(length)), elements...)
}

// Sound blocks and damaged ones get the library's answer, and nothing is written outside the output.
func TestTheLibraryAgrees(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	fence := bytes.Repeat([]byte{0xaa}, 128)
	for i := range 6000 {
		block := randomBlock(random)
		length, size := binary.Uvarint(block)
		isDamaged := i%2 == 1 && len(block) > size
		if isDamaged && i%10 == 1 {
			block = block[:size+random.IntN(len(block)-size)]
		} else if isDamaged {
			block[size+random.IntN(len(block)-size)] = byte(random.Uint32() >> random.IntN(40))
		}
		fenced := bytes.Join([][]byte{fence, make([]byte, length), fence}, nil)
		got := fenced[len(fence):][:length]
		err := Decode(got, block)
		if !bytes.HasPrefix(fenced, fence) || !bytes.HasSuffix(fenced, fence) {
			t.Fatalf("block %d was written outside its output", i)
		}
		// The library also reads an extension of Snappy, which gives the distance 0 a meaning.
		_, strictErr := snappy.DecodeStrict(nil, block)
		want, wantErr := snappy.Decode(nil, block)
		if err != nil && (strictErr == nil || !isDamaged) || err == nil && (wantErr != nil || !bytes.Equal(got, want)) {
			t.Fatalf("block %d: got the error %v, and the library %v", i, err, wantErr)
		}
	}
}

func TestAnotherLengthIsRefused(t *testing.T) {
	block := snappy.Encode(nil, []byte("abc"))
	if Decode(make([]byte, 2), block) == nil || Decode(make([]byte, 4), block) == nil || Decode(nil, nil) == nil {
		t.Error("got no error")
	}
}
