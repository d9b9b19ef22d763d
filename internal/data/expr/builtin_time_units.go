package expr

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// A timeUnit is so many months, or else microseconds.
type timeUnit struct {
	months, micros int64
	// origin is the month or the microsecond at which one starts. Months count from the year 0.
	origin int64
}

const microsPerWeek = 7 * table.MicrosPerDay

var timeUnits = map[string]timeUnit{
	"millennium":  {months: 12000, origin: 12},
	"century":     {months: 1200, origin: 12},
	"decade":      {months: 120},
	"year":        {months: 12},
	"quarter":     {months: 3},
	"month":       {months: 1},
	"week":        {micros: microsPerWeek, origin: -3 * table.MicrosPerDay}, // a Monday
	"day":         {micros: table.MicrosPerDay},
	"hour":        {micros: microsPerHour},
	"minute":      {micros: microsPerMinute},
	"second":      {micros: table.MicrosPerSecond},
	"millisecond": {micros: 1000},
	"microsecond": {micros: 1},
}

// count returns the number of the unit that a timestamp is in.
func (u timeUnit) count(micros int64) int64 {
	if u.months == 0 {
		return table.FloorDiv(micros-u.origin, u.micros)
	}
	year, month, _ := time.UnixMicro(micros).UTC().Date()
	return table.FloorDiv(int64(year*12+int(month)-1)-u.origin, u.months)
}

// startOf returns that of the unit that a timestamp is in.
func (u timeUnit) startOf(micros int64) int64 {
	switch {
	case table.IsInfinite(micros, table.Timestamp):
		return micros
	case u.months == 0:
		return u.origin + u.count(micros)*u.micros
	}
	month := u.origin + u.count(micros)*u.months
	return time.Date(0, time.Month(month+1), 1, 0, 0, 0, 0, time.UTC).UnixMicro()
}

// startIn is for an instant. A unit of less than a day keeps its offset, so each of two like hours has its own start.
func (u timeUnit) startIn(zone *table.Zone, instant int64) int64 {
	offset := zone.Offset(instant)
	start := u.startOf(instant + offset)
	if u.months == 0 && u.micros < table.MicrosPerDay {
		return start - offset
	}
	return zone.Instant(start)
}

// truncate drops the finer parts of an interval.
func (u timeUnit) truncate(packed table.Wide) (table.Wide, error) {
	p := table.Unpack(packed)
	switch {
	case u.months > 0:
		return table.Pack(table.Period{Months: p.Months - p.Months%u.months})
	case u.micros == microsPerWeek:
		return packed, errors.New("an interval cannot be cut to weeks, since a month has no whole number of them")
	case u.micros == table.MicrosPerDay:
		return table.Pack(table.Period{Months: p.Months, Days: p.Days})
	}
	return table.Pack(table.Period{Months: p.Months, Days: p.Days, Micros: p.Micros - p.Micros%u.micros})
}

func (u timeUnit) signatures(name string) []Signature {
	sql := Spellings{
		DuckDB:   spelled("CAST(date_trunc(" + quoted(name) + ", %v) AS TIMESTAMP)"),
		Postgres: spelled("date_trunc(" + quoted(name) + ", %v)"),
		Others:   unproven,
	}
	if u.months > 12 || u.months == 0 && u.micros < table.MicrosPerSecond {
		sql = nowhere
	}
	start := func(micros int64) (int64, error) { return checkedTimestamp(u.startOf(micros)) }
	inZone := func(*Expr) Kernel {
		load := rememberedZones()
		return binary(func(instant int64, name string) (int64, error) {
			zone, err := load(name)
			return u.startIn(zone, instant), err
		})
	}
	return append(mapped(anyTimestamp, func(kind table.Kind) Signature {
		return Signature{Params: kinds(kind), Result: typeOfFirst, Kernel: stateless(unary(start)), SQL: sql}
	}), kernelOnly(period, unary(u.truncate), table.Interval), Signature{
		Params: kinds(table.Instant, table.Text), Result: typeOfFirst, Kernel: inZone, CanFail: unlessLastIsConstant,
		SQL: nowhere,
	})
}

