package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/lake"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A named job follows a branch from snapshot to snapshot, and reads the data files that each has added, under the
// table's present columns. It passes over a snapshot that only rewrites files. The files that it has removed stay
// until the snapshots before it expire, so their rows are read from there, and come once.

// A source is the read op of a table.
type source struct {
	format.TableSource
	location location
}

// Followed implements format.Followable. The name lacks that of the catalog, which Go and SQL spell differently.
func (s source) Followed() (name, address string) {
	l := s.location
	if l.isFile() || l.snapshot != nil || l.asOf != nil {
		return "", ""
	}
	name, address = l.name, l.name
	if l.catalog == nil {
		_, name, _ = strings.Cut(name, ".")
	} else {
		address = fmt.Sprint(l.catalog.name, l.catalog.properties, name)
	}
	if l.ref != "" && l.ref != mainBranch {
		name += "@" + l.ref
	}
	return name, address
}

// OpenFeed implements format.Followable.
func (s source) OpenFeed(ctx context.Context, job *step.Job) (format.Feed, error) {
	h, err := s.location.connect(context.WithoutCancel(ctx), job)
	if err != nil {
		return nil, s.location.explain(err)
	}
	return &feed{location: s.location, handle: h}, nil
}

// Reading implements format.Followable.
func (s source) Reading(news format.News, _ table.Schema) plan.Op {
	return newRows{s, news.Extent.(extent)}
}

// An extent is the files of a batch, and the version that has their columns.
type extent struct {
	metadata *metadata
	files    []liveFile
}

// LeftBehind implements ship.LeftBehind.
func (extent) LeftBehind() {}

// newRows is the op that reads an extent.
type newRows struct {
	source source
	extent extent
}

func (n newRows) Profile() plan.Profile { return n.source.Profile() }

// Open implements format.TableSource.
func (n newRows) Open(ctx context.Context, job *step.Job, _ table.Fields) (format.Table, error) {
	l := n.source.location
	v, _, err := l.columnsOf(ctx, job.Stores.WithCredentials(l.credentials), n.extent.metadata)
	if err != nil {
		return nil, l.explain(err)
	}
	v.given = n.extent.files
	return v, nil
}

// A stop is a snapshot at which a job may be.
type stop struct {
	Table string `json:"table"`
	// Snapshot is 0 for a table that has had none. It is text in JSON, of which many readers round long numbers.
	Snapshot int64 `json:"snapshot,string"`
	// IsWhole says that its files are all that the table had then, and not just those that it has added.
	IsWhole bool `json:"whole,omitzero"`
}

// A mark is the place of a job, as its position has it.
type mark struct {
	stop
	Left int `json:"files_left,omitzero"`
}

type feed struct {
	location location
	handle   handle
	// metadata is the version up to which the backlog has the files.
	metadata *metadata
	backlog  lake.Backlog[stop, liveFile]
}

func (*feed) Close() {}

func (f *feed) Next(ctx context.Context, job *step.Job, after format.Place, mostRows int64) (format.News, error) {
	var at mark
	if after.Mark != nil && json.Unmarshal(after.Mark, &at) != nil {
		err := lake.CannotFollow("the job's place %s is of no Iceberg table", after.Mark)
		return format.News{}, f.location.explain(err)
	}
	if err := f.catchUp(ctx, job.Stores.WithCredentials(f.location.credentials), at); err != nil {
		return format.News{}, f.location.explain(err)
	}
	p := f.backlog.Take(mostRows, func(f liveFile) int64 { return f.DataFile().Count() })
	news, err := p.News(mark{p.Commit, p.Left}, extent{f.metadata, p.Files})
	// The snapshots that were passed over will expire.
	news.IsUrgent = at.Snapshot != 0 && p.Commit != at.stop
	return news, err
}

// catchUp has the backlog reach from a place to the end of the branch.
func (f *feed) catchUp(ctx context.Context, own storage.Settings, at mark) error {
	isResumed := at.Snapshot != 0 && f.backlog.Resume(at.stop, at.Left)
	m, err := f.handle.reload(ctx, f.metadata)
	if errors.Is(err, errNoTable) && at.Snapshot != 0 {
		return lake.CannotFollow("the table has been dropped or renamed")
	}
	if err != nil || isResumed && m == f.metadata {
		return err
	}
	f.metadata = m
	head, _, err := m.choose(f.location)
	if err != nil {
		return err
	}
	h := history{ctx, withVended(own, m.vended), m}
	switch {
	case at.Snapshot == 0:
		return f.start(h, head)
	case at.Table != m.UUID:
		return lake.CannotFollow("the table has been made anew since snapshot %d", at.Snapshot)
	case !isResumed:
		if err := f.resume(h, at); err != nil {
			return err
		}
	}
	later, err := h.between(f.backlog.Last().Snapshot, head)
	if errors.Is(err, format.ErrCannotFollow) && f.backlog.Last() != at.stop {
		// A rollback may have taken back only what the job has not read yet.
		f.backlog = lake.Backlog[stop, liveFile]{}
		return f.catchUp(ctx, own, at)
	}
	if err != nil {
		return err
	}
	added, err := storage.Map(ctx, later, h.addedBy)
	if err != nil {
		return err
	}
	for i, s := range later {
		f.backlog.Add(stop{Table: m.UUID, Snapshot: s.ID}, added[i])
	}
	return nil
}

