package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/dalang/dalang/internal/engine/database"
)

// VACUUM moves a table, and a later one may get its place. So its mark is the name of a trigger, which is dropped with
// it. That never fires, since it is on a column that does not exist.
var ledgers = database.Ledgers{
	Name: "TEXT", Mark: "TEXT", Bytes: "BLOB", MarkAsText: "%s", TextAsMark: "%s",
	Identify: func(t *database.Table) string {
		return fmt.Sprintf(`SELECT coalesce((SELECT min(name) FROM sqlite_schema
				WHERE type = 'trigger' AND tbl_name = t.name COLLATE NOCASE AND name GLOB 'dalang_mark_*'), ''), ''
			FROM sqlite_schema t WHERE type = 'table' AND name = %s`, dialect.Quote(t.Name.Name))
	},
	AddMark: func(ctx context.Context, c database.Conn, t *database.Table) error {
		const trigger = "CREATE TRIGGER %[1]s AFTER UPDATE OF %[1]s ON %[2]s BEGIN SELECT 1; END"
		return c.Exec(ctx, fmt.Sprintf(trigger, database.NewMark(), database.Quote(t.Name.Name, mark)))
	},
}

// There is one writer at a time, so numbers are committed in the order in which they are drawn.
var cursors = database.Cursors{TimesFrom: timesFrom}

// timesFrom goes by the date with which a time's text starts, which its zone may put a day off. What sorts before all
// digits is no such text, and is left for the exact condition to refuse.
func timesFrom(column string, least time.Time) string {
	return fmt.Sprintf("(%[1]s >= '%[2]s' OR %[1]s < '0000-')", column, least.AddDate(0, 0, -1).Format(time.DateOnly))
}
