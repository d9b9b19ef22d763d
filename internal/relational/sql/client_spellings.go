package sql

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// newClientParser reads a text in which any name may be that of pg_catalog. There is only one function, type, operator
// and collation of each name here, so the qualifier is dropped:
//
//	pg_catalog.lower(a) OPERATOR(pg_catalog.~~) 'b%' COLLATE pg_catalog.default
//	lower(a) LIKE 'b%'
func newClientParser(text string) *parser {
	written := newParser(text)
	p := *written
	p.tokens, p.ofClient = nil, true
	for written.next < len(written.tokens) {
		p.tokens = append(p.tokens, written.plainTokens()...)
	}
	return &p
}

// likeOperators has the words for each.
var likeOperators = map[string]string{"~~": "like", "~~*": "ilike", "!~~": "not like", "!~~*": "not ilike"}

// plainTokens takes one or more, and returns those that they come to.
func (p *parser) plainTokens() []token {
	isAfterDot := p.next > 0 && p.ahead(-1).key == "."
	switch {
	case !isAfterDot && p.accept("pg_catalog", "."):
		return nil
	case p.at("information_schema") && p.ahead(1).key == "." && p.ahead(3).key == "(":
		p.next += 2
		return nil
	case p.accept("collate", "pg_catalog", ".", "default"), p.accept("collate", "default"):
		return nil
	case p.accept("operator", "(", "pg_catalog", "."):
		symbol := p.plainOperator()
		p.expect(")")
		return symbol
	case p.at("show") && p.next == 0 && p.ahead(1).key == "tables" && p.ahead(2).kind == endToken:
		// Only the server knows the tables of its folders.
		return append(p.take().spelledAs("from"), p.take().spelledAs("dalang_table_names")...)
	case p.at("pg_get_keywords") && p.ahead(1).key == "(":
		name := p.take() // which is a table here
		p.expect("(")
		p.expect(")")
		return []token{name}
	}
	return p.plainOperator()
}

// plainOperator takes a token, or the two that the lexer makes of an operator such as ~~.
func (p *parser) plainOperator() []token {
	first := p.take()
	words := likeOperators[first.key+p.peek().key]
	if words == "" || first.end != p.peek().offset {
		return []token{first}
	}
	first.end = p.take().end
	return first.spelledAs(words)
}

// spelledAs returns some words that stand in the place of a token.
func (t token) spelledAs(words string) (tokens []token) {
	for word := range strings.FieldsSeq(words) {
		tokens = append(tokens, token{place: t.place, end: t.end, kind: wordToken, text: word, key: word})
	}
	return tokens
}

// sessionWords are calls without parentheses.
var sessionWords = []string{"current_user", "session_user", "current_role", "current_catalog", "current_schema"}

// catalogTypes has the kind that stands for each type of the catalog.
var catalogTypes = map[string]table.Kind{"oid": table.Int, "xid": table.Int, "name": table.Text, "unknown": table.Text}

// referenceTypes are numbers that are written as names. A cast to one is a macro.
var referenceTypes = []string{"regclass", "regtype", "regnamespace", "regproc"}

func (p *parser) atCatalogType() bool {
	t := p.peek()
	isOneByte := t.kind == quotedToken && t.text == "char"
	return isOneByte || catalogTypes[t.key] != table.Null || slices.Contains(referenceTypes, t.key)
}

func (p *parser) catalogType(cast *term) {
	name := p.take()
	switch {
	case slices.Contains(referenceTypes, name.key):
		cast.text = name.key
	case name.kind == quotedToken:
		cast.typ, cast.length = table.Of(table.Text), 1
	default:
		cast.typ = table.Of(catalogTypes[name.key])
	}
}

// A Piece is a statement of a client that has not been parsed. It may be one that only the server knows, such as SET.
type Piece struct {
	Text string
	// Offset is where it starts in the whole text.
	Offset int
	// Words has its first tokens.
	Words []Word
}

// A Word is a token.
type Word struct {
	// Text is without any quotes. Key is a symbol, or a word in lower case, and is empty for anything else.
	Text, Key string
	// Offset is where it starts in its Piece.
	Offset int
}

// Split cuts a text at its semicolons.
func Split(text string) (pieces []Piece, err error) {
	const mostWords = 256
	defer catch(&err)
	var piece Piece
	for offset := 0; ; {
		t := nextToken(place{text, skipBlank(text, offset)})
		offset = t.end
		if t.kind == endToken || t.key == ";" {
			if piece.Words != nil {
				pieces = append(pieces, piece)
			}
			if t.kind == endToken {
				return pieces, nil
			}
			piece = Piece{}
			continue
		}
		if piece.Words == nil {
			piece.Offset = t.offset
		}
		piece.Text = text[piece.Offset:t.end]
		if len(piece.Words) < mostWords {
			piece.Words = append(piece.Words, Word{t.text, t.key, t.offset - piece.Offset})
		}
	}
}
