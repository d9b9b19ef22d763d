package sql

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Draft is a text that someone is still typing. It may have mistakes, and may end within a quote or a comment.
type Draft struct {
	text string
	// tokens has no endToken.
	tokens []token
	// endsInQuote says that the last token is never closed.
	endsInQuote, endsInComment bool
}

// ReadDraft passes over what is no token, which the parser will report.
func ReadDraft(text string) Draft {
	d := Draft{text: text}
	for offset := 0; offset < len(text); {
		t, err := tokenAfter(text, offset)
		m, _ := errors.AsType[mistake](err)
		switch {
		case errors.Is(err, errOpenComment):
			d.endsInComment = true
			return d
		case errors.Is(err, errOpenQuote):
			d.endsInQuote = true
			t = openQuote(m.place)
		case err != nil:
			_, size := utf8.DecodeRuneInString(text[m.offset:])
			t = token{place: m.place, end: m.offset + size, kind: symbolToken}
		case t.kind == endToken:
			return d
		}
		d.tokens = append(d.tokens, t)
		offset = t.end
	}
	return d
}

func tokenAfter(text string, offset int) (_ token, err error) {
	defer catch(&err)
	return nextToken(place{text, skipBlank(text, offset)}), nil
}

// openQuote returns the token that takes the rest of the text.
func openQuote(at place) token {
	quote, rest := at.source[at.offset:][:1], at.source[at.offset+1:]
	t := token{place: at, end: len(at.source), kind: stringToken, text: strings.ReplaceAll(rest, quote+quote, quote)}
	if quote == `"` {
		t.kind = quotedToken
	}
	return t
}

// IsFinished reports whether every statement has its semicolon.
func (d Draft) IsFinished() bool {
	return !d.endsInComment && (d.tokens == nil || d.tokens[len(d.tokens)-1].key == ";")
}

// Verb returns the first word, in lower case.
func (d Draft) Verb() string {
	if d.tokens == nil {
		return ""
	}
	return d.tokens[0].key
}

func isNameToken(t token) bool { return t.kind == wordToken || t.kind == quotedToken }

// A Wanted is the kind of thing that may stand at a place.
type Wanted int

// The kinds of Wanted.
const (
	WantsNothing Wanted = iota
	WantsStatement
	WantsTable
	WantsPath
	// WantsTerm is any other place, where a column, a function or a keyword may stand.
	WantsTerm
)

// A Stub is the start of a name or of a path, at the end of a Draft.
type Stub struct {
	Wanted Wanted
	// Offset is where it starts, with its quote. Text is without that.
	Offset int
	Text   string
	// Qualifiers has the names that stand before it, each with a dot.
	Qualifiers []string
}

var beforeTable = strings.Fields(`from join into update table view copy describe summarize`)

// Stub returns what is being typed at the end.
func (d Draft) Stub() Stub {
	stub, before := Stub{Wanted: WantsTerm, Offset: len(d.text)}, d.tokens
	back := func(n int) token {
		if n > len(before) {
			return token{key: ";"}
		}
		return before[len(before)-n]
	}
	last := back(1)
	switch {
	case d.endsInComment, d.endsInQuote && !strings.ContainsAny(d.text[last.offset:][:1], `'"`):
		return Stub{}
	case d.endsInQuote && last.kind == stringToken:
		return Stub{Wanted: WantsPath, Offset: last.offset, Text: last.text}
	case d.endsInQuote, last.kind == wordToken && last.end == len(d.text):
		stub.Offset, stub.Text = last.offset, last.text
		before = before[:len(before)-1]
	case last.kind != symbolToken && before != nil && last.end == len(d.text):
		return Stub{} // right after a constant
	}
	for back(1).key == "." && isNameToken(back(2)) {
		stub.Qualifiers = slices.Insert(stub.Qualifiers, 0, back(2).text)
		before = before[:len(before)-2]
	}
	if back(1).key == ";" {
		stub.Wanted = WantsStatement
	} else if slices.Contains(beforeTable, back(1).key) {
		stub.Wanted = WantsTable
	}
	return stub
}

// A Mention is a table that a statement reads or changes.
type Mention struct {
	// Name is what qualifies its columns, if the text shows that. Query gives all its columns.
	Name, Query string
}

// Mentions finds the tables of the statement that has an offset. The statement need not parse, so the parser starts
// anew after each word that a table may follow.
func (d Draft) Mentions(offset int) (mentions []Mention) {
	p := newParser("")
	p.tokens = append(d.statementAt(offset), token{place: place{d.text, len(d.text)}, end: len(d.text)})
	with := p.attempt(func() { p.withClause() })
	for i, t := range p.tokens {
		if !slices.Contains(beforeTable, t.key) {
			continue
		}
		p.next = i + 1
		for more := true; more; more = p.accept(",") {
			var s *source
			text := p.attempt(func() { s = p.source(new(int)) })
			if text == "" {
				break
			}
			name := cmp.Or(s.alias.name, s.name[strings.LastIndex(s.name, ".")+1:])
			mentions = append(mentions, Mention{name, with + " FROM " + text})
		}
	}
	return mentions
}

func (d Draft) statementAt(offset int) (tokens []token) {
	for _, t := range d.tokens {
		switch {
		case t.key != ";":
			tokens = append(tokens, t)
		case t.offset >= offset:
			return tokens
		default:
			tokens = nil
		}
	}
	return tokens
}

// attempt returns the text that a rule of the grammar takes, which is empty if it fails.
func (p *parser) attempt(rule func()) (text string) {
	defer catch(new(error))
	first := p.next
	rule()
	if p.next == first {
		return ""
	}
	return p.peek().source[p.tokens[first].offset:p.ahead(-1).end]
}

// QuotedName spells a name, with double quotes if it needs them.
func QuotedName(name string) string {
	t, _ := tokenAfter(name, 0)
	if t.kind == wordToken && t.text == name && !slices.Contains(reserved, t.key) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
