package textrows

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A Layout is how the rows of one file are written. It can be shipped.
type Layout interface {
	Newline() byte
	// EndsQuoted reports whether some whole lines end inside a value that goes on.
	EndsQuoted(lines string, startsQuoted bool) bool
	// NewDecoder returns a function, for one goroutine, that fills in a Block.
	// It reads the columns at some positions of all.
	NewDecoder(all []Column, positions []int) func(*Block)
}

// A Block is some lines, and the rows that a decoder finds in them.
type Block struct {
	Text string
	// Offset is that of Text within the file's.
	Offset int64
	// Last says that nothing follows. Otherwise a row that is not whole is left for the next block.
	Last bool
	// Rows start before Limit, and there are at most Most.
	Limit, Most int

	// Used counts the bytes that have been dealt with.
	Used    int
	Rows    []Row
	Columns []table.Vector
	// Swallowed counts the bytes from Used on that belong to a bad row, whose lines did not all fit in the block.
	// The next block starts with them, even past its Limit.
	Swallowed int
	// These count the rows that were passed over, and the values that were changed.
	EmptyRows, Trimmed, Unguarded int64

	// spent says that the vectors of the block before may be written over.
	spent bool
}

// Prepare sets a filler for each of some columns, once the block has its Rows. It is given those of the block before.
func (b *Block) Prepare(fillers []*Filler, all []Column, positions []int) {
	for i, position := range positions {
		if f := fillers[i]; b.spent && f.room.Len() >= len(b.Rows) && !f.Type.Kind.IsNested() {
			f.Vector = f.room.Slice(0, len(b.Rows))
			if !f.Required {
				f.Vector.Clear() // a NULL is not written
			}
		} else {
			fillers[i] = all[position].NewFiller(len(b.Rows))
		}
	}
}

// A Row is a part of a block's text, with the first thing that is wrong with it.
type Row struct {
	Start, End int32
	Problem    *Problem
}

// A Problem makes a row bad.
type Problem struct {
	// Column is its number, or its name, or both.
	Column string
	Err    error
}

// Fail records a problem, unless the row has one.
func (r *Row) Fail(column string, err error) {
	if r.Problem == nil {
		r.Problem = &Problem{column, err}
	}
}

// A reading is what all the ranges of a table share.
type reading struct {
	all     []Column
	decoded []int
	// With rejects, output picks from the decoded columns and then those that describe a bad row.
	rejects bool
	output  []int
}

// Read implements format.Piece.
func (r *lineRange) Read(t *step.Task, file storage.Reader, emit step.Emit) (err error) {
	if r.file.streamed {
		return r.file.withText(file, func(text io.Reader) error {
			if _, err := io.CopyN(io.Discard, text, r.file.Start); err != nil {
				return err
			}
			return r.readRows(t, newLineReader(text, r.start, math.MaxInt32, r.file.Layout.Newline()), r.before, emit)
		})
	}
	before := r.before
	if r.chain != nil {
		before, err = r.chain.before(r.index, file)
		if err != nil {
			return err
		}
	}
	in, err := r.lines(file)
	if err != nil {
		return err
	}
	return r.readRows(t, in, before, emit)
}

func (r *lineRange) readRows(t *step.Task, in *lineReader, at position, emit step.Emit) error {
	decode, newline := r.file.newDecoder(r.all, r.decoded), string(in.newline)
	var b Block
	for stuckAt := 0; in.offset < r.end || b.Swallowed > 0; {
		text, err := in.peek(stuckAt)
		if errors.Is(err, errTooLong) {
			return fmt.Errorf("line %d: %w", at.lines+1, err)
		}
		if err != nil || text == "" {
			return err
		}
		b = Block{
			Text: text, Offset: in.offset - r.file.origin, Last: in.atEnd,
			Limit: int(min(r.end-in.offset, int64(len(text)))), Most: t.BatchSize,
			Rows: b.Rows[:0], Swallowed: b.Swallowed, spent: b.spent,
		}
		if at.quoted {
			// This line belongs to a row of an earlier range.
			line := in.upTo(text, in.offset+1)
			b.Used, at.quoted = len(line), r.file.Layout.EndsQuoted(line, true)
		} else {
			decode(&b)
			if len(b.Rows) > 0 {
				batch, err := r.finish(&b, at.lines, newline)
				if err != nil {
					return err
				}
				if err := batch.Emit(t.BatchSize, emit); err != nil {
					return err
				}
				b.spent = true
			}
		}
		b.countChanges(t.Meter)
		stuckAt = 0
		if b.Used == 0 {
			stuckAt = len(text)
		}
		at.lines += int64(strings.Count(text[:b.Used], newline))
		in.advance(b.Used)
	}
	return nil
}

