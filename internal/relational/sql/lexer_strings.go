package sql

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	escapedText = regexp.MustCompile(`(?s)^.'(?:[^'\\]|\\.|'')*'`)
	escape      = regexp.MustCompile(
		`(?s)''|\\(?:[0-7]{1,3}|x[[:xdigit:]]{1,2}|(?:u[dD][89abAB][[:xdigit:]]{2}\\)?u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)
	dollarTag = regexp.MustCompile(`^\$(?:[\pL_][\pL\d_]*)?\$`)
)

// escaped reads a text such as E'one\ntwo', in which a backslash starts an escape.
func escaped(at place, rest string) token {
	written := escapedText.FindString(rest)
	if written == "" {
		at.fail("%w", errOpenQuote)
	}
	text := escape.ReplaceAllStringFunc(written[2:len(written)-1], unescape)
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		at.fail("the escapes of this text do not give valid characters")
	}
	return token{place: at, end: at.offset + len(written), kind: stringToken, text: text}
}

// unescape gives a zero for a sequence that stands for no character.
func unescape(sequence string) string {
	number := func(digits string, base int) rune {
		n, _ := strconv.ParseInt(digits, base, 32)
		return rune(n)
	}
	letter, digits := sequence[1], sequence[2:]
	switch {
	case '0' <= letter && letter <= '7':
		return string([]byte{byte(number(sequence[1:], 8))})
	case letter == 'x' && digits != "":
		return string([]byte{byte(number(digits, 16))})
	case letter == 'u' || letter == 'U':
		high, low, isPair := strings.Cut(digits, `\u`)
		r := number(high, 16)
		if isPair {
			r = utf16.DecodeRune(r, number(low, 16))
		}
		if !utf8.ValidRune(r) || isPair && r == utf8.RuneError {
			r = 0
		}
		return string(r)
	}
	if i := strings.IndexByte("bfnrt", letter); i >= 0 {
		return "\b\f\n\r\t"[i : i+1]
	}
	return sequence[1:]
}

// dollarQuoted reads a text such as $$it's$$ or $tag$it's$tag$, in which nothing is special.
func dollarQuoted(at place, rest string) token {
	tag := dollarTag.FindString(rest)
	text, _, isClosed := strings.Cut(rest[len(tag):], tag)
	if !isClosed {
		at.fail("%w", errOpenQuote)
	}
	return token{place: at, end: at.offset + len(text) + 2*len(tag), kind: stringToken, text: text}
}
