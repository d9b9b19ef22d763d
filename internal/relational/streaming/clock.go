package streaming

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/state"
	"github.com/dalang/dalang/internal/relational/rel"
)

// Each function of event time has a clock. Its watermark is the time before which no more rows are expected: the latest
// that the slowest lane has shown, less the allowed lateness. A lane that has been quiet for a while does not count.
//
// A batch is planned with the watermark that the batches before it have left, so that is a constant of its plan. It
// closes the windows that end by then, with its own rows in them. A row is late only if an earlier batch has closed its
// window.

// A Clock is the stored form. Its times are microseconds since 1970, or -state.Never.
type Clock struct {
	Watermark int64 `json:"watermark"`
	// Closed is the time by which windows have ended that are closed.
	Closed int64 `json:"closed"`
	// Windows end only at multiples of Step from Origin.
	Step   int64 `json:"step"`
	Origin int64 `json:"origin,omitempty"`
	// Lateness and Idle are as the query last gave them.
	Lateness int64           `json:"lateness"`
	Idle     int64           `json:"idle"`
	Lanes    map[string]Lane `json:"lanes,omitempty"`
}

// A Lane is a source, or one partition of it.
type Lane struct {
	// Latest is the greatest time of its rows, and HeardAt that of the machine's clock when it last had any.
	Latest  int64 `json:"latest"`
	HeardAt int64 `json:"heardAt"`
}

// closing returns the time up to which the next batch closes windows.
func (c Clock) closing() int64 {
	if c.Watermark == -state.Never {
		return c.Closed
	}
	sinceEnd := ((c.Watermark-c.Origin)%c.Step + c.Step) % c.Step
	return max(c.Closed, c.Watermark-sinceEnd)
}

// advance moves the watermark as far as the lanes allow. Those that have rows waiting are not idle.
func (c *Clock) advance(now time.Time, waiting map[string]bool) {
	slowest, fastest := int64(state.Never), int64(-state.Never)
	for name, lane := range c.Lanes {
		if waiting[name] || now.UnixMicro()-lane.HeardAt < c.Idle {
			slowest = min(slowest, lane.Latest)
		}
		fastest = max(fastest, lane.Latest)
	}
	if latest := min(slowest, fastest); latest != -state.Never {
		c.Watermark = max(c.Watermark, latest-c.Lateness)
	}
}

// Idled returns the memory of a job that has found nothing new, in which lanes may have become idle.
func (m Memory) Idled(now time.Time) Memory {
	m.Clocks = slices.Clone(m.Clocks)
	for i := range m.Clocks {
		m.Clocks[i].advance(now, nil)
	}
	return m
}

// Watermark returns the earliest of its clocks', or the zero time.
func (m Memory) Watermark() time.Time {
	least := int64(state.Never)
	for _, c := range m.Clocks {
		least = min(least, c.Watermark)
	}
	if least == state.Never || least == -state.Never {
		return time.Time{}
	}
	return time.UnixMicro(least).UTC()
}

// clock is a Clock while a batch is planned.
type clock struct {
	Clock
	// of describes its function.
	of string
	// The batch closes the windows that end after before, and by now.
	before, now int64
	// inputs are those that its rows come from, by their positions. hasLanes says that the rows tell which.
	inputs   map[int]*Input
	hasLanes bool
	// latest has what the batch has seen of each lane, and early counts the times that were too far ahead.
	latest map[string]int64
	early  int64
}

// Timing is what every function of event time is told.
type Timing struct {
	// Time is an expression of the rows.
	Time *expr.Expr
	// Lateness is nil if it was not given.
	Lateness *time.Duration
	Idle     time.Duration
	// Late, if set, gets the rows that come too late.
	Late format.Sink
}

// timed is rows with their time.
type timed struct {
	rel.Table
	time *expr.Expr
	// lane, clock and flow are set for followed rows. The first may still be nil.
	lane  *expr.Expr
	clock *clock
	flow  flow
}

