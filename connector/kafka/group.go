package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/step"
	"github.com/dalang/dalang/internal/topics"
)

// consumed is what one source has read for a group.
type consumed struct {
	location
	loaded topics.Cluster
	ranges []topics.Range
}

// note has the job move the group on. If it has read the topic more than once, that is only as far as all have read.
func (c consumed) note(ctx context.Context) error {
	first := false
	all := step.ForJob(ctx, [...]string{c.String(), c.origin.Group}, func(*step.Scope) *consumed {
		first = true
		return &consumed{c.location, c.loaded, slices.Clone(c.ranges)}
	})
	if first {
		step.At(ctx, step.AfterCommit, all.advance)
	}
	all.ranges = all.ranges[:min(len(all.ranges), len(c.ranges))]
	for i := range all.ranges {
		all.ranges[i].End = min(all.ranges[i].End, c.ranges[i].End)
	}
	return nil
}

func (c *consumed) advance(ctx context.Context) error {
	client, err := c.loaded.Connect()
	if err == nil {
		defer client.Close()
		err = topics.Advance(ctx, client, c.origin.Group, c.ranges)
	}
	if err != nil {
		return c.explain(fmt.Errorf("the outputs are committed, but group %q was not moved on, so the next job will read the same messages; has it running members? %w", c.origin.Group, err))
	}
	return nil
}
