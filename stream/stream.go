// Package stream follows a Kafka topic in small batches, each an ordinary job, and keeps running totals across them.
// There are no windows and no watermarks.
package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/job/handle"
)

// ErrFenced is the cause with which Follow ends when another copy has started under its name.
var ErrFenced = errors.New("another copy has taken over")

// An Option changes how a topic is followed.
type Option func(*options)

type options struct{ batchMessages int }

// BatchMessages sets the most messages in a batch. The default is 100,000.
func BatchMessages(n int) Option { return func(o *options) { o.batchMessages = n } }

var namePattern = regexp.MustCompile(`^[\w.-]{1,200}$`)

// Follow runs a job for each batch of new messages in a kafka.Topic, until the context is cancelled, when it returns
// nil. plan builds the job's outputs from the batch's messages.
//
// Its progress and totals are kept in the compacted topic "dalang-state-NAME", where a later run of the same name
// resumes. They are committed in one transaction with what the job writes to topics of the same cluster, which so gets
// each result exactly once. Other outputs are committed just before that, at least once.
func Follow[T any](
	ctx context.Context, s *dalang.Session, name string, topic dalang.Source,
	plan func(*Batch, dalang.Data[T]) []dalang.Output, opts ...Option,
) error {
	o := format.Apply(options{batchMessages: 100_000}, opts)
	source, isTopic := topic.(topics.Followable)
	switch {
	case !isTopic:
		return errors.New("stream: Follow takes a kafka.Topic")
	case !namePattern.MatchString(name):
		return fmt.Errorf("stream: the name is %q, but must be letters, digits, dots, dashes and underscores", name)
	case o.batchMessages < 1 || plan == nil || ctx == nil:
		return errors.New("stream: Follow needs a context, a plan, and batches of at least one message")
	}
	f := &follower{name: name, options: o}
	build := func(b *Batch) []dalang.Output {
		b.session = s
		return plan(b, s.Read[T](topic))
	}
	err := f.follow(ctx, handle.Executor(s), source, build)
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("stream: following %s: %w", cmp.Or(f.Topic, name), err)
}

// follow runs the job of each batch in a session. It ends only with an error.
func (f *follower) follow(
	ctx context.Context, session *executor.Session, source topics.Followable, build func(*Batch) []dalang.Output,
) error {
	if session == nil {
		return handle.ErrNoSession
	}
	requestFor := func(b *Batch) (executor.Request, error) {
		outputs := build(b)
		err := cmp.Or(b.err, b.checkOverwrites(outputs))
		return handle.Request(session, f.name, append(outputs, b.outputs...)), err
	}
	if session.ExplainsOnly() {
		// Starting the follower would fence the copy that is running. So this plans a first batch of the whole topic.
		request, err := requestFor(newBatch(&state{}))
		if err != nil {
			return err
		}
		return session.ExplainInstead(ctx, request)
	}
	return f.run(ctx, source, func(ctx context.Context, b *Batch) error {
		request, err := requestFor(b)
		if err != nil {
			return err
		}
		request.Host = &f.Follower
		return session.Run(ctx, request)
	})
}
