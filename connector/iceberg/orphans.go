package iceberg

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
)

// removeOrphans lists the files before it reads the metadata, so a file that is committed in between is seen as needed.
func (m maintenance) removeOrphans() (done format.Upkeep, _ error) {
	stores := withVended(m.handle.own, m.base.vended)
	var listed []storage.File
	for _, folder := range m.base.ownFolders() {
		files, err := filesIn(m.ctx, stores, folder)
		if err != nil {
			return done, err
		}
		listed = append(listed, files...)
	}
	now, err := m.handle.load(m.ctx)
	if err != nil {
		return done, err
	}
	needed := newReach(m.ctx, stores)
	if err := needed.add(now, anySnapshot); err != nil {
		return done, err
	}
	needed.paths["version-hint.text"] = true
	needed.addMetadataFiles(now)
	orphans := needed.without(those(listed, func(f storage.File) bool {
		return !f.Modified.IsZero() && f.Modified.Before(m.OrphansBefore)
	}))
	if len(orphans) == 0 {
		return done, nil
	}
	if err := needed.addNeighbors(m.handle, now, listed); err != nil {
		return done, err
	}
	orphans = needed.without(orphans)
	for _, f := range orphans {
		done.Removed = append(done.Removed, f.URL)
	}
	if len(orphans) > 0 {
		size := humanize.IBytes(uint64(format.TotalSize(orphans)))
		done.Summary = fmt.Sprintf("%s of %s", counted(len(orphans), "file"), size)
	}
	return done, m.remove(stores, done.Removed)
}

// without returns the files that are not needed.
func (r *reach) without(files []storage.File) []storage.File {
	isNeeded := r.byName()
	return those(files, func(f storage.File) bool {
		// Hadoop keeps the checksum of a local file beside it.
		guarded := strings.TrimSuffix(strings.TrimPrefix(lastName(f.URL), "."), ".crc")
		return !isNeeded(f.URL) && !isNeeded(guarded)
	})
}

func anySnapshot(int64) bool { return true }

// ownFolders returns those in which to look for orphans. The rest of its location may hold other tables, and a folder
// outside that may be shared with some.
func (m *metadata) ownFolders() []string {
	location := strings.TrimSuffix(m.Location, "/") + "/"
	return []string{location + "data/", location + "metadata/"}
}

// remove also takes the folders on a disk that it has emptied.
func (m maintenance) remove(stores storage.Settings, paths []string) error {
	if m.DryRun {
		return nil
	}
	if err := removeFiles(m.ctx, stores, paths...); err != nil {
		return err
	}
	var folders []string
	for _, path := range paths {
		if !storage.IsRemote(path) {
			folders = append(folders, filepath.Dir(plain(path)))
		}
	}
	for _, folder := range slices.Compact(folders) {
		_ = os.Remove(folder) // if it is empty
	}
	return nil
}
