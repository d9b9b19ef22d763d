package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/d2lang/dagro"
	"github.com/rivo/uniseg"
)

// These go with the page's monospaced font of 12 pixels.
const cellWidth, lineHeight, padding = 7.3, 16.0, 8.0

// A drawing is a plan with a place for everything.
type drawing struct {
	Width, Height float64
	Boxes         []box
	Arrows        []arrow
}

type box struct {
	X, Y, Width, Height float64
	Fill                string
	Lines               []string
	Surprising, Failed  bool
}

type arrow struct {
	Points, Moved string
	X, Y          float64
}

// surprising says that the rows were not within the estimate, by more than a few.
func (o Operator) surprising() bool {
	const factor, few = 2, 100
	return o.Rows >= 0 && (o.Rows/factor > o.RowsHigh+few || o.Rows+few < o.RowsLow/factor)
}

func (r Report) draw() (d drawing, _ error) {
	const mostOperators = 500
	if len(r.Operators) > mostOperators {
		return d, fmt.Errorf("a plan of more than %d operators is not drawn", mostOperators)
	}
	in, edges := dagro.DefaultLayoutInput(), r.edges()
	in.RankSep, in.NodeSep = 22, 24
	for i, o := range r.Operators {
		b := box{Lines: r.label(o), Fill: r.fill(o.Platform), Surprising: o.surprising(), Failed: o.Failed}
		for _, line := range b.Lines {
			b.Width, b.Height = max(b.Width, cellWidth*float64(uniseg.StringWidth(line))), b.Height+lineHeight
		}
		b.Width, b.Height = b.Width+2*padding, b.Height+padding
		d.Boxes = append(d.Boxes, b)
		in.Nodes = append(in.Nodes, dagro.LayoutNode{ID: strconv.Itoa(i), Parent: -1, Width: b.Width, Height: b.Height})
	}
	for _, e := range edges {
		link := dagro.NewLayoutEdge(e.from, e.to)
		if e.moved != "" {
			link.Width, link.Height = cellWidth*float64(len(e.moved)), lineHeight
		}
		in.Edges = append(in.Edges, link)
	}
	var out dagro.LayoutOutput
	if err := dagro.LayoutTyped(&in, &out); err != nil {
		return drawing{}, err
	}
	d.Width, d.Height = out.Width+2*padding, out.Height+2*padding
	for i, n := range out.Nodes {
		d.Boxes[i].X, d.Boxes[i].Y = padding+n.X-d.Boxes[i].Width/2, padding+n.Y-d.Boxes[i].Height/2
	}
	for i, e := range out.Edges {
		var points strings.Builder
		for _, p := range e.Points {
			fmt.Fprintf(&points, "%.1f,%.1f ", padding+p.X, padding+p.Y)
		}
		d.Arrows = append(d.Arrows, arrow{points.String(), edges[i].moved, padding + e.X, padding + e.Y})
	}
	return d, nil
}
