package iceberg

import (
	"bytes"
	"cmp"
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
	s.condition = parquetrows.Restrict(condition, columns)

	ruledOut := func(m *manifest) bool { return !p.mayHoldIn(p.manifestRanges(m.spec, m)) }
	manifests := slices.DeleteFunc(slices.Clone(v.listed), ruledOut)
	// A list has the newest first.
	slices.Reverse(manifests)
	entries, err := readAll(v.ctx, manifests)
	if err != nil {
		return err
	}
	deletes := deleteIndex{}
	for i, m := range manifests {
		for _, e := range entries[i] {
			if m.ManifestContent() == ice.ManifestContentDeletes {
				deletes.add(m.spec, e)
			}
		}
	}
	for i, m := range manifests {
		for _, e := range entries[i] {
			if m.ManifestContent() != ice.ManifestContentData || !p.mayHoldInFile(m.spec, e.DataFile()) {
				continue
			}
			if err := v.addFile(s, m.spec, e.DataFile(), deletes.of(m.spec, e)); err != nil {
				return err
			}
		}
	}
	all := 0
	for _, m := range v.listed {
		if m.ManifestContent() == ice.ManifestContentData {
			all += int(max(m.AddedDataFiles(), 0) + max(m.ExistingDataFiles(), 0))
		}
	}
	if len(s.files) < all {
		const text = "reads %d of %d files, from %d of %d manifests"
		s.notes = append(s.notes, fmt.Sprintf(text, len(s.files), all, len(manifests), len(v.listed)))
	}
	if len(s.deleteFiles) > 0 {
		s.notes = append(s.notes, fmt.Sprintf("applies %d delete files", len(s.deleteFiles)))
	}
	return nil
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

func (v *version) addFile(s *scan, spec *ice.PartitionSpec, f ice.DataFile, deletes []ice.DataFile) (err error) {
	file := dataFile{path: f.FilePath(), rows: f.Count(), starts: f.SplitOffsets()}
	file.File, err = v.fileOf(f)
	if err != nil {
		return err
	}
	for _, d := range deletes {
		applied, err := v.deleteFileOf(s, d)
		file.deletes = append(file.deletes, applied)
		if err != nil {
			return err
		}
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
	sizes := f.ColumnSizes()
	for _, field := range s.fields {
		size, known := sizes[field.ID]
		file.bytes += size
		if !known {
			file.bytes += file.Size / int64(len(v.columns))
		}
	}
	s.files = append(s.files, listedFile{file, spec, f})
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

func (v *version) deleteFileOf(s *scan, f ice.DataFile) (_ *deleteFile, err error) {
	d := &deleteFile{rows: f.Count()}
	if f.FileFormat() == ice.PuffinFile && f.ContentOffset() != nil && f.ContentSizeInBytes() != nil {
		d.vector = storage.Span{Start: *f.ContentOffset(), End: *f.ContentOffset() + *f.ContentSizeInBytes()}
	}
	name := fmt.Sprint(f.FilePath(), d.vector)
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
		s.deleteFiles = map[string]*deleteFile{}
	}
	s.deleteFiles[name] = d
	return d, nil
}

// A deleteIndex has delete files by what they may apply to: the path of one data file, a partition, or all.
type deleteIndex map[string][]ice.ManifestEntry

const everywhere = ""

func partitionKey(spec *ice.PartitionSpec, f ice.DataFile) string {
	return fmt.Sprintf("\x00%d %#v", spec.ID(), f.Partition())
}

func (x deleteIndex) add(spec *ice.PartitionSpec, e ice.ManifestEntry) {
	f := e.DataFile()
	key, least := partitionKey(spec, f), f.LowerBoundValues()[pathField.ID]
	switch {
	case f.ContentType() == ice.EntryContentEqDeletes && spec.IsUnpartitioned():
		key = everywhere
	case f.ContentType() == ice.EntryContentEqDeletes:
	case f.ReferencedDataFile() != nil:
		key = *f.ReferencedDataFile()
	case least != nil && bytes.Equal(least, f.UpperBoundValues()[pathField.ID]):
		key = string(least)
	}
	x[key] = append(x[key], e)
}

// of follows the rules of the specification: by sequence number, and a deletion vector replaces older position deletes.
func (x deleteIndex) of(spec *ice.PartitionSpec, data ice.ManifestEntry) (deletes []ice.DataFile) {
	if len(x) == 0 {
		return nil
	}
	f := data.DataFile()
	for _, e := range slices.Concat(x[everywhere], x[partitionKey(spec, f)], x[f.FilePath()]) {
		order := cmp.Compare(e.SequenceNum(), data.SequenceNum())
		if order > 0 || order == 0 && e.DataFile().ContentType() == ice.EntryContentPosDeletes {
			deletes = append(deletes, e.DataFile())
		}
	}
	if slices.ContainsFunc(deletes, func(d ice.DataFile) bool { return d.FileFormat() == ice.PuffinFile }) {
		return slices.DeleteFunc(deletes, func(d ice.DataFile) bool {
			return d.ContentType() == ice.EntryContentPosDeletes && d.FileFormat() != ice.PuffinFile
		})
	}
	return deletes
}
