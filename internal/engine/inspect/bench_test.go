package inspect_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/engine/inspect"
	"github.com/dalang/dalang/internal/system/ship"
)

var largeTable map[string]*settings

// BenchmarkLargeTable shows how each step grows with a table whose every entry is two allocations.
func BenchmarkLargeTable(b *testing.B) {
	defer func() { largeTable = nil }()
	for _, size := range []int{0, 100_000, 1_000_000} {
		table := map[string]*settings{}
		for n := range size {
			table["key "+strconv.Itoa(n)] = &settings{limit: n}
		}
		largeTable = table
		snapshot := ship.TakeSnapshot()
		b.Run(fmt.Sprint("snapshot/", size), func(b *testing.B) {
			for b.Loop() {
				ship.TakeSnapshot()
				b.StopTimer()
				runtime.GC() // which ends a frozen copy
				b.StartTimer()
			}
		})
		b.Run(fmt.Sprint("unused/", size), func(b *testing.B) {
			ignores := ship.Callables(func(n int) bool { return n > finalNumber }, false)
			for b.Loop() {
				if objection := inspect.Inspect(ignores, snapshot).Objection; objection != nil {
					b.Fatal(objection)
				}
			}
		})
		b.Run(fmt.Sprint("variable/", size), func(b *testing.B) {
			reads := ship.Callables(func(key string) int { return largeTable[key].limit }, false)
			for b.Loop() {
				if objection := inspect.Inspect(reads, snapshot).Objection; objection != nil {
					b.Fatal(objection)
				}
			}
		})
		b.Run(fmt.Sprint("captured/", size), func(b *testing.B) {
			captures := ship.Callables(func(key string) int { return table[key].limit }, false)[0].Func
			for b.Loop() {
				parcel := codec.Parcel{Layout: inspect.Layout, Name: inspect.NameOfCaptured}
				if err := parcel.Add(captures, nil, ""); err != nil {
					b.Fatal(err)
				}
				if _, err := parcel.Seal(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
