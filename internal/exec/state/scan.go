package state

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// Scan returns the rows of some segments, which must be in the folder by the time that it is read.
//
// Their columns are found by name. A source's types may have widened since a segment was written, or it may have
// gained a column, so the values are converted without loss, and a column that a segment lacks is NULL.
func (f *Folder) Scan(detail string, columns table.Schema, segments []Segment) format.Table {
	return scan{f, detail, columns, segments}
}

// Columns returns those that a segment was written with.
func (f *Folder) Columns(s Segment) (table.Schema, error) {
	frames, err := openFrames(f, s)
	if err != nil {
		return nil, blame(s, err)
	}
	defer frames.file.Close()
	columns, err := frames.columns()
	return columns, blame(s, err)
}

func (r *frameReader) columns() (table.Schema, error) {
	text, err := r.next(true)
	if err != nil {
		return nil, err
	}
	return DecodeColumns(text)
}

func blame(s Segment, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the state file %s: %w", s.File, err)
}

type scan struct {
	folder   *Folder
	detail   string
	columns  table.Schema
	segments []Segment
}

func (s scan) Schema() table.Schema  { return s.columns }
func (scan) Bounds() []format.Bounds { return nil }
func (scan) Rereadable() bool        { return true }

func (s scan) Narrow(columns []int, _ *expr.Expr) format.Table {
	s.columns = s.columns.Pick(columns)
	return s
}

func (s scan) Profile() plan.Profile {
	const valueWork = 4 * time.Nanosecond
	var rows int64
	for _, segment := range s.segments {
		rows += segment.Rows
	}
	estimate := plan.Exactly(float64(rows))
	estimate.RowBytes = s.columns.RowBytes()
	work := valueWork * time.Duration(len(s.columns))
	return plan.Profile{Kind: "ReadState", Detail: s.detail, Rows: plan.Fixed(estimate), Work: work, InDriver: true}
}

// A share is one batch in so many of a segment, which one task reads.
type share struct {
	Segment
	number, of int
}

func (s scan) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	const shareRows, mostShares = 250_000, 64
	var shares []share
	for _, segment := range s.segments {
		n := int(min(1+segment.Rows/shareRows, mostShares))
		for i := range n {
			shares = append(shares, share{segment, i, n})
		}
	}
	open := func(ctx context.Context) step.Reader {
		return func(partition int, emit step.Emit) error { return s.read(ctx, shares[partition], b.BatchSize, emit) }
	}
	return b.Feed(step.Stream{Type: b.Type, Partitions: len(shares), Open: open})
}

func (s scan) read(ctx context.Context, part share, batchSize int, emit step.Emit) error {
	frames, err := openFrames(s.folder, part.Segment)
	if err != nil {
		return blame(part.Segment, err)
	}
	defer frames.file.Close()
	stored, err := frames.columns()
	if err != nil {
		return blame(part.Segment, err)
	}
	for i := 0; frames.hasMore() && ctx.Err() == nil; i++ {
		isOwn := i%part.of == part.number
		content, err := frames.next(isOwn)
		if err != nil {
			return blame(part.Segment, err)
		}
		if !isOwn {
			continue
		}
		batch, err := s.decode(content, stored)
		if err != nil {
			return blame(part.Segment, err)
		}
		if err := batch.Emit(batchSize, emit); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s scan) decode(content decoder, stored table.Schema) (_ *table.Batch, err error) {
	batch := &table.Batch{Rows: content.length(), Columns: make([]table.Vector, len(s.columns))}
	encoded := make([]decoder, len(stored))
	for i := range encoded {
		encoded[i] = content.bytes(content.length())
	}
	for i, wanted := range s.columns {
		position := slices.IndexFunc(stored, func(c table.Column) bool { return c.Name == wanted.Name })
		if position < 0 {
			batch.Columns[i] = table.NullVector(wanted.Type, batch.Rows)
			continue
		}
		had := stored[position].Type
		batch.Columns[i] = encoded[position].vector(had, batch.Rows)
		if !had.Equal(wanted.Type) {
			batch.Columns[i], err = table.Convert(batch.Columns[i], had, wanted.Type, true)
		}
		if err != nil {
			return nil, fmt.Errorf("%s was kept as %v, and is now %v: %w", wanted.Name, had, wanted.Type, err)
		}
	}
	return batch, nil
}
