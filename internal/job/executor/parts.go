package executor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
)

// leastPartTime is how long fused calls must have run for the samples of their time to mean something.
const leastPartTime = 200 * time.Millisecond

// describeParts gives an operator of fused calls the name and the line of the slowest, and notes the share of each.
func describeParts(o *report.Operator, longestFirst []step.PartTime) {
	var total time.Duration
	for _, part := range longestFirst {
		total += part.Time
	}
	if total < leastPartTime {
		return
	}
	o.Name = cmp.Or(longestFirst[0].Name, o.Kind)
	o.Line = longestFirst[0].Line
	for _, part := range longestFirst {
		label := plan.Label(part.Kind, part.Name, plan.SiteAt(part.Line, ""))
		share := 100 * part.Time.Seconds() / total.Seconds()
		o.Notes = append(o.Notes, fmt.Sprintf("%.0f%% of its functions' time in %s", share, label))
	}
}
