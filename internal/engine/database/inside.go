package database

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/engine/sqlstage"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A job whose only output is a table, and whose rows all come from that same database, runs inside it. The statement
// that would have given the rows becomes the SELECT of an INSERT, and none reaches the driver. Where a column might
// round or cut a value, the rows pass through a stage that has each such value twice: as it was given, and as the
// column stores it. They must be the same.
//
// The order of the rows tells which number each gets from a sequence. No subquery or stage keeps an order, so the place
// of each row is then a column, by which the last INSERT sorts them.

// runsInside reports whether a job can, as far as its plan tells.
func (e *engine) runsInside(v *plan.View) bool {
	all := v.Operators()
	last := all[len(all)-1]
	return plan.Derive(v, last, insideKey{e}, func() bool {
		s, isSink := last.Op.(sink)
		if !isSink || s.db != e.db || last.Hints.Platforms != nil {
			return false
		}
		isOutside := func(o *plan.Operator) bool {
			isElsewhere := o.Hints.Platforms != nil || v.Platform(o) != "" && !e.Runs(v, o)
			return isElsewhere || o.Consumers == nil || e.Draft(v, o).Err != nil
		}
		return !slices.ContainsFunc(all[:len(all)-1], isOutside) && e.Draft(v, last.Inputs[0]).Sources > 0
	})
}

type insideKey struct{ *engine }

// Apply implements platform.Runner. It hands the statement of a job that runs inside to the job's delivery.
func (e *engine) Apply(ctx context.Context, call platform.Call) (platform.Channel, error) {
	staged, isSink := call.Op.(stagedSink)
	if !isSink || !e.runsInside(call.View) {
		return e.Engine.Apply(ctx, call)
	}
	rows, isRelation := call.Inputs[0].Channel.(sqlstage.Relation)
	isUploaded := func(need *sqlstage.Need) bool { return need.Setup != nil }
	if !isRelation || slices.ContainsFunc(rows.Needs, isUploaded) || !staged.delivery.canSelect(ctx) {
		return e.Engine.Apply(ctx, call)
	}
	call.Meter.Note("ran inside " + e.db.Title + ", so no row left it")
	call.Meter.Uncounted.Store(true)
	if rows.Ordered {
		rows.Relation = e.db.Dialect.Numbered(rows.Relation)
		staged.delivery.place = sqlgen.ColumnName(len(staged.given))
	}
	staged.delivery.selection = e.Statement(rows)
	return &step.Step{Kind: step.Scan, Type: call.Operator.Type, Meter: call.Meter}, nil
}

// canSelect reports whether the database can store each value itself, and tell whether that has changed it.
func (d *delivery) canSelect(ctx context.Context) bool {
	// If others are held off already, a part of the job has been read, and the table may have been emptied.
	if d.holdsOff || !d.mayStage(ctx) {
		return false
	}
	if d.creates {
		isConverted := func(c table.Column) bool {
			lacks := d.db.Changes.Lacks
			return c.Type.Kind.IsNested() || c.Type.Kind.HasNanos() || lacks != nil && lacks(c.Type)
		}
		return !slices.ContainsFunc(d.given, isConverted) // any other column will have the type of its values
	}
	_, err := d.stores()
	return err == nil && !d.altersLate()
}

// mayStage reports whether the user may create temporary tables.
func (d *delivery) mayStage(ctx context.Context) bool {
	if d.pool.facts == nil || d.db.Changes.TriesTemporary == nil {
		return d.pool.facts != nil && d.pool.facts.Temporary
	}
	try := func(c Conn) error { return d.db.Changes.TriesTemporary(ctx, c) }
	if d.pool.hasQuery {
		return d.db.with(ctx, true, try) == nil // the holder is read-only
	}
	return d.pool.inspect(ctx, try) == nil
}

// prepareSelection comes before any change to the table.
func (d *delivery) prepareSelection(ctx context.Context) error {
	clearsTable := d.change.Kind == format.Recreate || d.mode == storage.Overwrite
	if clearsTable && d.holdsOff {
		return d.setSelectionAside(ctx) // or its own rows would be gone before it has read them
	}
	if d.pool.hasQuery && d.db.Native.ProtectAside != nil {
		return d.setSelectionAside(ctx)
	}
	changes := d.db.Changes
	if d.holdsOff || changes.ReadUnlocked == nil {
		return nil
	}
	// The sources are read without locks, but a change of the table's old rows needs them.
	if err := execAll(ctx, d.conn, changes.ReadUnlocked); err != nil || !d.guardsInput || d.creates {
		return err
	}
	if err := d.setSelectionAside(ctx); err != nil {
		return err
	}
	return execAll(ctx, d.conn, changes.ReadLocked)
}

