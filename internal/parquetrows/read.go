package parquetrows

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/dalang/dalang/internal/step"
	"github.com/dalang/dalang/internal/storage"
	"github.com/dalang/dalang/internal/table"
)

// lenientSnappy takes no bytes for no values, as some writers leave a page of nothing but NULLs.
type lenientSnappy struct {
	compress.Codec
	compress.StreamingCodec
}

func (s lenientSnappy) DecodeWithError(to, from []byte) ([]byte, error) {
	if len(from) == 0 {
		return to[:0], nil
	}
	return compress.Decode(s.Codec, to, from)
}

func init() {
	snappy, _ := compress.GetCodec(compress.Codecs.Snappy) // it is built in
	compress.RegisterCodec(compress.Codecs.Snappy, lenientSnappy{snappy, snappy.(compress.StreamingCodec)})
}

// guard turns a panic of the Parquet library, which is how it meets some damage, into an error.
func guard(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the file is damaged: %v", value)
		}
	}()
	return f()
}

// openFile reads the footer, unless that is given.
func openFile(f storage.File, contents io.ReaderAt, footer *metadata.FileMetaData) (r *file.Reader, err error) {
	// Without a buffer, each column of a row group would be read into memory whole.
	const bufferBytes = 256 << 10
	properties := pq.NewReaderProperties(nil)
	properties.BufferedStreamEnabled, properties.BufferSize = true, bufferBytes
	err = guard(func() (err error) {
		r, err = file.NewParquetReader(io.NewSectionReader(contents, 0, f.Size), file.WithReadProps(properties), file.WithMetadata(footer))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("this is not a whole Parquet file: %w", err)
	}
	return r, nil
}

// A rowGroup is the piece that reads one.
type rowGroup struct {
	file     storage.File
	index    int
	output   table.Schema
	sources  []columnSource
	truncate bool
}

// A columnSource is one of a file's columns, or else a value that all its rows have.
type columnSource struct {
	position int
	constant any
}

// lastFile spares a worker from parsing one footer for each of its row groups.
type lastFile struct {
	url    string
	footer *metadata.FileMetaData
	nodes  []*node
}

type columnReader func(rows int) (table.Vector, error)

// Read implements format.Piece.
func (g rowGroup) Read(t *step.Task, contents storage.Reader, emit step.Emit) error {
	last := step.Scratch(t, func() *lastFile { return new(lastFile) })
	if last.url != g.file.URL {
		*last = lastFile{url: g.file.URL}
	}
	r, err := openFile(g.file, contents, last.footer)
	if err != nil {
		return err
	} else if last.footer == nil {
		last.footer, last.nodes = r.MetaData(), treeOf(r.MetaData().Schema, g.truncate)
	}
	return g.decode(r, last.nodes, t.BatchSize, emit)
}

func (g rowGroup) decode(r *file.Reader, nodes []*node, batchSize int, emit step.Emit) error {
	group, readers := r.RowGroup(g.index), make([]columnReader, len(g.sources))
	var opened []file.ColumnChunkReader
	defer func() {
		for _, chunk := range opened {
			_ = guard(chunk.Close)
		}
	}()
	openLeaf := func(n *node) (leafReader, error) {
		chunk, err := group.Column(n.first)
		if err != nil || chunk == nil {
			return nil, cmp.Or(err, errors.New("its stored type is not known"))
		}
		opened = append(opened, chunk)
		return n.leaf.newReader(chunk), nil
	}
	for left := int(group.NumRows()); left > 0; left -= batchSize {
		b := &table.Batch{Rows: min(left, batchSize), Columns: make([]table.Vector, len(readers))}
		for i, c := range g.output {
			err := guard(func() (err error) {
				if readers[i] == nil {
					readers[i], err = g.sources[i].newReader(c.Type, nodes, openLeaf, batchSize)
				}
				if err == nil {
					b.Columns[i], err = readers[i](b.Rows)
				}
				return err
			})
			if err != nil {
				return fmt.Errorf("row group %d, column %q: %w", g.index+1, c.Name, err)
			}
		}
		if err := emit(b); err != nil {
			return err
		}
	}
	return nil
}

func (s columnSource) newReader(t table.Type, nodes []*node, openLeaf func(*node) (leafReader, error), batchSize int) (columnReader, error) {
	if s.position < 0 {
		v := table.VectorOfValues(t, s.constant).Repeat(batchSize)
		return func(rows int) (table.Vector, error) { return v.Slice(0, rows), nil }, nil
	}
	n := nodes[s.position]
	if n.err != nil {
		return nil, n.err
	}
	var cursors []*cursor
	for _, leaf := range n.leafNodes() {
		read, err := openLeaf(leaf)
		if err != nil {
			return nil, err
		}
		cursors = append(cursors, &cursor{read: read, leaf: leaf, defs: make([]int16, batchSize), reps: make([]int16, batchSize)})
	}
	read := cursors[0].readFlat
	if n.children != nil {
		read = func(rows int) (_ table.Vector, err error) {
			v := table.NewVector(n.Type, rows)
			set := table.Setter(&v, n.Type)
			for row := 0; row < rows && err == nil; row++ {
				var value any
				if value, err = n.assemble(cursors); n.reshape != nil {
					value = n.reshape(value)
				}
				set(row, value)
			}
			return v, err
		}
	}
	return func(rows int) (table.Vector, error) {
		v, err := read(rows)
		if err != nil || n.reshape != nil {
			return v, err
		}
		return table.Convert(v, n.Type, t, true)
	}, nil
}

func (c *cursor) readFlat(rows int) (table.Vector, error) {
	entries, values, err := c.read(c.defs[:rows], c.reps[:rows])
	if err != nil || entries < rows {
		return values, cmp.Or(err, errTooFew)
	} else if values.Len() == rows {
		return values, nil
	}
	places, next := make([]int32, rows), int32(0)
	for row, def := range c.defs[:rows] {
		if places[row] = -1; def == c.leaf.def {
			places[row], next = next, next+1
		}
	}
	return values.TakeOrNull(places), nil
}
