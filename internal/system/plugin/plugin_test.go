package plugin_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
	"github.com/dalang/dalang/platform/local"
)

// This test's binary imports no plug-in but the local platform.

var (
	module = os.DirFS("../../..")
	kinds  = []plugin.Kind{plugin.Connector, plugin.Store, plugin.Platform}
)

func TestTheIndexHasEveryPackage(t *testing.T) {
	for _, kind := range kinds {
		entries, err := fs.ReadDir(module, string(kind))
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range entries {
			_, found := plugin.Named(kind, entry.Name())
			if entry.IsDir() && entry.Name() != "testdata" && !found {
				const advice = "must register a manifest and be imported by cmd/dalang; then run make api"
				t.Errorf("%s/%s %s", kind, entry.Name(), advice)
			}
		}
	}
}

func newSession(t *testing.T, keys map[string]string) *executor.Session {
	keys["dalang.state"] = "off"
	s := executor.NewSession(executor.Options{
		Platforms: []platform.Platform{local.New()},
		Config:    []map[string]string{keys},
	})
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func errorOf[T any](_ T, err error) error { return err }

func TestAnErrorSaysWhatToImport(t *testing.T) {
	catalog := newSession(t, map[string]string{"dalang.iceberg.lake.uri": "sqlite:lake.db"}).Catalogs()[0]
	for lacking, err := range map[string]error{
		"store/s3":          errorOf(storage.For("s3a://bucket/key", storage.DefaultSettings())),
		"store/azure":       errorOf(storage.For("ABFSS://container/key", storage.DefaultSettings())),
		"platform/mysql":    errorOf(database.Open("shop", "jdbc:mariadb://host/shop")),
		"platform/sqlite":   errorOf(database.Open("shop", "sqlite:shop.db")),
		"connector/csv":     errorOf(format.ConnectorFor("orders.TSV.gz")),
		"connector/parquet": errorOf(format.ConnectorNamed("parquet")),
		"connector/kafka":   errorOf(format.ConnectorFor("kafka://host/orders.csv")),
		"connector/iceberg": errorOf(catalog.Table("db.t").ReadOp(nil)),
	} {
		want := `add import _ "github.com/dalang/dalang/` + lacking + `"`
		if !strings.HasSuffix(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAQueryOfAFolderSaysWhatToImport(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"a.log", "b.jsonl"} {
		if err := os.WriteFile(path.Join(folder, name), []byte("{}\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	job := step.NewJob(storage.DefaultSettings())
	defer job.Close()
	_, err := format.ConnectorOfFiles(t.Context(), job, folder+"/", nil)
	if !strings.HasSuffix(fmt.Sprint(err), `connector/jsonl"`) {
		t.Error(err)
	}
}

func TestTheKeysOfALackingPluginAreKnown(t *testing.T) {
	s := newSession(t, map[string]string{
		"dalang.s3.region":                  "eu-west-1",
		"dalang.s3.regoin":                  "eu-west-1",
		"dalang.spark.machines":             "3",
		"dalang.iceberg.lake.header.X-Team": "data",
	})
	warnings, err := s.Configured()
	want := []string{"unknown configuration key dalang.s3.regoin; the nearest known one is dalang.s3.region"}
	if err != nil || !slices.Equal(warnings, want) {
		t.Errorf("got %q and %v", warnings, err)
	}
}

// excused has the folders and files that may name a plug-in, each with its reason.
var excused = map[string]string{
	"internal/io/avrorows/calendar.go":        "it tells which setting of Spark's wrote a file",
	"internal/io/topics/feed.go":              "only Kafka's connector and package stream use it",
	"internal/testing":                        "tests choose what they run on",
	"internal/io/parquetrows":                 "it is the Parquet that two connectors share",
	"internal/frontend/calibrate/probes.go":   "it is a program, which writes a file to measure",
	"internal/frontend/jsonplan/translate.go": "it has the names in Wayang's plans",
	"internal/engine/cluster/costs.go":        "Wayang's key for the cost of storage is hdfs.ms-per-mb",
	"internal/frontend/pgwire/login.go":       "TLS knows the protocol by that name",
	"internal/frontend/pgwire/settings.go":    "it is the name of a style of intervals",
	"internal/frontend/shell/commands.go":     "those are the command's own ways to print, which need no connector",
}

// namePattern matches the texts by which code could single out a plug-in: its name, a key under that, a scheme, an
// ending, or its package. The local platform is the core's own engine.
func namePattern() *regexp.Regexp {
	var forms []string
	for _, kind := range kinds {
		for _, m := range plugin.All(kind) {
			if m.Name == "local" {
				continue
			}
			forms = append(forms, `\b`+string(kind)+"/"+m.Name+`\b`)
			if m.Name != "json" { // which is a type of SQL too
				forms = append(forms, `^(dalang\.)?`+m.Name+`($|\.\S*$)`)
			}
			// The core speaks to clusters and stores by the web's schemes too.
			for _, scheme := range m.Schemes {
				if !m.HasQueries {
					forms = append(forms, "^"+strings.TrimRight(scheme, ":/")+"(:|://)?$")
				}
			}
			if m.Suffix != "" {
				forms = append(forms, "^"+regexp.QuoteMeta(m.Suffix)+"$")
			}
			for _, ending := range m.Endings {
				forms = append(forms, "^"+regexp.QuoteMeta(ending)+"$")
			}
		}
	}
	return regexp.MustCompile(strings.Join(forms, "|"))
}

func TestTheCoreNamesNoPlugin(t *testing.T) {
	pattern := namePattern()
	for _, text := range []string{"duckdb", "dalang.iceberg.", "s3.region", "kafka://", "gs", ".csv", "add store/s3"} {
		if !pattern.MatchString(text) {
			t.Errorf("%q would pass", text)
		}
	}
	err := fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isCore := name == "." || name == "internal" || strings.HasPrefix(name, "internal/")
		if entry.IsDir() && (!isCore || excused[name] != "") {
			return fs.SkipDir
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || excused[name] != "" {
			return nil
		}
		for _, text := range textsIn(t, name) {
			if pattern.MatchString(text) {
				t.Errorf("%s names a plug-in in %q; have the plug-in declare that in its manifest", name, text)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// textsIn returns the string literals of a Go file, with the paths of its imports.
func textsIn(t *testing.T, name string) []string {
	source, err := fs.ReadFile(module, name)
	if err != nil {
		t.Fatal(err)
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	var texts []string
	for node := range ast.Preorder(file) {
		literal, isLiteral := node.(*ast.BasicLit)
		if isLiteral && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value) // the parser has checked it
			texts = append(texts, text)
		}
	}
	return texts
}
