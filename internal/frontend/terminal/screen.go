package terminal

import (
	"fmt"
	"os"
	"strings"

	"github.com/rivo/uniseg"
)

// A layout is a text as the rows of a window.
type layout struct {
	// Each row but the first starts with what leads to it. That is nothing where the terminal wraps by itself, so
	// a long line is still one when it is copied from the screen.
	rows []string
	// column is where the last row ends.
	width, column int
}

const lineBreak = "\r\n"

func (l *layout) startRow(lead string) { l.rows, l.column = append(l.rows, lead), 0 }

// add takes a visible text.
func (l *layout) add(text string) {
	for characters := uniseg.NewGraphemes(text); characters.Next(); {
		if l.column+characters.Width() > l.width {
			l.rows[len(l.rows)-1] += Padding("", l.width-l.column)
			l.startRow("")
		}
		l.rows[len(l.rows)-1] += characters.Str()
		l.column += characters.Width()
	}
}

// Prompts stand before the first line of a text, and before each other.
type Prompts struct{ First, Next string }

func layOut(prompts Prompts, text string, width int) *layout {
	const tabSpaces = "    "
	l, prompt := &layout{width: width}, prompts.First
	for line := range strings.SplitSeq(text, "\n") {
		l.startRow(lineBreak)
		l.add(Visible(prompt + strings.ReplaceAll(line, "\t", tabSpaces)))
		if l.column >= width {
			l.startRow(lineBreak) // for the cursor
		}
		prompt = prompts.Next
	}
	return l
}

// A screen draws a buffer over its last picture.
type screen struct {
	window *os.File
	// cursorRow counts from the top of that picture.
	cursorRow int
}

func (s *screen) write(text string) { _, _ = s.window.WriteString(text) } // a lost terminal fails the next read

// moved returns the sequence for some steps in a direction. A terminal would take 0 for 1.
func moved(steps int, direction rune) string {
	if steps == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", steps, direction)
}

func (s *screen) replacedBy(rows []string) string {
	const eraseBelow = "\r\x1b[J"
	return moved(s.cursorRow, 'A') + eraseBelow + strings.TrimPrefix(strings.Join(rows, ""), lineBreak)
}

// draw shows only as many rows as the window has, since the cursor cannot go back to those that have scrolled away.
func (s *screen) draw(prompts Prompts, b buffer) {
	width, height := Size(s.window)
	near := b.nearCursor(height)
	if near.cursor() < b.cursor() {
		prompts.First = prompts.Next
	}
	rows, upToCursor := layOut(prompts, near.text(), width).rows, layOut(prompts, near.before, width)
	row := min(len(upToCursor.rows), len(rows)) - 1
	first := max(row-height+1, 0)
	past := min(first+height, len(rows))
	s.write(s.replacedBy(rows[first:past]) + moved(past-1-row, 'A') + "\r" + moved(upToCursor.column, 'C'))
	s.cursorRow = row - first
}

// leave shows all of a text for good, and goes below it.
func (s *screen) leave(prompts Prompts, text string) {
	width, _ := Size(s.window)
	s.write(s.replacedBy(layOut(prompts, text, width).rows) + lineBreak)
	s.cursorRow = 0
}

func (s *screen) clear() {
	s.write("\x1b[H\x1b[2J")
	s.cursorRow = 0
}
