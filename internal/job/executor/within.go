package executor

import (
	"context"

	"github.com/dalang/dalang/internal/exec/spill"
)

// Budget is that of the driver, for what a loop of jobs holds between them.
func (s *Session) Budget() *spill.Budget { return s.driver.Budget }

// Within runs a loop of jobs. Closing the session ends its context, and waits for it.
func (s *Session) Within(parent context.Context, run func(context.Context) error) error {
	ctx, leave, err := s.enter(parent)
	if err != nil {
		return err
	}
	defer leave()
	if err := run(ctx); err != nil {
		return err
	}
	return context.Cause(ctx)
}
