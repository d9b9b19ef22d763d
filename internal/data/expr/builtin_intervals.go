package expr

import (
	"math"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

func intervalFunctions() []Function {
	justifying := func(name, doc string, justify func(table.Period) table.Period) Function {
		kernel := unary(func(packed table.Wide) (table.Wide, error) {
			return table.Pack(justify(table.Unpack(packed)))
		})
		return Function{
			Name: name, Usage: name + "(interval)", Doc: doc,
			Signatures: []Signature{kernelOnly(period, kernel, table.Interval)},
		}
	}
	zero := int64(0)
	return append([]Function{
		{
			Name: "make_interval", Usage: "make_interval(years, months, weeks, days, hours, mins, secs)",
			Doc:        "The interval. Arguments may be named, as in `days => 3`, and those left out are 0.",
			ParamNames: []string{"years", "months", "weeks", "days", "hours", "mins", "secs"},
			Bind:       withDefaults(zero, zero, zero, zero, zero, zero, zero),
			Signatures: []Signature{kernelOnly(period, makePeriods,
				table.Int, table.Int, table.Int, table.Int, table.Int, table.Int, table.Float)},
		},
		{
			Name: "age", Usage: "age([later,] earlier)", Bind: bindAge, Volatility: Stable,
			Doc:        "The years, months, days and time between two timestamps, or up to the start of today.",
			Signatures: []Signature{kernelOnly(period, binary(age), table.Timestamp, table.Timestamp)},
		},
		justifying("justify_hours", "The same length, with a day for each 24 hours.", justifyHours),
		justifying("justify_days", "The same length, with a month for each 30 days.", justifyDays),
		justifying("justify_interval", "Both, so that all parts have one sign.", justifyAll),
		{
			Name: "overlaps", Usage: "(start, end) OVERLAPS (start, end)", Bind: standingFor(4, bindOverlaps),
			Doc: "Whether two periods share a moment. An end is not part of its period, and may be an interval.",
		},
	}, shiftingFunctions()...)
}

func periodProducts() []Signature {
	products := []Signature{
		kernelOnly(period, binary(repeatPeriod), table.Interval, table.Int),
		kernelOnly(period, binary(multiplyPeriod), table.Interval, table.Float),
	}
	return append(products, mapped(products, swapped)...)
}

// timeOf returns the nanoseconds of a period, without its months and days.
func timeOf(p table.Period) table.Wide {
	return table.NanosOf(table.Period{Micros: p.Micros, Nanos: p.Nanos})
}

func addPeriods(a, b table.Wide) (table.Wide, error) {
	p, q := table.Unpack(a), table.Unpack(b)
	nanos, _ := timeOf(p).Add(timeOf(q))
	return table.PackParts(p.Months+q.Months, p.Days+q.Days, nanos)
}

func repeatPeriod(packed table.Wide, times int64) (table.Wide, error) {
	p := table.Unpack(packed)
	months, errOfMonths := multiplyInts(p.Months, times)
	days, errOfDays := multiplyInts(p.Days, times)
	nanos, fits := timeOf(p).Mul(table.WideOf(times))
	if errOfMonths != nil || errOfDays != nil || !fits {
		return packed, table.ErrPeriodRange
	}
	return table.PackParts(months, days, nanos)
}

func multiplyPeriod(packed table.Wide, factor float64) (table.Wide, error) {
	return scalePeriod(table.Unpack(packed), func(part float64) float64 { return part * factor })
}

func dividePeriod(packed table.Wide, divisor float64) (table.Wide, error) {
	if divisor == 0 {
		return packed, ErrDivisionByZero
	}
	return scalePeriod(table.Unpack(packed), func(part float64) float64 { return part / divisor })
}

// scalePeriod scales each part. The fraction of a month runs over into days, and that of a day into the time. Those are
// rounded on the way as in PostgreSQL, so that a third of three months is not a hair less than one.
func scalePeriod(p table.Period, scale func(float64) float64) (table.Wide, error) {
	const secondsPerDay = table.MicrosPerDay / table.MicrosPerSecond
	tidy := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	months, partOfMonth := math.Modf(scale(float64(p.Months)))
	days, partOfDay := math.Modf(scale(float64(p.Days)))
	moreDays, morePartOfDay := math.Modf(tidy(partOfMonth * table.DaysPerMonth))
	seconds := tidy((partOfDay + morePartOfDay) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	micros := scale(float64(p.Micros)+float64(p.Nanos)/1e3) + (seconds-carried*secondsPerDay)*1e6
	return packFloats(months, days+moreDays+carried, math.RoundToEven(micros))
}

func packFloats(months, days, micros float64) (table.Wide, error) {
	fits := math.Abs(months)+math.Abs(days)+math.Abs(micros) < math.MaxInt64 // which NaN does not
	if !fits {
		return table.Wide{}, table.ErrPeriodRange
	}
	return table.Pack(table.Period{Months: int64(months), Days: int64(days), Micros: int64(micros)})
}

func makePeriods(a *table.Arena, args []table.Vector) (table.Vector, error) {
	return rowwise(a, args, func(row int) (table.Wide, error) {
		part := func(i int) float64 { return float64(args[i].As[int64]()[row]) }
		whole, err := packFloats(part(0)*12+part(1), part(2)*7+part(3), part(4)*microsPerHour+part(5)*microsPerMinute)
		if err != nil {
			return whole, err
		}
		seconds, err := packFloats(0, 0, math.RoundToEven(args[6].As[float64]()[row]*1e6))
		if err != nil {
			return whole, err
		}
		return addPeriods(whole, seconds)
	})
}

// carry moves whole units from a fine part to a coarse one, and leaves the two with one sign.
func carry(coarse, fine, unit int64) (_, _ int64) {
	coarse, fine = coarse+fine/unit, fine%unit
	switch {
	case coarse > 0 && fine < 0:
		return coarse - 1, fine + unit
	case coarse < 0 && fine > 0:
		return coarse + 1, fine - unit
	}
	return coarse, fine
}

func justifyHours(p table.Period) table.Period {
	p.Days, p.Micros = carry(p.Days, p.Micros, table.MicrosPerDay)
	return p
}

func justifyDays(p table.Period) table.Period {
	p.Months, p.Days = carry(p.Months, p.Days, table.DaysPerMonth)
	return p
}

func justifyAll(p table.Period) table.Period {
	p.Months, p.Days = 0, p.Months*table.DaysPerMonth+p.Days
	return justifyDays(justifyHours(p))
}

func bindAge(s Site) (*Expr, error) {
	args := s.Args
	if len(args) == 1 {
		args = []*Expr{Must(builtins.byName["current_date"].Call(s.Now)), args[0]}
	}
	args, common, err := Unify(args...)
	if err != nil {
		return nil, err
	}
	if common.Kind.IsZoned() {
		args = mapped(args, func(e *Expr) *Expr { return Must(Cast(InZone(e, common.Zone), timestamp)) })
	}
	return s.Function.Resolve(args...)
}

// age subtracts field by field. Where the days fall short, it borrows those of the earlier time's month.
func age(later, earlier int64) (table.Wide, error) {
	if table.IsInfinite(later, table.Timestamp) || table.IsInfinite(earlier, table.Timestamp) {
		return table.Wide{}, errInfinite
	}
	if later < earlier {
		packed, err := age(earlier, later)
		return packed.Neg(), err
	}
	day, month := timeUnits["day"], timeUnits["month"]
	from, to := time.UnixMicro(earlier).UTC(), time.UnixMicro(later).UTC()
	p := table.Period{
		Months: month.count(later) - month.count(earlier),
		Days:   int64(to.Day() - from.Day()),
		Micros: later - day.startOf(later) - (earlier - day.startOf(earlier)),
	}
	if p.Micros < 0 {
		p.Days, p.Micros = p.Days-1, p.Micros+table.MicrosPerDay
	}
	if p.Days < 0 {
		lastOfMonth := time.Date(from.Year(), from.Month()+1, 0, 0, 0, 0, 0, time.UTC)
		p.Months, p.Days = p.Months-1, p.Days+int64(lastOfMonth.Day())
	}
	return table.Pack(p)
}

// bindOverlaps holds if both start at once, or one starts within the other. The ends of a period may be in any order.
func bindOverlaps(args []*Expr) (_ *Expr, err error) {
	ends := [4]*Expr(args)
	for i := 1; i < len(ends) && err == nil; i += 2 {
		if ends[i].Type.Kind == table.Interval {
			ends[i], err = Call("+", ends[i-1], ends[i])
		}
	}
	if err != nil {
		return nil, err
	}
	times, _, err := Unify(ends[:]...)
	if err != nil {
		return nil, err
	}
	compare := func(op string, a, b *Expr) *Expr { return Must(Compare(op, a, b)) }
	startOf := func(a, b *Expr) *Expr { return Must(Call("least", a, b)) }
	// An end that is NULL is unknown, so the other is taken for the start.
	startsWithin := func(start, a, b *Expr) *Expr {
		return And(compare(">", start, startOf(a, b)), Or(compare("<", start, a), compare("<", start, b)))
	}
	first, second := startOf(times[0], times[1]), startOf(times[2], times[3])
	areKnown := And(mapped(times, func(e *Expr) *Expr { return Not(IsNull(e)) })...)
	startTogether := And(compare("=", first, second), Or(areKnown, Typed(nil, boolean)))
	return Or(startTogether, startsWithin(first, times[2], times[3]), startsWithin(second, times[0], times[1])), nil
}
