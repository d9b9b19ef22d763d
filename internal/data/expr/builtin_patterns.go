package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

func patternFunctions() []Function {
	// LIKE counts the spaces at the end in any collation.
	const likeInMySQL = "(" + inCharacters + " COLLATE utf8mb4_bin LIKE " + inCharacters + ")"
	otherSyntax := declined("its regular expressions have another syntax")
	isUnescaped := patternIs(func(pattern string) bool { return !strings.Contains(pattern, `\`) })
	hasNoLastEscape := patternIs(func(pattern string) bool { return !strings.HasSuffix(pattern, `\`) })
	isRegexp := patternIs(func(pattern string) bool {
		_, err := regexp.Compile(pattern)
		return err == nil
	})
	return []Function{
		{
			Name: "like", Usage: "s LIKE pattern [ESCAPE c]", Comparison: Matching,
			Doc: "Whether the whole text matches, with `%` for any characters and `_` for one. " +
				"`ILIKE` ignores ASCII case.",
			Signatures: []Signature{{
				Params: twoTexts, Result: returns(boolean), Kernel: matchLike, CanFail: unlessLastIsConstant,
				SQL: Spellings{
					DuckDB | Spark: spelled("(%v LIKE %v)").when(isUnescaped),
					Postgres:       spelled("(%v LIKE %v)").when(hasNoLastEscape),
					MySQL:          spelled(likeInMySQL).when(isUnescaped),
				},
			}},
		},
		{
			Name: "like escape", Visibility: Internal,
			Doc: "A pattern of LIKE with a backslash for its escape character.",
			Signatures: []Signature{
				{
					Params: twoTexts, Result: returns(text), Kernel: stateless(binary(changeEscape)), CanFail: always,
					SQL: nowhere,
				},
			},
		},
		{
			Name: "regexp_like", Usage: "regexp_like(s, pattern)", Comparison: Matching,
			Doc: "Whether a regular expression matches anywhere, as does `s ~ pattern`. `~*` ignores case.",
			Signatures: []Signature{{
				Params: twoTexts, Result: returns(boolean), Kernel: matchRegexp, CanFail: unlessLastIsConstant,
				SQL: Spellings{DuckDB: spelled("regexp_matches(%v, %v, 's')").when(isRegexp), Others: otherSyntax},
			}},
		},
		{
			Name: "regexp_replace", Usage: "regexp_replace(s, pattern, new [, flags])", Bind: bindRegexpReplace,
			Doc: "The text with the first match replaced, or all with the flag `g`. " +
				"`i` ignores case, and `\\1` is a group.",
			Signatures: []Signature{{
				Params: kinds(table.Text, table.Text, table.Text, table.Text), Result: returns(text),
				Kernel: replaceMatches, CanFail: always, size: replacedMatchesSize,
				SQL: Spellings{DuckDB: unproven, Others: otherSyntax},
			}},
		},
	}
}

func bindRegexpReplace(s Site) (*Expr, error) {
	if len(s.Args) == 3 {
		noFlags := Constant("")
		return s.Function.Resolve(s.Args[0], s.Args[1], s.Args[2], noFlags)
	}
	return s.Function.Resolve(s.Args...)
}

func matchLike(*Expr) Kernel {
	compile := remembered(compileLike)
	return binary(func(s, pattern string) (bool, error) {
		matches, err := compile(pattern)
		return err == nil && matches(s), err
	})
}

func matchRegexp(*Expr) Kernel {
	compile := remembered(compileRegexp)
	return binary(func(s, pattern string) (bool, error) {
		r, err := compile(pattern)
		return err == nil && r.MatchString(s), err
	})
}

// remembered compiles a pattern again only when it changes.
func remembered[T any](compile func(string) (T, error)) func(string) (T, error) {
	var last string
	compiled, err := compile(last)
	return func(pattern string) (T, error) {
		if pattern != last {
			last = strings.Clone(pattern) // which is lent
			compiled, err = compile(last)
		}
		return compiled, err
	}
}

var errDanglingEscape = errors.New("a LIKE pattern must not end with its escape character")

const mostWildcards = 100_000

// compileLike searches for the parts of a pattern that has only percent signs. Any other becomes a regular expression.
func compileLike(pattern string) (func(string) bool, error) {
	if !strings.ContainsAny(pattern, `_\`) {
		if strings.Count(pattern, "%") > mostWildcards {
			return nil, errors.New("a LIKE pattern has more than 100,000 wildcards, which is the limit")
		}
		parts := strings.Split(pattern, "%")
		return func(s string) bool { return matchParts(s, parts) }, nil
	}
	var translated strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped || !strings.ContainsRune(`%_\`, r):
			translated.WriteString(regexp.QuoteMeta(string(r)))
		case r == '%':
			translated.WriteString(".*")
		case r == '_':
			translated.WriteString(".")
		}
		escaped = r == '\\' && !escaped
	}
	if escaped {
		return nil, errDanglingEscape
	}
	r, err := compileRegexp("^" + translated.String() + "$")
	if err != nil {
		return nil, err
	}
	return r.MatchString, nil
}

// matchParts matches the pieces of a pattern between its percent signs. Taking each at its earliest place leaves the
// most text for the rest, so there is no need to backtrack.
func matchParts(s string, parts []string) bool {
	s, found := strings.CutPrefix(s, parts[0])
	if len(parts) == 1 {
		return found && s == ""
	}
	for i := 1; i < len(parts)-1 && found; i++ {
		_, s, found = strings.Cut(s, parts[i])
	}
	return found && strings.HasSuffix(s, parts[len(parts)-1])
}

// changeEscape rewrites a LIKE pattern to escape with a backslash.
func changeEscape(pattern, escape string) (string, error) {
	if length(escape) > 1 {
		return "", errors.New("the escape of a LIKE pattern must be one character")
	}
	var changed strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case string(r) == escape && !escaped:
			changed.WriteByte('\\')
			escaped = true
			continue
		case r == '\\' && !escaped:
			changed.WriteByte('\\')
		}
		changed.WriteRune(r)
		escaped = false
	}
	return changed.String(), nil
}

func compileRegexp(pattern string) (*regexp.Regexp, error) {
	const longestPattern = 1 << 20 // compiling takes hundreds of times its size
	if len(pattern) > longestPattern {
		return nil, errors.New("the pattern is longer than the limit of 1 MiB")
	}
	return regexp.Compile("(?s)" + pattern)
}

var backReference = regexp.MustCompile(`\\[0-9&\\]|\$`)

// goTemplate turns PostgreSQL's replacement, with \1 for a group and \& for the match, into that of package regexp.
func goTemplate(replacement string) (string, error) {
	return backReference.ReplaceAllStringFunc(replacement, func(found string) string {
		switch found {
		case `$`:
			return `$$`
		case `\\`:
			return `\`
		case `\&`:
			return `${0}`
		}
		return "${" + found[1:] + "}"
	}), nil
}

type regexpCompiler = func(pattern string) (*regexp.Regexp, error)

// replacedPattern compiles that of one row of regexp_replace.
func replacedPattern(compile regexpCompiler, args []table.Vector, row int) (*regexp.Regexp, error) {
	pattern, flags := textAt(args, 1, row), textAt(args, 3, row)
	if strings.Trim(flags, "gi") != "" {
		return nil, fmt.Errorf("regexp_replace takes the flags g and i, not %q", flags)
	}
	if strings.Contains(flags, "i") {
		pattern = "(?i)" + pattern
	}
	return compile(pattern)
}

func replaceMatches(*Expr) Kernel {
	compile, template := remembered(compileRegexp), remembered(goTemplate)
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return rowwise(a, args, func(row int) (string, error) {
			r, err := replacedPattern(compile, args, row)
			if err != nil {
				return "", err
			}
			s := textAt(args, 0, row)
			with, _ := template(textAt(args, 2, row))
			if strings.Contains(textAt(args, 3, row), "g") {
				return r.ReplaceAllString(s, with), nil
			}
			match := r.FindStringSubmatchIndex(s)
			if match == nil {
				return s, nil
			}
			before, after := s[:match[0]], s[match[1]:]
			return string(r.ExpandString([]byte(before), with, s, match)) + after, nil
		})
	}
}

// replacedMatchesSize assumes a match at every byte, and searches only where so many would be too much.
// Each match gives the replacement, and for each reference in that at most itself again.
func replacedMatchesSize() sizer {
	compile := remembered(compileRegexp)
	return sumOverRows(func(args []table.Vector, row int) int64 {
		s, with := textAt(args, 0, row), textAt(args, 2, row)
		size := func(matches, matchedBytes int) int64 {
			references := strings.Count(with, `\`)
			return int64(len(s)-matchedBytes) + int64(matches)*int64(len(with)) + int64(references)*int64(matchedBytes)
		}
		most := int64(len(s)) + size(len(s)+1, len(s))
		if most < table.MaxBatchBytes {
			return most
		}
		r, err := replacedPattern(compile, args, row)
		if err != nil {
			return 0 // the kernel reports it
		}
		if !strings.Contains(textAt(args, 3, row), "g") {
			return size(1, len(r.FindString(s)))
		}
		matches := 0
		unmatched := r.ReplaceAllStringFunc(s, func(string) string {
			matches++
			return ""
		})
		return size(matches, len(s)-len(unmatched))
	})
}

// firstMatch gives what the pattern's first group matches, or without one the whole pattern, or else NULL.
func firstMatch(*Expr) Kernel {
	compile := remembered(compileRegexp)
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		found := table.NullVector(text, args[0].Len())
		_, err := rowwise(a, args, func(row int) (bool, error) {
			s := args[0].As[string]()[row]
			r, err := compile(args[1].As[string]()[row])
			if err != nil {
				return false, err
			}
			match := r.FindStringSubmatchIndex(s)
			group := 2 * min(r.NumSubexp(), 1)
			if match != nil && match[group] >= 0 {
				found.As[string]()[row] = s[match[group]:match[group+1]]
				found.Nulls[row] = false
			}
			return true, nil
		})
		return found, err
	}
}
