package format

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// Neither its name nor its time tells that a file is new, since one may arrive late with any. So a place has every
// file that has been read and is still there (seen_files.go), and each look compares a listing with those.
//
// A file that is missing is remembered for a while, or all would be read again after a folder was away for a moment.
// Other content under its name is then a new file.

const (
	rememberGone = 7 * 24 * time.Hour
	// quietTime must pass since a file on a disk was last written, where the system does not tell whether it is open.
	quietTime = 2 * time.Second
	// bytesPerRow turns a number of rows into one of files.
	bytesPerRow = 100
)

type folderFeed struct{ url, credentials string }

func (folderFeed) Close() {}

// listOnce returns what a folder has, once for a job, which may have looked for its format already.
// A folder without files is no error.
func listOnce(ctx context.Context, job *step.Job, url string) (storage.Listing, error) {
	const mostLooks = 100
	type key struct{ url, credentials string }
	list := func() (listing storage.Listing, err error) {
		err = storage.ErrChanged
		for looks := 0; looks < mostLooks && errors.Is(err, storage.ErrChanged); looks++ {
			listing, err = storage.FindStored(ctx, job.Stores, url)
		}
		if _, isEmpty := errors.AsType[storage.NoMatch](err); isEmpty {
			return storage.Listing{}, nil
		}
		return listing, err
	}
	once := func(*step.Scope) func() (storage.Listing, error) { return sync.OnceValues(list) }
	return step.ForJob(job, key{url, job.Stores.Credentials}, once)()
}

// A comparison is one look.
type comparison struct {
	listing storage.Listing
	seen    seenFiles
	// hasMoved says that seen is no longer as it was stored.
	hasMoved bool
}

func (f folderFeed) Next(ctx context.Context, job *step.Job, after Place, mostRows int64) (_ News, err error) {
	var c comparison
	c.seen, err = decodeSeen(after.Seen)
	if err != nil {
		return News{}, fmt.Errorf("%w: %w", ErrCannotFollow, err)
	}
	c.listing, err = listOnce(ctx, job.WithCredentials(f.credentials), f.url)
	if err != nil {
		return News{}, err
	}
	unseen, err := c.findUnseen(ctx)
	if err != nil {
		return News{}, err
	}
	taken, waiting, err := takeFinished(ctx, unseen, mostRows)
	if err == nil {
		err = c.note(ctx, taken)
	}
	if err != nil {
		return News{}, err
	}
	news := News{Until: after, IsEmpty: len(taken) == 0, IsUrgent: c.hasMoved, Behind: int64(waiting), Unit: "files"}
	news.Extent = &newFiles{url: f.url, all: c.listing, files: taken}
	if c.hasMoved {
		news.Until.Seen = c.seen.encode()
		news.Until.Mark, err = c.mark()
	}
	return news, err
}

func (c *comparison) pathOf(f storage.File) string {
	if c.listing.Base == "" {
		return path.Base(filepath.ToSlash(f.URL))
	}
	return strings.TrimPrefix(filepath.ToSlash(f.URL), c.listing.Base)
}

func (c *comparison) mark() (json.RawMessage, error) {
	var mark struct {
		Files  int    `json:"files"`
		Newest string `json:"newest,omitempty"`
	}
	var latest int64
	for path, f := range c.seen {
		if f.gone != 0 {
			continue
		}
		mark.Files++
		if mark.Files == 1 || cmp.Or(cmp.Compare(f.modified, latest), cmp.Compare(path, mark.Newest)) > 0 {
			mark.Newest, latest = path, f.modified
		}
	}
	return json.Marshal(mark)
}

// findUnseen returns the files that have not been read, and notes those that have gone. An empty file is passed over,
// since it is a marker or has only just been made.
func (c *comparison) findUnseen(ctx context.Context) (unseen []storage.File, _ error) {
	var doubtful []storage.File
	isListed := make(map[string]bool, len(c.listing.Files))
	for _, f := range c.listing.Files {
		path := c.pathOf(f)
		isListed[path] = true
		old, isSeen := c.seen[path]
		hasOldStamp := old.modified == f.Modified.UnixNano() && (!f.Remote() || old.content == f.Version)
		switch {
		case f.Pipe || !isSeen && f.Size == 0:
		case !isSeen:
			unseen = append(unseen, f)
		case old.size != f.Size || !hasOldStamp || old.gone != 0:
			doubtful = append(doubtful, f)
		}
	}
	areSame, err := storage.Map(ctx, doubtful, c.isAsSeen)
	if err != nil {
		return nil, err
	}
	for i, f := range doubtful {
		old := c.seen[c.pathOf(f)]
		switch {
		case areSame[i]:
			old.modified, old.gone = f.Modified.UnixNano(), 0
			c.seen[c.pathOf(f)], c.hasMoved = old, true
		case old.gone == 0:
			const text = "%w: %s has changed since it was read. Put it back as it was, or remove it, " +
				"or reset the job. Under another name it is read as a new file"
			return nil, fmt.Errorf(text, ErrCannotFollow, storage.Redact(f.URL))
		case f.Size > 0:
			unseen = append(unseen, f)
		}
	}
	unseen, err = c.withoutMoved(ctx, unseen, isListed)
	if err != nil {
		return nil, err
	}
	if err := c.refuseRewrite(unseen, isListed); err != nil {
		return nil, err
	}
	c.noteGone(isListed)
	return unseen, nil
}

