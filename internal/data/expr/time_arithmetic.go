package expr

import (
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// The functions that adding a constant interval stands for, so that engines can compute it.
const (
	opAddMonths = "add months"
	opAddMicros = "add micros"
	opAddInZone = "date_add"
)

var anyFineTimestamp = kinds(table.Timestamp, table.Instant, table.NanoTimestamp, table.NanoInstant)

// shiftingBy is the signature of a timestamp plus an interval with some sign, in UTC.
func shiftingBy(kind table.Kind, sign int64) Signature {
	signed := func(packed table.Wide) table.Period {
		if sign < 0 {
			packed = packed.Neg()
		}
		return table.Unpack(packed)
	}
	kernel := binary(func(micros int64, by table.Wide) (int64, error) { return addPeriod(micros, signed(by), nil) })
	if kind.HasNanos() {
		kernel = binary(func(nanos, by table.Wide) (table.Wide, error) {
			return addPeriodToNanos(nanos, signed(by), nil)
		})
	}
	return Signature{Params: kinds(kind, table.Interval), Result: typeOfFirst, Kernel: stateless(kernel), SQL: nowhere}
}

// swapped is a signature with its two arguments in the other order.
func swapped(s Signature) Signature {
	own := s
	s.Params = kinds(own.Params[1], own.Params[0])
	s.Result = func(args []*Expr) (table.Type, error) { return own.Result([]*Expr{args[1], args[0]}) }
	s.Kernel = func(call *Expr) Kernel {
		kernel := own.Kernel(call)
		return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
			return kernel(a, []table.Vector{args[1], args[0]})
		}
	}
	return s
}

func timeSums() []Signature {
	sums := mapped(anyFineTimestamp, func(kind table.Kind) Signature { return shiftingBy(kind, 1) })
	sums = append(sums, kernelOnly(timestamp, binary(atTimeOfDay), table.Date, table.Time), shiftingTimeOfDay(1))
	both := kernelOnly(period, binary(addPeriods), table.Interval, table.Interval)
	return append(append([]Signature{both}, sums...), mapped(sums, swapped)...)
}

func timeDifferences() []Signature {
	ofTimes := func(a, b int64) table.Wide { return table.WideOf(a - b) }
	ofPeriods := func(a, b table.Wide) (table.Wide, error) { return addPeriods(a, b.Neg()) }
	differences := []Signature{
		kernelOnly(period, binary(microsBetween), table.Timestamp, table.Timestamp),
		kernelOnly(period, binary(microsBetween), table.Instant, table.Instant),
		kernelOnly(period, binary(nanosBetween), table.NanoTimestamp, table.NanoTimestamp),
		kernelOnly(period, binary(nanosBetween), table.NanoInstant, table.NanoInstant),
		kernelOnly(period, totalBinary(ofTimes), table.Time, table.Time),
		kernelOnly(period, binary(ofPeriods), table.Interval, table.Interval),
		shiftingTimeOfDay(-1),
	}
	shifts := mapped(anyFineTimestamp, func(kind table.Kind) Signature { return shiftingBy(kind, -1) })
	return append(differences, shifts...)
}

// shiftingTimeOfDay goes round the clock, and so passes over months and days.
func shiftingTimeOfDay(sign int64) Signature {
	shift := func(nanos int64, by table.Wide) int64 {
		p := table.Unpack(by)
		nanos += sign * (p.Micros%table.MicrosPerDay*table.NanosPerMicro + p.Nanos)
		return (nanos + table.NanosPerDay) % table.NanosPerDay
	}
	s := kernelOnly(timeOfDay, totalBinary(shift), table.Time, table.Interval)
	s.Result = func(args []*Expr) (table.Type, error) {
		if args[1].Type.Unit == time.Nanosecond {
			return table.Type{Kind: table.Time, Unit: time.Nanosecond}, nil
		}
		return args[0].Type, nil
	}
	return s
}

