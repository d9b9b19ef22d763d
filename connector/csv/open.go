package csv

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/system/storage"
)

// A survey gathers the columns of all the files, by name. Each file keeps its own way of writing numbers and dates.
type survey struct {
	location
	fields  table.Fields
	columns []textrows.Column
	// byName lists the columns whose names are alike but for case and spacing.
	byName   map[string][]int
	warnings []string
	// linesAbove counts those above the headers, and title is one of them.
	linesAbove int
	title      string
	// orders lists those of the dates in the files with each delimiter.
	orders map[byte][]string
	// cells has, for each file, the cell of each column that it has.
	cells map[*layout]map[int]int
	// findings are those that all the files share.
	findings []format.Finding
	// withoutHeader and withHeader are the URLs of a file that was found to have no header, and of one that has.
	withoutHeader, withHeader string
}

func (l location) open(ctx context.Context, job *step.Job, fields table.Fields) (format.Table, error) {
	s := &survey{
		location: l,
		fields:   fields,
		byName:   map[string][]int{},
		orders:   map[byte][]string{},
		cells:    map[*layout]map[int]int{},
	}
	listed, err := format.ListTable(ctx, job, l.url, endings)
	if err != nil {
		return nil, err
	}
	known := map[int]int{}
	for i, c := range l.KnownColumns(ctx, fields) {
		known[s.add(c, known)] = i
	}
	files, err := textrows.Inspect(ctx, listed, l.Options, l.ExtentFor(job, l.url, fields), s.look)
	if err != nil {
		return nil, err
	}
	if s.columns == nil {
		s.addUnseen()
	}
	for _, c := range l.OriginColumns(files) {
		s.add(c, nil)
	}
	columns, positions, err := s.choose()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", storage.Redact(l.url), err)
	}
	if fields == nil && s.showsNoOrder(files) {
		for i, c := range columns {
			columns[i] = c.WithAmbiguousDatesAsText()
		}
	}
	for _, f := range files {
		if found, hasRows := f.Layout.(*layout); hasRows {
			if err := s.connect(f, found, columns, positions); err != nil {
				return nil, fmt.Errorf("%s: %w", f.URL, err)
			}
		}
	}
	t := textrows.Table{URL: l.url, Files: files, Columns: columns, Warnings: append(s.warnings, s.passedOver()...)}
	t.Layout, t.Findings = "delimited text", s.findings
	t.NoteGuesses(job, false)
	t.Sink, err = textrows.RejectsAt(ctx, job, l.Rejects, files, func(url string) format.Location { return File(url) })
	return t, err
}

// showsNoOrder reports whether all the rows have been looked at, and no date among them shows its order.
func (s *survey) showsNoOrder(files []*textrows.File) bool {
	for _, orders := range s.orders {
		if len(orders) > 0 {
			return false
		}
	}
	return !slices.ContainsFunc(files, func(f *textrows.File) bool { return !f.IsSurveyed })
}

// addUnseen gives files that have not even a header the columns that the job names.
func (s *survey) addUnseen() {
	declared, _ := s.Check()
	for _, name := range slices.Concat(declared.Names(), s.fields.Schema().Names()) {
		s.add(textrows.Column{Column: table.Column{Name: name}, Inferred: true, Blank: true}, nil)
	}
}

// passedOver tells of the lines above the headers, if there were any.
func (s *survey) passedOver() []string {
	if s.linesAbove == 0 {
		return nil
	}
	warning := fmt.Sprintf("lines above the header that were passed over: %d", s.linesAbove)
	if s.title != "" {
		warning += ", such as " + table.Quote(s.title)
	}
	return []string{warning + "; the option Skip (skip => 1 in SQL) says how many there are"}
}

// connect tells a file which of its cells each of the table's columns is.
func (s *survey) connect(f *textrows.File, found *layout, columns []textrows.Column, positions []int) error {
	for i, position := range positions {
		cell, present := s.cells[found][position]
		if !present {
			cell = -1
			inFolder, err := f.TakeFromFolder(i, columns[i])
			if err != nil {
				return err
			}
			if !inFolder && columns[i].Required {
				return table.NoSuch("column", columns[i].Name, found.names)
			}
		} else if orders := s.orders[found.delimiter]; found.styles[cell].order == "" && len(orders) == 1 {
			found.styles[cell].order = orders[0] // one day's file may have no date that shows it
		}
		found.positions = append(found.positions, cell)
	}
	return nil
}

