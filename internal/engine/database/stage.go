package database

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
)

// A change to single rows goes through a stage: a temporary table in the writer's transaction, whose columns have the
// types of the table's own. The new rows are loaded into it, or selected into it if they come from the same database.
// Queries on it then find repeated keys and the like, as the database itself compares them, and a few statements apply
// it. So all the work on the table's rows is the database's.

const (
	actionColumn  = "dalang_action"
	placeColumn   = "dalang_place"
	addressPrefix = "dalang_address_"
)

type stage struct {
	*delivery
	Changes
	name string
	// key pairs its rows with the table's: that of an upsert, or the address of an edit.
	key []keyPart
}

type keyPart struct {
	inTable string
	inStage Column
	// exact, if set, is the template of a form in which the two must be equal as well.
	exact string
}

// needsStage reports whether the change does more than add rows to a table, which may have been emptied.
func (d *delivery) needsStage() bool {
	return slices.Contains([]format.ChangeKind{format.Upsert, format.ReplaceWhere, format.Edit}, d.change.Kind)
}

// throughStage has fill put the rows into a new stage, which has the fitter's columns and some more, and applies it.
func (d *delivery) throughStage(ctx context.Context, into *Table, more []string, fill func(*Table) error) error {
	s := stage{delivery: d, Changes: d.db.Changes, name: newStageName()}
	userKey, isUnique, err := s.findKey(ctx)
	if err != nil {
		return err
	}
	s.key = userKey
	if d.change.Kind == format.Edit {
		s.key = s.addressKey()
	}
	if err := s.create(ctx, more); err != nil {
		return err
	}
	if err := fill(&Table{Name: Name{Name: s.name}, Quoted: s.name}); err != nil {
		return err
	}
	if err := s.check(ctx, userKey); err != nil {
		return err
	}
	if err := s.apply(ctx, into, isUnique); err != nil {
		return err
	}
	return d.conn.Exec(ctx, fmt.Sprintf(s.DropStage, s.name))
}

// run is Exec for a statement that may have parameters.
func run(ctx context.Context, c Conn, statement string) error {
	_, err := Select[Value[int64]](ctx, c, statement)
	return err
}

// findKey returns that of the change. If a unique index has just those columns, they are equal as that says. Otherwise
// they are only if they are the same, as in a query.
func (s stage) findKey(ctx context.Context) (key []keyPart, isUnique bool, _ error) {
	if s.change.Key == nil {
		return nil, false, nil
	}
	all, err := Select[KeyColumn](ctx, s.conn, s.UniqueKeys(s.table))
	if err != nil {
		return nil, false, err
	}
	names := s.own.Pick(s.change.Key).Names()
	indexes := map[string]map[string]string{}
	for _, c := range all {
		if indexes[c.Index] == nil {
			indexes[c.Index] = map[string]string{}
		}
		indexes[c.Index][c.Column] = c.Collation
	}
	var collations map[string]string
	for _, index := range indexes {
		isLacked := func(name string) bool { _, has := index[name]; return !has }
		if len(index) == len(names) && !slices.ContainsFunc(names, isLacked) {
			collations = index
		}
	}
	for _, name := range names {
		part := keyPart{inTable: name, inStage: s.column(name)}
		if collations[name] != "" {
			part.exact = "%s COLLATE " + s.db.quote(collations[name])
		} else if collations == nil && part.inStage.Type.Kind == table.Text {
			part.exact = s.Exact
		}
		key = append(key, part)
	}
	return key, collations != nil, nil
}

func (s stage) addressKey() (key []keyPart) {
	for i, c := range s.address {
		key = append(key, keyPart{inTable: c.Name, inStage: s.column(fmt.Sprint(addressPrefix, i))})
	}
	return key
}

func (s stage) column(name string) Column {
	return *(&Table{Columns: s.fitter.columns}).Column(name)
}

func (s stage) create(ctx context.Context, more []string) error {
	var definitions []string
	for _, c := range s.fitter.columns {
		definition := s.db.quote(c.Name) + " " + c.Declared
		if s.StageColumn != nil {
			definition += s.StageColumn(c)
		}
		definitions = append(definitions, definition)
	}
	definitions = append(definitions, more...)
	if s.StageIndex != nil && s.key != nil {
		var key []Column
		for _, part := range s.key {
			key = append(key, part.inStage)
		}
		definitions = append(definitions, s.StageIndex(key))
	}
	return s.createTemporary(ctx, s.name, definitions)
}

func newStageName() string { return "dalang_stage_" + strings.ToLower(rand.Text()) }

func (d *delivery) createTemporary(ctx context.Context, name string, definitions []string) error {
	definitions, err := d.withAddedKey(ctx, definitions)
	if err != nil {
		return err
	}
	err = d.conn.Exec(ctx, fmt.Sprintf("CREATE TEMPORARY TABLE %s (%s)", name, strings.Join(definitions, ", ")))
	if err != nil {
		return fmt.Errorf("this write needs a temporary table: %w", err)
	}
	return nil
}

func (s stage) apply(ctx context.Context, into *Table, keyIsUnique bool) error {
	given := s.fitter.schema().Names()
	switch s.change.Kind {
	case format.Upsert:
		return s.upsert(ctx, given, keyIsUnique)
	case format.Edit:
		return s.edit(ctx)
	case format.ReplaceWhere:
		if err := s.deleteReplaced(ctx); err != nil {
			return err
		}
	case format.Add, format.ReplaceAll, format.Recreate, format.ReplacePartitions:
	}
	return s.insert(ctx, into, given, "")
}

