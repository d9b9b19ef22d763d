package jsonrows

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/textrows"
)

// A framing is how the rows of a file are set apart.
type framing uint8

const (
	// inLines has one on each line, so a row that is broken does no harm to the next.
	inLines framing = iota
	// inSequence has them one after another, with or without spaces and line ends in and between them.
	inSequence
	// inArray has them as the elements of one. The file's rows start after its opening bracket.
	inArray
)

// A layout is how the rows of one file are written.
type layout struct {
	framing
	newline byte
	// envelopes counts the objects around the array.
	envelopes int64
	// ofValues says that the rows are no objects. Each is then the value of the one column, valueColumn.
	ofValues bool
	// ofStructs says that keys are matched with fields, and that those without one are not wanted.
	ofStructs bool
	// ofMessages says that each row comes by itself, and in no file.
	ofMessages bool
}

const valueColumn = "value"

func (l layout) Newline() byte { return l.newline }

func (l layout) Break() byte {
	switch {
	case l.framing == inArray:
		return ','
	case l.framing == inSequence && !l.ofValues:
		return '}'
	}
	return l.newline
}

func (l layout) Pass(text string, before textrows.State) textrows.State {
	if l.framing == inLines {
		return before
	}
	return passBrackets(text, before)
}

func (l layout) String() string {
	switch {
	case l.framing == inLines:
		return "JSON Lines"
	case l.framing == inSequence:
		return "JSON values one after another"
	case l.envelopes > 0:
		return "a JSON array under a key"
	}
	return "one JSON array"
}

// A cutter finds the rows in the blocks of one range.
type cutter struct {
	layout
	scanner bracketScanner
	// isPastArray says that it has met the closing bracket. after is then the state, with the envelopes as its depth.
	isPastArray bool
	after       textrows.State
}

var (
	errCutShort = errors.New("the file is cut short, or a bracket or a quote from here on is never closed")
	errAfterEnd = errors.New("more follows the end of the document whose array has the rows; " +
		"put each document in a file of its own")
)

// cut sets the Rows of a block.
func (c *cutter) cut(b *textrows.Block) {
	c.scanner = bracketScanner{text: b.Text}
	switch c.framing {
	case inLines:
		cutLines(b)
	case inSequence:
		c.cutSequence(b)
	case inArray:
		c.cutArray(b)
	}
}

func cutLines(b *textrows.Block) {
	for line := range strings.Lines(b.Text) {
		if b.Used >= b.Limit || len(b.Rows) == b.Most {
			break
		}
		b.Used += len(line)
		if strings.TrimSpace(line) != "" {
			addRow(b, b.Used-len(line), b.Used)
		}
	}
}

func addRow(b *textrows.Block, start, end int) {
	b.Rows = append(b.Rows, textrows.Row{Start: int32(start), End: int32(end)})
}

// addFault ends a block with what is wrong at an offset.
func addFault(b *textrows.Block, at int, err error) {
	addRow(b, at, at)
	b.Rows[len(b.Rows)-1].Problem = &textrows.Problem{Err: err, Fatal: true, At: new(0)}
	b.Used = len(b.Text)
}

// cutSequence stops only at a break, since that is where the next range takes over.
func (c *cutter) cutSequence(b *textrows.Block) {
	for b.Used < len(b.Text) && (b.Used < b.Limit || b.ReadsOn) && len(b.Rows) < b.Most {
		end := b.Used + 1
		if !isSpace(b.Text[b.Used]) {
			end = c.scanner.valueEnd(b.Used)
			if end < 0 {
				leaveOpenRow(b, b.Used)
				return
			}
			addRow(b, b.Used, end)
		}
		b.Used, b.ReadsOn = end, b.Text[end-1] != c.Break()
	}
}

// leaveOpenRow leaves a row that is not whole to the next block. If there is none, parsing the row finds its fault.
func leaveOpenRow(b *textrows.Block, start int) {
	if b.Last {
		addRow(b, start, len(b.Text))
		b.Used = len(b.Text)
	}
}

// cutArray takes each element along with the comma after it.
func (c *cutter) cutArray(b *textrows.Block) {
	text := b.Text
	for !c.isPastArray && (b.Used < b.Limit || b.Last && b.Used == len(text)) && len(b.Rows) < b.Most {
		start := pastSpaces(text, b.Used)
		end := start
		if start < len(text) && text[start] != ']' {
			end = c.scanner.valueEnd(start)
		}
		if end < 0 {
			leaveOpenRow(b, start)
			return
		}
		next := pastSpaces(text, end)
		if next == len(text) && !b.Last {
			return
		}
		if end > start {
			addRow(b, start, end)
		}
		switch {
		case next == len(text):
			addFault(b, next, errCutShort)
			return
		case text[next] == ']':
			c.isPastArray, c.after = true, textrows.State{Depth: c.envelopes}
		case text[next] != ',':
			const message = "a comma or ] must follow an element, but here is %s"
			addFault(b, next, fmt.Errorf(message, table.Quote(text[next:])))
			return
		}
		b.Used = next + 1
	}
	if c.isPastArray {
		c.passRest(b)
	}
}

// passRest goes through all that follows the array, to see that the document ends, and the file with it.
func (c *cutter) passRest(b *textrows.Block) {
	rest := bracketScanner{text: b.Text[b.Used:], inString: -uint64(table.IntOf(c.after.Quoted))}
	end := 0
	for c.after.Depth > 0 && end < len(rest.text) {
		at := rest.next()
		if at < 0 {
			end = len(rest.text)
		} else {
			c.after.Depth, end = c.after.Depth+nesting(rest.text[at]), at+1
		}
	}
	c.after.Quoted = rest.inString != 0
	next := pastSpaces(b.Text, b.Used+end)
	b.Used, b.ReadsOn = len(b.Text), true
	if next < len(b.Text) {
		addFault(b, next, errAfterEnd)
	} else if b.Last && c.after.Depth > 0 {
		addFault(b, next, errCutShort)
	}
}
