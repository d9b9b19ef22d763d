package ship

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"sync"
)

// A Snapshot remembers the package variables, and all that could be reached from them, at one moment.
//
// The heap does not move. So a value is unchanged if the bytes of its variable are, and those of each object that it
// leads to. That needs no types, and holds for maps too.
//
// Copying the objects one by one takes long if the variables hold a large table, and most programs never ask about it.
// Such a program is frozen instead, and only the pages that are asked about are read from the frozen copy.
type Snapshot struct {
	// pages has by address those of the variables that were not all zero, or else those that were read from frozen.
	pages map[uintptr][]byte
	// objects has where in small the copy of an object ends, or the hash of one that is too large to copy.
	objects ObjectTable[uint64]
	small   []byte
	seed    maphash.Seed

	// frozen is nil if the objects were copied.
	frozen *frozenCopy
	// reachable stands in for objects then.
	reachable func() *ObjectTable[bool]
	mu        sync.Mutex
	err       error
}

const (
	snapshotPage = 4096
	// A copy tells which fields have changed; a hash only whether any has.
	largestCopy = 1024
	// Copying so many bytes takes some milliseconds, if each object counts as objectWork more.
	mostCopyingWork, objectWork = 8 << 20, 256
)

// TakeSnapshot takes some milliseconds. Where the process cannot be frozen, it takes time in proportion to what the
// package variables hold.
func TakeSnapshot() *Snapshot {
	if s := copyVariables(mostCopyingWork); s != nil {
		return s
	}
	if s, err := freezeVariables(); err == nil {
		return s
	}
	return copyVariables(math.MaxInt)
}

// copyVariables returns nil if that would be more than so much work.
func copyVariables(work int) *Snapshot {
	closeTinyBlock()
	s := &Snapshot{pages: map[uintptr][]byte{}, seed: maphash.MakeSeed()}
	var frontier Frontier
	for _, segment := range VariableSegments() {
		s.copyPages(segment)
		frontier.AddFrom(segment, segment.Start(), segment.End(), nil)
	}
	for target := range frontier.All() {
		if target.Area != Heap || s.objects.Get(target.Object) != 0 {
			continue
		}
		work -= int(target.size) + objectWork
		if work < 0 {
			return nil
		}
		s.add(target.Object)
		frontier.AddFrom(target.Object, target.Start(), target.End(), nil)
	}
	return s
}

func freezeVariables() (*Snapshot, error) {
	closeTinyBlock()
	frozen, err := freeze()
	if err != nil {
		return nil, err
	}
	s := &Snapshot{pages: map[uintptr][]byte{}, frozen: frozen}
	s.reachable = sync.OnceValue(s.stillReachable)
	return s, nil
}

// stillReachable marks the objects that the variables lead to by pointers which are as they were.
func (s *Snapshot) stillReachable() *ObjectTable[bool] {
	reached := new(ObjectTable[bool])
	var frontier Frontier
	scan := func(o Object) {
		frontier.AddFrom(o, o.Start(), o.End(), func(at uintptr) bool { return s.Changed(o, at, at+WordSize) })
	}
	for _, segment := range VariableSegments() {
		scan(segment)
	}
	for target := range frontier.All() {
		if target.Area == Heap && !reached.Get(target.Object) {
			*reached.At(target.Object) = true
			scan(target.Object)
		}
	}
	return reached
}

var tinyFiller *byte //nolint:unused // A store to it keeps an allocation from being optimized away.

// closeTinyBlock keeps later allocations from joining, and so changing, a block that the snapshot has.
func closeTinyBlock() {
	for range TinyBytes {
		tinyFiller = new(byte)
	}
}

// rawCopy is append, hidden from the race detector: other goroutines may write to memory that nobody will ask about.
//
//go:norace
func rawCopy(to, from []byte) []byte {
	start := len(to)
	to = append(to, make([]byte, len(from))...)
	i := 0
	for ; i+8 <= len(from); i += 8 {
		*(*[8]byte)(to[start+i:]) = [8]byte(from[i:])
	}
	for ; i < len(from); i++ {
		to[start+i] = from[i]
	}
	return to
}

