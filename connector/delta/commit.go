package delta

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/jsondoc"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/bucket"
	"github.com/dalang/dalang/internal/system/storage"
)

// A commit is the file of the next version, which is written only if it is absent. Of the writers that try one version,
// one wins. Each other reads what the winners did, and unless that conflicts with its own change, tries the next.

// A transaction is a write whose files are finished.
type transaction struct {
	*write
	added   []*dataFile
	changes []*changesFile
	// current is the latest version that it has checked for conflicts.
	current *snapshot
	// progress is the action of a named job in the latest attempt.
	progress *progress
}

// Commit implements storage.Staging. A cancel no longer stops it, since that would leave the outcome unknown.
func (w *write) Commit(_ context.Context, parts []string) error {
	ctx := context.WithoutCancel(w.ctx)
	t, err := w.begin(ctx, parts)
	if err != nil {
		return w.explain(err)
	}
	err = t.checkInputs(ctx)
	if err == nil {
		err = bucket.UntilSettled(ctx, t.attempt)
	}
	if errors.Is(err, bucket.ErrConflict) {
		err = fmt.Errorf("%w, each time that this one tried to commit", format.ErrConflict)
	}
	if err == nil && t.advance != nil {
		t.tidy(ctx)
	}
	if storage.OutcomeOf(err) != storage.Unchanged {
		w.kept = map[string]bool{}
		for _, f := range t.added {
			w.kept[unescape(f.Path)] = true
		}
		for _, f := range t.changes {
			w.kept[unescape(f.Path)] = true
		}
	}
	return w.explain(err)
}

func (w *write) begin(ctx context.Context, parts []string) (*transaction, error) {
	for _, part := range parts {
		w.parts = append(w.parts, w.dataFolder().pathOf(part))
	}
	now := time.Now().UnixMilli()
	described, err := storage.Map(ctx, parts, func(ctx context.Context, part string) (action, error) {
		return w.describePart(ctx, part, now)
	})
	t := &transaction{write: w, current: w.target.base}
	for _, a := range described {
		if a.Add != nil {
			t.added = append(t.added, a.Add)
		}
		if a.Changes != nil {
			t.changes = append(t.changes, a.Changes)
		}
	}
	if err != nil {
		return nil, err
	}
	return t, t.keepSpellings()
}

// keepSpellings gives a new file the times of its partition as a rewritten file has them. Spark takes one without
// a zone to be in its session's, so adding a zone would move it. If the files of a partition differ, the oldest counts.
func (t *transaction) keepSpellings() error {
	d := t.target.definition
	if t.rewritten == nil || d.instantPartitions() == nil {
		return nil
	}
	parser, spelled := partitionParser{}, map[string]partitionValues{}
	for _, f := range slices.Backward(*t.rewritten) {
		key, err := parser.keyOf(f, d)
		if err != nil {
			return err
		}
		spelled[key] = f.Partition
	}
	files := slices.Clone(t.added)
	for _, f := range t.changes {
		files = append(files, &dataFile{Partition: f.Partition})
	}
	for _, f := range files {
		key, err := parser.keyOf(f, d)
		if err != nil {
			return err
		}
		if old, isRewritten := spelled[key]; isRewritten {
			for _, c := range d.instantPartitions() {
				f.Partition[c.physical] = old.of(c)
			}
		}
	}
	return nil
}

// attempt gives bucket.ErrConflict if another writer has taken the version.
func (t *transaction) attempt(ctx context.Context) error {
	winners, err := t.winners(ctx)
	// An earlier attempt that seemed to lose may have landed since.
	if err != nil || slices.ContainsFunc(winners, t.isOwn) {
		return err
	}
	if err := t.checkFence(ctx, winners); err != nil {
		return err
	}
	if err := t.catchUp(winners); err != nil {
		return err
	}
	actions, err := t.actions(ctx)
	if len(actions) == 0 || err != nil {
		return err
	}
	var text strings.Builder
	for _, a := range actions {
		text.WriteString(encode(a) + "\n")
	}
	root, version := t.current.folder, t.current.version+1
	if err := root.store.Publish(ctx, root.commitFile(version), []byte(text.String()), false); err != nil {
		if err := t.settle(ctx, version, err); err != nil {
			return err
		}
	}
	if t.wantsCheckpointAt(version) && t.target.checkCheckpointable() == nil {
		// The commit stands without one, and a later checkpoint serves as well.
		_ = root.checkpointLatest(ctx)
	}
	return nil
}

func (f folder) checkpointLatest(ctx context.Context) error {
	s, err := f.latest(ctx, withTombstones)
	if err != nil || !s.exists() {
		return err
	}
	if err := errors.Join(s.protocol.checkWritable(), s.checkCheckpointable()); err != nil {
		return err
	}
	return s.writeCheckpoint(ctx)
}

// settle looks up a commit that seems to have failed. The answer may have been lost, and even a version that is taken
// may be taken by this commit, if a gateway has sent it twice.
func (t *transaction) settle(ctx context.Context, version int64, failure error) error {
	found, err := t.current.commitAt(ctx, version)
	isTaken, isAbsent := errors.Is(failure, fs.ErrExist), errors.Is(err, fs.ErrNotExist)
	switch {
	case err == nil && t.isOwn(found):
		return nil
	case err == nil, isTaken && isAbsent:
		return bucket.ErrConflict
	case isAbsent && storage.OutcomeOf(failure) == storage.Unchanged:
		return failure
	}
	const text = "it is not known whether version %d was committed: %s; nothing was repeated or deleted, " +
		"so look for the txnId %s in the log before you run the job again"
	return storage.WithOutcome(storage.Unconfirmed, fmt.Errorf(text, version, failure.Error(), t.id))
}

