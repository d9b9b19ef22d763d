package incremental

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/state"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/relational/streaming"
)

// A Batch is what the executor sees of one, as the Host of its job.
type Batch interface {
	// IsNeedless reports that the job has ended since nothing is new, which is no failure.
	IsNeedless() bool
	// WaitsFor is empty, or is a warning of what else such a job lacks.
	WaitsFor() string
	// Describe adds the job's position to a report. It may be called while the batch runs.
	Describe(r *report.Report, isCommitted bool)
}

// A batch is one job of a runner's. The executor may make several attempts at it, which all have the same news.
type batch struct {
	*runner
	news    map[*source]format.News
	advance format.Advance
	before  report.Position

	// These are of the latest attempt. inputs has the uses of each source.
	planner *streaming.Planner
	inputs  map[string][]*streaming.Input
	isIdle  bool

	// mu guards what is known once the outputs are computed.
	mu       sync.Mutex
	next     position
	warnings []string
	rejected int64
}

func (r *runner) newBatch() *batch {
	return &batch{
		runner:  r,
		news:    map[*source]format.News{},
		advance: format.Advance{Job: r.Name, From: r.stored, Batch: r.at.Batch + 1},
		before:  r.at.describe(r.Name),
	}
}

func (b *batch) Advance() *format.Advance { return &b.advance }
func (b *batch) Ledger() format.Ledger    { return b.ledger }

func (b *batch) NewFile() string {
	const letters = 12
	return format.StateFilePrefix(b.advance.Batch) + strings.ToLower(rand.Text()[:letters])
}

// Begin implements streaming.Batch.
func (b *batch) Begin(job *step.Job, p *streaming.Planner) streaming.Setting {
	b.planner, b.inputs = p, map[string][]*streaming.Input{}
	job.At(step.BeforeWork, b.prepare)
	job.At(step.Computed, b.settle)
	return streaming.Setting{
		Memory: b.at.Memory, Folder: b.folder, Upserts: b.Upserts, PerBatch: b.PerBatch,
		HasRun: len(b.at.Sources) > 0, Follows: b.Follows,
	}
}

// Follow implements streaming.Batch.
func (b *batch) Follow(ctx context.Context, job *step.Job, op format.Followable) (*streaming.Input, error) {
	s, err := b.sourceOf(op)
	if s == nil {
		return nil, err
	}
	if err := b.poll(ctx, job, s); err != nil {
		return nil, err
	}
	in := &streaming.Input{Name: s.name, News: b.news[s]}
	use, known := len(b.inputs[s.name]), b.at.Sources[s.name].Columns
	b.inputs[s.name] = append(b.inputs[s.name], in)
	if use >= len(known) || known[use] == "" {
		return in, nil
	}
	text, err := b.content(ctx, known[use])
	if err == nil {
		in.Columns, err = state.DecodeColumns(text)
	}
	return in, err
}

// poll asks a source for its news, unless the batch has them.
func (b *batch) poll(ctx context.Context, job *step.Job, s *source) error {
	if _, hasAsked := b.news[s]; hasAsked {
		return nil
	}
	news, err := b.ask(ctx, job, s)
	if err == nil {
		b.news[s] = news
	}
	return err
}

// hasWork reports whether a source has news, or a window is to close.
func (b *batch) hasWork() bool {
	for _, news := range b.news {
		if !news.MayWait() {
			return true
		}
	}
	return b.at.IsDue()
}

var errNothingNew = errors.New("nothing is new")

// prepare ends a batch that has nothing to do, and brings the state that any other reads.
func (b *batch) prepare(ctx context.Context) error {
	if err := cmp.Or(b.checkSources(), b.checkOutputs(), b.courier.open(ctx, b)); err != nil {
		return err
	}
	if !b.hasWork() {
		b.isIdle = true
		return errNothingNew
	}
	for _, segment := range b.planner.Needed {
		if err := b.fetch(ctx, segment.File); err != nil {
			return err
		}
	}
	return nil
}

// columnless returns a source that has had no row yet, and so cannot be planned with.
func (b *batch) columnless() *streaming.Input {
	for _, uses := range b.inputs {
		for _, in := range uses {
			if in.NoColumns != nil {
				return in
			}
		}
	}
	return nil
}

func (b *batch) IsNeedless() bool { return b.isIdle || b.columnless() != nil }

