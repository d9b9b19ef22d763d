package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/parquetrows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A version is one snapshot, of which the manifest list has been read. It serves the planning of one job.
// Its manifests wait for Narrow, whose condition says which of them matter.
type version struct {
	ctx      context.Context
	stores   storage.Settings
	location location
	metadata *metadata
	mapping  ice.NameMapping
	// undeclared has the IDs of the decimals whose scale nobody chose.
	undeclared []int
	columns    []column
	listed     []*manifest
}

type manifest struct {
	ice.ManifestFile
	spec *ice.PartitionSpec
	// entries reads those of the files that are live, once.
	entries func() ([]ice.ManifestEntry, error)
}

func (l location) open(ctx context.Context, job *step.Job, _ table.Fields) (format.Table, error) {
	v, err := l.openVersion(ctx, job)
	if name := storage.Redact(l.name); err != nil && !strings.HasPrefix(err.Error(), name) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

func (l location) openVersion(ctx context.Context, job *step.Job) (*version, error) {
	stores := job.Stores.WithCredentials(l.credentials)
	c, err := l.connect(ctx, stores)
	if err != nil {
		return nil, err
	}
	m, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	noteSighting(job, m, l.isFile())
	v := &version{ctx: ctx, stores: withVended(stores, m.vended), location: l, metadata: m}
	s, schema, err := m.choose(l)
	if err != nil {
		return nil, err
	}
	if text := m.Properties["schema.name-mapping.default"]; text != "" && json.Unmarshal([]byte(text), &v.mapping) != nil {
		return nil, errors.New("its property schema.name-mapping.default is not a name mapping")
	}
	v.undeclared, err = m.undeclaredDecimals()
	if err != nil {
		return nil, err
	}
	for _, c := range schema.Fields() {
		v.columns = append(v.columns, v.columnOf(c))
	}
	v.listed, err = m.manifests(ctx, v.stores, s)
	return v, err
}

func (v *version) columnOf(c ice.NestedField) column {
	f, err := fieldOf(c, v.mapping, v.undeclared)
	_, exact := exactType(c.Type)
	if v.location.truncate && f.Type.Has(hasNanos) {
		f, exact = inMicros(f), false
	}
	return column{f, exact, err}
}

// manifests returns those of a snapshot, which may be nil, that have live files.
func (m *metadata) manifests(
	ctx context.Context, stores storage.Settings, s *snapshot,
) (manifests []*manifest, _ error) {
	if s == nil {
		return nil, nil
	}
	if s.KeyID != "" {
		return nil, unsupported("encryption")
	}
	if s.ManifestList == "" {
		return nil, unsupported("a snapshot without a manifest list")
	}
	var files []ice.ManifestFile
	err := readFile(ctx, stores, s.ManifestList, 0, func(r io.Reader) (err error) {
		files, err = ice.ReadManifestList(r)
		return err
	})
	for _, f := range files {
		spec := m.spec(int(f.PartitionSpecID()))
		if spec == nil {
			return nil, fmt.Errorf("%s has the partition spec %d, which the table lacks", f.FilePath(), f.PartitionSpecID())
		}
		if len(f.KeyMetadata()) > 0 {
			return nil, unsupported("encryption")
		}
		if f.HasAddedFiles() || f.HasExistingFiles() {
			entries := sync.OnceValues(func() ([]ice.ManifestEntry, error) { return readEntries(ctx, stores, f) })
			manifests = append(manifests, &manifest{f, spec, entries})
		}
	}
	// A list that was cut between two blocks would look whole.
	if err == nil && len(manifests) == 0 && s.Summary["total-data-files"] != "" && s.Summary["total-data-files"] != "0" {
		err = fmt.Errorf("%s is truncated: it names no manifest", s.ManifestList)
	}
	return manifests, err
}

func readEntries(
	ctx context.Context, stores storage.Settings, f ice.ManifestFile,
) (entries []ice.ManifestEntry, err error) {
	err = readFile(ctx, stores, f.FilePath(), f.Length(), func(r io.Reader) error {
		data, err := io.ReadAll(r)
		if err == nil {
			entries, err = ice.ReadManifest(f, bytes.NewReader(withPlainNames(data)), true)
		}
		return err
	})
	return entries, err
}

// withPlainNames changes the bytes of an Avro schema that are not ASCII to letters.
// Java writes a partition's name with them, which the library refuses. Readers go by IDs.
func withPlainNames(data []byte) []byte {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789_"
	_, rest, _ := bytes.Cut(data, []byte("avro.schema"))
	if length, n := binary.Varint(rest); n > 0 && 0 <= length && length <= int64(len(rest)-n) {
		for i, c := range rest[n:][:length] {
			if c >= utf8.RuneSelf {
				rest[n+i] = letters[int(c)%len(letters)]
			}
		}
	}
	return data
}

func readAll(ctx context.Context, manifests []*manifest) ([][]ice.ManifestEntry, error) {
	return storage.Map(ctx, manifests, func(_ context.Context, m *manifest) ([]ice.ManifestEntry, error) {
		return m.entries()
	})
}

func (v *version) Schema() (schema table.Schema) {
	for _, c := range v.columns {
		schema = append(schema, c.Column)
	}
	return schema
}

func (*version) Rereadable() bool { return true }

func (v *version) Profile() plan.Profile {
	var rows, deletes float64
	for _, m := range v.listed {
		count := float64(max(m.AddedRows(), 0) + max(m.ExistingRows(), 0))
		if m.ManifestContent() == ice.ManifestContentData {
			rows += count
		} else {
			deletes += count
		}
	}
	return parquetrows.Profile(storage.Redact(v.location.name), v.Schema(), estimate(rows, deletes))
}

// estimate takes each delete to remove about one row.
func estimate(rows, deletes float64) plan.Estimate {
	if deletes == 0 {
		return plan.Exactly(rows)
	}
	return plan.Between(max(rows-2*deletes, rows/100), rows, 0.8)
}

// Bounds takes them from the partitions in the manifest list, and from the manifests that no condition could spare.
func (v *version) Bounds() []format.Bounds {
	p, ranges := pruner{columns: v.columns}, make([][]expr.Range, len(v.columns))
	ofDeletes := func(m *manifest) bool { return m.ManifestContent() != ice.ManifestContentData }
	data := slices.DeleteFunc(slices.Clone(v.listed), ofDeletes)
	unpartitioned := slices.DeleteFunc(slices.Clone(data), func(m *manifest) bool { return !m.spec.IsUnpartitioned() })
	_, _ = readAll(v.ctx, unpartitioned) // Narrow meets any error again
	add := func(of func(expr.ID) expr.Range) {
		for i, c := range v.columns {
			if c.Type.Kind.IsNumber() || c.Type.Kind.IsTime() {
				ranges[i] = append(ranges[i], of(expr.ID(i)))
			}
		}
	}
	for _, m := range data {
		if m.spec.IsUnpartitioned() {
			entries, _ := m.entries()
			for _, e := range entries {
				add(p.metricsOf(e.DataFile()))
			}
			continue
		}
		partition := p.manifestRanges(m.spec, m)
		add(func(id expr.ID) expr.Range {
			for _, r := range partition {
				if source := r.ofSource(v.columns[r.column].Type); r.column == int(id) && source.Least != nil {
					return source
				}
			}
			return expr.Range{}
		})
	}
	bounds := make([]format.Bounds, len(v.columns))
	for i, c := range v.columns {
		bounds[i] = format.Enclose(ranges[i], c.Type)
	}
	return bounds
}

// Describe implements format.Describer. It samples the first row group of one of the newest files.
func (v *version) Describe(ctx context.Context, column int) format.Distribution {
	isOfData := func(m *manifest) bool { return m.ManifestContent() == ice.ManifestContentData }
	newest := slices.IndexFunc(v.listed, isOfData)
	rows := v.Profile().Rows(nil).Rows()
	if newest < 0 || v.columns[column].err != nil || !parquetrows.IsWorthSampling(v.listed[newest].FilePath(), rows) {
		return format.Distribution{}
	}
	entries, err := v.listed[newest].entries()
	if err != nil || len(entries) == 0 {
		return format.Distribution{}
	}
	listed := entries[len(entries)/2].DataFile()
	file, err := v.fileOf(listed)
	if err != nil {
		return format.Distribution{}
	}
	selection := parquetrows.Selection{
		File: file, Span: storage.Span{End: file.Size}, Fields: []field{v.columns[column].field},
		Condition: expr.True,
	}
	if starts := listed.SplitOffsets(); len(starts) > 1 {
		selection.Span.End = starts[1]
	}
	return selection.Sample(ctx).Extend(rows)
}

func (v *version) Narrow(columns []int, condition *expr.Expr) format.Table {
	s := &scan{name: storage.Redact(v.location.name), reading: new(reading)}
	if err := v.plan(s, columns, condition); err != nil {
		s.failure = fmt.Errorf("%s: %w", s.name, err)
	}
	return s
}

func (v *version) Lower(*step.Builder, []step.Arg) *step.Step {
	panic("a table is narrowed before it is read")
}
