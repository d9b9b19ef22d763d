package incremental

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/state"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A batch commits its rejects and its late rows as parcels in the job's state. Each is then appended to its second
// output by a job of its own, with a receipt: a position there that names the last parcel which has arrived. So each
// arrives exactly once, however often a crash makes the job look at it again. The next batch drops it from the state.

// A courier has the second outputs of a plan, by their names.
type courier struct {
	sinks   map[string]format.Sink
	ledgers map[string]format.Ledger
	// delivered has the files of the parcels that are known to have arrived.
	delivered []string
}

// open finds a second output that will not do, before the batch commits anything for it.
func (c *courier) open(ctx context.Context, b *batch) error {
	if c.ledgers == nil {
		c.sinks, c.ledgers = map[string]format.Sink{}, map[string]format.Ledger{}
	}
	for _, p := range b.planner.Parcels {
		if c.ledgers[p.To] != nil {
			continue
		}
		keeper, err := format.KeeperOf(p.Sink)
		if err != nil {
			return fmt.Errorf("%s, which each batch adds to: %w", p.To, err)
		}
		ledger, err := b.openLedger(ctx, keeper)
		if err != nil {
			return fmt.Errorf("%s, which each batch adds to: %w", p.To, err)
		}
		c.sinks[p.To], c.ledgers[p.To] = p.Sink, ledger
	}
	return nil
}

func (c *courier) close() {
	for _, ledger := range c.ledgers {
		ledger.Close()
	}
	c.ledgers = nil
}

func (c *courier) undelivered(parcels []parcel) []parcel {
	return slices.DeleteFunc(slices.Clone(parcels), func(p parcel) bool { return slices.Contains(c.delivered, p.File) })
}

// deliver takes the parcels in order. One for an output that the query no longer has stays in the state.
func (r *runner) deliver(ctx context.Context) error {
	c := &r.courier
	files := r.at.files()
	c.delivered = slices.DeleteFunc(c.delivered, func(file string) bool { return !slices.Contains(files, file) })
	for _, p := range c.undelivered(r.at.Parcels) {
		if c.ledgers[p.To] == nil {
			continue
		}
		if err := r.deliverOne(ctx, p); err != nil {
			return fmt.Errorf("its batch is committed, but the rows for %s wait for the next run: %w", p.To, err)
		}
		c.delivered = append(c.delivered, p.File)
	}
	return nil
}

// A delivery is the Host of the job that appends a parcel.
type delivery struct {
	advance format.Advance
	ledger  format.Ledger
}

func (d *delivery) Advance() *format.Advance { return &d.advance }
func (d *delivery) Ledger() format.Ledger    { return d.ledger }

func (r *runner) deliverOne(ctx context.Context, p parcel) error {
	const idLetters = 8
	d := &delivery{ledger: r.courier.ledgers[p.To]}
	name := r.Name + "." + r.at.ID[:idLetters]
	text, err := d.ledger.Position(ctx, name)
	if err != nil {
		return err
	}
	receipt, err := decodePosition(name, text)
	if err != nil {
		return err
	}
	indexOf := func(file string) int {
		return slices.IndexFunc(r.at.Parcels, func(other parcel) bool { return other.File == file })
	}
	// A receipt of a later batch is from a copy that has taken over, and has delivered this one first.
	isOfLaterBatch := receipt.Received >= format.StateFilePrefix(r.at.Batch+1)
	if indexOf(receipt.Received) >= indexOf(p.File) || isOfLaterBatch {
		return nil
	}

	next := position{Version: positionVersion, ID: r.at.ID, Copy: r.copyID, Batch: receipt.Batch + 1, Received: p.File}
	next.Time = time.Now().UTC().Truncate(time.Millisecond)
	d.advance = format.Advance{Job: name, From: text, Batch: next.Batch}
	d.advance.To, err = json.Marshal(next)
	if err != nil {
		return err
	}
	output, err := r.appending(ctx, p)
	if err != nil {
		return err
	}
	return r.Deliver(ctx, d, output)
}

// appending returns the plan that adds a parcel's rows to its output.
func (r *runner) appending(ctx context.Context, p parcel) (*plan.Node, error) {
	if err := r.fetch(ctx, p.File); err != nil {
		return nil, err
	}
	records := codec.Of[table.Record]()
	read, err := format.ReadTable(p.File, records, func(context.Context, *step.Job, table.Fields) (format.Table, error) {
		columns, err := r.folder.Columns(p.Segment)
		return r.folder.Scan("for "+p.To, columns, []state.Segment{p.Segment}), err
	})
	if err != nil {
		return nil, err
	}
	write, err := r.courier.sinks[p.To].WriteOp(records, storage.Append)
	if err != nil {
		return nil, err
	}
	return plan.NewNode(write, records, plan.NoSite, plan.NewNode(read, records, plan.NoSite)), nil
}
