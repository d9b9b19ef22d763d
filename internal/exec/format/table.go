package format

import (
	"context"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A TableSource is the read op of a source of columns, before anything is known of them.
type TableSource interface {
	plan.Op
	// Open reads metadata. fields is nil for Records; for structs, a source
	// whose values have no types of their own takes those of the fields.
	Open(ctx context.Context, job *step.Job, fields table.Fields) (Table, error)
}

// A Table is an op that reads batches of columns.
type Table interface {
	step.Operator
	Schema() table.Schema
	// Bounds has one for each column, or is nil.
	Bounds() []Bounds
	// Narrow returns a table of only some columns, which may leave out rows
	// for which the condition is not true. Both count this table's columns.
	Narrow(columns []int, condition *expr.Expr) Table
	// Rereadable reports that reading twice is cheaper than keeping the rows, and has no other effect.
	Rereadable() bool
}

// Bounds are values, as a Record holds them, between which a column lies. Nil is unknown.
// Those of a Remote are only estimates.
type Bounds struct {
	Least, Most any
	// Distinct, if not zero, estimates the different values.
	Distinct float64
	// Indexed says that rows can be found by it without a scan.
	Indexed bool
}

// Enclose returns the bounds of a column, from its ranges in all the parts of a table.
func Enclose(ranges []expr.Range, t table.Type) Bounds {
	var values []any
	for _, r := range ranges {
		if r.Least != nil && r.Most != nil {
			values = append(values, r.Least, r.Most)
		} else if !r.NoValues {
			return Bounds{}
		}
	}
	if values == nil {
		return Bounds{}
	}
	// Keys have the order of their values, whatever the type.
	keys := new(table.Keys).Of([]table.Vector{table.VectorOfValues(t, values...)}, len(values))
	least := slices.Index(keys, slices.Min(keys))
	most := slices.Index(keys, slices.Max(keys))
	return Bounds{Least: values[least], Most: values[most]}
}

// A PartReader is a Table that can read some fields of a struct without the others.
type PartReader interface {
	// WithPart returns the table with a part of one column as a further column at its end, or nil.
	WithPart(column int, part Part) Table
	// HasParts reports whether WithPart has made the table.
	HasParts() bool
}

// A Part is one field of a struct, or for a list of structs the list of that field of each.
// Or else it is the whole column with only the fields, at any depth, that its type has.
type Part struct {
	table.Column
	IsField bool
	Field   string
}

// FieldPart returns the part that is a field of a column.
func FieldPart(column table.Column, name string) Part {
	t := column.Type.FieldType(name)
	if column.Type.Kind == table.List {
		t = table.ListOf(column.Type.Element().FieldType(name))
	}
	return Part{Column: table.Column{Name: column.Name + "." + name, Type: t}, IsField: true, Field: name}
}

// A Failer is a Table that reads more metadata in Narrow, which can fail.
type Failer interface{ Err() error }

// A Remote is a Table in a database.
type Remote interface {
	Database() string
	// Tested returns what it tests of the condition that Narrow was given.
	Tested() *expr.Expr
}

// A Catalog has tables, which a query calls by its name, a dot and their own.
type Catalog interface {
	Name() string
	Table(name string, columns ...string) Location
}

// A Querier is a Catalog that runs a query in its own dialect, and lets that change nothing.
type Querier interface{ Query(text string) Source }

// A Keyed is a Table that may have a primary key.
type Keyed interface {
	// PrimaryKey returns the positions of its columns, in the order of the key, or none.
	PrimaryKey(ctx context.Context, job *step.Job) ([]int, error)
}

// A TableSink is the write op of a sink of columns, before it knows them.
type TableSink interface {
	plan.Op
	// For returns the step.Sink that takes batches of the schema.
	For(schema table.Schema) (plan.Op, error)
}

// A ColumnReader is an op, and no sink, that may take its first input as batches of columns.
type ColumnReader interface {
	// Reading returns the op that takes batches of the schema.
	Reading(schema table.Schema) plan.Op
}

// A RecordMaker is an op that knows the columns of the Records that it makes.
type RecordMaker interface{ Makes() table.Schema }

// A Diagnoser is a Table with something to tell in the plan.
type Diagnoser interface {
	Diagnostics() (notes, warnings []string)
}

// A Rejecter is a Table that may set bad rows aside rather than fail.
type Rejecter interface {
	// Rejects returns where they go, or nil. The table then ends in RejectColumns, which are NULL in good rows.
	Rejects() Sink
}

// RejectColumns describe a bad row.
var RejectColumns = table.Schema{
	{Name: "file", Type: table.Of(table.Text)},
	{Name: "line", Type: table.Of(table.Int)},
	{Name: "column", Type: table.Of(table.Text)},
	{Name: "error", Type: table.Of(table.Text)},
	{Name: "text", Type: table.Of(table.Text)},
}

// An Opener is the Open of a TableSource. The job has the credentials of its location.
type Opener func(ctx context.Context, job *step.Job, fields table.Fields) (Table, error)

// ReadTable returns the op of a connector's source.
func ReadTable(url string, t codec.Type, open Opener) (plan.Op, error) {
	return tableSource{url: url, open: open}, CheckRows(t)
}

type tableSource struct {
	url, credentials string
	open             Opener
}

func (s tableSource) Profile() plan.Profile {
	return plan.Profile{Kind: "Read", Detail: storage.Redact(s.url)}
}

func (s tableSource) Open(ctx context.Context, job *step.Job, fields table.Fields) (Table, error) {
	return s.open(ctx, job.WithCredentials(s.credentials), fields)
}

// SinkOfRecords returns the op of a sink of columns.
func SinkOfRecords(sink Sink, mode storage.Mode) (TableSink, error) {
	op, err := sink.WriteOp(codec.Of[table.Record](), mode)
	if err != nil {
		return nil, err
	}
	ofColumns, takesColumns := op.(TableSink)
	if !takesColumns {
		return nil, fmt.Errorf("%s holds no columns", op.Profile().Detail)
	}
	return ofColumns, nil
}

// CheckNames refuses columns that a format which goes by name could not tell apart.
func CheckNames(schema table.Schema) error {
	seen := map[string]bool{}
	for _, c := range schema {
		if seen[c.Name] {
			return fmt.Errorf("two columns are named %q; rename one with AS", c.Name)
		}
		seen[c.Name] = true
	}
	return nil
}

// CheckRows refuses an element type that has no columns.
func CheckRows(t codec.Type) (err error) {
	if t.Reflect() != table.RecordType {
		_, _, err = table.FieldsOf(t.Reflect())
	}
	return err
}
