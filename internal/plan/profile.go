package plan

import "time"

// An Op is what a node does. Engines find out more through the interfaces they need.
type Op interface {
	Profile() Profile
}

// A Profile tells the optimizer and the executor about an op.
type Profile struct {
	// Kind is the name of the API call. People see it, and it is a part of the keys of the stored history.
	// Nothing decides by it: add a property instead.
	Kind string
	// Detail, such as a URL, is shown beside it. It holds no secret.
	Detail string

	// Rows estimates the output from the inputs. Nil means as many as the first input.
	Rows func(inputs []Estimate) Estimate
	// Growth is for an op whose Rows ignores the inputs. When those turn out otherwise than was first thought, it
	// gives the factor by which the output follows them.
	Growth func(first, now []Estimate) float64
	// Work is the time that one core spends on an element.
	Work time.Duration
	// Exchanged is the part of the input that crosses an exchange, or shuffle, from 0 to 1.
	Exchanged float64
	// Sides counts the last inputs, which are broadcast rather than streamed.
	Sides int
	// Stored says that the op reads or writes files.
	Stored bool

	// InDriver says that the op's fields stay in the driver wherever it is placed.
	InDriver bool
	// Follows says that the op runs wherever its first input does.
	Follows bool

	// Selects says that every element of the output is one of a streamed input, unchanged.
	Selects bool
	// Elementwise says that it emits what a function gives for each element, before it takes the next batch.
	Elementwise bool
	Flow        Flow
	// ByElement says that each element of the first input gives its part of the output, whatever the other elements
	// are. Any op with a Flow is so too. Unites says that the output is all the inputs.
	ByElement, Unites bool
	// Limits says that it keeps rows by their positions, and may stop reading once it has enough.
	Limits bool
	// ProgramPulls says that the program's own code takes the input, and may leave the rest unread.
	ProgramPulls bool
	// Sorts says that it reads all its input before it gives a row, even if it exchanges nothing.
	Sorts bool
	// Reduces says that it folds all its input into one value.
	Reduces bool
	Draw    Draw

	// Sampleable says that a source can give its first pieces apart from the rest. See step.Sample.
	Sampleable bool
	// Writes says that a sink changes something that outlasts the program, such as files, a table or a topic.
	Writes bool
	// WritesEarly says that others may see those changes before the job commits.
	WritesEarly bool
}

// A Flow is set for an op that can take any part of its first input by itself.
type Flow int

// The flows.
const (
	Rowwise   Flow = iota + 1 // it evaluates dalang's own expressions
	Calls                     // it calls a function of the program for each element
	Generates                 // a function of the program makes its output, and need never end
)

// CallsProgram reports whether the op's time is that of a function which only a run can measure.
func (f Flow) CallsProgram() bool { return f == Calls || f == Generates }

// A Draw is set for an op that picks rows at random. In a loop's body it picks anew for each turn, even from the
// same input.
type Draw int

// The draws.
const (
	DrawsNumber   Draw = iota + 1 // of rows, however many there are
	DrawsFraction                 // of all the rows
)
