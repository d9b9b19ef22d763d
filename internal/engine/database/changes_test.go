package database_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/testing/conformance"
)

func changeTables(prefix string) func(int) conformance.ChangeTables {
	return func(n int) conformance.ChangeTables {
		return conformance.ChangeTables{T: fmt.Sprint(prefix, "_t", n), S: fmt.Sprint(prefix, "_s", n)}
	}
}

func TestPostgreSQLItselfAgreesWithTheChangeCases(t *testing.T) {
	s := start(t, "postgres")
	h := beside(t, s.owner())
	for number, c := range conformance.ChangeCases {
		if c.IsOwn {
			continue
		}
		names := changeTables("native")(number)
		s.exec(t, names.Fill(conformance.ChangeSetUp+"; CREATE UNIQUE INDEX ON {t} (id)"))
		_, err := s.admin.Exec(names.Fill(c.Script))
		if (err != nil) != (c.Fails != "") {
			t.Errorf("%s: %v", c.Script, err)
		}
		c.Check(t, h, changeTables("db.native")(number))
	}
}

func TestStatementsRunInside(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		h := beside(t, s.owner())
		addKey := func(t *testing.T, _ conformance.ChangeCase, names conformance.ChangeTables) {
			add := s.by("ALTER TABLE %s ADD PRIMARY KEY (id)", "CREATE UNIQUE INDEX key_%[1]s ON %[1]s (id)", "ALTER TABLE %s ADD PRIMARY KEY (id)")
			s.exec(t, fmt.Sprintf(add, strings.TrimPrefix(names.T, "db.")))
		}
		wantInside := func(t *testing.T, c conformance.ChangeCase, _ conformance.ChangeTables) {
			if !c.NeedsDriver && c.Fails == "" && c.Want != "" && !strings.HasPrefix(c.Script, "DELETE FROM {t} WHERE") {
				wantNote(t, h, ranInside)
			}
		}
		conformance.RunChanges(t, h, changeTables("db.inside"), addKey, wantInside)
	})
}

// Without a key PostgreSQL and SQLite find a row by where it is.
func TestStatementsThroughTheDriver(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		h := s.pulling(t)
		addKey := func(t *testing.T, _ conformance.ChangeCase, names conformance.ChangeTables) {
			if s.kind == "mysql" {
				s.exec(t, "ALTER TABLE "+strings.TrimPrefix(names.T, "db.")+" ADD PRIMARY KEY (id)")
			}
		}
		conformance.RunChanges(t, h, changeTables("db.pulled"), addKey, nil)
	}, "postgres", "sqlite", "mariadb")
}
