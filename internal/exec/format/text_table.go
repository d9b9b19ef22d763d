package format

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

// textFunction gives a query the lines of any file, such as a log.
const textFunction = "text"

// It is built in, and so no plug-in.
func init() {
	connectors[textFunction] = newConnector(plugin.Manifest{Name: textFunction}, linesOptions, locateLines)
}

type linesOption func(*linesAt)

var linesOptions = OptionTable[linesOption]{
	"replace_invalid": Flag(func() linesOption { return func(l *linesAt) { l.replaces = true } }),
	"file_column":     Takes(func(name string) linesOption { return func(l *linesAt) { l.FileColumn = name } }),
	"line_column":     Takes(func(name string) linesOption { return func(l *linesAt) { l.lineColumn = name } }),
	CredentialsOption: Takes(func(path string) linesOption { return func(l *linesAt) { l.credentials = path } }),
}

func locateLines(url string, options ...linesOption) Location {
	l := Apply(linesAt{url: url}, options)
	return WithCredentials(l, l.credentials)
}

type linesAt struct {
	Sealed
	FileOptions
	url, credentials, lineColumn string
	// replaces puts U+FFFD for what is not UTF-8.
	replaces bool
}

func (l linesAt) ReadOp(t codec.Type) (plan.Op, error) { return ReadFiles(l.url, t, l.open) }

func (l linesAt) open(ctx context.Context, job *step.Job, _ table.Fields) (Table, error) {
	t := lineTable{replaces: l.replaces, all: table.Schema{
		textOfLine:   {Name: "line", Type: table.Of(table.Text)},
		fileOfLine:   {Name: l.FileColumn, Type: table.Of(table.Text)},
		numberOfLine: {Name: l.lineColumn, Type: table.Of(table.Int)},
	}}
	if err := l.CheckOrigin(storage.File{URL: textFunction}, []string{"line"}, l.lineColumn); err != nil {
		return nil, err
	}
	for position, c := range t.all {
		if c.Name != "" {
			t.positions = append(t.positions, position)
		}
	}
	bound, err := readText{followedFiles: followedFiles{url: l.url}}.Bind(ctx, job)
	t.text, _ = bound.(readText)
	return t, err
}

func (linesAt) WriteOp(codec.Type, storage.Mode) (plan.Op, error) {
	return nil, errors.New("rows cannot be written as plain text; use csv or jsonl")
}

// The columns that a table of lines may have.
const (
	textOfLine = iota
	fileOfLine
	numberOfLine
)

type lineTable struct {
	text      readText
	replaces  bool
	all       table.Schema
	positions []int
	notes     []string
}

func (t lineTable) Schema() table.Schema                    { return t.all.Pick(t.positions) }
func (lineTable) Bounds() []Bounds                          { return nil }
func (lineTable) Rereadable() bool                          { return false }
func (t lineTable) Diagnostics() (notes, warnings []string) { return t.notes, nil }

func (t lineTable) Profile() plan.Profile {
	p := t.text.Profile()
	p.Kind, p.Sampleable = "Read", false
	return p
}

func (t lineTable) Narrow(columns []int, condition *expr.Expr) Table {
	narrowed := t
	narrowed.positions, narrowed.text.files, narrowed.text.starts = nil, nil, nil
	for _, column := range columns {
		narrowed.positions = append(narrowed.positions, t.positions[column])
	}
	for i, f := range t.text.files {
		rangeOf := func(id expr.ID) expr.Range {
			if t.positions[id] != fileOfLine {
				return expr.Range{}
			}
			return expr.Range{Least: storage.Redact(f.URL), Most: storage.Redact(f.URL), NoNulls: true}
		}
		if expr.MayHold(condition, rangeOf) {
			narrowed.text.files = append(narrowed.text.files, f)
			narrowed.text.starts = append(narrowed.text.starts, t.text.starts[i])
		}
	}
	if kept := len(narrowed.text.files); kept < len(t.text.files) {
		narrowed.notes = []string{fmt.Sprintf("reads %d of %d files", kept, len(t.text.files))}
	}
	return narrowed
}

func (t lineTable) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	pieces, size := t.text.pieces(b)
	before := make([]int64, len(pieces))
	if slices.Contains(t.positions, numberOfLine) {
		before = linesBefore(b, pieces, size)
	}
	for i, p := range pieces {
		pieces[i].Piece = linesAsColumns{p.Piece, t.positions, t.replaces, storage.Redact(p.File.URL), before[i]}
	}
	return ScanPieces(b, pieces, size)
}

// linesAsColumns is a piece of text whose lines become a column, unless they are only counted.
type linesAsColumns struct {
	lines     Piece
	positions []int
	replaces  bool
	url       string
	// before counts the lines of the file's earlier pieces, if their numbers are read.
	before int64
}

func (c linesAsColumns) Read(t *step.Task, file storage.Reader, emit step.Emit) error {
	isRead := slices.Contains(c.positions, textOfLine)
	return c.lines.Read(t, file, func(batch codec.Batch) error {
		lines := slices.Clone(batch.([]string))
		for i, line := range lines {
			if c.replaces {
				lines[i] = strings.ToValidUTF8(line, string(utf8.RuneError))
			} else if isRead && !utf8.ValidString(line) {
				const advice = "to have such bytes replaced, give text the option replace_invalid => true"
				return fmt.Errorf("the line %s is not UTF-8; %s", table.Quote(line), advice)
			}
		}
		b := &table.Batch{Rows: len(lines)}
		for _, position := range c.positions {
			b.Columns = append(b.Columns, c.column(position, lines))
		}
		c.before += int64(b.Rows)
		return emit(b)
	})
}

func (c linesAsColumns) column(position int, lines []string) table.Vector {
	switch position {
	case fileOfLine:
		return table.VectorOf(slices.Repeat([]string{c.url}, len(lines)), nil)
	case numberOfLine:
		numbers := make([]int64, len(lines))
		for i := range numbers {
			numbers[i] = c.before + int64(i) + 1
		}
		return table.VectorOf(numbers, nil)
	}
	return table.VectorOf(lines, nil)
}

// linesBefore counts, for each piece, the lines of the earlier pieces of its file. That takes a scan of its own, of
// each piece but a file's last.
func linesBefore(b *step.Builder, pieces []FilePiece, size int64) []int64 {
	var counters []FilePiece
	var followers []int
	for i := 1; i < len(pieces); i++ {
		if counter := pieces[i-1]; counter.File.URL == pieces[i].File.URL {
			counter.Piece = lineCounter{counter.Piece}
			counters, followers = append(counters, counter), append(followers, i)
		}
	}
	before := make([]int64, len(pieces))
	if counters == nil {
		return before
	}
	ofCounts := *b
	ofCounts.Type, ofCounts.Sample = codec.Of[int64](), step.Sample{}
	b.Fetch(ScanPieces(&ofCounts, counters, size), func(batch codec.Batch) error {
		for _, count := range batch.([]int64) {
			next := followers[0]
			before[next], followers = before[next-1]+count, followers[1:]
		}
		return nil
	})
	return before
}

// A lineCounter is a piece of text that gives only the number of its lines.
type lineCounter struct{ lines Piece }

func (c lineCounter) Read(t *step.Task, file storage.Reader, emit step.Emit) error {
	var count int64
	err := c.lines.Read(t, file, func(batch codec.Batch) error {
		count += int64(len(batch.([]string)))
		return nil
	})
	if err != nil {
		return err
	}
	return emit([]int64{count})
}
