package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// localStore is the disk of the process that uses it.
type localStore struct {
	// confinement, if set, keeps a listing from following a link to the outside.
	confinement *Confinement
}

func (s localStore) List(ctx context.Context, url string) (Listing, error) {
	path, err := localPath(url)
	if err != nil {
		return Listing{}, err
	}
	if err := fault("list", path); err != nil {
		return Listing{}, err
	}
	listing := Listing{Names: localNames}
	if isStdin(path) {
		file, err := stdin.list()
		listing.Files = []File{file}
		return listing, err
	}
	matches := []string{path}
	// A name that exists is itself, even if it looks like a pattern.
	if _, err := os.Lstat(path); err != nil && strings.ContainsAny(path, Wildcards) {
		listing.Pattern = true
		listing.Base, matches, err = s.glob(path)
		if err != nil {
			return Listing{}, fmt.Errorf("pattern %s: %w", path, err)
		}
	} else if info, err := os.Stat(path); err == nil && info.IsDir() {
		listing.Base = path
	}
	// Workers may run in another folder, so every name is made absolute.
	if listing.Base != "" {
		listing.Base, err = filepath.Abs(listing.Base)
		if err != nil {
			return Listing{}, err
		}
		listing.Base = strings.TrimSuffix(filepath.ToSlash(listing.Base), "/") + "/"
	}
	var files []File
	for _, match := range matches {
		match, err = filepath.Abs(match)
		if err != nil {
			return Listing{}, err
		}
		files, err = s.appendFiles(ctx, files, match, nil)
		if err != nil {
			return Listing{}, err
		}
	}
	if len(files) == 0 {
		if _, err := os.Stat(filepath.Join(path, SuccessMarker)); err != nil {
			return Listing{}, NoMatch(path)
		}
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.URL, b.URL) })
	listing.Files = slices.CompactFunc(files, func(a, b File) bool { return a.URL == b.URL })
	return listing, nil
}

func localNames(_ context.Context, folder string) ([]string, error) {
	file, err := os.Open(folder)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}

// Same reports whether two listed files are one, even under different names.
func Same(a, b File) bool {
	if a.URL == b.URL || a.Size != b.Size {
		return a.URL == b.URL
	}
	first, errFirst := os.Stat(a.URL)
	second, errSecond := os.Stat(b.URL)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// glob returns the folder above a pattern's first wildcard, and the matches that are not skipped.
func (s localStore) glob(pattern string) (base string, matches []string, err error) {
	base, rest := doublestar.SplitPattern(filepath.ToSlash(filepath.Clean(pattern)))
	if err := s.confinement.checkSearch(base, rest); err != nil {
		return "", nil, err
	}
	matches, err = doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors())
	return base, slices.DeleteFunc(matches, func(match string) bool {
		below, _ := filepath.Rel(base, match)
		if below == "." || !Skipped(filepath.ToSlash(below), rest) {
			return false
		}
		info, err := os.Stat(match)
		return err != nil || !info.IsDir() || Skipped(filepath.ToSlash(below)+"/", rest)
	}), err
}

// appendFiles adds the file at path, or the visible files below it. Links are
// followed, except one that leads back to a folder above.
func (s localStore) appendFiles(ctx context.Context, files []File, path string, above []fs.FileInfo) ([]File, error) {
	if err := s.confinement.checkWay(path); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		if !info.Mode().IsRegular() && len(above) == 0 && isStdin(path) {
			file, err := stdin.list()
			return append(files, file), err
		}
		if pipe := !info.Mode().IsRegular(); !pipe || len(above) == 0 {
			files = append(files, File{URL: path, Size: info.Size(), Modified: info.ModTime(), Pipe: pipe})
		}
		return files, nil
	}
	if slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }) {
		return files, nil
	}
	entries, err := os.ReadDir(path)
	err = errors.Join(err, ctx.Err())
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if hidden(entry.Name(), !entry.Type().IsRegular()) {
			continue
		}
		more, err := s.appendFiles(ctx, files, filepath.Join(path, entry.Name()), append(above, info))
		if errors.Is(err, fs.ErrNotExist) && isGone(filepath.Join(path, entry.Name())) {
			continue // it has been moved or deleted just now
		}
		if err != nil {
			return nil, err
		}
		files = more
	}
	// A commit swaps whole folders, which could pair old names with new files.
	if after, err := os.Stat(path); err != nil || !os.SameFile(info, after) {
		return nil, Changed(path)
	}
	return files, nil
}

// isGone is false for a link that leads nowhere.
func isGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// openUntilDone ends the wait for a named pipe's writer by becoming one.
func openUntilDone(ctx context.Context, f File) (*os.File, error) {
	if f.Pipe {
		opened := make(chan struct{})
		defer close(opened)
		defer context.AfterFunc(ctx, func() {
			if writer, err := os.OpenFile(f.URL, os.O_RDWR, 0); err == nil {
				<-opened
				_ = writer.Close()
			}
		})()
	}
	if f.Within != "" {
		return openWithin(f)
	}
	return os.Open(f.URL)
}

func (localStore) Open(ctx context.Context, f File, _ []Span) (Reader, error) {
	if err := fault("open", f.URL); err != nil {
		return nil, err
	}
	if f.URL == stdinURL {
		return stdin.open(ctx)
	}
	file, err := openUntilDone(ctx, f)
	if err != nil {
		return nil, err
	}
	// A read of a quiet pipe ends only by a deadline.
	interrupt := context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(time.Now()) })
	r := &localReader{ctx: ctx, listed: f, file: file, interrupt: interrupt}
	info, err := file.Stat()
	if err == nil && !f.Pipe && (info.Size() != f.Size || !f.Modified.IsZero() && !info.ModTime().Equal(f.Modified)) {
		err = Changed(f.URL)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

type localReader struct {
	ctx       context.Context
	listed    File
	file      *os.File
	position  int64
	interrupt func() bool
}

func (r *localReader) check() error {
	return errors.Join(r.ctx.Err(), fault("read", r.listed.URL))
}

func (r *localReader) Read(p []byte) (int, error) {
	if err := r.check(); err != nil {
		return 0, err
	}
	n, err := r.file.Read(p)
	r.position += int64(n)
	return n, r.checkEnd(r.position, err)
}

func (r *localReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.check(); err != nil {
		return 0, err
	}
	n, err := r.file.ReadAt(p, offset)
	return n, r.checkEnd(offset+int64(n), err)
}

func (r *localReader) checkEnd(position int64, err error) error {
	if errors.Is(err, io.EOF) && position < r.listed.Size && !r.listed.Pipe {
		return Changed(r.listed.URL)
	}
	return err
}

func (r *localReader) Close() error {
	r.interrupt()
	return r.file.Close()
}
