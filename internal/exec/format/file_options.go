package format

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// FileOptions are those that every format of files takes. A connector's location has them, and the connector has a
// function that sets each, which it gives to WithFileOptions.
type FileOptions struct {
	// PartitionBy names the columns whose values name the folders that rows are written to.
	PartitionBy []string
	// Compression is for the connector to pass on: to CompressedName if it writes text, or else to its own encoder.
	Compression string
	// FileBytes is the size that the parts of a folder should have, or 0 for DefaultFileBytes.
	FileBytes int64
	// FileColumn, if set, names a column that has the URL of each row's file.
	FileColumn string
}

// DefaultFileBytes is large enough that listing and opening files costs little, and small enough to share them out.
const DefaultFileBytes = 128 << 20

// WithFileOptions returns a connector's own options, and those that set its FileOptions.
func WithFileOptions[Option any](
	own OptionTable[Option], partitionBy func(...string) Option, compression func(string) Option,
	fileSize func(int64) Option, fileColumn func(string) Option,
) OptionTable[Option] {
	all := maps.Clone(own)
	all["partition_by"] = Takes(func(list string) Option { return partitionBy(SplitNames(list)...) })
	all["compression"] = Takes(compression)
	all["file_size"] = takesSize(fileSize)
	all["file_column"] = Takes(fileColumn)
	return all
}

// SplitNames takes some with commas between them.
func SplitNames(list string) (names []string) {
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

func takesSize[Option any](option func(int64) Option) OptionMaker[Option] {
	return func(given any) (Option, error) {
		bytes, err := humanize.ParseBytes(fmt.Sprint(given))
		if err != nil || bytes == 0 || bytes > math.MaxInt64 {
			return *new(Option), fmt.Errorf("is %v, but must be a number of bytes or a size such as '256MB'", given)
		}
		return option(int64(bytes)), nil
	}
}

// ConstantsOf returns the columns that have one value in a whole file: those of its folders, and then its URL.
// A reader treats them all alike, and so skips files by a condition on any.
func (o FileOptions) ConstantsOf(f storage.File) []Partition {
	constants := PartitionsOf(f)
	if o.FileColumn == "" {
		return constants
	}
	return append(constants, Partition{Key: o.FileColumn, Value: storage.Redact(f.URL), IsText: true})
}

// CheckOrigin refuses a file that has, or whose folders have, a column with the name of FileColumn. It does the same
// for the one that a format's own option adds for the number of a line or a row, unless that is empty.
func (o FileOptions) CheckOrigin(f storage.File, stored []string, numberColumn string) error {
	taken := slices.Clone(stored)
	for _, p := range PartitionsOf(f) {
		taken = append(taken, p.Key)
	}
	for _, name := range []string{o.FileColumn, numberColumn} {
		if name != "" && table.MatchField(name, taken) != nil {
			const text = "%s has a column %q already, so the one that says where a row came from needs another name"
			return fmt.Errorf(text, storage.Redact(f.URL), name)
		}
		taken = append(taken, name)
	}
	return nil
}

// textCompressions has the endings, by the names that Spark and DuckDB give them.
var textCompressions = map[string]compression{
	"uncompressed": plain, "gzip": gzipCompressed, "zstd": zstdCompressed, "bzip2": bzip2Compressed,
}

// CompressedName returns the URL to give TextRows, whose ending says how text is compressed.
func (o FileOptions) CompressedName(url string) (string, error) {
	if o.Compression == "" {
		return url, nil
	}
	wanted, exists := textCompressions[strings.ToLower(o.Compression)]
	switch named := compressionOf(url); {
	case !exists:
		return "", table.NoSuch("compression", o.Compression, slices.Sorted(maps.Keys(textCompressions)))
	case named == wanted:
		return url, nil
	case named != plain:
		return "", fmt.Errorf("the compression is %s, but the name ends in %s", o.Compression, named)
	case !storage.IsFolder(url):
		const text = "other programs tell a compression by the ending, so the name of a file with %s must end in %s"
		return "", fmt.Errorf(text, o.Compression, wanted)
	}
	return strings.TrimRight(url, "/") + string(wanted) + "/", nil
}

// Write returns the op of a connector's sink. formatOf is given the columns that the files themselves hold.
func (o FileOptions) Write(
	url string, t codec.Type, mode storage.Mode, formatOf func(table.Schema) (FileFormat, error),
) (plan.Op, error) {
	switch {
	case o.FileBytes < 0:
		return nil, fmt.Errorf("the size of a file is %d, but must be positive", o.FileBytes)
	case len(o.PartitionBy) > 0 && !storage.IsFolder(url):
		return nil, errors.New("partition_by writes a folder, so the URL must end in /")
	case o.FileBytes > 0 && !storage.IsFolder(url):
		return nil, errors.New("file_size is for the parts of a folder, so the URL must end in /")
	}
	o.FileBytes = cmp.Or(o.FileBytes, DefaultFileBytes)
	return tableSink{FileOptions: o, url: url, mode: mode, formatOf: formatOf}, CheckRows(t)
}

type tableSink struct {
	FileOptions
	url, credentials string
	mode             storage.Mode
	formatOf         func(table.Schema) (FileFormat, error)
	// replaced is that of a storage.Target.
	replaced func(old, added []string) ([]string, error)
}

func (s tableSink) Profile() plan.Profile {
	return plan.Profile{Kind: "Write", Writes: true, Detail: storage.Redact(s.url)}
}

func (s tableSink) For(schema table.Schema) (plan.Op, error) {
	format, err := s.arrangement(schema)
	if err != nil {
		return nil, err
	}
	w := writeFiles{kind: "Write", url: s.url, mode: s.mode, format: format, credentials: s.credentials}
	w.packing, w.replaced = format.Packing, s.replaced
	if declarer, declares := format.FileFormat.(Declarer); declares {
		formatOf := func(columns table.Schema) (FileFormat, error) { return s.arrangement(columns) }
		w.units = &timeUnits{Declarer: declarer, given: schema, stored: schema, formatOf: formatOf, format: format}
	}
	return w, nil
}

func (s tableSink) arrangement(columns table.Schema) (Arrangement, error) {
	keys, err := findKeys(s.PartitionBy, columns)
	if err != nil {
		return Arrangement{}, err
	}
	a := Arrange(nil, columns, keys, s.FileBytes)
	a.FileFormat, err = s.formatOf(columns.Pick(a.stored))
	if noter, notes := a.FileFormat.(FolderNoter); notes && err == nil && keys != nil {
		a.FileFormat = noter.InFolders(columns.Pick(keys), nil)
	}
	return a, err
}

// findKeys returns the positions of the columns that are to name folders.
func findKeys(names []string, columns table.Schema) (keys []int, _ error) {
	for _, name := range names {
		position, err := table.FindField(name, columns.Names())
		if err != nil {
			return nil, fmt.Errorf("partition_by: %w", err)
		}
		if c := columns[position]; c.Type.Kind.IsNested() || c.Type.Kind == table.JSON || c.Name == "" {
			return nil, fmt.Errorf("partition_by: column %q, a %v, cannot name a folder", name, c.Type)
		}
		if slices.Contains(keys, position) {
			return nil, fmt.Errorf("partition_by names column %q twice", name)
		}
		keys = append(keys, position)
	}
	if keys == nil {
		return nil, nil
	}
	if len(keys) == len(columns) {
		return nil, errors.New("partition_by names every column, but a file must hold at least one")
	}
	return keys, CheckNames(columns)
}
