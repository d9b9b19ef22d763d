package parquetrows

import (
	"encoding/binary"
	"time"

	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/table"
)

// This file has the leaves of times of day, durations and timestamps.

var units = map[schema.TimeUnitType]time.Duration{
	schema.TimeUnitMillis: time.Millisecond,
	schema.TimeUnitMicros: time.Microsecond,
	schema.TimeUnitNanos:  time.Nanosecond,
}

// countedLeaf reads counts of a unit.
func countedLeaf(t table.Type, unit time.Duration) leaf {
	return unusualLeaf(t, func(a *table.Arena, stored table.Vector) (table.Vector, error) {
		return table.FromCounts(a, stored.As[int64](), unit, t)
	})
}

func timeLeaf(unit time.Duration) leaf {
	t := table.Of(table.Time)
	if unit == time.Nanosecond {
		t.Unit = unit
	}
	return countedLeaf(t, unit)
}

func timestampLeaf(unit time.Duration, isZoned bool) leaf {
	l := countedLeaf(table.Of(table.TimestampKind(isZoned, unit == time.Nanosecond)), unit)
	switch unit {
	case time.Nanosecond:
		l.inMicros = each(nanosToMicros)
	case time.Microsecond:
		l.convert, l.unusual = nil, false
	default:
		l.unusual = false
	}
	return l
}

func nanosToMicros(nanos int64) int64 {
	if table.IsInfinite(nanos, table.Timestamp) {
		return nanos
	}
	return table.FloorDiv(nanos, table.NanosPerMicro)
}

var int96Leaf = leaf{
	typ:     table.Of(table.NanoTimestamp),
	unusual: true,
	convert: each(func(stored string) table.Wide { return int96Moment(stored).InNanos() }).
		then(func(a *table.Arena, v table.Vector) (table.Vector, error) { return v.Shortened(a), nil }),
	inMicros: each(func(stored string) int64 { return int96Moment(stored).Micros }),
}

// int96Moment reads the nanoseconds since midnight, and then the Julian day.
func int96Moment(text string) table.Moment {
	const julianDayOf1970 = 2440588
	stored := []byte(text)
	nanos := int64(binary.LittleEndian.Uint64(stored))
	days := int64(int32(binary.LittleEndian.Uint32(stored[8:]))) - julianDayOf1970
	micros := table.FloorDiv(nanos, table.NanosPerMicro)
	return table.Moment{Micros: days*table.MicrosPerDay + micros, Nanos: nanos - micros*table.NanosPerMicro}
}

// truncated returns the leaf with its timestamps cut to microseconds.
func (l leaf) truncated() leaf {
	if l.inMicros != nil {
		l.typ, l.convert, l.inMicros = l.typ.InMicros(), l.inMicros, nil
	}
	return l
}
