package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
)

// metadata is one version of a table. The library's own package for it would slow the start of every process;
// docs/internals.md has the figures.
type metadata struct {
	FormatVersion       int                 `json:"format-version"`
	UUID                string              `json:"table-uuid"`
	Location            string              `json:"location"`
	LastSequenceNumber  int64               `json:"last-sequence-number"`
	LastUpdated         int64               `json:"last-updated-ms"`
	NextRowID           int64               `json:"next-row-id"`
	Schemas             []*ice.Schema       `json:"schemas"`
	SchemaID            int                 `json:"current-schema-id"`
	Specs               []ice.PartitionSpec `json:"partition-specs"`
	SpecID              int                 `json:"default-spec-id"`
	Properties          ice.Properties      `json:"properties"`
	SnapshotID          *int64              `json:"current-snapshot-id"`
	Snapshots           []snapshot          `json:"snapshots"`
	SnapshotLog         []logEntry          `json:"snapshot-log"`
	Refs                map[string]ref      `json:"refs"`
	LastColumnID        int                 `json:"last-column-id"`
	LastPartitionID     int                 `json:"last-partition-id"`
	SortOrders          []sortOrder         `json:"sort-orders"`
	SortOrderID         int                 `json:"default-sort-order-id"`
	MetadataLog         []earlierFile       `json:"metadata-log"`
	Statistics          []statisticsFile    `json:"statistics"`
	PartitionStatistics []statisticsFile    `json:"partition-statistics"`

	// raw has every field, known here or not.
	raw map[string]json.RawMessage
	// file is where it is stored, which is empty for a draft.
	file string
	// vended is what a catalog has handed out with it, for reaching its files.
	vended map[string]string
}

type snapshot struct {
	ID             int64             `json:"snapshot-id"`
	Parent         *int64            `json:"parent-snapshot-id,omitempty"`
	SequenceNumber int64             `json:"sequence-number,omitempty"`
	Timestamp      int64             `json:"timestamp-ms"`
	Summary        map[string]string `json:"summary"`
	ManifestList   string            `json:"manifest-list"`
	SchemaID       *int              `json:"schema-id,omitempty"`
	FirstRowID     *int64            `json:"first-row-id,omitempty"`
	AddedRows      *int64            `json:"added-rows,omitempty"`
	KeyID          string            `json:"key-id,omitempty"`
}

type logEntry struct {
	Timestamp  int64 `json:"timestamp-ms"`
	SnapshotID int64 `json:"snapshot-id"`
}

type sortOrder struct {
	ID int `json:"order-id"`
}

type earlierFile struct {
	Timestamp int64  `json:"timestamp-ms"`
	File      string `json:"metadata-file"`
}

type statisticsFile struct {
	SnapshotID int64  `json:"snapshot-id"`
	File       string `json:"statistics-path"`
}

type ref struct {
	SnapshotID         int64  `json:"snapshot-id"`
	Type               string `json:"type"`
	MinSnapshotsToKeep *int   `json:"min-snapshots-to-keep,omitempty"`
	MaxSnapshotAge     *int64 `json:"max-snapshot-age-ms,omitempty"`
	MaxRefAge          *int64 `json:"max-ref-age-ms,omitempty"`
}

const mainBranch, newestVersion = "main", 3

var errNoMetadata = errors.New("this is not the whole metadata of an Iceberg table")

// unsupported is the error of a feature that would be wrong to ignore.
func unsupported(feature string, args ...any) error {
	return fmt.Errorf("the table uses %s, which dalang does not support", fmt.Sprintf(feature, args...))
}

func readMetadata(ctx context.Context, stores storage.Settings, path string) (m *metadata, err error) {
	err = readMetadataText(ctx, stores, path, func(r io.Reader) error {
		text, err := io.ReadAll(r)
		if err == nil {
			m, err = parseMetadata(text, path)
		}
		return err
	})
	return m, err
}

// readMetadataText also takes a file that is compressed.
func readMetadataText(ctx context.Context, stores storage.Settings, path string, use func(io.Reader) error) error {
	return readFile(ctx, stores, path, 0, func(r io.Reader) error {
		return format.WithText(storage.File{URL: strings.TrimSuffix(path, ".metadata.json")}, r, use)
	})
}

