package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/lake"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A named job follows the log from commit to commit, and reads the files that each has added, under the table's present
// columns. An action that only moves rows to another file says so, and is passed over. The file that it has removed
// stays until the table is vacuumed, so its rows are read from there, and come once.

// A reader is the read op of a table.
type reader struct {
	format.TableSource
	location location
}

// Followed implements format.Followable. The last name of the folder is all that every machine spells alike. The place
// has the table's ID, so no other table is taken for it.
func (r reader) Followed() (name, address string) {
	l := r.location
	if l.version != nil || l.asOf != nil {
		return "", ""
	}
	address = l.name()
	if absolute, err := filepath.Abs(address); err == nil && !strings.Contains(address, "://") {
		address = filepath.ToSlash(absolute)
	}
	address = strings.TrimSuffix(strings.TrimSuffix(address, "/")+"/", logFolder)
	return path.Base(address), address
}

// OpenFeed implements format.Followable.
func (r reader) OpenFeed(context.Context, *step.Job) (format.Feed, error) {
	return &feed{location: r.location}, nil
}

// Reading implements format.Followable.
func (r reader) Reading(news format.News, _ table.Schema) plan.Op {
	return newRows{r, news.Extent.(extent)}
}

// An extent is the files of a batch, and their columns.
type extent struct {
	columns []column
	files   []*dataFile
}

// LeftBehind implements ship.LeftBehind.
func (extent) LeftBehind() {}

// newRows is the op that reads an extent.
type newRows struct {
	reader reader
	extent extent
}

func (n newRows) Profile() plan.Profile { return n.reader.Profile() }

// Open implements format.TableSource.
func (n newRows) Open(ctx context.Context, job *step.Job, _ table.Fields) (format.Table, error) {
	l := n.reader.location
	f, err := l.locate(ctx, job)
	if err != nil {
		return nil, l.explain(err)
	}
	return &view{ctx: ctx, name: l.name(), folder: f, columns: n.extent.columns, files: n.extent.files}, nil
}

// A stop is a version at which a job may be.
type stop struct {
	Table   string `json:"table"`
	Version int64  `json:"version"`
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
	// latest is the version up to which the backlog has the files.
	latest  *snapshot
	backlog lake.Backlog[stop, *dataFile]
}

func (*feed) Close() {}

func (f *feed) Next(ctx context.Context, job *step.Job, after format.Place, mostRows int64) (format.News, error) {
	news, err := f.next(ctx, job, after, mostRows)
	return news, f.location.explain(err)
}

func (f *feed) next(ctx context.Context, job *step.Job, after format.Place, mostRows int64) (format.News, error) {
	var at mark
	if after.Mark != nil && json.Unmarshal(after.Mark, &at) != nil {
		return format.News{}, lake.CannotFollow("the job's place %s is of no Delta table", after.Mark)
	}
	folder, err := f.location.locate(ctx, job)
	if err == nil {
		f.latest, err = folder.latestSince(ctx, f.latest)
	}
	if err == nil && after.Mark == nil {
		err = f.start()
	} else if err == nil {
		err = f.catchUp(ctx, at)
	}
	if err != nil {
		return format.News{}, err
	}
	counter := view{columns: f.latest.columns}
	p := f.backlog.Take(mostRows, func(f *dataFile) int64 { return int64(counter.countRows([]*dataFile{f}).Rows()) })
	if err := f.latest.checkNotVacuumed(ctx, p.Files); err != nil {
		return format.News{}, err
	}
	news, err := p.News(mark{p.Commit, p.Left}, extent{f.latest.columns, p.Files})
	// The commits that were passed over will expire.
	news.IsUrgent = after.Mark != nil && p.Commit != at.stop
	return news, err
}

// start takes all the files of the latest version.
func (f *feed) start() error {
	s := f.latest
	if !s.exists() {
		return noTable{}
	}
	f.backlog = lake.Backlog[stop, *dataFile]{}
	f.backlog.Add(stop{s.metadata.ID, s.version, true}, s.filesInFixedOrder())
	return nil
}