func (b *Block) countChanges(meter *step.Meter) {
	meter.Count("empty rows that were passed over: %d; "+
		"the option KeepEmptyRows (keep_empty_rows => true in SQL) makes them rows of NULL", b.EmptyRows)
	meter.Count("values whose spaces were trimmed: %d; "+
		"the option KeepSpaces (keep_spaces => true in SQL) keeps them", b.Trimmed)
	meter.Count("formulas whose guarding apostrophe was taken off: %d; "+
		"the option GuardFormulas(false) (guard_formulas => false in SQL) keeps it", b.Unguarded)
}

// ErrNotUTF8 is the problem of a row in another encoding.
var ErrNotUTF8 = errors.New("the text is not UTF-8; if it was saved in another encoding, " +
	"give the option Encoding (encoding => 'windows-1252' in SQL)")

// finish fails at a block's first bad row, or describes each.
func (r *lineRange) finish(b *Block, lines int64, newline string) (*table.Batch, error) {
	batch := &table.Batch{Rows: len(b.Rows), Columns: b.Columns, Lent: true, TextLasts: true}
	for i := 0; r.rejects && i < len(format.RejectColumns); i++ {
		batch.Columns = append(batch.Columns, table.NullVector(format.RejectColumns[i].Type, batch.Rows))
	}
	valid, counted := utf8.ValidString(b.Text[:b.Used]), int32(0)
	for i, row := range b.Rows {
		text := b.Text[row.Start:row.End]
		if !valid && !utf8.ValidString(text) {
			row.Problem = &Problem{Err: ErrNotUTF8}
		} else if row.Problem == nil {
			continue
		}
		lines, counted = lines+int64(strings.Count(b.Text[counted:row.Start], newline)), row.Start
		if !r.rejects {
			place := strings.TrimSuffix(fmt.Sprintf("line %d, column %s", lines+1, row.Problem.Column), ", column ")
			return nil, fmt.Errorf("%s: %w. To set bad rows aside, use %s", place, row.Problem.Err, rejectsOption)
		}
		text = strings.ToValidUTF8(strings.TrimRight(text, "\r\n"), "\ufffd")
		described := []any{storage.Redact(r.file.URL), lines + 1, row.Problem.Column, row.Problem.Err.Error(), text}
		for j, value := range described {
			v := &batch.Columns[len(b.Columns)+j]
			table.Setter(v, format.RejectColumns[j].Type)(i, value)
			v.Nulls[i] = false
		}
	}
	if r.rejects {
		return batch.Pick(r.output), nil
	}
	return batch, nil
}

// RejectsAt returns the sink for bad rows at a URL, in the format of its ending or else in the given one.
func RejectsAt(
	ctx context.Context, job *step.Job, url string, inputs []*File, otherwise func(url string) format.Location,
) (format.Sink, error) {
	if url == "" {
		return nil, nil
	}
	credentials := job.Stores.Credentials
	if len(inputs) == 0 || !storage.SameKind(url, inputs[0].URL) {
		credentials = ""
	}
	// Usually there is nothing, and writing meets any other error.
	existing, _ := storage.Find(ctx, job.Stores.WithCredentials(credentials), url)
	for _, f := range existing.Files {
		if slices.ContainsFunc(inputs, func(input *File) bool { return storage.Same(input.File, f) }) {
			const text = "the rejects would replace %s, which is one of the files to read; put them elsewhere"
			return nil, fmt.Errorf(text, storage.Redact(f.URL))
		}
	}
	if connector, err := format.ConnectorFor(url); err == nil {
		return connector.Locate(url, map[string]any{format.CredentialsOption: credentials})
	}
	return format.WithCredentials(otherwise(url), credentials), nil
}