// A grid has the times at which windows can end, in microseconds.
type grid struct{ step, origin int64 }

// anyTime is that of the functions whose windows start with a row.
var anyTime = grid{step: 1}

// withTime computes the time of some rows. If they are followed, it gives them a clock and has the batch read that.
func withTime(b *rel.Builder, t rel.Table, of string, timing Timing, ends grid) (timed, error) {
	if kind := timing.Time.Type.Kind; !kind.IsMoment() && kind != table.Null {
		return timed{}, fmt.Errorf("the time must be a timestamp or a date, but is %v", timing.Time.Type)
	}
	wanted := table.Type{Kind: table.TimestampKind(timing.Time.Type.Kind.IsZoned(), false), Zone: timing.Time.Type.Zone}
	p := Of(b)
	f, err := p.flowOf(t.Node)
	switch {
	case err != nil:
		return timed{}, err
	case f.kind == updated:
		return timed{}, refuse(ofUpdates, "a window over groups")
	case f.kind == added && rel.IsDependent(t.Node):
		return timed{}, refuse("its followed rows depend on an outer query" + readWhole)
	case f.kind == added && timing.Lateness == nil:
		return timed{}, errNoLateness
	}
	rows := timed{Table: t, flow: f}
	if f.kind == added {
		rows.Node, rows.lane = p.laneOf(t.Node)
	}
	computed := b.Compute(rows.Node, []*expr.Expr{expr.Must(expr.Cast(timing.Time, wanted))}, []string{"time"})
	rows.Node, rows.time = computed.Node, computed.Columns[0]
	if f.kind == added {
		rows.clock = p.newClock(of, timing, ends, rows)
	}
	return rows, nil
}

var errNoLateness = errors.New("in a named job it must say how long to wait for a row that is out of order, " +
	"as in lateness => INTERVAL '5 minutes'; a row that is later still is left out")

func (p *Planner) newClock(of string, timing Timing, ends grid, rows timed) *clock {
	c := &clock{Clock: Clock{Watermark: -state.Never, Closed: -state.Never}, of: of, latest: map[string]int64{}}
	if position := len(p.clocks); position < len(p.Memory.Clocks) {
		c.Clock = p.Memory.Clocks[position]
	}
	c.Step, c.Origin = ends.step, ends.origin
	c.Lateness, c.Idle = timing.Lateness.Microseconds(), timing.Idle.Microseconds()
	c.before, c.now = c.Closed, c.closing()
	c.inputs, c.hasLanes = map[int]*Input{}, rows.lane != nil
	for _, position := range rows.flow.inputs {
		c.inputs[position] = p.inputs[position]
	}
	p.clocks = append(p.clocks, c)
	return c
}

// share returns a function that gives the rows for each of their uses. The first use is the clock's own.
func (p *Planner) share(rows timed) (use func() timed) {
	width := len(rows.Columns)
	whole := rel.Table{Node: rows.Node, Columns: append(slices.Clip(rows.Columns), rows.time), OfStructs: rows.OfStructs}
	if rows.lane != nil {
		whole.Columns = append(whole.Columns, rows.lane)
	}
	shared := rel.Keep(whole)
	p.shared[shared] = rows.flow
	use = func() timed {
		again := rows
		again.Table = p.Use(shared)
		again.time = again.Columns[width]
		if rows.lane != nil {
			again.lane = again.Columns[width+1]
		}
		again.Columns = again.Columns[:width:width]
		return again
	}
	p.readClock(use())
	return use
}

// mostAhead bounds the times that move a watermark. One wrong date would otherwise make all later rows late.
const mostAhead = 24 * time.Hour

