package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const notAllAtOnce = "so it cannot be written all at once; write the rows in a loop, or in Go with ForEach"

// Late attempts can write only here, and this folder never becomes output.
const attemptsFolder = "attempts"

var descriptorPattern = regexp.MustCompile(`^/(dev/std(in|out|err)|(dev|proc/[^/]+)/fd/\d+)$`)

// localStaging is a hidden folder beside the target, so that a rename can commit.
type localStaging struct {
	Target
	path   string // the target, with links resolved
	dir    string
	remove func()
	old    fs.FileInfo // what was at the target, or nil
}

func (localStore) Stage(ctx context.Context, target Target) (Staging, error) {
	if err := CheckWritable(target.URL); err != nil {
		return nil, err
	}
	path, err := localPath(target.URL)
	if err != nil {
		return nil, err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Such a name may lead to a file that a shell has open, which must not be replaced.
	if descriptorPattern.MatchString(path) {
		return nil, fmt.Errorf("%s is an open stream, %s", path, notAllAtOnce)
	}
	if err := CheckOutsideTables(ctx, localStore{}, target.URL); err != nil {
		return nil, err
	}
	s := &localStaging{Target: target, path: path}
	s.old, err = s.inspect()
	if err != nil {
		return nil, err
	}
	if err := fault("mkdir", path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	// Renaming over a link would replace the link, not what it leads to.
	if real, err := filepath.EvalSymlinks(path); err == nil {
		s.path = real
	} else if parent, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		s.path = filepath.Join(parent, filepath.Base(path))
	}

	parent := filepath.Dir(s.path)
	removeAbandoned(parent, StagingPrefix)
	s.dir = filepath.Join(parent, StagingPrefix+rand.Text())
	s.remove = Claim(s.dir)
	if err := os.MkdirAll(s.attempts(), 0o777); err != nil {
		s.remove()
		return nil, fmt.Errorf("writing %s: %w", path, err)
	}
	return s, nil
}

// inspect checks that the mode allows what is at the target now, and returns that, or nil.
func (s *localStaging) inspect() (fs.FileInfo, error) {
	info, err := os.Stat(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case s.Mode == Create:
		return nil, Exists(s.path)
	case IsFolder(s.URL) && info.IsDir():
		return info, s.inspectFolder()
	case IsFolder(s.URL):
		return nil, WrongKind(s.path, false)
	case info.IsDir():
		return nil, WrongKind(s.path, true)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file, %s", s.path, notAllAtOnce)
	}
	return info, nil
}

func (s *localStaging) inspectFolder() error {
	empty, complete := true, false
	err := fs.WalkDir(os.DirFS(s.path), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if path == StateFolder && entry.IsDir() {
			return fs.SkipDir
		}
		name := entry.Name()
		empty, complete = false, complete || path == SuccessMarker
		if entry.IsDir() && strings.Contains(name, "=") || entry.Type().IsRegular() && IsOutput(name) {
			return nil
		}
		return NotOutput(s.path, path)
	})
	if err == nil && !empty && !complete {
		return Incomplete(s.path)
	}
	return err
}

func (s *localStaging) Place() Place      { return localPlace(s.attempts()) }
func (s *localStaging) attempts() string  { return filepath.Join(s.dir, attemptsFolder) }
func (s *localStaging) Existed() bool     { return s.old != nil }
func (s *localStaging) Canonical() string { return s.path }

func (s *localStaging) Close() { s.remove() }

func (s *localStaging) Commit(ctx context.Context, parts []string) error {
	if err := s.stageState(ctx, s.MoveNow()); err != nil {
		return err
	}
	parent := filepath.Dir(s.path)
	// Under this lock two appends both land, and of two creates one fails.
	unlock, err := waitForLock(ctx, parent)
	if err != nil {
		return err
	}
	defer unlock()
	old, err := s.inspect()
	if err != nil {
		return err
	}
	if (s.Mode == Overwrite || s.Replaced != nil) && s.Recheck != nil {
		if err := s.Recheck(ctx, s.path); err != nil {
			return err
		}
	}
	assemble, replace := s.assembleFile, os.Rename
	if IsFolder(s.URL) {
		assemble = s.assembleFolder
		if old != nil {
			replace = swapFolders
		}
	}
	whole, err := assemble(ctx, old, parts)
	if err != nil {
		return err
	}
	if old != nil {
		// Some file systems have no permissions to keep.
		_ = os.Chmod(whole, old.Mode())
	}
	if err := errors.Join(ctx.Err(), fault("rename", s.path)); err != nil {
		return err
	}
	if err := replace(whole, s.path); err != nil {
		return err
	}
	if fault("sync", parent) == nil {
		syncFolder(parent)
	}
	return nil
}

