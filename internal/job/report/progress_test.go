package report

import (
	"strings"
	"testing"
	"time"
)

func TestProgressFollowsASlowFunction(t *testing.T) {
	var terminal strings.Builder
	line := ProgressLine{Terminal: &terminal}
	r := &Report{Elapsed: time.Minute, Operators: []Operator{{Name: "Read", Rows: 9000}, {Name: "slow", Line: "x.py:2"}}}
	line.Update(r)
	r.Operators[1].Taken = 1
	line.Update(r)
	if !strings.Contains(terminal.String(), "1 row into slow at x.py:2") {
		t.Errorf("drew %q", &terminal)
	}
}

func TestProgressShowsOnlyLongJobs(t *testing.T) {
	var terminal strings.Builder
	line := ProgressLine{Terminal: &terminal}
	r := &Report{Job: "a\x1b[2J", Platforms: []string{"spark"}, Operators: []Operator{{Name: "Read", Line: "x.go:1"}, {Name: "Map", Line: "x.go:2", Rows: 5}}}
	line.Update(r)
	if line.Clear(); terminal.Len() > 0 {
		t.Fatalf("drew %q", &terminal)
	}
	r.Elapsed, r.Operators[0].Rows, r.Operators[0].ReadBytes = 61*time.Second, 1234, 2048
	line.Update(r)
	line.Clear()
	if want := "\r\x1b[?7l" + `"a\x1b[2J": 1m1s on spark, 2.0 KiB read, 1,234 rows from Read at x.go:1` + "\x1b[K\x1b[?7h\r\r\x1b[K"; terminal.String() != want {
		t.Errorf("drew %q", &terminal)
	}
}
