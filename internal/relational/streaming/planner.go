// Package streaming plans one batch of a named job. Start at Planner.
//
// A batch is an ordinary job in which each followed source has only its new rows. That is right as it stands for an
// operator that takes each row by itself. One that brings rows together is given what it needs of the earlier batches,
// from the job's state, and has a further output that adds to the state. Any other is refused.
//
//   - flow.go says how the rows of a tree come, and makes the refusals. sources.go is where they start.
//   - group.go has GROUP BY and DISTINCT.
//   - windows.go, sessions.go and deduplicate.go have the functions of event time, which any query may use.
//   - clock.go has the watermark, which closes windows, and late.go the rows that come after that.
//   - kept.go has the state of one operator, which expires and is compacted.
package streaming

import (
	"context"
	"fmt"
	"time"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/state"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A Batch is the Host of a step.Job that is one of a named job.
type Batch interface {
	// Begin is called for each attempt at the batch. The planner has what came of it, once the outputs are computed.
	Begin(job *step.Job, p *Planner) Setting
	// Follow returns the new rows of a source, or nil if it is to be read whole.
	Follow(ctx context.Context, job *step.Job, source format.Followable) (*Input, error)
	// NewFile returns a name for a state file.
	NewFile() string
}

// A Setting is what a batch starts from.
type Setting struct {
	Memory Memory
	Folder *state.Folder
	// Upserts says that a row of the result replaces an earlier one of its key.
	Upserts bool
	// PerBatch says that each operator is meant for the rows of one batch, so that none is refused or given state.
	PerBatch bool
	// HasRun says that a batch has been committed, and Follows that the job goes on after it has caught up.
	HasRun, Follows bool
}

// Memory is what the operators of a job remember, in the order in which they are planned.
type Memory struct {
	Clocks []Clock `json:"clocks,omitempty"`
	States []State `json:"states,omitempty"`
}

// An Input is one use of a followed source.
type Input struct {
	Name string
	News format.News
	// Columns starts as those of the earlier batches, or nil. The planner sets it to those of this one.
	Columns table.Schema
	// NoColumns is set if the source has had no row that would show them. The query then cannot be planned.
	NoColumns error
}

// An Output is one that the planner adds to the job.
type Output struct {
	Rows   rel.Table
	Sink   format.TableSink
	Origin *plan.Operator
}

// A Planner serves one attempt at a batch. A job that has no name has a nil one.
type Planner struct {
	*rel.Builder
	Setting
	Outputs []Output
	// Needed lists the segments that the plan reads.
	Needed []state.Segment
	// Parcels has the rows for second outputs. See late.go.
	Parcels []Parcel

	batch  Batch
	inputs []*Input
	clocks []*clock
	states []*kept
	// shared and operators have the flows of shared tables, and of the operators that are not relational.
	shared    map[*rel.Shared]flow
	operators map[*plan.Operator]flow
	late      int64
}

// Of returns that of a job, or nil.
func Of(b *rel.Builder) *Planner {
	batch, isBatch := b.Job.Host.(Batch)
	if !isBatch {
		return nil
	}
	type key struct{}
	return step.ForJob(b.Job, key{}, func(*step.Scope) *Planner {
		p := &Planner{Builder: b, batch: batch, shared: map[*rel.Shared]flow{}, operators: map[*plan.Operator]flow{}}
		p.Setting = batch.Begin(b.Job, p)
		return p
	})
}

func (p *Planner) addOutput(rows rel.Table, sink format.TableSink) {
	p.Outputs = append(p.Outputs, Output{rows, sink, p.Origin})
}

// Finish completes the Outputs, and checks that the query still has every operator that the job has state for.
func (p *Planner) Finish() error {
	for _, bad := range p.Rejects {
		p.Origin = bad.Origin
		if err := p.send(bad.Rows, bad.Sink, false); err != nil {
			return err
		}
	}
	if len(p.Memory.States) > len(p.states) {
		return errChanged(p.Memory.States[len(p.states)].Of, "nothing in its place")
	}
	return nil
}

func errChanged(before, now string) error {
	const text = "the query has changed: the job has state for %s, but the query now has %s; " +
		"reset the job, or give it another name"
	return fmt.Errorf(text, before, now)
}

// An Outcome is what a batch has found, besides its rows.
type Outcome struct {
	Memory Memory
	// Late counts the rows that came after their windows had closed, and Early those whose times are not believed.
	Late, Early int64
}

// Outcome is valid once the job has computed its outputs.
func (p *Planner) Outcome(now time.Time) Outcome {
	outcome := Outcome{Late: p.late}
	for _, c := range p.clocks {
		outcome.Memory.Clocks = append(outcome.Memory.Clocks, c.after(now, p.Follows))
		outcome.Early += c.early
	}
	for _, k := range p.states {
		outcome.Memory.States = append(outcome.Memory.States, k.after())
	}
	for _, parcel := range p.Parcels {
		if parcel.AreLate {
			outcome.Late += parcel.Segment.Rows
		}
	}
	outcome.Memory.expire()
	return outcome
}
