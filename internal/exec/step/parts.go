package step

import (
	"cmp"
	"slices"
	"time"
)

// A Part is one of the program's calls that are fused into one operator.
type Part struct{ Kind, Name, Line string }

// A PartTime is how long a part has run.
type PartTime struct {
	Part
	Time time.Duration
}

// AddPartTime counts some of the operator's time as that of one part.
func (m *Meter) AddPartTime(added PartTime) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.parts, func(known PartTime) bool { return known.Part == added.Part })
	if i < 0 {
		m.parts = append(m.parts, added)
		return
	}
	m.parts[i].Time += added.Time
}

// PartTimes returns what AddPartTime recorded, the longest first.
func (m *Meter) PartTimes() []PartTime {
	m.mu.Lock()
	defer m.mu.Unlock()
	longer := func(a, b PartTime) int { return cmp.Compare(b.Time, a.Time) }
	return slices.SortedStableFunc(slices.Values(m.parts), longer)
}
