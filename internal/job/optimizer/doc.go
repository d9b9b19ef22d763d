// Package optimizer decides how a job runs. It names no platform. Start at Optimize.
//
// # One plan, from the call to the engines
//
// Take this job, with the local engine and a cluster registered:
//
//	s.ReadText(logs).Filter(isError).SortBy(timeOf).Limit(10).Collect(ctx)
//
// Each call has made a plan.Node. Collect hands the last to the executor, which resolves the nodes into a graph of
// five operators, and calls Optimize. That has four phases.
//
// Binding (package expand) lets each source look at the outside world. ReadText lists its files and samples one,
// which shows about 40M lines of 120 bytes. Calls on tables become a relational tree here, and are rewritten.
//
// Rewriting applies what always helps, without regard to cost. Only the Limit reads the sort, so the sort becomes a
// top-k, which keeps ten rows in each task and exchanges nothing. Package expand does that too, and from
// then on the graph does not change. Each later phase returns a new plan.View of it.
//
// Estimating (estimate.go) returns an interval of rows for each operator, from those of its inputs. Its own rule
// gives that, unless earlier runs, a hint or a measurement know better.
//
// Placing (place.go) returns an engine for each operator. Each engine is offered each operator, and may decline
// (offers.go). Among the rest, a search finds the cheapest assignment (search.go). It counts each engine's start-up
// once, each hand-over once however many operators read it, and every turn of a loop.
//
//	operator  rows       on a small file  on these logs
//	ReadText  40M        local            cluster
//	Filter    4M to 40M  local            cluster
//	SortBy    10         local            cluster
//	Limit     10         local            cluster
//	Collect              local            cluster, and ten rows come home
//
// The cluster takes seconds to start, so it wins only where it saves more. The same search gives what each operator
// would cost on each other engine, for Explain (trellis.go).
//
// # While the job runs
//
// The executor measures rows and times. If they contradict the estimates, it calls Revise (revise.go), which
// estimates and places the rest of the job again. This is known as adaptive, or progressive, optimization.
package optimizer
