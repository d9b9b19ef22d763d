package database

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// The floor of a cursor rises to a value once no row can appear below it. A look notes the greatest value, and then the
// transactions that are open. That is a checkpoint. Any smaller value has been drawn by then, so it is committed or
// given up once those have ended.
//
// That is all for a key that the database numbers. But a program may take the time, or a number, before it begins.
// And MySQL shows no transactions, only their rows, which a statement that waits for a lock has yet to insert.
// For those cases the floor also stays a grace behind: until a minute has passed, or so many rows have come after.

const (
	grace     = time.Minute
	graceRows = 100_000
)

// A checkpoint is stored in a place's Mark until the floor has passed it.
type checkpoint struct {
	// Latest is the greatest value. Earlier, if set, has graceRows above it.
	Latest  string    `json:"latest"`
	Earlier string    `json:"earlier,omitempty"`
	At      time.Time `json:"at"`
	Open    []string  `json:"open,omitempty"`
}

// waitsFor returns those of its transactions that are among the open ones.
func (c *checkpoint) waitsFor(open []string) []string {
	if slices.Contains(open, AnyTransaction) {
		return open
	}
	return slices.DeleteFunc(slices.Clone(c.Open), func(id string) bool { return !slices.Contains(open, id) })
}

func (f *cursorFeed) needsGrace() bool {
	isOfProgram := f.db.FindSequences != nil && f.column().Sequence == nil
	return !f.isUnique(f.primaryKey) || isOfProgram || f.db.Cursors.ReadUncommitted != nil
}

func (f *cursorFeed) openTransactions(ctx context.Context) (open []string, err error) {
	if f.db.Cursors.Open == "" {
		return nil, nil
	}
	err = f.db.with(ctx, false, func(c Conn) error {
		open, err = selectTexts(ctx, c, f.db.Cursors.Open)
		return err
	})
	return open, err
}

// awaitEnd gives the transactions of a checkpoint a few seconds to end, and returns those that are open then.
func (f *cursorFeed) awaitEnd(ctx context.Context, c *checkpoint) (open []string, err error) {
	const patience, pause = 5 * time.Second, 20 * time.Millisecond
	open = c.Open
	for deadline := time.Now().Add(patience); len(c.waitsFor(open)) > 0 && time.Now().Before(deadline); {
		time.Sleep(pause)
		open, err = f.openTransactions(ctx)
		if err != nil {
			return nil, err
		}
	}
	return open, nil
}

// floorOf returns the floor that a checkpoint allows by now, and whether it will ever allow a higher one.
func (f *cursorFeed) floorOf(c *checkpoint, open []string) (floor int64, isSpent bool, err error) {
	switch {
	case c == nil:
		return lowest, true, nil
	case len(c.waitsFor(open)) > 0:
		return lowest, false, nil
	}
	earlier, errEarlier := f.parse(c.Earlier)
	latest, errLatest := f.parse(c.Latest)
	err = errors.Join(errEarlier, errLatest)
	if !f.needsGrace() {
		return f.after(latest), true, err
	}
	// A row with a time in the future must not hide all that come before then.
	clocks := f.clocksAt(c.At)
	if earlier > clocks.most {
		earlier = lowest
	}
	if time.Since(c.At) < grace {
		return earlier, false, err
	}
	return max(earlier, min(f.after(latest), clocks.least)), true, err
}

// after returns the least value that a later row may have, once one with some value has been read.
func (f *cursorFeed) after(value int64) int64 {
	if f.isUnique(f.primaryKey) && value != highest {
		return value + 1
	}
	return value
}

// clocksAt returns the values that a cursor may have been given at some moment. A local time may be of any zone.
func (f *cursorFeed) clocksAt(moment time.Time) span {
	const farthestWest, farthestEast = -12 * time.Hour, 14 * time.Hour
	west, east := moment.Add(farthestWest).UnixMicro(), moment.Add(farthestEast).UnixMicro()
	switch kind := f.kind().Kind; {
	case kind == table.Int:
		return span{highest, highest}
	case kind == table.Date:
		return span{west / table.MicrosPerDay, east / table.MicrosPerDay}
	case kind.IsZoned():
		return span{moment.UnixMicro(), moment.UnixMicro()}
	}
	return span{west, east}
}

// belowUncommitted lowers a new floor to where no open transaction has a row between it and the old one.
//
// It goes up in steps. A row that a dirty read finds, and a later snapshot lacks, is either not committed or has just
// been changed. The latter will not be found by the next dirty read.
func (f *cursorFeed) belowUncommitted(ctx context.Context, old, floor int64) (int64, error) {
	const tries = 3
	if f.db.Cursors.ReadUncommitted == nil {
		return floor, nil
	}
	for from := old; from < floor; {
		step := span{from, floor - 1}
		err := f.db.with(ctx, false, func(c Conn) error {
			last, isFar, err := f.nth(ctx, c, step, graceRows, false)
			if isFar {
				step.most = last
			}
			return err
		})
		first := int64(lowest)
		for try := 0; try < tries && first != highest && err == nil; try++ {
			first, err = f.firstUncommitted(ctx, step)
		}
		if err != nil || first != highest {
			return first, err
		}
		from = step.most + 1
	}
	return floor, nil
}

// firstUncommitted returns highest if a span has no such row.
func (f *cursorFeed) firstUncommitted(ctx context.Context, s span) (first int64, _ error) {
	dirty := map[uint64][]int64{}
	err := f.db.with(ctx, false, func(c Conn) error {
		if err := execAll(ctx, c, f.db.Cursors.ReadUncommitted); err != nil {
			return err
		}
		return f.each(ctx, c, s, func(value int64, fingerprint uint64) {
			dirty[fingerprint] = append(dirty[fingerprint], value)
		})
	})
	if err != nil {
		return 0, err
	}
	err = f.db.with(ctx, false, func(c Conn) error {
		return f.each(ctx, c, s, func(_ int64, fingerprint uint64) {
			if values := dirty[fingerprint]; len(values) > 0 {
				dirty[fingerprint] = values[1:]
			}
		})
	})
	first = highest
	for _, values := range dirty {
		if len(values) > 0 {
			first = min(first, values[0])
		}
	}
	return first, err
}
