package executor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/worker"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/history"
	"github.com/dalang/dalang/internal/job/incremental"
	"github.com/dalang/dalang/internal/job/optimizer"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/expand"
	"github.com/dalang/dalang/internal/system/storage"
)

// A Request is a job to run or explain.
type Request struct {
	Name    string
	Outputs []*plan.Node // whose ops are sinks
	// Err is a mistake that was found while the plan was built. The job fails with it.
	Err error
	// Platforms, if not nil, limits the job to these of the session's.
	Platforms []string
	// Preliminary says that the job only prepares another, by filling caches. It moves no bookmark.
	Preliminary bool
	// Looks becomes that of the step.Job.
	Looks bool
	// Watch, if set, gets this job's reports: while it runs, and last when it has ended.
	Watch func(*report.Report)
	// OnBatch, if set, gets the last report of each batch of a named job. OnOutage is told when it waits to try again.
	OnBatch  func(*report.Report)
	OnOutage func(failure error, pause time.Duration)
	// Host becomes that of the step.Job.
	Host any
	// Confinement, if set, has the only files that the job can reach. It writes none.
	Confinement *storage.Confinement
	// Zone, if set, is the time zone of its queries, in place of the session's.
	Zone *time.Location
}

type job struct {
	*Session
	name    string
	watch   func(*report.Report)
	started time.Time // zero for a job that is only explained
	options optimizer.Options
	// shared is what its sources, sinks and engines see of it.
	shared  *step.Job
	past    *history.Job
	shipper *worker.Shipper
	// mayShipLess says that it failed since a worker gave another answer, and can be run again.
	mayShipLess bool

	// reordered is why it has started again, and reordering, if set, why it must. See reorder.go.
	reordered  reordering
	reordering *reordering
	joins      expand.Joins
	// surveyed has the sources whose first rows have misled earlier attempts, and widenings tells of those.
	// See widen.go.
	surveyed  []string
	widenings []report.Revision
	// conflicts counts the earlier attempts that have lost to another writer. See conflict.go.
	conflicts int

	preliminary bool
	// recomputes says that it does without the caches of preliminary jobs.
	recomputes bool
	// cached has the filled caches that it was planned with.
	cached []*cacheContent
	// filled has the caches that it has filled itself.
	filled []*cacheContent
	// abandoned has those that its failed attempts have filled. It fills them again, since the rejects, counters and
	// warnings of their rows were lost with those attempts.
	abandoned []*cacheContent
	// takenOver has the counters of the preliminary jobs that prepared it.
	takenOver map[step.Counter]int64
	// isStaged says that every sink has agreed to the job.
	isStaged bool

	// mu keeps reports, which another goroutine may ask for, apart from changes to the plan.
	mu    sync.Mutex
	graph *plan.Graph // nil until it is placed
	// view has the forecasts and the placements in force. Engines keep the pointer, so a later view is copied over it.
	view   *plan.View
	choice optimizer.Choice
	// first has the estimates that the job began with, and recalled the notes on those.
	first        []plan.Estimate
	recalled     []string
	cacheSources expand.CacheSources
	// dropped has a warning for each engine that did not start.
	dropped   []string
	revisions []report.Revision

	meters   []*step.Meter
	timeline timeline
	// reads counts, for each operator, how often each platform will read one of its results.
	reads []map[string]int
	// staged holds what the sinks run.
	staged map[*plan.Operator]plan.Op
	root   *frame
	// looping is the outermost loop that is running.
	looping        *plan.Operator
	enginesStarted bool
	// committing says that the job is past the point at which a cancel can stop it.
	committing bool
	// isCommitted is guarded by mu.
	isCommitted bool
	bookmarks   []bookmark
	// inherited has the notes on the sources of each cache that another job has filled.
	inherited map[*plan.Operator][]any

	// These serve a job that adapts.
	drained  []bool
	measured []optimizer.Measured
	chains   map[*plan.Operator]chain  // that have had no pilot run, by their last operators
	pilots   map[*plan.Operator]*pilot // by each operator whose work they have begun
	marks    []reading
	// uncounted has the operators that were produced, and whose rows are not known yet.
	uncounted []*plan.Operator
	revising  time.Duration
}

