package database

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A target is the format.Target of a table that exists.
type target struct {
	location
	ctx context.Context
	job *step.Job
	// found is the table as a reader would have it. The job itself has not read it, and holds no lock on it yet.
	found scan
	// guessed has the names of the columns whose declarations give no type.
	guessed    []string
	primaryKey []string
	// schema is that of found, after any alterations.
	schema      table.Schema
	alterations []alteration
}

// OpenTarget implements format.Changeable.
func (l location) OpenTarget(ctx context.Context, job *step.Job) (format.Target, error) {
	if l.columns != nil {
		return nil, fmt.Errorf("%v is given with a list of columns, which serves only create, append and overwrite", l)
	}
	if l.db.OneFile {
		// A writer that waits for the job's reader would keep the next one out.
		l.db.pool(ctx, job).closeReaders()
	}
	apart := job.Apart()
	defer apart.Close()
	found, err := source{l}.Open(ctx, apart, nil)
	if l.db.isMissing(err) {
		return newTarget{location: l}, nil
	}
	if err != nil {
		return nil, err
	}
	t := target{location: l, ctx: ctx, job: job, found: found.(scan), schema: found.Schema()}
	p := l.db.pool(ctx, apart)
	err = p.inspect(ctx, func(c Conn) error {
		declared, err := p.describe(ctx, c, l.name)
		if err != nil {
			return err
		}
		for _, column := range declared.Columns {
			if column.Type.Kind == table.Null {
				t.guessed = append(t.guessed, column.Name)
			}
		}
		t.primaryKey, err = selectTexts(ctx, c, l.db.PrimaryKey(declared))
		return err
	})
	return t, err
}

func (db *database) isMissing(err error) bool {
	_, isMissing := errors.AsType[missingError](err)
	return isMissing || db.OneFile && errors.Is(err, fs.ErrNotExist)
}

func selectTexts(ctx context.Context, c Conn, query string) (texts []string, _ error) {
	rows, err := Select[Value[string]](ctx, c, query)
	for _, row := range rows {
		texts = append(texts, row.V)
	}
	return texts, err
}

func (t target) Schema() table.Schema { return t.schema }

// ChangesInPlace implements format.InPlace.
func (target) ChangesInPlace() {}

// GuessesType implements format.TypeGuesser.
func (t target) GuessesType(column int) bool {
	return slices.Contains(t.guessed, t.schema[column].Name)
}

// PlacesOfSeconds implements format.TimeRounder.
func (t target) PlacesOfSeconds(column int) (places int) {
	const micros = 6
	fits := t.found.table.Column(t.schema[column].Name).Fits
	for places < micros && (fits == nil || fits("00:00:00."+strings.Repeat("1", places+1))) {
		places++
	}
	return places
}

// PrimaryKey implements format.Keyed. It gives none for one that is hidden.
func (t target) PrimaryKey(context.Context, *step.Job) (positions []int, _ error) {
	for _, name := range t.primaryKey {
		positions = append(positions, slices.Index(t.schema.Names(), name))
	}
	if slices.Contains(positions, -1) {
		return nil, nil
	}
	return positions, nil
}

// Rows gives those of the table as it is, without its alterations.
func (t target) Rows() (format.Table, error) {
	opened, err := source{t.location}.Open(t.ctx, t.job, nil)
	if err != nil {
		return nil, err
	}
	rows := opened.(scan)
	if !slices.Equal(rows.Schema().Names(), t.found.Schema().Names()) {
		return nil, fmt.Errorf("%w: the columns of %v are others now", format.ErrConflict, t.location)
	}
	address, err := t.address(rows.table)
	if err != nil {
		return nil, err
	}
	addressed := *rows.table
	addressed.Columns = slices.Concat(addressed.Columns, address)
	rows.table = &addressed
	for position := len(rows.positions); position < len(addressed.Columns); position++ {
		rows.positions = append(rows.positions, position)
	}
	rows.offered = rows.positions
	return rows, nil
}

// address returns the columns of the primary key, or else hidden ones. A trigger or a foreign key may move a row while
// the job changes others, and only the first then still find it. But a table may have children that repeat its keys.
func (t target) address(in *Table) (columns []Column, err error) {
	for _, name := range t.primaryKey {
		column := *in.Column(name)
		if column.Name == "" { // it is the one that AddedKey has made
			column = Column{Column: table.Column{Name: name, Type: table.Of(table.Int)}, Declared: "bigint"}
			column.Stored = column.Type
		}
		columns = append(columns, column)
	}
	if changes := t.db.Changes; changes.RowID != nil && (columns == nil || changes.PrefersRowID || in.Inherits) {
		var hidden []Column
		err = t.db.pool(t.ctx, t.job).inspect(t.ctx, func(c Conn) (err error) {
			hidden, err = changes.RowID(t.ctx, c, in)
			return err
		})
		if hidden != nil {
			columns = hidden
		}
	}
	if err == nil && columns == nil {
		err = fmt.Errorf("%v has no primary key, and %s has no other way to tell its rows apart", t.location, t.db.Title)
	}
	return columns, err
}

