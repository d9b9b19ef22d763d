package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/jsonrows"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/io/topics"
)

// jsonValues is the rowFormat of values that are JSON objects.
type jsonValues struct{ jsonrows.Messages }

func (jsonValues) isRow(r *kgo.Record) bool {
	return len(r.Value) > 0 && (r.Value[0] == '{' || len(bytes.TrimSpace(r.Value)) > 0)
}

// appendObjects shares the bytes of the values, which never change.
func appendObjects(objects []string, records []*kgo.Record) []string {
	for _, r := range records {
		objects = append(objects, codec.UnsafeString(r.Value))
	}
	return objects
}

func (v jsonValues) newReader(positions []int) (rowReader, error) {
	decode := v.NewDecoder(positions)
	var objects []string
	return func(records []*kgo.Record) (_ []table.Vector, faults []fault) {
		objects = appendObjects(objects[:0], records)
		b := decode(objects)
		for i, row := range b.Rows {
			if row.Problem != nil {
				faults = append(faults, jsonFault(i, records[i], row.Problem))
			}
		}
		return b.Columns, faults
	}, nil
}

func jsonFault(row int, r *kgo.Record, p *textrows.Problem) fault {
	if !utf8.Valid(r.Value) {
		return fault{row: row, err: errors.New("the value is not UTF-8, as JSON must be")}
	}
	return fault{row: row, column: p.Column, err: p.Err, isMisfit: jsonrows.IsMisfit(p)}
}

// wantedBy returns the format that takes a new key for a misfit, if the job would have used its column.
func (v jsonValues) wantedBy(job *step.Job) jsonValues {
	v.Columns = slices.Clone(v.Columns)
	for i, c := range v.Columns {
		if c.Guessed {
			v.Columns[i].WantsOthers, v.Columns[i].WantedNames = job.WantsEveryColumn(), job.MissedNames()
		}
	}
	return v
}

// findJSONColumns takes them from the earlier batches or from the first messages. A later one that does not fit has
// the job start again, and then they come from all.
func (t *topicTable) findJSONColumns(
	ctx context.Context, job *step.Job, client *kgo.Client, fields table.Fields,
) (err error) {
	found := jsonValues{jsonrows.Messages{OfStructs: fields != nil}}
	if b := t.reader.batch; b != nil && len(b.known) > 0 {
		found.Columns, err = t.growColumns(ctx, job, client, fields)
	} else {
		found.Columns, err = t.surveyColumns(ctx, job, client, fields)
	}
	if err != nil {
		return err
	}
	mayWiden := fields == nil
	for i := range found.Columns {
		c := &found.Columns[i]
		// A type that is given has room for nanoseconds, so that no message can widen it. But they cost time,
		// and a named job's query can start again for them.
		if !c.Inferred && (fields != nil || t.reader.batch == nil) {
			c.Type = c.Type.InNanos()
		}
		mayWiden = mayWiden || c.Inferred
		t.own = append(t.own, c.Column)
	}
	if b := t.reader.batch; b != nil && t.own == nil && b.mayWait {
		return fmt.Errorf("it has no message, so %w", format.ErrNoColumns)
	}
	t.format, t.isGuessed = found, t.isGuessed && mayWiden
	if t.isGuessed || t.own == nil {
		job.NoteGuess(step.Guess{Source: t.reader.String(), MayLack: t.mayBeSearched(), IsEmpty: t.own == nil})
	}
	return nil
}

// mayBeSearched reports whether the messages are few enough to be read only because a query misses a column.
func (t *topicTable) mayBeSearched() bool {
	const mostBytes = 1 << 30
	return t.isGuessed && t.reader.offsets()*t.reader.valueBytes <= mostBytes
}

func (t *topicTable) growColumns(
	ctx context.Context, job *step.Job, client *kgo.Client, fields table.Fields,
) ([]textrows.Column, error) {
	growth, err := jsonrows.NewGrowth(t.reader.batch.known, t.reader.json, fields)
	if err != nil {
		return nil, err
	}
	t.isGuessed = !t.mustSurvey(job)
	if !t.isGuessed {
		_, err = t.reader.sample(ctx, client, t.reader.ranges, allBytes, func(records []*kgo.Record) error {
			return growth.Add(appendObjects(nil, records))
		})
	}
	return growth.Columns, err
}

func (t *topicTable) surveyColumns(
	ctx context.Context, job *step.Job, client *kgo.Client, fields table.Fields,
) ([]textrows.Column, error) {
	const usualBytes = 8 << 20
	sampleBytes := int(cmp.Or(job.SampleBytes, usualBytes))
	if textrows.NeedsFewRows(fields) {
		sampleBytes = 0
	} else if t.mustSurvey(job) {
		sampleBytes = allBytes
	}
	var survey jsonrows.Survey
	var firstProblem error
	look := func(records []*kgo.Record) error {
		for _, r := range records {
			if !(jsonValues{}).isRow(r) {
				continue
			}
			problem := survey.Add(codec.UnsafeString(r.Value))
			if problem != nil && firstProblem == nil {
				firstProblem = blame(r, jsonFault(0, r, problem).err)
			}
		}
		return nil
	}
	isWhole, err := t.reader.sample(ctx, client, t.reader.ranges, sampleBytes, look)
	if err == nil && survey.Empty() && isWhole && fields == nil {
		// Nothing will be read, but the query needs columns. The topic's other messages may show them.
		var all []topics.Range
		all, err = topics.Ranges(ctx, client, t.reader.topic, topics.Origin{})
		if err == nil {
			_, err = t.reader.sample(ctx, client, all, min(sampleBytes, usualBytes), look)
		}
	}
	if err != nil {
		return nil, err
	}
	if firstProblem != nil && survey.Empty() && fields == nil && t.reader.json.Rejects == "" {
		return nil, firstProblem
	}
	// A named job's later batches keep these types. So a column that has shown no value gets none yet, and not text.
	isNamed := t.reader.batch != nil
	columns, err := survey.Columns(t.reader.json, fields, isWhole || isNamed)
	t.isGuessed = !isWhole
	for i := range columns {
		columns[i].Guessed, columns[i].RefusesValues = t.isGuessed, t.isGuessed
	}
	return columns, err
}
