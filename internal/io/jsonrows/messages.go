package jsonrows

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/textrows"
)

// Messages is how objects that come each by itself are read. It can be shipped.
type Messages struct {
	Columns []textrows.Column
	// OfStructs says that keys are matched with fields, and that those without one are not wanted.
	OfStructs bool
}

// NewDecoder returns a function, for one goroutine, that reads the columns at some positions. The block that it gives
// has a row for each object, and lasts until the next call.
func (m Messages) NewDecoder(positions []int) func(objects []string) *textrows.Block {
	d := layout{ofStructs: m.OfStructs, ofMessages: true}.newDecoder(m.Columns, positions)
	b := new(textrows.Block)
	return func(objects []string) *textrows.Block {
		b.Reuse()
		b.Rows = slices.Grow(b.Rows, len(objects))[:len(objects)]
		b.Prepare(d.fillers, m.Columns, positions)
		for i, object := range objects {
			b.Rows[i].Problem = d.fill(i, object)
		}
		for _, f := range d.fillers {
			b.Columns = append(b.Columns, f.Vector)
		}
		return b
	}
}

// A Growth finds the columns of objects that continue a table, whose earlier rows have been used with their types.
//
// A survey would make text of a column that has both numbers and words, so one stray message could break a query for
// good. Here a column only widens within its kind, as from whole numbers to floats, and new keys add columns. Any
// other value stays a Misfit. Each object is judged by itself, so where the batches end makes no difference.
type Growth struct {
	Messages
	options textrows.Options
	fields  table.Fields
}

// NewGrowth starts from the columns of the earlier rows. fields is nil for Records.
func NewGrowth(known table.Schema, options textrows.Options, fields table.Fields) (_ *Growth, err error) {
	g := &Growth{Messages{OfStructs: fields != nil}, options, fields}
	options.DecimalMark = "."
	style := textrows.StyleOf(options, nil, 0, true)
	var survey Survey
	for _, c := range known {
		column := style.Column(c.Name, new(textrows.Evidence))
		column.Type = c.Type
		survey.Folders = append(survey.Folders, column)
	}
	columns, err := survey.Columns(options, fields, true)
	if err != nil {
		return nil, err
	}
	for _, c := range columns {
		g.take(c)
	}
	// A timestamp whose type is given may have got nanoseconds.
	for _, c := range survey.Folders {
		if c.Type.Kind.HasNanos() && g.find(c.Name) >= 0 {
			g.take(c)
		}
	}
	return g, nil
}

func (g *Growth) find(name string) int {
	return slices.IndexFunc(g.Columns, func(c textrows.Column) bool { return c.Name == name })
}

// take adds a column, or widens the one of its name.
func (g *Growth) take(c textrows.Column) {
	i := g.find(c.Name)
	if i < 0 {
		c.Guessed, c.RefusesValues, c.Blank, c.BlankLeaves = true, true, false, nil
		g.Columns = append(g.Columns, c)
		return
	}
	own := &g.Columns[i]
	wider, exists := widerType(own.Type, c.Type)
	if exists && (own.Inferred || own.Type.Kind.IsMoment()) {
		own.Type = wider
	}
}

// widerType is table.Common, but a part of a nested value that cannot widen stays as it is, and so does text.
func widerType(own, other table.Type) (_ table.Type, exists bool) {
	if own.Kind == table.Text {
		return own, true
	}
	if !own.Kind.IsNested() || own.Kind != other.Kind {
		return table.Common(own, other)
	}
	own.Fields = slices.Clone(own.Fields)
	for _, field := range other.Fields {
		i := slices.Index(own.Fields.Names(), field.Name)
		if i < 0 {
			own.Fields = append(own.Fields, field)
		} else if wider, exists := widerType(own.Fields[i].Type, field.Type); exists {
			own.Fields[i].Type = wider
		}
	}
	return own, true
}

// Add widens the columns for some objects.
func (g *Growth) Add(objects []string) error {
	every := make([]int, len(g.Columns))
	for i := range every {
		every[i] = i
	}
	// The decoder keeps the columns as they are now.
	decode := Messages{slices.Clone(g.Columns), g.OfStructs}.NewDecoder(every)
	for i, row := range decode(objects).Rows {
		if row.Problem == nil || !IsMisfit(row.Problem) {
			continue
		}
		var survey Survey
		if survey.Add(objects[i]) != nil {
			continue
		}
		// An object that lacks a field which is required gives an error, and no columns. Reading it says so too.
		columns, _ := survey.Columns(g.options, g.fields, true)
		for _, c := range columns {
			g.take(c)
		}
		if len(g.Columns) > mostKeys {
			return fmt.Errorf("its rows have more than %d keys, which is the limit; read into a struct", mostKeys)
		}
	}
	return nil
}

// IsMisfit reports whether other columns might do away with a problem.
func IsMisfit(p *textrows.Problem) bool {
	_, is := errors.AsType[textrows.Misfit](p.Err)
	return is
}
