package database_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
)

// Both sides write each value as JSON, which has one spelling for lists too.
func TestExpressionsAgreeWithPostgres(t *testing.T) {
	var lines []string
	for _, name := range []string{"types.txt", "functions.txt"} {
		text, err := os.ReadFile("testdata/" + name)
		Must(t, err)
		lines = append(lines, strings.Split(string(text), "\n")...)
	}
	s := start(t, "postgres")
	for i, zone := range []string{"UTC", "Europe/Berlin"} {
		name := fmt.Sprint("zone", i)
		s.exec(t, "CREATE DATABASE "+name+" TEMPLATE template0 LOCALE_PROVIDER builtin LOCALE 'C' BUILTIN_LOCALE 'C.UTF-8'")
		o, h := s.oracle(t, name), NewHarness(t, dalang.Config{"dalang.timezone": zone})
		o.SetMaxOpenConns(1)
		_, err := o.Exec("SET TIME ZONE '" + zone + "'; SET DateStyle = 'ISO, MDY'; SET IntervalStyle = 'postgres'")
		Must(t, err)
		for _, line := range lines {
			if line == "" || line[0] == '#' {
				continue
			}
			expression, fails := strings.CutPrefix(line, "! ")
			query := "SELECT to_json(v)::text FROM (SELECT " + expression + " AS v) s"
			want, errOfPostgres := o.rows(query)
			got, err := h.SQL(query).Collect(t.Context())
			if (err != nil) != fails || (errOfPostgres != nil) != fails {
				t.Errorf("%s in %s: dalang has the error %v, and PostgreSQL %v", line, zone, err, errOfPostgres)
			} else if err := oracle.Differ(oracle.Values(got), want, true); err != nil {
				t.Errorf("%s in %s: %v", line, zone, err)
			}
		}
	}
}
