package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/parquetrows"
)

// A target is the latest version of a table, as a job that changes it has found it.
type target struct {
	ctx      context.Context
	location location
	base     *snapshot
	// definition is the one that the job's commit leaves. It is nil while the table has none.
	*definition
}

// LeftBehind implements ship.LeftBehind. A sink that has been staged needs nothing of it.
func (target) LeftBehind() {}

// OpenTarget implements format.Changeable.
func (l location) OpenTarget(ctx context.Context, job *step.Job) (format.Target, error) {
	t, err := l.openTarget(ctx, job, withoutTombstones)
	if err != nil {
		return nil, l.explain(err)
	}
	return t, nil
}

func (l location) openTarget(ctx context.Context, job *step.Job, keepsTombstones bool) (t target, _ error) {
	if err := l.checkLatest(); err != nil {
		return t, err
	}
	f, err := l.locate(ctx, job)
	if err != nil {
		return t, err
	}
	var base *snapshot
	if own := ledgerOf(job); own != nil && !keepsTombstones {
		base, err = own.latest(ctx, f)
	} else {
		base, err = f.latest(ctx, keepsTombstones)
	}
	if err != nil {
		return t, err
	}
	if base.exists() {
		err = base.protocol.checkWritable()
	}
	return target{ctx, l, base, base.definition}, err
}

func (t target) Schema() table.Schema {
	if t.definition == nil {
		return nil
	}
	return schemaOf(t.columns)
}

func (t target) Evolved(given table.Schema) (_ format.Target, err error) {
	if t.definition == nil {
		t.definition, err = t.replaced(given, t.location.partitionBy)
	} else {
		t.definition, err = t.extended(given)
	}
	if err != nil {
		return nil, t.location.explain(err)
	}
	return t, nil
}

func (t target) viewOf(files []*dataFile) *view {
	return &view{ctx: t.ctx, name: t.location.name(), folder: t.base.folder, columns: t.columns, files: files}
}

func (t target) Rows() (format.Table, error) {
	if t.definition == nil {
		return nil, t.location.explain(noTable{})
	}
	v := t.viewOf(t.base.files)
	v.columns, v.isTarget = slices.Clone(v.columns), true
	for i, source := range []source{fromFileNumber, fromPosition} {
		unstored := parquetrows.Field{Column: format.FileAddress[i], ID: parquetrows.NoID}
		v.columns = append(v.columns, column{Field: unstored, source: source})
	}
	return v, nil
}

func (t target) Writer(change format.Change) (format.TableSink, error) {
	s := sink{location: t.location, target: &t, change: change}
	switch change.Kind {
	case format.Upsert, format.ReplaceWhere:
		return nil, format.ErrNeedsEdit
	case format.Edit:
		s.rewritten, s.feeds = new([]*dataFile), t.definition != nil && t.needsFeed(change)
		writer := format.CopyOnWrite(s, change, s.survivors)
		if s.feeds {
			writer = feeder{Op: writer, actions: change.Actions}
		}
		return writer, nil
	case format.Add, format.ReplaceAll, format.Recreate, format.ReplacePartitions:
	}
	return s, nil
}

// survivors is the format.Survivors of an Edit. A file that loses all its rows is read again only for a feed.
func (s sink) survivors(removed format.Removed) (format.Table, error) {
	v := s.target.viewOf(nil)
	if s.feeds {
		removed, v.updated = unmarked(removed)
		v.columns = append(slices.Clip(v.columns), column{Field: kindField, source: fromEdit})
	}
	v.removed, *s.rewritten = removed, nil
	for _, f := range s.target.base.files {
		if removed[f.number] == nil {
			continue
		}
		*s.rewritten = append(*s.rewritten, f)
		if f.storedRows() != v.deletedRows(f) {
			v.files = append(v.files, f)
		}
	}
	if len(*s.rewritten) != len(removed) {
		return nil, errors.New("an edit names a file that the table lacks")
	}
	if len(removed) == 0 {
		return v.Narrow(nil, expr.True), nil
	}
	all := make([]int, len(v.columns))
	for i := range all {
		all[i] = i
	}
	staying := v.Narrow(all, expr.True)
	return staying, staying.(format.Failer).Err()
}

// checkAllows refuses a change that the table's features forbid, or for which they ask what we do not do.
func (d *definition) checkAllows(change format.Change) error {
	does := func(verb format.Verb) bool {
		return slices.ContainsFunc(change.Actions, func(a format.Action) bool { return a.Verb == verb })
	}
	isEdit := change.Kind == format.Edit
	onlyAdds := change.Kind == format.Add || isEdit && !does(format.Update) && !does(format.Delete)
	onlyDeletes := isEdit && !does(format.Insert) && !does(format.Update)
	if err := d.checkFeedNames(); err != nil {
		return err
	}
	switch {
	case d.isOn("appendOnly") && !onlyAdds:
		return errors.New("the table has the property delta.appendOnly, so its rows cannot be changed or removed")
	case change.Kind == format.ReplacePartitions && d.partitions == nil:
		return errors.New("the table has no partitions to replace; overwrite all of it, or where a condition holds")
	case onlyDeletes:
		return nil
	}
	for _, c := range d.columns {
		if err := c.checkPlain(); err != nil {
			return err
		}
	}
	return nil
}

// checkPlain refuses a column whose values a writer must compute.
func (c column) checkPlain() error {
	switch {
	case c.declared.note("delta.generationExpression") != "":
		return unsupported("the feature generatedColumns, which column %q has", c.Name)
	case c.declared.note("delta.identity.start") != "":
		return unsupported("the feature identityColumns, which column %q has", c.Name)
	}
	return nil
}

// checkDefaults refuses new rows that lack a column with a default. isGiven takes a position.
func (d *definition) checkDefaults(isGiven func(int) bool) error {
	for position, c := range d.columns {
		if value := c.declared.note("CURRENT_DEFAULT"); value != "" && !isGiven(position) {
			return fmt.Errorf("the rows lack column %q: %w", c.Name, unsupported("the feature allowColumnDefaults"))
		}
	}
	return nil
}
