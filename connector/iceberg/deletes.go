package iceberg

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table/dv"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/parquetrows"
	"github.com/dalang/dalang/internal/system/storage"
)

// The columns of a file of position deletes.
var (
	pathField = field{
		Column:  table.Column{Name: "file_path", Type: table.Of(table.Text)},
		ID:      2147483546,
		Aliases: []string{"file_path"},
	}
	positionField = field{
		Column:  table.Column{Name: "pos", Type: table.Of(table.Int)},
		ID:      2147483545,
		Aliases: []string{"pos"},
	}
)

// A deleteFile has equality deletes if it has keys, a deletion vector if that
// span is set, and otherwise position deletes.
type deleteFile struct {
	storage.File
	rows   int64
	keys   []field
	vector storage.Span
}

// deleted is what one such file holds.
type deleted struct {
	// positions goes by the path of a data file. A vector is under the empty one.
	positions map[string]*dv.RoaringPositionBitmap
	keys      []string
}

func (d *deleteFile) load(t *step.Task) (*deleted, error) {
	all := &deleted{positions: map[string]*dv.RoaringPositionBitmap{}}
	if d.vector.End > 0 {
		return all, format.WithFile(t.Context, d.File, func(contents storage.Reader) error {
			if d.vector.Start < 0 || d.vector.Start > d.vector.End || d.vector.End > d.Size {
				return fmt.Errorf("the deletion vector at byte %d lies outside it", d.vector.Start)
			}
			data := make([]byte, d.vector.End-d.vector.Start)
			_, err := contents.ReadAt(data, d.vector.Start)
			if err == nil {
				all.positions[""], err = dv.DeserializeDV(data, d.rows)
			}
			return err
		}, d.vector)
	}
	selection := parquetrows.Selection{
		File:      d.File,
		Span:      storage.Span{End: math.MaxInt64},
		Fields:    d.keys,
		Condition: expr.True,
		Whole:     true,
		Eager:     true,
	}
	if d.keys == nil {
		selection.Fields = []field{pathField, positionField}
	}
	var keys table.Keys
	return all, format.WithFile(t.Context, d.File, func(contents storage.Reader) error {
		return selection.Read(t, contents, new(parquetrows.FooterCache), func(_ int64, b *table.Batch) error {
			b = b.Plain(nil)
			if d.keys != nil {
				for _, key := range keys.Of(b.Columns, b.Rows) {
					all.keys = append(all.keys, strings.Clone(key))
				}
				return nil
			}
			for row, path := range b.Columns[0].As[string]() {
				if all.positions[path] == nil {
					all.positions[strings.Clone(path)] = dv.NewRoaringPositionBitmap()
				}
				all.positions[path].Set(uint64(b.Columns[1].As[int64]()[row]))
			}
			return nil
		})
	}, format.Tail(d.File))
}

// A deleteCache has what a worker's latest piece needed, since the next usually needs the same.
type deleteCache struct {
	files map[string]*deleted
	// sets has the keys of several files together, by the names of those.
	sets map[string]map[string]bool
}

// A filter tells the live rows of one data file.
type filter struct {
	positions []*dv.RoaringPositionBitmap
	equal     []equality
	keys      table.Keys
}

type equality struct {
	columns []int
	deleted map[string]bool
}

// filterFor adds to fields the columns that the piece's equality deletes compare.
func (c *deleteCache) filterFor(t *step.Task, p piece, fields *[]field) (*filter, error) {
	nameOf := func(d *deleteFile) string { return fmt.Sprint(d.URL, d.vector) }
	loaded, err := storage.Map(t.Context, p.file.deletes, func(_ context.Context, d *deleteFile) (*deleted, error) {
		if known := c.files[nameOf(d)]; known != nil {
			return known, nil
		}
		return d.load(t)
	})
	if err != nil {
		return nil, &storage.Error{Err: fmt.Errorf("the deletes of %s cannot be applied: %w", p.file.URL, err)}
	}
	f, next := new(filter), deleteCache{map[string]*deleted{}, map[string]map[string]bool{}}
	// Files that compare the same columns share one set, so that a row is looked up once however many there are.
	var names []string
	var groups [][]*deleted
	for i, d := range p.file.deletes {
		next.files[nameOf(d)] = loaded[i]
		for _, path := range []string{"", p.file.path} {
			if positions := loaded[i].positions[path]; positions != nil {
				f.positions = append(f.positions, positions)
			}
		}
		if d.keys == nil {
			continue
		}
		columns := positionsIn(fields, d.keys)
		group := slices.IndexFunc(f.equal, func(e equality) bool { return slices.Equal(e.columns, columns) })
		if group < 0 {
			group = len(f.equal)
			f.equal = append(f.equal, equality{columns: columns})
			names = append(names, "")
			groups = append(groups, nil)
		}
		names[group] += nameOf(d)
		groups[group] = append(groups[group], loaded[i])
	}
	for i, name := range names {
		next.sets[name] = c.sets[name]
		if next.sets[name] == nil {
			next.sets[name] = unite(groups[i])
		}
		f.equal[i].deleted = next.sets[name]
	}
	*c = next
	return f, nil
}

func unite(files []*deleted) map[string]bool {
	set := map[string]bool{}
	for _, file := range files {
		for _, key := range file.keys {
			set[key] = true
		}
	}
	return set
}

// positionsIn finds keys among fields, and adds those that are missing.
func positionsIn(fields *[]field, keys []field) (positions []int) {
	for _, key := range keys {
		position := slices.IndexFunc(*fields, func(f field) bool { return f.ID == key.ID })
		if position < 0 {
			position, *fields = len(*fields), append(*fields, key)
		}
		positions = append(positions, position)
	}
	return positions
}

// live returns the rows of a batch that are not deleted, or nil if that is all of them.
func (f *filter) live(first int64, b *table.Batch) []int32 {
	if f.positions == nil && f.equal == nil {
		return nil
	}
	rows := slices.Clone(table.Every(b.Rows))
	for _, deleted := range f.positions {
		rows = slices.DeleteFunc(rows, func(row int32) bool { return deleted.Contains(uint64(first) + uint64(row)) })
	}
	for _, e := range f.equal {
		keys := f.keys.Of(b.Pick(e.columns).Columns, b.Rows)
		rows = slices.DeleteFunc(rows, func(row int32) bool { return e.deleted[keys[row]] })
	}
	if len(rows) == b.Rows {
		return nil
	}
	return rows
}
