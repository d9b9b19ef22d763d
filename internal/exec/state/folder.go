// Package state holds the rows that a named job keeps from one batch to the next, such as those of open windows.
//
// They are in segments: files that never change, and of which each batch adds some and drops others. A batch reads and
// writes them as ordinary tables, so they take no memory between batches, and within one they count against the budget
// and spill as any rows do. The segments that a position names are its checkpoint.
//
// Start at Segment. scan.go reads some, writer.go makes one, and file.go has their format.
package state

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/dalang/dalang/internal/system/storage"
)

// A Segment is one file of rows.
type Segment struct {
	File  string `json:"file"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
	// The rows expire from First to Last, which are microseconds since 1970, or Never.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// Never is after every time, and its negative before every one.
const Never = math.MaxInt64

// A Folder has the driver's copies of a job's state files.
type Folder struct {
	path   string
	remove func()
}

// NewFolder makes an empty one within a temporary folder. The caller closes it.
func NewFolder(parent string) (*Folder, error) {
	path, remove, err := storage.TempFolder(parent, "state")
	return &Folder{path, remove}, err
}

// Close removes it.
func (f *Folder) Close() { f.remove() }

// Path is where a file is, or will be.
func (f *Folder) Path(file string) string { return filepath.Join(f.path, filepath.Base(file)) }

// Fill has write make a file, unless that is there.
func (f *Folder) Fill(file string, write func(io.Writer) error) error {
	created, err := os.OpenFile(f.Path(file), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := errors.Join(write(created), created.Close()); err != nil {
		return errors.Join(err, os.Remove(created.Name()))
	}
	return nil
}

// KeepOnly removes all other files.
func (f *Folder) KeepOnly(files []string) error {
	entries, err := os.ReadDir(f.path)
	for _, entry := range entries {
		if !slices.Contains(files, entry.Name()) {
			err = errors.Join(err, os.Remove(f.Path(entry.Name())))
		}
	}
	return err
}
