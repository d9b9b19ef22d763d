package executor_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestEverythingSpillsWhenOneKeyHasMostRows(t *testing.T) {
	const n, rare = 40_000, 4000
	h := Configured(t, "dalang.memory", "64KiB", "dalang.parallelism", "2")
	numbers := h.FromSlice(Range(n))
	key := func(x int) int { return min(x, rare) }
	left := func(p dalang.Pair[int, int]) int { return p.Left }
	twoHot := h.FromSlice(Range(rare + 2))
	for name, c := range map[string]struct {
		data ints
		want int64
	}{
		"sort":      {numbers.SortBy(key), n},
		"reduce":    {numbers.ReduceByKey(key, plus), rare + 1},
		"distinct":  {numbers.Distinct(), n},
		"intersect": {numbers.Intersect(twoHot), rare + 2},
		"cache":     {numbers.Cache(), n},
		"group":     {numbers.GroupByKey(key).FlatMap(func(g dalang.Group[int, int]) []int { return g.Values }), n},
		"coGroup": {numbers.CoGroup(numbers, key, key).
			FlatMap(func(g dalang.CoGrouped[int, int, int]) []int { return g.Right }), n},
		"join": {numbers.Join(twoHot, key, key).Map(left), rare + 2*(n-rare)},
		"hot join": {h.FromSlice(Range(rare+900)).
			Join(h.FromSlice(Range(rare+800)), key, key).Map(left), rare + 900*800},
		"cartesian": {numbers.Limit(2).Cardinality(1, func([]int64) int64 { return 1e9 }).
			Cartesian(numbers).Map(left), 2 * n},
		"mapGroups": {numbers.MapGroups(key, cmp.Compare[int], func(key int, in iter.Seq[int], emit func(int)) error {
			for x := range in {
				emit(x)
				if x != key {
					return fmt.Errorf("got %d, want %d", x, key)
				}
				key++
			}
			return nil
		}), n},
	} {
		t.Run(name, func(t *testing.T) {
			Want(t, c.data.Count(), c.want)
			if h.Spilled() == 0 {
				t.Errorf("nothing spilled:\n%v", h.Report())
			}
		})
	}
}

func TestKeptStringsDoNotPinTheFile(t *testing.T) {
	const lines = 32_000
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "%08d %1000s\n", i, "")
	}
	path := WriteFile(t, t.TempDir()+"/in.txt", text.String())
	text.Reset()
	// A small budget keeps the collector's ballast small, which counts as live.
	h := Configured(t, "dalang.parallelism", "1", "dalang.testing.split-bytes", "1GiB", "dalang.memory", "64MiB")
	before := liveHeap()
	check := func(when string) {
		if grown := liveHeap() - before; grown > 8<<20 {
			t.Errorf("%s, %d MiB are live", when, grown>>20)
		}
	}
	ids := h.ReadText(path).Map(func(line string) string { return line[:8] })
	sparse := Collect(t, ids.Filter(func(id string) bool { return strings.HasSuffix(id, "00") }))
	check("after Collect")
	runtime.KeepAlive(sparse)

	last := fmt.Sprintf("%08d", lines-1)
	rare := func(id string) bool { return strings.HasSuffix(id, "50") }
	Want(t, ids.MapPartitions(func(_ context.Context, in iter.Seq[string], emit func(string)) error {
		for id := range in {
			if rare(id) {
				emit(id)
			} else if id == last {
				check("in MapPartitions")
			}
		}
		return nil
	}).Count(), lines/100)

	// This reducer keeps its second argument, so each key would hold on to another buffer.
	latest := ids.Map(func(id string) string {
		if id == last {
			check("in ReduceByKey")
		}
		return id
	}).ReduceByKey(func(id string) string { return id[:7] }, func(a, b string) string { return max(a, b) })
	Want(t, latest.Count(), lines/10)
}

func TestLongLoopStaysFlat(t *testing.T) {
	h := Configured(t)
	var early, late int64
	Want(t, h.FromSlice([]int{0}).RepeatUntil(2000, func(d ints) (ints, ints) {
		next := d.Union(d).Distinct().MapWith(d.Broadcast(func([]int) int { return 1 }), plus)
		return next, next
	}, func(turns int, _ []int) bool {
		switch turns {
		case 100:
			early = liveHeap()
		case 2000:
			late = liveHeap()
		}
		return turns == 2000
	}), 2000)
	if late-early > 100<<10 {
		t.Errorf("1,900 turns left %d bytes behind", late-early)
	}
}

func TestUnreachableCacheIsFreed(t *testing.T) {
	h := Configured(t)
	before := liveHeap()
	for range 20 {
		Want(t, h.FromSlice(Range(200_000)).Cache().Count(), 200_000)
	}
	for tries := 0; liveHeap()-before > 4<<20; tries++ {
		if tries == 100 {
			t.Fatalf("%d MiB are still live", (liveHeap()-before)>>20)
		}
	}
}

func TestBatchShrinksWhenElementsGrow(t *testing.T) {
	const small, large = 1500, 500
	before := liveHeap()
	serial := Configured(t, "dalang.parallelism", "1")
	sizes := serial.FromSlice([]int{small + large}).FlatMap(Range).Map(func(i int) string {
		if i == small+large-1 && liveHeap()-before > 16<<20 {
			t.Errorf("%d MiB are live", (liveHeap()-before)>>20)
		}
		return strings.Repeat("x", i/small*100_000)
	}).Map(func(s string) int { return len(s) })
	Want(t, sizes.Reduce(plus), large*100_000)
}

// One element in 16 is large, as in interleaved data, and they add up to 100 MB.
func TestUnevenElementsStayInTheBudget(t *testing.T) {
	text := func(i int) string {
		if i%16 == 5 {
			return strings.Repeat("x", 400_000)
		}
		return "x"
	}
	t.Run("strings", func(t *testing.T) { testUnevenElements(t, text) })
	t.Run("bytes", func(t *testing.T) { testUnevenElements(t, func(i int) []byte { return []byte(text(i)) }) })
	t.Run("lists", func(t *testing.T) { testUnevenElements(t, func(i int) []string { return []string{text(i)} }) })
	t.Run("pointers", func(t *testing.T) { testUnevenElements(t, func(i int) *string { return new(text(i)) }) })
	t.Run("interfaces", func(t *testing.T) { testUnevenElements(t, func(i int) any { return text(i) }) })
}

func testUnevenElements[V any](t *testing.T, value func(int) V) {
	const n, allowed = 4000, 20 << 20
	type row = dalang.Pair[int, V]
	h := Configured(t, "dalang.memory", "8MiB", "dalang.parallelism", "2")
	rows := h.FromSlice([]int{n}).FlatMap(Range).Map(func(i int) row { return row{Left: i, Right: value(i)} })
	for name, data := range map[string]dalang.Data[row]{
		"map":  rows,
		"sort": rows.SortBy(func(r row) int { return -r.Left }),
	} {
		before := liveHeap()
		Want(t, data.Filter(func(r row) bool {
			if r.Left%1000 != 990 {
				return false
			} else if grown := liveHeap() - before; grown > allowed {
				t.Errorf("after %s, %d MiB are live", name, grown>>20)
			}
			return true
		}).Count(), n/1000)
	}
}
