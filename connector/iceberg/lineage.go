package iceberg

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/dalang/dalang/internal/system/storage"
)

// A lineage goes back from a snapshot through its ancestors. Expiry takes the old ones out of the table's metadata, and
// some writers then also clear the parent of the oldest that stays. So where the line breaks off, it goes on in the
// earliest metadata file of the log that had the last snapshot found.
type lineage struct {
	ctx    context.Context
	stores storage.Settings
	// earlier has the files of the log that may still tell more, the oldest first.
	earlier []earlierFile
	byID    map[int64]*snapshot
}

func newLineage(ctx context.Context, stores storage.Settings, m *metadata) *lineage {
	l := &lineage{ctx: ctx, stores: stores, earlier: m.MetadataLog, byID: map[int64]*snapshot{}}
	l.learn(m)
	return l
}

func (l *lineage) learn(m *metadata) {
	for i, s := range m.Snapshots {
		l.byID[s.ID] = &m.Snapshots[i]
	}
}

// back returns the snapshots from one to the first that passes a test, or else to the oldest that is known.
func (l *lineage) back(from int64, isLast func(*snapshot) bool) (line []*snapshot, found bool, _ error) {
	isOnLine := map[int64]bool{}
	for s := l.byID[from]; s != nil && !isOnLine[s.ID]; s = l.parentOf(s) {
		if !isLast(s) && l.parentOf(s) == nil {
			if err := l.recall(s); err != nil {
				return nil, false, err
			}
			s = l.byID[s.ID]
		}
		line, isOnLine[s.ID] = append(line, s), true
		if isLast(s) {
			return line, true, nil
		}
	}
	return line, false, nil
}

func (l *lineage) parentOf(s *snapshot) *snapshot {
	if s.Parent == nil {
		return nil
	}
	return l.byID[*s.Parent]
}

// recall reads the earliest metadata file that has a snapshot.
func (l *lineage) recall(s *snapshot) error {
	first := slices.IndexFunc(l.earlier, func(f earlierFile) bool { return f.Timestamp >= s.Timestamp })
	if first < 0 {
		return nil
	}
	candidates := l.earlier[first:]
	l.earlier = l.earlier[:first]
	for _, f := range candidates {
		m, err := readMetadata(l.ctx, l.stores, f.File)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		if err != nil {
			return err
		}
		if m.hasSnapshot(s.ID) {
			l.learn(m)
			return nil
		}
	}
	return nil
}

// A moment orders the snapshots of a table. Format version 1 has no sequence numbers.
type moment struct {
	Sequence int64 `json:"sequence"`
	Time     int64 `json:"time"`
}

func (s *snapshot) moment() moment { return moment{s.SequenceNumber, s.Timestamp} }

func (m moment) isAfter(other moment) bool {
	return cmp.Or(cmp.Compare(m.Sequence, other.Sequence), cmp.Compare(m.Time, other.Time)) > 0
}
