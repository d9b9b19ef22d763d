package iceberg

import (
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/io/parquetrows"
	"github.com/dalang/dalang/internal/system/storage"
)

// plan gives a scan the files in which a condition may hold, each with the deletes that apply to it.
func (v *version) plan(s *scan, columns []int, condition *expr.Expr) error {
	p := pruner{v.columns, condition}
	for _, c := range columns {
		s.fields, s.columns = append(s.fields, v.columns[c].field), append(s.columns, v.columns[c])
	}
	if i := slices.IndexFunc(columns, func(c int) bool { return v.columns[c].err != nil }); i >= 0 {
		return v.columns[columns[i]].err
	}
	s.condition = ofStored(parquetrows.Restrict(condition, columns), s.fields)

	files, manifests, err := v.filesWhere(p)
	if err != nil {
		return err
	}
	for _, f := range files {
		if err := v.addFile(s, f); err != nil {
			return err
		}
	}
	all := len(v.given)
	for _, m := range v.listed {
		if m.isOfData() {
			all += int(max(m.AddedDataFiles(), 0) + max(m.ExistingDataFiles(), 0))
		}
	}
	if len(s.files) < all {
		const text = "reads %d of %d files, from %d of %d manifests"
		s.notes = append(s.notes, fmt.Sprintf(text, len(s.files), all, manifests, len(v.listed)))
	}
	if len(s.deleteFiles) > 0 {
		s.notes = append(s.notes, fmt.Sprintf("applies %d delete files", len(s.deleteFiles)))
	}
	return nil
}

// A liveFile is one of data, with its number and the deletes that apply to it.
type liveFile struct {
	listedEntry
	number  int64
	deletes []ice.ManifestEntry
}

// filesWhere returns those that a pruner leaves, the oldest first, and counts the manifests that it has read.
func (v *version) filesWhere(p pruner) (files []liveFile, manifests int, _ error) {
	files = those(v.given, func(f liveFile) bool { return p.mayHoldInFile(f.in.spec, f.DataFile()) })
	hasChosen := map[*manifest]bool{}
	for number := range v.chosen {
		hasChosen[v.listed[manifestOf(number)]] = true
	}
	wanted := those(v.listed, func(m *manifest) bool {
		return (v.chosen == nil || m.isOfDeletes() || hasChosen[m]) && p.mayHoldInManifest(m)
	})
	entries, err := entriesOf(v.ctx, wanted)
	if err != nil {
		return nil, 0, err
	}
	deletes, isWanted := indexDeletes(entries), setOf(wanted)
	for i, m := range slices.Backward(v.listed) {
		if !isWanted[m] || m.isOfDeletes() {
			continue
		}
		entries, _ := m.entries() // they have just been read
		for j, e := range entries {
			f := liveFile{listedEntry: listedEntry{e, m}, number: fileNumber(i, j)}
			if v.readsFrom(f) && p.mayHoldInFile(m.spec, e.DataFile()) {
				f.deletes = deletes.of(f.listedEntry)
				files = append(files, f)
			}
		}
	}
	return files, len(wanted), nil
}

// readsFrom reports whether any row of a file is among the chosen.
func (v *version) readsFrom(f liveFile) bool {
	removed, isChosen := v.chosen[f.number]
	return v.chosen == nil || isChosen && (removed == nil || int64(removed.GetCardinality()) < f.DataFile().Count())
}

func (v *version) fileOf(f ice.DataFile) (storage.File, error) {
	if len(f.KeyMetadata()) > 0 {
		return storage.File{}, unsupported("encryption")
	}
	kind := f.FileFormat()
	isVector := kind == ice.PuffinFile && f.ContentOffset() != nil && f.ContentSizeInBytes() != nil
	if kind != ice.ParquetFile && !isVector {
		return storage.File{}, unsupported("%s files, such as %s", kind, f.FilePath())
	}
	_, file, err := locate(v.ctx, v.stores, f.FilePath(), f.FileSizeBytes())
	return file, err
}

func (v *version) addFile(s *scan, live liveFile) (err error) {
	f, spec := live.DataFile(), live.in.spec
	file := dataFile{path: f.FilePath(), rows: f.Count(), sequence: live.SequenceNum()}
	file.File, err = v.fileOf(f)
	if err != nil {
		return err
	}
	for _, d := range live.deletes {
		applied, err := v.deleteFileOf(s, d)
		file.deletes = append(file.deletes, applied)
		if err != nil {
			return err
		}
	}
	if removed := v.chosen[live.number]; removed != nil {
		removed.RunOptimize()
		file.removed, err = removed.ToBytes()
		if err != nil {
			return err
		}
	}
	file.constants = []constant{{fileField.ID, live.number}}
	file.counters = []counter{{id: positionInFile.ID, step: 1}}
	if first := f.FirstRowID(); first != nil {
		file.counters = append(file.counters, counter{rowIDField.ID, *first, 1}, counter{updatedField.ID, file.sequence, 0})
	}
	// A file may leave out a column that its partition holds.
	values := f.Partition()
	for _, part := range spec.Fields() {
		if _, identity := part.Transform.(ice.IdentityTransform); identity {
			if c, known := v.anyColumn(part.SourceID()); known {
				file.constants = append(file.constants, constant{c.ID, fromStored(values[part.FieldID], c.Type)})
			}
		}
	}
	listed, sizes := listedFile{dataFile: file, spec: spec, entry: f}, f.ColumnSizes()
	for _, field := range s.fields {
		size, known := sizes[field.ID]
		listed.bytes += size
		if !known && !isReserved(field.ID) {
			listed.bytes += file.Size / int64(len(v.columns))
		}
	}
	s.files = append(s.files, listed)
	return nil
}

// anyColumn finds one that is not nested in another, as the latest schema that has it knows it.
func (v *version) anyColumn(id int) (column, bool) {
	if i := slices.IndexFunc(v.columns, func(c column) bool { return c.ID == id }); i >= 0 {
		return v.columns[i], true
	}
	for _, schema := range slices.Backward(v.metadata.Schemas) {
		for _, c := range schema.Fields() {
			if c.ID == id {
				return v.columnOf(c), true
			}
		}
	}
	return column{}, false
}

func (v *version) deleteFileOf(s *scan, e ice.ManifestEntry) (_ *deleteFile, err error) {
	f := e.DataFile()
	d := &deleteFile{rows: f.Count(), sequence: e.SequenceNum()}
	if f.FileFormat() == ice.PuffinFile && f.ContentOffset() != nil && f.ContentSizeInBytes() != nil {
		d.vector = storage.Span{Start: *f.ContentOffset(), End: *f.ContentOffset() + *f.ContentSizeInBytes()}
	}
	name := idOf(f)
	if known := s.deleteFiles[name]; known != nil {
		return known, nil
	}
	d.File, err = v.fileOf(f)
	if err != nil {
		return nil, err
	}
	for _, id := range f.EqualityFieldIDs() {
		c, known := v.anyColumn(id)
		if !known {
			return nil, unsupported("equality deletes on field %d, which is nested or in no schema", id)
		}
		d.keys = append(d.keys, c.field)
		if c.err != nil {
			return nil, c.err
		}
	}
	if f.ContentType() == ice.EntryContentEqDeletes && d.keys == nil {
		return nil, fmt.Errorf("the equality deletes in %s name no column", f.FilePath())
	}
	if s.deleteFiles == nil {
		s.deleteFiles = map[fileID]*deleteFile{}
	}
	s.deleteFiles[name] = d
	return d, nil
}
