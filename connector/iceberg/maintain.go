package iceberg

import (
	"context"
	"fmt"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/dustin/go-humanize/english"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
)

// A maintenance does chores on one table.
type maintenance struct {
	format.Maintenance
	*target
}

// Maintain implements format.Maintainable.
func (l location) Maintain(
	ctx context.Context, job *step.Job, chore format.Chore, settings format.Maintenance,
) (format.Upkeep, error) {
	t, err := l.openTarget(ctx, job)
	if err == nil && !t.existed {
		err = errNoTable
	}
	if err != nil {
		return format.Upkeep{}, l.explain(err)
	}
	done, err := maintenance{settings, t}.do(chore)
	return done, l.explain(err)
}

func (m maintenance) do(chore format.Chore) (format.Upkeep, error) {
	removesFiles := chore == format.Expire || chore == format.RemoveOrphans
	if removesFiles && !m.base.mayRemoveFiles() {
		return format.Upkeep{Summary: "nothing, since the table's property gc.enabled is false"}, nil
	}
	switch chore {
	case format.Repair:
		return m.repair()
	case format.Compact:
		return m.compact()
	case format.MergeMetadata:
		return m.mergeManifests()
	case format.Expire:
		return m.expire()
	case format.RemoveOrphans:
		return m.removeOrphans()
	}
	return format.Upkeep{}, nil
}

// mayRemoveFiles is false for a table that shares them with another.
func (m *metadata) mayRemoveFiles() bool {
	return !strings.EqualFold(m.Properties["gc.enabled"], "false")
}

// rewriteManifests commits a snapshot of the same rows. plan returns the groups to rewrite, for each attempt anew.
func (m maintenance) rewriteManifests(
	plan func(*attempt) ([][]*manifest, error), anew func(ice.DataFile) ice.DataFile,
) error {
	return m.handle.change(m.ctx, nil, func(a *attempt) error {
		if err := a.readManifests(nil); err != nil {
			return err
		}
		groups, err := plan(a)
		if err != nil || len(groups) == 0 || m.DryRun {
			return err
		}
		err = a.rewrite(groups, func(e listedEntry) ice.ManifestEntry {
			return carried(e, ice.EntryStatusEXISTING, anew(e.DataFile()))
		})
		if err != nil {
			return err
		}
		return a.finish(sameRows)
	})
}

func (m maintenance) mergeManifests() (done format.Upkeep, _ error) {
	plan := func(a *attempt) ([][]*manifest, error) {
		groups := those(a.base.packManifests(a.manifests), func(group []*manifest) bool { return len(group) > 1 })
		merged := 0
		for _, group := range groups {
			merged += len(group)
		}
		done = format.Upkeep{}
		if merged > 0 {
			done.Summary = fmt.Sprintf("%s into %d", counted(merged, "manifest"), len(groups))
		}
		return groups, nil
	}
	err := m.rewriteManifests(plan, func(f ice.DataFile) ice.DataFile { return f })
	return done, err
}

func counted(n int, noun string) string { return english.Plural(n, noun, "") }
