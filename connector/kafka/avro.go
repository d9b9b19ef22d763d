package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/avrorows"
)

func (l location) subjectName() string { return cmp.Or(l.subject, l.topic+"-value") }

// avroValues is the rowFormat of values in Avro. It has every schema that it needs, so no worker asks the registry.
type avroValues struct{ avrorows.Messages }

func (avroValues) isRow(r *kgo.Record) bool { return r.Value != nil }

func (v avroValues) newReader(positions []int) (rowReader, error) {
	decoder, err := v.NewDecoder()
	if err != nil {
		return nil, err
	}
	for _, position := range positions {
		if err := decoder.Err(position); err != nil {
			return nil, fmt.Errorf("column %q cannot be read: %w", decoder.Columns()[position].Name, err)
		}
	}
	read := decoder.Reading(positions)
	var values [][]byte
	return func(records []*kgo.Record) (_ []table.Vector, faults []fault) {
		values = values[:0]
		for _, r := range records {
			values = append(values, r.Value)
		}
		columns, bad := read(values)
		for _, f := range bad {
			_, isUnknown := errors.AsType[avrorows.UnknownID](f.Err)
			faults = append(faults, fault{row: f.Row, err: f.Err, isMisfit: isUnknown})
		}
		return columns, faults
	}, nil
}

// findAvroColumns takes them from the versions of the subject, which a named job remembers from batch to batch.
// A message with another schema has the job start again, and that looks up the schemas of all the messages.
func (t *topicTable) findAvroColumns(ctx context.Context, job *step.Job, client *kgo.Client) (err error) {
	var found avroValues
	b := t.reader.batch
	if b != nil {
		found.Versions, found.Known = b.feed.versions, b.known
	}
	t.isGuessed = !t.mustSurvey(job)
	if found.Versions == nil || !t.isGuessed {
		found.Versions, err = t.findVersions(ctx, client, found.Versions)
	}
	if err != nil {
		return err
	}
	if found.Versions == nil && found.Known == nil {
		const text = "the registry has no subject %q, and no message names a schema that it has, so %w"
		return fmt.Errorf(text, t.reader.subjectName(), format.ErrNoColumns)
	}
	decoder, err := found.NewDecoder()
	if err != nil {
		return err
	}
	if b != nil {
		b.feed.versions = found.Versions
	}
	t.own, t.format = decoder.Columns(), found
	if t.isGuessed {
		job.NoteGuess(step.Guess{Source: t.reader.String(), MayLack: t.mayBeSearched()})
	}
	return nil
}

// findVersions returns those of the subject, and after them any others that the messages name or that were met before.
func (t *topicTable) findVersions(
	ctx context.Context, client *kgo.Client, met []avrorows.Version,
) ([]avrorows.Version, error) {
	registry, err := t.reader.registry.Connect()
	if err != nil {
		return nil, err
	}
	defer registry.Close()
	versions, err := registry.Versions(ctx, t.reader.subjectName(), math.MaxInt)
	if err != nil {
		return nil, err
	}
	sampleBytes := allBytes
	if t.isGuessed {
		sampleBytes = 1 << 20
	}
	ids := map[int]bool{}
	for _, version := range met {
		ids[version.ID] = true
	}
	_, err = t.reader.sample(ctx, client, t.reader.ranges, sampleBytes, func(records []*kgo.Record) error {
		for _, r := range records {
			if id, hasOne := avrorows.IDOf(r.Value); hasOne {
				ids[id] = true
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, version := range versions {
		delete(ids, version.ID)
	}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(ids))) {
		version, exists, err := registry.ByID(ctx, id)
		if err != nil {
			return nil, err
		}
		if exists {
			versions = append(versions, version)
		}
	}
	return versions, nil
}

// avroEncoder returns the sink's encoder with a schema. A named job asks for that only when its columns change.
func (s sink) avroEncoder(ctx context.Context, named *naming) (_ step.Kernel, err error) {
	encoder := s.encoder.(rowEncoder)
	key := fmt.Sprint("schema ", s.registry, s.subjectName(), encoder.columns)
	if named != nil {
		if known, isKnown := named.ledger.Known.Load(key); isKnown {
			encoder.avro = known.(avrorows.Version)
			return encoder, nil
		}
	}
	encoder.avro, err = s.versionFor(ctx, encoder.columns)
	if err != nil {
		return nil, fmt.Errorf("the subject %q: %w", s.subjectName(), err)
	}
	if named != nil {
		named.ledger.Known.Store(key, encoder.avro)
	}
	return encoder, nil
}

// versionFor returns the subject's latest, if that has a field for each column. Otherwise it registers one.
func (s sink) versionFor(ctx context.Context, columns table.Schema) (version avrorows.Version, _ error) {
	registry, err := s.registry.Connect()
	if err != nil {
		return version, err
	}
	defer registry.Close()
	latest, err := registry.Versions(ctx, s.subjectName(), 1)
	if err != nil {
		return version, err
	}
	if latest == nil {
		version.Schema, err = avrorows.SchemaFor(columns)
	} else {
		version.Schema, err = avrorows.Extend(latest[0].Schema, columns)
	}
	if err != nil {
		return version, err
	}
	if _, err := avrorows.NewEncoder(version, columns); err != nil {
		return version, err
	}
	if latest != nil && latest[0].Schema == version.Schema {
		return latest[0], nil
	}
	version.ID, err = registry.Register(ctx, s.subjectName(), version.Schema)
	return version, err
}
