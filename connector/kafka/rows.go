package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A rowSource is the read op of a topic's rows, before their columns are known.
type rowSource struct{ reader source }

func (s rowSource) Profile() plan.Profile {
	return plan.Profile{Kind: "Read", Detail: s.reader.String()}
}

// Open implements format.TableSource.
func (s rowSource) Open(ctx context.Context, job *step.Job, fields table.Fields) (format.Table, error) {
	t := topicTable{reader: s.reader}
	client, err := t.reader.bind(ctx, job)
	switch {
	case err != nil:
	case s.reader.whole:
		t.own, t.format = messageColumns, messageRows{}
	case s.reader.registry.URL != "":
		err = t.findAvroColumns(ctx, job, client)
	default:
		err = t.findJSONColumns(ctx, job, client, fields)
	}
	if err == nil {
		t.rejects, err = s.reader.openRejects(ctx, job)
	}
	return t, s.reader.explain(err)
}

// A rowFormat is a way in which messages hold rows. It can be shipped.
type rowFormat interface {
	// isRow is false for a message that is left out.
	isRow(r *kgo.Record) bool
	// newReader returns one of the columns at some positions, for one goroutine.
	newReader(positions []int) (rowReader, error)
}

// A rowReader gives a row for each record, and the faults in their order. The vectors last until its next call.
type rowReader func(records []*kgo.Record) ([]table.Vector, []fault)

// A fault makes a message bad. Its row then has any values.
type fault struct {
	row    int
	column string
	err    error
	// isMisfit says that a look at all the messages might give columns which hold it.
	isMisfit bool
}

// A topicTable is a source of columns. After the format's own it may have the partition, and then those of rejects.
type topicTable struct {
	reader source
	format rowFormat
	own    table.Schema
	// isGuessed says that the columns come from only some of the messages.
	isGuessed    bool
	hasPartition bool
	rejects      format.Sink
	// positions is nil until the table is narrowed.
	positions []int
}

func (t topicTable) Schema() table.Schema {
	all := slices.Clip(t.own)
	if t.hasPartition {
		all = append(all, table.Column{Name: "kafka partition", Type: table.Of(table.Int), Required: true})
	}
	if t.rejects != nil {
		all = append(all, format.RejectColumns...)
	}
	if t.positions == nil {
		return all
	}
	return all.Pick(t.positions)
}

func (t topicTable) Profile() plan.Profile { return t.reader.Profile() }
func (topicTable) Bounds() []format.Bounds { return nil }
func (topicTable) Rereadable() bool        { return false }

// Rejects implements format.Rejecter.
func (t topicTable) Rejects() format.Sink { return t.rejects }

// WithPartition implements format.Partitioned.
func (t topicTable) WithPartition() format.Table {
	t.hasPartition = true
	return t
}

func (t topicTable) Narrow(columns []int, _ *expr.Expr) format.Table {
	t.positions = append([]int{}, columns...)
	return t
}

// mustSurvey reports whether the columns are to come from all the messages.
func (t topicTable) mustSurvey(job *step.Job) bool {
	return t.reader.json.SampleAll || job.IsIrrevocable() || job.MustSurvey(t.reader.String())
}

func (t topicTable) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	d := rowDecoder{format: t.format, hasPartition: t.hasPartition, hasRejects: t.rejects != nil}
	if t.isGuessed {
		d.guessedSource = t.reader.String()
	}
	if ofJSON, isJSON := t.format.(jsonValues); isJSON {
		d.format = ofJSON.wantedBy(b.Scope.Job())
	}
	wanted := t.positions
	if wanted == nil {
		wanted = every(len(t.Schema()))
	}
	// Which messages are rejected must not depend on which columns a job uses.
	isUnwanted := func(position int) bool { return !d.hasRejects && !slices.Contains(wanted, position) }
	d.decoded = slices.DeleteFunc(every(len(t.own)), isUnwanted)
	for _, position := range wanted {
		if position < len(t.own) {
			d.output = append(d.output, slices.Index(d.decoded, position))
		} else {
			d.output = append(d.output, len(d.decoded)+position-len(t.own))
		}
	}
	t.reader.decoder = d
	return t.reader.Lower(b, nil).With(func(s *step.Step) { s.RaisesRowErrors = true })
}

func every(count int) []int {
	positions := make([]int, count)
	for i := range positions {
		positions[i] = i
	}
	return positions
}

// A rowDecoder is the decoder of a topicTable.
type rowDecoder struct {
	format rowFormat
	// decoded has positions among the format's columns. output picks from those, and the ones that follow them.
	decoded, output          []int
	hasPartition, hasRejects bool
	// guessedSource, if set, names the table to a job that can start again with other columns.
	guessedSource string
}

func (d rowDecoder) start(t *step.Task) func([]*kgo.Record, step.Emit) error {
	read, err := d.format.newReader(d.decoded)
	if err != nil {
		return func([]*kgo.Record, step.Emit) error { return err }
	}
	var rows []*kgo.Record
	var partitions []int64
	return func(records []*kgo.Record, emit step.Emit) error {
		rows = rows[:0]
		for _, r := range records {
			if d.format.isRow(r) {
				rows = append(rows, r)
			}
		}
		if len(rows) == 0 {
			return nil
		}
		columns, faults := read(rows)
		b := &table.Batch{Rows: len(rows), Columns: slices.Clip(columns), Lent: true, TextLasts: true}
		if d.hasPartition {
			partitions = slices.Grow(partitions[:0], len(rows))[:len(rows)]
			for i, r := range rows {
				partitions[i] = int64(r.Partition)
			}
			b.Columns = append(b.Columns, table.VectorOf(partitions, nil))
		}
		if d.hasRejects {
			b.Columns = append(b.Columns, describeRejects(rows, faults)...)
		}
		b = b.Pick(d.output)
		i := slices.IndexFunc(faults, func(f fault) bool { return !d.hasRejects || d.restartsFor(f) })
		if i < 0 {
			return emit(b)
		}
		return d.failAt(t, faults[i], rows[faults[i].row], b, emit)
	}
}

func (d rowDecoder) restartsFor(f fault) bool { return f.isMisfit && d.guessedSource != "" }

// failAt first gives the rows before a fault. So where a fetch ends does not decide whether a LIMIT meets it.
func (d rowDecoder) failAt(t *step.Task, f fault, r *kgo.Record, b *table.Batch, emit step.Emit) error {
	if f.row > 0 {
		if err := emit(b.Slice(0, f.row)); err != nil {
			return err
		}
	}
	err := fmt.Errorf("topic %q, %w", r.Topic, blame(r, f.err))
	if d.restartsFor(f) {
		t.Meter.NoteMisfit(d.guessedSource)
		return step.RowError{Err: err}
	}
	const text = "%w. To set bad messages aside, use the option Rejects (rejects => 'FILE' in SQL)"
	return step.RowError{Err: fmt.Errorf(text, err)}
}

func blame(r *kgo.Record, err error) error {
	return fmt.Errorf("partition %d, offset %d: %w", r.Partition, r.Offset, err)
}