// bindShifted takes over a call of + or - that gives a date or timestamp, and has been resolved as if in UTC.
func bindShifted(s Site, resolved *Expr) (_ *Expr, err error) {
	moment, by := s.Args[0], s.Args[1]
	if moment.Type.Kind == table.Interval || by.Type.Kind.IsMoment() {
		moment, by = by, moment
	}
	if resolved.Type.Kind == table.Date || by.Type.Kind == table.Time || !moment.Type.Kind.IsMoment() {
		return resolved, nil
	}
	by, err = coerce(by, table.Interval)
	if err != nil {
		return resolved, nil // a date and the text of a time
	}
	if moment.Type.Zone != "" {
		if s.Function.Name == "-" {
			by = Must(Call("negate", by))
		}
		return Call(opAddInZone, moment, by, Constant(moment.Type.Zone))
	}
	times, length, isMultiple := asMultiple(by)
	if !isMultiple || length.Nanos != 0 || moment.Type.Kind.HasNanos() {
		return resolved, nil
	}
	micros, err := multiplyInts(length.Days, table.MicrosPerDay)
	if err == nil {
		micros, err = addInts(micros, length.Micros)
	}
	if err != nil {
		return resolved, nil
	}
	add := func(op string, amount int64) {
		if s.Function.Name == "-" {
			amount = -amount
		}
		moment = Must(Call(op, moment, Must(Call("*", times, Constant(amount)))))
	}
	if length.Months != 0 {
		add(opAddMonths, length.Months)
	}
	if micros != 0 || length.Months == 0 {
		add(opAddMicros, micros)
	}
	return moment, nil
}

// asMultiple takes apart a constant interval, or an integer times one.
func asMultiple(e *Expr) (times *Expr, length table.Period, isOne bool) {
	times = Constant(int64(1))
	if e.Op == "*" {
		times, e = e.Args[0], e.Args[1]
		if times.IsConstant() {
			times, e = e, times
		}
	}
	length, isOne = e.Value.(table.Period)
	return times, length, isOne && times.Type.Kind == table.Int
}

func shiftingFunctions() []Function {
	inZone := func(kind table.Kind) Signature {
		kernel := func(*Expr) Kernel {
			load := rememberedZones()
			if kind.HasNanos() {
				return ternary(zoned(load, addPeriodToNanos))
			}
			return ternary(zoned(load, addPeriod))
		}
		params := kinds(kind, table.Interval, table.Text)
		return Signature{
			Params: params, Result: typeOfFirst, Kernel: kernel, CanFail: unlessLastIsConstant, SQL: nowhere,
		}
	}
	return []Function{
		{
			Name: opAddInZone, Usage: "date_add(t, interval [, zone])", Bind: bindDateAdd,
			Doc:        "As `t + interval`. The months and days are those of a zone, or of the session.",
			Signatures: []Signature{inZone(table.Instant), inZone(table.NanoInstant)},
		},
		{
			Name: opAddMonths, Visibility: Internal,
			Doc: "The time so many months later.",
			Signatures: shifting(addMonths,
				shiftedBy("(%[1]v + to_months({count}))", "(%[1]v + make_interval(months => {count}))")),
		},
		{
			Name: opAddMicros, Visibility: Internal,
			Doc: "The time so many microseconds later.",
			Signatures: shifting(addMicros,
				shiftedBy("(%v + to_microseconds(%v))", "(%v + CAST(%v || ' microseconds' AS interval))")),
		},
	}
}

func zoned[T any](load func(string) (*table.Zone, error), add func(T, table.Period, *table.Zone) (T, error)) func(
	T, table.Wide, string,
) (T, error) {
	return func(moment T, by table.Wide, name string) (T, error) {
		zone, err := load(name)
		if err != nil {
			return moment, err
		}
		return add(moment, table.Unpack(by), zone)
	}
}

func bindDateAdd(s Site) (*Expr, error) {
	if len(s.Args) == 2 {
		return Call("+", s.Args...)
	}
	return s.Function.Resolve(s.Args...)
}

func shifting(add func(micros, amount int64) (int64, error), sql Spellings) []Signature {
	return mapped(anyTimestamp, func(kind table.Kind) Signature {
		return Signature{Params: kinds(kind, table.Int), Result: typeOfFirst, Kernel: stateless(binary(add)), SQL: sql}
	})
}

// shiftedBy spells a time plus an amount. In a template, {count} is the amount in 32 bits. One that is too large for
// them becomes another that is still sure to take the result out of range.
func shiftedBy(inDuckDB, inPostgres string) Spellings {
	const (
		duckDBCount   = "CAST(CASE WHEN %[2]v NOT BETWEEN -9999999 AND 9999999 THEN 9999999 ELSE %[2]v END AS INTEGER)"
		postgresCount = "CAST(CASE WHEN %[2]v NOT BETWEEN -4000000 AND 4000000 THEN 4000000 ELSE %[2]v END AS integer)"
	)
	return Spellings{
		DuckDB:   {Template: strings.ReplaceAll(inDuckDB, "{count}", duckDBCount), Overflows: true},
		Postgres: {Template: strings.ReplaceAll(inPostgres, "{count}", postgresCount), Overflows: true},
		MySQL:    cannotRaise,
		Spark:    unproven,
	}
}

