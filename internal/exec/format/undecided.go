package format

import (
	"context"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// Undecided is a source of rows, and its op, whose format each job finds from its files. So a named job can start on
// a folder that is still empty.
type Undecided struct {
	Sealed
	URL     string
	Options map[string]any
}

// ReadOp implements Source.
func (u Undecided) ReadOp(codec.Type) (plan.Op, error) { return u, nil }

// Profile implements plan.Op.
func (u Undecided) Profile() plan.Profile {
	return plan.Profile{Kind: "Read", Detail: storage.Redact(u.URL)}
}

// Decide returns the op of the format that it has now.
func (u Undecided) Decide(ctx context.Context, job *step.Job) (plan.Op, error) {
	connector, err := ConnectorOfFiles(ctx, job, u.URL, u.Options)
	if err != nil {
		return nil, err
	}
	location, err := connector.Locate(u.URL, u.Options)
	if err != nil {
		return nil, err
	}
	return location.ReadOp(codec.Of[table.Record]())
}

// Open implements TableSource.
func (u Undecided) Open(ctx context.Context, job *step.Job, fields table.Fields) (Table, error) {
	op, err := u.Decide(ctx, job)
	if err != nil {
		return nil, err
	}
	return op.(TableSource).Open(ctx, job, fields)
}
