package history_test

import (
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/history"
	"github.com/dalang/dalang/internal/plan"
)

type source plan.Profile

func (s source) Profile() plan.Profile { return plan.Profile(s) }

// A filter is an operator with a function, which is never run.
type filter struct {
	step.Operator
	Keep  func(int) bool
	Value int
}

func (filter) Profile() plan.Profile {
	return plan.Profile{Kind: "Filter", Rows: plan.Scaled(0.01, 1, 0.5)}
}

func isEven(n int) bool { return n%2 == 0 }
func isOdd(n int) bool  { return n%2 != 0 }

// A program is a source and a filter.
type program struct {
	source          source
	filter          filter
	element         codec.Type
	place, function string
	name            string
}

func usual() program {
	return program{
		source:   source{Kind: "Read", Detail: "monday.csv"},
		filter:   filter{Keep: isEven},
		element:  codec.Of[int](),
		place:    "main.go:10",
		function: "example.com/dalang/internal/stream.Window",
	}
}

func (p program) graph(t *testing.T) *plan.Graph {
	t.Helper()
	in := plan.NewNode(p.source, p.element, plan.NoSite)
	out := plan.NewNode(p.filter, p.element, plan.SiteAt(p.place, p.function), in)
	out.Hints.Name = p.name
	g, err := plan.Resolve([]*plan.Node{out}, func(*plan.Node) plan.Op { return nil })
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// A run is what the meters of a program say.
type run struct {
	in, out     int64
	each        time.Duration
	isUncounted bool
}

var usualRun = run{in: 100_000, out: 1000, each: 100}

func (p program) record(t *testing.T, s *history.Store, r run) {
	t.Helper()
	in, out := new(step.Meter), new(step.Meter)
	in.Rows.Store(r.in)
	in.Uncounted.Store(r.isUncounted)
	out.Rows.Store(r.out)
	out.Nanos.Store(r.in * int64(r.each))
	s.NewJob().Record(p.graph(t), []*step.Meter{in, out})
}

// recall asks about the filter, for a million rows of input.
func (p program) recall(t *testing.T, s *history.Store) (plan.Forecast, string) {
	t.Helper()
	o, inputs := p.graph(t).Operators[1], []plan.Estimate{plan.Exactly(1e6)}
	return s.NewJob().Recall(o, o.Profile.Rows(inputs), inputs)
}

func (p program) isKnown(t *testing.T, s *history.Store) bool {
	t.Helper()
	_, note := p.recall(t, s)
	return note != ""
}

func open(folder string) *history.Store { return history.Open(folder, slog.New(slog.DiscardHandler)) }

func TestAKeyIsOfTheCodeAndNotOfItsLinesOrValues(t *testing.T) {
	s := open(t.TempDir())
	usual().record(t, s, usualRun)
	for _, c := range []struct {
		what    string
		change  func(*program)
		isKnown bool
	}{
		{"line", func(p *program) { p.place = "main.go:11" }, true},
		{"path", func(p *program) { p.source.Detail = "tuesday.csv" }, true},
		{"value", func(p *program) { p.filter.Value = 1 }, true},
		{"folder of dalang", func(p *program) { p.function = "example.com/dalang/internal/io/stream.Window" }, true},
		{"caller", func(p *program) { p.function = "main.main" }, false},
		{"function", func(p *program) { p.filter.Keep = isOdd }, false},
		{"name", func(p *program) { p.name = "evens" }, false},
		{"type", func(p *program) { p.element = codec.Of[string]() }, false},
		{"input", func(p *program) { p.source.Kind = "Generate" }, false},
	} {
		changed := usual()
		c.change(&changed)
		if isKnown := changed.isKnown(t, s); isKnown != c.isKnown {
			t.Errorf("with another %s, known is %v", c.what, isKnown)
		}
	}
}

// Bounds are a quarter wider than what was seen. Halfway is the geometric mean.
func TestEachRunDrawsTheFiguresHalfwayToItsOwn(t *testing.T) {
	s := open(t.TempDir())
	for i, c := range []struct {
		run       run
		low, high float64
		work      time.Duration
	}{
		{run{in: 100_000, out: 1000, each: 100}, 8000, 12_500, 100},
		{run{in: 100_000, out: 4000, each: 400}, 16_000, 50_000, 200},
		// A time that is far off is no noise, and replaces the old one.
		{run{in: 200_000, out: 2000, each: 9000}, 8000, 25_000, 9000},
		{run{in: 200_000, out: 2000, each: 50}, 8000, 12_500 * math.Sqrt2, 50},
	} {
		usual().record(t, s, c.run)
		f, note := usual().recall(t, s)
		if math.Abs(f.Estimate.Low-c.low) > 1 || math.Abs(f.Estimate.High-c.high) > 1 || f.Work != c.work {
			t.Errorf("after run %d: got %+v, want %v to %v rows and %v", i+1, f, c.low, c.high, c.work)
		}
		if note != "rows and time as in earlier runs" {
			t.Errorf("the note is %q", note)
		}
	}
}

func TestOnlyARunThatSaysEnoughIsStored(t *testing.T) {
	for _, c := range []struct {
		what     string
		run      run
		isStored bool
	}{
		{"many rows", run{in: 10_000, out: 1, each: 1}, true},
		{"few slow rows", run{in: 20, out: 1, each: time.Millisecond}, true},
		{"few quick rows", run{in: 9999, out: 1, each: 1}, false},
		{"no rows", run{}, false},
		{"rows that were not counted", run{in: 10_000, out: 1, each: 1, isUncounted: true}, false},
	} {
		folder := t.TempDir()
		usual().record(t, open(folder), c.run) // the first news need no Save
		if isStored := usual().isKnown(t, open(folder)); isStored != c.isStored {
			t.Errorf("%s: stored is %v", c.what, isStored)
		}
	}
}

func TestSavingKeepsTheNewsOfOtherSessions(t *testing.T) {
	folder := t.TempDir()
	ours, theirs := open(folder), open(folder)
	programs := []program{usual(), usual(), usual()}
	programs[1].name, programs[2].name = "theirs", "later"
	programs[0].record(t, ours, usualRun)
	programs[1].record(t, theirs, usualRun)
	programs[2].record(t, ours, usualRun)
	ours.Save()
	for _, p := range programs {
		if !p.isKnown(t, open(folder)) {
			t.Errorf("the program %q was lost", p.name)
		}
	}
}

func TestWhatCannotBeRightIsNotRecalled(t *testing.T) {
	folder := t.TempDir()
	usual().record(t, open(folder), usualRun)
	path := filepath.Join(folder, "history-1.json")
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	compact := strings.Join(strings.Fields(string(stored)), "")
	for _, c := range []struct {
		old, changed string
		isKnown      bool
	}{
		{`"Nanos":100`, `"Nanos":200`, true},
		{`"Nanos":100`, `"Nanos":-1`, false},
		{`"Nanos":100`, `"Nanos":1e16`, false},
		{`"Low":0.01`, `"Low":0.02`, false},
		{`"Version":1`, `"Version":2`, false},
	} {
		if err := os.WriteFile(path, []byte(strings.Replace(compact, c.old, c.changed, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		if isKnown := usual().isKnown(t, open(folder)); isKnown != c.isKnown {
			t.Errorf("with %s, known is %v", c.changed, isKnown)
		}
	}
}

func TestWithoutAFolderNothingIsKept(t *testing.T) {
	s := open("")
	usual().record(t, s, usualRun)
	s.Save()
	if f, note := usual().recall(t, s); note != "" || f.Estimate.High != 1e6 {
		t.Errorf("got %+v and the note %q, want the operator's own estimate", f, note)
	}
}
