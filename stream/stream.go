// Package stream follows a Kafka topic in small batches, each an ordinary job, and keeps running totals across them.
// It is for a plan with several outputs, or with totals of Go values. For windows, for state that expires, and for other
// sources, write with [dalang.Follow].
package stream

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/job/handle"
)

// ErrFenced is the cause with which Follow ends when another copy has started under its name.
var ErrFenced = format.ErrFenced

// An Option changes how a topic is followed.
type Option func(*options)

type options struct{ batchMessages int }

// BatchMessages sets the most messages in a batch. The default is 100,000.
func BatchMessages(n int) Option { return func(o *options) { o.batchMessages = n } }

var namePattern = regexp.MustCompile(`^[\w.-]{1,200}$`)

// Follow runs a job for each batch of new messages in a kafka.Topic, until the context is cancelled, when it returns
// nil. plan builds the job's outputs from the batch's messages. It is also called at the start, when there may be none.
// A broker that goes away is waited for.
//
// Its progress and totals are kept in the compacted topic "dalang-state-NAME", where a later run of the same name
// resumes. They are committed in one transaction with what the job writes to topics of the same cluster, which so gets
// each result exactly once. Other outputs are committed just before that, at least once.
func Follow[T any](
	ctx context.Context, s *dalang.Session, name string, topic dalang.Source,
	plan func(*Batch, dalang.Data[T]) []dalang.Output, opts ...Option,
) error {
	o := format.Apply(options{batchMessages: 100_000}, opts)
	source, isTopic := topic.(topics.Locator)
	switch {
	case !isTopic:
		return errors.New("stream: Follow takes a kafka.Topic")
	case !namePattern.MatchString(name):
		return fmt.Errorf("stream: the name is %q, but must be letters, digits, dots, dashes and underscores", name)
	case o.batchMessages < 1 || plan == nil || ctx == nil:
		return errors.New("stream: Follow needs a context, a plan, and batches of at least one message")
	}
	if handle.Executor(s) == nil {
		return fmt.Errorf("stream: %w", handle.ErrNoSession)
	}
	f := &follower{name: name, session: handle.Executor(s)}
	f.build = func(b *Batch) []dalang.Output {
		b.session = s
		return plan(b, s.Read[T](topic))
	}
	op, err := topic.ReadOp(codec.Of[T]())
	if err != nil {
		return fmt.Errorf("stream: following %s: %w", name, err)
	}
	f.source = op.(format.Followable)
	f.cluster, f.topic = source.Located()
	err = f.run(ctx, o.batchMessages)
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("stream: following %s: %w", f.topic, err)
}
