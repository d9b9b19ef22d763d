package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/dalang/dalang/internal/io/lake"
	"github.com/dalang/dalang/internal/system/storage"
)

// A snapshot is a table at one version. It never changes once it is made.
type snapshot struct {
	folder
	// definition is nil, and the version noVersion, for a table that does not exist.
	*definition
	version int64
	// stamp is a file of the log that has that version. While it is there, this is still the same table.
	stamp storage.File
	// files are in the order in which they were written.
	files []*dataFile
	state
}

// A state is what replaying actions gives: for each key, the last one wins.
type state struct {
	lastProtocol *protocol
	lastMetadata *metadata
	// live goes by paths without escapes.
	live     map[string]*dataFile
	progress map[string]*progress
	domains  map[string]*domainMetadata
	// tombstones is nil if nobody needs them.
	tombstones map[fileKey]*tombstone
	// added counts the files that have been numbered.
	added int64
}

type fileKey struct{ path, vector string }

// Only checkpoints and vacuuming need the tombstones.
const withoutTombstones, withTombstones = false, true

func newState(keepsTombstones bool) state {
	s := state{live: map[string]*dataFile{}, progress: map[string]*progress{}, domains: map[string]*domainMetadata{}}
	if keepsTombstones {
		s.tombstones = map[fileKey]*tombstone{}
	}
	return s
}

// apply takes the actions of one commit or checkpoint in any order. A commit that gives a file another deletion vector
// removes it with the old one, so a tombstone drops only the file that has its vector.
func (s *state) apply(actions []action) {
	for _, a := range actions {
		s.lastProtocol, s.lastMetadata = cmp.Or(a.Protocol, s.lastProtocol), cmp.Or(a.Metadata, s.lastMetadata)
		if a.Progress != nil {
			s.progress[a.Progress.Application] = a.Progress
		}
		if a.Domain != nil && a.Domain.Removed {
			delete(s.domains, a.Domain.Domain)
		} else if a.Domain != nil {
			s.domains[a.Domain.Domain] = a.Domain
		}
		if a.Remove != nil {
			s.remove(a.Remove)
		}
		if a.Add != nil {
			s.add(a.Add)
		}
	}
}

func (s *state) add(f *dataFile) {
	path := unescape(f.Path)
	f.number = s.added
	s.added++
	s.live[path] = f
	if len(s.tombstones) > 0 {
		delete(s.tombstones, fileKey{path, f.Vector.id()})
	}
}

func (s *state) remove(t *tombstone) {
	key := fileKey{unescape(t.Path), t.Vector.id()}
	if f := s.live[key.path]; f != nil && f.Vector.id() == key.vector {
		delete(s.live, key.path)
	}
	if s.tombstones != nil {
		s.tombstones[key] = t
	}
}

// A noTable is the error for a folder without a commit.
type noTable struct{}

func (noTable) Error() string { return "there is no Delta table, since no commit is in " + logFolder }
func (noTable) Unwrap() error { return fs.ErrNotExist }

// latest is also for a table that does not exist.
func (f folder) latest(ctx context.Context, keepsTombstones bool) (*snapshot, error) {
	l, err := f.listRecent(ctx)
	if err != nil {
		return nil, err
	}
	return f.replay(ctx, l, l.latest, keepsTombstones)
}

// latestSince is latest without tombstones, for one who may know an earlier version. It reads only the commits since.
// If there are none, it has asked the store for two files, and listed nothing.
func (f folder) latestSince(ctx context.Context, known *snapshot) (*snapshot, error) {
	if known == nil || !known.exists() || known.URL != f.URL {
		return f.latest(ctx, withoutTombstones)
	}
	s := *known
	s.folder = f
	_, nextErr := lake.Stat(ctx, f.settings, f.commitFile(s.version+1))
	stamp, stampErr := lake.Stat(ctx, f.settings, s.stamp)
	for _, err := range []error{nextErr, stampErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	// A store may tell the time of a file in whole seconds, and list it with more digits.
	told, listed := stamp.Modified, s.stamp.Modified
	isSameTime := told.Equal(listed) || f.Remote() && told.Unix() == listed.Unix()
	if stampErr != nil || stamp.Size != s.stamp.Size || !isSameTime {
		return f.latest(ctx, withoutTombstones)
	}
	if nextErr != nil {
		return &s, nil
	}
	log, err := f.listFrom(ctx, s.version)
	if err != nil {
		return nil, err
	}
	files, missing := log.commitsBetween(s.version, log.latest)
	if missing != noVersion {
		return f.latest(ctx, withoutTombstones)
	}
	commits, err := storage.Map(ctx, files, readCommit)
	if err != nil {
		return nil, err
	}
	return s.after(commits)
}

// replay makes a version of the latest checkpoint that is not after it, and the commits since.
func (f folder) replay(ctx context.Context, l listing, version int64, keepsTombstones bool) (*snapshot, error) {
	start := l.checkpointUpTo(version)
	files, missing := l.commitsBetween(start.version, version)
	if missing != noVersion {
		const text = "version %d cannot be made, since the log lacks the commit of version %d, and any checkpoint between"
		return nil, fmt.Errorf(text, version, missing)
	}
	s := &snapshot{folder: f, version: start.version, state: newState(keepsTombstones)}
	if start.version != noVersion {
		actions, err := f.readCheckpoint(ctx, start, keepsTombstones)
		if err != nil {
			return nil, err
		}
		s.apply(actions)
		s.stamp = cmp.Or(l.commits[start.version], start.files[0])
	}
	commits, err := storage.Map(ctx, files, readCommit)
	if err != nil || version == noVersion {
		return s, err
	}
	return s, s.finish(commits)
}

// after returns the snapshot that some later commits make.
func (s *snapshot) after(commits []commit) (*snapshot, error) {
	if len(commits) == 0 {
		return s, nil
	}
	next := *s
	next.live, next.tombstones = maps.Clone(s.live), maps.Clone(s.tombstones)
	next.progress, next.domains = maps.Clone(s.progress), maps.Clone(s.domains)
	return &next, next.finish(commits)
}

func (s *snapshot) finish(commits []commit) (err error) {
	for _, c := range commits {
		s.apply(c.actions)
		s.version, s.stamp = c.version, c.file
	}
	if s.lastProtocol == nil || s.lastMetadata == nil {
		return errors.New("its log is damaged: it has no protocol or no metadata")
	}
	s.files = slices.AppendSeq(make([]*dataFile, 0, len(s.live)), maps.Values(s.live))
	slices.SortFunc(s.files, func(a, b *dataFile) int {
		return cmp.Or(cmp.Compare(a.Modified, b.Modified), cmp.Compare(a.number, b.number))
	})
	s.definition, err = newDefinition(*s.lastProtocol, *s.lastMetadata)
	return err
}

func (s *snapshot) exists() bool { return s.version != noVersion }
