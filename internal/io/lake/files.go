// Package lake has what the table formats share, which keep rows in Parquet files that never change: reaching single
// files, cutting data files into pieces, fitting new rows to a table's columns, and serving named jobs.
package lake

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
)

// Stat returns a located file with its size. The error for one that is missing wraps fs.ErrNotExist.
func Stat(ctx context.Context, settings storage.Settings, f storage.File) (storage.File, error) {
	store, err := storage.For(f.URL, settings)
	if err != nil {
		return f, err
	}
	found, err := store.List(ctx, f.URL)
	if err != nil {
		return f, err
	}
	if found.Base != "" || len(found.Files) != 1 {
		return f, storage.NoMatch(f.URL)
	}
	return found.Files[0], nil
}

// ReadFile returns all of a file whose size is known.
func ReadFile(ctx context.Context, f storage.File) (data []byte, err error) {
	err = format.WithFile(ctx, f, func(r storage.Reader) (err error) {
		if f.Gzipped {
			data, err = io.ReadAll(r)
			return err
		}
		data = make([]byte, f.Size)
		_, err = io.ReadFull(r, data)
		return err
	}, storage.Span{End: f.Size})
	return data, err
}

// Remove deletes located files, several at once. One that is missing is no error.
func Remove(ctx context.Context, files []storage.File) error {
	_, err := storage.Map(ctx, files, func(ctx context.Context, f storage.File) (any, error) {
		store, err := storage.Holding(f)
		if err == nil {
			err = store.Remove(ctx, f)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return nil, err
	})
	return err
}
