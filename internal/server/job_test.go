package server

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestAJobWaitsForConfirmationOnlyAsLongAsForAReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		j := newJob("", false, cancel)
		j.confirm()
		if err, line := j.AwaitConfirmation(ctx), string(<-j.results); err != nil || line != "{\"confirm\":true}\n" {
			t.Errorf("got %v, after the question %q", err, line)
		}
		if err := j.AwaitConfirmation(ctx); err == nil || !errors.Is(context.Cause(ctx), errUnread) {
			t.Errorf("got %v, because %v", err, context.Cause(ctx))
		}
	})
}
