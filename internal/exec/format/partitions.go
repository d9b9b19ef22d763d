package format

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/system/storage"
)

// nullPartition is what Hive and Spark call a NULL.
const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// A Partition is a folder named like key=value, which gives the files in it a column.
type Partition struct {
	Key, Value string
	Null       bool
	// IsText says that the column is text, whatever its values look like.
	IsText bool
}

// PartitionOf returns that of one row.
func PartitionOf(key string, v table.Vector, t table.Type, row int) Partition {
	if v.IsNull(row) {
		return Partition{Key: key, Null: true}
	}
	return Partition{Key: key, Value: table.Format(v, t, row)}
}

// Folder returns the partition's name.
func (p Partition) Folder() string {
	key, value := escape(p.Key), escape(p.Value)
	if strings.HasPrefix(key, "_") || strings.HasPrefix(key, ".") {
		key = escapeFirst(p.Key) // or some readers would take it for hidden
	}
	if p.Null {
		value = nullPartition
	} else if value == nullPartition {
		value = escapeFirst(value)
	}
	return key + "=" + value
}

// escape keeps text a single name, on any file system.
func escape(text string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c == 0x7f || strings.IndexByte("\"#%'*/:=?\\{[]^<>|", c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

func escapeFirst(text string) string { return fmt.Sprintf("%%%02X", text[0]) + escape(text[1:]) }

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// PartitionsOf lists those of a file, from the outermost. They are all those below the folder in which the file was
// searched for, and those above that as far as the first folder with an ordinary name.
func PartitionsOf(f storage.File) (partitions []Partition) {
	names := strings.Split(filepath.ToSlash(f.URL), "/")
	folders := names[:len(names)-1]
	searched := len(folders) - 1 - f.Depth
	for i, name := range slices.Backward(folders) {
		key, value, found := strings.Cut(name, "=")
		isPartition := found && key != ""
		if !isPartition && i <= searched {
			break
		}
		if isPartition && value == nullPartition {
			partitions = append(partitions, Partition{Key: unescape(key), Null: true})
		} else if isPartition {
			partitions = append(partitions, Partition{Key: unescape(key), Value: unescape(value)})
		}
	}
	slices.Reverse(partitions)
	markTextKeys(partitions, names[len(names)-1])
	return partitions
}

// Vector returns the partition's value as one row.
func (p Partition) Vector(t table.Type) (table.Vector, error) {
	if p.Null {
		return table.NullVector(t, 1), nil
	}
	if t.Kind == table.Null {
		return table.Vector{}, errors.New("it is not NULL")
	}
	v, from := table.Scalar(p.Value)
	return table.Convert(v, from, t, t.Kind != table.Bytes)
}

// twoDigits is how months, days and hours are written.
var twoDigits = regexp.MustCompile(`^\d\d$`)

// partitionType returns the type of a key's column: the first that would write all its values just as they are, so
// that a code such as 007 stays text. A number of two digits may start with 0.
func partitionType(partitions []Partition) table.Type {
	partitions = slices.DeleteFunc(slices.Clone(partitions), func(p Partition) bool { return p.Null })
	if len(partitions) == 0 {
		return table.Of(table.Null)
	}
	if slices.ContainsFunc(partitions, func(p Partition) bool { return p.IsText }) {
		return table.Of(table.Text)
	}
	_, fraction, _ := strings.Cut(partitions[0].Value, ".")
	candidates := []table.Type{
		table.Of(table.Int),
		table.Of(table.Float),
		table.NumericOf(table.MaxPrecision, min(len(fraction), table.MaxPrecision)),
		table.Of(table.Date),
		table.Of(table.Bool),
	}
	// As numbers, 01 and 1 would be one value.
	values := map[string]bool{}
	for _, p := range partitions {
		values[p.Value] = true
	}
	for value := range values {
		if values["0"+value] {
			return table.Of(table.Text)
		}
	}
	for _, t := range candidates {
		if !slices.ContainsFunc(partitions, func(p Partition) bool { return !p.isWrittenAs(t) }) {
			return t
		}
	}
	return table.Of(table.Text)
}

func (p Partition) isWrittenAs(t table.Type) bool {
	v, err := p.Vector(t)
	if err != nil {
		return false
	}
	written := table.Format(v, t, 0)
	switch t.Kind {
	case table.Int:
		return p.Value == written || twoDigits.MatchString(p.Value)
	case table.Float:
		// Other programs write 2 as 2.0, and go over to an exponent at other sizes.
		plain := strconv.FormatFloat(v.As[float64]()[0], 'f', -1, 64)
		return p.Value == written || p.Value == plain || p.Value == plain+".0"
	}
	return p.Value == written
}

// WiderKey returns the type of a key's column that has the values of two.
func WiderKey(a, b table.Type) table.Type {
	if common, ok := table.Common(a, b); ok {
		return common
	}
	return table.Of(table.Text)
}

// PartitionColumns returns a column for each key of some partitions, in the order in which they first appear.
func PartitionColumns(partitions []Partition) (columns table.Schema) {
	byKey := map[string][]Partition{}
	for _, p := range partitions {
		if byKey[p.Key] == nil {
			columns = append(columns, table.Column{Name: p.Key})
		}
		byKey[p.Key] = append(byKey[p.Key], p)
	}
	for i, c := range columns {
		columns[i].Type = partitionType(byKey[c.Name])
	}
	return columns
}