func parseMetadata(text []byte, file string) (*metadata, error) {
	m := &metadata{file: file}
	if err := json.Unmarshal(text, &m.raw); err != nil || m.raw["format-version"] == nil {
		return nil, errNoMetadata
	}
	versionErr := json.Unmarshal(m.raw["format-version"], &m.FormatVersion)
	if versionErr != nil || m.FormatVersion < 1 || m.FormatVersion > newestVersion {
		return nil, unsupported("format version %s", m.raw["format-version"])
	}
	// The first writers kept one schema and one spec.
	fields := len(m.raw)
	if m.raw["schemas"] == nil && m.raw["schema"] != nil {
		m.raw["schemas"] = fmt.Appendf(nil, "[%s]", m.raw["schema"])
	}
	if m.raw["partition-specs"] == nil && m.raw["partition-spec"] != nil {
		m.raw["partition-specs"] = fmt.Appendf(nil, `[{"spec-id": 0, "fields": %s}]`, m.raw["partition-spec"])
	}
	var err error
	if len(m.raw) > fields {
		text, err = json.Marshal(m.raw)
	}
	if err == nil {
		err = json.Unmarshal(text, m)
	}
	if err != nil {
		return nil, fmt.Errorf("the table's metadata cannot be read: %w", err)
	}
	if slices.Contains(m.Schemas, nil) || m.schema(m.SchemaID) == nil || m.spec(m.SpecID) == nil {
		return nil, errors.New("the table's metadata lacks its current schema or partition spec")
	}
	if m.Properties["encryption.key-id"] != "" {
		return nil, unsupported("encryption")
	}
	if m.SnapshotID != nil && *m.SnapshotID == -1 {
		m.SnapshotID = nil
	}
	for _, spec := range m.Specs {
		m.LastPartitionID = max(m.LastPartitionID, spec.LastAssignedFieldID())
	}
	return m, nil
}

// newMetadata returns the draft of a table.
func newMetadata(folder string, schema *ice.Schema, spec ice.PartitionSpec) (*metadata, error) {
	text, err := json.Marshal(object{
		"format-version":        2,
		"table-uuid":            uuid.NewString(),
		"location":              folder,
		"last-sequence-number":  0,
		"last-updated-ms":       time.Now().UnixMilli(),
		"last-column-id":        schema.HighestFieldID(),
		"schemas":               []*ice.Schema{schema},
		"current-schema-id":     schema.ID,
		"properties":            object{},
		"partition-specs":       []ice.PartitionSpec{spec},
		"default-spec-id":       spec.ID(),
		"last-partition-id":     spec.LastAssignedFieldID(),
		"sort-orders":           []object{unsorted},
		"default-sort-order-id": 0,
	})
	if err != nil {
		return nil, err
	}
	return parseMetadata(text, "")
}

var unsorted = object{"order-id": 0, "fields": []any{}}

func (m *metadata) isDraft() bool                   { return m.file == "" }
func (m *metadata) currentSchema() *ice.Schema      { return m.schema(m.SchemaID) }
func (m *metadata) currentSpec() *ice.PartitionSpec { return m.spec(m.SpecID) }

func (m *metadata) schema(id int) *ice.Schema {
	if i := slices.IndexFunc(m.Schemas, func(s *ice.Schema) bool { return s.ID == id }); i >= 0 {
		return m.Schemas[i]
	}
	return nil
}

func (m *metadata) spec(id int) *ice.PartitionSpec {
	if i := slices.IndexFunc(m.Specs, func(s ice.PartitionSpec) bool { return s.ID() == id }); i >= 0 {
		return &m.Specs[i]
	}
	return nil
}

// snapshot gives nil for a nil ID.
func (m *metadata) snapshot(id *int64) (*snapshot, error) {
	if id == nil {
		return nil, nil
	}
	if i := slices.IndexFunc(m.Snapshots, func(s snapshot) bool { return s.ID == *id }); i >= 0 {
		return &m.Snapshots[i], nil
	}
	return nil, fmt.Errorf("the table has no snapshot %d; it may have expired", *id)
}

// choose returns the snapshot that a location asks for, which is nil if the table has none, and its columns.
func (m *metadata) choose(l location) (*snapshot, *ice.Schema, error) {
	id, past := cmp.Or(l.snapshot, m.SnapshotID), l.snapshot != nil || l.asOf != nil
	if named, exists := m.Refs[l.ref]; exists {
		id, past = &named.SnapshotID, named.Type == "tag"
	} else if l.ref != "" && l.ref != mainBranch {
		return nil, nil, fmt.Errorf("the table has no branch or tag %q; it has %q", l.ref, slices.Sorted(maps.Keys(m.Refs)))
	}
	if l.asOf != nil {
		id = nil
		for _, entry := range m.SnapshotLog {
			if entry.Timestamp <= l.asOf.UnixMilli() {
				id = &entry.SnapshotID
			}
		}
		if id == nil {
			return nil, nil, fmt.Errorf("the table has no snapshot as old as %s", l.asOf.UTC().Format(time.RFC3339Nano))
		}
	}
	s, err := m.snapshot(id)
	if past && s != nil && s.SchemaID != nil && m.schema(*s.SchemaID) != nil {
		return s, m.schema(*s.SchemaID), nil
	}
	return s, m.schema(m.SchemaID), err
}

// folder is where files of a kind, data or metadata, are written.
func (m *metadata) folder(kind string) string {
	usual := strings.TrimSuffix(m.Location, "/") + "/" + kind
	return strings.TrimSuffix(m.Properties.Get("write."+kind+".path", usual), "/") + "/"
}

func (m *metadata) hasSnapshot(id int64) bool {
	return slices.ContainsFunc(m.Snapshots, func(s snapshot) bool { return s.ID == id })
}
