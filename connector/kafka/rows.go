package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/codec"
	"github.com/dalang/dalang/internal/expr"
	"github.com/dalang/dalang/internal/format"
	"github.com/dalang/dalang/internal/jsonrows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/step"
	"github.com/dalang/dalang/internal/table"
	"github.com/dalang/dalang/internal/textrows"
)

// A jsonTable is a source whose values are JSON objects.
type jsonTable struct {
	reader source
	rows
}

// rows is the decoder of such a table.
type rows struct {
	layout    textrows.Layout
	columns   []textrows.Column
	positions []int
}

func (l location) openRows(ctx context.Context, fields table.Fields) (_ format.Table, err error) {
	sampleBytes := 8 << 20
	if jsonrows.NeedsFewRows(fields) {
		sampleBytes = 1
	}
	var survey jsonrows.Survey
	var firstProblem error
	t := jsonTable{source{location: l}, rows{layout: jsonrows.NewLayout(fields != nil)}}
	t.reader.bound, err = l.bind(ctx, sampleBytes, func(records []*kgo.Record) {
		for _, r := range records {
			if line := appendLine(nil, r.Value); line != nil {
				if problem := survey.Add(codec.Text(line)); problem != nil && firstProblem == nil {
					firstProblem = blame(r, problem)
				}
			}
		}
	})
	if err != nil {
		return nil, err
	} else if firstProblem != nil {
		return nil, firstProblem
	}
	t.columns, err = survey.Columns(l.json, fields, false)
	t.positions = make([]int, len(t.columns))
	for i := range t.positions {
		t.positions[i] = i
	}
	return t, l.explain(err)
}

// appendLine adds a value that is not blank as one line. JSON has line breaks only where a space would do.
func appendLine(text, value []byte) []byte {
	if len(bytes.TrimSpace(value)) == 0 {
		return text
	}
	start := len(text)
	text = append(text, value...)
	for i, c := range text[start:] {
		if c == '\n' || c == '\r' {
			text[start+i] = ' '
		}
	}
	return append(text, '\n')
}

func blame(r *kgo.Record, problem *textrows.Problem) error {
	return fmt.Errorf("topic %q, partition %d, offset %d: %w; to deal with such values yourself, read strings", r.Topic, r.Partition, r.Offset, problem.Err)
}

func (t jsonTable) Schema() (schema table.Schema) {
	for _, position := range t.positions {
		schema = append(schema, t.columns[position].Column)
	}
	return schema
}

func (t jsonTable) Profile() plan.Profile { return t.reader.Profile() }
func (jsonTable) Bounds() []format.Bounds { return nil }
func (jsonTable) Rereadable() bool        { return false }

func (t jsonTable) Narrow(columns []int, _ *expr.Expr) format.Table {
	t.positions = append([]int{}, columns...)
	return t
}

func (t jsonTable) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	t.reader.decoder = t.rows
	return t.reader.Lower(b, nil)
}

func (d rows) start() func([]*kgo.Record, step.Emit) error {
	decode := d.layout.NewDecoder(d.columns, d.positions)
	return func(records []*kgo.Record, emit step.Emit) error {
		var text []byte
		var origins []*kgo.Record
		for _, r := range records {
			before := len(text)
			if text = appendLine(text, r.Value); !utf8.Valid(r.Value) {
				return blame(r, &textrows.Problem{Err: errNotText})
			} else if len(text) > before {
				origins = append(origins, r)
			}
		}
		b := textrows.Block{Text: codec.Text(text), Last: true, Limit: len(text), Most: len(origins)}
		decode(&b)
		for i, row := range b.Rows {
			if row.Problem != nil {
				return blame(origins[i], row.Problem)
			}
		}
		return emit(&table.Batch{Rows: len(b.Rows), Columns: b.Columns})
	}
}

var errNotText = errors.New("the value is not UTF-8, as JSON must be")
