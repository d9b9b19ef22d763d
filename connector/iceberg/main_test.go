package iceberg_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/iceberg"
	"github.com/dalang/dalang/internal/system/storage"
	"github.com/dalang/dalang/internal/testing/conformance"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/teststore"
	_ "github.com/dalang/dalang/platform/sqlite"
)

var (
	running    *teststore.Iceberg
	startSpark = sync.OnceValue(func() (err error) {
		running, err = teststore.StartIceberg()
		return err
	})
)

func TestMain(m *testing.M) {
	dalang.Init()
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	status := m.Run()
	if running != nil {
		running.Stop()
	}
	os.Exit(status)
}

// A lake is a catalog in an SQLite file, which the session knows as lake.
type lake struct {
	*Harness
	t                   *testing.T
	database, warehouse string
	catalog             iceberg.Catalog
}

func lakeAt(t *testing.T, database, warehouse string, config dalang.Config) lake {
	config["dalang.iceberg.lake.uri"], config["dalang.iceberg.lake.warehouse"] = "sqlite:"+database, warehouse
	return lake{NewHarness(t, config), t, database, warehouse, iceberg.SQL("lake", "sqlite:///"+database, iceberg.Warehouse(warehouse))}
}

func newLake(t *testing.T) lake {
	dir := t.TempDir()
	return lakeAt(t, dir+"/catalog.db", dir+"/ware house%41", dalang.Config{})
}

// sparkLake is Spark's, and is also known as rest.
func sparkLake(t *testing.T) lake {
	if testing.Short() {
		t.Skip("needs a JVM")
	}
	Must(t, startSpark())
	return lakeAt(t, running.Database, running.Warehouse, dalang.Config{"dalang.iceberg.rest.uri": "http://" + running.Address})
}

// knownAsC adds the keys that give the lake's catalog the name c.
func (l lake) knownAsC(config dalang.Config) dalang.Config {
	config["dalang.iceberg.c.uri"], config["dalang.iceberg.c.warehouse"] = "sqlite:"+l.database, l.warehouse
	config["dalang.iceberg.c.name"] = "lake"
	return config
}

func (l lake) table(name string, options ...iceberg.Option) dalang.Location {
	return iceberg.Table(l.catalog, "db."+name, options...)
}

func (l lake) write(name string, mode dalang.Mode, query string, options ...iceberg.Option) error {
	return l.SQL(query).Write(l.t.Context(), l.table(name, options...), mode)
}

// pythonLake is in a folder whose name pyiceberg can read.
func pythonLake(t *testing.T) lake {
	if testing.Short() {
		t.Skip("needs Python")
	}
	dir := t.TempDir()
	return lakeAt(t, dir+"/catalog.db", "file://"+dir, dalang.Config{})
}

func (l lake) exec(script string) {
	l.t.Helper()
	_, err := l.Exec(l.t.Context(), script)
	Must(l.t, err)
}

// wantList compares rows as in "1 a; 2 -", where a dash is NULL.
func (l lake) wantList(query, want string) {
	l.t.Helper()
	Is(l.t, conformance.Listing(l.t, l.SQL(query)), want)
}

// versions counts the commits to a table.
func (l lake) versions(name string) int { return len(l.files(name, "*.metadata.json")) }

// against runs a job, and a rival when that has opened the table and is about to write its first file.
// It counts the attempts that the job has taken.
func (l lake) against(rival func(), job func() error) (attempts int, _ error) {
	var isRivals atomic.Bool
	var folders sync.Map
	once := sync.OnceFunc(func() {
		isRivals.Store(true)
		defer isRivals.Store(false)
		rival()
	})
	err := storage.WithFaults(strings.TrimPrefix(l.warehouse, "file://"), func(op, path string) error {
		if op == "create" && strings.HasSuffix(path, ".parquet") && !isRivals.Load() {
			folders.Store(filepath.Dir(path), nil)
			once()
		}
		return nil
	}, job)
	for range folders.Range {
		attempts++
	}
	return attempts, err
}

func (l lake) want(query string, rows ...string) {
	l.t.Helper()
	WantText(l.t, l.SQL(query), rows...)
}

// wantNote checks what the plan of the latest job says that it reads.
func (l lake) wantNote(note string) {
	l.t.Helper()
	if plan := l.Report().String(); !strings.Contains(plan, note) {
		l.t.Errorf("the plan does not say %q:\n%s", note, plan)
	}
}

// files lists those of a table that match a pattern.
func (l lake) files(name, pattern string) (paths []string) {
	_ = filepath.WalkDir(strings.TrimPrefix(l.warehouse, "file://")+"/db/"+name, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if matches, _ := filepath.Match(pattern, entry.Name()); matches {
				paths = append(paths, path)
			}
		}
		return err
	})
	return slices.Sorted(slices.Values(paths))
}

func (l lake) spark(statements ...string) []string {
	l.t.Helper()
	rows, err := running.SQL(statements...)
	Must(l.t, err)
	return strings.FieldsFunc(rows, func(r rune) bool { return r == '\n' })
}

// agree checks that a query gives the same here, through both catalogs, as in Spark. %s is the namespace.
func (l lake) agree(query string) {
	l.t.Helper()
	want := l.spark(fmt.Sprintf(query, "db"))
	if len(want) == 0 {
		l.t.Errorf("%s gives no rows", query)
	}
	l.want(fmt.Sprintf(query, "rest.db"), want...)
	l.want(fmt.Sprintf(query, "lake.db"), want...)
}

// python runs a script that has pyiceberg's view of the catalog, and returns the lines that it prints.
func (l lake) python(script string) []string {
	l.t.Helper()
	const start = `import sys, datetime as dt, decimal, pyarrow as pa, pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
catalog = SqlCatalog("lake", uri="sqlite:///" + sys.argv[1], warehouse=sys.argv[2])
`
	return python(l.t, start+script, l.database, l.warehouse)
}

func python(t *testing.T, script string, args ...string) []string {
	t.Helper()
	command := exec.Command(os.Getenv("DALANG_TEST_PYTHON"), append([]string{"-W", "ignore", "-c", script}, args...)...)
	var complaints strings.Builder
	command.Stderr = &complaints
	printed, err := command.Output()
	if err != nil {
		t.Fatal(err, complaints.String())
	}
	return strings.Split(strings.TrimSpace(string(printed)), "\n")
}
