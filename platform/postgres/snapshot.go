package postgres

import (
	"context"
	"errors"

	"github.com/dalang/dalang/internal/engine/database"
)

// lock uses the one statement that locks a table and takes no snapshot.
func lock(tables []*database.Table) (statements []string) {
	for _, t := range tables {
		if t.Lockable {
			statements = append(statements, "LOCK TABLE "+t.Quoted+" IN ACCESS SHARE MODE")
		}
	}
	return statements
}

// A query on pg_class sees the snapshot, while the functions see the present. A relation of the user's that is locked
// has been replaced if the two differ: it is new, has new files, has another name or has become a partition.
const anyReplaced = `SELECT EXISTS (SELECT FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation
	WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.relation >= 16384 AND (c.oid IS NULL
		OR c.relfilenode <> pg_relation_filenode(c.oid)
		OR ARRAY[c.relnamespace::regnamespace::text, quote_ident(c.relname)] <> (
			SELECT ARRAY[o.schema, o.name] FROM pg_identify_object('pg_class'::regclass, c.oid, 0) o)
		OR NOT c.relispartition AND pg_partition_root(c.oid) <> c.oid))`

func replaced(ctx context.Context, c database.Conn, tables []*database.Table) (bool, error) {
	for _, t := range tables {
		// Planning a query locks all that it would read, below views and partitioned tables too.
		if err := c.Exec(ctx, "EXPLAIN SELECT FROM "+t.Quoted+" AS t"); err != nil {
			return false, err
		}
	}
	found, err := database.SelectOne[database.Value[bool]](ctx, c, anyReplaced)
	return found.V, err
}

// A snapshot's ID is made of small counters, so another server may well have one of the same ID.
// The moment at which a server started tells them apart.
type snapshot struct {
	route
	id, serverStart string
}

const selectServerStart = "SELECT pg_postmaster_start_time()::text"

// share exports the holder's snapshot.
func share(ctx context.Context, holder database.Conn) (database.Snapshot, error) {
	exported, err := database.SelectOne[struct{ ServerStart, ID string }](ctx, holder,
		selectServerStart+", quote_literal(pg_export_snapshot())")
	if err != nil {
		return nil, err
	}
	return snapshot{route: routeOf(holder.(*conn)), id: exported.ID, serverStart: exported.ServerStart}, nil
}

func (s snapshot) Join(ctx context.Context, c database.Conn) (bool, error) {
	err := c.Exec(ctx, "SET TRANSACTION SNAPSHOT "+s.id)
	if hasCode(err, undefinedObject) || hasCode(err, invalidParameter) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	start, err := database.SelectOne[database.Value[string]](ctx, c, selectServerStart)
	return start.V == s.serverStart, err
}

func hasCode(err error, code string) bool {
	refusal, isRefusal := errors.AsType[*database.Refusal](err)
	return isRefusal && refusal.Code == code
}
