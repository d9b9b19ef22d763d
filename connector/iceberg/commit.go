package iceberg

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/bucket"
)

// change commits what prepare has put into an attempt. Whenever another writer is quicker, it tries again on the newer
// version. draft, if set, stands in for a table that is missing.
func (h handle) change(ctx context.Context, draft *metadata, prepare func(*attempt) error) error {
	id := rand.Int64()
	err := bucket.UntilSettled(ctx, func(ctx context.Context) error {
		now, err := h.load(ctx)
		if errors.Is(err, errNoTable) && draft != nil {
			now, err = draft, nil
		}
		if err != nil {
			return err
		}
		a := newAttempt(ctx, withVended(h.own, now.vended), now, id)
		err = prepare(a)
		if err == nil && (now.isDraft() || !a.update.isEmpty()) {
			// A commit that is under way is seen through.
			ctx := context.WithoutCancel(ctx)
			err = h.settle(ctx, now, a.update, h.commit(ctx, a))
		}
		if err != nil && !errors.Is(err, errUnknown) {
			_ = removeFiles(context.WithoutCancel(ctx), a.stores, a.written...) // maintenance finds them
		}
		return err
	})
	if errors.Is(err, bucket.ErrConflict) {
		return conflict("the catalog has refused each attempt to commit: %v", err)
	}
	return err
}

// settle looks for an update that seems to have failed. Even a conflict may be with itself, if a gateway sent it twice.
func (h handle) settle(ctx context.Context, base *metadata, u update, failure error) error {
	if failure == nil {
		return nil
	}
	now, err := h.load(ctx)
	if err == nil && u.isIn(now, base) {
		return nil
	}
	// A commit to another branch takes our sequence number, which older servers refuse as a bad request.
	if err == nil && isRefusalOf(failure, "") && now.LastSequenceNumber != base.LastSequenceNumber {
		return &bucket.Failure{Cause: bucket.ErrConflict, Said: failure.Error()}
	}
	if err != nil && !errors.Is(err, errNoTable) && errors.Is(failure, bucket.ErrConflict) {
		failure = fmt.Errorf("%w: %s", errUnknown, err.Error())
	}
	if errors.Is(failure, errUnknown) && u.snapshot != nil {
		// It may yet land.
		const text = "%w; nothing was retried or deleted, so look for snapshot %d before you run the job again"
		return fmt.Errorf(text, failure, u.snapshot.ID)
	}
	return failure
}

// Commit implements storage.Staging.
func (w *write) Commit(_ context.Context, parts []string) error {
	ctx := context.WithoutCancel(w.ctx)
	w.parts = map[string]bool{}
	for _, part := range parts {
		w.parts[w.path+path.Base(part)] = false
	}
	files, err := w.describeParts(ctx, parts)
	if err != nil {
		return w.explain(err)
	}
	if w.change.Kind == format.ReplacePartitions && w.replaced == nil {
		w.replaced = w.newPartitions()
		for _, f := range files {
			w.replaced.add(w.replaced.valuesOf(w.replaced.spec, f))
		}
	}
	var draft *metadata
	if w.base.isDraft() {
		draft = w.base
	}
	err = w.handle.change(ctx, draft, func(a *attempt) error { return w.prepare(a, files) })
	for _, f := range files {
		w.parts[f.FilePath()] = err == nil || errors.Is(err, errUnknown)
	}
	if c := w.change.compaction; c != nil && err == nil {
		c.made += len(files)
	}
	if advance := format.AdvanceOf(w.job); advance != nil && err == nil {
		ledgerOf(w.job).tidy(ctx, advance)
	}
	return w.explain(err)
}

// prepare makes the snapshot that adds some files and removes what the change does. Without either there is none,
// unless it moves a job's position.
func (w *write) prepare(a *attempt, files []ice.DataFile) error {
	advance := format.AdvanceOf(w.job)
	if err := a.checkFence(advance); err != nil {
		return err
	}
	if err := w.defineOn(a); err != nil {
		return err
	}
	var known []*manifest
	if w.rows != nil {
		known = w.rows.listed
	}
	if err := a.readManifests(known); err != nil {
		return err
	}
	if err := w.checkConflicts(a); err != nil {
		return err
	}
	removed, err := w.removedFrom(a)
	if err != nil || len(files)+len(removed) == 0 && advance == nil {
		return err
	}
	sequence := w.change.compaction.sequence()
	if err := a.replace(removed, w.shape.currentSpec(), files, sequence); err != nil {
		return err
	}
	if w.change.Kind == format.ReplacePartitions {
		a.summary["replace-partitions"] = "true"
	}
	operation := "overwrite"
	switch {
	case w.change.compaction != nil:
		operation = sameRows
	case len(removed) == 0:
		operation = "append"
	case len(files) == 0:
		operation = "delete"
	}
	if advance != nil {
		return ledgerOf(w.job).finishBatch(a, operation, advance)
	}
	return a.finish(operation)
}

// removedFrom returns the data files that the change takes out of the table as it is now.
func (w *write) removedFrom(a *attempt) (removed []listedEntry, _ error) {
	data := those(a.manifests, (*manifest).isOfData)
	switch w.change.Kind {
	case format.Add, format.Upsert, format.ReplaceWhere:
		return nil, nil
	case format.ReplaceAll, format.Recreate:
		return entriesOf(a.ctx, data)
	case format.ReplacePartitions, format.Edit:
	}
	// A file that is written anew is in the manifest where it was found, or in one that has been made since.
	mayHaveOne := w.manifestsSince(a)
	for _, e := range w.change.rewritten {
		mayHaveOne[e.in.FilePath()] = true
	}
	replaces := w.replaced != nil && len(w.replaced.values) > 0
	var replaced pruner
	if replaces {
		replaced = w.replaced.pruner(w.rows.columns, w.format.fields)
	}
	entries, err := entriesOf(a.ctx, those(data, func(m *manifest) bool {
		return mayHaveOne[m.FilePath()] || replaces && replaced.mayHoldInManifest(m)
	}))
	if err != nil {
		return nil, err
	}
	found := map[fileID]bool{}
	for _, e := range entries {
		_, isRewritten := w.change.rewritten[idOf(e.DataFile())]
		if isRewritten {
			found[idOf(e.DataFile())] = true
		}
		if replaces && w.replaced.fieldsIn(e.in.spec) != nil && w.replaced.valuesOf(e.in.spec, e.DataFile()) == nil {
			return nil, fmt.Errorf("the partition of %s has a value that does not fit its column", e.DataFile().FilePath())
		}
		if isRewritten || replaces && w.replaced.hasAllOf(e) {
			removed = append(removed, e)
		}
	}
	if len(found) < len(w.change.rewritten) {
		return nil, conflict("it has removed a file that this job writes anew")
	}
	return removed, nil
}

// manifestsSince returns the paths of those that the job did not find.
func (w *write) manifestsSince(a *attempt) map[string]bool {
	paths := map[string]bool{}
	for _, m := range without(a.manifests, w.rows.listed) {
		paths[m.FilePath()] = true
	}
	return paths
}

// without returns the manifests that are not among some others.
func without(manifests, others []*manifest) []*manifest {
	paths := map[string]bool{}
	for _, m := range others {
		paths[m.FilePath()] = true
	}
	return slices.DeleteFunc(slices.Clone(manifests), func(m *manifest) bool { return paths[m.FilePath()] })
}
