package database

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A job that overwrites its own input would delete whatever others commit between its snapshot and its DELETE.
// So before it reads anything, its writer shuts other writers out of that table, and then the snapshot is taken anew.
// The others wait, and go on with the new rows.

// overwrites is what one job reads and overwrites in all the databases of a System. Two of those may be one.
type overwrites struct {
	mu      sync.Mutex
	readers []*pool
	targets []*delivery

	once sync.Once
	err  error
}

func (s *System) overwrites(job *step.Job) *overwrites {
	return step.ForJob(job, s, func(*step.Scope) *overwrites { return new(overwrites) })
}

func (o *overwrites) addReader(p *pool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !slices.Contains(o.readers, p) {
		o.readers = append(o.readers, p)
	}
}

func (o *overwrites) addTarget(d *delivery) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.targets = append(o.targets, d)
}

// holdOffOthers is called before each read and each write, when all sources and sinks are known. The first call acts.
func (o *overwrites) holdOffOthers() error {
	o.once.Do(func() {
		for _, d := range o.targets {
			if err := o.hold(d); err != nil {
				o.err = d.explain(err)
				return
			}
		}
	})
	return o.err
}

func (o *overwrites) hold(d *delivery) error {
	if !slices.ContainsFunc(o.readers, d.mayBeReadBy) {
		return nil
	}
	// Their snapshots are too old now. And the writer could wait behind someone who waits for their locks.
	d.closeReaders()
	writer, err := d.pool.openWriter(d.pool.job)
	if err != nil {
		return err
	}
	d.holdsOff = true
	if d.mode != storage.Overwrite || d.selection != "" {
		return execAll(d.pool.job, writer, d.db.Changes.Freeze(d.table))
	}
	if err := d.checkReferrers(d.pool.job, writer); err != nil {
		return err
	}
	return execAll(d.pool.job, writer, d.db.HoldOff(d.table))
}

// readers returns the pools through which the job may read the table. Its sources are known by the time that it runs.
func (d *delivery) readers() []*pool {
	isOfOthers := func(p *pool) bool { return !d.mayBeReadBy(p) }
	return slices.DeleteFunc(slices.Clone(d.db.overwrites(d.job).readers), isOfOthers)
}

// closeReaders ends the job's own transactions that may have a lock on the table.
func (d *delivery) closeReaders() {
	for _, p := range append(d.readers(), d.pool) {
		p.closeReaders()
	}
}

func (d *delivery) checkReferrers(ctx context.Context, writer Conn) error {
	if d.db.CheckReferrers == nil {
		return nil
	}
	return d.db.CheckReferrers(ctx, writer, d.table)
}

// mayBeReadBy reports whether the rows of the target may be among a pool's sources. One server can have several
// addresses, so the name of the table is enough.
func (d *delivery) mayBeReadBy(p *pool) bool {
	return slices.ContainsFunc(p.sources, func(source *Table) bool {
		indirect := source.Unwritable != "" || source.Inherits && d.table.Inherits
		return strings.EqualFold(source.Name.Name, d.table.Name.Name) || indirect && p.place == d.db.place
	})
}

// A sighting says that a job has read a table. A cache passes it on to the later jobs that use its rows.
type sighting struct {
	place string
	table *Table
	job   *overwrites
}

func (l location) noteRead(job *step.Job, t *Table) {
	job.NoteInputs(sighting{l.db.place, t, l.db.overwrites(job)})
}

// refuseCachedInput fails an Overwrite with rows that an earlier job read from the same table, even through a view.
// Nothing has held others off since then, and a database does not tell whether they have written.
func (d *delivery) refuseCachedInput(ctx context.Context) error {
	for _, note := range d.job.Inputs() {
		seen, ofTable := note.(sighting)
		if !ofTable || seen.place != d.db.place || seen.job == d.db.overwrites(d.job) || d.cleared[seen.table] {
			continue
		}
		shared, err := d.isShownBy(ctx, seen.table)
		if err != nil {
			return err
		}
		if shared {
			return fmt.Errorf("an earlier job read %v for a cache that this one uses, so this write would undo what "+
				"others have written since; %w", d.location, step.ErrStaleCache)
		}
		d.cleared[seen.table] = true
	}
	return nil
}

// isShownBy reports whether a source may have rows of the target.
func (d *delivery) isShownBy(ctx context.Context, source *Table) (bool, error) {
	if source.Quoted == d.table.Quoted {
		return true, nil
	}
	if source.Unwritable == "" && !source.Inherits || d.creates {
		return false, nil
	}
	var all []definition
	err := d.pool.inspect(ctx, func(c Conn) (err error) {
		all, err = Select[definition](ctx, c, d.db.Definitions)
		return err
	})
	return shareRows(all, source.Name.Name, d.table.Name.Name), err
}
