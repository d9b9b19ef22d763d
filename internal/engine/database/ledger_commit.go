package database

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
)

// A batch moves its position last, just before it commits, so a copy of the job that hangs is unlikely to hold the row.
// It locks the row and compares it. Of two first runs, the primary key refuses the later.
//
// MySQL commits the rows of a new table before the draft gets its name. The position has the draft's mark and is
// committed with them, so it counts from the moment of the rename. A lock keeps other jobs from taking it for outdated
// meanwhile.

// NewMark returns one for Ledgers.AddMark.
func NewMark() string { return "dalang_mark_" + strings.ToLower(rand.Text()) }

// chunkBytes of a state file fit in the smallest packet that a server is likely to allow.
const chunkBytes = 256 << 10

var errMoved = fmt.Errorf("%w, or the table has been dropped", format.ErrFenced)

func (d *delivery) ledgerRows() ledgerRows { return d.db.ledgerRowsOf(d.table) }

// readyLedgerEarly is for a server, on which creating a table would commit the writer's transaction, or hold up others
// until that ends.
func (d *delivery) readyLedgerEarly(ctx context.Context) error {
	advance := format.AdvanceOf(d.job)
	if advance == nil || advance.From != nil || d.db.OneFile {
		return nil
	}
	if d.db.Ledgers.AddMark != nil {
		d.closeReaders()
	}
	return d.db.with(ctx, true, func(c Conn) error {
		if err := d.ledgerRows().ready(ctx, c); err != nil {
			return err
		}
		return c.Exec(ctx, "COMMIT")
	})
}

// readyLedger is for a file. It comes before the writer's first change.
func (d *delivery) readyLedger(ctx context.Context) error {
	advance := format.AdvanceOf(d.job)
	switch {
	case advance == nil:
		return nil
	case advance.From != nil && d.creates:
		return errMoved
	case advance.From == nil && d.db.OneFile:
		return d.ledgerRows().ready(ctx, d.conn)
	}
	return nil
}

// blameRival tells a batch so if its rows have run into those that another copy of the job has just committed.
func (d *delivery) blameRival(ctx context.Context, failure error) error {
	advance := format.AdvanceOf(d.job)
	if advance == nil || !isViolation(failure) {
		return failure
	}
	position, err := ledger{d.location}.Position(ctx, advance.Job)
	if err == nil && !bytes.Equal(position, advance.From) {
		return errMoved
	}
	return failure
}

// advancePosition is the writer's last change.
func (d *delivery) advancePosition(ctx context.Context) error {
	advance, rows := format.AdvanceOf(d.job), d.ledgerRows()
	if advance == nil {
		return nil
	}
	if d.draft == nil {
		if d.creates {
			if err := rows.mark(ctx, d.conn, d.table); err != nil {
				return err
			}
		}
		return rows.advance(ctx, d.conn, advance, d.table)
	}
	// This commits the draft's rows, which nobody sees yet.
	if err := rows.mark(ctx, d.conn, d.draft); err != nil {
		return err
	}
	if err := rows.ready(ctx, d.conn); err != nil {
		return err
	}
	made, err := Select[Identity](ctx, d.conn, d.db.Ledgers.Identify(d.table))
	if err != nil {
		return err
	}
	if made != nil {
		return fmt.Errorf("%w: %v has been created", format.ErrConflict, d.location)
	}
	return rows.advance(ctx, d.conn, advance, d.draft)
}

// ready creates our tables, marks the target, and forgets the positions of an earlier table of its name.
func (r ledgerRows) ready(ctx context.Context, c Conn) error {
	if takeTurn := r.db.Ledgers.TakeTurn; takeTurn != nil {
		if err := c.Exec(ctx, takeTurn(positionsTable+" of "+r.target.Name.Name)); err != nil {
			return err
		}
	}
	if err := r.create(ctx, c); err != nil {
		return err
	}
	entries, err := r.entries(ctx, c, "", "")
	if err != nil {
		return err
	}
	standings, err := r.standings(ctx, c, entries)
	for i, s := range standings {
		if s == outdated && err == nil {
			err = r.forget(ctx, c, entries[i])
		}
	}
	if err != nil {
		return err
	}
	return r.mark(ctx, c, r.target)
}

func (r ledgerRows) create(ctx context.Context, c Conn) error {
	exist, err := r.exist(ctx, c)
	if err != nil || exist {
		return err
	}
	const (
		positions = "CREATE TABLE IF NOT EXISTS %[1]s (target %[2]s, job %[2]s, version integer NOT NULL, " +
			"mark %[3]s, created %[2]s, position %[4]s NOT NULL, PRIMARY KEY (target, job))%[5]s"
		state = "CREATE TABLE IF NOT EXISTS %[1]s (target %[2]s, job %[2]s, file %[2]s, chunk integer, " +
			"data %[4]s NOT NULL, PRIMARY KEY (target, job, file, chunk))%[5]s"
	)
	l := r.db.Ledgers
	statements := []string{
		fmt.Sprintf(positions, r.positions, l.Name, l.Mark, l.Bytes, l.Ending),
		fmt.Sprintf(state, r.state, l.Name, l.Mark, l.Bytes, l.Ending),
	}
	if err := execAll(ctx, c, statements); err != nil {
		const text = "a named job keeps its position in two tables beside its target, which could not be " +
			"created: %w. Someone who may should run these, and let this user read and change both:\n%s;"
		return fmt.Errorf(text, err, strings.Join(statements, ";\n"))
	}
	return nil
}

