package breakage_test

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/system/storage"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// The child ends at the first call that makes a file last, or that opens the table's metadata as a chore does before
// and after its commit. The next child ends at the second, and so on.
func TestAKillAtEachStepOfIcebergsMaintenance(t *testing.T) {
	appended := target{"iceberg", inIceberg, dalang.Append, "local"}
	maintain := func(j *job) error {
		// A commit may be a millisecond ahead of the clock.
		time.Sleep(10 * time.Millisecond)
		_, err := j.Maintain(t.Context(), j.at(j.dir+"/out"), dalang.Maintenance{KeepVersions: time.Nanosecond, KeepOrphans: time.Nanosecond})
		return err
	}
	if dir := os.Getenv(childVariable); dir != "" {
		last, _ := strconv.ParseInt(flag.Arg(0), 10, 64)
		var calls atomic.Int64
		Must(t, storage.WithFaults(dir+"/out-files", func(op, path string) error {
			isStep := op == "sync" || op == "open" && strings.HasSuffix(path, ".metadata.json")
			if isStep && calls.Add(1) == last {
				self, _ := os.FindProcess(os.Getpid())
				return self.Kill()
			}
			return nil
		}, func() error { return maintain(appended.open(t, dir)) }))
		return
	}
	for last, killed := 1, true; killed; last++ {
		j := appended.start(t, t.TempDir())
		Must(t, j.advance(t.Context()))
		j.check()
		child := again(t, j.dir)
		child.Args = append(child.Args, strconv.Itoa(last))
		err := child.Run()
		killed = child.ProcessState.ExitCode() < 0
		if steps := j.check(); steps != 0 || !killed && (err != nil || last < 10) {
			t.Fatalf("at step %d the table has advanced by %d, and maintenance gave %v", last, steps, err)
		}
		count := func(part string) int {
			return len(slices.DeleteFunc(j.files(), func(path string) bool { return !strings.Contains(path, part) }))
		}
		Must(t, maintain(j))
		// All that the child has left goes, so one snapshot of one file for each partition is all that stays.
		Must(t, maintain(j))
		Is(t, j.check(), 0)
		Equal(t, []int{count(".parquet"), count("/snap-")}, []int{2, 1})
	}
}
