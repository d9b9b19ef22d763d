package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dalang/dalang/internal/system/plugin"
)

// A Confinement lets a job read the files in some folders, and nothing else. It never changes.
//
// It is checked twice. A name is checked before any store hears of it, so that an error tells nothing of what is
// outside. Each file that passes is marked with its folder, as File.Within, and a local one is later opened through
// that folder. So a link that has been planted in between leads nowhere either.
type Confinement struct {
	// folders end in a slash. The local ones are absolute, and have no links in them.
	folders []string
}

// Confine returns the confinement to some folders, of which the local ones must exist.
func Confine(folders ...string) (*Confinement, error) {
	c := new(Confinement)
	for _, folder := range folders {
		resolved, err := resolveFolder(folder)
		if err != nil {
			return nil, err
		}
		c.folders = append(c.folders, resolved)
	}
	return c, nil
}

func resolveFolder(folder string) (string, error) {
	if _, err := For(folder, DefaultSettings()); err != nil {
		return "", err
	}
	if m, _ := plugin.ForScheme(plugin.Store, schemeOf(folder)); m.HasQueries {
		return "", fmt.Errorf("%s is no folder, and its server could redirect to any other address", Redact(folder))
	}
	if IsRemote(folder) {
		return withSlash(folder), nil
	}
	path, err := absolutePath(folder)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is no folder", folder)
	}
	return withSlash(followLinks(path)), err
}

// With returns a confinement that has one folder more, if that can be one. Of nil it returns nil.
func (c *Confinement) With(folder string) *Confinement {
	if c == nil {
		return nil
	}
	resolved, err := resolveFolder(folder)
	if err != nil {
		return c
	}
	return &Confinement{append(slices.Clip(c.folders), resolved)}
}

// Has reports whether a local path leads into one of the folders.
func (c *Confinement) Has(path string) bool {
	absolute, err := filepath.Abs(path)
	if err == nil {
		_, err = c.folderOf(absolute)
	}
	return err == nil
}

// A Forbidden is what a Confinement has refused. It is an fs.ErrPermission.
type Forbidden string

func (f Forbidden) Error() string { return string(f) }

// Is implements errors.Is.
func (Forbidden) Is(target error) bool { return target == fs.ErrPermission }

const errReadOnly = Forbidden("this query may write no file")

func outside(name string) error {
	return Forbidden(Redact(name) + " is outside the folders that this query may read")
}

func withSlash(folder string) string { return strings.TrimSuffix(filepath.ToSlash(folder), "/") + "/" }

