package storage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// stageState copies the state files that a move adds. That may take long, so it comes before the lock.
func (s *localStaging) stageState(ctx context.Context, m *Move) error {
	if m == nil {
		return nil
	}
	for name, path := range m.Added {
		from, err := os.Open(path)
		if err != nil {
			return err
		}
		err = writeLocal(ctx, filepath.Join(s.attempts(), name), from)
		if err := errors.Join(err, from.Close()); err != nil {
			return err
		}
	}
	return nil
}

func writeLocal(ctx context.Context, path string, content io.Reader) error {
	w, err := createLocal(ctx, path)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, content)
	return errors.Join(err, w.Close())
}

// markComplete gives a new folder its _SUCCESS, with the positions of the old one after a move, and their state files.
func (s *localStaging) markComplete(ctx context.Context, folder string, m *Move) error {
	jobs, err := ReadJobs(ctx, localStore{}, File{URL: s.path + "/"})
	if err == nil {
		jobs, err = jobs.After(m)
	}
	if err != nil {
		return err
	}
	marker := filepath.Join(folder, SuccessMarker)
	if jobs == nil {
		return errors.Join(fault("sync", folder), os.WriteFile(marker, nil, 0o666))
	}
	for job := range jobs.Positions {
		if err := s.keepState(ctx, folder, filepath.Base(job), m); err != nil {
			return err
		}
	}
	text, err := json.Marshal(successText{jobs})
	if err != nil {
		return err
	}
	return writeLocal(ctx, marker, bytes.NewReader(text))
}

// keepState gives the files that a job needs a second name in a folder.
func (s *localStaging) keepState(ctx context.Context, folder, job string, m *Move) error {
	old, next := filepath.Join(s.path, StateFolder, job), filepath.Join(folder, StateFolder, job)
	names, err := localNames(ctx, old)
	if err != nil {
		return err
	}
	paths := map[string]string{}
	isMoved := m != nil && m.Job == job
	for _, name := range names {
		if !isMoved || slices.Contains(m.Kept, name) {
			paths[name] = filepath.Join(old, name)
		}
	}
	if isMoved {
		for name := range m.Added {
			paths[name] = filepath.Join(s.attempts(), name)
		}
	}
	if err := os.MkdirAll(next, 0o777); err != nil {
		return err
	}
	for name, path := range paths {
		if err := os.Link(path, filepath.Join(next, name)); err != nil {
			return err
		}
	}
	return nil
}
