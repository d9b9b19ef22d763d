package spill

import "testing"

func TestQueuesShareTheMemoryForReadingAhead(t *testing.T) {
	b := NewBudget(512<<20, 2, t.TempDir())
	room, _ := b.JoinQueues()
	alone := room()
	_, leave := b.JoinQueues()
	shared := room()
	leave()
	if alone != 32<<20 || shared != alone/2 || room() != alone {
		t.Errorf("it had %d bytes alone, %d beside another, and then %d", alone, shared, room())
	}
}