// start takes all the files of a snapshot, which may be nil.
func (f *feed) start(h history, s *snapshot) error {
	first := stop{Table: h.metadata.UUID, IsWhole: true}
	if s != nil {
		first.Snapshot = s.ID
	}
	files, err := h.allOf(s)
	f.backlog = lake.Backlog[stop, liveFile]{}
	f.backlog.Add(first, files)
	return err
}

// resume takes the files that are left of the snapshot at a place.
func (f *feed) resume(h history, at mark) (err error) {
	var files []liveFile
	s, missing := h.metadata.snapshot(&at.Snapshot)
	switch {
	case at.Left == 0:
	case missing != nil:
		return lake.CannotFollow("snapshot %d has expired, and the job has read only a part of it", at.Snapshot)
	case at.IsWhole:
		files, err = h.allOf(s)
	default:
		files, err = h.addedBy(h.ctx, s)
	}
	f.backlog.Add(at.stop, files)
	if err != nil {
		return err
	}
	if isKnown := f.backlog.Resume(at.stop, at.Left); !isKnown {
		return lake.CannotFollow("snapshot %d has fewer files than it had", at.Snapshot)
	}
	return nil
}

// A history tells what the snapshots of one version of a table have done.
type history struct {
	ctx      context.Context
	stores   storage.Settings
	metadata *metadata
}

// between returns the snapshots after one and up to another, the oldest first.
func (h history) between(after int64, head *snapshot) ([]*snapshot, error) {
	if head == nil {
		return nil, lake.CannotFollow("the table has been emptied since snapshot %d", after)
	}
	if head.ID == after {
		return nil, nil
	}
	isNext := func(s *snapshot) bool { return s.Parent != nil && *s.Parent == after }
	line, found, err := newLineage(h.ctx, h.stores, h.metadata).back(head.ID, isNext)
	switch {
	case err != nil:
		return nil, err
	case !found && h.metadata.hasSnapshot(after):
		const text = "snapshot %d does not descend from the job's snapshot %d, so the table was rolled back or replaced"
		return nil, lake.CannotFollow(text, head.ID, after)
	case !found:
		const text = "the history from the job's snapshot %d to snapshot %d has expired"
		return nil, lake.CannotFollow(text, after, head.ID)
	}
	slices.Reverse(line)
	exists := map[int64]bool{}
	for _, s := range h.metadata.Snapshots {
		exists[s.ID] = true
	}
	for _, s := range line {
		if !exists[s.ID] && s.Summary["operation"] != sameRows {
			return nil, lake.CannotFollow("snapshot %d has expired before the job read it", s.ID)
		}
	}
	return line, nil
}

// allOf returns the data files of a snapshot, each with its deletes.
func (h history) allOf(s *snapshot) ([]liveFile, error) {
	listed, err := h.metadata.manifests(h.ctx, h.stores, s, nil)
	if err != nil {
		return nil, err
	}
	v := &version{ctx: h.ctx, listed: listed}
	files, _, err := v.filesWhere(pruner{condition: expr.True})
	return files, err
}

// addedBy returns the files with the rows that a snapshot has added, and fails if it has taken any row away. It goes by
// the manifests that the snapshot has written, since a MERGE that only inserts may call itself an overwrite.
func (h history) addedBy(ctx context.Context, s *snapshot) (files []liveFile, _ error) {
	operation := s.Summary["operation"]
	if operation == sameRows {
		return nil, nil
	}
	listed, err := readList(ctx, h.stores, s)
	if err != nil {
		return nil, err
	}
	// A list of format version 1 need not say which snapshot has written a manifest.
	written := those(listed, func(f ice.ManifestFile) bool { return f.SnapshotID() == s.ID || f.SnapshotID() <= 0 })
	if operation != "append" && (s.tellsOfRemovals() || slices.ContainsFunc(written, removesRows)) {
		return nil, lake.CannotFollow("snapshot %d (%s) has deleted or changed rows", s.ID, operation)
	}
	adding := those(written, func(f ice.ManifestFile) bool {
		return f.ManifestContent() == ice.ManifestContentData && f.HasAddedFiles()
	})
	manifests, err := h.metadata.opened(ctx, h.stores, adding, nil)
	if err != nil {
		return nil, err
	}
	entries, err := entriesOf(ctx, manifests)
	for _, e := range entries {
		if e.Status() == ice.EntryStatusADDED && e.SnapshotID() == s.ID {
			files = append(files, liveFile{listedEntry: e})
		}
	}
	return files, err
}

func (s *snapshot) tellsOfRemovals() bool {
	isSome := func(count string) bool { return s.Summary[count] != "" && s.Summary[count] != "0" }
	return isSome("deleted-data-files") || isSome("added-delete-files")
}

// removesRows is also true of a manifest whose counts are not known.
func removesRows(f ice.ManifestFile) bool {
	if f.ManifestContent() == ice.ManifestContentData {
		return f.DeletedDataFiles() != 0
	}
	return f.AddedDataFiles() != 0
}