// setSelectionAside runs it into a temporary table, which then takes its place.
func (d *delivery) setSelectionAside(ctx context.Context) error {
	var definitions []string
	for i, c := range d.given {
		definitions = append(definitions, sqlgen.ColumnName(i)+" "+d.db.declareHeld(c.Type))
	}
	if d.place != "" {
		definitions = append(definitions, d.place+" bigint")
	}
	name, columns := newStageName(), sqlgen.ColumnNames(len(definitions))
	if err := d.createTemporary(ctx, name, definitions); err != nil {
		return err
	}
	var protection Native
	if d.pool.hasQuery {
		protection = d.db.Native
	}
	if err := execAll(ctx, d.conn, protection.ProtectAside); err != nil {
		return err
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM (%[3]s) AS q", name, columns, d.selection)
	if err := run(ctx, d.conn, insert); err != nil {
		return err
	}
	d.selection, d.setAside = fmt.Sprintf("SELECT %s FROM %s", columns, name), name
	return execAll(ctx, d.conn, protection.UnprotectAside)
}

// A storing says how one column gets its values from the selection.
type storing struct {
	value string
	// given, if set, is the definition of the stage's column for the value as it was given. differs then compares them.
	given, givenName, differs string
}

func (d *delivery) stores() (all []storing, _ error) {
	for i, c := range d.fitter.columns {
		position := d.fitter.positions[i]
		s, err := d.storeOf(c, "q."+sqlgen.ColumnName(position), d.given[position].Type, i)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

func (d *delivery) storeOf(c Column, value string, from table.Type, number int) (s storing, _ error) {
	var isChecked bool
	s.value, isChecked = d.db.Changes.Store(c, value, from)
	if isChecked || from.Kind == table.Null {
		return s, nil
	}
	own := c.Type
	isWhole := from.Kind == table.Int || from.Kind == table.Bool && d.db.Declare(from) != "boolean"
	isExact := from.Kind == table.Int || from.Kind == table.Numeric
	isOfKind := from.Kind == own.Kind || isWhole && own.Kind == table.Int || isExact && own.Kind == table.Numeric
	switch {
	case from.Kind.IsNested() && !from.Equal(own), from.Kind.HasNanos(), c.Sent.Kind != table.Null,
		own.Kind == table.Float && !table.Widens(from, own):
		return s, fmt.Errorf("%v is converted by dalang", from)
	case !isOfKind:
		return s, fmt.Errorf("%v is converted to %v by dalang", from, own)
	}
	keepsAnyPlaces := c.Stored.Kind == table.Null
	mayRound := own.Kind == table.Numeric && !keepsAnyPlaces && !table.Widens(from, own)
	if c.Fits == nil && !mayRound {
		return s, nil
	}
	s.givenName = fmt.Sprint("dalang_given_", number)
	s.given = s.givenName + " " + d.db.declareHeld(from)
	stored := sqlgen.Column{Text: "s." + d.db.quote(c.Name)}
	if c.Read != nil {
		stored = c.Read(stored.Text)
	}
	stored.Type, stored.Loose = own, nil
	both := sqlgen.Source("s", []sqlgen.Column{stored, {Text: "s." + s.givenName, Type: from}})
	same, err := expr.Compare(expr.OpSame, expr.Column(0, "", own), expr.Column(1, "", from))
	if err != nil {
		return s, err
	}
	both, err = d.db.Dialect.Filtered(both, expr.Not(same))
	s.differs = sqlgen.ConditionOf(both)
	return s, err
}

// insertSelection is load for rows that stay in the database.
func (d *delivery) insertSelection(ctx context.Context, into *Table) error {
	err := d.storeSelection(ctx, into)
	if err != nil || d.setAside == "" {
		return err
	}
	return d.conn.Exec(ctx, fmt.Sprintf(d.db.Changes.DropStage, d.setAside))
}

func (d *delivery) storeSelection(ctx context.Context, into *Table) error {
	stores, err := d.stores()
	if err != nil {
		return err
	}
	names := d.fitter.schema().Names()
	var values, more []string
	for _, s := range stores {
		values = append(values, s.value)
	}
	for i, s := range stores {
		if s.given != "" {
			names, more = append(names, s.givenName), append(more, s.given)
			values = append(values, "q."+sqlgen.ColumnName(d.fitter.positions[i]))
		}
	}
	fill := func(t *Table, order string) error {
		rows := fmt.Sprintf(" SELECT %s FROM (%s) AS q%s", strings.Join(values, ", "), d.selection, order)
		return run(ctx, d.conn, d.db.insertInto(t, names)+rows)
	}
	isSpecial := func(c Column) bool { return c.Sequence != nil || c.ReplacesNull }
	if !d.needsStage() && more == nil && !slices.ContainsFunc(d.fitter.columns, isSpecial) {
		return fill(into, d.inOrderOf("q."+d.place))
	}
	if d.place != "" {
		names, more = append(names, placeColumn), append(more, placeColumn+" bigint")
		values = append(values, "q."+d.place)
	}
	return d.throughStage(ctx, into, more, func(stage *Table) error {
		if err := fill(stage, ""); err != nil {
			return err
		}
		if err := d.checkStored(ctx, stage, stores); err != nil {
			return err
		}
		return d.findExtremes(ctx, stage)
	})
}

// inOrderOf ends a SELECT of rows whose order matters, given the column that has their places.
func (d *delivery) inOrderOf(column string) string {
	if d.place == "" {
		return ""
	}
	return " ORDER BY " + column
}

func (d *delivery) checkStored(ctx context.Context, stage *Table, stores []storing) error {
	for i, s := range stores {
		if s.given == "" {
			continue
		}
		given := []string{fmt.Sprintf(d.db.Changes.AsText, s.givenName)}
		texts, found, err := selectFirst(ctx, d.conn, given, stage.Quoted+" AS s WHERE "+s.differs)
		if err != nil {
			return err
		}
		if found {
			c := d.fitter.columns[i]
			return fmt.Errorf("column %q is %s: %w", c.Name, c.Declared, errNotKept(texts[0]))
		}
	}
	return nil
}
