package parquetrows

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
)

// Parquet's INTERVAL is months, days and milliseconds, each in 32 bits without a sign. A file gets that type if it
// holds every value of a column exactly. Otherwise the column is stored as text, which DuckDB casts and dalang reads
// as intervals again.
//
// Which it will be is known only after the last row, when the earlier row groups are long written. So each row group
// has such a column in both forms, one after the other, and the file's footer names only the one that is chosen.

const intervalBytes, microsPerMilli = 12, 1000

// intervalLeaf takes the months and days with a sign, which is how early versions of DuckDB meant them.
var intervalLeaf = unusualLeaf(table.Of(table.Interval), checked(func(text string) (table.Wide, error) {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32([]byte(text[4*i:][:4])) }
	months, days, millis := int32(part(0)), int32(part(1)), part(2)
	return table.Pack(table.Period{Months: int64(months), Days: int64(days), Micros: int64(millis) * microsPerMilli})
}))

// storeIntervals is the conversion of a leaf to INTERVAL.
func (w *chunkWriter) storeIntervals(a *table.Arena, v table.Vector) (table.Vector, error) {
	all, texts := a.Make[byte](intervalBytes * v.Len())[:0], a.Make[string](v.Len())
	for i, packed := range v.Plain(a).As[table.Wide]() {
		p := table.Unpack(packed)
		millis := p.Micros / microsPerMilli
		isWhole := p.Nanos == 0 && p.Micros%microsPerMilli == 0
		w.isInexact = w.isInexact || !isWhole || min(p.Months, p.Days, millis) < 0 || millis > math.MaxUint32
		if w.isInexact {
			p, millis = table.Period{}, 0 // nobody will read them, and so they take no room
		}
		for _, part := range [...]int64{p.Months, p.Days, millis} {
			all = binary.LittleEndian.AppendUint32(all, uint32(part))
		}
		texts[i] = codec.UnsafeString(all[len(all)-intervalBytes:])
	}
	return table.VectorOf(texts, nil), nil
}

// spelledInterval marks the text of intervals, in the columns of a writer.
var spelledInterval = &table.Foreign{Name: "interval"}

// spellIntervals leaves out the plus signs that PostgreSQL writes, and DuckDB does not read.
func spellIntervals(a *table.Arena, v table.Vector) (table.Vector, error) {
	spell := func(packed table.Wide) string { return strings.ReplaceAll(table.Unpack(packed).String(), "+", "") }
	return each(spell)(a, v.Plain(a))
}

func needsTwoForms(t table.Type) bool { return t.Kind == table.Interval && !t.IsDuration() }

// withBothForms returns the writer of row groups, and for each of its columns the position of that which it stores.
func (w writer) withBothForms() (_ writer, sources []int) {
	var both table.Schema
	for i, c := range w.stored {
		both, sources = append(both, c), append(sources, i)
		if !c.Type.Has(needsTwoForms) {
			continue
		}
		c.Type = c.Type.WithLeaves(func(t table.Type) table.Type {
			if needsTwoForms(t) {
				return table.Type{Kind: table.Text, Foreign: spelledInterval}
			}
			return t
		})
		both, sources = append(both, c), append(sources, i)
	}
	w.stored = both
	return w, sources
}

// chooseForms returns the footer of a file whose row groups have both forms. A leaf that is not exact says so by
// having no statistics.
func (w writer) chooseForms(footer *metadata.FileMetaData) (*metadata.FileMetaData, error) {
	both, sources := w.withBothForms()
	if len(sources) == len(w.stored) {
		return footer, nil
	}
	var leaves []int
	w.stored = nil
	for i, n := range treeOf(footer.Schema) {
		isTwin := i > 0 && sources[i] == sources[i-1]
		if isTwin && len(w.stored) > sources[i] || !isExact(footer, n) {
			continue
		}
		w.stored = append(w.stored, both.stored[i])
		for leaf := n.first; leaf < n.end; leaf++ {
			leaves = append(leaves, leaf)
		}
	}
	s, err := w.storedSchema()
	if err != nil {
		return nil, err
	}
	chosen, err := w.newFooter(s)
	if err != nil {
		return nil, err
	}
	chosen.RowGroups, chosen.NumRows = footer.RowGroups, footer.NumRows
	for i := range chosen.RowGroups {
		keepLeaves(chosen, i, leaves)
	}
	return chosen, nil
}

func isExact(footer *metadata.FileMetaData, n *node) bool {
	for _, group := range footer.RowGroups {
		for _, chunk := range group.Columns[n.first:n.end] {
			if chunk.MetaData.Statistics == nil {
				return false
			}
		}
	}
	return true
}

// keepLeaves drops the others from a row group. Readers divide a file among them by its offset and its size.
func keepLeaves(footer *metadata.FileMetaData, index int, leaves []int) {
	group := footer.RowGroups[index]
	all := slices.Clone(group.Columns)
	group.Columns, group.TotalByteSize, group.TotalCompressedSize = nil, 0, new(int64)
	for _, leaf := range leaves {
		group.Columns = append(group.Columns, all[leaf])
		group.TotalByteSize += all[leaf].MetaData.TotalUncompressedSize
		*group.TotalCompressedSize += all[leaf].MetaData.TotalCompressedSize
	}
	first, _ := chunkSpan(footer, index, 0) // it is not encrypted
	group.FileOffset = &first.Start
}
