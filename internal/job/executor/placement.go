package executor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/job/optimizer"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
)

// startEngines starts those that a job is placed on, before it needs them.
// If one fails, the job is placed again without it.
func (j *job) startEngines(ctx context.Context) error {
	j.enginesStarted = true
	for _, engine := range j.options.Engines {
		starter, starts := engine.Engine.(platform.Starter)
		hasWork := func(o *plan.Operator) bool { return j.view.Platform(o) == engine.Name && !j.isSettled(o) }
		if !starts || !slices.ContainsFunc(j.graph.Operators, hasWork) {
			continue
		}
		failure := starter.Start(ctx)
		if failure == nil {
			continue
		}
		if ctx.Err() != nil {
			return failure
		}
		if err := j.placeWithout(ctx, engine.Name, failure); err != nil {
			return failure // the job needs it
		}
		return j.startEngines(ctx)
	}
	return nil
}

func (j *job) placeWithout(ctx context.Context, engine string, failure error) error {
	if j.options.Unavailable == nil {
		j.options.Unavailable = map[string]error{}
	}
	j.options.Unavailable[engine] = failure
	choice, moves, err := j.placeAgain(ctx, optimizer.Place)
	if err != nil {
		return err
	}
	if j.revisions != nil {
		j.noteRevision(report.Revision{
			At:      time.Since(j.started),
			When:    "before " + engine + " had work",
			Reasons: []string{"it did not start"},
			Moves:   moves,
			Cost:    seconds(choice.Cost),
		})
	}
	warning := fmt.Sprintf("the job was placed again without %s: %v", engine, failure)
	j.logger.Warn(warning, "job", j.name)
	j.locked(func() { j.dropped = append(j.dropped, warning) })
	return nil
}

// isSettled reports whether an operator has been given to its engine for the last time.
func (j *job) isSettled(o *plan.Operator) bool {
	if loop := outermostLoop(o); loop != nil {
		o = loop
	}
	return j.root.results[o] != nil
}

// A placeFunc is optimizer.Place or optimizer.Revise.
type placeFunc func(context.Context, *plan.View, optimizer.Options) (*plan.View, optimizer.Choice, error)

// placeAgain places the operators that are not settled. The Cost of its choice is that of the rest of the job.
func (j *job) placeAgain(ctx context.Context, place placeFunc) (optimizer.Choice, []report.Move, error) {
	options := j.options
	options.Progress = j.progress()
	before := *j.view

	j.mu.Lock()
	defer j.mu.Unlock()
	placed, choice, err := place(ctx, j.view, options)
	if err != nil {
		return choice, nil, err
	}
	*j.view = *placed
	j.followPlacement()
	var moves []report.Move
	for i, o := range j.graph.Operators {
		if from, to := before.Platform(o), placed.Platform(o); from != to {
			moves = append(moves, report.Move{Operator: i, From: from, To: to})
		}
	}
	if choice.Alternatives != nil {
		j.adopt(choice, options.Progress, moves != nil)
	}
	return choice, moves, nil
}

// progress tells the optimizer how far the job has come.
func (j *job) progress() optimizer.Progress {
	p := optimizer.Progress{
		First:    j.first,
		Measured: j.measured,
		Held:     map[*plan.Operator][]string{},
		Bound:    map[*plan.Operator][]string{},
		Spent:    time.Since(j.started).Seconds(),
	}
	for _, o := range j.graph.Operators {
		result, pilot := j.root.results[o], j.pilots[o]
		switch {
		case result != nil:
			p.Held[o] = slices.AppendSeq([]string{result.holder}, maps.Keys(result.copies))
		case j.isSettled(o):
			p.Held[o] = []string{j.view.Platform(o)}
		case pilot != nil && o == pilot.base():
			p.Bound[o] = pilot.takers
		}
	}
	if j.looping != nil {
		p.State = j.looping.Inputs[plan.LoopStateInput]
	}
	return p
}

// adopt makes a later choice the one that reports tell of. A late one that moves nothing would only say that little
// is left to decide, so the estimates that the plan was made by stay.
func (j *job) adopt(choice optimizer.Choice, progress optimizer.Progress, moved bool) {
	if moved || len(progress.Held) == 0 {
		j.choice = choice
		j.choice.Cost += progress.Spent
	}
	j.choice.Clusters = choice.Clusters
}

// followPlacement labels the meters, and counts the reads that are still to come.
func (j *job) followPlacement() {
	for _, o := range j.graph.Operators {
		j.meters[o.Index].SetPlatform(j.view.Platform(o))
		if shipment := j.shipper.ShipmentOf(o); shipment != nil && j.meters[o.Index].Shipment == nil {
			j.meters[o.Index].Shipment = shipment
		}
		clear(j.reads[o.Index])
	}
	for _, o := range j.graph.Operators {
		for i := 0; i < len(o.Inputs) && !j.isSettled(o); i++ {
			j.countRead(o, i)
		}
	}
}

// readerOf names the platform that reads input i of o, or gives "" if none does.
func (j *job) readerOf(o *plan.Operator, i int, holder string) string {
	_, isLoop := o.Op.(plan.Loop)
	if isLoop && i == plan.LoopStateInput {
		return ""
	}
	if isLoop && i == plan.LoopProbeInput {
		return holder // which exports it to the driver
	}
	return j.view.Platform(o)
}

func (j *job) countRead(o *plan.Operator, i int) {
	input := o.Inputs[i]
	holder := j.view.Platform(input)
	if r := j.root.results[input]; r != nil {
		holder = r.holder
	}
	reads, reader := j.reads[input.Index], j.readerOf(o, i, holder)
	if reader == "" {
		return
	}
	if reads[reader] == 0 && reader != holder {
		reads[holder]++ // the hand-over
	}
	reads[reader]++
	if o.Repeats(i) {
		reads[reader]++ // only whether there is more than one matters
	}
}
