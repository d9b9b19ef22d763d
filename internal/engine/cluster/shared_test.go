package cluster_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/conformance"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/flink"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/spark"
)

var (
	plans = flag.Int("plans", 5, "how many random plans run on each set of engines")
	turns = flag.Int("turns", 60, "how many turns a long loop has")
	whole = flag.Bool("whole", false, "run the whole conformance suite on every engine, and kill more JVMs")
)

func TestRandomPlansOnEveryPlatform(t *testing.T) {
	home(t, "SPARK_HOME")
	config := sparkConfig(t, "dalang.worker.memory", "1MiB")
	maps.Copy(config, flinkConfig(t))
	maps.Copy(config, Vast("spark"))
	h := NewHarness(t, config, local.New(), spark.New(), flink.New())
	RunRevisions(t, h, "spark")
	Must(t, flag.Set("rapid.checks", strconv.Itoa(*plans)))
	for _, pins := range [][]string{{"local", "spark", "spark"}, {"local", "spark", "flink", "flink"}} {
		rapid.Check(t, func(t *rapid.T) { RandomPlan(t, h.Session, 6, pins...) })
	}
	Want(t, h.FromSlice([]int{1}).Map(increment).On("spark").Map(increment).On("flink").Map(increment).On("local"), 4)
	Equal(t, h.Report().Platforms, []string{"flink", "local", "spark"})
}

func testLargeData(t *testing.T, h *Harness) {
	const size, n = 10 << 20, 8 // together more than dalang.memory
	blobs := h.FromSlice(Range(n)).Map(func(x int) []byte { return slices.Repeat([]byte{byte(x)}, size) }).Repartition(3)
	var seen []int
	Must(t, blobs.ForEach(t.Context(), func(blob []byte) error {
		if seen = append(seen, int(blob[size-1])); len(blob) != size {
			return fmt.Errorf("got %d bytes", len(blob))
		}
		return nil
	}))
	Equal(t, slices.Sorted(slices.Values(seen)), Range(n))
}

// The outer job's tasks hold every slot, and wait for the reader that starts the inner one.
func testJobInsideForEach(t *testing.T, h *Harness) {
	var inner []int
	Must(t, h.FromSlice(Range(8)).FlatMap(func(int) []int { return make([]int, 1<<20) }).ForEach(t.Context(), func(int) (err error) {
		if inner == nil {
			inner, err = h.FromSlice([]int{1, 1}).Distinct().Collect(t.Context())
		}
		return err
	}))
	Equal(t, inner, []int{1})
}

func testLimitStopsEarly(t *testing.T, h *Harness) {
	const parts = 60
	first := h.FromSlice(Range(parts)).Repartition(parts).Map(func(x int) int {
		if x == parts-1 {
			time.Sleep(time.Hour)
		}
		return x
	})
	Want(t, first.Limit(2).Count(), 2)
}

func testDeadWorker(t *testing.T, h *Harness) {
	one := h.FromSlice([]int{1})
	WantError(t, ErrorOf(t, one.Map(func(int) int { syscall.Exit(3); return 0 })), "Map at shared_test.go:", "exit status 3", ".log")
	Want(t, one.Map(func(x int) int {
		fmt.Print("printing harms nothing")
		return x
	}), 1)
}

// A sabotage kills a process once, at one element.
type sabotage struct {
	marker string
	at     int64
	parent bool
}

func (s sabotage) strike(at int64) {
	if at != s.at {
		return
	}
	// With os.Mkdir the function would stay in the driver, where the nodes are taken not to share its disk.
	if syscall.Mkdir(s.marker, 0o777) == nil {
		time.Sleep(300 * time.Millisecond) // so that earlier rows have left
		_ = syscall.Kill(map[bool]int{false: os.Getpid(), true: os.Getppid()}[s.parent], syscall.SIGKILL)
		time.Sleep(time.Hour)
	}
}

type numbered = dalang.Pair[int64, int]

