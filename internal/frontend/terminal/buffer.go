package terminal

import (
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

// A buffer is a text and a cursor. Its methods find the offsets to which keys move that.
type buffer struct {
	before, after string
}

func (b buffer) text() string { return b.before + b.after }
func (b buffer) cursor() int  { return len(b.before) }

func (b *buffer) moveTo(offset int) {
	text := b.text()
	b.before, b.after = text[:offset], text[offset:]
}

// deleteTo removes what is between the cursor and an offset, and returns it.
func (b *buffer) deleteTo(offset int) string {
	text, from, to := b.text(), min(offset, b.cursor()), max(offset, b.cursor())
	b.before, b.after = text[:from], text[to:]
	return text[from:to]
}

func startOfLastLine(text string) int { return strings.LastIndexByte(text, '\n') + 1 }

func (b buffer) lineStart() int { return startOfLastLine(b.before) }

func (b buffer) lineEnd() int {
	rest, _, _ := strings.Cut(b.after, "\n")
	return b.cursor() + len(rest)
}

// A character is a grapheme cluster, such as a letter with its accents.
func (b buffer) nextCharacter() int {
	character, _, _, _ := uniseg.FirstGraphemeClusterInString(b.after, -1)
	return b.cursor() + len(character)
}

func (b buffer) previousCharacter() int {
	previous := max(b.cursor()-1, 0)
	characters := uniseg.NewGraphemes(b.before[b.lineStart():])
	for characters.Next() {
		previous = b.cursor() - len(characters.Str())
	}
	return previous
}

func isInWord(r rune) bool       { return r == '_' || unicode.In(r, unicode.L, unicode.N, unicode.M) }
func isBetweenWords(r rune) bool { return !isInWord(r) }

func (b buffer) previousWord() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(b.before, isBetweenWords), isInWord))
}

func (b buffer) nextWord() int {
	rest := strings.TrimLeftFunc(strings.TrimLeftFunc(b.after, isBetweenWords), isInWord)
	return len(b.text()) - len(rest)
}

// nearCursor leaves out the lines that are more than so many away.
func (b buffer) nearCursor(lines int) buffer {
	first, last := b, b
	for range lines {
		first.before = first.before[:max(first.lineStart()-1, 0)]
		_, last.after, _ = strings.Cut(last.after, "\n")
	}
	return buffer{b.before[first.lineStart():], b.after[:len(b.after)-len(last.after)]}
}

// sameColumn returns the offset that has the cursor's column, in the line that starts at another.
func (b buffer) sameColumn(start int) int {
	column := uniseg.StringWidth(b.before[b.lineStart():])
	line, _, _ := strings.Cut(b.text()[start:], "\n")
	characters := uniseg.NewGraphemes(line)
	for column > 0 && characters.Next() {
		column -= characters.Width()
		start += len(characters.Str())
	}
	return start
}