func (t target) Writer(change format.Change) (format.TableSink, error) {
	s := sink{location: t.location, mode: storage.Append, change: change, own: t.schema, alterations: t.alterations}
	var err error
	switch change.Kind {
	case format.Add, format.Upsert, format.Recreate:
	case format.ReplaceAll:
		s.mode = storage.Overwrite
	case format.ReplacePartitions:
		err = errNoPartitions
	case format.ReplaceWhere:
		s.replaced, err = t.conditions(change.Where)
	case format.Edit:
		s.address, err = t.address(t.found.table)
	}
	return s, err
}

var errNoPartitions = errors.New("a table of a database has no partitions to replace; give a condition instead")

// A replaced is the condition of ReplaceWhere for the table, and its opposite for the stage.
type replaced struct{ inTable, notInStage string }

// conditions declines one on which the database might not agree with the kernels.
func (t target) conditions(condition *expr.Expr) (r replaced, _ error) {
	all := t.found.positions
	for _, c := range expr.Columns(condition) {
		isAltered := int(c.ID) >= len(all) || !c.Type.Equal(t.found.Schema()[c.ID].Type)
		isForeign := c.Type.Has(func(part table.Type) bool { return part.Foreign != nil })
		if isAltered || isForeign || !t.found.comparable(c.Type) {
			return r, format.ErrNeedsEdit
		}
	}
	isNotTrue := expr.Not(expr.Must(expr.Compare(expr.OpSame, condition, expr.True)))
	inTable, err := t.db.Dialect.Filtered(t.found.relation(all, "t"), condition)
	if err != nil {
		return r, format.ErrNeedsEdit
	}
	inStage, err := t.db.Dialect.Filtered(nullable(t.found).relation(all, "s"), isNotTrue)
	if err != nil {
		return r, format.ErrNeedsEdit
	}
	return replaced{sqlgen.ConditionOf(inTable), sqlgen.ConditionOf(inStage)}, nil
}

// nullable returns a scan of the same columns in a stage, which has no constraints.
func nullable(s scan) scan {
	loose := *s.table
	loose.Columns = slices.Clone(loose.Columns)
	for i := range loose.Columns {
		loose.Columns[i].NotNull = false
	}
	s.table = &loose
	return s
}

// A newTarget is the format.Target of a table that does not exist. Every change to it only adds rows.
type newTarget struct {
	location
	schema table.Schema
}

func (t newTarget) Schema() table.Schema { return t.schema }

func (t newTarget) Evolved(given table.Schema) (format.Target, error) {
	return newTarget{t.location, given}, nil
}

func (t newTarget) Rows() (format.Table, error) {
	return nil, fmt.Errorf("there is no table %v; make it with CREATE TABLE", t.location)
}

func (t newTarget) Writer(change format.Change) (format.TableSink, error) {
	if change.Kind == format.ReplacePartitions {
		return nil, errNoPartitions
	}
	key := t.schema.Pick(change.Key).Names()
	return sink{location: t.location, mode: storage.Append, mustBeNew: true, newKey: key}, nil
}

// Drop implements format.Dropper.
func (l location) Drop(ctx context.Context, job *step.Job) error {
	p := l.db.pool(ctx, job)
	var t *Table
	err := p.inspect(ctx, func(c Conn) (err error) {
		t, err = p.describe(ctx, c, l.name)
		return err
	})
	if l.db.isMissing(err) {
		return absence{err}
	}
	if err != nil {
		return err
	}
	if t.ReferredBy != "" && t.ReferredBy != t.Name.Name {
		return fmt.Errorf("a foreign key of %s refers to %v, so it cannot be dropped", t.ReferredBy, l)
	}
	p.closeReaders()
	writer, err := p.openWriter(ctx)
	if err != nil {
		return err
	}
	return l.db.scrub(execAll(ctx, writer, []string{"DROP TABLE " + t.Quoted, "COMMIT"}))
}

// An absence is an error that is also fs.ErrNotExist.
type absence struct{ error }

func (absence) Is(other error) bool { return other == fs.ErrNotExist }

// ListTables implements format.Lister. It leaves out those of the system itself, and ours.
func (db *database) ListTables(ctx context.Context, job *step.Job) (names []string, _ error) {
	p := db.pool(ctx, job)
	err := p.inspect(ctx, func(Conn) error { return nil })
	for _, name := range p.names {
		switch {
		case db.isInternal(name):
		case name.Visible:
			names = append(names, name.Name)
		default:
			names = append(names, name.Schema+"."+name.Name)
		}
	}
	return names, err
}

// isInternal reports whether a table belongs to the system or to dalang, and not to the user.
func (db *database) isInternal(name Name) bool {
	return slices.Contains(db.OwnSchemas, name.Schema) || name.Name == positionsTable || name.Name == stateTable
}
