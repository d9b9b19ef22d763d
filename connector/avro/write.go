package avro

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"sync"

	"github.com/twmb/avro/ocf"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/avrorows"
	"github.com/dalang/dalang/internal/io/filerows"
	"github.com/dalang/dalang/internal/system/storage"
)

// A writer implements format.FileFormat. Each chunk is one block, so all its workers have the same marker.
type writer struct {
	columns       table.Schema
	schema, codec string
	marker        marker
}

func (writer) Ending() string { return ending }

// withLibrary gives use a writer whose header has gone to head, and whose blocks go to body.
func (w writer) withLibrary(head, body io.Writer, use func(*ocf.Writer, avrorows.RowType) error) error {
	const blockBytes = 256 << 10
	rows, err := avrorows.Parse(w.schema)
	if err != nil {
		return err
	}
	compressor, err := codecNamed(w.codec)
	if err != nil {
		return err
	}
	out := &struct{ io.Writer }{head}
	library, err := ocf.NewWriter(out, rows.Plain,
		ocf.WithSchema(w.schema), ocf.WithCodec(compressor), ocf.WithSyncMarker(w.marker), ocf.WithBlockBytes(blockBytes))
	if err != nil {
		return err
	}
	out.Writer = body
	if err := use(library, rows); err != nil {
		return err
	}
	return library.Close()
}

// A chunkEmitter takes each block in one write, as the library gives it.
type chunkEmitter struct {
	emit step.Emit
	err  error
}

func (e *chunkEmitter) Write(block []byte) (int, error) {
	rows, _ := binary.Varint(block)
	e.err = e.emit([]format.Chunk{{Data: bytes.Clone(block), Rows: int(rows)}})
	return len(block), e.err
}

func (w writer) Run(_ *step.Task, in []step.Input, emit step.Emit) error {
	chunks := &chunkEmitter{emit: emit}
	err := w.withLibrary(io.Discard, chunks, func(library *ocf.Writer, rows avrorows.RowType) error {
		return in[0](func(b codec.Batch) error {
			structs, err := rows.Structs(b.(*table.Batch), w.columns)
			for row := 0; row < structs.Len() && err == nil; row++ {
				err = library.Encode(structs.Index(row).Addr().Interface())
			}
			return err
		})
	})
	return cmp.Or(chunks.err, err)
}

func (w writer) Write(out io.Writer, chunks step.Input) error {
	return w.withLibrary(out, io.Discard, func(*ocf.Writer, avrorows.RowType) error {
		return format.EachChunk(chunks, func(c format.Chunk) error {
			_, err := out.Write(c.Data)
			return err
		})
	})
}

// Declared implements format.Declarer.
func (writer) Declared(ctx context.Context, f storage.File) (table.Schema, error) {
	found, err := inspect(ctx, f, new(sync.Map))
	return found.Columns, err
}

func (w writer) CheckAppend(ctx context.Context, target string, old storage.File) error {
	found, err := inspect(ctx, old, new(sync.Map))
	if err != nil || found.Layout == nil {
		return err
	}
	if err := filerows.CheckAppend(found.Columns, w.columns); err != nil || target != old.URL {
		return format.InFile(old, err)
	}
	return withBlocks(ctx, old, func(h header, _ *blockReader) error { return w.checkJoin(h) })
}

func (w writer) checkJoin(h header) error {
	if h.schema() != w.schema {
		return errors.New("its schema is not just that of the rows to be added; append to a folder of parts instead")
	}
	return nil
}

// Join writes the rows of both files anew, under one marker.
func (w writer) Join(ctx context.Context, out io.Writer, old, added storage.File) error {
	return w.withLibrary(out, out, func(library *ocf.Writer, rows avrorows.RowType) error {
		copyRows := func(h header, blocks *blockReader) error {
			decompressor, err := codecNamed(h.codec())
			if err := cmp.Or(err, w.checkJoin(h)); err != nil {
				return err
			}
			r, err := newReader(rows, decompressor, h.Marker, blocks)
			if err != nil {
				return err
			}
			defer r.Close()
			for goType := rows.GoType(); err == nil; {
				row := reflect.New(goType).Interface()
				err = r.Decode(row)
				if err == nil {
					err = library.Encode(row)
				}
			}
			if err == io.EOF { //nolint:errorlint // Only a bare EOF is a clean end.
				return nil
			}
			return err
		}
		if old.Size > 0 {
			if err := withBlocks(ctx, old, copyRows); err != nil {
				return err
			}
		}
		return withBlocks(ctx, added, copyRows)
	})
}