func (j *job) locked(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
}

// Explain plans a job without running it.
func (s *Session) Explain(ctx context.Context, request Request) (*report.Report, error) {
	if write := namedWrite(&request); write != nil {
		return s.explainBatch(ctx, request, write)
	}
	j := &job{Session: s, name: request.Name, shipper: s.newShipper()}
	nothing := func(context.Context) error { return nil }
	err := j.with(ctx, request, nothing)
	for err != nil && j.mayWiden(ctx) {
		j = j.widen(request)
		err = j.with(ctx, request, nothing)
	}
	if err != nil {
		return nil, err
	}
	return j.report(nil), nil
}

// ExplainOrAnalyze is Explain, or if it analyzes it runs the job and returns its last report.
func (s *Session) ExplainOrAnalyze(ctx context.Context, request Request, analyzes bool) (last *report.Report, _ error) {
	if !analyzes {
		return s.Explain(ctx, request)
	}
	request.Watch = func(r *report.Report) { last = r }
	err := s.Run(ctx, request)
	return last, err
}

// Run plans a job and runs it.
func (s *Session) Run(ctx context.Context, request Request) error {
	if s.explainsOnly {
		return s.ExplainInstead(ctx, request)
	}
	if ctx == nil {
		return fmt.Errorf("dalang: %w", errNilContext)
	}
	if write := namedWrite(&request); write != nil {
		return s.inBatches(ctx, request, write, incremental.Run, s.Run)
	}
	ctx, telemetry := s.startTelemetry(ctx, request.Name)
	j := s.newJob(request)
	err := j.with(ctx, request, j.run)
	for err != nil {
		next := j.retry(ctx, request, err)
		if next == nil {
			break
		}
		j = next
		err = j.with(ctx, request, j.run)
	}
	if j.isNeedless() {
		telemetry.end(ctx, j, nil)
		j.tell(request, j.needlessReport)
		return err
	}
	err = j.explainMisfit(err)
	if err != nil {
		s.logger.Error("job failed", "job", j.name, "elapsed", time.Since(j.started), "error", err)
	} else {
		s.logger.Info("job finished", "job", j.name, "elapsed", time.Since(j.started))
		j.remember()
		j.leaveCounters()
	}
	telemetry.end(ctx, j, err)
	j.tell(request, func() *report.Report { return j.report(err) })
	return err
}

// tell gives the last report to all who want it.
func (j *job) tell(request Request, describe func() *report.Report) {
	j.tellCommand(describe)
	for _, tell := range j.withWatch(j.onReport) {
		tell(describe())
	}
	if request.OnBatch != nil && j.batch() != nil {
		request.OnBatch(describe())
	}
}

// retry returns the next attempt at a job that has failed, or nil if none could do better.
func (j *job) retry(ctx context.Context, request Request, failure error) *job {
	switch {
	case j.isNeedless():
	case !j.recomputes && j.mayRecompute(failure):
		next := j.again(request)
		next.recomputes = true
		return next
	case j.mayWiden(ctx):
		j.logger.Info("job started again, to take its types from all the rows", "job", j.name, "error", failure)
		return j.widen(request)
	case j.reordering != nil:
		j.logger.Info("job started again, to order its joins anew", "job", j.name)
		return j.reorder(request)
	case j.mayShipLess:
		j.logger.Warn("job started again, with a function kept in the driver", "job", j.name, "error", failure)
		return j.again(request)
	case j.mayYield(failure):
		j.logger.Info("job started again, after another writer's commit", "job", j.name, "error", failure)
		return j.yield(ctx, request)
	}
	return nil
}

