package delta

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/lake"
	"github.com/dalang/dalang/internal/io/parquetrows"
	"github.com/dalang/dalang/internal/system/storage"
)

// A write is the storage.Staging of one job. Its data files are in their places, but count only once the log has them.
type write struct {
	sink
	ctx context.Context
	// job is nil for one that only moves a position.
	job *step.Job
	// id is in the names of its files, and in its commit.
	id string
	// parts has the paths of the files that tasks have finished, once they all have.
	parts []string
	// kept has those that are committed, or may be.
	kept map[string]bool
	// These are nil, unless it is a batch of a named job.
	ledger  *ledger
	advance *format.Advance
}

func (w *write) Place() storage.Place { return w.dataFolder() }
func (w *write) Existed() bool        { return w.target.base.exists() }
func (w *write) Canonical() string    { return w.target.base.identity() }

// A dataFolder is where tasks create the files of one write.
type dataFolder struct {
	storage.File
	id    string
	feeds bool
}

func (w *write) dataFolder() dataFolder { return dataFolder{w.target.base.File, w.id, w.feeds} }

// ownPartPattern matches the names that CreatePart gives.
var ownPartPattern = regexp.MustCompile(`^part-\d{5,}-` + uuidPattern + `-[A-Z2-7]{8}\.parquet$`)

func (d dataFolder) CreatePart(ctx context.Context, partition string, task int) (io.WriteCloser, string, error) {
	const attemptLetters = 8
	store, err := storage.Holding(d.File)
	if err != nil {
		return nil, "", err
	}
	name := path.Join(partition, fmt.Sprintf("part-%05d-%s-%s.parquet", task, d.id, rand.Text()[:attemptLetters]))
	file, err := store.Create(ctx, storage.File{URL: d.URL + d.pathOf(name), Access: d.Access})
	return file, name, err
}

// split returns a part's name without the folder of isChangeColumn, and what that says.
func (d dataFolder) split(part string) (rest string, isChange bool) {
	first, rest, hasFolder := strings.Cut(part, "/")
	if !d.feeds || !hasFolder {
		return part, false
	}
	return rest, first == isChangeColumn.Name+"=true"
}

// pathOf cuts the names of folders to what a file system takes. They only show the partition, which the log has.
func (d dataFolder) pathOf(part string) string {
	const longestName = 200
	part, isChange := d.split(part)
	names := strings.Split(part, "/")
	if isChange {
		names = slices.Insert(names, 0, changesFolder)
	}
	for i, name := range names {
		names[i] = strings.ToValidUTF8(name[:min(len(name), longestName)], "")
	}
	return strings.Join(names, "/")
}

// Close leaves what it cannot remove to the table's maintenance.
func (w *write) Close() {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), patience)
	defer cancel()
	root := w.target.base.folder
	var unused []storage.File
	for _, part := range w.parts {
		if !w.kept[part] {
			unused = append(unused, root.child(part))
		}
	}
	if w.parts == nil {
		// Only a search finds what the tasks of a failed job have written.
		all, _ := root.store.Entries(ctx, root.File, w.pathPrefix(), true)
		unused = slices.DeleteFunc(all, func(f storage.File) bool { return !strings.Contains(path.Base(f.URL), w.id) })
	}
	_ = lake.Remove(ctx, unused)
}

// pathPrefix starts the paths of all its files, and spares a search the log.
func (w *write) pathPrefix() string {
	if w.target.partitions == nil && !w.feeds {
		return "part-"
	}
	return ""
}

// describePart returns the action that adds one, or an empty action if it has no rows.
func (w *write) describePart(ctx context.Context, part string, now int64) (action, error) {
	root, within := w.target.base.folder, w.dataFolder().pathOf(part)
	stored, err := lake.Stat(ctx, root.settings, root.child(within))
	if err != nil {
		return action{}, err
	}
	summary, err := parquetrows.Summarize(ctx, stored)
	if err != nil || summary.Rows == 0 {
		return action{}, err
	}
	part, isChange := w.dataFolder().split(part)
	partition, err := w.target.partitionOf(part)
	if isChange {
		return action{Changes: &changesFile{Path: escape(within), Partition: partition, Size: stored.Size}}, err
	}
	return action{Add: &dataFile{
		Path: escape(within), Partition: partition, Size: stored.Size, Modified: now, DataChange: !w.isCompaction(),
		Statistics: w.target.formatStatistics(summary),
	}}, err
}

func (d *definition) partitionOf(part string) (partitionValues, error) {
	values, err := parquetrows.FolderValues(part, d.folderColumns())
	partition := partitionValues{}
	for i := 0; i < len(values) && err == nil; i++ {
		c := &d.columns[d.partitions[i]]
		partition[c.physical], err = formatPartition(values[i], c)
	}
	return partition, err
}
