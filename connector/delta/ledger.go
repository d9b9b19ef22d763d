package delta

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/dalang/dalang/internal/data/jsondoc"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/lake"
	"github.com/dalang/dalang/internal/system/storage"
)

// Each commit of a named job has a txn action, which every writer carries on through its checkpoints, and which needs
// no table feature. But that holds only a number. So the number is the version of the commit, followed by six random
// digits, and the position is in two places that it leads to:
//
//   - In that commit's commitInfo, for as long as the log has it.
//   - In a file beside the job's state, which has the number in its name. It is written before the commit, and the
//     random digits tell it from that of a rival. They are 0 after a reset.
//
// RESTORE leaves txn actions as they are. So the commits after the job's last are searched for one, and the position is
// then that of the restored version.

const (
	jobApplication = "dalang.job."
	recordKey      = "dalangJob"
	drawnNumbers   = 1_000_000
	// neverOutdated is the year 9999. So delta.setTransactionRetentionDuration never drops a job's action.
	neverOutdated = 253402214400000
)

// A jobRecord is what those two places hold.
type jobRecord struct {
	Version  int    `json:"version"`
	Position string `json:"position"`
}

func (p *progress) isReset() bool        { return p.Version%drawnNumbers == 0 }
func (p *progress) commitVersion() int64 { return p.Version / drawnNumbers }
func (p *progress) fileEnding() string   { return fmt.Sprintf("position-%d.json", p.Version) }

func (f folder) stateFolder(job string) storage.File { return f.child(lake.JobsFolder + job + "/") }

// A ledger is the format.Ledger of a table.
type ledger struct {
	location location
	settings storage.Settings
	files    format.StateFiles
	// last is the latest version that it has seen, or nil. A batch starts from that, and so reads no checkpoint.
	last *snapshot
	// known is the position that it has last found or committed.
	known knownPosition
}

// A knownPosition is that of a job in all the versions from its txn action up to some version.
type knownPosition struct {
	progress progress
	upTo     int64
	position []byte
}

// OpenLedger implements format.PositionKeeper.
func (l location) OpenLedger(_ context.Context, job *step.Job) (format.Ledger, error) {
	return &ledger{location: l, settings: job.Stores}, l.checkLatest()
}

// ledgerOf returns that of a batch's target, or nil for a job that has no name.
func ledgerOf(job *step.Job) *ledger { return lake.LedgerOf[*ledger](job) }

func (*ledger) Close() {}

// Pace implements format.Pacer.
func (*ledger) Pace() time.Duration { return time.Second }

// latest returns that version of the table in a folder.
func (l *ledger) latest(ctx context.Context, f folder) (_ *snapshot, err error) {
	l.last, err = f.latestSince(ctx, l.last)
	return l.last, err
}

func (l *ledger) load(ctx context.Context) (*snapshot, error) {
	f, err := l.location.locateWith(ctx, l.settings.Afresh())
	if err != nil {
		return nil, err
	}
	return l.latest(ctx, f)
}

