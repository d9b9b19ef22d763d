package textrows

import (
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// A Layout is how the rows of one file are written. It can be shipped.
type Layout interface {
	// Newline ends the lines that messages count.
	Newline() byte
	// Break is the byte after which the text may be cut, to be read in blocks and ranges. Mostly that is Newline too.
	// But JSON may be all on one line, so it is cut after a byte that stands between any two of its rows.
	Break() byte
	// Pass returns the state after some text that starts and ends at such cuts.
	Pass(text string, before State) State
	// NewDecoder returns a function, for one goroutine, that fills in a Block.
	// It reads the columns at some positions of all.
	NewDecoder(all []Column, positions []int) func(*Block)
}

// A State says how the text goes on at a cut. The zero value is between two rows.
type State struct {
	// Quoted says that it is inside a value.
	Quoted bool
	// Depth counts the open brackets. LeastDepth is the least that it has been, which is negative past the last row.
	Depth, LeastDepth int64
}

func (s State) isPastRows() bool { return s.LeastDepth < 0 }
func (s State) isInRow() bool    { return (s.Quoted || s.Depth > 0) && !s.isPastRows() }

// A Block is some lines, and the rows that a decoder finds in them.
type Block struct {
	Text string
	// Offset is that of Text within the file's, and Lines counts those before it.
	Offset, Lines int64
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
	// ReadsOn asks for the next block even past its Limit, for text that no later range will read.
	ReadsOn bool
	// These count the rows that were passed over, and the values that were changed.
	EmptyRows, Comments, Trimmed, Unguarded, SheetErrors int64
	// These count what was read as text, but would mean more in a database's dump.
	DumpNulls, DumpEscapes int64

	// spent says that the vectors of the block before may be written over.
	spent bool
}

// Reuse empties a block whose rows have been given on, so that those of the next may take their vectors.
func (b *Block) Reuse() { *b = Block{Rows: b.Rows[:0], spent: b.spent || len(b.Rows) > 0} }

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
	// Fatal says that the rows after it cannot be told apart, so that it is not enough to set it aside.
	Fatal bool
	// At, if set, is where in the row it lies, in bytes. It is for rows that are no lines, and so have no columns.
	At *int
}

// Explain returns a row's problem with its place.
func (b *Block) Explain(row Row, newline byte) error {
	p := row.Problem
	at := int(row.Start)
	if p.At != nil {
		at = min(at+*p.At, int(row.End))
	}
	line := b.Lines + int64(strings.Count(b.Text[:at], string(newline))) + 1
	switch {
	case p.At != nil:
		return fmt.Errorf("line %d, at byte %d of the file: %w", line, b.Offset+int64(at)+1, p.Err)
	case p.Column != "":
		return fmt.Errorf("line %d, column %s: %w", line, p.Column, p.Err)
	}
	return fmt.Errorf("line %d: %w", line, p.Err)
}

// lineNumbers has the line on which each row starts, from 1.
func (b *Block) lineNumbers(newline byte) []int64 {
	numbers, line, counted := make([]int64, len(b.Rows)), b.Lines+1, int32(0)
	for i, row := range b.Rows {
		line += int64(strings.Count(b.Text[counted:row.Start], string(newline)))
		numbers[i], counted = line, row.Start
	}
	return numbers
}

// Fail records a problem, unless the row has one.
func (r *Row) Fail(column string, err error) {
	if r.Problem == nil {
		r.Problem = &Problem{Column: column, Err: err}
	}
}
