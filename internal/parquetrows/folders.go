package parquetrows

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/table"
)

// nullFolder is what Hive and Spark call a NULL.
const nullFolder = "__HIVE_DEFAULT_PARTITION__"

// folderTypesKey names the entry of a footer that has the types of the folders' columns, which their names alone do not show.
const folderTypesKey = "dalang.folders.v1"

// A folder is one named like key=value.
type folder struct{ key, value string }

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

func folderName(key string, v table.Vector, t table.Type, row int) string {
	name, value := escape(key), escape(table.Format(v, t, row))
	if strings.HasPrefix(key, "_") || strings.HasPrefix(key, ".") {
		name = escapeFirst(key) // or it would be hidden
	}
	if v.IsNull(row) {
		value = nullFolder
	} else if value == nullFolder {
		value = escapeFirst(value)
	}
	return name + "=" + value
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// foldersOf lists those that a file is directly inside of, from the outermost. Their values are still escaped.
func foldersOf(path string) (folders []folder) {
	names := strings.Split(filepath.ToSlash(path), "/")
	for _, name := range slices.Backward(names[:len(names)-1]) {
		key, value, found := strings.Cut(name, "=")
		if !found || key == "" {
			break
		}
		folders = slices.Insert(folders, 0, folder{unescape(key), value})
	}
	return folders
}

// narrowestType is the first that writes the value just as it is, so that 007 stays text.
func (f folder) narrowestType() table.Type {
	for _, kind := range []table.Kind{table.Null, table.Int, table.Date, table.Bool} {
		if v, err := f.vector(table.Of(kind)); err == nil && (v.IsNull(0) || table.Format(v, table.Of(kind), 0) == f.value) {
			return table.Of(kind)
		}
	}
	return table.Of(table.Text)
}

func (f folder) vector(t table.Type) (table.Vector, error) {
	if f.value == nullFolder {
		return table.NullVector(t, 1), nil
	} else if t.Kind == table.Null {
		return table.Vector{}, errors.New("it is not NULL")
	}
	v, from := table.Scalar(unescape(f.value))
	return table.Convert(v, from, t, t.Kind != table.Bytes)
}
