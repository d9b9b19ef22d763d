package avrorows

import (
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/sparkcalendar"
)

// A Calendar says whether a file is in Spark's old one, and the zone of the session that wrote it.
type Calendar struct {
	IsLegacy bool
	Zone     string
}

// SetCalendar gives that of the rows which are read next.
func (r RowType) SetCalendar(c Calendar) {
	for _, n := range r.nodes {
		if n.err == nil {
			n.setCalendar(c)
		}
	}
}

// setCalendar also gives it to all that the node holds.
func (n *node) setCalendar(c Calendar) {
	n.calendar = c
	for _, child := range n.children {
		child.setCalendar(c)
	}
}

// rebase converts values in place. Spark never rebases a timestamp without a zone, which came after the change.
func (c Calendar) rebase(v table.Vector, kind table.Kind) (err error) {
	if !c.IsLegacy || kind != table.Date && kind != table.Instant {
		return nil
	}
	values := v.As[int64]()
	for row := 0; row < len(values) && err == nil; row++ {
		if kind == table.Date {
			values[row] = sparkcalendar.RebaseDay(values[row])
		} else {
			values[row], err = sparkcalendar.RebaseMicros(values[row], c.Zone, "spark.sql.avro.datetimeRebaseModeInWrite")
		}
	}
	return err
}
