package incremental

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/state"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/relational/streaming"
)

const positionVersion = 1

// A position is all that a job stores in its target's commit. docs/incremental.md describes it.
type position struct {
	Version int `json:"version"`
	// ID is drawn when the job first runs, and Copy by each process that runs it.
	ID      string           `json:"id"`
	Copy    string           `json:"copy"`
	Batch   int64            `json:"batch"`
	Time    time.Time        `json:"time"`
	Sources map[string]place `json:"sources,omitempty"`
	streaming.Memory
	Parcels  []parcel `json:"parcels,omitempty"`
	Late     int64    `json:"late,omitempty"`
	Rejected int64    `json:"rejected,omitempty"`
	// Received is set in a receipt. See parcels.go.
	Received string `json:"received,omitempty"`
}

// A place is a format.Place, and what the job has learned of the source.
type place struct {
	Mark json.RawMessage `json:"mark,omitempty"`
	// Address is a checksum, which tells the source from others of its name.
	Address uint16 `json:"address"`
	// Seen names a state file. Columns names one for each use of the source, or is empty for one that has no columns.
	Seen    string   `json:"seen,omitempty"`
	Columns []string `json:"columns,omitempty"`
	Behind  int64    `json:"behind,omitempty"`
	Unit    string   `json:"unit,omitempty"`
}

// A parcel is rows for a second output, which may not have been delivered yet.
type parcel struct {
	To string `json:"to"`
	state.Segment
}

// decodePosition gives the zero position for nil.
func decodePosition(job string, text []byte) (p position, _ error) {
	if text == nil {
		return p, nil
	}
	var versioned struct{ Version int }
	err := json.Unmarshal(text, &versioned)
	if err == nil && versioned.Version != positionVersion {
		const message = "the position of %s has format version %d, and this dalang reads version %d"
		return p, fmt.Errorf(message, job, versioned.Version, positionVersion)
	}
	if err := json.Unmarshal(text, &p); err != nil {
		return p, fmt.Errorf("the position of %s is damaged: %w", job, err)
	}
	return p, nil
}

// files lists the state files that it needs.
func (p position) files() (names []string) {
	for _, source := range p.Sources {
		names = append(append(names, source.Seen), source.Columns...)
	}
	for _, segment := range p.Segments() {
		names = append(names, segment.File)
	}
	for _, waiting := range p.Parcels {
		names = append(names, waiting.File)
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (p position) describe(job string) report.Position {
	r := report.Position{
		Job: job, Batch: p.Batch, Time: p.Time, Watermark: p.Watermark(), Late: p.Late, Rejected: p.Rejected,
	}
	for _, name := range slices.Sorted(maps.Keys(p.Sources)) {
		source := p.Sources[name]
		r.Sources = append(r.Sources, report.Place{Source: name, At: source.Mark, Lag: source.Behind, Unit: source.Unit})
	}
	for _, segment := range p.Segments() {
		r.StateRows += segment.Rows
		r.StateBytes += segment.Bytes
	}
	return r
}

// Positions returns those of all the jobs that write a target.
func Positions(ctx context.Context, ledger format.Ledger) (all []report.Position, _ error) {
	jobs, err := ledger.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		text, err := ledger.Position(ctx, job)
		if err != nil {
			return nil, err
		}
		stored, err := decodePosition(job, text)
		if err != nil {
			return nil, err
		}
		all = append(all, stored.describe(job))
	}
	return all, nil
}

// Reset removes the position and the state of a job. The rows that it has written stay.
func Reset(ctx context.Context, ledger format.Ledger, job string) error {
	if err := format.CheckJobName(job); err != nil {
		return err
	}
	jobs, err := ledger.Jobs(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(jobs, job) {
		return fmt.Errorf("in the target, %w", table.NoSuch("job", job, jobs))
	}
	text, err := ledger.Position(ctx, job)
	if err != nil && !errors.Is(err, format.ErrPositionLost) {
		return err
	}
	stored, _ := decodePosition(job, text) // one that is damaged can be reset too
	return ledger.Commit(ctx, &format.Advance{Job: job, From: text, Batch: stored.Batch + 1})
}

// PositionAt returns that of a job which has read one source up to a mark, and has no state.
func PositionAt(source string, mark json.RawMessage) ([]byte, error) {
	return json.Marshal(position{Version: positionVersion, Sources: map[string]place{source: {Mark: mark}}})
}

// SourcesOf names those of a position. One that cannot be decoded has none.
func SourcesOf(text []byte) []string {
	p, _ := decodePosition("", text)
	return slices.Sorted(maps.Keys(p.Sources))
}
