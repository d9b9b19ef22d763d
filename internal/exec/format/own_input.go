package format

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A job that overwrites its own input would undo whatever others do there after it has listed the files.
// So it remembers each listing, and before it commits makes again those that may lead into its target.

// A listed input is what a URL named when the job was planned, or the job that filled one of its caches.
type listed struct {
	url, credentials string
	// folder is the one that was searched. It is empty if the URL named one file.
	folder string
	stamps map[string]stamp
}

// A stamp tells apart the contents that a file has had.
type stamp struct {
	size, modified int64
	version        string
}

// findInput is storage.Find for what a job reads. readsOnce tells the files that another attempt could not read again.
func findInput(
	ctx context.Context, job *step.Job, url string, readsOnce func(storage.File) bool,
) (storage.Listing, error) {
	if news := newsAt(ctx, url); news != nil {
		listing := news.all
		listing.Files = slices.Clone(news.files)
		return storage.Unpacked(ctx, job.Stores, listing, url)
	}
	listing, err := storage.Find(ctx, job.Stores, url)
	if err != nil {
		return listing, err
	}
	if slices.ContainsFunc(listing.Files, readsOnce) {
		if job.Looks {
			return listing, fmt.Errorf("%s is a pipe, which a look would use up; cache its rows, and look at those", url)
		}
		if err := job.MakeIrrevocable(); err != nil {
			return listing, err
		}
	}
	input := &listed{url, job.Stores.Credentials, listing.Base, stampsOf(listing.Files)}
	job.NoteInputs(input)
	return listing, nil
}

// checkOwnInput fails if an input of the job has gained, changed or lost a file within a target since it was listed.
// The target is given by its canonical name.
func checkOwnInput(ctx context.Context, job *step.Job, target string) error {
	for _, note := range job.Inputs() {
		if input, ofFiles := note.(*listed); ofFiles {
			if err := input.checkUnchanged(ctx, job.Stores, target); err != nil {
				return err
			}
		}
	}
	return nil
}

// isOwnInput reports whether the job has listed a file or, if that does not exist, a folder in which it would lie.
func isOwnInput(job *step.Job, file string, exists bool) bool {
	for _, note := range job.Inputs() {
		input, ofFiles := note.(*listed)
		if !ofFiles {
			continue
		}
		if _, read := input.stamps[file]; read || !exists && input.overlaps(file) {
			return true
		}
	}
	return false
}

func (l *listed) checkUnchanged(ctx context.Context, stores storage.Settings, target string) error {
	before := stampsWithin(target, l.stamps)
	overlaps := len(before) > 0 || l.overlaps(target)
	// On a disk, a link in any folder may lead to the target.
	mayLink := l.folder != "" && !storage.IsRemote(l.url) && !storage.IsRemote(target)
	if !overlaps && !mayLink {
		return nil
	}
	listing, err := storage.Find(ctx, stores.WithCredentials(l.credentials), l.url)
	if err != nil && overlaps && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	now := stampsWithin(target, stampsOf(listing.Files))

	const text = "another writer has %s %s since this job read its input, which overwriting would undo; " +
		"run the job again, without any cache of that input"
	for name, current := range now {
		if old, existed := before[name]; !existed || old != current {
			return fmt.Errorf(text, "added or changed", name)
		}
	}
	for name := range before {
		if _, exists := now[name]; !exists {
			return fmt.Errorf(text, "deleted", name)
		}
	}
	return nil
}

// overlaps reports whether the folder that was searched holds the target, or lies within it.
func (l *listed) overlaps(target string) bool {
	if l.folder == "" {
		return false
	}
	folder := strings.TrimSuffix(l.folder, "/")
	if !storage.IsRemote(l.url) {
		folder = realPath(folder)
	}
	return isWithin(target, folder) || isWithin(folder, target)
}

func isWithin(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

func stampsWithin(target string, stamps map[string]stamp) map[string]stamp {
	within := map[string]stamp{}
	for name, s := range stamps {
		if isWithin(name, target) {
			within[name] = s
		}
	}
	return within
}

// stampsOf returns those of some files, by their canonical names. Links are resolved now, as they may break.
func stampsOf(files []storage.File) map[string]stamp {
	stamps := make(map[string]stamp, len(files))
	realFolders := map[string]string{}
	for _, f := range files {
		name := f.URL
		if !f.Remote() {
			name = realFile(f.URL, realFolders)
		}
		stamps[name] = stamp{f.Size, f.Modified.UnixNano(), f.Version}
	}
	return stamps
}

// realFile is realPath for one of many files. It resolves each of their folders only once.
func realFile(path string, realFolders map[string]string) string {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return realPath(path)
	}
	folder, base := filepath.Split(path)
	if _, known := realFolders[folder]; !known {
		realFolders[folder] = realPath(folder)
	}
	return filepath.Join(realFolders[folder], base)
}

// realPath returns an absolute local path as a staging spells it.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
