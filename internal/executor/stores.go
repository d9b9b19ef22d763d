package executor

import (
	"context"
	"time"

	"github.com/dalang/dalang/internal/config"
	"github.com/dalang/dalang/internal/storage"
)

// readStoreKeys reads those of every store, imported or not, so that one file can configure several programs.
func readStoreKeys(settings *config.Settings) storage.Settings {
	const mostAttempts = 100
	s := storage.Settings{Values: map[string]string{}, Attempts: settings.Int("dalang.store.attempts", storage.DefaultAttempts, mostAttempts)}
	s.Timeout = settings.Get("dalang.store.timeout", storage.DefaultTimeout, "a time such as 30s", func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text)
		return d, err == nil && d > 0
	})
	for _, key := range []string{
		"s3.endpoint", "s3.region", "s3.credentials", "gcs.endpoint", "gcs.credentials",
		"azure.endpoint", "azure.account", "azure.credentials", "hdfs.user", "hdfs.credentials",
	} {
		s.Values[key] = settings.String("dalang."+key, "", "set")
	}
	return s
}

// WithStores returns a context under which stores are reached as the session is configured.
func (s *Session) WithStores(ctx context.Context) context.Context {
	return storage.WithSettings(ctx, s.stores)
}
