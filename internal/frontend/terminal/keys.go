package terminal

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"strings"
)

// A key is what a terminal sends for one press: a character, or a sequence that starts with escape.
type key string

const escape = '\x1b'

// The keys that edit are the control characters that Emacs has for them.
const (
	home          key = "\x01"
	left          key = "\x02"
	interrupt     key = "\x03"
	endOfInput    key = "\x04"
	end           key = "\x05"
	right         key = "\x06"
	abort         key = "\x07"
	tab           key = "\t"
	killToEnd     key = "\x0b"
	clearScreen   key = "\x0c"
	enter         key = "\r"
	down          key = "\x0e"
	up            key = "\x10"
	searchHistory key = "\x12"
	killToStart   key = "\x15"
	killWord      key = "\x17"
	yank          key = "\x19"
	backspace     key = "\x7f"
	wordLeft      key = "\x1bb"
	wordRight     key = "\x1bf"
	newLine       key = "\x1b\r"
	deleteForward key = "\x1b[3~"
	pasteStart    key = "\x1b[200~"
	pasteEnd      key = "\x1b[201~"
)

// usual maps all the sequences that terminals have for a key to one.
func (k key) usual() key {
	switch k {
	case "\x1b[A", "\x1bOA":
		return up
	case "\x1b[B", "\x1bOB":
		return down
	case "\x1b[C", "\x1bOC":
		return right
	case "\x1b[D", "\x1bOD":
		return left
	case "\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~":
		return home
	case "\x1b[F", "\x1bOF", "\x1b[4~", "\x1b[8~":
		return end
	case "\x1b[1;5C", "\x1b[1;3C":
		return wordRight
	case "\x1b[1;5D", "\x1b[1;3D":
		return wordLeft
	case "\x1b\x7f":
		return killWord
	case "\b":
		return backspace
	case "\n":
		return enter
	}
	return k
}

func (k key) isText() bool { return k[0] >= ' ' && k != backspace }

// A keyboard decodes what a terminal sends.
type keyboard struct{ *bufio.Reader }

func (b *keyboard) next() (key, error) {
	k, err := b.sequence()
	waiting, _ := b.Peek(b.Buffered())
	if k == enter && bytes.HasPrefix(waiting, []byte("\n")) {
		_, err = b.Discard(1) // the two end one pasted line
	}
	return k.usual(), err
}

// skipToInterrupt drops the keys before a Ctrl-C that has already arrived, as a terminal does when it is not raw.
func (b *keyboard) skipToInterrupt() (isFound bool) {
	waiting, _ := b.Peek(b.Buffered())
	position := bytes.Index(waiting, []byte(interrupt))
	_, _ = b.Discard(max(position, 0)) // they are in the buffer
	return position >= 0
}

func (b *keyboard) sequence() (key, error) {
	first, _, err := b.ReadRune()
	if first != escape {
		return key(first), err
	}
	second, _, err := b.ReadRune()
	k := key([]rune{first, second})
	switch {
	case err != nil, k == wordLeft, k == wordRight, k == newLine, k.usual() == killWord:
		return k, err
	case second != '[' && second != 'O':
		return key(first), b.UnreadRune() // Escape was pressed by itself
	}
	// A control sequence has digits and punctuation, up to a final character from @ on.
	for {
		c, _, err := b.ReadRune()
		k += key(c)
		if err != nil || c >= '@' {
			return k, err
		}
	}
}

// pasted reads what follows pasteStart. Terminals send the end of a line as Enter.
func (b *keyboard) pasted() (string, error) {
	var all strings.Builder
	for !strings.HasSuffix(all.String(), string(pasteEnd)) {
		part, err := b.ReadString('~')
		if err != nil {
			return "", err
		}
		all.WriteString(part)
	}
	text := strings.TrimSuffix(all.String(), string(pasteEnd))
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}

// An untilDone is a reader that stops waiting when a context ends. What it was waiting for is then lost.
type untilDone struct {
	ctx context.Context
	in  io.Reader
}

func (r untilDone) Read(into []byte) (int, error) {
	var n int
	buffer, done := make([]byte, len(into)), make(chan error, 1)
	go func() {
		var err error
		n, err = r.in.Read(buffer)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(into, buffer[:n]), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
