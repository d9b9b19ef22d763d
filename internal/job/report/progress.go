package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// A ProgressLine shows one running job on a terminal.
type ProgressLine struct {
	Terminal io.Writer

	counts []int64
	active int // the operator that last took or gave rows
	shown  bool
}

// quietTime keeps short jobs from flickering.
const quietTime = time.Second

// Update draws the line anew.
func (p *ProgressLine) Update(r *Report) {
	p.counts = slices.Grow(p.counts, len(r.Operators))[:len(r.Operators)]
	var read, spilled int64
	for i, o := range r.Operators {
		read, spilled = read+o.ReadBytes, spilled+o.SpilledBytes
		if count := o.Rows + o.Taken; count != p.counts[i] {
			p.active, p.counts[i] = i, count
		}
	}
	if r.Elapsed < quietTime || len(r.Operators) == 0 {
		return
	}
	parts := []string{fmt.Sprintf("%v on %s", r.Elapsed.Round(time.Second), english.WordSeries(r.Platforms, "and"))}
	if read > 0 {
		parts = append(parts, humanize.IBytes(uint64(read))+" read")
	}
	if spilled > 0 {
		parts = append(parts, humanize.IBytes(uint64(spilled))+" spilled")
	}
	if rows := rowsOf(r.Operators[p.active]); rows != "" {
		parts = append(parts, rows)
	}
	if r.Job != "" {
		parts[0] = printable(r.Job) + ": " + parts[0]
	}
	// With wrapping off, the line stays one line on a narrow terminal.
	fmt.Fprintf(p.Terminal, "\r\x1b[?7l%s\x1b[K\x1b[?7h\r", strings.Join(parts, ", "))
	p.shown = true
}

// Activity says how far the last operator has come that has moved since an earlier report. It is empty if none has.
func Activity(before, now *Report) string {
	for i, o := range slices.Backward(now.Operators) {
		if i >= len(before.Operators) || o.Rows+o.Taken != before.Operators[i].Rows+before.Operators[i].Taken {
			return rowsOf(o)
		}
	}
	return ""
}

// rowsOf says how far an operator has come. A source runs ahead of a slow function, and a function that reduces gives
// nothing until its end. So only what a function has taken tells its progress.
func rowsOf(o Operator) string {
	count, direction := o.Rows, "from"
	if o.Taken > 0 {
		count, direction = o.Taken, "into"
	}
	if count <= 0 {
		return ""
	}
	rows := english.PluralWord(int(count), "row", "")
	text := fmt.Sprintf("%s %s %s %s at %s", humanize.Comma(count), rows, direction, printable(o.Name), o.Line)
	return strings.TrimSuffix(text, " at ")
}

// Clear removes the line.
func (p *ProgressLine) Clear() {
	if p.shown {
		fmt.Fprint(p.Terminal, "\r\x1b[K")
	}
}
