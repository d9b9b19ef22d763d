package format

import (
	"cmp"
	"context"

	"github.com/dalang/dalang/internal/system/storage"
)

// NeedsFormat reports whether a URL shows none.
func NeedsFormat(url string) bool {
	_, err := ConnectorFor(url)
	return err != nil
}

// TargetName returns a name that may show the format of what a write is to change. That is the URL, unless that shows
// none and is the folder of a table. It is then that of the table's metadata. options are the write's.
func TargetName(ctx context.Context, stores storage.Settings, url string, options map[string]any) (string, error) {
	if !NeedsFormat(url) {
		return url, nil
	}
	credentials, _ := options[CredentialsOption].(string)
	metadata, err := storage.MetadataOfTable(ctx, stores.WithCredentials(credentials), url)
	return cmp.Or(metadata, url), err
}
