package kernel

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
)

// An Order compares elements. The functions it returns serve one goroutine.
type Order[T any] interface {
	kind() string
	compareFunc() func(a, b T) int
	// newRanker returns a function that lists rows in order. The list is valid until the next call.
	newRanker(t *step.Task) func(rows []T) ([]rankedRow, error)
	// newLocator returns a function that gives each row the number of sorted splitters below it.
	newLocator(t *step.Task, splitters []T) func(rows []T, out []int32) error
}

// A rankedRow is the position of a row, with a number that sorts as the row does.
type rankedRow struct {
	rank uint64
	row  int32
}

// stoppable makes a sort end soon after its task is stopped, by calling all rows equal.
func stoppable[T any](t *step.Task, compare func(a, b T) int) func(a, b T) int {
	return func(a, b T) int {
		if t.Stopped() {
			return 0
		}
		return compare(a, b)
	}
}

// ByFunc orders by a comparison.
type ByFunc[T any] struct{ Compare func(a, b T) int }

func (ByFunc[T]) kind() string                    { return "SortFunc" }
func (o ByFunc[T]) compareFunc() func(a, b T) int { return o.Compare }

// The rows are sorted in place: following positions would miss the cache at each comparison.
func (o ByFunc[T]) newRanker(t *step.Task) func([]T) ([]rankedRow, error) {
	var ranked []rankedRow
	return func(rows []T) ([]rankedRow, error) {
		slices.SortFunc(rows, stoppable(t, o.Compare))
		ranked = resized(ranked, len(rows))
		for i := range ranked {
			ranked[i].row = int32(i)
		}
		return ranked, t.Context.Err()
	}
}

func (o ByFunc[T]) newLocator(t *step.Task, splitters []T) func([]T, []int32) error {
	compare := stoppable(t, o.Compare)
	return func(rows []T, out []int32) error {
		for i, row := range rows {
			below, _ := slices.BinarySearchFunc(splitters, row, compare)
			out[i] = int32(below)
		}
		return t.Context.Err()
	}
}

// ByKey orders by a number or a string, which allows a radix sort.
type ByKey[T any, K cmp.Ordered] struct{ Key func(T) K }

func (ByKey[T, K]) kind() string { return "SortBy" }

func (o ByKey[T, K]) compareFunc() func(a, b T) int {
	return func(a, b T) int { return cmp.Compare(o.Key(a), o.Key(b)) }
}

func (o ByKey[T, K]) newRanker(t *step.Task) func([]T) ([]rankedRow, error) {
	var keys []K
	var ranks []uint64
	var ranked, spare []rankedRow
	return func(rows []T) (_ []rankedRow, err error) {
		keys, err = apply(t, o.Key, rows, keys)
		if err != nil {
			return nil, err
		}
		ranked, spare = resized(ranked, len(rows)), resized(spare, len(rows))
		if texts, ok := codec.Strings(keys); ok {
			for i := range ranked {
				ranked[i].row = int32(i)
			}
			sortStrings(ranked, spare, texts, 0)
			clear(keys)
			return ranked, nil
		}
		ranks = numberRanks(keys, ranks)
		for i, rank := range ranks {
			ranked[i] = rankedRow{rank, int32(i)}
		}
		radixSort(ranked, spare)
		return ranked, nil
	}
}

func (o ByKey[T, K]) newLocator(t *step.Task, splitters []T) func([]T, []int32) error {
	bounds := make([]K, len(splitters))
	for i, splitter := range splitters {
		bounds[i] = o.Key(splitter)
	}
	var keys []K
	var ranks []uint64
	_, isText := codec.Strings(bounds)
	var tree searchTree
	if !isText {
		tree = newSearchTree(numberRanks(bounds, nil))
	}
	return func(rows []T, out []int32) (err error) {
		keys, err = apply(t, o.Key, rows, keys)
		if err != nil {
			return err
		}
		if !isText {
			ranks = numberRanks(keys, ranks)
			tree.locate(ranks, out)
			return nil
		}
		for i, key := range keys {
			below, _ := slices.BinarySearch(bounds, key)
			out[i] = int32(below)
		}
		return nil
	}
}

// numberRanks maps numbers to unsigned ones in the order of cmp.Compare.
func numberRanks[K cmp.Ordered](keys []K, out []uint64) []uint64 {
	const signBit = 1 << 63
	out = resized(out, len(keys))
	codec.Widen(keys, out)
	switch kind := reflect.TypeFor[K]().Kind(); {
	case kind <= reflect.Int64:
		for i := range out {
			out[i] ^= signBit
		}
	case kind >= reflect.Float32:
		for i, word := range out {
			switch f := math.Float64frombits(word); {
			case math.IsNaN(f):
				out[i] = 0
			case f < 0:
				out[i] = ^word
			default:
				out[i] = word | signBit
			}
		}
	}
	return out
}

