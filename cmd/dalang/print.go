package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/frontend/terminal"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/plan"
)

// A printer is the sink that writes rows to standard output, as they arrive.
type printer struct {
	style       string
	rawFormulas bool
	out         io.Writer
	schema      table.Schema
	job         *step.Job // set by Stage
}

func (printer) Profile() plan.Profile {
	return plan.Profile{Kind: "Print", InDriver: true, Follows: true}
}

func (p printer) For(schema table.Schema) (plan.Op, error) {
	p.schema = schema
	switch p.style {
	case "jsonl", "json":
		return p, format.CheckNames(schema)
	case "csv":
		return p, textrows.CSV{Schema: schema}.CheckNames()
	}
	return p, nil
}

func (p printer) Stage(_ context.Context, job *step.Job) (plan.Op, step.Delivery, error) {
	p.job = job
	return p, p, nil
}

func (printer) Lower(_ *step.Builder, args []step.Arg) *step.Step { return args[0].Step }
func (printer) Target() string                                    { return "" }
func (printer) Commit(context.Context) error                      { return nil }
func (printer) Close()                                            {}

// ShowsRows implements step.Shower.
func (printer) ShowsRows() {}

func (p printer) Receive(ctx context.Context, process *step.Process, meter *step.Meter, s step.Stream) error {
	csv := textrows.CSV{Schema: p.schema, Delimiter: ',', RawFormulas: p.rawFormulas}
	aligned := &alignedTable{schema: p.schema}
	encode := func(text []byte, b *table.Batch) ([]byte, error) { return aligned.append(text, b), nil }
	switch p.style {
	case "csv":
		encode = func(text []byte, b *table.Batch) ([]byte, error) { return csv.Append(text, b, meter) }
	case "jsonl", "json":
		marksText := !term.IsTerminal(int(os.Stdout.Fd()))
		encode = textrows.JSONLines{Schema: p.schema, MarksText: marksText, InArray: p.style == "json"}.Append
	}
	// The header waits for the first rows, which also means that a query which fails at once prints nothing.
	var text []byte
	needsHeader, needsBracket := p.style == "csv", p.style == "json"
	flush := func(more bool) error {
		if p.style == "json" && !more {
			text = append(text, "\n]\n"...)
		}
		if needsBracket && len(text) > 0 {
			text, needsBracket = append([]byte("["), bytes.TrimPrefix(text, []byte(","))...), false
		}
		if needsHeader {
			header, settled := csv.Header(string(text), more)
			if !settled {
				return nil
			}
			text, needsHeader = append([]byte(header), text...), false
		}
		if err := p.job.MakeIrrevocable(); err != nil {
			return err
		}
		_, err := p.out.Write(text)
		text = text[:0]
		return err
	}
	return process.Consume(ctx, meter, process.Gathered(ctx, s), func(_ *step.Task, in step.Input) error {
		err := in(func(b codec.Batch) (err error) {
			text, err = encode(text, b.(*table.Batch))
			if err != nil {
				return err
			}
			return flush(true)
		})
		if err != nil {
			return err
		}
		if p.style == "table" {
			text = append(aligned.flush(text), "("+english.Plural(aligned.rows, "row", "")+")\n"...)
		}
		return flush(false)
	})
}

// An alignedTable fits its columns to the first rows. A wider value further down only pushes its own line out.
type alignedTable struct {
	schema  table.Schema
	waiting [][]string
	widths  []int
	rows    int
}

func (t *alignedTable) append(buf []byte, b *table.Batch) []byte {
	const measuredRows = 1000
	for row := range b.Rows {
		cells := make([]string, len(t.schema))
		for i, c := range t.schema {
			cells[i] = terminal.Visible(table.Format(b.Columns[i], c.Type, row))
		}
		t.waiting = append(t.waiting, cells)
	}
	t.rows += b.Rows
	if t.rows < measuredRows {
		return buf
	}
	return t.flush(buf)
}

func (t *alignedTable) flush(buf []byte) []byte {
	if t.widths == nil {
		names, rules := make([]string, len(t.schema)), make([]string, len(t.schema))
		for i, c := range t.schema {
			names[i] = terminal.Visible(c.Name)
			width := uniseg.StringWidth(names[i])
			for _, cells := range t.waiting {
				width = max(width, uniseg.StringWidth(cells[i]))
			}
			t.widths, rules[i] = append(t.widths, width), strings.Repeat("─", width)
		}
		t.waiting = append([][]string{names, rules}, t.waiting...)
	}
	for _, cells := range t.waiting {
		for i, cell := range cells {
			if padding := strings.Repeat(" ", max(t.widths[i]-uniseg.StringWidth(cell), 0)); t.schema[i].Type.Kind.IsNumber() {
				cells[i] = padding + cell
			} else if i < len(cells)-1 {
				cells[i] = cell + padding
			}
		}
		buf = append(buf, strings.Join(cells, "  ")+"\n"...)
	}
	t.waiting = nil
	return buf
}
