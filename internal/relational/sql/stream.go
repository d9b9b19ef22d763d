package sql

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
	"github.com/dalang/dalang/internal/relational/streaming"
)

// A following says how a named job takes the sources that are being bound.
type following struct {
	isWhole bool
	cursor  string
}

func (f following) of(source format.Source) format.Source {
	if f.cursor != "" {
		source = format.WithCursor(source, f.cursor)
	}
	if f.isWhole {
		return format.Unfollowed(source)
	}
	return source
}

// streamUsages has the arguments of each function, and its options.
var streamUsages = map[string]struct {
	text        string
	least, most int
	options     []string
}{
	"whole":       {"whole(source)", 0, 0, nil},
	"cursor":      {"cursor(table, column)", 1, 1, nil},
	"tumble":      {"tumble(source, time, size)", 2, 2, []string{"idle", "late", "lateness", "origin"}},
	"hop":         {"hop(source, time, size, slide)", 3, 3, []string{"idle", "late", "lateness", "origin"}},
	"session":     {"session(source, time, gap, key, …)", 2, maxJoined, []string{"idle", "late", "lateness"}},
	"deduplicate": {"deduplicate(source, time, within, key, …)", 3, maxJoined, []string{"idle", "late", "lateness"}},
}

func (call *streamCall) checkUsage() {
	usage := streamUsages[call.function]
	if len(call.args) < usage.least || len(call.args) > usage.most || call.late != nil && usage.options == nil {
		call.fail("this is written as %s", usage.text)
	}
	for _, name := range slices.Sorted(maps.Keys(call.options)) {
		if !slices.Contains(usage.options, name) {
			call.options[name].fail("%w", table.NoSuch("option", name, usage.options))
		}
	}
}

// streamFunction also returns the name of its input, by which the result goes unless it has its own.
func (b *binder) streamFunction(call *streamCall, outer *scope) (_ rel.Table, name string) {
	call.checkUsage()
	s := b.streamInput(call, outer)
	if names := s.tableNames(); len(names) == 1 {
		name = names[0]
	}
	s.clause = call.function
	switch call.function {
	case "whole":
		if streaming.Of(b.Builder).IsFollowed(s.node) {
			call.fail("these rows are followed already; say whole where their table is first named")
		}
		return s.wholeTable(), name
	case "cursor":
		s.value(call.args[0])
		return s.wholeTable(), name
	case "tumble", "hop":
		windows := streaming.Windows{Timing: s.timing(call), Size: b.length(call.args[1], false), Origin: b.origin(call)}
		windows.Slide = b.length(call.args[len(call.args)-1], false)
		return call.check(streaming.InWindows(b.Builder, s.wholeTable(), windows)), name
	}
	run := streaming.Run{Timing: s.timing(call), Gap: b.length(call.args[1], false), Keys: s.valuesOf(call.args[2:])}
	if call.function == "session" {
		return call.check(streaming.InSessions(b.Builder, s.wholeTable(), run)), name
	}
	return call.check(streaming.Deduplicate(b.Builder, s.wholeTable(), run)), name
}

func (s *scope) wholeTable() rel.Table {
	t := s.table()
	t.OfStructs = s.hasStructs()
	return t
}

func (s *scope) hasStructs() bool {
	return slices.ContainsFunc(s.columns, func(c column) bool { return c.ofStruct })
}

func (b *binder) streamInput(call *streamCall, outer *scope) *scope {
	before := b.following
	defer func() { b.following = before }()
	b.following.isWhole = before.isWhole || call.function == "whole"
	if call.function != "cursor" {
		return b.from(call.input, outer, outer)
	}
	column := call.args[0]
	if column.kind != nameTerm {
		column.fail("a cursor is the name of a column")
	}
	b.following.cursor = column.text
	if database, _, isQualified := strings.Cut(call.input.name, "."); !isQualified || b.findCatalog(database) == nil {
		call.input.fail("only a table of a database takes a cursor, as in cursor(shop.orders, id)")
	}
	return b.from(call.input, outer, outer)
}

func (s *scope) timing(call *streamCall) streaming.Timing {
	timing := streaming.Timing{Time: s.value(call.args[0]), Idle: time.Minute}
	if lateness := call.options["lateness"]; lateness != nil {
		timing.Lateness = new(s.length(lateness, true))
	}
	if idle := call.options["idle"]; idle != nil {
		timing.Idle = s.length(idle, true)
	}
	if call.late != nil {
		timing.Late = s.sinkOf(call.late)
	}
	return timing
}

// length binds a constant interval, of which a day is 24 hours.
func (b *binder) length(t *term, mayBeZero bool) time.Duration {
	given := b.constantExpr(t)
	if given.Untyped {
		given = b.evaluate(t.check(expr.Cast(given, table.Of(table.Interval))), t.place)
	}
	period, isInterval := given.Value.(table.Period)
	length, isFixed := period.Duration()
	switch {
	case !isInterval:
		t.fail("this must be an interval, such as INTERVAL '5 minutes'")
	case !isFixed || length%time.Microsecond != 0:
		t.fail("this must be whole microseconds and under 292 years, with no months, since those differ in length")
	case length < 0 || length == 0 && !mayBeZero:
		t.fail("this must be more than no time")
	}
	return length
}

// origin is a time at which a window starts. The usual one is that of time_bucket, so that weeks start on Monday.
func (b *binder) origin(call *streamCall) time.Time {
	t := call.options["origin"]
	if t == nil {
		return time.Date(2000, time.January, 3, 0, 0, 0, 0, time.UTC)
	}
	given := b.constantExpr(t)
	kind := table.TimestampKind(given.Type.Kind.IsZoned(), false)
	origin, isTime := b.evaluate(t.check(expr.Cast(given, table.Of(kind))), t.place).Value.(time.Time)
	if !isTime || origin.Equal(table.Infinity) || origin.Equal(table.NegativeInfinity) {
		t.fail("the origin must be a finite timestamp")
	}
	return origin
}
