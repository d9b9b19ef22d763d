package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// savedHeader marks the files that .save has written.
const savedHeader = "-- Views of dalang's shell. .read runs this file, and .save replaces it.\n"

func creation(definition string) string { return "CREATE OR REPLACE VIEW " + definition + ";" }

func savedEntry(definition string) string { return "\n" + creation(definition) + "\n" }

func (s *shell) saveViews(_ context.Context, path string) error {
	path = unquoted(path)
	if len(s.views) == 0 {
		return fmt.Errorf("there are no views, so %s was not written", path)
	}
	if err := s.checkReplaceable(path); err != nil {
		return err
	}
	var script strings.Builder
	script.WriteString(savedHeader)
	for _, view := range s.views.InOrderOfUse() {
		script.WriteString(savedEntry(s.views[view]))
	}
	if err := replaceFile(path, script.String()); err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	return nil
}

// checkReplaceable lets a file go only if all of it is views that this shell has had.
// Anything else is somebody's work: the views of another day, or lines that were added by hand.
func (s *shell) checkReplaceable(path string) error {
	const mostBytes = 64 << 20 // spares reading a file of data
	notSaved := fmt.Errorf("%s exists and was not written by .save; give another name", path)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && info.Size() > mostBytes {
		return notSaved
	}
	old, err := readText(path)
	if err != nil {
		return err
	}
	rest, isSaved := strings.CutPrefix(old, savedHeader)
	if !isSaved {
		return notSaved
	}
	known := slices.Collect(maps.Keys(s.definitions))
	for strings.TrimSpace(rest) != "" {
		position := slices.IndexFunc(known, func(text string) bool { return strings.HasPrefix(rest, savedEntry(text)) })
		if position < 0 {
			line := 1 + strings.Count(strings.TrimSuffix(old, strings.TrimLeft(rest, "\n")), "\n")
			const text = "line %d of %s is no view of this shell and would be lost; .read the file, or give another name"
			return fmt.Errorf(text, line, path)
		}
		rest = rest[len(savedEntry(known[position])):]
	}
	return nil
}

// replaceFile keeps the old file if the disk is full. The new one is private, since a view may hold a password.
func replaceFile(path, content string) error {
	linked, _ := filepath.EvalSymlinks(path) // it is empty for a new file
	path = cmp.Or(linked, path)
	file, err := os.CreateTemp(filepath.Dir(path), ".dalang-views-*")
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	err = errors.Join(err, file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // the first failure says more
	}
	return err
}
