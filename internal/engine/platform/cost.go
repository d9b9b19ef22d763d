package platform

import (
	"cmp"
	"math"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A CostModel prices work on one engine. Costs are in seconds of the job's time.
type CostModel struct {
	// Setup tells apart what must be calibrated apart, such as two clusters. It holds no secret.
	Setup      string
	Calibrated bool

	// Startup is paid once by a job that uses the engine. It is 0 for one that runs already.
	Startup time.Duration
	// PerStage is paid for each exchange and each hand-over.
	PerStage time.Duration
	// PerHandOver is paid for each hand-over besides.
	PerHandOver time.Duration
	// Speed is how many of the driver's cores the engine is worth.
	Speed float64
	// RowFactor is its time for a row, as a multiple of an operator's Work. It does not apply to a function's known time.
	RowFactor float64
	// ColumnFactor, if set, multiplies all that an operator on columns costs for its rows and bytes. It is for
	// the kernels, whose other figures are those of Go values.
	ColumnFactor float64
	// Memory is what it may hold before it spills, in bytes.
	Memory float64

	// The time for a megabyte to be read or written, to be exchanged, to be
	// spilled and read back, and to move between the engine and the driver.
	StoragePerMB, ExchangePerMB, SpillPerMB, TransferPerMB time.Duration
	// TransferPerRow is what a result takes to move besides.
	TransferPerRow time.Duration

	// Slots is how many tasks run at once, for an engine whose workers can read step.Ranges.
	Slots int
	// Size is what the figures assume of a cluster. It is nil for an engine on the driver's machine.
	Size *ClusterSize
	// Provisional says that a Surveyor has yet to ask, so that its cluster may be far larger than these figures say.
	Provisional bool
}

// A ClusterSize is what a cluster is taken to have for this session.
type ClusterSize struct {
	// Slots is how many tasks it could run at once, and Busy how many of those other applications have.
	Machines, Slots, Busy int
	// Basis says how that was learned, or why it was not.
	Basis string
}

const megabyte = 1e6

// For returns the figures that hold for one operator.
func (m CostModel) For(o *plan.Operator) CostModel {
	rows := o.Type
	if o.Profile.Writes {
		rows = o.Inputs[0].Type
	}
	// What a source in the driver costs is its server's time.
	if _, areColumns := rows.(codec.Encoded); !areColumns || o.Profile.InDriver || m.ColumnFactor == 0 {
		return m
	}
	m.RowFactor *= m.ColumnFactor
	m.StoragePerMB = time.Duration(float64(m.StoragePerMB) * m.ColumnFactor)
	m.ExchangePerMB = time.Duration(float64(m.ExchangePerMB) * m.ColumnFactor)
	m.ColumnFactor = 0
	return m
}

// Operator prices one run of an operator.
func (m CostModel) Operator(v *plan.View, o *plan.Operator) float64 {
	var rows, bytes, sideBytes float64
	for i, input := range o.Inputs {
		if i >= len(o.Inputs)-o.Profile.Sides {
			sideBytes += v.Estimate(input).Bytes()
		} else {
			rows, bytes = rows+v.Estimate(input).Rows(), bytes+v.Estimate(input).Bytes()
		}
	}
	if len(o.Inputs) == 0 {
		rows, bytes = v.Estimate(o).Rows(), v.Estimate(o).Bytes()
	}
	m = m.For(o)
	work := cmp.Or(v.KnownWork(o).Seconds(), o.Profile.Work.Seconds()*m.RowFactor)
	// Making an element costs something, however few it was made from.
	const workPerOutput = 2 * time.Nanosecond
	making := v.Estimate(o).Rows() * min(o.Profile.Work, workPerOutput).Seconds() * m.RowFactor
	cost := (rows*work + making) / m.Speed
	if o.Profile.Stored {
		cost += bytes / megabyte * m.StoragePerMB.Seconds()
	}
	if o.Profile.Exchanged > 0 {
		exchanged := bytes * o.Profile.Exchanged
		cost += m.PerStage.Seconds() + exchanged/megabyte*m.ExchangePerMB.Seconds() + m.overflow(exchanged)
	}
	if o.Profile.Sides > 0 {
		cost += m.Transfer(sideBytes)
	}
	for i, input := range o.Inputs {
		if _, cached := input.Op.(plan.Cached); cached || len(input.Consumers) > 1 || o.Repeats(i) {
			cost += m.reread(v.Estimate(input).Bytes())
		}
	}
	if _, isLoop := o.Op.(plan.Loop); isLoop {
		cost += v.Turns(o) * 2 * m.reread(v.Estimate(o).Bytes())
	}
	return cost
}

// overflow prices spilling what does not fit in memory.
func (m CostModel) overflow(bytes float64) float64 {
	return max(bytes-m.Memory, 0) / megabyte * m.SpillPerMB.Seconds()
}

// reread prices one reading of a result that is kept, which is half the way through an exchange.
func (m CostModel) reread(bytes float64) float64 {
	return (bytes/megabyte*m.ExchangePerMB.Seconds() + m.overflow(bytes)) / 2
}

// Move is Transfer for the result of an operator.
func (m CostModel) Move(v *plan.View, o *plan.Operator) float64 {
	return m.Transfer(v.Estimate(o).Bytes()) + v.Estimate(o).Rows()*m.TransferPerRow.Seconds()
}

// Fetch prices the reading of a source by the engine's own workers, as against bringing its rows from the driver. It
// gives the number of ranges to read, or 0 if that is no cheaper. Either way the source itself does the same work,
// which is not counted. Workers spare the second move, but each range pays for a connection.
func (m CostModel) Fetch(source *step.RangeCosts) (ranges int, cost float64) {
	const bytesPerRange = 128 << 20
	if source == nil {
		return 0, math.Inf(1)
	}
	// Every slot gets as many ranges as any other, and at least one.
	slots := max(m.Slots, 1)
	rounds := math.Ceil(max(source.Bytes/bytesPerRange, 1) / float64(slots))
	ranges = int(min(rounds, float64(source.MostRanges/slots))) * slots
	waves := math.Ceil(float64(ranges) / float64(min(slots, source.Connections)))
	cost = m.PerStage.Seconds() + waves*source.Connecting.Seconds()
	if m.Slots == 0 || ranges == 0 || cost >= m.Transfer(source.Bytes)+source.Rows*m.TransferPerRow.Seconds() {
		return 0, math.Inf(1)
	}
	return ranges, cost
}

// Transfer prices moving data between the engine and the driver, either way.
func (m CostModel) Transfer(bytes float64) float64 {
	return (m.PerStage + m.PerHandOver).Seconds() + bytes/megabyte*m.TransferPerMB.Seconds()
}
