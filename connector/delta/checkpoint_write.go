package delta

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/dalang/dalang/internal/data/jsondoc"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/lake"
	"github.com/dalang/dalang/internal/io/parquetrows"
	"github.com/dalang/dalang/internal/system/storage"
)

// wantsCheckpointAt goes by the table's interval, if it has one. A checkpoint writes all files anew, so a named job,
// whose commits are many and small, makes fewer for a large table.
func (t *transaction) wantsCheckpointAt(version int64) bool {
	const usualInterval, longInterval, manyFiles = 10, 100, 100
	interval, err := strconv.ParseInt(t.target.property("checkpointInterval"), 10, 64)
	switch {
	case err == nil && interval > 0:
	case t.advance != nil && len(t.current.files) > manyFiles:
		interval = longInterval
	default:
		interval = usualInterval
	}
	return version > 0 && version%interval == 0
}

// checkCheckpointable refuses a table whose checkpoints must hold statistics in another form than ours do.
func (d *definition) checkCheckpointable() error {
	if d.isOn("checkpoint.writeStatsAsStruct") || d.isOff("checkpoint.writeStatsAsJson") {
		return unsupported("checkpoints under delta.checkpoint.writeStatsAsStruct, or without writeStatsAsJson")
	}
	return nil
}

// writeCheckpoint writes a classic one, which every reader takes. The snapshot has its tombstones.
func (s *snapshot) writeCheckpoint(ctx context.Context) error {
	actions, err := s.checkpointActions()
	if err != nil {
		return err
	}
	columns := checkpointColumns()
	data, err := parquetrows.EncodeWhole(columns, func(add func(*table.Batch) error) error {
		for some := range slices.Chunk(actions, table.MostBatchRows) {
			if err := add(checkpointBatch(columns, some)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	// One that another writer has made meanwhile stays, since somebody may be reading it.
	file := s.child(logFolder + versionName(s.version) + ".checkpoint.parquet")
	if err := s.store.Publish(ctx, file, data, false); err != nil {
		return err
	}
	if !s.Remote() {
		// On a disk, Spark keeps a checksum beside each file that it writes, and would find ours damaged by it.
		if err := lake.Remove(ctx, []storage.File{s.child(logFolder + "." + hintName + ".crc")}); err != nil {
			return err
		}
	}
	named := encode(hint{s.version, int64(len(actions))})
	return s.store.Publish(ctx, s.child(logFolder+hintName), []byte(named), true)
}

func (s *snapshot) checkpointActions() ([]action, error) {
	retention, err := s.fileRetention()
	if err != nil {
		return nil, err
	}
	actions := []action{{Protocol: &s.protocol}, {Metadata: &s.metadata}}
	for _, name := range slices.Sorted(maps.Keys(s.progress)) {
		actions = append(actions, action{Progress: s.progress[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(s.domains)) {
		actions = append(actions, action{Domain: s.domains[name]})
	}
	for _, f := range s.files {
		kept := *f
		kept.DataChange = false
		actions = append(actions, action{Add: &kept})
	}
	expired := time.Now().Add(-retention).UnixMilli()
	for _, t := range s.tombstones {
		if t.Deleted > expired {
			kept := *t
			kept.DataChange = false
			actions = append(actions, action{Remove: &kept})
		}
	}
	return actions, nil
}

// checkpointBatch goes through JSON, so that the names of an action's fields are spelled as in a commit.
func checkpointBatch(columns table.Schema, actions []action) *table.Batch {
	whole := table.Type{Kind: table.Struct, Fields: columns}
	rows := table.NewVector(whole, len(actions))
	set := table.Setter(&rows, whole)
	for row, a := range actions {
		set(row, valueOf(encode(a)))
	}
	return &table.Batch{Rows: len(actions), Columns: rows.Structs().Fields}
}

// valueOf returns the JSON of an action as a Record holds it. All its numbers are integers.
func valueOf(document string) any {
	switch document[0] {
	case '{':
		members := map[string]any{}
		for name, value := range jsondoc.Members(document) {
			members[name] = valueOf(value)
		}
		return members
	case '[':
		elements := []any{}
		for element := range jsondoc.Elements(document) {
			elements = append(elements, valueOf(element))
		}
		return elements
	case '"':
		return jsondoc.Text(document)
	case 'n':
		return nil
	case 't', 'f':
		return document == "true"
	}
	number, _ := strconv.ParseInt(document, 10, 64) // we have just written it
	return number
}

func checkpointColumns() table.Schema {
	of := func(t table.Type, names ...string) (columns table.Schema) {
		for _, name := range names {
			columns = append(columns, table.Column{Name: name, Type: t})
		}
		return columns
	}
	group := func(name string, fields ...table.Schema) table.Schema {
		return of(table.Type{Kind: table.Struct, Fields: slices.Concat(fields...)}, name)
	}
	text, long, flag := table.Of(table.Text), table.Of(table.Int), table.Of(table.Bool)
	integer, list, dictionary := table.Type{Kind: table.Int, Bits: 32}, table.ListOf(text), table.MapOf(text, text)
	ofFile := slices.Concat(
		of(text, "path"), of(dictionary, "partitionValues"), of(flag, "dataChange"),
		of(long, "size", "baseRowId", "defaultRowCommitVersion"),
		group("deletionVector",
			of(text, "storageType", "pathOrInlineDv"), of(integer, "offset", "sizeInBytes"), of(long, "cardinality")),
	)
	return slices.Concat(
		group("protocol", of(integer, "minReaderVersion", "minWriterVersion"), of(list, "readerFeatures", "writerFeatures")),
		group("metaData",
			of(text, "id", "name", "description"), group("format", of(text, "provider"), of(dictionary, "options")),
			of(text, "schemaString"), of(list, "partitionColumns"), of(long, "createdTime"), of(dictionary, "configuration")),
		group("txn", of(text, "appId"), of(long, "version", "lastUpdated")),
		group("domainMetadata", of(text, "domain", "configuration"), of(flag, "removed")),
		group("add", ofFile, of(long, "modificationTime"), of(text, "stats", "clusteringProvider"), of(dictionary, "tags")),
		group("remove", ofFile, of(long, "deletionTimestamp"), of(flag, "extendedFileMetadata")),
	)
}
