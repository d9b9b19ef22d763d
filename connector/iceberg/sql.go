package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/io/bucket"
)

// A sqlCatalog is a registry that keeps the name of a table's current metadata file in a row of iceberg_tables.
type sqlCatalog struct {
	db              database.Direct
	name, warehouse string
	id              identifier
	// others has the tables of the same name in the database's other catalogs, once current has missed this one.
	others []namesake
}

type namesake struct{ Catalog, File string }

func connectSQL(c Catalog, id identifier) (*sqlCatalog, error) {
	db, err := database.OpenDirect(c.properties["uri"])
	if err != nil {
		return nil, fmt.Errorf("the URI of the catalog is not http://, https:// or thrift://, so it %w", err)
	}
	name := cmp.Or(c.properties["name"], c.name)
	return &sqlCatalog{db: db, name: name, warehouse: c.properties["warehouse"], id: id}, nil
}

func (c *sqlCatalog) String() string { return fmt.Sprint(c.db.Place(), " ", c.name, " ", c.id) }

func text(value string) string { return sqlgen.Parameter{Value: value, IsText: true}.String() }

func (c *sqlCatalog) namespace() string { return text(strings.Join(c.id.namespace, ".")) }

func (c *sqlCatalog) row() string {
	const condition = "catalog_name = %s AND table_namespace = %s AND table_name = %s"
	return fmt.Sprintf(condition, text(c.name), c.namespace(), text(c.id.name))
}

func (c *sqlCatalog) selectFile(ctx context.Context, conn database.Conn) (string, error) {
	query := "SELECT metadata_location FROM iceberg_tables WHERE " + c.row()
	found, err := database.SelectOne[database.Value[string]](ctx, conn, query)
	return found.V, err
}

func (c *sqlCatalog) current(ctx context.Context) (file string, _ error) {
	c.others = nil
	exists, err := c.db.Has(ctx, false, "iceberg_tables")
	if exists && err == nil {
		err = c.db.With(ctx, false, func(conn database.Conn) (err error) {
			file, err = c.selectFile(ctx, conn)
			if err == nil && file == "" {
				const others = "SELECT catalog_name, coalesce(metadata_location, '') FROM iceberg_tables " +
					"WHERE table_namespace = %s AND table_name = %s AND catalog_name <> %s"
				query := fmt.Sprintf(others, c.namespace(), text(c.id.name), text(c.name))
				c.others, err = database.Select[namesake](ctx, conn, query)
			}
			return err
		})
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the catalog's database: %w", err)
	case c.others != nil:
		const message = "%w; the catalog is named %q here, and the database has this table under the name %q"
		return "", fmt.Errorf(message, errNoTable, c.name, c.others[0].Catalog)
	case err != nil:
		return "", fmt.Errorf("%w; %s", errNoTable, err.Error())
	case file == "":
		return "", errNoTable
	}
	return file, nil
}

func (c *sqlCatalog) newFolder(context.Context) (string, error) {
	folder, err := folderIn(c.warehouse, append(slices.Clip(c.id.namespace), c.id.name)...)
	if err != nil {
		return "", err
	}
	for _, other := range c.others {
		file := plain(other.File)
		inWarehouse := strings.HasPrefix(file, plain(strings.TrimSuffix(c.warehouse, "/"))+"/")
		if inWarehouse || strings.HasPrefix(file, plain(folder)+"/") {
			const message = "the catalog %q of the same database has this table in the same warehouse; " +
				"if that is the one you mean, use its name in place of %q"
			return "", fmt.Errorf(message, other.Catalog, c.name)
		}
	}
	return folder, nil
}

// setUp creates the catalog's own tables in a database that has none.
func (c *sqlCatalog) setUp(ctx context.Context) error {
	const (
		name   = " VARCHAR(255) NOT NULL, "
		tables = "catalog_name" + name + "table_namespace" + name + "table_name" + name +
			"metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), " +
			"PRIMARY KEY (catalog_name, table_namespace, table_name)"
		namespaces = "catalog_name" + name + "namespace" + name + "property_key" + name +
			"property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key)"
	)
	// Most users lack the privilege to create tables, so a catalog in use is left as it is.
	if exists, err := c.db.Has(ctx, true, "iceberg_tables"); exists || err != nil {
		return err
	}
	if err := c.db.Ensure(ctx, "iceberg_namespace_properties", namespaces); err != nil {
		return err
	}
	return c.db.Ensure(ctx, "iceberg_tables", tables)
}

