package bucket

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/system/storage"
)

// A sweep is what a commit goes on to delete.
type sweep struct {
	// needed has what would give other readers wrong rows through this job's doing, and optional what others have left.
	needed, optional []string
	// revoked has the runs that the commit has ended. Their markers go after their parts, which they hide.
	revoked []string
	// intents go after the markers.
	intents []string
	// listed has the parts of the new manifest.
	listed []string
}

func (s *folderStaging) Commit(ctx context.Context, parts []string) error {
	var lost error
	err := UntilSettled(ctx, func(ctx context.Context) error {
		err := s.commit(ctx, parts)
		if errors.Is(err, errUnknown) && lost == nil {
			// The next attempt finds the parts if this one landed. If it is still on its way, only one of them can.
			lost = err
			return ErrConflict
		}
		return err
	})
	if err != nil && lost == nil {
		return err
	}
	s.kept = parts
	if err != nil {
		s.unsure = true
		return lost
	}
	return s.removeGarbage(ctx)
}

func (s *folderStaging) removeGarbage(ctx context.Context) error {
	c := s.client
	if err := c.remove(ctx, s.sweep.needed...); err != nil {
		const text = "the new output of %s is committed, but not all obsolete parts could be deleted, so " +
			"other programs see them too; delete the parts that its %s lists as removed: %w"
		return storage.WithOutcome(storage.Committed, fmt.Errorf(text, s.Canonical(), storage.SuccessMarker, err))
	}
	// What cannot be removed of the rest is left to the next commit.
	if c.remove(ctx, s.sweep.optional...) == nil && s.removeRevoked(ctx) == nil {
		_ = c.remove(ctx, s.sweep.intents...)
	}
	return nil
}

// removeRevoked lists the folder again, since a run may have added a part just before it was revoked.
func (s *folderStaging) removeRevoked(ctx context.Context) error {
	if len(s.sweep.revoked) == 0 {
		return nil
	}
	page, err := s.client.list(ctx, s.root, true)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, part := range s.sweep.listed {
		listed[s.root+part] = true
	}
	var late, markers []string
	for _, o := range page.Objects {
		if !listed[o.Key] && slices.Contains(s.sweep.revoked, s.runOf(o.Key)) {
			late = append(late, o.Key)
		}
	}
	if err := s.client.remove(ctx, late...); err != nil {
		return err
	}
	for _, id := range s.sweep.revoked {
		markers = append(markers, run{id: id}.marker(s.root))
	}
	return s.client.remove(ctx, markers...)
}

// commit keeps this order: list, read the manifest, check and revoke markers, replace the manifest. So a run
// that is revoked here has either committed already, which fails this attempt, or fails its own.
func (s *folderStaging) commit(ctx context.Context, parts []string) error {
	c := s.client
	page, err := c.list(ctx, s.root, true)
	if err != nil {
		return err
	}
	f, err := c.readManifest(ctx, s.root)
	if err != nil || s.hasLanded(f, parts) {
		return err
	}
	jobs, err := f.Jobs.After(s.move())
	if err != nil {
		return err
	}
	f.runs, err = c.readRuns(ctx, s.root)
	if err != nil {
		return err
	}
	delete(f.intents, s.id) // this run's parts are to be listed, whatever became of its earlier attempts
	if err := s.inspect(ctx, page.Objects, f); err != nil {
		// Another commit may have come between those requests.
		now, _ := c.stat(ctx, s.root+storage.SuccessMarker)
		if now != nil && (f.success == nil || now.Version != f.success.Version) {
			return ErrConflict
		}
		return err
	}
	if f.markers[s.id].Size == 0 {
		return c.explain(s.root, errRevoked)
	}
	if err := s.checkNothingAdded(page.Objects, f); err != nil {
		return err
	}
	gone, err := s.replacedParts(page.Objects, f, parts)
	if err != nil {
		return err
	}
	revoked, err := s.revokeOthers(ctx, f.markers, gone)
	if err != nil {
		return err
	}

	next := manifest{Version: manifestVersion, Folder: checksumOf(f.url), Parts: parts, Removed: map[string]string{}}
	next.After, next.Jobs = f.lineage(), jobs
	if jobs != nil {
		next.Version = versionWithJobs
	}
	if s.mode == storage.Append && f.success != nil {
		isGone := func(part string) bool { return gone[s.root+part] }
		next.Parts = slices.DeleteFunc(append(s.oldParts(page.Objects, f), parts...), isGone)
	}
	s.sweep = sweep{revoked: revoked, intents: f.spentIntents(revoked), listed: next.Parts}
	for _, o := range s.garbage(page.Objects, f, next.Parts, gone) {
		if storage.IsPart(path.Base(o.Key)) {
			next.Removed[o.Key[len(s.root):]] = stampOf(o)
		}
		if s.mode == storage.Overwrite || gone[o.Key] || s.runOf(o.Key) == s.id {
			s.sweep.needed = append(s.sweep.needed, o.Key)
		} else {
			s.sweep.optional = append(s.sweep.optional, o.Key)
		}
	}
	return s.replaceManifest(ctx, f, next)
}

