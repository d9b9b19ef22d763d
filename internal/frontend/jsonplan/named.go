package jsonplan

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/job/report"
)

func (p *Plan) isNamed() bool {
	return slices.ContainsFunc(p.Operators, func(o Operator) bool { return o.Job != nil })
}

// Follows reports whether the plan's job goes on until it is cancelled.
func (p *Plan) Follows() bool {
	return slices.ContainsFunc(p.Operators, func(o Operator) bool { return o.Follows })
}

func (o Operator) naming() format.Naming {
	return format.Naming{Follows: o.Follows, BatchRows: o.BatchRows, Pace: time.Duration(o.Every * float64(time.Second))}
}

// A batchNews is the content of a python.BatchFrame.
type batchNews struct {
	Position *report.Position `json:"position,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
	// Outage is the failure after which a follower is about to try again.
	Outage string `json:"outage,omitempty"`
}

// followBatches counts those of a named job, and has a reader of frames get one for each.
func (b *building) followBatches(request *executor.Request) {
	tell := func(news batchNews) {
		if !b.Frames {
			return
		}
		text, _ := json.Marshal(news) // it is plain data
		// If the client has gone, the job is cancelled.
		_ = b.client.Deliver(b.ctx, python.AppendFrame(nil, python.BatchFrame, text))
	}
	request.OnBatch = func(r *report.Report) {
		if r.Position == nil { // the batch has failed before it had a plan
			return
		}
		*b.batch = r.Position.Batch
		if r.Error == "" {
			tell(batchNews{Position: r.Position, Warnings: r.Warnings})
		}
	}
	request.OnOutage = func(failure error, _ time.Duration) {
		tell(batchNews{Outage: strings.TrimPrefix(failure.Error(), "dalang: ")})
	}
}

// A positionsRequest names a target as a write does.
type positionsRequest struct {
	URL     string           `json:"url"`
	Format  string           `json:"format"`
	Options map[string]Value `json:"options"`
	// Reset, if set, is the job that is to start afresh.
	Reset *string `json:"reset"`
}

// Positions answers a request for those of a target, after any reset.
func (b *Builder) Positions(ctx context.Context, text []byte) (_ []report.Position, err error) {
	var asked positionsRequest
	if err := decodeWhole(text, &asked); err != nil {
		return nil, err
	}
	defer catch(&err)
	c := call{building: &building{Builder: b, ctx: ctx}}
	c.URL, c.Format, c.Options = asked.URL, asked.Format, asked.Options
	if c.Format == "" && format.NeedsFormat(c.tellingOfTarget()) {
		c.Format = "text" // a folder keeps positions in one way, whatever its files are
	}
	target, _ := c.location(c.tellingOfTarget)
	if asked.Reset != nil {
		err = b.session.ResetPosition(ctx, target, *asked.Reset)
	}
	if err != nil {
		return nil, withoutPrefix(err)
	}
	positions, err := b.session.Positions(ctx, target)
	return positions, withoutPrefix(err)
}

// withoutPrefix removes the one that a session adds.
func withoutPrefix(err error) error { return errors.Unwrap(err) }