// settle works out the position after the batch, for the target to commit.
func (b *batch) settle(ctx context.Context) (err error) {
	now := time.Now()
	outcome := b.planner.Outcome(now)
	next := b.successor(now)
	next.Memory = outcome.Memory
	next.Late += outcome.Late
	next.Sources, err = b.places(ctx)
	if err != nil {
		return err
	}
	for _, p := range b.planner.Parcels {
		if p.Segment.Rows > 0 {
			next.Parcels = append(next.Parcels, parcel{p.To, p.Segment})
		}
		if !p.AreLate {
			next.Rejected += p.Segment.Rows
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.next, b.warnings, b.rejected = next, b.warningsOf(outcome), next.Rejected-b.at.Rejected
	return b.complete(&b.advance, next)
}

// successor returns the position as this copy would commit it next, with nothing changed.
func (r *runner) successor(now time.Time) position {
	next := r.at
	next.Version, next.ID, next.Copy = positionVersion, cmp.Or(r.at.ID, r.copyID), r.copyID
	next.Batch, next.Time = r.at.Batch+1, now.UTC().Truncate(time.Millisecond)
	next.Parcels = r.courier.undelivered(r.at.Parcels)
	return next
}

// complete has an advance lead to a position.
func (r *runner) complete(advance *format.Advance, next position) (err error) {
	advance.Kept, advance.Added = next.files(), nil
	had := r.at.files()
	for _, file := range advance.Kept {
		if !slices.Contains(had, file) {
			advance.Added = append(advance.Added, format.StateFile{Name: file, Path: r.folder.Path(file)})
		}
	}
	advance.To, err = json.Marshal(next)
	return err
}

// places returns where the batch leaves each source. One that the query no longer has keeps its place.
func (b *batch) places(ctx context.Context) (_ map[string]place, err error) {
	places := map[string]place{}
	maps.Copy(places, b.at.Sources)
	for _, s := range b.sources {
		name, uses := s.name, b.inputs[s.name]
		if uses == nil {
			continue
		}
		old, news := places[name], uses[0].News
		next := place{Mark: news.Until.Mark, Behind: news.Behind, Unit: news.Unit, Columns: make([]string, len(uses))}
		next.Address = s.checksum()
		next.Seen, err = b.fileWith(ctx, news.Until.Seen, old.Seen)
		if err != nil {
			return nil, err
		}
		copy(next.Columns, old.Columns)
		for use, in := range uses {
			next.Columns[use], err = b.fileOfColumns(ctx, in.Columns, next.Columns[use])
			if err != nil {
				return nil, err
			}
		}
		places[name] = next
	}
	return places, nil
}

func (b *batch) fileOfColumns(ctx context.Context, columns table.Schema, old string) (string, error) {
	if len(columns) == 0 {
		return "", nil
	}
	text, err := state.EncodeColumns(columns)
	if err != nil {
		return "", err
	}
	return b.fileWith(ctx, text, old)
}

// fileWith returns a state file that has some content: the old one, if that has it.
func (b *batch) fileWith(ctx context.Context, content []byte, old string) (string, error) {
	if len(content) == 0 {
		return "", nil
	}
	had, err := b.content(ctx, old)
	if err != nil || bytes.Equal(had, content) {
		return old, err
	}
	file := b.NewFile()
	return file, b.folder.Fill(file, func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	})
}

func (b *batch) warningsOf(outcome streaming.Outcome) (warnings []string) {
	warn := func(rows int64, text string) {
		if rows > 0 {
			warnings = append(warnings, english.Plural(int(rows), "row was", "rows were")+" "+text)
		}
	}
	lost := outcome.Late
	for _, p := range b.planner.Parcels {
		if p.AreLate {
			lost -= p.Segment.Rows
			warn(p.Segment.Rows, "late or without a time, and sent to "+p.To)
		} else {
			warn(p.Segment.Rows, "rejected, to "+p.To)
		}
	}
	warn(lost, "late or without a time, and left out; allow more lateness, or keep such rows with late => …")
	warn(outcome.Early, "more than a day in the future, and did not move the watermark")
	return warnings
}

func (b *batch) Describe(r *report.Report, isCommitted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.Position = new(b.before)
	if isCommitted {
		r.Position, r.Rejected = new(b.next.describe(b.Name)), b.rejected
		r.Warnings = append(r.Warnings, b.warnings...)
	}
}

func (b *batch) WaitsFor() string {
	if in := b.columnless(); in != nil {
		return fmt.Sprintf("the job waits for %s, which has had no row yet: %v", in.Name, in.NoColumns)
	}
	return ""
}
