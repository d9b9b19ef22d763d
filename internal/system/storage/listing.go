package storage

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/system/plugin"
)

// A Listing is the files that a URL names, judged by their names alone.
type Listing struct {
	// Files are in name order.
	Files []File
	// Base is the folder that was searched, ending in a slash. It is empty if the URL named one file.
	Base string
	// Pattern says that Files are only those in Base that match a pattern.
	Pattern bool
	// AreArchives says that the data is in members of the Files. Only FindStored sets it.
	AreArchives bool
	// Names returns the names of the files and folders directly in a folder, hidden ones too.
	// A folder that is missing, or that the user may not list, has none.
	Names func(ctx context.Context, folder string) ([]string, error)
}

// The folders in which other systems record which of a table's files count. A table that a connector can read is
// described by that connector's manifest.
const (
	hudiLog  = ".hoodie"
	sparkLog = "_spark_metadata"
)

// tableFormats lists the connectors, imported or not, that keep a table in a folder.
func tableFormats() []plugin.Manifest {
	return slices.DeleteFunc(plugin.All(plugin.Connector), func(m plugin.Manifest) bool { return m.Folder == nil })
}

func isDataFolder(name string) bool {
	return slices.ContainsFunc(tableFormats(), func(m plugin.Manifest) bool { return m.Folder.Data == name })
}

// Find lists the files that hold the data at a URL.
//
// Some folders are more than their files: a log says which files count, and the others hold rows that were
// removed or never committed. Find follows the log of a Spark stream, and refuses the table formats.
func Find(ctx context.Context, settings Settings, url string) (Listing, error) {
	listing, err := FindStored(ctx, settings, url)
	if err != nil {
		return Listing{}, err
	}
	return Unpacked(ctx, settings, listing, url)
}

// NamesMany reports whether a URL is that of a folder or a pattern, in which more files may appear. It asks no store,
// so there it takes a name without an ending for a folder's.
func NamesMany(url string) bool {
	if m, _ := plugin.ForScheme(plugin.Store, schemeOf(url)); m.HasQueries {
		return false
	}
	if archives, _, isInArchive := cutArchive(url); isInArchive {
		url = archives
	}
	if local, err := localPath(url); err == nil && !IsRemote(url) {
		if info, err := os.Stat(local); err == nil {
			return info.IsDir()
		}
	}
	return IsFolder(url) || strings.ContainsAny(url, Wildcards) || IsRemote(url) && path.Ext(url) == ""
}

// FindStored is Find, but lists archives and not their members.
func FindStored(ctx context.Context, settings Settings, url string) (Listing, error) {
	store, err := For(url, settings)
	if err != nil {
		return Listing{}, err
	}
	archives, isInArchive, err := findArchives(ctx, store, url)
	if isInArchive {
		return archives, err
	}
	listing, err := store.List(ctx, url)
	if err != nil || listing.Base == "" {
		return listing, err
	}
	logs, err := Map(ctx, listing.possibleRoots(), func(ctx context.Context, root string) (*streamLog, error) {
		return listing.inspectRoot(ctx, store, root)
	})
	if err != nil {
		return Listing{}, err
	}
	logs = slices.DeleteFunc(logs, func(log *streamLog) bool { return log == nil })
	if len(logs) > 0 {
		// A stream writes its files before it logs them, so a listing made after reading the log has them all.
		listing, err = store.List(ctx, url)
		if err != nil {
			return Listing{}, err
		}
	}
	for _, log := range logs {
		listing.Files, err = log.committed(listing)
		if err != nil {
			return Listing{}, err
		}
	}
	for i, f := range listing.Files {
		listing.Files[i].Depth = strings.Count(strings.TrimPrefix(f.slashed(), listing.Base), "/")
	}
	return listing, nil
}

func (f File) slashed() string { return filepath.ToSlash(f.URL) }

// splitFolder cuts a URL before its last name. The parent ends in a slash, and is empty at the top of a store.
func splitFolder(url string) (parent, name string) {
	url = strings.TrimSuffix(url, "/")
	cut := strings.LastIndex(url, "/") + 1
	if strings.HasSuffix(url[:cut], "://") {
		return "", url
	}
	return url[:cut], url[cut:]
}

// possibleRoots lists the folders that could be the root of a table which has one of the files. They are those
// from each file up to the base, and those above it while it could be a partition or a table's data folder.
func (l Listing) possibleRoots() []string {
	roots := map[string]bool{}
	for folder := l.Base; folder != ""; {
		roots[folder] = true
		parent, name := splitFolder(folder)
		if !isPartition(name) && !isDataFolder(name) {
			break
		}
		folder = parent
	}
	for _, f := range l.Files {
		folder, _ := splitFolder(f.slashed())
		for len(folder) > len(l.Base) && !roots[folder] {
			roots[folder] = true
			folder, _ = splitFolder(folder)
		}
	}
	return slices.Sorted(maps.Keys(roots))
}

// inspectRoot refuses the folder of a table format. It returns the log of a stream's folder, and otherwise nil.
func (l Listing) inspectRoot(ctx context.Context, store Store, root string) (*streamLog, error) {
	names, err := l.Names(ctx, root)
	if err != nil {
		return nil, err
	}
	const because = "its files may hold rows that were removed"
	switch {
	case slices.Contains(names, hudiLog) && l.hasDataOf(root, hudiLog):
		return nil, fmt.Errorf("%s is a Hudi table, which dalang cannot read: %s", root, because)
	case slices.Contains(names, sparkLog) && l.hasDataOf(root, sparkLog):
		return readStreamLog(ctx, store, root)
	}
	for _, m := range tableFormats() {
		if !slices.Contains(names, m.Folder.Metadata) || !l.hasDataOf(root, m.Folder.Metadata) {
			continue
		}
		if m.Folder.IsNamedByPath {
			const text = "%s is %s, and %s; read it whole, as %s('%[1]s') does"
			return nil, fmt.Errorf(text, root, m.Folder.Noun, because, m.Name)
		}
		metadata, err := l.Names(ctx, root+m.Folder.Metadata+"/")
		if err != nil {
			return nil, err
		}
		describesTable := func(name string) bool { return strings.HasSuffix(strings.TrimSuffix(name, ".gz"), m.Suffix) }
		if slices.ContainsFunc(metadata, describesTable) {
			const text = "%s holds %s, and %s; read it through its catalog, or by its latest %s file"
			return nil, fmt.Errorf(text, root, m.Folder.Noun, because, m.Suffix)
		}
	}
	return nil, nil
}

// hasDataOf reports whether a table's own files are to be read, which they are not if a pattern picks only its log.
func (l Listing) hasDataOf(root, log string) bool {
	return !l.Pattern || slices.ContainsFunc(l.Files, func(f File) bool {
		below, within := strings.CutPrefix(f.slashed(), root)
		return within && !strings.HasPrefix(below, log+"/")
	})
}
