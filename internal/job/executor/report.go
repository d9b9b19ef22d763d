package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
)

// saturated converts an estimate, which may be astronomical, to an integer.
func saturated(x float64) int64 { return int64(min(math.Round(x), 1<<62)) }

func seconds(cost float64) time.Duration { return time.Duration(saturated(cost * 1e9)) }

func (j *job) platforms() []string {
	var names []string
	for _, o := range j.graph.Operators {
		if !slices.Contains(names, j.view.Platform(o)) {
			names = append(names, j.view.Platform(o))
		}
	}
	slices.Sort(names)
	return names
}

func alternatives(planned []plan.Alternative) (all []report.Alternative) {
	for _, a := range planned {
		all = append(all, report.Alternative{Platform: a.Platform, Cost: seconds(a.Cost), Refusal: a.Refusal})
	}
	return all
}

// report describes the job as it stands. It may be called while the job runs.
func (j *job) report(failure error) *report.Report {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := &report.Report{
		Job:       j.name,
		Revisions: slices.Concat(j.widenings, j.reordered.revisions, j.revisions),
		Cost:      seconds(j.choice.Cost),
		Warnings:  slices.Concat(j.warnings, j.dropped),
	}
	if !j.started.IsZero() {
		r.Elapsed = max(time.Since(j.started), 1)
	}
	if failure != nil {
		r.Error, r.Cancelled = failure.Error(), errors.Is(failure, context.Canceled)
	}
	if j.graph == nil {
		return r
	}
	r.Platforms = j.platforms()
	r.Counters = byName(j.counters())
	r.Alternatives = alternatives(j.choice.Alternatives)
	for _, c := range j.choice.Clusters {
		r.Clusters = append(r.Clusters, report.ClusterSize{
			Platform: c.Platform, Machines: c.Machines, Slots: c.Slots, Busy: c.Busy, Basis: c.Basis,
		})
	}
	times := step.Times(j.meters)
	blamed, _ := errors.AsType[*step.Error](failure)
	for _, o := range j.graph.Operators {
		r.Operators = append(r.Operators, j.describe(o, times))
		r.Operators[o.Index].Failed = blamed != nil && blamed.Meter == j.meters[o.Index] && !r.Cancelled
		r.Warnings = append(r.Warnings, o.Warnings...)
		r.Warnings = append(r.Warnings, countedWarnings(o, j.meters[o.Index].Counts())...)
		if rows := j.meters[o.Index].Rows.Load(); o.Rejects && rows > 0 {
			r.Rejected += rows
			count := english.Plural(int(rows), "row was", "rows were")
			r.Warnings = append(r.Warnings, fmt.Sprintf("%s rejected, to %s", count, o.Profile.Detail))
		}
		r.HandOvers = append(r.HandOvers, j.handOvers(o, r.Operators[o.Index].Rows)...)
	}
	if !j.started.IsZero() {
		j.addTimes(r)
	}
	if batch := j.batch(); batch != nil {
		batch.Describe(r, j.isCommitted)
	}
	return r
}

// handOvers lists those of an operator's result. rows is negative if they have not been counted.
func (j *job) handOvers(o *plan.Operator, rows int64) (all []report.HandOver) {
	bytes := saturated(j.view.Estimate(o).Bytes() * o.PlannedRuns())
	if rows >= 0 {
		bytes = saturated(float64(rows) * cmp.Or(j.meters[o.Index].RowBytes(), j.view.Estimate(o).RowBytes))
	}
	from := j.view.Platform(o)
	for _, to := range j.readers(o) {
		if to != from {
			all = append(all, report.HandOver{Operator: o.Index, From: from, To: to, EstimatedBytes: bytes})
		}
	}
	return all
}

// countedWarnings tells what an operator changed or left out.
func countedWarnings(o *plan.Operator, counts map[string]int64) (warnings []string) {
	subject := cmp.Or(o.Profile.Detail, o.Profile.Kind)
	if len(counts) > 0 && (o.Profile.Detail == "" || o.Profile.ProgramPulls) {
		subject = o.String() // it has no file or table to go by
	}
	for _, warning := range slices.Sorted(maps.Keys(counts)) {
		warnings = append(warnings, subject+": "+fmt.Sprintf(warning, counts[warning]))
	}
	return warnings
}

// readers lists the platforms that read a result, sorted.
func (j *job) readers(o *plan.Operator) (names []string) {
	for _, c := range o.Consumers {
		for i, input := range c.Inputs {
			if name := j.readerOf(c, i, j.view.Platform(o)); input == o && name != "" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (j *job) describe(o *plan.Operator, times map[*step.Meter]time.Duration) report.Operator {
	meter := j.meters[o.Index]
	first, placement := j.first[o.Index], j.view.Placement(o)
	notes := o.Notes
	if recalled := j.recalled[o.Index]; recalled != "" {
		notes = append(slices.Clip(notes), recalled)
	}
	described := report.Operator{
		Name:         cmp.Or(o.Hints.Name, o.Profile.Kind),
		Kind:         o.Profile.Kind,
		Line:         o.Site.String(),
		Detail:       o.Profile.Detail,
		Platform:     placement.Platform,
		Rows:         meter.Rows.Load(),
		Taken:        meter.Taken.Load(),
		RowsLow:      saturated(first.Low * o.PlannedRuns()),
		RowsHigh:     saturated(first.High * o.PlannedRuns()),
		Time:         times[meter],
		ReadBytes:    meter.Read.Load(),
		SpilledBytes: meter.Spilled.Load(),
		Notes:        slices.Concat(notes, placement.Reasons, meter.Notes()),
		Elsewhere:    alternatives(placement.Elsewhere),
		Counters:     byName(meter.Counters()),
	}
	describeParts(&described, meter.PartTimes())
	described.SQL = *cmp.Or(meter.SQL.Load(), &placement.SQL)
	if j.started.IsZero() || meter.Uncounted.Load() {
		described.Rows = -1
	}
	if loop, isLoop := o.Op.(plan.Loop); isLoop && j.started.IsZero() {
		described.Detail = fmt.Sprintf("%d turns expected", loop.Turns)
	} else if isLoop {
		described.Detail = fmt.Sprintf("%d turns", meter.Turns.Load())
	}
	for _, input := range o.Inputs {
		described.Inputs = append(described.Inputs, input.Index)
	}
	return described
}
