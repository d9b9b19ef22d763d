package jsonplan

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/io/arrowrows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/sql"
)

func query(c *call, in []flow) flow {
	tables := c.namedTables(in)
	return c.node(c.calling(sql.Query(c.SQL, c.Views, plain(c.Values))), rows, tables...)
}

func (c *call) namedTables(in []flow) []*plan.Node {
	need(len(c.Views) == len(in), "it has %d inputs, but %d views to name them", len(in), len(c.Views))
	tables := make([]*plan.Node, len(in))
	for i, f := range in {
		tables[i] = c.table(f)
	}
	return tables
}

func where(c *call, in []flow) flow {
	return c.node(c.calling(sql.Where(c.SQL, plain(c.Values), nil)), rows, c.table(in[0]))
}

func selectColumns(c *call, in []flow) flow {
	need(len(c.Columns) > 0, "it was given no expression")
	return c.node(c.calling(sql.Select(c.Columns)), rows, c.table(in[0]))
}

// calling lets an op that has been parsed use the operator's functions and views.
func (c *call) calling(op plan.Op, err error) plan.Op {
	need(err == nil, "%w", err)
	const text = "it has %d functions, but %d definitions of them"
	need(len(c.Definitions) == len(c.Functions), text, len(c.Functions), len(c.Definitions))
	need(len(c.Broadcasts) == 0, "a function that SQL calls cannot use a broadcast; join with its data")
	functions := expr.Builtins()
	for i, d := range c.Definitions {
		step := python.Step{
			Kind: "call_by_row", Label: d.Name, Tag: int(table.IntOf(d.TakesNone)), Call: c.Call,
			Functions: c.Functions[i : i+1], Seeds: c.Seeds, Schema: d.Result,
		}
		if d.Batches {
			step.Kind = "call_by_batch"
		}
		functions = must(functions.Register(must(python.NewFunction(c.ctx, c.environment, d.Name, step, c.batch))))
	}
	return sql.Seeing(c.StoredViews, sql.Calling(functions, op))
}

func toTable(c *call, in []flow) flow {
	columns, _, err := arrowrows.Decode(c.Data)
	need(err == nil, "its schema cannot be read: %w", err)
	columns = append(table.Schema{}, columns...) // nil would mean that they are not known
	return flow{node: c.stage(in[0], python.Rows, columns)}
}
