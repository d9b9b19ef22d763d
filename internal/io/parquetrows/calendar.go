package parquetrows

import (
	"fmt"
	"slices"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/table"
)

// Parquet counts days in the Gregorian calendar, extended backwards. Spark before 3.0, and any Spark in its LEGACY
// mode, counts those before 15 October 1582 in the Julian one. To rebase a value is to find the date that Spark meant
// by it, and count that as Parquet does: the stored day -719164 is 0001-01-01, and not 0000-12-30.

const (
	sparkVersionKey, sparkZoneKey = "org.apache.spark.version", "org.apache.spark.timeZone"
	sparkSchemaKey                = "org.apache.spark.sql.parquet.row.metadata"
	legacyKey, legacyInt96Key     = "org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96"

	firstGregorianDay = -141427
	// Before 1900 Java's old and new classes also disagree on the offsets of time zones.
	firstDayOf1900 = -25567
)

// Spark 2 wrote with earlier versions than this, and until late did not note its own.
var firstWriterAfterSpark2 = metadata.NewAppVersionExplicit("parquet-mr", 1, 11, 0)

// A calendar says which columns of a file are in Spark's old one.
type calendar struct {
	legacy, legacyInt96 bool
	// ofSpark says that Spark wrote the file, so that its INT96 has nothing finer than microseconds.
	ofSpark bool
	// zone is that of the session that wrote the file, or empty if the file does not say.
	zone string
}

func calendarOf(footer *metadata.FileMetaData) (c calendar) {
	entries := footer.KeyValueMetadata()
	// An entry may have a key and no value.
	has := func(key string) bool { return slices.Contains(entries.Keys(), key) }
	c.legacy, c.legacyInt96 = has(legacyKey), has(legacyInt96Key)
	c.ofSpark = has(sparkVersionKey) || has(sparkSchemaKey) || c.legacy || c.legacyInt96
	if version := entries.FindValue(sparkVersionKey); version != nil {
		var major, minor int
		if _, err := fmt.Sscanf(*version, "%d.%d", &major, &minor); err == nil {
			c.legacy = c.legacy || major < 3
			c.legacyInt96 = c.legacyInt96 || major < 3 || major == 3 && minor == 0
		}
	} else if has(sparkSchemaKey) && footer.WriterVersion().LessThan(firstWriterAfterSpark2) {
		c.legacy, c.legacyInt96 = true, true
	}
	if zone := entries.FindValue(sparkZoneKey); zone != nil {
		c.zone = *zone
	}
	return c
}

// adjust has a leaf rebased if Spark would. It never rebases a timestamp without a zone, which came after the change.
func (c calendar) adjust(l leaf, column *schema.Column) leaf {
	isInt96 := column.PhysicalType() == pq.Types.Int96
	if isInt96 && c.ofSpark {
		l = l.truncated()
	}
	switch {
	case isInt96 && c.legacyInt96, l.typ.Kind == table.Instant && c.legacy:
		l.convert = l.convert.then(checked(c.rebaseMicros))
	case l.typ.Kind == table.Date && c.legacy:
		l.convert = l.convert.then(each(rebaseDay))
	default:
		return l
	}
	l.rebased, l.unusual = true, true
	return l
}

// isAfterRebasing reports whether a value is so late that the calendars agree on it and on all that follow.
func isAfterRebasing(value int64, kind table.Kind) bool {
	if kind != table.Date {
		value = table.FloorDiv(value, table.MicrosPerDay)
	}
	return value >= firstDayOf1900
}

func rebaseDay(day int64) int64 {
	if day >= firstGregorianDay {
		return day
	}
	// The Julian calendar repeats every four years. With years that start in March, the leap day comes last.
	const julianMarchOfYear0, daysPerFourYears = -719470, 4*365 + 1
	days := day - julianMarchOfYear0
	year := table.FloorDiv(4*days+3, daysPerFourYears)
	dayOfYear := days - table.FloorDiv(daysPerFourYears*year, 4)
	// From March on the months of both calendars are alike. A 29 February that only the Julian has becomes 1 March.
	date := time.Date(int(year), time.March, 1+int(dayOfYear), 0, 0, 0, 0, time.UTC)
	return date.Unix() / (table.MicrosPerDay / 1e6)
}

var namesOfUTC = []string{"", "UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00", "UCT", "Etc/UCT", "Universal", "Zulu"}

// rebaseMicros takes a file that names no zone to be in UTC. For another zone, Spark goes by a table of its own,
// from which a machine's time zone database differs in about one zone of five, so the value is refused.
func (c calendar) rebaseMicros(micros int64) (int64, error) {
	day := table.FloorDiv(micros, table.MicrosPerDay)
	if day >= firstDayOf1900 {
		return micros, nil
	}
	if !slices.Contains(namesOfUTC, c.zone) {
		return 0, fmt.Errorf("a timestamp before 1900 is in Spark's old calendar and the time zone %s; "+
			"have Spark write the file again with spark.sql.parquet.datetimeRebaseModeInWrite and "+
			"int96RebaseModeInWrite set to CORRECTED", c.zone)
	}
	return micros + (rebaseDay(day)-day)*table.MicrosPerDay, nil
}
