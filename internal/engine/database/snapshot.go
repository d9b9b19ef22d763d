package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// A snapshot hides the rows that were committed after it, but it does not hide TRUNCATE, a rewrite by ALTER TABLE or
// a swap by RENAME. So a table that was replaced after the snapshot, and before the reader's lock, reads as empty:
// the old rows are gone, and the new ones are too new. The lock must come first.
//
// The job learns of its tables one by one, from a catalog that it reads in the snapshot. Where it has one snapshot
// (System.Share), it locks each table and asks whether it has been replaced meanwhile. If so, it starts again with all
// the locks taken first. Elsewhere each reading connection locks all the tables before it takes its own snapshot.

// mostSnapshots bounds the attempts for relations that cannot be locked before the snapshot.
const mostSnapshots = 10

// addSource finds a table that the job reads, and has the holder lock it. The caller holds mu.
func (p *pool) addSource(ctx context.Context, wanted string) (*Table, error) {
	t, err := p.describe(ctx, p.holder, wanted)
	if err != nil {
		return nil, err
	}
	if p.Replaced == nil {
		p.sources = append(p.sources, t)
		return t, execAll(ctx, p.holder, p.Lock([]*Table{t}))
	}
	replaced, err := p.Replaced(ctx, p.holder, []*Table{t})
	if err != nil {
		return nil, err
	}
	if replaced {
		if err := p.takeSnapshot(ctx, append(slices.Clip(p.sources), t)); err != nil {
			return nil, err
		}
		t, err = p.describe(ctx, p.holder, wanted)
	}
	if err != nil {
		return nil, err
	}
	p.sources = append(p.sources, t)
	return t, nil
}

// takeSnapshot opens a new holder, whose snapshot is newer than its locks on the tables. The caller holds mu.
func (p *pool) takeSnapshot(ctx context.Context, tables []*Table) error {
	for range mostSnapshots {
		p.dropSnapshot()
		var err error
		p.holder, err = p.open(ctx, false)
		if err != nil || len(tables) == 0 || p.Replaced == nil {
			return err
		}
		statements := p.Lock(tables)
		if p.writer != nil {
			statements = slices.Concat(p.Impatient, statements)
		}
		if err := execAll(ctx, p.holder, statements); err != nil {
			return err
		}
		replaced, err := p.Replaced(ctx, p.holder, tables)
		if err != nil {
			return err
		}
		if !replaced {
			return p.checkColumns(ctx)
		}
	}
	return errors.New("another session keeps replacing a table that this job reads; run it again afterwards")
}

// checkColumns fails if a source was altered while the job held no lock on it.
func (p *pool) checkColumns(ctx context.Context) error {
	same := func(a, b Column) bool { return a.Name == b.Name && a.Declared == b.Declared }
	for _, planned := range p.sources {
		if planned.IsQuery {
			continue
		}
		now := p.tableNamed(planned.Name)
		if err := p.Describe(ctx, p.holder, now); err != nil {
			return err
		}
		if !slices.EqualFunc(planned.Columns, now.Columns, same) {
			return fmt.Errorf("another session has changed the columns of %s; run the job again", planned.Quoted)
		}
	}
	return nil
}

// ownSnapshot returns a connection with a snapshot of its own.
func (p *pool) ownSnapshot(ctx context.Context) (c Conn, err error) {
	p.mu.Lock()
	c, p.holder = p.holder, nil
	statements := slices.Concat(p.Impatient, p.Lock(p.sources))
	p.mu.Unlock()
	if c == nil {
		c, err = p.open(ctx, false)
	}
	if err != nil {
		return nil, err
	}
	if err := execAll(ctx, c, statements); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// joinSnapshot returns a new connection with the holder's snapshot. Behind a balancer it may reach another server,
// which does not have that. After a few such it returns nil.
func (p *pool) joinSnapshot(ctx context.Context) (Conn, error) {
	const attempts = 4
	snapshot, err := p.shareSnapshot()
	if snapshot == nil {
		return nil, err
	}
	for range attempts {
		c, err := p.open(ctx, false)
		if err != nil {
			return nil, err
		}
		joined, err := snapshot.Join(ctx, c)
		if joined {
			err = execAll(ctx, c, p.Impatient)
		}
		if joined && err == nil {
			return c, nil
		}
		c.Close()
		if err != nil {
			return nil, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.alone = true
	return nil, nil
}

// shareSnapshot returns nil if no other connection can join the holder.
func (p *pool) shareSnapshot() (snapshot Snapshot, _ error) {
	// A task that is stopped must not break the holder, on which the others depend.
	err := p.inspect(p.job, func(holder Conn) (err error) {
		if p.snapshot == nil {
			p.snapshot, err = p.Share(p.job, holder)
		}
		if !p.alone {
			snapshot = p.snapshot
		}
		return err
	})
	return snapshot, err
}
