package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// String draws the plan as a tree, with each operator above its inputs.
func (r Report) String() string {
	var out strings.Builder
	out.WriteString(r.headline())
	out.WriteByte('\n')
	r.tree().writeTo(&out)
	for _, a := range r.Alternatives {
		if a.Refusal != "" {
			fmt.Fprintf(&out, "%s alone: %s\n", a.Platform, printable(a.Refusal))
		} else {
			fmt.Fprintf(&out, "%s alone: estimated at %s\n", a.Platform, Duration(a.Cost))
		}
	}
	for _, size := range r.Clusters {
		fmt.Fprintln(&out, printable(size.String()))
	}
	for _, line := range r.revisions() {
		fmt.Fprintln(&out, printable(line))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Counters)) {
		fmt.Fprintf(&out, "counter %q: %s\n", name, humanize.Comma(r.Counters[name]))
	}
	if r.Position != nil {
		fmt.Fprintln(&out, r.Position)
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(&out, "warning: %s\n", printable(warning))
	}
	if r.Error != "" {
		message, _, _ := strings.Cut(r.Error, "\n")
		fmt.Fprintf(&out, "%s: %s\n", r.ending(), printable(message))
	}
	return out.String()
}

// ending is the word for a job that has an Error.
func (r Report) ending() string {
	if r.Cancelled {
		return "cancelled"
	}
	return "failed"
}

func (r Report) headline() string {
	var out strings.Builder
	out.WriteString("job")
	if r.Job != "" {
		fmt.Fprintf(&out, " %q", r.Job)
	}
	if len(r.Platforms) > 0 {
		fmt.Fprintf(&out, " on %s, estimated at %s", english.WordSeries(r.Platforms, "and"), Duration(r.Cost))
	}
	if r.Elapsed > 0 {
		fmt.Fprintf(&out, ", ran %s", Duration(r.Elapsed))
	}
	return out.String()
}

// String says it in a sentence.
func (c ClusterSize) String() string {
	text := fmt.Sprintf("%s is taken to have %s on %s",
		c.Platform, english.Plural(c.Slots, "slot", ""), english.Plural(c.Machines, "machine", ""))
	if c.Busy > 0 {
		text += fmt.Sprintf(", %d of them busy", c.Busy)
	}
	return text + ": " + c.Basis
}

// revisions has a sentence for each.
func (r Report) revisions() (lines []string) {
	for _, v := range r.Revisions {
		if len(v.Moves) == 0 {
			reasons := strings.Join(v.Reasons, "; ")
			lines = append(lines, fmt.Sprintf("started again at %s, %s: %s", Duration(v.At), v.When, reasons))
			continue
		}
		var targets, moves []string
		moved := map[string][]string{}
		for _, m := range v.Moves {
			target := fmt.Sprintf(" from %s to %s", m.From, m.To)
			if moved[target] == nil {
				targets = append(targets, target)
			}
			moved[target] = append(moved[target], r.Operators[m.Operator].title())
		}
		for _, target := range targets {
			moves = append(moves, english.WordSeries(moved[target], "and")+target)
		}
		line := fmt.Sprintf("placed again at %s, %s: %s. Moved %s, so the rest is estimated at %s",
			Duration(v.At), v.When, strings.Join(v.Reasons, "; "), strings.Join(moves, ", and "), Duration(v.Cost))
		if v.Staying > 0 {
			line += " instead of " + Duration(v.Staying)
		}
		lines = append(lines, line)
	}
	return lines
}

// A table is rows of cells. A row of one cell runs across the columns.
type table [][]string

const firstNumberColumn = 3

func (r Report) tree() table {
	if len(r.Operators) == 0 {
		return nil
	}
	t := treeBuilder{Report: r, readers: make([]int, len(r.Operators)), labels: map[int]int{}}
	t.rows = table{{"operator", "line", "platform", "estimated rows", "rows", "time", "spilled"}}
	for _, o := range r.Operators {
		for _, input := range o.Inputs {
			t.readers[input]++
		}
	}
	for i := range r.Operators {
		if t.readers[i] == 0 {
			t.add(i, -1, "", "")
		}
	}
	if r.Elapsed == 0 {
		for i, row := range t.rows {
			t.rows[i] = row[:min(len(row), firstNumberColumn+1)]
		}
	}
	return t.rows
}

