package format

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/dalang/dalang/internal/system/storage"
)

// StateFiles keeps the state files of a job in a folder of any store, which holds nothing else. A Ledger has one for as
// long as it lives, and its zero value is ready. A commit calls Store, moves the position, and then calls Tidy.
//
// It lists the folder when it takes up a position, and from then on knows what it has put there. So a batch of a
// follower costs no listing. Each call is given the folder anew, as storage.LocateFolder returns it, since the
// credentials that reach it may have been renewed.
type StateFiles struct {
	// The folder had the stored names when the job was at this position, and has got those that Store has added.
	folder   string
	position []byte
	stored   map[string]bool
}

// Store copies the files that an advance adds. It may be called again for the same advance.
func (s *StateFiles) Store(ctx context.Context, folder storage.File, advance *Advance) error {
	store, err := storage.Holding(folder)
	if err != nil {
		return err
	}
	// The listing comes before the commit, so it cannot have the files of a job that starts after that.
	if s.stored == nil || s.folder != folder.URL || !bytes.Equal(s.position, advance.From) {
		entries, err := store.Entries(ctx, folder, "", false)
		// Some stores allow no listing. What an earlier run has left then stays.
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		s.folder, s.position, s.stored = folder.URL, advance.From, map[string]bool{}
		for _, f := range entries {
			s.stored[strings.TrimPrefix(f.URL, folder.URL)] = true
		}
	}
	for _, f := range advance.Added {
		if s.stored[f.Name] {
			continue
		}
		if err := upload(ctx, store, f.Path, fileIn(folder, f.Name)); err != nil {
			return fmt.Errorf("the state of job %s cannot be stored: %w", advance.Job, err)
		}
		s.stored[f.Name] = true
	}
	return nil
}

// Put stores one more file, after Store. It is named as a state file is, and stays while an advance keeps it.
func (s *StateFiles) Put(ctx context.Context, folder storage.File, name string, content []byte) error {
	store, err := storage.Holding(folder)
	if err != nil || s.stored[name] {
		return err
	}
	err = store.Publish(ctx, fileIn(folder, name), content, false)
	if err == nil {
		s.stored[name] = true
	}
	return err
}

// Tidy removes what an advance outdates, once that is known to be committed. A file that cannot be removed does no
// harm, and is tried again after the next commit.
func (s *StateFiles) Tidy(ctx context.Context, folder storage.File, advance *Advance) {
	store, err := storage.Holding(folder)
	if err != nil || s.folder != folder.URL {
		return
	}
	s.position = advance.To
	var outdated []string
	for name := range s.stored {
		if advance.Outdates(name) {
			outdated = append(outdated, name)
		}
	}
	isGone, _ := storage.Map(ctx, outdated, func(ctx context.Context, name string) (bool, error) {
		err := store.Remove(ctx, fileIn(folder, name))
		return err == nil || errors.Is(err, fs.ErrNotExist), nil
	})
	for i := range isGone {
		if isGone[i] {
			delete(s.stored, outdated[i])
		}
	}
	if advance.To == nil && !folder.Remote() {
		_ = os.Remove(folder.URL) // if it is empty
	}
}

// CopyStateFile writes the content of one. The error for one that is missing wraps fs.ErrNotExist.
func CopyStateFile(ctx context.Context, folder storage.File, name string, to io.Writer) error {
	store, err := storage.Holding(folder)
	if err != nil {
		return err
	}
	entries, err := store.Entries(ctx, folder, name, false)
	if err != nil {
		return err
	}
	// A name comes before the longer ones that start with it.
	if len(entries) == 0 || entries[0].URL != folder.URL+name {
		const text = "the job's position needs the state file %s: %w; if the target was rolled back or the file " +
			"removed, reset the job"
		return fmt.Errorf(text, storage.Redact(folder.URL+name), fs.ErrNotExist)
	}
	return CopyFile(ctx, entries[0], to)
}

// CopyFile writes the content of one whose size is known.
func CopyFile(ctx context.Context, f storage.File, to io.Writer) error {
	return WithFile(ctx, f, func(r storage.Reader) error {
		_, err := io.Copy(to, r)
		return err
	}, storage.Span{End: f.Size})
}

func fileIn(folder storage.File, name string) storage.File {
	return storage.File{URL: folder.URL + name, Access: folder.Access}
}

// upload leaves nothing in the store if it fails.
func upload(ctx context.Context, store storage.Store, path string, to storage.File) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	w, err := store.Create(ctx, to)
	if err != nil {
		return err
	}
	if _, err := io.Copy(w, from); err != nil {
		abandon()
		_ = w.Close()
		return err
	}
	return w.Close()
}