func absolutePath(url string) (string, error) {
	path, err := localPath(url)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// followLinks returns where an absolute path leads, as far as it exists.
func followLinks(path string) string {
	const longestPath = 4096 // as in Linux. It bounds the work below.
	if len(path) > longestPath {
		return ""
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(followLinks(parent), filepath.Base(path))
}

// climbs reports whether a name has a step upwards, in any spelling that a store might undo.
func climbs(name string) bool {
	isSeparator := func(r rune) bool { return r == '/' || r == '\\' }
	unescaped, _ := url.PathUnescape(name)
	return slices.Contains(strings.FieldsFunc(name+"/"+unescaped, isSeparator), "..")
}

// isWithin takes a remote URL, or a path without links. The schemes of one store are all alike.
func isWithin(name, folder string) bool {
	rest := func(url string) string { return url[len(schemePattern.FindString(url)):] }
	isOfStore := IsRemote(name) == IsRemote(folder) && SameKind(name, folder)
	return name != "" && isOfStore && !climbs(name) && strings.HasPrefix(withSlash(rest(name)), rest(folder))
}

// folderOf returns the one that a URL leads into.
func (c *Confinement) folderOf(url string) (string, error) {
	if climbs(url) {
		return "", Forbidden(Redact(url) + ` has "..", which no name in this query may have`)
	}
	name := url
	if !IsRemote(url) {
		path, err := absolutePath(url)
		if err != nil {
			return "", err
		}
		name = followLinks(path)
	}
	for _, folder := range c.folders {
		if isWithin(name, folder) {
			return folder, nil
		}
	}
	return "", outside(url)
}

// openWithin opens a local file that has been marked.
func openWithin(f File) (*os.File, error) {
	resolved := filepath.ToSlash(followLinks(f.URL))
	if !isWithin(resolved, f.Within) {
		return nil, outside(f.URL)
	}
	return os.OpenInRoot(f.Within, strings.TrimPrefix(resolved, f.Within))
}

// A confinedStore embeds no Store, so that a method which that gains must be decided on here.
type confinedStore struct {
	inner Store
	*Confinement
}

func (s confinedStore) List(ctx context.Context, url string) (Listing, error) {
	if _, err := s.folderOf(url); err != nil {
		return Listing{}, err
	}
	listing, err := s.inner.List(ctx, url)
	if err != nil {
		return Listing{}, err
	}
	for i, f := range listing.Files {
		listing.Files[i].Within, err = s.folderOf(f.URL)
		if err != nil {
			return Listing{}, err
		}
	}
	return listing, nil
}

func (s confinedStore) Locate(ctx context.Context, url string) (File, error) {
	folder, err := s.folderOf(url)
	if err != nil {
		return File{}, err
	}
	f, err := s.inner.Locate(ctx, url)
	f.Within = folder
	return f, err
}

// Entries keeps a link that leads outside, since a table's log with a gap could be misread. It cannot be opened.
func (s confinedStore) Entries(ctx context.Context, folder File, prefix string, deep bool) ([]File, error) {
	within, err := s.folderOf(folder.URL)
	if err != nil {
		return nil, err
	}
	entries, err := s.inner.Entries(ctx, folder, prefix, deep)
	for i := range entries {
		entries[i].Within = within
	}
	return entries, err
}

func (s confinedStore) Open(ctx context.Context, f File, expected []Span) (_ Reader, err error) {
	f.Within, err = s.folderOf(f.URL)
	if err != nil {
		return nil, err
	}
	return s.inner.Open(ctx, f, expected)
}

func (confinedStore) Stage(context.Context, Target) (Staging, error)       { return nil, errReadOnly }
func (confinedStore) Create(context.Context, File) (io.WriteCloser, error) { return nil, errReadOnly }
func (confinedStore) Remove(context.Context, File) error                   { return errReadOnly }
func (confinedStore) Publish(context.Context, File, []byte, bool) error    { return errReadOnly }

// checkWay refuses a local path that passes through a link to the outside. It names the link, and nothing behind it.
func (c *Confinement) checkWay(path string) error {
	if c == nil {
		return nil
	}
	_, err := c.folderOf(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for way := path; way != filepath.Dir(way); way = filepath.Dir(way) {
		if _, err := c.folderOf(filepath.Dir(way)); err == nil {
			return outside(way)
		}
	}
	return outside("a match of the pattern")
}

// checkSearch refuses a pattern that would look into a folder outside, even if nothing matches there. Otherwise the
// difference between a match and none would spell out the names behind a link.
func (c *Confinement) checkSearch(base, pattern string) error {
	if c == nil {
		return nil
	}
	_, err := doublestar.Glob(searchedFolder{os.DirFS(base), base, c}, pattern, doublestar.WithFailOnIOErrors())
	return err
}

// A searchedFolder checks the two calls by which a pattern is matched.
type searchedFolder struct {
	fs.FS
	path        string
	confinement *Confinement
}

func (f searchedFolder) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := f.confinement.checkWay(filepath.Join(f.path, name)); err != nil {
		return nil, err
	}
	return fs.ReadDir(f.FS, name)
}

func (f searchedFolder) Stat(name string) (fs.FileInfo, error) {
	if err := f.confinement.checkWay(filepath.Join(f.path, filepath.Dir(name))); err != nil {
		return nil, err
	}
	return fs.Stat(f.FS, name)
}
