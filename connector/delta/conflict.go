package delta

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
)

// A change may be committed after those of other writers if it would have been the same had it started after them.
//
//   - Any change depends on the table's definition, though an append does not mind more columns.
//   - Any change depends on all the files if the job has read the table too.
//   - Otherwise an append or an overwrite depends on none.
//   - Replacing partitions depends on the files in those.
//   - An edit depends on the files that it rewrites, and on those in which its condition may hold.
//   - A compaction depends on the files that it rewrites.
//
// A commit that only moves rows to other files says so, and conflicts only with one that rewrites the same files.

// A sighting is the state of a table when a job read it.
type sighting struct {
	folder, id string
	// latest is the version that was the last, whichever was read.
	latest int64
}

func conflict(why string, args ...any) error {
	return fmt.Errorf("%w: %s; nothing was written, so run the job again", format.ErrConflict, fmt.Sprintf(why, args...))
}

// sightings returns those of the table that is written.
func (w *write) sightings() (found []sighting) {
	if w.job == nil {
		return nil
	}
	folder := w.Canonical()
	for _, input := range w.job.Inputs() {
		if seen, isTable := input.(sighting); isTable && seen.folder == folder {
			found = append(found, seen)
		}
	}
	return found
}

// checkInputs checks the commits that came after the job read the table as a source, but before it opened its target.
func (t *transaction) checkInputs(ctx context.Context) error {
	base := t.target.base
	since := base.version
	for _, seen := range t.sightings() {
		if base.exists() && seen.id != base.metadata.ID {
			return conflict("the table was replaced")
		}
		since = min(since, seen.latest)
	}
	if since == base.version {
		return nil
	}
	log, err := base.listFrom(ctx, since)
	if err != nil {
		return err
	}
	commits, err := readWinners(ctx, log, since, base.version)
	if err != nil {
		return err
	}
	return t.checkRows(commits)
}

func readWinners(ctx context.Context, log listing, after, last int64) ([]commit, error) {
	files, missing := log.commitsBetween(after, last)
	if missing != noVersion {
		return nil, conflict("the log no longer has version %d", missing)
	}
	return storage.Map(ctx, files, readCommit)
}

// winners returns the commits since the current version.
func (t *transaction) winners(ctx context.Context) ([]commit, error) {
	log, err := t.current.listFrom(ctx, t.current.version)
	if err != nil {
		return nil, err
	}
	// Without this, a commit could land in the gap that a drop or an expiry has left, where no reader would look.
	stamp := t.current.stamp
	isStamp := func(f storage.File) bool {
		return f.URL == stamp.URL && f.Size == stamp.Size && f.Modified.Equal(stamp.Modified)
	}
	if t.current.exists() && !slices.ContainsFunc(log.entries, isStamp) {
		return nil, conflict("the table was dropped or replaced, or version %d has expired", t.current.version)
	}
	return readWinners(ctx, log, t.current.version, log.latest)
}

// catchUp moves on to the version that the winners have made, unless one of them conflicts.
func (t *transaction) catchUp(winners []commit) error {
	if len(winners) == 0 {
		return nil
	}
	if t.mustBeNew {
		return storage.Exists("the table")
	}
	next, err := t.current.after(winners)
	if err != nil {
		return err
	}
	if err := t.follow(next.definition); err != nil {
		return err
	}
	if err := t.checkRewritten(next); err != nil {
		return err
	}
	if err := t.checkRows(winners); err != nil {
		return err
	}
	t.current = next
	return nil
}

// follow fails if another writer has changed the definition, unless to one that suits this write too. That is usual
// when both create the table, or both append with new columns.
func (t *transaction) follow(now *definition) error {
	onlyAdds := t.change.Kind == format.Add || t.change.Kind == format.ReplaceAll && !t.Existed()
	switch {
	case now.isLike(t.current.definition), now.isLike(t.target.definition):
	case onlyAdds && now.takesFilesOf(t.target.definition):
		t.target.definition = now
	default:
		return conflict("its columns, partitions, properties or features have changed")
	}
	return nil
}

// takesFilesOf reports whether a definition differs from another only by columns that may be left out.
func (d *definition) takesFilesOf(other *definition) bool {
	shared := 0
	for _, c := range d.columns {
		same := func(theirs column) bool { return encode(theirs.declared) == encode(c.declared) }
		if slices.ContainsFunc(other.columns, same) {
			shared++
		} else if !c.declared.Nullable || len(c.declared.Metadata) > 0 {
			return false
		}
	}
	return shared == len(other.columns) && d.protocol.checkWritable() == nil && d.mapping == other.mapping &&
		slices.Equal(d.metadata.PartitionColumns, other.metadata.PartitionColumns) &&
		maps.Equal(d.metadata.Configuration, other.metadata.Configuration)
}

// isLike reports whether a definition says the same as another, which may be nil, but for the table's name and ID.
func (d *definition) isLike(other *definition) bool {
	if d == other || other == nil {
		return d == other
	}
	features := func(p protocol) []string { return slices.Sorted(slices.Values(p.listed().WriterFeatures)) }
	return encode(d.schema) == encode(other.schema) && slices.Equal(d.partitions, other.partitions) &&
		maps.Equal(d.metadata.Configuration, other.metadata.Configuration) &&
		d.protocol.Writer == other.protocol.Writer && slices.Equal(features(d.protocol), features(other.protocol))
}

// checkRewritten fails unless each file that the change replaces is still there, with the same rows.
func (t *transaction) checkRewritten(next *snapshot) error {
	if t.rewritten == nil {
		return nil
	}
	for _, f := range *t.rewritten {
		if now := next.live[unescape(f.Path)]; now == nil || now.Vector.id() != f.Vector.id() {
			return conflict("the file %s was removed or lost rows", unescape(f.Path))
		}
	}
	return nil
}

// checkRows fails if a commit has added or removed rows that the change depends on.
func (t *transaction) checkRows(commits []commit) error {
	dependsOn, err := t.dependence()
	if dependsOn == nil || err != nil {
		return err
	}
	for _, c := range commits {
		for _, a := range c.actions {
			changed := t.changedFile(a)
			if changed == nil {
				continue
			}
			depends, err := dependsOn(changed)
			if err != nil {
				return err
			}
			if depends || changed.Partition == nil && t.target.partitions != nil {
				return conflict("version %d has changed rows that it depends on", c.version)
			}
		}
	}
	return nil
}

// changedFile returns what is known of the file whose rows an action adds or removes, or nil.
func (t *transaction) changedFile(a action) *dataFile {
	switch {
	case a.Add != nil && a.Add.DataChange:
		return a.Add
	case a.Remove == nil || !a.Remove.DataChange:
		return nil
	}
	if known := t.current.live[unescape(a.Remove.Path)]; known != nil {
		return known
	}
	if !a.Remove.IsExtended {
		return new(dataFile)
	}
	return &dataFile{Partition: a.Remove.Partition}
}

// dependence returns a test for the files whose rows the change depends on, or nil if it depends on none.
func (t *transaction) dependence() (func(*dataFile) (bool, error), error) {
	condition := expr.True
	switch kind := t.change.Kind; {
	case t.isCompaction():
		return nil, nil
	case t.sightings() != nil:
		// The new rows may have been made from any of the old.
	case kind == format.ReplacePartitions:
		return t.replacedPartitions()
	case kind != format.Edit:
		return nil, nil
	case t.change.Where != nil:
		condition = t.change.Where
	}
	p := newPruner(t.target.columns, condition)
	return func(f *dataFile) (bool, error) { return p.mayHoldIn(f), nil }, nil
}
