package parquetrows

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/table"
)

const noFieldID, decimalBytes = -1, 16

// storedNode returns how a column is written. All may be NULL but the keys of maps.
// ids is nil, or has those of the column and its parts.
func storedNode(name string, t table.Type, ids *Field) (schema.Node, error) {
	optional := pq.Repetitions.Optional
	parts, err := storedNodes(t.Fields, ids.parts())
	if err != nil {
		return nil, err
	}
	switch t.Kind {
	case table.List:
		return schema.ListOfWithName(name, parts[0], optional, ids.id())
	case table.Map:
		required, text := pq.Repetitions.Required, schema.StringLogicalType{}
		key, _ := schema.NewPrimitiveNodeLogical("key", required, text, pq.Types.ByteArray, 0, parts[0].FieldID())
		return schema.MapOf(name, key, parts[1], optional, ids.id())
	case table.Struct:
		return schema.NewGroupNode(name, optional, parts, ids.id())
	}
	physical, logical := storedType(t)
	length := 0
	if physical == pq.Types.FixedLenByteArray {
		length = decimalLength(t, ids != nil)
	}
	return schema.NewPrimitiveNodeLogical(name, optional, logical, physical, length, ids.id())
}

// decimalLength is the bytes of a stored decimal. Iceberg demands the fewest that hold its digits and a sign.
// Plain files all have one length, so that any can be appended to.
func decimalLength(t table.Type, fewest bool) int {
	if !fewest {
		return decimalBytes
	}
	bits := float64(t.Precision)*math.Log2(10) + 1
	return int(math.Ceil(bits / 8))
}

