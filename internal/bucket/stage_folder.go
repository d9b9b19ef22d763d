package bucket

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dalang/dalang/internal/storage"
)

// A run renews its marker. One that has not for abandonedAfter was killed.
const renewAfter, abandonedAfter = time.Minute, 15 * time.Minute

var errRevoked = errors.New("another job has replaced the folder since this one began, or took this one for dead")

// A run is one job's writing of a folder. An empty marker is revoked: its run cannot commit, and its parts may be removed.
type run struct {
	folder     storage.File
	id, ending string
}

type folderStaging struct {
	run
	ctx     context.Context
	client  *client
	root    string
	mode    storage.Mode
	existed bool
	// kept has the parts that are committed, or may be. If that is unsure the marker stays, and hides them if they are not.
	kept   []string
	unsure bool
	// sweep removes what the latest attempt to commit makes garbage.
	sweep        func()
	stopRenewing func()
}

func (c *client) stageFolder(ctx context.Context, target storage.Target, root string) (storage.Staging, error) {
	const idLetters = 16
	s := &folderStaging{ctx: ctx, client: c, root: root, mode: target.Mode}
	s.run = run{c.file(Object{Key: root}), rand.Text()[:idLetters], target.Ending}
	page, err := c.list(ctx, root, true)
	if err != nil {
		return nil, err
	}
	f, err := c.readState(ctx, root)
	if err = cmp.Or(err, s.inspect(page.Objects, f)); err != nil {
		return nil, err
	}
	if s.existed = f.success != nil; len(page.Objects) == 0 && root != "" {
		if o, _ := c.stat(ctx, strings.TrimSuffix(root, "/")); o != nil && o.Size > 0 {
			return nil, storage.WrongKind(s.Canonical(), false)
		}
	}
	renewing, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	s.stopRenewing = func() { stop(); renewer.Wait() }
	if err := c.do(ctx, root, func() error { return c.bucket.Put(ctx, s.marker(root), markerText(), Condition{}) }); err != nil {
		s.Close()
		return nil, err
	}
	renewer.Go(func() { s.renew(renewing) })
	return s, nil
}

func markerText() []byte { return time.Now().UTC().AppendFormat(nil, time.RFC3339Nano) }

func (r run) marker(root string) string { return root + markerPrefix + r.id }

// alive returns the run's marker, unless it has been revoked.
func (r run) alive(ctx context.Context, c *client, root string) (*Object, error) {
	marker, err := c.stat(ctx, r.marker(root))
	if err == nil && (marker == nil || marker.Size == 0) {
		return nil, c.explain(root, errRevoked)
	}
	return marker, err
}

func (s *folderStaging) renew(ctx context.Context) {
	ticks := time.NewTicker(renewAfter)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		if marker, err := s.alive(ctx, s.client, s.root); err == nil {
			_ = s.client.put(ctx, marker.Key, markerText(), Condition{Version: marker.Version}) // the next turn tries again
		}
	}
}

func (s *folderStaging) Place() storage.Place { return s.run }
func (s *folderStaging) Existed() bool        { return s.existed }
func (s *folderStaging) Canonical() string    { return strings.TrimSuffix(s.folder.URL, "/") }

// CreatePart implements storage.Place.
func (r run) CreatePart(ctx context.Context, folder string, partition int) (io.WriteCloser, string, error) {
	const attemptLetters = 8
	s, err := storage.For(r.folder.URL)
	if err != nil {
		return nil, "", err
	}
	c, root, err := s.(store).connect(ctx, r.folder)
	if err != nil {
		return nil, "", err
	}
	folder = folderOf(folder)
	name := fmt.Sprintf("%spart-%05d-%s-%d-%s%s", folder, partition, r.id, strings.Count(folder, "/"), rand.Text()[:attemptLetters], r.ending)
	return partWriter{plainWriter{c.newWriter(ctx, root+name, Condition{})}, r, root}, name, nil
}

type partWriter struct {
	plainWriter
	run  run
	root string
}

// Close removes the part again if its run has ended, since nobody else would.
func (w partWriter) Close() error {
	err := w.plainWriter.Close()
	if err == nil {
		_, err = w.run.alive(w.ctx, w.client, w.root)
	}
	if err != nil {
		tidy(w.ctx, func(ctx context.Context) error { return w.client.remove(ctx, w.key) })
	}
	return err
}

// runOf returns the run that is writing or wrote a key of this folder, or nothing.
func (s *folderStaging) runOf(key string) string {
	if run, root, _ := originOf(unhide(key)); root == s.root {
		return run
	}
	return ""
}

