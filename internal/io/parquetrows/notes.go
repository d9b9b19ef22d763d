package parquetrows

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/table"
)

// notesKey is the footer's entry for what neither Parquet's types nor the names of folders say. It has a JSON array.
const notesKey = "dalang.types.v1"

// A note gives the type of a leaf, or of a folder's column.
type note struct {
	Path pq.ColumnPath `json:"path"`
	// Type is enum, jsonb, time_ns, or interval for one that is stored as text.
	Type   string   `json:"type"`
	Name   string   `json:"name,omitempty"`
	Labels []string `json:"labels,omitempty"`
}

// describeTypes adds that entry to a file that needs it.
func (w writer) describeTypes(s *schema.Schema, entries *metadata.KeyValueMetadata) error {
	var notes []note
	add := func(path pq.ColumnPath, t table.Type) {
		switch {
		case t.Enum != nil:
			notes = append(notes, note{Path: path, Type: "enum", Name: t.Enum.Name, Labels: t.Enum.Labels})
		case t.Canonical:
			notes = append(notes, note{Path: path, Type: "jsonb"})
		case t.Foreign == spelledInterval:
			notes = append(notes, note{Path: path, Type: "interval"})
		}
	}
	for leaf, t := range leafTypes(w.stored) {
		add(s.Column(leaf).ColumnPath(), t)
	}
	for _, c := range w.folders {
		add(pq.ColumnPath{c.Name}, c.Type)
		if c.Type.Kind == table.Time && c.Type.Unit != 0 {
			notes = append(notes, note{Path: pq.ColumnPath{c.Name}, Type: "time_ns"})
		}
	}
	if notes == nil || w.fields != nil {
		return nil
	}
	text, _ := json.Marshal(notes) // text always marshals
	return entries.Append(notesKey, string(text))
}

func isByDalang(footer *metadata.FileMetaData) bool {
	return strings.HasPrefix(footer.GetCreatedBy(), "dalang ") || isOfFirstRelease(footer)
}

type notes []note

// notesOf returns those of a file. pyarrow keeps the entry when it writes other values, which may have other labels.
// So of another writer's file it takes only the intervals, whose text is checked as it is read.
func notesOf(footer *metadata.FileMetaData) (all notes, _ error) {
	entry := footer.KeyValueMetadata().FindValue(notesKey)
	if entry == nil {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(*entry), &all); err != nil {
		return nil, fmt.Errorf("the entry %s of its footer: %w", notesKey, err)
	}
	return slices.DeleteFunc(all, func(n note) bool { return n.Type != "interval" && !isByDalang(footer) }), nil
}

// typeAt returns the type that is meant by the one that is stored at a path.
func (all notes) typeAt(path pq.ColumnPath, stored table.Type) table.Type {
	for _, n := range all {
		switch kind := stored.Kind; {
		case !slices.Equal(n.Path, path):
		case n.Type == "enum" && kind == table.Text:
			stored.Enum = &table.Enum{Name: n.Name, Labels: n.Labels}
		case n.Type == "jsonb" && kind == table.JSON:
			stored = table.JSONB
		case n.Type == "time_ns" && kind == table.Time:
			stored.Unit = time.Nanosecond
		case n.Type == "interval" && kind == table.Text:
			stored = table.Of(table.Interval)
		}
	}
	return stored
}

// adjust gives a leaf the type that is noted for it. The labels and the JSON that dalang wrote need no check.
func (all notes) adjust(l leaf, c *schema.Column) leaf {
	switch t := all.typeAt(c.ColumnPath(), l.typ); {
	case t.Equal(l.typ):
		return l
	case t.Kind == table.Interval:
		return parsedLeaf(t)
	default:
		return unusualLeaf(t, nil)
	}
}