// testKill loses a worker or its JVM between a numbering, which follows a shuffle, and its readers.
func testKill(t *testing.T, h *Harness, parent bool, after func()) {
	const n = 200_000
	dir := t.TempDir()
	Must(t, h.FromSlice(Range(n)).WriteText(t.Context(), dir+"/in/", strconv.Itoa))
	s := sabotage{dir + "/struck", n - 1000, parent}
	ids := h.ReadText(dir+"/in/").TryMap(strconv.Atoi).MapContext(CountSeen).Distinct().ZipWithID().
		MapWith(dalang.Const(s), func(s sabotage, p numbered) numbered {
			s.strike(p.Left)
			return p
		})
	var positions, values []int
	Must(t, ids.ForEach(t.Context(), func(p numbered) error {
		positions, values = append(positions, int(p.Left)), append(values, p.Right)
		return nil
	}))
	Must(t, os.Remove(s.marker))
	after()
	Equal(t, slices.Sorted(slices.Values(positions)), Range(n))
	Equal(t, slices.Sorted(slices.Values(values)), Range(n))
	if rows := h.Operator(t, "MapWith").Rows; rows != n {
		t.Errorf("counted %d rows", rows)
	}
	// A lost JVM takes its part of the shuffle along, so that tasks which had finished run again.
	Is(t, h.Report().Counters["seen"], n)

	if parent && !*whole {
		return // since it takes seconds to replace a JVM
	}
	right := func(p numbered) int { return p.Right }
	Must(t, ids.Repartition(3).Map(right).Sample(n, 1).Limit(n).WriteText(t.Context(), dir+"/out/", strconv.Itoa))
	Must(t, os.Remove(s.marker))
	after()
	Want(t, h.ReadText(dir+"/out/").TryMap(strconv.Atoi).SortBy(same), Range(n)...)
}

// testCountersAfterKill loses a worker that has counted most of its task, after a shuffle whose input was counted too.
func testCountersAfterKill(t *testing.T, h *Harness) {
	const n = 20_000
	s := sabotage{marker: t.TempDir() + "/struck", at: n - 100}
	shuffled := h.FromSlice(Range(n)).MapContext(CountSeen).Distinct()
	struck := shuffled.MapContext(CountSeen).MapWith(dalang.Const(s), func(s sabotage, x int) int {
		s.strike(int64(x))
		return x
	})
	Want(t, struck.Count(), n)
	Must(t, os.Remove(s.marker))
	Is(t, h.Report().Counters["seen"], 2*n)
}

func testImpureRetryIsRefused(t *testing.T, h *Harness) {
	const n = 100_000
	s := sabotage{marker: t.TempDir() + "/struck", at: n - 1}
	random := h.FromSlice([]int{n}).FlatMap(Range).MapWith(dalang.Const(s), func(s sabotage, x int) int {
		s.strike(int64(x))
		return os.Getpid()
	})
	WantError(t, ErrorOf(t, random), "gave other rows", "must be pure")
}

func announceAndSleep(marker string, _ int) int {
	_ = os.WriteFile(marker, []byte(strconv.Itoa(os.Getpid())), 0o666)
	time.Sleep(time.Hour)
	return 0
}

func stuckWorker(t *testing.T, marker string) (pid int) {
	eventually(t, "the job is running", func() bool {
		text, _ := os.ReadFile(marker)
		pid, _ = strconv.Atoi(string(text))
		return pid != 0
	})
	return pid
}

func testCancelStopsWorkers(t *testing.T, h *Harness) {
	marker, ended := t.TempDir()+"/pid", make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, err := h.FromSlice([]int{1}).MapWith(dalang.Const(marker), announceAndSleep).Collect(ctx)
		ended <- err
	}()
	pid := stuckWorker(t, marker)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	eventually(t, "the worker has ended", func() bool { return syscall.Kill(pid, 0) != nil })
}

var platforms = map[string]dalang.Platform{"spark": spark.New(), "flink": flink.New()}

func getStuck(name string) {
	s := dalang.New(dalang.WithPlatforms(platforms[name]))
	log.Fatal(s.FromSlice([]int{1}).MapWith(dalang.Const(os.Args[1]), announceAndSleep).Collect(context.Background()))
}

func testKilledDriver(t *testing.T, name string, config dalang.Config) {
	dir, temp := t.TempDir(), t.TempDir()
	properties := "dalang.shared-disk=true\ndalang.tmp=" + temp
	for key, value := range config {
		properties += "\n" + key + "=" + value
	}
	Must(t, os.WriteFile(dir+"/config", []byte(properties), 0o666))
	driver := exec.Command(os.Args[0], dir+"/pid")
	driver.Env, driver.Stderr = append(os.Environ(), childVariable+"="+name, "DALANG_CONFIG="+dir+"/config"), os.Stderr
	Must(t, driver.Start())
	pid := stuckWorker(t, dir+"/pid")
	Must(t, driver.Process.Kill())
	_ = driver.Wait()
	eventually(t, "the JVM and the worker have ended", func() bool {
		state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		return running(dir+"/config") == 0 && len(state) == 0
	})
	left, _ := filepath.Glob(temp + "/*/*")
	Equal(t, left, nil)
	Must(t, dalang.New(dalang.WithConfig(dalang.Config{"dalang.tmp": temp})).Close())
	left, _ = filepath.Glob(temp + "/*")
	Equal(t, left, nil) // not even the log
}

