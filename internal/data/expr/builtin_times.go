package expr

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// ErrTimeRange is the error of arithmetic on dates.
var ErrTimeRange = errors.New("overflow: the result is not in the years 1 to 9999")

// errInfinite is the error of a number or an interval that would be infinite.
var errInfinite = errors.New("an infinite date or time has no year, and no distance from another; " +
	"test it with isfinite")

var (
	anyTime      = kinds(table.Date, table.Timestamp, table.Instant)
	anyTimestamp = kinds(table.Timestamp, table.Instant)
)

func timeFunctions() []Function {
	return slices.Concat(clockFunctions(), fieldFunctions(), truncationFunctions(), makingFunctions())
}

func clockFunctions() []Function {
	now := func(name, usage, doc string, kind table.Kind, aliases ...string) Function {
		bind := constantOf(func(now time.Time) *Expr {
			moment := InZone(Constant(now.UTC().Truncate(time.Microsecond)), ZoneOf(now))
			return Must(Cast(moment, table.Of(kind)))
		})
		return Function{Name: name, Aliases: aliases, Usage: name + usage, Doc: doc, Volatility: Stable, Bind: bind}
	}
	return []Function{
		now("now", "()", "The time at which the job is planned.", table.Instant,
			"transaction_timestamp", "statement_timestamp"),
		now("current_timestamp", "", "The same as `now()`.", table.Instant),
		now("localtimestamp", "", "`now()` as a timestamp, in the session's time zone.", table.Timestamp),
		now("localtime", "", "The time of day of that.", table.Time),
		now("current_date", "", "The date of that.", table.Date, "today"),
		{
			Name: "timezone", Usage: "timezone(zone, t)", Bind: bindTimeZone,
			Doc: "As `t AT TIME ZONE zone`: what the zone's clocks show at an instant, or when they show a timestamp.",
			Signatures: []Signature{
				inZones(table.Timestamp, table.Instant), inZones(table.Instant, table.Timestamp),
				inZones(table.NanoTimestamp, table.NanoInstant), inZones(table.NanoInstant, table.NanoTimestamp),
			},
		},
		{
			Name: "isfinite", Usage: "isfinite(t)",
			Doc: "Whether a date, a timestamp or a double is neither infinite nor NaN.",
			Signatures: append(mapped(anyTime, func(kind table.Kind) Signature {
				s := kernelOnly(boolean, total(func(n int64) bool { return !table.IsInfinite(n, kind) }), kind)
				s.SQL = Spellings{DuckDB | Postgres: spelled("isfinite(%v)"), Others: unproven}
				return s
			}), kernelOnly(boolean, total(isFinite), table.Float)),
		},
	}
}

// bindTimeZone takes a date or a constant for an instant, as PostgreSQL does.
func bindTimeZone(s Site) (_ *Expr, err error) {
	if len(s.Args) != 2 {
		return nil, s.Function.mismatch(s.Args)
	}
	zone, moment := s.Args[0], s.Args[1]
	if offset, isOffset := zone.Value.(table.Period); isOffset && offset.Months == 0 && offset.Days == 0 {
		zone = Constant(string(table.AppendOffset(nil, -offset.Micros))) // the sign of POSIX
	}
	if name, isConstant := zone.Value.(string); isConstant {
		_, err = table.LoadZone(name)
	}
	if err == nil && (moment.Untyped || moment.Type.Kind == table.Date) {
		moment, err = Cast(moment, s.instantType())
	}
	if err != nil {
		return nil, err
	}
	return s.Function.Resolve(zone, moment)
}

// rememberedZones loads each only once, since a column may have a few in any order.
func rememberedZones() func(name string) (*table.Zone, error) {
	const mostZones = 1000
	known := map[string]*table.Zone{}
	return remembered(func(name string) (*table.Zone, error) {
		if zone, isKnown := known[name]; isKnown {
			return zone, nil
		}
		zone, err := table.LoadZone(name)
		if err == nil && len(known) < mostZones {
			known[name] = zone
		}
		return zone, err
	})
}

func inZones(from, to table.Kind) Signature {
	kernel := func(*Expr) Kernel {
		load := rememberedZones()
		move := func(name string, micros int64) (int64, error) {
			zone, err := load(name)
			switch {
			case err != nil:
				return 0, err
			case from.IsZoned():
				return checkedTimestamp(zone.Clock(micros))
			}
			return checkedTimestamp(zone.Instant(micros))
		}
		if !from.HasNanos() {
			return binary(move)
		}
		return binary(func(name string, nanos table.Wide) (_ table.Wide, err error) {
			m := table.MomentOfNanos(nanos)
			m.Micros, err = move(name, m.Micros)
			return m.InNanos(), err
		})
	}
	canFail := func(call *Expr) bool { return !call.Args[0].IsConstant() }
	params := kinds(table.Text, from)
	return Signature{Params: params, Result: returns(table.Of(to)), Kernel: kernel, CanFail: canFail, SQL: nowhere}
}

