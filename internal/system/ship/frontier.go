package ship

import (
	"iter"
	"unsafe"
)

// A Frontier has the pointers that a breadth-first walk has yet to follow.
//
// The entries of a large map point all over the heap, and following them in turn misses the cache several times for
// each. So a large level of the walk is first grouped by address, with one pass of a counting sort.
type Frontier struct{ waiting []slot }

// A slot is where a pointer lies. The pointer itself must not be kept: the runtime has some that lead into stacks, and
// it ends the program if it meets a copy of one after the stack has moved.
type slot struct {
	at *unsafe.Pointer
	// group is that of the pointer's target.
	group uint16
}

const addressGroups, groupBytes = 2048, 128 << 10

// AddFrom notes the pointers in a part of an object, but for those at the addresses that skips, if set, reports.
//
//go:nocheckptr
func (f *Frontier) AddFrom(o Object, from, to uintptr, skips func(address uintptr) bool) {
	for address := from &^ (WordSize - 1); address < to && !o.IsFlat(); address += WordSize {
		word := o.Word(address)
		if word != 0 && o.IsPointer(address) && (skips == nil || !skips(address)) {
			at := (*unsafe.Pointer)(unsafe.Add(o.base, address-o.Start()))
			f.waiting = append(f.waiting, slot{at, uint16(word / groupBytes % addressGroups)})
		}
	}
}

// All ranges over the pointers, also those that are added meanwhile, and removes them.
func (f *Frontier) All() iter.Seq[Pointer] {
	return func(yield func(Pointer) bool) {
		for len(f.waiting) > 0 {
			level := grouped(f.waiting)
			f.waiting = nil
			for _, s := range level {
				if !yield(s.follow()) {
					return
				}
			}
		}
	}
}

//go:norace
func (s slot) follow() Pointer { return Locate(*s.at) }

func grouped(slots []slot) []slot {
	if len(slots) < addressGroups {
		return slots
	}
	next := make([]int, addressGroups+1)
	for _, s := range slots {
		next[s.group+1]++
	}
	for group := range addressGroups {
		next[group+1] += next[group]
	}
	sorted := make([]slot, len(slots))
	for _, s := range slots {
		sorted[next[s.group]] = s
		next[s.group]++
	}
	return sorted
}
