// Package conformance tests that a platform keeps the rules in docs/semantics.md.
// A platform's tests call Run and RandomPlans, with dalang.Init called in TestMain.
//
// It is written on the public API, since that is where the rules are promised.
package conformance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dalang/dalang"
)

// A Harness is a session whose only platform is the one under test.
type Harness struct {
	*dalang.Session

	mu   sync.Mutex
	last *dalang.Report
}

// NewHarness returns a harness that is closed when the test ends.
func NewHarness(t testing.TB, config dalang.Config, platforms ...dalang.Platform) *Harness {
	h := new(Harness)
	options := []dalang.Option{dalang.WithConfig(dalang.Config{"dalang.state": "off"}), dalang.WithConfig(config), dalang.OnReport(func(r *dalang.Report) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.last = r
	})}
	if len(platforms) > 0 {
		options = append(options, dalang.WithPlatforms(platforms...))
	}
	h.Session = dalang.New(options...)
	t.Cleanup(func() {
		if err := h.Close(); err != nil {
			t.Error(err)
		}
	})
	return h
}

// Report returns the report of the latest job.
func (h *Harness) Report() *dalang.Report {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last
}

// Operator returns the report of the latest job's operator of this name.
func (h *Harness) Operator(t testing.TB, name string) dalang.OperatorReport {
	t.Helper()
	for _, o := range h.Report().Operators {
		if o.Name == name {
			return o
		}
	}
	t.Fatalf("no operator is named %q in\n%v", name, h.Report())
	return dalang.OperatorReport{}
}

var cases = map[string]func(*testing.T, *Harness){
	"Elements": testElements, "Partitions": testPartitions, "Positions": testPositions, "Limit": testLimit,
	"Sides": testSides, "Folds": testFolds, "Groups": testGroups, "Sorts": testSorts, "Joins": testJoins,
	"EmptyInput": testEmptyInput, "Keys": testKeys, "Values": testValues, "ReducersOwnTheirState": testReducersOwnTheirState,
	"Tables": testTables, "Loops": testLoops, "Sharing": testSharing, "Files": testFiles, "Failures": testFailures, "Cancel": testCancel,
}

// Run runs the whole suite in one session.
func Run(t *testing.T, h *Harness) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) { cases[name](t, h) })
	}
}

// Collect fails the test if the job fails.
func Collect[T any](t testing.TB, d dalang.Data[T]) []T {
	t.Helper()
	got, err := d.Collect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// Is checks one value.
func Is[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Equal checks that got and want hold the same elements in the same order.
func Equal[T any](t testing.TB, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("element %d is %.1200s, want %.1200s", i, fmt.Sprintf("%#v", got[i]), fmt.Sprintf("%#v", want[i]))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d elements, want %d: %.1200s", len(got), len(want), fmt.Sprint(got))
	}
}

// Want checks a job's elements, in order.
func Want[T any](t testing.TB, d dalang.Data[T], want ...T) {
	t.Helper()
	Equal(t, Collect(t, d), want)
}

// WantSet checks a job's elements, in any order, by how they print.
func WantSet[T any](t testing.TB, d dalang.Data[T], want ...T) {
	t.Helper()
	Equal(t, printed(Collect(t, d)), printed(want))
}

func printed[T any](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	slices.Sort(texts)
	return texts
}

// WantError checks that err's message has all the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("error %q lacks %q", err, part)
		}
	}
}

// Range returns the numbers from 0 to n-1.
func Range(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ErrorOf runs a job for its error.
func ErrorOf[T any](t testing.TB, d dalang.Data[T]) error {
	_, err := d.Collect(t.Context())
	return err
}

// TempFile returns the path of a new file, in a folder of its own.
func TempFile(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

// PublicData returns the folder of public test data, or skips the test.
func PublicData(t testing.TB) string {
	if os.Getenv("DALANG_TEST_DATA") == "" {
		t.Skip("DALANG_TEST_DATA does not name the folder of public data")
	}
	return os.Getenv("DALANG_TEST_DATA")
}
