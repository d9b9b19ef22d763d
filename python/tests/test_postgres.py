"""Python's values in the columns of PostgreSQL."""

import psycopg
import pytest
from ibis_suite import postgres_server

import dalang


@pytest.fixture(scope="module")
def host():
    with postgres_server.running() as folder:
        yield folder


@pytest.fixture(scope="module")
def db(host):
    with psycopg.connect(host=host, port=5432, user="postgres", dbname="postgres", autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="module")
def s(host):
    with dalang.Session(databases={"db": f"postgres://postgres@/postgres?host={host}&port=5432"}) as session:
        yield session


def test_a_list_goes_into_an_array(s, db):
    db.execute("CREATE TABLE u (id int, tags text[])")
    rows = [(1, ["a", "b"]), (2, ['"c", {d}', None, "NULL"]), (3, []), (4, None)]
    s.from_iterable([{"id": number, "tags": tags} for number, tags in rows]).write("db.u", "table", "append")
    assert db.execute("SELECT * FROM u ORDER BY id").fetchall() == rows
    assert s.table("db.u").columns == ["id", "tags"]


def test_a_column_of_none_gets_no_type_by_chance(s, db):
    with pytest.raises(dalang.JobError, match='"x" has only NULLs.*give to_table a schema'):
        s.from_iterable([{"id": 1, "x": None}]).write("db.t", "table", "overwrite")
    assert db.execute("SELECT to_regclass('t')").fetchall() == [(None,)]
