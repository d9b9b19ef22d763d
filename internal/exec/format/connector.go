package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

// A Connector is a format that a query can name. Its Name is also a function: FROM csv('a.txt', delimiter => ';').
type Connector struct {
	plugin.Manifest
	// Options has the names of those that it takes, sorted.
	Options []string
	// Locate takes options as the function does.
	Locate func(url string, options map[string]any) (Location, error)
}

// connectors has those that the program imports, by name.
var connectors = map[string]Connector{}

// Register is called when a connector's package is initialized. locate returns an Invalid for a URL that it refuses.
func Register[Option any](m plugin.Manifest, options OptionTable[Option], locate func(string, ...Option) Location) {
	m.Kind = plugin.Connector
	plugin.Register(m)
	connectors[m.Name] = newConnector(m, options, locate)
}

func newConnector[Option any](
	m plugin.Manifest, options OptionTable[Option], locate func(string, ...Option) Location,
) Connector {
	c := Connector{Manifest: m, Options: options.Names()}
	c.Locate = func(url string, given map[string]any) (Location, error) {
		parsed, err := options.Parse(given)
		if err != nil {
			return nil, err
		}
		l := locate(url, parsed...)
		if invalid, isInvalid := l.(Invalid); isInvalid {
			return nil, invalid.Err
		}
		return l, nil
	}
	return c
}

// ConnectorNames returns those that a query can call, sorted.
func ConnectorNames() []string { return slices.Sorted(maps.Keys(connectors)) }

// ConnectorNamed returns a connector that the program imports.
func ConnectorNamed(name string) (Connector, error) {
	if c, isImported := connectors[name]; isImported {
		return c, nil
	}
	if m, exists := plugin.Named(plugin.Connector, name); exists {
		return Connector{}, fmt.Errorf("the format %s needs %w", name, plugin.NotImported{Manifest: m})
	}
	return Connector{}, table.NoSuch("table function", name, ConnectorNames())
}

// Ending returns a URL's last ending, in lower case, that does not name a compression.
func Ending(url string) string {
	url, _ = storage.CutQuery(url)
	url = strings.ToLower(strings.TrimRight(url, "/"))
	return path.Ext(strings.TrimSuffix(url, string(compressionOf(url))))
}

// HasConnectorScheme reports whether a URL belongs to a connector, as a topic's does, and so names no files.
func HasConnectorScheme(url string) bool {
	_, found := connectorOfScheme(url)
	return found
}

func connectorOfScheme(url string) (m plugin.Manifest, found bool) {
	scheme, _, isURL := strings.Cut(url, "://")
	if !isURL {
		return m, false
	}
	return plugin.ForScheme(plugin.Connector, scheme)
}

// ConnectorFor returns the connector that a URL shows: by its suffix, or else its scheme, or else its ending.
func ConnectorFor(url string) (Connector, error) {
	for _, c := range connectors {
		if c.Suffix != "" && strings.HasSuffix(url, c.Suffix) {
			return c, nil
		}
	}
	if m, isMetadata := storage.FormatOfMetadata(url); isMetadata {
		return ConnectorNamed(m.Name)
	}
	if m, found := connectorOfScheme(url); found {
		return ConnectorNamed(m.Name)
	}
	return connectorOfEnding(Ending(url))
}

// connectorOfEnding returns the first that has it, of those that the program imports.
func connectorOfEnding(ending string) (Connector, error) {
	var endings []string
	var notImported error
	for _, m := range plugin.All(plugin.Connector) {
		endings = append(endings, m.Endings...)
		if !slices.Contains(m.Endings, ending) {
			continue
		}
		c, err := ConnectorNamed(m.Name)
		if err == nil {
			return c, nil
		}
		notImported = cmp.Or(notImported, err)
	}
	if notImported != nil {
		return Connector{}, notImported
	}
	slices.Sort(endings)
	return Connector{}, fmt.Errorf("the name does not end in one of %s", strings.Join(slices.Compact(endings), ", "))
}

// FirstFile returns a name that shows the format of what is at a URL. For a table's folder, that is its metadata's.
// Otherwise it is the URL, if its ending shows a format, or the first of its files that does. options are a query's.
func FirstFile(ctx context.Context, job *step.Job, url string, options map[string]any) (string, error) {
	if HasConnectorScheme(url) {
		return url, nil
	}
	credentials, _ := options[CredentialsOption].(string)
	_, err := ConnectorFor(url)
	showsFormat := err == nil
	// A request to a store is spared where the name is that of a file.
	if !showsFormat || storage.IsFolder(url) || !storage.IsRemote(url) {
		metadata, err := storage.MetadataOfTable(ctx, job.Stores.WithCredentials(credentials), url)
		if metadata != "" || err != nil {
			return metadata, err
		}
	}
	if showsFormat {
		return url, nil
	}
	files, err := filesToJudge(ctx, job.WithCredentials(credentials), url)
	if err != nil || len(files) == 0 {
		return url, err
	}
	// A file that the program can read comes before one that needs an import, and that before any other.
	first := files[0].URL
	for _, f := range files {
		_, err := ConnectorFor(f.URL)
		if err == nil {
			return f.URL, nil
		}
		if lacksImport(err) {
			first = f.URL
		}
	}
	return first, nil
}

// filesToJudge shares the listing of a named job, for which a folder may be empty.
func filesToJudge(ctx context.Context, job *step.Job, url string) ([]storage.File, error) {
	if AdvanceOf(job) == nil || !storage.NamesMany(url) {
		return ListFiles(ctx, job, url)
	}
	listing, err := listOnce(ctx, job, url)
	if err == nil {
		listing, err = storage.Unpacked(ctx, job.Stores, listing, url)
	}
	return listing.Files, err
}

func lacksImport(err error) bool {
	_, lacks := errors.AsType[plugin.NotImported](err)
	return lacks
}

// ConnectorOfFiles is ConnectorFor, but judges a folder or a pattern by its first file.
func ConnectorOfFiles(ctx context.Context, job *step.Job, url string, options map[string]any) (Connector, error) {
	first, err := FirstFile(ctx, job, url, options)
	if err != nil {
		return Connector{}, err
	}
	c, err := ConnectorFor(first)
	if err == nil || lacksImport(err) {
		return c, err
	}
	if first == url && AdvanceOf(job) != nil && storage.NamesMany(url) {
		return emptyFolder, nil
	}
	const advice = "name the format, as in FROM csv('%s'), or %s(…) for plain lines"
	return c, fmt.Errorf("%w; "+advice, err, storage.Redact(url), textFunction)
}
