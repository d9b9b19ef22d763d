"""What an open SQLite database holds that no other process can see: tables in memory, and uncommitted changes.

To read all their rows would be slow. But a connection counts the rows that it has changed, and an import changes as
many in each process. So with the same tables, only a later statement makes the counts differ.
"""

from __future__ import annotations

import sys
from contextlib import closing
from typing import Any

# For each connection, a description, or None if it could not be read.
States = tuple["str | None", ...]

OBSTACLE = "the program has changed what only its own connection to SQLite holds, such as a table in memory"


def states_of(objects: list[Any]) -> States:
    """Describe the connections to SQLite among some objects."""
    sqlite3 = sys.modules.get("sqlite3")
    return tuple(_state_of(value) for value in objects if sqlite3 and isinstance(value, sqlite3.Connection))


def differ(one: States, other: States) -> bool:
    return any(None not in pair and pair[0] != pair[1] for pair in zip(one, other))


def _state_of(connection: Any) -> str | None:
    try:
        with closing(connection.cursor()) as cursor:
            cursor.row_factory = None
            databases = cursor.execute("PRAGMA database_list").fetchall()
            private = [row for _, name, file in databases if not file for row in _schema(cursor, name)]
        changes = connection.total_changes if private or connection.in_transaction else None
    except sys.modules["sqlite3"].Error:  # it is closed, or belongs to another thread
        return None
    attached = [name for _, name, _ in databases if _text(name) != "temp"]
    factories = [getattr(factory, "__name__", "") for factory in (connection.row_factory, connection.text_factory)]
    return repr((attached, private, changes, factories))


def _text(name: str | bytes) -> str:
    return name if isinstance(name, str) else name.decode()  # text_factory decides


def _schema(cursor: Any, database: str | bytes) -> list[Any]:
    quoted = _text(database).replace('"', '""')
    return list(cursor.execute(f'SELECT name, sql FROM "{quoted}".sqlite_master ORDER BY name'))