// withoutMoved notes the files that have been read under another path. Such a file has the content of one that is
// missing, and also its time or its last name.
func (c *comparison) withoutMoved(
	ctx context.Context, unseen []storage.File, isListed map[string]bool,
) (others []storage.File, _ error) {
	type likeness struct {
		size, modified int64
		name           string
	}
	missing := map[likeness][]string{}
	for seen, f := range c.seen {
		if len(unseen) > 0 && !isListed[seen] {
			for _, like := range []likeness{{f.size, f.modified, ""}, {f.size, 0, path.Base(seen)}} {
				missing[like] = append(missing[like], seen)
			}
		}
	}
	for _, f := range unseen {
		name, modified := path.Base(c.pathOf(f)), f.Modified.UnixNano()
		candidates := slices.Concat(missing[likeness{f.Size, modified, ""}], missing[likeness{f.Size, 0, name}])
		if len(candidates) == 0 {
			others = append(others, f)
			continue
		}
		content, err := contentOf(ctx, f)
		if err != nil {
			return nil, err
		}
		origin := slices.IndexFunc(candidates, func(seen string) bool { return c.seen[seen].content == content })
		if origin < 0 {
			others = append(others, f)
			continue
		}
		delete(c.seen, candidates[origin])
		c.seen[c.pathOf(f)], c.hasMoved = seenFile{size: f.Size, modified: modified, content: content}, true
	}
	return others, nil
}

// isAsSeen reports whether a file has only been touched, copied or put back.
func (c *comparison) isAsSeen(ctx context.Context, f storage.File) (bool, error) {
	old := c.seen[c.pathOf(f)]
	if old.size != f.Size {
		return false, nil
	}
	content, err := contentOf(ctx, f)
	return content == old.content, err
}

func contentOf(ctx context.Context, f storage.File) (string, error) {
	if f.Remote() {
		return f.Version, nil
	}
	sum := crc32.New(castagnoli)
	err := WithFile(ctx, f, func(r storage.Reader) error {
		_, err := io.CopyBuffer(sum, r, make([]byte, min(f.Size+1, readBufferSize)))
		return err
	})
	return string(sum.Sum(nil)), err
}

// refuseRewrite finds a folder or a partition whose parts dalang or Spark has replaced by some of other names.
func (c *comparison) refuseRewrite(unseen []storage.File, isListed map[string]bool) error {
	gainers := map[string]bool{}
	for _, f := range unseen {
		if folder, name := path.Split(c.pathOf(f)); storage.IsPart(name) {
			gainers[folder] = true
		}
	}
	if len(gainers) == 0 {
		return nil
	}
	hasLost, hasKept := map[string]bool{}, map[string]bool{}
	for seen, f := range c.seen {
		if folder, name := path.Split(seen); gainers[folder] && f.gone == 0 && storage.IsPart(name) {
			hasLost[folder] = hasLost[folder] || !isListed[seen]
			hasKept[folder] = hasKept[folder] || isListed[seen]
		}
	}
	for folder := range gainers {
		if hasLost[folder] && !hasKept[folder] {
			const text = "%w: the parts in %s have been replaced since they were read, so the new ones may repeat " +
				"their rows; reset the job"
			return fmt.Errorf(text, ErrCannotFollow, storage.Redact(c.listing.Base+folder))
		}
	}
	return nil
}

func (c *comparison) noteGone(isListed map[string]bool) {
	now := time.Now()
	for path, f := range c.seen {
		switch {
		case isListed[path]:
		case f.gone == 0:
			f.gone = now.Unix()
			c.seen[path], c.hasMoved = f, true
		case now.Sub(time.Unix(f.gone, 0)) > rememberGone:
			delete(c.seen, path) // which is not worth a commit of its own
		}
	}
}

func (c *comparison) note(ctx context.Context, taken []storage.File) error {
	contents, err := storage.Map(ctx, taken, contentOf)
	for i, f := range taken {
		c.seen[c.pathOf(f)] = seenFile{size: f.Size, modified: f.Modified.UnixNano(), content: contents[i]}
		c.hasMoved = true
	}
	return err
}

// takeFinished returns the oldest files that nobody is writing, in their order, and counts the others of those.
// A run that takes all has no next look, so it waits a moment for those that have only just been written.
func takeFinished(ctx context.Context, files []storage.File, mostRows int64) (_ []storage.File, waiting int, _ error) {
	if mostRows == 0 && slices.ContainsFunc(files, mayBeWritten) {
		select {
		case <-ctx.Done():
			return nil, 0, ctx.Err()
		case <-time.After(quietTime):
		}
		hasChanged := func(f storage.File) bool {
			return errors.Is(CheckUnchanged(ctx, []storage.File{f}), storage.ErrChanged)
		}
		files = slices.DeleteFunc(files, hasChanged)
	}
	byAge := slices.Clone(files)
	slices.SortStableFunc(byAge, func(a, b storage.File) int { return a.Modified.Compare(b.Modified) })
	isTaken := map[string]bool{}
	var bytes int64
	for _, f := range byAge {
		switch {
		case mostRows > 0 && bytes/bytesPerRow >= mostRows:
			waiting++
		case !mayBeWritten(f):
			isTaken[f.URL] = true
			bytes += f.Size
		}
	}
	return slices.DeleteFunc(files, func(f storage.File) bool { return !isTaken[f.URL] }), waiting, nil
}

// mayBeWritten is false for an object in a store, which appears whole.
func mayBeWritten(f storage.File) bool {
	if f.Remote() {
		return false
	}
	if isOpen, isKnown := storage.IsOpenForWriting(f.URL); isKnown {
		return isOpen
	}
	return time.Since(f.Modified).Abs() < quietTime
}