// remember adds the job to the history of runs, unless the program has left the loop over its result early.
func (j *job) remember() {
	for _, o := range j.graph.Outputs {
		if j.meters[o.Index].Unread.Load() > 0 {
			return
		}
	}
	j.past.Record(j.graph, j.meters)
}

func (s *Session) newJob(request Request) *job {
	return &job{
		Session: s, name: request.Name, watch: request.Watch, preliminary: request.Preliminary, started: time.Now(),
		shipper: s.newShipper(),
	}
}

func (j *job) withWatch(watchers []func(*report.Report)) []func(*report.Report) {
	if j.watch == nil {
		return watchers
	}
	return append(slices.Clip(watchers), j.watch)
}

// with plans the job and calls then. It is the boundary at which errors get their prefix.
func (j *job) with(parent context.Context, request Request, then func(context.Context) error) error {
	ctx, leave, err := j.enter(parent)
	if err != nil {
		return fmt.Errorf("dalang: %w", err)
	}
	defer leave()
	j.shared = j.newStepJob()
	j.shared.Host, j.shared.Surveyed = request.Host, j.surveyed
	j.shared.Looks = request.Looks
	j.shared.Stores.Confinement = request.Confinement
	if request.Zone == time.UTC {
		j.shared.Zone = nil
	} else if request.Zone != nil {
		j.shared.Zone = request.Zone
	}
	defer j.shared.Close()
	defer j.endShipping(ctx)
	err = errors.Join(request.Err, ctx.Err())
	if err == nil {
		err = j.plan(ctx, request)
	}
	if err == nil {
		err = then(ctx)
	}
	switch cause := context.Cause(ctx); {
	case err == nil:
		return nil
	case cause == nil || request.Err != nil || j.committing:
		return fmt.Errorf("dalang: %w", err)
	case errors.Is(cause, ctx.Err()):
		return fmt.Errorf("dalang: the job was stopped: %w", cause)
	default:
		return fmt.Errorf("dalang: the job was stopped: %w: %w", ctx.Err(), cause)
	}
}

func (j *job) plan(ctx context.Context, request Request) error {
	g, err := plan.Resolve(request.Outputs, j.substitute)
	if err != nil {
		return err
	}
	pinCaches(g)
	j.past = j.history.NewJob()
	j.options = j.optimizer
	j.options.Zone = j.shared.Zone
	j.options.Recall = j.past.Recall
	j.options.Checker = j.shipper
	j.options.Rules.Corrections = j.reordered.corrections
	if request.Platforms != nil {
		isLeftOut := func(e platform.Named) bool { return !slices.Contains(request.Platforms, e.Name) }
		j.options.Engines = slices.DeleteFunc(slices.Clone(j.options.Engines), isLeftOut)
	}
	optimized, err := optimizer.Optimize(ctx, j.shared, g, j.options)
	if err != nil {
		return j.explainEmpty(err)
	}
	if err := j.checkOuterNames(); err != nil {
		return err
	}
	j.graph = g
	j.view = optimized.View
	j.choice = optimized.Choice
	j.recalled = optimized.Recalled
	j.first = optimized.First
	j.cacheSources = optimized.CacheSources
	j.joins = optimized.Joins
	j.root = &frame{scope: step.NewScope(j.shared)}
	if advance := format.AdvanceOf(j.shared); advance != nil {
		j.root.turn = uint64(advance.Batch) << 32 // so that each batch has random draws of its own
	}
	log := j.NewLog(j.name)
	for _, o := range g.Operators {
		// A cache keeps its meter, which must not keep the plan alive in turn.
		kind, name, site := o.Profile.Kind, o.Hints.Name, o.Site
		meter := step.NewMeter(sync.OnceValue(func() string { return plan.Label(kind, name, site) }))
		meter.Log = log
		j.meters = append(j.meters, meter)
		j.reads = append(j.reads, map[string]int{})
	}
	j.followPlacement()
	if j.adapts() && !j.started.IsZero() {
		j.drained = g.Drained()
		j.measured = make([]optimizer.Measured, len(g.Operators))
		j.marks = make([]reading, len(g.Operators))
		j.pilots = map[*plan.Operator]*pilot{}
		j.chains = j.findChains()
	}
	return nil
}

