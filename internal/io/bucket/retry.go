package bucket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/url"
	"time"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
)

// Waits double from the first to the longest. Each is spread by half either way, so that clients fall out of step.
const (
	firstWait            = 50 * time.Millisecond
	longestWait          = 5 * time.Second
	longestThrottledWait = 20 * time.Second
)

// Retry makes a request until it has an answer. unsure says that an attempt which failed may have had its effect.
//
// A service throttles until it has scaled up, which can take minutes. So throttled attempts are not counted, and are
// bounded by Patience instead.
func (a Access) Retry(ctx context.Context, request func() error) (unsure bool, _ error) {
	began := time.Now()
	failures := 0
	for wait := firstWait; ; wait *= 2 {
		err := request()
		if err == nil {
			return false, nil
		}
		if ctx.Err() != nil {
			return true, ctx.Err()
		}
		broken := isBroken(err)
		unsure = unsure || broken
		// A URL may hold a signature.
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}

		switch {
		case errors.Is(err, ErrThrottled) || errors.Is(err, ErrOverloaded):
			if time.Since(began) >= a.Patience {
				said := fmt.Sprintf("still throttled after %v (dalang.store.patience): %v", a.Patience, err)
				return unsure, &Failure{Cause: format.ErrUnavailable, Said: said}
			}
			wait = min(wait, longestThrottledWait)
		case broken || errors.Is(err, ErrBusy):
			failures++
			if failures == a.Attempts {
				said := fmt.Sprintf("no success in %d attempts (dalang.store.attempts): %v", failures, err)
				return unsure, &Failure{Cause: format.ErrUnavailable, Said: said}
			}
			wait = min(wait, longestWait)
		default:
			return unsure, err
		}
		select {
		case <-ctx.Done():
			return unsure, ctx.Err()
		case <-time.After(wait/2 + rand.N(wait)):
		}
	}
}

func isBroken(err error) bool {
	if failure, answered := errors.AsType[*Failure](err); answered {
		return errors.Is(failure, ErrBroken)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	_, ofNetwork := errors.AsType[net.Error](err)
	return ofNetwork || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

// do is Retry for a request that does no harm twice. Its error names the key.
func (c *client) do(ctx context.Context, key string, request func() error) error {
	_, err := c.Retry(ctx, request)
	return c.explain(key, err)
}

// A request is one attempt at a write.
type request func(context.Context) error

// publish is do for a request that makes an object appear. If it was made twice, a conflict may be with itself.
func (c *client) publish(ctx context.Context, key string, only Condition, request request) error {
	unsure, err := c.guarded(ctx, key, only, request)
	if unsure && err != nil && ctx.Err() == nil {
		return &storage.Error{Err: fmt.Errorf("%w: %s", errUnknown, err.Error())}
	}
	return err
}
