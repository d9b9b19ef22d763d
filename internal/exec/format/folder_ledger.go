package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A folderKeeper is the PositionKeeper of a folder of parts, in any format. The store commits the positions.
type folderKeeper struct{ url, credentials string }

// keeperOfFiles returns nil for a sink that writes none.
func keeperOfFiles(sink Sink) (PositionKeeper, error) {
	op, err := sink.WriteOp(codec.Of[table.Record](), storage.Append)
	if err != nil {
		op, _ = sink.WriteOp(codec.Of[string](), storage.Append) // text files and object files take no records
	}
	var k folderKeeper
	switch op := op.(type) {
	case tableSink:
		k = folderKeeper{op.url, op.credentials}
	case writeFiles:
		k = folderKeeper{op.url, op.credentials}
	default:
		return nil, err
	}
	if !storage.IsFolder(k.url) {
		const text = "%s is one file, which has no place for the position of a named job; write to a folder, " +
			"whose URL ends in /"
		return nil, fmt.Errorf(text, storage.Redact(k.url))
	}
	return k, nil
}

func (k folderKeeper) OpenLedger(_ context.Context, job *step.Job) (Ledger, error) {
	return &folderLedger{url: k.url, stores: job.Stores.WithCredentials(k.credentials)}, nil
}

type folderLedger struct {
	url    string
	stores storage.Settings
	files  StateFiles
}

// locate finds the credentials anew, since a follower outlasts them.
func (l *folderLedger) locate(ctx context.Context) (storage.Store, storage.File, error) {
	store, err := storage.For(l.url, l.stores.Afresh())
	if err != nil {
		return nil, storage.File{}, err
	}
	folder, err := storage.LocateFolder(ctx, store, l.url)
	return store, folder, err
}

func (l *folderLedger) read(ctx context.Context) (*storage.Jobs, error) {
	store, folder, err := l.locate(ctx)
	if err != nil {
		return nil, err
	}
	return storage.ReadJobs(ctx, store, folder)
}

func (l *folderLedger) Jobs(ctx context.Context) ([]string, error) {
	jobs, err := l.read(ctx)
	if jobs == nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(jobs.Positions)), nil
}

func (l *folderLedger) Position(ctx context.Context, job string) ([]byte, error) {
	jobs, err := l.read(ctx)
	return jobs.Position(job), err
}

func stateFolderOf(folder storage.File, job string) storage.File {
	return fileIn(folder, storage.StateFolder+"/"+job+"/")
}

func (l *folderLedger) CopyState(ctx context.Context, job, file string, to io.Writer) error {
	_, folder, err := l.locate(ctx)
	if err != nil {
		return err
	}
	return CopyStateFile(ctx, stateFolderOf(folder, job), file, to)
}

func (l *folderLedger) Commit(ctx context.Context, advance *Advance) error {
	store, _, err := l.locate(ctx)
	if err != nil {
		return err
	}
	staging, err := store.Stage(ctx, storage.Target{URL: l.url, Mode: storage.Append, Move: moveOf(advance)})
	if err != nil {
		return err
	}
	defer staging.Close()
	return l.commit(ctx, staging, nil, advance)
}

// commit adds parts, with the staging's Move.
func (l *folderLedger) commit(ctx context.Context, staging storage.Staging, parts []string, advance *Advance) error {
	_, folder, err := l.locate(ctx)
	state := stateFolderOf(folder, advance.Job)
	if err == nil && folder.Remote() {
		err = l.files.Store(ctx, state, advance)
	}
	if err == nil {
		err = staging.Commit(ctx, parts)
	}
	if errors.Is(err, storage.ErrMoved) {
		return fmt.Errorf("%w, or %s has been removed", ErrFenced, storage.Redact(l.url))
	}
	if err == nil && folder.Remote() {
		l.files.Tidy(ctx, state, advance)
	}
	return err
}

// Pace implements Pacer.
func (*folderLedger) Pace() time.Duration { return time.Second }

func (*folderLedger) Close() {}

// moveOf returns the Move of a storage.Target. The advance may be nil, and is whole only at the commit.
func moveOf(a *Advance) func() *storage.Move {
	return func() *storage.Move {
		if a == nil {
			return nil
		}
		m := &storage.Move{Job: a.Job, From: a.From, To: a.To, Kept: a.Kept, Added: map[string]string{}}
		for _, f := range a.Added {
			m.Added[f.Name] = f.Path
		}
		return m
	}
}
