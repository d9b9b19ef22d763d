"""The connection of PEP 249."""

import datetime
import sqlite3
from contextlib import closing

import pandas as pd
import polars as pl
import pytest

from dalang import dbapi


@pytest.fixture
def connection(s):
    with dbapi.connect(s) as opened:
        yield opened


def test_a_query_is_fetched_as_it_runs(connection):
    cursor = connection.cursor()
    cursor.execute(
        "SELECT i, 'a' AS t, 1.50 AS d, current_date AS day FROM range(1000000000000) t(i) WHERE i >= ?", [5]
    )
    assert [column[0] for column in cursor.description] == ["i", "t", "d", "day"]
    assert [column[1] for column in cursor.description] == [dbapi.NUMBER, dbapi.STRING, dbapi.NUMBER, dbapi.DATETIME]
    assert cursor.description[0][1] != dbapi.STRING and cursor.description[2][5] == 2
    assert cursor.fetchone()[:2] == (5, "a")
    assert [row[0] for row in cursor.fetchmany(2) + cursor.fetchmany()] == [6, 7, 8]
    assert [*cursor.execute("SELECT 1 UNION ALL SELECT 1")] == [(1,), (1,)]
    assert (cursor.fetchone(), cursor.fetchall()) == (None, [])


@pytest.mark.parametrize(
    ("sql", "parameters", "row"),
    [
        (
            """SELECT '?''?', E'\\'?', $$?$$, $a$ $$ ? $a$, ? AS "?" -- ?""",
            ["'; --"],
            ("?'?", "'?", "?", " $$ ? ", "'; --"),
        ),
        (
            "SELECT /* ? */ ?::date, ?, ?",
            ["2026-01-02", None, dbapi.Binary(b"x")],
            (datetime.date(2026, 1, 2), None, b"x"),
        ),
        ("""SELECT '{"a": 1}'::jsonb ? $1, $1""", ["a"], (True, "a")),
        ("""SELECT '{"a": 1}'::jsonb ? 'b'""", None, (False,)),
    ],
)
def test_parameters(connection, sql, parameters, row):
    assert connection.execute(sql, parameters).fetchall() == [row]


def test_other_libraries_read_through_it(connection):
    connection.register("people", pd.DataFrame({"name": ["Ann", "Bo"], "age": [30, 40]}))
    with pytest.warns(UserWarning, match="SQLAlchemy"):
        frame = pd.read_sql("FROM people WHERE age > ?", connection, params=(35,))
    assert frame.to_dict("records") == [{"name": "Bo", "age": 40}]
    assert pl.read_database("FROM people", connection).rows() == [("Ann", 30), ("Bo", 40)]
    assert connection.execute("DESCRIBE people").fetchall() == [("name", "text"), ("age", "bigint")]
    assert connection.execute("EXPLAIN FROM people").description[0][0] == "plan"


def test_statements_commit_as_they_end(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("CREATE TABLE t (id integer PRIMARY KEY, v text)")
        with dbapi.connect(databases={"shop": f"sqlite:{tmp_path}/shop.db"}) as connection:
            cursor = connection.cursor()
            cursor.executemany("INSERT INTO shop.t (id, v) VALUES (?, ?)", [(i, f"v{i}") for i in range(5000)])
            cursor.executemany("UPDATE shop.t SET v = ? WHERE id = ?", [("a", 1), (None, 2)])
            assert cursor.description is None
            with pytest.raises(dbapi.NotSupportedError, match="cannot be rolled back"):
                connection.rollback()
            with pytest.raises(dbapi.DatabaseError, match="UNIQUE"):
                cursor.executemany("INSERT INTO shop.t VALUES (?, ?)", [(-1, "new"), (1, "twice")])
            connection.commit()
            connection.rollback()
        assert shop.execute("SELECT count(*), count(v), min(v) FROM t").fetchall() == [(5000, 4999, "a")]


def test_mistakes(connection):
    cursor = connection.cursor()
    for mistake, kind, message in [
        (lambda: cursor.execute("SELEC 1"), dbapi.ProgrammingError, "SELEC"),
        (lambda: cursor.execute("SELECT ?", [1, 2]), dbapi.ProgrammingError, "1 question marks, but was given 2"),
        (lambda: cursor.execute("SELECT ?", "a"), dbapi.ProgrammingError, "must be a tuple or a list"),
        (
            lambda: cursor.executemany("INSERT INTO t VALUES (?, ?)", [[1], [1, 2, 3]]),
            dbapi.ProgrammingError,
            "given 1",
        ),
        (
            lambda: cursor.execute("SELECT 1 / (900000 - i) FROM range(1000000) t(i)").fetchall(),
            dbapi.DatabaseError,
            "division by zero",
        ),
        (cursor.fetchone, dbapi.ProgrammingError, "no result"),
        (lambda: (cursor.close(), cursor.execute("SELECT 1")), dbapi.InterfaceError, "the cursor is closed"),
        (lambda: (connection.close(), connection.cursor()), dbapi.InterfaceError, "the connection is closed"),
    ]:
        with pytest.raises(kind, match=message):
            mistake()
    assert connection.session.sql("SELECT 1").first() == (1,)
