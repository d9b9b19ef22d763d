package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/bucket"
	"github.com/dalang/dalang/internal/io/lake"
	"github.com/dalang/dalang/internal/system/storage"
)

// Drop implements format.Dropper. It deletes the log and the files that are the table's, and leaves any other.
func (l location) Drop(ctx context.Context, job *step.Job) error {
	if err := l.checkLatest(); err != nil {
		return err
	}
	f, err := l.locate(ctx, job)
	if err == nil {
		err = f.drop(ctx)
	}
	return l.explain(err)
}

// droppedFeature is demanded by the last commit of a table that is being dropped, so that no program uses it.
const droppedFeature = "dalangDropped.v1"

// drop commits droppedFeature first, and deletes that commit last. The log outlasts the data files, which it names.
// So a drop that is cut short leaves a table that nobody can use, and running it again finishes it.
func (f folder) drop(ctx context.Context) error {
	var last *snapshot
	var mark storage.File
	err := bucket.UntilSettled(ctx, func(ctx context.Context) (err error) {
		last, mark, err = f.markDropped(ctx)
		return err
	})
	if err == nil && last != nil {
		err = last.removeFiles(ctx)
	}
	if err != nil {
		return err
	}
	entries, err := f.store.Entries(ctx, f.child(logFolder), "", true)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(file storage.File) bool { return file.URL == mark.URL })
	// What a reader could start from goes first, so that no rest of the log passes for an earlier version.
	starts := slices.DeleteFunc(slices.Clone(entries), func(file storage.File) bool {
		version, ending, isVersioned := versionOf(file)
		return !isVersioned || version > 0 && !strings.HasPrefix(ending, ".checkpoint.")
	})
	for _, round := range [][]storage.File{starts, entries, {mark}} {
		if err := f.remove(ctx, round); err != nil {
			return err
		}
	}
	if !f.Remote() {
		_ = os.Remove(f.URL) // if it is empty
	}
	return nil
}

// markDropped commits droppedFeature, unless an earlier drop has. It returns that commit, and the version before it.
// The version is nil if that drop has deleted the data files and begun on the log.
func (f folder) markDropped(ctx context.Context) (last *snapshot, mark storage.File, _ error) {
	log, err := f.listAll(ctx)
	if err != nil {
		return nil, mark, err
	}
	if log.latest == noVersion {
		return nil, mark, noTable{}
	}
	isMarked, err := log.endsInDrop(ctx)
	if err != nil {
		return nil, mark, err
	}
	if isMarked {
		if _, hasFirst := log.commits[0]; hasFirst || log.checkpoints != nil {
			last, err = f.replay(ctx, log, log.latest-1, withTombstones)
		}
		return last, f.commitFile(log.latest), err
	}
	last, err = f.replay(ctx, log, log.latest, withTombstones)
	if err == nil {
		err = last.protocol.checkWritable()
	}
	if err != nil {
		return nil, mark, err
	}
	mark = f.commitFile(log.latest + 1)
	closing := action{Protocol: new(last.protocol.with(droppedFeature))}
	err = f.store.Publish(ctx, mark, []byte(encode(closing)+"\n"), false)
	if errors.Is(err, fs.ErrExist) {
		err = bucket.ErrConflict
	}
	return last, mark, err
}

func (l listing) endsInDrop(ctx context.Context) (bool, error) {
	file, isListed := l.commits[l.latest]
	if !isListed {
		return false, nil
	}
	c, err := readCommit(ctx, file)
	drops := func(a action) bool { return a.Protocol != nil && a.Protocol.has(droppedFeature) }
	return slices.ContainsFunc(c.actions, drops), err
}

// removeFiles deletes those that the log names, those of writers that never committed, and the state of jobs.
func (s *snapshot) removeFiles(ctx context.Context) error {
	i, err := s.takeInventory(ctx)
	if err != nil {
		return err
	}
	state, err := s.store.Entries(ctx, s.child(lake.JobsFolder), "", true)
	if err != nil {
		return err
	}
	isOther := func(file storage.File) bool { return !i.usage.hasPathOf(file) && !s.looksWritten(file) }
	return s.folder.remove(ctx, append(slices.DeleteFunc(i.files, isOther), state...))
}

// checkVacant refuses to make a table in a folder with other data, which it would hide, and maintenance would delete.
func (f folder) checkVacant(ctx context.Context) error {
	foreign, err := f.findForeign(ctx)
	if foreign == "" || err != nil {
		return err
	}
	// Another program may have made the table meanwhile. The commit then finds whether that conflicts.
	log, err := f.listAll(ctx)
	if log.latest != noVersion || err != nil {
		return err
	}
	return errOccupied(foreign)
}

// findForeign returns the path of some other data in the folder, or nothing.
func (f folder) findForeign(ctx context.Context) (string, error) {
	entries, err := f.store.Entries(ctx, f.File, "", false)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		name := entry.URL[len(f.URL):]
		isPartition := storage.IsFolder(name) && strings.Contains(name, "=")
		if !isPartition && isForeign(name) {
			return name, nil
		}
	}
	files, err := f.ownFiles(ctx)
	if i := slices.IndexFunc(files, func(file storage.File) bool { return isForeign(path.Base(file.URL)) }); i >= 0 {
		return files[i].URL[len(f.URL):], err
	}
	return "", err
}

// isForeign reports whether a name in a table's folder shows other data. Our own parts do not: their jobs are creating
// the table too, or failed to. Other programs name the files of a table just as they name plain ones.
func isForeign(name string) bool {
	return name == storage.SuccessMarker || !storage.Skipped(name, "") && !ownPartPattern.MatchString(name)
}

func errOccupied(name string) error {
	return fmt.Errorf("the folder is no Delta table, but holds %q; a new table needs a folder of its own", name)
}
