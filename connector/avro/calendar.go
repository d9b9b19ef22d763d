package avro

import (
	"github.com/dalang/dalang/internal/io/avrorows"
	"github.com/dalang/dalang/internal/io/sparkcalendar"
)

func (h header) calendar() avrorows.Calendar {
	_, isMarked := h.Meta[sparkcalendar.LegacyKey]
	isOld := sparkcalendar.IsBefore(string(h.Meta[sparkcalendar.VersionKey]), 3, 0)
	return avrorows.Calendar{IsLegacy: isMarked || isOld, Zone: string(h.Meta[sparkcalendar.ZoneKey])}
}
