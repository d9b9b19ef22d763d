package storage

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// The defaults of Settings.
const (
	DefaultAttempts = 8
	DefaultTimeout  = 30 * time.Second
	DefaultPatience = 10 * time.Minute
)

// ReaderBytes is about the most that a remote Reader holds.
const ReaderBytes = 16 << 20

// Settings say how the driver reaches stores.
type Settings struct {
	// Values has keys such as "s3.endpoint".
	Values   map[string]string
	Attempts int
	// Timeout ends a request that has made no progress for so long.
	Timeout time.Duration
	// Patience ends a request that has been throttled for so long.
	Patience time.Duration
	// Credentials names the file of one location, which wins over Values.
	Credentials string
	// Found is where stores keep what they have worked out from these, and from the environment.
	Found *sync.Map
	// Copies is set within a job. They are made in TempDir, or if that is empty in the system's.
	Copies  *Copies
	TempDir string
	// Confinement, if set, is all that can be reached.
	Confinement *Confinement
}

// DefaultSettings returns those of a session without configuration.
func DefaultSettings() Settings {
	return Settings{Attempts: DefaultAttempts, Timeout: DefaultTimeout, Patience: DefaultPatience}.Afresh()
}

// Afresh returns the settings without what stores have Found. Call it after any change, and for each job.
func (s Settings) Afresh() Settings {
	s.Found = new(sync.Map)
	return s
}

// WithCredentials returns the settings with other Credentials.
func (s Settings) WithCredentials(path string) Settings {
	if s.Credentials == path {
		return s
	}
	s.Credentials = path
	return s.Afresh()
}

// Map calls f for many items at once, as suits requests to a store. The first error ends it.
func Map[T, U any](parent context.Context, items []T, f func(context.Context, T) (U, error)) ([]U, error) {
	const atOnce = 32
	results := make([]U, len(items))
	group, ctx := errgroup.WithContext(parent)
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() (err error) {
			err = ctx.Err()
			if err == nil {
				results[i], err = f(ctx, item)
			}
			return err
		})
	}
	return results, group.Wait()
}