// readClock has the batch find the latest time of each lane.
func (p *Planner) readClock(rows timed) {
	c := rows.clock
	isEarly := isAfter(rows.time, time.Now().Add(mostAhead).UnixMicro())
	calls := []rel.Call{
		callOf(columnar.Max, rel.OnlyIf(expr.Not(isEarly), rows.time), rows.time.Type),
		callOf(columnar.Count, rel.OnlyIf(isEarly, rows.time), table.Of(table.Int)),
	}
	var keys []*expr.Expr
	if c.hasLanes {
		keys = append(keys, rows.lane)
	}
	n, lanes, results := p.Aggregate(rows.Node, keys, calls)
	p.addOutput(rel.Table{Node: n, Columns: append(results, lanes...)}, state.Watching("Watermark", c.of, c.note))
}

func callOf(function string, arg *expr.Expr, result table.Type) rel.Call {
	return rel.Call{Call: columnar.Call{Function: function, Args: []*expr.Expr{arg}, Type: result}}
}

// note takes rows of readClock's.
func (c *clock) note(b *table.Batch) {
	for row := range b.Rows {
		c.early += b.Columns[1].As[int64]()[row]
		if b.Columns[0].IsNull(row) {
			continue
		}
		name, latest := "", b.Columns[0].As[int64]()[row]
		if c.hasLanes {
			lane := b.Columns[2].As[int64]()[row]
			name = laneName(c.inputs[int(lane/lanesPerInput)], int(lane%lanesPerInput))
		}
		if other, isSeen := c.latest[name]; !isSeen || other < latest {
			c.latest[name] = latest
		}
	}
}

func laneName(in *Input, partition int) string { return fmt.Sprintf("%s #%d", in.Name, partition) }

// after returns the clock that the batch leaves.
func (c *clock) after(now time.Time, follows bool) Clock {
	next := c.Clock
	next.Closed, next.Lanes = c.now, map[string]Lane{}
	maps.Copy(next.Lanes, c.Lanes)
	waiting, isOrdered := c.waiting()
	for name, hasMore := range waiting {
		// A follower gives a lane that has had no row yet as long as any other. A single run has read all there is.
		if _, isKnown := next.Lanes[name]; !isKnown && (follows || hasMore) {
			next.Lanes[name] = Lane{Latest: -state.Never, HeardAt: now.UnixMicro()}
		}
	}
	for name, latest := range c.latest {
		if lane, isKnown := next.Lanes[name]; isKnown {
			latest = max(latest, lane.Latest)
		}
		next.Lanes[name] = Lane{Latest: latest, HeardAt: now.UnixMicro()}
	}
	if isOrdered {
		next.advance(now, waiting)
	}
	return next
}

// waiting says of each lane whether it has more rows than this batch has taken. isOrdered is false if those may be of
// any time, as the files of a folder are, or if the lanes are not known. The watermark then waits for them.
func (c *clock) waiting() (lanes map[string]bool, isOrdered bool) {
	lanes, isOrdered = map[string]bool{}, true
	for _, in := range c.inputs {
		if in.News.Behind > 0 && (!c.hasLanes || len(in.News.Partitions) == 0) {
			isOrdered = false
		}
		if !c.hasLanes {
			continue
		}
		lanes[laneName(in, 0)] = false
		for partition, behind := range in.News.Partitions {
			lanes[laneName(in, partition)] = behind > 0
		}
	}
	return lanes, isOrdered
}

// isAfter compares a timestamp with a number of microseconds.
func isAfter(t *expr.Expr, micros int64) *expr.Expr {
	bound := time.UnixMicro(micros).UTC()
	if micros == -state.Never {
		bound = table.NegativeInfinity
	}
	return expr.Must(expr.Compare(">", t, expr.Typed(bound, t.Type)))
}

// plus adds a fixed length of time, whatever the clocks of a zone do.
func plus(t *expr.Expr, micros int64) *expr.Expr {
	return expr.Must(expr.Call("+", t, lengthOf(micros)))
}

func lengthOf(micros int64) *expr.Expr { return expr.Constant(table.Period{Micros: micros}) }
