package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
)

// A job with a storage.Confinement reads only its folders, and package storage sees to that. This file refuses what
// would reach anything by another way. Its lists say what is allowed, so a new format or option is refused until it is
// added here.

// confinedFormats read all that they need through package storage. Kafka, for one, does not.
var confinedFormats = strings.Fields(`arrow avro csv delta iceberg json jsonl parquet text xlsx`)

// confinedOptions name no other file or server.
var confinedOptions = strings.Fields(`as_of comment compression date_format date_order decimal_mark delimiter encoding
	escape file_column fill_merged header keep_empty_rows keep_spaces line_column null_text prefer_dataset quote quotes
	range records ref replace_invalid row_column sample_all sheet short_rows skip snapshot time_format timestamp_format
	truncate_nanoseconds types version`)

func (b *binder) forbidIfConfined(at place, what string) {
	if b.Job.Stores.Confinement != nil {
		at.fail("%w", storage.Forbidden(what+" is not allowed here, where a query only reads what it has been given"))
	}
}

func (b *binder) checkOptions(src *source) {
	for _, name := range slices.Sorted(maps.Keys(src.options)) {
		if !slices.Contains(confinedOptions, name) {
			b.forbidIfConfined(src.options[name].place, "the option "+name)
		}
	}
}

func (b *binder) checkFormat(src *source, connector format.Connector) {
	if !slices.Contains(confinedFormats, connector.Name) {
		b.forbidIfConfined(src.place, "reading from "+connector.Name)
	}
}
