package database

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
)

// DraftPrefix starts the name of a new table until it is whole. 26 letters and digits follow.
const DraftPrefix = "dalang_draft_"

func (db *database) newDraft(beside *Table) *Table {
	return db.tableNamed(Name{Schema: beside.Schema, Name: DraftPrefix + strings.ToLower(rand.Text())})
}

// planTable checks that a new table can be made with the names and the types of the rows.
func (d *delivery) planTable() error {
	name := Name{Name: d.name}
	schema, rest, qualified := strings.Cut(d.name, ".")
	if qualified && (!d.db.OneFile || strings.EqualFold(schema, "main")) {
		name = Name{Schema: schema, Name: rest}
	}
	if d.change.Kind == format.Recreate {
		name = d.table.Name
	}
	if err := d.checkNewName(name.Name); err != nil {
		return err
	}
	for i, position := range d.positions {
		if err := d.checkNewColumn(table.Column{Name: d.names[i], Type: d.given[position].Type}); err != nil {
			return err
		}
	}
	d.table, d.creates = d.db.tableNamed(name), true
	return nil
}

func (l location) checkNewName(name string) error {
	if name == "" || strings.Contains(name, "\x00") || l.db.LongestName > 0 && len(name) > l.db.LongestName {
		return fmt.Errorf("%s would not keep the name %q as it is", l.db.Title, name)
	}
	return nil
}

func (l location) checkNewColumn(c table.Column) error {
	if c.Type.Kind == table.Null {
		return fmt.Errorf("the column %q has only NULLs, which tell no type for it in %v; "+
			"cast it, or in Python give to_table a schema", c.Name, l)
	}
	return l.checkNewName(c.Name)
}

func (d *delivery) create(ctx context.Context, t *Table) (err error) {
	definitions := make([]string, len(d.names))
	for i, name := range d.names {
		given := d.given[d.positions[i]].Type
		declared := d.db.Declare(given)
		if declareKey := d.db.Changes.DeclareKey; declareKey != nil && slices.Contains(d.newKey, name) {
			declared = declareKey(given, len(d.newKey))
		}
		definitions[i] = d.db.quote(name) + " " + declared
	}
	if len(d.newKey) > 0 {
		definitions = append(definitions, "PRIMARY KEY ("+d.db.each("%s", d.newKey)+")")
	} else {
		definitions, err = d.withAddedKey(ctx, definitions)
	}
	if err != nil {
		return err
	}
	statements := []string{fmt.Sprintf("CREATE TABLE %s (%s)", t.Quoted, strings.Join(definitions, ", "))}
	if d.change.Kind == format.Recreate && d.draft == nil {
		statements = slices.Insert(statements, 0, "DROP TABLE "+t.Quoted)
	}
	if err := execAll(ctx, d.conn, statements); err != nil {
		return err
	}
	if err := d.db.Describe(ctx, d.conn, t); err != nil {
		return err
	}
	if t.Unwritable != "" {
		return fmt.Errorf("a new table is %s, so a write could not be all or nothing", t.Unwritable)
	}
	return d.fit(t)
}

func (d *delivery) withAddedKey(ctx context.Context, definitions []string) ([]string, error) {
	if d.db.AddedKey == nil {
		return definitions, nil
	}
	key, err := d.db.AddedKey(ctx, d.conn)
	if key != "" {
		definitions = append(definitions, key)
	}
	return definitions, err
}

// renameDraft puts it in the table's place. One that was there becomes a draft in the same statement, which a later
// run drops should this one be killed.
func (d *delivery) renameDraft(ctx context.Context) error {
	rename := fmt.Sprintf("%s TO %s", d.draft.Quoted, d.table.Quoted)
	if d.change.Kind != format.Recreate {
		return d.conn.Exec(ctx, "RENAME TABLE "+rename)
	}
	d.closeReaders()
	old := d.db.newDraft(d.table)
	err := d.conn.Exec(ctx, fmt.Sprintf("RENAME TABLE %s TO %s, %s", d.table.Quoted, old.Quoted, rename))
	if err == nil {
		_ = d.conn.Exec(ctx, "DROP TABLE "+old.Quoted)
	}
	return err
}

// explain marks the refusals that another writer has caused, and takes the password out.
func (d *delivery) explain(err error) error {
	refusal, isRefusal := errors.AsType[*Refusal](err)
	if isRefusal && refusal.IsTaken && d.mode == storage.Create {
		return fmt.Errorf("%w: %w", d.db.scrub(err), fs.ErrExist)
	}
	if isRefusal && isConflict(refusal) {
		return fmt.Errorf("%w: %w", format.ErrConflict, d.db.scrub(err))
	}
	return d.db.scrub(err)
}

func isConflict(r *Refusal) bool {
	const serializationFailure, deadlock = "40001", "40P01"
	return r.IsTaken || r.Code == serializationFailure || r.Code == deadlock
}
