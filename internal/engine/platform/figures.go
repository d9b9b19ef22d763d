package platform

import "time"

// The figures of a CostModel that are measured, and may be configured.
const (
	StartMS          = "start-ms"
	StageMS          = "stage-ms"
	HandOverMS       = "hand-over-ms"
	Speed            = "speed"
	RowFactor        = "row-factor"
	ColumnFactor     = "column-factor"
	StorageMSPerMB   = "storage-ms-per-mb"
	ExchangeMSPerMB  = "exchange-ms-per-mb"
	TransferMSPerMB  = "transfer-ms-per-mb"
	TransferNSPerRow = "transfer-ns-per-row"
)

// Figures lists them all.
var Figures = []string{
	StartMS, StageMS, HandOverMS, Speed, RowFactor, ColumnFactor,
	StorageMSPerMB, ExchangeMSPerMB, TransferMSPerMB, TransferNSPerRow,
}

// Slots is stored with the figures of a cluster. It is how many it had free when they were measured.
const Slots = "slots"

// These are the factors of dalang's own kernels, wherever they run. Like each platform's other defaults, they are
// the medians of three runs of dalang calibrate on the machine of docs/performance.md.
const (
	KernelRowFactor    = 1.4
	KernelColumnFactor = 0.54
)

// FigureKey is the configuration key of a platform's figure.
func FigureKey(platform, figure string) string { return "dalang." + platform + ".costs." + figure }

// Milliseconds stays within what a Duration holds.
func Milliseconds(n float64) time.Duration { return time.Duration(min(n*1e6, 1<<61)) }

// set replaces each figure by what value gives, which is no less than least, unless that is negative.
func (m *CostModel) set(value func(figure string, least float64) float64) {
	const aboveZero = 1e-6
	for _, f := range []struct {
		name   string
		field  *time.Duration
		millis float64
	}{
		{StartMS, &m.Startup, 1},
		{StageMS, &m.PerStage, 1},
		{HandOverMS, &m.PerHandOver, 1},
		{StorageMSPerMB, &m.StoragePerMB, 1},
		{ExchangeMSPerMB, &m.ExchangePerMB, 1},
		{TransferMSPerMB, &m.TransferPerMB, 1},
		{TransferNSPerRow, &m.TransferPerRow, 1e-6},
	} {
		if x := value(f.name, 0); x >= 0 {
			*f.field = Milliseconds(x * f.millis)
		}
	}
	if x := value(Speed, aboveZero); x >= 0 {
		m.Speed = x
	}
	if x := value(RowFactor, 0); x >= 0 {
		m.RowFactor = x
	}
	if x := value(ColumnFactor, aboveZero); x >= 0 {
		m.ColumnFactor = x
	}
}

const unset = -1

// Calibrated returns the model with whatever was measured of its Setup.
func (e Env) Calibrated(m CostModel) CostModel {
	measured := e.Calibration[m.Setup]
	m.Calibrated = measured != nil
	m.set(func(figure string, least float64) float64 {
		if x, known := measured[figure]; known && x >= least {
			return x
		}
		return unset
	})
	return m
}

// Configured returns the model with the figures that the configuration gives a platform.
func (e Env) Configured(platform string, m CostModel) CostModel {
	return e.Overrides(platform)(m)
}

// Overrides is Configured for an engine whose model changes after Open. It reads the keys at once.
func (e Env) Overrides(platform string) func(CostModel) CostModel {
	given := map[string]float64{}
	new(CostModel).set(func(figure string, least float64) float64 {
		given[figure] = e.Settings.Float(FigureKey(platform, figure), unset, least)
		return unset
	})
	return func(m CostModel) CostModel {
		m.set(func(figure string, _ float64) float64 { return given[figure] })
		return m
	}
}

// Costs is Calibrated and then Configured.
func (e Env) Costs(platform string, defaults CostModel) CostModel {
	return e.Configured(platform, e.Calibrated(defaults))
}
