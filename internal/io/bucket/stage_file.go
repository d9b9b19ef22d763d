package bucket

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/system/storage"
)

const (
	// mostConflicts bounds how often a step starts again because another writer came first.
	mostConflicts = 50
	tidyTime      = 5 * time.Second
	// A hidden file beside a target that is so old was left by a killed run.
	abandonedFileAge = 7 * 24 * time.Hour
)

// Stage implements storage.Store.
func (s store) Stage(ctx context.Context, target storage.Target) (storage.Staging, error) {
	if err := storage.CheckWritable(target.URL); err != nil {
		return nil, err
	}
	c, key, err := s.reach(ctx, target.URL)
	if err != nil {
		return nil, err
	}
	if err := storage.CheckOutsideTables(ctx, s, target.URL); err != nil {
		return nil, err
	}
	if storage.IsFolder(target.URL) {
		return c.stageFolder(ctx, target, key)
	}
	// The listing comes first, since its errors say most.
	var within Page
	err = c.do(ctx, key, func() (err error) {
		within, err = c.bucket.List(ctx, folderOf(key), false, "")
		return err
	})
	if key == "" || len(within.Objects)+len(within.Folders) > 0 {
		return nil, storage.WrongKind(c.url(key), true)
	}
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	staging := &fileStaging{Target: target, ctx: ctx, client: c, key: key}
	old, statErr := c.stat(ctx, key)
	// S3 refuses to say that a key is missing to one who may not list. The upload shows whether they may write.
	denied, _ := errors.AsType[*Failure](err)
	blind := denied != nil && denied.Code == "AccessDenied" && errors.Is(statErr, fs.ErrPermission)
	switch {
	case blind && target.Mode == storage.Overwrite:
		staging.blind = true
		staging.protection, staging.mustBeNew = c.inherit(key, &Object{Protection: Unseen})
		return staging, nil
	case statErr != nil && (!blind || target.Mode == storage.Append):
		return nil, cmp.Or(err, statErr)
	case target.Mode == storage.Create:
		staging.mustBeNew = storage.Exists(c.url(key))
		if old != nil {
			return nil, staging.mustBeNew
		}
	case target.Mode == storage.Append && old != nil && old.Gzipped:
		return nil, c.explain(key, errGzipped)
	}
	staging.old = old
	staging.protection, err = c.inherit(key, old)
	if err != nil {
		return nil, err
	}
	return staging, nil
}

var errGzipped = errors.New("it is stored with Content-Encoding gzip, so nothing can be appended to it; write a folder")

var errInputChanged = errors.New("another writer has changed it since this job read it, which overwriting " +
	"would undo; run the job again")

// A fileStaging is an upload that the commit finishes. What is to be appended waits in a hidden object.
type fileStaging struct {
	storage.Target
	ctx        context.Context
	client     *client
	key        string
	protection Protection
	// old is what was at the key when it was staged, or nil.
	old *Object
	// blind says that the writer may not look at the key.
	blind bool
	// mustBeNew, if set, is the error for finding an object at the key.
	mustBeNew error
	upload    *writer
	added     string
}

func (s *fileStaging) Place() storage.Place { return s }
func (s *fileStaging) Existed() bool        { return s.old != nil }
func (s *fileStaging) Canonical() string    { return s.client.url(s.key) }

func (s *fileStaging) CreatePart(ctx context.Context, _ string, _ int) (io.WriteCloser, string, error) {
	if s.Mode == storage.Append {
		s.added = parentOf(s.key) + storage.StagingPrefix + rand.Text()
		return plainWriter{s.client.newWriter(ctx, s.added, Terms{Protection: s.protection})}, "", nil
	}
	s.upload = s.client.newWriter(ctx, s.key, Terms{s.condition(), s.protection})
	return s.upload, "", nil
}

// condition is that of a Create or an Overwrite. Some services take it only at the start of an upload.
func (s *fileStaging) condition() Condition {
	switch {
	case s.mustBeNew != nil:
		return Condition{Absent: true}
	case s.blind || s.IsInput == nil || !s.IsInput(s.Canonical(), s.Existed()):
		return Condition{}
	case s.old == nil:
		return Condition{Absent: true}
	}
	return Condition{Version: s.old.Version}
}

func (s *fileStaging) Commit(ctx context.Context, _ []string) error {
	if s.Mode == storage.Append {
		return UntilSettled(ctx, s.append)
	}
	err := s.upload.publish(ctx)
	// S3 answers a condition on a deleted object as it does a read of one.
	deleted := errors.Is(err, fs.ErrNotExist) && s.upload.terms.Version != ""
	switch {
	case errors.Is(err, ErrConflict) && s.mustBeNew != nil:
		return s.mustBeNew
	case errors.Is(err, ErrConflict), deleted:
		return s.client.explain(s.key, errInputChanged)
	}
	return err
}

// UntilSettled repeats a commit while it gives ErrConflict, since other writers came first.
func UntilSettled(ctx context.Context, commit func(context.Context) error) error {
	const waitStep = 20 * time.Millisecond
	for attempt := 1; ; attempt++ {
		if err := commit(ctx); !errors.Is(err, ErrConflict) || attempt == mostConflicts {
			return err
		}
		time.Sleep(mathrand.N(time.Duration(attempt) * waitStep))
	}
}

func (s *fileStaging) append(ctx context.Context) error {
	c := s.client
	added, err := c.stat(ctx, s.added)
	if added == nil {
		return cmp.Or(err, storage.Changed(c.url(s.added)))
	}
	old, err := c.stat(ctx, s.key)
	if err != nil {
		return err
	}
	if old != nil && old.Gzipped {
		return c.explain(s.key, errGzipped)
	}
	protection, err := c.inherit(s.key, old)
	if err != nil {
		return err
	}
	var w *writer
	if old != nil {
		w = c.newWriter(ctx, s.key, Terms{Condition{Version: old.Version}, protection})
		err = s.Join(w, c.file(*old), c.file(*added))
	} else {
		w = c.newWriter(ctx, s.key, Terms{Condition: Condition{Absent: true}})
		whole := c.open(ctx, *added, []storage.Span{{End: added.Size}})
		defer whole.Close()
		_, err = io.Copy(w, whole)
	}
	defer w.abandon()
	err = cmp.Or(err, w.Close())
	if err != nil {
		return err
	}
	return w.publish(ctx)
}

func (s *fileStaging) Close() {
	if s.upload != nil {
		s.upload.abandon()
	}
	tidy(s.ctx, func(ctx context.Context) error {
		var keys []string
		if s.added != "" {
			keys = append(keys, s.added)
		}
		page, _ := s.client.list(ctx, parentOf(s.key)+storage.StagingPrefix, false)
		for _, o := range page.Objects {
			if time.Since(o.Modified) > abandonedFileAge {
				keys = append(keys, o.Key)
			}
		}
		return s.client.remove(ctx, keys...)
	})
}

// LockPrefix starts the name of a lock, for a service that has no conditional write.
const LockPrefix = ".dalang-lock-"

// Hide returns the key under which a service that cannot hold back an upload writes it first.
func Hide(key string) string {
	folder := parentOf(key)
	return folder + storage.StagingPrefix + rand.Text() + "-" + key[len(folder):]
}

// unhide undoes Hide.
func unhide(key string) string {
	folder := parentOf(key)
	rest, hidden := strings.CutPrefix(key[len(folder):], storage.StagingPrefix)
	if _, name, found := strings.Cut(rest, "-"); hidden && found {
		return folder + name
	}
	return key
}
