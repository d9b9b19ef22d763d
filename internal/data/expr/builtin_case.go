package expr

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Case is changed a character at a time, by Unicode's simple mapping, as under PostgreSQL's collation pg_c_utf8.
// So no text changes its length, and ß has no capital.

func caseFunctions() []Function {
	return []Function{
		caseFunction("lower", "The text in lower case.", strings.ToLower, unicode.ToLower),
		caseFunction("upper", "The text in upper case.", strings.ToUpper, unicode.ToUpper),
		{
			Name: "initcap", Usage: "initcap(s)",
			Doc:        "The text with each word's first letter in upper case, and the others in lower case.",
			Signatures: []Signature{kernelOnly(text, total(initcap), oneText...)},
		},
	}
}

// unlikeInDuckDB matches the letters that DuckDB maps otherwise, mostly since its Unicode is older.
const unlikeInDuckDB = `[ßƛɤ\x{1C89}\x{1C8A}\x{A7CB}-\x{A7DC}\x{10D50}-\x{10D85}\x{16EA0}-\x{16ED3}]`

// caseFunction has an engine use its own function only for texts on which that is known to agree. Any other is
// translated by a list of all the letters.
func caseFunction(name, doc string, ofText func(string) string, ofLetter func(rune) rune) Function {
	translated := "translate(%[1]v, " + changedLetters(ofLetter) + ")"
	unless := func(isUnusual, own string) Spelling {
		return spelled(fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s(%s) END", isUnusual, translated, name, own))
	}
	const isNotASCII = "octet_length(%[1]v) > length(%[1]v)"
	signature := kernelOnly(text, total(func(s string) string { return mapValid(s, ofText) }), oneText...)
	signature.SQL = Spellings{
		DuckDB:   unless("strlen(%[1]v) > length(%[1]v) AND regexp_matches(%[1]v, '"+unlikeInDuckDB+"')", "%[1]v"),
		Postgres: unless(isNotASCII, `%[1]v COLLATE "C"`),
		MySQL:    unproven,
		Spark:    spelled(translated),
	}
	return Function{Name: name, Usage: name + "(s)", Doc: doc, Signatures: []Signature{signature}}
}

// changedLetters returns the second and third arguments of a call of translate that does what a mapping does.
func changedLetters(change func(rune) rune) string {
	var from, to []rune
	for _, letters := range unicode.CaseRanges {
		for r := rune(letters.Lo); r <= rune(letters.Hi); r++ {
			if changed := change(r); changed != r {
				from, to = append(from, r), append(to, changed)
			}
		}
	}
	return "'" + string(from) + "', '" + string(to) + "'"
}

// mapValid leaves bytes that are not UTF-8 as they are, and changes the runs between them.
func mapValid(s string, change func(string) string) string {
	if utf8.ValidString(s) {
		return change(s)
	}
	var changed strings.Builder
	start := 0
	for i, r := range s {
		if r == utf8.RuneError && !strings.HasPrefix(s[i:], string(r)) {
			changed.WriteString(change(s[start:i]) + s[i:i+1])
			start = i + 1
		}
	}
	return changed.String() + change(s[start:])
}

func initcap(s string) string {
	inWord := false
	change := func(r rune) rune {
		continuesWord := inWord
		inWord = unicode.In(r, unicode.Letter, unicode.Nl, unicode.Other_Alphabetic) || '0' <= r && r <= '9'
		if continuesWord {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}
	return mapValid(s, func(valid string) string { return strings.Map(change, valid) })
}
