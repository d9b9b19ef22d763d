package delta

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

const logFolder = "_delta_log/"

// A folder is where a table is, or will be. Its URL ends in a slash.
type folder struct {
	storage.File
	store    storage.Store
	settings storage.Settings
}

func (l location) locate(ctx context.Context, job *step.Job) (folder, error) {
	return l.locateWith(ctx, job.Stores)
}

func (l location) locateWith(ctx context.Context, settings storage.Settings) (f folder, err error) {
	f.settings = settings.WithCredentials(l.credentials)
	f.store, err = storage.For(l.url, f.settings)
	if err != nil {
		return f, err
	}
	f.File, err = storage.LocateFolder(ctx, f.store, l.url)
	if root, namesLog := strings.CutSuffix(f.URL, "/"+logFolder); namesLog {
		f.URL = root + "/"
	}
	return f, err
}

// child takes a path without escapes.
func (f folder) child(path string) storage.File {
	return storage.File{URL: f.URL + path, Access: f.Access, Within: f.Within}
}

// identity is equal for the spellings of one folder.
func (f folder) identity() string {
	if _, address, isRemote := strings.Cut(f.URL, "://"); isRemote {
		return address
	}
	if real, err := filepath.EvalSymlinks(f.URL); err == nil {
		return real
	}
	return filepath.Clean(f.URL)
}

var absolutePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*:)?(//[^/]*)?/`)

// resolve returns the file at a path of the log. That is a URI, and is absolute if the file is another table's.
func (f folder) resolve(ctx context.Context, uri string) (storage.File, error) {
	path := unescape(uri)
	if !strings.HasPrefix(uri, "/") && !strings.Contains(uri, ":/") {
		return f.child(path), nil
	}
	start := absolutePattern.FindStringSubmatch(uri)
	switch {
	case start == nil:
		return f.child(path), nil
	case start[1] == "":
		path = absolutePattern.FindString(f.URL) + path[len(start[0]):]
	case strings.EqualFold(start[1], "file:"):
		path = "/" + path[len(start[0]):]
	}
	// Whoever can write a table in a store must not have its readers open their own disks, or other services.
	if !storage.SameKind(path, f.URL) || storage.IsRemote(path) != f.Remote() {
		return storage.File{}, fmt.Errorf("its log names %s, which is in another kind of store", storage.Redact(path))
	}
	if server := serverOf(path); server != "" && server != serverOf(f.URL) {
		const text = "its log names %s, which is on a server that the table's URL does not name"
		return storage.File{}, fmt.Errorf(text, storage.Redact(path))
	}
	return f.store.Locate(ctx, path)
}

// serverOf returns the host to which a URL would have credentials sent. It is empty if the user's settings choose that.
func serverOf(address string) string {
	if !storage.IsRemote(address) {
		return ""
	}
	scheme, rest, _ := strings.Cut(strings.ToLower(address), "://")
	authority, _, _ := strings.Cut(rest, "/")
	switch scheme {
	case "s3", "s3a", "gs":
		return ""
	case "azblob", "abfs", "abfss", "wasb", "wasbs":
		_, host, _ := strings.Cut(authority, "@")
		return strings.Replace(host, ".dfs.", ".blob.", 1)
	}
	return authority
}

// within returns the path in the table's folder that a URI of the log names, or nothing if that seems to be elsewhere.
func (f folder) within(uri string) string {
	start := absolutePattern.FindStringSubmatch(uri)
	if start == nil {
		return path.Clean(unescape(uri))
	}
	own := absolutePattern.FindStringSubmatch(f.URL)
	if own == nil || strings.Trim(start[2], "/") != "" && start[2] != own[2] {
		return ""
	}
	rest, isWithin := strings.CutPrefix(unescape(uri[len(start[0]):]), f.URL[len(own[0]):])
	if !isWithin {
		return ""
	}
	return path.Clean(rest)
}

func escape(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// unescape leaves a path with a bare percent sign as it is, since its writer has escaped nothing.
func unescape(uri string) string {
	if path, err := url.PathUnescape(uri); err == nil {
		return path
	}
	return uri
}
