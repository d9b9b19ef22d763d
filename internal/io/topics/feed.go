package topics

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
)

// A Feed implements format.Feed for a topic. The Extent of its news is a Range for each partition.
type Feed struct {
	// Cluster is loaded. Client serves the polls, and the reads of all batches.
	Cluster Cluster
	Client  *kgo.Client

	topic  string
	origin Origin
	// isChecked says that a place has been compared with the earliest offsets. A later loss shows in a fetch.
	isChecked bool
	// group is nil unless the origin names one.
	group *groupKeeper
}

// SourceName is what a job's place in a topic is stored under.
func SourceName(topic string) string { return "kafka:" + topic }

// A Mark is a job's place in a topic.
type Mark struct {
	// TopicID tells the topic from an earlier one of its name.
	TopicID string `json:"topicId"`
	// Offsets has the next of each partition.
	Offsets []int64 `json:"offsets"`
}

// OpenFeed reaches the brokers. The origin is where a job starts that has no place yet.
func OpenFeed(ctx context.Context, c Cluster, topic string, origin Origin) (_ *Feed, err error) {
	f := &Feed{topic: topic, origin: origin}
	f.Cluster, err = c.Load()
	if err != nil {
		return nil, err
	}
	f.Client, err = f.Cluster.Reach(ctx)
	if err != nil {
		return nil, err
	}
	if origin.Group != "" {
		f.group = keepGroup(f.Client, origin.Group, topic)
	}
	return f, nil
}

// Next implements format.Feed. It asks each leader for the ends of its partitions. The client remembers the topic's
// description for a moment, so that is the only request of most polls.
func (f *Feed) Next(ctx context.Context, _ *step.Job, after format.Place, mostRows int64) (format.News, error) {
	waiting, err := f.waiting(ctx, after)
	if err != nil {
		return format.News{}, err
	}
	news := format.News{IsEmpty: true, Unit: "messages"}
	// A time may stand for another place tomorrow. So may a group, once the topic has had a message.
	hasHadMessages := slices.ContainsFunc(waiting, func(r Range) bool { return r.End > 0 })
	mayMove := !f.origin.Since.IsZero() || f.origin.Group != "" && hasHadMessages
	news.IsUrgent = after.Mark == nil && mayMove
	taken := takeShares(waiting, mostRows)
	until := Mark{TopicID: taken[0].ID.String()}
	for i, r := range taken {
		until.Offsets = append(until.Offsets, r.End)
		news.IsEmpty = news.IsEmpty && r.Start == r.End
		news.Partitions = append(news.Partitions, waiting[i].End-r.End)
		news.Behind += news.Partitions[i]
	}
	news.Extent = taken
	news.Until.Mark, err = json.Marshal(until)
	return news, err
}

// waiting returns all that each partition has after a place.
func (f *Feed) waiting(ctx context.Context, after format.Place) ([]Range, error) {
	if after.Mark == nil {
		return Ranges(ctx, f.Client, f.topic, f.origin)
	}
	var mark Mark
	if err := json.Unmarshal(after.Mark, &mark); err != nil || len(mark.Offsets) == 0 {
		return nil, cannotFollow(fmt.Errorf("the place %s is not one in a topic", after.Mark))
	}
	described, err := Describe(ctx, f.Client, f.topic)
	if err != nil {
		return nil, err
	}
	if mark.TopicID != "" && mark.TopicID != described.ID.String() {
		return nil, ErrRemade
	}
	ends, err := Ends(ctx, f.Client, f.topic, true)
	if err != nil {
		return nil, err
	}
	// A partition that is new starts at 0.
	ranges := make([]Range, max(len(ends), len(mark.Offsets)))
	isAhead := false
	for i := range ranges {
		r := Range{Topic: f.topic, ID: described.ID, Partition: int32(i)}
		if i < len(mark.Offsets) {
			r.Start = mark.Offsets[i]
		}
		isAhead = isAhead || r.Start > ends[r.Partition]
		r.End = max(ends[r.Partition], r.Start)
		ranges[i] = r
	}
	if isAhead {
		err = f.checkEnds(ctx, ranges)
	}
	return ranges, cmp.Or(err, f.checkStarts(ctx, ranges))
}

// checkEnds is for starts that are past the committed messages. An origin may lie within an open transaction,
// but never past all that was written.
func (f *Feed) checkEnds(ctx context.Context, ranges []Range) error {
	written, err := Ends(ctx, f.Client, f.topic, false)
	if err != nil {
		return err
	}
	for _, r := range ranges {
		end, isListed := written[r.Partition]
		if !isListed {
			return unavailable(errors.New("a broker does not know all the partitions yet"))
		}
		if r.Start > end {
			return ErrRemade
		}
	}
	return nil
}

func (f *Feed) checkStarts(ctx context.Context, ranges []Range) error {
	if f.isChecked {
		return nil
	}
	earliest, err := list(ctx, f.topic, kadm.NewClient(f.Client).ListStartOffsets)
	if err != nil {
		return err
	}
	for _, r := range ranges {
		if r.Start < earliest[r.Partition] {
			return fmt.Errorf("partition %d: %w", r.Partition, errGone(r.Start))
		}
	}
	f.isChecked = true
	return nil
}

// takeShares cuts the ranges down to so many offsets in all, or with 0 not at all. Each gives the same fraction of
// what waits in it. Partitions that were filled over the same time so stay level in time, whatever their rates.
//
// A partition of which nothing is read holds back the watermark, so each gives at least one where there is room.
// The longest comes last, and takes what rounding has left.
func takeShares(waiting []Range, most int64) []Range {
	taken := slices.Clone(waiting)
	length := func(r *Range) int64 { return r.End - r.Start }
	var shortestFirst []*Range
	var all int64
	for i := range taken {
		if r := &taken[i]; length(r) > 0 {
			shortestFirst = append(shortestFirst, r)
			all += length(r)
		}
	}
	if most == 0 || all <= most {
		return taken
	}
	slices.SortStableFunc(shortestFirst, func(a, b *Range) int { return cmp.Compare(length(a), length(b)) })
	for i, r := range shortestFirst {
		share := int64(float64(length(r)) / float64(all) * float64(most))
		if most >= int64(len(shortestFirst)-i) {
			share = max(share, 1)
		}
		share = min(share, length(r))
		all -= length(r)
		most -= share
		r.End = r.Start + share
	}
	return taken
}

// Committed implements format.CommitListener.
func (f *Feed) Committed(place format.Place) {
	var mark Mark
	if f.group != nil && json.Unmarshal(place.Mark, &mark) == nil {
		f.group.show(mark.Offsets)
	}
}

// Close implements format.Feed.
func (f *Feed) Close() {
	if f.group != nil {
		f.group.close()
	}
	f.Client.Close()
}