// inspect checks that the mode allows what is in the folder.
func (s *folderStaging) inspect(objects []Object, f folderState) error {
	if f.success != nil && s.mode == storage.Create {
		return storage.Exists(s.Canonical())
	}
	for _, o := range objects {
		name := o.Key[len(s.root):]
		_, running := f.markers[s.runOf(o.Key)]
		folders := strings.Split(name, "/")
		switch base := folders[len(folders)-1]; {
		case running || strings.HasPrefix(name, markerPrefix) || strings.HasPrefix(base, storage.StagingPrefix) || strings.HasPrefix(base, LockPrefix) || name == storage.SuccessMarker:
		case s.mode == storage.Create:
			return storage.Exists(s.Canonical())
		case !storage.IsOutput(base) || base == storage.SuccessMarker ||
			slices.ContainsFunc(folders[:len(folders)-1], func(folder string) bool { return !strings.Contains(folder, "=") }):
			return storage.NotOutput(s.Canonical(), name)
		case f.success == nil:
			return storage.Incomplete(s.Canonical())
		}
	}
	return nil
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
	if s.unsure = err != nil && lost != nil; err == nil || s.unsure {
		s.kept = parts
	}
	if s.unsure {
		return lost
	} else if err == nil {
		s.sweep()
	}
	return err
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
	if err != nil || slices.Contains(f.Parts, parts[0]) {
		return err
	} else if f.markers, err = c.readMarkers(ctx, s.root); err != nil {
		return err
	}
	if err := s.inspect(page.Objects, f); err != nil {
		// A first commit may have come between those requests.
		if now, _ := c.stat(ctx, s.root+storage.SuccessMarker); now != nil && f.success == nil {
			return ErrConflict
		}
		return err
	}
	revoked, err := s.revokeOthers(ctx, f.markers)
	if err != nil {
		return err
	}
	next, only := manifest{manifestVersion, parts}, Condition{Absent: true}
	if f.success != nil {
		if only = (Condition{Version: f.success.Version}); s.mode == storage.Append {
			next.Parts = append(s.oldParts(page.Objects, f), parts...)
		}
	}
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	s.sweep = func() {
		// The commit has happened, so what cannot be removed is left to the next.
		if c.remove(ctx, s.garbage(page.Objects, f, next)...) == nil {
			_ = c.remove(ctx, revoked...)
		}
	}
	return c.put(ctx, s.root+storage.SuccessMarker, text, only)
}

// revokeOthers ends the runs that were killed, or all if this one replaces the folder. It leaves the rest in markers.
func (s *folderStaging) revokeOthers(ctx context.Context, markers map[string]Object) (revoked []string, _ error) {
	own := markers[s.id]
	if own.Size == 0 {
		return nil, s.client.explain(s.root, errRevoked)
	}
	for _, marker := range markers {
		if marker.Key == own.Key || s.mode == storage.Append && marker.Size > 0 && own.Modified.Sub(marker.Modified) < abandonedAfter {
			continue
		} else if err := s.client.set(ctx, marker.Key, nil); err != nil {
			return nil, err
		}
		revoked = append(revoked, marker.Key)
		marker.Size = 0
		markers[strings.TrimPrefix(marker.Key, s.root+markerPrefix)] = marker
	}
	return revoked, nil
}

// oldParts adopts those of another system's output.
func (s *folderStaging) oldParts(objects []Object, f folderState) []string {
	parts := slices.Clone(f.Parts)
	if f.Version == 0 {
		for _, o := range objects {
			if storage.IsPart(path.Base(o.Key)) && f.counts(o.Key) {
				parts = append(parts, o.Key[len(s.root):])
			}
		}
		slices.Sort(parts)
	}
	return parts
}

// garbage lists what the new manifest does not name and no run is writing. An append removes only what runs have left.
func (s *folderStaging) garbage(objects []Object, old folderState, next manifest) (keys []string) {
	named := map[string]bool{storage.SuccessMarker: true}
	for _, part := range next.Parts {
		named[part] = true
	}
	candidates := map[string]bool{}
	for _, o := range objects {
		candidates[o.Key] = true
	}
	for _, part := range old.Parts {
		candidates[s.root+part] = true
	}
	for key := range candidates {
		run := s.runOf(key)
		if !named[key[len(s.root):]] && old.markers[run].Size == 0 && (run != "" || s.mode != storage.Append && storage.IsOutput(path.Base(key))) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Close revokes the marker first, so that an attempt which ends later removes its own part.
func (s *folderStaging) Close() {
	s.stopRenewing()
	c, marker := s.client, s.marker(s.root)
	kept := map[string]bool{}
	for _, part := range s.kept {
		kept[s.root+part] = true
	}
	tidy(s.ctx, func(ctx context.Context) error {
		if err := c.set(ctx, marker, nil); err != nil {
			return err
		}
		page, err := c.list(ctx, s.root, true)
		var strays []string
		for _, o := range page.Objects {
			if s.runOf(o.Key) == s.id && !kept[o.Key] {
				strays = append(strays, o.Key)
			}
		}
		if err = cmp.Or(err, c.remove(ctx, strays...)); err != nil || s.unsure {
			return err
		}
		return c.remove(ctx, marker)
	})
}
