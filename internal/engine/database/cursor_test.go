package database_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/exec/format"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// A copier appends what is new in a table to another, whose name ends in _copy.
type copier struct {
	system
	t             *testing.T
	h             *Harness
	db            dalang.Database
	table, column string
}

func (s system) copier(t *testing.T, table, columns, cursor string) copier {
	s.exec(t, fmt.Sprintf("CREATE TABLE %[1]s (%[2]s); CREATE INDEX %[1]s_index ON %[1]s (%[3]s)", table, columns, cursor))
	db := s.owner()
	return copier{s, t, beside(t, db), db, table, cursor}
}

func (c copier) write(ctx context.Context, options ...dalang.WriteOption) error {
	rows := c.h.SQL(fmt.Sprintf("SELECT n FROM cursor(db.%s, %s)", c.table, c.column))
	return rows.Write(ctx, c.db.Table(c.table+"_copy"), dalang.Append, options...)
}

func (c copier) run() error { return c.write(c.t.Context(), dalang.Incremental("a")) }

func (c copier) want(numbers string) {
	c.t.Helper()
	Must(c.t, c.run())
	Is(c.t, c.rows(c.t, "SELECT n FROM "+c.table+"_copy ORDER BY n"), numbers)
}

func (c copier) mark() string {
	positions, err := c.h.Positions(c.t.Context(), c.db.Table(c.table+"_copy"))
	Must(c.t, err)
	return string(positions[0].Sources[0].At)
}

// age makes the stored checkpoint older than the grace.
func (c copier) age() {
	var position []byte
	where := fmt.Sprintf(" WHERE target = '%s_copy'", c.table)
	Must(c.t, c.admin.QueryRow("SELECT position FROM dalang_positions"+where).Scan(&position))
	earlier := `"at":"` + time.Now().Add(-61*time.Second).Format(time.RFC3339Nano)
	position = regexp.MustCompile(`"at":"[^"]*`).ReplaceAll(position, []byte(earlier))
	_, err := c.admin.Exec("UPDATE dalang_positions SET position = "+c.by("$1", "?", "?")+where, position)
	Must(c.t, err)
}

func (s system) serial() string {
	return s.by("serial PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT", "int AUTO_INCREMENT PRIMARY KEY")
}

func (s system) moment() string { return s.by("timestamptz", "TIMESTAMP", "datetime(6)") }

func TestACursorMissesNoTieAndRepeatsNoRow(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		for table, key := range map[string]string{"ties_keyed": "varchar(9) PRIMARY KEY", "ties_keyless": "varchar(9)"} {
			c := s.copier(t, table, "k "+key+", at "+s.moment()+", n int", "at")
			insert := func(rows string) { s.exec(t, "INSERT INTO "+table+" VALUES "+rows) }
			Must(t, c.run())
			insert("('m', '2020-01-01 10:00:00', 1), ('n', '2020-01-02 10:00:00', 2)")
			c.want("[[1] [2]]")
			c.age()
			insert("('a', '2020-01-02 10:00:00', 3)")
			c.want("[[1] [2] [3]]")
			WantParts(t, c.mark(), `"floor":"2020-01-02 10:00:00`)
			c.want("[[1] [2] [3]]")

			s.exec(t, "UPDATE "+table+" SET at = '2020-01-03 10:00:00', n = 4 WHERE k = 'n'")
			insert("('z', '2999-01-01 00:00:00', 5)")
			c.want("[[1] [2] [3] [4] [5]]")
			c.age()
			insert("('y', '2999-01-01 00:00:00', 6)")
			c.want("[[1] [2] [3] [4] [5] [6]]")
			soon := time.Now().UTC().Format(time.DateTime)
			insert("('b', '" + soon + "', 7)")
			c.want("[[1] [2] [3] [4] [5] [6] [7]]")
			if table == "ties_keyless" {
				insert("('b', '" + soon + "', 7)")
				c.want("[[1] [2] [3] [4] [5] [6] [7] [7]]")
			}

			insert("('null', NULL, 0)")
			err := c.run()
			WantError(t, err, `"at"`, "has NULL")
			Is(t, errors.Is(err, format.ErrCannotFollow), true)
			c.column = "k"
			WantError(t, c.run(), "a cursor is an integer")
			c.column = "n"
			WantError(t, c.run(), `has gone by the column "at"`)
		}
	})
}

