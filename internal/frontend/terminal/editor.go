package terminal

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// A Language is what an Editor needs to know of its texts.
type Language interface {
	// IsFinished reports whether Enter ends a text, or only its line.
	IsFinished(text string) bool
	// Complete returns what may replace the text from an offset up to the cursor.
	Complete(text string, cursor int) (offset int, candidates []string)
}

// An Editor reads texts from a terminal.
type Editor struct {
	language Language
	prompts  Prompts
	in       *os.File
	keyboard keyboard
	screen   screen

	buffer
	// entries has the history, and last the new text. The buffer stands for the one at position.
	entries  []string
	position int
	// killed is the text that was last cut out.
	killed string
	// grown has the text before the cursor as insert has left it, with room for more.
	grown strings.Builder
}

// NewEditor returns one that reads until a context ends.
func NewEditor(ctx context.Context, in, out *os.File, prompts Prompts, language Language) *Editor {
	keys := keyboard{Reader: bufio.NewReader(untilDone{ctx, in})}
	return &Editor{language: language, prompts: prompts, in: in, keyboard: keys, screen: screen{window: out}}
}

// Discard forgets what has been typed ahead.
func (e *Editor) Discard() { _, _ = e.keyboard.Discard(e.keyboard.Buffered()) }

// Read returns the next text, or io.EOF for Ctrl-D. The terminal is in raw mode only meanwhile.
func (e *Editor) Read(history []string) (string, error) {
	const markPastes, markNoPastes = "\x1b[?2004h", "\x1b[?2004l"
	cooked, err := term.MakeRaw(int(e.in.Fd()))
	if err != nil {
		return "", err
	}
	e.screen.write(markPastes)
	defer func() {
		e.screen.leave(e.prompts, e.text())
		e.screen.write(markNoPastes)
		_ = term.Restore(int(e.in.Fd()), cooked) // it fails only for a terminal that is gone
	}()

	e.buffer, e.entries, e.position = buffer{}, append(slices.Clone(history), ""), len(history)
	for {
		k, err := e.nextKey(e.prompts)
		if k == searchHistory {
			k, err = e.search()
		}
		switch {
		case err != nil:
			return "", err
		case k == endOfInput && e.text() == "":
			return "", io.EOF
		case k == enter && e.language.IsFinished(e.text()):
			// Over a slow link Ctrl-C may come together with Enter. It is then a key, and no signal will stop the text.
			isInterrupted := e.keyboard.skipToInterrupt()
			if !isInterrupted {
				return e.text(), nil
			}
		case k == pasteStart:
			text, err := e.keyboard.pasted()
			if err != nil {
				return "", err
			}
			e.insert(text)
		default:
			e.press(k)
		}
	}
}

// hasMoreKeys means a paste that the terminal has not marked, since nobody types so fast.
func (e *Editor) hasMoreKeys() bool { return e.keyboard.Buffered() > 0 }

func (e *Editor) nextKey(prompts Prompts) (key, error) {
	if !e.hasMoreKeys() {
		e.screen.draw(prompts, e.buffer)
	}
	return e.keyboard.next()
}

func (e *Editor) press(k key) {
	switch k {
	case left:
		e.moveTo(e.previousCharacter())
	case right:
		e.moveTo(e.nextCharacter())
	case wordLeft:
		e.moveTo(e.previousWord())
	case wordRight:
		e.moveTo(e.nextWord())
	case home:
		e.moveTo(e.lineStart())
	case end:
		e.moveTo(e.lineEnd())
	case up:
		e.goUp()
	case down:
		e.goDown()
	case backspace:
		e.deleteTo(e.previousCharacter())
	case deleteForward, endOfInput:
		e.deleteTo(e.nextCharacter())
	case killWord:
		e.killed = e.deleteTo(e.previousWord())
	case killToStart:
		e.killed = e.deleteTo(e.lineStart())
	case killToEnd:
		e.killed = e.deleteTo(e.lineEnd())
	case yank:
		e.insert(e.killed)
	case enter, newLine:
		e.insert("\n")
	case tab:
		e.complete()
	case clearScreen:
		e.screen.clear()
	case interrupt:
		e.screen.leave(e.prompts, e.text()+"^C")
		e.buffer, e.position = buffer{}, len(e.entries)-1
	default:
		if k.isText() {
			e.insert(string(k))
		}
	}
}

// insert copies the text only after other edits, so that a paste which comes key by key takes linear time.
func (e *Editor) insert(text string) {
	if e.grown.String() != e.before {
		e.grown.Reset()
		e.grown.WriteString(e.before)
	}
	e.grown.WriteString(text)
	e.before = e.grown.String()
}

func (e *Editor) goUp() {
	if e.lineStart() > 0 {
		e.moveTo(e.sameColumn(startOfLastLine(e.before[:e.lineStart()-1])))
	} else if e.position > 0 {
		e.recall(e.position - 1)
	}
}

func (e *Editor) goDown() {
	if e.lineEnd() < len(e.text()) {
		e.moveTo(e.sameColumn(e.lineEnd() + 1))
	} else if e.position < len(e.entries)-1 {
		e.recall(e.position + 1)
	}
}

// recall keeps the edits to the entry that it leaves, until Read returns.
func (e *Editor) recall(position int) {
	e.entries[e.position] = e.text()
	e.position, e.buffer = position, buffer{before: e.entries[position]}
}

// search shows the latest entry that has what is typed, and returns the first key that is not for it.
func (e *Editor) search() (key, error) {
	start, wanted := e.position, buffer{}
	for isFound := true; ; {
		label := "search"
		if !isFound {
			label = "not found"
		}
		k, err := e.nextKey(Prompts{fmt.Sprintf("(%s: %s) ", label, wanted.text()), e.prompts.Next})
		from := e.position
		switch {
		case err != nil:
			return k, err
		case k == searchHistory:
			from--
		case k == backspace:
			wanted.deleteTo(wanted.previousCharacter())
			from = start
		case k == abort:
			e.recall(start)
			return k, nil
		case k.isText():
			wanted.before += string(k)
		default:
			return k, nil
		}
		isFound = e.recallLatest(wanted.text(), from)
	}
}

func (e *Editor) recallLatest(wanted string, from int) (isFound bool) {
	for position := from; position >= 0; position-- {
		if strings.Contains(strings.ToLower(e.entries[position]), strings.ToLower(wanted)) {
			e.recall(position)
			return true
		}
	}
	return false
}

// complete writes as much as all the candidates share. If that is nothing new, it lists them.
func (e *Editor) complete() {
	isIndent := strings.TrimSpace(e.before[e.lineStart():]) == ""
	if isIndent || e.hasMoreKeys() {
		e.insert("\t")
		return
	}
	offset, candidates := e.language.Complete(e.text(), e.cursor())
	if len(candidates) == 0 {
		return
	}
	shared := sharedStart(candidates)
	if len(candidates) == 1 || len(shared) > e.cursor()-offset {
		e.before = e.before[:offset] + shared
		return
	}
	width, height := Size(e.screen.window)
	lines := Columns(candidates, width)
	if most := max(height/2, 1); len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("… %d in all", len(candidates)))
	}
	e.screen.leave(e.prompts, e.text())
	e.screen.write(strings.Join(lines, lineBreak) + lineBreak)
}

func sharedStart(texts []string) string {
	shared := texts[0]
	for _, text := range texts {
		for !strings.HasPrefix(text, shared) {
			_, size := utf8.DecodeLastRuneInString(shared)
			shared = shared[:len(shared)-size]
		}
	}
	return shared
}
