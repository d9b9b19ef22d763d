package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/lake"
	"github.com/dalang/dalang/internal/system/storage"
)

// Each commit of a named job makes a snapshot, even without rows, since the branch is all that a REST catalog can be
// asked to compare. It stores the position twice, under the key dalang.job.NAME:
//
//   - In the snapshot's summary. The job is where its last snapshot among the ancestors of the branch says, so
//     a rollback takes the position back with the rows.
//   - In the table's properties, which outlast expiry. That counts once the job's snapshots are older than all known.
//     A reset leaves the key there, since it too can be rolled back.

const jobKey = "dalang.job."

// A jobRecord is the value of that key. A summary has only the first two fields.
type jobRecord struct {
	Version int `json:"version"`
	// Position is empty after a reset.
	Position string `json:"position"`
	// Table is its UUID, since properties get copied to other tables.
	Table string `json:"table,omitzero"`
	// First and Last are those of the job's snapshots.
	First moment `json:"first,omitzero"`
	Last  moment `json:"last,omitzero"`
}

func (r jobRecord) position() []byte {
	if r.Position == "" {
		return nil
	}
	return []byte(r.Position)
}

func (r jobRecord) String() string {
	text, _ := json.Marshal(r) // it is plain data
	return string(text)
}

// recordOf returns the one in the properties, which is zero for a job that has never written the table.
func (m *metadata) recordOf(job string) (r jobRecord, _ error) {
	text := m.Properties[jobKey+job]
	// A table without a snapshot has been replaced by an empty one.
	if text == "" || m.SnapshotID == nil {
		return r, nil
	}
	if err := lake.DecodeRecord(job, []byte(text), &r); err != nil || r.Table != m.UUID {
		return jobRecord{}, err
	}
	return r, nil
}

func (m *metadata) positionOf(ctx context.Context, stores storage.Settings, job string) ([]byte, error) {
	latest, err := m.recordOf(job)
	if latest.Table == "" {
		return nil, err
	}
	isOfJob := func(s *snapshot) bool { return s.Summary[jobKey+job] != "" }
	line, found, err := newLineage(ctx, stores, m).back(*m.SnapshotID, isOfJob)
	if err != nil || len(line) == 0 {
		return latest.position(), err
	}
	switch oldest := line[len(line)-1]; {
	case found:
		var r jobRecord
		err := lake.DecodeRecord(job, []byte(oldest.Summary[jobKey+job]), &r)
		return r.position(), err
	case latest.First.Sequence > oldest.SequenceNumber:
		return nil, nil // all of the job's commits have been rolled back
	case latest.Last.isAfter(oldest.moment()):
		const text = "the table was rolled back, and its history before snapshot %d is gone"
		return nil, lake.PositionLost(job, text, oldest.ID)
	}
	return latest.position(), nil
}

// checkFence takes nil for a job that has no name.
func (a *attempt) checkFence(advance *format.Advance) error {
	if advance == nil {
		return nil
	}
	stored, err := a.base.positionOf(a.ctx, a.stores, advance.Job)
	return lake.CheckFence(advance, stored, err)
}

// finishBatch is finish for a snapshot that moves a position.
func (l *ledger) finishBatch(a *attempt, operation string, advance *format.Advance) (err error) {
	l.folder, err = a.base.stateFolder(a.ctx, a.stores, advance.Job)
	if err != nil {
		return err
	}
	if err := l.files.Store(a.ctx, l.folder, advance); err != nil {
		return err
	}
	if err := a.mergeManyManifests(); err != nil {
		return err
	}
	key, r := jobKey+advance.Job, jobRecord{Version: lake.RecordVersion, Position: string(advance.To)}
	a.summary[key] = r.String()
	if err := a.finish(operation); err != nil {
		return err
	}
	l.last = a.base
	r.Table, r.Last = a.base.UUID, a.update.snapshot.moment()
	r.First = r.Last
	if old, _ := a.base.recordOf(advance.Job); old.Table != "" { // the fence has read it
		r.First = old.First
	}
	properties := ice.Properties{}
	maps.Copy(properties, a.update.properties)
	properties[key] = r.String()
	a.update.properties = properties
	return nil
}