// filesInFixedOrder gives the same whichever checkpoint the version was made from.
func (s *snapshot) filesInFixedOrder() []*dataFile {
	return slices.SortedFunc(slices.Values(s.files), func(a, b *dataFile) int {
		return cmp.Or(cmp.Compare(a.Modified, b.Modified), strings.Compare(unescape(a.Path), unescape(b.Path)))
	})
}

// catchUp has the backlog reach from a place to the latest version.
func (f *feed) catchUp(ctx context.Context, at mark) error {
	s := f.latest
	if !s.exists() || s.metadata.ID != at.Table {
		return lake.CannotFollow("the table has been dropped or made anew since version %d", at.Version)
	}
	if isResumed := f.backlog.Resume(at.stop, at.Left); !isResumed {
		if err := f.resume(ctx, at); err != nil {
			return err
		}
	}
	last := f.backlog.Last().Version
	if last > s.version {
		return lake.CannotFollow("its log ends at version %d, but has had version %d", s.version, last)
	}
	var later []int64
	for version := last + 1; version <= s.version; version++ {
		later = append(later, version)
	}
	added, err := storage.Map(ctx, later, s.addedBy)
	if err != nil {
		return err
	}
	for i, version := range later {
		f.backlog.Add(stop{Table: at.Table, Version: version}, added[i])
	}
	return nil
}

// resume takes the files that are left of the version at a place.
func (f *feed) resume(ctx context.Context, at mark) (err error) {
	var files []*dataFile
	switch {
	case at.Left == 0:
	case at.IsWhole:
		files, err = f.latest.allAt(ctx, at.Version)
	default:
		files, err = f.latest.addedBy(ctx, at.Version)
	}
	if err != nil {
		return err
	}
	f.backlog.Add(at.stop, files)
	if isKnown := f.backlog.Resume(at.stop, at.Left); !isKnown {
		return lake.CannotFollow("version %d has fewer files than it had", at.Version)
	}
	return nil
}

func (f folder) allAt(ctx context.Context, version int64) ([]*dataFile, error) {
	log, err := f.listAll(ctx)
	if err != nil {
		return nil, err
	}
	if !log.canMake(version) {
		return nil, lake.CannotFollow("version %d has expired, and the job has read only a part of it", version)
	}
	s, err := f.replay(ctx, log, version, withoutTombstones)
	if err != nil {
		return nil, err
	}
	return s.filesInFixedOrder(), nil
}

// addedBy returns the files with the rows that a commit has added, and fails if it has taken any row away.
func (f folder) addedBy(ctx context.Context, version int64) (files []*dataFile, _ error) {
	c, err := f.commitAt(ctx, version)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, lake.CannotFollow("version %d has expired before the job read it", version)
	}
	for _, a := range c.actions {
		adds := a.Add != nil && a.Add.DataChange
		if a.Remove != nil && a.Remove.DataChange || adds && c.isRestore() {
			operation := cmp.Or(c.operation(), "no operation is named")
			return nil, lake.CannotFollow("version %d (%s) has deleted or changed rows", version, operation)
		}
		if adds {
			files = append(files, a.Add)
		}
	}
	return files, err
}

// checkNotVacuumed looks for those of some files that have been compacted.
func (s *snapshot) checkNotVacuumed(ctx context.Context, files []*dataFile) error {
	isLive := func(f *dataFile) bool { return s.live[unescape(f.Path)] != nil }
	compacted := slices.DeleteFunc(slices.Clone(files), isLive)
	_, err := storage.Map(ctx, compacted, func(ctx context.Context, f *dataFile) (any, error) {
		file, err := s.resolve(ctx, f.Path)
		if err == nil {
			_, err = lake.Stat(ctx, s.settings, file)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, lake.CannotFollow("%s was compacted and vacuumed before the job read it", unescape(f.Path))
		}
		return nil, err
	})
	return err
}
