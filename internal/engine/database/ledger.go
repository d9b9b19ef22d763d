package database

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
)

// The positions and the state files of the named jobs that write a table are rows of two tables of our own, in the same
// schema. A batch changes them in the transaction of its rows (ledger_commit.go).
//
// Those rows outlive a table that is dropped. So each position has the mark of its table, which a later table of the
// same name lacks. A position with another mark counts for nothing while the table is empty. If the table has rows, it
// may be a copy that has them all, or a new one that someone else has filled, and only the user can tell.

const (
	positionsTable = "dalang_positions"
	stateTable     = "dalang_state"
	ledgerVersion  = 1
)

// Ledgers says how a System keeps them.
type Ledgers struct {
	// Name, Mark and Bytes are the types of the columns, and Ending follows the definition of a table.
	Name, Mark, Bytes, Ending string
	// MarkAsText takes the column of marks, and TextAsMark a value for it.
	MarkAsText, TextAsMark string
	// ForUpdate has a query lock its rows.
	ForUpdate string
	// Identify returns a query for the Identity of a table, which gives no row if there is none.
	Identify func(t *Table) string
	// AddMark, if set, gives a table a mark that lasts as long as it does. Otherwise each has one.
	AddMark func(ctx context.Context, c Conn, t *Table) error
	// TakeTurn, if set, returns a statement that waits for a lock of some name, and holds it until the connection ends.
	TakeTurn func(name string) string
}

// An Identity tells a table from an earlier one of its name.
type Identity struct {
	// Mark is empty until AddMark has been called.
	Mark string
	// Created is set where a copy of the table's definition has the same Mark. It may also change with ALTER TABLE.
	Created string
}

// ledgerRows are those of one target.
type ledgerRows struct {
	db     *database
	target *Table
	// positions and state are the names of our tables in a statement.
	positions, state string
}

func (db *database) ledgerRowsOf(target *Table) ledgerRows {
	beside := func(name string) string { return db.tableNamed(Name{Schema: target.Schema, Name: name}).Quoted }
	return ledgerRows{db, target, beside(positionsTable), beside(stateTable)}
}

// where is the condition for the rows of a job, or with no name for those of all.
func (r ledgerRows) where(job string) string {
	condition := " WHERE target = " + r.db.Dialect.Quote(r.target.Name.Name)
	if job != "" {
		condition += " AND job = " + r.db.Dialect.Quote(job)
	}
	return condition
}

// exist reports whether our tables do.
func (r ledgerRows) exist(ctx context.Context, c Conn) (bool, error) {
	last := r.db.tableNamed(Name{Schema: r.target.Schema, Name: stateTable})
	found, err := Select[Identity](ctx, c, r.db.Ledgers.Identify(last))
	return found != nil, err
}

// An entry is the row of one job.
type entry struct {
	Job string
	Identity
	Position []byte
}

func (r ledgerRows) entries(ctx context.Context, c Conn, job, locking string) ([]entry, error) {
	type row struct {
		Job           string
		Version       int
		Mark, Created string
		Position      []byte
	}
	const query = "SELECT job, version, coalesce(%s, ''), coalesce(created, ''), position FROM %s%s%s"
	mark := fmt.Sprintf(r.db.Ledgers.MarkAsText, "mark")
	rows, err := Select[row](ctx, c, fmt.Sprintf(query, mark, r.positions, r.where(job), locking))
	var entries []entry
	for _, stored := range rows {
		if stored.Version != ledgerVersion {
			const text = "in %s, the job %s has format version %d, and this dalang reads version %d"
			return nil, fmt.Errorf(text, r.positions, stored.Job, stored.Version, ledgerVersion)
		}
		entries = append(entries, entry{stored.Job, Identity{stored.Mark, stored.Created}, stored.Position})
	}
	return entries, err
}

// isOf reports whether it has the mark of a table. One whose mark the user has cleared is taken to.
func (e entry) isOf(t Identity) bool { return e.Mark == "" || e.Mark == t.Mark }

// A standing is what an entry says of the table that has its target's name now.
type standing int

const (
	current standing = iota
	outdated
	doubtful
)

