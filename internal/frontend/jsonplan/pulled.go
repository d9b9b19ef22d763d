package jsonplan

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/arrowrows"
	"github.com/dalang/dalang/internal/plan"
)

// A Supplier is a Client that has tables of its own, and sends them piece by piece.
type Supplier interface {
	// Supply returns its answer to a request: an Arrow stream, or nothing if the table has no such piece.
	Supply(ctx context.Context, request []byte) ([]byte, error)
}

// A pulled is a table that stays with the client. The job asks for a piece when it needs one, so a limit leaves the
// rest unread. A task that is repeated begins a new reading, for which the client starts a stream anew or replays it.
type pulled struct {
	supplier Supplier
	name     string
	schema   table.Schema
	// columns are the positions of the schema's columns among the client's.
	columns []int
	// pieces and rows are 0 for a stream, whose length shows only at its end.
	pieces int
	rows   int64
}

func fromClient(c *call, _ []flow) flow {
	const mostPieces = 1 << 20
	supplier, supplies := c.client.(Supplier)
	need(supplies && c.Frames, "only a client that reads frames can be asked for rows")
	schema, _, err := arrowrows.Decode(c.Data)
	need(err == nil, "its schema cannot be read: %w", err)
	need(c.n() <= mostPieces, "it has %d pieces, and the limit is %d", c.n(), mostPieces)
	p := pulled{supplier: supplier, name: c.Name, schema: schema, pieces: c.n(), rows: c.Rows}
	for i := range schema {
		p.columns = append(p.columns, i)
	}
	return c.node(pulledSource{p}, rows)
}

type pulledSource struct{ table pulled }

func (pulledSource) Profile() plan.Profile { return plan.Profile{Kind: "FromArrow"} }

func (s pulledSource) Open(context.Context, *step.Job, table.Fields) (format.Table, error) {
	return s.table, nil
}

func (p pulled) Schema() table.Schema  { return p.schema }
func (pulled) Bounds() []format.Bounds { return nil }
func (p pulled) Rereadable() bool      { return p.pieces > 0 }

func (p pulled) Profile() plan.Profile {
	estimate := plan.Exactly(float64(p.rows))
	if p.pieces == 0 {
		const someRows, littleConfidence = 1e6, 0.1
		estimate = plan.Scaled(0.01, 10, littleConfidence)([]plan.Estimate{plan.Exactly(someRows)})
	}
	estimate.RowBytes = p.schema.RowBytes()
	return plan.Profile{Kind: "FromArrow", InDriver: true, Rows: plan.Fixed(estimate)}
}

func (p pulled) Narrow(columns []int, _ *expr.Expr) format.Table {
	all := p.columns
	p.schema = p.schema.Pick(columns)
	p.columns = make([]int, len(columns))
	for i, column := range columns {
		p.columns[i] = all[column]
	}
	return p
}

// Lower makes a partition of each piece, or one of all the pieces of a stream.
func (p pulled) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	size := b.BatchSize
	open := func(ctx context.Context) step.Reader {
		return func(partition int, emit step.Emit) error {
			reading := rand.Text()
			for piece := partition; ; piece++ {
				exists, err := p.read(ctx, reading, piece, size, emit)
				if err != nil || !exists || p.pieces > 0 {
					return err
				}
			}
		}
	}
	return b.Feed(step.Stream{Type: b.Type, Partitions: max(p.pieces, 1), Ordered: true, Open: open})
}

// read reports whether there is such a piece.
func (p pulled) read(ctx context.Context, reading string, piece, batchSize int, emit step.Emit) (bool, error) {
	request, err := json.Marshal(map[string]any{"name": p.name, "reading": reading, "piece": piece, "columns": p.columns})
	if err != nil {
		return false, err
	}
	stream, err := p.supplier.Supply(ctx, request)
	if err != nil {
		return false, err
	}
	if len(stream) == 0 && p.pieces > 0 {
		return false, fmt.Errorf("the client has not sent piece %d of %d", piece, p.pieces)
	}
	if len(stream) == 0 {
		return false, nil
	}
	schema, batches, err := arrowrows.Decode(stream)
	if err != nil {
		return false, err
	}
	if !schema.Equal(p.schema) {
		return false, errors.New("the client has sent a piece with other columns than were asked for")
	}
	for _, batch := range batches {
		if err := batch.Emit(batchSize, emit); err != nil {
			return false, err
		}
	}
	return true, nil
}
