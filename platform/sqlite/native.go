package sqlite

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/database"
)

var native = database.Native{
	Describe:  describeQuery,
	Protect:   []string{"PRAGMA query_only = ON"},
	Unprotect: []string{"PRAGMA query_only = OFF"},
}

// quotedOrComment matches where a semicolon ends no statement.
var quotedOrComment = regexp.MustCompile(`'[^']*'|"[^"]*"|` + "`[^`]*`" + `|\[[^\]]*\]|--[^\n]*|(?s:/\*.*?\*/)`)

// describeQuery looks for a second statement itself, since the driver would run that too.
func describeQuery(ctx context.Context, c database.Conn, text string, t *database.Table, fields table.Fields) error {
	bare := quotedOrComment.ReplaceAllString(text, " ")
	if strings.Contains(bare, ";") {
		return errors.New("this has several statements")
	}
	if strings.ContainsAny(bare, "?$:@#") {
		return errors.New("it cannot have parameters")
	}
	results, err := c.(conn).ResultColumns(ctx, t)
	for _, result := range results {
		column := table.Column{Name: result.Name, Type: typeOf(result.Declared)}
		t.Columns = append(t.Columns, database.Column{Column: column, Declared: result.Declared})
	}
	for i := 0; i < len(t.Columns) && err == nil; i++ {
		err = settleType(ctx, c, t, &t.Columns[i], fields)
	}
	return explain(err)
}

func primaryKey(t *database.Table) string {
	return "SELECT name FROM pragma_table_info(" + dialect.Quote(t.Name.Name) + ", 'main') WHERE pk > 0 ORDER BY pk"
}
