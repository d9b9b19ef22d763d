package jsonplan

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/platform/local"
)

// newBuilder has no Python, so no plan can run code.
func newBuilder(t testing.TB) *Builder {
	config := map[string]string{"dalang.state": "off", executor.PythonKey: t.TempDir()}
	s := executor.NewSession(executor.Options{Platforms: []platform.Platform{local.New()}, Config: []map[string]string{config}})
	t.Cleanup(func() { _ = s.Close() })
	return NewBuilder(s)
}

func explain(ctx context.Context, b *Builder, p *Plan) error {
	request, err := b.Build(ctx, p, nil)
	if err == nil {
		_, err = b.session.Explain(ctx, request)
	}
	return err
}

// after returns a plan of a query, the operators, and a collect of the last.
func after(operators ...string) string {
	all := append([]string{`{"op": "sql", "sql": "SELECT 1 AS n"}`}, operators...)
	return fmt.Sprintf(`{"operators": [%s, {"op": "collect", "inputs": [%d]}]}`, strings.Join(all, ","), len(operators))
}

func wayang(operators string) string {
	return `{"context": {"origin": "python"}, "operators": [` + operators + `]}`
}

var mistakes = map[string]string{
	"":                                   "cannot be read",
	after() + "{}":                       "something follows",
	`{"operator": []}`:                   `unknown field "operator"`,
	`{"operators": []}`:                  "no output",
	`{"operators": [{"n": "1"}]}`:        "n cannot hold this string",
	after(`{"op": "flatmap"}`):           "flat_map",
	after(`{"op": "map"}`):               "operator 1: map takes 1 inputs, not 0",
	`{"platforms": ["x"],` + after()[1:]: "the server has only local",

	after(`{"op": "count", "inputs": [1]}`):                                           "its input 1 is not an earlier operator",
	after(`{"op": "limit", "inputs": [0]}`):                                           "it has no n",
	after(`{"op": "sort", "inputs": [0]}`):                                            "sort takes 1 functions",
	after(`{"op": "repeat", "inputs": [0, 0]}`):                                       "loop_state of an open loop",
	after(`{"op": "loop_state", "inputs": [0]}`):                                      "loop",
	after(`{"op": "hint", "inputs": [0], "selectivity": [1]}`):                        "must be two",
	after(`{"op": "from_pickles", "data": "/////w=="}`):                               "damaged",
	after(`{"op": "from_arrow", "data": "AAAA"}`):                                     "FromArrow",
	after(`{"op": "sql", "sql": "SELECT $1", "values": [{"date": "x"}]}`):             "uuid, json or bytes",
	after(`{"op": "train", "inputs": [0], "name": "k_means", "options": {"k": 1.5}}`): "the option k cannot be 1.5",
	after(strings.Repeat(`{"op": "count", "inputs": [0]},`, MostOperators) + "{}"):    "the limit is 2000",

	wayang(`{"id": 1, "operatorName": "count", "input": [1]}`):      "operator 1 (count) is its own input",
	wayang(`{"id": 1, "operatorName": "count", "input": [2]}`):      "no operator has the ID of its input, 2",
	wayang(`{"id": 1, "operatorName": "map", "input": [2]}`):        "lacks a function",
	wayang(`{"id": 1, "operatorName": "dlTraining"}`):               "deep learning",
	wayang(`{"id": 1, "operatorName": "repeat"}`):                   "bodyBuilder is Scala source",
	wayang(`{"operatorName": "table"}, {"operatorName": "table"}`):  "all operators must lead to the last",
	wayang(`{"operatorName": "table", "data": {"tableName": "t"}}`): "--db",
}

func TestMistakesAreNamed(t *testing.T) {
	b := newBuilder(t)
	for text, want := range mistakes {
		p, err := b.DecodeEither(t.Context(), []byte(text))
		if err == nil {
			err = explain(t.Context(), b, p)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s: %v, want %s", text, err, want)
		}
	}
}

func TestRepeatedIDsAreLinkedByPosition(t *testing.T) {
	p, err := DecodeWayang([]byte(wayang(`{"id": 4, "operatorName": "textFileInput"}, {"id": 5, "operatorName": "count", "input": [4]},
		{"operatorName": "composed", "operators": [{"id": 4, "operatorName": "textFileInput"}, {"id": 5, "operatorName": "distinct", "input": [4]}]},
		{"id": 7, "operatorName": "cartesian", "input": [5, 5]}`)))
	if err != nil {
		t.Fatal(err)
	}
	var links []any
	for _, o := range p.operators {
		links = append(links, o.inputs)
	}
	if got := fmt.Sprint(links...); got != "[] [0] [] [2] [1 3]" {
		t.Error(got)
	}
}

func FuzzDecode(f *testing.F) {
	for text := range mistakes {
		f.Add(text[:min(len(text), 1000)])
	}
	for op, k := range kinds {
		inputs, functions := strings.Repeat(",0", k.inputs.least)+" ", strings.Repeat(`,""`, k.functions.least)+" "
		f.Add(after(fmt.Sprintf(`{"op": %q, "inputs": [%s], "functions": [%s], "n": 2, "broadcasts": [{"input": 0}]}`, op, inputs[1:], functions[1:])))
	}
	f.Add(after(`{"op": "loop_state", "inputs": [0]}`, `{"op": "union", "inputs": [1, 0]}`, `{"op": "cache", "inputs": [2], "name": "c"}`,
		`{"op": "repeat", "inputs": [1, 3], "n": 2}`, `{"op": "hint", "inputs": [4], "platforms": ["local"], "selectivity": [0, 1]}`))
	b := newBuilder(f)
	f.Fuzz(func(t *testing.T, text string) {
		p, err := b.DecodeEither(t.Context(), []byte(text))
		if err != nil {
			return
		}
		// Planning lists and samples the files that a plan names.
		for _, o := range p.Operators {
			if o.URL != "" || strings.Contains(o.SQL+strings.Join(o.Columns, ""), "'") {
				return
			}
		}
		if err := explain(t.Context(), b, p); err != nil && strings.Contains(err.Error(), "runtime error") {
			t.Fatal(err)
		}
	})
}
