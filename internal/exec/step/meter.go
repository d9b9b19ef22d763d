package step

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A Meter stands for one operator while it runs: it takes the blame for
// failures and adds up what the operator did, over all workers and turns.
type Meter struct {
	// Label names the operator, its source line and its platform.
	Label func() string
	// Log takes what its function prints in a worker. If it is nil, that is dropped.
	Log Log
	// Shipment is what package worker sends along with the operator's functions, if they leave the driver.
	Shipment any
	// CompareCalls is set in a worker's first task of an operator. It has the driver's Repeater of that name make some
	// calls again, and fails if their results have another digest there.
	CompareCalls func(ctx context.Context, function string, calls, digest []byte) error

	Rows    atomic.Int64
	Nanos   atomic.Int64 // its own time, without that of its neighbours
	Spilled atomic.Int64
	Read    atomic.Int64 // bytes of files
	Turns   atomic.Int64 // of a loop
	Unread  atomic.Int64 // partitions that a function left before their end
	// Taken counts the elements that functions in another process have begun on. They may give none for long.
	Taken atomic.Int64
	// Sampled counts the rows whose sizes SampledBytes adds up.
	Sampled, SampledBytes atomic.Int64
	// Begun says that its rows are being counted in this process, though there may be none.
	Begun atomic.Bool
	// Uncounted says that the engine does not tell its rows.
	Uncounted atomic.Bool
	// Sifted says that a later join has dropped rows before they reached it, so its count says little of its data.
	Sifted atomic.Bool
	// SQL is the last statement that ended in the operator.
	SQL atomic.Pointer[string]

	platform  atomic.Pointer[string]
	misfit    atomic.Pointer[string]
	mu        sync.Mutex
	notes     []string
	counts    map[string]int64
	counters  map[Counter]int64
	parts     []PartTime
	followers []*Meter
	// timeWeights is what ShareTime was last given.
	timeWeights map[*Meter]float64
}

// A Repeater is a function of the user's that an op's expressions call.
type Repeater interface {
	Name() string
	// Repeat makes the calls that were given to CompareCalls, and returns the digest of their results.
	Repeat(calls []byte) (digest []byte, err error)
}

// NewMeter returns one whose label is the operator's and its platform's name.
func NewMeter(operator func() string) *Meter {
	m := new(Meter)
	m.Label = func() string { return operator() + " on " + m.Platform() }
	return m
}

// SetPlatform says where the operator runs.
func (m *Meter) SetPlatform(name string) { m.platform.Store(&name) }

// Platform returns what SetPlatform said, if anything.
func (m *Meter) Platform() string {
	if name := m.platform.Load(); name != nil {
		return *name
	}
	return ""
}

// AddRows adds to Rows, here and in the meters that follow this one.
func (m *Meter) AddRows(n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Rows.Add(n)
	for _, follower := range m.followers {
		follower.Rows.Add(n)
	}
}

// RowBytes is the mean size of the sampled rows, or 0.
func (m *Meter) RowBytes() float64 {
	return float64(m.SampledBytes.Load()) / float64(max(m.Sampled.Load(), 1))
}

// Follow has m count the rows that leader has, and those that AddRows will give it.
func (m *Meter) Follow(leader *Meter) {
	leader.mu.Lock()
	defer leader.mu.Unlock()
	m.Rows.Add(leader.Rows.Load())
	leader.followers = append(leader.followers, m)
}

// Note records, once, a choice that was made while running.
func (m *Meter) Note(note string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.notes, note) {
		m.notes = append(m.notes, note)
	}
}

// Notes returns what Note recorded.
func (m *Meter) Notes() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.notes)
}

// Count adds to the number of times that the operator changed or left out data.
// The warning tells the user of that, and has a %d for the number.
func (m *Meter) Count(warning string, n int64) {
	if n == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counts == nil {
		m.counts = map[string]int64{}
	}
	m.counts[warning] += n
}

// Counts returns what Count recorded.
func (m *Meter) Counts() map[string]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.counts)
}

// An Error is the failure of one operator.
type Error struct {
	Meter *Meter
	Err   error
}

func (e *Error) Error() string { return e.Meter.Label() + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Blame names the operator in err, unless another is already to blame.
func (m *Meter) Blame(err error) error {
	//nolint:errorlint // A user's function may wrap the error of another job, and is to blame for that.
	if _, blamed := err.(*Error); blamed || err == nil || err == errEnough {
		return err
	}
	return &Error{Meter: m, Err: err}
}

// settle must be deferred directly.
func (m *Meter) settle(err *error) {
	switch value := recover().(type) {
	case nil:
	case *Error:
		*err = value // on its way through a user's range loop
	default:
		*err = NewPanicError(value)
	}
	*err = m.Blame(*err)
}

// NewPanicError describes a recovered panic. It is called while the panicking
// stack still stands, and keeps the frames above this module's own.
func NewPanicError(value any) error {
	pcs := make([]uintptr, 48)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	var stack strings.Builder
	for panicking, more := false, true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if panicking && !strings.HasPrefix(frame.Function, "runtime.") {
			if stack.Len() > 0 && strings.Contains(frame.Function, "/dalang/internal/") {
				break
			}
			fmt.Fprintf(&stack, "\n\t%s\n\t\t%s:%d", frame.Function, frame.File, frame.Line)
		}
		panicking = panicking || frame.Function == "runtime.gopanic"
	}
	if cause, ok := value.(error); ok {
		return fmt.Errorf("panic: %w%s", cause, stack.String())
	}
	return fmt.Errorf("panic: %v%s", value, stack.String())
}

var errEnough = errors.New("the reader has enough")

// While sends batches to take until it reports false, and then stops the input.
func (in Input) While(take func(batch any) (more bool, err error)) error {
	stopped := false
	err := in(func(b any) error {
		if stopped {
			return errEnough
		}
		more, err := take(b)
		stopped = err == nil && !more
		if stopped {
			return errEnough
		}
		return err
	})
	if stopped {
		return nil
	}
	return err
}
