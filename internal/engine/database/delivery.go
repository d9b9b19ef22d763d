package database

import (
	"context"
	"errors"
	"fmt"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A delivery writes one table. The rows go into the transaction that all the job's sinks in the database share, so none
// shows before Commit. Where CREATE TABLE is outside transactions, a new table is filled as a draft and then renamed.
type delivery struct {
	sink
	job    *step.Job
	pool   *pool
	table  *Table
	fitter fitter
	// creates says that the table is new. If that would show at once, it is made as draft, and renamed.
	creates bool
	draft   *Table
	conn    Conn
	// selection, if set, is the statement that gives the rows. It may read them from setAside. See inside.go.
	selection, setAside string
	// place, if set, is the selection's column that numbers the rows in their order.
	place string
	// guardsInput says that the job must not undo what others write while it reads the table. See overwrite.go.
	guardsInput bool
	// holdsOff says that it has shut other writers out for that.
	holdsOff bool
	// waiting loads the rows that had to wait for the job's readers, and held keeps them.
	waiting func(context.Context) error
	held    step.Scope
	// written has, for each column with a sequence, what was put there.
	written []*Written
	// cleared has the sources of caches that were found to show no row of the table.
	cleared map[*Table]bool
	// renamed is the outcome of a draft.
	renamed storage.Outcome
}

func (d *delivery) Target() string { return d.table.Quoted + " in " + d.db.place }

func (d *delivery) Receive(ctx context.Context, p *step.Process, meter *step.Meter, s step.Stream) error {
	if err := d.db.overwrites(d.job).holdOffOthers(); err != nil {
		return err
	}
	if d.selection != "" {
		d.closeReaders() // or the writer could wait behind someone who waits for their locks
	}
	rows := step.FeedOf(s, meter)
	if !d.db.OneFile && !d.altersLate() {
		return d.write(ctx, p, meter, rows)
	}
	// A writer would shut the job's own readers out, so the rows are kept until Prepare.
	rows, err := step.Local{Process: p}.Keep(ctx, &d.held, rows)
	d.waiting = func(ctx context.Context) error {
		d.closeReaders()
		return d.write(ctx, p, meter, rows)
	}
	return err
}

func (d *delivery) write(ctx context.Context, p *step.Process, meter *step.Meter, rows *step.Step) error {
	into, err := d.begin(ctx)
	load := func(t *Table) error { return d.load(ctx, p, meter, rows, t) }
	switch {
	case err != nil:
	case d.change.Kind == format.ReplaceWhere && d.change.Operation == "DELETE":
		err = d.deleteReplaced(ctx)
	case d.selection != "":
		err = d.insertSelection(ctx, into)
	case d.needsStage():
		err = d.throughStage(ctx, into, nil, load)
	default:
		err = load(into)
	}
	return d.explain(d.blameRival(ctx, err))
}

func (d *delivery) load(ctx context.Context, p *step.Process, meter *step.Meter, rows *step.Step, into *Table) error {
	schema := d.fitter.schema()
	fitted := &step.Step{
		Kind:    step.Pipe,
		Type:    schema.BatchType(),
		Meter:   meter,
		Ordered: rows.Ordered,
		Inputs:  []*step.Step{rows},
		Kernel:  d.fitter,
	}
	return p.Consume(ctx, meter, p.Gathered(ctx, p.Stream(fitted)), func(t *step.Task, in step.Input) error {
		return d.conn.Load(t.Context, into, schema, d.watchSequences(in))
	})
}

// begin returns the table to load, which is empty unless rows are appended.
func (d *delivery) begin(ctx context.Context) (into *Table, err error) {
	into = d.table
	if d.creates && d.db.ClaimDraft != nil {
		d.draft = d.db.newDraft(into)
		into = d.draft
		d.conn, err = d.db.open(ctx, true)
		if err == nil {
			d.db.ClaimDraft(ctx, d.conn, d.draft)
		}
	} else {
		d.conn, err = d.pool.openWriter(ctx)
	}
	if err == nil {
		err = d.readyLedger(ctx)
	}
	if err == nil && d.db.Reserve != "" && d.pool.reads(into.Name) {
		err = d.conn.Exec(ctx, fmt.Sprintf(d.db.Reserve, into.Quoted))
	}
	if err == nil && d.selection != "" {
		err = d.prepareSelection(ctx)
	}
	if err == nil && d.alterations != nil {
		err = d.alter(ctx, d.conn)
	}
	if err == nil && d.mode != storage.Overwrite && d.replacesRows() && d.draft == nil {
		err = d.checkReferrers(ctx, d.conn)
	}
	switch {
	case err != nil:
	case d.creates:
		err = d.create(ctx, into)
	case d.mode == storage.Overwrite:
		err = d.clear(ctx)
	}
	return into, err
}

func (d *delivery) clear(ctx context.Context) error {
	if err := d.checkReferrers(ctx, d.conn); err != nil {
		return err
	}
	if err := execAll(ctx, d.conn, d.db.Clear(d.table)); err != nil {
		return err
	}
	return d.refuseKeptRows(ctx, d.table.Quoted)
}

// refuseKeptRows fails if what follows FROM still has some of the rows that were deleted to be replaced.
func (d *delivery) refuseKeptRows(ctx context.Context, from string) error {
	if !d.table.MayKeepRows || !d.replacesRows() {
		return nil
	}
	const message = "a trigger or a rule keeps the rows of %v from being deleted, so overwriting cannot replace them"
	return d.refuseAny(ctx, fmt.Sprintf(message, d.location), nil, from)
}

func (d *delivery) Prepare(ctx context.Context) error {
	if d.guardsInput {
		// Another job may have filled a cache since this one was staged.
		if err := d.refuseCachedInput(ctx); err != nil {
			return err
		}
	}
	if d.waiting != nil {
		if err := d.waiting(ctx); err != nil {
			return err
		}
	}
	if err := d.advancePosition(ctx); err != nil {
		return d.explain(err)
	}
	switch {
	case d.draft != nil:
		return d.db.scrub(d.conn.Exec(ctx, "COMMIT"))
	case d.db.Verify != "":
		if err := d.conn.Exec(ctx, d.db.Verify); err != nil {
			return d.explain(err)
		}
	}
	return d.db.scrub(d.advanceSequences(ctx))
}

// Commit renames a draft, or ends the transaction that the job's other tables in this database share, if none has.
func (d *delivery) Commit(ctx context.Context) (err error) {
	if d.draft != nil {
		err = d.renameDraft(ctx)
		d.renamed = outcomeOf(err)
		if err == nil {
			d.conn.Close()
			d.conn = nil
		}
	} else if writer := d.pool.writer; writer != nil {
		defer d.db.spares.release(writer)
		err = writer.Exec(ctx, "COMMIT")
		d.pool.writer = nil
		d.pool.outcome = outcomeOf(err)
	}
	switch outcomeOf(err) {
	case storage.Unconfirmed:
		const message = "committing %v, which now has either its old rows or all its new ones: %w"
		return storage.WithOutcome(storage.Unconfirmed, fmt.Errorf(message, d.location, d.db.scrub(err)))
	case storage.Unchanged:
		return fmt.Errorf("committing %v: %w", d.location, d.explain(err))
	default:
		return nil
	}
}

// outcomeOf tells what the statement that commits has done, from its error.
func outcomeOf(err error) storage.Outcome {
	if err == nil {
		return storage.Committed
	}
	if refusal, isRefusal := errors.AsType[*Refusal](err); isRefusal && refusal.Undone {
		return storage.Unchanged
	}
	return storage.Unconfirmed
}

// Outcome implements step.Dependent.
func (d *delivery) Outcome() storage.Outcome {
	if d.draft != nil {
		return d.renamed
	}
	return d.pool.outcome
}

// Close drops a draft that was not renamed.
func (d *delivery) Close() {
	d.held.Close()
	if d.draft == nil || d.conn == nil {
		return
	}
	d.conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), ConnectTimeout)
	defer cancel()
	c, err := d.db.open(ctx, true)
	if err == nil {
		defer c.Close()
		_ = c.Exec(ctx, "DROP TABLE IF EXISTS "+d.draft.Quoted) // the job has its error already
	}
}