func (l *ledger) Jobs(ctx context.Context) (jobs []string, _ error) {
	s, err := l.load(ctx)
	if err != nil {
		return nil, l.location.explain(err)
	}
	for _, application := range slices.Sorted(maps.Keys(s.progress)) {
		job, isOfJob := strings.CutPrefix(application, jobApplication)
		if !isOfJob {
			continue
		}
		// One whose position cannot be read is listed, so that it can be reset.
		if position, err := l.positionIn(ctx, s, job); position != nil || err != nil {
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

func (l *ledger) Position(ctx context.Context, job string) (position []byte, _ error) {
	s, err := l.load(ctx)
	if err == nil {
		position, err = l.positionIn(ctx, s, job)
	}
	return position, l.location.explain(err)
}

func (l *ledger) CopyState(ctx context.Context, job, file string, to io.Writer) error {
	f, err := l.location.locateWith(ctx, l.settings.Afresh())
	if err == nil {
		err = lake.CopyState(ctx, f.settings, f.stateFolder(job), file, to)
	}
	return l.location.explain(err)
}

func (l *ledger) Commit(ctx context.Context, advance *format.Advance) error {
	s, err := l.load(ctx)
	if err == nil && !s.exists() {
		err = errors.Join(lake.CheckFence(advance, nil, nil), noTable{})
	}
	if err == nil {
		err = s.protocol.checkWritable()
	}
	if err != nil {
		return l.location.explain(err)
	}
	nothing := sink{location: l.location, target: &target{ctx, l.location, s, s.definition}}
	w := &write{sink: nothing, ctx: ctx, id: uuid.NewString(), ledger: l, advance: advance}
	return w.Commit(ctx, nil)
}

// positionIn returns that of a job in one version.
func (l *ledger) positionIn(ctx context.Context, s *snapshot, job string) (position []byte, err error) {
	p := s.progress[jobApplication+job]
	if p == nil {
		return nil, nil
	}
	isKnown, since := l.known.progress == *p && l.known.upTo <= s.version, p.commitVersion()
	if isKnown {
		since = l.known.upTo
	}
	restore, err := s.lastRestore(ctx, since)
	switch {
	case err != nil:
	case restore != nil:
		position, err = l.positionAfter(ctx, s.folder, *restore, job)
	case p.isReset():
		position = nil
	case isKnown:
		position = l.known.position
	default:
		position, err = s.readPosition(ctx, p, job)
	}
	if err == nil {
		l.known = knownPosition{*p, s.version, position}
	}
	return position, err
}

// lastRestore returns the latest such commit after a version, or nil.
func (s *snapshot) lastRestore(ctx context.Context, after int64) (*commit, error) {
	var versions []int64
	for version := s.version; version > after; version-- {
		versions = append(versions, version)
	}
	const atOnce = 256
	for some := range slices.Chunk(versions, atOnce) {
		commits, err := storage.Map(ctx, some, func(ctx context.Context, version int64) (commit, error) {
			c, err := s.commitAt(ctx, version)
			if errors.Is(err, fs.ErrNotExist) {
				return commit{version: noVersion}, nil
			}
			return c, err
		})
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(commits, commit.isRestore); i >= 0 {
			return &commits[i], nil
		}
		if commits[len(commits)-1].version == noVersion {
			break // the rest of the log has expired
		}
	}
	return nil, nil
}

// positionAfter returns that of a job in the version which a commit has restored.
func (l *ledger) positionAfter(ctx context.Context, f folder, restore commit, job string) ([]byte, error) {
	log, err := f.listAll(ctx)
	if err != nil {
		return nil, err
	}
	// Each program spells the version as text. For a restore to a time there is none.
	spelled := jsondoc.Member(member(restore.info(), "operationParameters"), "version")
	version, err := strconv.ParseInt(strings.Trim(spelled, `"`), 10, 64)
	if err != nil || version < 0 || version >= restore.version {
		const text = "version %d has restored the table to a time, so restore it again by the number of a version"
		return nil, lake.PositionLost(job, text, restore.version)
	}
	if !log.canMake(version) {
		return nil, lake.PositionLost(job, "the table was restored to version %d, which has expired since", version)
	}
	restored, err := f.replay(ctx, log, version, withoutTombstones)
	if err != nil {
		return nil, err
	}
	return l.positionIn(ctx, restored, job)
}

// readPosition returns the one that a txn action stands for.
func (f folder) readPosition(ctx context.Context, p *progress, job string) ([]byte, error) {
	c, err := f.commitAt(ctx, p.commitVersion())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A clone has the action, but a log of its own.
	text := ""
	if slices.ContainsFunc(c.actions, func(a action) bool { return a.Progress != nil && *a.Progress == *p }) {
		text = jsondoc.Member(c.info(), recordKey)
	}
	if text == "" {
		text, err = f.readPositionFile(ctx, p, job)
	}
	var r jobRecord
	if err == nil {
		err = lake.DecodeRecord(job, []byte(text), &r)
	}
	return []byte(r.Position), err
}

func (f folder) readPositionFile(ctx context.Context, p *progress, job string) (string, error) {
	files, err := f.store.Entries(ctx, f.stateFolder(job), "", false)
	if err != nil {
		return "", err
	}
	ending := "-" + p.fileEnding()
	i := slices.IndexFunc(files, func(file storage.File) bool { return strings.HasSuffix(file.URL, ending) })
	if i < 0 {
		return "", lake.PositionLost(job, "%s lacks the position of version %d", lake.JobsFolder+job, p.commitVersion())
	}
	text, err := lake.ReadFile(ctx, files[i])
	return string(text), err
}

// checkFence fails unless the job is where its batch has started, once some commits have been made.
func (t *transaction) checkFence(ctx context.Context, winners []commit) error {
	if t.advance == nil {
		return nil
	}
	now, err := t.current.after(winners)
	if err != nil {
		return err
	}
	stored, err := t.ledger.positionIn(ctx, now, t.advance.Job)
	return lake.CheckFence(t.advance, stored, err)
}

// record is the JSON of the position after the batch.
func (t *transaction) record() jsontext.Value {
	return jsontext.Value(encode(jobRecord{lake.RecordVersion, string(t.advance.To)}))
}

// storePosition writes the job's files for a commit of the next version, and sets the action that names them.
func (t *transaction) storePosition(ctx context.Context) error {
	folder, files := t.current.stateFolder(t.advance.Job), &t.ledger.files
	if err := files.Store(ctx, folder, t.advance); err != nil {
		return err
	}
	// An earlier attempt at the same version may yet land, so this one says the same.
	if version := t.current.version + 1; t.progress == nil || t.progress.commitVersion() != version {
		t.progress = &progress{jobApplication + t.advance.Job, version * drawnNumbers, neverOutdated}
		if t.advance.To != nil {
			t.progress.Version += 1 + rand.Int64N(drawnNumbers-1)
		}
	}
	if t.advance.To == nil {
		return nil
	}
	return files.Put(ctx, folder, t.positionFile(), t.record())
}

func (t *transaction) positionFile() string {
	return format.StateFilePrefix(t.advance.Batch) + t.progress.fileEnding()
}

// tidy follows the commit of a batch.
func (t *transaction) tidy(ctx context.Context) {
	done := *t.advance
	done.Kept = append(slices.Clip(done.Kept), t.positionFile())
	t.ledger.files.Tidy(ctx, t.current.stateFolder(done.Job), &done)
	t.ledger.known = knownPosition{*t.progress, t.progress.commitVersion(), done.To}
}
