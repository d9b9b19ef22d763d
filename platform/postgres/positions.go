package postgres

import (
	"context"
	"fmt"

	"github.com/dalang/dalang/internal/engine/database"
)

// A table's mark is its OID. A dump has a regclass by its name, so a database that is restored keeps its positions.
var ledgers = database.Ledgers{
	Name: "text", Mark: "regclass", Bytes: "bytea", ForUpdate: " FOR UPDATE",
	MarkAsText: "%s::oid::text", TextAsMark: "%s::oid::regclass",
	Identify: func(t *database.Table) string {
		return "SELECT id::oid::text, '' FROM to_regclass(" + dialect.Quote(t.Quoted) + ") id WHERE id IS NOT NULL"
	},
}

// Each transaction has a lock on its virtual ID from its start, which any user can see. Its real ID comes only with its
// first write, which may be long after its now(). Those of other databases and of autovacuum write no row of ours.
// One that is prepared loses that ID, so while there is any such, every transaction counts as open.
var cursors = database.Cursors{
	Open: `SELECT virtualxid FROM pg_locks l
		WHERE locktype = 'virtualxid' AND mode = 'ExclusiveLock' AND pid <> pg_backend_pid() AND NOT EXISTS (
			SELECT FROM pg_stat_activity a
			WHERE a.pid = l.pid AND (datname IS DISTINCT FROM current_database() OR usesysid IS NULL))
		UNION ALL SELECT '` + database.AnyTransaction + `' FROM pg_prepared_xacts WHERE database = current_database()`,
	Obstacle: func(t *database.Table, column string) string {
		const query = `SELECT 'this server is a standby, which does not know the open transactions of its primary'
			WHERE pg_is_in_recovery()
			UNION ALL SELECT 'its sequence has a CACHE above 1, so sessions draw its numbers out of order'
			FROM (%s) AS found(name, sequence, lowest, highest) JOIN pg_sequence ON seqrelid = sequence::regclass
			WHERE name = %s AND seqcache > 1`
		return fmt.Sprintf(query, fmt.Sprintf(sequences, oidOf(t)), dialect.Quote(column))
	},
	NextNumber: func(ctx context.Context, c database.Conn, t *database.Table, column string) (int64, error) {
		const query = `SELECT coalesce(max(coalesce(pg_sequence_last_value(sequence::regclass) + 1, seqstart)), 0)
			FROM (%s) AS found(name, sequence, lowest, highest) JOIN pg_sequence ON seqrelid = sequence::regclass
			WHERE name = %s AND has_sequence_privilege(sequence, 'SELECT, USAGE')`
		found := fmt.Sprintf(sequences, oidOf(t))
		next, err := database.SelectOne[database.Value[int64]](ctx, c, fmt.Sprintf(query, found, dialect.Quote(column)))
		return next.V, err
	},
}