func storedNodes(columns table.Schema, fields []Field) (nodes schema.FieldList, _ error) {
	for i, c := range columns {
		var ids *Field
		if fields != nil {
			ids = &fields[i]
		}
		n, err := storedNode(c.Name, c.Type, ids)
		nodes = append(nodes, n)
		if err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (f *Field) id() int32 {
	if f == nil {
		return noFieldID
	}
	return int32(f.ID)
}

func (f *Field) parts() []Field {
	if f == nil {
		return nil
	}
	return f.Parts
}

func storedType(t table.Type) (pq.Type, schema.LogicalType) {
	const int32Digits, int64Digits = 9, 18
	none := schema.NoLogicalType{}
	switch kind := t.Kind; {
	case kind == table.Null:
		return pq.Types.Int32, schema.NullLogicalType{}
	case kind == table.Bool:
		return pq.Types.Boolean, none
	case kind == table.Int && t.Bits > 0:
		return pq.Types.Int32, schema.NewIntLogicalType(int8(t.Bits), !t.Unsigned)
	case kind == table.Int:
		return pq.Types.Int64, none
	case kind == table.Float && t.Bits > 0:
		return pq.Types.Float, none
	case kind == table.Float:
		return pq.Types.Double, none
	case kind == table.Text:
		return pq.Types.ByteArray, schema.StringLogicalType{}
	case kind == table.Bytes:
		return pq.Types.ByteArray, none
	case kind == table.Date:
		return pq.Types.Int32, schema.DateLogicalType{}
	case kind.IsTime():
		return pq.Types.Int64, schema.NewTimestampLogicalType(kind == table.Instant, schema.TimeUnitMicros)
	}
	decimal := schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
	if t.Precision <= int32Digits {
		return pq.Types.Int32, decimal
	}
	if t.Precision <= int64Digits {
		return pq.Types.Int64, decimal
	}
	return pq.Types.FixedLenByteArray, decimal
}

func (w writer) storedSchema() (*schema.GroupNode, error) {
	nodes, err := storedNodes(w.stored, w.fields)
	if err != nil {
		return nil, err
	}
	return schema.NewGroupNode("schema", pq.Repetitions.Required, nodes, noFieldID)
}

// encode returns a whole file with the batches as its one row group, or without any.
func (w writer) encode(batches []*table.Batch) ([]byte, error) {
	root, err := w.storedSchema()
	if err != nil {
		return nil, err
	}
	// Past this size a dictionary saves less than it costs, and the column is written plainly.
	const dictionaryBytes = 128 << 10
	var out bytes.Buffer
	options := []pq.WriterProperty{
		pq.WithCompression(compress.Codecs.Snappy), pq.WithDictionaryPageSizeLimit(dictionaryBytes),
	}
	stored, texts := schema.NewSchema(root), map[int]*textStatistics{}
	for leaf := range stored.NumColumns() {
		if column := stored.Column(leaf); column.PhysicalType() == pq.Types.ByteArray {
			texts[leaf] = &textStatistics{kind: bytesLeaf(column).typ.Kind}
			options = append(options, pq.WithStatsFor(column.Path(), false))
		}
	}
	f, err := file.NewParquetWriterWithError(&out, root, file.WithWriterProps(pq.NewWriterProperties(options...)))
	if err != nil {
		return nil, err
	}
	err = errors.Join(w.describeFolders(f), w.describeDecimals(f))
	if err == nil && len(batches) > 0 {
		err = writeGroup(f, batches, texts)
	}
	if err != nil {
		return nil, err
	}
	if err := f.Close(); err != nil || len(batches) == 0 {
		return out.Bytes(), err
	}
	return seal(out.Bytes(), texts)
}

// A chunkWriter writes one leaf of a row group. texts is set if that has text or bytes.
type chunkWriter struct {
	file.ColumnChunkWriter
	texts *textStatistics
}

func writeGroup(f *file.Writer, batches []*table.Batch, texts map[int]*textStatistics) error {
	group, err := f.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	for i, n := range treeOf(f.Schema, false) {
		if err := writeColumn(group, n, batches, i, texts); err != nil {
			return fmt.Errorf("column %q: %w", n.Name, err)
		}
	}
	return group.Close()
}

func writeColumn(
	group file.SerialRowGroupWriter, n *node, batches []*table.Batch, position int, texts map[int]*textStatistics,
) error {
	leaves := n.leafNodes()
	entries := make([]shredded, len(leaves))
	for i := 0; n.children != nil && i < len(batches); i++ {
		for _, value := range batches[i].Columns[position].As[any]() {
			n.shred(value, 0, 0, entries)
		}
	}
	for i, leaf := range leaves {
		next, err := group.NextColumn()
		if err != nil {
			return err
		}
		chunk := chunkWriter{next, texts[leaf.first]}
		if n.children != nil {
			values := table.VectorOfValues(leaf.Type, entries[i].values...)
			err = writeValues(chunk, values, leaf.Type, entries[i].defs, entries[i].reps)
		}
		for j := 0; n.children == nil && j < len(batches) && err == nil; j++ {
			err = writeFlat(chunk, batches[j].Columns[position], n.Type)
		}
		if err := errors.Join(err, chunk.Close()); err != nil {
			return err
		}
	}
	return nil
}

func writeFlat(chunk chunkWriter, v table.Vector, t table.Type) error {
	defs := slices.Repeat([]int16{1}, v.Len())
	if v.Nulls != nil {
		present := make([]int32, 0, len(defs))
		for row, null := range v.Nulls {
			defs[row] = int16(table.IntOf(!null))
			if !null {
				present = append(present, int32(row))
			}
		}
		v = v.Take(present)
	}
	return writeValues(chunk, v, t, defs, nil)
}

func narrowed[T, V int32 | int64 | float32 | float64](values []V) []T {
	stored := make([]T, len(values))
	for i, value := range values {
		stored[i] = T(value)
	}
	return stored
}

func integers(v table.Vector) []int64 {
	ints, _ := v.Values.(table.Slice[int64])
	wides, _ := v.Values.(table.Slice[table.Wide])
	for _, w := range wides {
		ints = append(ints, int64(w.Lo))
	}
	return ints
}

// writeValues takes values of which none is NULL.
func writeValues(w chunkWriter, v table.Vector, t table.Type, defs, reps []int16) (err error) {
	switch chunk := w.ColumnChunkWriter.(type) {
	case *file.BooleanColumnChunkWriter:
		_, err = chunk.WriteBatch(v.As[bool](), defs, reps)
	case *file.Int32ColumnChunkWriter:
		_, err = chunk.WriteBatch(narrowed[int32](integers(v)), defs, reps)
	case *file.Int64ColumnChunkWriter:
		_, err = chunk.WriteBatch(integers(v), defs, reps)
	case *file.Float32ColumnChunkWriter:
		_, err = chunk.WriteBatch(narrowed[float32](v.As[float64]()), defs, reps)
	case *file.Float64ColumnChunkWriter:
		_, err = chunk.WriteBatch(v.As[float64](), defs, reps)
	case *file.FixedLenByteArrayColumnChunkWriter:
		all, stored := make([]byte, 0, decimalBytes*v.Len()), make([]pq.FixedLenByteArray, v.Len())
		length := chunk.Descr().TypeLength()
		for i, wide := range v.As[table.Wide]() {
			all = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(all, uint64(wide.Hi)), wide.Lo)
			stored[i] = all[len(all)-length:]
		}
		_, err = chunk.WriteBatch(stored, defs, reps)
	case *file.ByteArrayColumnChunkWriter:
		w.texts.add(v.As[string](), len(defs))
		err = writeTexts(chunk, v.As[string](), t, defs, reps)
	}
	return err
}

// writeTexts hands the library about a page at a time, since it ends a page only after a whole call or 1,024 values.
func writeTexts(chunk *file.ByteArrayColumnChunkWriter, texts []string, t table.Type, defs, reps []int16) error {
	const pageBytes = 1 << 20
	present := chunk.Descr().MaxDefinitionLevel()
	for len(defs) > 0 {
		entries, values, bytes := 0, 0, 0
		for ; entries < len(defs) && bytes < pageBytes; entries++ {
			if defs[entries] == present {
				bytes += len(texts[values])
				values++
			}
		}
		all, stored := make([]byte, 0, bytes), make([]pq.ByteArray, values)
		for i, text := range texts[:values] {
			if t.Kind == table.Text && !utf8.ValidString(text) {
				return fmt.Errorf("%s is not UTF-8, as Parquet's text must be; write it as bytes", table.Quote(text))
			}
			all = append(all, text...)
			stored[i] = all[len(all)-len(text):]
		}
		if _, err := chunk.WriteBatch(stored, defs[:entries], reps); err != nil {
			return err
		}
		texts, defs, reps = texts[values:], defs[entries:], reps[min(entries, len(reps)):]
	}
	return nil
}
