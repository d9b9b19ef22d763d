package columnar

import (
	"errors"
	"math"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// These are the generators of generate_series. A series with a NULL among its arguments has no values.

var (
	errZeroStep   = errors.New("the step of generate_series cannot be zero")
	errLongSeries = errors.New("this generate_series has too many values")
)

func newSeries(t table.Type) generator {
	switch t.Kind {
	case table.Int:
		return new(integerSeries)
	case table.Numeric:
		return new(decimalSeries)
	}
	return &timeSeries{typ: t}
}

// seriesLengths asks for that of each row which has no NULL.
func seriesLengths(a *table.Arena, args []table.Vector, lengthOf func(row int) (int64, error)) (_ []int64, err error) {
	lengths := a.Zeros[int64](args[0].Len())
	for row := 0; row < len(lengths) && err == nil; row++ {
		if !args[0].IsNull(row) && !args[1].IsNull(row) && !args[2].IsNull(row) {
			lengths[row], err = lengthOf(row)
		}
	}
	return lengths, err
}

// integerSeriesLength computes without a sign, since the distance of two bigints may be too large for one.
func integerSeriesLength(start, stop, step int64) (int64, error) {
	distance, stride := uint64(stop-start), uint64(step)
	if step < 0 {
		distance, stride = -distance, -stride
	}
	switch {
	case step == 0:
		return 0, errZeroStep
	case step > 0 && start > stop, step < 0 && start < stop:
		return 0, nil
	case distance/stride >= math.MaxInt64:
		return 0, errLongSeries
	}
	return int64(distance/stride) + 1, nil
}

// fillEvenly may wrap around on the way, but each value that it stores lies between the start and the stop.
func fillEvenly(values []int64, start, step, from int64) {
	value := start + from*step
	for i := range values {
		values[i] = value
		value += step
	}
}

type integerSeries struct{ starts, steps []int64 }

func (s *integerSeries) load(a *table.Arena, args []table.Vector) ([]int64, error) {
	s.starts, s.steps = args[0].As[int64](), args[2].As[int64]()
	stops := args[1].As[int64]()
	return seriesLengths(a, args, func(row int) (int64, error) {
		return integerSeriesLength(s.starts[row], stops[row], s.steps[row])
	})
}

func (s *integerSeries) values(a *table.Arena, runs []valueRun, total int) table.Vector {
	values := a.Make[int64](total)
	rest := values
	for _, run := range runs {
		fillEvenly(rest[:run.count], s.starts[run.row], s.steps[run.row], run.from)
		rest = rest[run.count:]
	}
	return table.VectorOf(values, nil)
}

// A decimalSeries has arguments of one scale.
type decimalSeries struct{ starts, steps []table.Wide }

func (s *decimalSeries) load(a *table.Arena, args []table.Vector) ([]int64, error) {
	s.starts, s.steps = args[0].As[table.Wide](), args[2].As[table.Wide]()
	stops := args[1].As[table.Wide]()
	return seriesLengths(a, args, func(row int) (int64, error) {
		direction := s.steps[row].Compare(table.Wide{})
		if direction == 0 {
			return 0, errZeroStep
		}
		if s.starts[row].Compare(stops[row]) == direction {
			return 0, nil
		}
		distance, isHeld := stops[row].Add(s.starts[row].Neg())
		quotient, _ := distance.QuoRem(s.steps[row])
		steps, fits := quotient.Int64()
		if !isHeld || !fits || steps == math.MaxInt64 {
			return 0, errLongSeries
		}
		return steps + 1, nil
	})
}

func (s *decimalSeries) values(a *table.Arena, runs []valueRun, total int) table.Vector {
	values := a.Make[table.Wide](total)[:0]
	for _, run := range runs {
		step := s.steps[run.row]
		skipped, _ := step.Mul(table.WideOf(run.from))
		value, _ := s.starts[run.row].Add(skipped)
		for range run.count {
			values = append(values, value)
			value, _ = value.Add(step)
		}
	}
	return table.VectorOf(values, nil)
}

// A timeSeries adds its step to each value to get the next, as PostgreSQL does. So by months, January 31 is followed
// by February 28 and then March 28. Such a series is walked, once to count it and once to give it. One whose step has
// a fixed length is computed as integers are.
type timeSeries struct {
	typ    table.Type
	zone   *table.Zone
	starts []int64
	steps  []table.Wide
	// walked is where the last run has ended, so that the next can go on from there.
	walked struct {
		row             int32
		position, value int64
	}
}

func (s *timeSeries) load(a *table.Arena, args []table.Vector) (_ []int64, err error) {
	if s.zone == nil && s.typ.Kind == table.Instant {
		s.zone, err = table.LoadZone(s.typ.Zone)
	}
	if err != nil {
		return nil, err
	}
	s.starts, s.steps = args[0].As[int64](), args[2].As[table.Wide]()
	s.walked.row = -1
	stops := args[1].As[int64]()
	return seriesLengths(a, args, func(row int) (int64, error) {
		return s.length(s.starts[row], stops[row], table.Unpack(s.steps[row]))
	})
}

// fixedLength returns the microseconds of a step, unless those vary.
func (s *timeSeries) fixedLength(step table.Period) (micros int64, isFixed bool) {
	return step.Days*table.MicrosPerDay + step.Micros, step.Months == 0 && (step.Days == 0 || s.zone == nil)
}

func (s *timeSeries) length(start, stop int64, step table.Period) (int64, error) {
	// The calendar has fewer days than this. But a step such as '-1 month 30 days 1 hour' may never get to the stop.
	const mostDays = 1 << 22
	switch {
	case table.IsInfinite(start, s.typ.Kind) || table.IsInfinite(stop, s.typ.Kind):
		return 0, errors.New("generate_series needs a finite start and stop")
	case step.Nanos != 0:
		return 0, errors.New("the step of generate_series cannot be finer than a microsecond")
	case max(step.Months, -step.Months) > mostDays/table.DaysPerMonth || max(step.Days, -step.Days) > mostDays:
		return 0, errors.New("the step of generate_series is longer than the calendar")
	}
	if micros, isFixed := s.fixedLength(step); isFixed {
		return integerSeriesLength(start, stop, micros)
	}
	direction := table.NanosOf(step).Compare(table.Wide{})
	if direction == 0 {
		return 0, errZeroStep
	}
	var length int64
	for value := start; direction > 0 && value <= stop || direction < 0 && value >= stop; length++ {
		if length == mostDays {
			return 0, errLongSeries
		}
		value = s.next(value, step)
	}
	return length, nil
}

// next adds the months and then the days on the zone's clock, and at last the time.
func (s *timeSeries) next(value int64, step table.Period) int64 {
	if step.Months != 0 {
		clock := time.UnixMicro(s.zone.Clock(value)).UTC()
		moved := clock.AddDate(0, int(step.Months), 0)
		if moved.Day() != clock.Day() {
			moved = moved.AddDate(0, 0, -moved.Day()) // that month is too short, so take its last day
		}
		value = s.zone.Instant(moved.UnixMicro())
	}
	if step.Days != 0 {
		value = s.zone.Instant(s.zone.Clock(value) + step.Days*table.MicrosPerDay)
	}
	return value + step.Micros
}

func (s *timeSeries) values(a *table.Arena, runs []valueRun, total int) table.Vector {
	values := a.Make[int64](total)
	rest := values
	for _, run := range runs {
		step := table.Unpack(s.steps[run.row])
		if micros, isFixed := s.fixedLength(step); isFixed {
			fillEvenly(rest[:run.count], s.starts[run.row], micros, run.from)
		} else {
			s.walk(rest[:run.count], run, step)
		}
		rest = rest[run.count:]
	}
	return table.VectorOf(values, nil)
}

func (s *timeSeries) walk(values []int64, run valueRun, step table.Period) {
	w := &s.walked
	if w.row != run.row || w.position > run.from {
		w.row, w.position, w.value = run.row, 0, s.starts[run.row]
	}
	for ; w.position < run.from+int64(run.count); w.position++ {
		if w.position >= run.from {
			values[w.position-run.from] = w.value
		}
		w.value = s.next(w.value, step)
	}
}
