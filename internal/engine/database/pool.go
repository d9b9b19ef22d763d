package database

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A pool is one job's connections to one database.
type pool struct {
	// isConfined hides the internal tables, some of which hold passwords or show the server's files.
	isConfined bool
	*database
	// job ends with the whole job, where the context of a task may end sooner.
	job context.Context

	mu   sync.Mutex
	idle []Conn
	// holder reads the catalog. Where snapshots can be shared it stays open, so that the job's lasts.
	holder Conn
	// snapshot is the holder's, for other connections to join. It is set by the first read.
	snapshot Snapshot
	// alone says that other connections reach other servers, so that the holder must run every statement.
	alone bool
	facts *Facts
	names []Name
	// sources lists the tables that the job reads.
	sources []*Table
	// hasQuery says that one is a native query. It is set before any is read.
	hasQuery bool

	// writer has the transaction of all the job's sinks. They take turns.
	writer  Conn
	outcome storage.Outcome
}

func (db *database) pool(ctx context.Context, job *step.Job) *pool {
	key := any(db)
	if db.OneFile && db.invalid == nil {
		key = db.place // or its readers and writers would wait for each other
	}
	return step.ForJob(job, key, func(scope *step.Scope) *pool {
		p := &pool{database: db, job: ctx, isConfined: job.Stores.Confinement != nil}
		scope.Defer(func() {
			p.closeReaders()
			if p.writer != nil {
				db.spares.release(p.writer)
			}
		})
		return p
	})
}

func (db *database) open(ctx context.Context, writes bool) (c Conn, err error) {
	if spare := db.spares.take(ctx, writes); spare != nil {
		return spare, nil
	}
	err = db.invalid
	if err == nil {
		c, err = db.connect(ctx, writes)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to %v: %w", db, db.scrub(err))
	}
	return c, nil
}

// openWriter returns the connection that the job's sinks share.
func (p *pool) openWriter(ctx context.Context) (_ Conn, err error) {
	if p.writer == nil {
		p.writer, err = p.open(ctx, true)
	}
	return p.writer, err
}

func (p *pool) closeReaders() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropSnapshot()
}

// dropSnapshot closes the connections that read. The caller holds mu.
func (p *pool) dropSnapshot() {
	for _, c := range append(p.idle, p.holder) {
		if c != nil {
			p.spares.release(c)
		}
	}
	p.idle, p.holder, p.snapshot = nil, nil, nil
}

// inspect runs queries on the catalog. The facts are known by then.
func (p *pool) inspect(ctx context.Context, queries func(Conn) error) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holder == nil {
		if err := p.takeSnapshot(ctx, p.sources); err != nil {
			return p.scrub(err)
		}
	}
	if p.facts == nil {
		p.facts = new(Facts)
		*p.facts, err = SelectOne[Facts](ctx, p.holder, p.Facts)
		if err == nil {
			p.names, err = Select[Name](ctx, p.holder, p.Tables)
		}
		if p.isConfined {
			p.names = slices.DeleteFunc(p.names, p.isInternal)
		}
	}
	if err == nil {
		err = queries(p.holder)
	}
	return p.scrub(err)
}

// describe finds a table and its columns.
func (p *pool) describe(ctx context.Context, c Conn, wanted string) (*Table, error) {
	name, err := find(wanted, p.names)
	if err != nil {
		return nil, fmt.Errorf("in %v, %w", p.database, err)
	}
	t := p.tableNamed(name)
	return t, p.Describe(ctx, c, t)
}

// reads reports whether a table is among the job's sources.
func (p *pool) reads(name Name) bool {
	return slices.ContainsFunc(p.sources, func(t *Table) bool { return t.Name == name })
}

// borrow returns a connection that has the job's snapshot, or nil if only the holder can have it.
func (p *pool) borrow(ctx context.Context) (Conn, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c, nil
	}
	p.mu.Unlock()
	if p.Share != nil {
		return p.joinSnapshot(ctx)
	}
	return p.ownSnapshot(ctx)
}

// lend runs statements on a borrowed connection, and keeps it for later ones unless they fail.
func (p *pool) lend(c Conn, statements func(Conn) error) error {
	sound := false
	defer func() {
		if !sound {
			c.Close()
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, c)
	}()
	err := statements(c)
	sound = err == nil
	return err
}

func execAll(ctx context.Context, c Conn, statements []string) error {
	for _, statement := range statements {
		if err := c.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
