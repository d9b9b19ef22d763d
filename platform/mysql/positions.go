package mysql

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/engine/database"
)

// No number of a table outlasts an ALTER TABLE or a dump, so its mark is a word in its comment.
var ledgers = database.Ledgers{
	Name: "varbinary(255)", Mark: "varbinary(255)", Bytes: "longblob", Ending: " ENGINE = InnoDB",
	MarkAsText: "%s", TextAsMark: "%s", ForUpdate: " FOR UPDATE",
	Identify: func(t *database.Table) string {
		return `SELECT coalesce(regexp_substr(table_comment, 'dalang_mark_[a-z2-7]+'), ''),
			coalesce(CAST(create_time AS CHAR), '') FROM information_schema.tables WHERE ` + own(t)
	},
	AddMark: addMark, TakeTurn: turnOf,
}

var literalEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

func addMark(ctx context.Context, c database.Conn, t *database.Table) error {
	query := "SELECT table_comment FROM information_schema.tables WHERE " + own(t)
	comment, err := database.SelectOne[database.Value[string]](ctx, c, query)
	if err != nil {
		return err
	}
	marked := strings.TrimSpace(comment.V + " " + database.NewMark())
	// ALTER TABLE takes no parameter. The session's sql_mode says how a literal is escaped.
	alter := fmt.Sprintf("ALTER TABLE %s COMMENT = '%s'", t.Quoted, literalEscaper.Replace(marked))
	// Every other session would queue behind one that waits for the table.
	err = c.Exec(ctx, "SET lock_wait_timeout = 30")
	if err == nil {
		err = c.Exec(ctx, alter)
	}
	if err != nil {
		const text = "a named job tells its target from a later table of that name by a word in its comment, " +
			"which could not be added: %w. Someone who may should run: %s"
		return fmt.Errorf(text, err, alter)
	}
	return nil
}

// Only a user with the right PROCESS sees the open transactions, and then from a cache. But anyone can see their rows.
var cursors = database.Cursors{
	ReadUncommitted: []string{"COMMIT", "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", "START TRANSACTION"},
	Obstacle: func(*database.Table, string) string {
		return "SELECT 'this server is read-only, as a replica is, which does not have the rows that its primary " +
			"has yet to commit' FROM DUAL WHERE CAST(@@global.read_only AS CHAR) NOT IN ('0', 'OFF')"
	},
	NextNumber: nextNumber,
}

// counter finds that of a table in its definition, which has none until the first row.
var counter = regexp.MustCompile(`\n\) ENGINE=\w+ AUTO_INCREMENT=(\d+)`)

// nextNumber does not ask information_schema, which may be a day behind.
func nextNumber(ctx context.Context, c database.Conn, t *database.Table, column string) (int64, error) {
	const query = "SELECT count(*) FROM information_schema.columns " +
		"WHERE table_schema = %s AND table_name = %s AND column_name = %s AND extra LIKE '%%auto_increment%%'"
	text := fmt.Sprintf(query, dialect.Quote(t.Schema), dialect.Quote(t.Name.Name), dialect.Quote(column))
	numbered, err := database.SelectOne[database.Value[int64]](ctx, c, text)
	if err != nil || numbered.V == 0 {
		return 0, err
	}
	shown, err := database.SelectOne[struct{ Name, Definition string }](ctx, c, "SHOW CREATE TABLE "+t.Quoted)
	if match := counter.FindStringSubmatch(shown.Definition); match != nil {
		return strconv.ParseInt(match[1], 10, 64)
	}
	return 1, err
}
