package bucket

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dalang/dalang/internal/system/storage"
)

// A run renews its marker. One that has not for abandonedAfter was killed.
const renewAfter, abandonedAfter = time.Minute, 15 * time.Minute

var errRevoked = errors.New("another job has replaced the folder since this one began, or took this one for dead")

// A run is one job's writing of a folder. An empty marker is revoked: its run
// cannot commit, and its parts may be removed.
type run struct {
	folder     storage.File
	id, ending string
	protection Protection
}

type folderStaging struct {
	run
	ctx     context.Context
	client  *client
	root    string
	mode    storage.Mode
	existed bool
	// replaced is that of the storage.Target.
	replaced func(old, added []string) ([]string, error)
	// move is its MoveNow.
	move func() *storage.Move
	// content is that of the folder when the run began, as contentOf gives it.
	content map[string]string
	// kept has the parts that are committed, or may be. If that is unsure the
	// marker stays, and hides them if they are not.
	kept   []string
	unsure bool
	// intents has the keys of those that the run has left.
	intents []string
	// sweep is that of the latest attempt to commit.
	sweep        sweep
	stopRenewing func()
}

func (c *client) stageFolder(ctx context.Context, target storage.Target, root string) (storage.Staging, error) {
	s := &folderStaging{ctx: ctx, client: c, root: root, mode: target.Mode, replaced: target.Replaced}
	s.move = target.MoveNow
	s.run = run{folder: c.file(Object{Key: root}), id: newRunID(c.url(root)), ending: target.Ending}
	if err := s.survey(ctx); err != nil {
		return nil, err
	}
	renewing, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	s.stopRenewing = func() { stop(); renewer.Wait() }
	if err := c.set(ctx, s.marker(root), markerText()); err != nil {
		s.Close()
		return nil, err
	}
	renewer.Go(func() { s.renew(renewing) })
	return s, nil
}

// survey checks that the folder may be written, and notes what it holds.
func (s *folderStaging) survey(ctx context.Context) error {
	c := s.client
	page, err := c.list(ctx, s.root, true)
	if err != nil {
		return err
	}
	f, err := c.readState(ctx, s.root, page.Objects)
	if err != nil {
		return err
	}
	if err := s.inspect(ctx, page.Objects, f); err != nil {
		return err
	}
	if len(page.Objects) == 0 && s.root != "" {
		if o, _ := c.stat(ctx, strings.TrimSuffix(s.root, "/")); o != nil && o.Size > 0 {
			return storage.WrongKind(s.Canonical(), false)
		}
	}
	s.existed = f.success != nil
	s.content = contentOf(page.Objects, f)

	models := slices.Sorted(maps.Keys(s.content))
	switch {
	case len(models) == 0:
		s.protection, err = c.inherit(s.root, f.success)
		return err
	case s.mode == storage.Append && s.replaced == nil:
		// Nothing is replaced, so one part is model enough, and an append costs the same in a folder of any size.
		models = models[len(models)-1:]
	default:
		// Deleting a key that is not there shows, before any work, whether the old parts could be deleted.
		if err := c.remove(ctx, s.root+storage.StagingPrefix+rand.Text()); err != nil {
			return fmt.Errorf("overwriting %s takes the right to delete its old parts: %w", s.Canonical(), err)
		}
	}
	s.protection, err = c.inheritFrom(ctx, s.root, models)
	return err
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
			unrevoked := Terms{Condition: Condition{Version: marker.Version}}
			_ = s.client.put(ctx, marker.Key, markerText(), unrevoked) // the next turn tries again
		}
	}
}

func (s *folderStaging) Place() storage.Place { return s.run }
func (s *folderStaging) Existed() bool        { return s.existed }
func (s *folderStaging) Canonical() string    { return strings.TrimSuffix(s.folder.URL, "/") }

// CreatePart implements storage.Place.
func (r run) CreatePart(ctx context.Context, folder string, partition int) (io.WriteCloser, string, error) {
	const attemptLetters = 8
	s, err := storage.Holding(r.folder)
	if err != nil {
		return nil, "", err
	}
	c, root, err := s.(store).connect(ctx, r.folder)
	if err != nil {
		return nil, "", err
	}
	folder = folderOf(folder)
	depth := strings.Count(folder, "/")
	attempt := rand.Text()[:attemptLetters]
	name := fmt.Sprintf("%spart-%05d-%s-%d-%s%s", folder, partition, r.id, depth, attempt, r.ending)
	w := c.newWriter(ctx, root+name, Terms{Protection: r.protection})
	return partWriter{plainWriter{w}, r, root}, name, nil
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
func (s *folderStaging) inspect(ctx context.Context, objects []Object, f folderState) error {
	if f.success != nil && s.mode == storage.Create {
		return storage.Exists(s.Canonical())
	}
	for _, o := range objects {
		name := o.Key[len(s.root):]
		_, running := f.markers[s.runOf(o.Key)]
		if f.success == nil && f.mayHaveCommitted(s.runOf(o.Key)) {
			// The manifest has been deleted, and may have listed this part.
			running = false
		}
		folders := strings.Split(name, "/")
		switch base := folders[len(folders)-1]; {
		case running || strings.HasPrefix(name, markerPrefix) || name == storage.SuccessMarker:
		case folders[0] == storage.StateFolder:
		case strings.HasPrefix(base, storage.StagingPrefix) || strings.HasPrefix(base, LockPrefix):
		case s.mode == storage.Create:
			return storage.Exists(s.Canonical())
		case !storage.IsOutput(base) || base == storage.SuccessMarker ||
			slices.ContainsFunc(folders[:len(folders)-1], func(folder string) bool { return !strings.Contains(folder, "=") }):
			return storage.NotOutput(s.Canonical(), name)
		case f.success == nil:
			return storage.Incomplete(s.Canonical())
		}
	}
	if s.mode == storage.Append {
		return s.refuseDoubtful(ctx, objects, f)
	}
	return nil
}

// refuseDoubtful fails if a part is doubtful, unless its run has taken it back since the listing.
func (s *folderStaging) refuseDoubtful(ctx context.Context, objects []Object, f folderState) error {
	for _, o := range objects {
		if !isDataPart(o.Key) || !f.isDoubtful(o) {
			continue
		}
		still, err := s.client.stat(ctx, o.Key)
		if err != nil {
			return err
		}
		if still != nil {
			return s.client.unclearError(f, o)
		}
	}
	return nil
}

// Close revokes the marker first, so that an attempt which ends later removes its own part.
// The intents go last: a marker without them would say that the run has not committed.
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
		err = cmp.Or(err, c.remove(ctx, strays...))
		if err != nil || s.unsure {
			return err
		}
		if err := c.remove(ctx, marker); err != nil {
			return err
		}
		return c.remove(ctx, s.intents...)
	})
}
