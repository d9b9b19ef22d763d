package shell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/terminal"
)

const (
	ellipsis       = "…"
	separator      = " │ "
	separatorWidth = 3
	// headerLines are a column's name and its type.
	headerLines = 2
)

// A column is one of a table on the screen.
type column struct {
	// cells has the header, and then the values.
	cells    []string
	isNumber bool
	// width starts as the least that is of use, and grows up to fullWidth if there is room.
	width, fullWidth int
}

func widest(cells []string) (width int) {
	for _, cell := range cells {
		width = max(width, uniseg.StringWidth(cell))
	}
	return width
}

func (k *keptRows) column(position int) *column {
	const leastOfText = 12
	t := k.schema[position].Type
	c := &column{cells: []string{k.schema[position].Name, t.String()}, isNumber: t.Kind.IsNumber()}
	for _, row := range k.first {
		c.cells = append(c.cells, row[position])
	}
	if k.hasGap() {
		c.cells = append(c.cells, ellipsis)
	}
	for _, row := range k.last {
		c.cells = append(c.cells, row[position])
	}
	for i, cell := range c.cells {
		c.cells[i] = terminal.Visible(cell)
	}
	c.fullWidth = widest(c.cells)
	c.width = min(c.fullWidth, leastOfText)
	if c.isNumber || t.Kind.IsMoment() || t.Kind == table.Time || t.Kind == table.Interval {
		c.width = max(c.width, widest(c.cells[headerLines:])) // without its end, such a value would mislead
	}
	return c
}

// spare returns the room that some columns leave in a window.
func spare(columns []*column, window int) int {
	for _, c := range columns {
		window -= c.width + separatorWidth
	}
	return window + separatorWidth
}

// choose takes columns from both ends in turn, while they fit beside one that stands for the rest.
func choose(all []*column, window int) (chosen []*column, shown int) {
	if len(all) == 1 || spare(all, window) >= 0 {
		return all, len(all)
	}
	gap := &column{cells: slices.Repeat([]string{ellipsis}, len(all[0].cells)), width: 1, fullWidth: 1}
	ends := func(n int) []*column { return slices.Concat(all[:n-n/2], []*column{gap}, all[len(all)-n/2:]) }
	shown = 1
	for spare(ends(shown+1), window) >= 0 {
		shown++
	}
	return ends(shown), shown
}

// share gives the spare room to the columns that are cut, evenly. In a tiny window it takes from the widest.
func share(columns []*column, window int) {
	room := spare(columns, window)
	for ; room < 0; room++ {
		c := slices.MaxFunc(columns, func(a, b *column) int { return a.width - b.width })
		c.width = max(c.width-1, 1)
	}
	isCut := func(c *column) bool { return c.width < c.fullWidth }
	for room > 0 && slices.ContainsFunc(columns, isCut) {
		for _, c := range columns {
			if room > 0 && isCut(c) {
				c.width++
				room--
			}
		}
	}
}

// cut keeps the exponent of a number that is given as text, since 4.05e-07 must not look like 4.05.
func cut(cell string, width int) string {
	_, err := strconv.ParseFloat(cell, 64)
	exponent := strings.IndexAny(cell, "eE")
	if err != nil || exponent < 0 || len(cell)-exponent >= width {
		return terminal.Cut(cell, width)
	}
	return terminal.Cut(cell[:exponent], width-len(cell[exponent:])) + cell[exponent:]
}

func (c *column) aligned(line int) string {
	cell := cut(c.cells[line], c.width)
	if c.isNumber {
		return terminal.Padding(cell, c.width) + cell
	}
	return cell + terminal.Padding(cell, c.width)
}

// asTable returns lines that are no wider than a window.
func (k *keptRows) asTable(window int) (lines []string, shownColumns int) {
	if len(k.schema) == 0 {
		return nil, 0
	}
	var all []*column
	for position := range k.schema {
		all = append(all, k.column(position))
	}
	chosen, shownColumns := choose(all, window)
	return draw(chosen, window), shownColumns
}

// asPanels leaves out no column. It draws as many tables as that takes, and each starts with the first column.
func (k *keptRows) asPanels(window int) (lines []string) {
	// A summary has numbers and times as text. The longest is a decimal of 38 digits.
	numberOrTime := regexp.MustCompile(`^-?\d[\d.:e +-]{0,39}$`)
	roomy := func(position int) *column {
		const enough = 20
		c := k.column(position)
		c.width = max(c.width, min(c.fullWidth, enough))
		for _, cell := range c.cells {
			if numberOrTime.MatchString(cell) {
				c.width = max(c.width, len(cell))
			}
		}
		return c
	}
	panel := []*column{roomy(0)}
	for position := 1; position < len(k.schema); position++ {
		next := roomy(position)
		if len(panel) > 1 && spare(panel, window) < separatorWidth+next.width {
			lines = append(append(lines, draw(panel, window)...), "")
			panel = []*column{roomy(0)}
		}
		panel = append(panel, next)
	}
	return append(lines, draw(panel, window)...)
}

func draw(columns []*column, window int) (lines []string) {
	share(columns, window)
	joined := func(between string, cell func(*column) string) string {
		var cells []string
		for _, c := range columns {
			cells = append(cells, cell(c))
		}
		return strings.TrimRight(strings.Join(cells, between), " ")
	}
	for line := range columns[0].cells {
		lines = append(lines, joined(separator, func(c *column) string { return c.aligned(line) }))
	}
	rule := joined("─┼─", func(c *column) string { return strings.Repeat("─", c.width) })
	return slices.Insert(lines, headerLines, rule)
}

// asLines gives each value a line, and cuts none.
func (k *keptRows) asLines() (lines []string) {
	var names []string
	for _, c := range k.schema {
		names = append(names, terminal.Visible(c.Name))
	}
	width := widest(names)
	add := func(rows [][]string) {
		for _, row := range rows {
			for i, name := range names {
				lines = append(lines, terminal.Padding(name, width)+name+" = "+terminal.Visible(row[i]))
			}
			lines = append(lines, "")
		}
	}
	add(k.first)
	if k.hasGap() {
		lines = append(lines, ellipsis, "")
	}
	add(k.last)
	return lines
}
