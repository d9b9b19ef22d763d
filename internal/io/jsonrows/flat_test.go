package jsonrows

import (
	"encoding/json/jsontext"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Whatever a pattern cuts, the library finds valid, and with the same values.
func TestTheLibraryAgreesWithEachCut(t *testing.T) {
	p := pattern{isKnown: true}
	p.add([]byte(`"a"`), 0)
	p.add([]byte(`"b"`), 1)
	values := []string{`0`, `-0.50`, `120`, `1e5`, `null`, `true`, `false`, `""`, `"é, }"`, `"\n"`, `[1]`, `NaN`}
	const marks = "\"\\{}:,-.0 \t\r\xffe"
	random, cuts := rand.New(rand.NewPCG(1, 2)), 0
	for range 50_000 {
		line := `{"a":` + values[random.IntN(len(values))] + `, "b": ` + values[random.IntN(len(values))] + "}\n"
		for range random.IntN(3) {
			at, mark := random.IntN(len(line)), random.IntN(len(marks))
			line = line[:at] + marks[mark:mark+random.IntN(2)] + line[at+random.IntN(2):]
		}
		if !p.cut(line) {
			continue
		}
		cuts++
		d := jsontext.NewDecoder(strings.NewReader(line))
		_, _ = d.ReadToken()
		var want []string
		for range 4 {
			value, _ := d.ReadValue()
			want = append(want, string(value))
		}
		got := []string{`"a"`, p.members[0].value, `"b"`, p.members[1].value}
		if !jsontext.Value(line).IsValid() || !slices.Equal(got, want) {
			t.Fatalf("%q is cut as %q, and by the library as %q", line, got, want)
		}
	}
	if cuts < 5000 {
		t.Errorf("only %d lines were cut", cuts)
	}
}