// stateFolder has the UUID in its name, since a table that was renamed may share the location.
func (m *metadata) stateFolder(ctx context.Context, stores storage.Settings, job string) (storage.File, error) {
	path := strings.TrimSuffix(m.Location, "/") + "/" + lake.JobsFolder + job + "." + m.UUID
	store, _, err := locate(ctx, stores, path, 0)
	if err != nil {
		return storage.File{}, err
	}
	return storage.LocateFolder(ctx, store, plain(path))
}

// A ledger is the format.Ledger of a table.
type ledger struct {
	location location
	handle   handle
	files    format.StateFiles
	// folder is that of the last commit's state files.
	folder storage.File
	// last is the latest version that it has seen, or nil.
	last *metadata
}

// OpenLedger implements format.PositionKeeper.
func (l location) OpenLedger(ctx context.Context, job *step.Job) (format.Ledger, error) {
	h, err := l.connectToChange(context.WithoutCancel(ctx), job)
	if err != nil {
		return nil, l.explain(err)
	}
	return &ledger{location: l, handle: h}, nil
}

// ledgerOf returns that of a batch's target, or nil for a job that has no name.
func ledgerOf(job *step.Job) *ledger { return lake.LedgerOf[*ledger](job) }

func (*ledger) Close() {}

// load gives nil for a table that is missing.
func (l *ledger) load(ctx context.Context) (m *metadata, err error) {
	l.last, err = l.handle.load(ctx)
	if errors.Is(err, errNoTable) {
		return nil, nil
	}
	return l.last, l.location.explain(err)
}

func (l *ledger) storesFor(m *metadata) storage.Settings {
	return withVended(l.handle.own.Afresh(), m.vended)
}

func (l *ledger) Jobs(ctx context.Context) (jobs []string, _ error) {
	m, err := l.load(ctx)
	if m == nil || err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(m.Properties)) {
		job, isOfJob := strings.CutPrefix(key, jobKey)
		if !isOfJob {
			continue
		}
		// One whose position cannot be read is listed, so that it can be reset.
		if position, err := m.positionOf(ctx, l.storesFor(m), job); position != nil || err != nil {
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

func (l *ledger) Position(ctx context.Context, job string) ([]byte, error) {
	m, err := l.load(ctx)
	if m == nil || err != nil {
		return nil, err
	}
	position, err := m.positionOf(ctx, l.storesFor(m), job)
	return position, l.location.explain(err)
}

func (l *ledger) CopyState(ctx context.Context, job, file string, to io.Writer) error {
	if l.last == nil {
		return l.location.explain(errNoTable)
	}
	stores := l.storesFor(l.last)
	folder, err := l.last.stateFolder(ctx, stores, job)
	if err == nil {
		err = lake.CopyState(ctx, stores, folder, file, to)
	}
	return l.location.explain(err)
}

func (l *ledger) Commit(ctx context.Context, advance *format.Advance) error {
	err := l.handle.change(ctx, nil, func(a *attempt) error {
		if err := a.checkFence(advance); err != nil {
			return err
		}
		if err := a.readManifests(nil); err != nil {
			return err
		}
		return l.finishBatch(a, "append", advance)
	})
	if errors.Is(err, errNoTable) {
		err = errors.Join(lake.CheckFence(advance, nil, nil), err)
	}
	if err == nil {
		l.tidy(ctx, advance)
	}
	return l.location.explain(err)
}

// tidy follows a commit. What it fails to do is left to the next.
func (l *ledger) tidy(ctx context.Context, advance *format.Advance) {
	l.files.Tidy(ctx, l.folder, advance)
	if l.last.hasManyToExpire() {
		_ = l.handle.change(ctx, nil, func(a *attempt) error {
			a.update = a.base.expiry(time.Now(), time.Time{})
			return nil
		})
	}
}

// Pace implements format.Pacer.
func (l *ledger) Pace() time.Duration {
	if l.last == nil {
		return usualPace
	}
	return l.last.pace()
}