// checkedTime takes a number of days or of microseconds, given how many of those make a day.
func checkedTime(n, perDay int64) (int64, error) {
	days := table.FloorDiv(n, perDay)
	if days < table.FirstDay || days > table.LastDay {
		return 0, ErrTimeRange
	}
	return n, nil
}

func checkedTimestamp(micros int64) (int64, error) { return addMicros(micros, 0) }

func addTimes(a, b, perDay int64) (int64, error) {
	sum, err := addInts(a, b)
	if err != nil {
		return 0, ErrTimeRange
	}
	return checkedTime(sum, perDay)
}

// Infinity stays where it is, whatever is added to it.

func addDays(days, more int64) (int64, error) {
	if table.IsInfinite(days, table.Date) {
		return days, nil
	}
	return addTimes(days, more, 1)
}

func subtractDays(days, fewer int64) (int64, error) { return addDays(days, -fewer) }

func addMicros(micros, more int64) (int64, error) {
	if table.IsInfinite(micros, table.Timestamp) {
		return micros, nil
	}
	return addTimes(micros, more, table.MicrosPerDay)
}

// addMonths stops at the end of a shorter month.
func addMonths(micros, months int64) (int64, error) {
	const allMonths = 12 * 10000
	if table.IsInfinite(micros, table.Timestamp) {
		return micros, nil
	}
	t := time.UnixMicro(micros).UTC()
	moved := t.AddDate(0, int(min(max(months, -allMonths), allMonths)), 0)
	if moved.Day() != t.Day() {
		moved = moved.AddDate(0, 0, -moved.Day())
	}
	return checkedTime(moved.UnixMicro(), table.MicrosPerDay)
}

// addPeriod moves the clock of a zone by the months and then by the days, and at last lets the time pass. So a day
// later it is the same time of day, even if that is 23 hours away.
func addPeriod(micros int64, p table.Period, zone *table.Zone) (_ int64, err error) {
	const allDays = 366 * 10000
	if p.Months != 0 {
		micros, err = addMonths(zone.Clock(micros), p.Months)
		micros = zone.Instant(micros)
	}
	if p.Days != 0 && err == nil {
		micros, err = addMicros(zone.Clock(micros), min(max(p.Days, -allDays), allDays)*table.MicrosPerDay)
		micros = zone.Instant(micros)
	}
	if err != nil {
		return 0, err
	}
	return addMicros(micros, p.Micros)
}

func addPeriodToNanos(nanos table.Wide, p table.Period, zone *table.Zone) (_ table.Wide, err error) {
	m := table.MomentOfNanos(nanos)
	m.Micros, err = addPeriod(m.Micros, p, zone)
	if !table.IsInfinite(m.Micros, table.Timestamp) {
		m.Nanos += p.Nanos
	}
	return m.InNanos(), err
}

func atTimeOfDay(days, nanos int64) (int64, error) {
	return addMicros(table.MicrosOf(days, table.Date), nanos/table.NanosPerMicro)
}

func daysBetween(later, earlier int64) (int64, error) {
	if table.IsInfinite(later, table.Date) || table.IsInfinite(earlier, table.Date) {
		return 0, errInfinite
	}
	return later - earlier, nil
}

// microsBetween gives days of 24 hours, and the rest.
func microsBetween(later, earlier int64) (table.Wide, error) {
	if table.IsInfinite(later, table.Timestamp) || table.IsInfinite(earlier, table.Timestamp) {
		return table.Wide{}, errInfinite
	}
	micros := later - earlier
	return table.PackParts(0, micros/table.MicrosPerDay, table.WideOf(micros%table.MicrosPerDay*table.NanosPerMicro))
}

func nanosBetween(later, earlier table.Wide) (table.Wide, error) {
	if _, err := microsBetween(table.MomentOfNanos(later).Micros, table.MomentOfNanos(earlier).Micros); err != nil {
		return later, err
	}
	nanos, _ := later.Add(earlier.Neg())
	days, rest := nanos.QuoRem(table.WideOf(table.NanosPerDay))
	return table.PackParts(0, int64(days.Lo), rest)
}