func (s *localStaging) assembleFile(ctx context.Context, old fs.FileInfo, parts []string) (string, error) {
	part := filepath.Join(s.attempts(), parts[0])
	if old == nil || s.Mode != Append {
		return part, nil
	}
	added, err := os.Stat(part)
	if err != nil {
		return "", err
	}
	w, name, err := s.Place().CreatePart(ctx, "", 0)
	if err != nil {
		return "", err
	}
	first := File{URL: s.path, Size: old.Size(), Modified: old.ModTime()}
	second := File{URL: part, Size: added.Size(), Modified: added.ModTime()}
	err = s.Join(w, first, second)
	return filepath.Join(s.attempts(), name), errors.Join(err, w.Close())
}

func (s *localStaging) assembleFolder(ctx context.Context, old fs.FileInfo, parts []string) (string, error) {
	folder := filepath.Join(s.dir, "output")
	if err := errors.Join(fault("mkdir", folder), os.Mkdir(folder, 0o777)); err != nil {
		return "", err
	}
	first := 0
	if old != nil && s.Mode == Append {
		var err error
		first, parts, err = s.keepOldParts(folder, parts)
		if err != nil {
			return "", err
		}
	}
	for i, part := range parts {
		within, name := filepath.Split(filepath.FromSlash(part))
		if err := errors.Join(fault("rename", folder), os.MkdirAll(filepath.Join(folder, within), 0o777)); err != nil {
			return "", err
		}
		final := filepath.Join(folder, within, partName(first+i)+s.Ending)
		if err := os.Rename(filepath.Join(s.attempts(), name), final); err != nil {
			return "", err
		}
	}
	if err := s.markComplete(ctx, folder, s.MoveNow()); err != nil {
		return "", err
	}
	return folder, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			syncFolder(path)
		}
		return err
	})
}

// partName keeps name order equal to number order past five digits too.
func partName(n int) string {
	const largest = 99_999
	if n > largest {
		return fmt.Sprintf("part-%d_%012d", largest, n)
	}
	return fmt.Sprintf("part-%05d", n)
}

// keepOldParts gives those that stay a second name in a folder, and returns the next free part number, and the new
// parts that stay.
func (s *localStaging) keepOldParts(to string, added []string) (next int, _ []string, err error) {
	var old, gone []string
	err = fs.WalkDir(os.DirFS(s.path), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if match := partPattern.FindStringSubmatch(entry.Name()); match != nil {
			n, _ := strconv.Atoi(match[1])
			old, next = append(old, path), max(next+1, n+1)
		}
		return nil
	})
	if err == nil && s.Replaced != nil {
		gone, err = s.Replaced(old, added)
	}
	if err != nil {
		return 0, nil, err
	}
	slices.Sort(gone)
	isGone := func(part string) bool {
		_, found := slices.BinarySearch(gone, part)
		return found
	}
	for _, part := range slices.DeleteFunc(old, isGone) {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(to, part)), 0o777); err != nil {
			return 0, nil, err
		}
		if err := os.Link(filepath.Join(s.path, part), filepath.Join(to, part)); err != nil {
			return 0, nil, err
		}
	}
	return next, slices.DeleteFunc(slices.Clone(added), isGone), nil
}

// swapByRenames serves file systems that cannot exchange two folders. A crash
// between its steps leaves the old content under a visible name.
func swapByRenames(staged, target string) error {
	aside := target + ".replaced-" + rand.Text()
	if err := os.Rename(target, aside); err != nil {
		return err
	}
	if err := os.Rename(staged, target); err != nil {
		return errors.Join(err, os.Rename(aside, target))
	}
	_ = os.RemoveAll(aside) // the commit has happened
	return nil
}

// syncFolder makes renames survive a power cut, on the systems that offer it.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}
