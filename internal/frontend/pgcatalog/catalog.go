// Package pgcatalog shows a session's databases, catalogs and folders as the schemas of one PostgreSQL database, and
// answers the queries by which clients browse those. Package pgwire imports it.
//
// Such a query is planned and run like any other. pg_class and its kin are the views of views.sql, over a few tables
// that tables.go makes when a query names them. Functions such as format_type are the macros of macros.go.
// This file lists and describes the user's tables, and names.go finds the one that a name stands for.
package pgcatalog

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// The schemas that there always are. public has the client's own views.
const systemSchema, informationSchema, publicSchema = "pg_catalog", "information_schema", "public"

// A Folder is a schema, whose tables are the files and the folders in it.
type Folder struct{ Name, URL string }

// A Catalog is shared by all connections.
type Catalog struct {
	sources []*source

	mu sync.Mutex
	// oids numbers schemas and tables as they are first seen, for as long as the server runs.
	oids map[[2]string]int64
}

// A source is a database, a catalog or a folder. Its tables are in the schema of its name, or in one such as
// shop.sales.
type source struct {
	name string
	// One of these is set.
	catalog format.Catalog
	folder  string

	listed, described cached[[]relation]
}

// A relation is a table or a view.
type relation struct {
	schema, name string
	// url is set for files.
	url string
	// mayHaveKey is set for a table of a database.
	mayHaveKey bool

	// These are known once it is described. key has positions from 0.
	columns table.Schema
	key     []int
	err     error
}

// New returns the catalog of some databases and catalogs, and of some folders. Each must have a name of its own.
func New(catalogs []format.Catalog, folders []Folder) (*Catalog, error) {
	c := &Catalog{oids: map[[2]string]int64{}}
	taken := []string{systemSchema, informationSchema, publicSchema}
	for _, catalog := range catalogs {
		c.sources = append(c.sources, &source{name: catalog.Name(), catalog: catalog})
		taken = append(taken, catalog.Name())
	}
	for _, f := range folders {
		if f.Name == "" || strings.Contains(f.Name, ".") || table.Match(f.Name, taken) != nil {
			const text = "the folder %s cannot be the schema %q, since that is taken, empty or has a dot; give NAME=%[1]s"
			return nil, fmt.Errorf(text, f.URL, f.Name)
		}
		c.sources = append(c.sources, &source{name: f.Name, folder: f.URL})
		taken = append(taken, f.Name)
	}
	return c, nil
}

