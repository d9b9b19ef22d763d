package iceberg

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/exec/format"
)

// Expiry follows the retention policy of Iceberg's specification, with one change. A snapshot's age counts from when it
// ceased to be current, and not from when it was made. So a job that is reading last month's snapshot of a quiet table
// keeps its files, though a compaction has just followed it, and every time within the period can still be read.

// expire commits first, and only then removes the files. If it is killed in between, those are orphans.
func (m maintenance) expire() (done format.Upkeep, _ error) {
	var before *metadata
	var expiry update
	err := m.handle.change(m.ctx, nil, func(a *attempt) error {
		before, expiry = a.base, a.base.expiry(time.Now(), m.ExpireBefore)
		if !m.DryRun {
			a.update = expiry
		}
		return nil
	})
	if err != nil || expiry.isEmpty() {
		return done, err
	}
	isExpired := setOf(expiry.expired)
	// What has been committed meanwhile may need more.
	now, err := m.handle.load(m.ctx)
	if err != nil {
		return done, err
	}
	stores := withVended(m.handle.own, now.vended)
	needed, old := newReach(m.ctx, stores), newReach(m.ctx, stores)
	if err := needed.add(now, func(id int64) bool { return !m.DryRun || !isExpired[id] }); err != nil {
		return done, err
	}
	listed, err := filesIn(m.ctx, stores, now.folder("metadata"))
	if err != nil {
		return done, err
	}
	if err := needed.addNeighbors(m.handle, now, listed); err != nil {
		return done, err
	}
	old.mayLack, old.seen = true, maps.Clone(needed.seen)
	if err := old.add(before, func(id int64) bool { return isExpired[id] }); err != nil {
		return done, err
	}
	isNeeded := needed.byName()
	for _, path := range slices.Sorted(maps.Keys(old.paths)) {
		if !isNeeded(path) && now.owns(path) {
			done.Removed = append(done.Removed, path)
		}
	}
	done.Summary = fmt.Sprintf("%s and %s", counted(len(expiry.expired), "snapshot"), counted(len(done.Removed), "file"))
	if expiry.expiredRefs != nil {
		done.Summary += ", and the branches or tags " + strings.Join(expiry.expiredRefs, ", ")
	}
	return done, m.remove(stores, done.Removed)
}

// owns reports whether a file is in one of the table's folders. One that was imported from elsewhere is not its to
// remove.
func (m *metadata) owns(path string) bool {
	folders := []string{strings.TrimSuffix(m.Location, "/") + "/", m.folder("data"), m.folder("metadata")}
	return slices.ContainsFunc(folders, func(folder string) bool {
		return strings.HasPrefix(withoutScheme(path), withoutScheme(folder))
	})
}

// withoutScheme is the same for s3:// and s3a://, and for all the ways to spell a local path.
func withoutScheme(path string) string {
	if _, rest, hasScheme := strings.Cut(plain(path), "://"); hasScheme {
		return rest
	}
	return plain(path)
}

// A retention finds the snapshots that stay. Its times and ages are in milliseconds.
type retention struct {
	now int64
	// oldest, fewest and refAge hold for a ref that has no setting of its own.
	oldest, refAge     int64
	fewest             int
	byID               map[int64]*snapshot
	isKept, isOnBranch map[int64]bool
}

// newRetention lets chosen, if that is set, win over the table's property.
func (m *metadata) newRetention(now, chosen time.Time) retention {
	r := retention{now: now.UnixMilli(), byID: map[int64]*snapshot{}}
	r.isKept, r.isOnBranch = map[int64]bool{}, map[int64]bool{}
	age := m.Properties.GetInt("history.expire.max-snapshot-age-ms", int(format.DefaultRetention.Milliseconds()))
	r.oldest = r.now - int64(age)
	if !chosen.IsZero() {
		r.oldest = chosen.UnixMilli()
	}
	r.fewest = m.Properties.GetInt("history.expire.min-snapshots-to-keep", 1)
	r.refAge = int64(m.Properties.GetInt("history.expire.max-ref-age-ms", math.MaxInt))
	for i, s := range m.Snapshots {
		r.byID[s.ID] = &m.Snapshots[i]
	}
	return r
}

func (r retention) hasLapsed(named ref) bool {
	s := r.byID[named.SnapshotID]
	return s != nil && r.now-s.Timestamp > *cmp.Or(named.MaxRefAge, &r.refAge)
}

// oldestOf returns when the period of a branch starts.
func (r retention) oldestOf(named ref) int64 {
	if named.MaxSnapshotAge != nil {
		return r.now - *named.MaxSnapshotAge
	}
	return r.oldest
}

// keep keeps the snapshot of a ref, and for a branch the recent ones before it.
func (r retention) keep(named ref) {
	r.isKept[named.SnapshotID] = true
	oldest, fewest := r.oldestOf(named), *cmp.Or(named.MinSnapshotsToKeep, &r.fewest)
	child := r.byID[named.SnapshotID]
	for count := 1; named.Type != "tag" && child != nil && child.Parent != nil && count <= len(r.byID); count++ {
		r.isOnBranch[*child.Parent] = true
		if count < fewest || child.Timestamp >= oldest {
			r.isKept[*child.Parent] = true
		}
		child = r.byID[*child.Parent]
	}
}

// expiry returns the update that forgets what is too old.
func (m *metadata) expiry(now, chosen time.Time) (u update) {
	r := m.newRetention(now, chosen)
	// The first writers kept no refs.
	if m.SnapshotID != nil {
		r.keep(m.mainAt(&snapshot{ID: *m.SnapshotID}))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Refs)) {
		if name != mainBranch && r.hasLapsed(m.Refs[name]) {
			u.expiredRefs = append(u.expiredRefs, name)
		} else {
			r.keep(m.Refs[name])
		}
	}
	// After a rollback or a fast-forward, only the log says when a snapshot ceased to be current.
	ended := map[int64]int64{}
	for i := 1; i < len(m.SnapshotLog); i++ {
		ended[m.SnapshotLog[i-1].SnapshotID] = m.SnapshotLog[i].Timestamp
	}
	for _, s := range m.Snapshots {
		wasCurrent := ended[s.ID] >= r.oldestOf(m.Refs[mainBranch])
		// One that is on no branch was staged, or rolled back.
		isRecentStray := !r.isOnBranch[s.ID] && max(s.Timestamp, ended[s.ID]) >= r.oldest
		if !r.isKept[s.ID] && !wasCurrent && !isRecentStray {
			u.expired = append(u.expired, s.ID)
		}
	}
	return u
}