// hasLanded reports whether an earlier attempt has, whose answer was lost.
func (s *folderStaging) hasLanded(f folderState, parts []string) bool {
	if len(parts) > 0 {
		return slices.Contains(f.Parts, parts[0])
	}
	m := s.move()
	return s.intents != nil && bytes.Equal(f.Jobs.Position(m.Job), m.To)
}

func (s *folderStaging) replaceManifest(ctx context.Context, old folderState, next manifest) error {
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	terms := Terms{Condition{Absent: true}, s.protection}
	if old.success != nil {
		terms.Condition = Condition{Version: old.success.Version}
	}
	intent := intentKey(s.root, s.id, old.revision())
	repeated := slices.Contains(s.intents, intent)
	s.intents = append(s.intents, intent)
	if err := s.client.set(ctx, intent, markerText()); err != nil {
		return err
	}
	err = s.client.put(ctx, s.root+storage.SuccessMarker, text, terms)
	if errors.Is(err, ErrConflict) && !repeated {
		// No attempt on this revision can land any more. If the intent stays, Close tries again.
		_ = s.client.remove(ctx, intent)
	}
	return err
}

// contentOf returns the version of each part that counts, by its key. That of a listed part is empty: it never changes.
func contentOf(objects []Object, f folderState) map[string]string {
	content := map[string]string{}
	for _, o := range objects {
		if isDataPart(o.Key) && f.standingOf(o) != obsolete {
			content[o.Key] = o.Version
		}
	}
	for key := range f.positions {
		content[key] = ""
	}
	return content
}

func isDataPart(key string) bool {
	name := path.Base(key)
	return storage.IsPart(name) && !storage.Skipped(name, "")
}

// checkNothingAdded keeps an Overwrite from deleting rows that came while it ran, and that it cannot have read.
func (s *folderStaging) checkNothingAdded(objects []Object, f folderState) error {
	if s.mode != storage.Overwrite {
		return nil
	}
	for key, version := range contentOf(objects, f) {
		if before, existed := s.content[key]; !existed || before != version {
			const text = "another writer has added %s since this job began, which overwriting would lose; run the job again"
			return s.client.explain(s.root, fmt.Errorf(text, key[len(s.root):]))
		}
	}
	return nil
}

// replacedParts returns the keys of the parts that an Append drops.
func (s *folderStaging) replacedParts(objects []Object, f folderState, added []string) (map[string]bool, error) {
	if s.replaced == nil {
		return nil, nil
	}
	var old []string
	for key := range contentOf(objects, f) {
		old = append(old, key[len(s.root):])
	}
	parts, err := s.replaced(old, added)
	gone := map[string]bool{}
	for _, part := range parts {
		gone[s.root+part] = true
	}
	return gone, err
}

// revokeOthers ends the runs that were killed, or all if this one replaces the folder, and returns their IDs. It also
// ends those whose parts are gone, since one that has missed the answer to its commit would list them again.
func (s *folderStaging) revokeOthers(
	ctx context.Context, markers map[string]Object, gone map[string]bool,
) (revoked []string, _ error) {
	c, own := s.client, markers[s.id]
	isReplaced := map[string]bool{}
	for key := range gone {
		isReplaced[s.runOf(key)] = true
	}
	for id, marker := range markers {
		alive := marker.Size > 0 && own.Modified.Sub(marker.Modified) < abandonedAfter
		if id == s.id || s.mode == storage.Append && alive && !isReplaced[id] {
			continue
		}
		_, err := c.guarded(ctx, marker.Key, Condition{}, func(ctx context.Context) error {
			return c.bucket.Put(ctx, marker.Key, nil, Terms{})
		})
		if err != nil {
			return nil, err
		}
		revoked = append(revoked, id)
		marker.Size = 0
		markers[id] = marker
	}
	return revoked, nil
}

// oldParts returns the listed parts, and then those that the new manifest adopts: all of another system's output, so
// that they stay before the new ones, and those of this folder's own commits whose list a copied manifest has replaced.
func (s *folderStaging) oldParts(objects []Object, f folderState) []string {
	var adopted []string
	for _, o := range objects {
		if !isDataPart(o.Key) || f.names(o) || f.standingOf(o) != current {
			continue
		}
		if f.Version == 0 || f.isSigned(o) {
			adopted = append(adopted, o.Key[len(s.root):])
		}
	}
	slices.Sort(adopted)
	return slices.Concat(f.Parts, adopted)
}

// garbage lists what is not among the new parts and no other run is writing. An append keeps all that counts,
// unless it is gone.
func (s *folderStaging) garbage(
	objects []Object, old folderState, parts []string, gone map[string]bool,
) (garbage []Object) {
	kept := map[string]bool{storage.SuccessMarker: true}
	for _, part := range parts {
		kept[part] = true
	}
	for _, o := range objects {
		name, run := path.Base(o.Key), s.runOf(o.Key)
		if kept[o.Key[len(s.root):]] || run != s.id && old.markers[run].Size > 0 {
			continue
		}
		unfinished := run != "" && strings.HasPrefix(name, storage.StagingPrefix)
		replaced := s.mode != storage.Append && storage.IsOutput(name) || gone[o.Key]
		if unfinished || replaced || storage.IsPart(name) && old.standingOf(o) == obsolete {
			garbage = append(garbage, o)
		}
	}
	return garbage
}