// oid returns that of a table, or of a schema if the name is empty. The next number is that of the table's key.
func (c *Catalog) oid(schema, name string) int64 {
	const systemOID, firstUserOID = 11, 16384 // as in PostgreSQL
	key := [2]string{schema, name}
	if key == [2]string{systemSchema} {
		return systemOID
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.oids[key] == 0 {
		c.oids[key] = firstUserOID + 2*int64(len(c.oids))
	}
	return c.oids[key]
}

// A cached is a value that is kept for a while, since a client sends many queries to draw one tree of tables.
type cached[T any] struct {
	once sync.Once
	// turn is a lock for which a caller can stop waiting.
	turn    chan struct{}
	value   T
	expires time.Time
}

// get loads the value unless it is fresh. One that is slow to load is kept for longer.
func (c *cached[T]) get(ctx context.Context, wantsNew bool, load func() (T, error)) (value T, err error) {
	const shortest, timesTheLoad = 2 * time.Second, 10
	c.once.Do(func() { c.turn = make(chan struct{}, 1) })
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	start := time.Now()
	if !wantsNew && start.Before(c.expires) {
		return c.value, nil
	}
	value, err = load()
	if err == nil {
		c.value, c.expires = value, time.Now().Add(max(shortest, timesTheLoad*time.Since(start)))
	}
	return value, err
}

func (s *source) list(ctx context.Context, job *step.Job, wantsNew bool) ([]relation, error) {
	return s.listed.get(ctx, wantsNew, func() ([]relation, error) {
		if s.catalog == nil {
			return s.listFolder(ctx, job)
		}
		return s.listCatalog(ctx, job)
	})
}

func (s *source) listCatalog(ctx context.Context, job *step.Job) (relations []relation, _ error) {
	lister, lists := s.catalog.(format.Lister)
	if !lists {
		return nil, nil
	}
	_, isDatabase := s.catalog.(format.Querier)
	names, err := lister.ListTables(ctx, job)
	for _, name := range names {
		schema, own := cutLast(s.name + "." + name)
		relations = append(relations, relation{schema: schema, name: own, mayHaveKey: isDatabase})
	}
	return relations, err
}

// cutLast cuts a name at its last dot. Without one, the schema is empty.
func cutLast(name string) (schema, own string) {
	dot := strings.LastIndexByte(name, '.')
	return name[:max(dot, 0)], name[dot+1:]
}

// listFolder names a file without its endings, unless another table would then have the same name.
func (s *source) listFolder(ctx context.Context, job *step.Job) (relations []relation, _ error) {
	store, err := storage.For(s.folder, job.Stores)
	if err != nil {
		return nil, err
	}
	folder, err := storage.LocateFolder(ctx, store, s.folder)
	if err != nil {
		return nil, err
	}
	entries, err := store.Entries(ctx, folder, "", false)
	uses := map[string]int{}
	for _, entry := range entries {
		within := strings.TrimPrefix(entry.URL, folder.URL)
		name, isFolder := strings.CutSuffix(within, "/")
		_, noFormat := format.ConnectorFor(name)
		if storage.Skipped(within, "") || !isFolder && noFormat != nil {
			continue
		}
		if !isFolder {
			name = withoutEndings(name)
		}
		uses[name]++
		relations = append(relations, relation{schema: s.name, name: name, url: entry.URL})
	}
	for i, r := range relations {
		if uses[r.name] > 1 {
			relations[i].name = strings.TrimSuffix(strings.TrimPrefix(r.url, folder.URL), "/")
		}
	}
	return relations, err
}

// withoutEndings drops those of a file's format and compression, such as .csv.gz.
func withoutEndings(name string) string {
	rest := strings.TrimSuffix(name, path.Ext(name))
	if strings.EqualFold(path.Ext(name), format.Ending(name)) {
		return rest
	}
	return strings.TrimSuffix(rest, path.Ext(rest))
}

// describe opens every table. One that cannot be opened has an err, and no columns.
func (s *source) describe(ctx context.Context, job *step.Job, wantsNew bool) ([]relation, error) {
	const atOnce = 4 // each may read a sample of its files
	return s.described.get(ctx, wantsNew, func() ([]relation, error) {
		listed, err := s.list(ctx, job, false)
		if err != nil {
			return nil, err
		}
		apart := job.Apart()
		defer apart.Close()
		relations := slices.Clone(listed)
		var group errgroup.Group
		group.SetLimit(atOnce)
		for i := range relations {
			group.Go(func() error {
				relations[i].err = s.open(ctx, apart, &relations[i])
				return ctx.Err()
			})
		}
		return relations, group.Wait()
	})
}

func (s *source) open(ctx context.Context, job *step.Job, r *relation) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = step.NewPanicError(value) // one file must not end the server
		}
	}()
	location, err := s.locate(ctx, job, r)
	if err != nil {
		return err
	}
	op, err := location.ReadOp(codec.Of[table.Record]())
	if err != nil {
		return err
	}
	opener, hasColumns := op.(format.TableSource)
	if !hasColumns {
		return nil
	}
	t, err := opener.Open(ctx, job, nil)
	if err != nil {
		return err
	}
	r.columns = t.Schema()
	if keyed, isKeyed := t.(format.Keyed); isKeyed {
		r.key, err = keyed.PrimaryKey(ctx, job)
	}
	return err
}

func (s *source) locate(ctx context.Context, job *step.Job, r *relation) (format.Location, error) {
	if s.catalog != nil {
		return s.catalog.Table(strings.TrimPrefix(r.schema+"."+r.name, s.name+".")), ctx.Err()
	}
	connector, err := format.ConnectorOfFiles(ctx, job, r.url, nil)
	if err != nil {
		return nil, err
	}
	return connector.Locate(r.url, nil)
}