// A searchTree is sorted bounds laid out level by level, padded to a full tree.
// In this, the Eytzinger layout, a node's position gives those of its children,
// so a binary search needs no pointers, and its first steps share cache lines.
type searchTree []uint64

func newSearchTree(bounds []uint64) searchTree {
	levels := bits.Len(uint(len(bounds)))
	tree := make(searchTree, 1<<levels)
	for node := 1; node < len(tree); node++ {
		depth := bits.Len(uint(node)) - 1
		tree[node] = math.MaxUint64
		if i := (2*(node-1<<depth)+1)<<(levels-depth-1) - 1; i < len(bounds) {
			tree[node] = bounds[i]
		}
	}
	return tree
}

// locate takes all the ranks down one level at a time, without branches.
func (tree searchTree) locate(ranks []uint64, out []int32) {
	out = out[:len(ranks)]
	for i := range out {
		out[i] = 1
	}
	for width := 1; width < len(tree); width *= 2 {
		for i, node := range out {
			_, above := bits.Sub64(tree[node], ranks[i], 0)
			out[i] = 2*node + int32(above)
		}
	}
	for i := range out {
		out[i] -= int32(len(tree))
	}
}

// radixSort sorts by rank, from the highest bits in which the ranks differ. spare is as long as rows.
func radixSort(rows, spare []rankedRow) {
	const shortList, mostBits = 32, 12
	if len(rows) <= shortList {
		insertionSort(rows)
		return
	}
	least, most := rows[0].rank, rows[0].rank
	for _, r := range rows {
		least, most = min(least, r.rank), max(most, r.rank)
	}
	if least == most {
		return
	}
	digitBits := min(bits.Len(uint(len(rows))), mostBits)
	if len(rows) > 1<<mostBits {
		digitBits = mostBits - 4 // leaves lists that the next pass finishes in the cache
	}
	shift := uint(max(bits.Len64(most-least)-digitBits, 0)) & 63
	var small [1<<9 + 1]int32
	ends := small[:]
	if digits := int((most-least)>>shift) + 2; digits > len(small) {
		ends = make([]int32, digits)
	} else {
		ends = ends[:digits]
	}
	for _, r := range rows {
		ends[(r.rank-least)>>shift+1]++
	}
	longest := int32(0)
	for i := 1; i < len(ends); i++ {
		longest = max(longest, ends[i])
		ends[i] += ends[i-1]
	}
	for _, r := range rows {
		digit := (r.rank - least) >> shift
		spare[ends[digit]] = r
		ends[digit]++
	}
	copy(rows, spare)
	switch {
	case shift == 0:
	case longest <= shortList:
		insertionSort(rows) // no row is far from its place
	default:
		start := int32(0)
		for _, end := range ends[:len(ends)-1] {
			if end-start > 1 {
				radixSort(rows[start:end], spare[start:end])
			}
			start = end
		}
	}
}

func insertionSort(rows []rankedRow) {
	for i := 1; i < len(rows); i++ {
		r, j := rows[i], i
		for ; j > 0 && rows[j-1].rank > r.rank; j-- {
			rows[j] = rows[j-1]
		}
		rows[j] = r
	}
}

// sortStrings sorts rows whose keys agree in their first offset bytes. A rank
// is the next seven bytes and then how many there were, so that an ended key sorts first.
func sortStrings(rows, spare []rankedRow, keys []string, offset int) {
	const width, shortList, longPrefix = 7, 16, 256
	if len(rows) <= shortList || offset > longPrefix {
		slices.SortFunc(rows, func(a, b rankedRow) int { return cmp.Compare(keys[a.row][offset:], keys[b.row][offset:]) })
		return
	}
	for i := range rows {
		var word [width + 1]byte
		word[width] = byte(copy(word[:width], keys[rows[i].row][offset:]))
		rows[i].rank = binary.BigEndian.Uint64(word[:])
	}
	radixSort(rows, spare)
	for start, end := 0, 0; start < len(rows); start = end {
		rank := rows[start].rank
		for end < len(rows) && rows[end].rank == rank {
			end++
		}
		if end-start > 1 && byte(rank) == width {
			sortStrings(rows[start:end], spare[start:end], keys, offset+width)
		}
	}
}

// A TextSorter sorts texts by radix, for one goroutine. The zero value is ready.
type TextSorter struct {
	ranked, spare []rankedRow
	order         []int32
}

// Sort lists the positions of some texts in their order. The list is valid until the next call.
func (s *TextSorter) Sort(texts []string) []int32 {
	n := len(texts)
	s.ranked, s.spare, s.order = resized(s.ranked, n), resized(s.spare, n), resized(s.order, n)
	for i := range s.ranked {
		s.ranked[i].row = int32(i)
	}
	sortStrings(s.ranked, s.spare, texts, 0)
	for i, r := range s.ranked {
		s.order[i] = r.row
	}
	return s.order
}