type treeBuilder struct {
	Report
	rows    table
	readers []int
	labels  map[int]int // of the shared operators that are drawn already
}

// add draws an operator after branch, and what lies below it after indent.
func (t *treeBuilder) add(i, reader int, branch, indent string) {
	o := t.Operators[i]
	if moved := t.moved(i, reader); moved != "" {
		from, to := o.Platform, t.Operators[reader].Platform
		t.rows = append(t.rows, []string{fmt.Sprintf("%s⇡ hand-over from %s to %s, about %s", branch, from, to, moved)})
		branch = indent
	}
	title := o.title()
	if label, drawn := t.labels[i]; drawn {
		t.rows = append(t.rows, []string{fmt.Sprintf("%s%s [%d], as above", branch, title, label)})
		return
	}
	if t.readers[i] > 1 {
		t.labels[i] = len(t.labels) + 1
		title += fmt.Sprintf(" [%d]", t.labels[i])
	}
	t.rows = append(t.rows, append([]string{branch + title, o.Line, o.Platform}, o.figures()...))
	notes := o.Notes
	if o.Detail != "" {
		notes = append([]string{o.Detail}, notes...)
	}
	if o.SQL != "" {
		const longest = 160
		shown := []rune(o.SQL)
		if len(shown) > longest {
			shown = append(shown[:longest], '…')
		}
		notes = append(slices.Clip(notes), string(shown))
	}
	rail := indent + "│   "
	if len(o.Inputs) == 0 {
		rail = indent + "    "
	}
	for _, note := range notes {
		t.rows = append(t.rows, []string{rail + printable(note)})
	}
	// A chain stays in one column, or a long pipeline would run off the page.
	for n, input := range o.Inputs {
		switch {
		case len(o.Inputs) == 1:
			t.add(input, i, indent, indent)
		case n < len(o.Inputs)-1:
			t.add(input, i, indent+"├─ ", indent+"│  ")
		default:
			t.add(input, i, indent+"└─ ", indent+"   ")
		}
	}
}

// moved gives the size of an operator's result, if that is handed over to a reader.
func (r Report) moved(i, reader int) string {
	for _, h := range r.HandOvers {
		if reader >= 0 && h.Operator == i && h.To == r.Operators[reader].Platform {
			return humanize.IBytes(uint64(h.EstimatedBytes))
		}
	}
	return ""
}

func (o Operator) title() string {
	if o.Name != o.Kind {
		return o.Kind + " " + strconv.Quote(o.Name)
	}
	return o.Kind
}

func (o Operator) figures() []string {
	estimate, rows, spilled := Interval(o.RowsLow, o.RowsHigh), "-", "-"
	if o.Rows >= 0 {
		rows = humanize.Comma(o.Rows)
	}
	if o.SpilledBytes > 0 {
		spilled = humanize.IBytes(uint64(o.SpilledBytes))
	}
	return []string{estimate, rows, Duration(o.Time), spilled}
}

func (t table) writeTo(out *strings.Builder) {
	widths := map[int]int{}
	for _, row := range t {
		for i := 0; i < len(row) && len(row) > 1; i++ {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for _, row := range t {
		for i, cell := range row {
			switch {
			case len(row) == 1:
				out.WriteString(cell)
			case i < firstNumberColumn:
				fmt.Fprintf(out, "%-*s  ", widths[i], cell)
			case i == firstNumberColumn:
				fmt.Fprintf(out, "%*s", widths[i], cell)
			default:
				fmt.Fprintf(out, "  %*s", widths[i], cell)
			}
		}
		out.WriteByte('\n')
	}
}

// Interval writes an estimate of rows.
func Interval(low, high int64) string {
	if low == high {
		return humanize.Comma(low)
	}
	return rough(low) + " to " + rough(high)
}

func rough(n int64) string {
	value, unit := humanize.ComputeSI(float64(n))
	if value < 10 {
		return humanize.FtoaWithDigits(value, 1) + unit
	}
	return fmt.Sprintf("%.0f%s", value, unit)
}

// Duration keeps three digits.
func Duration(d time.Duration) string {
	unit := time.Nanosecond
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}

// printable quotes text that would otherwise move a terminal's cursor.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
