package parquet_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// The files decimals-v0.parquet, of the first release, and decimals-v1.parquet each have one of these.
type price struct {
	Free   dalang.Decimal
	Fixed  dalang.Decimal `dalang:",decimal(38,9)"`
	Nested []dalang.Decimal
}

func TestUndeclaredDecimals(t *testing.T) {
	h := NewHarness(t, nil)
	d, err := dalang.ParseDecimal("1.5")
	Must(t, err)
	rows := h.FromSlice([]price{{d, d, []dalang.Decimal{d}}})
	path := t.TempDir() + "/t.parquet"
	Must(t, rows.Write(t.Context(), parquet.File(path), dalang.Create))
	read := func(path string) dalang.Table { return h.Read[dalang.Record](parquet.File(path)) }

	const asWritten = `{"Free":1.5,"Fixed":1.500000000,"Nested":[1.5]}`
	WantText(t, read(path), asWritten)
	WantText(t, read("testdata/decimals-v1.parquet"), asWritten)
	WantText(t, read("testdata/decimals-v0.parquet"), `{"Free":1.5,"Fixed":1.5,"Nested":[1.5]}`)
	WantText(t, read(written(t, read(path).Select("Fixed"))), `{"Fixed":1.500000000}`)

	byDuckDB := func(m footer) { m.CreatedBy = new("DuckDB") }
	withEntry := func(key, value string) func(footer) {
		entries := metadata.NewKeyValueMetadata()
		Must(t, entries.Append(key, value))
		return func(m footer) { m.FileMetaData.KeyValueMetadata = entries }
	}
	for _, byAnother := range []func(footer){byDuckDB, withEntry("written-by", "another")} {
		foreign := withFooter(t, "testdata/decimals-v0.parquet", byAnother)
		WantText(t, read(foreign), `{"Free":1.500000000,"Fixed":1.500000000,"Nested":[1.500000000]}`)
	}
	damaged := withFooter(t, path, withEntry("dalang.undeclared-decimals.v1", "Free"))
	WantError(t, ErrorOf(t, read(damaged)), "the entry dalang.undeclared-decimals.v1 of its footer")

	Must(t, rows.Write(t.Context(), parquet.File(path), dalang.Append))
	WantText(t, read(path), asWritten, asWritten)
}
