package jsonrows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/system/storage"
)

// Files are those of JSON at a URL, in any of its layouts.
type Files struct {
	textrows.Options
	URL string
	// Endings are those of the files that may share a folder.
	Endings []string
	// Records, if set, is the path of the array that has the rows.
	Records string
	// RejectsTo gives the location of bad rows, where their URL does not show a format.
	RejectsTo func(url string) format.Location
}

const recordsOption = "the option Records (records => '%s' in SQL)"

// An opening is what has been found in the files so far.
type opening struct {
	Files
	survey    Survey
	ofStructs bool
	// layouts describes those that were found.
	layouts []string
	rows    int
	// firstProblem is that of the first row which is no JSON.
	firstProblem error
}

// Open is a format.Opener.
func (f Files) Open(ctx context.Context, job *step.Job, fields table.Fields) (format.Table, error) {
	listed, err := format.ListTable(ctx, job, f.URL, f.Endings)
	if err != nil {
		return nil, err
	}
	o := &opening{Files: f, ofStructs: fields != nil}
	files, err := textrows.Inspect(ctx, listed, f.Options, f.ExtentFor(job, f.URL, fields), o.look)
	if err != nil {
		return nil, err
	}
	if o.survey.Empty() && o.firstProblem != nil {
		return nil, o.firstProblem
	}
	t := textrows.Table{URL: f.URL, Files: files, Layout: strings.Join(o.layouts, ", and ")}
	known := f.KnownColumns(ctx, fields)
	o.survey.Folders = slices.Concat(known, f.OriginColumns(files))
	isSurveyed := !slices.ContainsFunc(files, func(f *textrows.File) bool { return !f.IsSurveyed })
	t.Columns, err = o.survey.Columns(f.Options, fields, isSurveyed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", storage.Redact(f.URL), err)
	}
	textrows.KnownFirst(t.Columns, known)
	for _, file := range files {
		for i, c := range t.Columns {
			if _, err := file.TakeFromFolder(i, c); err != nil {
				return nil, fmt.Errorf("%s: %w", file.URL, err)
			}
		}
	}
	t.Findings, t.Warnings = o.findings(t.Columns), o.warnings()
	t.NoteGuesses(job, fields == nil)
	t.Sink, err = textrows.RejectsAt(ctx, job, f.Rejects, files, f.RejectsTo)
	return t, err
}

func (o *opening) look(s *textrows.Sample) error {
	l, err := sniff(s, o.Records)
	if err != nil {
		return err
	}
	l.ofStructs = o.ofStructs
	s.Layout = l
	if !slices.Contains(o.layouts, l.String()) {
		o.layouts = append(o.layouts, l.String())
	}
	before := map[string]int{}
	for _, p := range s.Partitions {
		before[p.Key] = o.survey.Count(p.Key)
	}
	rowsBefore := o.rows
	err = s.Weigh(s.Start, s.Lines, func(b *textrows.Block) func() {
		part := &Survey{reader: objectReader{layout: l}, skipsTally: rowsBefore > 0 || b.Offset > s.Start}
		problem := part.addBlock(b)
		return func() {
			o.survey.rows.merge(&part.rows, mostKeys)
			o.rows += len(b.Rows)
			o.firstProblem = cmp.Or(o.firstProblem, format.InFile(s.File.File, problem))
		}
	})
	if errors.Is(err, textrows.ErrTooLong) && l.framing != inArray {
		return fmt.Errorf("%w. If its rows are in an array under a key, use "+recordsOption, err, "KEY")
	}
	err = cmp.Or(err, o.CheckOrigin(s.File.File, o.survey.rows.keys, o.LineColumn))
	s.Extend(o.rows - rowsBefore)
	s.PreferOwn(func(key string) bool { return o.survey.Count(key) > before[key] })
	return err
}

// addBlock returns the first problem of the rows.
func (s *Survey) addBlock(b *textrows.Block) (first error) {
	l := s.reader.layout
	c := cutter{layout: l}
	c.cut(b)
	for _, row := range b.Rows {
		if row.Problem == nil {
			row.Problem = s.Add(l.asObject(b.Text[row.Start:row.End]))
		}
		if row.Problem != nil && first == nil {
			first = b.Explain(row, l.newline)
		}
	}
	return first
}

func (o *opening) findings(columns []textrows.Column) (findings []format.Finding) {
	if o.Records != "" {
		findings = append(findings, format.Finding{Option: "records", Value: o.Records})
	}
	return append(findings, textrows.DateOrderFinding(columns)...)
}

// warnings tells of a lone object that holds what looks like the rows.
func (o *opening) warnings() []string {
	if o.rows != 1 || o.Records != "" || o.ofStructs {
		return nil
	}
	path, count := o.survey.rows.longestArray()
	if count < 2 {
		return nil
	}
	const text = "it is one object, and so one row; for the %d objects under %q as rows, use " + recordsOption
	return []string{fmt.Sprintf(text, count, path, path)}
}

// longestArray returns the path of the array with the most objects, of those that only objects are around.
func (s *shape) longestArray() (path string, count int) {
	for _, key := range s.keys {
		field := s.fields[key]
		if inner, n := field.longestArray(); n > count {
			path, count = key+"."+inner, n
		}
		if field.element != nil && field.element.fields != nil && field.element.count > count {
			path, count = key, field.element.count
		}
	}
	return path, count
}

// CheckAppend refuses a file that has rows, but not in one array or else not in lines.
func CheckAppend(ctx context.Context, old storage.File, wantsArray bool) error {
	_, err := textrows.Inspect(ctx, []storage.File{old}, textrows.Options{}, textrows.FewRows,
		func(s *textrows.Sample) error {
			text := strings.TrimSpace(s.Text)
			switch {
			case text == "":
			case wantsArray && (text[0] != '[' || len(readHead(text).kinds) > 1):
				return errors.New("this is not one JSON array, so rows cannot be added to it; " +
					"for JSON Lines, write jsonl")
			case !wantsArray && text[0] != '{':
				return errors.New("this is not JSON Lines, so rows cannot be added to it")
			}
			return nil
		})
	return err
}
