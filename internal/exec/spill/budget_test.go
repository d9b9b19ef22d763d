package spill_test

import (
	"sync/atomic"
	"testing"

	"github.com/dalang/dalang/internal/exec/spill"
)

// Half of a budget may be live, and each worker has two shares of that.
func TestAReservationFitsWithinItsShare(t *testing.T) {
	const total, workers, limit, share = 6400, 2, 3200, 800
	for _, c := range []struct {
		name          string
		others, bytes int64
		fits          bool
	}{
		{"a whole share", 0, share, true},
		{"more than a share", 0, share + 1, false},
		{"what others leave", limit - 500, 500, true},
		{"more than others leave", limit - 500, 501, false},
		{"the guaranteed part", 2 * limit, share / 8, true},
		{"more than the guaranteed part", 2 * limit, share/8 + 1, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			budget := spill.NewBudget(total, workers, t.TempDir())
			resize(t, budget.Reserve(), c.others)
			reserved := budget.Reserve()
			resize(t, reserved, 70) // a new size replaces this one
			if fits := resize(t, reserved, c.bytes); fits != c.fits {
				t.Errorf("fits is %v", fits)
			}
			wantBytes(t, "used", budget.Used(), c.others+c.bytes)
			wantBytes(t, "free", budget.Free(), max(limit-c.others-c.bytes, 0))
			reserved.Release()
			reserved.Release()
			wantBytes(t, "used after the release", budget.Used(), c.others)
		})
	}
}

func TestAReservationSpillsTheFullestBuffer(t *testing.T) {
	budget := spill.NewBudget(4*10_000, 1, t.TempDir()) // so small a one has room for a quarter
	var ofSmall, ofLarge atomic.Int64
	small, large := budget.NewBuffer(1, &ofSmall), budget.NewBuffer(1, &ofLarge)
	defer small.Close()
	defer large.Close()
	add(t, small, 0, make([]byte, 2000))
	add(t, large, 0, make([]byte, 8000))
	wantBytes(t, "spilled at the limit", ofSmall.Load()+ofLarge.Load(), 0)
	wantBytes(t, "free, since buffers can spill,", budget.Free(), 20_000)

	if !resize(t, budget.Reserve(), 3000) {
		t.Error("the reservation did not get the buffers' room")
	}
	wantBytes(t, "spilled of the small buffer", ofSmall.Load(), 0)
	wantBytes(t, "spilled of the large buffer", ofLarge.Load(), 8000)
	wantBytes(t, "used", budget.Used(), 5000)

	add(t, large, 0, make([]byte, 4000))
	wantBytes(t, "spilled while a buffer is on disk", ofLarge.Load(), 12_000)
}

func resize(t *testing.T, r *spill.Reservation, bytes int64) (fits bool) {
	t.Helper()
	fits, err := r.Resize(t.Context(), bytes)
	if err != nil {
		t.Fatal(err)
	}
	return fits
}
