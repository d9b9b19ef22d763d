package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/dalang/dalang/internal/data/jsondoc"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A sink becomes a writer of Parquet parts when it is staged, which is when the table's columns are known.
type sink struct {
	location
	// target is nil if staging is to open it.
	target    *target
	change    format.Change
	mustBeNew bool
	given     table.Schema
	// rewritten has the files that an Edit or a compaction replaces. Those of an Edit are known only once it runs.
	rewritten *[]*dataFile
	// feeds says that the last of the given columns is the kind of each row's change.
	feeds bool
	// compactedBytes, if set, says that the rows stay the same, and is the size of their new files.
	compactedBytes int64
}

func (s sink) Profile() plan.Profile {
	const workPerRow = 20 * time.Nanosecond
	return plan.Profile{Kind: "Write", Writes: true, Detail: s.name(), Work: workPerRow, Stored: true}
}

func (sink) Lower(*step.Builder, []step.Arg) *step.Step { panic("a sink is staged before it runs") }

func (s sink) For(given table.Schema) (plan.Op, error) {
	s.given = given
	if len(given) == 0 {
		return nil, errors.New("the rows have no columns")
	}
	return s, format.CheckNames(given)
}

func (s sink) isCompaction() bool { return s.compactedBytes > 0 }

func (s sink) Stage(ctx context.Context, job *step.Job) (plan.Op, step.Delivery, error) {
	t, err := s.settleTarget(ctx, job)
	if err != nil {
		return nil, nil, s.explain(err)
	}
	s.target = &t
	rows, err := s.newRowFormat(ctx)
	if err != nil {
		return nil, nil, s.explain(err)
	}
	w := &write{sink: s, ctx: ctx, job: job, id: uuid.NewString()}
	w.ledger, w.advance = ledgerOf(job), format.AdvanceOf(job)
	return format.WriteParts(job, t.base.URL, rows, rows.Packing, w)
}

// settleTarget returns the table with the definition that the commit is to leave, if the change may be made.
func (s sink) settleTarget(ctx context.Context, job *step.Job) (t target, err error) {
	if s.target != nil {
		t = *s.target
	} else {
		t, err = s.openTarget(ctx, job, withoutTombstones)
	}
	switch {
	case err != nil:
	case s.mustBeNew && t.base.exists():
		err = storage.Exists("the table")
	case !t.base.exists():
		err = t.base.checkVacant(ctx)
	}
	if err != nil || s.isCompaction() {
		return t, err
	}
	if t.definition == nil || s.change.Kind == format.Recreate {
		t.definition, err = t.base.replaced(s.given, s.partitionBy)
		if err != nil {
			return t, err
		}
	}
	return t, errors.Join(t.checkPartitioning(s.partitionBy), t.checkAllows(s.change), t.checkClustering())
}

func (d *definition) checkPartitioning(asked []string) error {
	has := d.metadata.PartitionColumns
	isSame := func(name, column string) bool { return table.MatchField(name, []string{column}) != nil }
	if asked != nil && !slices.EqualFunc(asked, has, isSame) {
		return fmt.Errorf("the table is partitioned by %q, which a write does not change", has)
	}
	return nil
}

// checkClustering refuses a table that is clustered by a field of a struct, of which we write no statistics.
func (t target) checkClustering() error {
	domain := t.base.domains["delta.clustering"]
	if domain == nil || !new(jsondoc.Checker).IsValid(domain.Configuration) {
		return nil
	}
	paths := member(jsondoc.Trim(domain.Configuration), "clusteringColumns")
	if !strings.HasPrefix(paths, "[") {
		return nil
	}
	for path := range jsondoc.Elements(paths) {
		if jsondoc.Element(path, 1) != "" {
			return unsupported("the feature clustering by a nested field, such as %s", path)
		}
	}
	return nil
}
