package kafka

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/system/state"
)

// Bookmark implements step.Resumable. A named job keeps its own.
func (s source) Bookmark(job *step.Job) (step.Move, error) {
	if s.origin.Group == "" || len(s.ranges) == 0 || s.batch != nil {
		return nil, nil
	}
	c := consumed{s.location, s.loaded, s.ranges, job.StateFolder}
	return c.note, s.explain(c.checkExpiry())
}

// Bookmark implements step.Resumable.
func (t topicTable) Bookmark(job *step.Job) (step.Move, error) {
	return t.reader.Bookmark(job)
}

// consumed is what one source has read for a group.
type consumed struct {
	location
	loaded topics.Cluster
	ranges []topics.Range
	// stateFolder is empty if nothing is to be kept.
	stateFolder string
}

// note has the job move the group on. If it has read the topic more than once, that is only as far as all have read.
func (c consumed) note(job *step.Job) {
	first := false
	all := step.ForJob(job, [...]string{c.String(), c.origin.Group}, func(*step.Scope) *consumed {
		first = true
		return &consumed{c.location, c.loaded, slices.Clone(c.ranges), c.stateFolder}
	})
	if first {
		job.At(step.AfterCommit, all.advance)
	}
	all.ranges = all.ranges[:min(len(all.ranges), len(c.ranges))]
	for i := range all.ranges {
		all.ranges[i].End = min(all.ranges[i].End, c.ranges[i].End)
	}
}

func (c *consumed) advance(ctx context.Context) error {
	err := c.commit(ctx, topics.LastingOffsets())
	if err != nil {
		// A broker may not take that version of the request.
		err = c.commit(ctx)
	}
	if err != nil {
		const text = "the outputs are committed, but group %q was not moved on, " +
			"so the next job will read the same messages; has it running members? %w"
		return c.explain(fmt.Errorf(text, c.origin.Group, err))
	}
	c.remember()
	return nil
}

func (c *consumed) commit(ctx context.Context, options ...kgo.Opt) error {
	client, err := c.loaded.Connect(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	return topics.Advance(ctx, client, c.origin.Group, c.ranges)
}

// A group that was deleted, or whose offsets a broker has let expire all the same, looks like a new one. So a file in
// the state folder remembers where this machine has left it.

const memoVersion = 1

type memo struct {
	Version      int
	Group, Topic string
	// Offsets has the next of each partition.
	Offsets []int64
}

func (c consumed) memoName() string {
	topic := c.ranges[0].ID.String()
	if c.ranges[0].ID == (kadm.TopicID{}) {
		topic = c.String() // brokers before 2.8 give topics no IDs
	}
	hash := sha256.Sum256([]byte(topic + "\x00" + c.origin.Group))
	return fmt.Sprintf("group-%d-%x.json", memoVersion, hash[:16])
}

func (c consumed) remember() {
	if c.stateFolder == "" {
		return
	}
	left := memo{Version: memoVersion, Group: c.origin.Group, Topic: c.topic}
	for _, r := range c.ranges {
		left.Offsets = append(left.Offsets, r.End)
	}
	_ = state.Write(c.stateFolder, c.memoName(), left) // a folder that cannot be written is as good as none
}

// checkExpiry fails if the group has lost an offset, unless the job would start just there anyway.
func (c consumed) checkExpiry() error {
	var left memo
	if c.stateFolder == "" || !state.Read(c.stateFolder, c.memoName(), &left) {
		return nil
	}
	for _, r := range c.ranges {
		if r.Resumed || int(r.Partition) >= len(left.Offsets) || left.Offsets[r.Partition] == r.Start {
			continue
		}
		return fmt.Errorf("the offsets of group %q have expired or were deleted; a job left partition %d at %d. "+
			"Set the group's offsets, or to start again delete %s",
			c.origin.Group, r.Partition, left.Offsets[r.Partition], filepath.Join(c.stateFolder, c.memoName()))
	}
	return nil
}
