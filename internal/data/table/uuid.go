package table

import (
	"encoding/hex"
	"strings"
)

// UUIDBytes is the length of one that is not written as text.
const UUIDBytes = 16

// FormatUUID returns the value of a UUID that has these bytes.
func FormatUUID(bytes []byte) string {
	text := make([]byte, 0, len("00000000-0000-0000-0000-000000000000"))
	for i, group := range [][]byte{bytes[:4], bytes[4:6], bytes[6:8], bytes[8:10], bytes[10:UUIDBytes]} {
		if i > 0 {
			text = append(text, '-')
		}
		text = hex.AppendEncode(text, group)
	}
	return string(text)
}

// BytesOfUUID reads one in either case, with or without its braces and the hyphens between groups of four digits.
func BytesOfUUID(text string) (bytes [UUIDBytes]byte, ok bool) {
	const groupDigits = 4
	if len(text) > 1 && text[0] == '{' && text[len(text)-1] == '}' {
		text = text[1 : len(text)-1]
	}
	for i := 0; i < UUIDBytes; i += groupDigits / 2 {
		if i > 0 {
			text = strings.TrimPrefix(text, "-")
		}
		if len(text) < groupDigits {
			return bytes, false
		}
		if _, err := hex.Decode(bytes[i:], []byte(text[:groupDigits])); err != nil {
			return bytes, false
		}
		text = text[groupDigits:]
	}
	return bytes, text == ""
}

// ParseUUID returns the value of a UUID, or else the text as it is.
func ParseUUID(text string) (string, bool) {
	bytes, ok := BytesOfUUID(text)
	if !ok {
		return text, false
	}
	return FormatUUID(bytes[:]), true
}
