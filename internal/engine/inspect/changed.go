package inspect

import (
	"iter"

	"github.com/dalang/dalang/internal/system/ship"
)

// An extent is a part of an object.
type extent struct {
	ship.Object
	from, to uintptr
}

// extentAt returns the value that a pointer leads to, or somewhat more.
func (in *inspection) extentAt(p ship.Pointer) extent {
	switch {
	case p.Area == ship.Variables:
		return extent{p.Object, p.Address, endOfVariable(p, in.owner(p.Address))}
	case isTinyBlock(p):
		return extent{p.Object, p.Address, p.End()}
	}
	return extent{p.Object, p.Start(), p.End()}
}

// isTinyBlock reports whether a pointer leads to an object that small values may share.
func isTinyBlock(p ship.Pointer) bool { return p.IsFlat() && p.End()-p.Start() <= ship.TinyBytes }

// visited is the memory that a walk has been to.
type visited struct {
	variables map[uintptr]bool
	heap      ship.ObjectTable[bool]
}

// add reports whether a pointer leads to something new. Small objects without pointers are not worth remembering.
func (v *visited) add(p ship.Pointer) (isNew bool) {
	if p.Area == ship.Heap {
		if p.IsFlat() && p.End()-p.Start() <= 4*ship.TinyBytes {
			return true
		}
		seen := v.heap.At(p.Object)
		isNew, *seen = !*seen, true
		return isNew
	}
	if v.variables == nil {
		v.variables = map[uintptr]bool{}
	}
	isNew, v.variables[p.Address] = !v.variables[p.Address], true
	return isNew
}

// reachable ranges over the mutable memory that a pointer leads to, but for what has been visited.
func (in *inspection) reachable(start ship.Pointer, seen *visited) iter.Seq[extent] {
	return func(yield func(extent) bool) {
		var frontier ship.Frontier
		isOwn := func(address uintptr) bool { return in.ownWords[address] }
		visit := func(p ship.Pointer) (more bool) {
			isMutable := p.Area == ship.Heap || p.Area == ship.Variables && in.owner(p.Address) > dalang
			if !isMutable || !seen.add(p) {
				return true
			}
			e := in.extentAt(p)
			frontier.AddFrom(e.Object, e.from, e.to, isOwn)
			return yield(e)
		}
		if visit(start) {
			frontier.All()(visit)
		}
	}
}

// words ranges over the addresses at which the extent may have a pointer.
func (e extent) words() iter.Seq[uintptr] {
	return func(yield func(uintptr) bool) {
		for address := wordOf(e.from); address < e.to && !e.IsFlat(); address += ship.WordSize {
			if !yield(address) {
				return
			}
		}
	}
}

// contents are the functions and the methods that a container leads to.
type contents struct {
	closures []ship.Pointer
	tables   []ship.Table
}

func (in *inspection) contentsOf(container target) *contents {
	held := in.contents[container.root]
	if held != nil {
		return held
	}
	held = new(contents)
	in.contents[container.root] = held
	found := map[uintptr]bool{}
	for e := range in.reachable(container.rootPointer(), new(visited)) {
		for address := range e.words() {
			word := e.Word(address)
			if word == 0 || found[word] {
				continue
			}
			if e.IsPointer(address) {
				p := e.Follow(address)
				if p.Area != ship.Code && ship.IsEntry(p.Word(p.Address)) {
					held.closures, found[word] = append(held.closures, p), true
				}
			} else if p, isTable := e.TableAt(address); isTable {
				table, _ := p.Table()
				held.tables, found[word] = append(held.tables, table), true
			}
		}
	}
	return held
}

// isOwn reports whether a read is of what each process sets up for itself, or starts there.
func (in *inspection) isOwn(r *read) bool {
	for ; r != nil; r = r.parent {
		if in.ownWords[wordOf(r.at.Address)] {
			return true
		}
	}
	return false
}

// readsOfVariables ranges over the reads whose results a worker must have too.
func (in *inspection) readsOfVariables() iter.Seq[*read] {
	return func(yield func(*read) bool) {
		for _, r := range in.readOrder {
			if !r.isCaptured && !in.isOwn(r) && !yield(r) {
				return
			}
		}
	}
}

// firstChanged returns a read of something that differs from the snapshot, or nil.
func (in *inspection) firstChanged() *read {
	seen := &in.checked
	for r := range in.readsOfVariables() {
		if r.size > 0 {
			if in.since.Changed(r.at.Object, r.at.Address, r.at.Address+r.size) {
				return r
			}
			continue
		}
		for e := range in.reachable(r.at, seen) {
			if in.hasChanged(e) {
				return r
			}
		}
	}
	return nil
}

// hasChanged leaves out the words that each process sets up for itself.
func (in *inspection) hasChanged(e extent) bool {
	if !in.since.Changed(e.Object, e.from, e.to) {
		return false
	}
	for address := e.from; address < e.to; address += ship.WordSize {
		if !in.ownWords[address] && in.since.Changed(e.Object, address, min(address+ship.WordSize, e.to)) {
			return true
		}
	}
	return false
}
