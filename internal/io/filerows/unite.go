package filerows

import (
	"context"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
)

// A Union gives each name of a column one position, as the files are met.
type Union struct {
	Names []string
	// byBareName lists the positions of the names that are alike but for case and spacing.
	byBareName map[string][]int
}

// Place returns the positions of one file's columns, and adds those that are new. An exact match comes first.
func (u *Union) Place(names []string) []int {
	if u.byBareName == nil {
		u.byBareName = map[string][]int{}
	}
	positions := slices.Repeat([]int{-1}, len(names))
	taken := map[int]bool{}
	isExact := func(a, b string) bool { return a == b }
	isAlike := func(a, b string) bool { return table.Match(a, []string{b}) != nil }
	for _, matches := range []func(a, b string) bool{isExact, isAlike} {
		for i, name := range names {
			for _, position := range u.byBareName[table.Bare(name)] {
				if positions[i] < 0 && !taken[position] && matches(name, u.Names[position]) {
					positions[i], taken[position] = position, true
				}
			}
		}
	}
	for i, name := range names {
		if positions[i] < 0 {
			positions[i] = len(u.Names)
			u.Names = append(u.Names, name)
			u.byBareName[table.Bare(name)] = append(u.byBareName[table.Bare(name)], positions[i])
		}
	}
	return positions
}

// Unite returns the table with every column that some file or folder has, in a type that holds all of its values.
// declared may give the types of the folders' columns.
func (o Options) Unite(
	ctx context.Context, job *step.Job, url string, files []*File, declared ...table.Column,
) (Table, error) {
	t := Table{url: url, files: files}
	var union Union
	known := format.KnownColumns(ctx, o.RowColumn)
	union.Place(known.Names())
	placed := make([][]int, len(files))
	for i, f := range files {
		if err := o.CheckOrigin(f.File, f.Columns.Names(), o.RowColumn); err != nil {
			return t, err
		}
		f.constants, placed[i] = o.ConstantsOf(f.File), union.Place(f.Columns.Names())
	}
	t.all = make(table.Schema, len(union.Names))
	copy(t.all, known)
	isStored := make([]bool, len(t.all))
	for i, f := range files {
		for j, c := range f.Columns {
			column := &t.all[placed[i][j]]
			isStored[placed[i][j]] = true
			common, ok := table.Common(column.Type, c.Type)
			if !ok {
				return t, fmt.Errorf("column %q is %v in %s, but %v in other files", c.Name, c.Type, f.URL, column.Type)
			}
			column.Name, column.Type = union.Names[placed[i][j]], common
		}
	}
	t.addFolderColumns(&union, isStored, declared)
	if o.RowColumn != "" {
		t.all = append(t.all, table.Column{Name: o.RowColumn, Type: table.Of(table.Int)})
	}
	for i, f := range files {
		f.sources = slices.Repeat([]source{{position: isConstant}}, len(t.all))
		if o.RowColumn != "" {
			f.sources[len(t.all)-1].position = isRowNumber
		}
		for j, position := range placed[i] {
			f.sources[position].position = j
			if err := format.CheckZone(job, f.File, f.Columns[j], t.all[position].Type); err != nil {
				return t, err
			}
		}
		if err := t.setFolderValues(f, &union); err != nil {
			return t, err
		}
	}
	for position := range t.all {
		t.positions = append(t.positions, position)
	}
	return t, nil
}

// addFolderColumns gives the table a column for each key that no file stores.
func (t *Table) addFolderColumns(union *Union, isStored []bool, declared table.Schema) {
	var partitions []format.Partition
	for _, f := range t.files {
		partitions = append(partitions, f.constants...)
	}
	for _, c := range format.PartitionColumns(partitions) {
		if given := table.MatchField(c.Name, declared.Names()); given != nil {
			c.Type = declared[given[0]].Type
		}
		position := union.Place([]string{c.Name})[0]
		switch {
		case position == len(t.all):
			t.all = append(t.all, c)
		case t.all[position].Type.Kind == table.Null:
			t.all[position].Type = c.Type
		case position < len(isStored) && !isStored[position]:
			t.all[position].Type = format.WiderKey(t.all[position].Type, c.Type)
		}
	}
}

// setFolderValues gives a file the values of the columns that it does not store.
func (t *Table) setFolderValues(f *File, union *Union) error {
	for _, p := range f.constants {
		position := union.Place([]string{p.Key})[0]
		if f.sources[position].position >= 0 {
			continue
		}
		v, err := p.Vector(t.all[position].Type)
		if err != nil {
			return fmt.Errorf("%s: folder %s: %w", f.URL, p.Key, err)
		}
		f.sources[position].constant = table.Getter(v, t.all[position].Type)(0)
	}
	return nil
}

// CheckAppend refuses to add rows to a folder with a file whose columns they would not go with.
func CheckAppend(old, added table.Schema) error {
	var union Union
	union.Place(old.Names())
	for i, position := range union.Place(added.Names()) {
		if len(old) != len(added) || position >= len(old) {
			return fmt.Errorf("it has the columns %v, but the rows to be added have %v", old, added)
		}
		_, goTogether := table.Common(old[position].Type, added[i].Type)
		if !goTogether || table.AnyLeavesPaired(old[position].Type, added[i].Type, mixesZones) {
			const text = "its column %q is %v, but that of the rows to be added is %v"
			return fmt.Errorf(text, added[i].Name, old[position].Type, added[i].Type)
		}
	}
	return nil
}

// mixesZones holds for local times and instants, which only a session in UTC could read together.
func mixesZones(a, b table.Type) bool {
	return a.Kind.IsTimestamp() && b.Kind.IsTimestamp() && a.Kind.IsZoned() != b.Kind.IsZoned()
}
