package jsonplan

import (
	"cmp"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/io/arrowrows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/change"
	"github.com/dalang/dalang/internal/relational/sql"
)

// pickled is an element of an object file.
type pickled struct{ Pickle string }

func (c *call) formatOptions() map[string]any {
	options := map[string]any{}
	for name, value := range c.Options {
		options[name] = value.any
	}
	return options
}

// location returns the one that the call names, and the type of its elements.
// telling gives a name that shows its format.
func (c *call) location(telling func() string) (format.Location, codec.Type) {
	need(c.URL != "", "it has no url")
	options := c.formatOptions()
	switch c.Format {
	case "text":
		if format.HasConnectorScheme(c.URL) {
			return must(must(format.ConnectorFor(c.URL)).Locate(c.URL, options)), lines
		}
		return format.WithCredentials(format.Text{URL: c.URL}, credentialsIn(options)), lines
	case "object":
		return format.WithCredentials(format.Object{URL: c.URL}, credentialsIn(options)), codec.Of[pickled]()
	case "table":
		need(len(options) == 0, "the format %s has no options", c.Format)
		catalogs := map[string]format.Catalog{}
		for _, catalog := range c.session.Catalogs() {
			catalogs[catalog.Name()] = catalog
		}
		database, name, hasDot := strings.Cut(c.URL, ".")
		need(hasDot, "a table is named by its database, a dot and its own name")
		return must(lookUp(catalogs, "database", database)).Table(name, c.Columns...), rows
	case "":
		connector, err := format.ConnectorFor(telling())
		need(err == nil, `%w; give the format, which for a table of a database or a catalog is "table"`, err)
		return must(connector.Locate(c.URL, options)), rows
	}
	connector, err := format.ConnectorNamed(c.Format)
	others := strings.Join(format.ConnectorNames(), ", ")
	need(err == nil, "there is no format %q; there are %s, object and table", c.Format, others)
	return must(connector.Locate(c.URL, options)), rows
}

// credentialsIn returns the only option of text and object files, or nothing.
func credentialsIn(options map[string]any) string {
	only := format.OptionTable[string]{format.CredentialsOption: format.Takes(func(path string) string { return path })}
	return cmp.Or(must(only.Parse(options))...)
}

func (c *call) source() (format.Source, codec.Type) {
	if c.Format == "" && c.URL != "" && c.isNamed() {
		return format.Undecided{URL: c.URL, Options: c.formatOptions()}, rows
	}
	return c.location(func() string {
		job := step.NewJob(c.session.Stores()) // the real one begins when the plan is whole
		defer job.Close()
		return must(format.FirstFile(c.ctx, job, c.URL, c.formatOptions()))
	})
}

func read(c *call, _ []flow) flow {
	source, element := c.source()
	if c.Cursor != nil {
		source = format.WithCursor(source, *c.Cursor)
	}
	if c.Whole {
		source = format.Unfollowed(source)
	}
	return c.node(must(source.ReadOp(element)), element)
}

func (c *call) tellingOfTarget() string {
	return must(format.TargetName(c.ctx, c.session.Stores(), c.URL, c.formatOptions()))
}

func write(c *call, in []flow) flow {
	sink, element := c.location(c.tellingOfTarget)
	op := must(sql.Write(sink, element, sql.WriteOptions{
		Mode: must(change.ModeNamed(cmp.Or(c.Mode, "create"))), Key: c.Key, LatestBy: c.LatestBy,
		Where: c.Where, Values: plain(c.Values), NewColumns: c.NewColumns, Job: c.Job, Naming: c.naming(),
	}))
	var from *plan.Node
	switch element {
	case lines:
		from = c.as(in[0], python.Text)
	case rows:
		from = c.table(in[0])
	default:
		store := kernel.Map[python.Value, pickled]{
			Kind: "FromPython",
			F:    func(v python.Value) pickled { return pickled{v.Whole()} },
		}
		from = c.node(store, element, c.values(in[0])).node
	}
	return c.node(op, element, from)
}

func fromPickles(c *call, _ []flow) flow {
	pickles := must(python.Parts(c.Data))
	elements := make([]python.Value, len(pickles))
	for i, pickle := range pickles {
		elements[i] = must(python.ValueOf(pickle))
	}
	return c.node(kernel.FromSlice[python.Value]{Rows: elements}, values)
}

func fromArrow(c *call, _ []flow) flow { return c.node(arrowrows.Source{Stream: c.Data}, rows) }
