package storage

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/dalang/dalang/internal/system/plugin"
)

var schemePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+)://`)

// stores has those that the program imports, by name.
var stores = map[string]func(Settings) Store{}

// Register is called when a package in store/ is initialized.
func Register(m plugin.Manifest, open func(Settings) Store) {
	m.Kind = plugin.Store
	plugin.Register(m)
	stores[m.Name] = open
}

// schemeOf is empty for the local disk.
func schemeOf(rawURL string) string {
	if match := schemePattern.FindStringSubmatch(rawURL); match != nil && !strings.EqualFold(match[1], "file") {
		return strings.ToLower(match[1])
	}
	return ""
}

// IsRemote reports whether a URL is of a store that every node reaches.
func IsRemote(rawURL string) bool { return schemeOf(rawURL) != "" }

// SameKind reports whether one package handles both URLs.
func SameKind(a, b string) bool {
	first, _ := plugin.ForScheme(plugin.Store, schemeOf(a))
	second, _ := plugin.ForScheme(plugin.Store, schemeOf(b))
	return first.Name == second.Name
}

// Holding returns the store of a file that was listed or located. Such a file carries its own Access.
func Holding(f File) (Store, error) { return For(f.URL, DefaultSettings()) }

// For returns the store that holds a URL.
func For(rawURL string, settings Settings) (Store, error) {
	store, err := unconfined(rawURL, settings)
	if err != nil || settings.Confinement == nil {
		return store, err
	}
	return confinedStore{store, settings.Confinement}, nil
}

func unconfined(rawURL string, settings Settings) (Store, error) {
	if rawURL == "" {
		return nil, errors.New("the URL is empty")
	}
	scheme := schemeOf(rawURL)
	if scheme == "" {
		return localStore{settings.Confinement}, nil
	}
	m, exists := plugin.ForScheme(plugin.Store, scheme)
	switch {
	case !exists:
		return nil, noStore(scheme)
	case stores[m.Name] == nil:
		return nil, fmt.Errorf("%s:// URLs need %w", scheme, plugin.NotImported{Manifest: m})
	case !m.HasQueries && Redact(rawURL) != rawURL:
		const advice = "which belongs in a file of credentials or in the environment"
		return nil, fmt.Errorf("the URL of %s holds a secret, %s", Redact(rawURL), advice)
	default:
		return stores[m.Name](settings), nil
	}
}

// noStore is the error for a scheme that no store has.
func noStore(scheme string) error {
	if connector, found := plugin.ForScheme(plugin.Connector, scheme); found {
		return fmt.Errorf("a %s:// URL names %s, which holds no files; name no format for it", scheme, connector.Noun)
	}
	others := append([]string{"paths", "file://"}, plugin.UsualSchemes(plugin.Store)...)
	return fmt.Errorf("no store handles %s:// URLs; there are %s", scheme, english.WordSeries(others, "and"))
}

// Open opens a listed file in whichever store holds it.
func Open(ctx context.Context, f File, expected []Span) (Reader, error) {
	if f.Copy != "" {
		return openCopy(ctx, f)
	}
	if f.Within != "" && IsRemote(f.URL) && !isWithin(f.URL, f.Within) {
		return nil, outside(f.URL)
	}
	store, err := Holding(f)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, f, expected)
}

var (
	userInfoPattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+://).*@`)
	loginPattern    = regexp.MustCompile(`^([a-zA-Z]+://)[^/]*@`)
	// The key of an object may hold @ and ?, so there only what is surely a secret counts.
	keyPairPattern   = regexp.MustCompile(`^([a-zA-Z0-9]+://)[^/:\[]+:\d*[^\d/@][^@]*@`)
	signaturePattern = regexp.MustCompile(`(?i)\?(.*&)?(sig|x-(amz|goog)-signature)=.*`)
)

// Redact returns a URL without the parts that may hold a password or a token.
func Redact(rawURL string) string {
	scheme := schemeOf(rawURL)
	if scheme == "" {
		return rawURL
	}
	m, isOfStore := plugin.ForScheme(plugin.Store, scheme)
	if m.HasQueries {
		return redactWebURL(scheme, rawURL)
	}
	if isOfStore {
		return signaturePattern.ReplaceAllString(keyPairPattern.ReplaceAllString(rawURL, "$1"), "")
	}
	rawURL, _, _ = strings.Cut(userInfoPattern.ReplaceAllString(rawURL, "$1"), "?")
	return rawURL
}

// redactWebURL shows nothing of one whose password may hold a bare ?, # or /, since that hides where the password ends.
func redactWebURL(scheme, rawURL string) string {
	address, query := CutQuery(rawURL)
	parsed, err := url.Parse(rawURL)
	if err != nil && strings.Contains(rawURL, "@") || err == nil && parsed.Path == "" && strings.Contains(query, "@") {
		return scheme + "://…"
	}
	return loginPattern.ReplaceAllString(address, "$1")
}

// CutQuery cuts a URL before its query or its fragment, if it is of a store whose URLs have those.
func CutQuery(rawURL string) (address, query string) {
	m, _ := plugin.ForScheme(plugin.Store, schemeOf(rawURL))
	if start := strings.IndexAny(rawURL, "?#"); m.HasQueries && start >= 0 {
		return rawURL[:start], rawURL[start:]
	}
	return rawURL, ""
}

// localPath returns the path of a file:// URL, or a path as it is.
func localPath(rawURL string) (string, error) {
	match := schemePattern.FindString(rawURL)
	if match == "" {
		return rawURL, nil
	}
	path := strings.TrimPrefix(rawURL[len(match):], "localhost")
	if !strings.HasPrefix(path, "/") {
		return "", fmt.Errorf("%s names a host; a file URL has three slashes, as in file:///data/in.txt", rawURL)
	}
	// A path that was pasted after file:// may hold a bare percent sign.
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	return path, nil
}