// mark gives a table one, if it exists and has none.
func (r ledgerRows) mark(ctx context.Context, c Conn, t *Table) error {
	if r.db.Ledgers.AddMark == nil {
		return nil
	}
	found, err := Select[Identity](ctx, c, r.db.Ledgers.Identify(t))
	if err != nil || found == nil || found[0].Mark != "" {
		return err
	}
	return r.db.Ledgers.AddMark(ctx, c, t)
}

// forget removes an outdated entry, unless another copy of its job has put a new one in its place.
func (r ledgerRows) forget(ctx context.Context, c Conn, e entry) error {
	locked, err := r.entries(ctx, c, e.Job, r.db.Ledgers.ForUpdate)
	if err != nil || locked == nil || !bytes.Equal(locked[0].Position, e.Position) {
		return err
	}
	if err := run(ctx, c, "DELETE FROM "+r.positions+r.where(e.Job)); err != nil {
		return err
	}
	return run(ctx, c, "DELETE FROM "+r.state+r.where(e.Job))
}

// advance is a compare-and-swap of a position, which gets the mark of a table.
func (r ledgerRows) advance(ctx context.Context, c Conn, a *format.Advance, marked *Table) error {
	found, err := Select[Identity](ctx, c, r.db.Ledgers.Identify(marked))
	if err != nil {
		return err
	}
	stored, err := r.entries(ctx, c, a.Job, r.db.Ledgers.ForUpdate)
	if err != nil {
		return err
	}
	isFirst := stored == nil && a.From == nil
	isNext := stored != nil && found != nil && stored[0].isOf(found[0]) && bytes.Equal(stored[0].Position, a.From)
	if found == nil || !isFirst && !isNext {
		return errMoved
	}
	if marked != r.target {
		found[0].Created = "" // which a draft's rename may change
	}
	err = run(ctx, c, r.move(a, found[0]))
	if isViolation(err) {
		return errMoved
	}
	if err != nil {
		return err
	}
	return r.storeState(ctx, c, a)
}

// isViolation reports whether a server has refused a row for a constraint.
func isViolation(err error) bool {
	const class = "23"
	refusal, isRefusal := errors.AsType[*Refusal](err)
	return isRefusal && strings.HasPrefix(refusal.Code, class)
}

func (r ledgerRows) move(a *format.Advance, of Identity) string {
	if a.To == nil {
		return "DELETE FROM " + r.positions + r.where(a.Job)
	}
	quote := r.db.Dialect.Quote
	mark := fmt.Sprintf(r.db.Ledgers.TextAsMark, "nullif("+quote(of.Mark)+", '')")
	position := fmt.Sprintf(r.db.Dialect.Bytes, sqlgen.Parameter{Value: string(a.To)})
	if a.From != nil {
		const update = "UPDATE %s SET mark = %s, created = %s, position = %s%s"
		return fmt.Sprintf(update, r.positions, mark, quote(of.Created), position, r.where(a.Job))
	}
	const insert = "INSERT INTO %s (target, job, version, mark, created, position) VALUES (%s, %s, %d, %s, %s, %s)"
	target := quote(r.target.Name.Name)
	return fmt.Sprintf(insert, r.positions, target, quote(a.Job), ledgerVersion, mark, quote(of.Created), position)
}

// storeState adds the files of an advance, and removes all that it does not keep. No other batch has any there, since
// they are stored only within a commit.
func (r ledgerRows) storeState(ctx context.Context, c Conn, a *format.Advance) error {
	unneeded := "DELETE FROM " + r.state + r.where(a.Job)
	if a.To != nil && a.From != nil && len(a.Kept) > 0 {
		var kept []string
		for _, file := range a.Kept {
			kept = append(kept, r.db.Dialect.Quote(file))
		}
		unneeded += " AND file NOT IN (" + strings.Join(kept, ", ") + ")"
	}
	if err := run(ctx, c, unneeded); err != nil || len(a.Added) == 0 {
		return err
	}
	text, integer := table.Of(table.Text), table.Of(table.Int)
	columns := table.Schema{
		{Name: "target", Type: text}, {Name: "job", Type: text}, {Name: "file", Type: text},
		{Name: "chunk", Type: integer}, {Name: "data", Type: table.Of(table.Bytes)},
	}
	into := &Table{Name: Name{Name: stateTable}, Quoted: r.state}
	return c.Load(ctx, into, columns, func(emit step.Emit) error {
		for _, f := range a.Added {
			if err := r.emitChunks(a.Job, f, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

// emitChunks gives at least one, even for an empty file.
func (r ledgerRows) emitChunks(job string, f format.StateFile, emit step.Emit) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	one := func(text string) table.Vector { return table.VectorOf([]string{text}, nil) }
	for number := int64(0); ; number++ {
		data, err := io.ReadAll(io.LimitReader(file, chunkBytes))
		if err != nil {
			return err
		}
		columns := []table.Vector{
			one(r.target.Name.Name), one(job), one(f.Name), table.VectorOf([]int64{number}, nil), one(string(data)),
		}
		if err := emit(&table.Batch{Rows: 1, Columns: columns}); err != nil || len(data) < chunkBytes {
			return err
		}
	}
}
