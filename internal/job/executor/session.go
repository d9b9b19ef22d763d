package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/worker"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/history"
	"github.com/dalang/dalang/internal/job/optimizer"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/relational/rules"
	"github.com/dalang/dalang/internal/system/config"
	"github.com/dalang/dalang/internal/system/state"
	"github.com/dalang/dalang/internal/system/storage"
)

// Options make a Session.
type Options struct {
	Platforms []platform.Platform
	// Config holds layers, of which later ones win.
	Config     []map[string]string
	Logger     *slog.Logger
	OnReport   []func(*report.Report)
	OnProgress []func(*report.Report)
}

// A Session holds what jobs share: engines, the memory budget and caches. It is safe for concurrent use.
type Session struct {
	logger *slog.Logger
	// givenLogger is nil unless the program has given one.
	givenLogger *slog.Logger
	instruments instruments
	// logLimit is the most bytes that are shown of what one job's functions print in workers.
	logLimit             int64
	onReport, onProgress []func(*report.Report)

	err       error // of its configuration; every job returns it
	warnings  []string
	driver    *step.Process
	optimizer optimizer.Options
	caches    *caches
	history   *history.Store
	stores    storage.Settings
	// sampleBytes is 0 but in tests.
	sampleBytes int64
	// stateFolder is empty if nothing is to be kept.
	stateFolder string
	// home names the platform.Home, if the session has one.
	home string

	// trustsFunctions says that they go to workers without an inspection.
	trustsFunctions bool

	showsProgress, explainsOnly bool
	reportsTo, python           string
	explained                   atomic.Bool

	closing context.Context
	close   context.CancelFunc
	mu      sync.Mutex // orders the start of a job with Close
	jobs    sync.WaitGroup
	closed  func() error
}

// ErrClosed is the error of a job in a session that has been closed.
var ErrClosed = errors.New("the session is closed")

var errNilContext = errors.New("the context is nil")

// NewSession reads the configuration and opens the engines. Errors wait for the first job.
func NewSession(options Options) *Session {
	s := &Session{
		logger:      cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		givenLogger: options.Logger,
		instruments: newInstruments(),
		onReport:    options.OnReport,
		onProgress:  options.OnProgress,
		caches:      newCaches(),
	}
	s.closing, s.close = context.WithCancel(context.Background())
	s.closed = sync.OnceValue(s.shutDown)
	s.err = s.configure(options)
	for _, warning := range s.warnings {
		s.logger.Warn(warning)
	}
	return s
}

func (s *Session) configure(options Options) error {
	const mostWorkers = 4096
	layers := options.Config
	if path := os.Getenv(config.FileVariable); path != "" {
		layer, err := config.Load(path)
		if err != nil {
			return fmt.Errorf("reading the file that %s names: %w", config.FileVariable, err)
		}
		layers = append(slices.Clip(layers), layer)
	}
	settings := config.Merge(layers...)
	env := platform.Env{Settings: settings, Logger: s.logger}
	env.TempDir = settings.String("dalang.tmp", os.TempDir(), "a folder")
	workers := settings.Int("dalang.parallelism", runtime.GOMAXPROCS(0), mostWorkers)
	memory := settings.Bytes("dalang.memory", config.ProcessMemory()/2)
	env.Driver = &step.Process{
		Budget:     spill.NewBudget(memory, workers, env.TempDir),
		Workers:    workers,
		BatchSize:  settings.Int("dalang.testing.batch-size", step.DefaultBatchSize, step.DefaultBatchSize),
		SplitBytes: settings.Bytes("dalang.testing.split-bytes", step.DefaultSplitBytes),
	}
	s.driver = env.Driver
	s.jobs.Go(func() { storage.ClearTemp(env.TempDir) })
	s.optimizer.Rules = readRuleKeys(settings)
	s.optimizer.MostTurns = settings.Int("dalang.recursion-limit", defaultMostTurns, math.MaxInt32)
	s.optimizer.Zone = settings.Get("dalang.timezone", nil, "UTC or a time zone such as Europe/Berlin", parseZone)
	s.stateFolder = stateFolder(settings)
	env.StateFolder = s.stateFolder
	s.history = history.Open(s.stateFolder, s.logger)
	env.Calibration = state.ReadCalibration(s.stateFolder)
	s.logLimit = settings.Bytes("dalang.log.limit", defaultLogLimit)
	s.trustsFunctions = !settings.Bool(worker.InspectKey, true)
	s.sampleBytes = settings.Bytes("dalang.testing.sample-bytes", 0)
	s.readCommandKeys(settings)
	s.stores = readStoreKeys(settings)
	s.stores.TempDir = env.TempDir
	s.optimizer.Catalogs = s.readCatalogs(settings)
	err := s.openEngines(env, options.Platforms, settings.List("dalang.platforms"))
	s.warnings = settings.Warnings()
	return cmp.Or(settings.Err(), err)
}

