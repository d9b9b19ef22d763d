package breakage_test

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/system/storage"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// The child is killed at each step of its first batch, and of a later one. The next run must end with each row once.
func TestAKillAtEachStepOfABatchIntoAFolder(t *testing.T) {
	load := func(dir string) error {
		rows := NewHarness(t, nil).Read[row](asCSV(dir + "/in/"))
		return rows.Write(t.Context(), byPart(dir+"/out"), dalang.Append, dalang.Incremental("a"))
	}
	if dir := os.Getenv(childVariable); dir != "" {
		last, _ := strconv.ParseInt(flag.Arg(0), 10, 64)
		var calls atomic.Int64
		Must(t, storage.WithFaults(dir, func(op, _ string) error {
			if (op == "sync" || op == "rename") && calls.Add(1) == last {
				self, _ := os.FindProcess(os.Getpid())
				return self.Kill()
			}
			return nil
		}, func() error { return load(dir) }))
		return
	}
	h := NewHarness(t, nil)
	for last, killed := 1, true; killed; last++ {
		dir := t.TempDir()
		var want []row
		killed = false
		for version := range 2 {
			WriteFile(t, fmt.Sprint(dir, "/in/", version, ".csv"), fmt.Sprintf("n,part,version\n1,0,%d\n2,1,%[1]d\n", version))
			want = append(want, row{1, 0, version}, row{2, 1, version})
			writer := again(t, dir)
			writer.Args = append(writer.Args, strconv.Itoa(last))
			err := writer.Run()
			if writer.ProcessState.ExitCode() < 0 {
				killed, err = true, nil
			}
			Must(t, err)
			Must(t, load(dir))
			WantSet(t, h.Read[row](byPart(dir+"/out")), want...)
		}
	}
}
