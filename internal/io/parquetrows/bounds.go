package parquetrows

import (
	"slices"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/table"
)

// boundLength is the most characters or bytes of a bound in a footer. It leaves room for the prefix that paths share.
const boundLength = 256

// ShortBounds returns bounds of at most so many characters, or bytes, that enclose two others.
//
// A prefix is never above its value, so it serves as the lower bound. For the upper one, the last character of the
// prefix that has a successor is replaced by that, and ends it: "abz…" is below "ac". If none has, bounded is false.
func ShortBounds(least, most string, kind table.Kind, length int) (lower, upper string, bounded bool) {
	lower, upper = prefix(least, kind, length), prefix(most, kind, length)
	if len(upper) == len(most) {
		return lower, upper, true
	}
	if kind == table.Bytes {
		bytes := []byte(upper)
		for i, b := range slices.Backward(bytes) {
			if b < 0xff {
				return lower, string(append(bytes[:i], b+1)), true
			}
		}
		return lower, "", false
	}
	characters := []rune(upper)
	for i, c := range slices.Backward(characters) {
		if utf8.ValidRune(c + 1) {
			return lower, string(append(characters[:i], c+1)), true
		}
	}
	return lower, "", false
}

func prefix(value string, kind table.Kind, length int) string {
	if kind == table.Bytes {
		return value[:min(len(value), length)]
	}
	for start := range value {
		if length == 0 {
			return value[:start]
		}
		length--
	}
	return value
}
