package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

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
	// chosen, if set, has the only files to read.
	chosen format.Removed
	// given has the files of a version that lists no manifests, which is a batch of a named job.
	given []liveFile
}

func (l location) open(ctx context.Context, job *step.Job, _ table.Fields) (format.Table, error) {
	v, err := l.openVersion(ctx, job)
	if err != nil {
		return nil, l.explain(err)
	}
	return v, nil
}

func (l location) openVersion(ctx context.Context, job *step.Job) (*version, error) {
	m, err := l.load(ctx, job)
	if err != nil {
		return nil, err
	}
	noteSighting(job, m, l.isFile())
	own := job.Stores.WithCredentials(l.credentials)
	if !l.isFile() && m.isAtItsLocation() {
		own.Confinement = own.Confinement.With(plain(m.Location))
	}
	return l.versionOf(ctx, own, m)
}

// isAtItsLocation reports whether the file that a catalog has named bears out the location that is written in it.
// A confined job may then read that folder. Any other path in the metadata is only the word of whoever wrote it.
func (m *metadata) isAtItsLocation() bool {
	name, isWithin := strings.CutPrefix(plain(m.file), strings.TrimSuffix(plain(m.Location), "/")+"/metadata/")
	return isWithin && !strings.Contains(name, "/")
}

func (l location) load(ctx context.Context, job *step.Job) (*metadata, error) {
	if l.isFile() && !strings.Contains(l.name, ".json") {
		const text = "name one of the table's files that end in .metadata.json; only its catalog knows which is current"
		return nil, errors.New(text)
	}
	if l.isFile() {
		return readMetadata(ctx, job.Stores.WithCredentials(l.credentials), l.name)
	}
	h, err := l.connect(ctx, job)
	if err != nil {
		return nil, err
	}
	return h.load(ctx)
}

// versionOf returns the snapshot that the location asks for.
func (l location) versionOf(ctx context.Context, own storage.Settings, m *metadata) (*version, error) {
	v, s, err := l.columnsOf(ctx, own, m)
	if err == nil {
		v.listed, err = m.manifests(ctx, v.stores, s, nil)
	}
	return v, err
}

// columnsOf returns that snapshot, and its version without any files.
func (l location) columnsOf(ctx context.Context, own storage.Settings, m *metadata) (*version, *snapshot, error) {
	v := &version{ctx: ctx, stores: withVended(own, m.vended), location: l, metadata: m}
	s, schema, err := m.choose(l)
	if err != nil {
		return nil, nil, err
	}
	if text := m.Properties["schema.name-mapping.default"]; text != "" && json.Unmarshal([]byte(text), &v.mapping) != nil {
		return nil, nil, errors.New("its property schema.name-mapping.default is not a name mapping")
	}
	v.undeclared, err = m.undeclaredDecimals()
	if err != nil {
		return nil, nil, err
	}
	for _, c := range schema.Fields() {
		v.columns = append(v.columns, v.columnOf(c))
	}
	return v, s, nil
}

// The fields that tell of a row, and are no part of the table. They have the IDs that the specification reserves.
var (
	fileField      = ice.NestedField{ID: math.MaxInt32 - 1, Name: format.FileAddress[0].Name, Type: ice.Int64Type{}}
	positionInFile = ice.NestedField{ID: math.MaxInt32 - 2, Name: format.FileAddress[1].Name, Type: ice.Int64Type{}}
	rowIDField     = ice.NestedField{ID: math.MaxInt32 - 107, Name: "_row_id", Type: ice.Int64Type{}}
	updatedField   = ice.NestedField{ID: math.MaxInt32 - 108, Name: "_last_updated_sequence_number", Type: ice.Int64Type{}}
)

func isReserved(id int) bool { return id > math.MaxInt32-200 }

// with returns the version with some of those after its columns.
func (v *version) with(fields ...ice.NestedField) *version {
	wider := *v
	for _, f := range fields {
		c := v.columnOf(f)
		c.exact = false
		wider.columns = append(slices.Clip(wider.columns), c)
	}
	return &wider
}

// only returns the version with just some files, and without some of their rows. A nil bitmap has no row.
func (v *version) only(files format.Removed) *version {
	smaller := *v
	smaller.chosen = files
	return &smaller
}

// fileNumber is that of an entry in a manifest, which are both given by their positions.
func fileNumber(manifest, entry int) int64 { return int64(manifest)<<32 | int64(entry) }
func manifestOf(number int64) int          { return int(number >> 32) }

// numbered returns a file of a manifest that has been read.
func (v *version) numbered(number int64) (listedEntry, error) {
	m := v.listed[manifestOf(number)]
	entries, err := m.entries()
	if err != nil {
		return listedEntry{}, err
	}
	return listedEntry{entries[uint32(number)], m}, nil
}

func (v *version) columnOf(c ice.NestedField) column {
	f, err := fieldOf(c, v.mapping, v.undeclared)
	_, exact := exactType(c.Type)
	if v.location.truncate && f.Type.Has(hasNanos) {
		f, exact = inMicros(f), false
	}
	return column{f, exact, err}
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
		if m.isOfData() {
			rows += count
		} else {
			deletes += count
		}
	}
	for _, f := range v.given {
		rows, deletes = rows+float64(f.DataFile().Count()), deletes+float64(len(f.deletes))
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
	data := those(v.listed, (*manifest).isOfData)
	unpartitioned := those(data, func(m *manifest) bool { return m.spec.IsUnpartitioned() })
	_, _ = readAll(v.ctx, unpartitioned) // Narrow meets any error again
	add := func(of func(expr.ID) expr.Range) {
		for i, c := range v.columns {
			if !isReserved(c.ID) && (c.Type.Kind.IsNumber() || c.Type.Kind.IsTime()) {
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
	newest := slices.IndexFunc(v.listed, (*manifest).isOfData)
	rows := v.Profile().Rows(nil).Rows()
	isStored := v.columns[column].err == nil && !isReserved(v.columns[column].ID)
	if newest < 0 || !isStored || !parquetrows.IsWorthSampling(v.listed[newest].FilePath(), rows) {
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
