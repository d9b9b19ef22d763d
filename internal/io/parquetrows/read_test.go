package parquetrows

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

func TestMain(m *testing.M) {
	table.CheckLoans = true
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lazily(batchRows int) terms {
	return terms{batchRows: batchRows, task: &step.Task{Meter: step.NewMeter(func() string { return "Read" })}}
}

// wholeGroup reads every column of a file's first row group.
func wholeGroup(t testing.TB, data []byte) rowGroup {
	group := rowGroup{file: storage.File{Size: int64(len(data))}}
	footer, err := parseFooter(group.file, bytes.NewReader(data), false, true)
	must(t, err)
	group.footer, group.rows = footer, rowRange{0, footer.RowGroups[0].NumRows}
	for i, n := range footer.nodes {
		group.output, group.sources = append(group.output, n.Column), append(group.sources, columnSource{position: i})
	}
	return group
}

// Long values come in runs among short ones and NULLs, and at other rows in each column.
func TestBatchesAreBoundedByBytes(t *testing.T) {
	const rows, longBytes = 1500, 200_000
	text := table.Of(table.Text)
	columns := table.Schema{{Name: "a", Type: text}, {Name: "list", Type: table.ListOf(text)}, {Name: "b", Type: text}}
	long := []string{strings.Repeat("x", longBytes), strings.Repeat("y", longBytes)}
	textAt := func(row, start int) any {
		switch {
		case row%7 == 0:
			return nil
		case start <= row && row < start+60:
			return long[row/20%2]
		}
		return fmt.Sprint(row % 5)
	}
	rowAt := func(row int) []any {
		return []any{textAt(row, 1000), []any{textAt(row, 530), textAt(row+1, 531)}, textAt(row, 500)}
	}
	writeColumn := func(i int, w file.ColumnChunkWriter) error {
		for row := range rows {
			entries, isList := rowAt(row)[i].([]any)
			if !isList {
				entries = []any{rowAt(row)[i]}
			}
			var values []pq.ByteArray
			var defs []int16
			for _, entry := range entries {
				defs = append(defs, w.Descr().MaxDefinitionLevel()-int16(table.IntOf(entry == nil)))
				if entry != nil {
					values = append(values, []byte(entry.(string)))
				}
			}
			_, err := w.(*file.ByteArrayColumnChunkWriter).WriteBatch(values, defs, []int16{0, 1}[:len(defs)])
			must(t, err)
		}
		return nil
	}
	fields, err := storedNodes(columns, nil)
	must(t, err)
	noDictionary := pq.WithDictionaryDefault(false)
	for name, c := range map[string]struct {
		options []pq.WriterProperty
		// excess counts the long values by which a batch may pass its bytes.
		excess int
	}{
		"dictionary": {[]pq.WriterProperty{pq.WithDictionaryPageSizeLimit(64 << 20)}, 4},
		"one page":   {[]pq.WriterProperty{noDictionary, pq.WithDataPageSize(64 << 20)}, 4},
		"pages":      {[]pq.WriterProperty{noDictionary}, 4},
		"delta":      {[]pq.WriterProperty{noDictionary, pq.WithEncodingFor("a", pq.Encodings.DeltaByteArray)}, 16},
	} {
		data, total := libraryFile(t, fields, c.options, writeColumn), 0
		group := wholeGroup(t, data)
		must(t, group.read(lazily(table.MostBatchRows), bytes.NewReader(data), func(first int64, b *table.Batch) error {
			b = b.Plain(nil)
			if b.Bytes() > batchBytes+c.excess*longBytes {
				t.Errorf("%s: the batch at row %d has %d bytes", name, first, b.Bytes())
			}
			for i, column := range columns {
				get := table.Getter(b.Columns[i], column.Type)
				for row := range b.Rows {
					if !reflect.DeepEqual(get(row), rowAt(total + row)[i]) {
						t.Fatalf("%s: row %d differs in column %s", name, total+row, column.Name)
					}
				}
			}
			total += b.Rows
			return nil
		}))
		if total != rows {
			t.Errorf("%s: got %d rows", name, total)
		}
	}
}

// This is the example in Parquet's specification.
func TestDeprecatedLevelsStartWithTheHighestBit(t *testing.T) {
	runs, rest, err := cutOldLevels([]byte{0b00000101, 0b00111001, 0b01110111, 42}, 3, 8)
	must(t, err)
	levels, err := readLevels(nil, &runs, 8, 7)
	must(t, err)
	if !slices.Equal(levels, []uint32{0, 1, 2, 3, 4, 5, 6, 7}) || !slices.Equal(rest, []byte{42}) {
		t.Errorf("got %v, and then %v", levels, rest)
	}
}
