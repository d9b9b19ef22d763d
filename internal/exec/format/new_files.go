package format

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// Every reader of files is Followable in the same way: a batch opens it as ever, but its listing has only the new
// files. folder_feed.go finds those.

// A followedFiles is the part of such a reader that is Followable, but for Reading.
type followedFiles struct {
	url, credentials string
	// news is nil if all the files are read.
	news *newFiles
}

// newFiles is the Extent of a folder's news.
type newFiles struct {
	url string
	// all is the listing in which the files were found.
	all   storage.Listing
	files []storage.File
}

// WouldList reports whether the files at a URL, such as a job's own output, would be news of the same source.
func (news News) WouldList(url string) bool {
	files, areFiles := news.Extent.(*newFiles)
	if !areFiles || files.all.Base == "" {
		return false
	}
	canonical := func(url string) string {
		if absolute, err := filepath.Abs(url); err == nil && !storage.IsRemote(url) {
			return filepath.ToSlash(absolute) + "/"
		}
		return strings.TrimSuffix(url, "/") + "/"
	}
	within, isBelow := strings.CutPrefix(canonical(url), canonical(files.all.Base))
	isHidden := strings.Contains("/"+within, "/_") || strings.Contains("/"+within, "/.")
	// Of a pattern, only a folder's wildcard can lead into another folder.
	first := strings.IndexAny(files.url, storage.Wildcards)
	descends := first < 0 || strings.Contains(files.url[first:], "/") || strings.Contains(files.url, "**")
	return isBelow && !isHidden && (descends || within == "")
}

// LeftBehind implements ship.LeftBehind.
func (*newFiles) LeftBehind() {}

// Followed calls a folder by its last name, since another machine may have it elsewhere.
func (f followedFiles) Followed() (name, address string) {
	if !storage.NamesMany(f.url) {
		return "", ""
	}
	url := filepath.ToSlash(f.url)
	folder, pattern := strings.TrimRight(url, "/"), ""
	if first := strings.IndexAny(url, storage.Wildcards); first >= 0 {
		folder, _ = path.Split(url[:first])
		pattern = url[len(folder):]
	}
	return path.Base(folder) + "/" + pattern, f.url + "\x00" + f.credentials
}

func (f followedFiles) OpenFeed(context.Context, *step.Job) (Feed, error) {
	return folderFeed{url: f.url, credentials: f.credentials}, nil
}

// A batchOfFiles is what the context of a connector's Opener has, in a batch.
type batchOfFiles struct {
	followedFiles
	known table.Schema
}

type batchKey struct{}

func (f followedFiles) inBatch(ctx context.Context, known table.Schema) context.Context {
	if f.news == nil {
		return ctx
	}
	return context.WithValue(ctx, batchKey{}, batchOfFiles{f, known})
}

// newsAt returns nil unless a batch is opening a URL.
func newsAt(ctx context.Context, url string) *newFiles {
	if batch, isBatch := ctx.Value(batchKey{}).(batchOfFiles); isBatch && batch.url == url {
		return batch.news
	}
	return nil
}

// KnownColumns returns those that earlier batches of a named job have found in the files that are being opened, but
// for some that the reader adds itself. The table has them all, in types that are at least as wide.
func KnownColumns(ctx context.Context, added ...string) table.Schema {
	batch, _ := ctx.Value(batchKey{}).(batchOfFiles)
	isAdded := func(c table.Column) bool { return slices.Contains(added, c.Name) }
	return slices.DeleteFunc(slices.Clone(batch.known), isAdded)
}

// ReadFiles is ReadTable for a connector that lists its files with ListTable.
func ReadFiles(url string, t codec.Type, open Opener) (plan.Op, error) {
	return fileSource{followedFiles: followedFiles{url: url}, open: open}, CheckRows(t)
}

// emptyFolder stands for the format of a folder that has no file to show it. A named job finds nothing new there.
var emptyFolder = Connector{
	Locate: func(url string, _ map[string]any) (Location, error) { return emptyAt{url: url}, nil },
}

type emptyAt struct {
	Sealed
	url string
}

func (l emptyAt) ReadOp(t codec.Type) (plan.Op, error) {
	return ReadFiles(l.url, t, func(context.Context, *step.Job, table.Fields) (Table, error) {
		return nil, storage.NoMatch(storage.Redact(l.url))
	})
}

func (l emptyAt) WriteOp(codec.Type, storage.Mode) (plan.Op, error) {
	return nil, fmt.Errorf("%s has no file that shows a format; name one", storage.Redact(l.url))
}

type fileSource struct {
	followedFiles
	open  Opener
	known table.Schema
}

func (s fileSource) Profile() plan.Profile { return tableSource{url: s.url}.Profile() }

func (s fileSource) Open(ctx context.Context, job *step.Job, fields table.Fields) (Table, error) {
	if s.news != nil && len(s.news.files) == 0 {
		return nil, fmt.Errorf("%w, so %w", storage.NoMatch(storage.Redact(s.url)), ErrNoColumns)
	}
	return s.open(s.inBatch(ctx, s.known), job.WithCredentials(s.credentials), fields)
}

func (s fileSource) Reading(news News, known table.Schema) plan.Op {
	s.news, s.known = news.Extent.(*newFiles), known
	return s
}

func (r readText) Reading(news News, _ table.Schema) plan.Op {
	r.news = news.Extent.(*newFiles)
	return r
}

func (r readObjects) Reading(news News, _ table.Schema) plan.Op {
	r.news = news.Extent.(*newFiles)
	return r
}
