package mysql

import (
	"context"
	"database/sql/driver"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/sqlgen"
)

// beginReadOnly is how lock protects a native query, since a transaction cannot become read-only later.
// The server then refuses to open a query whose functions could write, even if it is asked for no row.
const beginReadOnly = "START TRANSACTION READ ONLY"

// describeQuery has the server prepare the text, which it does only for a single statement.
func describeQuery(ctx context.Context, holder database.Conn, text string, t *database.Table, _ table.Fields) error {
	c := holder.(*conn)
	if err := c.Exec(ctx, beginReadOnly); err != nil {
		return err
	}
	return c.run(func() error {
		statement, err := c.Conn.(driver.ConnPrepareContext).PrepareContext(ctx, text)
		if err != nil {
			return err
		}
		_ = statement.Close()
		columns, err := c.ResultColumns(ctx, t)
		for _, column := range columns {
			t.Columns = append(t.Columns, columnOfResult(column))
		}
		return err
	})
}

// columnOfResult makes do with less than a catalog tells: it has no collation, length or labels.
func columnOfResult(result database.ResultColumn) database.Column {
	const anyLength = 1 << 30
	declared := strings.ToLower(result.Declared)
	a := attribute{Name: result.Name, Kind: strings.TrimPrefix(declared, "unsigned "), Declared: declared}
	a.Length, a.Precision, a.Scale, a.Fraction = anyLength, result.Precision, result.Scale, result.Scale
	hasLabels := a.Kind == "enum" || a.Kind == "set"
	if hasLabels {
		a.Kind, a.Declared = "text", "text"
	}
	column := a.column()
	if hasLabels {
		column.Type.Foreign = &table.Foreign{Name: declared, Spelling: table.AsWritten}
	}
	if read := column.Read; read != nil {
		column.Read = func(name string) sqlgen.Column {
			exact := read(name)
			exact.Loose = nil
			return exact
		}
	}
	return column
}

func primaryKey(t *database.Table) string {
	return "SELECT column_name FROM information_schema.statistics WHERE index_name = 'PRIMARY' AND " + own(t) +
		" ORDER BY seq_in_index"
}
