// Package jsondoc computes on JSON documents that are held as text, as PostgreSQL's json and jsonb do.
//
// A document is checked once, when it gets its type. All else here takes that for granted. To fetch a part, scan.go
// passes over the text and builds nothing. To compare or change documents, value.go makes trees of them.
package jsondoc

import (
	"encoding/json/jsontext"
	"errors"
	"io"
	"iter"
	"strings"
)

// A Kind is that of a value. The kinds are in the order in which they sort.
type Kind byte

// The kinds.
const (
	Null Kind = iota + 1
	String
	Number
	Boolean
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{Null: "null", "string", "number", "boolean", "array", "object"}[k]
}

// A Checker tells documents from other texts. It serves one goroutine, and its zero value is ready.
type Checker struct {
	reader  strings.Reader
	decoder jsontext.Decoder
}

// IsValid reports whether a text is one value. As in PostgreSQL, an object may have a key twice.
func (c *Checker) IsValid(text string) bool {
	c.reader.Reset(text)
	c.decoder.Reset(&c.reader, jsontext.AllowDuplicateNames(true))
	if _, err := c.decoder.ReadValue(); err != nil {
		return false
	}
	_, err := c.decoder.ReadToken()
	return errors.Is(err, io.EOF)
}

// Trim takes the white space off a document.
func Trim(doc string) string { return strings.TrimRight(skipSpace(doc), " \t\r\n") }

func skipSpace(text string) string {
	for text != "" && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// KindOf goes by the first character.
func KindOf(doc string) Kind {
	switch skipSpace(doc)[0] {
	case 'n':
		return Null
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// stringEnd returns the position after the string that starts at another.
func stringEnd(text string, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

// cut takes a value off the start of a text, and then any comma or colon.
func cut(text string) (value, rest string) {
	end := valueEnd(text)
	rest = skipSpace(text[end:])
	if rest != "" && (rest[0] == ',' || rest[0] == ':') {
		rest = skipSpace(rest[1:])
	}
	return text[:end], rest
}

func valueEnd(text string) (end int) {
	switch text[0] {
	case '"':
		return stringEnd(text, 0)
	case '[', '{':
		return containerEnd(text)
	}
	for end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != ']' && text[end] != '}' {
		end++
	}
	return end
}

func containerEnd(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '[', '{':
			depth++
		case ']', '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// inside returns what follows the opening bracket of an array or an object.
func inside(doc string) string { return skipSpace(skipSpace(doc)[1:]) }

// Elements gives those of an array, as they are written.
func Elements(array string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := inside(array); rest[0] != ']'; {
			var element string
			element, rest = cut(rest)
			if !yield(element) {
				return
			}
		}
	}
}

// Members gives the keys of an object as texts, and its values as they are written.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for rest := inside(object); rest[0] != '}'; {
			var key, value string
			key, rest = cut(rest)
			value, rest = cut(rest)
			if !yield(Text(key), value) {
				return
			}
		}
	}
}

// Member returns the last value of a key, or "" if the document is no object that has it.
func Member(doc, key string) (found string) {
	if KindOf(doc) != Object {
		return ""
	}
	for other, value := range Members(doc) {
		if other == key {
			found = value
		}
	}
	return found
}

// Length counts the elements of an array.
func Length(array string) (n int64) {
	for range Elements(array) {
		n++
	}
	return n
}

// Element returns the one at a position from 0, or back from -1. It is "" if the document is no array that has it.
func Element(doc string, position int64) string {
	if KindOf(doc) != Array {
		return ""
	}
	if position < 0 {
		position += Length(doc)
	}
	for element := range Elements(doc) {
		if position == 0 {
			return element
		}
		position--
	}
	return ""
}

// Text returns what a string says, and any other value as it is written.
func Text(value string) string {
	if value[0] != '"' {
		return value
	}
	if strings.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}

// Quote returns the string that says a text.
func Quote(text string) string { return string(appendQuoted(nil, text)) }

func appendQuoted(buf []byte, text string) []byte {
	buf, _ = jsontext.AppendQuote(buf, text) // it replaces what is not UTF-8
	return buf
}