func (t *transaction) isOwn(c commit) bool { return jsondoc.Member(c.info(), "txnId") == encode(t.id) }

// actions returns those that make the change to the current version, or none if it would change nothing.
func (t *transaction) actions(ctx context.Context) (actions []action, _ error) {
	removed, err := t.removedFiles()
	if err != nil {
		return nil, err
	}
	if wanted, had := t.target.definition, t.current.definition; !wanted.isLike(had) {
		if had == nil || encode(wanted.protocol) != encode(had.protocol) {
			actions = append(actions, action{Protocol: &wanted.protocol})
		}
		m := wanted.metadata
		if had != nil {
			m.ID, m.Name, m.Description = had.metadata.ID, had.metadata.Name, had.metadata.Description
		}
		actions = append(actions, action{Metadata: &m})
	}
	now := time.Now().UnixMilli()
	for _, f := range removed {
		actions = append(actions, action{Remove: f.tombstone(now, !t.isCompaction())})
	}
	for _, f := range t.added {
		actions = append(actions, action{Add: f})
	}
	for _, f := range t.changes {
		actions = append(actions, action{Changes: f})
	}
	if t.advance != nil {
		if err := t.storePosition(ctx); err != nil {
			return nil, err
		}
		actions = append(actions, action{Progress: t.progress})
	}
	if actions == nil {
		return nil, nil
	}
	if t.target.protocol.has(rowTracking) && !t.target.isOn("rowTrackingSuspended") && len(t.added) > 0 {
		mark, err := t.numberRows()
		if err != nil {
			return nil, err
		}
		actions = append(actions, action{Domain: mark})
	}
	info, err := t.info(ctx, now)
	return slices.Insert(actions, 0, action{CommitInfo: info}), err
}

func (t *transaction) removedFiles() (removed []*dataFile, _ error) {
	switch t.change.Kind {
	case format.ReplaceAll, format.Recreate:
		return t.current.files, nil
	case format.Edit:
		return *t.rewritten, nil
	case format.ReplacePartitions:
		isReplaced, err := t.replacedPartitions()
		if err != nil {
			return nil, err
		}
		for _, f := range t.current.files {
			replaced, err := isReplaced(f)
			if err != nil {
				return nil, err
			}
			if replaced {
				removed = append(removed, f)
			}
		}
	case format.Add, format.ReplaceWhere, format.Upsert:
	}
	return removed, nil
}

// replacedPartitions returns a test for a file that is in the partition of an added one.
func (t *transaction) replacedPartitions() (func(*dataFile) (bool, error), error) {
	parser, replaced := partitionParser{}, map[string]bool{}
	for _, f := range t.added {
		key, err := parser.keyOf(f, t.target.definition)
		if err != nil {
			return nil, err
		}
		replaced[key] = true
	}
	return func(f *dataFile) (bool, error) {
		key, err := parser.keyOf(f, t.target.definition)
		return replaced[key], err
	}, nil
}

// numberRows gives the rows of the added files IDs above all earlier ones, and returns the record of the highest.
func (t *transaction) numberRows() (*domainMetadata, error) {
	const domain = "delta.rowTracking"
	mark := struct {
		Highest int64 `json:"rowIdHighWaterMark"`
	}{-1}
	if old := t.current.domains[domain]; old != nil {
		if err := json.Unmarshal([]byte(old.Configuration), &mark, lenient); err != nil {
			return nil, fmt.Errorf("its domain %s is damaged: %w", domain, err)
		}
	}
	for _, f := range t.added {
		f.FirstRowID, f.RowVersion = new(mark.Highest+1), new(t.current.version+1)
		mark.Highest += f.storedRows()
	}
	return &domainMetadata{Domain: domain, Configuration: encode(mark)}, nil
}

// info returns the commitInfo, which other programs show as the table's history.
func (t *transaction) info(ctx context.Context, now int64) (jsontext.Value, error) {
	parameters := map[string]string{}
	info := map[string]any{
		"timestamp": now, "txnId": t.id, "engineInfo": "dalang", "operation": cmp.Or(t.change.Operation, "WRITE"),
		"operationParameters": parameters, "isBlindAppend": t.change.Kind == format.Add && t.sightings() == nil,
	}
	if t.change.Kind == format.Add {
		parameters["mode"] = "Append"
	} else if t.change.Kind != format.Edit {
		parameters["mode"] = "Overwrite"
	}
	if t.advance != nil {
		info[recordKey] = t.record()
	}
	if t.target.base.exists() {
		info["readVersion"] = t.target.base.version
	}
	if t.target.protocol.has(rowTracking) {
		// Rows that are copied to another file get new IDs.
		info["tags"] = map[string]string{"delta.rowTracking.preserved": fmt.Sprint(t.change.Kind != format.Edit)}
	}
	if t.target.recordsCommitTimes() {
		previous, err := recordedTime(ctx, t.current.stamp)
		if err != nil {
			return nil, err
		}
		info["inCommitTimestamp"] = max(now, previous+1)
	}
	return jsontext.Value(encode(info)), nil
}