// choose returns the columns of the table, and where each is among all that the files have.
func (s *survey) choose() (columns []textrows.Column, positions []int, _ error) {
	var names []string
	for i, c := range s.columns {
		names, positions = append(names, c.Name), append(positions, i)
	}
	declared, _ := s.Check()
	for _, c := range declared {
		i, err := table.FindField(c.Name, names)
		if err != nil {
			return nil, nil, fmt.Errorf("in the types of columns: %w", err)
		}
		s.columns[i] = s.columns[i].Declared(c.Type)
	}
	if s.fields == nil {
		return s.columns, positions, nil
	}
	positions = nil
	for _, f := range s.fields {
		i, err := table.FindField(f.Name, names)
		if err != nil {
			return nil, nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		columns, positions = append(columns, s.columns[i].ForField(f)), append(positions, i)
		columns[len(columns)-1].Name = f.Name
	}
	return columns, positions, nil
}

func addOnce(list *[]string, item string) {
	if item != "" && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

func (s *survey) look(sample *textrows.Sample) error {
	found, err := s.sniff(sample, s.givenDialect(sample.URL))
	if found == nil {
		return err
	}
	sample.Layout = found
	if err := s.checkHeader(sample.URL, found); err != nil {
		return err
	}
	if found.isHeadless {
		copy(found.names, s.fields.Schema().Names())
	}
	if err := s.CheckOrigin(sample.File.File, found.names, s.LineColumn); err != nil {
		return err
	}
	sample.PreferOwn(func(key string) bool { return table.MatchField(key, found.names) != nil })
	s.linesAbove += found.linesAbove
	s.title = cmp.Or(s.title, found.title)
	for _, warning := range found.warnings {
		addOnce(&s.warnings, warning)
	}
	evidence, err := found.weigh(sample, s.header == nil, s.fields != nil)
	if err != nil {
		return err
	}
	style := textrows.StyleOf(s.Options, evidence, found.delimiter, sample.IsSurveyed)
	cells := map[int]int{}
	orders := s.orders[found.delimiter]
	var columns []textrows.Column
	for cell, name := range found.names {
		c := style.Column(name, evidence[cell])
		found.styles = append(found.styles, cellStyle{c.Mark, c.PresumesMark, c.Order, c.MayList, c.Patterns})
		columns, cells[s.add(c, cells)] = append(columns, c), cell
		addOnce(&orders, c.Order)
	}
	s.noteFindings(found.findings(columns))
	s.cells[found], s.orders[found.delimiter] = cells, orders
	return nil
}

// checkHeader refuses a file that seems to have none, where its columns would have to be matched by their places:
// with the fields of a struct, or with those of files that have one.
func (s *survey) checkHeader(url string, found *layout) error {
	if found.isHeadless {
		s.withoutHeader = cmp.Or(s.withoutHeader, url)
	} else {
		s.withHeader = cmp.Or(s.withHeader, url)
	}
	switch {
	case s.header != nil || s.withoutHeader == "":
		return nil
	case s.withHeader != "":
		const text = "%s seems to have a header and %s none; " +
			"read them apart, or use the option Header (header => false or true in SQL)"
		return fmt.Errorf(text, storage.Redact(s.withHeader), storage.Redact(s.withoutHeader))
	case s.fields != nil:
		return fmt.Errorf("line %d: %w", found.skipped+1, errRowOrHeader)
	}
	return nil
}

// add merges a file's column with the one of its name that the file has not taken, an exact match first.
func (s *survey) add(c textrows.Column, taken map[int]int) int {
	alike := slices.DeleteFunc(slices.Clone(s.byName[table.Bare(c.Name)]), func(i int) bool {
		_, isTaken := taken[i]
		return isTaken
	})
	if len(alike) == 0 {
		s.columns, s.byName[table.Bare(c.Name)] = append(s.columns, c), append(s.byName[table.Bare(c.Name)], len(s.columns))
		return len(s.columns) - 1
	}
	i := alike[max(slices.IndexFunc(alike, func(i int) bool { return s.columns[i].Name == c.Name }), 0)]
	s.columns[i] = s.columns[i].Merge(c)
	return i
}
