package sql

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	quotedToken // a name in double quotes
	stringToken
	numberToken
	parameterToken
	symbolToken
)

type token struct {
	place
	end  int
	kind tokenKind
	text string
	// key is a symbol, or a word in lower case.
	key string
}

// These are the mistakes that more text could mend.
var (
	errOpenQuote   = errors.New("this quote is never closed")
	errOpenComment = errors.New("this comment is never closed")
)

var longSymbols = strings.Fields(`<= >= <> != == || :: => := !~ ~* !~* -> ->> #> #>> #- @> <@ @? ?| ?& && << >> ^@ |/`)

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func inWord(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

func skipWhile(text string, test func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, test))
}

// tokenize cuts a whole text into tokens, of which the last is an endToken.
func tokenize(source string) (tokens []token) {
	offset := 0
	for {
		t := nextToken(place{source, skipBlank(source, offset)})
		tokens = append(tokens, t)
		if t.kind == endToken {
			return tokens
		}
		offset = t.end
	}
}

func skipBlank(source string, offset int) int {
	for {
		offset += skipWhile(source[offset:], func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
		rest := source[offset:]
		switch {
		case strings.HasPrefix(rest, "--"):
			offset += skipWhile(rest, func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(rest, "/*"):
			offset = skipComment(place{source, offset})
		default:
			return offset
		}
	}
}

// skipComment returns the end of a comment, which may hold others.
func skipComment(start place) int {
	depth := 0
	for i := start.offset; i+1 < len(start.source); i++ {
		switch start.source[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
			if depth == 0 {
				return i + 1
			}
		}
	}
	start.fail("%w", errOpenComment)
	return 0
}

func nextToken(at place) token {
	rest := at.source[at.offset:]
	cut := func(kind tokenKind, size int) token {
		return token{place: at, end: at.offset + size, kind: kind, text: rest[:size]}
	}
	first, size := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return cut(endToken, 0)
	case first == '\'' || first == '"':
		return quoted(at, rest)
	case isDigit(rest[0]) || first == '.' && len(rest) > 1 && isDigit(rest[1]):
		return cut(numberToken, numberSize(at, rest))
	case first == '$' && len(rest) > 1 && isDigit(rest[1]):
		return cut(parameterToken, 1+skipWhile(rest[1:], unicode.IsDigit))
	case first|0x20 == 'e' && strings.HasPrefix(rest[1:], "'"):
		return escaped(at, rest)
	case first == '$' && dollarTag.MatchString(rest):
		return dollarQuoted(at, rest)
	case inWord(first):
		t := cut(wordToken, skipWhile(rest, inWord))
		t.key = strings.ToLower(t.text)
		return t
	case first == '`':
		at.fail("a name is quoted with double quotes, as in \"order date\"")
	case strings.ContainsRune("‘’“”", first):
		at.fail("this is a typographic quote; text takes ' and a name takes \"")
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(rest, symbol) {
			size = max(size, len(symbol))
		}
	}
	t := cut(symbolToken, size)
	t.key = t.text
	return t
}

// quoted reads a text or a name, in which the quote is written twice to stand for itself.
func quoted(at place, rest string) token {
	quote, kind := rest[:1], stringToken
	if quote == `"` {
		kind = quotedToken
	}
	for i := 1; i < len(rest); i++ {
		if strings.HasPrefix(rest[i:], quote+quote) {
			i++
		} else if rest[i] == quote[0] {
			text := strings.ReplaceAll(rest[1:i], quote+quote, quote)
			return token{place: at, end: at.offset + i + 1, kind: kind, text: text}
		}
	}
	at.fail("%w", errOpenQuote)
	return token{}
}

// numberSize counts the bytes of the digits, fraction and exponent with which rest starts.
func numberSize(at place, rest string) (size int) {
	digits := func() {
		for size < len(rest) && isDigit(rest[size]) {
			size++
		}
	}
	digits()
	if strings.HasPrefix(rest[size:], ".") {
		size++
		digits()
	}
	if strings.HasPrefix(rest[size:], "e") || strings.HasPrefix(rest[size:], "E") {
		exponent := strings.TrimLeft(rest[size+1:], "+-")
		if exponent != "" && isDigit(exponent[0]) {
			size = len(rest) - len(exponent)
			digits()
		}
	}
	more := skipWhile(rest[size:], inWord)
	if more > 0 {
		at.fail("%s is not a number; a name that starts with a digit takes double quotes", rest[:size+more])
	}
	return size
}
