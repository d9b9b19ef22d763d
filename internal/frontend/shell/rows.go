package shell

import (
	"context"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

const allRows = math.MaxInt32

// keptRows is the sink that counts a result, and keeps its first and its last rows as text.
// Nothing is shown until the job has ended, so that may start again, and a failed one shows no part of an answer.
type keptRows struct {
	most             int
	keepsWholeValues bool

	schema      table.Schema
	first, last [][]string
	count       int
}

func (*keptRows) Profile() plan.Profile {
	return plan.Profile{Kind: "Print", InDriver: true, Follows: true}
}

func (k *keptRows) For(schema table.Schema) (plan.Op, error) {
	k.schema = schema
	return k, nil
}

func (k *keptRows) Stage(context.Context, *step.Job) (plan.Op, step.Delivery, error) {
	return k, k, nil
}

func (*keptRows) Lower(_ *step.Builder, args []step.Arg) *step.Step { return args[0].Step }
func (*keptRows) Target() string                                    { return "" }
func (*keptRows) Commit(context.Context) error                      { return nil }
func (*keptRows) Close()                                            {}

func (k *keptRows) Receive(ctx context.Context, process *step.Process, meter *step.Meter, s step.Stream) error {
	k.first, k.last, k.count = nil, nil, 0 // of an earlier attempt
	return process.Consume(ctx, meter, process.Gathered(ctx, s), func(_ *step.Task, in step.Input) error {
		return in(func(b codec.Batch) error {
			k.add(b.(*table.Batch))
			return nil
		})
	})
}

// add formats only the rows at the ends of a batch, since no others can be at the ends of the result.
func (k *keptRows) add(b *table.Batch) {
	mostLast := k.most / 2
	toFirst := min(k.most-mostLast-len(k.first), b.Rows)
	k.first = append(k.first, k.format(b, 0, toFirst)...)
	k.last = append(k.last, k.format(b, max(toFirst, b.Rows-mostLast), b.Rows)...)
	k.last = k.last[max(len(k.last)-mostLast, 0):]
	k.count += b.Rows
}

func (k *keptRows) format(b *table.Batch, from, to int) (rows [][]string) {
	for row := from; row < to; row++ {
		cells := make([]string, len(k.schema))
		for i, c := range k.schema {
			cells[i] = k.cell(b.Columns[i], c.Type, row)
		}
		rows = append(rows, cells)
	}
	return rows
}

func (k *keptRows) cell(v table.Vector, t table.Type, row int) string {
	const mostBytes = 4096 // more than any window is wide
	text := table.Format(v, t, row)
	switch {
	case text == "NULL" && !v.IsNull(row):
		return "'NULL'"
	case len(text) > mostBytes && !k.keepsWholeValues:
		return strings.ToValidUTF8(text[:mostBytes], "") + "…"
	}
	return text
}

func (k *keptRows) hasGap() bool { return len(k.first)+len(k.last) < k.count }

// counts says how large the result is, and how much of it is left out.
func (k *keptRows) counts(shownColumns int) []string {
	counts := []string{counted(k.count, "row", len(k.first)+len(k.last))}
	if shownColumns < len(k.schema) {
		counts = append(counts, counted(len(k.schema), "column", shownColumns))
	}
	return counts
}

func counted(all int, noun string, shown int) string {
	text := humanize.Comma(int64(all)) + " " + english.PluralWord(all, noun, "")
	if shown < all {
		return humanize.Comma(int64(shown)) + " of " + text
	}
	return text
}
