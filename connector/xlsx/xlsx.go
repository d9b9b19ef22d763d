// Package xlsx reads and writes tables as sheets of Excel's workbooks. Importing it also lets a query read files that
// end in .xlsx or .xlsm, and call xlsx('name', option => value).
//
// The library excelize writes workbooks, and reads their sheets' names, their properties and their styles. The cells
// and their texts are read here, as a stream of XML. excelize tells a cell's type, its style and the merged cells only
// for a sheet that it holds whole in memory, and its own stream takes malformed XML for the end of the sheet.
package xlsx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/filerows"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

// File is one sheet of the workbooks at a URL, which is as for dalang.TextFile. It holds structs or Records.
func File(url string, options ...Option) format.Location {
	l := format.Apply(location{url: url}, options)
	return format.WithCredentials(l, l.credentials)
}

// An Option settles how a file is read or written.
type Option func(*location)

// Sheet names the one to read, in place of the first that is not hidden, or the one that is written.
func Sheet(name string) Option { return func(l *location) { l.sheet = name } }

// Range has only some cells read, such as "B3:F100". "B3:F" goes to the last row, and "B3" to the last column too.
func Range(cells string) Option { return func(l *location) { l.cells = cells } }

// Header says whether the first row has the names of the columns. Either way, the reader then takes all that follows
// for data, and looks for no title, units or totals. So below a title, give Range too.
func Header(has bool) Option { return func(l *location) { l.header = &has } }

// Types gives the types of some columns as SQL does: "zip text, amount decimal(12,2)".
func Types(columns string) Option { return func(l *location) { l.text.Types = columns } }

// DateOrder says whether the text "03/04/2025" is "dmy" or "mdy", or "25/04/03" is "ymd".
func DateOrder(order string) Option { return func(l *location) { l.text.DateOrder = order } }

// DecimalMark says whether the text "1,234" has a decimal comma or a separator of thousands.
func DecimalMark(mark rune) Option { return decimalMark(string(mark)) }

func decimalMark(mark string) Option { return func(l *location) { l.text.DecimalMark = mark } }

// FillMerged gives the value of a merged cell to each cell that it covers, and not only to the first.
func FillMerged() Option { return func(l *location) { l.fillMerged = true } }

// KeepSpaces leaves those at either end of a text.
func KeepSpaces() Option { return func(l *location) { l.keepSpaces = true } }

// KeepEmptyRows gives a row of NULLs for each empty row within the table.
func KeepEmptyRows() Option { return func(l *location) { l.keepEmptyRows = true } }

// Compression has a workbook written "uncompressed", in place of "deflate".
func Compression(name string) Option { return func(l *location) { l.Compression = name } }

// PartitionBy has rows written into folders named like year=2026, a level for each column. The URL ends in /.
func PartitionBy(columns ...string) Option { return func(l *location) { l.PartitionBy = columns } }

// FileSize has the parts of a folder come out near so many bytes, in place of 128 MiB.
func FileSize(bytes int64) Option { return func(l *location) { l.FileBytes = bytes } }

// FileColumn adds a column of this name with the URL of each row's file. A condition on it skips files.
func FileColumn(name string) Option { return func(l *location) { l.FileColumn = name } }

// RowColumn adds a column of this name with the number of each row in its sheet, from 1.
func RowColumn(name string) Option { return func(l *location) { l.RowColumn = name } }

// Credentials names the file of credentials for the store that holds the URL, in place of the session's.
func Credentials(path string) Option { return func(l *location) { l.credentials = path } }

var optionsByName = format.WithFileOptions(format.OptionTable[Option]{
	"sheet":                  format.Takes(Sheet),
	"range":                  format.Takes(Range),
	"header":                 format.Takes(Header),
	"types":                  format.Takes(Types),
	"date_order":             format.Takes(DateOrder),
	"decimal_mark":           format.Takes(decimalMark),
	"fill_merged":            format.Flag(FillMerged),
	"keep_spaces":            format.Flag(KeepSpaces),
	"keep_empty_rows":        format.Flag(KeepEmptyRows),
	"row_column":             format.Takes(RowColumn),
	format.CredentialsOption: format.Takes(Credentials),
}, PartitionBy, Compression, FileSize, FileColumn)

type location struct {
	format.Sealed
	filerows.Options
	// text says how cells of text are read as other types.
	text                           textrows.Options
	url, sheet, cells, credentials string
	// header is nil unless it was given.
	header                                *bool
	fillMerged, keepSpaces, keepEmptyRows bool
}

const ending = ".xlsx"

var endings = []string{ending, ".xlsm"}

func init() { format.Register(plugin.Manifest{Name: "xlsx", Endings: endings}, optionsByName, File) }

func (l location) ReadOp(t codec.Type) (plan.Op, error) {
	_, errOptions := l.text.Check()
	_, errRange := parseArea(l.cells)
	if err := cmp.Or(errOptions, errRange); err != nil {
		return nil, err
	}
	return format.ReadFiles(l.url, t, l.open)
}

func (l location) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	switch {
	case format.IsCompressed(l.url) || format.Ending(l.url) == ".xlsm":
		return nil, errors.New("a workbook is written compressed and without macros, so its name ends in .xlsx")
	case !slices.Contains([]string{"", "deflate", "uncompressed"}, l.Compression):
		return nil, fmt.Errorf("the compression is %q, but must be deflate or uncompressed", l.Compression)
	case l.cells != "":
		return nil, errors.New("a table is written from the cell A1; the option Range is for reading")
	case mode == storage.Append && !storage.IsFolder(l.url):
		return nil, errors.New("rows cannot be added to a workbook; append to a folder, which gets one for each write")
	}
	return l.Write(l.url, t, mode, func(schema table.Schema) (format.FileFormat, error) {
		w := writer{schema: schema, sheet: cmp.Or(l.sheet, "Sheet1"), hasHeader: l.header == nil || *l.header}
		w.isStored = l.Compression == "uncompressed"
		return w, w.check()
	})
}
