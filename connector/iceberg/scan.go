package iceberg

import (
	"errors"
	"fmt"
	"math"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/parquetrows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A scan is the files that a job reads. Only its tasks open them.
type scan struct {
	*reading
	name        string
	columns     []column
	files       []listedFile
	deleteFiles map[string]*deleteFile
	notes       []string
	failure     error
}

// A reading is what all the pieces of a scan share.
type reading struct {
	fields    []field
	condition *expr.Expr
}

type dataFile struct {
	storage.File
	// path is its name as delete files have it.
	path string
	// bytes counts those of the columns that are read.
	rows, bytes int64
	// starts has where its row groups do, if that is known.
	starts    []int64
	constants []constant
	deletes   []*deleteFile
}

// A listedFile also has what its manifest says, which stays in the driver.
type listedFile struct {
	dataFile
	spec  *ice.PartitionSpec
	entry ice.DataFile
}

type constant struct {
	id    int
	value any
}

func (s *scan) Err() error                              { return s.failure }
func (s *scan) Diagnostics() (notes, warnings []string) { return s.notes, nil }
func (*scan) Rereadable() bool                          { return true }
func (*scan) Bounds() []format.Bounds                   { return nil }
func (*scan) Narrow([]int, *expr.Expr) format.Table     { panic("a table is narrowed once") }

func (s *scan) Schema() (schema table.Schema) {
	for _, f := range s.fields {
		schema = append(schema, f.Column)
	}
	return schema
}

func (s *scan) Profile() plan.Profile {
	var rows, deletes float64
	for _, f := range s.files {
		rows += float64(f.rows)
	}
	for _, d := range s.deleteFiles {
		deletes += float64(d.rows)
	}
	return parquetrows.Profile(s.name, s.Schema(), estimate(rows, deletes))
}

func (s *scan) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	var total int64
	for _, f := range s.files {
		total += f.bytes
	}
	size := parquetrows.SplitBytes(b, total)
	var pieces []format.FilePiece
	for _, f := range s.files {
		pieces = append(pieces, s.piecesOf(f.dataFile, size, b.Workers)...)
	}
	return parquetrows.Narrowable(b, format.ScanPieces(b, pieces, size), s.lowerWhere)
}

// piecesOf cuts a file into pieces of about so many bytes.
func (s *scan) piecesOf(f dataFile, size int64, workers int) (pieces []format.FilePiece) {
	starts := f.starts
	f.starts = nil
	part := float64(f.bytes) / float64(max(f.Size, 1))
	// A row group belongs to the piece in which it starts, so any cuts are right.
	cuts := []int64{0}
	for _, start := range starts[min(len(starts), 1):] {
		if last := cuts[len(cuts)-1]; start > last && float64(start-last)*part >= float64(size) {
			cuts = append(cuts, start)
		}
	}
	for i, end := range append(cuts[1:], math.MaxInt64) {
		span := storage.Span{Start: cuts[i], End: min(end, f.Size)}
		bytes := int64(float64(span.End-span.Start) * part)
		spans := []storage.Span{format.Tail(f.File)}
		shares := 1
		if span.End-span.Start <= storage.ReaderBytes/8 && part > 0.5 {
			// Only the footer says where the columns are, but a small piece that is mostly wanted can be fetched at once.
			spans = append(spans, span)
		} else if len(cuts) == len(starts) {
			// Each piece is one row group, and workers may share a large one.
			shares = int(max(min(bytes/size, int64(workers)), 1))
		}
		for share := range shares {
			pieces = append(pieces, format.FilePiece{
				File: f.File, Bytes: bytes / int64(shares), Piece: piece{s.reading, f, span, share, shares},
				Spans: spans,
			})
		}
	}
	return pieces
}

// lowerWhere leaves out the files, row groups and pages in which one more condition cannot hold.
func (s *scan) lowerWhere(b *step.Builder, condition *expr.Expr) *step.Step {
	narrowed, p := *s, pruner{s.columns, condition}
	narrowed.reading = &reading{s.fields, expr.And(s.condition, condition)}
	narrowed.files = slices.DeleteFunc(slices.Clone(s.files), func(f listedFile) bool {
		return !p.mayHoldInFile(f.spec, f.entry)
	})
	return narrowed.Lower(b, nil)
}

// A piece is the row groups that start within a span of a data file.
type piece struct {
	*reading
	file dataFile
	span storage.Span
	// These are those of a parquetrows.Selection.
	share, shares int
}

// A workerCache has what a worker keeps from one piece to the next.
type workerCache struct {
	deletes deleteCache
	footers parquetrows.FooterCache
}

// Read implements format.Piece.
func (p piece) Read(t *step.Task, contents storage.Reader, emit step.Emit) error {
	fields := slices.Clone(p.fields)
	cache := step.Scratch(t, func() *workerCache { return new(workerCache) })
	filter, err := cache.deletes.filterFor(t, p, &fields)
	if err != nil {
		return err
	}
	for _, c := range p.file.constants {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.ID == c.id }); i >= 0 {
			if _, odd := c.value.(unreadable); odd {
				return fmt.Errorf("its partition has a value that does not fit column %q", fields[i].Name)
			}
			fields[i].Default = c.value
		}
	}
	selection := parquetrows.Selection{
		File: p.file.File, Rows: p.file.rows, Span: p.span, Fields: fields, Condition: p.condition,
		Share: p.share, Shares: p.shares,
	}
	err = selection.Read(t, contents, &cache.footers, func(first int64, b *table.Batch) error {
		live := filter.live(first, b)
		if live != nil && len(live) == 0 {
			return nil
		}
		b.Columns = b.Columns[:len(p.fields)]
		if live != nil {
			b = b.Select(nil, live)
		}
		return emit(b)
	})
	if errors.Is(err, parquetrows.ErrNoIDs) {
		return fmt.Errorf("%w, and the table has no property schema.name-mapping.default", err)
	}
	return err
}