// rawEqual is bytes.Equal, hidden likewise.
//
//go:norace
func rawEqual(a, b []byte) bool {
	if len(a) != len(b) {
		return false
	}
	i := 0
	for i+8 <= len(a) && [8]byte(a[i:]) == [8]byte(b[i:]) {
		i += 8
	}
	for i < len(a) && a[i] == b[i] {
		i++
	}
	return i == len(a)
}

// Copy returns a copy of Bytes.
func (o Object) Copy(from, to uintptr) []byte { return rawCopy(nil, o.Bytes(from, to)) }

func (s *Snapshot) copyPages(segment Object) {
	for page := range touchedPages(segment) {
		if s.pages[page] == nil {
			s.pages[page] = make([]byte, snapshotPage)
		}
		// Two segments may share a page.
		from := max(page, segment.Start())
		rawCopy(s.pages[page][:from-page], segment.Bytes(from, page+snapshotPage))
	}
}

func (s *Snapshot) add(o Object) {
	if o.size > largestCopy {
		*s.objects.At(o) = s.hash(o)
		return
	}
	s.small = rawCopy(s.small, o.Bytes(o.Start(), o.End()))
	*s.objects.At(o) = uint64(len(s.small))
}

// Has reports whether an object is among the variables, or could be reached from them. In a frozen program the first
// call takes time in proportion to what the variables hold, and an object to which they no longer lead is left out.
func (s *Snapshot) Has(o Object) bool {
	switch {
	case o.Area != Heap:
		return o.Area == Variables
	case s.frozen != nil:
		return s.reachable().Get(o) || s.Err() != nil
	}
	return s.objects.Get(o) != 0
}

// Err says why the answers so far cannot be relied on, or returns nil.
func (s *Snapshot) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *Snapshot) hash(o Object) uint64 { return maphash.Bytes(s.seed, o.Bytes(o.Start(), o.End())) }

func (s *Snapshot) frozenPage(address uintptr) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	page := s.pages[address]
	if page == nil && s.err == nil {
		page, s.err = s.frozen.page(address)
		s.pages[address] = page
	}
	return page
}

// before returns what a part of an object held, which lies within one page. It returns nil if that is not known.
func (s *Snapshot) before(o Object, from, to uintptr) []byte {
	if s.frozen != nil {
		page := s.frozenPage(from &^ (snapshotPage - 1))
		if page == nil {
			return nil
		}
		return page[from%snapshotPage:][:to-from]
	}
	if o.Area == Variables {
		page, copied := s.pages[from&^(snapshotPage-1)]
		if !copied {
			return make([]byte, to-from)
		}
		return page[from%snapshotPage:][:to-from]
	}
	end := uintptr(s.objects.Get(o))
	if o.Area != Heap || o.size > largestCopy || end == 0 {
		return nil
	}
	return s.small[end-o.size+from-o.Start():][:to-from]
}

// Changed reports whether an object's bytes from one address up to another differ from those in the snapshot.
// It does not follow pointers. Of an object that is newer than the snapshot, only the pointer to it is sure to differ.
func (s *Snapshot) Changed(o Object, from, to uintptr) bool {
	if o.Area == Heap && o.size > largestCopy && s.frozen == nil {
		return s.objects.Get(o) != s.hash(o)
	}
	from, to = max(from, o.Start()), min(to, o.End())
	for from < to {
		next := min(to, from&^(snapshotPage-1)+snapshotPage)
		if !rawEqual(s.before(o, from, next), o.Bytes(from, next)) {
			return true
		}
		from = next
	}
	return false
}

// Word returns the one that was at an aligned address, or 0 if that is not known.
func (s *Snapshot) Word(o Object, address uintptr) uintptr {
	if !s.Has(o) {
		return 0
	}
	word := s.before(o, address, address+WordSize)
	if word == nil {
		return 0
	}
	return uintptr(binary.NativeEndian.Uint64(word))
}
