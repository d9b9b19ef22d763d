package columnar

import (
	"math"
	"testing"

	"github.com/dalang/dalang/internal/data/table"
)

// Each use starts with keys of one word, which then widen to three.
func TestAnIndexDoesNotGrowWithEachUse(t *testing.T) {
	var index keyIndex
	reader := keyReader{arena: new(table.Arena)}
	for range 10 {
		index.reset(3)
		for _, value := range []int64{0, math.MaxInt64} {
			key := table.VectorOf([]int64{value}, nil)
			index.insert(&reader, 1, []table.Vector{key, key, key})
		}
	}
	if index.count != 2 || index.width != 3 || cap(index.packed) > 64 {
		t.Errorf("%d keys of %d words have room for %d words", index.count, index.width, cap(index.packed))
	}
}
