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
var cursors = database.Cursors{TimesFrom: timesFrom, NextNumber: nextNumber}

// nextNumber is that of a rowid: one more than the greatest that there is, or with AUTOINCREMENT that there has been.
func nextNumber(ctx context.Context, c database.Conn, t *database.Table, column string) (int64, error) {
	const query = `SELECT
		EXISTS (SELECT 1 FROM pragma_table_info(%[1]s, 'main') WHERE pk = 1 AND name = %[2]s)
			AND NOT EXISTS (SELECT 1 FROM pragma_index_list(%[1]s, 'main') WHERE origin = 'pk'),
		EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_sequence')`
	name := dialect.Quote(t.Name.Name)
	found, err := database.SelectOne[struct{ IsRowID, HasCounters bool }](ctx, c,
		fmt.Sprintf(query, name, dialect.Quote(column)))
	if err != nil || !found.IsRowID {
		return 0, err
	}
	numbers := "SELECT max(_rowid_) AS n FROM " + t.Quoted
	if found.HasCounters {
		numbers += " UNION ALL SELECT seq FROM sqlite_sequence WHERE name = " + name
	}
	next, err := database.SelectOne[database.Value[int64]](ctx, c, "SELECT coalesce(max(n), 0) + 1 FROM ("+numbers+")")
	return next.V, err
}

// timesFrom goes by the date with which a time's text starts, which its zone may put a day off. What sorts before all
// digits is no such text, and is left for the exact condition to refuse.
func timesFrom(column string, least time.Time) string {
	return fmt.Sprintf("(%[1]s >= '%[2]s' OR %[1]s < '0000-')", column, least.AddDate(0, 0, -1).Format(time.DateOnly))
}
