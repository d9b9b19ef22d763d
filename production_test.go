package dalang_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/jsonl"
	. "github.com/dalang/dalang/internal/testing/conformance"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/subprocess"
)

func TestPrintingInWorkers(t *testing.T) { RunPrinting(t, NewHarness(t, nil, subprocess.New())) }

func TestLinesArriveWhileTheFunctionRuns(t *testing.T) {
	h := NewHarness(t, nil, subprocess.New())
	ctx, cancel := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for len(h.TakePrinted()) == 0 && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		cancel()
	})
	_, err := h.FromSlice([]int{1}).Map(func(int) int {
		fmt.Println("stuck")
		time.Sleep(time.Hour)
		return 0
	}).Collect(ctx)
	cancel()
	watcher.Wait()
	Is(t, errors.Is(err, context.Canceled), true)
}

var errBusy = errors.New("busy")

// The clock of a synctest bubble is simulated, so the pauses are exact.
func TestRetryBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := Configured(t)
		var calls []time.Time
		tries := dalang.NewCounter("tries")
		flaky := h.FromSlice([]int{7}).MapContext(func(ctx context.Context, x int) (int, error) {
			tries.Add(ctx, 1)
			calls = append(calls, time.Now())
			if len(calls) < 6 {
				return 0, errBusy
			}
			return x, nil
		})
		Want(t, flaky.Retry(dalang.RetryPolicy{Attempts: 6, Wait: time.Second, MaxWait: 6 * time.Second}), 7)
		for i, longest := range []time.Duration{1, 2, 4, 6, 6} {
			pause := calls[i+1].Sub(calls[i])
			if pause > longest*time.Second || pause < longest*time.Second/2 {
				t.Errorf("pause %d is %v", i, pause)
			}
		}
		Is(t, h.Report().Counters[tries.Name()], 1)
		WantParts(t, h.Report().HTML(), `<td class="name">tries`)

		calls = nil
		err := ErrorOf(t, flaky.Retry(dalang.RetryPolicy{Attempts: 2}))
		WantError(t, err, "after 2 attempts: busy")
		Is(t, errors.Is(err, errBusy), true)

		// A cancel ends the pause, and is not caught as the element's failure.
		calls = nil
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, failures := flaky.Retry(dalang.RetryPolicy{Attempts: 2, Wait: time.Hour}).Catch[int]()
		_, err = failures.Collect(ctx)
		Is(t, errors.Is(err, context.DeadlineExceeded), true)
		Is(t, len(calls), 1)
	})
}

func TestMistakesWithRetryAndCatch(t *testing.T) {
	h := Configured(t)
	texts := h.FromSlice([]string{"1"})
	twice := dalang.RetryPolicy{Attempts: 2}
	WantError(t, ErrorOf(t, texts.Retry(twice)), "Retry at production_test.go:", "must follow")
	WantError(t, ErrorOf(t, texts.TryMap(strconv.Atoi).Retry(dalang.RetryPolicy{})), "Attempts is 0")
	results, _ := texts.Catch[string]()
	WantError(t, ErrorOf(t, results), "Catch at production_test.go:", "must follow TryMap or MapContext")
	_, failures := texts.TryMap(strconv.Atoi).Catch[int]()
	WantError(t, ErrorOf(t, failures), "the function does not take int")
	results, _ = texts.TryMap(func(string) (string, error) { panic("a bug") }).Catch[string]()
	WantError(t, ErrorOf(t, results), "panic: a bug")
}

func TestFailuresAreWrittenAsATable(t *testing.T) {
	h := Configured(t)
	_, failures := h.FromSlice([]string{"1", "x"}).TryMap(strconv.Atoi).Catch[string]()
	path := t.TempDir() + "/failures.jsonl"
	Must(t, failures.Write(t.Context(), jsonl.File(path), dalang.Create))
	Want(t, h.ReadText(path), `{"Element":"x","Error":"strconv.Atoi: parsing \"x\": invalid syntax","Attempts":1}`)
}

func TestAllLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	h := Configured(t, "dalang.memory", "1MiB", "dalang.tmp", dir)
	sorted := h.FromSlice(Range(500_000)).SortBy(same)
	openSpills := func() int {
		descriptors, _ := filepath.Glob("/proc/self/fd/*")
		return len(slices.DeleteFunc(descriptors, func(descriptor string) bool {
			target, _ := os.Readlink(descriptor)
			return !strings.HasPrefix(target, dir)
		}))
	}
	for _, err := range sorted.All(t.Context()) {
		Must(t, err)
		Is(t, openSpills() > 0, true)
		break
	}
	Is(t, openSpills(), 0)

	func() {
		defer func() { Is(t, recover(), any("in the loop")) }()
		for _, err := range sorted.All(t.Context()) {
			Must(t, err)
			panic("in the loop")
		}
	}()
	Is(t, openSpills(), 0)
}

func TestAllEndsWithTheError(t *testing.T) {
	h := Configured(t)
	errorsOf := func(ctx context.Context, d ints, each func()) (errs []error) {
		for _, err := range d.All(ctx) {
			errs = append(errs, err)
			each()
		}
		return errs
	}
	errs := errorsOf(t.Context(), h.FromSlice([]string{"x"}).TryMap(strconv.Atoi), func() {})
	Is(t, len(errs), 1)
	Is(t, errors.Is(errs[0], strconv.ErrSyntax), true)

	WantError(t, errorsOf(t.Context(), ints{}, func() {})[0], "All at production_test.go:", "zero Data")

	// A loop that is cancelled within the last batch must not seem complete.
	ctx, cancel := context.WithCancel(t.Context())
	errs = errorsOf(ctx, h.FromSlice(Range(3)), cancel)
	Is(t, len(errs), 2)
	Is(t, errors.Is(errs[1], context.Canceled), true)
}