func (c *sqlCatalog) swap(ctx context.Context, base, next *metadata) error {
	if base.isDraft() {
		if err := c.setUp(ctx); err != nil {
			return err
		}
	}
	sent := false
	err := c.db.With(ctx, true, func(conn database.Conn) error {
		if err := c.setFile(ctx, conn, base.file, next.file); err != nil {
			return err
		}
		sent = true
		return conn.Exec(ctx, "COMMIT")
	})
	if err == nil {
		return nil
	}
	now, unknown := c.current(ctx)
	// No server could still be at work on a COMMIT of SQLite's.
	isUnchanged := now == base.file && (unknown == nil || errors.Is(unknown, errNoTable))
	switch {
	case sent && (!c.db.IsEmbedded() || !isUnchanged):
		return fmt.Errorf("%w: the catalog's database: %w", errUnknown, err)
	case base.isDraft() && unknown == nil:
		return bucket.ErrConflict // another writer has created it
	}
	return err
}

// setFile makes the table's file the new one, and leaves the transaction open.
func (c *sqlCatalog) setFile(ctx context.Context, conn database.Conn, old, file string) error {
	const update = "UPDATE iceberg_tables SET metadata_location = %s, previous_metadata_location = %s " +
		"WHERE %s AND metadata_location = %[2]s"
	const insert = "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) " +
		"VALUES (%s, %s, %s, %s)"
	change := fmt.Sprintf(update, text(file), text(old), c.row())
	if old == "" {
		change = fmt.Sprintf(insert, text(c.name), c.namespace(), text(c.id.name), text(file))
	}
	if err := execute(ctx, conn, change); err != nil {
		return err
	}
	if now, err := c.selectFile(ctx, conn); err != nil || now != file {
		return cmp.Or(err, bucket.ErrConflict)
	}
	return nil
}

// execute runs a statement that has parameters, which Exec does not take.
func execute(ctx context.Context, conn database.Conn, statement string) error {
	return conn.Query(ctx, statement, nil, 1, func(any) error { return nil })
}

func (c *sqlCatalog) drop(ctx context.Context) error {
	// A view has a row too.
	tables, err := c.registrations(ctx)
	if err != nil || !slices.ContainsFunc(tables, func(t registration) bool { return t.isOwn }) {
		return cmp.Or(err, errNoTable)
	}
	return c.db.With(ctx, true, func(conn database.Conn) error {
		if err := execute(ctx, conn, "DELETE FROM iceberg_tables WHERE "+c.row()); err != nil {
			return err
		}
		return conn.Exec(ctx, "COMMIT")
	})
}

// registrations also has the files of the database's other catalogs.
func (c *sqlCatalog) registrations(ctx context.Context) (all []registration, _ error) {
	exists, err := c.db.Has(ctx, false, "iceberg_tables")
	if !exists && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return nil, nil
	}
	type row struct{ Catalog, Namespace, Name, File string }
	var rows []row
	const query = "SELECT CASE WHEN catalog_name = %s THEN 'own' ELSE 'other' END, table_namespace, table_name, " +
		"coalesce(metadata_location, '') FROM iceberg_tables"
	// Only a catalog that can hold views has the column that tells them apart.
	for _, filter := range []string{" WHERE coalesce(iceberg_type, 'TABLE') = 'TABLE'", ""} {
		err = c.db.With(ctx, false, func(conn database.Conn) (err error) {
			rows, err = database.Select[row](ctx, conn, fmt.Sprintf(query, text(c.name))+filter)
			return err
		})
		if err == nil {
			break
		}
	}
	for _, r := range rows {
		t := registration{file: r.File}
		if r.Catalog == "own" {
			t.name = r.Namespace + "." + r.Name
			t.isOwn = t.name == c.id.String()
		}
		all = append(all, t)
	}
	return all, err
}
