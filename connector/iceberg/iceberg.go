// Package iceberg reads, changes and maintains Apache Iceberg tables, through a REST, SQL, Glue or Hive catalog.
// It also reads one from its metadata file. Import the package in store/ that holds their files too.
//
// Importing it also lets a query call iceberg('name', option => value), and name
// the tables of the catalogs that dalang.iceberg.NAME.uri configures as NAME.namespace.table.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

// A Catalog says where tables are found. It holds no connection.
type Catalog struct {
	name       string
	properties map[string]string
}

// Format prints its name alone, since the rest may hold secrets.
func (c Catalog) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "Iceberg catalog %q", c.name) }

// REST returns the catalog at an http:// or https:// URI, such as Polaris, Unity or S3 Tables.
func REST(uri string, options ...CatalogOption) Catalog { return newCatalog("", uri, options) }

// SQL returns a catalog in a database, as Spark's JDBC catalog and pyiceberg's SQL catalog keep one. name is what they
// call it. url starts with postgres://, mysql:// or sqlite:, and the program imports that package of platform/.
func SQL(name, url string, options ...CatalogOption) Catalog { return newCatalog(name, url, options) }

// Glue returns the catalog of AWS Glue. The program imports store/s3, whose credentials and region it takes.
func Glue(options ...CatalogOption) Catalog {
	return Catalog{properties: format.Apply(properties{"type": glueType}, options)}
}

// Hive returns the catalog of a Hive metastore, at a URI such as thrift://host:9083, or several with commas between.
func Hive(uri string, options ...CatalogOption) Catalog { return newCatalog("", uri, options) }

func newCatalog(name, uri string, options []CatalogOption) Catalog {
	return Catalog{name, format.Apply(properties{"uri": uri}, options)}
}

// A CatalogOption says how a catalog is reached.
type CatalogOption func(*properties)

type properties map[string]string

// Property sets one by the name that Iceberg's own libraries give it, such as
// "token", "credential", "scope" or "header.X-Team".
func Property(name, value string) CatalogOption {
	return func(p *properties) { (*p)[name] = value }
}

// Warehouse is the one to ask a REST catalog for, or the folder in which any other makes new tables.
func Warehouse(name string) CatalogOption { return Property("warehouse", name) }

// Table is one of a catalog, named like "namespace.table". It holds structs or Records.
//
// A job reads only the columns that it uses, and only the manifests, files and row groups that its conditions leave.
// A write is one commit. Append and Overwrite keep the table's columns and partitioning, and create it if it is
// missing.
func Table(catalog Catalog, name string, options ...Option) format.Location {
	return format.Apply(location{catalog: &catalog, name: name}, options)
}

// Metadata is the table as the file at a URL, which ends in .metadata.json, describes it. It can only be read.
func Metadata(url string, options ...Option) format.Source { return named(url, options...) }

// An Option settles how a table is read or created.
type Option func(*location)

// Snapshot reads the one with an ID, under the columns that it had.
func Snapshot(id int64) Option { return func(l *location) { l.snapshot = &id } }

// AsOf reads the snapshot that was current at a time, under the columns that it had.
func AsOf(t time.Time) Option { return func(l *location) { l.asOf = &t } }

// Ref reads a branch or a tag.
func Ref(name string) Option { return func(l *location) { l.ref = name } }

// PartitionBy partitions a new table. Each term is a column, or one of year(column), month(column), day(column),
// hour(column), bucket(N, column) and truncate(N, column). A table that exists must be partitioned so already.
func PartitionBy(terms ...string) Option { return func(l *location) { l.partitionBy = terms } }

// TruncateNanoseconds has timestamps with nanoseconds read as ones of microseconds.
func TruncateNanoseconds() Option { return func(l *location) { l.truncate = true } }

// Credentials names the file of credentials for the store that holds the table's files, in place of the session's.
func Credentials(path string) Option { return func(l *location) { l.credentials = path } }

var optionsByName = format.OptionTable[Option]{
	"snapshot":               format.Takes(Snapshot),
	"as_of":                  format.Takes(AsOf),
	"ref":                    format.Takes(Ref),
	"partition_by":           format.Takes(partitionByList),
	"truncate_nanoseconds":   format.Flag(TruncateNanoseconds),
	format.CredentialsOption: format.Takes(Credentials),
}

// partitionByList takes the terms with commas between them.
func partitionByList(list string) Option { return PartitionBy(termsPattern.FindAllString(list, -1)...) }

type location struct {
	format.Sealed
	// Without a catalog, name is a metadata file's, or starts with that of a configured catalog.
	catalog          *Catalog
	name             string
	snapshot         *int64
	asOf             *time.Time
	ref, credentials string
	partitionBy      []string
	truncate         bool
}

func init() {
	manifest := plugin.Manifest{
		Name:   "iceberg",
		Noun:   "an Iceberg catalog",
		Suffix: ".metadata.json",
		Folder: &plugin.TableFolder{Noun: "an Iceberg table", Metadata: "metadata", Data: "data"},
		CatalogKeys: []string{
			"uri", "type", "name", "warehouse", "prefix", "token", "credential", "scope", "oauth2-server-uri", "header.",
			"rest.sigv4-enabled", "rest.signing-name", "rest.signing-region", "glue.id", "glue.region", "glue.endpoint",
			"ugi",
		},
	}
	format.Register(manifest, optionsByName, named)
}

// named takes the name of a metadata file, or of a table in a configured catalog.
func named(name string, options ...Option) format.Location {
	return format.Apply(location{name: name}, options)
}

func (l location) isFile() bool {
	return l.catalog == nil && (strings.ContainsAny(l.name, `/\`) || strings.Contains(l.name, ".metadata.json"))
}

func (l location) ReadOp(t codec.Type) (plan.Op, error) {
	if table.IntOf(l.snapshot != nil)+table.IntOf(l.asOf != nil)+table.IntOf(l.ref != "") > 1 {
		return nil, errors.New("give only one of a snapshot, a time and a ref")
	}
	op, err := format.ReadTable(l.name, t, l.open)
	return source{op.(format.TableSource), l}, err
}

func (l location) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	s := sink{location: l, change: &change{mustBeNew: mode == storage.Create}}
	if mode == storage.Overwrite {
		s.change.Kind = format.ReplaceAll
	}
	return s, cmp.Or(l.checkChangeable(), format.CheckRows(t))
}

func (l location) checkChangeable() error {
	if l.isFile() {
		return errors.New("an Iceberg table is written through its catalog, not at a URL")
	}
	if l.snapshot != nil || l.asOf != nil || l.ref != "" {
		return errors.New("a snapshot, a time or a ref can only be read; writes go to the branch main")
	}
	return nil
}

// explain names the table in an error, which may be nil.
func (l location) explain(err error) error {
	name := storage.Redact(l.name)
	if err == nil || strings.HasPrefix(err.Error(), name) {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// Drop implements format.Dropper. The table's files stay, unless its catalog owns them.
func (l location) Drop(ctx context.Context, job *step.Job) error {
	h, err := l.connectToChange(ctx, job)
	if err == nil {
		err = h.drop(ctx)
	}
	return l.explain(err)
}

// ListTables implements format.Lister.
func (l location) ListTables(ctx context.Context, job *step.Job) ([]string, error) {
	c, err := configured(l.name, job.Stores).connect(ctx, job.Stores, identifier{})
	if err != nil {
		return nil, l.explain(err)
	}
	names, err := c.list(ctx)
	slices.Sort(names)
	return names, l.explain(err)
}
