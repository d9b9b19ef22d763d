package database

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A sink passes its rows to the driver, which loads them.
type sink struct {
	location
	mode  storage.Mode
	given table.Schema
	// names lists the columns to write, and positions says which of the given ones each is.
	names     []string
	positions []int

	// The rest is set by a format.Target. own has its columns, which the change counts.
	change      format.Change
	own         table.Schema
	alterations []alteration
	replaced    replaced
	address     []Column
	// mustBeNew says that it has found no table. That gets newKey as its primary key.
	mustBeNew bool
	newKey    []string
}

// A stagedSink is one whose job runs.
type stagedSink struct {
	sink
	delivery *delivery
}

func (s sink) Profile() plan.Profile {
	detail := s.String()
	if s.change.Kind == format.ReplaceWhere {
		detail += fmt.Sprint(" where ", s.change.Where)
	}
	return plan.Profile{Kind: s.change.Title(), Writes: true, Detail: detail, InDriver: true}
}

func (sink) Lower(_ *step.Builder, args []step.Arg) *step.Step { return args[0].Step }

// For finds the chosen columns by name. If they are as many as the given ones and all have other names, they go by
// position.
func (s sink) For(given table.Schema) (plan.Op, error) {
	if s.change.Kind == format.Edit {
		return s.forEdit(given), nil
	}
	s.given, s.names = given, s.columns
	if s.columns == nil {
		s.names = given.Names()
	}
	isGiven := func(name string) bool { return table.MatchField(name, given.Names()) != nil }
	inOrder := s.columns == nil || len(s.columns) == len(given) && !slices.ContainsFunc(s.columns, isGiven)
	named := make(table.Schema, len(s.names))
	for i, name := range s.names {
		named[i].Name = name
		position, err := table.FindField(name, given.Names())
		if inOrder {
			position = i
		} else if err != nil {
			return nil, fmt.Errorf("among the rows to write, %w", err)
		}
		s.positions = append(s.positions, position)
	}
	if len(named) == 0 {
		return nil, errors.New("the rows have no columns")
	}
	return s, format.CheckNames(named)
}

// forEdit takes the columns that any action sets, and then the address and the action.
func (s sink) forEdit(given table.Schema) sink {
	s.given = given
	for position, c := range s.own {
		sets := func(a format.Action) bool { return slices.Contains(a.Columns, position) }
		if slices.ContainsFunc(s.change.Actions, sets) {
			s.names, s.positions = append(s.names, c.Name), append(s.positions, position)
		}
	}
	for i := range s.address {
		s.names, s.positions = append(s.names, fmt.Sprint(addressPrefix, i)), append(s.positions, len(s.own)+i)
	}
	s.names, s.positions = append(s.names, actionColumn), append(s.positions, len(given)-1)
	return s
}

func (s sink) Stage(ctx context.Context, job *step.Job) (plan.Op, step.Delivery, error) {
	d := &delivery{sink: s, job: job, pool: s.db.pool(ctx, job), cleared: map[*Table]bool{}}
	job.RetryAfter(format.ErrConflict) // a deadlock, or a table that another job has made meanwhile
	if err := d.plan(ctx); err != nil {
		return nil, nil, err
	}
	if err := d.readyLedgerEarly(ctx); err != nil {
		return nil, nil, d.explain(err)
	}
	return stagedSink{s, d}, d, nil
}

// plan finds the table, and what stands against the write.
func (d *delivery) plan(ctx context.Context) error {
	err := d.pool.inspect(ctx, func(c Conn) error {
		name, err := find(d.name, d.pool.names)
		if err != nil {
			return fmt.Errorf("in %v, %w", d.db, err)
		}
		d.table = d.db.tableNamed(name)
		return d.db.describeToWrite(ctx, c, d.table)
	})
	isMissing := d.db.isMissing(err)
	switch {
	case err != nil && !isMissing:
		return err
	case isMissing && d.own == nil:
		return d.planTable()
	case isMissing || d.mustBeNew:
		return fmt.Errorf("%w: %v has been created or dropped", format.ErrConflict, d.location)
	}
	if err := d.checkExisting(); err != nil {
		return err
	}
	if d.mode == storage.Overwrite || d.change.Kind != format.Add {
		d.db.overwrites(d.job).addTarget(d)
		d.guardsInput = true
		if err := d.refuseCachedInput(ctx); err != nil {
			return err
		}
	}
	switch {
	case d.change.Kind == format.Recreate:
		return d.planTable()
	case d.altersLate():
		return nil
	case d.alterations != nil:
		return d.explain(d.alterEarly(ctx))
	}
	return d.fit(d.table)
}

func (db *database) describeToWrite(ctx context.Context, c Conn, t *Table) error {
	err := db.Describe(ctx, c, t)
	if err != nil || db.FindSequences == nil {
		return err
	}
	return db.FindSequences(ctx, c, t)
}

// fit makes the fitter, for a table or for the stage of an edit to it.
func (d *delivery) fit(t *Table) (err error) {
	if d.change.Kind == format.Edit {
		t = d.editedThrough(t)
	}
	d.fitter, err = newFitter(d.given, d.positions, d.names, t)
	if err != nil {
		return fmt.Errorf("in %v, %w", d.location, err)
	}
	return nil
}

// editedThrough returns the columns that a stage may have.
func (d *delivery) editedThrough(t *Table) *Table {
	columns := slices.Clone(t.Columns)
	for i, c := range d.address {
		if described := t.Column(c.Name); described.Name != "" {
			c = *described
		}
		c.Name, c.Sequence = fmt.Sprint(addressPrefix, i), nil
		columns = append(columns, c)
	}
	action := table.Column{Name: actionColumn, Type: table.Of(table.Int)}
	columns = append(columns, Column{Column: action, Declared: "bigint", Stored: action.Type})
	for i := range columns {
		columns[i].ReplacesNull = false // the stage checks that
	}
	return &Table{Columns: columns}
}

// checkExisting refuses a table that exists, if the mode or the table stands against the write.
func (d *delivery) checkExisting() error {
	switch t := d.table; {
	case d.mode == storage.Create:
		return fmt.Errorf("the table %v exists; use the mode overwrite or append: %w", d.location, fs.ErrExist)
	case t.Unwritable != "":
		return fmt.Errorf("%v is %s, so a write could not be all or nothing", d.location, t.Unwritable)
	case d.replacesRows() && t.ReferredBy != "":
		const message = "a foreign key of %s refers to %v, so overwriting would break or delete rows there"
		return fmt.Errorf(message, t.ReferredBy, d.location)
	case d.change.Kind == format.Recreate && d.db.ClaimDraft != nil && len(d.readers()) > 0:
		const message = "%s cannot keep other writers out while it replaces %v by a table made from it; overwrite its rows"
		return fmt.Errorf(message, d.db.Title, d.location)
	}
	return nil
}

// replacesRows reports whether rows are deleted only to be written anew, which no foreign key would know.
func (s sink) replacesRows() bool {
	deletes := func(a format.Action) bool { return a.Verb == format.Delete }
	isInPart := s.change.Kind == format.ReplaceWhere || slices.ContainsFunc(s.change.Actions, deletes)
	return s.mode == storage.Overwrite || s.change.Kind == format.Recreate || isInPart && s.change.Operation == "WRITE"
}