func testCancelStopsChildren(t *testing.T, h *Harness) {
	mark := "DALANG_TEST_CHILD_OF=" + t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for running(mark) == 0 && ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		cancel()
	})
	_, err := h.FromSlice([]string{mark}).TryMap(func(mark string) (int, error) {
		child := exec.Command("sleep", "300")
		child.Env = []string{mark}
		return 0, child.Run()
	}).Collect(ctx)
	cancel()
	watcher.Wait()
	WantError(t, err, "context canceled")
	eventually(t, "the child has ended", func() bool { return running(mark) == 0 })
}

// runShared runs the tests that suit any engine which retries its tasks.
func runShared(t *testing.T, h *Harness) {
	t.Run("Libraries", func(t *testing.T) { RunLibraries(t, h) })
	t.Run("LargeData", func(t *testing.T) { testLargeData(t, h) })
	t.Run("JobInsideForEach", func(t *testing.T) { testJobInsideForEach(t, h) })
	t.Run("LimitStopsEarly", func(t *testing.T) { testLimitStopsEarly(t, h) })
	t.Run("DeadWorker", func(t *testing.T) { testDeadWorker(t, h) })
	t.Run("Printing", func(t *testing.T) { RunPrinting(t, h) })
	t.Run("CountersAfterKill", func(t *testing.T) { testCountersAfterKill(t, h) })
	t.Run("ImpureRetryIsRefused", func(t *testing.T) { testImpureRetryIsRefused(t, h) })
	t.Run("CancelStopsWorkers", func(t *testing.T) { testCancelStopsWorkers(t, h) })
	t.Run("CancelStopsTheirChildren", func(t *testing.T) { testCancelStopsChildren(t, h) })
	t.Run("LongLoop", func(t *testing.T) {
		Want(t, h.FromSlice([]int{0}).Repeat(*turns, func(d ints) ints { return d.Map(increment) }), *turns)
	})
}

// runSteps runs the conformance cases that between them use every kind of step, which is all that an engine sees,
// and some more. The others differ only in their kernels. The newest Spark runs them all.
func runSteps(t *testing.T, h *Harness, more ...string) {
	if *whole {
		Run(t, h)
		return
	}
	RunSome(t, h, "Cancel", "Files", "Joins", "Limit", "Loops", "Sharing", "Sides", "Surroundings")
	RunSome(t, h, more...)
}

// runOnCluster runs the tests that need two JVMs for tasks. replace is called after each is killed.
func runOnCluster(t *testing.T, h *Harness, replace func()) {
	cached := h.FromSlice(Range(1000)).Map(increment).Distinct().Cache()
	Want(t, cached.Count(), 1000)
	t.Run("KilledWorker", func(t *testing.T) { testKill(t, h, false, func() {}) })
	// This one comes before the others that kill a JVM, since a checkpoint needs two that are running.
	t.Run("JVMKilledInALoop", func(t *testing.T) {
		s := sabotage{t.TempDir() + "/struck", 24, true}
		Want(t, h.FromSlice([]int{0, 100}).Repeat(30, func(d ints) ints {
			return d.Distinct().MapWith(dalang.Const(s), func(s sabotage, x int) int {
				s.strike(int64(x))
				return x + 1
			})
		}).SortBy(same), 30, 130)
		Must(t, os.Remove(s.marker))
		replace()
	})
	t.Run("KilledJVM", func(t *testing.T) { testKill(t, h, true, replace) })
	t.Run("CacheOutlivesJVMs", func(t *testing.T) { Want(t, cached.Reduce(plus), 500_500) })
	t.Run("Panic", func(t *testing.T) {
		WantError(t, ErrorOf(t, h.FromSlice([]int{0}).Map(func(x int) int { return 1 / x })), "Map at shared_test.go:", ": panic", "runOnCluster.func")
	})
}
