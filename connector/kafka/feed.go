package kafka

import (
	"context"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/avrorows"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/plan"
)

// A feed is a named job's view of a topic, from batch to batch.
type feed struct {
	*topics.Feed
	location location
	// versions has the schemas of its Avro that the earlier batches have met.
	versions []avrorows.Version
}

// A batch is the messages that one job of a named job reads. It is the Extent of a feed's news.
type batch struct {
	feed   *feed
	ranges []topics.Range
	// known has the columns of the earlier batches, or is nil.
	known table.Schema
	// mayWait is that of its news.
	mayWait bool
}

// Followed implements format.Followable.
func (s source) Followed() (name, address string) { return topics.SourceName(s.topic), s.String() }

// OpenFeed implements format.Followable.
func (s source) OpenFeed(ctx context.Context, _ *step.Job) (format.Feed, error) {
	opened, err := topics.OpenFeed(ctx, s.cluster, s.topic, s.origin)
	if err != nil {
		return nil, s.explain(err)
	}
	return &feed{Feed: opened, location: s.location}, nil
}

// Next implements format.Feed.
func (f *feed) Next(ctx context.Context, job *step.Job, after format.Place, mostRows int64) (format.News, error) {
	news, err := f.Feed.Next(ctx, job, after, mostRows)
	if err != nil {
		return news, f.location.explain(err)
	}
	news.Extent = batch{feed: f, ranges: news.Extent.([]topics.Range)}
	return news, nil
}

// Reading implements format.Followable.
func (s source) Reading(news format.News, known table.Schema) plan.Op {
	b := news.Extent.(batch)
	b.known, b.mayWait = known, news.MayWait()
	s.batch = &b
	return s
}

// Followed implements format.Followable.
func (s rowSource) Followed() (name, address string) { return s.reader.Followed() }

// OpenFeed implements format.Followable.
func (s rowSource) OpenFeed(ctx context.Context, job *step.Job) (format.Feed, error) {
	return s.reader.OpenFeed(ctx, job)
}

// Reading implements format.Followable.
func (s rowSource) Reading(news format.News, known table.Schema) plan.Op {
	return rowSource{s.reader.Reading(news, known).(source)}
}