// standings returns that of each entry. They were read before, so one that is outdated will never be current again.
func (r ledgerRows) standings(ctx context.Context, c Conn, entries []entry) (standings []standing, _ error) {
	if entries == nil {
		return nil, nil
	}
	found, err := Select[Identity](ctx, c, r.db.Ledgers.Identify(r.target))
	if found == nil || err != nil {
		return slices.Repeat([]standing{outdated}, len(entries)), err
	}
	for _, e := range entries {
		if e.Mark == "" || e.Identity == found[0] || e.Identity == (Identity{Mark: found[0].Mark}) {
			standings = append(standings, current)
			continue
		}
		_, hasRows, err := selectFirst(ctx, c, []string{"''"}, r.target.Quoted)
		switch {
		case err != nil:
			return nil, err
		case e.isOf(found[0]) && hasRows: // it has been altered
			standings = append(standings, current)
		case !e.isOf(found[0]) && !hasRows:
			standings = append(standings, outdated)
		default:
			standings = append(standings, doubtful)
		}
	}
	return standings, nil
}

func (r ledgerRows) errDoubtful(job string) error {
	const text = "%[1]s may have been made anew since the job %[2]s last wrote it, so it may lack the job's rows. " +
		"If it has them, run UPDATE %[3]s SET mark = NULL WHERE job = '%[2]s' AND target = '%[4]s'. " +
		"To start from the beginning, delete that row"
	return fmt.Errorf(text, r.target.Quoted, job, r.positions, r.target.Name.Name)
}

// A ledger is the format.Ledger of a table. While it is open, the jobs on its database reuse their connections.
type ledger struct{ location }

// OpenLedger implements format.PositionKeeper.
func (l location) OpenLedger(context.Context, *step.Job) (format.Ledger, error) {
	l.db.spares.hold()
	return ledger{l}, nil
}

func (l ledger) Close() { l.db.spares.letGo() }

// with calls use in a transaction, unless the target or our tables do not exist.
func (l ledger) with(ctx context.Context, writes bool, use func(Conn, ledgerRows) error) error {
	err := l.db.with(ctx, writes, func(c Conn) error {
		names, err := Select[Name](ctx, c, l.db.Tables)
		if err != nil {
			return err
		}
		name, err := find(l.name, names)
		if err != nil {
			return err
		}
		rows := l.db.ledgerRowsOf(l.db.tableNamed(name))
		exist, err := rows.exist(ctx, c)
		if err != nil || !exist {
			return err
		}
		return use(c, rows)
	})
	if l.db.isMissing(err) {
		return nil
	}
	return err
}

// currentEntries returns those of a job, or with no name of all.
func (l ledger) currentEntries(ctx context.Context, job string) (valid []entry, _ error) {
	err := l.with(ctx, false, func(c Conn, rows ledgerRows) error {
		entries, err := rows.entries(ctx, c, job, "")
		if err != nil {
			return err
		}
		standings, err := rows.standings(ctx, c, entries)
		for i, s := range standings {
			if s == doubtful && job != "" {
				return rows.errDoubtful(job)
			}
			if s != outdated {
				valid = append(valid, entries[i])
			}
		}
		return err
	})
	return valid, err
}

func (l ledger) Jobs(ctx context.Context) (jobs []string, _ error) {
	entries, err := l.currentEntries(ctx, "")
	for _, e := range entries {
		jobs = append(jobs, e.Job)
	}
	slices.Sort(jobs)
	return jobs, err
}

func (l ledger) Position(ctx context.Context, job string) ([]byte, error) {
	entries, err := l.currentEntries(ctx, job)
	if err != nil || entries == nil {
		return nil, err
	}
	return entries[0].Position, nil
}

func (l ledger) CopyState(ctx context.Context, job, file string, to io.Writer) error {
	isFound := false
	err := l.with(ctx, false, func(c Conn, rows ledgerRows) error {
		const query = "SELECT data FROM %s%s AND file = %s ORDER BY chunk"
		text := fmt.Sprintf(query, rows.state, rows.where(job), l.db.Dialect.Quote(file))
		return c.Query(ctx, text, table.Schema{{Type: table.Of(table.Bytes)}}, 1, func(b codec.Batch) error {
			for _, chunk := range b.(*table.Batch).Columns[0].As[string]() {
				isFound = true
				if _, err := io.WriteString(to, chunk); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err == nil && !isFound {
		// Another copy may have committed since the position was read.
		return fmt.Errorf("%w, or else %s has lost rows: it lacks the file", format.ErrFenced, stateTable)
	}
	return err
}

func (l ledger) Commit(ctx context.Context, advance *format.Advance) error {
	isFound := false
	err := l.with(ctx, true, func(c Conn, rows ledgerRows) error {
		isFound = true
		if err := rows.advance(ctx, c, advance, rows.target); err != nil {
			return err
		}
		return c.Exec(ctx, "COMMIT")
	})
	if err == nil && !isFound {
		return errMoved
	}
	if refusal, isRefusal := errors.AsType[*Refusal](err); isRefusal && isConflict(refusal) {
		return fmt.Errorf("%w: %w", format.ErrConflict, err)
	}
	return err
}
