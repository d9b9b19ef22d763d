// Package report tells what a job will do, is doing or did.
package report

import "time"

// A Report describes one job. It prints as a tree, marshals to JSON, and draws as HTML, Mermaid or DOT.
type Report struct {
	// Job is the name from JobName or WithName.
	Job string `json:",omitempty"`
	// Platforms lists those that the plan uses, sorted.
	Platforms []string
	// Operators lists each operator after its inputs.
	Operators []Operator
	// Stages groups the operators of a job that has started, and says when each group was at work.
	Stages []Stage `json:",omitempty"`
	// HandOvers lists the results that move from one platform to another.
	HandOvers []HandOver `json:",omitempty"`
	// Revisions lists the times that the job was placed again while it ran. Operators has where each ended up.
	Revisions []Revision `json:",omitempty"`
	// Rejected counts the bad rows that sources set aside.
	Rejected int64 `json:",omitempty"`
	// Position is set for a batch of a named job. It is the one after the batch, once that is committed.
	Position *Position `json:",omitempty"`
	// Counters has, by name, the sum of each counter that the job's functions have added to.
	Counters map[string]int64 `json:",omitempty"`
	// Cost is the optimizer's estimate of the job's time. After a revision it is the time until then, plus the rest.
	Cost time.Duration
	// Alternatives, with several platforms, prices the job on each of them alone. After a revision, that is the time
	// until then plus the rest of the job there.
	Alternatives []Alternative `json:",omitempty"`
	// Clusters has the size that the optimizer took each cluster to have.
	Clusters []ClusterSize `json:",omitempty"`
	// Elapsed is the job's time so far, planning included. It is 0 from Explain.
	Elapsed  time.Duration
	Warnings []string `json:",omitempty"`
	// Error is the message of a job that failed.
	Error string `json:",omitempty"`
	// Cancelled says that the Error is that it was stopped.
	Cancelled bool `json:",omitempty"`
	// Query is the SQL that was submitted. Only the pages of the server and of the command have it.
	Query string `json:",omitempty"`
}

// An Operator describes one operator of a job. Inside a loop, its figures add up all the turns.
type Operator struct {
	// Name is the one given by Named, or else the Kind.
	Name, Platform string
	// Rows is the actual number of elements out: -1 before a run, or where the engine does not say.
	Rows int64
	// Taken is the number of elements that its Python functions have begun on.
	Taken int64 `json:",omitempty"`
	// Kind is the call that made the operator, such as "Map", and Line its file and line.
	Kind, Line string
	// Detail says, for instance, which URL is read.
	Detail string `json:",omitempty"`
	// Inputs are positions in Report.Operators.
	Inputs []int `json:",omitempty"`
	// RowsLow and RowsHigh bound the estimate of Rows.
	RowsLow, RowsHigh int64
	// Time is what the operator itself took, summed over the workers. The operators of one SQL statement share its
	// time, in proportion to their estimated work.
	Time         time.Duration
	ReadBytes    int64
	SpilledBytes int64
	// Counters is the operator's part of Report.Counters.
	Counters map[string]int64 `json:",omitempty"`
	// Failed says that the job's Error is this operator's.
	Failed bool `json:",omitempty"`
	// Notes give the choices that were made for it, and their reasons.
	Notes []string `json:",omitempty"`
	// SQL is the statement that a database or Spark SQL runs, if this is its last operator.
	// It holds no text of the job's values.
	SQL string `json:",omitempty"`
	// Elsewhere has, for each other platform, the cheapest job that would run this operator there.
	Elsewhere []Alternative `json:",omitempty"`
}

// A HandOver is the output of one operator, moved to another platform.
type HandOver struct {
	// Operator is a position in Report.Operators.
	Operator int
	From, To string
	// EstimatedBytes adds up all the turns of a loop. After a run it goes by the actual rows, where they are known.
	EstimatedBytes int64
	// Began and Ended are as for a Stage.
	Began, Ended time.Duration `json:",omitempty"`
}

// An Alternative is the whole job, with all or some of it on one platform.
type Alternative struct {
	Platform string
	Cost     time.Duration
	// Refusal, if set, says why the platform cannot run that.
	Refusal string `json:",omitempty"`
}

// A ClusterSize is what the optimizer assumed of a cluster.
type ClusterSize struct {
	Platform string
	// Slots is how many tasks it could run at once for this session, and Busy how many of those others had.
	Machines, Slots, Busy int
	// Basis says how that was learned, or why it was not.
	Basis string
}

// A Revision is a change of plan in a running job. One without Moves started the job again, with its joins in another
// order or with wider types, and has no costs.
type Revision struct {
	// At is the time since the job began, and When says how far it had come.
	At   time.Duration
	When string
	// Reasons tells what differed from the estimates.
	Reasons []string
	Moves   []Move
	// Cost is the estimate of the rest of the job, and Staying that without the moves, or 0 if it had to move.
	Cost, Staying time.Duration
}

// A Move gives the rest of an operator's work to another platform.
type Move struct {
	// Operator is a position in Report.Operators.
	Operator int
	From, To string
}
