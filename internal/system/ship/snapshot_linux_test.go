package ship

import (
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

type link struct {
	next  *link
	value int
}

var someLinks []*link

func objectOf[T any](p *T) Object { return Locate(unsafe.Pointer(p)).Object }

func hasChanged[T any](s *Snapshot, p *T) bool {
	at := Locate(unsafe.Pointer(p))
	return s.Changed(at.Object, at.Address, at.Address+unsafe.Sizeof(*p))
}

func frozenSnapshot(t *testing.T) *Snapshot {
	t.Helper()
	s, err := freezeVariables()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCopiedAndFrozenSnapshotsAgree(t *testing.T) {
	defer func() { someLinks = nil }()
	someLinks = []*link{{value: 1}, {value: 2}, {next: &link{value: 3}}}
	snapshots := map[string]*Snapshot{"copied": copyVariables(math.MaxInt), "frozen": frozenSnapshot(t)}
	same, changed, inner := someLinks[0], someLinks[1], someLinks[2].next
	changed.value, changed.next = 5, new(link)
	for name, s := range snapshots {
		if hasChanged(s, &someLinks) || hasChanged(s, same) || !hasChanged(s, changed) {
			t.Errorf("%s: only the second link has changed", name)
		}
		if was := s.Word(objectOf(changed), uintptr(unsafe.Pointer(&changed.value))); was != 2 {
			t.Errorf("%s: the value was %d, want 2", name, was)
		}
		if !s.Has(objectOf(inner)) || s.Has(objectOf(changed.next)) || s.Err() != nil {
			t.Errorf("%s: it must have the old link, and not the new one: %v", name, s.Err())
		}
	}
}

func TestOnlyALargeTableIsFrozen(t *testing.T) {
	defer func() { someLinks = nil }()
	if TakeSnapshot().frozen != nil {
		t.Error("a small program was frozen")
	}
	for range 100_000 {
		someLinks = append(someLinks, new(link))
	}
	if TakeSnapshot().frozen == nil {
		t.Error("a large table was copied")
	}
}

func TestAFrozenCopyHoldsNoFileOpen(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	s := frozenSnapshot(t)
	_ = w.Close()
	_ = r.SetDeadline(time.Now().Add(time.Minute))
	if _, err := r.Read(make([]byte, 1)); os.IsTimeout(err) || hasChanged(s, &someLinks) {
		t.Errorf("the pipe did not end: %v", err)
	}
}

func TestAFrozenCopyThatIsKilledIsNoticed(t *testing.T) {
	s := frozenSnapshot(t)
	pid, err := strconv.Atoi(strings.Split(s.frozen.memory.Name(), "/")[2])
	if err == nil {
		err = unix.Kill(pid, unix.SIGKILL)
	}
	if err == nil {
		err = unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT|unix.WALL, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	if !hasChanged(s, &someLinks) || s.Err() == nil {
		t.Error("the snapshot still vouches for a variable")
	}
}

//go:noinline
func deepen(frames int) byte {
	var padding [1 << 10]byte
	if frames > 0 {
		padding[0] = deepen(frames - 1)
	}
	return padding[frames%len(padding)]
}

// The record of a goroutine that waits to receive points into its stack, which is freed when it grows.
func TestAWalkSurvivesStacksThatMove(t *testing.T) {
	grow, grown := make(chan bool), make(chan bool)
	go func() {
		deepen(64)
		grown <- true
		received := <-grow
		deepen(1 << 10)
		grown <- received
	}()
	<-grown
	var frontier, all Frontier
	var seen ObjectTable[bool]
	scan := func(o Object) {
		frontier.AddFrom(o, o.Start(), o.End(), nil)
		all.AddFrom(o, o.Start(), o.End(), nil)
	}
	for _, segment := range VariableSegments() {
		scan(segment)
	}
	for p := range frontier.All() {
		if p.Area == Heap && !seen.Get(p.Object) {
			*seen.At(p.Object) = true
			scan(p.Object)
		}
	}
	grow <- true
	<-grown
	runtime.GC()
	found := 0
	for range all.All() {
		found++
	}
	if found == 0 {
		t.Error("the walk has found nothing")
	}
}