func TestACursorWaitsForATransactionThatCommitsLate(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		for _, cursor := range []string{"id", "at"} {
			table := "late_" + cursor
			c := s.copier(t, table, "id "+s.serial()+", n int, at "+s.moment()+s.by(" DEFAULT now()", "", " DEFAULT now(6)"), cursor)
			insert := func(n int) string { return fmt.Sprintf("INSERT INTO %s (n) VALUES (%d)", table, n) }
			late, err := s.admin.Begin()
			Must(t, err)
			insertLate := func() {
				_, err := late.Exec(insert(1))
				Must(t, err)
			}
			// In PostgreSQL it has its time from its start, while it has neither a lock nor an ID.
			writesLast := s.kind == "postgres" && cursor == "at"
			if !writesLast {
				insertLate()
			}
			s.exec(t, insert(2))
			c.want("[[2]]")
			c.age()
			s.exec(t, insert(3))
			c.want("[[2] [3]]")
			if s.kind == "postgres" {
				Is(t, strings.Contains(c.mark(), `"floor"`), false)
			}
			if writesLast {
				insertLate()
			}
			Must(t, late.Commit())
			c.want("[[1] [2] [3]]")
			c.age()
			s.exec(t, insert(4))
			c.want("[[1] [2] [3] [4]]")
			WantParts(t, c.mark(), `"floor"`)
		}
	}, "postgres", "mysql", "mariadb")
}

func TestALargeTableIsSettledAtOnceAndItsTiesTakeNoRoom(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		c := s.copier(t, "bulk", "id "+s.serial()+", day date, n int", "day")
		const digits = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6)"
		s.exec(t, strings.ReplaceAll("INSERT INTO bulk (day, n) VALUES ('2020-01-01', 0); "+
			"INSERT INTO bulk (day, n) SELECT '2020-01-02', 1 FROM $ a, $ b, $ c, $ d, $ e, $ f", "$", digits))
		Must(t, c.run())
		WantParts(t, c.mark(), `"floor":"2020-01-02"`)
		s.exec(t, "INSERT INTO bulk (day, n) VALUES ('2020-01-02', 2)")
		Must(t, c.run())
		Is(t, s.rows(t, "SELECT n, count(*) FROM bulk_copy GROUP BY n ORDER BY n"), "[[0 1] [1 117649] [2 1]]")
		Is(t, s.rows(t, "SELECT count(*) FROM dalang_state WHERE target = 'bulk_copy' AND length(data) > 2000"), "[[0]]")
	}, "postgres", "mariadb")
}

func TestABatchOfACursorRunsInside(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		c := s.copier(t, "numbered", "id "+s.serial()+", n int", "id")
		s.exec(t, "INSERT INTO numbered (n) VALUES (1), (2)")
		c.want("[[1] [2]]")
		s.exec(t, "INSERT INTO numbered (n) VALUES (3)")
		c.want("[[1] [2] [3]]")
		wantNote(t, c.h, ranInside)
		c.want("[[1] [2] [3]]")
		Equal(t, batchesOf(t, c.h, c.db.Table("numbered_copy")), []string{"a 2"})
		if s.kind == "postgres" {
			s.exec(t, "ALTER SEQUENCE numbered_id_seq CACHE 10")
			WantError(t, c.run(), "CACHE")
		}
	}, "postgres", "sqlite")
}

func TestAFollowerGetsEachRowOfConcurrentWritersOnce(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		const writers, rounds = 3, 25
		c := s.copier(t, "busy_log", "id "+s.serial()+", n int", "id")
		s.exec(t, "CREATE TABLE busy_log_copy (n int)")
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		ended := make(chan error)
		go func() { ended <- c.write(ctx, dalang.Follow("a"), dalang.BatchRows(4)) }()
		Must(t, together(writers, func(writer int) error {
			for round := range rounds {
				tx, err := s.admin.Begin()
				if err != nil {
					return err
				}
				_, err = tx.Exec(fmt.Sprintf("INSERT INTO busy_log (n) VALUES (%d)", writer*rounds+round))
				time.Sleep(rand.N(time.Duration(writer*40+1) * time.Millisecond))
				if err := errors.Join(err, tx.Commit()); err != nil {
					return err
				}
			}
			return nil
		}))
		s.eventually(t, "SELECT count(*), count(DISTINCT n) FROM busy_log_copy", fmt.Sprintf("[[%d %[1]d]]", writers*rounds))
		stop()
		Must(t, <-ended)
	}, "postgres", "mysql", "mariadb")
}

func TestACursorWhoseNumbersStartAgainIsRefused(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		c := s.copier(t, "restarted", "id "+s.serial()+", n int", "id")
		s.exec(t, "INSERT INTO restarted (n) VALUES (1), (2), (3)")
		c.want("[[1] [2] [3]]")
		s.exec(t, "DELETE FROM restarted WHERE n > 1")
		c.want("[[1] [2] [3]]")
		s.exec(t, s.by("TRUNCATE restarted RESTART IDENTITY",
			"DELETE FROM restarted; DELETE FROM sqlite_sequence WHERE name = 'restarted'", "TRUNCATE restarted"))
		WantError(t, c.run(), "has read up to 3", "will get 1")
		s.exec(t, "INSERT INTO restarted (n) VALUES (4)")
		WantError(t, c.run(), "has read up to 3", "will get 2")

		own := c.h.SQL("SELECT n FROM cursor(db.restarted, id)")
		WantError(t, own.Write(t.Context(), c.db.Table("restarted"), dalang.Append, dalang.Incremental("a")), "read again")
	})
}
