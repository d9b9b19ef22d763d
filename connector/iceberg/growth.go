package iceberg

import (
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/exec/format"
)

// A commit writes the list of all manifests anew, and the metadata with all snapshots. A follower commits for ever, so
// it bounds both. It merges manifests as Iceberg's own library does. Once the table has many snapshots, it forgets
// those that the table's retention has done with, and slows down so that this period holds about mostSnapshots.
//
// It keeps all that are within the period. Readers of appends need them, and a gap among them would have the expiry of
// Iceberg's library take the earlier ones for rolled back, and remove their live files.

const (
	manySnapshots, mostSnapshots = 1000, 10_000
	usualPace                    = time.Second
)

// mergeManyManifests merges those that the snapshot keeps of its parent's.
func (a *attempt) mergeManyManifests() error {
	const usualLeast = 100
	properties := a.base.Properties
	if strings.EqualFold(properties["commit.manifest-merge.enabled"], "false") {
		return nil
	}
	// A large one stays as it is, or else each merge would take longer than the one before.
	const largeBytes = 128 << 10
	small := those(a.manifests, func(m *manifest) bool { return m.Length() < largeBytes })
	if len(small) < properties.GetInt("commit.manifest.min-count-to-merge", usualLeast) {
		return nil
	}
	groups := those(a.base.packManifests(small), func(group []*manifest) bool { return len(group) > 1 })
	return a.rewrite(groups, func(e listedEntry) ice.ManifestEntry {
		return carried(e, ice.EntryStatusEXISTING, e.DataFile())
	})
}

// hasManyToExpire reports whether expiry is worth a commit of its own.
func (m *metadata) hasManyToExpire() bool {
	const worthwhile = 100
	if len(m.Snapshots) < manySnapshots || !m.mayRemoveFiles() {
		return false
	}
	return len(m.expiry(time.Now(), time.Time{}).expired) >= worthwhile
}

func (m *metadata) pace() time.Duration {
	if len(m.Snapshots) < manySnapshots {
		return usualPace
	}
	r := m.newRetention(time.Now(), time.Time{})
	millis := min(r.now-r.oldestOf(m.Refs[mainBranch]), format.DefaultRetention.Milliseconds())
	period := time.Duration(millis) * time.Millisecond
	return max(period/mostSnapshots, usualPace)
}
