package parquetrows

import (
	"encoding/json"
	"fmt"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/table"
)

// undeclaredKey is the footer's entry for the decimals whose scale nobody chose, which are stored as decimal(38,9).
// It has a JSON array of the paths of their leaves, such as [["price"], ["items", "list", "element"]]. Paths hold
// where positions would not: pyarrow keeps a footer's entries when it writes some of the columns again.
const undeclaredKey = "dalang.undeclared-decimals.v1"

// describeDecimals adds that entry to a file that has any decimal(38,9). An empty array says that all are declared.
func (w writer) describeDecimals(s *schema.Schema, entries *metadata.KeyValueMetadata) error {
	types := leafTypes(w.stored)
	if !slices.ContainsFunc(types, table.Type.HasUndeclaredDigits) {
		return nil
	}
	paths := []pq.ColumnPath{}
	for leaf, t := range types {
		if t.Trimmed && t.HasUndeclaredDigits() {
			paths = append(paths, s.Column(leaf).ColumnPath())
		}
	}
	text, _ := json.Marshal(paths) // text always marshals
	return entries.Append(undeclaredKey, string(text))
}

// leafTypes lists the types that are not nested, in the order in which a file stores them.
func leafTypes(columns table.Schema) (types []table.Type) {
	for _, c := range columns {
		if c.Type.Kind.IsNested() {
			types = append(types, leafTypes(c.Type.Fields)...)
		} else {
			types = append(types, c.Type)
		}
	}
	return types
}

// undeclaredDecimals returns a function that says of a decimal(38,9) in a file whether nobody chose its scale.
func undeclaredDecimals(footer *metadata.FileMetaData) (func(*schema.Column) bool, error) {
	entry := footer.KeyValueMetadata().FindValue(undeclaredKey)
	if entry == nil {
		return func(*schema.Column) bool { return isOfFirstRelease(footer) }, nil
	}
	var paths []pq.ColumnPath
	if err := json.Unmarshal([]byte(*entry), &paths); err != nil {
		return nil, fmt.Errorf("the entry %s of its footer: %w", undeclaredKey, err)
	}
	return func(c *schema.Column) bool {
		return slices.ContainsFunc(paths, func(path pq.ColumnPath) bool { return slices.Equal(path, c.ColumnPath()) })
	}, nil
}

// isOfFirstRelease knows the files of dalang's first release, which wrote no such entry and read every decimal(38,9)
// as undeclared. They name only the library that wrote them, so another program's file is mistaken for one if it has
// that very version, Snappy, and no entry of its own. Its values then merely show no trailing zeros.
func isOfFirstRelease(footer *metadata.FileMetaData) bool {
	isForeign := func(key string) bool { return key != folderTypesKey }
	if footer.GetCreatedBy() != firstReleaseWriter || slices.ContainsFunc(footer.KeyValueMetadata().Keys(), isForeign) {
		return false
	}
	if len(footer.RowGroups) == 0 || len(footer.RowGroups[0].Columns) == 0 {
		return true
	}
	chunk := footer.RowGroups[0].Columns[0].MetaData
	return chunk != nil && compress.Compression(chunk.Codec) == compress.Codecs.Snappy
}

const firstReleaseWriter = "parquet-go version 18.9.0"
