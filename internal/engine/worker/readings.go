package worker

import (
	"encoding/json"

	"github.com/dalang/dalang/internal/exec/step"
)

// A meterReading is what one task has added to the meter of one operator.
type meterReading struct {
	Rows, Nanos, Spilled, Read, Sampled, SampledBytes, Unread, Taken int64 `json:",omitempty"`

	Counts   map[string]int64 `json:",omitempty"`
	Counters []counterReading `json:",omitempty"`
	Parts    []step.PartTime  `json:",omitempty"`
}

type counterReading struct {
	step.Counter
	Sum int64
}

func readMeter(m *step.Meter) meterReading {
	reading := meterReading{
		Rows: m.Rows.Load(), Nanos: m.Nanos.Load(), Spilled: m.Spilled.Load(), Read: m.Read.Load(),
		Sampled: m.Sampled.Load(), SampledBytes: m.SampledBytes.Load(), Unread: m.Unread.Load(), Counts: m.Counts(),
		Taken: m.Taken.Load(), Parts: m.PartTimes(),
	}
	for counter, sum := range m.Counters() {
		reading.Counters = append(reading.Counters, counterReading{counter, sum})
	}
	return reading
}

func (r meterReading) addTo(m *step.Meter) {
	m.AddRows(r.Rows)
	m.Nanos.Add(r.Nanos)
	m.Spilled.Add(r.Spilled)
	m.Read.Add(r.Read)
	m.Sampled.Add(r.Sampled)
	m.SampledBytes.Add(r.SampledBytes)
	m.Unread.Add(r.Unread)
	m.Taken.Add(r.Taken)
	for _, part := range r.Parts {
		m.AddPartTime(part)
	}
	for warning, n := range r.Counts {
		m.Count(warning, n)
	}
	for _, counter := range r.Counters {
		m.AddCounter(counter.Counter, counter.Sum)
	}
}

// Record adds what a finished task measured, the payload of its last frame, to the operators' meters.
func (f *Fragment) Record(payload []byte) error {
	var readings []meterReading
	if err := json.Unmarshal(payload, &readings); err != nil {
		return err
	}
	for i, reading := range readings {
		reading.addTo(f.meters[i])
	}
	return nil
}
