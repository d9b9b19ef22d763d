package avro

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/avrorows"
	"github.com/dalang/dalang/internal/io/filerows"
	"github.com/dalang/dalang/internal/system/storage"
)

func (l location) open(ctx context.Context, job *step.Job, _ table.Fields) (format.Table, error) {
	// Hive gives its files no ending.
	listed, err := format.ListTable(ctx, job, l.url, []string{ending, ""})
	if err != nil {
		return nil, err
	}
	var schemas sync.Map
	files, err := storage.Map(ctx, listed, func(ctx context.Context, f storage.File) (*filerows.File, error) {
		return inspect(ctx, f, &schemas)
	})
	if err != nil {
		return nil, err
	}
	t, err := l.Unite(ctx, job, l.url, files)
	t.WorkPerValue = 60 * time.Nanosecond
	return t, err
}

// A parsedSchema is shared by the files that have its text, which are usually all.
type parsedSchema struct {
	text string
	avrorows.RowType
}

// withBlocks gives use the header of a file, and its blocks.
func withBlocks(ctx context.Context, f storage.File, use func(header, *blockReader) error) error {
	const headBytes = 64 << 10
	return format.WithFile(ctx, f, func(file storage.Reader) error {
		return filerows.WithContent(f.URL, file, func(content io.Reader) error {
			h, blocks, err := readHeader(content)
			if err != nil {
				return err
			}
			return use(h, blocks)
		})
	}, storage.Span{End: headBytes})
}

func inspect(ctx context.Context, f storage.File, schemas *sync.Map) (*filerows.File, error) {
	found := &filerows.File{File: f, Unreadable: map[int]error{}}
	if f.Size == 0 {
		return found, nil
	}
	return found, withBlocks(ctx, f, func(h header, blocks *blockReader) error {
		codec, err := codecNamed(h.codec())
		if err != nil {
			return err
		}
		_ = codec.Close() // it only frees memory
		parse, _ := schemas.LoadOrStore(h.schema(), sync.OnceValues(func() (parsedSchema, error) {
			rows, err := avrorows.Parse(h.schema())
			return parsedSchema{h.schema(), rows}, err
		}))
		schema, err := parse.(func() (parsedSchema, error))()
		if err != nil {
			return err
		}
		for i, c := range schema.Columns {
			if err := schema.Err(i); err != nil {
				c.Type, found.Unreadable[i] = table.Of(table.Null), err
			}
			found.Columns = append(found.Columns, c)
		}
		found.Layout = piece{
			schema: schema.text, codec: h.codec(), calendar: h.calendar(), marker: h.Marker, start: blocks.offset,
		}
		found.Rows = blocks.guessRows(f.Size)
		return nil
	})
}

// A piece is the blocks that start from one byte up to another. As a Layout, its start is that of the first block.
type piece struct {
	schema, codec string
	calendar      avrorows.Calendar
	marker        marker
	start, end    int64

	file      storage.File
	positions []int
}

// Cut implements filerows.Layout.
func (p piece) Cut(f storage.File, wanted filerows.Wanted) (pieces []format.FilePiece) {
	p.file, p.positions = f, wanted.Positions
	starts := wanted.Starts(p.start)
	if format.IsPacked(f) || len(starts) == 1 {
		p.start, p.end = 0, math.MaxInt64
		return []format.FilePiece{format.Whole(f, p)}
	}
	const usualBlockBytes = 256 << 10
	for i, end := range append(starts[1:], f.Size) {
		p.start, p.end = starts[i], end
		spans := []storage.Span{{Start: p.start - int64(len(p.marker)), End: end + usualBlockBytes}}
		pieces = append(pieces, format.FilePiece{File: f, Bytes: end - p.start, Piece: p, Spans: spans})
	}
	return pieces
}

// Read implements format.Piece.
func (p piece) Read(t *step.Task, file storage.Reader, emit step.Emit) error {
	if p.start == 0 {
		return filerows.WithContent(p.file.URL, file, func(content io.Reader) error {
			_, blocks, err := readHeader(content)
			if err != nil {
				return err
			}
			return p.readBlocks(t, blocks, emit)
		})
	}
	blocks, err := blocksWithin(file, p.file.Size, p.marker, p.start, p.end)
	if err != nil {
		return err
	}
	return p.readBlocks(t, blocks, emit)
}

// newReader has the library read blocks by the plain form of their schema.
func newReader(rows avrorows.RowType, codec *blockCodec, m marker, blocks io.Reader) (*ocf.Reader, error) {
	var head bytes.Buffer
	_, err := ocf.NewWriter(&head, rows.Plain, ocf.WithCodec(ocf.NopCloser(codec)), ocf.WithSyncMarker(m))
	if err != nil {
		return nil, err
	}
	return ocf.NewReader(io.MultiReader(&head, blocks), ocf.WithCodec(codec), ocf.WithMaxBlockBytes(mostBlockBytes),
		ocf.WithSchemaOpts(avrorows.AnyName), ocf.WithDecodeOpts(avro.SkipUnknown()))
}

func (p piece) readBlocks(t *step.Task, blocks io.Reader, emit step.Emit) error {
	const batchBytes = 1 << 20
	d := step.Scratch(t, func() *decoder { return new(decoder) })
	if err := d.prepare(p, t.BatchSize); err != nil {
		return err
	}
	d.SetCalendar(p.calendar)
	codec, err := codecNamed(p.codec)
	if err != nil {
		return err
	}
	r, err := newReader(d.RowType, codec, p.marker, blocks)
	if err != nil {
		return err
	}
	defer r.Close()
	reservation := t.Budget.Reserve()
	defer reservation.Release()
	for {
		err := r.Decode(d.structs.Index(d.held).Addr().Interface())
		if err == io.EOF { //nolint:errorlint // Only a bare EOF is a clean end.
			return d.flush(emit)
		}
		if err != nil {
			return fmt.Errorf("a block is damaged, or past the limit of 256 MiB: %w", err)
		}
		d.held++
		if d.held < d.structs.Len() && codec.allBytes < batchBytes {
			continue
		}
		codec.allBytes = 0
		if _, err := reservation.Resize(t.Context, int64(codec.lastBytes)); err != nil {
			return err
		}
		if err := d.flush(emit); err != nil {
			return err
		}
	}
}

// A decoder gathers the rows of blocks into batches. A task keeps it from piece to piece.
type decoder struct {
	schema    string
	positions []int
	avrorows.RowType
	// structs has room for a batch. held counts the rows in it.
	structs reflect.Value
	held    int
}

func (d *decoder) prepare(p piece, batchSize int) (err error) {
	d.held = 0
	if d.schema == p.schema && slices.Equal(d.positions, p.positions) {
		d.structs.Clear()
		return nil
	}
	d.RowType, err = avrorows.Parse(p.schema)
	if err != nil {
		return err
	}
	d.schema, d.positions = p.schema, p.positions
	d.structs = d.NewStructs(d.positions, batchSize)
	return nil
}

func (d *decoder) flush(emit step.Emit) error {
	b, err := d.Batch(d.structs.Slice(0, d.held), d.positions)
	d.held = 0
	if err != nil {
		return err
	}
	return emit(b)
}
