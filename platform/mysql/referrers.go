package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/engine/database"
)

// The standard catalog hides the foreign keys of tables that are closed to the user. InnoDB's own lists them all, but
// may take the right PROCESS. Without that, a key shows only in what a DELETE does: the server opens the tables that
// it would change too, and fails if a row that is referred to must stay.

// The SQL states of a refused or unknown table, and of a violated constraint.
const stateDenied, stateUnknownTable, stateViolated = "42000", "42S02", "23000"

func hasState(err error, states ...string) bool {
	refusal, refused := errors.AsType[*database.Refusal](err)
	return refused && slices.Contains(states, refusal.Code)
}

// checkReferrers fails if deleting the rows of t would break or delete rows of a table that the user cannot see.
func checkReferrers(ctx context.Context, c database.Conn, t *database.Table) error {
	referred, err := isReferredTo(ctx, c, t)
	switch {
	case hasState(err, stateDenied, stateUnknownTable):
		return tryDeleting(ctx, c, t)
	case referred:
		return hiddenKeyError(t)
	}
	return err
}

func hiddenKeyError(t *database.Table) error {
	const text = "a foreign key of a table that this user cannot see refers to %s, " +
		"so overwriting would break or delete rows there"
	return fmt.Errorf(text, t.Quoted)
}

// isReferredTo asks InnoDB's catalog, which has a table as schema/name. MariaDB spells those as it does files.
func isReferredTo(ctx context.Context, c database.Conn, t *database.Table) (bool, error) {
	ask := func(view, spelling string) (bool, error) {
		spell := func(name string) string { return fmt.Sprintf("CAST(CONVERT(%s USING %s) AS BINARY)", name, spelling) }
		name := fmt.Sprintf("concat(%s, '/', %s)", spell(schemaOf(t)), spell(text(t.Name.Name)))
		const query = `SELECT count(*) > 0 FROM information_schema.%s WHERE CAST(ref_name AS BINARY) = %[2]s
			OR @@lower_case_table_names > 0
				AND lower(ref_name) = lower(CONVERT(%[2]s USING utf8mb4)) COLLATE utf8mb4_bin`
		found, err := database.SelectOne[database.Value[bool]](ctx, c, fmt.Sprintf(query, view, name))
		return found.V, err
	}
	referred, err := ask("INNODB_FOREIGN", "utf8mb4")
	if hasState(err, stateUnknownTable) {
		return ask("INNODB_SYS_FOREIGN", "filename")
	}
	return referred, err
}

// tryDeleting finds out what a DELETE would do to other tables, and changes nothing.
func tryDeleting(ctx context.Context, c database.Conn, t *database.Table) error {
	// A foreign key can refer only to the columns of an index.
	indexes, err := database.Select[database.Value[int64]](ctx, c,
		"SELECT 1 FROM information_schema.statistics WHERE "+own(t)+" LIMIT 1")
	if err != nil || len(indexes) == 0 {
		return err
	}
	reaches, err := reachesOthers(ctx, c, t)
	if err != nil {
		return err
	}
	if reaches {
		const text = "deleting from %s reaches another table, by a trigger or by a foreign key that this user cannot " +
			"see, so overwriting could break or delete rows there; the right PROCESS lets dalang tell the two apart"
		return fmt.Errorf(text, t.Quoted)
	}
	trial := []string{takeTurn(t), "SAVEPOINT trial", "DELETE FROM " + t.Quoted, "ROLLBACK TO SAVEPOINT trial"}
	for _, statement := range trial {
		err := c.Exec(ctx, statement)
		if hasState(err, stateViolated) {
			return hiddenKeyError(t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reachesOthers reports whether a DELETE of no rows opens more tables than t, beyond those that any statement does.
func reachesOthers(ctx context.Context, c database.Conn, t *database.Table) (bool, error) {
	// A table that is not in the server's cache has the dictionary opened too.
	const tries = 3
	for range tries {
		usual, err := tablesOpenedBy(ctx, c, "DO 0")
		if err != nil {
			return false, err
		}
		opened, err := tablesOpenedBy(ctx, c, "DELETE FROM "+t.Quoted+" WHERE false")
		if err != nil || opened <= usual+1 {
			return false, err
		}
	}
	return true, nil
}

func tablesOpenedBy(ctx context.Context, c database.Conn, statement string) (int64, error) {
	before, err := tablesOpened(ctx, c)
	if err != nil {
		return 0, err
	}
	if err := c.Exec(ctx, statement); err != nil {
		return 0, err
	}
	after, err := tablesOpened(ctx, c)
	return after - before, err
}

// tablesOpened counts how often the connection has opened one.
func tablesOpened(ctx context.Context, c database.Conn) (total int64, _ error) {
	type counter struct {
		Name  string
		Value int64
	}
	counters, err := database.Select[counter](ctx, c,
		"SHOW SESSION STATUS WHERE variable_name IN ('Table_open_cache_hits', 'Table_open_cache_misses')")
	for _, counter := range counters {
		total += counter.Value
	}
	return total, err
}