// run stages every output, computes them in turn, and then commits them one by one.
func (j *job) run(ctx context.Context) error {
	if err := j.shared.Reach(ctx, step.BeforeWork); err != nil {
		return err
	}
	j.logger.Info("job started", "job", j.name, "platforms", j.platforms(), "operators", len(j.graph.Operators))
	defer j.watchProgress()()
	defer j.root.scope.Close()

	j.inherited = map[*plan.Operator][]any{}
	for _, content := range j.cached {
		j.shared.NoteInputs(content.inputs...)
	}
	deliveries, err := j.stage(ctx)
	if err != nil {
		return err
	}
	j.takeOverCounters()
	if err := j.findBookmarks(); err != nil {
		return err
	}
	if err := j.pilotSources(ctx); err != nil {
		return err
	}
	if err := j.startEngines(ctx); err != nil {
		return err
	}
	err = j.computeWatchingJoins(ctx, func(ctx context.Context) error { return j.deliver(ctx, deliveries) })
	if err != nil {
		return err
	}
	err = j.commit(ctx, deliveries)
	j.locked(func() { j.isCommitted = err == nil })
	return err
}

// deliver computes each output in turn.
func (j *job) deliver(ctx context.Context, deliveries []step.Delivery) error {
	for i, o := range j.graph.Outputs {
		if err := j.deliverOne(ctx, o, deliveries[i]); err != nil {
			return j.meters[o.Index].Blame(err)
		}
	}
	return nil
}

func (j *job) deliverOne(ctx context.Context, o *plan.Operator, delivery step.Delivery) error {
	meter := j.meters[o.Index]
	stream, err := j.export(ctx, o, j.root)
	if err != nil {
		return err
	}
	if j.holdsBack(o, delivery) {
		kept, err := step.Local{Process: j.driver}.Keep(ctx, j.root.scope, step.FeedOf(stream, meter))
		if err != nil {
			return err
		}
		stream = j.driver.Stream(step.Drained(kept))
	}
	return delivery.Receive(ctx, j.driver, meter, stream)
}

// stage returns the delivery of each output. They are closed with the job's scope.
func (j *job) stage(ctx context.Context) (deliveries []step.Delivery, _ error) {
	j.staged = map[*plan.Operator]plan.Op{}
	writers := map[string]*plan.Operator{}
	for _, o := range j.graph.Outputs {
		op, delivery, err := o.Op.(step.Sink).Stage(ctx, j.shared)
		if err != nil {
			return nil, j.meters[o.Index].Blame(err)
		}
		j.root.scope.Defer(delivery.Close)
		target := delivery.Target()
		if first := writers[target]; first != nil && target != "" {
			return nil, fmt.Errorf("%v and %v both write %s; use Union to put them in one output", first, o, target)
		}
		writers[target] = o
		j.staged[o] = op
		deliveries = append(deliveries, delivery)
	}
	j.isStaged = true
	return deliveries, nil
}

const progressInterval = 250 * time.Millisecond

func (j *job) watchProgress() (stop func()) {
	line, watchers := report.ProgressLine{Terminal: os.Stderr}, j.withWatch(j.onProgress)
	if j.showsProgress {
		watchers = append(slices.Clip(watchers), line.Update)
	}
	if len(watchers) == 0 {
		return func() {}
	}
	stopped := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		ticks := time.NewTicker(progressInterval)
		defer ticks.Stop()
		for {
			for _, tell := range watchers {
				tell(j.report(nil))
			}
			select {
			case <-stopped:
				return
			case <-ticks.C:
			}
		}
	})
	return func() {
		close(stopped)
		watcher.Wait()
		line.Clear()
	}
}
