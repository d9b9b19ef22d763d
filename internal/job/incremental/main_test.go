package incremental_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	_ "github.com/dalang/dalang/connector/csv"
	"github.com/dalang/dalang/connector/jsonl"
	"github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/sqlite"
)

// A site has a folder "in/" that files arrive in, and a database "db".
type site struct {
	harness.Folder
	t     *testing.T
	db    dalang.Database
	files int
}

func newSite(t *testing.T, config ...dalang.Config) *site {
	s := &site{Folder: harness.NewFolder(t), t: t}
	s.db = sqlite.New("db", harness.WriteFile(t, s.Dir+"/db.sqlite", ""))
	s.Folder = s.With(harness.NewHarness(t, append(config, nil)[0], local.New(), s.db))
	return s
}

// arrive adds a file of CSV, whose lines have semicolons between them.
func (s *site) arrive(lines string) {
	s.files++
	harness.WriteFile(s.t, fmt.Sprintf("%s/in/%04d.csv", s.Dir, s.files), strings.ReplaceAll(lines, ";", "\n")+"\n")
}

func (s *site) out() dalang.Location { return jsonl.File(s.Dir + "/out/") }

// tryAppend runs the job "j" once, into the folder "out/".
func (s *site) tryAppend(query string) error {
	return s.Query(query).Write(s.t.Context(), s.out(), dalang.Append, dalang.Incremental("j"))
}

func (s *site) append(query string) {
	s.t.Helper()
	harness.Must(s.t, s.tryAppend(query))
}

// tryUpsert runs it into the table db.t.
func (s *site) tryUpsert(query string, options ...dalang.WriteOption) error {
	options = append(options, dalang.Incremental("j"))
	return s.Query(query).Write(s.t.Context(), s.db.Table("t"), dalang.Upsert, options...)
}

func (s *site) position(target dalang.Sink) dalang.Position {
	s.t.Helper()
	all, err := s.Positions(s.t.Context(), target)
	harness.Must(s.t, err)
	if len(all) != 1 {
		s.t.Fatalf("the positions are %v", all)
	}
	return all[0]
}
