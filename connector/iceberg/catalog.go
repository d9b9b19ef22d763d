package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A catalog is its view of one table.
type catalog interface {
	// String is the same for all ways to name the table.
	fmt.Stringer
	// load gives errNoTable if there is none.
	load(ctx context.Context) (*metadata, error)
	// current returns the name of the file that load would give, at less cost. It is empty if the catalog tells none.
	current(ctx context.Context) (string, error)
	// draft returns the metadata of a new table, which only a commit creates, unless the catalog knows no drafts.
	// It gives bucket.ErrConflict if the table exists.
	draft(ctx context.Context, schema *ice.Schema, spec ice.PartitionSpec) (*metadata, error)
	// commit gives bucket.ErrConflict if the base is no longer current, and errUnknown if it may have succeeded.
	// After any other error it has not. It adds any file that it writes to those of the attempt.
	commit(ctx context.Context, a *attempt) error
	// drop gives errNoTable if there is none.
	drop(ctx context.Context) error
	// list returns the full names of all the catalog's tables.
	list(ctx context.Context) ([]string, error)
	// sharers returns the current versions of the other tables that have the UUID or the location of this one.
	sharers(ctx context.Context, own *metadata) ([]*metadata, error)
}

var (
	errNoTable = error(noTable{})
	errUnknown = storage.WithOutcome(storage.Unconfirmed, errors.New("it is not known whether the commit was made"))
)

type noTable struct{}

func (noTable) Error() string        { return "the catalog has no such table" }
func (noTable) Is(target error) bool { return target == fs.ErrNotExist }

type identifier struct {
	namespace []string
	name      string
}

func (id identifier) String() string { return strings.Join(id.namespace, ".") + "." + id.name }

// A handle is a table in its catalog.
type handle struct {
	catalog
	// own are the settings of the location, to which each version of the table adds what the catalog has handed out.
	own storage.Settings
}

// reload returns a known version, which may be nil, if that is still the current one.
func (h handle) reload(ctx context.Context, known *metadata) (*metadata, error) {
	if known == nil {
		return h.load(ctx)
	}
	file, err := h.current(ctx)
	if err != nil {
		return nil, err
	}
	if file == known.file {
		return known, nil
	}
	return h.load(ctx)
}

// connect returns the handle of a location that is no file.
func (l location) connect(ctx context.Context, job *step.Job) (h handle, err error) {
	h.own = job.Stores.WithCredentials(l.credentials)
	parts, c := strings.Split(l.name, "."), l.catalog
	if c == nil {
		c, parts = configured(parts[0], h.own), parts[1:]
		if c.properties["uri"] == "" && c.properties["type"] == "" {
			const text = "%q is no metadata file, and the configuration has no dalang.iceberg.%s.uri"
			return h, fmt.Errorf(text, l.name, c.name)
		}
	}
	if len(parts) < 2 || strings.Contains("."+l.name+".", "..") {
		return h, fmt.Errorf("a table is named by its namespace, a dot and its own name, unlike %q", l.name)
	}
	ofCatalog := h.own
	ofCatalog.Confinement = nil // it is the catalog that names the file of metadata
	h.catalog, err = c.connect(ctx, ofCatalog, identifier{parts[:len(parts)-1], parts[len(parts)-1]})
	return h, err
}

func (l location) connectToChange(ctx context.Context, job *step.Job) (handle, error) {
	if err := l.checkChangeable(); err != nil {
		return handle{}, err
	}
	h, err := l.connect(ctx, job)
	if rest, isREST := h.catalog.(*restCatalog); err == nil && isREST {
		err = rest.checkChangeable()
	}
	return h, err
}

// configured returns the catalog that the keys dalang.iceberg.NAME.… describe.
func configured(name string, stores storage.Settings) *Catalog {
	c := &Catalog{name, map[string]string{}}
	for key, value := range stores.Values {
		if property, own := strings.CutPrefix(key, "iceberg."+name+"."); own && value != "" {
			c.properties[property] = value
		}
	}
	return c
}

// The types of catalog. All but Glue's follow from the URI.
const restType, sqlType, glueType, hiveType = "rest", "sql", "glue", "hive"

func (c Catalog) connect(ctx context.Context, stores storage.Settings, id identifier) (_ catalog, err error) {
	scheme, _, _ := strings.Cut(c.properties["uri"], "://")
	ofScheme := map[string]string{"http": restType, "https": restType, "thrift": hiveType}[scheme]
	var r registry
	switch kind := strings.ToLower(cmp.Or(c.properties["type"], ofScheme, sqlType)); kind {
	case restType:
		return connectREST(ctx, stores, c.properties, id)
	case sqlType, "jdbc":
		r, err = connectSQL(c, id)
	case glueType:
		r, err = connectGlue(ctx, stores, c.properties, id)
	case hiveType:
		r, err = connectHive(stores, c.properties, id)
	default:
		err = fmt.Errorf("the type of the catalog is %q, but must be rest, sql, glue or hive", kind)
	}
	return registered{r, stores, new(atomic.Pointer[metadata])}, err
}

// withVended returns settings that reach stores with what a catalog has handed out. The session's own keys win.
func withVended(settings storage.Settings, vended map[string]string) storage.Settings {
	if len(vended) == 0 {
		return settings
	}
	values := storeSettings(vended)
	for key, value := range settings.Values {
		if value != "" {
			values[key] = value
		}
	}
	settings.Values = values
	return settings.Afresh()
}

// storeSettings returns a catalog's properties under the keys that the stores know.
func storeSettings(properties map[string]string) map[string]string {
	values := map[string]string{}
	for key, value := range properties {
		if host, isAzure := strings.CutPrefix(key, "adls.sas-token."); isAzure {
			key = "azure.sas-token." + strings.Split(host, ".")[0]
		} else if key == "client.region" && properties["s3.region"] == "" {
			key = "s3.region"
		} else if key == "gcs.service.host" {
			key = "gcs.endpoint"
		}
		// A catalog must not make us read a file.
		if !strings.HasSuffix(key, ".credentials") {
			values[key] = value
		}
	}
	return values
}