func truncationFunctions() []Function {
	names := slices.Sorted(maps.Keys(timeUnits))
	functions := []Function{
		{
			Name: "date_trunc", Aliases: []string{"datetrunc"}, Usage: "date_trunc('unit', t [, zone])",
			Bind: bindTruncation,
			Doc:  "The start of one of the units " + strings.Join(names, ", ") + ".",
		},
		{
			Name: "date_bin", Usage: "date_bin(interval, t, origin)",
			Doc:        "The start of the bin that t is in, where bins of one length follow each other from an origin.",
			Signatures: binning(false),
		},
		{
			Name: "time_bucket", Usage: "time_bucket(interval, t [, origin])", Bind: bindTimeBucket,
			Doc: "As `date_bin`, but also for months. " +
				"The usual origin is the first Monday or month of 2000, in UTC.",
			Signatures: binning(true),
		},
		{
			Name: "date_diff", Aliases: []string{"datediff"}, Usage: "date_diff('unit', from, to)", Bind: bindDateDiff,
			Doc: "How many times a new unit starts between two times. For weeks, the whole weeks between their dates.",
			Signatures: []Signature{{
				Params: kinds(table.Text, table.Timestamp, table.Timestamp),
				Result: returns(integer), Kernel: countStarts,
				ReadsConstants: true, SQL: nowhere,
			}},
		},
	}
	for _, name := range names {
		functions = append(functions, Function{
			Name: "date_trunc " + name, Visibility: Internal, Doc: "The start of one unit of time.",
			Signatures: timeUnits[name].signatures(name),
		})
	}
	return functions
}

func bindTruncation(s Site) (*Expr, error) {
	unit, err := unitOf(s, 2, 3)
	if err != nil {
		return nil, err
	}
	args := slices.Clone(s.Args[1:])
	if len(args) == 2 && !args[0].Type.Kind.IsZoned() {
		args[0], err = Cast(args[0], s.instantType())
	} else if len(args) == 1 && args[0].Type.Zone != "" {
		args = append(args, Constant(args[0].Type.Zone))
	}
	if err != nil {
		return nil, err
	}
	return callForUnit("date_trunc", unit, args...)
}

func binning(takesMonths bool) []Signature {
	bin := func(packed table.Wide, micros, origin int64) (int64, error) {
		p := table.Unpack(packed)
		length, isPlain := table.Period{Days: p.Days, Micros: p.Micros}.Duration()
		unit := timeUnit{micros: length.Microseconds(), origin: origin}
		if p.Months != 0 {
			unit = timeUnit{months: p.Months, origin: timeUnits["month"].count(origin)}
		}
		isValid := p.Months == 0 && length > 0 || p.Months > 0 && length == 0 && takesMonths
		if !isValid || !isPlain || table.IsInfinite(origin, table.Timestamp) {
			return 0, errors.New("a bin needs a finite origin and a positive length, in months only for time_bucket")
		}
		return checkedTimestamp(unit.startOf(micros))
	}
	return mapped(anyTimestamp, func(kind table.Kind) Signature {
		return failing(kernelOnly(table.Of(kind), ternary(bin), table.Interval, kind, kind))
	})
}

func bindTimeBucket(s Site) (*Expr, error) {
	args := slices.Clone(s.Args)
	if len(args) == 2 {
		// An origin for months counts only by its month.
		monday := time.Date(2000, time.January, 3, 0, 0, 0, 0, time.UTC)
		args = append(args, Typed(monday, table.Of(table.TimestampKind(args[1].Type.Kind.IsZoned(), false))))
	}
	start, err := s.Function.Resolve(args...)
	if err == nil && args[1].Type.Kind == table.Date {
		return Cast(start, date)
	}
	return start, err
}

func bindDateDiff(s Site) (*Expr, error) {
	name, err := unitOf(s, 3, 3)
	if err != nil {
		return nil, err
	}
	unit, isKnown := timeUnits[name]
	if !isKnown {
		return nil, table.NoSuch("unit", name, slices.Sorted(maps.Keys(timeUnits)))
	}
	ends, common, err := Unify(s.Args[1:]...)
	for i := 0; i < len(ends) && err == nil && common.Kind.IsZoned(); i++ {
		// Hours go by the time that has passed, and days by the clock.
		if unit.months == 0 && unit.micros < table.MicrosPerDay {
			ends[i] = InZone(ends[i], "")
		}
		ends[i], err = Cast(ends[i], timestamp)
	}
	if err != nil {
		return nil, err
	}
	return s.Function.Resolve(Constant(name), ends[0], ends[1])
}

func countStarts(call *Expr) Kernel {
	unit := timeUnits[call.Args[0].Value.(string)]
	days := timeUnits["day"]
	unit.origin = 0 // DuckDB's centuries start with the year 0 here
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return partial(a, args, func(row int) (int64, bool, error) {
			from, to := args[1].As[int64]()[row], args[2].As[int64]()[row]
			areFinite := !table.IsInfinite(from, table.Timestamp) && !table.IsInfinite(to, table.Timestamp)
			if unit.micros == microsPerWeek {
				return (days.count(to) - days.count(from)) / 7, areFinite, nil
			}
			return unit.count(to) - unit.count(from), areFinite, nil
		})
	}
}