// parseZone takes no abbreviation or offset, since those mean other things in other systems.
func parseZone(name string) (*time.Location, bool) {
	zone, err := table.LoadZone(name)
	return zone.Location(), err == nil && (zone == nil || strings.Contains(name, "/"))
}

// Zone returns that of dalang.timezone.
func (s *Session) Zone() *time.Location { return cmp.Or(s.optimizer.Zone, time.UTC) }

func stateFolder(settings *config.Settings) string {
	folder := "off"
	if caches, err := os.UserCacheDir(); err == nil {
		folder = filepath.Join(caches, "dalang")
	}
	folder = settings.String("dalang.state", folder, "a folder, or off")
	if folder == "off" {
		return ""
	}
	return folder
}

func (s *Session) openEngines(env platform.Env, platforms []platform.Platform, wanted []string) error {
	var names []string
	for _, p := range platforms {
		if p == nil {
			return errors.New("WithPlatforms was given nil")
		}
		if slices.Contains(names, p.Name()) {
			return fmt.Errorf("two platforms are named %q", p.Name())
		}
		names = append(names, p.Name())
		if catalog, hasTables := p.(format.Catalog); hasTables {
			if err := s.checkCatalogName(p.Name()); err != nil {
				return err
			}
			s.optimizer.Catalogs = append(s.optimizer.Catalogs, catalog)
		}
		// Even a platform that goes unused reads its keys, so that they are checked and not unknown.
		engine := p.Open(env)
		if wanted == nil || slices.Contains(wanted, p.Name()) {
			s.optimizer.Engines = append(s.optimizer.Engines, platform.Named{Name: p.Name(), Engine: engine})
			if _, isHome := engine.(platform.Home); isHome {
				s.home = p.Name()
			}
		}
	}
	if len(names) == 0 || len(names) > optimizer.MaxEngines {
		return fmt.Errorf("WithPlatforms takes from 1 to %d platforms", optimizer.MaxEngines)
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			const text = "configuration key dalang.platforms names %q, but the program registers only %s"
			return fmt.Errorf(text, name, strings.Join(names, ", "))
		}
	}
	return nil
}

func (s *Session) engine(name string) platform.Engine {
	i := slices.IndexFunc(s.optimizer.Engines, func(e platform.Named) bool { return e.Name == name })
	return s.optimizer.Engines[i].Engine
}

// RunsFunctions reports whether the session has such a platform, which runs the program's functions and not only SQL.
func (s *Session) RunsFunctions(name string) bool {
	if !slices.Contains(s.Platforms(), name) {
		return false
	}
	_, hasWorkers := s.engine(name).(platform.Remote)
	return hasWorkers || name == s.home
}

// enter admits a job. Its context ends when the session closes.
func (s *Session) enter(parent context.Context) (ctx context.Context, leave func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closing.Err() != nil:
		return nil, nil, ErrClosed
	case parent == nil:
		return nil, nil, errNilContext
	case s.err != nil:
		return nil, nil, s.err
	}
	s.jobs.Add(1)
	ctx, cancel := context.WithCancelCause(parent)
	detach := context.AfterFunc(s.closing, func() { cancel(ErrClosed) })
	return ctx, func() {
		detach()
		cancel(nil)
		s.jobs.Done()
	}, nil
}

// Close cancels running jobs, waits for them, and frees caches and engines.
func (s *Session) Close() error { return s.closed() }

func (s *Session) shutDown() error {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.jobs.Wait()
	s.caches.close()
	s.history.Save()
	var errs []error
	for _, engine := range s.optimizer.Engines {
		errs = append(errs, engine.Close())
	}
	return errors.Join(errs...)
}

// readRuleKeys reads the keys by which tests switch rewrites off, and have plans checked.
func readRuleKeys(settings *config.Settings) rules.Options {
	options := rules.Options{
		Skip:     settings.List("dalang.testing.skip-rules"),
		Validate: settings.Bool("dalang.testing.validate", false),
	}
	if !settings.Bool("dalang.testing.rewrites", true) {
		options.Skip = rules.Optional()
	}
	return options
}
