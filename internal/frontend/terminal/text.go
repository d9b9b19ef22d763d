// Package terminal shows text on a terminal, and lets someone edit a text of several lines there.
//
// The Editor is our own because a statement is edited, recalled and pasted whole, and may have wide characters.
// The editor of x/term knows no widths, liner takes a pasted tab for a key, and both edit one line.
package terminal

import (
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// Size returns the columns and the rows of a window, or the usual ones if it has none.
func Size(window *os.File) (width, height int) {
	width, height, err := term.GetSize(int(window.Fd()))
	if err != nil || width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

// Visible keeps a value on its line, and from steering the terminal.
func Visible(text string) string { return escaped(text, "") }

// VisibleLines is Visible for a text whose lines and tabs are meant.
func VisibleLines(text string) string { return escaped(text, "\n\t") }

func escaped(text, kept string) string {
	var shown strings.Builder
	for _, r := range text {
		steers := unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
		if steers && !strings.ContainsRune(kept, r) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

// Cut shortens a visible text to a width, with an ellipsis for what it leaves out.
func Cut(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	characters, used := uniseg.NewGraphemes(text), len(".")
	for characters.Next() && used+characters.Width() <= width {
		used += characters.Width()
	}
	end, _ := characters.Positions()
	return text[:end] + "…"
}

// Padding returns the spaces that fill a visible text up to a width.
func Padding(text string, width int) string {
	return strings.Repeat(" ", max(width-uniseg.StringWidth(text), 0))
}

// Columns sets names side by side, in as many lines as they need.
func Columns(names []string, width int) (lines []string) {
	const gap = 2
	cells, widest := make([]string, len(names)), 0
	for i, name := range names {
		cells[i] = Cut(Visible(name), width)
		widest = max(widest, uniseg.StringWidth(cells[i]))
	}
	inLine := max((width+gap)/(widest+gap), 1)
	for i, cell := range cells {
		if i%inLine == 0 {
			lines = append(lines, cell)
		} else {
			lines[len(lines)-1] += Padding(cells[i-1], widest+gap) + cell
		}
	}
	return lines
}
