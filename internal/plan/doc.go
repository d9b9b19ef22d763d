// Package plan is the logical graph of a job, and the words in which the phases of planning speak of it.
//
// Start at node.go. Front ends build immutable Nodes, each with an Op that says what it does. The Profile of an op
// (profile.go) has all that the optimizer and the executor may know about it. Resolve (resolve.go) turns the nodes
// of one job into a Graph of Operators (graph.go, operator.go), and finds out which of those a loop runs again
// (loops.go). Estimating, placing and measuring write nothing into those. Each gives a new View (view.go).
package plan
