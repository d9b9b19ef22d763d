package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
)

// A target is the format.Target of one job. It also serves a plain write, which opens it when it is staged.
type target struct {
	location
	handle handle
	ctx    context.Context
	job    *step.Job
	// base is the table as the job has found it. For one that has not existed, it is nil until a write drafts it.
	base    *metadata
	existed bool
	// definition is what the commit changes besides rows, and shape is the table with that change.
	definition definition
	shape      *metadata
	// newColumns are those of a table that is to be created.
	newColumns table.Schema
	// rows is the current snapshot, under the columns of shape. It is nil until it is needed.
	rows *version
}

// LeftBehind implements ship.LeftBehind. Only the driver lowers a sink, and its kernels have all that tasks need.
func (target) LeftBehind() {}

// OpenTarget implements format.Changeable.
func (l location) OpenTarget(ctx context.Context, job *step.Job) (format.Target, error) {
	t, err := l.openTarget(ctx, job)
	if err == nil && t.existed {
		err = t.openRows()
	}
	if err != nil {
		return nil, l.explain(err)
	}
	return t, nil
}

func (l location) openTarget(ctx context.Context, job *step.Job) (t *target, err error) {
	l.truncate = false // rows that are written anew must keep their nanoseconds
	t = &target{location: l, ctx: ctx, job: job}
	t.handle, err = l.connectToChange(ctx, job)
	if err != nil {
		return nil, err
	}
	if own := ledgerOf(job); own != nil {
		t.handle = t.handle.rememberingWith(own.handle)
	}
	t.base, err = t.handle.load(ctx)
	if errors.Is(err, errNoTable) {
		return t, nil
	}
	t.shape, t.existed = t.base, true
	return t, err
}

func (t *target) openRows() (err error) {
	t.rows, err = t.versionOf(t.ctx, t.handle.own, t.shape)
	return err
}

func (t *target) Schema() table.Schema {
	if t.rows == nil {
		return nil
	}
	return t.rows.Schema()
}

// PrimaryKey implements format.Keyed, with the table's identifier fields.
func (t *target) PrimaryKey(context.Context, *step.Job) (positions []int, _ error) {
	if t.rows == nil {
		return nil, nil
	}
	for _, id := range t.shape.currentSchema().IdentifierFieldIDs {
		position := slices.IndexFunc(t.rows.columns, func(c column) bool { return c.ID == id })
		if position < 0 {
			return nil, nil // it is within a struct
		}
		positions = append(positions, position)
	}
	return positions, nil
}

func (t *target) Evolved(given table.Schema) (format.Target, error) {
	evolved := *t
	err := evolved.evolve(given)
	if err == nil && evolved.shape != t.shape {
		err = evolved.openRows()
	}
	return &evolved, t.explain(err)
}

func (t *target) evolve(given table.Schema) error {
	if t.existed {
		d, err := t.shape.holding(given)
		if err != nil || d.isEmpty() {
			return err
		}
		d.schema.ID = t.base.idFor(d.schema)
		if d.properties == nil {
			d.properties = t.definition.properties
		}
		return t.define(t.base, d)
	}
	// Only a write asks the catalog for a draft, since that may create a namespace.
	t.newColumns = given
	schema, spec, err := t.newTable(given)
	if err != nil {
		return err
	}
	draft, err := newMetadata("", schema, spec)
	if err != nil {
		return err
	}
	return t.defineNew(draft)
}

func (t *target) define(base *metadata, d definition) (err error) {
	t.definition = d
	t.shape, err = base.with(d)
	return err
}

// defineNew takes a draft of newColumns, whose IDs the catalog may have chosen.
func (t *target) defineNew(draft *metadata) error {
	properties, err := draft.withUndeclared(undeclaredIDs(t.newColumns, draft.currentSchema().Fields()))
	if err != nil {
		return err
	}
	return t.define(draft, definition{properties: properties})
}

func (t *target) Rows() (format.Table, error) {
	if t.rows == nil {
		return nil, t.explain(errNoTable)
	}
	return t.rows.with(fileField, positionInFile), nil
}

func (t *target) Writer(asked format.Change) (format.TableSink, error) {
	s := sink{location: t.location, target: t, change: &change{Change: asked}}
	switch asked.Kind {
	case format.Upsert, format.ReplaceWhere:
		return nil, format.ErrNeedsEdit
	case format.Edit:
		return format.CopyOnWrite(s, asked, s.survivors), t.explain(t.checkDefaults(asked))
	case format.Add, format.ReplaceAll, format.Recreate, format.ReplacePartitions:
	}
	return s, nil
}

// checkDefaults refuses an insert that would store NULL where the table wants its default.
func (t *target) checkDefaults(edit format.Change) error {
	for position, c := range t.shape.currentSchema().Fields() {
		leavesOut := func(a format.Action) bool { return a.Verb == format.Insert && !slices.Contains(a.Columns, position) }
		if c.WriteDefault != nil && slices.ContainsFunc(edit.Actions, leavesOut) {
			return fmt.Errorf("column %q has a default, which only an append fills in; give its value", c.Name)
		}
	}
	return nil
}

// survivors implements format.Survivors.
func (s sink) survivors(removed format.Removed) (format.Table, error) {
	rows := s.target.rows
	if err := s.change.rewrite(rows, removed); err != nil {
		return nil, s.explain(err)
	}
	return rows.only(removed).whole()
}

// whole returns the version narrowed to all its columns.
func (v *version) whole() (format.Table, error) {
	all := make([]int, len(v.columns))
	for i := range all {
		all[i] = i
	}
	narrowed := v.Narrow(all, expr.True)
	return narrowed, narrowed.(format.Failer).Err()
}
