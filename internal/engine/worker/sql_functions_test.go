package worker_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/subprocess"
)

func TestFunctionsInSQLAreShippedAndChecked(t *testing.T) {
	type row struct{ N int }
	h := eager(t)
	driver, stop := int64(os.Getpid()), make(chan int)
	Must(t, h.RegisterFunction("elsewhere", func(int) bool { return int64(os.Getpid()) != driver }))
	Must(t, h.RegisterFunction("with_channel", func(int) bool { return stop != nil }))
	Must(t, h.RegisterFunction("unseen", func(int) bool { return callUnseen(1).Int() == driver }))
	rows := h.FromSlice(Range(20_000)).Map(func(n int) row { return row{n} })
	for function, want := range map[string]struct{ platform, note string }{
		"elsewhere":    {subprocess.Name, "ships worker_test.TestFunctionsInSQLAreShippedAndChecked.func1"},
		"with_channel": {"local", "stop, which is a channel"},
		"unseen":       {"local", "its function unseen gives other results on"},
	} {
		kept := rows.Where(function + "(n)").Cost(time.Millisecond)
		Want(t, kept.Limit(1e9).Count(), 20_000)
		where := h.Operator(t, "Where")
		Is(t, where.Platform, want.platform)
		WantParts(t, fmt.Sprint(where.Notes), want.note)
	}
}
