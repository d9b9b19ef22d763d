package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"sync"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/system/storage"
)

// A reach is the files that some snapshots need. It holds their paths, and no entry of a manifest.
type reach struct {
	ctx    context.Context
	stores storage.Settings
	// mayLack says that a manifest or a list may be gone. Otherwise that is an error, since what it names is not known.
	mayLack bool

	mu    sync.Mutex
	paths map[string]bool
	// seen has the lists and the manifests that are not to be read again.
	seen map[string]bool
}

func newReach(ctx context.Context, stores storage.Settings) *reach {
	return &reach{ctx: ctx, stores: stores, paths: map[string]bool{}, seen: map[string]bool{}}
}

// add takes in those of a table's snapshots whose IDs pass a test.
func (r *reach) add(m *metadata, isWanted func(id int64) bool) error {
	for _, f := range slices.Concat(m.Statistics, m.PartitionStatistics) {
		if isWanted(f.SnapshotID) {
			r.paths[f.File] = true
		}
	}
	var manifests []ice.ManifestFile
	snapshots := those(m.Snapshots, func(s snapshot) bool {
		return isWanted(s.ID) && (s.ManifestList == "" || r.isNew(s.ManifestList))
	})
	_, err := storage.Map(r.ctx, snapshots, func(ctx context.Context, s snapshot) (any, error) {
		listed, err := readList(ctx, r.stores, &s)
		r.mu.Lock()
		defer r.mu.Unlock()
		manifests = append(manifests, those(listed, func(f ice.ManifestFile) bool { return r.isNew(f.FilePath()) })...)
		return nil, r.unlessGone(err)
	})
	if err != nil {
		return err
	}
	_, err = storage.Map(r.ctx, manifests, func(ctx context.Context, f ice.ManifestFile) (any, error) {
		entries, err := readEntries(ctx, r.stores, f)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, e := range entries {
			r.paths[e.DataFile().FilePath()] = true
		}
		return nil, r.unlessGone(err)
	})
	return err
}

// addMetadataFiles takes in the file of a version, and those in its log.
func (r *reach) addMetadataFiles(m *metadata) {
	r.paths[m.file] = true
	for _, earlier := range m.MetadataLog {
		r.paths[earlier.File] = true
	}
}

// isNew takes in a list or a manifest, and reports whether it is still to be read.
func (r *reach) isNew(path string) bool {
	isNew := !r.seen[path]
	r.seen[path], r.paths[path] = true, true
	return isNew
}

func (r *reach) unlessGone(err error) error {
	if r.mayLack && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// byName returns the test for a file that may be one of those. One path has many spellings: another scheme, another
// name of a host, a link, or escapes. So a file counts as needed if just its last name is that of one which is. Writers
// give each file a name of its own, so that keeps next to nothing in vain.
func (r *reach) byName() func(path string) bool {
	names := map[string]bool{}
	for path := range r.paths {
		names[lastName(path)] = true
	}
	return func(path string) bool { return names[lastName(path)] }
}

// lastName is without escapes, however often they were made.
func lastName(file string) string {
	file = path.Base(filepath.ToSlash(file))
	for {
		unescaped, err := url.PathUnescape(file)
		if err != nil || unescaped == file {
			return file
		}
		file = unescaped
	}
}
