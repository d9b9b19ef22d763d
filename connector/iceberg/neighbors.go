package iceberg

import (
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/dalang/dalang/internal/io/bucket"
	"github.com/dalang/dalang/internal/system/storage"
)

// Other tables may need files in a table's folders. A copy that was registered from one of its metadata files has its
// UUID and reads the snapshots that it had then. And a table that is renamed or dropped stays in its folder, which the
// next one of that name shares. Maintenance looks for such neighbors in two ways:
//
//   - It asks the catalog for the tables with the same UUID or location.
//   - It reads the metadata files in the folder that are not the table's own, which may be those of another catalog.

// addNeighbors takes in a table's own metadata files, and all that its neighbors need. listed has its metadata folder.
func (r *reach) addNeighbors(c catalog, own *metadata, listed []storage.File) error {
	neighbors, err := c.sharers(r.ctx, own)
	if err != nil {
		return fmt.Errorf("no file is removed, since other tables of the catalog may share some: %w", err)
	}
	for _, m := range append(neighbors, own) {
		r.addMetadataFiles(m)
	}
	isNeeded, mark := r.byName(), "-"+writersMark(c, own)+"-"
	unknown := those(listed, func(f storage.File) bool {
		isMetadata := strings.HasSuffix(strings.TrimSuffix(f.URL, ".gz"), ".metadata.json")
		return isMetadata && !isNeeded(f.URL) && !strings.Contains(lastName(f.URL), mark)
	})
	unlisted, err := storage.Map(r.ctx, unknown, func(ctx context.Context, f storage.File) (*metadata, error) {
		m, err := readMetadata(ctx, r.stores, f.URL)
		// A writer that was killed may have left half a file, and one that has lost has removed its own.
		if errors.Is(err, errNoMetadata) || errors.Is(err, fs.ErrNotExist) || err == nil && own.hasOutlived(m) {
			return nil, nil
		}
		return m, err
	})
	if err != nil {
		return err
	}
	r.mayLack = true
	for _, m := range append(neighbors, withoutNil(unlisted)...) {
		r.paths[m.file] = true
		if err := r.add(m, anySnapshot); err != nil {
			return err
		}
	}
	return nil
}

func withoutNil(versions []*metadata) []*metadata {
	return those(versions, func(m *metadata) bool { return m != nil })
}

// hasOutlived reports whether other is a version of the table from before its log starts. A later one that the log
// lacks may be that of a copy in another catalog.
func (m *metadata) hasOutlived(other *metadata) bool {
	start := m.LastUpdated
	for _, earlier := range m.MetadataLog {
		start = min(start, earlier.Timestamp)
	}
	return other.UUID == m.UUID && other.LastUpdated < start
}

// writersMark starts the UUID in the name of each metadata file that dalang writes for one table of one catalog.
// It tells the file of a commit that was killed from that of a copy in another catalog, whose content is no different.
func writersMark(c fmt.Stringer, m *metadata) string {
	sum := sha256.Sum256([]byte(c.String() + " " + m.UUID))
	return fmt.Sprintf("%x", sum[:4])
}

func markedUUID(c fmt.Stringer, m *metadata) string {
	mark := writersMark(c, m)
	return mark + uuid.NewString()[len(mark):]
}

// An identity is the part of a table's metadata that shows whose files it may have.
type identity struct {
	UUID     string `json:"table-uuid"`
	Location string `json:"location"`
}

func (i identity) sharesWith(m *metadata) bool {
	folder := func(location string) string { return strings.TrimSuffix(withoutScheme(location), "/") }
	return i.UUID != "" && i.UUID == m.UUID || folder(i.Location) == folder(m.Location)
}

// sharers takes the names of all current metadata files from one listing. Of those outside the table's folders it reads
// just the identity, in case a copy has been given another location in the same bucket.
func (r registered) sharers(ctx context.Context, own *metadata) ([]*metadata, error) {
	tables, err := r.registrations(ctx)
	if err != nil {
		return nil, err
	}
	near := those(tables, func(t registration) bool {
		return !t.isOwn && t.file != "" && (own.owns(t.file) || bucketOf(t.file) == bucketOf(own.Location))
	})
	found, err := storage.Map(ctx, near, func(ctx context.Context, t registration) (m *metadata, err error) {
		var other identity
		if !own.owns(t.file) {
			other, err = readIdentity(ctx, r.stores, t.file)
		}
		if own.owns(t.file) || err == nil && other.sharesWith(own) {
			m, err = readMetadata(ctx, r.stores, t.file)
		}
		isBroken := errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNoMetadata)
		if isBroken || errors.Is(err, fs.ErrPermission) && !own.owns(t.file) {
			return nil, nil
		}
		return m, err
	})
	return withoutNil(found), err
}

// bucketOf is empty for the local disk.
func bucketOf(path string) string {
	if !storage.IsRemote(path) {
		return ""
	}
	name, _, _ := strings.Cut(withoutScheme(path), "/")
	return name
}

// readIdentity stops when it has both fields. Most writers put them first.
func readIdentity(ctx context.Context, stores storage.Settings, path string) (found identity, err error) {
	fields := map[string]*string{"table-uuid": &found.UUID, "location": &found.Location}
	err = readMetadataText(ctx, stores, path, func(r io.Reader) error {
		decoder := jsontext.NewDecoder(r, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		_, err := decoder.ReadToken()
		for err == nil && decoder.PeekKind() != '}' && (found.UUID == "" || found.Location == "") {
			err = readMember(decoder, fields)
		}
		if _, isMalformed := errors.AsType[*jsontext.SyntacticError](err); isMalformed || errors.Is(err, io.EOF) {
			return errNoMetadata
		}
		return err
	})
	return found, err
}

// readMember skips one of an object, unless it is among some texts.
func readMember(decoder *jsontext.Decoder, texts map[string]*string) error {
	name, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	text := texts[name.String()]
	if text == nil || decoder.PeekKind() != '"' {
		return decoder.SkipValue()
	}
	value, err := decoder.ReadToken()
	*text = value.String()
	return err
}

// sharers asks for each table in brief, several at once, and then for all of those that share.
func (c *restCatalog) sharers(ctx context.Context, own *metadata) ([]*metadata, error) {
	ids, err := c.listBelow(ctx, nil)
	if err != nil && !isHidden(err) {
		return nil, err
	}
	others := those(ids, func(id identifier) bool {
		return id.name != c.id.name || !slices.Equal(id.namespace, c.id.namespace)
	})
	found, err := storage.Map(ctx, others, func(ctx context.Context, id identifier) (m *metadata, _ error) {
		other := c.forTable(id)
		brief, err := other.loadBrief(ctx)
		if err == nil && brief.Metadata.sharesWith(own) {
			m, err = other.load(ctx)
		} else if isHidden(err) {
			return nil, nil
		}
		if err != nil && !errors.Is(err, errNoTable) {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
		return m, nil
	})
	return withoutNil(found), err
}

// isHidden reports whether the catalog will not show something to this user, or not as a table of Iceberg's.
func isHidden(err error) bool {
	failure, answered := errors.AsType[*bucket.Failure](err)
	return isOutOfSight(err) || isRefusalOf(err, "") || answered && failure.Status == http.StatusMethodNotAllowed
}
