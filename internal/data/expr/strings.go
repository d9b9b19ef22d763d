package expr

import (
	"errors"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/table"
)

// These compute the functions of builtin_text.go on single values. Positions and lengths count characters.

func concatenate(a, b string) string { return a + b }

// joinTexts is the kernel of concat_ws, which gives NULL only for a separator that is NULL.
func joinTexts(a *table.Arena, args []table.Vector) (table.Vector, error) {
	separators := args[0].As[string]()
	var parts []string
	return rowwise(a, args[:1], func(row int) (string, error) {
		parts = parts[:0]
		for _, arg := range args[1:] {
			if !arg.IsNull(row) {
				parts = append(parts, arg.As[string]()[row])
			}
		}
		return strings.Join(parts, separators[row]), nil
	})
}

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

func byteLength(s string) int64 { return int64(len(s)) }

// offset counts the bytes of the first n characters.
func offset(s string, n int64) int {
	for i := range s {
		if n <= 0 {
			return i
		}
		n--
	}
	return len(s)
}

func textFrom(s string, start int64) string { return s[offset(s, max(start, 1)-1):] }

func substring(s string, start, count int64) (string, error) {
	start, count, err := fromFirstPosition(start, count)
	s = s[offset(s, start-1):]
	return s[:offset(s, count)], err
}

// fromFirstPosition takes off those before it, which are counted though they hold nothing.
func fromFirstPosition(start, count int64) (_, _ int64, err error) {
	switch {
	case count < 0:
		return 1, 0, errors.New("the length of a substring cannot be negative")
	case start < 1:
		return 1, max(count+start, 1) - 1, nil
	}
	return start, count, nil
}

func bytesFrom(s string, start int64) string { return s[min(max(start, 1)-1, int64(len(s))):] }

func someBytes(s string, start, count int64) (string, error) {
	start, count, err := fromFirstPosition(start, count)
	s = bytesFrom(s, start)
	return s[:min(count, int64(len(s)))], err
}

func bytePosition(s, part string) int64 { return int64(strings.Index(s, part) + 1) }

func leftPart(s string, n int64) string {
	if n < 0 {
		n += length(s)
	}
	return s[:offset(s, n)]
}

func rightPart(s string, n int64) string {
	if n < 0 {
		return s[offset(s, -max(n, -math.MaxInt64)):]
	}
	return s[offset(s, length(s)-n):]
}

func position(s, part string) int64 {
	before, _, found := strings.Cut(s, part)
	if !found {
		return 0
	}
	return length(before) + 1
}

func pad(s string, n int64, fill string, join func(s, fill string) string) string {
	if n <= length(s) || fill == "" {
		return s[:offset(s, n)]
	}
	missing := n - length(s)
	fill = strings.Repeat(fill, int(missing/length(fill))+1)
	return join(s, fill[:offset(fill, missing)])
}

func replace(s, old, with string) (string, error) {
	if old == "" {
		return s, nil
	}
	return strings.ReplaceAll(s, old, with), nil
}

func translate(s, from, to string) (string, error) {
	const drop = -1
	old, with := []rune(from), []rune(to)
	return strings.Map(func(r rune) rune {
		i := slices.Index(old, r)
		switch {
		case i < 0:
			return r
		case i >= len(with):
			return drop
		}
		return with[i]
	}, s), nil
}

func reverse(s string) string {
	reversed := make([]byte, 0, len(s))
	for s != "" {
		_, size := utf8.DecodeLastRuneInString(s)
		last := len(s) - size
		reversed = append(reversed, s[last:]...)
		s = s[:last]
	}
	return string(reversed)
}

func repeat(s string, n int64) string { return strings.Repeat(s, int(min(max(n, 0), maxText))) }

func splitPart(s, separator string, n int64) (string, error) {
	if n == 0 {
		return "", errors.New("split_part counts its parts from 1, or back from -1")
	}
	parts := int64(1)
	if separator != "" {
		parts += int64(strings.Count(s, separator))
	}
	if n < 0 {
		n += parts + 1
	}
	if n < 1 || n > parts {
		return "", nil
	}
	if parts == 1 {
		return s, nil
	}
	part := ""
	for range n {
		part, s, _ = strings.Cut(s, separator)
	}
	return part, nil
}
