package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/database"
)

// A transaction is writable again only once the savepoint has ended. Until then it may still fill a temporary table.
var protect = []string{"SAVEPOINT protected; SET LOCAL transaction_read_only = on"}

var native = database.Native{
	Describe: describeQuery,
	Protect:  protect, Unprotect: []string{"ROLLBACK TO protected; RELEASE protected"},
	ProtectAside: protect, UnprotectAside: []string{"RELEASE protected"},
}

// describeQuery has the server parse the text, which it does only for a single statement, and runs nothing.
func describeQuery(ctx context.Context, c database.Conn, text string, t *database.Table, fields table.Fields) error {
	described, err := c.(*conn).pg.Prepare(ctx, "", text, nil)
	switch {
	case err != nil:
		return explain(err)
	case len(described.ParamOIDs) > 0:
		return errors.New("it cannot have parameters")
	case len(described.Fields) == 0:
		return errors.New("this gives no columns")
	}
	// These stand in for the rows of pg_attribute. The collation is not known, so each text gets another than C,
	// and is then read under C whichever it has.
	const row = `(0::oid, %d, %s, (SELECT oid FROM pg_collation WHERE collname = 'POSIX' AND %[3]d IN (
		SELECT oid FROM pg_type WHERE typcollation <> 0)), %[3]d::oid, %d, 0, false)`
	var rows []string
	for i, f := range described.Fields {
		rows = append(rows, fmt.Sprintf(row, i+1, dialect.Quote(f.Name), f.DataTypeOID, f.TypeModifier))
	}
	const names = "attrelid, attnum, attname, attcollation, atttypid, atttypmod, attndims, attisdropped"
	listed := fmt.Sprintf("(VALUES %s) AS listed(%s)", strings.Join(rows, ", "), names)
	err = describeColumns(ctx, c, t, "0", listed)
	for i := 0; i < len(t.Columns) && err == nil; i++ {
		if t.Columns[i].Declared == "numeric" {
			err = chooseScale(ctx, c, t, &t.Columns[i], fields, true)
		}
	}
	if err != nil {
		return err
	}
	rowCount, err := plannedRows(ctx, c, t)
	t.Rows = database.About(rowCount)
	return err
}

// plannedRows asks the planner, which knows views and partitions, and tables that have grown since they were analyzed.
func plannedRows(ctx context.Context, c database.Conn, t *database.Table) (float64, error) {
	query := "EXPLAIN (FORMAT JSON) SELECT FROM " + t.Quoted + " AS t"
	explained, err := database.SelectOne[database.Value[string]](ctx, c, query)
	if err != nil {
		return 0, err
	}
	var plans []struct {
		Plan struct {
			Rows float64 `json:"Plan Rows"`
		}
	}
	if err := json.Unmarshal([]byte(explained.V), &plans); err != nil {
		return 0, err
	}
	return plans[0].Plan.Rows, nil
}

// primaryKey leaves out one that is checked only at the commit, as PostgreSQL's own GROUP BY does.
func primaryKey(t *database.Table) string {
	return `SELECT attname::text FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
		WHERE contype = 'p' AND NOT condeferrable AND conrelid = ` + oidOf(t) + ` ORDER BY array_position(conkey, attnum)`
}
