package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Position says how far a named job has come.
type Position struct {
	Job string
	// Batch counts its commits, and Time is that of the last.
	Batch   int64
	Time    time.Time
	Sources []Place
	// Watermark is the time before which it expects no more rows. It is zero without windows.
	Watermark time.Time `json:",omitzero"`
	// Late and Rejected count the rows that all its batches have set aside.
	Late, Rejected int64
	// StateRows and StateBytes are the size of what it keeps between batches.
	StateRows, StateBytes int64
}

// A Place says how far a named job has read one source.
type Place struct {
	Source string
	// At is in the source's own terms, such as offsets.
	At json.RawMessage
	// Lag counts what the last batch has left waiting, in a Unit such as "messages".
	Lag  int64
	Unit string `json:",omitempty"`
}

func (p Place) String() string { return printable(p.Source + ": " + string(p.At)) }

// String gives it in one line, without the places.
func (p Position) String() string {
	parts := []string{fmt.Sprintf("%s is at batch %d", p.Job, p.Batch)}
	for _, s := range p.Sources {
		if s.Lag > 0 {
			parts = append(parts, fmt.Sprintf("%s %s behind in %s", humanize.Comma(s.Lag), s.Unit, printable(s.Source)))
		}
	}
	if len(parts) == 1 {
		parts = append(parts, "no lag")
	}
	if !p.Watermark.IsZero() {
		parts = append(parts, "watermark "+p.Watermark.Format("2006-01-02 15:04:05.999999"))
	}
	count := func(n int64, what string) {
		if n > 0 {
			parts = append(parts, humanize.Comma(n)+" "+what)
		}
	}
	count(p.Late, "late")
	count(p.Rejected, "rejected")
	count(p.StateRows, "in its state ("+humanize.IBytes(uint64(p.StateBytes))+")")
	return strings.Join(parts, ", ")
}
