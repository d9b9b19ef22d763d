package parquetrows

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/sql"
)

// The entries of a footer that say what the names of its folders do not show.
const (
	// folderTypesKey has the types of their columns.
	folderTypesKey = "dalang.folders.v1"
	// emptyFoldersKey has a JSON array of the keys whose value is empty. Spark fails on a folder named "key=",
	// so such rows go to the folder of NULL, where Spark and Hive put them too.
	emptyFoldersKey = "dalang.empty-folders.v1"
)

// A plainWriter writes files that belong to no table format, which would keep their partitions in its own metadata.
type plainWriter struct{ writer }

// InFolders implements format.FolderNoter.
func (w plainWriter) InFolders(columns table.Schema, emptyKeys []string) format.FileFormat {
	w.folders, w.emptyKeys = columns, emptyKeys
	return w
}

// describeFolders adds those entries to the footer of a file.
func (w writer) describeFolders(entries *metadata.KeyValueMetadata) error {
	if w.folders == nil {
		return nil
	}
	err := entries.Append(folderTypesKey, sql.FormatColumns(w.folders))
	if err != nil || w.emptyKeys == nil {
		return err
	}
	keys, _ := json.Marshal(w.emptyKeys) // text always marshals
	return entries.Append(emptyFoldersKey, string(keys))
}

// readFolders sets what a member's path and footer say of its folders.
func (m *member) readFolders(footer *metadata.FileMetaData) error {
	entries := footer.KeyValueMetadata()
	notes, err := notesOf(footer)
	if err != nil {
		return err
	}
	if types := entries.FindValue(folderTypesKey); types != nil {
		m.folderTypes, err = sql.ParseColumns(*types)
		if err != nil {
			return fmt.Errorf("the entry %s of its footer: %w", folderTypesKey, err)
		}
	}
	for i, c := range m.folderTypes {
		m.folderTypes[i].Type = notes.typeAt([]string{c.Name}, c.Type)
	}
	var emptyKeys []string
	if keys := entries.FindValue(emptyFoldersKey); keys != nil {
		if err := json.Unmarshal([]byte(*keys), &emptyKeys); err != nil {
			return fmt.Errorf("the entry %s of its footer: %w", emptyFoldersKey, err)
		}
	}
	m.partitions = format.PartitionsOf(m.File)
	for i, p := range m.partitions {
		m.partitions[i].Null = p.Null && !slices.Contains(emptyKeys, p.Key)
	}
	return nil
}

// addFolderColumns gives the table a column for each key that no file stores.
func (s *scan) addFolderColumns(isStored []bool) {
	widen := func(name string, t table.Type) {
		position := s.place(name, nil)
		if position >= len(isStored) || !isStored[position] {
			s.all[position].Type = format.WiderKey(s.all[position].Type, t)
		}
	}
	var untyped []format.Partition
	for _, m := range s.members {
		for _, p := range m.partitions {
			if known := slices.Index(m.folderTypes.Names(), p.Key); known >= 0 {
				widen(p.Key, m.folderTypes[known].Type)
			} else {
				widen(p.Key, table.Of(table.Null))
				untyped = append(untyped, p)
			}
		}
	}
	for _, c := range format.PartitionColumns(untyped) {
		widen(c.Name, c.Type)
	}
	// An empty output has no folders, but its file says which it would have.
	if first := s.members[0]; len(first.groups) == 0 {
		for _, c := range first.folderTypes {
			if position := s.place(c.Name, nil); s.all[position].Type.Kind == table.Null {
				s.all[position].Type = c.Type
			}
		}
	}
}

// setFolderValues gives a member the values of the columns that it does not store.
func (s *scan) setFolderValues(m *member) error {
	for _, p := range m.partitions {
		position := s.place(p.Key, nil)
		if m.sources[position].position >= 0 {
			continue
		}
		v, err := p.Vector(s.all[position].Type)
		if err != nil {
			return fmt.Errorf("%s: folder %s: %w", m.URL, p.Key, err)
		}
		m.sources[position].constant = table.Getter(v, s.all[position].Type)(0)
	}
	return nil
}

// FolderKeys implements format.FolderTable.
func (s scan) FolderKeys() []string { return s.members[0].folderTypes.Names() }
