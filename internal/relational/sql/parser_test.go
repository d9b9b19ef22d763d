package sql

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTokens(t *testing.T) {
	for text, want := range map[string][]string{
		`a<=b!~*c`:                    {"a", "<=", "b", "!~*", "c"},
		`'it''s' "a ""b"""`:           {"it's", `a "b"`},
		`1.5e-3 .5 2. 1E2-1 $12::int`: {"1.5e-3", ".5", "2.", "1E2", "-", "1", "$12", "::", "int"},
		"a /* b /* c */ d */ e -- f":  {"a", "e"},
		"\ufeffgröße_2":               {"größe_2"},
	} {
		tokens := tokenize(text)
		var got []string
		for _, token := range tokens[:len(tokens)-1] {
			got = append(got, token.text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the tokens %q, want %q", text, got, want)
		}
	}
}

// shape writes a term in prefix form.
func shape(t *term) string {
	switch {
	case t.query != nil && t.args == nil:
		return "query"
	case t.kind == castTerm:
		return fmt.Sprintf("(%v %s)", t.typ, shape(t.args[0]))
	case t.args == nil:
		return strings.TrimPrefix(t.qualifier+"."+t.text, ".")
	}
	parts := []string{t.text}
	for _, arg := range t.args {
		parts = append(parts, shape(arg))
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func TestPrecedenceAndShorthands(t *testing.T) {
	for text, want := range map[string]string{
		"a OR b AND NOT c":              "(or a (and b (not c)))",
		"a - b - c * d ^ e":             "(- (- a b) (* c (power d e)))",
		"-a::bigint + -1":               "(+ (negate (bigint a)) -1)",
		"a || b LIKE c = d":             "(= (like (|| a b) c) d)",
		"NOT a = b IS NULL":             "(not (is null (= a b)))",
		"a NOTNULL":                     "(is not null a)",
		"a IS DISTINCT FROM b":          "(not (same a b))",
		"a NOT BETWEEN 1 AND 2 AND b":   "(and (not (and (>= a 1) (<= a 2))) b)",
		"a != ALL (1, 2)":               "(not (= a 1 2))",
		"a ILIKE b":                     "(like (lower a) (lower b))",
		"CASE a WHEN 1 THEN s.t.b END":  "(case (= a 1) s.t.b null)",
		"trim(LEADING 'x' FROM a)":      "(ltrim a x)",
		"substring(a FOR 2)":            "(substring a 1 2)",
		"DATE '2026-01-31'":             "(date 2026-01-31)",
		"((SELECT 1) + 2)":              "(+ query 2)",
		"((SELECT 1) UNION (SELECT 2))": "query",
	} {
		parsed, _, err := parse(text, nil, (*parser).term)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if shape(parsed) != want {
			t.Errorf("%s is read as %s, want %s", text, shape(parsed), want)
		}
	}
}

func TestMistakesShowTheirPlaceAndNoSecret(t *testing.T) {
	_, _, err := parse("SELECT 1\nFROM csv('a', password => 'hush') JOIN", nil, (*parser).statement)
	const line = "FROM csv('a', password => '****') JOIN"
	want := "line 2, column 39: expected a name, but the text ends\n\t" + line + "\n\t" + strings.Repeat(" ", 38) + "^"
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}
