package iceberg

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/system/storage"
)

// A registry is a catalog that keeps only the name of a table's current metadata file, as all but REST do. A writer
// stores the next file itself, and then has the registry swap the name, if that is still the old one.
type registry interface {
	fmt.Stringer
	// current returns that name, or errNoTable.
	current(ctx context.Context) (string, error)
	// newFolder returns the location of the table, if it is to be created.
	newFolder(ctx context.Context) (string, error)
	// swap creates the table if base is a draft. Its errors are those of a catalog's commit.
	swap(ctx context.Context, base, next *metadata) error
	drop(ctx context.Context) error
	// registrations returns those of all tables.
	registrations(ctx context.Context) ([]registration, error)
}

// A registration is a table's full name and its current metadata file.
type registration struct {
	// name is empty for what is no table of this catalog, but is kept in the same place.
	name, file string
	// isOwn says that it is the table that the registry was connected for.
	isOwn bool
}

// registered is the catalog of a registry.
type registered struct {
	registry
	stores storage.Settings
	// recent has the version that was last read or written, so that a long file is not parsed again.
	recent *atomic.Pointer[metadata]
}

func (r registered) load(ctx context.Context) (*metadata, error) {
	file, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	if m := r.recent.Load(); m != nil && m.file == file {
		return m, nil
	}
	m, err := readMetadata(ctx, r.stores, file)
	if err == nil {
		r.recent.Store(m)
	}
	return m, err
}

// rememberingWith returns the handle with the recent version of another, which outlives it.
func (h handle) rememberingWith(other handle) handle {
	own, isRegistered := h.catalog.(registered)
	if lasting, isSameKind := other.catalog.(registered); isRegistered && isSameKind {
		own.recent = lasting.recent
		h.catalog = own
	}
	return h
}

func (r registered) list(ctx context.Context) (names []string, _ error) {
	tables, err := r.registrations(ctx)
	for _, t := range tables {
		if t.name != "" {
			names = append(names, t.name)
		}
	}
	return names, err
}

func (r registered) draft(ctx context.Context, schema *ice.Schema, spec ice.PartitionSpec) (*metadata, error) {
	folder, err := r.newFolder(ctx)
	if err != nil {
		return nil, err
	}
	return newMetadata(folder, schema, spec)
}

func (r registered) commit(ctx context.Context, a *attempt) error {
	base := a.base
	text, err := base.after(a.update)
	if err != nil {
		return err
	}
	version, err := strconv.Atoi(strings.Split(path.Base(base.file), "-")[0])
	if err != nil {
		version = -1
	}
	file := fmt.Sprintf("%s%05d-%s.metadata.json", base.folder("metadata"), version+1, markedUUID(r, base))
	next, err := parseMetadata(text, file)
	if err != nil {
		return err
	}
	// Even after an error the registry may name the file, so only the caller can tell whether to remove it.
	a.written = append(a.written, file)
	if err := writeFile(ctx, r.stores, file, text); err != nil {
		return err
	}
	if err := r.swap(ctx, base, next); err != nil {
		return err
	}
	r.recent.Store(next)
	r.removeDropped(ctx, base)
	return nil
}

// removeDropped removes the metadata files that a commit has taken out of the log, if the table asks for that.
func (r registered) removeDropped(ctx context.Context, base *metadata) {
	isAsked := strings.EqualFold(base.Properties["write.metadata.delete-after-commit.enabled"], "true")
	if !isAsked || !base.mayRemoveFiles() {
		return
	}
	dropped, _ := base.nextLog()
	for _, f := range dropped {
		if base.owns(f.File) {
			_ = removeFiles(ctx, r.stores, f.File) // or else it is an orphan
		}
	}
}

// folderIn returns the URL of a folder at some depth in a warehouse.
func folderIn(warehouse string, names ...string) (string, error) {
	if warehouse == "" {
		return "", errors.New("a new table needs the catalog's warehouse, the folder to make it in")
	}
	folder := warehouse
	if !storage.IsRemote(folder) {
		absolute, err := filepath.Abs(plain(folder))
		if err != nil {
			return "", err
		}
		folder = "file://" + filepath.ToSlash(absolute)
	}
	folder = strings.TrimSuffix(folder, "/")
	for _, name := range names {
		folder += "/" + url.PathEscape(name)
	}
	return folder, nil
}
