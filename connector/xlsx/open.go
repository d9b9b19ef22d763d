package xlsx

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/filerows"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/system/storage"
)

// A surveyed is one workbook, with the table that was found in it.
type surveyed struct {
	storage.File
	layout
	rows     int
	warnings []string
	findings []format.Finding
}

func (l location) open(ctx context.Context, job *step.Job, fields table.Fields) (format.Table, error) {
	listed, err := format.ListTable(ctx, job, l.url, endings)
	if err != nil {
		return nil, err
	}
	// Excel keeps such a file beside each workbook that is open.
	listed = slices.DeleteFunc(listed, func(f storage.File) bool { return strings.HasPrefix(path.Base(f.URL), "~$") })
	turns := make(chan struct{}, runtime.GOMAXPROCS(0)) // each holds the texts of a workbook
	books, err := storage.Map(ctx, listed, func(ctx context.Context, f storage.File) (*surveyed, error) {
		turns <- struct{}{}
		defer func() { <-turns }()
		return l.inspect(ctx, f, textLimit(job, len(listed)))
	})
	if err != nil {
		return nil, err
	}
	declared, _ := l.text.Check() // ReadOp has checked them
	warnings := l.settleTypes(books, l.text.KnownColumns(ctx, fields), declared, fields)
	var files []*filerows.File
	for _, book := range books {
		files = append(files, book.file())
		for _, warning := range book.warnings {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	t, err := l.Unite(ctx, job, l.url, files, declared...)
	if err != nil {
		return nil, err
	}
	for _, c := range declared {
		if _, err := table.FindField(c.Name, t.Schema().Names()); err != nil && len(t.Schema()) > 0 {
			return nil, fmt.Errorf("%s: in the types of columns: %w", storage.Redact(l.url), err)
		}
	}
	const mostWarnings = 20
	for _, warning := range warnings[:min(len(warnings), mostWarnings)] {
		t.Warnings = append(t.Warnings, storage.Redact(l.url)+": "+warning)
	}
	t.WorkPerValue, t.Layout, t.Findings = time.Microsecond, "a sheet of a workbook", commonFindings(books)
	return t, nil
}

func (l location) inspect(ctx context.Context, f storage.File, textLimit int64) (*surveyed, error) {
	book := &surveyed{File: f}
	if f.Size == 0 {
		return book, nil
	}
	return book, format.WithFile(ctx, f, func(file storage.Reader) error {
		if format.IsCompressed(f.URL) {
			return errors.New("a workbook is read from its end; decompress it first")
		}
		w, err := openWorkbook(f, file)
		if err != nil {
			return err
		}
		if w.mostBytesOfTexts() > largeTextBytes {
			largeTexts.Lock()
			defer largeTexts.Unlock()
		}
		if err := w.readTexts(textLimit); err != nil {
			return err
		}
		s, err := l.survey(ctx, w)
		if err != nil {
			return err
		}
		book.grid, book.rows, book.warnings = s.grid, s.rows, s.warnings
		book.numbers, book.columns = s.columns(w.isOwn)
		book.findings = []format.Finding{{Option: "sheet", Value: s.grid.sheet}, {Option: "header", Value: s.hasHeader}}
		if len(book.numbers) > 0 {
			corner := cellName(book.numbers[0], s.top)
			cells := corner + ":" + columnName(book.numbers[len(book.numbers)-1])
			if given, _ := parseArea(l.cells); given.bottom < mostRows {
				cells += fmt.Sprint(given.bottom)
			}
			book.findings = append(book.findings, format.Finding{Option: "range", Value: cells})
		}
		return nil
	})
}

func commonFindings(books []*surveyed) (common []format.Finding) {
	for _, book := range books {
		if common == nil {
			common = slices.Clone(book.findings)
		} else if book.findings != nil {
			common = slices.DeleteFunc(common, func(f format.Finding) bool { return !slices.Contains(book.findings, f) })
		}
	}
	// Header turns off the search for titles, so it pins nothing without the range.
	if !slices.ContainsFunc(common, func(f format.Finding) bool { return f.Option == "range" }) {
		return slices.DeleteFunc(common, func(f format.Finding) bool { return f.Option == "header" })
	}
	return common
}

// settleTypes gives the columns of one name the same type in every workbook, and returns the doubts about those.
// all starts with those that are known.
func (l location) settleTypes(
	books []*surveyed, all []textrows.Column, declared table.Schema, fields table.Fields,
) (doubts []string) {
	if l.header != nil && !*l.header {
		for _, book := range books {
			for i := range min(len(book.columns), len(fields)) {
				book.columns[i].Name = fields[i].Name
			}
		}
	}
	var union filerows.Union
	var known []string
	for _, c := range all {
		known = append(known, c.Name)
	}
	union.Place(known)
	placed := make([][]int, len(books))
	for i, book := range books {
		placed[i] = union.Place(book.schema().Names())
		for j, position := range placed[i] {
			if position == len(all) {
				all = append(all, book.columns[j])
			} else {
				all[position] = mergeColumns(all[position], book.columns[j])
			}
		}
	}
	// A name that no sheet has may be that of a folder.
	for _, c := range declared {
		if position, err := table.FindField(c.Name, union.Names); err == nil {
			all[position] = all[position].Declared(c.Type)
		}
	}
	for _, f := range fields {
		if position, err := table.FindField(f.Name, union.Names); err == nil {
			all[position] = all[position].ForField(f)
		}
	}
	for i, book := range books {
		for j, position := range placed[i] {
			own := book.columns[j]
			book.columns[j] = all[position]
			book.columns[j].Name, book.columns[j].Mark, book.columns[j].Order = own.Name, own.Mark, own.Order
		}
	}
	for _, c := range all {
		if c.Doubt != "" {
			doubts = append(doubts, c.Doubt)
		}
	}
	return doubts
}

// mergeColumns is Merge, but goes by the types where a column has no value: a sheet is never only sampled.
func mergeColumns(a, b textrows.Column) textrows.Column {
	switch {
	case a.Type.Kind == table.Null:
		b.Name = a.Name
		return b
	case b.Type.Kind == table.Null:
		return a
	case a.Type.Kind == table.Time && b.Type.Kind == table.Interval:
		a.Type = b.Type // as within one sheet
	case a.Type.Kind == table.Interval && b.Type.Kind == table.Time:
		b.Type = a.Type
	}
	return a.Merge(b)
}

func (book *surveyed) file() *filerows.File {
	f := &filerows.File{File: book.File, Columns: book.schema(), Rows: float64(book.rows)}
	if book.rows > 0 {
		f.Layout = book.layout
	}
	return f
}
