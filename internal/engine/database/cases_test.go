package database_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/conformance"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
	"github.com/dalang/dalang/internal/testing/sqlcases"
)

var rewrite = flag.Bool("rewrite", false, "store PostgreSQL's answers in the files of package sqlcases")

// The answers in the files are PostgreSQL's own, with the collation pg_c_utf8. No code of dalang's takes part here.
func TestCasesAgreeWithPostgres(t *testing.T) {
	suite, err := sqlcases.Load()
	Must(t, err)
	s := start(t, "postgres")
	s.exec(t, "CREATE DATABASE cases TEMPLATE template0 LOCALE_PROVIDER builtin LOCALE 'C' BUILTIN_LOCALE 'C.UTF-8'")
	o := s.oracle(t, "cases")
	for _, table := range suite.Tables {
		_, err := o.Exec("CREATE TABLE " + table.Name + " AS " + table.Query)
		Must(t, err)
	}
	if *rewrite {
		Must(t, suite.Rewrite("../../testing/sqlcases/cases", o.rows))
		return
	}
	for _, c := range suite.Cases {
		difference := c.Check(o.rows(c.Query))
		if c.UnlikePostgres && difference == nil {
			t.Errorf("%s is marked unlike-postgres, but PostgreSQL agrees", c.Name())
		} else if !c.UnlikePostgres && difference != nil {
			t.Errorf("%s: %s\n%v", c.Name(), c.Query, difference)
		}
	}
}

var savedCases = sync.OnceValues(func() (sqlcases.Suite, error) {
	suite, err := sqlcases.Load()
	if err == nil {
		_, err = suite.Save(context.Background(), shared.dir)
	}
	return suite, err
})

// caseTables returns the cases, and their tables as a corpus that can copy them to the databases.
func caseTables(t *testing.T) (sqlcases.Suite, corpus) {
	suite, err := savedCases()
	Must(t, err)
	files := oracle.Files{Dir: shared.dir}
	for _, table := range suite.Tables {
		files.Names = append(files.Names, table.Name)
	}
	return suite, corpus{Files: files}
}

func TestCases(t *testing.T) {
	suite, files := caseTables(t)
	each(t, func(t *testing.T, s system) {
		// run has some tables in the database, and the others in files. It runs the cases that read all of some.
		run := func(t *testing.T, db dalang.Database, inDatabase []string, read ...string) {
			cases := slices.DeleteFunc(slices.Clone(suite.Cases), func(c sqlcases.Case) bool {
				return slices.ContainsFunc(read, func(table string) bool { return !c.Mentions(table) })
			})
			sources := files.sources(t, all(s, inDatabase...), map[string]dalang.Database{s.address: db})
			count := RunCases(t, NewHarness(t, nil, db), cases, sources)
			Is(t, count > len(cases)/3, true)
		}
		t.Run("all", func(t *testing.T) { run(t, s.reader(), files.Names) })
		// The rows of a file are sent in, and only PostgreSQL does that otherwise for a login that may write.
		logins := map[string]dalang.Database{"read-only": s.reader()}
		if s.kind == "postgres" {
			logins["owner"] = s.owner()
		}
		for login, db := range logins {
			for _, table := range []string{"people", "teams"} {
				name := fmt.Sprint(login, " with only ", table)
				t.Run(name, func(t *testing.T) { run(t, db, []string{table}, "people", "teams") })
			}
		}
	})
}
