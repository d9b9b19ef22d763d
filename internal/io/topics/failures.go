package topics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/exec/format"
)

// A marked error is also of a kind that a named job looks for. Its text is the cause's alone,
// since other jobs get it too.
type marked struct{ cause, kind error }

func (m *marked) Error() string   { return m.cause.Error() }
func (m *marked) Unwrap() []error { return []error{m.cause, m.kind} }

func unavailable(err error) error  { return &marked{err, format.ErrUnavailable} }
func cannotFollow(err error) error { return &marked{err, format.ErrCannotFollow} }

func errGone(offset int64) error {
	return cannotFollow(fmt.Errorf("offset %d is gone, by retention or deletion, before it was read", offset))
}

// isTransient reports whether an error may come of a change of leaders, or of a broker's restart.
func isTransient(err error) bool {
	_, ofNetwork := errors.AsType[net.Error](err)
	cutOff := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return kerr.IsRetriable(err) || ofNetwork || cutOff || kgo.IsRetryableBrokerErr(err)
}

func markTransient(err error) error {
	if err != nil && isTransient(err) {
		return unavailable(err)
	}
	return err
}

// persist repeats a request for a while, as long as its error is transient.
func persist(ctx context.Context, request func() error) error {
	deadline := time.Now().Add(longestAbsence)
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := request()
		if err == nil || !isTransient(err) {
			return err
		}
		if time.Now().After(deadline) {
			return unavailable(err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}
