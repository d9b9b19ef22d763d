package database

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
)

const cursorVersion = 1

// mostInWindow bounds the fingerprints of a place, which the driver holds.
const mostInWindow = 10_000_000

// A cursorMark is the Mark of a place. Its Seen has the fingerprints of the window.
type cursorMark struct {
	Version int    `json:"version"`
	Column  string `json:"column"`
	// Key names the other columns of a fingerprint.
	Key     []string    `json:"key,omitempty"`
	Floor   string      `json:"floor,omitempty"`
	Latest  string      `json:"latest,omitempty"`
	Pending *checkpoint `json:"pending,omitempty"`
}

// A cursorFeed is the format.Feed of a table. While it is open, the jobs on its database reuse their connections.
type cursorFeed struct {
	location
	// cursor is that of the latest look.
	cursor
	whole      scan
	primaryKey []string
	// first is the mark of a job that has read nothing.
	first cursorMark
}

// OpenFeed implements format.Followable.
func (s cursorSource) OpenFeed(ctx context.Context, job *step.Job) (format.Feed, error) {
	apart := job.Apart()
	defer apart.Close()
	f := &cursorFeed{location: location{db: s.db, name: s.name}}
	opened, err := source{f.location}.Open(ctx, apart, nil)
	if err != nil {
		return nil, err
	}
	f.whole = opened.(scan)
	f.cursor, err = newCursor(f.whole, []string{s.column})
	if err != nil {
		return nil, fmt.Errorf("in %v, %w", s, err)
	}
	t, column := f.whole.table, f.column().Name
	var obstacles []string
	err = s.db.pool(ctx, apart).inspect(ctx, func(c Conn) (err error) {
		f.primaryKey, err = selectTexts(ctx, c, s.db.PrimaryKey(t))
		if err == nil && s.db.FindSequences != nil {
			err = s.db.FindSequences(ctx, c, t)
		}
		if err == nil && s.db.Cursors.Obstacle != nil {
			obstacles, err = selectTexts(ctx, c, s.db.Cursors.Obstacle(t, column))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if obstacles != nil {
		return nil, f.cannotFollow("rows that commit late would be missed, since " + obstacles[0])
	}
	// Without a key that can be read, all the columns tell a row.
	key := f.primaryKey
	if key == nil || slices.ContainsFunc(key, func(name string) bool { return t.Column(name).Name == "" }) {
		key = t.Names()
	}
	key = slices.DeleteFunc(slices.Clone(key), func(name string) bool { return name == column })
	f.first = cursorMark{Version: cursorVersion, Column: column, Key: key}
	s.db.spares.hold()
	return f, nil
}

func (f *cursorFeed) Close() { f.db.spares.letGo() }

func (f *cursorFeed) cannotFollow(reason string) error {
	return fmt.Errorf("%w: in %v, by the column %q, %s", format.ErrCannotFollow, f.location, f.column().Name, reason)
}

// A look is one call of Next.
type look struct {
	*cursorFeed
	mark cursorMark
	// old has the window of the place that it starts from, whose rows are seen. next is that of the place after.
	old, next span
	seen      []uint64
	behind    int64
}

func (f *cursorFeed) Next(ctx context.Context, _ *step.Job, after format.Place, mostRows int64) (format.News, error) {
	l := look{cursorFeed: f, mark: f.first}
	if err := l.resume(after); err != nil {
		return format.News{}, f.cannotFollow("the stored place does not fit the table: " + err.Error())
	}
	var fresh *checkpoint
	err := f.db.with(ctx, false, func(c Conn) (err error) {
		fresh, err = l.observe(ctx, c, mostRows)
		return err
	})
	if err == nil && fresh != nil {
		err = l.raiseFloor(ctx, fresh)
	}
	var news format.News
	if err == nil {
		err = f.db.with(ctx, false, func(c Conn) (err error) {
			news, err = l.compare(ctx, c)
			return err
		})
	}
	return news, err
}

func (l *look) resume(after format.Place) (err error) {
	if len(after.Mark) > 0 {
		l.mark = cursorMark{}
		if err := json.Unmarshal(after.Mark, &l.mark); err != nil {
			return err
		}
	}
	if l.mark.Version != cursorVersion {
		return fmt.Errorf("it has format version %d, and this dalang reads version %d", l.mark.Version, cursorVersion)
	}
	if l.mark.Column != l.first.Column {
		return fmt.Errorf("the job has gone by the column %q so far", l.mark.Column)
	}
	resumed, err := newCursor(l.whole, append([]string{l.mark.Column}, l.mark.Key...))
	if err != nil {
		return err
	}
	l.cursor = resumed
	var errs [3]error
	l.old.least, errs[0] = l.parse(l.mark.Floor)
	l.old.most, errs[1] = l.parse(l.mark.Latest)
	l.seen, errs[2] = decodePrints(after.Seen)
	l.next = l.old
	return errors.Join(errs[:]...)
}

// unread is the span above all that has been read.
func (l *look) unread() span {
	if l.mark.Latest == "" {
		return span{lowest, highest}
	}
	return above(l.old.most)
}

func above(value int64) span {
	if value == highest {
		return span{highest, lowest}
	}
	return span{value + 1, highest}
}

// observe chooses how far to read, and starts a checkpoint. That is nil if there is no row from the floor on.
func (l *look) observe(ctx context.Context, c Conn, mostRows int64) (*checkpoint, error) {
	if !l.column().NotNull {
		nulls := l.keys.table.Quoted + " AS t WHERE " + l.bare("t") + " IS NULL"
		_, hasNull, err := selectFirst(ctx, c, []string{"''"}, nulls)
		if err != nil {
			return nil, err
		}
		if hasNull {
			return nil, l.cannotFollow("a row has NULL there, so nothing tells when it is new; give every row a value")
		}
	}
	unsettled := span{l.old.least, highest}
	latest, exists, err := l.nth(ctx, c, unsettled, 0, true)
	if err == nil && (!exists || latest < l.old.most) {
		err = l.checkNumbering(ctx, c)
	}
	if err != nil || !exists {
		return nil, err
	}
	fresh := &checkpoint{Latest: l.text(latest), At: time.Now().UTC().Truncate(time.Millisecond)}
	earlier, isLong, err := l.nth(ctx, c, unsettled, graceRows, true)
	if isLong {
		fresh.Earlier = l.text(earlier)
	}
	l.next.most = max(l.old.most, latest)
	if err != nil || mostRows == 0 || latest <= l.old.most {
		return fresh, err
	}
	last, hasMore, err := l.nth(ctx, c, l.unread(), mostRows-1, false)
	if err == nil && hasMore {
		const countedBatches = 10 // to count all that wait would take quadratic time
		l.next.most = last
		l.behind, err = l.count(ctx, c, above(last), countedBatches*mostRows)
	}
	return fresh, err
}

// checkNumbering refuses a table whose last rows are gone, if it will give their numbers again, as after a TRUNCATE.
func (l *look) checkNumbering(ctx context.Context, c Conn) error {
	if l.isTime() || l.mark.Latest == "" {
		return nil
	}
	greatest, hasRows, err := l.nth(ctx, c, span{lowest, highest}, 0, true)
	if err != nil || hasRows && greatest >= l.old.most {
		return err
	}
	next, err := l.db.Cursors.NextNumber(ctx, c, l.whole.table, l.column().Name)
	// A number that is behind the rows is not where their values come from.
	if err != nil || next == 0 || next > l.old.most || hasRows && next <= greatest {
		return err
	}
	const text = "the job has read up to %d, but the table's next row will get %d; reset the job"
	return l.cannotFollow(fmt.Sprintf(text, l.old.most, next))
}

// raiseFloor takes the higher of what the pending checkpoint and a fresh one allow.
func (l *look) raiseFloor(ctx context.Context, fresh *checkpoint) (err error) {
	fresh.Open, err = l.openTransactions(ctx)
	open, pending := fresh.Open, l.mark.Pending
	// A long window costs more than a short wait, unless an earlier look has waited for the same transaction.
	if err == nil && fresh.Earlier != "" && (pending == nil || len(pending.waitsFor(open)) == 0) {
		open, err = l.awaitEnd(ctx, fresh)
	}
	if err != nil {
		return err
	}
	ofPending, pendingIsSpent, err := l.floorOf(pending, open)
	if err != nil {
		return err
	}
	ofFresh, freshIsSpent, err := l.floorOf(fresh, open)
	if err != nil {
		return err
	}
	allowed := max(ofPending, ofFresh)
	floor := max(l.old.least, min(allowed, l.after(l.next.most)))
	l.next.least, err = l.belowUncommitted(ctx, l.old.least, floor)

	fresh.Open = fresh.waitsFor(open)
	switch {
	case freshIsSpent && l.next.least >= allowed:
		l.mark.Pending = nil
	case pending == nil || pendingIsSpent && l.after(l.next.most) >= ofPending:
		l.mark.Pending = fresh
	}
	return err
}

// compare reads the keys of both windows, in a snapshot that is later than the end of the checkpoint's transactions.
func (l *look) compare(ctx context.Context, c Conn) (news format.News, err error) {
	e := &extent{cursor: l.cursor, bulk: span{highest, lowest}}
	unread := l.unread()
	if l.next.least > unread.least {
		e.bulk = span{unread.least, l.next.least - 1}
	}
	e.around = e.bulk
	if err := l.checkWindow(ctx, c); err != nil {
		return news, err
	}
	var window []uint64
	seen := bagOf(l.seen)
	note := func(value int64, fingerprint uint64) {
		if l.next.has(value) {
			window = append(window, fingerprint)
		}
		if !seen.take(fingerprint) {
			e.listed = append(e.listed, fingerprint)
			e.around = span{min(e.around.least, value), max(e.around.most, value)}
		}
	}
	spans := []span{{l.old.least, l.next.most}}
	if !e.bulk.isEmpty() {
		spans = []span{l.old, l.next}
	}
	for _, s := range spans {
		if s.most == lowest {
			continue // nothing has been read
		}
		if err := l.each(ctx, c, s, note); err != nil {
			return news, err
		}
	}
	slices.Sort(window)
	slices.Sort(e.listed)

	l.mark.Floor, l.mark.Latest = l.text(l.next.least), l.text(l.next.most)
	news = format.News{IsEmpty: e.around.isEmpty(), Behind: l.behind, Unit: "rows", Extent: e}
	// A place that an idle job keeps would have each look read its whole window.
	const worthShrinking = 1000
	news.IsUrgent = len(l.seen)-len(window) >= worthShrinking
	news.Until.Seen = encodePrints(window)
	news.Until.Mark, err = json.Marshal(l.mark)
	return news, err
}

func (l *look) checkWindow(ctx context.Context, c Conn) error {
	if l.next.most == l.old.most || l.next.isEmpty() {
		return nil
	}
	rows, err := l.count(ctx, c, l.next, mostInWindow+1)
	if err != nil || rows <= mostInWindow {
		return err
	}
	limit := humanize.Comma(mostInWindow)
	if l.mark.Pending != nil && len(l.mark.Pending.Open) > 0 {
		const text = "%w: in %v, over %s rows may yet be joined by those of an open transaction, one of %q"
		return fmt.Errorf(text, format.ErrUnavailable, l.location, limit, l.mark.Pending.Open)
	}
	return l.cannotFollow("over " + limit + " rows tie, or are in the future, or follow one that is not committed")
}