// onClock returns what the session's clocks show at an instant. It leaves any other value as it is.
func onClock(e *Expr) *Expr {
	if e.Type.Zone == "" {
		return e
	}
	return Must(Cast(e, table.Of(table.TimestampKind(false, e.Type.Kind.HasNanos()))))
}

func makingFunctions() []Function {
	dayAndClock := kinds(table.Int, table.Int, table.Int, table.Int, table.Int, table.Float)
	return []Function{
		{
			Name: "make_date", Usage: "make_date(year, month, day)",
			Doc:        "The date, or an error if there is none.",
			Signatures: []Signature{failing(kernelOnly(date, ternary(makeDate), table.Int, table.Int, table.Int))},
		},
		{
			Name: "make_time", Usage: "make_time(hour, minute, seconds)",
			Doc:        "The time of day.",
			Signatures: []Signature{failing(kernelOnly(timeOfDay, ternary(makeTime), dayAndClock[3:]...))},
		},
		{
			Name: "make_timestamp", Usage: "make_timestamp(year, month, day, hour, minute, seconds)",
			Doc:        "The timestamp.",
			Signatures: []Signature{failing(kernelOnly(timestamp, makeTimestamps, dayAndClock...))},
		},
		{
			Name: "make_timestamptz", Usage: "make_timestamptz(year, month, day, hour, minute, seconds [, zone])",
			Doc:  "The instant at which the clocks of a zone, or of the session, show that.",
			Bind: bindMakeInstant,
		},
		{
			Name: "last_day", Usage: "last_day(t)",
			Doc: "The last date of the month.",
			Bind: standingFor(1, func(args []*Expr) (*Expr, error) {
				first, err := Call("date_trunc", Constant("month"), onClock(args[0]))
				if err != nil {
					return nil, err
				}
				return Cast(Must(Call("+", first, Constant(table.Period{Months: 1, Days: -1}))), date)
			}),
		},
	}
}

func bindMakeInstant(s Site) (*Expr, error) {
	const fields = 6
	clock, err := Call("make_timestamp", s.Args[:min(len(s.Args), fields)]...)
	if err != nil {
		return nil, err
	}
	if len(s.Args) == fields {
		return Cast(clock, s.instantType())
	}
	// Unlike in AT TIME ZONE, an offset here would be east of Greenwich.
	if name, _ := s.Args[fields].Value.(string); len(s.Args) > fields+1 || name != "" && name[0] <= '9' {
		return nil, errors.New("make_timestamptz takes the name of a time zone")
	}
	return Call("timezone", s.Args[fields], clock)
}

// ifFinite is for DuckDB, which computes on with the number that stands for infinity.
func ifFinite(operand, result string) string {
	return fmt.Sprintf("CASE WHEN isinf(%s) THEN error('%v') ELSE %s END", operand, errInfinite, result)
}

// isInfiniteInSpark goes by the number, since Spark has no infinity.
func isInfiniteInSpark(operand string) string {
	return "abs(unix_date(CAST(" + operand + " AS DATE))) > 99999999"
}

func ifFiniteInSpark(operand, result string) string {
	return fmt.Sprintf("CASE WHEN %s THEN raise_error('%v') ELSE %s END",
		isInfiniteInSpark(operand), errInfinite, result)
}

func makeDate(year, month, day int64) (int64, error) {
	days, exists := table.Days(int(year), int(month), int(day))
	if !exists {
		return 0, fmt.Errorf("there is no date %d-%02d-%02d", year, month, day)
	}
	return days, nil
}

func makeTime(hour, minute int64, seconds float64) (int64, error) {
	nanos := (hour*3600+minute*60)*table.NanosPerSecond + int64(math.RoundToEven(seconds*1e6))*table.NanosPerMicro
	areInRange := 0 <= hour && hour <= 24 && 0 <= minute && minute < 60 && 0 <= seconds && seconds <= 60
	if !areInRange || nanos > table.NanosPerDay {
		return 0, fmt.Errorf("there is no time %d:%02d:%02g", hour, minute, seconds)
	}
	return nanos, nil
}

func makeTimestamps(a *table.Arena, args []table.Vector) (table.Vector, error) {
	return rowwise(a, args, func(row int) (int64, error) {
		field := func(i int) int64 { return args[i].As[int64]()[row] }
		days, err := makeDate(field(0), field(1), field(2))
		if err != nil {
			return 0, err
		}
		nanos, err := makeTime(field(3), field(4), args[5].As[float64]()[row])
		return days*table.MicrosPerDay + nanos/table.NanosPerMicro, err
	})
}

func fromEpoch(seconds float64) (int64, error) {
	if math.IsInf(seconds, 0) {
		return int64(math.Copysign(1, seconds)) * table.InfiniteMicros, nil
	}
	micros := math.RoundToEven(seconds * 1e6)
	if math.IsNaN(micros) || math.Abs(micros) >= 1<<62 {
		return 0, ErrTimeRange
	}
	return checkedTime(int64(micros), table.MicrosPerDay)
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }
