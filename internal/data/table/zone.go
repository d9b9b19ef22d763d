package table

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // for a worker whose system has no zones
)

// A Zone goes between instants and what the clocks of a time zone show. It serves one goroutine. A nil Zone is UTC.
type Zone struct {
	location *time.Location
	// known remembers the offset around some times, since to look one up costs many times as much as to apply it.
	known [1024]zonePeriod
}

// A zonePeriod is the seconds in which a zone has one offset.
type zonePeriod struct{ from, to, offset int64 }

// abbreviations has the minutes east of UTC. PostgreSQL takes these for fixed offsets, whatever the season.
var abbreviations = map[string]int{
	"z": 0, "zulu": 0, "utc": 0, "ut": 0, "gmt": 0, "wet": 0,
	"bst": 60, "cet": 60, "met": 60, "mez": 60, "cest": 120, "mest": 120, "mesz": 120, "eet": 120, "eest": 180,
	"ast": -240, "adt": -180, "est": -300, "edt": -240, "cst": -360, "cdt": -300, "mst": -420, "mdt": -360,
	"pst": -480, "pdt": -420, "akst": -540, "akdt": -480, "hst": -600,
	"sast": 120, "hkt": 480, "jst": 540, "kst": 540, "aest": 600, "aedt": 660, "nzst": 720, "nzdt": 780,
}

// posixOffset is a zone such as UTC+2, which by the rule of POSIX is west of Greenwich.
var posixOffset = regexp.MustCompile(`^(?:[a-z]{3,})?([+-]\d\d?(?::\d\d)?)$`)

var wordStart = regexp.MustCompile(`(^|[/_-])[a-z]`)

// LoadZone finds a zone by its name, in any case. The empty name is UTC.
func LoadZone(name string) (*Zone, error) {
	lower := strings.ToLower(name)
	if minutes, isFixed := abbreviations[lower]; isFixed || name == "" {
		return FixedZone(int64(minutes) * 60), nil
	}
	if match := posixOffset.FindStringSubmatch(lower); match != nil {
		if west, _, isValid := parseZone(match[1]); isValid {
			return FixedZone(-int64(west)), nil
		}
	}
	for _, spelling := range []string{
		name, wordStart.ReplaceAllStringFunc(lower, strings.ToUpper), strings.ToUpper(name),
	} {
		location, err := time.LoadLocation(spelling)
		// These two differ from machine to machine.
		if err == nil && lower != "local" && lower != "localtime" {
			return &Zone{location: location}, nil
		}
	}
	return nil, fmt.Errorf("there is no time zone %s; write one such as Europe/Berlin", Quote(name))
}

// FixedZone is so many seconds east of UTC.
func FixedZone(seconds int64) *Zone {
	if seconds == 0 {
		return nil
	}
	return &Zone{location: time.FixedZone("", int(seconds))}
}

// Location returns the zone for package time.
func (z *Zone) Location() *time.Location {
	if z == nil {
		return time.UTC
	}
	return z.location
}

// Offset returns the microseconds by which the clocks are ahead of UTC at an instant.
func (z *Zone) Offset(instant int64) int64 {
	if z == nil || IsInfinite(instant, Instant) {
		return 0
	}
	const aboutAMonth = 21 // bits of a count of seconds
	second := FloorDiv(instant, MicrosPerSecond)
	known := &z.known[uint64(second>>aboutAMonth)%uint64(len(z.known))]
	if second < known.from || second >= known.to {
		*known = z.periodAt(second)
	}
	return known.offset
}

func (z *Zone) periodAt(second int64) zonePeriod {
	at := time.Unix(second, 0).In(z.location)
	_, offset := at.Zone()
	period := zonePeriod{math.MinInt64, math.MaxInt64, int64(offset) * MicrosPerSecond}
	start, end := at.ZoneBounds()
	if !start.IsZero() {
		period.from = start.Unix()
	}
	if !end.IsZero() {
		period.to = end.Unix()
	}
	return period
}

// Clock returns the timestamp that the clocks show at an instant.
func (z *Zone) Clock(instant int64) int64 { return instant + z.Offset(instant) }

// Instant returns that at which the clocks show a timestamp. As in PostgreSQL, one that they show twice is the later,
// and one that they skip is read with the offset from before the change.
func (z *Zone) Instant(clock int64) int64 {
	if z == nil || IsInfinite(clock, Timestamp) {
		return clock
	}
	after := z.Offset(clock + MicrosPerDay)
	if z.Offset(clock-after) == after {
		return clock - after
	}
	return clock - z.Offset(clock-MicrosPerDay)
}

// AppendOffset writes one as PostgreSQL does, such as +02 or -03:30.
func AppendOffset(buf []byte, micros int64) []byte {
	seconds, sign := micros/MicrosPerSecond, '+'
	if seconds < 0 {
		seconds, sign = -seconds, '-'
	}
	buf = fmt.Appendf(buf, "%c%02d", sign, seconds/3600)
	if seconds%3600 != 0 {
		buf = fmt.Appendf(buf, ":%02d", seconds/60%60)
	}
	if seconds%60 != 0 {
		buf = fmt.Appendf(buf, ":%02d", seconds%60)
	}
	return buf
}