// deleteReplaced deletes the rows of the condition of ReplaceWhere.
func (d *delivery) deleteReplaced(ctx context.Context) error {
	if err := execAll(ctx, d.conn, d.db.Changes.TakeTurn(d.table)); err != nil {
		return err
	}
	if err := run(ctx, d.conn, fmt.Sprintf(d.db.Changes.DeleteWhere, d.table.Quoted, d.replaced.inTable)); err != nil {
		return err
	}
	return d.refuseKeptRows(ctx, d.table.Quoted+" AS t WHERE "+d.replaced.inTable)
}

func (s stage) upsert(ctx context.Context, given []string, keyIsUnique bool) error {
	key := s.own.Pick(s.change.Key).Names()
	others := slices.DeleteFunc(slices.Clone(given), func(name string) bool { return slices.Contains(key, name) })
	// ON CONFLICT would test NOT NULL on the columns that the rows lack, even where it only updates.
	if s.OnConflict && keyIsUnique && len(given) == len(s.table.Columns) {
		action := "NOTHING"
		if len(others) > 0 {
			action = "UPDATE SET " + s.each("%[1]s = excluded.%[1]s", others)
		}
		onConflict := fmt.Sprintf(" ON CONFLICT (%s) DO %s", s.each("%s", key), action)
		return s.conn.Exec(ctx, s.insertion(s.table, given, "")+onConflict)
	}
	statements := slices.Concat(s.analysis(), s.TakeTurn(s.table))
	if len(others) > 0 {
		statements = append(statements, s.update(others, s.pairing()))
	}
	if err := execAll(ctx, s.conn, statements); err != nil {
		return err
	}
	lacking := fmt.Sprintf(" LEFT JOIN %s AS t ON %s WHERE t.%s IS NULL", s.table.Quoted, s.pairing(), s.db.quote(key[0]))
	return s.insert(ctx, s.table, given, lacking)
}

// analysis returns the statements that let the database choose how to join the stage.
func (s stage) analysis() []string {
	if s.StageIndex != nil {
		return nil
	}
	return []string{"ANALYZE " + s.name}
}

// edit deletes first and inserts last, so that a key is free by the time that another row takes it.
func (s stage) edit(ctx context.Context) error {
	err := execAll(ctx, s.conn, s.analysis())
	for _, verb := range []format.Verb{format.Delete, format.Update, format.Insert} {
		for number, action := range s.change.Actions {
			if action.Verb == verb && err == nil {
				err = s.act(ctx, action, fmt.Sprint("s.", actionColumn, " = ", number))
			}
		}
	}
	return err
}

func (s stage) act(ctx context.Context, action format.Action, isOfAction string) error {
	columns := s.own.Pick(action.Columns).Names()
	if action.Verb == format.Insert {
		return s.insert(ctx, s.table, columns, " WHERE "+isOfAction)
	}
	if action.Verb == format.Update {
		return s.conn.Exec(ctx, s.update(columns, s.pairing()+" AND "+isOfAction))
	}
	var inTable, inStage []string
	for _, part := range s.key {
		inTable, inStage = append(inTable, part.inTable), append(inStage, part.inStage.Name)
	}
	ofTable, ofStage := s.each("t.%s", inTable), s.each("s.%s", inStage)
	err := s.conn.Exec(ctx, fmt.Sprintf(s.Delete, s.table.Quoted, s.name, s.pairing(), isOfAction, ofTable, ofStage))
	if err != nil {
		return err
	}
	return s.refuseKeptRows(ctx, fmt.Sprintf("%s AS t JOIN %s AS s ON %s", s.table.Quoted, s.name, s.pairing()))
}

// insert adds the rows of the stage that what follows its name leaves.
func (s stage) insert(ctx context.Context, into *Table, columns []string, rest string) error {
	// MariaDB wants a default for each of the other columns, even if there is no row to give it to.
	if s.Latest != "" && len(columns) < len(into.Columns) {
		first, err := Select[Value[int64]](ctx, s.conn, "SELECT 1 FROM "+s.name+" AS s"+rest+" LIMIT 1"+s.Latest)
		if err != nil || len(first) == 0 {
			return err
		}
	}
	return s.conn.Exec(ctx, s.insertion(into, columns, rest))
}

func (s stage) insertion(into *Table, columns []string, rest string) string {
	rows := " SELECT " + s.each("s.%s", columns) + " FROM " + s.name + " AS s" + rest
	return s.db.insertInto(into, columns) + rows + s.inOrderOf("s."+placeColumn)
}

func (db *database) insertInto(t *Table, columns []string) string {
	return fmt.Sprintf("%s INTO %s (%s)%s", db.Changes.Insert, t.Quoted, db.each("%s", columns), db.Changes.Overriding)
}

func (s stage) update(columns []string, condition string) string {
	return fmt.Sprintf(s.Update, s.table.Quoted, s.name, s.each(s.Assign, columns), condition)
}

// pairing is the condition that a row of the table has the key of one of the stage.
func (s stage) pairing() string {
	var terms []string
	for _, part := range s.key {
		inTable, inStage := "t."+s.db.quote(part.inTable), "s."+s.db.quote(part.inStage.Name)
		terms = append(terms, inTable+" = "+inStage)
		if part.exact != "" {
			terms = append(terms, fmt.Sprintf(part.exact, inTable)+" = "+fmt.Sprintf(part.exact, inStage))
		}
	}
	return strings.Join(terms, " AND ")
}

func (s stage) each(template string, columns []string) string { return s.db.each(template, columns) }

// each fills a template with each of some names, and puts commas between them.
func (s *System) each(template string, columns []string) string {
	items := make([]string, len(columns))
	for i, name := range columns {
		items[i] = fmt.Sprintf(template, s.quote(name))
	}
	return strings.Join(items, ", ")
}
